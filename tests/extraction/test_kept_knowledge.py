"""What the user knows survives: rare alarms, properties, names, and rules that were right."""

import re
from pathlib import Path

import numpy as np
import pytest
from planted_faults import SITES, labelled_by, letters, quick_model, spoiled

import rulelang

WARD = """\
input pulse : number.
input heat : number.
input hour : number.
class ill = 1.
class well = 0.
default well.

unwell :- 2 of (pulse > 90, heat > 38, pulse@-1 > 90).
ill    :- unwell.
"""


def ward(seed, odds):
    """Rows in which `odds` gives the chance of a label that is so rare as never to be likely."""
    random, records = np.random.default_rng(seed), []
    for _ in range(150):
        pulse, heat = random.normal(85, 12, 60).round(), random.normal(37.5, 0.8, 60).round(1)
        record = {"pulse": pulse, "heat": heat, "hour": np.arange(60)}
        records.append({**record, "label": (random.random(60) < odds(**record)).astype(int)})
    return records


def feverish(pulse, heat, hour):
    return 0.005 + 0.2 * ((pulse > 95) & (heat > 38))


def both(theory, data, **options):
    return theory.tune(data, **options), quick_model(theory, data, 6).extract(data, **options)


def test_a_rare_alarm_is_sharpened_and_not_switched_off():
    theory, fresh = rulelang.parse(WARD), ward(1, feverish)
    for found in both(theory, ward(0, feverish), on=fresh):
        score = found.predict(fresh).score().classes["ill"]
        assert score.recall > 0.4 and score.mcc == pytest.approx(found.report.figures["rules"])
        assert score.mcc > found.report.figures["original"] and not found.warnings


def test_rules_for_live_data_read_no_later_row_unless_they_may():
    def soon(pulse, heat, hour):
        return 0.01 + 0.9 * (np.roll(heat, -1) > 38.5)

    theory, data = rulelang.parse(WARD), ward(0, soon)
    model = theory.refine(data, members=1, epochs=4, look_ahead=1)
    assert model.extract(data, look_ahead=0).program.lookahead == 0
    assert model.extract(data).program.lookahead == 1


def test_a_name_is_not_given_another_meaning():
    data = ward(0, lambda pulse, heat, hour: (hour > 52) | ((pulse > 90) & (heat > 38)))
    found = quick_model(rulelang.parse(WARD), data, 6).extract(data)
    lines = found.text.splitlines()
    assert "hour" in "".join(lines[4:]) and found.report.figures["rules"] > 0.9
    assert not any(line.startswith("unwell") and "hour" in line for line in lines)


def test_a_threshold_is_not_moved_to_where_it_switches_its_rule_off():
    theory = rulelang.parse(f"{WARD}hot :- heat > 38.\nill :- hot.\n")
    data = ward(0, lambda pulse, heat, hour: (pulse > 90) & (np.roll(pulse, 1) > 90))
    shares = [x.predict(data, show=["hot"])["hot"].mean() for x in (theory, theory.tune(data))]
    assert shares[1] >= 0.1 * shares[0]


def test_a_change_that_breaks_a_property_is_made_only_if_that_is_waived():
    stated = 'property "needs G": stiff => any(k in -2..2: G@k).\n'
    theory = spoiled(SITES + stated, "C: 1.0", "C: 0.2")
    data = labelled_by(rulelang.parse(SITES), letters(40))
    for found in both(theory, data):
        assert stated in found.text and not found.predict("CCCCC", show=["stiff"])["stiff"].any()
        assert 'property "needs G"' in dict(found.report.checks)
    assert "C: 1.0" in theory.tune(data, waive=["needs G"]).text
    with pytest.raises(rulelang.RulelangError, match="did you mean `needs G`"):
        theory.tune(data, waive=["needs C"])


@pytest.mark.parametrize(
    "claim", ["on => pad@-1 or on@-1", "label = on => pad@-1 or label@-1 = on"]
)
def test_a_property_of_a_class_holds_of_the_new_labels(claim):
    head = "input s : dna. class on = 1. class off = 0. default off.\n"
    theory = rulelang.parse(f'{head}on :- pad@-1, A.\nproperty "prefix": {claim}.\n')
    truth = "table t = {A: 2, C: 1, G: -1, T: -1.5}. on :- sum(k in -2..2: t@k) + 3 * pad@-4 > 2."
    data = labelled_by(rulelang.parse(head + truth), letters(150, 16))
    found = quick_model(theory, data, 10).extract(data)
    assert claim in found.text and found.report.figures["rules"] > found.report.figures["original"]
    assert not any("01" in labels for labels in found.predict(letters(200, 16, 1)).labels)


def test_fitting_a_grammar_keeps_its_properties():
    text = """input s : dna. class on = 1. class off = 0.
        record --> (on | off)*.  strength on = -1 * A + 0 * C - 0.5.
        property "never A": A => label = off.
    """
    truth = rulelang.parse("input s : dna. class on = 1. class off = 0. default off. on :- {A, C}.")
    found = rulelang.parse(text).tune(labelled_by(truth, letters(40)))
    assert found.predict("ACGT").labels == ["0100"]


@pytest.mark.parametrize("seed", range(2))
def test_fitting_a_grammar_to_few_records_never_makes_it_worse_on_them(seed):
    root = Path(__file__).parents[2]
    guide = (root / "docs" / "grammars.md").read_text()
    theory = rulelang.parse(re.search("% sorting.rules.*?(?=```)", guide, re.DOTALL)[0])
    data = rulelang.read(root / "examples" / "topology.fasta", theory=theory)
    before, after = (x.predict(data).score() for x in (theory, theory.tune(data, seed=seed)))
    assert after.accuracy >= before.accuracy


def test_what_is_worse_on_other_labels_is_not_given_back():
    theory = rulelang.parse(SITES)
    misleading = labelled_by(spoiled(SITES, "C: 1.0", "C: 0.2"), letters(100))
    for found in both(theory, misleading, on=labelled_by(theory, letters(30, seed=1))):
        assert found.text == SITES and not found.changes
        assert "nothing was gained, so the theory is written as it was" in str(found.report)


def test_every_worth_is_what_undoing_the_change_loses():
    letters_ = "ABCDEFGHIJKLMN"
    text = "input s : {%s}. class on = 1. class off = 0. default off.\ntable t = {%s}.\n"
    text += "on :- sum(k in -2..2: t@k) > 0."

    def theory_with(numbers):
        pairs = ", ".join(f"{a}: {n:.1f}" for a, n in zip(letters_, numbers, strict=True))
        return rulelang.parse(text % (", ".join(letters_), pairs))

    right, wrong = map(theory_with, np.random.default_rng(0).normal(size=(2, 14)))
    data, fresh = (labelled_by(right, letters(100, 60, seed, letters_)) for seed in (0, 1))
    tuned = wrong.tune(data, on=fresh)
    entries = [each for each in tuned.changes if each.text.startswith("t(")]
    assert len(entries) > 10
    for change in entries:
        name, old, _, new = change.text.split()
        undone = spoiled(tuned.text, f"{name[2]}: {new}", f"{name[2]}: {old}")
        lost = tuned.report.figures["rules"] - undone.predict(fresh).score().classes["on"].mcc
        assert change.effect == pytest.approx(lost)
