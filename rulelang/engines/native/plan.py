"""The kernel's plan: which loops it runs over a tile, and which arrays they need.

Records are laid end to end with a gap of padding after each, as wide as the farthest offset. So a
read at an offset is a plain shifted load, and no loop knows where a record starts:

    M K V L . . A A G . . W . .        (offsets up to 2)

This stream is cut into tiles that stay in the cache. Each array has a margin before the tile that
holds the end of the last one, so state carries on. The last `halo` positions of a tile depend on
what comes next; they are worked out again as the start of the next tile. Where there is no bound
on that (backward state), a tile is whole records, or else the halo is a guess: the state is given a
stretch in which to forget how it started, and the next tile checks what it came to.

Where records are short beside their gaps, there are none, and reads are masked (`gapless.py`).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

from rulelang.engines.contract import dtype_of
from rulelang.engines.native.automata import Automata, StateMachine
from rulelang.engines.native.bit_fields import pack_fields
from rulelang.engines.native.channels import Channel, Coded
from rulelang.engines.native.gapless import JOINS, mask_reads
from rulelang.engines.native.graph import Graph, Indexed, Running
from rulelang.engines.native.simplify import Simplifier, Sizes, is_gathered
from rulelang.program import Program
from rulelang.program.nodes import FALSE, TRUE, Extent, Gate, Leaf, Node, Not, Operation, Ref, Scan
from rulelang.program.walk import components, rewrite_all, walk
from rulelang.runtime.collector import paused

STEP = 64
"""Tiles and margins are multiples of this many positions."""
_LARGEST_HALO = 1 << 20
FORGETTING = 1024
"""The positions that backward state is given to forget a guess."""
_LARGEST_STAGE = 256
_VECTORS = 4
"""A step's widest numbers fill this many of the processor's vectors."""
GATE_LANES = 4 * STEP
"""A loop over gates alone takes this many positions at a step, and may run past the tile's end."""
_FEWEST_GATES = 12
_PASSES = 4
"""About how many times a cycle is evaluated at each step."""
_UNROLLED = 8
"""A loop of scalar code takes this many positions at a step."""


class Latch(Operation):
    """Of (start, keep): `start or (keep and` itself one step back`)`, which is one addition."""

    direction: int


def width(extent: Extent) -> int:
    """The bits in the narrowest lane for an interval. A lane is unsigned if that is needed."""
    bits = extent.bits - (extent.low >= 0)
    return max(8, 1 << (bits - 1).bit_length())


@dataclass
class Buffer:
    """An array in the scratch, with `bits` for each position and margins before and after."""

    bits: int
    back: int = 0
    ahead: int = 0


@dataclass
class Stage:
    """One loop over the tile. A cycle's parts are repeated at each step until nothing changes."""

    kind: Literal["plain", "cycle", "scan", "gather", "automaton"]
    direction: int
    lanes: int
    parts: list[list[str]]
    size: int = 0
    is_local: bool = False
    """Whether it hands nothing from tile to tile, whichever way it runs."""

    @property
    def is_backward_state(self) -> bool:
        return self.direction < 0 and not self.is_local

    @property
    def work(self) -> float:
        """Roughly, its operations for each position."""
        return (self.size + 4) * (_PASSES if self.kind == "cycle" else 1) / self.lanes


