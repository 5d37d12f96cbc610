"""One record's paths in detail: the steps that one takes, what it earns where, and where all end.

The engines give a path's places. To give its steps they run a copy of the automaton in which each
step is a place of its own, and each place a part that can be barred alone. Between two steps, a
best path takes the best way through the junctions, which is found afterwards.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.engines.costs import PathCosts
from rulelang.engines.paths.decoding import labelled
from rulelang.engines.paths.lattice import BARRED, STRETCH, Lattice, PathFinder, Units
from rulelang.engines.paths.plain import PlainPaths
from rulelang.program.automaton import END, Automaton, Edge


class Route(NamedTuple):
    steps: NDArray[np.int32]
    """The state at each position."""
    score: int


class Passing(NamedTuple):
    """Where a path passes one `earn` on its way from one state to another, and what it gets."""

    earning: int
    """Its number among the Decode node's earnings."""
    source: int
    target: int
    before: NDArray[np.intp]
    """The positions that follow it."""
    amounts: Units


class DeadEnd(NamedTuple):
    """No path takes the position `at`, which may be the one past the record's end."""

    at: int
    last: list[int]
    """The steps at which paths stood just before it."""
    onward: list[int]
    """The steps that those lead to."""
    needed: int
    """The fewest further positions after which the automaton could end."""


