"""Predicted stretches against observed ones: which are found, which missed, and which false.

Each stretch is paired with at most one other, and there are as many pairs as there can be.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import ranges

Integers = NDArray[np.int64]


class Intervals(NamedTuple):
    """Stretches from `starts` up to `ends`. Only those of one group, such as a record, can pair."""

    groups: Integers
    starts: Integers
    ends: Integers


class Pairing(NamedTuple):
    found: NDArray[np.bool_]
    """For each observed stretch. The others are missed."""
    right: NDArray[np.bool_]
    """For each predicted stretch. The others are false."""


def paired(
    observed: Intervals, predicted: Intervals, start: int | None = 0, end: int | None = 0
) -> Pairing:
    """Two stretches can pair if their starts, and their ends, are at most so far apart.

    Where that is None, that end does not matter; where both are, it is enough that they overlap.
    """
    theirs, ours = candidates(observed, predicted, start, end)
    found, right = (
        np.zeros(len(observed.groups), np.bool_),
        np.zeros(len(predicted.groups), np.bool_),
    )
    is_alone = (np.bincount(theirs)[theirs] == 1) & (np.bincount(ours)[ours] == 1)
    found[theirs[is_alone]] = right[ours[is_alone]] = True
    partners = _most_pairs(theirs[~is_alone].tolist(), ours[~is_alone].tolist())
    found[list(partners.values())] = right[list(partners)] = True
    return Pairing(found, right)


def candidates(
    observed: Intervals, predicted: Intervals, start: int | None, end: int | None
) -> tuple[Integers, Integers]:
    """The numbers of each observed and predicted stretch that could pair."""
    keys, low, high = (
        predicted.starts,
        observed.starts - (start or 0),
        observed.starts + (start or 0),
    )
    if start is None and end is None:
        low, high = low - (predicted.ends - predicted.starts).max(initial=0), observed.ends - 1
    elif start is None and end is not None:
        keys, low, high = predicted.ends, observed.ends - end, observed.ends + end
    # Complex numbers sort by their real parts, and then by their imaginary ones.
    order = np.argsort(places := predicted.groups + 1j * keys, kind="stable")
    first = places[order].searchsorted(observed.groups + 1j * low)
    counts = places[order].searchsorted(observed.groups + 1j * high, "right") - first
    theirs, ours = np.arange(len(first)).repeat(counts), order[ranges(first, counts)]
    if end is not None:
        fits = np.abs(observed.ends[theirs] - predicted.ends[ours]) <= end
    else:
        fits = (predicted.ends[ours] > observed.starts[theirs]) | (start is not None)
    return theirs[fits], ours[fits]


def _most_pairs(theirs: list[int], ours: list[int]) -> dict[int, int]:
    """A largest matching, by augmenting paths: the observed partner of each predicted stretch."""
    choices: dict[int, list[int]] = {}
    for observed, predicted in zip(theirs, ours, strict=True):
        choices.setdefault(observed, []).append(predicted)
    partner: dict[int, int] = {}
    taken: dict[int, int] = {}
    came_from: dict[int, int] = {}
    for root in choices:
        waiting, free = [root], None
        for observed in waiting:
            new = [each for each in choices[observed] if each not in came_from]
            came_from.update(dict.fromkeys(new, observed))
            if (free := next((each for each in new if each not in partner), None)) is not None:
                came_from, path = {}, came_from  # What a failed search met stays of no use.
                break
            waiting += (partner[each] for each in new)
        while free is not None:
            observed = partner[free] = path[free]
            taken[observed], free = free, taken.get(observed)
    return partner
