"""Choosing each record's path: the best one, or the one whose labels are likeliest."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.engines.paths.lattice import BARRED, Lattice, PathFinder, Units
from rulelang.engines.paths.plain import PlainPaths
from rulelang.program.automaton import Automaton
from rulelang.runtime.threads import thread_count

_GROUP = 1 << 14
"""Short records are decoded together, about this many positions at a time."""
_GRID, _OFF_GRID = 1 << 24, 0.381966
"""Probabilities are added up in whole steps, so that every engine finds the same ties. No simple
fraction lies near the edge of a step."""
_WORTH_COMPILING = 60_000
"""In edges times positions."""


class Asked(NamedTuple):
    """What is wanted beside the labels."""

    places: bool = False
    """The path's parts and phrases, and its score."""
    probabilities: bool = False


class Decoded(NamedTuple):
    labels: NDArray[np.uint8]
    """Past the last class where no path fits."""
    places: NDArray[np.int32] | None
    scores: Units | None
    """For each record: 0 if it is empty, and `BARRED` if no path fits."""
    probabilities: NDArray[np.float32] | None
    """By position, and then by class. All are 0 where no path fits."""


class Decoder:
    """`restricted` has the parts that cannot stand everywhere."""

    def __init__(self, automaton: Automaton, likeliest: bool, restricted: Collection[int]) -> None:
        self._automaton, self._likeliest, self._restricted = automaton, likeliest, restricted
        self._labels = np.array([*(p.label for p in automaton.places), automaton.labels], np.uint8)
        self._edges = sum(len(state.edges) for state in automaton.states) * (1 + 5 * likeliest)
        self._work = 0

    @cached_property
    def _native(self) -> PathFinder:
        from rulelang.engines.paths.sweeps import NativePaths

        return NativePaths(self._automaton)

    def decode(
        self,
        offsets: NDArray[np.int64],
        lattice: Callable[[int, int], Lattice],
        asked: Asked,
        engine: str = "auto",
        threads: int | None = None,
    ) -> Decoded:
        """`lattice` gives the records from one up to another, without those that are empty."""
        positions, records = int(offsets[-1]), len(offsets) - 1
        self._work += positions * self._edges
        is_native = engine == "native" or (engine == "auto" and self._work > _WORTH_COMPILING)
        finder = self._native if is_native else PlainPaths(self._automaton)
        result = Decoded(
            np.empty(positions, np.uint8),
            np.empty(positions, np.int32) if asked.places else None,
            np.zeros(records, np.int64) if asked.places else None,
            np.empty((positions, self._automaton.labels), np.float32)
            if asked.probabilities
            else None,
        )

        def work(first: int, stop: int) -> None:
            here = slice(offsets[first], offsets[stop])
            chances = None if result.probabilities is None else result.probabilities[here]
            places, scores = self._path(finder, lattice(first, stop), asked.places, chances)
            self._labels.take(places, out=result.labels[here])
            if result.places is not None and result.scores is not None:
                result.places[here] = places
                result.scores[first:stop][np.diff(offsets[first : stop + 1]) > 0] = scores

        firsts, stops = _groups(offsets)
        if (count := min(thread_count(threads), len(firsts))) > 1 and is_native:
            with ThreadPoolExecutor(count) as pool:
                list(pool.map(work, firsts, stops))
        else:
            list(map(work, firsts, stops))
        return result

    def _path(
        self, finder: PathFinder, lattice: Lattice, exact: bool, chances: NDArray[Any] | None
    ) -> tuple[NDArray[np.int32], Units]:
        """Without `exact`, only the places' labels count. `chances` is filled in."""
        lattice = replace(lattice, columns=lru_cache(1)(lattice.columns))
        if not self._likeliest and chances is None:
            return finder.best(lattice)
        totals, stretches = finder.spread(lattice)
        steps = np.empty((self._automaton.labels, lattice.positions * self._likeliest), np.int32)
        for start, stretch in stretches:
            if chances is not None:
                chances[start : start + len(stretch)] = stretch
            if self._likeliest:
                steps[:, start : start + len(stretch)] = stretch.T * _GRID + _OFF_GRID
        if chances is not None and np.isinf(totals).any():
            chances[np.isinf(totals).repeat(np.diff(lattice.offsets))] = 0
        if not self._likeliest:
            return finder.best(lattice)
        places, scores = finder.best(self._by_chance(lattice, steps))
        if not exact:
            return places, scores
        return finder.best(labelled(self._automaton, lattice, self._labels[places]))

    def _by_chance(self, lattice: Lattice, steps: NDArray[np.int32]) -> Lattice:
        """The same paths, each earning the probabilities of its labels."""
        automaton = self._automaton

        def columns(start: int, stop: int) -> list[Units]:
            chances = steps[:, start:stop].astype(np.int64)
            found = [chances[label] for label in automaton.part_labels]
            for part in self._restricted:
                is_barred = lattice.columns(start, stop)[part] == BARRED
                found[part] = np.where(is_barred, BARRED, found[part])
            return found + [np.zeros(stop - start, np.int64)] * (2 * automaton.varying)

        return Lattice(lattice.offsets, columns, [0] * automaton.fixed, _GRID)


def labelled(automaton: Automaton, lattice: Lattice, labels: NDArray[Any]) -> Lattice:
    """Only the paths that give these labels. Where one is negative, any will do."""

    def columns(start: int, stop: int) -> Sequence[Units]:
        found, given = list(lattice.columns(start, stop)), labels[start:stop]
        wrong = [(given != label) & (given >= 0) for label in range(automaton.labels)]
        for part, label in enumerate(automaton.part_labels):
            found[part] = np.where(wrong[label], BARRED, found[part])
        return found

    return replace(lattice, columns=columns)


def _groups(offsets: NDArray[np.int64]) -> tuple[list[int], list[int]]:
    """The first record of each group, and the one after its last. A long record stands alone."""
    lengths = np.diff(offsets)
    is_long = lengths > _GROUP
    starts_one = (np.diff(offsets[:-1] // _GROUP, prepend=-1) > 0) | is_long
    bounds = np.append(np.flatnonzero(starts_one), len(lengths))
    is_filled = np.diff(offsets[bounds]) > 0
    return bounds[:-1][is_filled].tolist(), bounds[1:][is_filled].tolist()
