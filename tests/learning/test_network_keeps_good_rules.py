"""Rules that are nearly right must not be refined into something worse."""

import numpy as np
import pytest

import rulelang

BANDS = "input x : number. default c0.\n" + "".join(
    f"class c{n} = {n}. c{n} :- x >= {10 * n}, x < {10 * n + 10}.\n" for n in range(12)
)
LATCH = "input x : number. class on = 1. class off = 0. default off.\n"
LATCH += "on :- x > 118. on :- on@-1, not x < 2."
TIES = (
    LATCH.partition("\n")[0] + " on :- x > 20.3, x <= 70.1. on :- x >= 90.7. on :- x - x@-1 = 0.1."
)


def readings(theory, seed, order):
    x = order(np.random.default_rng(seed).uniform(0, 120, 1500).round(1))
    return {"x": x, "label": np.array(theory.predict(x).class_labels)[theory.predict(x).codes]}


@pytest.mark.parametrize(
    ("text", "order"), [(BANDS, np.sort), (BANDS, np.array), (LATCH, np.array), (TIES, np.sort)]
)
def test_right_rules_stay_right(text, order):
    theory = rulelang.parse(text)
    model = theory.refine(readings(theory, 0, order), members=2, epochs=4)
    assert model.predict(readings(theory, 1, order)).score().accuracy == 1
    assert all(
        written == pytest.approx(trained) for written, trained in model.rule_weights().values()
    )
    assert theory.explain([50.0], position=1).text().splitlines()[-1] in (
        model.explain([50.0], position=1).text()
    )


def test_the_papers_method_is_left_as_it_is():
    theory = rulelang.parse(BANDS)
    model = theory.refine(readings(theory, 0, np.array), method="fskbann", epochs=2)
    assert any(written != trained for written, trained in model.rule_weights().values())
