"""How well a class's probability ranks the rows: ROC AUC, average precision, precision by recall.

Rows are counted in bins of log odds, 1/64 wide from -16 to 16, and those of one bin are taken as
tied. So memory does not grow with the data, and the counts of separate runs add up exactly.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_PER_UNIT, _FARTHEST = 64, 16
_BINS = 2 * _PER_UNIT * _FARTHEST
_RECALLS = np.arange(1, 11) / 10

BinCounts = tuple[NDArray[np.intp], NDArray[np.int64]]
"""The cells of a `Histogram` that are not empty, and their counts."""


class OperatingPoint(NamedTuple):
    """What comes of giving a class to each row whose probability of it is at least `threshold`.

    `false_alarms` is the share of the other rows that get it.
    """

    threshold: float
    recall: float
    precision: float
    false_alarms: float


class Ranking(NamedTuple):
    """One class against the rest. `points` are the first to reach each tenth of recall."""

    roc_auc: float
    average_precision: float
    points: tuple[OperatingPoint, ...]

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"points": [each._asdict() for each in self.points]}


class Histogram:
    def __init__(self, classes: int) -> None:
        self._counts = np.zeros((classes, 2, _BINS), np.int64)
        """By class, whether the row was observed as it, and bin."""

    @property
    def rows(self) -> int:
        return int(self._counts[0].sum())

    def add(self, chances: NDArray[Any], observed: NDArray[np.int16]) -> None:
        known = observed >= 0
        for number, counts in enumerate(self._counts):
            own = chances[:, number][known].astype(np.float64).clip(1e-9, 1 - 1e-9)
            bins = ((np.log(own / (1 - own)) + _FARTHEST) * _PER_UNIT).clip(0, _BINS - 1)
            cells = bins.astype(np.intp) + _BINS * (observed[known] == number)
            counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)

    def counts(self) -> BinCounts:
        cells = np.flatnonzero(self._counts)
        return cells, self._counts.reshape(-1)[cells]

    def merge(self, other: BinCounts) -> None:
        self._counts.reshape(-1)[other[0]] += other[1]

    def ranking(self, number: int) -> Ranking | None:
        """None unless some rows were observed as the class, and some as others."""
        bins = np.flatnonzero(self._counts[number].any(axis=0))[::-1]
        others, own = self._counts[number][:, bins].astype(np.float64)
        if not (own.any() and others.any()):
            return None
        found, mistaken = own.cumsum(), others.cumsum()
        recall, alarms, precision = (
            found / found[-1],
            mistaken / mistaken[-1],
            found / (found + mistaken),
        )
        thresholds = (bins > 0) / (1 + np.exp(_FARTHEST - bins / _PER_UNIT))
        points = np.stack([thresholds, recall, precision, alarms], axis=1)
        return Ranking(
            float(others @ (found - own / 2) / found[-1] / mistaken[-1]),
            float(own @ precision / found[-1]),
            tuple(
                map(OperatingPoint._make, points[np.unique(recall.searchsorted(_RECALLS))].tolist())
            ),
        )
