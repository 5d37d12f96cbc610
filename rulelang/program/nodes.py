"""The nodes that a Program's definitions are made of.

A node has one value at each position: a truth value or a number. A truth value may stand wherever
a number may, and then counts 1 or 0. A number is an exact decimal, held as a whole count of units
of `10 ** -scale`; a node whose operands differ in scale brings them to the largest.

There is no division and no missing value here: analysis has turned them into products and gates.
Offsets sit only on leaves, so `sum(k in 0..2: f(s@k)) > 4` is

    Compare(">", Sum((Lookup("s", f, 0), Lookup("s", f, 1), Lookup("s", f, 2))), Const(4))

Nodes compare by identity and may be shared, so a walk must remember what it has seen.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from math import lcm
from typing import Any, Literal, NamedTuple

from rulelang.program import limits
from rulelang.program.automaton import Automaton
from rulelang.program.functions import FunctionName, rounded_units
from rulelang.program.searching import searcher
from rulelang.program.views import PLAIN, View
from rulelang.program.word_list import WordList
from rulelang.runtime.tree_node import TreeNode
from rulelang.source import Span

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


class Extent(NamedTuple):
    """What a node's values can be: `low` to `high` units of `10 ** -scale`."""

    low: int
    high: int
    scale: int = 0
    truth: bool = False

    def at(self, scale: int) -> Extent:
        """The same interval in smaller units."""
        if scale == self.scale and not self.truth:
            return self
        factor = 10 ** (scale - self.scale)
        return Extent(self.low * factor, self.high * factor, scale)

    @property
    def bits(self) -> int:
        """The width of the narrowest signed integer that holds every value."""
        return max(self.high, -self.low - 1, 0).bit_length() + 1


TRUTH = Extent(0, 1, 0, True)


def aligned(nodes: Sequence[Node]) -> list[Extent]:
    """The nodes' extents at their common scale."""
    scale = max([node.extent.scale for node in nodes])
    return [node.extent.at(scale) for node in nodes]


def hull(nodes: Sequence[Node]) -> Extent:
    """The smallest extent that holds the values of all the nodes."""
    lows, highs, scales, _ = zip(*aligned(nodes), strict=True)
    return Extent(min(lows), max(highs), scales[0])


class Node(TreeNode):
    """`span` is the text that the node came from, if it stands for any."""

    span: Span | None = field(default=None, kw_only=True, repr=False)
    extent: Extent = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.extent = self._extent()  # type: ignore[misc]

    def _extent(self) -> Extent:
        return TRUTH

    @property
    def widest(self) -> Extent:
        """That of the integers which it takes to work the node out."""
        return hull(self.children) if type(self) in _COMPARING else self.extent

    @property
    def children(self) -> tuple[Node, ...]:
        return ()

    def with_children(self, children: Sequence[Node]) -> Node:
        return self


class Const(Node):
    """A number. Every use of one written number is the same object: a shared weight."""

    units: int
    scale: int = 0

    def _extent(self) -> Extent:
        return Extent(self.units, self.units, self.scale)

    @property
    def value(self) -> Fraction:
        return Fraction(self.units, 10**self.scale)


@dataclass(frozen=True, eq=False)
class Table:
    """A number for each symbol. Where no `pad` entry is written, `pad` is the `others` object."""

    name: str
    entries: Mapping[str, Const]
    others: Const
    pad: Const
    is_written: bool = True
    """False for one that analysis made, which no rule can name."""
    view: View = PLAIN
    """What of a symbol its keys are."""

    @cached_property
    def extent(self) -> Extent:
        return hull([*self.entries.values(), self.others, self.pad])

    def entry(self, symbol: str | None) -> Const:
        """The entry for a symbol, or for padding (None)."""
        return self.pad if symbol is None else self.entries.get(self.view.of(symbol), self.others)

    def units(self, symbol: str | None) -> int:
        """That entry at the table's scale."""
        return self.entry(symbol).extent.at(self.extent.scale).low


