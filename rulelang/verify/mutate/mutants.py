"""Small changes to a theory's text, each made alone: the slips that its tests should notice."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import TheoryError
from rulelang.program import Program
from rulelang.program.nodes import Lookup
from rulelang.program.passes import excerpt
from rulelang.source import Span
from rulelang.syntax import ast
from rulelang.syntax.edits import edited
from rulelang.verify.grammars import without_earnings

_TRUE, _FALSE = "0 < 1", "1 < 0"
_RELATION = re.compile(r"<=|>=|=<|==|!=|\\=|<|>|=")
_NEIGHBOURS = {
    "<": ("<=", ">"),
    "<=": ("<", ">="),
    ">": (">=", "<"),
    ">=": (">", "<="),
    "=": ("!=",),
    "!=": ("=",),
}
_MUTABLE = (
    ast.Rule,
    ast.ValueStatement,
    ast.Strength,
    ast.ConstStatement,
    ast.TableStatement,
    ast.Entry,
    ast.SetStatement,
    ast.Phrase,
)
_OTHER_MARKS = {"?": ("", "*"), "*": ("+", "?"), "+": ("*", "")}
_TENTH = Decimal("0.1")


class Mutant(NamedTuple):
    """`span` becomes `text`. `change` says so in words."""

    kind: Literal[
        "rule", "condition", "symbol", "offset", "comparison", "number", "item", "count", "table"
    ]
    span: Span
    text: str
    change: str

    def __str__(self) -> str:
        return f"{self.span}: {self.change}"

    def applied(self, theory: BaseTheory) -> BaseTheory | None:
        """The changed theory, unless it has an error."""
        try:
            return BaseTheory.from_sources(edited(theory.sources, [(self.span, self.text)]))
        except TheoryError:
            return None


def mutants_of(theory: BaseTheory) -> list[Mutant]:
    found = []
    for statement in (each for each in theory.statements if isinstance(each, _MUTABLE)):
        for mutant in _of_statement(statement, theory):
            # A rule that ends in a drawn sum has no full stop, and needs one once that is gone.
            bare = isinstance(statement, ast.Rule) and mutant.span.end == statement.span.end
            stop = "." * (bare and mutant.kind in ("rule", "condition"))
            lines = "\n" * (mutant.span.text.count("\n") - mutant.text.count("\n"))
            found.append(mutant._replace(text=mutant.text + stop + lines))
    return found


def _of_statement(statement: ast.Statement, theory: BaseTheory) -> Iterator[Mutant]:
    mutants, span, grammar = _within(statement), statement.span, theory.program.grammar
    match statement:
        case ast.TableStatement(name=name, pairs=pairs) if _only_earns(theory.program, name.text):
            # A tenth of one entry among hundreds seldom moves a path, and no test should pin it.
            if pairs:
                inside = pairs[0].span._replace(end=pairs[-1].span.end)
                yield Mutant("table", inside, "", f"empty the table `{name.text}`")
            return
        case ast.Phrase(name=name) if len(_rules_for(theory, name.text)) > 1:
            yield Mutant("item", span, "", f"drop the rule {_short(span)}")
        case ast.Rule(head=head) if grammar and head.predicate in grammar.automaton.parts:
            # A part that loses its only rule may stand anywhere.
            if len(_rules_for(theory, head.predicate)) == 1:
                yield next(mutants)._replace(text=f"{head.span.text} :- {_TRUE}")
    yield from mutants


def _rules_for(theory: BaseTheory, name: str) -> list[ast.Statement]:
    return [
        each
        for each in theory.statements
        if (isinstance(each, ast.Phrase) and each.name.text == name)
        or (isinstance(each, ast.Rule) and each.head.predicate == name)
    ]


def _only_earns(program: Program, table: str) -> bool:
    """Whether there is a grammar, and no rule reads the table."""
    if not program.grammar:
        return False
    read = without_earnings(program).pruned(program.predicates).definitions.values()
    return not any(isinstance(x, Lookup) and x.table.name == table for d in read for x in d.leaves)


def _short(span: Span) -> str:
    return f"`{excerpt(span)}`"


def _within(node: ast.Syntax) -> Iterator[Mutant]:
    children = list(node.children())
    match node:
        case ast.Rule(head=head, body=body):
            # The head stays, so that what uses it is still a theory.
            text = f"{head.span.text} :- {_FALSE}"
            yield Mutant("rule", node.span, text, f"drop the rule {_short(node.span)}")
            if body and not isinstance(body, ast.And):
                yield from _dropped([body], _TRUE)
        case ast.And(operands=operands):
            yield from _dropped(operands, _TRUE)
        case ast.Or(operands=operands) | ast.AtLeast(operands=operands):
            yield from _dropped(operands, _FALSE)
        case ast.SymbolSet(members=members):
            for member in members if len(members) > 1 else ():
                kept = ", ".join(each.span.text for each in members if each is not member)
                change = f"drop {member.span.text} from {_short(node.span)}"
                yield Mutant("symbol", node.span, f"{{{kept}}}", change)
            return
        case ast.At(subject=subject, offset=offset):
            yield from _moved(offset, node.span)
            children = [subject]
        case ast.Aggregate(ranges=ranges, body=body):
            for bound in (end for each in ranges for end in (each.first, each.last) if end):
                yield from _moved(bound, node.span)
            children = [*(each.weight for each in ranges if each.weight), body]
        case ast.ValueStatement(body=body):
            children = [body]
        case ast.Comparison():
            yield from _compared(node)
            if isinstance(node.right, ast.Number) and node.relation in ("=", "!="):
                yield from _moved(node.right, node.span)
        case ast.Series(items=items):
            for item in items:
                yield Mutant("item", item.span, "[]", f"drop {_short(item.span)}")
        case ast.Alternatives(items=items):
            for item in items:
                kept = " | ".join(f"({each.span.text})" for each in items if each is not item)
                change = f"drop the alternative {_short(item.span)}"
                yield Mutant("item", node.span, f"({kept})", change)
        case ast.Repeat(item=item, mark=mark, counts=counts):
            for other in _OTHER_MARKS.get(mark, ()):
                change = f"change {mark} to {other or 'just once'} in {_short(node.span)}"
                yield Mutant("count", node.span, f"({item.span.text}){other}", change)
            for bound in (end for each in counts for end in (each.first, each.last) if end):
                yield from (each._replace(kind="count") for each in _moved(bound, node.span))
            children = [item, *(each.weight for each in counts if each.weight)]
        case ast.Pair(key=key, value=ast.Number() as number):
            yield from _scaled(number, f" for {key.span.text}")
            return
        case ast.Number():
            yield from _scaled(node)
    for child in children:
        yield from _within(child)


def _dropped(conditions: Sequence[ast.Expression], neutral: str) -> Iterator[Mutant]:
    for each in conditions:
        yield Mutant("condition", each.span, neutral, f"drop the condition {_short(each.span)}")


def _moved(offset: ast.Expression, around: Span) -> Iterator[Mutant]:
    for step in (1, -1):
        text = f"({offset.span.text} {'+' if step > 0 else '-'} 1)"
        if isinstance(offset, ast.Number):
            text = f"{offset.value + step:f}"
        change = f"change {offset.span.text} to {text} in {_short(around)}"
        yield Mutant("offset", offset.span, text, change)


def _compared(node: ast.Comparison) -> Iterator[Mutant]:
    before = node.span._replace(end=node.right.span.start)
    for found in list(_RELATION.finditer(before.text))[-1:]:
        span = before._replace(start=before.start + found.start(), end=before.start + found.end())
        for relation in _NEIGHBOURS[node.relation]:
            change = f"change {span.text} to {relation} in {_short(node.span)}"
            yield Mutant("comparison", span, relation, change)


def _scaled(number: ast.Number, owner: str = "") -> Iterator[Mutant]:
    """A tenth more and a tenth less; for 0, which that would not move, 0.1 either way."""
    step = number.value * _TENTH or _TENTH
    for value in (number.value + step, number.value - step):
        text = f"{value.normalize():f}"
        yield Mutant("number", number.span, text, f"change {number.span.text} to {text}{owner}")
