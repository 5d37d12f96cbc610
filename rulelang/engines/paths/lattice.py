"""What every path through some records earns, and what an engine must be able to make of that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Units = NDArray[np.int64]
Reals = NDArray[np.float64]

STRETCH = 1 << 14
"""How many positions' columns are worked out at a time, so that they stay in the cache."""
BARRED = -(1 << 61)
"""In a column, where a part may not stand. As a score, that no path fits."""
LARGEST = 1 << 59
"""No path may earn or lose this many units. So one that has met `BARRED` has lost twice that."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """Whole records, none of them empty. Amounts are whole numbers, `unit` of which make 1."""

    offsets: NDArray[np.int64]
    columns: Callable[[int, int], Sequence[Units]]
    """Gives each of the automaton's columns, from one position up to another.

    Each is contiguous. A column that stands past the end is read at each record's last position.
    """
    fixed: Sequence[int]
    """What each fixed `earn` gives."""
    unit: int
    is_cut: tuple[bool, bool] = (False, False)
    """Whether its one record began earlier, and goes on. At a cut, a path may be at any step.

    This is for training, and only the native engine heeds it.
    """

    @property
    def positions(self) -> int:
        return int(self.offsets[-1])

    def held(self) -> Lattice:
        """The same, with its columns worked out once and for all, if they are short."""
        if self.positions > 2 * STRETCH:
            return self
        whole = self.columns(0, self.positions)
        return replace(self, columns=lambda start, stop: [each[start:stop] for each in whole])


class Spread(NamedTuple):
    """How probability is spread over the paths."""

    totals: Reals
    """For each record, the logarithm of the sum of e to each path's score, or else -inf.

    They are known once all the stretches have been read.
    """
    stretches: Iterator[tuple[int, Reals]]
    """In order: a first position, and a row for each from there on, with each class's chance."""


class PathFinder(Protocol):
    """An engine, for one automaton."""

    def best(self, lattice: Lattice) -> tuple[NDArray[np.int32], Units]:
        """The place at each position of the best paths, and each record's score.

        Where no path fits, the place is past the last and the score is `BARRED`.
        """

    def spread(self, lattice: Lattice) -> Spread:
        """Where no path fits, the chances mean nothing."""


def runs(offsets: NDArray[np.int64], length: int) -> list[tuple[int, int]]:
    """The first record of each run of about that many positions, and the one after its last.

    A longer record stands alone, and no run has only empty ones.
    """
    lengths = np.diff(offsets)
    begins_one = (np.diff(offsets[:-1] // length, prepend=-1) > 0) | (lengths > length)
    bounds = np.append(np.flatnonzero(begins_one), len(lengths))
    is_filled = np.diff(offsets[bounds]) > 0
    return list(zip(bounds[:-1][is_filled].tolist(), bounds[1:][is_filled].tolist(), strict=True))
