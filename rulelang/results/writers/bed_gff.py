"""Spans as BED and GFF3."""

from __future__ import annotations

from typing import IO, Any

import numpy as np

from rulelang.errors import RulelangError
from rulelang.results.spans import SpanFinder
from rulelang.results.writers.fields import Field, Words
from rulelang.results.writers.page_columns import field, percent_encoded, printable, separated
from rulelang.results.writers.paging import Layout, Page, Writer

_SEQUENCE_ID = percent_encoded(":^*$@!+?|")
_ATTRIBUTE = percent_encoded(" !\"#$'()*+/:<>?@[\\]^`{|}")


class _SpanWriter(Writer):
    filters = True
    page_cells = 1 << 21

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        program = layout.program
        names = layout.where or [name for name in layout.shown if name not in layout.numbers]
        if (layout.numbers and program.classes) or not (names or program.classes):
            raise RulelangError(
                f"the {self.name} format holds spans of classes and predicates, not values: "
                "name one with --where"
            )
        self._finder = SpanFinder(program, names)

    def write_page(self, page: Page) -> None:
        runs = self._finder.add(page.result)
        records, *places = runs.located(page.result)
        start, end = (page.forward(records, each) for each in places)
        strand: Field = b"+" if any(i.kind == "dna" for i in self.layout.program.inputs) else b"."
        if page.mirror is not None:
            strand = Words.of("+-", page.mirror[records] > 0)
        record, name = Words(page.names, records), Words.of(self._finder.names, runs.values)
        fields = self.line(record, np.minimum(start, end), np.maximum(start, end), name, strand)
        self.put(len(records), fields)

    def line(self, record: Words, start: Any, end: Any, name: Words, strand: Field) -> list[Field]:
        """A line for each span. `start` and `end` are arrays that count from 1."""
        raise NotImplementedError


class BedWriter(_SpanWriter):
    """Six columns. A start counts from 0, and an end is not included."""

    name = "bed"

    def line(self, record: Words, start: Any, end: Any, name: Words, strand: Field) -> list[Field]:
        return separated([field(record, printable), start - 1, end, name, b"0", strand], b"\t")


class Gff3Writer(_SpanWriter):
    """A type must be a Sequence Ontology term, so each span is a `region` with a `Name`."""

    name = "gff3"

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        file.write(b"##gff-version 3\n")

    def line(self, record: Words, start: Any, end: Any, name: Words, strand: Field) -> list[Field]:
        columns = [field(record, _SEQUENCE_ID), b"rulelang\tregion", start, end, b".", strand, b"."]
        return [*separated(columns, b"\t", b"\tName="), field(name, _ATTRIBUTE), b"\n"]
