"""Choosing each record's path: the best one, or the one whose labels are likeliest."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.engines.costs import PathCosts
from rulelang.engines.paths.lattice import BARRED, STRETCH, Lattice, PathFinder, Units, runs
from rulelang.engines.paths.plain import PlainPaths
from rulelang.program.automaton import Automaton
from rulelang.runtime.threads import thread_count

_GRID, _OFF_GRID = 1 << 24, 0.381966
"""Probabilities are added up in whole steps, so that every engine finds the same ties. No simple
fraction lies near the edge of a step."""


class Asked(NamedTuple):
    """What is wanted beside the labels."""

    places: bool = False
    """The path's parts and phrases, and its score."""
    probabilities: bool = False


class Decoded(NamedTuple):
    labels: NDArray[np.uint8]
    """Past the last class where no path fits."""
    places: NDArray[np.int64] | None
    scores: Units | None
    """For each record: 0 if it is empty, and `BARRED` if no path fits."""
    probabilities: NDArray[np.float32] | None
    """By position, and then by class. All are 0 where no path fits."""


class Decoder:
    """`restricted` has the parts that cannot stand everywhere."""

    def __init__(self, automaton: Automaton, likeliest: bool, restricted: Collection[int]) -> None:
        self._automaton, self._likeliest, self._restricted = automaton, likeliest, restricted
        self._labels = np.array([*(p.label for p in automaton.places), automaton.labels], np.uint8)
        self._costs = PathCosts(automaton, likeliest)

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
        is_native = self._costs.is_native(positions, engine)
        finder = self._native if is_native else PlainPaths(self._automaton)
        result = Decoded(
            np.empty(positions, np.uint8),
            np.empty(positions, np.int64) if asked.places else None,
            np.zeros(records, np.int64) if asked.places else None,
            np.empty((positions, self._automaton.labels), np.float32)
            if asked.probabilities
            else None,
        )

        def work(first: int, stop: int) -> None:
            here = slice(offsets[first], offsets[stop])
            chances = None if result.probabilities is None else result.probabilities[here]
            places, scores = self._path(finder, lattice(first, stop).held(), asked.places, chances)
            self._labels.take(places, out=result.labels[here])
            if result.places is not None and result.scores is not None:
                result.places[here] = places
                result.scores[first:stop][np.diff(offsets[first : stop + 1]) > 0] = scores

        groups = runs(offsets, STRETCH)
        if (count := min(thread_count(threads), len(groups))) > 1 and is_native:
            with ThreadPoolExecutor(count) as pool:
                list(pool.map(work, *zip(*groups, strict=True)))
        else:
            list(starmap(work, groups))
        return result

    def labels(self, finder: PathFinder, lattice: Lattice) -> NDArray[np.uint8]:
        """Those of one lattice, by an engine that the caller has."""
        return self._labels[self._path(finder, lattice, False, None)[0]]

    def _path(
        self, finder: PathFinder, lattice: Lattice, exact: bool, chances: NDArray[Any] | None
    ) -> tuple[NDArray[np.int32], Units]:
        """Without `exact`, only the places' labels count. `chances` is filled in."""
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

        def chance_steps(start: int, stop: int) -> Units:
            return steps[:, start:stop].astype(np.int64)

        places, scores = finder.best(
            by_label(self._automaton, lattice, self._restricted, chance_steps)
        )
        if not exact:
            return places, scores
        return finder.best(labelled(self._automaton, lattice, self._labels[places]))


def by_label(
    automaton: Automaton,
    lattice: Lattice,
    restricted: Collection[int],
    earned: Callable[[int, int], Units],
) -> Lattice:
    """The same paths, each earning only what its labels do. `earned` has a row for each class."""

    def columns(start: int, stop: int) -> list[Units]:
        rows, own = earned(start, stop), lattice.columns(start, stop) if restricted else ()
        found = [rows[label] for label in automaton.part_labels]
        for part in restricted:
            found[part] = np.where(own[part] == BARRED, BARRED, found[part])
        return found + [np.zeros(stop - start, np.int64)] * (2 * automaton.varying)

    return replace(lattice, columns=columns, fixed=[0] * automaton.fixed, unit=1)


def labelled(automaton: Automaton, lattice: Lattice, labels: NDArray[Any]) -> Lattice:
    """Only the paths that give these labels. Where one is negative, any will do."""

    def columns(start: int, stop: int) -> Sequence[Units]:
        found, given = list(lattice.columns(start, stop)), labels[start:stop]
        wrong = [(given != label) & (given >= 0) for label in range(automaton.labels)]
        for part, label in enumerate(automaton.part_labels):
            found[part] = np.where(wrong[label], BARRED, found[part])
        return found

    return replace(lattice, columns=columns)