@dataclass(frozen=True, eq=False)
class WordTable:
    """A number for each word of `width` symbols. `entries` has only words made of the `letters`."""

    name: str
    width: int
    letters: tuple[str, ...]
    entries: Mapping[tuple[str, ...], Const]
    others: Const
    pad: Const

    @property
    def size(self) -> int:
        """How many words the letters make."""
        return int(len(self.letters) ** self.width)

    @property
    def place_values(self) -> list[int]:
        """A word's number is the sum of its letters' numbers, each times one of these."""
        return [len(self.letters) ** power for power in reversed(range(self.width))]

    @cached_property
    def listed(self) -> list[Const]:
        """The entry of each word by its number, and last of all `others`."""
        words = product(self.letters, repeat=self.width)
        return [*(self.entries.get(word, self.others) for word in words), self.others]

    @cached_property
    def extent(self) -> Extent:
        return hull(self.listed)

    @cached_property
    def units(self) -> list[int]:
        """The `listed` entries at the table's scale."""
        return [each.units * 10 ** (self.extent.scale - each.scale) for each in self.listed]


class Leaf(Node):
    """A node that reads the position `offset` on from here."""

    offset: int = field(default=0, kw_only=True)


class Pad(Leaf):
    """True past the ends of the record."""


class Viewed(NamedTuple):
    """The symbols whose view is in a set, or fits a pattern."""

    view: View
    symbols: frozenset[str] | re.Pattern[str]


Accepted = frozenset[str] | re.Pattern[str] | Viewed


def acceptance(accepted: Accepted, symbols: Sequence[str]) -> list[bool]:
    """Whether each of the symbols is accepted."""
    if isinstance(accepted, Viewed):
        return acceptance(accepted.symbols, accepted.view.of_all(symbols))
    test = accepted.__contains__ if isinstance(accepted, frozenset) else searcher(accepted)
    return list(map(test, symbols))


class Match(Leaf):
    """True where the input's symbol is accepted. Only an open input has patterns and views."""

    input: str
    symbols: Accepted

    def accepts(self, symbol: str | None) -> bool:
        return symbol is not None and acceptance(self.symbols, (symbol,))[0]


class Lookup(Leaf):
    """The table's entry for the input's symbol."""

    input: str
    table: Table

    def _extent(self) -> Extent:
        return self.table.extent


class Column(Leaf):
    """A number input's value: 0 where it is missing, and past the ends."""

    input: str
    bounds: Extent

    def _extent(self) -> Extent:
        return self.bounds


class Known(Leaf):
    """True where a number input has a value."""

    input: str


class Ref(Leaf):
    """Another definition's value, which lies within `bounds`. Past the ends it is `edge`."""

    name: str
    bounds: Extent = TRUTH
    edge: bool = False

    def _extent(self) -> Extent:
        low, high, scale, truth = self.bounds
        return Extent(min(low, 0), max(high, 0), scale, truth) if self.offset else self.bounds


class Operation(Node):
    """A node whose value follows from its operands'."""

    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands

    def with_children(self, children: Sequence[Node]) -> Node:
        return replace(self, operands=tuple(children))


class Not(Operation):
    """The opposite of its one operand."""


class Gate(Operation):
    """All or any of its operands. `frozen` marks a `::-` rule, which training leaves alone."""

    kind: Literal["all", "any"]
    frozen: bool = False


class Sum(Operation):
    """The sum of one or more operands."""

    def _extent(self) -> Extent:
        lows, highs, scales, _ = zip(*aligned(self.operands), strict=True)
        return Extent(sum(lows), sum(highs), scales[0])


class Product(Operation):
    """The product of two operands. Its scale is the sum of theirs."""

    def _extent(self) -> Extent:
        a, b = self.operands[0].extent, self.operands[1].extent
        corners = (a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high)
        return Extent(min(corners), max(corners), a.scale + b.scale)


