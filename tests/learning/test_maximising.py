"""Refining by a measure: thresholds, what it says of the rules, and broken properties."""

import os
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from generated import batches, theories
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.cli import main
from rulelang.data import Symbols
from rulelang.learning.judging import Judge, decided, few_cases
from rulelang.results.scoring.measures import Measure

ALARM = "input x : number. input y : number. class alarm = 1. class calm = 0. default calm. "
QUICK = {"members": 3, "epochs": 6, "hidden": 8, "threads": 1}


def readings(seed, cause="x"):
    """An alarm is never likelier than not, but far likelier where its cause is high."""
    random = np.random.default_rng(seed)
    columns = {name: random.normal(size=6000).round(2) for name in "xy"}
    labels = random.random(6000) < np.where(columns[cause] > 1.3, 0.25, 0.002)
    return rulelang.read(
        columns | {"label": labels.astype(int), "run": np.arange(6000) // 60}, group="run"
    )


def test_a_rare_alarm_is_still_raised_and_its_threshold_is_stored(tmp_path):
    theory = rulelang.parse(ALARM + "alarm :- y > 1.")
    theory.refine(readings(0), members=3, epochs=15).save(tmp_path / "m.safetensors")
    model = rulelang.load(tmp_path / "m.safetensors")
    found = model.predict(readings(1))
    assert found.score().mcc > 0.2 and found.probabilities[:, 0].mean() < 0.06
    assert "the label is alarm where its probability is over 0." in model.summary()
    record = readings(1).records(0, 1)
    row = int(model.predict(record).codes.argmin())
    assert model.predict(record).codes[row] == model.influence(record, row).label == 0
    timid = theory.refine(readings(0), maximise="accuracy", **QUICK).predict(readings(1)).score()
    assert timid.accuracy > found.score().accuracy and timid.classes["alarm"].recall < 0.2


def test_rules_that_cannot_be_bettered_come_back_and_it_says_so():
    theory = rulelang.parse(ALARM + "alarm :- x > 1.3.")
    model = theory.refine(readings(0), **QUICK | {"epochs": 1, "rate": 1e-5})
    tuning = model.training["tuning"]
    assert tuning["model"] >= tuning["rules"] > 0.3 and "gain" in model.summary()
    exact = {"x": (x := np.random.default_rng(0).normal(size=2000).round(2)), "y": x}
    model = theory.refine(exact | {"label": (x > 1.3).astype(int)}, **QUICK)
    assert "nothing was gained" in model.summary()
    assert model.predict(readings(1)).labels == theory.predict(readings(1)).labels


@settings(max_examples=int(os.environ.get("RULELANG_EXAMPLES", "20")))
@given(data=st.data())
def test_any_theory_that_is_already_right_comes_back_with_its_own_labels(data):
    theory = data.draw(theories())
    batch, other = (data.draw(batches(theory.program, st.just(300), 1)) for _ in range(2))
    batch = replace(batch, offsets=np.arange(0, 301, 20))
    codes = theory.predict(batch).class_codes()
    assume(np.ptp(codes))
    labels = Symbols.of(theory.program.classes[code].labels[0] for code in codes.tolist())
    with np.errstate(all="ignore"):
        model = theory.refine(replace(batch, labels=labels), epochs=1, members=1, hidden=4)
        assert "nothing was gained" in model.summary()
        assert model.predict(other).labels == theory.predict(other).labels


def test_so_does_one_whose_comparison_reads_a_stand_in_for_the_missing():
    theory = rulelang.parse(ALARM + "alarm :- until(y > 2: max x@1) = 3.")
    x, y = np.random.default_rng(0).integers(0, 5, (2, 600))
    rows = {"x": np.where(x, x, np.nan), "y": y}
    labels = theory.predict(rows).labels
    model = theory.refine(rows | {"label": list(labels[0])}, epochs=1, members=1, hidden=4)
    assert model.predict(rows).labels == labels


@pytest.mark.parametrize(("cases", "rows", "few"), [(6, 10, 6), (12, 10, None), (6, 1, None)])
def test_cases_are_runs_within_records(cases, rows, few):
    observed = np.zeros((40, 10), np.int16)
    observed[:cases, :rows], observed[-1] = 1, -1
    assert few_cases(observed.ravel(), np.arange(0, 401, 10)) == few


def test_a_few_cases_do_not_overrule_the_rules_unless_the_gain_is_plain():
    def patients(seed):
        """Each has a level of `y` of its own, by which a network can tell the four ill ones."""
        random = np.random.default_rng(seed)
        ill = (np.arange(40)[:, None] < 4) & (np.arange(30) >= 20)
        x, y = random.normal(ill * 0.5), random.normal(random.normal(size=(40, 1)), 0.1, ill.shape)
        columns = {"x": x.round(2), "y": y.round(2), "label": ill * 1, "id": np.indices(x.shape)[0]}
        return {name: cells.ravel() for name, cells in columns.items()}

    theory, rows = rulelang.parse(ALARM + "alarm :- x > 1."), patients(0)
    model = theory.refine(rulelang.read(rows, group="id"), members=5, epochs=10, threads=1)
    assert "nothing was gained" in model.summary() and "only 4 cases" in model.summary()
    assert model.training["schedule"]["decay"] == 1200 / 4 / 80
    rows["y"] += 10 * rows["label"]
    model = theory.refine(rulelang.read(rows, group="id"), members=5, epochs=10, threads=1)
    assert model.training["tuning"]["model"] > 0.9


def test_a_method_that_is_not_bound_by_the_rules_says_that_it_lost():
    theory = rulelang.parse(ALARM + "alarm :- x > 1.3.")
    model = theory.refine(readings(0), method="no-rules", **QUICK | {"epochs": 1, "rate": 1e-5})
    assert model.training["tuning"]["model"] < model.training["tuning"]["rules"]
    assert "does not beat the rules" in model.summary()


@pytest.mark.parametrize("seed", range(4))
def test_luck_does_not_move_the_threshold_of_a_common_class(seed):
    random = np.random.default_rng(seed)
    chances = random.dirichlet([2, 2, 2], 600).astype(np.float32)
    observed = (random.random((600, 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1)
    judge = Judge(Measure("mcc", 3), observed, np.arange(0, 601, 20))
    assert judge.factors(chances).tolist() == [1, 1, 1]
    assert judge.factors(chances * np.float32([1, 1, 0.6])).tolist() == [1, 1, 1]
    skewed = chances * np.float32([1, 1, 0.02])
    found = judge.figure(decided(skewed, judge.factors(skewed)))
    assert found > judge.figure(chances.argmax(axis=1)) - 0.04 > judge.figure(skewed.argmax(axis=1))


def test_one_lucky_case_does_not_silence_an_alarm():
    observed = (np.arange(4000) % 40 > 0).astype(np.int16)
    alarm = np.random.default_rng(0).uniform(0.01, 0.1, 4000)
    alarm[:400:40] = 0.9
    chances = np.stack([alarm, 1 - alarm], axis=1).astype(np.float32)
    judge = Judge(Measure("mcc", 2), observed, np.arange(0, 4001, 40))
    assert (decided(chances, judge.factors(chances)) == 0).sum() >= 25


def test_refine_counts_the_records_on_which_the_model_breaks_a_property(tmp_path):
    (tmp_path / "t.rules").write_text(
        "input s : {A, B}. class head = H. class rest = R. default rest.\n"
        "head :- pad@-1, A@0. head :- going@-1, A@0. going :- head.\n"
        'property "a prefix": head => pad@-1 or going@-1.\n'
        'property "only A": label = head => A@0.\n'
        'property "not about labels": A@0 or B@0.\n'
    )
    texts = ["".join(each) for each in np.random.default_rng(0).choice([*"AB"], (200, 6))]
    rows = (f"{text},{text.replace('A', 'H').replace('B', 'R')}\n" for text in texts)
    (tmp_path / "d.csv").write_text("sequence,labels\n" + "".join(rows))
    line = ["refine", *(str(tmp_path / name) for name in ("t.rules", "d.csv")), "--members=1"]
    said = CliRunner().invoke(main, [*line, "-o", str(tmp_path / "m.safetensors")]).stdout
    labels = rulelang.load(tmp_path / "m.safetensors").predict(texts).labels
    broken = sum("RH" in each for each in labels)
    rows = [" ".join(row.split()) for row in said.splitlines()]
    assert broken > 100 and f'"a prefix" {broken} of 200' in rows and '"only A" 0 of 200' in rows
    assert "grammar" in said and "not about" not in said


@pytest.mark.parametrize(("name", "message"), [("mmc", "did you mean `mcc`"), ("span-f1", "BIO")])
def test_a_measure_that_cannot_be_is_refused(name, message):
    with pytest.raises(rulelang.RulelangError, match=message):
        rulelang.parse(ALARM + "alarm :- x > 1.").refine(readings(0), maximise=name)
