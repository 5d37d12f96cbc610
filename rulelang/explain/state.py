"""Following state back to where it began, without a step of proof for each position.

In `on :- start.  on :- on@-1, not stop.` the second rule is a *carry*: wherever it holds, `on` owes
its truth to `on` one position back. An engine works out where each carry holds, so to fold a run is
to search an array. Carries may lead to other predicates of the cycle, at any distance.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from rulelang.engines.contract import Results
from rulelang.program import Program
from rulelang.program.nodes import Gate, Node, Ref
from rulelang.program.walk import walk
from rulelang.source import Span

_MOST_CARRIES = 16
"""For one predicate. State that is carried in yet other ways is proved a position at a time."""


class Carry(NamedTuple):
    """Where the definition `holds` is true, a `rule` derives its head from `target@offset`."""

    holds: str
    target: str
    offset: int
    rule: Span | None


class Trail(NamedTuple):
    """Where a chain of carries ends, and how often it took each."""

    origin: str
    start: int
    taken: dict[Carry, int]


def carries_of(program: Program) -> tuple[dict[str, list[Carry]], dict[str, Node]]:
    """The carries from each definition of a cycle, and the bodies that say where each holds."""
    carries: dict[str, list[Carry]] = {}
    bodies: dict[str, Node] = {}
    for group in (each for each in program.groups if each.direction):
        state = {d.name: d for d in group.definitions if d.role in ("predicate", "label test")}
        for name, d in state.items():
            ways: list[tuple[Span | None, tuple[Any, ...]]] = []
            if d.role == "predicate":
                ways = [(rule.span, way) for rule in d.body.children for way in _ways(rule, state)]
            elif d.owner in state:
                ways = [(None, (Ref(d.owner), Ref(name)))]
            for rule, way in ways[:_MOST_CARRIES]:
                bodies[holds := f"carry {len(bodies)}"] = Gate(way, "all")
                carries.setdefault(name, []).append(Carry(holds, way[0].name, way[0].offset, rule))
    return carries, bodies


def _ways(rule: Node, names: Collection[str]) -> list[tuple[Any, ...]]:
    """Each reference that the rule can rest on, followed by the conjunctions around it."""
    ways: dict[Node, list[tuple[Any, ...]]] = {}
    for node in walk(rule):
        if isinstance(node, Gate):
            around = (node,) if node.kind == "all" else ()
            below = [way for child in node.operands for way in ways[child]]
            ways[node] = [way + around for way in below[:_MOST_CARRIES]]
        else:
            ways[node] = [(node,)] if isinstance(node, Ref) and node.name in names else []
    return ways[rule]


def traced(carries: Mapping[str, Sequence[Carry]], results: Results, name: str, at: int) -> Trail:
    """The trail from a predicate that is true. If it carries itself, that is as far as it goes."""
    own = [carry for carry in carries.get(name, ()) if carry.target == name]
    if any(results[carry.holds][at] for carry in own):
        carries = {name: own}
    every = [carry for each in carries.values() for carry in each]
    length, counts = len(results[name]), {carry.holds: 0 for carry in every}
    options = {head: [(results[c.holds].data, *c) for c in each] for head, each in carries.items()}
    while True:
        for truths, holds, target, offset, _ in options.get(name, ()):
            if truths[at] and 0 <= at + offset < length:
                steps = 1
                if target == name and truths[at + offset]:
                    trail = results[holds][at::offset]
                    steps = min(streak(trail, True), len(trail) - 1)
                counts[holds] += steps
                name, at = target, at + steps * offset
                break
        else:
            return Trail(name, at, {c: counts[c.holds] for c in every if counts[c.holds]})


def streak(truths: NDArray[Any], truth: bool) -> int:
    """How many cells at the start have this truth. It reads no more than a few times as many."""
    done, size = 0, 64
    while done < len(truths):
        piece = truths[done : done + size]
        first = int(piece.argmin() if truth else piece.argmax())
        if piece[first] != truth:
            return done + first
        done, size = done + size, size * 4
    return len(truths)
