"""Phrases written out as a graph of states, which is then made small.

Each item is built in front of the state that follows it, so in

    loop --> inside+, (helix, loop)?.

the inner `loop` has the same follower as the outer one, and is the same state. That is why a
phrase may lead back to itself only as its last item. Every way to derive a record from the phrases
stays a path of its own, with its alternatives in their written order.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rulelang.analysis.order import cycle_through
from rulelang.analysis.problems import Mistake
from rulelang.program import limits
from rulelang.program.automaton import END, Edge
from rulelang.program.walk import components
from rulelang.source import Span
from rulelang.syntax import ast

RECORD = "record"
_ROOM = 10
"""Before it is made small, the graph may have this many states and edges for each one allowed."""
_LONGEST_EDGE = 16
"""A junction stays where an edge would otherwise pass more `earn`s than this."""


class Earned(NamedTuple):
    """An `earn`, by its number among the fixed ones or among those that vary."""

    number: int
    is_fixed: bool


class Times(NamedTuple):
    """`first` to `last` repeats, or without end, and what stopping after so many earns."""

    first: int
    last: int | None
    earned: Earned | None


@dataclass(frozen=True)
class Phrases:
    """A grammar's rules, and what the numbers in them came to, by the `id` of their syntax."""

    bodies: Mapping[str, Sequence[ast.Item]]
    earned: Mapping[int, Earned]
    times: Mapping[int, Sequence[Times]]


@dataclass
class Draft:
    """A state. A step has a `part`, and the `phrases` that it is inside."""

    span: Span
    edges: list[Edge]
    part: str | None = None
    phrases: tuple[str, ...] = ()
    earn: int | None = None
    opens: tuple[str, ...] = ()
    """The phrases that a step starts. In a graph just written, the one that a junction enters."""


class TooLarge(Mistake):
    def __init__(self, span: Span) -> None:
        message = f"written out, the grammar has over {limits.STATES:,} states"
        super().__init__(message, span, "use smaller counts, or leave one open, as in `{20..}`")


def cycles(phrases: Phrases) -> dict[str, int]:
    """A number for each phrase, shared by those that lead back to each other."""
    uses = {
        name: [use for body in bodies for use in _uses(phrases, body, True)]
        for name, bodies in phrases.bodies.items()
    }
    needs = {name: [used.text for used, _ in each] for name, each in uses.items()}
    cycle = {name: k for k, names in enumerate(components(needs)) for name in names}
    for name, each in uses.items():
        for used, is_last in each:
            if not is_last and cycle.get(used.text) == cycle[name]:
                shown = " --> ".join(cycle_through(name, used.text, needs))
                raise Mistake(
                    f"a phrase may lead back to itself only as its last item: {shown}",
                    used.span,
                    "more can follow this, so the grammar is not regular; repeat with `+` or `*`",
                )
    return cycle


def _uses(phrases: Phrases, item: ast.Item, is_last: bool) -> Iterator[tuple[ast.Name, bool]]:
    """The names in an item, each with whether nothing can follow it in its phrase."""
    match item:
        case ast.Name():
            yield item, is_last
        case ast.Series(items=items):
            for number, each in enumerate(items, 1):
                yield from _uses(phrases, each, is_last and number == len(items))
        case ast.Alternatives(items=items):
            for each in items:
                yield from _uses(phrases, each, is_last)
        case ast.Repeat(item=inner):
            once = all(t.last in (0, 1) and not t.earned for t in phrases.times[id(item)])
            yield from _uses(phrases, inner, is_last and once)


def states(phrases: Phrases, span: Span, tracked: Container[str]) -> dict[int, Draft]:
    """The states of `record`, by number, the start first. A step knows only `tracked` phrases."""
    drafts = _Writer(phrases, tracked).written(span)
    _junction_order(drafts)
    drafts = _with_openings(_able_to_end(drafts))
    _bypass_junctions(drafts, _junction_order(drafts))
    drafts = _merged(drafts)
    _bypass_junctions(drafts, _junction_order(drafts))  # Merging has left some with fewer entries.
    drafts = _merged(drafts)
    if len(drafts) > limits.STATES:
        raise TooLarge(Counter(draft.span for draft in drafts.values()).most_common(1)[0][0])
    return drafts


class _Within(NamedTuple):
    """The phrase being written out, and the tracked ones round it that are not in its cycle."""

    phrase: str
    outer: tuple[str, ...]


