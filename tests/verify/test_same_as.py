import pytest
from exhaustive import check, every_record
from generated import theories
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.verify.comparing import Sameness
from rulelang.verify.mutate.mutants import mutants_of
from rulelang.verify.records import batch_of
from rulelang.verify.solve.questions import prove_same

PROTEIN = "input s : protein. "
CLASSES = PROTEIN + "class a = A. class b = B. "


def compared(ours, theirs):
    programs = (rulelang.parse(text).program for text in (ours, theirs))
    return prove_same(*programs, ("ours", "theirs"))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (CLASSES + "a :- {C, D}.", CLASSES + "a :- C. a :- D."),
        (CLASSES + "a :- C.", "input residue : protein. class y = B. class x = A. x :- C."),
        (
            CLASSES + "on :- C or (on@-1, not P). a :- on@-3, G.",
            CLASSES + "off :- not C, (P or off(input)). initially off. "
            "a :- not off@-3, not pad@-3, G.",
        ),
        (
            CLASSES + "seen :- C or seen@-1. a :- seen@-1, G.",
            CLASSES + "late :- C@-1 or late@-1. a :- late, G.",
        ),
        (
            CLASSES + "ahead :- C or ahead@1. a :- ahead, G.",
            CLASSES + "a :- G, until(C: count) > 0.",
        ),
        (
            CLASSES + "m :- {A, C}. a :- run(m: count) >= 18.",
            CLASSES + "a :- run(A or C: count) > 17.",
        ),
        (
            CLASSES + "odd :- (odd@-1) + C = 1. a :- odd, G.",
            CLASSES + "x :- (x@-1) + C = 1. y :- (y@-1) + (C, x@-1) = 1. "
            "a :- G, ((x, y) or (x, not y)).",
        ),
        ("input x : number. value v = x / 2 + x / 2.", "input x : number. value v = x."),
    ],
)
def test_the_same(ours, theirs):
    assert compared(ours, theirs).status == "proved"


@pytest.mark.parametrize(
    ("ours", "theirs", "length"),
    [
        (CLASSES + "a :- C.", CLASSES + "a :- C. b :- D.", 1),
        (CLASSES + "a :- C.", PROTEIN + "class a = H. class b = B. a :- C.", 1),
        (CLASSES + "a :- C.", CLASSES + "class c. default b. a :- C. c :- C, C@1.", 2),
        (CLASSES + "a :- a(input), not P.", CLASSES + "a :- a(input), not P. initially a.", 1),
        (CLASSES + "a :- run(A: count) > 41.", CLASSES + "a :- run(A: count) > 42.", 42),
        (CLASSES + "anchor 2. a :- C@-1.", CLASSES + "anchor 2. a :- C@-1, not C@1.", 3),
        (CLASSES + "a :- C.", CLASSES + "input x : number. a :- C, not x = 5.", 1),
        (PROTEIN + "p :- C.", PROTEIN + "p :- C, not pad@1.", 1),
    ],
)
def test_different(ours, theirs, length):
    outcome = compared(ours, theirs)
    assert (outcome.status, len(outcome.counterexample.record)) == ("refuted", length)
    assert any(" in theirs" in line for line in outcome.details)


def test_values_differ_where_one_is_missing():
    outcome = compared("input x : number. value v = x / x.", "input x : number. value v = 1.")
    assert "v in ours    missing at that position" in outcome.details


@pytest.mark.parametrize(
    ("theirs", "cause"),
    [
        ("input s : dna. class a. class b.", "declare `s` unalike"),
        (CLASSES + "anchor 3.", "anchors are none and 3"),
        (PROTEIN + "a :- C.", "only one of them has classes"),
    ],
)
def test_theories_that_cannot_be_compared(theirs, cause):
    with pytest.raises(rulelang.RulelangError, match=cause):
        compared(CLASSES, theirs)


def test_the_papers_text_is_the_flagship(public_data):
    paper = public_data.parent / "papers" / "chou-fasman-theory.txt"
    if not paper.exists():
        pytest.skip("the paper is not beside the data")
    text, flagship = paper.read_text(), rulelang.load("chou_fasman")
    header = ("input ", "class ", "default ", "initially ", "strength ")
    lines = [line for line in flagship.text.splitlines() if line.startswith(header)]
    lines.append(text[text.index("helix-former(E)") : text.index("-----\n[*]")])
    lines.append(text[text.index("/* As formulated") : text.rindex("Table 3.  Results")])
    assert compared("\n".join(lines), flagship.text).status == "proved"


@settings(max_examples=10)
@given(theories(max_layers=2), st.data())
def test_a_mutant_is_the_same_only_if_it_predicts_the_same(theory, data):
    mutant = data.draw(st.sampled_from(mutants_of(theory))).applied(theory)
    assume(mutant)
    claim = Sameness(theory.program, mutant.program).claim
    verdict, _ = check(claim, timeout=1)
    example = verdict.counterexample
    records = [example.record] if example else every_record(theory.program, 200)
    batch, names = (
        batch_of(records, theory.program.inputs),
        [c.name for c in theory.program.classes],
    )
    ours, theirs = (each.predict(batch, show=names) for each in (theory, mutant))
    same = all((ours[name] == theirs[name]).all() for name in names)
    same &= (ours.codes == theirs.codes).all()
    assert verdict.status != ("refuted" if same else "proved")
