import re

import rulelang


def test_it_is_short_and_stands_alone():
    theory = rulelang.load("chou_fasman_refined")
    lines = theory.text.splitlines()
    assert len(lines) <= 150 and max(map(len, lines)) <= 100
    assert "include" not in theory.text and not theory.warnings


def test_the_engines_agree_on_it():
    theory, chain = rulelang.load("chou_fasman_refined"), "MSEELLKKAEELAKKGNPDVTVKVEVNGKXVYVT"
    labels = {theory.predict(chain, engine=each).labels[0] for each in ("reference", "native")}
    assert len(labels) == 1 and set(labels.pop()) == set("HEC")


def test_it_scores_67_5_on_cb513(public_data):
    theory = rulelang.load("chou_fasman_refined")
    assert theory.predict(rulelang.read("cb513", theory=theory)).score().accuracy >= 0.675


def test_it_shows_the_helix_cap_and_the_rhythm():
    theory = rulelang.load("chou_fasman_refined")
    cap = theory.program.tables["helix-first-minus-1"].entries
    assert {"S", "T", "D"} <= set(sorted(cap, key=lambda residue: -cap[residue].value)[:4])
    pairs = re.search(r"helix-burial-pairs = sum\(k in {(.*?)}", theory.text, re.DOTALL)[1]
    weights = {int(k): float(weight) for k, weight in re.findall(r"(\d): (-?[\d.]+)", pairs)}
    assert min(weights[3], weights[4], weights[7]) > 0 > weights[2]
