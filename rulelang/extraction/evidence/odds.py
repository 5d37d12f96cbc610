"""How well some sums of evidence explain the targets.

*Scores* have a row for each class, or with a grammar for each part, and give each class a
probability at each of the targets' rows. The loss is the cross-entropy of those with the targets'
worth. So, unlike a grammar's own fit, it can follow a model's probabilities as well as labels.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from rulelang.engines import Engines
from rulelang.engines.paths.decoding import labelled
from rulelang.engines.paths.lattice import BARRED, STRETCH, runs
from rulelang.engines.paths.sweeps import NativePaths
from rulelang.extraction.targets import Floats, Targets
from rulelang.learning.network.network import softmax
from rulelang.learning.network.path_loss import lattice_of
from rulelang.learning.usable_labels import usable_labels
from rulelang.program import Program

_DOUBT = 1e-4
"""Added to each probability, so that one label that seems impossible cannot decide the fit."""
_NUDGE = 1e-3
_RUN = 32
_EACH = 1.5
"""Under a grammar, the weight of the positions' loss beside that of the whole labellings."""


class Odds:
    """For labels that are chosen one at a time. `parts` names the rows of the scores."""

    def __init__(self, program: Program, targets: Targets) -> None:
        self.parts = [each.name for each in program.classes]
        self.labels = np.arange(len(self.parts))
        """The class of each part."""
        self.worth = np.ascontiguousarray(targets.worth.T, np.float32)
        self._starts = np.arange(0, len(targets.at), 1 if targets.anchor else _RUN)

    def loss(self, scores: Floats) -> tuple[float, Floats]:
        """The loss, and its slope in each score."""
        classes = (chances := softmax(scores)) + _DOUBT
        loss = -float((self.worth * np.log(classes)).sum(dtype=np.float64))
        return loss, _slopes(chances, -self.worth / classes)

    def noise(self, scores: Floats, random: np.random.Generator) -> Floats:
        """Random slopes, whose covariance is the loss's curvature."""
        chances = softmax(scores)
        return _slopes(chances, _random_amounts(random, chances + _DOUBT, self.worth))

    def clumping(self, scores: Floats) -> float:
        """How much more the errors of neighbouring rows add up to than independent ones would.

        One patient's hours are ill together, and so are one piece of evidence and not twenty.
        """
        chances, sums = softmax(scores), np.add.reduceat(self.loss(scores)[1], self._starts, axis=1)
        expected = (chances * (1 - chances) * self.worth.sum(axis=0)).sum()
        return float(np.square(sums).sum() / (expected + 1e-9))


class PathOdds(Odds):
    """For a grammar. The scores are added to what its parts earn already.

    The loss of each whole labelling counts too. Without it, neighbouring positions would trade
    evidence freely, and a part's numbers would no longer say what is found in that part.
    """

    def __init__(self, program: Program, targets: Targets) -> None:
        super().__init__(program, targets)
        assert program.grammar
        self._automaton = automaton = program.grammar.automaton
        self.parts, self.labels = list(automaton.parts), np.array(automaton.part_labels)
        self._members = 1.0 * np.equal.outer(np.arange(automaton.labels), self.labels)
        self._paths = NativePaths(automaton)
        lattice = Engines(program).lattice(targets.batch, "auto")
        units = np.array(lattice.columns(0, lattice.positions))
        self._earned = np.where(units == BARRED, -np.inf, units / lattice.unit).astype(np.float32)
        self._offsets, self._fixed = lattice.offsets, np.array(lattice.fixed) / lattice.unit
        self._observed = usable_labels(program, targets.batch, targets.observed, 1)[0]

    def loss(self, scores: Floats) -> tuple[float, Floats]:
        loss, slopes, whole = self._both(scores, lambda classes, worth: -worth / classes)
        return loss, slopes + whole

    def noise(self, scores: Floats, random: np.random.Generator) -> Floats:
        _, slopes, whole = self._both(scores, partial(_random_amounts, random))
        return np.asarray(slopes / np.sqrt(_EACH) + whole)

    def clumping(self, scores: Floats) -> float:
        """The grammar itself allows for runs."""
        return 0

    def _both(
        self, scores: Floats, amounts: Callable[[Floats, Floats], Floats]
    ) -> tuple[float, Floats, Floats]:
        """The loss; the slopes of the classes' `amounts`; and those of the labellings' loss."""
        loss, count, (slopes, whole) = 0.0, len(scores), np.zeros((2, *scores.shape), np.float32)
        for first, stop in runs(self._offsets, STRETCH // 4):
            offsets = self._offsets[first : stop + 1]
            here, worth = slice(offsets[0], offsets[-1]), self.worth[:, offsets[0] : offsets[-1]]
            earned = self._earned[:, here].astype(np.float64)
            earned[:count] += scores[:, here]
            lattice = lattice_of(self._automaton, offsets - offsets[0], earned, self._fixed).held()
            free = self._paths.expected(lattice)
            fits = np.repeat(np.isfinite(free.totals), np.diff(offsets))
            chances = np.where(fits, free.columns[:, :count].T, 0)
            classes = self._members @ chances + _DOUBT
            loss -= _EACH * float((worth * np.log(classes)).sum())

            # The slopes of probabilities are symmetric, so one nudge of every score gives them all.
            earned[:count] += _NUDGE * amounts(classes, worth)[self.labels]
            nudged = lattice_of(self._automaton, offsets - offsets[0], earned, self._fixed)
            moved = self._paths.expected(nudged).columns[:, :count].T - chances
            slopes[:, here] = np.where(fits, moved, 0) * (_EACH / _NUDGE)
            if (self._observed[here] >= 0).any():
                held = self._paths.expected(
                    labelled(self._automaton, lattice, self._observed[here])
                )
                loss += float(
                    np.subtract(
                        free.totals,
                        held.totals,
                        where=free.totals > -np.inf,
                        out=np.zeros(stop - first),
                    ).sum()
                )
                whole[:, here] = np.where(fits, chances - held.columns[:, :count].T, 0)
        return loss, slopes, whole


def _random_amounts(random: np.random.Generator, classes: Floats, worth: Floats) -> Floats:
    signs = 2 * random.integers(2, size=classes.shape, dtype=np.int8) - 1
    return np.asarray(signs * np.sqrt(worth.sum(axis=0) / classes))


def _slopes(chances: Floats, amounts: Floats) -> Floats:
    """Those of the sum of each class's probability times its amount."""
    return np.asarray(chances * (amounts - (chances * amounts).sum(axis=0)))
