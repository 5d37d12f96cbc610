"""Many texts as one run of bytes, with no Python object for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Texts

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
