"""The native engine's paths: generated loops, run over a lattice one stretch at a time.

A long record is swept from its end once, keeping only the states' figures at the end of each
stretch, and the traces of as many stretches as there is room for. On the way forward, a stretch
whose trace was dropped is swept again. So memory is bounded, for at most twice the time.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_double, c_int64, c_void_p
from itertools import pairwise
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
from rulelang.engines.paths.lattice import (
    BARRED,
    LARGEST,
    STRETCH,
    Lattice,
    Reals,
    Spread,
    Units,
    runs,
)
from rulelang.engines.paths.sweep_code import NEVER
from rulelang.program.automaton import Automaton
from rulelang.runtime.llvm import compiled
from rulelang.runtime.threads import reuse_memory
from rulelang.runtime.translator import Integers, kernel

_UNFIT = -2 * LARGEST
_RUN_TRACE, _STRETCH_TRACE, _KEPT_TRACES = 2 << 20, 16 << 20, 96 << 20
"""In bytes: for short records that are swept together, for one stretch, and for a long record."""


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


class _Swept(NamedTuple):
    stretch: _Stretch
    trace: NDArray[np.uint8]
    figures: NDArray[Any]
    """The states' figures at the first position of the records that it was swept with."""


class NativePaths:
    def __init__(self, automaton: Automaton) -> None:
        self._automaton, self._arrangement = automaton, Arrangement(automaton)
        self._loops: dict[str, Callable[..., None]] = {}
        self._compiling = threading.Lock()
        self._classes: list[list[int]] = [[] for _ in range(automaton.labels)]
        self._columns: list[list[int]] = [[] for _ in range(automaton.columns - automaton.varying)]
        for number, state in enumerate(automaton.states):
            lane = self._arrangement.lanes[number]
            if state.place is not None:
                self._classes[automaton.places[state.place].label].append(lane)
            if (column := automaton.column(state)) is not None:
                self._columns[column].append(lane)
        reuse_memory()

    def best(self, lattice: Lattice) -> tuple[NDArray[np.int32], Units]:
        arrangement, scores = self._arrangement, np.empty(len(lattice.offsets), np.int64)
        places = np.full(lattice.positions, len(self._automaton.places), np.int32)
        lanes = np.full(len(scores), arrangement.start)
        for (start, stop, first, ends), trace, figures in self._swept(lattice, scores):
            if lattice.is_cut[0] and not start:
                lanes[0] = max(arrangement.step_lanes, key=figures.__getitem__)
                scores[0] = figures[lanes[0]]
            bounds, records = ends.copy(), slice(first, first + len(ends) - 1)
            bounds[0], bounds[-1] = 0, stop - start
            words = trace.view(np.int32).reshape(
                -1, sweep_code.trace_bytes(arrangement, False) // 4
            )
            signposts, depth = arrangement.signposts, arrangement.depth
            _follow(
                words, bounds, scores[records], lanes[records], *signposts, depth, places[start:]
            )
        return places, np.where(scores[:-1] < _UNFIT, BARRED, scores[:-1])

    def spread(self, lattice: Lattice) -> Spread:
        totals = np.empty(len(lattice.offsets))
        flowed = self._flowed(lattice, self._classes, totals, None)
        return Spread(totals[:-1], ((stretch.start, chances) for stretch, chances, _ in flowed))

    def expected(self, lattice: Lattice) -> Expected:
        """For training. Every record must fit some path."""
        automaton, arrangement, groups = self._automaton, self._arrangement, self._columns
        passes, totals = (
            _aligned(WIDTH * len(arrangement.slots), np.float64, 0),
            np.empty(len(lattice.offsets)),
        )
        columns = np.zeros((lattice.positions, automaton.columns))
        for (start, stop, _, ends), chances, ending in self._flowed(
            lattice, groups, totals, passes
        ):
            columns[start:stop, : len(groups)] = chances
            if automaton.varying:
                columns[start + ends[1:-1] - 1, len(groups) :] = ending[:, len(automaton.parts) :]
        lanes, earns = arrangement.earns
        fixed = np.bincount(earns, passes[lanes], automaton.fixed).astype(np.float64)
        return Expected(totals[:-1], columns, fixed)

    def _flowed(
        self, lattice: Lattice, groups: Sequence[Sequence[int]], totals: Reals, passes: Reals | None
    ) -> Iterator[tuple[_Stretch, Reals, Reals]]:
        """Each group's probability at a stretch's positions, and at its records' ends."""
        arrangement, counts = self._arrangement, passes is not None
        arrivals = _aligned(arrangement.width, np.float64, 0)
        arrivals[arrangement.start] = not lattice.is_cut[0]
        flows = _aligned(WIDTH * len(arrangement.slots), np.float64, 0)
        width = WIDTH * -(-len(groups) // WIDTH)
        loop = self._loop(
            f"forward {counts}", lambda: sweep_code.forward(arrangement, groups, counts), c_void_p
        )
        for stretch, trace, figures in self._swept(lattice, totals):
            if lattice.is_cut[0] and not stretch.start:
                steps = arrangement.step_lanes
                totals[0] = np.logaddexp.reduce(figures[steps])
                arrivals[steps] = np.exp(figures[steps] - totals[0])
            chances = np.empty((stretch.stop - stretch.start, width))
            ending = np.empty((stretch.records, width))
            arrays = stretch.ends, trace, arrivals, flows, passes, chances, ending
            loop(len(chances), stretch.records, *map(_address, arrays))
            yield stretch, chances[:, : len(groups)], ending[:, : len(groups)]
        totals[:-1][totals[:-1] < NEVER / 2] = -np.inf

    def _swept(self, lattice: Lattice, scores: NDArray[Any]) -> Iterator[_Swept]:
        """The stretches in order. `scores` has room for each record's and one more.

        It is filled in ahead of the stretches: with the best scores, or if it is of doubles, with
        the logarithms of the totals.
        """
        arrangement, soft = self._arrangement, scores.dtype == np.float64
        loop = self._loop(f"back {soft}", lambda: sweep_code.backward(arrangement, soft), c_double)
        edges: NDArray[Any] = arrangement.edge_earnings(lattice.fixed)
        edges = edges / lattice.unit if soft else edges
        row = max(sweep_code.trace_bytes(arrangement, soft), 1)
        values = _aligned(2 * arrangement.width, scores.dtype, 0).reshape(2, -1)

        def sweep(stretch: _Stretch, after: NDArray[Any], into: NDArray[Any]) -> NDArray[np.uint8]:
            start, stop, _, ends = stretch
            rows = stop - start + stretch.records
            values[rows % 2], trace = after, _aligned(rows * row, np.uint8)
            columns = lattice.columns(start, stop)
            addresses = np.array(list(map(_address, columns)), np.uintp)
            arrays = ends, trace, addresses, edges, values, into
            loop(stop - start, stretch.records, *map(_address, arrays), 1 / lattice.unit)
            return trace

        length = min(2 * STRETCH, max(_STRETCH_TRACE // row, isqrt(lattice.positions)))
        for first, stop in runs(lattice.offsets, max(_RUN_TRACE // row, 1)):
            stretches, marks = _stretches(lattice, first, stop, length), []
            figures = np.zeros_like(values[0])
            for stretch in reversed(stretches):
                trace = sweep(stretch, figures, scores[stretch.first :])
                has_room = (stretch.start - stretches[0].start) * row <= _KEPT_TRACES
                marks.append((figures, trace if has_room else None))
                figures = values[0].copy()
            for stretch in stretches:
                after, kept = marks.pop()
                spare = np.empty(len(stretch.ends), scores.dtype)
                yield _Swept(
                    stretch, sweep(stretch, after, spare) if kept is None else kept, figures
                )

    def _loop(self, name: str, text: Callable[[], str], last: Any) -> Callable[..., None]:
        with self._compiling:
            if name not in self._loops:
                parameters = [c_int64, c_int64, *[c_void_p] * 6, last]
                self._loops[name] = compiled(text(), "run", parameters)
        return self._loops[name]


def _stretches(lattice: Lattice, first: int, stop: int, length: int) -> list[_Stretch]:
    """Those of the records from `first` up to `stop`."""
    ends, stretches = lattice.offsets[1 : len(lattice.offsets) - lattice.is_cut[1]], []
    begin, end = lattice.offsets[[first, stop]].tolist()
    count = -(-(end - begin) // length)
    for bounds in pairwise(begin + (end - begin) * k // count for k in range(count + 1)):
        before, within = np.searchsorted(ends, bounds, "right").tolist()
        inside = np.full(within - before + 2, -1)
        inside[1:-1] = ends[before:within] - bounds[0]
        stretches.append(_Stretch(*bounds, before, inside))
    return stretches


def _aligned(size: int, dtype: DTypeLike, fill: int | None = None) -> NDArray[Any]:
    """An array that starts at a cache line, so that no vector lies across two."""
    room = np.empty(size + 64, dtype)
    array = room[-_address(room) % 64 // room.itemsize :][:size]
    if fill is not None:
        array.fill(fill)
    return array


def _address(array: NDArray[Any] | None) -> int:
    return 0 if array is None else array.ctypes.data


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
    scores: Integers,
    lanes: Integers,
    signposts: Integers,
    targets: Integers,
    depth: int,
    places: Integers,
) -> None:
    """Follow each record's best path from its lane, if it has one, and leave the lane after."""
    for record in range(len(lanes)):
        lane = lanes[record]
        if scores[record] >= _UNFIT:
            for at in range(bounds[record], bounds[record + 1]):
                row = trace[at + record]
                for _ in range(depth):
                    if signposts[lane, PLACE] < 0:
                        lane = _onward(row, lane, signposts, targets)
                places[at] = signposts[lane, PLACE]
                lane = _onward(row, lane, signposts, targets)
            lanes[record] = lane
