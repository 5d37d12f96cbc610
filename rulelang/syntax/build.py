"""Lark's tree to the AST. There is a method for each rule of the grammar, under its name."""

from __future__ import annotations

import re
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from lark import Token, Tree

from rulelang.errors import TheoryError
from rulelang.program import limits
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast
from rulelang.syntax.durations import seconds_in

_PROLOG_RELATIONS = {"=<": "<=", "==": "=", "\\=": "!="}
_TELLING = {
    *("NAME", "SYMBOL", "STRING", "NUMBER", "UNKNOWN", "NECK", "RELATION", "ADD", "MULTIPLY"),
    *("FIXED", "AGGREGATE", "SCAN", "DRAWN_TOP", "DRAWN_BOTTOM", "MARK"),
    *("DURATION", "WITHIN"),
}
"""The tokens that methods are given. The rest are in the tree only to mark where a node ends."""
_BOUND = re.compile(r"([a-z][\w-]*)\s*=\s*(-?[0-9]+)")


def checked_number(span: Span, text: str) -> ast.Number:
    try:
        value = Decimal(text)
        _, digits, exponent = value.as_tuple()
        fits = max(len(digits) + int(exponent), -int(exponent)) <= limits.DIGITS
    except InvalidOperation:
        fits = False
    if not fits:
        message = f"a number may have {limits.DIGITS} digits on either side of its point"
        raise TheoryError(Diagnostic(message, span))
    return ast.Number(span, value)


