"""Small records as plain Python, for building, shrinking and printing."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Context, Decimal

import numpy as np

from rulelang.data.batch import Batch, Column, Numbers, Symbols, Texts, code_type, offsets_of
from rulelang.data.table.decimals import in_full
from rulelang.program import Input, Test, limits

Cell = str | Decimal | None
"""A symbol, a number, or None for a missing number."""
Row = tuple[Cell, ...]
"""One position: a cell for each of the program's inputs, in their order."""
Record = tuple[Row, ...]

LARGEST = 10**limits.INPUT_DIGITS - 1
"""The most units that a number input can hold."""

_EXACT = Context(prec=2 * limits.DIGITS)


def number_of(units: int, places: int) -> Decimal:
    """The number with no trailing zeros after its point."""
    while places and not units % 10:
        units, places = units // 10, places - 1
    return Decimal(units).scaleb(-places, _EXACT)


def batch_of(records: Sequence[Record], inputs: Sequence[Input]) -> Batch:
    columns = {
        source.name: _column([row[index] for record in records for row in record], source)
        for index, source in enumerate(inputs)
    }
    return Batch(offsets_of(map(len, records)), columns, bound_to=tuple(inputs))


def _column(cells: Sequence[Cell], source: Input) -> Column:
    if source.kind == "number":
        scaled = [Decimal(cell or 0).scaleb(source.places, _EXACT) for cell in cells]
        units, known = list(map(round, scaled)), [cell is not None for cell in cells]
        written = None if units == scaled else Texts.of(str(cell or 0) for cell in cells)
        return Numbers(np.array(units, np.int64), np.array(known, np.bool_), source.places, written)
    if not source.alphabet:
        return Symbols.of(map(str, cells))
    code: dict[Cell, int] = {symbol: index for index, symbol in enumerate(source.vocabulary)}
    codes = np.array([code[cell] for cell in cells], code_type(len(code)))
    return Symbols(codes, source.vocabulary)


def record_in(batch: Batch, inputs: Sequence[Input], start: int, stop: int) -> Record:
    """Some consecutive positions of a bound batch."""
    return tuple(zip(*(_cells(batch.columns[s.name][start:stop]) for s in inputs), strict=True))


def _cells(column: Column) -> Sequence[Cell]:
    if isinstance(column, Symbols):
        return column.tolist()
    if column.written is not None:
        return [in_full(column, at) for at in range(len(column))]
    cells = zip(column.units.tolist(), column.known.tolist(), strict=True)
    return [number_of(units, column.places) if known else None for units, known in cells]


def record_of(test: Test, inputs: Sequence[Input]) -> Record:
    return tuple(zip(*(test.inputs[source.name] for source in inputs), strict=True))


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else "?" if cell is None else f"{cell:f}"
