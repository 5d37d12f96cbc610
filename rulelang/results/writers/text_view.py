"""The view for a person: sequences across the page where they fit, else a table down it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import observed
from rulelang.data.batch import offsets_of
from rulelang.results.prediction import Decimals, Prediction
from rulelang.results.writers.fasta_jalview import as_letters
from rulelang.results.writers.fields import Cells, Field, Words, joined
from rulelang.results.writers.instants import Instants
from rulelang.results.writers.page_columns import (
    Column,
    Values,
    answer_columns,
    field,
    input_columns,
    kept_rows,
    length,
    pick,
    place_columns,
    printable,
)
from rulelang.results.writers.paging import Layout, Page
from rulelang.results.writers.rows import RowWriter

LINE = 60
_COLOURS = (b"35", b"33", b"36", b"32", b"34", b"31")
_RECORD_WIDTH, _WORD_WIDTH, _NUMBER_WIDTH = 20, 16, 10


class Stanzas(NamedTuple):
    """A page cut into lines of `LINE` rows. An empty record has one stanza, of no rows."""

    records: NDArray[np.int64]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    before: NDArray[np.int64]
    """How many positions of its record precede each stanza."""

    @classmethod
    def of(cls, page: Page) -> Stanzas:
        offsets = page.result.offsets
        counts = np.maximum(-(-np.diff(offsets) // LINE), page.begins)
        records = np.repeat(np.arange(len(counts)), counts)
        inside = (np.arange(len(records)) - offsets_of(counts)[records]) * LINE
        starts = offsets[records] + inside
        before = inside + (records == 0) * page.result.batch.first_position
        return cls(records, starts, np.minimum(offsets[records + 1] - starts, LINE), before)

    def cut(self, text: NDArray[np.uint8], width: int = 1) -> Cells:
        """Each stanza's part of a text that has `width` bytes for each row."""
        return Cells(text, self.starts * width, self.lengths * width)

    def fixed(self, text: bytes) -> Cells:
        """The same text in each stanza that has rows."""
        return Cells.repeated(text, len(self.records)).only(self.lengths > 0)