class Extreme(Operation):
    """The least or greatest of one or more operands."""

    kind: Literal["min", "max"]

    def _extent(self) -> Extent:
        extents, pick = aligned(self.operands), min if self.kind == "min" else max
        return Extent(pick(e.low for e in extents), pick(e.high for e in extents), extents[0].scale)


class Compare(Operation):
    """Its first operand against its second, by a key of `COMPARISONS`.

    Where quotients were cross-multiplied there is a third operand, the positive factor by which
    both sides grew. It has no part in the result: divide by it to get the user's own numbers.
    """

    relation: str


class Select(Operation):
    """Of (condition, a, b): the number a where the condition holds, else b."""

    def _extent(self) -> Extent:
        return hull(self.operands[1:])


class WordLookup(Operation):
    """The table's entry for a word. Each operand is the `Lookup` of one of its letters' numbers.

    What is none of the letters has the table's size for its number, so that the word gets `others`.
    """

    table: WordTable

    def _extent(self) -> Extent:
        return self.table.extent

    def word_number(self) -> Node:
        """The entry's place in `table.listed`, or else a number past the last."""
        terms = zip(self.table.place_values, self.operands, strict=True)
        return Sum(tuple(Product((Const(value), letter)) for value, letter in terms))


ANYTHING = re.compile("")


class Longest(Operation):
    """How many words the longest entry of a list has that starts here, or 0.

    Its operands only say what it reads: a `Match` of anything, for each word of the longest entry.
    It is always a definition's whole body.
    """

    view: View
    listed: WordList

    @classmethod
    def of(cls, source: str, view: View, listed: WordList) -> Longest:
        read = (Match(source, ANYTHING, offset=at) for at in range(listed.width))
        return cls(tuple(read), view, listed)

    def _extent(self) -> Extent:
        return Extent(0, self.listed.width)

    @property
    def input(self) -> str:
        first = self.operands[0]
        assert isinstance(first, Match)
        return first.input


class Scan(Operation):
    """Of (x, restart): x accumulated along the record, forward (1) or backward (-1).

    It is x alone at the first positions met and wherever `restart` holds; elsewhere it is x
    combined with the scan's value `stride` positions back. A Scan is always a definition's whole
    body.
    """

    kind: Literal["sum", "min", "max"]
    direction: int
    steps: int = limits.RECORD_LENGTH
    """The most positions that it can run over."""
    stride: int = 1

    @property
    def back(self) -> int:
        """The offset at which it reads its own value."""
        return -self.direction * self.stride

    def _extent(self) -> Extent:
        low, high, scale, _ = self.operands[0].extent
        steps = self.steps if self.kind == "sum" else 1
        return Extent(min(low, low * steps), max(high, high * steps), scale)


WindowKind = Literal["sum", "min", "max", "median"]


class Window(Operation):
    """Of (clock, x, counts): x combined over the recent positions at which `counts` holds.

    They are this one, and those met before it whose clock is above this one's less `length` units.
    Of none it is 0, and a median is the sum of the two middle terms. The clock is a leaf that never
    falls, and no leaf of an operand has an offset. A Window is always a definition's whole body,
    and that definition is read at no offset.
    """

    kind: WindowKind
    length: int
    direction: int = 1

    def _extent(self) -> Extent:
        low, high, scale, _ = self.operands[1].extent
        most = {"sum": limits.RECORD_LENGTH, "median": 2}.get(self.kind, 1)
        return Extent(min(low, 0) * most, max(high, 0) * most, scale)

    @property
    def clock(self) -> tuple[bool, str]:
        """Whether the clock is an input or else a definition, and its name."""
        leaf = self.operands[0]
        assert isinstance(leaf, Column | Ref)
        return (True, leaf.input) if isinstance(leaf, Column) else (False, leaf.name)


