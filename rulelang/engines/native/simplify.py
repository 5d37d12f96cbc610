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
from rulelang.program.fold import Fold

MOST_COMPARED = 32
"""A function of a code that has more entries than this is a load from a table..."""
MOST_SHUFFLED = 64
"""...unless there are no more codes than this, and the processor can shuffle bytes."""


class Sizes(NamedTuple):
    """Bounds on the data, as powers of 2: each number input's units, and a record's length."""

    numbers: tuple[tuple[str, int], ...] = ()
    length: int | None = None
    gapless: bool = False
    """Whether records are so short that they are best left with no padding between them."""


def is_gathered(leaf: n.Node, shuffles: bool) -> bool:
    if not isinstance(leaf, Coded) or len(leaf.entries.listed) <= MOST_COMPARED:
        return False
    return not shuffles or leaf.channel.codes > MOST_SHUFFLED


class Simplifier(Fold[n.Node]):
    """Fills `graph`. The definitions in `masked` must be 0 wherever `pad` holds."""

    def __init__(self, program: Program, sizes: Sizes, shuffles: bool, anchor: int | None) -> None:
        self.graph = Graph(Channels(program, anchor), sizes.gapless)
        self.units: dict[str, Channel] = {}
        self._windows, self._sizes, self._shuffles = Windows(self.graph), sizes, shuffles
        leaves = [self._near(leaf) for d in program.definitions.values() for leaf in d.leaves]
        refs = (leaf for leaf in leaves if isinstance(leaf, n.Ref) and not sizes.gapless)
        self.masked = {ref.name for ref in refs if ref.offset}
        strides = [d.body.stride for d in program.cyclic if isinstance(d.body, n.Scan)]
        self.reach = 1 if anchor else max([1, *strides, *(abs(leaf.offset) for leaf in leaves)])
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
        graph, body, truth = self.graph, self.fold(definition), definition.body.extent.truth
        if narrow:
            graph.bounds[definition.name] = with_zero(body.extent)._replace(truth=truth)
        if definition.name in self.masked and not isinstance(body, n.Scan):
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

    def node(self, node: n.Node, parts: Sequence[n.Node]) -> n.Node:
        return super().node(self._near(node) if isinstance(node, n.Leaf) else node, parts)

    def scaled(self, number: n.Node, factor: int) -> n.Node:
        return self.graph.product(number, self.graph.const(factor))

    def const(self, node: n.Const) -> n.Node:
        return self.graph.const(node.units)

    def ref(self, node: n.Ref) -> n.Node:
        ref = self.graph.ref(node.name, node.offset)
        return self.graph.combined("any", [ref, self._pad(node.offset)]) if node.edge else ref

    def pad(self, node: n.Pad) -> n.Node:
        return self._pad(node.offset)

    def known(self, node: n.Known) -> n.Node:
        return self.graph.coded(self.graph.channels.known(node.input, node.offset))

    def match(self, node: n.Match) -> n.Node:
        return self._symbolic(self.graph.channels.symbolic(node))

    def lookup(self, node: n.Lookup) -> n.Node:
        return self._symbolic(self.graph.channels.symbolic(node))

    def word_lookup(self, node: n.WordLookup, letters: Sequence[n.Node]) -> n.Node:
        return self.graph.indexed(self.value(node.word_number()), node.table.units)

    def negation(self, node: n.Not, truth: n.Node) -> n.Node:
        return self.graph.negation(truth)

    def gate(self, node: n.Gate, truths: Sequence[n.Node]) -> n.Node:
        return self._windows.combined(node.kind, truths)

    def total(self, node: n.Sum, terms: Sequence[n.Node]) -> n.Node:
        return self._windows.combined("sum", terms)

    def product(self, node: n.Product, a: n.Node, b: n.Node) -> n.Node:
        return self.graph.product(a, b)

    def extreme(self, node: n.Extreme, terms: Sequence[n.Node]) -> n.Node:
        return self._windows.combined(node.kind, terms)

    def compare(self, node: n.Compare, left: n.Node, right: n.Node) -> n.Node:
        return self.graph.compare(left, node.relation, right)

    def window(self, node: n.Window, clock: n.Node, term: n.Node, counts: n.Node) -> n.Node:
        raise AssertionError("a window in time is run by `StepwiseEngine`, and given to this one")

    def rounded(self, node: n.Rounded, a: n.Node, b: n.Node) -> n.Node:
        raise AssertionError("a number is rounded by `StepwiseEngine`, and given to this one")

    def longest(self, node: n.Longest) -> n.Node:
        raise AssertionError("a list is searched by `ListEngine`, and given to this one")

    def decode(self, node: n.Decode, parts: Sequence[n.Node]) -> n.Node:
        raise AssertionError("a path is chosen by `GrammarEngine`, and given to this one")

    def select(self, node: n.Select, condition: n.Node, yes: n.Node, no: n.Node) -> n.Node:
        return self.graph.select(condition, yes, no)

    def scan(self, node: n.Scan, term: n.Node, restart: n.Node) -> n.Node:
        """The kernel has a loop of its own for a scan, which reads both operands from arrays."""
        restart = self.graph.combined("any", [restart, self._pad(node.back)])
        if self.current.name in self.masked:
            term = self.graph.select(self._pad(0), self.graph.const(0), term)
            restart = self.graph.combined("any", [restart, self._pad(0)])
        stored = tuple(self.graph.temporary(each, number=True) for each in (term, restart))
        steps = 1 << self._sizes.length if self._sizes.length else node.steps
        return replace(node, operands=stored, steps=steps)

    def column(self, node: n.Column) -> n.Node:
        channels = self.graph.channels
        channel, offset = channels.at(channels.channel(node.input, "units"), node.offset)
        self.units[channel.name] = channel
        if bits := dict(self._sizes.numbers).get(node.input):
            channel.most = 1 << bits
        largest = channel.most or max(node.bounds.high, -node.bounds.low)
        self.graph.bounds[channel.name] = n.Extent(-largest, largest)
        return self.graph.ref(channel.name, offset)

    def _symbolic(self, leaf: Coded) -> n.Node:
        """A table that is read at several offsets is looked up once."""
        graph, offsets = self.graph, self._offsets[leaf.channel, leaf.entries]
        gathered = is_gathered(leaf, self._shuffles)
        if not gathered and (leaf.extent.truth or len(offsets) == 1 or not leaf.entries.listed):
            return graph.coded(leaf)
        value = graph.stored(graph.coded(leaf), number=True)
        return graph.compare(value, ">", graph.const(0)) if leaf.extent.truth else value
