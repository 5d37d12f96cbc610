"""Expressions that read the inputs: symbols, sets, tables, patterns and number columns."""

from __future__ import annotations

from collections.abc import Callable

from rulelang.analysis import motifs, symbols
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context
from rulelang.analysis.problems import Mistake
from rulelang.analysis.scope import class_named, text_of
from rulelang.program import Input, limits
from rulelang.program.nodes import ZERO, Column, Const, Extent, Gate, Known, Match, Node, Table
from rulelang.source import Span
from rulelang.syntax import ast


def column(context: Context, source: Input, offset: int, span: Span) -> Amount:
    largest = 10**limits.INPUT_DIGITS - 1
    number = Column(source.name, Extent(-largest, largest, source.places), offset=offset, span=span)
    return Amount(number, known=Known(source.name, offset=offset, span=span), zeroed=True)


def or_empty(test: Match) -> frozenset[str]:
    assert isinstance(test.symbols, frozenset)
    return test.symbols | {""}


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
    key = (written.span, source.name)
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
    return Match(source.name, matched(context, written, source), offset=offset, span=span)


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


def pattern(context: Context, call: ast.Call, source: Input, offset: int, span: Span) -> Node:
    written = call.arguments[0]
    if not isinstance(written, ast.Symbol):
        raise Mistake(f"`{call.name.text}` takes a pattern in quotes", written.span)
    found = (motifs.motif if call.name.text == "motif" else motifs.prosite)(written, source)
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
    """A table as one input reads it. `number` gives the amount that an entry stands for."""
    if (name, source.name) in context.tables:
        return context.tables[name, source.name]
    entries: dict[str, Const] = {}
    special: dict[str, Const] = {}
    places: dict[tuple[bool, str], Span] = {}
    for pair in context.scope.tables[name]:
        with context.problems:
            is_special = isinstance(pair.key, ast.Name) and pair.key.text in ("others", "pad")
            key = text_of(pair.key) if is_special else symbols.symbol_of(pair.key, source)
            if (is_special, key) in places:
                first = [(places[is_special, key], "first given here")]
                raise Mistake(f"`{name}({key})` is given twice", pair.span, "again here", first)
            places[is_special, key] = pair.span
            amount = number(pair.value)
            if not isinstance(entry := amount.numerator, Const) or amount.divisor != 1:
                raise Mistake("a table's entry must be a number or a const", pair.value.span)
            (special if is_special else entries)[key] = entry
            if isinstance(pair.value, ast.Number):
                context.names[entry] = f"{name}({key})"
            if name in context.scope.fixed:
                context.freeze(entry)
    others = special.get("others", ZERO)
    built = Table(name, symbols.widened(entries, source), others, special.get("pad", others))
    context.tables[name, source.name] = built
    return built
