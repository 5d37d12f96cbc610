import numpy as np
import pytest
from generated import batches, theories
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.data import bind
from rulelang.learning.network import units
from rulelang.learning.network.ensemble import vocabularies
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import GradientPass, Network
from rulelang.learning.network.settings import Design, Schedule
from rulelang.learning.network.training import Trainer, prepare
from rulelang.learning.network.window_products import add_gradient

DEEP = Design(
    links=True,
    mirrored=True,
    window=(-1, 2),
    embedding=3,
    width=4,
    layers=((3, 1), (3, 2), (1, 1)),
    pooled=(0, 1),
    steepness=1,
)
DESIGNS = [DEEP, Design(gates="logic", steepness=1), Design(embedding=3, activation="sigmoid")]


def worst_errors(program, batch, design, piece=1000):
    """For each named part of the weights: the gradient against a finite difference."""
    network = Network(program, design, vocabularies(program, batch), np.float64)
    rows = batch.positions if program.anchor is None else len(batch)
    examples = Examples(network, batch, np.zeros(rows, np.int16), piece)
    trainer = Trainer(network, Schedule(), examples, prepare(network, examples), 0)
    random = np.random.default_rng(0)
    weights = trainer.weights + 0.1 * trainer.adam.steps * random.normal(size=network.size)
    run, minibatch = GradientPass(network, weights), examples.take(np.arange(len(examples)))
    run.noise[:] = random.integers(0, 3, len(run.noise))
    change = random.normal(size=run.forward(minibatch, 5).shape)
    run.backward(change)

    def loss(direction, size):
        start = weights.copy()
        weights[:] += size * direction
        result = np.vdot(run.forward(minibatch, 5), change)
        weights[:] = start
        return result

    errors = {}
    for name in network.shapes:
        direction = np.zeros(network.size)
        part = network.views(direction)[name]
        part[:] = network.views(trainer.adam.steps)[name] * random.normal(size=part.shape)
        claimed = run.gradient @ direction
        # No one step suits both a steep threshold and a sum of numbers that differ hugely in size.
        measured = [(loss(direction, h) - loss(direction, -h)) / (2 * h) for h in (1e-5, 1e-8)]
        errors[name] = min(abs(claimed - m) / (abs(claimed) + abs(m) + 0.1) for m in measured)
    return errors


@settings(max_examples=50, phases=[Phase.generate])
@given(st.data())
def test_gradients_agree_with_finite_differences_on_generated_theories(data):
    # Beside so large a number, a finite difference is mostly rounding.
    theory = rulelang.parse(data.draw(theories()).text.replace("-40000.5", "-4.5"))
    program = theory.program
    batch = data.draw(batches(program, st.integers(3, 20)))
    numbers = [column.units for column in batch.columns.values() if hasattr(column, "units")]
    assume(all(abs(column).max() < 10**15 for column in numbers))
    errors = worst_errors(program, batch, data.draw(st.sampled_from(DESIGNS)))
    assert max(errors.values()) < 1e-3, f"{errors}\n{theory.text}"


def flagship():
    program, random = rulelang.load("chou_fasman").program, np.random.default_rng(0)
    chains = ["".join(random.choice(list("AELMVIYGPNKS"), n)) for n in (150, 7, 1)]
    return program, bind(chains, program.inputs)


def test_gradients_hold_across_the_cuts_of_a_long_record():
    assert max(worst_errors(*flagship(), DEEP, piece=40).values()) < 1e-5


def test_gradients_hold_with_an_anchor():
    program = rulelang.parse("""
        input base : dna. anchor 4. class yes = Y. class no = N. default no.
        table f = {A: 1, C: -1, others: 0.5}.
        box :- A@0, not T@1. yes :- box@-2, sum(k in -5..2: f(base@k)) > 1. yes :- box@1, G@0.
    """).program
    batch = bind(["ACAGTTAC", "AAAG", "GACGACGTAAACGTAGC"], program.inputs)
    design = Design(links=True, window=(-3, 3), embedding=4, activation="relu")
    assert max(worst_errors(program, batch, design).values()) < 1e-5


def test_the_check_catches_a_fault_in_a_layer(monkeypatch):
    def backwards(x, change, offsets, *rest):
        add_gradient(x, change, -offsets, *rest)

    monkeypatch.setattr("rulelang.learning.network.network.add_gradient", backwards)
    assert worst_errors(*flagship(), DEEP)["layer1"] > 1e-2


def test_the_check_catches_a_gradient_that_does_not_go_back_through_time(monkeypatch):
    backward = units.backward

    def without_cycles(values, pieces, codes, slots, tables, stages, *rest):
        backward(values, pieces, codes, slots, tables, stages * [1, 1, 0], *rest)

    monkeypatch.setattr(units, "backward", without_cycles)
    assert worst_errors(*flagship(), DEEP)["rules"] > 1e-2


@pytest.mark.parametrize("x", [-30, -8, -1, 0, 0.3, 5, 30])
def test_the_sigmoid_is_the_logistic_function(x):
    assert units.sigmoid(x) == pytest.approx(1 / (1 + np.exp(-x)), rel=1e-6, abs=1e-8)
