"""Rules that cannot mean what they seem to. Each marks its span between `<<` and `>>`."""

import pickle

import numpy as np
import pytest
from generated import batches, theories
from hypothesis import given, settings
from hypothesis import strategies as st

import rulelang
from rulelang.analysis.possible import Possibilities
from rulelang.source import Source
from rulelang.syntax.formatter import formatted

PROTEIN = "input s : protein. input x : number. input y : number.\n"
LOG = "input temp : number. input mode : symbol.\n"
NUMBERS = "input max-temp : number.\n"

ERRORS = [
    (LOG + "hot :- <<Temp>> > 20.", "did you mean `temp`?"),
    (LOG + "cold :- <<Temp>>@-1 < 20.", "did you mean `temp`?"),
    (LOG + "hot :- 20 =< <<T>>.", "not a variable"),
    (LOG + "const n = 1. value v = n * (<<Temp>> = 7).", "not a variable"),
    (LOG + "hot :- T is temp <<+>> 1.", "rules have no variables"),
    (LOG + "hot :- reading(<<_>>, 3).", "rules have no variables"),
    (PROTEIN + "p :- <<X>> > 20.", "did you mean `x`?"),
    (PROTEIN + "const limit = 2. p :- x > <<Limit>>.", "did you mean `limit`?"),
    (NUMBERS + "p :- <<MaxTemp>> > 2.", "did you mean `max-temp`?"),
    (NUMBERS + "p :- <<T>> > 2.", "rules have no variables"),
]

WARNINGS = [
    (LOG + "p :- <<Temp>> > 0.5.", "did you mean `temp`?"),
    (LOG + "p :- temp > <<Limit>>.", "not a variable"),
    (LOG + "p :- <<T>> = temp.", "not a variable"),
    (LOG + "p :- mode = <<Mode>>.", 'write `"Mode"`'),
    (LOG + "p :- <<Temp>> - temp@-1 > 3.", "not a variable"),
    (LOG + "p :- mean(k in 0..3: <<Temp>>@k) > 20.", "not a variable"),
    (LOG + "p :- abs(<<Temp>>) > 20.", "not a variable"),
    (PROTEIN + "p :- <<5 of (A, C@1, D@2, E@3)>>.", "only 4 conditions"),
    (PROTEIN + "p :- C, <<count(k in 1..4: A@k) > 4>>.", "between 0 and 4"),
    (PROTEIN + "p :- <<mean(k in 1..4: A@k) > 50>>.", "never hold"),
    (PROTEIN + "value v = A + C@1. p :- D or <<v >= 3>>.", "between 0 and 2"),
    (PROTEIN + "table t = {A: 1.5}. p :- <<t(s) > 1.5>>.", "between 0 and 1.5"),
    (PROTEIN + "p :- <<A + C@1 = 0.5>>.", "never hold"),
    (PROTEIN + "p :- <<A, C>>.", "rule each other out"),
    (PROTEIN + "p :- <<{A, C}@1, x > 1, (D@1 or E@1)>>.", "rule each other out"),
    (PROTEIN + "p :- <<A, not {A, C}>>.", "rule each other out"),
    (PROTEIN + 'p :- <<motif("AC"), D@1>>.', "rule each other out"),
    (PROTEIN + "p :- <<all(k in 0..1: {A}@k, C@(k + 1))>>.", "rule each other out"),
    (PROTEIN + "p :- <<x > 5, 3 > x>>.", "rule each other out"),
    (PROTEIN + "p :- <<x > 5, not x > 3>>.", "rule each other out"),
    (PROTEIN + "p :- <<x > y, y > x>>.", "rule each other out"),
    (PROTEIN + "p :- <<x > 1, missing(x)>>.", "rule each other out"),
    (PROTEIN + "q :- A. p :- <<q@1, not q@1>>.", "rule each other out"),
    (PROTEIN + "class a. class b. a :- <<label@-1 = a, label@-1 = b>>.", "rule each other out"),
    (PROTEIN + "p :- <<not (s != A or s != C)>>.", "always true"),
    (PROTEIN + 'p :- <<s matches "AC">>.', "one symbol at a time"),
    (PROTEIN + "p :- <<pad>>.", "never hold"),
    (LOG + "p :- <<mode = Idle, mode = Run>>.", "rule each other out"),
    (PROTEIN + "<<p.>> p :- A.", "needs no declaration"),
    (PROTEIN + "class c. c :- A. <<c.>>", "default c."),
    (PROTEIN + "p :- <<A, C@1>> or D.", "no brackets"),
    (PROTEIN + "p :- (A ; /* ( */ <<(C), (D@1)>>).", "no brackets"),
    (PROTEIN + 'property "p": <<A, C@1>> or D => A or D.', "no brackets"),
]