class _Writer:
    def __init__(self, phrases: Phrases, tracked: Container[str]) -> None:
        self._phrases, self._tracked, self._cycle = phrases, tracked, cycles(phrases)
        self._drafts: dict[int, Draft] = {}
        self._made: dict[tuple[object, int, _Within], int] = {}
        self._waiting: list[tuple[int, int, _Within]] = []
        self._size = 0

    def written(self, span: Span) -> dict[int, Draft]:
        start = self._add(Draft(span, []))
        self._drafts[start].edges.append(Edge(self._phrase(_Within(RECORD, ()), END, span)))
        while self._waiting:
            fork, then, within = self._waiting.pop()
            bodies = self._phrases.bodies[within.phrase]
            self._lead(fork, [self._item(body, then, within) for body in bodies])
        return self._drafts

    def _add(self, draft: Draft) -> int:
        self._spend(1, draft.span)
        self._drafts[len(self._drafts)] = draft
        return len(self._drafts) - 1

    def _lead(self, fork: int, targets: Sequence[int]) -> int:
        self._spend(len(targets), self._drafts[fork].span)
        self._drafts[fork].edges += map(Edge, targets)
        return fork

    def _spend(self, size: int, span: Span) -> None:
        self._size += size
        if self._size > _ROOM * limits.STATES:
            raise TooLarge(span)

    def _phrase(self, within: _Within, then: int, span: Span) -> int:
        if (key := (None, then, within)) not in self._made:
            self._made[key] = fork = self._add(Draft(span, []))
            self._waiting.append((fork, then, within))
        return self._made[key]

    def _item(self, item: ast.Item, then: int, within: _Within) -> int:
        """The state at which a path enters the item, to go on to `then`."""
        if (key := (id(item), then, within)) not in self._made:
            self._made[key] = self._new_item(item, then, within)
        return self._made[key]

    def _new_item(self, item: ast.Item, then: int, within: _Within) -> int:
        match item:
            case ast.Name(text=name):
                inside = within.outer + (within.phrase,) * (within.phrase in self._tracked)
                if name not in self._cycle:
                    return self._add(Draft(item.span, [Edge(then)], name, inside))
                hands_over = self._cycle[name] == self._cycle[within.phrase]
                outer = within.outer if hands_over else inside
                fork = self._phrase(_Within(name, outer), then, item.span)
                if name == within.phrase or name not in self._tracked:
                    return fork
                if (key := (name, fork, _Within(name, outer))) not in self._made:
                    self._made[key] = self._add(Draft(item.span, [Edge(fork)], opens=(name,)))
                return self._made[key]
            case ast.Series(items=items):
                for each in reversed(items):
                    then = self._item(each, then, within)
                return then
            case ast.Alternatives(items=items):
                targets = [self._item(each, then, within) for each in items]
                return self._lead(self._add(Draft(item.span, [])), targets)
            case ast.Earn():
                return self._earning(self._phrases.earned[id(item)], then, item.span)
            case ast.Repeat():
                return self._repeat(item, then, within)

    def _earning(self, earned: Earned | None, then: int, span: Span) -> int:
        if earned is None:
            return then
        if earned.is_fixed:
            return self._add(Draft(span, [Edge(then, (earned.number,))]))
        return self._add(Draft(span, [Edge(then)], earn=earned.number))

    def _repeat(self, repeat: ast.Repeat, then: int, within: _Within) -> int:
        """From the most repeats down to none: the state at which so many have been taken."""
        span, times = repeat.span, self._phrases.times[id(repeat)]
        most = times[-1].first if times[-1].last is None else times[-1].last
        if most > limits.STATES:
            raise TooLarge(span)
        self._spend(most, span)
        exits: dict[int, int] = {}
        for first, last, earned in times:
            counts = range(first, (first if last is None else last) + 1)
            exits |= dict.fromkeys(counts, self._earning(earned, then, span))
        here = exits[most]
        if times[-1].last is None:
            loop = self._add(Draft(span, []))
            here = self._lead(loop, [self._item(repeat.item, loop, within), here])
        for count in reversed(range(most)):
            here = self._item(repeat.item, here, within)
            if count in exits:
                here = self._lead(self._add(Draft(span, [])), [here, exits[count]])
        return here


def _junction_order(drafts: Mapping[int, Draft]) -> list[int]:
    """Each junction after those that it leads to."""
    leads = {k: [edge.target for edge in d.edges] for k, d in drafts.items() if d.part is None}
    order = components(leads)
    for first, *others in order:
        if others or first in leads[first]:
            spans = [drafts[number].span for number in (first, *others)]
            hint = "it could go round for ever; make what repeats take at least one position"
            widest = max(spans, key=lambda span: span.end - span.start)
            raise Mistake("this loop can take no position", widest, hint)
    return [number for (number,) in order]


