"""Expressions that read the inputs: symbols, sets, tables, patterns and number columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from rulelang.analysis import motifs, symbols
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context
from rulelang.analysis.problems import Mistake
from rulelang.analysis.scope import class_named, text_of
from rulelang.program import Input, limits
from rulelang.program.nodes import (
    ZERO,
    Accepted,
    Column,
    Const,
    Extent,
    Gate,
    Known,
    Node,
    Table,
    Viewed,
)
from rulelang.source import Span
from rulelang.syntax import ast

_Key = TypeVar("_Key")
_LARGEST = 10**limits.INPUT_DIGITS - 1
_INPUTS = [Extent(-_LARGEST, _LARGEST, places) for places in range(limits.INPUT_DIGITS)]
"""The extent of a number input, by its decimal places."""


def column(context: Context, source: Input, offset: int, span: Span) -> Amount:
    number = Column(source.name, _INPUTS[source.places], offset=offset, span=span)
    return Amount(number, known=Known(source.name, offset=offset, span=span), zeroed=True)


def or_empty(accepted: Accepted) -> Accepted:
    if isinstance(accepted, Viewed):
        assert isinstance(accepted.symbols, frozenset)
        return accepted._replace(symbols=accepted.symbols | {""})
    assert isinstance(accepted, frozenset)
    return accepted | {""}


def members(context: Context, written: ast.Expression) -> tuple[ast.Word, ...]:
    """The words of a symbol, a set in braces, or a named set."""
    if isinstance(written, ast.SymbolSet):
        return written.members
    if isinstance(written, ast.Name) and context.scope.kinds.get(written.text) == "set":
        context.scope.used.add(written.text)
        return context.scope.sets[written.text].members
    if isinstance(written, ast.Name | ast.Symbol | ast.Number):
        return (written,)
    raise Mistake("expected a symbol or a set here", written.span, "such as `A` or `{A, C}`")


def matched(context: Context, written: ast.Expression, source: Input) -> frozenset[str]:
    key = (written.span, symbols.title_of(source))
    if key not in context.matched:
        listed = []
        for word in members(context, written):
            with context.problems:
                listed.append(symbols.symbol_of(word, source))
        context.matched[key] = symbols.matched(listed, source)
    return context.matched[key]


def match(
    context: Context, written: ast.Expression, source: Input, offset: int, span: Span
) -> Node:
    return symbols.test(source, matched(context, written, source), offset, span)


def label(context: Context, written: ast.Expression, offset: int, span: Span) -> Node:
    """`label@offset` against a class (by name or label), a part, a phrase, or a set of those."""
    tests = []
    for word in members(context, written):
        text, classes = text_of(word), context.scope.classes
        on_path = [*context.scope.parts, *context.scope.phrases] * context.scope.has_grammar
        if isinstance(word, ast.Name) and text in on_path:
            tests.append(context.label_is(text, offset, span))
            continue
        owners = [name for name, each in classes.items() if text in each.labels]
        by_name = isinstance(word, ast.Name) and (text in classes or not owners)
        name = owners[0] if owners and not by_name else ""
        name = name or class_named(context.scope, ast.Name(word.span, text), on_path)
        tests.append(context.label_is(name, offset, span))
    return tests[0] if len(tests) == 1 else Gate(tuple(tests), "any", span=span)


def pattern(context: Context, found: motifs.Pattern, offset: int, span: Span) -> Node:
    within_reach(offset + found.length - 1, span)
    context.spend(found.terms, span)
    return found.gate(offset, span)


def within_reach(offset: int, span: Span) -> int:
    if abs(offset) > limits.OFFSET:
        raise Mistake(f"an offset may reach {limits.OFFSET:,} positions either way", span)
    return offset


def table(
    context: Context, name: str, source: Input, number: Callable[[ast.Expression], Amount]
) -> Table:
    """A table of single symbols, as one input reads it."""
    listed, others, pad = entries(context, name, lambda key: symbols.symbol_of(key, source), number)
    built = Table(name, symbols.widened(listed, source), others, pad, view=symbols.view_of(source))
    context.tables[name, symbols.title_of(source)] = built
    return built


def entries(
    context: Context,
    name: str,
    key_of: Callable[[ast.Word], _Key],
    number: Callable[[ast.Expression], Amount],
) -> tuple[dict[_Key, Const], Const, Const]:
    """A table's entries by their keys, then `others` and `pad`. `number` lowers an entry."""
    listed: dict[_Key, Const] = {}
    special: dict[str, Const] = {}
    places: dict[tuple[bool, object], Span] = {}
    for pair in context.scope.tables[name]:
        with context.problems:
            is_special = isinstance(pair.key, ast.Name) and pair.key.text in ("others", "pad")
            key = None if is_special else key_of(pair.key)
            text = key if isinstance(key, str) else text_of(pair.key)
            if (same := (is_special, key or text)) in places:
                first = [(places[same], "first given here")]
                raise Mistake(f"`{name}({text})` is given twice", pair.span, "again here", first)
            places[same] = pair.span
            amount = number(pair.value)
            if not isinstance(entry := amount.numerator, Const) or amount.divisor != 1:
                raise Mistake("a table's entry must be a number or a const", pair.value.span)
            if key is None:
                special[text] = entry
            else:
                listed[key] = entry
            if isinstance(pair.value, ast.Number):
                context.names[entry] = f"{name}({text})"
            if name in context.scope.fixed:
                context.freeze(entry)
    others = special.get("others", ZERO)
    return listed, others, special.get("pad", others)
