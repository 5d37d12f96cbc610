"""The Chou-Fasman theory against an independent implementation, and against the paper's text."""

import csv

import numpy as np
import pytest

import rulelang

HEADER = """
input amino-acid : protein.
class helix = H, G.
class sheet = E, B.
class coil  = C, L, T, S, I, P, "_", "-".
default coil.
initially coil.
strength helix = sum(k in 0..5: helix-former(amino-acid@k)) - 4.
strength sheet = sum(k in 0..4: sheet-former(amino-acid@k)) - 3.
"""
CLASSES = ["helix", "sheet", "coil"]

engines = pytest.mark.parametrize("engine", ["reference", "native"])


def beside(public_data, name):
    if not (path := public_data.parent / name).exists():
        pytest.skip(f"{name} is not beside the public data")
    return path


def as_printed(paper):
    table_1 = paper[paper.index("helix-former(E)") : paper.index("[*] We")].rstrip("- \n")
    table_2 = paper[paper.index("/* As formulated") : paper.rindex("Table 3.")]
    return rulelang.parse(f"{HEADER}{table_1} {table_2}")


@engines
@pytest.mark.parametrize("paper", [None, "chou-fasman-theory", "chou-fasman-theory-one-line"])
def test_every_position_of_the_qian_sejnowski_test_set(public_data, paper, engine):
    with beside(public_data, "expected/chou-fasman-qs-test.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    theory = rulelang.load("chou_fasman")
    if paper:
        theory = as_printed(beside(public_data, f"papers/{paper}.txt").read_text())
    data = rulelang.read(public_data / "qian-sejnowski/protein-secondary-structure.test")
    result = theory.predict(data, show=CLASSES, engine=engine)
    assert result.labels == [row["label"] for row in rows]
    for name in CLASSES:
        assert "".join(np.where(result[name], "1", "0")) == "".join(row[name] for row in rows)
    assert (result.score().correct, result.score().positions) == (1548, 3520)


@engines
def test_small_examples(engine):
    result = rulelang.load("chou_fasman").predict(["AAAAGS", "", "FFFF"], engine=engine)
    assert result.labels == ["HHHHCC", "", "EEEE"]


@engines
def test_nothing_crosses_from_one_record_into_the_next(engine):
    theory = rulelang.load("chou_fasman")
    alone = theory.predict("AAA", engine=engine).labels
    assert theory.predict(["EEEEEE", "AAA", "EEEEEE"], engine=engine).labels[1:2] == alone
