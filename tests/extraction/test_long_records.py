"""State must run through a record, whichever of its labels are fitted to or held out."""

from dataclasses import replace

import numpy as np
import pytest

import rulelang
from rulelang.data import Symbols, bind
from rulelang.extraction.targets import Targets, hold_out

CLASSES = "input s : {A, B, C, D}. class on = 1. class off = 0. default off.\n"
LATCH = (
    f"{CLASSES}const most = 9. on :- C. on :- on@-1, not D. on :- count(k in -9..0: A@k) > most."
)
CLOCK = f"{CLASSES}const late = 60. first :- pad@-1. on :- since(first: count) > late."
LOCAL = f"{CLASSES}on :- A@-1, B@1."


def labelled(text, lengths):
    theory, draw = rulelang.parse(text), np.random.default_rng(0)
    texts = ["".join(draw.choice([*"ABCD"], n, p=[0.499, 0.499, 0.001, 0.001])) for n in lengths]
    batch = bind(texts, theory.program.inputs)
    return theory, replace(batch, labels=Symbols(theory.predict(batch).codes, ("1", "0")))


def targets_of(theory, batch):
    return Targets(batch, np.eye(2, dtype=np.float32)[theory.predict(batch).codes], None)


@pytest.mark.parametrize(
    ("text", "lengths"), [(LATCH, [12_000]), (CLOCK, [100] * 10), (CLOCK, [300, 100])]
)
def test_right_rules_are_right_and_stay(text, lengths):
    theory, data = labelled(text, lengths)
    for found in (theory.tune(data), theory.refine(data, members=1, epochs=1).extract(data)):
        assert found.text == theory.text and found.report.accuracy["original"] == 1
        assert 0 < found.report.rows <= data.positions / 4


def test_a_wrong_number_is_mended_from_one_record():
    _, data = labelled(CLOCK.replace("60", "600"), [2_000])
    tuned = rulelang.parse(CLOCK.replace("60", "500")).tune(data)
    assert tuned.predict(data).score().accuracy > 0.98


def test_no_label_is_both_fitted_to_and_held_out():
    fit, test = hold_out(targets_of(*labelled(LATCH, [5_000])), np.random.default_rng(0))
    assert (fit.worth.sum(axis=1) + test.worth.sum(axis=1) == 1).all() and test.worth.any()


@pytest.mark.parametrize(("text", "records"), [(LOCAL, 4), (LATCH, 1), (CLOCK, 1)])
def test_a_sample_of_a_long_record_keeps_the_rules_right(text, records):
    theory, batch = labelled(text, [200_000])
    sample = targets_of(theory, batch).shortened(20_000, theory, np.random.default_rng(0))
    assert (sample.codes(theory) == sample.classes)[sample.labelled].all() and len(
        sample.batch
    ) == records
    assert 19_000 < sample.worth.sum() <= sample.batch.positions <= 40_000


def test_crossval_keeps_the_state_and_hides_the_test_labels():
    theory, data = labelled(LATCH, [12_000])
    score = rulelang.crossval(theory, data, methods=["rules"]).pooled["rules"]
    assert score.accuracy == 1 and score.confusion.sum() == data.positions
    noise = Symbols(np.random.default_rng(1).integers(0, 2, 1_000).astype(np.uint8), ("1", "0"))
    theory, data = labelled(LOCAL, [1_000])
    found = rulelang.crossval(theory, replace(data, labels=noise), methods=["ann"], folds=2)
    assert found.pooled["ann"].accuracy < 0.56


GATED = f"""{CLASSES}up :- C. up :- up@-1, not D.
const most = 3. const least = 8.
on :- up, count(k in -9..0: A@k) > most.
on :- not up, count(k in -9..0: A@k) > least."""


def partly(batch, start, stop):
    inside = (np.arange(batch.positions) >= start) & (np.arange(batch.positions) < stop)
    return replace(batch, labels=Symbols(np.where(inside, batch.labels.codes, 2), ("1", "0", "?")))


@pytest.mark.parametrize("span", [(0, 120_000), (0, 4_000), (112_000, 120_000)])
def test_the_fault_is_found_wherever_the_labels_are(span):
    theory, data = labelled(GATED, [120_000])
    wrong = rulelang.parse(GATED.replace("most = 3", "most = 7"))
    tuned = wrong.tune(data := partly(data, *span), on=data, maximise="accuracy")
    assert np.array_equal(tuned.predict(data).codes, theory.predict(data).codes)
    before = rulelang.crossval(wrong, data, methods=["rules"]).pooled["rules"].accuracy
    assert tuned.changes[0].effect == pytest.approx(1 - before)


def test_cuts_are_judged_by_the_state_and_not_by_the_label_alone():
    theory, batch = labelled(f"{CLASSES}const n = 90000. on :- since(pad@-1: count) > n.", [90_000])
    sample = targets_of(theory, batch).shortened(20_000, theory, np.random.default_rng(0))
    assert len(sample.batch) == 1


def test_the_blocks_of_a_quiet_log_are_not_kin_and_give_a_curve():
    theory = rulelang.parse(LOCAL)
    data = {"s": [*"AAAAAAAAAB"] * 100, "label": [0] * 995 + [1] * 5}
    assert len(rulelang.crossval(theory, data, methods=["rules"], folds=20).by_split["rules"]) == 20
    assert list(rulelang.curve(theory, data, methods=["rules"]).points) == [1, 2, 4]


def test_rules_are_not_learned_by_heart_from_a_model_with_features():
    theory, draw = rulelang.parse(LOCAL), np.random.default_rng(0)
    texts = {f"r{n}": "".join(draw.choice([*"ABCD"], 50)) for n in range(60)}
    batch, flips = bind(texts, theory.program.inputs), draw.random(3000) < 0.2
    data = replace(batch, labels=Symbols(theory.predict(batch).codes ^ flips, ("1", "0")))
    features = dict(zip(texts, flips.reshape(60, 50, 1).astype(np.float32), strict=True))
    model = theory.refine(data, features=features, members=1).with_features(features)
    assert model.extract(data).text == theory.text
