"""Judging labels on held-out rows: their figure, the thresholds that raise it, and real gains.

A model's label is the class whose probability is largest once each is multiplied by the class's
*factor*. With factors of 1 that is the likeliest class, and a rare alarm may never be raised. With
24 for the alarm and 1 for the other class, it is raised from a probability of 1 / 25.

The rows of a record are right and wrong together. So a standard error is found by leaving out one
*part* at a time (a jackknife): a twentieth of the records, or of the rows if records are few.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.results.scoring.measures import Measure, confusion_of
from rulelang.runtime.translator import Floats, Integers

_STEP, _STEPS = 0.125, 72
"""The logarithms of the factors that are tried lie this far apart, so many to each side of 0."""
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9
"""A factor is judged with its neighbours, so that one lucky row does not choose it."""
_LEAST_GAIN, _SURE = 0.005, 3
"""A clear gain is at least so large, and so many times its standard error."""
_CLEAR_MCC = 0.05
"""MCC is nearly flat about a common class's factor of 1: a small gain is paid for in accuracy."""
_RARE, _STARVED = 0.1, 0.25
"""A class is rare with under this share of all labels, and starved with this share of its own."""
_MOST_MOVED = 32
"""Of more classes, only the commonest have labels enough to move a measure."""
_PARTS, _FEWEST_PARTS = 20, 4
_FEW_CASES = 10


def decided(chances: Floats, factors: Floats) -> NDArray[np.uint8]:
    """The class code for each row of probabilities."""
    codes: NDArray[np.uint8] = (chances * factors).argmax(axis=1).astype(np.uint8)
    return codes


