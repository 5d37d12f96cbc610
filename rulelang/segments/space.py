"""The paper's two models: weighted counts (VSM), and their singular value decomposition (LSA).

The paper's W has a column per segment, and W = U S V'. Here a segment is a row. There are few
words and many segments, so U and S come from the small matrix W W' = U S^2 U'. A segment d is
folded in as d U, which for one of W's own is its column of S V'.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulelang.errors import DataError, RulelangError
from rulelang.segments.arrays import Floats, Ints, blocks

_NOTHING = 1e-12
"""A smaller weight, or share of the first dimension's energy, is rounding error."""


class Space(NamedTuple):
    """`basis` is U, with a row per word, and `singular` is S, for every dimension that W has."""

    weights: Floats
    basis: Floats
    singular: Floats

    @classmethod
    def of(cls, counts: Floats, lengths: Ints) -> Space:
        weights = word_weights(counts)
        gram = np.zeros((len(weights), len(weights)))
        for part in blocks(len(counts), min(len(weights), 64)):
            rows = counts[part] / lengths[part, None]
            gram += rows.T @ rows
        energies, basis = np.linalg.eigh(gram * np.outer(weights, weights))
        kept = np.flatnonzero(energies > _NOTHING * energies[-1])[::-1]
        basis = basis[:, kept] * (weights > 0)[:, None]
        # A dimension's sign is arbitrary, so make its largest entry positive.
        basis *= np.sign(basis[np.abs(basis).round(9).argmax(axis=0), np.arange(len(kept))])
        return cls(weights, basis, np.sqrt(energies[kept]))

    @property
    def energy(self) -> Floats:
        """The share of the sum of squares that lies in the first 1, 2, ... dimensions."""
        running = np.cumsum(np.square(self.singular))
        return np.asarray(running / running[-1:])

    def rank(self, given: int | None, energy: float) -> int:
        """The given rank, or else the least that keeps that share of the energy.

        It is 1 only if it must be, since one dimension has no angles for a cosine to measure.
        """
        if not (most := len(self.singular)):
            raise DataError(
                "no word tells the training segments apart: each is in none of them, or evenly "
                "in all"
            )
        if given is not None and given > most:
            raise RulelangError(
                f"the rank can be at most {most} here, not {given}: the training segments span "
                f"{most} of the {len(self.weights)} dimensions that the words give"
            )
        enough = int(np.searchsorted(self.energy, energy - _NOTHING)) + 1
        return given or min(max(enough, 2), most)

    def vectors(self, counts: Floats, lengths: Ints, rank: int | None = None) -> Floats:
        """The weighted counts; with a rank, folded into that many latent dimensions."""
        if rank is None:
            vectors = counts * self.weights
        else:
            vectors = counts @ (self.weights[:, None] * self.basis[:, :rank])
        vectors /= lengths[:, None]
        return vectors


def word_weights(counts: Floats) -> Floats:
    """1 - e for each word, where e is its entropy over the N segments divided by log N.

    A word that never occurs weighs 0. A negative count, which a table can give, counts by its size.
    """
    totals, spread = np.zeros((2, counts.shape[1]))
    for part in blocks(*counts.shape):
        block = np.abs(counts[part])
        ones = np.ones(len(block))
        totals += ones @ block
        spread += ones @ (block * np.log(block + (block == 0)))
    some = np.where(totals > 0, totals, 1)
    weights = 1 - (np.log(some) - spread / some) / np.log(max(len(counts), 2))
    return np.where((totals > 0) & (weights > _NOTHING), weights, 0)
