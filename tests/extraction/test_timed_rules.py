"""Theories with a time input."""

import numpy as np
from planted_faults import quick_model

import rulelang

HEAD = "input at : time.\ninput heat : number.\nclass hot = 1.\nclass fine = 0.\ndefault fine.\n"
SUMMED = (
    HEAD
    + """const limit = 20.
fixed const most = 8.
value excess : number(1) = if missing(excess@-1) then 0
                           else min(max(excess@-1 + heat - limit, 0), most).
hot :- excess >= most.
property "heat is needed": hot => excess > 0.
"""
)


def log(truth, seed):
    """A row a minute from each of 30 boilers, with the latest row first."""
    random = np.random.default_rng(seed)
    times, theory = 60 * np.arange(80)[::-1], rulelang.parse(truth)
    records = [{"at": times, "heat": each} for each in random.normal(24, 5, (30, 80)).round(1)]
    return [{**each, "label": 1 - theory.predict([each]).codes} for each in records]


def test_a_const_that_a_carried_number_reads_is_tuned():
    data, fresh = (log(SUMMED.replace("= 20", "= 25"), seed) for seed in (0, 1))
    tuned = rulelang.parse(SUMMED).tune(data, on=fresh)
    assert tuned.text == SUMMED.replace("= 20", "= 25") and tuned.report.figures["rules"] == 1


def test_evidence_reads_durations_and_never_the_time():
    truth = HEAD + "hot :- mean(within 4min: heat) + 2 * mean(within 20min: heat) > 74."
    model = quick_model(rulelang.parse(HEAD + "hot :- heat > 30."), log(truth, 0), epochs=6)
    found = model.extract(log(truth, 0), on=log(truth, 1))
    assert "mean(within 20min: heat)" in found.text and "(at " not in found.text
    assert found.program.lookahead == 0 and found.report.figures["rules"] > 0.7
