"""The syntax tree. Two trees are equal when they differ only in their spans."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field, fields
from decimal import Decimal
from functools import cache
from typing import Any

from rulelang.runtime.tree_node import TreeNode
from rulelang.source import Source, Span


@cache
def _compared_fields(kind: Any) -> list[str]:
    return [each.name for each in fields(kind) if each.compare]


class Syntax(TreeNode):
    span: Span = field(compare=False, repr=False)

    def _compared(self) -> tuple[object, ...]:
        kind: Any = type(self)
        return kind, *[getattr(self, name) for name in _compared_fields(kind)]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared())

    def children(self) -> list[Syntax]:
        found = []
        for part in vars(self).values():
            if isinstance(part, Syntax):
                found.append(part)
            elif type(part) is tuple:
                found += [each for each in part if isinstance(each, Syntax)]
        return found

    def descendants(self) -> Iterator[Syntax]:
        """This node and all below it."""
        stack: list[Syntax] = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed(node.children())


class Expression(Syntax):
    pass


class Statement(Syntax):
    pass


class Number(Expression):
    """A written number, with its sign. A duration such as `10min` is its seconds."""

    value: Decimal


class Name(Expression):
    text: str


class Symbol(Expression):
    """A capitalised word or a quoted string."""

    text: str


Word = Name | Symbol | Number


class SymbolSet(Expression):
    """`{K, R}`"""

    members: tuple[Word, ...]


class At(Expression):
    """`subject@offset`"""

    subject: Expression
    offset: Expression


class Call(Expression):
    """A table's entry, `p(input)`, or a built-in such as `abs(x)`."""

    name: Name
    arguments: tuple[Expression, ...]


class Negation(Expression):
    operand: Expression


class And(Expression):
    operands: tuple[Expression, ...]


class Or(Expression):
    operands: tuple[Expression, ...]


class AtLeast(Expression):
    """`2 of (a, b, c)`"""

    count: Expression
    operands: tuple[Expression, ...]


class Comparison(Expression):
    """`relation` is one of `< <= > >= = !=`."""

    left: Expression
    relation: str
    right: Expression


class Membership(Expression):
    """`subject in members`"""

    subject: Expression
    members: Expression


class Matches(Expression):
    subject: Expression
    pattern: Symbol


class Negative(Expression):
    operand: Expression


class Arithmetic(Expression):
    """Operands joined, left to right, by operators that are all `+ -` or all `* /`."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


class Range(Syntax):
    """`first..last by step: weight`, of which only `first` must be there."""

    first: Expression
    last: Expression | None = None
    step: Expression | None = None
    weight: Expression | None = None


class Aggregate(Expression):
    """`function(index in ranges: body)`"""

    function: str
    index: Name
    ranges: tuple[Range, ...]
    body: Expression


class RunningAggregate(Expression):
    """`kind(trigger by step: function body)`, where the kind is `since`, `until` or `run`."""

    kind: str
    trigger: Expression
    function: Name
    body: Expression | None
    step: Expression | None = None


class Within(Expression):
    """`function(within duration: body)`. Only `count` may have no body."""

    function: str
    duration: Expression
    body: Expression | None


class Lasting(Expression):
    """`condition for duration`"""

    condition: Expression
    duration: Expression


class Conditional(Expression):
    """`if condition then yes else no`"""

    condition: Expression
    yes: Expression
    no: Expression


class InputStatement(Statement):
    name: Name
    kind: Name | SymbolSet
    places: Number | None
    gap: Number | None = None


class ClassStatement(Statement):
    name: Name
    labels: tuple[Word, ...]


class Unlabelled(Statement):
    labels: tuple[Word, ...]


class Default(Statement):
    name: Name


class Initially(Statement):
    names: tuple[Name, ...]


class Anchor(Statement):
    position: Number


class Include(Statement):
    path: Symbol


class SetStatement(Statement):
    name: Name
    symbols: SymbolSet


class Pair(Syntax):
    key: Word
    value: Expression


class NamedFile(Syntax):
    """The `file` of any statement that reads one. Loading the theory fills in its `source`."""

    path: Symbol
    source: Source | None = field(default=None, compare=False)
    is_list: bool = field(default=False, compare=False)


class MatrixStatement(Statement):
    """`matrix name = "file" with key = value, ...`"""

    name: Name
    file: NamedFile
    settings: tuple[Pair, ...]


class ListStatement(Statement):
    """`list name = "file" with case = any`, or with the entries as `symbols` in braces."""

    name: Name
    file: NamedFile | None
    symbols: SymbolSet | None
    settings: tuple[Pair, ...]


class TableStatement(Statement):
    """`table name(width) = {pairs}`. With a `file` in their place, loading fills in the pairs."""

    name: Name
    pairs: tuple[Pair, ...]
    fixed: bool
    width: Number | None = None
    file: NamedFile | None = field(default=None, compare=False)
    settings: tuple[Pair, ...] = field(default=(), compare=False)


class Entry(Statement):
    """`name(key) = value`: one entry of a table."""

    name: Name
    pair: Pair


class ConstStatement(Statement):
    name: Name
    body: Expression
    fixed: bool


class ValueStatement(Statement):
    name: Name
    body: Expression
    places: Number | None = None


class Strength(Statement):
    name: Name
    body: Expression


class Head(Syntax):
    """`p`, `p(output)` or `p@1`."""

    name: Name
    offset: int | None

    @property
    def predicate(self) -> str:
        return self.name.text if self.offset is None else f"{self.name.text}@{self.offset}"


class Rule(Statement):
    """`frozen` is `::-`. A fact has no body."""

    head: Head
    body: Expression | None
    frozen: bool


class CellList(Syntax):
    """`[DT, NN]`"""

    cells: tuple[Word, ...]


class TestColumn(Syntax):
    """`name = cells`. The name is left out where the theory has one input."""

    name: Name | None
    cells: CellList | Word


class TestStatement(Statement):
    title: str
    columns: tuple[TestColumn, ...]
    subject: Head | None
    expected: CellList | Word


class PropertyStatement(Statement):
    title: str
    premise: Expression | None
    claim: Expression


class Series(Syntax):
    """Items of a phrase, one after another. `[]` is none."""

    items: tuple[Item, ...]


class Alternatives(Syntax):
    items: tuple[Item, ...]


class Earn(Syntax):
    amount: Expression


class Count(Syntax):
    """`first..last: weight`, of which only `first` must be there. `first..` is open."""

    first: Expression
    last: Expression | None = None
    is_open: bool = False
    weight: Expression | None = None


class Repeat(Syntax):
    """An item with a `mark`, which is `?`, `*` or `+`, or else with `counts` in braces."""

    item: Item
    mark: str
    counts: tuple[Count, ...]


Item = Name | Series | Alternatives | Earn | Repeat


class Phrase(Statement):
    """`name --> body.`"""

    name: Name
    body: Item


class PartStatement(Statement):
    """`part names : owner.`"""

    names: tuple[Name, ...]
    owner: Name


class DecodeStatement(Statement):
    name: Name


class Blur(Statement):
    name: Name
    positions: Number


class Strands(Statement):
    name: Name


class FeatureStatement(Statement):
    """`feature kind = source to end by step with key = value, ...`: all after `source` may go."""

    kind: Word
    source: Expression
    end: Expression | None
    step: Expression | None
    settings: tuple[Pair, ...]