@dataclass
class Plan:
    bodies: dict[str, Node]
    bounds: Mapping[str, Extent]
    outputs: dict[str, str]
    """The definition that holds each wanted one in the form in which it is returned."""
    gap: int
    """The positions of padding after each record."""
    anchored: bool
    """Whether each lane is a record, at its anchor, and not a position."""
    automata: dict[str, StateMachine]
    """Even those that were folded away, which also supposes that they start in a known state."""
    delay: int
    """The most positions by which a temporary is late."""
    stages: list[Stage] = field(default_factory=list)
    channels: list[Channel] = field(default_factory=list)
    buffers: dict[str, Buffer] = field(default_factory=dict)
    halo: int | None = 0
    """How many positions past its end a tile must work out, or None if there is no bound."""
    seam: int = 0
    """How far past a tile its positions read backward state."""
    is_guess: bool = False
    skips_cache: bool = False
    """Whether outputs go straight to memory, which saves reading it first. They must be aligned."""

    def guessed(self) -> Plan:
        """The same with a halo. It is exact if each tile's seam is what the next starts with."""
        return replace(self, halo=self.seam + FORGETTING, is_guess=True)

    @cached_property
    def work(self) -> float:
        return sum(stage.work for stage in self.stages)

    @cached_property
    def size(self) -> int:
        return sum(stage.size for stage in self.stages)

    @property
    def is_in_place(self) -> bool:
        """Whether a tile with no gap in it can be worked on in the caller's arrays."""
        is_converted = any(each.is_recoded or each.most for each in self.channels)
        return not is_converted and (self.halo is not None or not self.gap)

    @cached_property
    def is_pointwise(self) -> bool:
        """Whether no position reads another, so that the ends of records do not matter."""
        return not any(each.back or each.ahead for each in self.buffers.values())

    @property
    def tail(self) -> int:
        """Temporaries are read this far past the last record's gap."""
        return self.halo if self.is_guess and self.halo else rounded(max(self.gap, self.delay, 1))


@paused()
def plan(
    program: Program, wanted: Sequence[str], sizes: Sizes, shuffle: int, anchor: int | None = None
) -> Plan:
    """`shuffle` is the processor's. With an `anchor`, the program is one that `at_anchor` wrote."""
    shuffles = bool(shuffle)
    simple = Simplifier(program, sizes, shuffles, anchor)
    graph, outputs = simple.graph, {}
    for name in wanted:
        outputs[name] = output = f"<out {name}>"
        graph.bodies[output] = graph.ref(name)
        is_byte = dtype_of(program.definitions[name]).itemsize == 1
        signed = Extent(-(1 << max(graph.bounds[name].bits, 64) - 1), 0)
        graph.bounds[output] = Extent(0, 255) if is_byte else signed
    _make_automata(graph, simple.cycles, shuffles)
    _share_tests(graph)
    if sizes.gapless:
        mask_reads(graph)
    graph.bodies.update({n: _latch(n, body) or body for n, body in graph.bodies.items()})
    bodies = _needed(graph.bodies, outputs.values())
    automata = {name: body for name, body in graph.bodies.items() if isinstance(body, StateMachine)}
    units = simple.units | pack_fields(bodies, graph.bounds, shuffles)
    gap, delay = 0 if sizes.gapless else simple.reach, _delay(bodies, graph.temporaries)
    result = Plan(bodies, graph.bounds, outputs, gap, anchor is not None, automata, delay)
    reads = {name: list(_reads(body)) for name, body in result.bodies.items()}
    _schedule(result, reads, shuffle)
    _allocate(result, reads, units)
    return result


def _share_tests(graph: Graph) -> None:
    """A test of a symbol that is made at several offsets is made once, and its bits are shifted."""
    names, bodies = list(graph.bodies), list(graph.bodies.values())
    alike: dict[object, list[Coded]] = {}
    for node in walk(*bodies):
        if isinstance(node, Coded) and node.extent.truth and not is_gathered(node, False):
            alike.setdefault((node.channel, node.entries), []).append(node)
    shifted: dict[Node, Node] = {}
    for number, tests in enumerate(each for each in alike.values() if len(each) > 2):
        graph.temporaries.add(name := f"<test {number}>")
        graph.bodies[name], graph.bounds[name] = replace(tests[0], offset=0), tests[0].extent
        shifted.update((test, graph.ref(name, test.offset)) for test in tests)
    graph.bodies.update(zip(names, rewrite_all(bodies, lambda n: shifted.get(n, n)), strict=True))


