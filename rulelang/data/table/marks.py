"""Finds a table's decimal mark, however far down the first cell is that shows it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rulelang.data.table.assembly import Chunk, Heading
from rulelang.data.table.columns import as_texts
from rulelang.data.table.decimals import EITHER, decimal_mark, is_doubtful
from rulelang.data.table.roles import TIME


def marked(
    chunks: Iterable[Chunk], columns: Sequence[int], heading: Heading, first_row: Sequence[str]
) -> Iterator[Chunk]:
    """The chunks with their mark. One with a cell such as `1,234` waits for a cell that tells.

    If none does, the other columns of the first row may.
    """
    cells = zip(heading.names, first_row, strict=False)
    beside = decimal_mark(c for n, c in cells if not (TIME.search(n) and re.match(r"\d\d?\.", c)))
    # Semicolons mostly go with decimal commas. Elsewhere `1.234` is what it seems.
    trusts_points = heading.delimiter != ";" and beside != ","
    unshown = None if columns or trusts_points else EITHER
    mark, has_commas = None, False
    if not columns and beside == "." and heading.delimiter != "," and "," in "".join(first_row):
        beside = EITHER
    held: list[Chunk] = []
    for chunk in chunks:
        doubts = False
        for cell in () if mark else _with_marks(chunk, columns):
            doubtful = is_doubtful(cell)
            doubts, has_commas = doubts or doubtful, has_commas or "," in cell
            if mark := "." if doubtful and trusts_points and "." in cell else decimal_mark([cell]):
                break
        held.append(chunk)
        if mark or not (doubts or len(held) > 1):
            yield from (replace(each, decimal=mark or beside or unshown) for each in held)
            held = []
    if not beside or (beside == "." and has_commas and heading.delimiter != ","):
        beside = EITHER
    yield from (replace(each, decimal=beside) for each in held)


def _with_marks(chunk: Chunk, columns: Sequence[int]) -> Iterator[str]:
    """The cells that have a point or a comma, row by row."""
    texts = [as_texts(chunk.cells[at]).packed() for at in columns]
    yield from (each.text(0) for each in texts if len(each))  # most often this row tells
    places = (np.flatnonzero(each.data | 2 == ord(".")) for each in texts)
    found = [
        np.searchsorted(t.offsets, at, "right") - 1 for t, at in zip(texts, places, strict=True)
    ]
    for row in np.sort(np.concatenate([np.zeros(0, np.int64), *found])):
        yield from (each.text(row) for each in texts)
