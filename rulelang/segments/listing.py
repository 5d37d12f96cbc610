"""Classified segments, and their counts of words, as text and as files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

import numpy as np

from rulelang.program import Program
from rulelang.results.prediction import Decimals
from rulelang.results.scoring.tables import TextTable, as_text
from rulelang.results.writers.fields import Words
from rulelang.results.writers.page_columns import Column, distinct, pick, printable, separated
from rulelang.results.writers.paging import Layout
from rulelang.results.writers.registry import writer
from rulelang.results.writers.rows import RowWriter
from rulelang.segments.arrays import Floats
from rulelang.segments.classified import Classified, Neighbour, Segment
from rulelang.segments.cutting import Segments

FORMATS = ("text", "tsv", "csv", "jsonl", "bed")
_WIDEST = 40
_MILLION = 10**6


def write(result: Classified, format: str, file: IO[bytes], program: Program) -> None:
    if format == "text":
        file.write(f"{_text(result)}\n".encode())
        return
    rows = _writer("tsv" if format == "bed" else format, file, program)
    segments, labels = result.segments, Words.of(result.classes, result.codes)
    if format == "bed":
        records = Words.of(segments.records.vocabulary, segments.records.codes)
        scores = np.rint(1000 * result.shares[np.arange(len(result)), result.codes]).astype(int)
        strand = b"." if segments.minus is None else Words.of("+-", segments.minus)
        names = Words(printable(records.cells), records.codes)
        start, end = segments.starts, segments.starts + segments.lengths
        rows.put(len(result), separated([names, start, end, labels, scores, strand], b"\t"))
        return
    columns = [*_places(segments, result.classes), ("label", labels)]
    columns += [(f"p({n})", each) for n, each in zip(result.classes, result.shares.T, strict=True)]
    if result.known is not None and result.nearest is not None:
        found, similarities = result.nearest
        near = _places(result.known.take(found[found >= 0]), result.classes)
        columns = pick(columns, np.nonzero(found >= 0)[0])
        columns += [(f"neighbour {name}", values) for name, values in near if name != "span"]
        columns.append(("similarity", similarities[found >= 0]))
    rows.write_columns(columns)


def write_counts(
    segments: Segments,
    classes: tuple[str, ...],
    words: list[str],
    counts: Floats,
    format: str,
    file: IO[bytes],
    program: Program,
) -> None:
    """The word-document matrix, with a row for each segment."""
    columns = _places(segments, classes)
    for word, column in zip(words, counts.T, strict=True):
        whole = np.rint(column)
        exact = np.array_equal(whole, column) and whole.min(initial=0) >= 0
        units = (whole if exact else np.rint(column * _MILLION)).astype(np.int64)
        columns.append((word, units if exact else Decimals(units, _MILLION)))
    names = distinct(name for name, _ in columns)
    renamed = [(name, values) for name, (_, values) in zip(names, columns, strict=True)]
    _writer(format, file, program).write_columns(renamed)


def _writer(format: str, file: IO[bytes], program: Program) -> RowWriter:
    rows = writer(format, file, Layout(program))
    assert isinstance(rows, RowWriter)
    return rows


def _places(segments: Segments, classes: tuple[str, ...]) -> list[Column]:
    columns: list[Column] = [
        ("record", Words.of(segments.records.vocabulary, segments.records.codes)),
        ("start", segments.starts + 1),
        ("end", segments.starts + segments.lengths),
    ]
    if segments.minus is not None:
        columns.append(("strand", Words.of("+-", segments.minus)))
    columns.append(("segment", Words.of(segments.texts(), np.arange(len(segments)))))
    if segments.names is not None:
        columns.append(("span", Words.of(segments.names.vocabulary, segments.names.codes)))
    if (segments.classes >= 0).any():
        columns.append(("observed", Words.of(["?", *classes], segments.classes + 1)))
    return columns


def _text(result: Classified) -> str:
    segments = result.segments
    extra = {}
    if segments.names is not None:
        extra["span"] = segments.names.tolist()
    if (segments.classes >= 0).any():
        extra["observed"] = [(*result.classes, "?")[code] for code in segments.classes.tolist()]

    def rows() -> Iterator[list[str]]:
        for at, each in enumerate(result):
            yield [*_cells(each), f"{each.share:.0%}", *(cells[at] for cells in extra.values())]
            for near in each.neighbours:
                record, *cells = _cells(near)
                yield [f"  like {record}", *cells, f"{near.similarity:.3f}", *[""] * len(extra)]

    heading = ["record", "at", "segment", "label", "share", *extra]
    return as_text([TextTable("<><<>" + "<" * len(extra), heading, list(rows()))])


def _cells(each: Segment | Neighbour) -> list[str]:
    text = each.text if len(each.text) <= _WIDEST else f"{each.text[: _WIDEST - 3]}..."
    return [each.record, f"{each.start}-{each.end}", text, each.label]
