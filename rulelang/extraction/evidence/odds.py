"""How well some sums of evidence explain the targets.

*Scores* have a row for each class, or with a grammar for each part, and give each class a
probability at each of the targets' rows. The loss is the cross-entropy of those with the targets'
worth. So, unlike a grammar's own fit, it can follow a model's probabilities as well as labels.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rulelang.engines import Engines
from rulelang.engines.paths.lattice import BARRED, STRETCH, runs
from rulelang.engines.paths.sweeps import NativePaths
from rulelang.extraction.targets import Floats, Targets
from rulelang.learning.network.network import softmax
from rulelang.learning.network.path_loss import lattice_of
from rulelang.program import PATH, Program

_DOUBT = 1e-4
"""Added to each probability, so that one label that seems impossible cannot decide the fit."""
_NUDGE = 1e-3


class Odds:
    """For labels that are chosen one at a time. `parts` names the rows of the scores."""

    def __init__(self, program: Program, targets: Targets) -> None:
        self.parts = [each.name for each in program.classes]
        self.labels = np.arange(len(self.parts))
        """The class of each part."""
        self.worth = np.ascontiguousarray(targets.worth.T, np.float32)

    def chances(self, scores: Floats) -> Floats:
        """Each part's probability."""
        return softmax(scores)

    def by_class(self, chances: Floats) -> Floats:
        members = np.equal.outer(np.arange(len(self.worth)), self.labels)
        return np.asarray(members.astype(np.float32) @ chances)

    def loss(self, scores: Floats) -> tuple[float, Floats]:
        """The loss, and its slope in each score."""
        classes = self.by_class(chances := self.chances(scores)) + _DOUBT
        loss = -float((self.worth * np.log(classes)).sum(dtype=np.float64))
        return loss, self._slopes(scores, chances, -self.worth / classes)

    def noise(self, scores: Floats, random: np.random.Generator) -> Floats:
        """Random slopes, whose covariance is the loss's curvature."""
        classes = self.by_class(chances := self.chances(scores)) + _DOUBT
        signs = 2 * random.integers(2, size=classes.shape, dtype=np.int8) - 1
        return self._slopes(scores, chances, signs * np.sqrt(self.worth.sum(axis=0) / classes))

    def _slopes(self, scores: Floats, chances: Floats, amounts: Floats) -> Floats:
        """Those of the sum of each class's probability times its amount."""
        return np.asarray(chances * (amounts - (chances * amounts).sum(axis=0)))


class PathOdds(Odds):
    """For a grammar. The scores are added to what its parts earn already."""

    def __init__(self, program: Program, targets: Targets) -> None:
        super().__init__(program, targets)
        assert program.grammar
        self._automaton = automaton = program.grammar.automaton
        self.parts, self.labels = list(automaton.parts), np.array(automaton.part_labels)
        self._paths = NativePaths(automaton)
        lattice = Engines(program).grammar.earnings[PATH].lattice(targets.batch, "auto")
        units = np.array(lattice.columns(0, lattice.positions))
        self._earned = np.where(units == BARRED, -np.inf, units / lattice.unit).astype(np.float32)
        self._offsets, self._fixed = lattice.offsets, np.array(lattice.fixed) / lattice.unit

    def _stretches(self) -> Iterator[tuple[slice, Floats]]:
        for first, stop in runs(self._offsets, STRETCH // 4):
            offsets = self._offsets[first : stop + 1]
            yield slice(offsets[0], offsets[-1]), offsets - offsets[0]

    def _moved(self, scores: Floats, step: Floats | None) -> Floats:
        found, count = np.empty_like(scores), len(scores)
        for here, offsets in self._stretches():
            earned = self._earned[:, here].astype(np.float64)
            earned[:count] += scores[:, here]
            if step is not None:
                earned[:count] += step[self.labels, here]
            lattice = lattice_of(self._automaton, offsets, earned, self._fixed)
            found[:, here] = self._paths.expected(lattice).columns[:, :count].T
        return np.nan_to_num(found, copy=False)

    def chances(self, scores: Floats) -> Floats:
        return self._moved(scores, None)

    def _slopes(self, scores: Floats, chances: Floats, amounts: Floats) -> Floats:
        # The slopes of probabilities are symmetric, so one nudge of all the scores gives them all.
        return (self._moved(scores, _NUDGE * amounts) - chances) / _NUDGE
