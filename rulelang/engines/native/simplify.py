"""A Program as the few kinds of node that the kernel has code for.

Scales become multiplications, inputs become channels, and the choice of a label becomes gates and
selections. Intervals are worked out again from the data's own `Sizes`, to keep the lanes narrow.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rulelang.engines.native.channels import Channel, Channels, Coded
from rulelang.engines.native.graph import Graph, with_zero
from rulelang.engines.native.windows import Windows
from rulelang.program import Definition, Program
from rulelang.program import nodes as n
from rulelang.program.walk import walk

MOST_COMPARED = 32
"""A function of a code that has more entries than this is a load from a table..."""
MOST_SHUFFLED = 64
"""...unless there are no more codes than this, and the processor can shuffle bytes."""


class Sizes(NamedTuple):
    """Bounds on the data, as powers of 2: each number input's units, and a record's length."""

    numbers: tuple[tuple[str, int], ...] = ()
    length: int | None = None


def is_gathered(leaf: n.Node, shuffles: bool) -> bool:
    if not isinstance(leaf, Coded) or len(leaf.entries.listed) <= MOST_COMPARED:
        return False
    return not shuffles or leaf.channel.codes > MOST_SHUFFLED


class Simplifier:
    """Fills `graph`. The definitions in `masked` must be 0 wherever `pad` holds."""

    def __init__(self, program: Program, sizes: Sizes, shuffles: bool, anchor: int | None) -> None:
        self.graph = Graph(Channels(program, anchor))
        self.units: dict[str, Channel] = {}
        self._windows, self._sizes, self._shuffles = Windows(self.graph), sizes, shuffles
        leaves = [self._near(leaf) for d in program.definitions.values() for leaf in d.leaves]
        self.masked = {leaf.name for leaf in leaves if isinstance(leaf, n.Ref) and leaf.offset}
        self.reach = 1 if anchor else max([1, *(abs(leaf.offset) for leaf in leaves)])
        self._offsets: dict[object, set[int]] = {}
        for leaf in leaves:
            if isinstance(leaf, n.Match | n.Lookup):
                coded = self.graph.channels.symbolic(leaf)
                self._offsets.setdefault((coded.channel, coded.entries), set()).add(coded.offset)
        self.cycles: list[set[str]] = []
        for direction, definitions in program.groups:
            cyclic = direction and not isinstance(definitions[0].body, n.Scan)
            self.graph.begin({d.name for d in definitions} if cyclic else set())
            self.graph.bounds.update({d.name: with_zero(d.body.extent) for d in definitions})
            for definition in definitions:
                self._define(definition, narrow=not cyclic)
            self.cycles += [self.graph.cycle] if cyclic else []
        self.graph.begin(set())

    def _define(self, definition: Definition, narrow: bool) -> None:
        graph, made = self.graph, dict[n.Node, n.Node]()
        for node in walk(definition.body):
            near = self._near(node) if isinstance(node, n.Leaf) else node
            made[node] = self._node(near, [made[child] for child in node.children])
        body, truth = made[definition.body], definition.body.extent.truth
        if narrow:
            graph.bounds[definition.name] = with_zero(body.extent)._replace(truth=truth)
        if definition.name in self.masked:
            inside = graph.negation(self._pad(0))
            zero = graph.const(0)
            body = (
                graph.combined("all", [body, inside]) if truth else graph.select(inside, body, zero)
            )
        graph.bodies[definition.name] = body

    def _near(self, leaf: n.Leaf) -> n.Leaf:
        """All offsets past the longest record read padding, so the nearest of them will do."""
        if self._sizes.length is None or abs(leaf.offset) <= (length := 1 << self._sizes.length):
            return leaf
        return replace(leaf, offset=length if leaf.offset > 0 else -length)

    def _pad(self, offset: int) -> n.Node:
        return self.graph.coded(self.graph.channels.pad(offset))

    def _node(self, node: n.Node, parts: Sequence[n.Node]) -> n.Node:
        graph = self.graph
        match node:
            case n.Const(units=units):
                return graph.const(units)
            case n.Ref(name=name, offset=offset, edge=edge):
                ref = graph.ref(name, offset)
                return graph.combined("any", [ref, self._pad(offset)]) if edge else ref
            case n.Pad(offset=offset):
                return self._pad(offset)
            case n.Known(input=name, offset=offset):
                return graph.coded(graph.channels.known(name, offset))
            case n.Column():
                return self._column(node)
            case n.Match() | n.Lookup():
                return self._symbolic(graph.channels.symbolic(node))
            case n.Not():
                return graph.negation(parts[0])
            case n.Gate(kind=kind):
                return self._windows.combined(kind, parts)
            case n.Product():
                return graph.product(*parts)
            case n.Sum():
                return self._windows.combined("sum", self._aligned(node.operands, parts))
            case n.Extreme(kind=extreme):
                return self._windows.combined(extreme, self._aligned(node.operands, parts))
            case n.Compare(relation=relation):
                left, right = self._aligned(node.operands[:2], parts[:2])
                return graph.compare(left, relation, right)
            case n.Select():
                return graph.select(parts[0], *self._aligned(node.operands[1:], parts[1:]))
            case n.Scan():
                restart = graph.combined("any", [parts[1], self._pad(-node.direction)])
                stored = tuple(graph.temporary(each, number=True) for each in (parts[0], restart))
                steps = 1 << self._sizes.length if self._sizes.length else node.steps
                return replace(node, operands=stored, steps=steps)
            case n.Choose(default=default):
                strengths = self._aligned(node.operands[2::3], parts[2::3])
                return self._label(parts[::3], parts[1::3], strengths, default)
        raise TypeError(node)

    def _aligned(self, nodes: Sequence[n.Node], parts: Sequence[n.Node]) -> list[n.Node]:
        scale, graph = max(node.extent.scale for node in nodes), self.graph
        return [
            graph.product(part, graph.const(10 ** (scale - node.extent.scale)))
            for node, part in zip(nodes, parts, strict=True)
        ]

    def _column(self, column: n.Column) -> n.Node:
        channels = self.graph.channels
        channel, offset = channels.at(channels.channel(column.input, "units"), column.offset)
        self.units[channel.name] = channel
        if bits := dict(self._sizes.numbers).get(column.input):
            channel.most = 1 << bits
        largest = channel.most or column.bounds.high
        self.graph.bounds[channel.name] = n.Extent(-largest, largest)
        return self.graph.ref(channel.name, offset)

    def _symbolic(self, leaf: Coded) -> n.Node:
        """A table that is read at several offsets is looked up once, at the first of them."""
        graph, offsets = self.graph, self._offsets[leaf.channel, leaf.entries]
        gathered = is_gathered(leaf, self._shuffles)
        if not gathered and (leaf.extent.truth or len(offsets) == 1 or not leaf.entries.listed):
            return graph.coded(leaf)
        if len(offsets) > 2:
            offsets.intersection_update([min(offsets), max(offsets)])
        stored = graph.temporary(graph.coded(replace(leaf, offset=min(offsets))), number=True)
        value = graph.ref(stored.name, leaf.offset - min(offsets))
        return graph.compare(value, ">", graph.const(0)) if leaf.extent.truth else value

    def _label(
        self,
        holds: Sequence[n.Node],
        ranked: Sequence[n.Node],
        strengths: Sequence[n.Node],
        default: int,
    ) -> n.Node:
        """A chain of selections, in which each class that takes the lead overrides those before."""
        graph = self.graph
        label, led, best = graph.const(default), n.FALSE, None
        for number in reversed(range(len(holds))):
            if ranked[number] is not n.TRUE:
                label = graph.select(holds[number], graph.const(number), label)
        for number, strength in enumerate(strengths):
            if ranked[number] is n.FALSE:
                continue
            runs = graph.combined("all", [holds[number], ranked[number]])
            stronger = graph.compare(strength, ">", best) if best else n.TRUE
            ahead = graph.combined("any", [graph.negation(led), stronger])
            takes = graph.combined("all", [runs, ahead])
            label = graph.select(takes, graph.const(number), label)
            best = graph.select(takes, strength, best) if best else strength
            led = graph.combined("any", [led, runs])  # type: ignore[assignment]
        return label
