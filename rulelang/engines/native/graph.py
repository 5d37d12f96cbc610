"""Building nodes for the kernel: equal nodes are one object, and what is known is folded.

All numbers here are whole (scale 0). A node that grows past `_LARGEST` operations is moved to a
temporary definition, because the compiler's time is linear only over functions of bounded size.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from rulelang.engines.native.channels import PAD, Channels, Coded
from rulelang.engines.reference import Record, evaluator
from rulelang.program import Definition
from rulelang.program.nodes import (
    COMPARISONS,
    FALSE,
    TRUE,
    Compare,
    Const,
    Extent,
    Extreme,
    Gate,
    Leaf,
    Node,
    Not,
    Operation,
    Product,
    Ref,
    Scan,
    Select,
    Sum,
)
from rulelang.program.walk import rewrite, walk

_LARGEST = 128
_WIDEST = 24

Kind = Literal["sum", "min", "max", "all", "any"]


class Indexed(Operation):
    """The entry that its operand numbers, or else the last. It is a temporary's whole body."""

    entries: tuple[int, ...]

    def _extent(self) -> Extent:
        return Extent(min(self.entries), max(self.entries))


class Running(Scan):
    """A running sum that starts anywhere and may wrap, so that only a `WindowSum` means anything.

    It is a temporary's whole body. It has no second operand where it never restarts.
    """


class WindowSum(Operation):
    """Of two reads of a `Running`, which are no more than its `steps` apart."""

    def _extent(self) -> Extent:
        return self.operands[0].extent


def with_zero(extent: Extent) -> Extent:
    return Extent(min(extent.low, 0), max(extent.high, 0), 0, extent.truth)


def span(node: Node) -> tuple[int, int]:
    """The least and the greatest offset that a node reads."""
    offsets = [each.offset for each in walk(node) if isinstance(each, Leaf)] or [0]
    return min(offsets), max(offsets)