class Rounded(Operation):
    """Of (a, b): a function of a / b to so many `places`, or else a mod b, which is exact.

    It is 0 where it has no value, as where b is 0, or below 0 in a quotient. A function is held
    within `most` units of 0. Analysis makes each a definition's whole body.
    """

    kind: FunctionName
    places: int = 0
    most: int = 0

    def _extent(self) -> Extent:
        if self.kind == "mod":
            low, high, scale, _ = aligned(self.operands)[1]
            return Extent(min(low, 0), max(high, 0), scale)
        return Extent(-self.most * (self.kind in ("quotient", "log")), self.most, self.places)

    @cached_property
    def factors(self) -> tuple[int, int]:
        """What brings each operand to their common scale."""
        a, b = (each.extent.scale for each in self.operands)
        return 10 ** max(b - a, 0), 10 ** max(a - b, 0)

    def of(self, a: int, b: int) -> int:
        """Its units, given those of its operands."""
        a, b = a * self.factors[0], b * self.factors[1]
        if self.kind == "mod":
            return a % b if b else 0
        units = rounded_units(self.kind, Fraction(a, b), self.places) if b > 0 else 0
        return max(-self.most, min(units, self.most))


class Choose(Operation):
    """The label, as a class number. The operands are (holds, ranked, strength) for each class.

    Of the classes that hold and are ranked, the first with the highest strength wins; failing
    that, the first that holds; failing that, `default`.
    """

    default: int

    def _extent(self) -> Extent:
        return Extent(0, len(self.operands) // 3 - 1)

    @property
    def candidates(self) -> list[tuple[Node, Node, Node]]:
        return list(zip(self.operands[::3], self.operands[1::3], self.operands[2::3], strict=True))


class Earning(NamedTuple):
    """What a path earns from a part or an `earn`, and where the part may stand."""

    holds: Node
    numerator: Node
    denominator: Node

    @property
    def size_of_unit(self) -> Fraction | None:
        """What one unit of the numerator earns, if that is the same everywhere."""
        low, high, scale, _ = self.denominator.extent
        return Fraction(10**scale, low * 10**self.numerator.extent.scale) if low == high else None


class Decode(Operation):
    """The place at each position on the path that a grammar chooses for the whole record.

    Where no path fits, it is the number of places. The operands are an Earning for each of the
    automaton's columns and then each fixed `earn`; `spans` says where each is written. A Decode is
    always a definition's whole body.
    """

    automaton: Automaton
    is_likeliest: bool
    spans: tuple[Span, ...]
    fixed_unit: int = 0
    """The `unit`, where it is not to follow from the earnings."""

    def _extent(self) -> Extent:
        return Extent(0, len(self.automaton.places))

    @property
    def earnings(self) -> list[Earning]:
        return list(map(Earning, self.operands[::3], self.operands[1::3], self.operands[2::3]))

    @property
    def restricted(self) -> list[int]:
        """The parts that cannot stand everywhere."""
        return [k for k, each in enumerate(self.earnings) if each.holds is not TRUE]

    @cached_property
    def unit(self) -> int:
        """Earnings are added up as whole numbers, so many of which make 1."""
        if self.fixed_unit:
            return self.fixed_unit
        finest, sizes = 10**limits.EARNED_PLACES, [each.size_of_unit for each in self.earnings]
        return min(lcm(*(size.denominator if size else finest for size in sizes)), int(finest))


Kind = (
    Const | Pad | Match | Lookup | Column | Known | Ref | WordLookup
    | Not | Gate | Sum | Product | Extreme | Compare | Select | Scan | Choose | Decode
    | Window | Rounded | Longest
)  # fmt: skip
"""Every kind of node. `fold.py` must have a case for each."""

_COMPARING = (Compare, Choose)
TRUE = Gate((), "all")
FALSE = Gate((), "any")
ZERO = Const(0)
ONE = Const(1)
MINUS_ONE = Const(-1)