def _delay(bodies: dict[str, Node], temporaries: set[str]) -> int:
    """Make each temporary so late that none is read at a negative offset, and give the most.

    Nothing is known of a temporary before a batch's first position. So where `t = x@0` is read as
    `t@-3` and `t@0`, it becomes `t = x@-3`, read as `t@0` and `t@3`.
    """
    reads = {
        name: [(str(read), at) for read, at in _reads(body) if read in temporaries]
        for name, body in bodies.items()
    }
    needs = {name: [read for read, _ in reads[name]] for name in bodies if name in temporaries}
    order = [name for name in bodies if name not in needs]
    order += (name for names in reversed(components(needs)) for name in names)
    delays = dict.fromkeys(bodies, 0)
    for name in order:
        for read, at in reads[name]:
            delays[read] = max(delays[read], delays[name] - at)
    leaves: dict[tuple[Node, int], Node] = {}

    def moved(node: Node, late: int) -> Node:
        if not isinstance(node, Leaf):
            return node
        by = (delays.get(node.name, 0) if isinstance(node, Ref) else 0) - late
        if by and (node, by) not in leaves:
            leaves[node, by] = replace(node, offset=node.offset + by)
        return leaves.get((node, by), node)

    alike: dict[int, list[str]] = {}
    for name, late in delays.items():
        alike.setdefault(late, []).append(name)
    for late, names in alike.items() if any(alike) else ():
        changed = rewrite_all([bodies[name] for name in names], partial(moved, late=late))
        bodies.update(zip(names, changed, strict=True))
    return max(alike, default=0)


def _make_automata(graph: Graph, cycles: Sequence[set[str]], shuffles: bool) -> None:
    """Folding may have broken a cycle up, and a part that is a latch is quicker as one."""
    needs = {
        name: [read for read, _ in _reads(graph.bodies[name]) if isinstance(read, str)]
        for cycle in cycles
        for name in sorted(cycle)
    }
    parts = [
        {first, *rest}
        for first, *rest in components(needs)
        if rest or (first in needs[first] and not _latch(first, graph.bodies[first]))
    ]
    if parts:
        automata = Automata(graph, shuffles)
        for part in parts:
            automata.replace(part)


def _latch(name: str, body: Node) -> Latch | None:
    """For a state that reads only its own last value, and only through gates."""
    nodes = list(walk(body))
    own = [node for node in nodes if isinstance(node, Ref) and node.name == name]
    if len(own) != 1 or abs(own[0].offset) != 1 or not own[0].extent.truth:
        return None
    above: dict[Node, None] = {own[0]: None}
    above.update((node, None) for node in nodes if any(c in above for c in node.children))
    gates = [node for node in above if isinstance(node, Gate)]
    if len(gates) < len(above) - 1:
        return None
    cases = []
    for before in (FALSE, TRUE):
        given: dict[Node, Node] = {own[0]: before}
        for gate in gates:
            given[gate] = Gate(tuple(given.get(c, c) for c in gate.operands), gate.kind)
        cases.append(given[body])
    return Latch(tuple(cases), -own[0].offset)


def _reads(body: Node) -> Iterator[tuple[str | Channel, int]]:
    for node in walk(body):
        if isinstance(node, Ref | Coded):
            yield node.name if isinstance(node, Ref) else node.channel, node.offset


def _needed(bodies: Mapping[str, Node], roots: Iterable[str]) -> dict[str, Node]:
    needed, pending = set(roots), list(roots)
    while pending:
        for name, _ in _reads(bodies[pending.pop()]):
            if isinstance(name, str) and name in bodies and name not in needed:
                needed.add(name)
                pending.append(name)
    return {name: body for name, body in bodies.items() if name in needed}


_Reads = Mapping[str, Sequence[tuple[str | Channel, int]]]


def _schedule(plan: Plan, reads: _Reads, shuffle: int) -> None:
    """Fuse definitions into as few loops as their offsets allow, and find the halo."""
    rank = {name: index for index, name in enumerate(plan.bodies)}
    needs = {name: [r for r, _ in each if isinstance(r, str)] for name, each in reads.items()}
    level: dict[str | Channel, int] = {}
    ahead: dict[str | Channel, int] = {}
    units = []
    for names in components(needs):
        names.sort(key=rank.__getitem__)
        own = set(names)
        offsets = [at for name in names for read, at in reads[name] if read in own]
        stage = _stage(plan, names, offsets, shuffle)
        outer = [(read, at) for name in names for read, at in reads[name] if read not in own]
        # Ordinary loops have even levels, so that they meet; all other kinds fall between.
        after = max((level[read] + 2 * (at != 0) for read, at in outer if read in level), default=0)
        fusible = stage.kind == "plain" and stage.direction >= 0
        level.update(dict.fromkeys(names, after + (after % 2 == (fusible and stage.lanes <= STEP))))
        ahead.update(dict.fromkeys(names, max([0, *(at + ahead.get(r, 0) for r, at in outer)])))
        units.append(((level[names[0]], fusible), stage))
    last: tuple[int, bool] | None = None
    for kind, stage in sorted(units, key=lambda unit: unit[0][0]):
        if kind[1] and kind == last and plan.stages[-1].size + stage.size <= _LARGEST_STAGE:
            fused = plan.stages[-1]
            fused.parts[0] += stage.parts[0]
            fused.size, fused.lanes = fused.size + stage.size, min(fused.lanes, stage.lanes)
        else:
            plan.stages.append(stage)
        last = kind
    halo = rounded(max(ahead.values(), default=0))
    bounded = halo <= _LARGEST_HALO and not any(stage.is_backward_state for stage in plan.stages)
    plan.halo, plan.seam = halo if bounded else None, halo + plan.tail


