"""A page as named columns with a cell for each row, and the ways to spell a cell."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Index, Numbers, Symbols
from rulelang.program.definitions import RECORD_SCORE
from rulelang.results.mentions import END, START, covered
from rulelang.results.path_names import figures
from rulelang.results.prediction import Decimals, Prediction
from rulelang.results.writers.fields import Cells, Field, Words, among
from rulelang.results.writers.instants import Instants
from rulelang.results.writers.numerals import decimals
from rulelang.results.writers.paging import Layout, Page

Values = Words | Decimals | Instants | NDArray[Any]
"""Text, exact numbers, times, or an array of truth values, counts or probabilities."""
Column = tuple[str, Values]
Escape = Callable[[Cells], Cells]

_PROBABILITY_UNITS = 10_000
_NUMBER = re.compile(r"[+-][\d.,]*([eE][+-]?\d+)?")
_CONTROL = bytes(range(32))


class PerRecord(Decimals):
    """A number that is the same at all the rows of a record."""


class PValues(np.ndarray[Any, Any]):
    """Chances that are written to three figures, however small. NaN is missing."""


def place_columns(page: Page, rows: Index = slice(None)) -> list[Column]:
    records, positions = page.result.places(rows)
    strand = [] if page.mirror is None else [("strand", Words.of("+-", page.mirror[records] > 0))]
    position = page.forward(records, positions)
    columns: list[Column] = [
        ("record", Words(page.names, records)),
        ("position", position),
        *strand,
    ]
    if (places := page.result.batch.characters) is not None and page.result.program.anchor is None:
        columns += [(START, places[rows, 0]), (END, places[rows, 1])]
    return columns


def text_columns(batch: Batch, records: Any, first: Any, last: Any) -> list[Column]:
    """What each span of whole records covers, if they are of raw text."""
    if batch.characters is None:
        return []
    texts, starts, ends = covered(batch, records, first, last)
    return [(START, starts), (END, ends), ("text", Words(Cells.of(texts), np.arange(len(texts))))]


def input_columns(result: Prediction) -> list[Column]:
    def values(column: Symbols | Numbers) -> Values:
        if isinstance(column, Symbols):
            return Words.of(column.vocabulary, column.codes)
        return Decimals(column.units, 10**column.places, column.known)

    batch, index = result.batch, result.index
    return [
        (
            s.name,
            Instants.of(batch, s)[index] if s.is_time else values(batch.columns[s.name][index]),
        )
        for s in result.program.inputs
    ]


def answer_columns(result: Prediction, shown: Iterable[str]) -> list[Column]:
    """The label, the shown names, and any probabilities."""
    values = dict(result.shown)
    score = values.get(RECORD_SCORE)
    if isinstance(score, Decimals) and RECORD_SCORE in figures(result.program):
        values[RECORD_SCORE] = PerRecord(score.numerator, score.denominator, score.known)
    columns: list[Column] = [(name, values[name]) for name in shown]
    if result.codes is not None:
        columns.insert(0, ("label", Words.of(result.class_labels, result.codes)))
    if result.probabilities is not None:
        chances = zip(result.classes, result.probabilities.T, strict=True)
        columns += [(f"p({name})", column) for name, column in chances]
    return columns


def row_columns(page: Page, shown: Iterable[str], rows: Index = slice(None)) -> list[Column]:
    """The columns of the TSV format."""
    cells = input_columns(page.result) + answer_columns(page.result, shown)
    columns = place_columns(page, rows) + pick(cells, rows)
    names = distinct(name for name, _ in columns)
    return [(name, values) for name, (_, values) in zip(names, columns, strict=True)]


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with `_` added to any that was already taken."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def kept_rows(result: Prediction, layout: Layout) -> Index:
    return np.flatnonzero(layout.kept(result)) if layout.where else slice(None)


def pick(columns: Sequence[Column], rows: Index) -> list[Column]:
    return [
        (
            name,
            Words(values.cells, values.codes[rows]) if isinstance(values, Words) else values[rows],
        )
        for name, values in columns
    ]


def length(values: Values) -> int:
    return len(values.codes if isinstance(values, Words) else values)


def field(
    values: Values,
    escape: Escape = lambda cells: cells,
    missing: bytes = b"",
    truth: Sequence[str] = "01",
) -> Field:
    if isinstance(values, Words):
        return Words(escape(values.cells), values.codes)
    if isinstance(values, Decimals):
        return decimals(values, missing)
    if isinstance(values, PValues):
        chances, codes = np.unique(np.asarray(values), return_inverse=True)
        return Words.of(
            [missing.decode() if p != p else f"{p:.3g}" for p in chances.tolist()], codes
        )
    if isinstance(values, Instants):
        return values.cells()
    if values.dtype == bool:
        return Words.of(truth, values)
    if values.dtype.kind == "f":
        units = np.rint(values * _PROBABILITY_UNITS).astype(np.int64)
        return decimals(Decimals(units, _PROBABILITY_UNITS))
    return values


def separated(fields: Iterable[Field], between: bytes, end: bytes = b"\n") -> list[Field]:
    parted = [part for each in fields for part in (between, each)]
    return [*parted[1:], end]


def delimited(delimiter: str) -> Escape:
    """Quoting as in RFC 4180. A CSV is for spreadsheets too, so there no text starts a formula."""

    def in_quotes(text: str) -> str:
        return '"' + text.replace('"', '""') + '"'

    def escape(cells: Cells) -> Cells:
        if delimiter == " " or _is_plain(cells, delimiter):
            return cells
        if delimiter == "\t":
            return cells.rewritten(cells.containing(b"\t\r\n") | cells.starting(b'"'), in_quotes)
        signed = cells.starting(b"+-")
        if signed.any():
            signed &= cells.count(~among(cells.data, b"0123456789.,")) > 1
        cells = cells.rewritten(signed | cells.starting(b"=@\t\r"), _not_a_formula)
        return cells.rewritten(cells.containing(f'{delimiter}"\r\n'.encode()), in_quotes)

    return escape


def _is_plain(cells: Cells, delimiter: str) -> bool:
    """A quick look for what may need escaping, which a column of numbers seldom has."""
    text = cells.data.tobytes()
    return not any(byte in text for byte in f'{delimiter}"\t\r\n=@+-'.encode())


def _not_a_formula(text: str) -> str:
    return text if _NUMBER.fullmatch(text) else f"'{text}"


def in_json(cells: Cells) -> Cells:
    """The inside of a JSON string."""
    special = cells.containing(_CONTROL + b'"\\')
    return cells.rewritten(special, lambda text: json.dumps(text, ensure_ascii=False)[1:-1])


def percent_encoded(safe: str) -> Escape:
    """All but letters, digits, `_.-` and the `safe` characters become `%XX`."""
    unsafe = bytes(byte for byte in range(256) if len(quote(bytes([byte]), safe)) > 1) + b"~"
    return lambda cells: cells.rewritten(
        cells.containing(unsafe), lambda text: quote(text, safe).replace("~", "%7E")
    )


def printable(cells: Cells) -> Cells:
    """Text that cannot move a terminal's cursor."""
    return Cells(np.maximum(cells.data, 32), cells.starts, cells.lengths)
