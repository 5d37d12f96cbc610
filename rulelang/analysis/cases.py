"""`test` statements, checked against the theory's inputs and classes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from rulelang.analysis import symbols
from rulelang.analysis.context import Context
from rulelang.analysis.problems import Mistake, Reported
from rulelang.analysis.scope import Scope, text_of
from rulelang.errors import did_you_mean
from rulelang.program import LABEL, Input, Test, limits
from rulelang.program.alphabets import ALPHABETS
from rulelang.source import Span
from rulelang.syntax import ast

_Cell = tuple[str, Span]


def tests(context: Context, statements: Sequence[ast.Statement]) -> tuple[Test, ...]:
    found = []
    for statement in statements:
        if isinstance(statement, ast.TestStatement):
            with context.problems:
                found.append(_test(context, statement))
    return tuple(found)


def _test(context: Context, test: ast.TestStatement) -> Test:
    scope = context.scope
    if not scope.inputs or "input" in scope.excused:
        raise Reported
    inputs: dict[str, list[str | Decimal | None]] = {}
    for column in test.columns:
        source = _input(scope, column)
        cells = [_cell(cell, source) for cell in _cells(column.cells, whole=False)]
        if source.name in inputs:
            raise Mistake(f"`{source.name}` is given twice", column.span)
        if inputs and len(cells) != (length := len(next(iter(inputs.values())))):
            message = f"this input has {len(cells)} positions, but the first has {length}"
            raise Mistake(message, column.cells.span)
        inputs[source.name] = cells
    length = len(cells)
    for name, source in scope.inputs.items():
        if name not in inputs and (source.alphabet or source.is_time):
            raise Mistake(f"this test gives no `{name}`", test.span, f"add `{name} = [...]`")
        inputs.setdefault(name, [None if source.kind == "number" else ""] * length)
    if scope.anchor and length < scope.anchor:
        message = f"{length} positions are too few for the anchor at {scope.anchor}"
        raise Mistake(message, test.columns[0].cells.span)
    subject = _subject(context, test)
    expected = _cells(test.expected, whole=bool(scope.anchor))
    if len(expected) != (1 if scope.anchor else length):
        wanted = "the anchor alone" if scope.anchor else f"{length} positions"
        raise Mistake(f"{len(expected)} results are expected for {wanted}", test.expected.span)
    results = tuple(_result(scope, subject, cell) for cell in expected)
    return Test(test.title, inputs, subject, results, test.span)


def _input(scope: Scope, column: ast.TestColumn) -> Input:
    if column.name is None:
        if len(scope.inputs) > 1:
            hint = f"name each, as in `{next(iter(scope.inputs))} = [...]`"
            raise Mistake("the theory has several inputs", column.span, hint)
        return next(iter(scope.inputs.values()))
    if column.name.text not in scope.inputs:
        hint = did_you_mean(column.name.text, scope.inputs)
        raise Mistake(f"there is no input `{column.name.text}`", column.name.span, hint)
    return scope.inputs[column.name.text]


def _cells(written: ast.CellList | ast.Word, *, whole: bool) -> list[_Cell]:
    """A list's items, or a string's characters unless it is taken `whole`."""
    if isinstance(written, ast.CellList):
        return [(text_of(cell), cell.span) for cell in written.cells]
    span = written.span
    text = span.text if isinstance(written, ast.Number) else written.text
    if whole:
        return [(text, span)]
    if (at := span.text.find(text)) < 0:
        return [(letter, span) for letter in text]
    return [(c, Span(span.source, i, i + 1)) for i, c in enumerate(text, span.start + at)]


def _cell(cell: _Cell, source: Input) -> str | Decimal | None:
    text, span = cell
    if source.kind in ALPHABETS:
        return text if text == "*" else symbols.checked(text.upper(), source, span)
    if source.kind != "number":
        return symbols.checked(text, source, span)
    if source.is_time and not re.fullmatch(r"-?[0-9.]+", text):
        return _moment(cell)
    if text in ("?", ""):
        return None
    if not text.removeprefix("-").replace(".", "", 1).isdecimal():
        raise Mistake(f"`{source.name}` takes numbers", span, "write `?` for a missing one")
    whole, _, decimals = text.removeprefix("-").partition(".")
    digits = limits.INPUT_DIGITS - source.places
    places = limits.DIGITS if source.keeps_digits else source.places
    if len(decimals.rstrip("0")) > places or len(whole.lstrip("0")) > digits:
        message = f"`{source.name}` takes {digits} digits before the point and {places} after"
        raise Mistake(message, span)
    return Decimal(text)


def _moment(cell: _Cell) -> Decimal:
    """The seconds from 1970 to a time that is written out."""
    try:
        passed = datetime.fromisoformat(cell[0]) - datetime(1970, 1, 1)
    except (ValueError, TypeError):
        hint = 'write `90s`, `10min`, or a time with no zone such as `"2024-03-01 08:00"`'
        raise Mistake(f"`{cell[0]}` is not a time", cell[1], hint) from None
    return Decimal(passed // timedelta(microseconds=1)).scaleb(-limits.TIME_PLACES)


def _subject(context: Context, test: ast.TestStatement) -> str:
    scope = context.scope
    if (head := test.subject) is None or head.predicate == LABEL:
        if not scope.classes:
            hint = 'name a predicate, as in `gives p "0110"`'
            raise Mistake("the theory has no classes, so no labels", test.expected.span, hint)
        return LABEL
    if scope.has_grammar and (
        head.predicate in scope.parts or scope.is_only_a_label(head.predicate)
    ):
        return context.label_is(head.predicate, 0, head.span).name
    if scope.kind(head.name) != "predicate":
        raise Mistake(f"`{head.name.text}` is not a predicate", head.span)
    name, offset = scope.predicate(head.name, head.offset or 0, head.span)
    if offset:
        raise Mistake("a test reads a predicate at its own position", head.span)
    return name


def _result(scope: Scope, subject: str, cell: _Cell) -> int | None:
    text, span = cell
    if text == "?":
        return None
    if subject != LABEL:
        if text not in ("0", "1"):
            raise Mistake("a predicate gives 0 or 1", span, "write `?` where it does not matter")
        return int(text)
    spellings = [(*each.labels, each.name) for each in scope.classes.values()]
    for fold in (str, str.casefold):
        for number, labels in enumerate(spellings):
            if fold(text) in map(fold, labels):
                return number
    hint = "the labels are " + " ".join(labels[0] for labels in spellings)
    raise Mistake(f"`{text}` is not a label", span, hint)
