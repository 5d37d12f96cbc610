"""What weighed most in one label of a model.

Everything is measured on the *lead*: the log odds of the label against the runner-up, averaged
over the members. A symbol or number weighs as much as the lead falls when it alone is replaced:
by the commonest symbols around it, or by the input's mean. A rule's unit weighs its gradient
times how far it stands from its usual value, summed over the positions that were read.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulelang.data.batch import Batch
from rulelang.errors import DataError
from rulelang.network.circuit import Feature
from rulelang.network.ensemble import Ensemble
from rulelang.network.examples import Examples, Minibatch
from rulelang.network.jit import Floats, Integers
from rulelang.network.network import GradientPass, softmax

_NEAREST = 25
"""How far to either side the inputs of a record without an anchor are weighed."""
_STAND_INS = 4


class RuleWeight(NamedTuple):
    feature: Feature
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


def influence(ensemble: Ensemble, record: Batch, position: int, piece: int) -> Influence:
    """With an anchor, the label is the anchor's whatever the position."""
    network, members, _ = ensemble
    anchor = network.program.anchor
    if len(record) != 1 or not 0 <= position < record.positions:
        raise DataError(f"give one record, and a position in it from 0 to {record.positions - 1}")
    examples = Examples(network, record, None, piece)
    origin = position if anchor is None else 0
    which = int(np.searchsorted(examples.firsts, origin, "right")) - 1
    batch = examples.take(np.array([which]))
    (row,) = np.flatnonzero(batch.origins == origin)

    runs = [GradientPass(network, member) for member in members]
    chances = np.mean([softmax(run.forward(batch))[:, row] for run in runs], axis=0)
    label, rival = np.argsort(-chances, kind="stable")[:2].tolist()
    change = np.zeros((len(chances), len(batch.at)), network.dtype)
    change[[label, rival], row] = 1, -1
    count, rows = len(network.features), network.circuit.rows[[f.unit for f in network.features]]
    verdict, values, weights = 0.0, np.zeros(count), np.zeros(count)
    for run in runs:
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
    )


def _weigh_inputs(
    runs: list[GradientPass], batch: Minibatch, change: Floats, at: int, begin: int
) -> list[InputWeight]:
    def lead(changed: Minibatch) -> float:
        return float(np.mean([np.vdot(run.forward(changed), change) for run in runs]))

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
                givens[k, t] = network.norms[0, network.feature_taps[:, 0] == batch.given_rows[k]][
                    0
                ]
                result.append(
                    InputWeight(given.input, begin + t, full - lead(replace(batch, givens=givens)))
                )
    return result


def _commonest(codes: Integers) -> Integers:
    """A position of each of the commonest symbols."""
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    return firsts[np.argsort(-counts, kind="stable")[:_STAND_INS]]
