"""The user's own table, with the answers added as columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from rulelang.data.batch import Batch, Index, Rows, offsets_of
from rulelang.errors import DataError, RulelangError
from rulelang.results.writers.fasta_jalview import TrackWriter, track
from rulelang.results.writers.fields import Cells, Field, Words, joined
from rulelang.results.writers.page_columns import (
    Column,
    Escape,
    PerRecord,
    answer_columns,
    delimited,
    field,
    kept_rows,
    length,
    pick,
    separated,
)
from rulelang.results.writers.paging import Layout, Page
from rulelang.results.writers.rows import header_row


class TableWriter(TrackWriter):
    """It keeps the table's delimiter, unless it is given another."""

    name = "table"
    filters = has_rows = True

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        if layout.strands:
            raise RulelangError("the table format has no rows for the minus strand: use tsv")

    @property
    def _delimiter(self) -> str:
        return str(self.heading[1])

    def write_page(self, page: Page) -> None:
        result, rows = page.result, self._rows(page)
        columns = answer_columns(result, self.layout.shown)
        if self.heading is None:
            delimiter = self.layout.delimiter or rows.delimiter
            header = header_row(_with_added(rows.names, columns, result.batch), delimiter)
            self.head((rows.names, delimiter), header * rows.has_header)
        if rows.per_record and result.program.anchor is None:
            if self.layout.where:
                raise RulelangError(
                    "a row of this table is a whole record, so --where cannot pick rows: use tsv"
                )
            super().write_page(page)
            return
        answers, kept = self._answers(page, rows)
        columns = pick(columns, answers)
        escape, between = self._escape(rows), self._delimiter.encode()
        missing = b"NA" if between == b" " else b""
        fields = [field(values, escape, missing) for _, values in columns]
        if result.batch.decimal == "," and between != b",":
            fields = list(map(_with_commas, fields))
        added = [part for each in fields for part in (between, each)]
        parts: list[Field] = [*self._own(rows, kept), *added, b"\n"]
        if _is_conll(rows) and not self.layout.where and page.chosen is None:
            # An empty line ends each record, and here it follows the last row.
            lines = joined(result.batch.positions, parts)
            bodies = Cells.between(lines.data, offsets_of(lines.lengths)[result.batch.offsets])
            self.put(len(result), [bodies, *page.closing(b"\n")])
        else:
            self.put(length(columns[0][1]), parts)

    def _answers(self, page: Page, rows: Rows) -> tuple[Index, Index]:
        """The answer for each row to write, and those rows. With an anchor, rows share theirs."""
        result, is_anchored = page.result, page.result.program.anchor is not None
        if (chosen := page.chosen) is not None:
            if is_anchored:
                return np.searchsorted(result.batch.offsets, chosen, "right") - 1, chosen
            return chosen, chosen
        answers = np.arange(result.rows)
        if not rows.per_record and result.program.anchor is not None:
            answers = answers.repeat(result.batch.lengths)
        kept: Index = slice(None)
        if self.layout.where:
            wanted = np.arange(result.rows)[kept_rows(result, self.layout)]
            kept = np.flatnonzero(np.isin(answers, wanted))
        return answers[kept], kept

    def tracks(self, page: Page) -> list[list[Cells]]:
        """For a table of sequences: each added cell holds a whole record's answers."""
        result, tracks = page.result, list[list[Cells]]()
        between, own = self._delimiter.encode(), self._own(self._rows(page), slice(None))
        for _, values in answer_columns(result, self.layout.shown):
            # A cell may come in pieces, so quoting follows from what it could hold.
            special, words = between == b" ", isinstance(values, Words)
            if isinstance(values, Words):
                special |= bool(values.cells.containing(between + b'"').any())
                quotes = values.cells.containing(b'"')
                cells = values.cells.rewritten(quotes, lambda text: text.replace('"', '""'))
                values = Words(cells, values.codes)
            text, mark = track(page, values), b'"' * special
            formula = text.starting(b"=@+-" if words else b"-") & (not between.isspace())
            formula &= not isinstance(values, PerRecord)
            guard = Cells.repeated(b"'", len(result)).only(formula)
            opening = page.opening(*([] if tracks else own), between + mark, guard)
            tracks.append([*opening, text, *page.closing(mark)])
        tracks[-1] += page.closing(b"\n")
        return tracks

    def _escape(self, rows: Rows) -> Escape:
        """In CoNLL columns `"` is a token, so a cell is quoted only if it would tear its row."""
        escape = delimited(self._delimiter)

        def where_torn(cells: Cells) -> Cells:
            torn = cells.containing(b"\t\r\n")
            return cells.patched(torn, escape(cells[torn])) if torn.any() else cells

        return where_torn if _is_conll(rows) and self._delimiter == "\t" else escape

    def _own(self, rows: Rows, kept: Index) -> list[Any]:
        """The table's own cells, with delimiters between them."""
        escape = self._escape(rows)
        cells = (escape(Cells.between(each.data, each.offsets)) for each in rows[kept].cells)
        return separated(cells, self._delimiter.encode())[:-1]

    def _rows(self, page: Page) -> Rows:
        batch = page.result.batch
        source = batch.source or "the input"
        if batch.rows is None:
            raise DataError(f"{source} is not a table, so there is none to add columns to: use tsv")
        if self.heading and self.heading[0] != batch.rows.names:
            raise DataError(f"{source} has other columns than the table before it")
        return batch.rows


def _is_conll(rows: Rows) -> bool:
    return not (rows.has_header or rows.per_record) and rows.delimiter.isspace()


def _with_commas(added: Field) -> Field:
    """Numbers with the table's own decimal mark."""
    if isinstance(added, np.ndarray) and added.ndim == 2:
        return np.where(added == ord("."), np.uint8(ord(",")), added)
    return added


def _with_added(names: Sequence[str], columns: Sequence[Column], batch: Batch) -> list[str]:
    """The table's names, then the new ones. A reader would take `label` for the observed one."""
    headers, is_labelled = list(names), (batch.labels, batch.record_labels) != (None, None)
    for name, _ in columns:
        name = "predicted" if name == "label" and is_labelled else name
        while name.casefold() in map(str.casefold, headers):
            name = "predicted" if name == "label" else f"{name}_"
        headers.append(name)
    return headers