class Builder:
    """Builds the statements of a tree that was parsed from `source.text[base:]`."""

    def __init__(self, source: Source, base: int) -> None:
        self._source, self._base = source, base

    def build(self, tree: Tree[Token], depth: int = 0) -> Any:
        span = self.span(tree)
        if depth > limits.NESTING and any(isinstance(child, Tree) for child in tree.children):
            raise TheoryError(
                Diagnostic(
                    f"this is nested more than {limits.NESTING} deep",
                    span,
                    "give a part of it a name, as a predicate or a value",
                )
            )
        parts = [
            self.build(child, depth + 1) if isinstance(child, Tree) else child
            for child in tree.children
            if not isinstance(child, Token) or child.type in _TELLING
        ]
        return getattr(self, f"_{tree.data}")(span, *parts)

    def span(self, place: Any) -> Span:
        """From the first token of a tree to its last."""
        first = last = place
        while isinstance(first, Tree):
            first = first.children[0] or first.children[1]
        while isinstance(last, Tree):
            last = next(filter(None, reversed(last.children)))
        return Span(self._source, self._base + first.start_pos, self._base + last.end_pos)

    def _named(self, token: Token) -> ast.Name:
        return ast.Name(self.span(token), str(token))

    def _name(self, span: Span, token: Token) -> ast.Name:
        return ast.Name(span, str(token))

    def _symbol(self, span: Span, token: Token) -> ast.Symbol:
        return ast.Symbol(span, str(token))

    def _quoted(self, _: Span | None, token: Token) -> ast.Symbol:
        return ast.Symbol(self.span(token), re.sub(r"""\\(["'\\])""", r"\1", token[1:-1]))

    def _number(self, span: Span, text: str) -> ast.Number:
        return checked_number(span, text)

    def _signed(self, span: Span, sign: Token | None, digits: Token) -> ast.Number:
        return self._number(span, (sign or "") + digits)

    def _sign(self, span: Span, sign: Token, operand: ast.Expression) -> ast.Expression:
        if isinstance(operand, ast.Number):
            return ast.Number(span, operand.value.copy_negate() if sign == "-" else operand.value)
        return ast.Negative(span, operand) if sign == "-" else operand

    def _symbols(self, span: Span, *members: ast.Word) -> ast.SymbolSet:
        return ast.SymbolSet(span, members)

    def _brackets(self, _: Span, inner: ast.Expression) -> ast.Expression:
        return inner

    def _body(self, span: Span, *operands: ast.Expression) -> ast.Or:
        return ast.Or(span, operands)

    _choice = _body

    def _conjunction(self, span: Span, *operands: ast.Expression) -> ast.And:
        return ast.And(span, operands)

    def _negation(self, span: Span, operand: ast.Expression) -> ast.Negation:
        return ast.Negation(span, operand)

    def _comparison(
        self, span: Span, left: ast.Expression, relation: Token, right: ast.Expression
    ) -> ast.Comparison:
        return ast.Comparison(span, left, _PROLOG_RELATIONS.get(relation, str(relation)), right)

    def _drawn(
        self,
        span: Span,
        top: Token,
        body: ast.Expression,
        relation: Token,
        right: ast.Expression,
        bottom: Token,
    ) -> ast.Comparison:
        (index, last), (again, first) = self._bound(top), self._bound(bottom)
        if index != again:
            raise TheoryError(
                Diagnostic(
                    "the two bounds of a drawn sum must name one index",
                    again.span,
                    related=((index.span, f"the upper bound names `{index.text}`"),),
                )
            )
        total = ast.Aggregate(span, "sum", index, (ast.Range(last.span, first, last),), body)
        return self._comparison(span, total, relation, right)

    def _bound(self, token: Token) -> tuple[ast.Name, ast.Number]:
        start, found = self.span(token).start, _BOUND.search(token)
        assert found
        name, bound = (Span(self._source, *(start + at for at in found.span(g))) for g in (1, 2))
        return ast.Name(name, name.text), self._number(bound, bound.text)

    def _membership(
        self, span: Span, subject: ast.Expression, members: ast.Expression
    ) -> ast.Membership:
        return ast.Membership(span, subject, members)

    def _matches(self, span: Span, subject: ast.Expression, pattern: Token) -> ast.Matches:
        return ast.Matches(span, subject, self._quoted(None, pattern))

    def _sum(self, span: Span, *parts: Any) -> ast.Arithmetic:
        return ast.Arithmetic(span, parts[::2], tuple(map(str, parts[1::2])))

    _product = _sum

    def _at(self, span: Span, subject: ast.Expression, offset: ast.Expression) -> ast.At:
        return ast.At(span, subject, offset)

    def _call(self, span: Span, name: Token, *arguments: ast.Expression) -> ast.Call:
        return ast.Call(span, self._named(name), arguments)

    def _at_least(
        self, span: Span, count: ast.Expression, *operands: ast.Expression
    ) -> ast.AtLeast:
        return ast.AtLeast(span, count, operands)

    def _range(self, span: Span, *bounds: ast.Expression) -> ast.Range:
        return ast.Range(span, *bounds)

    def _weighted(
        self, span: Span, bare: ast.Range, weight: ast.Expression | None = None
    ) -> ast.Range:
        return ast.Range(span, bare.first, bare.last, bare.step, weight)

    def _offsets(self, _: Span, *ranges: ast.Range) -> tuple[ast.Range, ...]:
        return ranges

    def _aggregate(
        self,
        span: Span,
        function: Token,
        index: Token,
        ranges: tuple[ast.Range, ...],
        body: ast.Expression,
    ) -> ast.Aggregate:
        return ast.Aggregate(span, str(function), self._named(index), ranges, body)

    def _scan(
        self,
        span: Span,
        kind: Token,
        trigger: ast.Expression,
        step: ast.Expression | None,
        function: Token,
        body: ast.Expression | None,
    ) -> ast.RunningAggregate:
        return ast.RunningAggregate(span, str(kind), trigger, self._named(function), body, step)

    _stride = _brackets

    def _duration(self, span: Span, text: str) -> ast.Number:
        seconds = seconds_in(text)
        return self._number(span, text if seconds is None else str(seconds))

    def _within(
        self,
        span: Span,
        function: Token,
        _: Token,
        duration: ast.Expression,
        body: ast.Expression | None = None,
    ) -> ast.Within:
        return ast.Within(span, str(function), duration, body)

    def _lasting(self, span: Span, *parts: ast.Expression) -> ast.Lasting:
        return ast.Lasting(span, *parts)

    def _conditional(self, span: Span, *parts: ast.Expression) -> ast.Conditional:
        return ast.Conditional(span, *parts)

    def _time_input(
        self, span: Span, name: Token, kind: Token, word: Token, gap: Token
    ) -> ast.InputStatement:
        if (kind, word) != ("time", "gap"):
            hint = "only a time takes a word here, as in `time(gap 15min)`"
            raise TheoryError(Diagnostic(f"unexpected `{word}`", self.span(word), hint))
        longest = self._duration(self.span(gap), gap)
        return ast.InputStatement(span, self._named(name), self._named(kind), None, longest)

    def _declared_value(
        self, span: Span, name: Token, kind: Token, *rest: Any
    ) -> ast.ValueStatement:
        *places, body = rest
        if kind != "number" or not places:
            message, hint = "a value can declare only its places", "write `number(3)`"
            raise TheoryError(Diagnostic(message, self.span(kind), hint))
        count = self._number(self.span(places[0]), places[0])
        return ast.ValueStatement(span, self._named(name), body, count)

    def _input(
        self, span: Span, name: Token, kind: Any, places: Token | None = None
    ) -> ast.InputStatement:
        return ast.InputStatement(
            span,
            self._named(name),
            self._named(kind) if isinstance(kind, Token) else kind,
            self._number(self.span(places), places) if places else None,
        )

    def _class(self, span: Span, name: Token, *labels: ast.Word) -> ast.ClassStatement:
        return ast.ClassStatement(span, self._named(name), labels)

    def _unlabelled(self, span: Span, *labels: ast.Word) -> ast.Unlabelled:
        return ast.Unlabelled(span, labels)

    def _default(self, span: Span, name: Token) -> ast.Default:
        return ast.Default(span, self._named(name))

    def _initially(self, span: Span, *names: Token) -> ast.Initially:
        return ast.Initially(span, tuple(map(self._named, names)))

    def _anchor(self, span: Span, position: Token) -> ast.Anchor:
        return ast.Anchor(span, self._number(self.span(position), position))

    def _include(self, span: Span, path: Token) -> ast.Include:
        return ast.Include(span, self._quoted(None, path))

    def _set(self, span: Span, name: Token, symbols: ast.SymbolSet) -> ast.SetStatement:
        return ast.SetStatement(span, self._named(name), symbols)

    def _pair(self, span: Span, key: ast.Word, value: ast.Expression) -> ast.Pair:
        return ast.Pair(span, key, value)

    def _table(
        self,
        span: Span,
        fixed: Token | None,
        name: Token,
        width: ast.Number | None,
        *pairs: ast.Pair,
    ) -> ast.TableStatement:
        return ast.TableStatement(span, self._named(name), pairs, bool(fixed), width)

    def _table_in_file(
        self, span: Span, fixed: Token | None, name: Token, width: ast.Number | None, *read: Any
    ) -> ast.TableStatement:
        return replace(self._table(span, fixed, name, width), file=read[0], settings=read[1:])

    def _matrix(
        self, span: Span, name: Token, file: ast.NamedFile, *settings: ast.Pair
    ) -> ast.MatrixStatement:
        return ast.MatrixStatement(span, self._named(name), file, settings)

    def _word_list(
        self, span: Span, name: Token, entries: ast.NamedFile | ast.SymbolSet, *settings: ast.Pair
    ) -> ast.ListStatement:
        if isinstance(entries, ast.NamedFile):
            return ast.ListStatement(
                span, self._named(name), replace(entries, is_list=True), None, settings
            )
        return ast.ListStatement(span, self._named(name), None, entries, settings)

    def _file(self, span: Span, path: Token) -> ast.NamedFile:
        return ast.NamedFile(span, self._quoted(None, path))

    def _setting(self, span: Span, name: Token, value: ast.Expression) -> ast.Pair:
        return ast.Pair(span, self._named(name), value)

    def _width(self, _: Span, digits: Token) -> ast.Number:
        return self._number(self.span(digits), digits)

    def _entry(self, span: Span, name: Token, key: ast.Word, value: ast.Expression) -> ast.Entry:
        return ast.Entry(span, self._named(name), ast.Pair(span, key, value))

    def _const(
        self, span: Span, fixed: Token | None, name: Token, body: ast.Expression
    ) -> ast.ConstStatement:
        return ast.ConstStatement(span, self._named(name), body, bool(fixed))

    def _value(self, span: Span, name: Token, body: ast.Expression) -> ast.ValueStatement:
        return ast.ValueStatement(span, self._named(name), body)

    def _strength(self, span: Span, name: Token, body: ast.Expression) -> ast.Strength:
        return ast.Strength(span, self._named(name), body)

    def _head(self, span: Span, name: Token, after: ast.Word | None = None) -> ast.Head:
        if after is None or after == ast.Name(span, "output"):
            return ast.Head(span, self._named(name), None)
        if not isinstance(after, ast.Number) or span.text.endswith(")"):
            hint = f"write `{name}` or `{name}(output)`: rules have no variables"
            raise TheoryError(Diagnostic(f"`{span.text}` cannot be a rule's head", span, hint))
        if after.value != int(after.value):
            raise TheoryError(Diagnostic("an offset must be a whole number", after.span))
        return ast.Head(span, self._named(name), int(after.value))

    def _rule(
        self, span: Span, head: ast.Head, neck: str = ":-", body: ast.Expression | None = None
    ) -> ast.Rule:
        return ast.Rule(span, head, body, neck == "::-")

    def _list(self, span: Span, *cells: ast.Word) -> ast.CellList:
        return ast.CellList(span, cells)

    def _column(self, span: Span, name: Token, cells: ast.CellList | ast.Word) -> ast.TestColumn:
        return ast.TestColumn(span, self._named(name), cells)

    def _test(self, span: Span, title: Token, *parts: Any) -> ast.TestStatement:
        *given, subject, expected = parts
        columns = tuple(
            part if isinstance(part, ast.TestColumn) else ast.TestColumn(part.span, None, part)
            for part in given
        )
        return ast.TestStatement(span, self._quoted(None, title).text, columns, subject, expected)

    def _property(
        self, span: Span, title: Token, first: ast.Expression, second: ast.Expression | None = None
    ) -> ast.PropertyStatement:
        premise, claim = (first, second) if second else (None, first)
        return ast.PropertyStatement(span, self._quoted(None, title).text, premise, claim)

    def _part(self, span: Span, *names: Token) -> ast.PartStatement:
        *parts, owner = map(self._named, names)
        return ast.PartStatement(span, tuple(parts), owner)

    def _blur(self, span: Span, name: Token, positions: Token) -> ast.Blur:
        return ast.Blur(span, self._named(name), self._number(self.span(positions), positions))

    def _decode(self, span: Span, name: Token) -> ast.DecodeStatement:
        return ast.DecodeStatement(span, self._named(name))

    def _strands(self, span: Span, name: Token) -> ast.Strands:
        return ast.Strands(span, self._named(name))

    def _feature(self, span: Span, kind: ast.Word, *parts: Any) -> ast.FeatureStatement:
        source, end, step, *rest = parts
        return ast.FeatureStatement(span, kind, source, end, step, tuple(filter(None, rest)))

    def _phrase(self, span: Span, name: Token, body: ast.Item) -> ast.Phrase:
        return ast.Phrase(span, self._named(name), body)

    def _items(self, span: Span, *items: ast.Item) -> ast.Alternatives:
        return ast.Alternatives(span, items)

    def _series(self, span: Span, *items: ast.Item) -> ast.Series:
        return ast.Series(span, items)

    def _earn(self, span: Span, name: Token, amount: ast.Expression) -> ast.Earn:
        if name != "earn":
            hint = "only `earn` takes brackets; for a repeat, write `{3}` or `{2..9}`"
            raise TheoryError(Diagnostic(f"`{name}(...)` cannot stand in a phrase", span, hint))
        return ast.Earn(span, amount)

    def _repeat(self, span: Span, item: ast.Item, *counts: Any) -> ast.Repeat:
        if isinstance(counts[0], Token):
            return ast.Repeat(span, item, str(counts[0]), ())
        return ast.Repeat(span, item, "", counts)

    def _counted(self, span: Span, *bounds: Any) -> ast.Count:
        return ast.Count(span, *bounds)

    def _open_counted(self, span: Span, first: ast.Expression) -> ast.Count:
        return ast.Count(span, first, is_open=True)

    def _count(
        self, span: Span, bare: ast.Count, weight: ast.Expression | None = None
    ) -> ast.Count:
        return replace(bare, span=span, weight=weight)