def _able_to_end(drafts: Mapping[int, Draft]) -> dict[int, Draft]:
    sources: dict[int, list[int]] = {}
    for number, draft in drafts.items():
        for edge in draft.edges:
            sources.setdefault(edge.target, []).append(number)
    able, waiting = {END}, [END]
    while waiting:
        waiting += (new := set(sources.get(waiting.pop(), ())) - able)
        able |= new
    if 0 not in able:
        hint = "every way through it leads back into a phrase; give one a way out, as with `?`"
        raise Mistake(f"`{RECORD}` can never end", drafts[0].span, hint)
    for draft in drafts.values():
        draft.edges = [edge for edge in draft.edges if edge.target in able]
    return {number: draft for number, draft in drafts.items() if number in able}


def _touching(drafts: Mapping[int, Draft]) -> set[str]:
    """The phrases in which a path can be at one position, and then start anew at the next."""
    found = set()
    for name in {draft.opens[0] for draft in drafts.values() if draft.opens}:
        steps = (draft for draft in drafts.values() if name in draft.phrases)
        waiting = [(edge.target, False) for draft in steps for edge in draft.edges]
        seen = set(waiting)
        while waiting and name not in found:
            number, has_entered = waiting.pop()
            if (draft := drafts.get(number)) and not draft.part:
                onward = {(edge.target, has_entered or name in draft.opens) for edge in draft.edges}
                waiting += onward - seen
                seen |= onward
            elif draft and has_entered and name in draft.phrases:
                found.add(name)
    return found


def _with_openings(drafts: Mapping[int, Draft]) -> dict[int, Draft]:
    """The same paths, with a step of its own for each that starts a phrase whose uses can touch."""
    touching, made = _touching(drafts), {}
    numbers = {(number, frozenset[str]()): number for number in (END, *drafts)}
    waiting, unused = list(numbers)[1:], itertools.count(max(drafts) + 1)
    for number, entered in waiting:
        draft, edges = drafts[number], []
        onward = frozenset() if draft.part else entered | touching.intersection(draft.opens)
        for target, earns in draft.edges:
            after = drafts.get(target)
            kept = onward.intersection(after.phrases if after.part else onward) if after else ()
            if (key := (target, frozenset(kept))) not in numbers:
                numbers[key] = next(unused)
                waiting.append(key)
            edges.append(Edge(numbers[key], earns))
        opens = tuple(sorted(entered)) if draft.part else ()
        made[numbers[number, entered]] = replace(draft, edges=edges, opens=opens)
        if len(made) > _ROOM * limits.STATES:
            raise TooLarge(draft.span)
    needs = {number: [edge.target for edge in draft.edges] for number, draft in made.items()}
    reached = {number for cycle in components(needs, roots=[0]) for number in cycle}
    return {number: draft for number, draft in made.items() if number in reached}


def _bypass_junctions(drafts: Mapping[int, Draft], junctions: Iterable[int]) -> None:
    """Lead edges straight through each junction, unless that makes more of them.

    The start's do not count, since a path takes them only once.
    """
    entries = Counter(edge.target for k, draft in drafts.items() if k for edge in draft.edges)
    bypassed = set()

    def straight(edges: Sequence[Edge]) -> list[Edge]:
        return [
            Edge(onward.target, edge.earns + onward.earns)
            for edge in edges
            for onward in (
                drafts[edge.target].edges if edge.target in bypassed else [Edge(edge.target)]
            )
        ]

    for number in junctions:
        draft = drafts[number]
        draft.edges = edges = straight(draft.edges)
        is_cheap = entries[number] * len(edges) <= entries[number] + len(edges)
        if is_cheap and draft.earn is None and all(len(e.earns) < _LONGEST_EDGE for e in edges):
            bypassed.add(number)
    for draft in drafts.values():
        if draft.part is not None:
            draft.edges = straight(draft.edges)


def _merged(drafts: Mapping[int, Draft]) -> dict[int, Draft]:
    """The states that the start reaches, with one in place of all that have the same future."""
    needs = {number: [edge.target for edge in draft.edges] for number, draft in drafts.items()}
    order = [number for cycle in components(needs, roots=[0]) for number in cycle]
    same: dict[int, int] = {}
    known: dict[object, int] = {}
    for number in order[:-1]:
        draft = drafts[number]
        edges = tuple(Edge(same.get(target, target), earns) for target, earns in draft.edges)
        looped = tuple((None if target == number else target, earns) for target, earns in edges)
        keys = [
            (draft.part, draft.phrases, draft.opens, draft.earn, each) for each in (edges, looped)
        ]
        same[number] = next((known[key] for key in keys if key in known), number)
        known.update(dict.fromkeys(keys, same[number]))
    kept = {number: drafts[number] for number in order[::-1] if same.get(number, 0) in (number, 0)}
    for draft in kept.values():
        draft.edges = [Edge(same.get(target, target), earns) for target, earns in draft.edges]
    return kept
