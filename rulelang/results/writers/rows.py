"""The formats with a line for each row: TSV, CSV and JSON lines."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import IO, ClassVar

from rulelang.results.prediction import Prediction
from rulelang.results.writers.fields import Cells, Field, Words
from rulelang.results.writers.instants import Instants
from rulelang.results.writers.page_columns import (
    Column,
    delimited,
    field,
    in_json,
    kept_rows,
    length,
    row_columns,
    separated,
)
from rulelang.results.writers.paging import Layout, Page, Writer


class RowWriter(Writer):
    filters = True

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        self.has_rows = layout.program.anchor is None

    def write_page(self, page: Page) -> None:
        kept = kept_rows(page.result, self.layout) if page.chosen is None else page.chosen
        self.write_columns(row_columns(page, self.layout.shown, kept))

    def write_columns(self, columns: Sequence[Column]) -> None:
        raise NotImplementedError

    def _page_rows(self, result: Prediction) -> int:
        """Only the rows that are kept fill a page."""
        rows, kept = super()._page_rows(result), kept_rows(result, self.layout)
        return rows if isinstance(kept, slice) or len(kept) > rows else max(rows, result.rows)


class TsvWriter(RowWriter):
    name = "tsv"
    delimiter: ClassVar[str] = "\t"

    def write_columns(self, columns: Sequence[Column]) -> None:
        if self.heading is None:
            self.head(True, header_row([name for name, _ in columns], self.delimiter))
        fields = (field(values, delimited(self.delimiter)) for _, values in columns)
        self.put(length(columns[0][1]), separated(fields, self.delimiter.encode()))


class CsvWriter(TsvWriter):
    name = "csv"
    delimiter = ","


class JsonLinesWriter(RowWriter):
    name = "jsonl"

    def write_columns(self, columns: Sequence[Column]) -> None:
        fields: list[Field] = []
        for name, values in columns:
            key = f"{',' if fields else '{'}{json.dumps(name)}:".encode()
            mark = b'"' if isinstance(values, Words | Instants) else b""
            fields += [key + mark, field(values, in_json, b"null", ("false", "true")), mark]
        self.put(length(columns[0][1]), [*fields, b"}\n"])


def header_row(names: Sequence[str], delimiter: str) -> bytes:
    return (delimiter.join(delimited(delimiter)(Cells.of(names)).tolist()) + "\n").encode()
