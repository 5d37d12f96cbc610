"""Building text in bulk, with no Python object per piece.

There are two ways, for two shapes of work. `lines` is for many short rows: each field fills fixed
columns of a byte grid, padded with a byte that UTF-8 never uses, and one pass drops the padding.
`joined` is for long pieces of any length, such as whole records, and copies each to its place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Texts, offsets_of

Bytes = NDArray[np.uint8]
PAD = 0xFF
_GRID_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell i is the `lengths[i]` bytes of `data` from `starts[i]` on."""

    data: Bytes
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, strings: Iterable[str]) -> Cells:
        texts = Texts.of(strings)
        return cls.between(texts.data, texts.offsets)

    @classmethod
    def between(cls, data: Bytes, offsets: NDArray[np.int64]) -> Cells:
        return cls(data[offsets[0] : offsets[-1]], offsets[:-1] - offsets[0], np.diff(offsets))

    @classmethod
    def repeated(cls, text: bytes, count: int) -> Cells:
        data = np.frombuffer(text, np.uint8)
        return cls(data, np.zeros(count, np.int64), np.full(count, len(text)))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice | NDArray[Any]) -> Cells:
        return Cells(self.data, self.starts[index], self.lengths[index])

    def tolist(self) -> list[str]:
        data, ends = self.data.data, (self.starts + self.lengths).tolist()
        return [str(data[a:b], "utf-8") for a, b in zip(self.starts.tolist(), ends, strict=True)]

    def only(self, kept: NDArray[np.bool_]) -> Cells:
        """These cells, but empty where not `kept`."""
        return Cells(self.data, self.starts, self.lengths * kept)

    def count(self, marked: NDArray[np.bool_]) -> NDArray[np.int64]:
        """How many bytes of each cell are marked, given a mark for each byte of `data`."""
        places = np.flatnonzero(marked)
        if not len(places):
            return np.zeros(len(self), np.int64)
        return np.searchsorted(places, self.starts + self.lengths) - np.searchsorted(
            places, self.starts
        )

    def containing(self, characters: bytes) -> NDArray[np.bool_]:
        return self.count(among(self.data, characters)) > 0

    def starting(self, characters: bytes) -> NDArray[np.bool_]:
        if not len(self.data):
            return np.zeros(len(self), np.bool_)
        return among(self.data.take(self.starts, mode="clip"), characters) & (self.lengths > 0)

    def patched(self, chosen: NDArray[np.bool_], others: Cells) -> Cells:
        """These cells with the chosen ones replaced by `others`, in order."""
        starts, lengths = self.starts.copy(), self.lengths.copy()
        starts[chosen], lengths[chosen] = others.starts + len(self.data), others.lengths
        return Cells(np.concatenate([self.data, others.data]), starts, lengths)

    def rewritten(self, chosen: NDArray[np.bool_], rewrite: Callable[[str], str]) -> Cells:
        """These cells with the chosen few, which need escaping, passed through Python."""
        if not chosen.any():
            return self
        return self.patched(chosen, Cells.of(map(rewrite, self[chosen].tolist())))


def among(data: Bytes, characters: bytes) -> NDArray[np.bool_]:
    table = np.zeros(256, np.bool_)
    table[list(characters)] = True
    return np.frombuffer(data.tobytes().translate(table.tobytes()), np.bool_)


def joined(count: int, parts: Sequence[Cells | bytes]) -> Cells:
    """Cell i of the result is cell i of each part in turn. Its `data` is all of them, in order."""
    columns = [Cells.repeated(part, count) if isinstance(part, bytes) else part for part in parts]
    offsets = offsets_of(sum((column.lengths for column in columns), np.zeros(count, np.int64)))
    data, places = np.empty(offsets[-1], np.uint8), offsets[:-1].copy()
    for column in columns:
        _copy(data, places, column)
        places += column.lengths
    return Cells.between(data, offsets)


def _copy(target: Bytes, places: NDArray[np.int64], cells: Cells) -> None:
    """Copy each cell to its place, at nearly the speed of memory.

    numpy can move items of any one size from and to any byte. A cell of n to 2n bytes is covered
    by two items of n bytes, its first and its last, so each power of two takes two moves.
    """
    starts, lengths, source = cells.starts, cells.lengths, np.ascontiguousarray(cells.data)
    if not (longest := int(lengths.max(initial=0))):
        return
    if lengths.min() == longest:
        _items(target, longest)[places] = _items(source, longest)[starts]
        return
    bits = np.frexp(lengths)[1].astype(np.uint8)
    order = np.argsort(bits, kind="stable")
    places, starts, lengths = places[order], starts[order], lengths[order]
    groups = offsets_of(np.bincount(bits)).tolist()
    for power, (first, last) in enumerate(pairwise(groups[1:])):
        if first < last:
            to, origin = _items(target, 1 << power), _items(source, 1 << power)
            here, there, rest = places[first:last], starts[first:last], lengths[first:last]
            to[here] = origin[there]
            rest -= 1 << power
            to[here + rest] = origin[there + rest]


