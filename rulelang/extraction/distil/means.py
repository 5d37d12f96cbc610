"""What a whole record says about each of its positions: one more term for each strength.

A record that is rich in a class makes it likelier everywhere. The term is a weighted sum of the
votes, averaged over the record, and is fitted by logistic regression to the finished rules.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction.targets import Targets
from rulelang.learning.network.network import softmax

_LEAST_GAIN = 1e-3
_NEWTON_STEPS = 6


class Mean(NamedTuple):
    """A weight for each vote, and what to add to the strength's constant."""

    weights: Sequence[Decimal]
    shift: float


def record_means(
    theory: BaseTheory, targets: Targets, votes: Sequence[str], base: int
) -> dict[int, Mean]:
    """The term of each class but `base`, or none if they gain too little."""
    names = [theory.program.strengths[each.name] for each in theory.program.classes]
    found, batch = theory.predict(targets.batch, show=[*names, *votes], threads=1), targets.batch
    strengths, worth = np.array([found[name] for name in names]), targets.worth.T
    records = np.repeat(np.arange(len(batch)), batch.lengths)
    sums = np.array([np.bincount(records, found[name], len(batch)) for name in votes])
    means = np.vstack([sums[:, records] / targets.lengths, np.ones(len(records))])
    sizes, spread = np.sqrt(np.square(means).mean(axis=1)) + 1e-9, strengths.std() + 1e-9

    # One factor for all the strengths, then for each class a weight for each mean and a constant.
    others = [k for k in range(len(names)) if k != base]
    reads = np.zeros((1 + len(others) * len(means), *strengths.shape), np.float32)
    reads[0] = strengths / spread
    for j, k in enumerate(others):
        reads[1 + j * len(means) : 1 + (j + 1) * len(means), k] = means / sizes[:, None]
    weights, mass, flat = np.zeros(len(reads)), worth.sum(axis=0), reads.reshape(len(reads), -1)
    for _ in range(_NEWTON_STEPS):
        chances = softmax(np.tensordot(weights, reads, 1))
        expected = np.einsum("pcr,cr->pr", reads, chances)
        curvature = flat * (chances * mass).ravel() @ flat.T - expected * mass @ expected.T
        slope = flat @ (worth - chances * mass).ravel()
        weights += np.linalg.solve(curvature + np.eye(len(reads)), slope)

    before, after = (x.argmax(axis=0) for x in (strengths, np.tensordot(weights, reads, 1)))
    if weights[0] <= 0 or (targets.earned(after) - targets.earned(before)).mean() < _LEAST_GAIN:
        return {}
    terms = {}
    for k, row in zip(others, weights[1:].reshape(len(others), -1) / sizes, strict=True):
        exact = row * spread / weights[0]
        rounded = [Decimal(f"{weight:.2g}") for weight in exact[:-1]]
        lost = (exact[:-1] - np.array(rounded, float)) @ means[:-1].mean(axis=1)
        terms[k] = Mean(rounded, float(exact[-1] + lost))
    return terms
