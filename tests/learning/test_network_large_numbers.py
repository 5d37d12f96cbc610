"""Timestamps and counters, whose differences are far smaller than they are."""

from dataclasses import replace

import numpy as np
import pytest

import rulelang
from rulelang.data import Symbols, bind
from rulelang.data.batch import Numbers

HEADER = "input t : number(0). input v : number. class gap = G. class ok = O. default ok.\n"


def log(theory, start, pause, seed):
    """Records of 30 events, labelled by the theory. One step in 50 is a pause."""
    random = np.random.default_rng(seed)
    steps = random.choice([5, 10, 15, 45, 60], 1200) + pause * (random.random(1200) < 0.02)
    columns = {"t": start + steps.cumsum(), "v": random.integers(100, size=1200)}
    batch = replace(bind(columns, theory.program.inputs), offsets=np.arange(0, 1201, 30))
    times = Numbers(batch.columns["t"].units, random.random(1200) > 0.03, 0)
    batch = replace(batch, columns={**batch.columns, "t": times})
    codes = theory.predict(batch).codes
    return replace(batch, labels=Symbols.of("GO"[code] for code in codes))


@pytest.mark.parametrize(
    ("rule", "start", "pause"),
    [
        ("gap :- t - t@-1 > 30.", 1_700_000_000, 0),
        ("gap :- t - t@-1 > 30.", 1_700_000_000_000, 10_000_000),
        ("value wait = t - t@-1. gap :- wait > 30.", 1_700_000_000, 0),
        ("gap :- t - min(k in -2..0: t@k) > 65.", 1_700_000_000, 0),
        ("gap :- max(k in -3..0: v@k) - min(k in -3..0: v@k) > 60.", 0, 0),
        ("gap :- since(t - t@-1 > 50: max v) > 80.", 0, 0),
    ],
)
def test_a_model_keeps_what_its_theory_had_right(rule, start, pause):
    theory = rulelang.parse(HEADER + rule)
    model = theory.refine(log(theory, start, pause, 0), members=1, epochs=15)
    assert model.predict(log(theory, start, pause, 1)).score().accuracy > 0.9
