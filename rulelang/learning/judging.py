"""Judging labels on held-out rows: their figure, the thresholds that raise it, and real gains.

A model's label is the class whose probability is largest once each is multiplied by the class's
*factor*. With factors of 1 that is the likeliest class, and a rare alarm may never be raised. With
24 for the alarm and 1 for the other class, it is raised from a probability of 1 / 25.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.results.scoring.measures import Measure, confusion_of
from rulelang.runtime.translator import Floats, Integers

_STEP, _STEPS = 0.125, 72
"""The logarithms of the factors that are tried lie this far apart, so many to each side of 0."""
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9
"""A factor is judged with its neighbours, so that one lucky row does not choose it."""
_LEAST_GAIN = 0.005
_PARTS, _FEWEST_PARTS = 20, 4


def decided(chances: Floats, factors: Floats) -> NDArray[np.uint8]:
    """The class code for each row of probabilities."""
    codes: NDArray[np.uint8] = (chances * factors).argmax(axis=1).astype(np.uint8)
    return codes


@dataclass(frozen=True)
class Judge:
    """Some rows with their `observed` classes (-1 for none), and the rows where records start.

    With `class_weights`, each label counts as much as its class's weight.
    """

    measure: Measure
    observed: NDArray[Any]
    offsets: Integers
    class_weights: tuple[float, ...] | None = None

    def figure(self, codes: NDArray[Any], left_out: slice = slice(0)) -> float:
        observed = self.observed.copy()
        observed[left_out] = -1
        if self.measure.needs_order:
            return self.measure.of_labels(codes, observed, self.offsets)
        return float(self._weighed(confusion_of(codes, observed, self.measure.classes)))

    def _weighed(self, confusions: NDArray[Any]) -> Floats:
        return self.measure.of_confusion(confusions * np.reshape(self.class_weights or 1, (-1, 1)))

    def factors(self, chances: Floats) -> Floats:
        """The factors that do best. One moves from 1 only for more gain than luck would give."""
        known, classes = self.observed >= 0, self.measure.classes
        logs, observed = np.log(np.maximum(chances[known], 1e-30)), self.observed[known]
        factors, least = np.ones(classes, np.float32), max(_LEAST_GAIN, len(observed) ** -0.5)
        reached = self.figure(decided(chances, factors))
        counts = np.bincount(observed, minlength=classes)
        for each in np.argsort(counts, kind="stable")[: 1 if classes == 2 else None].tolist():
            tried = factors.copy()
            tried[each] = self._best_factor(logs + np.log(factors), observed, each)
            figure = self.figure(decided(chances, tried))
            if figure > reached + least or reached <= 0 < figure:
                factors, reached = tried, figure
        return factors

    def _best_factor(self, logs: Floats, observed: NDArray[Any], each: int) -> float:
        """As the class's factor grows, each row passes once from its rival to the class."""
        classes, steps, own = self.measure.classes, 2 * _STEPS + 1, logs[:, each].copy()
        logs[:, each] = -np.inf
        passing = np.floor((logs.max(axis=1) - own) / _STEP).clip(-_STEPS - 1, _STEPS) + _STEPS + 1
        cells = (passing.astype(np.intp) * classes + observed) * classes + logs.argmax(axis=1)
        rows = np.bincount(cells, minlength=(steps + 1) * classes**2).reshape(-1, classes, classes)
        passed = rows.cumsum(axis=0)[:-1]
        confusions = rows.sum(axis=0) - passed
        confusions[:, :, each] = passed.sum(axis=2)
        figures = np.convolve(np.pad(self._weighed(confusions), 2, "edge"), _SMOOTHING, "valid")
        best = np.flatnonzero(figures >= figures.max() - 1e-12)
        return float(np.exp((best[len(best) // 2] - _STEPS) * _STEP))

    def is_gain(self, codes: NDArray[Any], before: NDArray[Any]) -> bool:
        """Whether `codes` lead `before` by more than the lead's standard error.

        Neighbouring rows are right and wrong together, so the error is found by leaving out a
        twentieth of the records at a time (a jackknife), or of the rows if records are few. Over
        one constant answer, any lead will do.
        """
        lead, known = self.figure(codes) - self.figure(before), np.flatnonzero(self.observed >= 0)
        if lead <= 0 or len(np.unique(before[known])) == 1:
            return lead > 0
        starts = np.unique(known[np.searchsorted(known, self.offsets[self.offsets <= known[-1]])])
        starts = starts if len(starts) >= _FEWEST_PARTS else known
        cuts = [part[0] for part in np.array_split(starts, min(_PARTS, len(starts)))]
        parts = list(starmap(slice, pairwise([*cuts, None])))
        leads = [self.figure(codes, part) - self.figure(before, part) for part in parts]
        return bool(lead > np.std(leads) * (len(parts) - 1) ** 0.5)