SOUND = [
    PROTEIN + "p :- (A, C@1) or (D, E@1). p :- A, (C@1 or D@1). p :- 2 of (A, C@1 or D@1).",
    PROTEIN + "p :- x > 1, x < 2. p :- x > 0.000001, x < 0.000003. p :- x >= y, y >= x.",
    PROTEIN + "p :- 4 of (A, C@1, D@2, E@3). p :- A + G > 0. p :- A > C@1. p :- A = 1.",
    PROTEIN + "const strict = 0. p :- strict = 1, A.",
    PROTEIN + "p :- any(k in 0..2: A@k, C@1). p :- not A, not C. p :- pad@1.",
    PROTEIN + "p :- not x > 3, not x <= 3.",
    PROTEIN + 'p :- A. property "apart": not (A, C).',
    PROTEIN + "initially p. p :- p(input), not p@-1.",
    PROTEIN + "class c. class d. d. c :- A.",
    PROTEIN + "value v = run(not pad: mean A). value w = A + C. p :- not missing(w).",
    "input b : dna. p :- R, A.",
    LOG + 'p :- mode = Temp. p :- Temp. p :- "Temp" > 0. p :- mode = "Mode".',
    LOG + "value rain = sum(k in 0..6: Rain@k). p :- count(k in 0..2: Temp@k) > Sun + Fog.",
]


def unmarked(marked):
    before, rest = marked.split("<<", 1)
    inside, _, after = rest.rpartition(">>")
    return before + inside + after, (len(before), inside)


@pytest.mark.parametrize(("marked", "words"), ERRORS)
def test_errors(marked, words):
    text, place = unmarked(marked)
    with pytest.raises(rulelang.TheoryError) as raised:
        rulelang.parse(text)
    (error,) = raised.value.diagnostics
    assert words in str(error) and (error.span.start, error.span.text) == place


@pytest.mark.parametrize(("marked", "words"), WARNINGS)
def test_warnings(marked, words):
    text, place = unmarked(marked)
    (warning,) = rulelang.parse(text).warnings
    assert words in str(warning) and (warning.span.start, warning.span.text) == place


@pytest.mark.parametrize("text", SOUND)
def test_no_false_alarm(text):
    assert not rulelang.parse(text).warnings


def test_fmt_adds_the_brackets():
    text = formatted(Source("t", PROTEIN + "p :- A, C@1 or D."))
    assert "(A, C@1) or D" in text and not rulelang.parse(text).warnings


def test_setting_a_const_hides_no_error():
    with pytest.raises(rulelang.TheoryError, match="not a variable"):
        rulelang.parse(LOG + "const n = 1. p :- Temp > 20, temp > n.", consts={"n": 2})


def test_a_stored_theory_with_a_variable_still_loads():
    stored = rulelang.Theory.from_sources([Source("t", LOG + "hot :- Temp > 20.")])
    (warning,) = pickle.loads(pickle.dumps(stored)).warnings
    assert "not a variable" in warning.message


@settings(max_examples=60)
@given(theories(), st.data())
def test_what_is_called_impossible_never_happens(theory, data):
    program, batch = theory.program, data.draw(batches(theory.program))
    never = Possibilities(program.definitions).never
    found = theory.predict(batch, show=list(program.predicates), engine="reference")
    for name in program.predicates:
        for truth in (True, False):
            assert not (
                never(program.definitions[name].body, truth) and np.any(found[name] == truth)
            )
