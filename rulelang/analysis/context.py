"""What is built up while a theory's expressions are turned into nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from rulelang.analysis import amounts
from rulelang.analysis.aggregates import Define
from rulelang.analysis.amounts import Amount
from rulelang.analysis.problems import Mistake, Problems
from rulelang.analysis.scope import Scope
from rulelang.analysis.source_map import SourceMap
from rulelang.program import LABEL, Definition, Quantity, Role, limits
from rulelang.program.nodes import (
    TRUE,
    Compare,
    Const,
    Extent,
    Lookup,
    Node,
    Not,
    Pad,
    Ref,
    Table,
    WordTable,
)
from rulelang.program.walk import walk
from rulelang.program.weight_matrix import WeightMatrix
from rulelang.program.word_list import WordList
from rulelang.source import Span
from rulelang.syntax import ast

_BOUND = 1 << limits.BITS - 1
_LARGEST_SCALE = len(str(1 << limits.BITS))


@dataclass
class Context:
    scope: Scope
    problems: Problems
    source_map: SourceMap | None
    definitions: dict[str, Definition] = field(default_factory=dict)
    consts: dict[str, Amount] = field(default_factory=dict)
    values: dict[str, Quantity] = field(default_factory=dict)
    tables: dict[tuple[str, str], Table | WordTable] = field(default_factory=dict)
    """By the table's name, and the input's with its view."""
    word_lookups: dict[str, WordTable] = field(default_factory=dict)
    """The table that each definition of the role `table` looks up."""
    matrices: dict[str, list[WeightMatrix]] = field(default_factory=dict)
    lists: dict[str, tuple[WordList, bool] | None] = field(default_factory=dict)
    """Each list and whether it is for any letter case, or None if it has an error."""
    matched: dict[tuple[Span, str], frozenset[str]] = field(default_factory=dict)
    """What each written symbol or set matches, by its span and the input's name."""
    names: dict[Const, str] = field(default_factory=dict)
    """Every written number, with what to call it."""
    frozen: set[Const] = field(default_factory=set)
    aggregated: set[Ref] = field(default_factory=set)
    """The references that stand inside an aggregate."""
    strengths: dict[str, Amount] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    """The parts and phrases that are compared with `label`."""
    conditions: dict[int, list[Node]] = field(default_factory=lambda: defaultdict(list))
    """By the `id` of a written condition, its node for each index of the windows round it."""
    terms: int = 0
    _literals: dict[Span, Const] = field(default_factory=dict)
    _zeroed: set[str] = field(default_factory=set)

    def literal(self, number: ast.Number, owner: str) -> Const:
        if number.span not in self._literals:
            whole, _, decimals = f"{number.value:f}".partition(".")
            const = Const(int(whole + decimals), len(decimals), span=number.span)
            self._literals[number.span] = const
            self.names[const] = f"{number.span.text} in {owner}"
        return self._literals[number.span]

    def freeze(self, *roots: Node) -> None:
        """Keep training away from all the numbers under these nodes."""
        tables = set[Table | WordTable]()
        for node in walk(*roots):
            if isinstance(node, Const):
                self.frozen.add(node)
            elif isinstance(node, Lookup):
                tables.add(node.table)
            elif isinstance(node, Ref) and node.name in self.word_lookups:
                tables.add(self.word_lookups[node.name])
        for table in tables:
            self.frozen.update(table.entries.values(), (table.others, table.pad))

    def spend(self, terms: int, span: Span) -> None:
        """Count terms toward the limit. Past it there is no going on."""
        self.terms += terms
        if self.terms > limits.TERMS:
            message = f"written out, the theory has over {limits.TERMS:,} terms"
            hint = "name a window's body as a `value` or a predicate, and read that at each offset"
            self.problems.add(Mistake(message, span, hint))
            self.problems.stop()

    def define(
        self, name: str, body: Node, role: Role, owner: str, span: Span, limit: int | None = None
    ) -> Ref:
        self.definitions[name] = Definition(name, body, role, span, owner, limit=limit)
        return Ref(name, body.extent, span=span)

    def steps(self, keyword: str, span: Span, role: Role, limit: int | None = None) -> Define:
        """What adds the definitions of one `since`, `within`, `sqrt` or the like."""

        def define(body: Node | Callable[[str], Node]) -> Ref:
            self.spend(limits.TERMS_PER_STEP, span)
            name = f"{keyword} {len(self.definitions)}"
            node = body if isinstance(body, Node) else body(name)
            return self.define(name, node, role, keyword, span, limit)

        return define

    def define_value(
        self,
        name: str,
        amount: Amount,
        span: Span,
        owner: str = "",
        role: Role = "value",
        limit: int | None = None,
    ) -> None:
        """A value; or by its `role`, the strength or the score of its `owner`."""
        self.define(name, amount.numerator, role, owner or name, span, limit)
        denominator = known = None
        if amount.denominator:
            denominator = self.define(
                f"{name}/", amount.denominator, "denominator", name, span
            ).name
        if amount.known is not TRUE:
            known = self.define(f"{name}?", amount.known, "known", name, span).name
        self.values[name] = Quantity(name, amount.divisor, denominator, known)
        if amount.zeroed or not known:
            self._zeroed.add(name)
        if self.source_map:
            self.source_map.values[name] = self.value(name, 0, span)

    def value(self, name: str, offset: int, span: Span, may_be_outside: bool = False) -> Amount:
        def read(part: str) -> Ref:
            return Ref(part, self.definitions[part].body.extent, offset=offset, span=span)

        _, divisor, denominator, known = self.values[name]
        inside = Not((Pad(offset=offset),), span=span) if offset or may_be_outside else TRUE
        return Amount(
            read(name),
            divisor,
            read(denominator) if denominator else None,
            read(known) if known else inside,
            name in self._zeroed,
        )

    def label_is(self, name: str, offset: int, span: Span) -> Ref:
        """Whether the label is a class, or the path is in a part or phrase.

        That has a definition, so that state stays a truth value.
        """
        classes, key = list(self.scope.classes), _label_test(name)
        if name not in classes:
            self.asked.add(name)
        elif key not in self.definitions:
            label = Ref(LABEL, Extent(0, len(classes) - 1 + self.scope.has_grammar), span=span)
            test = Compare((label, amounts.whole(classes.index(name))), "=")
            self.define_label_test(name, test, span)
        return Ref(key, offset=offset, span=span)

    def define_label_test(self, name: str, body: Node, span: Span) -> None:
        self.define(_label_test(name), body, "label test", name, span)


def _label_test(name: str) -> str:
    return f"{LABEL}={name}"


def overflow(span: Span) -> Mistake:
    hint = "use smaller numbers, fewer decimal places, or fewer products and quotients"
    return Mistake(f"this arithmetic could overflow {limits.BITS} bits", span, hint)


def fitted(amount: Amount, span: Span) -> Amount:
    """The amount, unless it has outgrown the limit. Checked at each step, it never grows far."""
    low, high, scale, _ = amount.numerator.extent
    if low < -_BOUND or max(high, amount.divisor) >= _BOUND or scale > _LARGEST_SCALE:
        raise overflow(span)
    if amount.denominator:
        fitted(Amount(amount.denominator), span)
    return amount
