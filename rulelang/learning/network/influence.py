"""What weighed most in one label of a model.

Everything is measured on the *lead*: the log odds of the label against the runner-up, averaged
over the members. A symbol or number weighs as much as the lead falls when it alone is replaced:
by the commonest symbols around it, or by the input's mean. A rule's unit weighs its gradient
times how far it stands from its usual value, summed over the positions that were read.

Under a grammar, the lead is what this one position earns in the label's parts, less what it earns
in the runner-up's. Each part counts by its share of its class's probability there.

With outside features, the whole lead is also shared among the rules, the features and the inputs.
Each gets its Shapley value: what it adds, averaged over the orders in which the three can be
switched on. With what is left when all are off, the shares add up to the lead.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from rulelang.data.batch import Batch
from rulelang.engines.paths.decoding import Asked
from rulelang.errors import DataError
from rulelang.learning.judging import decided
from rulelang.learning.network.circuit import AMOUNT, NamedUnit
from rulelang.learning.network.ensemble import Ensemble
from rulelang.learning.network.examples import Examples, Minibatch
from rulelang.learning.network.layers import ROW
from rulelang.learning.network.network import GradientPass, Pass, softmax
from rulelang.runtime.translator import Floats, Integers

_NEAREST = 25
"""How far to either side the inputs of a record without an anchor are weighed."""
_REPLACEMENTS = 4


class RuleWeight(NamedTuple):
    feature: NamedUnit
    value: float
    """The unit's value at the position itself: a truth from 0 to 1, or a number."""
    weight: float


class InputWeight(NamedTuple):
    input: str
    position: int
    """From 0."""
    weight: float


class Influence(NamedTuple):
    """Weights are in log odds of `label` against `rival`, and come largest first, by size."""

    probabilities: Floats
    label: int
    rival: int
    verdict: float
    """What the softened theory's own choice of label adds to the lead."""
    rules: list[RuleWeight]
    inputs: list[InputWeight]
    shares: dict[str, float] | None = None
    """With features: the lead, shared among "rules", "features", "inputs" and "prior"."""
    cues: Sequence[tuple[str, float]] = ()
    """For a model of words: each cue that reads only the inputs, and its weight."""


def influence(
    ensemble: Ensemble, record: Batch, position: int, piece: int, vectors: Floats | None = None
) -> Influence:
    """With an anchor, the label is the anchor's whatever the position."""
    network, members, _ = ensemble
    anchor = network.program.anchor
    if len(record) != 1 or not 0 <= position < record.positions:
        raise DataError(f"give one record, and a position in it from 0 to {record.positions - 1}")
    examples = Examples(network, record, None, piece, vectors)
    origin = position if anchor is None else 0
    which = int(np.searchsorted(examples.firsts, origin, "right")) - 1
    batch = examples.take(np.array([which]))
    (row,) = np.flatnonzero(batch.origins == origin).tolist()

    runs = [GradientPass(network, member) for member in members]
    scores = [run.forward(batch) for run in runs]
    if network.grammar:
        from rulelang.learning.network.decoding_scores import decoded

        found = decoded(ensemble, examples, record.offsets, Asked(probabilities=True))
        assert found.probabilities is not None
        chances, label = found.probabilities[position], int(found.labels[position])
        if label == len(chances):
            raise DataError(f"no path through the grammar fits {record.record_place(0)}")
        shares = network.path_loss.part_shares(batch, np.mean(scores, axis=0), runs[0].fixed, row)
    else:
        chances = np.mean([softmax(each)[:, row] for each in scores], axis=0)
        label, shares = int(decided(chances[None], network.class_factors)[0]), np.eye(len(chances))
    rival = next(each for each in np.argsort(-chances, kind="stable").tolist() if each != label)
    change = np.zeros_like(scores[0])
    change[: len(shares), row] = shares[:, label] - shares[:, rival]
    count, rows = len(network.features), [feature.row for feature in network.features]
    verdict, values, weights = 0.0, np.zeros(count), np.zeros(count)
    for run in runs:
        if network.grammar:
            verdict += _lead(run.values[network.columns[:, AMOUNT]], change)
        else:
            verdict += float(run.weights["gains"] @ (run.evidence * change).sum(axis=(1, 2)))
        values += run.values[rows, batch.at[row]]
        run.backward(change)
        weights += (run.features * run.feature_deltas).sum(axis=1)[:count]
    rules = map(
        RuleWeight, network.features, (values / len(runs)).tolist(), (weights / len(runs)).tolist()
    )
    inputs = _weigh_inputs(runs, batch, change, int(batch.at[row]), int(examples.begins[which]))
    return Influence(
        chances,
        label,
        rival,
        verdict / len(runs),
        sorted(rules, key=lambda each: -abs(each.weight)),
        sorted(inputs, key=lambda each: -abs(each.weight)),
        None if vectors is None else _shares(ensemble, batch, change),
    )


