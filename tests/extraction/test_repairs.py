from decimal import Decimal

import numpy as np
import pytest
from planted_faults import (
    ANCHORED,
    BOILER,
    SITES,
    labelled_by,
    letters,
    quick_model,
    readings,
    spoiled,
)

import rulelang
from rulelang.extraction.repair import numbers, rules
from rulelang.extraction.repair.diff import differences
from rulelang.extraction.repair.sensitivity import flip_gains, values_of
from rulelang.extraction.targets import Targets
from rulelang.syntax.edits import roundest

RECORDS = {
    SITES: lambda seed: letters(100, seed=seed),
    BOILER: lambda seed: readings(100, seed=seed),
    ANCHORED: lambda seed: letters(1500, 12, seed),
}
FAULTS = [
    (SITES, "C: 1.0", "C: 0.2", "stacking(C) 0.2 → 1.0"),
    (SITES, "C: 1.0, ", "", "stacking(C) 0 → 1"),
    (SITES, ", not C@1", "", "antecedent added to box: `not C@1`"),
    (SITES, "box@-2, G@0", "box@-2, G@0, T@2", "antecedent dropped from site: `T@2`"),
    (SITES, "not A@3", "not A@2", "antecedent changed in site: `not A@2` → `not A@3`"),
    (SITES, "{A, G}@-3", "{A, C, G}@-3", "C dropped from {A, C, G} in site"),
    (SITES, "site :- box,", "site :- C@0, C@2.\nsite :- box,", "rule dropped: `site :- C@0, C@2`"),
    (SITES, "site :- box, {A, G}@-3.\n", "", "rule added: `site :- box, {A, G}@-3`"),
    (BOILER, "limit = 22", "limit = 18", "limit 18 → 22"),
    (BOILER, ', mode != "idle"', "", 'antecedent added to alarm: `not mode = "idle"`'),
    (BOILER, "heat > 19, ", "", "antecedent added to alarm: `heat > 19`"),
    (
        ANCHORED,
        "3 of (A@-3, T@-2, G@-1, C@0)",
        'motif("ATGC")@-3',
        'antecedent changed in start: `motif("ATGC")@-3` → `3 of (A@-3, T@-2, G@-1, C@0)`',
    ),
]


@pytest.mark.parametrize(("text", "old", "new", "said"), FAULTS, ids=[f[3] for f in FAULTS])
def test_a_planted_fault_is_repaired_and_named(text, old, new, said):
    truth, theory = rulelang.parse(text), spoiled(text, old, new)
    data, fresh = (labelled_by(truth, RECORDS[text](seed)) for seed in (0, 1))
    extracted = quick_model(theory, data).extract(data)
    assert [change.text for change in extracted.changes] == [said]
    assert theory.predict(fresh).score().accuracy < 0.995
    assert extracted.predict(fresh).score().accuracy == 1
    assert not extracted.warnings


def test_two_faults_are_listed_largest_first_and_the_layout_is_kept():
    data = labelled_by(rulelang.parse(SITES), letters(100))
    theory = spoiled(SITES.replace("C: 1.0", "C: 0.1"), ", not C@1", "")
    extracted = quick_model(theory, data).extract(data)
    assert extracted.text == SITES
    first, second = extracted.changes
    assert (first.line, second.line) == (7, 10) and first.effect > second.effect > 0
    report = extracted.report
    assert report.accuracy["original"] < report.accuracy["rules"] == 1
    assert report.agreement == report.accuracy["model"]


def test_definitions_are_left_alone():
    data = labelled_by(rulelang.parse(SITES), letters(40))
    text = SITES.replace("table", "fixed table").replace("C: 1.0", "C: 0.7")
    theory = spoiled(text, "box   :- T@-1, A@0, not C@1.", "box ::- T@-1, A@0.")
    extracted = quick_model(theory, data, epochs=1).extract(data)
    assert extracted.changes
    assert "{A: 0.4, C: 0.7, G: 1.5, T: 0.1}" in extracted.text
    assert [line for line in extracted.text.splitlines() if line.startswith("box")] == [
        "box ::- T@-1, A@0.  % the box"
    ]


