"""`by`, `best`, `position` and `length`, against plain loops."""

import numpy as np
import pytest

import rulelang

COVERED = {"since": [-1], "until": [1], "run": [-1, 1]}


def covered(kind, held, at, step):
    """The positions that a scan covers, or None where it is missing."""
    found = set()
    for way in COVERED[kind]:
        place = at
        while 0 <= place < len(held) and held[place] == (kind == "run"):
            found.add(place)
            place += way * step
        if kind != "run" and not 0 <= place < len(held):
            return None
    return sorted(found) if found or kind != "run" else None


@pytest.mark.parametrize("engine", ["reference", "native"])
@pytest.mark.parametrize("step", [1, 3, 70])
@pytest.mark.parametrize("kind", COVERED)
def test_a_scan_in_steps(kind, step, engine):
    random = np.random.default_rng(step)
    x, held = random.integers(-3, 4, 5000), random.random(5000) < (0.8 if kind == "run" else 0.1)
    scan = f"{kind}(t > 0 by {step}:"
    theory = rulelang.parse(
        f"input x : number(0). input t : number(0). value s = {scan} sum x).\n"
        f"value m = {scan} max x). b :- {scan} best x)."
    )
    found = theory.predict({"x": x, "t": held.astype(int)}, engine=engine)
    stretches = [covered(kind, held, at, step) for at in range(len(x))]
    sums = [np.nan if each is None else x[each].sum() for each in stretches]
    np.testing.assert_array_equal(found["s"], sums)
    np.testing.assert_array_equal(found["m"], [x[e].max() if e else np.nan for e in stretches])
    bests = [bool(e) and e[x[e].argmax()] == at for at, e in enumerate(stretches)]
    assert found["b"].tolist() == bests


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_each_record_has_its_own_positions_length_and_best(engine):
    theory = rulelang.parse("input s : dna. value p = position. value n = length. b :- best(G).")
    records = ["A" * 200_000 + "GG", "T", "CGCG"]
    found = theory.predict(records[engine == "reference" :], engine=engine, threads=2)
    assert found["p"].tolist() == found.places()[1].tolist()
    assert found["n"][-5:].tolist() == [1, 4, 4, 4, 4]
    assert found["n"][0] == len(records[engine == "reference"])
    assert found["p"][found["b"]].tolist() == [200_001, 1, 2][engine == "reference" :]


def test_the_position_streams():
    assert rulelang.parse("input s : dna. p :- position > 3.").program.lookahead == 0
