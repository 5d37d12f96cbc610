"""The syntax tree. Two trees are equal when they differ only in their spans."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from rulelang.source import Source, Span


@dataclass(frozen=True)
class Syntax:
    span: Span = field(compare=False, repr=False)

    def children(self) -> Iterator[Syntax]:
        for part in vars(self).values():
            for child in part if type(part) is tuple else (part,):
                if isinstance(child, Syntax):
                    yield child

    def descendants(self) -> Iterator[Syntax]:
        """This node and all below it."""
        stack: list[Syntax] = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed(list(node.children()))


class Expression(Syntax):
    pass


class Statement(Syntax):
    pass


@dataclass(frozen=True)
class Number(Expression):
    """A written number, with its sign. A duration such as `10min` is its seconds."""

    value: Decimal


@dataclass(frozen=True)
class Name(Expression):
    text: str


@dataclass(frozen=True)
class Symbol(Expression):
    """A capitalised word or a quoted string."""

    text: str


Word = Name | Symbol | Number


@dataclass(frozen=True)
class SymbolSet(Expression):
    """`{K, R}`"""

    members: tuple[Word, ...]


@dataclass(frozen=True)
class At(Expression):
    """`subject@offset`"""

    subject: Expression
    offset: Expression


@dataclass(frozen=True)
class Call(Expression):
    """A table's entry, `p(input)`, or a built-in such as `abs(x)`."""

    name: Name
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Negation(Expression):
    operand: Expression


@dataclass(frozen=True)
class And(Expression):
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Or(Expression):
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class AtLeast(Expression):
    """`2 of (a, b, c)`"""

    count: Expression
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Comparison(Expression):
    """`relation` is one of `< <= > >= = !=`."""

    left: Expression
    relation: str
    right: Expression


@dataclass(frozen=True)
class Membership(Expression):
    """`subject in members`"""

    subject: Expression
    members: Expression


@dataclass(frozen=True)
class Matches(Expression):
    subject: Expression
    pattern: Symbol


@dataclass(frozen=True)
class Negative(Expression):
    operand: Expression


