"""The native engine's paths: generated loops, run over a lattice one stretch at a time.

A long record is swept from its end once, keeping only the states' figures at the end of each
stretch, and the traces of as many stretches as there is room for. On the way forward, a stretch
whose trace was dropped is swept again. So memory is bounded, for at most twice the time.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_double, c_int64, c_void_p
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rulelang.engines.paths import sweep_code
from rulelang.engines.paths.arrangement import (
    EDGES,
    FIRST_CHOICE,
    FIRST_EDGE,
    PLACE,
    WIDTH,
    Arrangement,
)
from rulelang.engines.paths.lattice import BARRED, LARGEST, Lattice, Reals, Spread, Units
from rulelang.engines.paths.sweep_code import NEVER
from rulelang.program.automaton import Automaton
from rulelang.runtime.llvm import compiled
from rulelang.runtime.translator import Integers, kernel

STRETCH = 1 << 15
"""The most positions in a stretch, whose columns should stay in the processor's cache."""
_STRETCH_TRACE, _KEPT_TRACES = 24 << 20, 96 << 20
"""In bytes."""


class _Stretch(NamedTuple):
    start: int
    stop: int
    first: int
    """The record that it starts in."""
    ends: NDArray[np.int64]
    """As `sweep_code` reads them."""

    @property
    def records(self) -> int:
        """How many end in it."""
        return len(self.ends) - 2


class Expected(NamedTuple):
    """How much of each earning a path is expected to take: the gradient of `totals`."""

    totals: Reals
    columns: Reals
    """By position, and then by column."""
    fixed: Reals


