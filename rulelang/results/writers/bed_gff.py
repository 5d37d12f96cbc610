"""Spans and features as BED and GFF3."""

from __future__ import annotations

from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.annotation import annotations_of
from rulelang.data.batch import Batch
from rulelang.errors import RulelangError
from rulelang.results.feature_finder import Found, stacked, whole_lengths
from rulelang.results.feature_table import feature_columns, strand_column
from rulelang.results.prediction import Decimals, Prediction, Shown
from rulelang.results.spans import SpanFinder
from rulelang.results.writers.fields import Cells, Field, Words, joined
from rulelang.results.writers.page_columns import (
    Column,
    answer_columns,
    field,
    percent_encoded,
    printable,
    separated,
    text_columns,
)
from rulelang.results.writers.paging import Layout, Page, Writer

_SEQUENCE_ID = percent_encoded(":^*$@!+?|")
_ATTRIBUTE = percent_encoded(" !\"#$'()*+/:<>?@[\\]^`{|}")


class _Lines(NamedTuple):
    """A cell for each line. `start` and `end` count from 1."""

    record: Words
    kind: Words
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    strand: Words
    score: Decimals | None
    name: Words
    shown: Sequence[Column]


class SpanWriter(Writer):
    """A span gets the shown values of its first position."""

    filters = True
    page_cells = 1 << 21

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        program, names = layout.program, layout.where
        names = names or tuple(name for name in layout.shown if name not in layout.numbers)
        if not (names or program.classes or program.features):
            raise RulelangError(
                f"the {self.name} format holds spans of classes and predicates, not values: "
                "name one with --where"
            )
        self._finder = SpanFinder(program, names)
        self._shown = [name for name in layout.shown if layout.where or name not in names]
        self._begun: list[Batch] = []
        self._open: tuple[NDArray[np.int64], list[Shown]] | None = None
        """The rows before this page at which spans are still open, and what was shown there."""

    def write_page(self, page: Page) -> None:
        runs = self._finder.add(page.result)
        records, *places = runs.located(page.result)
        start, end = (page.forward(records, each) for each in places)
        on_minus = np.zeros(len(records), bool) if page.mirror is None else page.mirror[records] > 0
        lines = _Lines(
            Words(page.names, records),
            Words.of(["region"], np.zeros(len(records), np.uint8)),
            np.minimum(start, end),
            np.maximum(start, end),
            strand_column(self.layout.program, on_minus),
            None,
            Words.of(self._finder.names, runs.values),
            [
                *self._text(page.result.batch, records, start, end),
                *self._shown_at(page.result, runs.starts),
            ],
        )
        self.put(len(records), self.fields(lines))

    def _text(self, batch: Batch, *spans: NDArray[np.int64]) -> list[Column]:
        """A span of raw text may have begun on an earlier page."""
        if batch.characters is None:
            return []
        whole = Batch.concat([*self._begun, batch])
        self._begun = [whole.records(len(whole) - 1, len(whole))] * whole.unfinished
        return text_columns(whole, *spans)

    def _shown_at(self, result: Prediction, starts: NDArray[np.int64]) -> list[Column]:
        columns: list[Any] = answer_columns(result, self._shown)[result.codes is not None :]
        if not (columns := columns if self.layout.probabilities else columns[: len(self._shown)]):
            return []
        opening = self._finder.open_starts() + result.rows
        rows = np.unique(np.concatenate([starts, opening]).clip(0))[: result.rows]
        values = [column[rows] for _, column in columns]
        if self._open:
            rows = np.concatenate([self._open[0], rows])
            values = [stacked(pair) for pair in zip(self._open[1], values, strict=True)]
        self._open = opening - result.rows, [each[rows.searchsorted(opening)] for each in values]
        at = rows.searchsorted(starts)
        return [(name, each[at]) for (name, _), each in zip(columns, values, strict=True)]

    def write_features(self, batch: Batch, found: Found) -> None:
        """Those that a block completes."""
        columns: list[Any] = feature_columns(self.layout.program, batch, found)
        lines = _Lines._make([*(values for _, values in columns[:7]), columns[7:]])
        self.put(len(found), [*self.headings(batch, lines), *self.fields(lines)])

    def headings(self, batch: Batch, lines: _Lines) -> list[Field]:
        """What stands before each line of features."""
        return []

    def fields(self, lines: _Lines) -> list[Field]:
        raise NotImplementedError


class BedWriter(SpanWriter):
    """Six columns, and one for each that is shown. A start counts from 0; an end is not included.

    No line may pass its record's end, so a feature across the origin of a circle takes two.
    """

    name = "bed"

    def write_features(self, batch: Batch, found: Found) -> None:
        lengths = whole_lengths(batch)[found.records]
        if (crosses := found.ends > lengths).any():
            rows = np.arange(len(found)).repeat(1 + crosses)
            found, lengths, is_second = found[rows], lengths[rows], np.diff(rows, prepend=-1) == 0
            found.starts[is_second] = 0
            found.ends[:] = np.where(is_second, found.ends - lengths, found.ends.clip(max=lengths))
        super().write_features(batch, found)

    def fields(self, lines: _Lines) -> list[Field]:
        record, _, start, end, strand, score, name, shown = lines
        scores = b"0" if score is None else field(score, missing=b"0")
        columns = [field(record, printable), start - 1, end, name, scores, strand]
        return separated([*columns, *(field(each, printable, b".") for _, each in shown)], b"\t")


class Gff3Writer(SpanWriter):
    """A type should be a Sequence Ontology term, so a span is a `region` with a `Name`."""

    name = "gff3"

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        file.write(b"##gff-version 3\n")

    def headings(self, batch: Batch, lines: _Lines) -> list[Field]:
        """A circle says so above its features, since they may end past it."""
        if batch.annotations is None:
            return []
        name, size = _SEQUENCE_ID(lines.record.cells), whole_lengths(batch)
        region: list[Field] = [b"##sequence-region ", name, b" 1 ", size, b"\n"]
        region += [name, b"\trulelang\tregion\t1\t", size, b"\t.\t+\t.\t"]
        region += [b"ID=", name, b";Is_circular=true\n"]
        headings, records = joined(len(batch), region), lines.record.codes
        are_circles = np.array([each.is_circular for each in annotations_of(batch)])
        return [headings[records].only(are_circles[records] & (np.diff(records, prepend=-1) > 0))]

    def fields(self, lines: _Lines) -> list[Field]:
        record, kind, start, end, strand, score, name, shown = lines
        scores = b"." if score is None else field(score, missing=b".")
        phases = Cells.of("0" if each == "CDS" else "." for each in kind.cells.tolist())
        columns = [field(record, _SEQUENCE_ID), b"rulelang", field(kind, _ATTRIBUTE), start, end]
        columns += [scores, strand, Words(phases, kind.codes)]
        tags = [field(name, _ATTRIBUTE)]
        for title, values in shown:
            (key,) = _ATTRIBUTE(Cells.of([title])).tolist()
            tags += [f";{key}=".encode(), field(values, _ATTRIBUTE, b".")]
        return [*separated(columns, b"\t", b"\tName="), *tags, b"\n"]
