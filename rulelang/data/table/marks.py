"""Finds a table's decimal mark, however far down the first cell is that shows it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rulelang.data.read_options import Options
from rulelang.data.table.assembly import Chunk, Heading
from rulelang.data.table.columns import as_texts
from rulelang.data.table.decimals import EITHER, decimal_mark, is_doubtful
from rulelang.data.table.roles import TIME


def marked(
    heading: Heading, chunks: Iterable[Chunk], first_row: Sequence[str], options: Options
) -> tuple[Heading, Iterable[Chunk]]:
    """The heading with the mark that results are printed with, and the chunks with their own."""
    if options.decimal or options.names_only:
        return heading, chunks
    cells = zip(heading.names, first_row, strict=False)
    shown = decimal_mark(c for n, c in cells if not (TIME.search(n) and re.match(r"\d\d?\.", c)))
    columns = [heading.roles.inputs[e.name] for e in options.inputs or () if e.is_decimal]
    # Semicolons mostly go with decimal commas.
    usual = shown or ("," if heading.delimiter == ";" else ".")
    if columns:
        return replace(heading, decimal=usual), _settled(chunks, columns, shown, heading.delimiter)
    is_mixed = shown == "." and heading.delimiter != "," and "," in "".join(first_row)
    return replace(
        heading, decimal=EITHER if is_mixed or (usual == "," != shown) else shown
    ), chunks


def _settled(
    chunks: Iterable[Chunk], columns: Sequence[int], shown: str | None, delimiter: str
) -> Iterator[Chunk]:
    """A chunk with a cell such as `1,234` waits for a cell that tells, or else takes `shown`."""
    trusts_points = delimiter != ";" and shown != ","
    mark, doubts, held = None, "", list[Chunk]()
    for chunk in chunks:
        for cell in () if mark else _with_marks(chunk, columns):
            if is_doubtful(cell) and not (trusts_points and "." in cell):
                doubts = "," if "," in cell else doubts or "."
            elif mark := "." if is_doubtful(cell) else decimal_mark([cell]):
                break
        held.append(chunk)
        if mark or not doubts:
            yield from (replace(each, decimal=mark or ".") for each in held)
            held = []
    is_mixed = shown == "." and doubts == "," != delimiter
    yield from (replace(each, decimal=EITHER if is_mixed else shown or EITHER) for each in held)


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
