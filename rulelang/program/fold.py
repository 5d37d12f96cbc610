"""The one dispatch on the kinds of node. A back end says what each kind means to it.

A Fold turns each node of a definition into a value of the back end's own, from the leaves up: a
function of the position, a piece of vector code, a unit of a network, a formula for the solver. For

    Compare(">", Sum(Lookup(f), Const(0.5)), Const(2))        where f has whole entries

it calls `lookup` and `const`; then `scaled`, to bring the entry to tenths; then `total`; and so on
up to `compare`. Each kind of node has an abstract method, so a back end that lacks one fails type
checking. Only `Scan` and `Choose` have a default, which writes them out in the other kinds.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar, assert_never, cast

from rulelang.program import nodes as n
from rulelang.program.definitions import Definition
from rulelang.program.walk import walk

Value = TypeVar("Value")


class Fold(ABC, Generic[Value]):
    """The numbers that a method is given together are all in the same units."""

    current: Definition
    """The definition that is being folded."""
    _made: dict[n.Node, Value]

    def fold(self, definition: Definition) -> Value:
        """The value of a definition's body. A node that is shared within it is folded once."""
        self.current, self._made = definition, {}
        return self.value(definition.body)

    def value(self, root: n.Node) -> Value:
        """The value of a node of the current definition, or of one that is made from its nodes."""
        made = self._made
        for node in walk(root, known=made):
            made[node] = self.node(node, [made[child] for child in node.children])
        return made[root]

    def node(self, node: n.Node, parts: Sequence[Value]) -> Value:
        """The value of one node, given those of its operands."""
        match kind := cast(n.Kind, node):
            case n.Ref():
                return self.ref(kind)
            case n.Match():
                return self.match(kind)
            case n.Lookup():
                return self.lookup(kind)
            case n.WordLookup():
                return self.word_lookup(kind, parts)
            case n.Longest():
                return self.longest(kind)
            case n.Const():
                return self.const(kind)
            case n.Pad():
                return self.pad(kind)
            case n.Column():
                return self.column(kind)
            case n.Known():
                return self.known(kind)
            case n.Not():
                return self.negation(kind, parts[0])
            case n.Gate():
                return self.gate(kind, parts)
            case n.Product():
                return self.product(kind, *parts)
            case n.Sum():
                return self.total(kind, self._aligned(kind.operands, parts))
            case n.Extreme():
                return self.extreme(kind, self._aligned(kind.operands, parts))
            case n.Compare():
                return self.compare(kind, *self._aligned(kind.operands[:2], parts[:2]))
            case n.Select():
                return self.select(kind, parts[0], *self._aligned(kind.operands[1:], parts[1:]))
            case n.Scan():
                return self.scan(kind, *parts)
            case n.Choose():
                strengths = self._aligned(kind.operands[2::3], parts[2::3])
                return self.choose(kind, parts[::3], parts[1::3], strengths)
            case n.Window():
                return self.window(kind, *parts)
            case n.Rounded():
                return self.rounded(kind, *parts)
            case n.Decode():
                return self.decode(kind, parts)
            case _:
                assert_never(kind)

    def _aligned(self, nodes: Sequence[n.Node], parts: Sequence[Value]) -> list[Value]:
        scale = max(node.extent.scale for node in nodes)
        factors = (10 ** (scale - node.extent.scale) for node in nodes)
        return [
            part if factor == 1 else self.scaled(part, factor)
            for part, factor in zip(parts, factors, strict=True)
        ]

    @abstractmethod
    def scaled(self, number: Value, factor: int) -> Value:
        """The same number in units that are `factor` times smaller."""

    @abstractmethod
    def const(self, node: n.Const) -> Value: ...

    @abstractmethod
    def pad(self, node: n.Pad) -> Value: ...

    @abstractmethod
    def match(self, node: n.Match) -> Value: ...

    @abstractmethod
    def lookup(self, node: n.Lookup) -> Value: ...

    @abstractmethod
    def word_lookup(self, node: n.WordLookup, letters: Sequence[Value]) -> Value: ...

    @abstractmethod
    def longest(self, node: n.Longest) -> Value: ...

    @abstractmethod
    def column(self, node: n.Column) -> Value: ...

    @abstractmethod
    def known(self, node: n.Known) -> Value: ...

    @abstractmethod
    def ref(self, node: n.Ref) -> Value: ...

    @abstractmethod
    def negation(self, node: n.Not, truth: Value) -> Value: ...

    @abstractmethod
    def gate(self, node: n.Gate, truths: Sequence[Value]) -> Value: ...

    @abstractmethod
    def total(self, node: n.Sum, terms: Sequence[Value]) -> Value: ...

    @abstractmethod
    def product(self, node: n.Product, a: Value, b: Value) -> Value: ...

    @abstractmethod
    def extreme(self, node: n.Extreme, terms: Sequence[Value]) -> Value: ...

    @abstractmethod
    def compare(self, node: n.Compare, left: Value, right: Value) -> Value: ...

    @abstractmethod
    def select(self, node: n.Select, condition: Value, yes: Value, no: Value) -> Value: ...

    @abstractmethod
    def window(self, node: n.Window, clock: Value, term: Value, counts: Value) -> Value: ...

    @abstractmethod
    def rounded(self, node: n.Rounded, a: Value, b: Value) -> Value:
        """Each operand is in its own units."""

    @abstractmethod
    def decode(self, node: n.Decode, parts: Sequence[Value]) -> Value:
        """Each of `parts` is in its own units."""

    def scan(self, node: n.Scan, term: Value, restart: Value) -> Value:
        return self.value(scan_as_selection(node, self.current.name))

    def choose(
        self,
        node: n.Choose,
        holds: Sequence[Value],
        ranked: Sequence[Value],
        strengths: Sequence[Value],
    ) -> Value:
        return self.value(choice_as_selections(node))


def scan_as_selection(scan: n.Scan, name: str) -> n.Node:
    """One step of the scan that the definition `name` holds, which reads its own last value."""
    term, restart = scan.operands
    both = term, n.Ref(name, scan.extent, offset=scan.back)
    joined = n.Sum(both) if scan.kind == "sum" else n.Extreme(both, scan.kind)
    return n.Select((n.Gate((restart, n.Pad(offset=scan.back)), "any"), term, joined))


def choice_as_selections(choice: n.Choose) -> n.Node:
    """A chain of selections, in which each class that takes the lead overrides those before it."""
    candidates = list(enumerate(choice.candidates))
    label: n.Node = n.Const(choice.default)
    for number, (holds, ranked, _) in reversed(candidates):
        if ranked is not n.TRUE:
            label = n.Select((holds, n.Const(number), label))
    led: n.Node = n.FALSE
    best: n.Node | None = None
    for number, (holds, ranked, strength) in candidates:
        if ranked is n.FALSE:
            continue
        runs = n.Gate((holds, ranked), "all")
        stronger = n.Compare((strength, best), ">") if best else n.TRUE
        takes = n.Gate((runs, n.Gate((n.Not((led,)), stronger), "any")), "all")
        label = n.Select((takes, n.Const(number), label))
        best = n.Select((takes, strength, best)) if best else strength
        led = n.Gate((led, runs), "any")
    return label
