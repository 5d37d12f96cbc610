"""A weight matrix: a score for each letter at each place of a site, and the scores' p-values.

Scores are log-odds in whole thousandths of a bit. So a site's score is exact, and so is the chance
of a score: the background's distribution is built up one place at a time, from the best word down.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

PLACES = 3
"""The decimal places of a score in bits."""
_FIRST_DEPTH = 16 * 10**PLACES


@dataclass(eq=False)
class WeightMatrix:
    """`scores` has a row for each place, and a column for each of the `letters`."""

    name: str
    letters: str
    scores: NDArray[np.int64]
    background: NDArray[np.float64]
    _known: tuple[Any, Any] = field(default=([-1], [0.0]), repr=False)
    """The least losses that words can have, and for each the chance of losing no more."""

    @classmethod
    def of_counts(
        cls, name: str, letters: str, counts: Any, background: Sequence[float], pseudocount: float
    ) -> WeightMatrix:
        """Each place's counts gain the `pseudocount`, shared out as the background is."""
        shares = np.array(background) / sum(background)
        smoothed = np.array(counts) + pseudocount * shares
        bits = np.log2(smoothed / smoothed.sum(axis=1, keepdims=True) / shares)
        return cls(name, letters, np.rint(bits * 10**PLACES).astype(np.int64), shares)

    @property
    def width(self) -> int:
        return len(self.scores)

    @cached_property
    def highest(self) -> int:
        return int(self.scores.max(axis=1).sum())

    @cached_property
    def losses(self) -> NDArray[np.int64]:
        """By how much each letter scores less than the best at its place."""
        losses: NDArray[np.int64] = self.scores.max(axis=1, keepdims=True) - self.scores
        return losses

    def p_values(self, scores: Any) -> Any:
        """For each score that a word can have, the chance that a random word has that or more."""
        lost = self.highest - np.asarray(scores)
        losses, tail = self._known
        if (most := int(lost.max(initial=-1))) > losses[-1]:
            losses, tail = self._known = self._chances(most + 1)
        return np.take(tail, np.searchsorted(losses, lost))

    def threshold(self, p: float, or_equal: bool = False) -> int:
        """The least score whose p-value is below `p`: above the highest, if there is none."""
        depth, deepest = _FIRST_DEPTH, int(self.losses.max(axis=1).sum()) + 1
        while True:
            losses, tail = self._chances(depth)
            passing = int(np.searchsorted(tail, p, "right" if or_equal else "left"))
            if passing < len(tail) or depth >= deepest:
                if passing:
                    self._known = losses[:passing].copy(), tail[:passing].copy()
                return self.highest + 1 - int(losses[passing] if passing < len(tail) else deepest)
            depth *= 2

    def _chances(self, depth: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The losses below `depth` that words have, and for each the chance of losing no more."""
        chances, shares = np.ones(1), self.background.tolist()
        for losses in self.losses.tolist():
            before, chances = chances, np.zeros(min(len(chances) + max(losses), depth))
            for loss, share in zip(losses, shares, strict=True):
                if (kept := min(len(before), depth - loss)) > 0:
                    chances[loss : loss + kept] += share * before[:kept]
        possible = np.flatnonzero(chances)
        return possible, np.minimum(np.cumsum(chances[possible]), 1)
