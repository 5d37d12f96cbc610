"""Following state back to where it began, without a step of proof for each position.

In `on :- start.  on :- on@-1, not stop.` the second rule is a *link*: wherever it holds, `on` owes
its truth to `on` one position back. An engine works out where each link holds, so to fold a run is
to search an array. Links may lead to other predicates of the cycle, at any distance.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from rulelang.engines.contract import Results
from rulelang.program import LABEL, Program
from rulelang.program.nodes import Gate, Node, Ref
from rulelang.program.walk import walk
from rulelang.source import Span

_MOST_LINKS = 16
"""For one predicate. State that is carried in yet other ways is proved a position at a time."""


class Carry(NamedTuple):
    """Where the helper `holds` is true, a `rule` derives its head from `target@offset`."""

    holds: str
    target: str
    offset: int
    rule: Span | None


class Trail(NamedTuple):
    """Where a chain of links ends, and how often it took each."""

    origin: str
    start: int
    taken: Counter[Carry]


def links_of(program: Program) -> tuple[dict[str, list[Carry]], dict[str, Node]]:
    """The links from each definition of a cycle, and the bodies of their helpers."""
    links: dict[str, list[Carry]] = {}
    bodies: dict[str, Node] = {}
    for direction, definitions in program.groups:
        names = {d.name for d in definitions if d.role == "predicate" or _class_of(d.name)}
        for d in (each for each in definitions if direction and each.name in names):
            if chosen := _class_of(d.name):
                ways = [(None, (Ref(chosen), Ref(d.name)))] if chosen in names else []
            else:
                ways = [(r.span, way) for r in d.body.children for way in _ways(r, names)]  # type: ignore[misc]
            for rule, way in ways[:_MOST_LINKS]:
                bodies[helper := f"link {len(bodies)}"] = Gate(way, "all")
                links.setdefault(d.name, []).append(Carry(helper, way[0].name, way[0].offset, rule))
    return links, bodies


def _class_of(name: str) -> str:
    """The class of the helper that says whether it is the label, or else ""."""
    return name.removeprefix(f"{LABEL}=") if name.startswith(f"{LABEL}=") else ""


def _ways(rule: Node, names: Collection[str]) -> list[tuple[Any, ...]]:
    """Each reference that the rule can rest on, followed by the conjunctions around it."""
    ways: dict[Node, list[tuple[Any, ...]]] = {}
    for node in walk(rule):
        if isinstance(node, Gate):
            around = (node,) if node.kind == "all" else ()
            below = [way for child in node.operands for way in ways[child]]
            ways[node] = [way + around for way in below[:_MOST_LINKS]]
        else:
            ways[node] = [(node,)] if isinstance(node, Ref) and node.name in names else []
    return ways[rule]


def followed(links: Mapping[str, Sequence[Carry]], results: Results, name: str, at: int) -> Trail:
    """The trail from a predicate that is true. If it carries itself, that is as far as it goes."""
    own = [link for link in links.get(name, ()) if link.target == name]
    if any(results[link.holds][at] for link in own):
        links = {name: own}
    length, counts = len(results[name]), [0] * sum(map(len, links.values()))
    numbers = iter(range(len(counts)))
    options = {
        head: [(results[k.holds].data, k.target, k.offset, next(numbers), k.holds) for k in each]
        for head, each in links.items()
    }
    while True:
        for holds, target, offset, number, helper in options.get(name, ()):
            if holds[at] and 0 <= at + offset < length:
                steps = 1
                if target == name and holds[at + offset]:
                    trail = results[helper][at::offset]
                    steps = min(streak(trail, True), len(trail) - 1)
                counts[number] += steps
                name, at = target, at + steps * offset
                break
        else:
            every = (link for each in links.values() for link in each)
            return Trail(
                name.partition("#")[0], at, +Counter(dict(zip(every, counts, strict=True)))
            )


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
