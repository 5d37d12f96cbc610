"""Spans that a user gives: a BED file, or a list."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulelang.data import Batch, Symbols
from rulelang.data.batch import ranges
from rulelang.data.sequences import quoted
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError, counted, did_you_mean
from rulelang.results.spans import Stretch
from rulelang.results.strands import COMPLEMENT
from rulelang.segments.cutting import Segments, cut

_HEADINGS = ("track", "browser")
_BLOCK = 1 << 20


class GivenSpans(NamedTuple):
    """As in BED, `start` counts from 0 and `end` is not included."""

    place: str
    record: str
    start: int
    end: int
    name: str = ""
    minus: bool = False


def read_bed(path: str | os.PathLike[str]) -> Iterator[GivenSpans]:
    name = os.fspath(path)
    with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
        pieces = TextInput(file, name, _BLOCK).lines()
        lines = (line for piece in pieces for line in piece.decode().split("\n")[:-1])
        for number, line in enumerate(lines, 1):
            cells = [cell.strip() for cell in line.split("\t" if "\t" in line.strip() else None)]
            placed = len(cells) > 2 and all(c.isdecimal() and len(c) < 19 for c in cells[1:3])
            if not any(cells) or cells[0].startswith("#") or (cells[0] in _HEADINGS and not placed):
                continue
            if not placed:
                raise DataError(
                    f"{name}, line {number}: a BED line has a record, a start from 0 and an end, "
                    f"unlike {quoted(' '.join(cells))}; a heading must begin with `#`"
                )
            record, start, end, *rest = cells
            place = f"{name}, line {number}"
            yield GivenSpans(
                place, record, int(start), int(end), "".join(rest[:1]), rest[2:3] == ["-"]
            )


def from_stretches(stretches: Iterable[Stretch]) -> Iterator[GivenSpans]:
    for number, (record, name, start, end) in enumerate(stretches, 1):
        yield GivenSpans(f"span {number}", str(record), start - 1, end, name)


def cut_given(batch: Batch, spans: Iterable[GivenSpans]) -> Segments:
    """A span on the minus strand of DNA is read as its reverse complement."""
    names, lengths = batch.names, batch.lengths.tolist()
    number_of, uses = {name: at for at, name in enumerate(names)}, Counter(names)
    where, rows, called = batch.source or "the data", [], []
    for place, record, start, end, name, minus in spans:
        if uses[record] != 1:
            many = counted(uses[record], "record") if uses[record] else "no record"
            hint = "" if uses[record] else did_you_mean(record, names[:10_000])
            raise DataError(f"{place}: {where} has {many} named {quoted(record)}. {hint}".strip())
        if start >= end:
            raise DataError(f"{place}: the span holds no position")
        if end > (length := lengths[number_of[record]]) or start < 0:
            raise DataError(
                f"{place}: the span lies outside {quoted(record)}, which has "
                f"{counted(length, 'position')}"
            )
        rows.append((number_of[record], start, end - start, minus))
        called.append(name)
    records, starts, sizes, reverse = np.array(rows, np.int64).reshape(-1, 4).T
    segments = cut(batch, records, starts, sizes)
    segments = replace(segments, names=Symbols.of(called) if any(called) else None)
    if reverse.any() and [each.kind for each in batch.bound_to] == ["dna"]:
        ((name, column),) = segments.batch.columns.items()
        assert isinstance(column, Symbols)
        flipped, offsets = reverse > 0, segments.batch.offsets
        index = ranges(offsets[:-1][flipped], sizes[flipped])
        mirror = (offsets[:-1] + offsets[1:] - 1)[flipped].repeat(sizes[flipped]) - index
        column.codes[index] = np.frombuffer(COMPLEMENT, np.uint8)[column.codes[mirror]]
        segments = replace(segments, minus=flipped, keys=segments.keys + flipped)
    return segments
