"""The reference engine's paths: every state at every position, one at a time, in plain Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from math import exp, fsum, inf, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.engines.paths.lattice import BARRED, Lattice, Spread, Units
from rulelang.program.automaton import END, Automaton, Edge


class Outlook:
    """For one record, what a path can still earn from each state at each position.

    `join` makes one figure of the ways to go on: `max` for the best path. Amounts are divided by
    `unit`, if that is given. Position `length` is past the end.
    """

    def __init__(
        self,
        automaton: Automaton,
        columns: Sequence[Sequence[int]],
        fixed: Sequence[int],
        join: Callable[[list[float]], float] = max,
        unit: int | None = None,
    ) -> None:
        self.automaton, self.length = automaton, len(columns[0])
        self._columns, self._fixed, self._unit = columns, fixed, unit
        self.ahead = [[-inf] * len(automaton.states) for _ in range(self.length + 1)]
        for at in reversed(range(self.length + 1)):
            for number in range(automaton.steps * (at == self.length), len(automaton.states)):
                if (earned := self.earned(number, at)) > -inf:
                    self.ahead[at][number] = earned + join(self.ways(number, at))

    @property
    def total(self) -> float:
        return self.ahead[0][self.automaton.start]

    def earned(self, state: int, at: int) -> float:
        """What a state itself earns at a position."""
        column = self.automaton.column(self.automaton.states[state], at == self.length)
        units = 0 if column is None else self._columns[column][min(at, self.length - 1)]
        return -inf if units == BARRED else self._amount(units)

    def ways(self, state: int, at: int) -> list[float]:
        """What can still be earned by each of a state's edges."""
        at, ways = self.after(state, at), []
        for target, earns in self.automaton.states[state].edges:
            ending = 0 if at == self.length else -inf
            onward = ending if target == END else self.ahead[at][target]
            ways.append(onward + self._amount(sum(self._fixed[k] for k in earns)))
        return ways

    def after(self, state: int, at: int) -> int:
        return at + (state < self.automaton.steps)

    def _amount(self, units: int) -> float:
        return units / self._unit if self._unit else units

    def path(self) -> Iterator[Visit]:
        """The best path, if there is one."""
        state, at = self.automaton.start if self.total > -inf else END, 0
        while state != END:
            ways = self.ways(state, at)
            edge = self.automaton.states[state].edges[ways.index(max(ways))]
            yield Visit(at, state, edge)
            state, at = edge.target, self.after(state, at)


class Visit(NamedTuple):
    """A path is at a state, at or before a position, and leaves by an edge."""

    at: int
    state: int
    edge: Edge


def log_sum(scores: list[float]) -> float:
    """The logarithm of the sum of e to each score."""
    top = max(scores)
    return top if top == -inf else top + log(fsum(exp(score - top) for score in scores))


class PlainPaths:
    def __init__(self, automaton: Automaton) -> None:
        self._automaton = automaton

    def _records(self, lattice: Lattice) -> Iterator[tuple[int, list[list[int]]]]:
        columns = lattice.columns(0, lattice.positions)
        for start, stop in pairwise(lattice.offsets.tolist()):
            yield start, [column[start:stop].tolist() for column in columns]

    def best(self, lattice: Lattice) -> tuple[NDArray[np.int32], Units]:
        automaton, scores = self._automaton, []
        places = np.full(lattice.positions, len(automaton.places), np.int32)
        for start, columns in self._records(lattice):
            outlook = Outlook(automaton, columns, lattice.fixed)
            scores.append(max(outlook.total, BARRED))
            for at, state, _ in outlook.path():
                if (place := automaton.states[state].place) is not None:
                    places[start + at] = place
        return places, np.array(scores, np.int64)

    def spread(self, lattice: Lattice) -> Spread:
        automaton, totals = self._automaton, []
        chances = np.zeros((lattice.positions, automaton.labels))
        for start, columns in self._records(lattice):
            outlook = Outlook(automaton, columns, lattice.fixed, log_sum, lattice.unit)
            totals.append(outlook.total)
            for at, place, chance in _chances(outlook) if outlook.total > -inf else ():
                chances[start + at, automaton.places[place].label] += chance
        return Spread(np.array(totals), iter([(0, chances)]))


def _chances(outlook: Outlook) -> Iterator[tuple[int, int, float]]:
    """Each step's position, place and probability, which its edges share out by their outlook."""
    states = outlook.automaton.states
    chances = [[0.0] * len(states) for _ in range(outlook.length + 1)]
    chances[0][outlook.automaton.start] = 1
    for at in range(outlook.length):
        for number in reversed(range(len(states))):
            if chance := chances[at][number]:
                total = log_sum(ways := outlook.ways(number, at))
                for (target, _), way in zip(states[number].edges, ways, strict=True):
                    if target != END:
                        chances[outlook.after(number, at)][target] += chance * exp(way - total)
                if (place := states[number].place) is not None:
                    yield at, place, chance