def _items(data: Bytes, size: int) -> NDArray[np.void]:
    """A view whose item i is the `size` bytes from byte i on."""
    return np.ndarray(len(data) - size + 1, (np.void, size), data.data, strides=(1,))


class Words(NamedTuple):
    """A text for each row: row i has cell `codes[i]`."""

    cells: Cells
    codes: NDArray[Any]

    @classmethod
    def of(cls, vocabulary: Sequence[str], codes: NDArray[Any]) -> Words:
        if len(vocabulary) > 256:
            used, codes = np.unique(codes, return_inverse=True)
            vocabulary = [vocabulary[code] for code in used.tolist()]
        return cls(Cells.of(vocabulary), codes.view(np.uint8) if codes.dtype == bool else codes)


Field = bytes | Words | Bytes
"""The same text in every row, a text for each row, or a padded grid with a line for each row."""


def lines(count: int, fields: Sequence[Field]) -> bytes:
    """The fields of each row in turn."""
    return b"".join(_squeezed(grid) for grid in _grids(count, fields))


def line_cells(count: int, fields: Sequence[Field]) -> Cells:
    """The same text as `lines`, with a cell for each row."""
    texts, lengths = [], [np.zeros(0, np.int64)]
    for grid in _grids(count, fields):
        texts.append(_squeezed(grid))
        lengths.append(filled(grid))
    data = np.frombuffer(b"".join(texts), np.uint8)
    return Cells.between(data, offsets_of(np.concatenate(lengths)))


def filled(grid: Bytes) -> NDArray[np.int64]:
    """How many bytes of each line of a grid are not padding."""
    counts: NDArray[np.int64] = np.einsum("ij->i", (grid != PAD).view(np.uint8), dtype=np.int64)
    return counts


def _squeezed(grid: Bytes) -> bytes:
    return grid.tobytes().translate(None, bytes([PAD]))


def _grids(count: int, fields: Sequence[Field]) -> Iterator[Bytes]:
    """The rows' grid, halved until it is small: one long cell must not widen every row."""
    if not count:
        return
    fields = [_narrowed(field) if isinstance(field, Words) else field for field in fields]
    widths = [_width(field) for field in fields]
    if count > 1 and count * sum(widths) > _GRID_BYTES:
        for rows in (slice(0, count // 2), slice(count // 2, count)):
            yield from _grids(rows.stop - rows.start, [_rows(field, rows) for field in fields])
        return
    blank = b"".join(
        field if isinstance(field, bytes) else bytes(width)
        for field, width in zip(fields, widths, strict=True)
    )
    grid = np.frombuffer(bytearray(blank) * count, np.uint8).reshape(count, len(blank))
    for field, width, at in zip(fields, widths, offsets_of(widths).tolist(), strict=False):
        if width and not isinstance(field, bytes):
            item = np.dtype(f"u{width}" if width in (1, 2, 4, 8) else f"V{width}")
            if isinstance(field, Words):
                column = _padded(field.cells, width).view(item).take(field.codes)
            else:
                column = np.ascontiguousarray(field).view(item)[:, 0]
            grid[:, at : at + width].view(item)[:, 0] = column
    yield grid


def _narrowed(words: Words) -> Words:
    """The same words with no more cells than rows, and no long cell that is not used."""
    cells, index = words
    if len(cells) > len(index):
        return Words(cells[index], np.arange(len(index)))
    if cells.lengths.max() > 16:
        return Words(cells.only(np.bincount(index, minlength=len(cells)) > 0), index)
    return words


def _width(field: Field) -> int:
    if isinstance(field, Words):
        return int(field.cells.lengths.max())
    return len(field) if isinstance(field, bytes) else field.shape[1]


def _rows(field: Field, rows: slice) -> Field:
    if isinstance(field, Words):
        return Words(field.cells, field.codes[rows])
    return field if isinstance(field, bytes) else field[rows]


def _padded(cells: Cells, width: int) -> Bytes:
    grid = np.full(len(cells) * width, PAD, np.uint8)
    _copy(grid, np.arange(len(cells)) * width, cells)
    return grid


def spelled(codes: NDArray[Any], letters: bytes) -> Bytes:
    """The letter that each code stands for."""
    codes = codes.view(np.uint8) if codes.dtype == bool else codes.astype(np.uint8, copy=False)
    if len(letters) > 4:
        return np.frombuffer(codes.tobytes().translate(letters.ljust(256)), np.uint8)
    # For a few letters, vector arithmetic is several times as fast as a table look-up.
    step = (letters[min(1, len(letters) - 1)] - letters[0]) % 256
    text: Bytes = codes * np.uint8(step)
    text += letters[0]
    for code, letter in enumerate(letters[2:], 2):
        correction = np.equal(codes, code).view(np.uint8)
        correction *= (letter - letters[0] - code * step) % 256
        text += correction
    return text
