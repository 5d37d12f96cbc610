import os
import signal
import threading

import pytest
from exhaustive import check, claim_of, with_property
from generated import theories
from hypothesis import given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.engines.reference import ReferenceEngine
from rulelang.verify.generate.planting import Planter
from rulelang.verify.records import text_of
from rulelang.verify.solve import proving
from rulelang.verify.solve.formulas import Formulas
from rulelang.verify.solve.proving import decide
from rulelang.verify.solve.questions import idle_rules, prove_property

PROTEIN = "input s : protein.\n"
ON = PROTEIN + "on :- C. on :- on@-1, not P. seen :- C. seen :- seen@-1. "
BACK = PROTEIN + "near :- C. near :- near@1, not P. ahead :- C. ahead :- ahead@1. "
WORDS = "input w : symbol.\n"
NUMBERS = "input x : number(2).\n"
TABLE = PROTEIN + "table h = {A: 1.8, I: 4.5, K: -3.9, G: -0.4}. "
FLAGSHIP = 'include "chou_fasman".\n'


def counter(bits):
    """A binary counter of positions, whose bits are b0, b1 and so on."""
    rules = []
    for bit in range(bits):
        carry = ", ".join(f"b{lower}@-1" for lower in range(bit)) or "not pad"
        rules.append(f"b{bit} :- (b{bit}@-1) + ({carry}) = 1.")
    return PROTEIN + " ".join(rules)


def claim(theory, body):
    return claim_of(rulelang.parse(f'{theory}\nproperty "p": {body}.'))


@pytest.fixture(params=["sampled", "solver alone"])
def either_way(request, monkeypatch):
    if request.param == "solver alone":
        monkeypatch.setattr(proving, "_SAMPLES", 0)


@pytest.mark.parametrize(
    ("theory", "body"),
    [
        (FLAGSHIP, "P => not cont-helix"),
        (FLAGSHIP, "helix => since(init-helix: count) >= 0"),
        (FLAGSHIP, "pad@2 => not init-helix"),
        (ON, "on => seen"),
        (ON + "late :- on@-1, G.", "late => seen"),
        (ON, "on, not C => since(C: count) < since(P: count) or missing(since(P: count))"),
        (BACK, "near => ahead"),
        (BACK + "early :- near@1, G.", "early => ahead"),
        (BACK + "seen :- near or seen@-1.", "seen => ahead or since(C: count) >= 0"),
        (PROTEIN + "a :- pad@-1 or c@-1. b :- a@-1. c :- b@-1.", "G => a + b + c = 1"),
        (PROTEIN + "a :- pad@-1 or a@-2.", "G => not (a, a@1)"),
        (PROTEIN + "p :- p(input). initially p.", "p"),
        (PROTEIN + "a :- b. b :- a. b :- X.", "a => X"),
        (PROTEIN, "A, A@1 => run(A: count) >= 2"),
        (PROTEIN, "A, A@1 => not run(A: count) < since(not A: count)"),
        (TABLE, "not run(not P: mean h(s)) > 4.5"),
        (TABLE, "not since(P: max h(s)) < since(P: min h(s))"),
        (TABLE, "mean(k in -9..9: h(s@k)) > 1.6 => count(k in -9..9: {A, I}@k) >= 7"),
        (PROTEIN, "0.1 * A + 0.1 * A@1 + 0.1 * A@2 <= 0.3"),
        (PROTEIN + "class a. class b. a :- not label@-1 = a.", "label = a => not label@1 = a"),
        (PROTEIN + "anchor 3. odd :- not odd@-1.", "odd, not pad@-2, pad@-3"),
        (BACK + "anchor 2. early :- near@1, G.", "early => ahead"),
        ("input s : dna.", "C => Y, not R"),
        (WORDS, 'w matches "^[A-Z]" => w matches "^\\\\w", not w matches "^[a-z]"'),
        (WORDS, 'w = "Ring" => w matches "(?=R)", w matches "ing$"'),
        (WORDS, 'w matches "\\\\Athe\\\\Z" => w = "the"'),
        (NUMBERS, "mean(k in -3..0: x@k) > 100 => max(k in -3..0: x@k) > 100"),
        (NUMBERS, "x > 0 => x >= 0.01"),
        (NUMBERS, "x > 0 or x <= 0 or missing(x)"),
        (NUMBERS, "x / x@-1 > 2, x@-1 > 0 => x > x@-1"),
    ],
)
def test_true_properties_are_proved(theory, body):
    assert decide(claim(theory, body)).status == "proved"


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("theory", "body", "length"),
    [
        (FLAGSHIP, "helix or sheet or coil", 4),
        (ON, "seen => on", 2),
        (BACK, "ahead => near", 2),
        (PROTEIN, "not pad@-1", 1),
        (PROTEIN, "pad@7", 8),
        (PROTEIN + "p :- p(input). initially p.", "p@-1", 1),
        (PROTEIN, "{" + ", ".join("ABCDEFGHIJKLMNOPQRSTUVWXYZ") + "}", 1),
        (PROTEIN, 'not motif("WCHMKYDERFNQ")', 12),
        (PROTEIN, "not since(C: count) >= 45", 46),
        (PROTEIN, "not run(A: count) >= 42", 42),
        (PROTEIN + "even :- not even@1.", "not (even, pad@-1, not pad@5)", 7),
        (counter(6), "not (b0, b1, b2, b3, b4, b5)", 63),
        (PROTEIN + "anchor 3.", "not C@2", 5),
        (PROTEIN + "anchor 3.", "A", 3),
        ("input s : dna.", "Y => C or T", 1),
        (WORDS, 'w matches "^[A-Z]", w matches "ing$" => w = "Aing"', 1),
        (WORDS, 'w matches "^the$" => w = "the"', 1),
        (WORDS, 'w matches "^\\\\d" => w matches "^[0-9]"', 1),
        (WORDS, "not missing(w)", 1),
        (NUMBERS, "x > 0 or x <= 0", 1),
        (NUMBERS, "x - x@-5 > 100 => x@-1 != 7.31", 6),
    ],
)
def test_false_properties_get_a_shortest_counterexample(theory, body, length):
    verdict = decide(claim(theory, body))
    assert verdict.status == "refuted"
    assert verdict.is_shortest
    assert len(verdict.counterexample.record) == length


