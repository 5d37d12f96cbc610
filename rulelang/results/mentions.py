"""Spans and features of raw text, as the characters that they cover."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Symbols

START, END = "char-start", "char-end"
"""The names of those columns of the output."""


class Mention(NamedTuple):
    """The characters from `start` up to `end` of a raw text, counted from 0 as in a slice."""

    record: str
    name: str
    text: str
    start: int
    end: int


def covered(
    batch: Batch, records: NDArray[np.int64], first: NDArray[np.int64], last: NDArray[np.int64]
) -> tuple[list[str], NDArray[np.int64], NDArray[np.int64]]:
    """For the positions `first` to `last` of whole records, from 1: their text, start and end.

    In that text, any gap between two tokens is one space.
    """
    places, (column,) = batch.characters, batch.columns.values()
    assert places is not None and isinstance(column, Symbols)
    starts, stops = batch.offsets[records] + first - 1, batch.offsets[records] + last
    words, gaps = column.vocabulary, np.append(False, places[1:, 0] > places[:-1, 1])
    texts = [
        "".join(" " * int(k > a and gaps[k]) + words[column.codes[k]] for k in range(a, b))
        for a, b in zip(starts.tolist(), stops.tolist(), strict=True)
    ]
    return texts, places[starts, 0], places[stops - 1, 1]
