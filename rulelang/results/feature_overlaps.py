"""`with overlap = N`: where two of a statement's features share more, the better one stays."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rulelang.program import Program
from rulelang.results.feature_finder import Found
from rulelang.results.scoring.feature_matching import Intervals, candidates


def unbeaten(program: Program, found: Found, lengths: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which features stay. They lie along the plus strands of whole records of these lengths.

    From the best down, each one that stays removes those that it overlaps too far. The better has
    the higher score, or else is the longer, starts first, or is on the plus strand.
    """
    rules, stays = program.features, np.ones(len(found), np.bool_)
    allowed = np.array([-1 if rule.overlap is None else rule.overlap for rule in rules])
    if not len(rows := np.flatnonzero(allowed[found.rules] >= 0)):
        return stays
    firsts = {rule.span: number for number, rule in reversed(list(enumerate(rules)))}
    groups = found.records * len(rules) + np.array([firsts[r.span] for r in rules])[found.rules]
    scores = np.nan_to_num(np.asarray(found.scores), nan=-np.inf)
    keys = found.rules, found.on_minus, found.starts, found.starts - found.ends, -scores
    ranks = np.lexsort(keys).argsort()
    # A feature across the origin of a circle is also set one turn back.
    turned = rows[found.ends[rows] > lengths[found.records[rows]]]
    back = np.concatenate([np.zeros_like(rows), lengths[found.records[turned]]])
    rows = np.concatenate([rows, turned])
    placed = Intervals(groups[rows], found.starts[rows] - back, found.ends[rows] - back)
    one, two = candidates(placed, placed, None, None)
    shared = np.minimum(*placed.ends[[one, two]]) - np.maximum(*placed.starts[[one, two]])
    one, two = rows[one], rows[two]
    clashes = np.flatnonzero((shared > allowed[found.rules[one]]) & (ranks[one] < ranks[two]))
    clashes = clashes[np.argsort(ranks[one[clashes]])]
    for better, worse in zip(one[clashes].tolist(), two[clashes].tolist(), strict=True):
        stays[worse] &= not stays[better]
    return stays
