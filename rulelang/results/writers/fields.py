"""Many texts as one run of bytes, with no Python object for each, and joining them into rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Texts, offsets_of
from rulelang.runtime.byte_loops import copying

Bytes = NDArray[np.uint8]
PAD = 0xFF
"""Fills the unused columns of a grid of text. UTF-8 never uses this byte."""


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

    def views(self) -> list[memoryview]:
        data, ends = np.ascontiguousarray(self.data).data, (self.starts + self.lengths).tolist()
        return [data[start:end] for start, end in zip(self.starts.tolist(), ends, strict=True)]

    def tolist(self) -> list[str]:
        return [str(view, "utf-8") for view in self.views()]

    def only(self, kept: NDArray[np.bool_]) -> Cells:
        """These cells, but empty where not `kept`."""
        return Cells(self.data, self.starts, self.lengths * kept)

    def count(self, marked: NDArray[np.bool_]) -> NDArray[np.int64]:
        """How many bytes of each cell are marked, given a mark for each byte of `data`."""
        places = np.flatnonzero(marked)
        if not len(places):
            return np.zeros(len(self), np.int64)
        return places.searchsorted(self.starts + self.lengths) - places.searchsorted(self.starts)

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


Field = bytes | Cells | Words | NDArray[Any]
"""The same text in every row; a text for each row; counts; or a padded grid with a line a row."""

_WIDEST = 48


def joined(rows: int, fields: Sequence[Field]) -> Cells:
    """Cell i is row i of each field in turn. The cells lie end to end, and fill their `data`."""
    if len(fields) > _WIDEST:
        parts = [joined(rows, fields[at : at + _WIDEST]) for at in range(0, len(fields), _WIDEST)]
        return joined(rows, parts)
    kinds = tuple(map(_kind, fields))
    if copying.pays(rows, kinds):
        sizes, given = zip(*(_prepared(field, rows) for field in fields), strict=True)
        output, offsets = copying.join(rows, kinds, sum(sizes), list(chain(*given)))
        return Cells(output, offsets[:-1], np.diff(offsets))
    texts = list(map(b"".join, zip(*(_texts(each, rows) for each in fields), strict=True)))
    return Cells.between(np.frombuffer(b"".join(texts), np.uint8), offsets_of(map(len, texts)))


def _kind(field: Field) -> str | int:
    if isinstance(field, bytes):
        return len(field)
    if isinstance(field, Words):
        if field.codes.dtype != np.uint8:
            return "words64"
        return "letter" if (field.cells.lengths == 1).all() else "words8"
    return "cells" if isinstance(field, Cells) else "count" if field.ndim == 1 else "grid"


def _texts(field: Field, rows: int) -> Any:
    if isinstance(field, bytes):
        return repeat(field, rows)
    if isinstance(field, Words):
        return field.cells[field.codes].views()
    if isinstance(field, Cells):
        return field.views()
    if field.ndim == 1:
        return [b"%d" % count for count in field.tolist()]
    return [line.tobytes().replace(bytes([PAD]), b"") for line in field]


def _prepared(field: Field, rows: int) -> tuple[int, list[Any]]:
    """The most bytes that a field can write, and its arguments. The kernel checks nothing."""
    if isinstance(field, bytes):
        return rows * len(field), [np.frombuffer(field, np.uint8)]
    if isinstance(field, np.ndarray):
        assert len(field) == rows and field.size and field.min() >= 0
        if field.ndim == 1:
            return rows * len(str(field.max())), [np.ascontiguousarray(field, np.int64)]
        return field.size, [np.ascontiguousarray(field, np.uint8), field.shape[1]]
    cells = field.cells if isinstance(field, Words) else field
    size, given = copying.cells(cells.data, cells.starts, cells.lengths)
    data, _, starts, lengths = given
    if len(data) < 4096:  # with room after it, each word of a vocabulary is copied as one block
        data = np.concatenate([data, np.zeros(copying.SLACK, np.uint8)])
        given = [data, len(data), starts, lengths]
    if isinstance(field, Cells):
        assert len(field) == rows
        return size, given
    codes: NDArray[Any] = np.ascontiguousarray(
        field.codes, np.int64 if _kind(field) == "words64" else np.uint8
    )
    assert len(codes) == rows and codes.min() >= 0 and codes.max() < len(cells)
    if _kind(field) == "letter":
        return rows, [data[starts], codes]
    longest = int(lengths.max())
    most = rows * longest if longest <= 64 else int(lengths.take(codes).sum())
    return most, [*given, codes]