class TextWriter(RowWriter):
    """A table's widths follow from the theory alone, so each row can be written as it comes."""

    name = "text"

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        program = layout.program
        symbols = [each.labels[0] for each in program.classes]
        symbols += [symbol for each in program.inputs for symbol in each.vocabulary]
        self._across = (
            program.anchor is None
            and not layout.where
            and all(each.vocabulary for each in program.inputs)
            and all(len(symbol.encode()) == 1 for symbol in symbols)
            and not layout.numbers
        )
        if self._across:
            self.line_length, self.page_rows = LINE, 4 * self.page_rows
            self.has_rows = False
        self._widths = {"record": _RECORD_WIDTH} | {
            each.name: max(map(len, each.vocabulary), default=_WORD_WIDTH)
            for each in program.inputs
            if each.kind != "number"
        }

    def write_page(self, page: Page) -> None:
        result = page.result
        columns = input_columns(result)
        if (
            result.codes is not None
            and (truth := observed(result.batch, result.program)) is not None
        ):
            labels = [*result.class_labels, "?"]
            columns.append(("observed", Words.of(labels, truth % len(labels))))
        columns += answer_columns(result, self.layout.shown)
        if self._across:
            self._write_across(page, columns)
        elif result.program.anchor is not None:
            record, _, *strand = place_columns(page)
            columns = [record, *strand, *columns[len(result.program.inputs) :]]
            self.write_columns(pick(columns, kept_rows(result, self.layout)))
        elif self.layout.where or page.chosen is not None:
            kept = kept_rows(result, self.layout) if page.chosen is None else page.chosen
            self.write_columns(place_columns(page, kept) + pick(columns, kept))
        else:
            self._write_down(
                page, [*(each for each in place_columns(page)[1:] if each[0] != "strand"), *columns]
            )

    def write_columns(self, columns: Sequence[Column]) -> None:
        heading, fields = self._table(columns)
        self.head(heading, b"\n" * bool(self.heading) + heading)
        self.put(length(columns[0][1]), fields)

    def _write_down(self, page: Page, columns: Sequence[Column]) -> None:
        heading, fields = self._table(columns)
        bodies = page.by_record(joined(page.result.rows, fields))
        opening = [*self._titles(page), *page.opening(heading)]
        self.put(len(page.result), [*opening, bodies])

    def _titles(self, page: Page) -> list[Cells]:
        """Each record's `>` line, after an empty line for all but the first."""
        later = np.arange(len(page.result)) + page.result.batch.first_record > 0
        *title, end = page.titles()
        return [page.opening(b"\n")[0].only(later), *map(printable, title), end]

    def _table(self, columns: Sequence[Column]) -> tuple[bytes, list[Field]]:
        heading, fields = "", list[Field]()
        for name, values in columns[:-1]:
            width = max(len(name), self._width(name, values))
            text = field(values, printable, b"NA")
            gaps = Words.of(
                [" " * (2 + gap) for gap in range(width + 1)], _gap(text, length(values), width)
            )
            heading, fields = heading + name.ljust(width + 2), [*fields, text, gaps]
        name, values = columns[-1]
        return f"{heading}{name}\n".encode(), [*fields, field(values, printable, b"NA"), b"\n"]

    def _width(self, name: str, values: Values) -> int:
        if name in self._widths:
            return self._widths[name]
        if isinstance(values, Words):
            return int(values.cells.lengths.max())
        if isinstance(values, Decimals):
            return _NUMBER_WIDTH
        if isinstance(values, Instants):
            return len("2024-03-01T08:15:00")
        return 0 if values.dtype == bool else len("position")

    def _write_across(self, page: Page, columns: Sequence[Column]) -> None:
        result, stanzas = page.result, Stanzas.of(page)
        if result.probabilities is not None:
            columns = columns[: -len(result.classes)]
            columns = [*columns, ("confidence", Words.of("0123456789", confidence(result)))]
        margin = max(len(name) for name, _ in columns) + 2
        first = stanzas.before == 0
        parts = [each[stanzas.records].only(first) for each in self._titles(page)]
        parts.append(stanzas.fixed(b"\n").only(~first))
        ends = (stanzas.before + 1, stanzas.before + stanzas.lengths)
        start, end = (page.forward(stanzas.records, each) for each in ends)
        places = joined(len(first), [b"  ", start, b"-", end]).only(stanzas.lengths > 0)
        for number, (name, values) in enumerate(columns):
            parts.append(stanzas.fixed((b"\n" if number else b"") + name.ljust(margin).encode()))
            if self.layout.colour and name in ("observed", "label") and isinstance(values, Words):
                parts += [stanzas.cut(_coloured(values), 6), stanzas.fixed(b"\x1b[0m")]
            else:
                letters = as_letters(values)
                assert letters is not None
                parts.append(stanzas.cut(letters))
            if not number:
                parts.append(places)
        self.put(len(first), [*parts, stanzas.fixed(b"\n")])


def confidence(result: Prediction) -> NDArray[np.uint8]:
    """From 0 to 9: by how many tenths the label leads the likeliest other class.

    Rules give 9. A grammar's label may not lead at all, and then it is 0, as it is with no path.
    """
    if result.probabilities is None:
        return np.uint8(9) * (result.class_codes() < len(result.classes))
    is_label = result.class_codes()[:, None] == np.arange(len(result.classes))
    chances = result.probabilities
    lead = (chances * is_label).max(axis=1) - (chances * ~is_label).max(axis=1)
    tenths: NDArray[np.uint8] = (10 * lead).clip(0, 9).astype(np.uint8)
    return tenths


def _gap(text: Field, rows: int, width: int) -> NDArray[np.int64]:
    """How many characters each row's text falls short of the width."""
    if isinstance(text, Words):
        characters = text.cells.lengths - text.cells.count(text.cells.data & 0xC0 == 0x80)
        return np.maximum(width - characters, 0).take(text.codes)
    return np.maximum(width - joined(rows, [text]).lengths, 0)


def _coloured(labels: Words) -> NDArray[np.uint8]:
    """Six bytes for each row: its class's colour, then its letter."""
    painted = [
        b"\x1b[%bm%b" % (b"39" if label == "?" else _COLOURS[n % len(_COLOURS)], label.encode())
        for n, label in enumerate(labels.cells.tolist())
    ]
    return np.array(painted, "S6").take(labels.codes).view(np.uint8)