def _lead(scores: Floats, change: Floats) -> float:
    """A part that may not stand at the position counts for nothing."""
    return float(np.vdot(np.where(np.isinf(scores), 0, scores), change))


def _shares(ensemble: Ensemble, batch: Minibatch, change: Floats) -> dict[str, float]:
    network, count = ensemble.network, len(ensemble.network.features)

    @cache
    def lead(on: frozenset[str]) -> float:
        total = 0.0
        for member in ensemble.members:
            run = Pass(network, member.copy())
            weights = run.weights
            parts = {
                "rules": [weights["gains"], weights["features"][:count]],
                "features": [weights["vectors"]],
                "inputs": [weights["symbols"], weights["features"][count:]],
            }
            if network.grammar and "rules" not in on:
                total -= _lead(run.rules(batch)[network.columns[:, AMOUNT]], change)
            for name in parts.keys() - on:
                for view in parts[name]:
                    view[:] = 0
            total += _lead(run.forward(batch), change)
        return total / len(ensemble.members)

    shares = dict.fromkeys(("rules", "features", "inputs"), 0.0)
    orders = list(permutations(shares))
    for order in orders:
        for k, name in enumerate(order):
            shares[name] += (lead(frozenset(order[: k + 1])) - lead(frozenset(order[:k]))) / len(
                orders
            )
    return shares | {"prior": lead(frozenset())}


def _weigh_inputs(
    runs: list[GradientPass], batch: Minibatch, change: Floats, at: int, begin: int
) -> list[InputWeight]:
    def lead(changed: Minibatch) -> float:
        return float(np.mean([_lead(run.forward(changed), change) for run in runs]))

    network, full, result = runs[0].network, lead(batch), []
    circuit = network.circuit
    reach = max(circuit.reach, network.design.reach)
    reach = reach if network.program.anchor else min(circuit.reach + reach, _NEAREST)
    commonest = list(map(_commonest, batch.frame.codes))
    for t in range(max(at - reach, 0), min(at + reach + 1, batch.positions)):
        for k, name in enumerate(circuit.symbol_inputs):
            leads = []
            for other in commonest[k]:
                codes, ids = batch.frame.codes.copy(), batch.ids.copy()
                codes[k, t], ids[k, t] = codes[k, other], ids[k, other]
                leads.append(lead(replace(batch, frame=batch.frame._replace(codes=codes), ids=ids)))
            result.append(InputWeight(name, begin + t, full - float(np.mean(leads))))
        for k, given in enumerate(circuit.givens):
            if not given.known:
                givens = batch.givens.copy()
                tap = np.argmax(network.feature_taps[:, ROW] == batch.given_rows[k])
                givens[k, t] = network.norms[0, tap]
                result.append(
                    InputWeight(given.input, begin + t, full - lead(replace(batch, givens=givens)))
                )
    return result


def _commonest(codes: Integers) -> Integers:
    """A position of each of the commonest symbols."""
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    return firsts[np.argsort(-counts, kind="stable")[:_REPLACEMENTS]]
