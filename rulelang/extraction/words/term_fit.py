"""A few terms whose sums give a model's labels: softmax regression, pruned as it is trained.

A term is a condition, an owner and a number. All are trained at first. Then those that would be
missed least are dropped, a few at a time, so that the rest can take over their work.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.runtime.translator import Floats

_STEPS, _ROWS, _RATE = 1500, 512, 0.06
_PRUNING, _EVERY = (300, 1200), 25
"""The steps between which terms are dropped, and how often."""
_SPARSE = 3e-5
"""The price of a unit of a number's size, beside a row's mean loss."""
_SLACK, _FEWEST = 1.15, 6
"""A shorter theory may differ from the model at this many times as many positions."""


class OfferedTerms(NamedTuple):
    """Those that there are to choose from."""

    holds: NDArray[np.bool_]
    """By row and condition."""
    owners: Floats
    """For each, 1 at the classes that it counts for."""
    offered: NDArray[np.bool_]
    """By condition and owner, whether that may be a term."""
    start: Floats
    """The numbers that the user's rules have until the data say otherwise."""


def fewest_terms(
    terms: OfferedTerms,
    targets: Floats,
    allowed: NDArray[np.bool_],
    most: int,
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Floats:
    """As `_fitted`, but with half as many terms again and again, while the labels hardly change."""
    wanted = targets.argmax(axis=1)

    def wrong(numbers: Floats) -> int:
        scores = np.where(allowed, terms.holds @ numbers @ terms.owners, -np.inf)
        return int((scores.argmax(axis=1) != wanted).sum())

    numbers = _fitted(terms, targets, allowed, most, random, progress)
    bearable = _SLACK * wrong(numbers)
    while (most := most // 2) >= _FEWEST:
        fewer = _fitted(terms, targets, allowed, most, random, lambda _: progress(1))
        if wrong(fewer) > bearable:
            break
        numbers = fewer
    return numbers


def _fitted(
    terms: OfferedTerms,
    targets: Floats,
    allowed: NDArray[np.bool_],
    most: int,
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Floats:
    """A number for each condition and owner. Beside those in `start`, at most `most` are not 0.

    targets, allowed: by row and class, the probability to match, and whether it may be the label.
    """
    holds, owners, offered, start = terms
    numbers, stays, is_live = start.copy(), start != 0, offered | (start != 0)
    mean, square, curvature = np.zeros((3, *start.shape), np.float32)
    first, last = _PRUNING
    free = max(int(offered.sum()), 1)
    for step in range(1, _STEPS + 1):
        rows = random.integers(len(holds), size=_ROWS)
        x = holds[rows].astype(np.float32)
        scores = np.where(allowed[rows], x @ numbers @ owners, -np.inf)
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        gradient = x.T @ ((chances - targets[rows]) @ owners.T) / _ROWS
        # Adam, whose rate falls to nearly nothing after the last pruning.
        mean += 0.1 * (gradient + _SPARSE * np.sign(numbers - start) - mean)
        square += max(0.005, 1 / step) * (gradient**2 - square)
        rate = _RATE * min(1, 0.02 + (_STEPS - step) / (_STEPS - last))
        numbers -= rate * mean / (np.sqrt(square) + 1e-4)
        if step % 4 == 0:
            own = chances @ owners.T
            curvature += 0.03 * (x.T @ (own * (1 - own)) - curvature)
        if first <= step <= last and step % _EVERY == 0:
            gone = ((step - first) / (last - first)) ** 0.6
            count = round(free * (min(most, free) / free) ** gone)
            worth = np.where(is_live & ~stays, numbers**2 * curvature, 0)
            is_live = stays | (worth > np.sort(np.append(worth, 0))[::-1][count])
            progress(step / _STEPS)
        numbers *= is_live
    return numbers.round(1)
