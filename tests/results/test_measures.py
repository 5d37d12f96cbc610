"""The measures and the rankings, against scikit-learn and against `score`."""

from dataclasses import replace

import numpy as np
import pytest
from results_support import THREE, cut, labelled, run
from sklearn import metrics

import rulelang
from rulelang.results.scoring import Scorer
from rulelang.results.scoring.measures import measure_for


def guessed(seed, rows=3000):
    random = np.random.default_rng(seed)
    chances = random.dirichlet([0.3, 1, 4], rows).astype(np.float32)
    truth = (random.random((rows, 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1)
    texts = (["".join(np.array([*"HEC"])[each])] for each in (truth, chances.argmax(axis=1)))
    return truth, replace(labelled(*texts), probabilities=chances)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("mcc", metrics.matthews_corrcoef),
        ("accuracy", metrics.accuracy_score),
        ("balanced-accuracy", metrics.balanced_accuracy_score),
        ("f1", lambda *pair: metrics.f1_score(*pair, labels=[0, 1], average="macro")),
    ],
)
def test_measures_are_scikit_learns(name, oracle):
    truth, found = guessed(0)
    figure = measure_for(THREE.program, name).of_labels(found.codes, truth, found.offsets)
    assert figure == pytest.approx(oracle(truth, found.codes)) == found.score().figure(name)


def test_a_constant_answer_has_no_correlation():
    assert labelled(["CCCCCCCH"], ["CCCCCCCC"]).score().mcc == 0


def test_span_f1_is_that_of_score():
    tags, random = ["B-X", "I-X", "E-X", "S-Y", "I-Y", "O"], np.random.default_rng(0)
    classes = "".join(f'class c{k} = "{tag}". ' for k, tag in enumerate(tags))
    theory = rulelang.parse(f"input s : symbol. {classes} default c5.")
    truth = random.integers(-1, 6, (80, 5))
    codes = np.where(
        random.random(truth.shape) < 0.3, random.integers(0, 6, truth.shape), truth % 6
    )
    found = labelled(*(np.array([*tags, "?"])[each].tolist() for each in (truth, codes)), theory)
    figure = measure_for(theory.program).of_labels(found.codes, truth.ravel(), found.offsets)
    assert 0.2 < figure == found.score().spans.f1


def test_rankings_are_scikit_learns_to_within_their_bins():
    truth, found = guessed(1)
    for k, ranking in enumerate(found.score().rankings.values()):
        pair = truth == k, found.probabilities[:, k]
        assert ranking.roc_auc == pytest.approx(metrics.roc_auc_score(*pair), abs=2e-4)
        assert ranking.average_precision == pytest.approx(
            metrics.average_precision_score(*pair), abs=4e-3
        )
        for point in ranking.points:
            given = pair[1].astype(float) >= point.threshold
            assert point.recall == pytest.approx(metrics.recall_score(pair[0], given))
            assert point.precision == pytest.approx(metrics.precision_score(pair[0], given))


def test_rankings_add_up_exactly_and_need_probabilities_throughout():
    found, total = guessed(2)[1], Scorer(THREE.program)
    for part in cut(found, [1, 700]):
        (scorer := Scorer(THREE.program)).add(part)
        total.merge(scorer.counts())
    assert total.result().rankings == found.score().rankings != {}
    total.add(labelled(["HC"], ["HC"]))
    assert not total.result().rankings


def test_sov_is_printed_for_proteins_alone():
    theory = rulelang.parse("input x : number. class a = H. class b = C. default b. a :- x > 1.")
    assert "SOV" in str(labelled(["HC"], ["HC"]).score())
    assert "SOV" not in str(labelled(["HC"], ["HC"], theory).score())


def test_a_grammar_has_a_precision_recall_table_and_plain_rules_do_not(tmp_path):
    header = "input x : number. class on = 1. class off = 0. "
    (tmp_path / "g.rules").write_text(header + "record --> (on | off)+. strength on = x.")
    (tmp_path / "p.rules").write_text(header + "default off. on :- x > 0.")
    (tmp_path / "d.csv").write_text("x,label\n2,1\n1,0\n0.5,1\n-1,0\n-2,0\n")
    options = "--on", tmp_path / "d.csv", "--precision-recall"
    rows = [row.split() for row in run("score", tmp_path / "g.rules", *options).stdout.splitlines()]
    assert [row[1:] for row in rows[-2:]] == [
        ["50.0%", "100.0%", "0.0%"],
        ["100.0%", "66.7%", "33.3%"],
    ]
    assert "needs probabilities" in run("score", tmp_path / "p.rules", *options).stdout
