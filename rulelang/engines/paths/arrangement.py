"""An automaton's states in the lanes of vectors, so that one instruction serves eight of them.

The steps come first, then `END`, then the junctions in levels, each of which leads only to those
before it. A vector holds states of one level, with about as many edges each. Its states' first
edges make one *slot*, their second edges the next, and so on.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.program.automaton import END, Automaton, Edge, State

WIDTH = 8
_ENDED = State(None, None, ())


class Vector(NamedTuple):
    level: int
    """0 for steps."""
    states: Sequence[State]
    slots: range
    choices: range
    """If it has several slots, their places in the trace that a sweep keeps."""


class Arrangement:
    def __init__(self, automaton: Automaton) -> None:
        self.automaton, states = automaton, automaton.states
        levels = {END: 0} | dict.fromkeys(range(automaton.steps), 0)
        for number in range(automaton.steps, len(states)):
            levels[number] = 1 + max(levels[edge.target] for edge in states[number].edges)
        levels[automaton.start] = self.depth = max(levels.values())
        by_level: list[list[int]] = [[] for _ in range(self.depth + 1)]
        for number, level in levels.items():
            by_level[level].append(number)

        self.lanes: dict[int, int] = {}
        """By a state's number, or `END`."""
        self.vectors: list[Vector] = []
        self.slots: list[list[Edge | None]] = []
        self.choices = 0
        for level, numbers in enumerate(by_level):
            numbers.sort(key=lambda number: 0 if number == END else len(states[number].edges))
            for first in range(0, len(numbers), WIDTH):
                self._add(level, numbers[first : first + WIDTH])
        self.width = WIDTH * len(self.vectors)
        self.start = self.lanes[automaton.start]
        self.step_lanes = [self.lanes[number] for number in range(automaton.steps)]

    def _add(self, level: int, numbers: Sequence[int]) -> None:
        self.lanes.update((n, k) for k, n in enumerate(numbers, WIDTH * len(self.vectors)))
        states = [_ENDED if number == END else self.automaton.states[number] for number in numbers]
        states += [_ENDED] * (WIDTH - len(states))
        most = max(1, *(len(state.edges) for state in states))
        slots = range(len(self.slots), len(self.slots) + most)
        self.slots += [
            [s.edges[k] if k < len(s.edges) else None for s in states] for k in range(most)
        ]
        choices = range(self.choices, self.choices + most * (most > 1))
        self.choices = choices.stop
        self.vectors.append(Vector(level, states, slots, choices))

    @cached_property
    def earns(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each fixed `earn` that an edge passes: the edge's lane in the slots, and the number."""
        edges = enumerate(edge for slot in self.slots for edge in slot)
        pairs = [(lane, earn) for lane, edge in edges if edge for earn in edge.earns]
        lanes, earns = np.array(pairs, np.int64).reshape(-1, 2).T
        return lanes, earns

    def edge_earnings(self, fixed: Sequence[int]) -> NDArray[np.int64]:
        """What the edge in each lane of the slots earns."""
        (lanes, earns), totals = self.earns, np.zeros(WIDTH * len(self.slots), np.int64)
        np.add.at(totals, lanes, np.array(fixed, np.int64)[earns])
        return totals

    @cached_property
    def signposts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For following a path: a row for each lane, and each edge's target lane."""
        rows = [
            (
                -1 if state.place is None else state.place,
                len(state.edges),
                WIDTH * vector.slots.start + lane,
                WIDTH * vector.choices.start + lane,
            )
            for vector in self.vectors
            for lane, state in enumerate(vector.states)
        ]
        targets = [self.lanes[edge.target] if edge else 0 for slot in self.slots for edge in slot]
        return np.array(rows, np.int64), np.array(targets, np.int64)


PLACE, EDGES, FIRST_EDGE, FIRST_CHOICE = range(4)
"""The columns of a signpost. A junction's place is -1. A state's next edge is `WIDTH` further."""