@dataclass(frozen=True)
class Arithmetic(Expression):
    """Operands joined, left to right, by operators that are all `+ -` or all `* /`."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Range(Syntax):
    """`first..last by step: weight`, of which only `first` must be there."""

    first: Expression
    last: Expression | None = None
    step: Expression | None = None
    weight: Expression | None = None


@dataclass(frozen=True)
class Aggregate(Expression):
    """`function(index in ranges: body)`"""

    function: str
    index: Name
    ranges: tuple[Range, ...]
    body: Expression


@dataclass(frozen=True)
class RunningAggregate(Expression):
    """`kind(trigger by step: function body)`, where the kind is `since`, `until` or `run`."""

    kind: str
    trigger: Expression
    function: Name
    body: Expression | None
    step: Expression | None = None


@dataclass(frozen=True)
class Within(Expression):
    """`function(within duration: body)`. Only `count` may have no body."""

    function: str
    duration: Expression
    body: Expression | None


@dataclass(frozen=True)
class Lasting(Expression):
    """`condition for duration`"""

    condition: Expression
    duration: Expression


@dataclass(frozen=True)
class Conditional(Expression):
    """`if condition then yes else no`"""

    condition: Expression
    yes: Expression
    no: Expression


@dataclass(frozen=True)
class InputStatement(Statement):
    name: Name
    kind: Name | SymbolSet
    places: Number | None
    gap: Number | None = None


@dataclass(frozen=True)
class ClassStatement(Statement):
    name: Name
    labels: tuple[Word, ...]


@dataclass(frozen=True)
class Unlabelled(Statement):
    labels: tuple[Word, ...]


@dataclass(frozen=True)
class Default(Statement):
    name: Name


@dataclass(frozen=True)
class Initially(Statement):
    names: tuple[Name, ...]


@dataclass(frozen=True)
class Anchor(Statement):
    position: Number


@dataclass(frozen=True)
class Include(Statement):
    path: Symbol


@dataclass(frozen=True)
class SetStatement(Statement):
    name: Name
    symbols: SymbolSet


@dataclass(frozen=True)
class Pair(Syntax):
    key: Word
    value: Expression


@dataclass(frozen=True)
class NamedFile(Syntax):
    """The `file` of any statement that reads one. Loading the theory fills in its `source`."""

    path: Symbol
    source: Source | None = field(default=None, compare=False)
    is_list: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class MatrixStatement(Statement):
    """`matrix name = "file" with key = value, ...`"""

    name: Name
    file: NamedFile
    settings: tuple[Pair, ...]


@dataclass(frozen=True)
class ListStatement(Statement):
    """`list name = "file" with case = any`, or with the entries as `symbols` in braces."""

    name: Name
    file: NamedFile | None
    symbols: SymbolSet | None
    settings: tuple[Pair, ...]


@dataclass(frozen=True)
class TableStatement(Statement):
    """`table name(width) = {pairs}`. With a `file` in their place, loading fills in the pairs."""

    name: Name
    pairs: tuple[Pair, ...]
    fixed: bool
    width: Number | None = None
    file: NamedFile | None = field(default=None, compare=False)
    settings: tuple[Pair, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Entry(Statement):
    """`name(key) = value`: one entry of a table."""

    name: Name
    pair: Pair


@dataclass(frozen=True)
class ConstStatement(Statement):
    name: Name
    body: Expression
    fixed: bool


@dataclass(frozen=True)
class ValueStatement(Statement):
    name: Name
    body: Expression
    places: Number | None = None


@dataclass(frozen=True)
class Strength(Statement):
    name: Name
    body: Expression


@dataclass(frozen=True)
class Head(Syntax):
    """`p`, `p(output)` or `p@1`."""

    name: Name
    offset: int | None

    @property
    def predicate(self) -> str:
        return self.name.text if self.offset is None else f"{self.name.text}@{self.offset}"


@dataclass(frozen=True)
class Rule(Statement):
    """`frozen` is `::-`. A fact has no body."""

    head: Head
    body: Expression | None
    frozen: bool


@dataclass(frozen=True)
class CellList(Syntax):
    """`[DT, NN]`"""

    cells: tuple[Word, ...]


@dataclass(frozen=True)
class TestColumn(Syntax):
    """`name = cells`. The name is left out where the theory has one input."""

    name: Name | None
    cells: CellList | Word


@dataclass(frozen=True)
class TestStatement(Statement):
    title: str
    columns: tuple[TestColumn, ...]
    subject: Head | None
    expected: CellList | Word


@dataclass(frozen=True)
class PropertyStatement(Statement):
    title: str
    premise: Expression | None
    claim: Expression


@dataclass(frozen=True)
class Series(Syntax):
    """Items of a phrase, one after another. `[]` is none."""

    items: tuple[Item, ...]


@dataclass(frozen=True)
class Alternatives(Syntax):
    items: tuple[Item, ...]


@dataclass(frozen=True)
class Earn(Syntax):
    amount: Expression


@dataclass(frozen=True)
class Count(Syntax):
    """`first..last: weight`, of which only `first` must be there. `first..` is open."""

    first: Expression
    last: Expression | None = None
    is_open: bool = False
    weight: Expression | None = None


@dataclass(frozen=True)
class Repeat(Syntax):
    """An item with a `mark`, which is `?`, `*` or `+`, or else with `counts` in braces."""

    item: Item
    mark: str
    counts: tuple[Count, ...]


Item = Name | Series | Alternatives | Earn | Repeat


@dataclass(frozen=True)
class Phrase(Statement):
    """`name --> body.`"""

    name: Name
    body: Item


@dataclass(frozen=True)
class PartStatement(Statement):
    """`part names : owner.`"""

    names: tuple[Name, ...]
    owner: Name


@dataclass(frozen=True)
class DecodeStatement(Statement):
    name: Name


@dataclass(frozen=True)
class Blur(Statement):
    name: Name
    positions: Number


@dataclass(frozen=True)
class Strands(Statement):
    name: Name


@dataclass(frozen=True)
class FeatureStatement(Statement):
    """`feature kind = source to end by step with key = value, ...`: all after `source` may go."""

    kind: Word
    source: Expression
    end: Expression | None
    step: Expression | None
    settings: tuple[Pair, ...]
