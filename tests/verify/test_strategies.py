from decimal import Decimal

import pytest
from hypothesis import find, given, settings

import rulelang
from rulelang.strategies import sequences, sequences_where

FLAGSHIP = rulelang.load("chou_fasman")
RARE = rulelang.parse('input s : protein. rare :- motif("WCHMKYDERFNQ").')
FEW = settings(max_examples=25)


@FEW
@given(sequences("chou_fasman", min_size=5, max_size=9))
def test_sizes(sequence):
    assert 5 <= len(sequence) <= 9
    assert len(FLAGSHIP.predict(sequence).labels[0]) == len(sequence)


@FEW
@given(sequences_where(FLAGSHIP, "helix, sheet, not init-helix"))
def test_a_condition_holds_somewhere(sequence):
    found = FLAGSHIP.predict(sequence, show=["helix", "sheet", "init-helix"])
    assert (found["helix"] & found["sheet"] & ~found["init-helix"]).any()


def test_a_rare_rule_fires_and_its_sequence_shrinks():
    assert find(sequences(RARE), lambda s: RARE.predict(s)["rare"].any()) == "WCHMKYDERFNQ"
    assert find(sequences(RARE), lambda s: "KYD" in s) == "KYD"


@pytest.mark.parametrize(
    "text",
    [
        'input w : symbol. input x : number(2). p :- w matches "^Q.*ing$", x - x@-1 = 7.31.',
        'input w : symbol. p :- w = "the", w@1 = "end".',
        "input tag : {DT, NN}. p :- DT, NN@1.",
        "input x : number. p :- missing(x@1), x > 1000000.",
        'input s : dna. input x : number. p :- motif("TATAWAW"), x < 0.',
        'input s : dna. anchor 4. p :- motif("GATTACA")@-2.',
    ],
)
def test_other_inputs_are_one_record_for_predict(text):
    theory = rulelang.parse(text)

    @settings(max_examples=15)
    @given(sequences_where(theory, "p"))
    def holds(sequence):
        found = theory.predict(sequence)
        assert len(found.batch) == 1
        assert found["p"].any()
        assert "x" not in sequence or {*map(type, sequence["x"])} <= {Decimal, type(None)}

    holds()


def test_bad_arguments():
    with pytest.raises(rulelang.TheoryError, match="did you mean `helix`"):
        sequences_where(FLAGSHIP, "helx")
    with pytest.raises(ValueError, match="max_size"):
        sequences(FLAGSHIP, min_size=3, max_size=2)