def test_tests_that_no_longer_hold_are_dropped_and_listed():
    checks = """
% These go with the fault.

test "stale": "CCCCC" gives stiff "00000".

test "sound": "GGGGG" gives stiff "?111?".
property "sound too": box => A.
"""
    data = labelled_by(rulelang.parse(SITES), letters(100))
    extracted = quick_model(spoiled(SITES + checks, "C: 1.0", "C: 0.2"), data).extract(data)
    assert extracted.text == (
        SITES + '\ntest "sound": "GGGGG" gives stiff "?111?".\nproperty "sound too": box => A.\n'
    )
    assert [title for title, _ in extracted.report.checks] == ['test "stale"']


def test_a_survey_prices_a_rule_as_the_engine_does():
    """Without state, and with one reader of a predicate, the flips do not interact."""
    theory = rulelang.parse(SITES.replace("site :- box, {A, G}@-3.\n", ""))
    batch = theory.predict(letters(20, 33)).batch
    targets = Targets(batch, np.random.default_rng(0).random((batch.positions, 2)), None)
    program = theory.program
    box = rules.heads(program)["box"]
    values = values_of(program, targets, [box])
    gains = flip_gains(program, targets, [box], values)[box]
    always = spoiled(theory.text, "box   :- T@-1, A@0, not C@1.", "box.")
    assert gains[~values[box]].sum() == pytest.approx(
        (targets.earned_by(always) - targets.earned_by(theory)).sum()
    )


@pytest.mark.parametrize("relation", [">", ">=", "<", "<="])
def test_a_profile_is_what_the_engine_finds_for_every_value(relation):
    text = SITES.replace("> 4.5", f"{relation} 4.5")
    theory = rulelang.parse(text)
    batch = theory.predict(letters(8, 30)).batch
    targets = Targets(batch, np.random.default_rng(0).random((batch.positions, 2)), None)
    program = theory.program
    values = values_of(program, targets, numbers.watched(program))
    gains = flip_gains(program, targets, numbers.comparisons(program), values)
    profiles = numbers.NumberRepairs(theory, targets, values, gains).profiles
    profile = profiles[program.tables["stacking"].entry("C")]
    for value in (0.3, 0.9, 1.0, 1.1, 1.5):
        earned = targets.earned_by(spoiled(text, "C: 1.0", f"C: {value}"))
        assert profile.gain(value) == pytest.approx(
            (earned - targets.earned_by(theory)).sum(), abs=1e-9
        )


def test_tuning_changes_numbers_and_nothing_else():
    truth = rulelang.parse(SITES)
    data = labelled_by(truth, letters(100))
    test = '\ntest "stale": "CCCCC" gives stiff "00000".\n'
    theory = spoiled(SITES.replace(", not C@1", "") + test, "C: 1.0", "C: 0.2")
    tuned = theory.tune(data)
    assert tuned.text == theory.text.replace("C: 0.2", "C: 1.0")
    assert [title for title, _ in tuned.report.checks] == ['test "stale"']


def test_tuning_finds_numbers_that_are_all_wrong():
    truth = rulelang.parse(SITES)
    data, fresh = (labelled_by(truth, letters(100, seed=seed)) for seed in (0, 1))
    theory = spoiled(SITES, "A: 0.4, C: 1.0, G: 1.5, T: 0.1", "A: 1.0, C: 0.7, G: 0.8, T: 1.1")
    assert theory.predict(fresh).score().accuracy < 0.7
    assert theory.tune(data).predict(fresh).score().accuracy > 0.97


def test_tuning_one_short_record():
    (record,) = readings(1, 600)
    data = labelled_by(rulelang.parse(BOILER), record)
    tuned = spoiled(BOILER, "limit = 22", "limit = 23.8").tune(data)
    assert tuned.predict(data).score().accuracy > 0.99


def test_each_number_is_called_by_what_it_weighs():
    text = "input s : dna.\np :- sum(k in {{-1: {}, 0..2: {}}}: A@k) + {} * C - {} > {}."
    old, new = (rulelang.parse(text.format(*each)) for each in ("12345", "67891"))
    assert sorted(each.text for each in differences(old, new)) == [
        "p, column 48: 4 → 9",
        "p: sum(k in {-1: 1, 0..2: 2}: A@k) + 3 * C - 4 > 5 → 1",
        "p: the weight at -1, 1 → 6",
        "p: the weight at 0..2, 2 → 7",
        "p: the weight of C, 3 → 8",
    ]


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [("-0.03", "0.04", "0"), ("95", "230", "200"), ("1.21", "1.29", "1.25"), ("7.5", "7.5", "7.5")],
)
def test_the_roundest_number_between_two(low, high, text):
    assert f"{roundest(Decimal(low), Decimal(high)):f}" == text