class Graph:
    def __init__(self, channels: Channels, gapless: bool) -> None:
        self.channels, self.gapless = channels, gapless
        self.bodies: dict[str, Node] = {}
        """Each definition comes after those that it reads at its own position."""
        self.bounds: dict[str, Extent] = {}
        self.temporaries: set[str] = set()
        """The definitions that are not the theory's own, and so are not kept between blocks."""
        self.cycle: set[str] = set()
        """The definitions of the cycle that is being built."""
        self.looped: set[Node] = set()
        """The nodes that depend on that cycle."""
        self._nodes: dict[tuple[Any, ...], Node] = {}
        self._edges: dict[str, int] = {}
        self._sizes: dict[Node, int] = {}
        self._temporaries: dict[tuple[Node, bool], str] = {}

    def begin(self, cycle: set[str]) -> None:
        self.cycle, self.looped = cycle, set()

    def _made(self, kind: type[Node], *fields: Any, **offset: Any) -> Node:
        key = (kind, *fields, *offset.values())
        if key not in self._nodes:
            node = self._nodes[key] = kind(*fields, **offset)
            self._sizes[node] = 1 + sum(self._sizes.get(child, 0) for child in node.children)
        node = self._nodes[key]
        if self.cycle and (
            node.name in self.cycle if isinstance(node, Ref) else self.is_looped(node.children)
        ):
            self.looped.add(node)
        return self.temporary(node) if self._sizes[node] > _LARGEST else node

    def is_looped(self, nodes: Sequence[Node]) -> bool:
        return not self.looped.isdisjoint(nodes)

    def _operation(self, kind: type[Node], operands: Sequence[Node], *fields: Any) -> Node:
        if self.is_looped(operands):
            # What does not depend on the cycle is worked out once, not on each pass over it.
            operands = [
                self.temporary(each) if _is_work(each) and each not in self.looped else each
                for each in operands
            ]
        node = self._made(kind, tuple(operands), *fields)
        low, high, _, truth = node.extent
        return self.const(low) if low == high and not truth else node

    def temporary(self, body: Node, *, number: bool = False) -> Ref:
        """A reference to a new definition. Unlike the theory's own, it is not 0 past the ends."""
        number = number and body.extent.truth
        if (body, number) not in self._temporaries:
            name = self._temporaries[body, number] = f"<{len(self._temporaries)}>"
            self.bodies[name] = body
            self.temporaries.add(name)
            self.bounds[name] = Extent(0, 1) if number else with_zero(body.extent)
            if body in self.looped:
                self.cycle.add(name)
        return self.ref(self._temporaries[body, number])

    def stored(self, node: Node, *, number: bool = False) -> Ref:
        """A node as a read of a temporary, which it shares with itself at other offsets.

        Without gaps the read is at the node's nearest offset, so that where it leaves the record,
        all that the node reads is padding.
        """
        (low, high), moved = span(node), dict[Node, Node]()
        origin = max(low, min(high, 0)) if self.gapless else low
        for each in walk(node):
            if isinstance(each, Ref):
                moved[each] = self.ref(each.name, each.offset - origin)
            elif isinstance(each, Coded):
                moved[each] = self._made(
                    Coded, each.channel, each.entries, offset=each.offset - origin
                )
            elif each.children:
                fields = [vars(each)[name] for name in ("kind", "relation") if name in vars(each)]
                moved[each] = self._made(
                    type(each), tuple(moved.get(child, child) for child in each.children), *fields
                )
        return self.ref(self.temporary(moved.get(node, node), number=number).name, origin)

    def ref(self, name: str, offset: int = 0) -> Ref:
        return self._made(Ref, name, self.bounds[name], offset=offset)  # type: ignore[return-value]

    def const(self, units: int) -> Node:
        return self._made(Const, units)

    def coded(self, leaf: Coded) -> Node:
        if not leaf.entries.listed:
            usual = leaf.entries.usual
            return (TRUE if usual else FALSE) if leaf.extent.truth else self.const(usual)
        return self._made(Coded, leaf.channel, leaf.entries, offset=leaf.offset)

    def indexed(self, index: Node, entries: Sequence[int]) -> Node:
        if min(entries) == max(entries):
            return self.const(entries[0])
        stored = self.stored(index, number=True)
        found = self.temporary(self._made(Indexed, (self.ref(stored.name),), tuple(entries)))
        return self.ref(found.name, stored.offset)

    def run_total(self, first: Ref, step: int, count: int) -> Node:
        """The sum of a temporary or a definition at so many offsets, which are 1 or -1 apart."""
        term, last = self.ref(first.name), first.offset + step * (count - 1)
        if not self.gapless:
            running = self.temporary(self._made(Running, (term,), "sum", 1, count))
            offsets, edge = (last, first.offset - 1), 0
        else:
            edge, restart = self.edge(term), self.coded(self.channels.pad(step))
            term = self.temporary(self.combined("sum", [term, self.const(-edge)])) if edge else term
            operands = term, self.temporary(restart, number=True)
            running = self.temporary(self._made(Running, operands, "sum", -step, count))
            offsets = first.offset, last + step
        total = self._operation(WindowSum, [self.ref(running.name, at) for at in offsets])
        return self.combined("sum", [total, self.const(edge * count)])

    def edge(self, leaf: Node) -> int:
        """A leaf's value where all that it depends on is padding."""
        if isinstance(leaf, Coded):
            return leaf.entries[PAD]
        assert isinstance(leaf, Ref)
        if leaf.name not in self.temporaries or isinstance(body := self.bodies[leaf.name], Running):
            return 0
        if leaf.name not in self._edges:
            if isinstance(body, Indexed):
                value = body.entries[min(self.edge(body.operands[0]), len(body.entries) - 1)]
            else:
                value = evaluator(Definition("", rewrite(body, self._in_padding)), Record())(0)
            self._edges[leaf.name] = int(value)
        return self._edges[leaf.name]

    def _in_padding(self, node: Node) -> Node:
        if isinstance(node, WindowSum):
            return Const(0)
        return Const(self.edge(node)) if isinstance(node, Leaf) else node

    def negation(self, node: Node) -> Node:
        if node is TRUE or node is FALSE:
            return TRUE if node is FALSE else FALSE
        return node.operands[0] if isinstance(node, Not) else self._operation(Not, [node])

    def combined(self, kind: Kind, operands: Sequence[Node]) -> Node:
        """The sum, extreme or gate of any number of operands."""
        if kind == "all" or kind == "any":
            neutral, decisive = (TRUE, FALSE) if kind == "all" else (FALSE, TRUE)
            operands = self._merged(kind, operands)
            if decisive in operands:
                return decisive
            operands = [each for each in dict.fromkeys(operands) if each is not neutral] or [
                neutral
            ]
        elif kind == "sum":
            total = sum(each.units for each in operands if isinstance(each, Const))
            operands = [each for each in operands if not isinstance(each, Const)]
            operands += [self.const(total)] if total or not operands else []
        steady = [each for each in operands if each not in self.looped]
        if 1 < len(steady) < len(operands):
            operands = [self.combined(kind, steady), *(o for o in operands if o in self.looped)]
        while len(operands) > 1:
            parts = (operands[at : at + _WIDEST] for at in range(0, len(operands), _WIDEST))
            operands = [self._joined(kind, part) if len(part) > 1 else part[0] for part in parts]
        return operands[0]

    def _joined(self, kind: Kind, operands: Sequence[Node]) -> Node:
        if kind == "sum":
            return self._operation(Sum, operands)
        return self._operation(Gate if kind in ("all", "any") else Extreme, operands, kind)

    def _merged(self, kind: Kind, operands: Sequence[Node]) -> list[Node]:
        """`A or B or C` as one test of a set, and `not A, not B` as its negation."""
        negated = kind == "all"
        alike: dict[object, list[Any]] = {}
        for each in operands:
            test = each.operands[0] if isinstance(each, Not) else each
            mergeable = isinstance(test, Coded) and (test is not each) == negated
            key: object = (
                (test.channel, test.offset) if isinstance(test, Coded) and mergeable else each
            )
            alike.setdefault(key, []).append(test if mergeable else each)
        merged = []
        for key, tests in alike.items():
            if isinstance(key, Node):
                merged.append(key)
                continue
            codes = {code: 1 for test in tests for code in test.entries.listed}
            union = self.coded(replace(tests[0], entries=self.channels.entries(codes, 0, True)))
            merged.append(self.negation(union) if negated else union)
        return merged

    def product(self, a: Node, b: Node) -> Node:
        a, b = (b, a) if isinstance(a, Const) else (a, b)
        if isinstance(b, Const) and b.units == 1:
            return a
        if isinstance(b, Const) and isinstance(a, Product) and isinstance(a.operands[1], Const):
            return self.product(a.operands[0], self.const(a.operands[1].units * b.units))
        return self._operation(Product, [a, b])

    def compare(self, a: Node, relation: str, b: Node) -> Node:
        least, most = a.extent.low - b.extent.high, a.extent.high - b.extent.low
        differences = {least, most, min(max(least, 0), most)}
        outcomes = {COMPARISONS[relation](difference, 0) for difference in differences}
        if len(outcomes) == 1:
            return TRUE if True in outcomes else FALSE
        return self._operation(Compare, [a, b], relation)

    def select(self, condition: Node, a: Node, b: Node) -> Node:
        if condition is TRUE or condition is FALSE or a is b:
            return a if condition is TRUE else b
        return self._operation(Select, [condition, a, b])


def _is_work(node: Node) -> bool:
    return isinstance(node, Coded) or bool(node.children)