class Tracer:
    """Each method takes the lattice of one record."""

    def __init__(self, automaton: Automaton) -> None:
        self._automaton, self._costs = automaton, PathCosts(automaton, False)
        steps = automaton.states[: automaton.steps]
        self.places = np.array([state.place for state in steps], np.int32)
        """The place of each step."""
        self._stepwise = replace(
            automaton,
            states=(
                *(state._replace(place=number) for number, state in enumerate(steps)),
                *automaton.states[len(steps) :],
            ),
            places=tuple(automaton.places[p]._replace(part=p) for p in self.places.tolist()),
            parts=tuple(automaton.parts[place.part] for place in automaton.places),
        )
        self._beyond = cache(self._find_beyond)

    @cached_property
    def _native(self) -> PathFinder:
        from rulelang.engines.paths.sweeps import NativePaths

        return NativePaths(self._stepwise)

    def with_labels(self, lattice: Lattice, labels: NDArray[Any], engine: str) -> Route | None:
        """The best path that gives these labels."""
        return self.through(labelled(self._automaton, lattice, labels), 0, None, engine)

    def through(
        self, lattice: Lattice, at: int, allowed: Collection[int] | None, engine: str
    ) -> Route | None:
        """The best path that is at one of the `allowed` places, or at any, at a position."""
        automaton = self._automaton

        def columns(start: int, stop: int) -> list[Units]:
            given = lattice.columns(start, stop)
            found = [given[place.part] for place in automaton.places]
            if allowed is not None and start <= at < stop:
                for place in set(range(len(found))).difference(allowed):
                    found[place] = found[place].copy()
                    found[place][at - start] = BARRED
            return [*found, *given[len(automaton.parts) :]]

        is_native = self._costs.is_native(lattice.positions, engine)
        finder = self._native if is_native else PlainPaths(self._stepwise)
        steps, (score,) = finder.best(replace(lattice, columns=columns))
        return None if score == BARRED else Route(steps, int(score))

    def earned(self, lattice: Lattice, route: Route) -> tuple[Units, list[Passing]]:
        """The strength that a path earns at each position, and the `earn`s that it passes."""
        automaton, length = self._automaton, lattice.positions
        parts = np.array([place.part for place in automaton.places])[self.places]
        states, size = np.insert(route.steps, 0, automaton.start), len(automaton.states)
        strengths, passings = np.empty(length, np.int64), list[Passing]()
        for start, stop in _stretches(length):
            columns, steps = lattice.columns(start, stop), route.steps[start:stop]
            for part, rows in _grouped(parts[steps]):
                strengths[start + rows] = columns[part][rows]
            for pair, rows in _grouped(states[start:stop] * size + steps):
                passings += self._passed(lattice, columns, *divmod(pair, size), start, rows)
        rows = np.array([stop - start - 1])
        passings += self._passed(lattice, columns, int(states[-1]), END, start + 1, rows)
        return strengths, passings

    def _passed(
        self,
        lattice: Lattice,
        columns: Sequence[Units],
        source: int,
        target: int,
        start: int,
        rows: NDArray[np.intp],
    ) -> Iterator[Passing]:
        """The `earn`s on the best way between two states, at some rows of the columns."""
        automaton, states = self._automaton, self._automaton.states
        order = [k for k in self._beyond(source) if k >= automaton.steps and k != source]
        ahead, choices = {target: np.zeros(len(rows), np.int64)}, {}
        edges: dict[int, list[Edge]] = {}
        own: dict[int, tuple[int, Units]] = {}
        for state in (*order, source):
            edges[state] = [edge for edge in states[state].edges if edge.target in ahead]
            if ways := [
                ahead[each.target] + sum(lattice.fixed[k] for k in each.earns)
                for each in edges[state]
            ]:
                choices[state], best = np.argmax(ways, axis=0), np.max(ways, axis=0)
                column = automaton.column(states[state], target == END)
                if column is not None and state >= automaton.steps:
                    own[state] = column, columns[column][rows]
                    best += own[state][1]
                ahead[state] = best
        here, before = np.full(len(rows), source), start + rows
        for state in reversed([k for k in (*order, source) if k in choices]):
            is_here = here == state
            if state in own and is_here.any():
                column, amounts = own[state]
                yield Passing(column, source, target, before[is_here], amounts[is_here])
            for number, edge in enumerate(edges[state]):
                if (taken := is_here & (choices[state] == number)).any():
                    here[taken] = edge.target
                    for k in edge.earns:
                        amounts = np.full(np.count_nonzero(taken), lattice.fixed[k])
                        yield Passing(automaton.columns + k, source, target, before[taken], amounts)

    def _find_beyond(self, state: int) -> list[int]:
        """In order, all that a state leads to before it takes another position, and `END`."""
        automaton, found, waiting = self._automaton, set[int](), [state]
        while waiting:
            new = {edge.target for edge in automaton.states[waiting.pop()].edges} - found
            found |= new
            waiting += (each for each in new if each >= automaton.steps)
        return sorted(found)

    def dead_end(self, lattice: Lattice, restricted: Sequence[int]) -> DeadEnd:
        """For a record that no path fits. `restricted` has the parts that have rules.

        A set of states is the bits of a number. Few sets arise, so their moves are remembered.
        """
        automaton = self._automaton
        parts = [automaton.places[place].part for place in self.places.tolist()]
        of_part = [sum(1 << k for k, p in enumerate(parts) if p == part) for part in restricted]

        @cache
        def after(state: int) -> int:
            return sum(1 << k for k in self._beyond(state) if 0 <= k < automaton.steps)

        def onward(states: int) -> int:
            found = 0
            for state in _bits(states):
                found |= after(state)
            return found

        @lru_cache(1 << 16)
        def moved(states: int, barred: int) -> int:
            return onward(states) & ~sum(of_part[k] for k in _bits(barred))

        def barrings() -> Iterator[int]:
            for start, stop in _stretches(lattice.positions):
                columns = lattice.columns(start, stop)
                barred = np.zeros(stop - start, np.int64 if len(restricted) < 63 else object)
                for bit, part in enumerate(restricted):
                    barred[columns[part] == BARRED] += 1 << bit
                yield from barred.tolist()

        at, states = 0, 1 << automaton.start
        for barred in barrings():
            if not (further := moved(states, barred)):
                break
            at, states = at + 1, further
        needed, front = 0, states
        while not any(END in self._beyond(state) for state in _bits(front)):
            needed, front = needed + 1, onward(front)
        return DeadEnd(at, _bits(states) if at else [], _bits(onward(states)), needed)


def _bits(number: int) -> list[int]:
    return [k for k, bit in enumerate(reversed(f"{number:b}")) if bit == "1"]


def _stretches(length: int) -> list[tuple[int, int]]:
    return [(start, min(start + STRETCH, length)) for start in range(0, length, STRETCH)]


def _grouped(keys: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each key, with the rows that have it."""
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield int(keys[rows[0]]), rows
