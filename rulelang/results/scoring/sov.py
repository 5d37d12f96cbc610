"""Segment overlap, SOV'99, over a stream.

Each overlapping pair of an observed segment s1 and a predicted segment s2 of one class adds
`len(s1) * (minov + delta) / maxov` above the line and `len(s1)` below it, where minov is the length
of their overlap, maxov of their union, and
`delta = min(maxov - minov, minov, len(s1) // 2, len(s2) // 2)`. An observed segment that overlaps
none adds its length below the line. A pair waits until both its segments have ended.
"""

from __future__ import annotations

from collections import Counter
from math import fsum

import numpy as np
from numpy.typing import NDArray

from rulelang.results.prediction import Prediction
from rulelang.results.spans import OPEN, RunFinder

_START1, _END1, _START2, _END2, _CLASS, _COUNT = range(6)


class Overlaps:
    def __init__(self, classes: int) -> None:
        self._observed, self._predicted, self._shared = RunFinder(), RunFinder(), RunFinder()
        self._waiting = np.zeros((6, 0), np.int64)
        self._open_is_met = False
        self.below = np.zeros(classes, np.int64)
        # Whole numerators by denominator, so that rounding cannot depend on the cuts.
        self.above: list[Counter[int]] = [Counter() for _ in range(classes)]

    def add(
        self, block: Prediction, observed: NDArray[np.int16], predicted: NDArray[np.int16]
    ) -> None:
        """Both hold class numbers, and -1 at each unlabelled position."""
        ones, twos = self._observed.add(block, observed), self._predicted.add(block, predicted)
        shared = self._shared.add(block, observed | -(observed != predicted).view(np.int8))
        if not len(ones.starts):
            return
        begun = shared.starts[(shared.values >= 0) & (shared.starts >= 0)]
        one = np.searchsorted(ones.starts, begun, "right") - 1
        two = np.searchsorted(twos.starts, begun, "right") - 1

        met = np.zeros(len(ones.starts), np.bool_)
        met[one] = True
        met[0] |= self._open_is_met
        self._open_is_met = bool(met[-1] and ones.ends[-1] == OPEN)
        missed = ones.pick(~met).closed()
        np.add.at(self.below, missed.values, missed.ends - missed.starts)

        for row, runs in ((_END1, ones), (_END2, twos)):
            self._waiting[row, self._waiting[row] == OPEN] = runs.ends[0]
        new = [*ones.pick(one)[:2], *twos.pick(two), np.ones_like(one)]
        pairs = np.concatenate([self._waiting, np.stack(new)], axis=1)
        waits = np.maximum(pairs[_END1], pairs[_END2]) == OPEN
        self._waiting = _carried(pairs[:, waits], len(observed))
        self._count(np.compress(~waits, pairs, axis=1) if waits.any() else pairs)

    def _count(self, pairs: NDArray[np.int64]) -> None:
        start1, end1, start2, end2, classes, counts = pairs
        length1, length2 = end1 - start1, end2 - start2
        minov = np.minimum(end1, end2) - np.maximum(start1, start2)
        maxov = length1 + length2 - minov
        delta = np.minimum(np.minimum(maxov - minov, minov), np.minimum(length1, length2) // 2)
        np.add.at(self.below, classes, length1 * counts)
        keys, which = np.unique(maxov * len(self.above) + classes, return_inverse=True)
        sums = np.zeros(len(keys), np.int64 if maxov.max(initial=0) < 1 << 30 else object)
        np.add.at(sums, which, (length1 * counts).astype(sums.dtype) * (minov + delta))
        for key, total in zip(keys.tolist(), sums.tolist(), strict=True):
            union, number = divmod(key, len(self.above))
            self.above[number][union] += total

    def merge(self, above: list[Counter[int]], below: NDArray[np.int64]) -> None:
        for ours, theirs in zip(self.above, above, strict=True):
            ours.update(theirs)
        self.below += below

    def totals(self) -> tuple[tuple[float, int], ...]:
        """Each class's numerator and denominator."""
        above = (fsum(total / union for union, total in each.items()) for each in self.above)
        return tuple(zip(above, self.below.tolist(), strict=True))


def _carried(pairs: NDArray[np.int64], rows: int) -> NDArray[np.int64]:
    """The waiting pairs as the next block sees them.

    A long open segment may hold millions of short ones. Only their lengths matter, so they are
    moved to its start and counted, which keeps the memory small.
    """
    bounds = pairs[:_CLASS]
    bounds[bounds < OPEN] -= rows
    for inner, outer in ((_START1, _START2), (_START2, _START1)):
        inside = (pairs[inner + 1] < OPEN) & (pairs[inner] > pairs[outer])
        pairs[inner : inner + 2] -= np.where(inside, pairs[inner] - pairs[outer], 0)
    pairs = pairs[:, np.lexsort(pairs[:_COUNT])]
    firsts = np.flatnonzero(np.diff(pairs[:_COUNT], axis=1, prepend=-OPEN // 2).any(axis=0))
    distinct = pairs[:, firsts]
    distinct[_COUNT] = np.add.reduceat(pairs[_COUNT], firsts)
    return distinct