def test_a_search_that_finds_nothing_is_no_proof():
    bits = ", ".join(f"b{bit}" for bit in range(20))
    verdict = decide(claim(counter(20), f"not ({bits})"), timeout=1.5)
    assert verdict.status == "unknown"


def test_a_pattern_that_is_not_regular_proves_nothing_false():
    body = 'not w matches "^(?=.{7}$)(ab)c\\\\1\\\\1"'
    assert decide(claim(WORDS, body), timeout=0.5).status != "proved"


def test_a_counterexample_that_the_reference_engine_denies_is_never_shown(monkeypatch):
    monkeypatch.setattr(proving, "_SAMPLES", 0)
    monkeypatch.setattr(Formulas, "require", lambda *_: None)
    with pytest.raises(AssertionError, match="reference engine"):
        decide(claim(ON, "on => seen"))


def test_the_oracle_notices_a_false_proof(monkeypatch):
    monkeypatch.setattr(Formulas, "solve", lambda *_: False)
    with pytest.raises(AssertionError):
        check(claim(ON, "seen => on"), 5)


@settings(max_examples=18)
@given(theories(max_layers=2), st.randoms(use_true_random=True))
def test_verdicts_agree_with_every_short_record(theory, random):
    check(claim_of(with_property(theory, random)), timeout=1)


def test_counterexamples_are_plain():
    verdict = decide(claim(NUMBERS, "x < 12.34"))
    assert [text_of(cell) for (cell,) in verdict.counterexample.record] == ["20"]


def test_a_premise_that_can_never_hold_is_named():
    program = rulelang.parse(PROTEIN + 'property "p": A, C => G.').program
    outcome = prove_property(program, program.properties[0])
    assert outcome.status == "proved"
    assert "vacuous" in outcome.remark


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("p :- A. p :- C.", []),
        ("p :- A, C. p :- G.", [("p :- A, C.", "dead")]),
        ("p :- A, C@1. p :- A.", [("p :- A, C@1.", "redundant")]),
        ("p :- A@0. p :- A.", [("p :- A.", "redundant")]),
        ("p :- A. p :- C. p :- {A, C}, G@1.", [("p :- {A, C}, G@1.", "redundant")]),
        ("p :- p@-1.", [("p :- p@-1.", "dead")]),
        ("a :- b. b :- X. b :- a.", [("b :- a.", "redundant")]),
        ('p :- motif("WCHMKYDERFNQ"), since(G: count) = 30. anchor 2.', []),
        (ON[len(PROTEIN) :] + "p :- on@-1, G, not seen.", [("p :- on@-1, G, not seen.", "dead")]),
    ],
)
def test_dead_and_redundant_rules(rules, expected):
    found = idle_rules(rulelang.parse(PROTEIN + rules).program)
    assert [(rule.text, status) for rule, status in found] == expected


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_an_interrupt_stops_the_solver():
    cubes = "x * x * x + x@1 * x@1 * x@1 != x@2 * x@2 * x@2"
    fermat = claim(NUMBERS, f"x > 0, x@1 > 0, x@2 > 0 => {cubes}")
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.4, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            decide(fermat)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, usual)


def test_a_counterexample_too_dear_to_replay_is_not_shown(monkeypatch):
    monkeypatch.setattr(proving, "_REPLAY_SPEED", 1e-3)
    program = rulelang.parse(PROTEIN + 'property "p": not (A, A@1).').program
    outcome = prove_property(program, program.properties[0])
    assert outcome.status == "unknown"
    assert "a record of 2 positions seems to break it" in str(outcome)


def test_drawing_records_stops_at_the_deadline():
    broken = claim(PROTEIN, "A")
    assert len(Planter(broken.program).against(broken.holds, 10, deadline=0)) == 1


def test_a_claim_on_a_wide_window_is_not_left_to_the_reference_engine(monkeypatch):
    wide = claim(PROTEIN + "class a = A. a :- A.", "count(k in 0..500: A@k) < 400")
    monkeypatch.delattr(ReferenceEngine, "run")
    assert wide.failures([(("A",),) * 5000]) == {0: 0}