def cases_in(observed: NDArray[Any], offsets: Integers) -> tuple[int, int]:
    """How many cases the labels have, and how many rows those hold. -1 is not observed.

    A *case* is a run of any class but the commonest, such as one patient's hours of sepsis.
    """
    known = np.flatnonzero(observed >= 0)
    labels, owners = observed[known], np.searchsorted(offsets, known, "right")
    is_unusual = labels != np.bincount(labels).argmax()
    begins = (np.diff(labels, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0)
    return int((begins & is_unusual).sum()), int(is_unusual.sum())


def few_cases(observed: NDArray[Any], offsets: Integers) -> int | None:
    """How many cases there are, if they are few and not all of one row."""
    cases, rows = cases_in(observed, offsets)
    return cases if cases < min(_FEW_CASES, rows) else None


@dataclass(frozen=True)
class Judge:
    """Some rows with their `observed` classes (-1 for none), and the rows where records start.

    With `class_weights`, each label counts as much as its class's weight.
    """

    measure: Measure
    observed: NDArray[Any]
    offsets: Integers
    class_weights: tuple[float, ...] | None = None

    @cached_property
    def _known(self) -> Integers:
        return np.flatnonzero(self.observed >= 0)

    @cached_property
    def _parts(self) -> Integers:
        """The part of each known row."""
        owners = np.searchsorted(self.offsets, self._known, "right")
        units = np.unique(owners, return_inverse=True)[1]
        units = units if units[-1] + 1 >= _FEWEST_PARTS else np.arange(len(units))
        parts: Integers = units * min(_PARTS, units[-1] + 1) // (units[-1] + 1)
        return parts

    def figure(self, codes: NDArray[Any], without: int | None = None) -> float:
        """The measure of a class code for each row, perhaps `without` one part."""
        observed = self.observed.copy()
        if without is not None:
            observed[self._known[self._parts == without]] = -1
        if self.measure.needs_order:
            return self.measure.of_labels(codes, observed, self.offsets)
        return float(self._weighed(confusion_of(codes, observed, self.measure.classes)))

    def _weighed(self, confusions: NDArray[Any]) -> Floats:
        return self.measure.of_confusion(confusions * np.reshape(self.class_weights or 1, (-1, 1)))

    def is_gain(
        self, codes: NDArray[Any], before: NDArray[Any], errors: float = 1, least: float = 0
    ) -> bool:
        """Whether `codes` lead `before` by over `least`, and by so many standard `errors`.

        Over one constant answer, the first is enough.
        """
        lead = self.figure(codes) - self.figure(before)
        if lead <= least or not errors or not np.ptp(before[self._known]):
            return lead > least
        parts = range(self._parts[-1] + 1)
        leads = [self.figure(codes, part) - self.figure(before, part) for part in parts]
        return bool(lead > errors * np.std(leads) * (len(leads) - 1) ** 0.5)

    def factors(self, chances: Floats) -> Floats:
        """The factors that do best.

        The best of many is partly luck. So a factor moves from 1 only for a clear gain, unless the
        likeliest class is a poor guide, as it is to a rare or starved class. Among several common
        classes, what moving one gains in MCC is the held-out records' own mix, so none is moved.
        """
        classes, known = self.measure.classes, self._known
        logs, factors = np.log(np.maximum(chances[known], 1e-30)), np.ones(classes, np.float32)
        before, counts = decided(chances, factors), np.bincount(self.observed[known], None, classes)
        order = np.argsort(counts, kind="stable")[: 1 if classes == 2 else None]
        for each in order[counts[order] > 0][-_MOST_MOVED:].tolist():
            is_starved = (before[known] == each).sum() < _STARVED * counts[each]
            is_needy = is_starved or (counts[each] < _RARE * len(known) and not self.measure.chunks)
            if self.measure.name == "mcc" and classes > 2 and not is_needy:
                continue
            tried = factors.copy()
            if self.measure.name == "events":
                tried[each] = self._best_for_events(chances * factors, each)
            else:
                tried[each] = self._best_factor(logs + np.log(factors), each)
            codes = decided(chances, tried)
            least = _CLEAR_MCC if self.measure.name == "mcc" and not is_needy else _LEAST_GAIN
            # One lucky case can give the best figure to an alarm that will never ring again.
            is_silent = is_starved and classes == 2 and self.measure.name in ("mcc", "f1")
            errors = 0 if is_needy else _SURE
            if self.figure(codes) > 0 if is_silent else self.is_gain(codes, before, errors, least):
                factors, before = tried, codes
        return factors

    def _best_for_events(self, chances: Floats, each: int) -> float:
        """No count of rows gives this measure, so fewer factors are tried, each in full."""
        tried = np.exp(np.arange(-_STEPS, _STEPS + 1, 4) * _STEP)
        own = np.arange(chances.shape[1]) == each
        figures = [self.figure(decided(chances, np.where(own, factor, 1))) for factor in tried]
        return float(tried[np.convolve(np.pad(figures, 1, "edge"), [1, 2, 1], "valid").argmax()])

    def _best_factor(self, logs: Floats, each: int) -> float:
        """As a class's factor grows, each row passes once from its likeliest rival to the class."""
        observed, classes, own = self.observed[self._known], logs.shape[1], logs[:, each].copy()
        logs[:, each] = -np.inf
        passing = np.floor((logs.max(axis=1) - own) / _STEP).clip(-_STEPS - 1, _STEPS) + _STEPS + 1
        weights, rivals = (
            np.take(self.class_weights or 1, observed, mode="clip"),
            logs.argmax(axis=1),
        )

        def passed(codes: NDArray[Any], amounts: Any) -> Floats:
            """By factor and class. One more factor is beyond every row."""
            cells, steps = passing.astype(np.intp) * classes + codes, 2 * _STEPS + 2
            return np.bincount(cells, amounts, steps * classes).reshape(steps, -1).cumsum(0, float)

        real, lost = passed(observed, weights), passed(rivals, weights)
        spoilt = passed(rivals, weights * (rivals == observed))
        right, predicted = spoilt[-1] - spoilt, lost[-1] - lost
        right[:, each], predicted[:, each] = real[:, each], lost.sum(axis=1)
        figures = self.measure.of_counts(*np.broadcast_arrays(right, real[-1], predicted))[:-1]
        figures = np.convolve(np.pad(figures, len(_SMOOTHING) // 2, "edge"), _SMOOTHING, "valid")
        figures[predicted[:-1, each] < _STARVED * real[-1, each]] = -np.inf
        best = np.flatnonzero(figures >= figures.max() - 1e-12)
        return float(np.exp((best[len(best) // 2] - _STEPS) * _STEP))