def _stage(plan: Plan, names: Sequence[str], offsets: Sequence[int], shuffle: int) -> Stage:
    parts, size, widest = [list[str]()], 0, 8
    for name in names:
        nodes = list(walk(plan.bodies[name]))
        if size + len(nodes) > _LARGEST_STAGE and size:
            parts.append([])
            size = 0
        parts[-1].append(name)
        size += len(nodes)
        widest = max(widest, width(plan.bounds[name]), *(_lane_bits(node) for node in nodes))
    step_bits = 8 * _VECTORS * max(shuffle, 32)
    body, lanes = plan.bodies[names[0]], min(STEP, max(8, step_bits // widest))
    if isinstance(body, Scan):
        size = 3 * lanes if body.stride > 1 else 16
        return Stage("scan", body.direction, lanes, parts, size, isinstance(body, Running))
    if isinstance(body, StateMachine):
        return Stage("automaton", body.direction, _UNROLLED, parts, 2 * _UNROLLED)
    if isinstance(body, Indexed) or (
        is_gathered(body, bool(shuffle)) and not plan.bounds[names[0]].truth
    ):
        return Stage("gather", 1, _UNROLLED, parts, 2 * _UNROLLED)
    if not offsets and size >= _FEWEST_GATES and plan.bounds[names[0]].truth:
        is_gates = all(isinstance(n, Gate | Not | Ref) and n.extent.truth for n in nodes)
        lanes = GATE_LANES if is_gates else lanes
    latches = [each.direction for name in names if isinstance(each := plan.bodies[name], Latch)]
    direction = (*latches, *(1 if at < 0 else -1 for at in offsets if at), 1)[0]
    return Stage("cycle" if offsets else "plain", direction, lanes, parts, size)


def _lane_bits(node: Node) -> int:
    return max(
        width(node.extent), 8 * node.channel.dtype.itemsize if isinstance(node, Coded) else 0
    )


def _allocate(plan: Plan, reads: _Reads, units: Mapping[str, Channel]) -> None:
    """Give a buffer to each channel, and to each definition that is read outside its own step."""
    home = {name: stage for stage in plan.stages for part in stage.parts for name in part}
    channels: dict[Channel, None] = {}

    def keep(read: str | Channel, offset: int) -> None:
        if channel := read if isinstance(read, Channel) else units.get(read):
            channels[channel] = None
            name, bits = channel.name, 8 * channel.dtype.itemsize
        else:
            name = str(read)
            bits = 1 if plan.bounds[name].truth else width(plan.bounds[name])
        buffer = plan.buffers.setdefault(name, Buffer(bits))
        buffer.back = max(buffer.back, rounded(-offset))
        buffer.ahead = max(buffer.ahead, rounded(offset))

    for name, body in plan.bodies.items():
        if isinstance(body, Scan | Latch | StateMachine) and not isinstance(body, Running):
            keep(name, body.back if isinstance(body, Scan) else -body.direction)
        for read, offset in reads[name]:
            if offset or home.get(read) is not home[name] or home[name].kind != "plain":  # type: ignore[arg-type]
                keep(read, offset)
    # Even an input that its supposed size has folded away must be seen to be of that size.
    for name in (*(name for name, each in units.items() if each.most), *plan.outputs.values()):
        keep(name, 0)
    if JOINS in plan.buffers:  # An empty first record ends before the tile.
        keep(JOINS, -1)
    plan.channels = list(channels)


def rounded(count: int) -> int:
    return -(-count // STEP) * STEP
