"""Tests, drawn records and mutants of theories that have a grammar."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from small_grammars import MEMBRANE, SENSOR

import rulelang
from rulelang.engines import evaluate
from rulelang.strategies import sequences_where
from rulelang.verify.generate.planting import Planter
from rulelang.verify.mutate.mutants import mutants_of
from rulelang.verify.mutate.mutation import Mutation
from rulelang.verify.records import batch_of
from rulelang.verify.testing import mismatches, run_tests, try_drawn

NO_G = "input s : dna. class a = X. record --> a+. a :- not G. g :- G.\n"


@pytest.mark.parametrize(
    ("statement", "remark"),
    [
        ('"AG" gives "XX"', "no path through the grammar fits its record"),
        ('"AG" gives "??"', "no path through the grammar fits its record"),
        ('"AG" gives record "00"', "no path through the grammar fits its record"),
        ('"AA" gives record "10"', "`record` is wrong at 1 position"),
        ('"AG" gives g "01"', ""),
    ],
)
def test_a_test_of_the_label_needs_a_path(statement, remark):
    (outcome,) = run_tests(rulelang.parse(f'{NO_G}test "t": {statement}.').program)
    assert (outcome.status, outcome.remark) == ("failed" if remark else "passed", remark)


def test_a_property_of_the_label_speaks_of_records_that_a_path_fits():
    text = NO_G + 'property "a": label = a. property "b": G => label = a. property "c": not G.'
    trial = try_drawn(rulelang.parse(text).program, 20)
    assert [each.status for each in trial.outcomes] == ["passed", "vacuous", "failed"]
    assert 0 < trial.unfit < trial.records


@pytest.mark.parametrize("text", [MEMBRANE, SENSOR])
def test_drawn_records_are_given_every_label(text):
    program = rulelang.parse(text).program
    planter, random = Planter(program), Random(0)
    batch = batch_of([planter.record(random) for _ in range(100)], program.inputs)
    counts = Counter(evaluate(program, batch, ["label"])["label"].tolist())
    assert min(counts[label] for label in range(len(program.classes))) > batch.positions / 20


def test_drawn_numbers_can_be_added_up():
    text = SENSOR.replace("heat - 35", "heat * heat / 3") + 'property "p": alarm => heat > 20.'
    assert try_drawn(rulelang.parse(text).program, 30).outcomes[0].status == "passed"


def test_a_counterexample_is_shrunk_and_shown_with_its_parts():
    text = MEMBRANE + 'property "p": label = helix => not P.'
    (outcome,) = try_drawn(rulelang.parse(text).program).outcomes
    assert outcome.remark == "a counterexample, shrunk to 17 positions"
    assert "cap{3}, core{9}, cap{3}" in str(outcome)
    assert not any(mismatches(rulelang.parse(f"{MEMBRANE}{outcome.details[-1]}").program))


def test_a_strategy_draws_a_phrase_within_its_sizes():
    theory = rulelang.parse(MEMBRANE)

    @settings(deadline=None, max_examples=15, derandomize=True, database=None)
    @given(sequences_where(theory, "label = helix", min_size=30, max_size=40))
    def check(sequence):
        assert 30 <= len(sequence) <= 40
        assert "M" * 15 in theory.predict(sequence).labels[0]

    check()


def test_phrases_are_mutated_and_a_table_of_strengths_only_once():
    theory = rulelang.parse(MEMBRANE)
    mutants = {mutant.change: mutant for mutant in mutants_of(theory)}
    wanted = [
        "change + to * in `inside+`",
        "change ? to just once in `(helix, from-out)?`",
        "change 29 to 30 in `core{9..14: -1, 15..29: 0}`",
        "change -3.5 to -3.85",
        "drop `earn(-3.5)`",
        "drop the alternative `from-in`",
        "empty the table `oily`",
    ]
    assert all(mutants[change].applied(theory) for change in wanted)
    assert not [change for change in mutants if change.endswith("for I")]


def test_the_suggested_tests_catch_what_was_missed():
    text = """input s : {A, B}. class x = X. class y = Y.
    record --> x+, (y{2..3}, earn(-1.5), x)?.  y :- B.  strength y = 1.\n"""
    before = list(Mutation(rulelang.parse(text), examples=20).fates())
    missed = [fate for fate in before if fate.status == "missed"]
    assert {"item", "count", "rule"} <= {fate.mutant.kind for fate in missed}
    tested = rulelang.parse(text + "\n".join(line for fate in missed for line in fate.details))
    assert not any(mismatches(tested.program))
    after = [fate.status for fate in Mutation(tested, examples=20).fates()]
    assert all(
        b == "caught" for a, b in zip(before, after, strict=True) if a in missed and a.details
    )
