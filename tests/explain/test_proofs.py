"""Explanations against an independent checker, and that checker against planted faults."""

import os

import pytest
from generated import batches, theories
from hypothesis import given, settings
from hypothesis import strategies as st
from proof_checker import Checker, WrongProof

import rulelang
from rulelang.data import bind
from rulelang.explain import expressions, proofs, state

EXAMPLES = int(os.environ.get("RULELANG_EXAMPLES", "25"))

EVERYTHING = """
input s : {A, B, C}.
input x : number(1).
const cutoff = 1.5.
table f = {A: 1, B: 0.5, pad: -1}.
class begin = B.
class inside = I.
class rest = O.
strength begin = x / 3.
strength inside = level.
value level = mean(k in -1..1: x@k).
value flag = A or B.
begin  :- A, not label@-1 in {begin, inside}.
begin  :- C@1, high.
inside :- not C, label@-1 in {begin, inside}.
high   :- level > cutoff, not missing(level).
pair@1 :- B@1.
mixed  :- flag, 2 of (pair@1, high@-1, motif("AB")), f(s@1) + x@-1 > 0.
nested :- any(i in 0..1: all(j in 0..1: not C@(i + j))), (high, A) or pad@2.
late   :- since(A: count) > 1, until(C: sum f(s)) >= 0.5, run(not C: any high).
back   :- C or (back@1, not A).
third  :- A or (third@-3, not C).
one :- A.  one :- two(input), B.  two :- one(input).  initially two.
p :- q.  q :- p.  q :- r.  r :- p@-1, B.  r :- C.
"""
RECORD = {"s": list("ABBBCAABBBBBCBA"), "x": [1, 2, None, 4, 0, 3, 3, 0, 0, None, 1, 2, 9, 2, 1]}


def explained(theory, record, positions):
    names = ["label", *theory.program.predicates, *theory.program.values]
    return [theory.explain(record, 1, at, why=names).to_dict() for at in positions]


@settings(max_examples=EXAMPLES)
@given(theories(), st.data())
def test_every_proof_of_a_generated_theory_checks(theory, data):
    record = data.draw(batches(theory.program, st.integers(1, 40), max_records=1))
    positions = data.draw(st.sets(st.integers(1, record.positions), min_size=1, max_size=3))
    Checker(theory, record).check(*explained(theory, record, positions))


def check_everything(spoil=None):
    theory = rulelang.parse(EVERYTHING)
    record = bind(RECORD, theory.program.inputs)
    found = explained(theory, record, [1, 3, 5, 7, 10, 12, 15])
    if spoil:
        assert any(spoil(step) for each in found for step in steps_of(each["steps"]))
    (checker := Checker(theory, record)).check(*found)
    return checker.kinds


def steps_of(steps):
    for step in steps:
        yield step
        yield from steps_of(step.get("because", []))


def test_every_kind_of_step_checks():
    assert check_everything() == {
        *("label", "predicate", "state", "value", "and", "or", "not", "at least", "comparison"),
        *("window", "scan", "test", "label test", "edge", "missing", "number", "condition"),
    }


def changed(kind, holds, key, change):
    def spoil(step):
        if step["kind"] == kind and step.get("holds") == holds and step.get(key):
            step[key] = change(step[key])
            return True
        return False

    return spoil


@pytest.mark.parametrize(
    "spoil",
    [
        changed("predicate", True, "holds", lambda _: False),
        changed("test", True, "holds", lambda _: False),
        changed("rule", True, "because", lambda steps: steps[1:]),
        changed("predicate", False, "because", lambda steps: steps[1:]),
        changed("comparison", False, "margin", lambda margin: margin + 0.01),
        changed("window", None, "terms", lambda terms: [{**terms[0], "value": 77}, *terms[1:]]),
        changed("state", True, "start", lambda start: start + 1),
        changed("scan", None, "last", lambda last: last - 1),
        changed("label", None, "class", lambda _: "rest"),
    ],
)
def test_the_checker_catches_a_spoilt_proof(spoil):
    with pytest.raises(WrongProof):
        check_everything(spoil)


def _last_failing(self, parts, where, true):
    failing = [each for each in parts if not self.holds(each, where)]
    return [self.condition(each, where) for each in (parts if true else failing[-1:])]


def _first_condition(self, parts, where, true):
    return [self.condition(each, where) for each in (parts if true else parts[:1])]


@pytest.mark.parametrize(
    ("home", "name", "fault"),
    [
        (expressions.Expressions, "derived", lambda *_: None),
        (expressions.Expressions, "conjunction", _last_failing),
        (expressions.Expressions, "conjunction", _first_condition),
        (proofs, "streak", lambda *given: max(state.streak(*given) - 1, 1)),
    ],
    ids=["circular", "not the first to fail", "a why-not that is true", "a short run"],
)
def test_the_checker_catches_a_faulty_builder(monkeypatch, home, name, fault):
    monkeypatch.setattr(home, name, fault)
    with pytest.raises(WrongProof):
        check_everything()


def test_the_rules_that_carry_state_are_listed_in_the_order_of_the_source():
    theory = rulelang.parse("input s : {A, B}.\np :- A.\np :- q@-1.\nq :- p@-1.\n")
    for why, position in (("p", 7), ("q", 8)):
        steps = theory.explain("ABBBBBBB", 1, position, why=why).walk()
        state = next(step for step in steps if step.kind == "state")
        assert [each["source"].line for each in state.details["carried_by"]] == [3, 4]
