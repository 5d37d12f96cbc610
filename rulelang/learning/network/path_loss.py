"""A network under a grammar: its scores are what the paths earn, and it learns by their likelihood.

The loss of some labels is the logarithm of the weight of all paths, less that of the paths that
give those labels. Its gradient for an earning is how much more of it all paths take than those.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.engines.paths.decoding import Decoder, labelled
from rulelang.engines.paths.lattice import BARRED, LARGEST, Lattice, Units
from rulelang.engines.paths.sweeps import NativePaths
from rulelang.learning.network.examples import Minibatch
from rulelang.learning.network.units import AFTER, BEFORE, START, STOP
from rulelang.program.automaton import Automaton
from rulelang.runtime.translator import Floats

UNIT = 1 << 24
"""A network's scores are rounded to whole numbers, so many of which make 1."""


def lattice_of(
    automaton: Automaton, offsets: NDArray[np.int64], scores: Floats, fixed: Floats
) -> Lattice:
    """`scores` has a row for each column, with -inf where a part may not stand."""
    visits = (int(np.diff(offsets).max()) + 1) * (1 + len(automaton.states) - automaton.steps)
    most = LARGEST / UNIT / visits / (2 + automaton.fixed)

    def columns(start: int, stop: int) -> list[Units]:
        part = scores[:, start:stop]
        units = np.rint(np.nan_to_num(part.clip(-most, most), copy=False) * UNIT).astype(
            np.int64, "C"
        )
        units[part == -np.inf] = BARRED
        return list(units)

    units = np.rint(np.nan_to_num(fixed.clip(-most, most)) * UNIT).astype(np.int64)
    return Lattice(offsets, columns, units.tolist(), UNIT)


class PathGradient(NamedTuple):
    loss: float
    scores: Floats
    fixed: Floats
    labels: NDArray[np.intp]
    """The likeliest class at each row."""


class PathLoss:
    def __init__(self, automaton: Automaton) -> None:
        self._automaton, self._paths = automaton, NativePaths(automaton)
        self._classes = np.equal.outer(automaton.part_labels, range(automaton.labels)).astype(float)

    def __call__(
        self, batch: Minibatch, scores: Floats, fixed: Floats, labels: NDArray[np.int16]
    ) -> PathGradient:
        """`labels` has -1 where any will do. Some path must give them."""
        automaton, loss, of_fixed = self._automaton, 0.0, np.zeros(self._automaton.fixed)
        of_scores, likeliest = np.empty_like(scores), np.empty(len(labels), np.intp)
        for rows, lattice in self._lattices(batch, scores, fixed):
            free = self._paths.expected(lattice)
            held = self._paths.expected(labelled(automaton, lattice, labels[rows]))
            loss += float((free.totals - held.totals).sum())
            of_fixed += free.fixed - held.fixed
            of_scores[:, rows] = (free.columns - held.columns).T
            likeliest[rows] = (free.columns[:, : len(self._classes)] @ self._classes).argmax(axis=1)
        return PathGradient(loss, of_scores, of_fixed, likeliest)

    def part_shares(self, batch: Minibatch, scores: Floats, fixed: Floats, row: int) -> Floats:
        """At a row of one piece, each part's share (first axis) of each class's probability."""
        ((_, lattice),) = self._lattices(batch, scores, fixed)
        chances = self._paths.expected(lattice).columns[row, : len(self._classes), None]
        shares: Floats = (chances + 1e-30) * self._classes
        shares /= np.maximum(shares.sum(axis=0), 1e-300)
        return shares

    def decodings(
        self, batch: Minibatch, scores: Floats, fixed: Floats, restricted: Collection[int]
    ) -> NDArray[np.uint8]:
        """The labels by the best path, and in a second row the likeliest."""
        found = np.empty((2, batch.positions), np.uint8)
        for is_likeliest in (False, True):
            decoder = Decoder(self._automaton, is_likeliest, restricted)
            for rows, lattice in self._lattices(batch, scores, fixed):
                found[int(is_likeliest), rows] = decoder.labels(self._paths, lattice)
        return found

    def _lattices(
        self, batch: Minibatch, scores: Floats, fixed: Floats
    ) -> Iterator[tuple[slice, Lattice]]:
        """Whole records are swept together, and each piece of a long one alone."""
        pieces = batch.frame.pieces
        cut = np.flatnonzero(pieces[:, BEFORE:].any(axis=1))
        for first, stop in pairwise(np.unique([0, *cut, *cut + 1, len(pieces)]).tolist()):
            offsets = np.append(pieces[first:stop, START], pieces[stop - 1, STOP])
            rows = slice(offsets[0], offsets[-1])
            lattice = lattice_of(self._automaton, offsets - offsets[0], scores[:, rows], fixed)
            is_cut = bool(pieces[first, BEFORE]), bool(pieces[first, AFTER])
            yield rows, replace(lattice, is_cut=is_cut).held()