class NativePaths:
    def __init__(self, automaton: Automaton) -> None:
        self._automaton, self._arrangement = automaton, Arrangement(automaton)
        self._loops: dict[str, Callable[..., None]] = {}
        self._compiling = threading.Lock()

    def best(self, lattice: Lattice) -> tuple[NDArray[np.int32], Units]:
        arrangement = self._arrangement
        places = np.full(lattice.positions, len(self._automaton.places), np.int32)
        scores, _, traces = self._swept(lattice, soft=False)
        scores[scores < -2 * LARGEST] = BARRED
        lanes = np.where(scores == BARRED, -1, arrangement.start)
        for stretch, trace in traces:
            bounds = stretch.ends.copy()
            bounds[0], bounds[-1] = 0, stretch.stop - stretch.start
            words = trace.view(np.int32).reshape(
                -1, sweep_code.trace_bytes(arrangement, False) // 4
            )
            own = lanes[stretch.first : stretch.first + len(bounds) - 1]
            _follow(
                words,
                bounds,
                own,
                *arrangement.signposts,
                arrangement.depth,
                places[stretch.start :],
            )
        return places, scores[:-1]

    def spread(self, lattice: Lattice) -> Spread:
        automaton = self._automaton
        groups: list[list[int]] = [[] for _ in range(automaton.labels)]
        for state, lane in zip(automaton.states, self._arrangement.step_lanes, strict=False):
            groups[automaton.places[state.place or 0].label].append(lane)
        totals, flowed = self._flowed(lattice, groups, None)
        return Spread(totals, ((stretch.start, chances) for stretch, chances, _ in flowed))

    def expected(self, lattice: Lattice) -> Expected:
        """For training. Every record must fit some path."""
        automaton, arrangement = self._automaton, self._arrangement
        groups: list[list[int]] = [[] for _ in range(automaton.columns - automaton.varying)]
        for number, state in enumerate(automaton.states):
            if (column := automaton.column(state)) is not None:
                groups[column].append(arrangement.lanes[number])
        passes = _aligned(WIDTH * len(arrangement.slots), np.float64, 0)
        totals, flowed = self._flowed(lattice, groups, passes)
        columns = np.zeros((lattice.positions, automaton.columns))
        for (start, stop, _, ends), chances, ending in flowed:
            columns[start:stop, : len(groups)] = chances
            columns[start + ends[1:-1] - 1, len(groups) :] = ending[:, len(automaton.parts) :]
        lanes, earns = arrangement.earns
        fixed = np.bincount(earns, passes[lanes], automaton.fixed).astype(np.float64)
        return Expected(totals, columns, fixed)

    def _flowed(
        self, lattice: Lattice, groups: Sequence[Sequence[int]], passes: Reals | None
    ) -> tuple[Reals, Iterator[tuple[_Stretch, Reals, Reals]]]:
        """Each record's total, and each group's probability at positions and at records' ends."""
        arrangement, counts = self._arrangement, passes is not None
        totals, figures, traces = self._swept(lattice, soft=True)
        arrivals = _aligned(arrangement.width, np.float64, 0)
        if lattice.is_cut[0]:
            steps = arrangement.step_lanes
            totals[0] = np.logaddexp.reduce(figures[steps])
            arrivals[steps] = np.exp(figures[steps] - totals[0])
        else:
            arrivals[arrangement.start] = 1
        flows = _aligned(WIDTH * len(arrangement.slots), np.float64, 0)
        width = WIDTH * -(-len(groups) // WIDTH)
        loop = self._loop(
            f"forward {counts}", lambda: sweep_code.forward(arrangement, groups, counts), [c_void_p]
        )

        def flowed() -> Iterator[tuple[_Stretch, Reals, Reals]]:
            for stretch, trace in traces:
                chances = np.empty((stretch.stop - stretch.start, width))
                ending = np.empty((stretch.records, width))
                arrays = stretch.ends, trace, arrivals, flows, passes, chances, ending
                loop(len(chances), stretch.records, *map(_address, arrays))
                yield stretch, chances[:, : len(groups)], ending[:, : len(groups)]

        return np.where(totals[:-1] < NEVER / 2, -np.inf, totals[:-1]), flowed()

    def _swept(
        self, lattice: Lattice, soft: bool
    ) -> tuple[NDArray[Any], NDArray[Any], Iterator[tuple[_Stretch, NDArray[np.uint8]]]]:
        """Each record's score (and a spare), the first position's figures, and the traces."""
        arrangement, dtype = self._arrangement, np.float64 if soft else np.int64
        loop = self._loop(
            f"back {soft}", lambda: sweep_code.backward(arrangement, soft), [c_double]
        )
        edges: NDArray[Any] = arrangement.edge_earnings(lattice.fixed)
        edges = edges / lattice.unit if soft else edges
        row, scores = (
            sweep_code.trace_bytes(arrangement, soft),
            np.zeros(len(lattice.offsets), dtype),
        )
        values = _aligned(2 * arrangement.width, dtype, 0).reshape(2, -1)

        def sweep(
            stretch: _Stretch, after: NDArray[Any], scores: NDArray[Any]
        ) -> NDArray[np.uint8]:
            start, stop, _, ends = stretch
            rows = stop - start + stretch.records
            values[rows % 2], trace = after, _aligned(rows * row, np.uint8)
            columns = [
                np.ascontiguousarray(each, np.int64) for each in lattice.columns(start, stop)
            ]
            addresses = np.array(list(map(_address, columns)), np.uintp)
            arrays = ends, trace, addresses, edges, values, scores
            loop(stop - start, stretch.records, *map(_address, arrays), 1 / lattice.unit)
            return trace

        length = min(STRETCH, max(_STRETCH_TRACE // max(row, 1), isqrt(lattice.positions)))
        stretches, figures, marks = _stretches(lattice, length), values[0].copy(), []
        for stretch in reversed(stretches):
            trace = sweep(stretch, figures, scores[stretch.first :])
            marks.append((figures, trace if stretch.start * row <= _KEPT_TRACES else None))
            figures = values[0].copy()

        def traces() -> Iterator[tuple[_Stretch, NDArray[np.uint8]]]:
            for stretch in stretches:
                after, kept = marks.pop()
                spare = np.empty(len(stretch.ends), dtype)
                yield stretch, sweep(stretch, after, spare) if kept is None else kept

        return scores, figures, traces()

    def _loop(self, name: str, text: Callable[[], str], last: list[Any]) -> Callable[..., None]:
        with self._compiling:
            if name not in self._loops:
                parameters = [c_int64, c_int64, *[c_void_p] * 6, *last]
                self._loops[name] = compiled(text(), "run", parameters)
        return self._loops[name]


def _stretches(lattice: Lattice, length: int) -> list[_Stretch]:
    ends, stretches = lattice.offsets[1 : len(lattice.offsets) - lattice.is_cut[1]], []
    count = -(-lattice.positions // length)
    for number in range(count):
        start, stop = (lattice.positions * k // count for k in (number, number + 1))
        first, last = np.searchsorted(ends, [start, stop], "right").tolist()
        inside = np.full(last - first + 2, -1)
        inside[1:-1] = ends[first:last] - start
        stretches.append(_Stretch(start, stop, first, inside))
    return stretches


def _aligned(size: int, dtype: DTypeLike, fill: int | None = None) -> NDArray[Any]:
    """An array that starts at a cache line, so that no vector lies across two."""
    room = np.empty(size + 64, dtype)
    array = room[-_address(room) % 64 // room.itemsize :][:size]
    if fill is not None:
        array.fill(fill)
    return array


def _address(array: NDArray[Any] | None) -> int:
    return 0 if array is None else int(array.__array_interface__["data"][0])


def _onward(row: Integers, lane: int, signposts: Integers, targets: Integers) -> int:
    """The lane that the best edge leads to: the last that beat all before it."""
    edge = 0
    for k in range(1, signposts[lane, EDGES]):
        bit = signposts[lane, FIRST_CHOICE] + WIDTH * k
        edge = k if (row[bit >> 5] >> (bit & 31)) & 1 == 1 else edge
    return targets[signposts[lane, FIRST_EDGE] + WIDTH * edge]  # type: ignore[no-any-return]


@kernel
def _follow(
    trace: Integers,
    bounds: Integers,
    lanes: Integers,
    signposts: Integers,
    targets: Integers,
    depth: int,
    places: Integers,
) -> None:
    """Follow each record's best path from its lane, or not if that is -1, and leave the next."""
    for record in range(len(lanes)):
        lane = lanes[record]
        if lane >= 0:
            for at in range(bounds[record], bounds[record + 1]):
                row = trace[at + record]
                for _ in range(depth):
                    if signposts[lane, PLACE] < 0:
                        lane = _onward(row, lane, signposts, targets)
                places[at] = signposts[lane, PLACE]
                lane = _onward(row, lane, signposts, targets)
            lanes[record] = lane
