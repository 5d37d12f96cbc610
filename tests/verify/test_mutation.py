import rulelang
from rulelang.verify.mutate import mutation
from rulelang.verify.mutate.mutants import mutants_of
from rulelang.verify.mutate.mutation import Mutation
from rulelang.verify.testing import mismatches

THEORY = """input s : protein.
class hot = H. class cold = C.
table heat = {A: 1.0, W: 2.0}.
hot :- sum(k in 0..1: heat(s@k)) > 2.9, not {P, G}@-1.
hot :- hot@-1, K.
"""


def fates(text):
    return list(Mutation(rulelang.parse(text), examples=20).fates())


def test_each_kind_of_change_is_made():
    changes = [mutant.change for mutant in mutants_of(rulelang.parse(THEORY))]
    assert {
        "change 2.0 to 2.2 for W",
        "change 2.9 to 2.61",
        "change -1 to -2 in `hot@-1`",
        "change 1 to 2 in `sum(k in 0..1: heat(s@k))`",
        "change > to >= in `sum(k in 0..1: heat(s@k)) > 2.9`",
        "drop the condition `K`",
        "drop G from `{P, G}`",
        "drop the rule `hot :- hot@-1, K.`",
    } <= set(changes)


def test_rules_with_drawn_sums_and_brackets_stay_theories():
    theory = rulelang.parse(
        "input s : protein. f(A) = 1.5\n"
        "p :- k=2 __ > f(s@k) > 2 -- k=0 AND k=1 __ > f(s@k) < 3 -- k=0\n"
        "q :- (A or C), not (p, D), 2 of (A@1, (C@2), (D or E)), (f(s) + 1) * 2 > (3)."
    )
    assert [str(mutant) for mutant in mutants_of(theory) if not mutant.applied(theory)] == []


def test_the_suggested_tests_catch_all_that_was_missed():
    before = fates(THEORY)
    assert {fate.status for fate in before} == {"missed", "same"}
    tested = THEORY + "\n".join(fate.details[0] for fate in before if fate.status == "missed")
    assert not any(mismatches(rulelang.parse(tested).program))
    after = [fate.status for fate in fates(tested)]
    assert after == [fate.status.replace("missed", "caught") for fate in before]


def test_a_property_catches_a_mutant():
    found = fates('input s : protein. p :- A, C@1. property "p": p => C@1.')
    status = {fate.mutant.change: fate.status for fate in found}
    assert status["drop the condition `C@1`"] == status["change 1 to 2 in `C@1`"] == "caught"
    assert status["drop the condition `A`"] == "missed"


def test_without_the_solver_no_mutant_is_called_the_same(monkeypatch):
    monkeypatch.setattr(mutation, "find_spec", lambda _: None)
    assert {fate.status for fate in fates(THEORY)} == {"missed", "undecided"}
