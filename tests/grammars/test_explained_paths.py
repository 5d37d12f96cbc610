"""Explanations and diagrams of grammars, against trying every path."""

import json
import re
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from every_path import CLASSES, PARTS
from test_every_path import SEEDS, case

import rulelang
from rulelang.engines.paths import tracing
from rulelang.explain import explain, grammar_diagram
from rulelang.explain.mapped_theory import mapped_theory
from rulelang.learning.network.influence import Influence

ROUNDING = Fraction(1, 10**7)
"""Thirds are earned to nine places."""
HEAD = "input s : {A, B, C}. class x = X. class y = Y.\n"


def step(found, kind):
    return next(each for each in found.walk() if each.kind == kind)


def assert_adds_up(found):
    for each in found.walk():
        if each.kind in ("path", "phrase") and each.because:
            assert sum(below.value for below in each.because) == each.value


@pytest.mark.parametrize("seed", SEEDS)
def test_the_path_and_its_rival_are_the_best_of_their_kinds(seed, monkeypatch):
    monkeypatch.setattr(tracing, "STRETCH", 2 + seed % 5)
    _, theory, records, every = case(seed, ("best", "likeliest")[seed % 2])
    engine = "native" if seed % 8 < 2 else "reference"
    result = theory.predict(records, show=["record-score"], engine="reference")
    scores = result.shown["record-score"].tolist()
    for number, (record, paths) in enumerate(zip(records, every, strict=True)):
        at, labels = seed % len(record), result.labels[number]
        found = theory.explain(record, position=at + 1, engine=engine)
        json.loads(found.to_json())
        if not paths:
            assert step(found, "dead end").details["last"] <= len(record)
            continue
        assert_adds_up(found)
        score = step(found, "path").value
        assert score == scores[result.offsets[number]]
        details = found.steps[0].details
        assert details["label"] == CLASSES[PARTS[details["part"]]] == labels[at]
        assert [each.text for each in found.walk() if each.details.get("here")][-1] == details[
            "part"
        ]
        is_x1 = details["part"] == "x1"
        asked = theory.explain(record, position=at + 1, why="x1", engine=engine)
        assert asked.steps[0].holds == is_x1
        for explained, rivals in (
            (found, [p.score for p in paths if p.labels[at] != labels[at]]),
            (asked, [p.score for p in paths if (p.parts[at] == "x1") != is_x1]),
        ):
            rival = step(explained, "rival")
            if rivals:
                assert abs(rival.value - max(rivals)) < ROUNDING
                assert rival.details["margin"] == score - rival.value
            else:
                assert rival.details["margin"] is None


@pytest.mark.parametrize("seed", SEEDS)
def test_every_generated_grammar_is_drawn_with_its_parts(seed):
    _, theory, _, _ = case(seed, "best")
    drawn = grammar_diagram.drawing(mapped_theory(theory))
    assert {end for arrow in drawn.arrows for end in arrow[:2]} == set(drawn.boxes)
    words = set(re.findall(r"\w+", " ".join(b.lines[0] for b in drawn.boxes.values() if b.lines)))
    # A counted repeat of a phrase that may be empty is one box, which hides its parts.
    assert words & {"p", "q"} or words >= set(theory.program.grammar.automaton.parts)


def test_a_counted_repeat_is_one_box_and_edges_show_what_they_earn():
    theory = rulelang.parse(
        HEAD + 'const n = 20. record --> x{3..n: -1}, earn(-2), (x, y){2..9}, earn(s = "A").'
    )
    drawn = grammar_diagram.drawing(mapped_theory(theory))
    boxes = sorted(box.lines[0] for box in drawn.boxes.values() if box.lines)
    assert boxes == ["end", "start", "x", "x{3..n: -1}", "y"]
    captions = {each for *_, earns in drawn.arrows for each in earns}
    assert {"-2", "after {2..9} times"} < captions
    assert grammar_diagram.mermaid(drawn).count("-->") == len(drawn.arrows)


@pytest.mark.parametrize(
    ("rules", "record", "says", "barred"),
    [
        (
            "record --> x+, y. x :- A. y :- B.",
            "AACA",
            "ends at 2, in x: only x or y could come at 3",
            2,
        ),
        ("record --> x+. x :- A.", "B", "no path starts: only x could come at 1", 1),
        ("record --> x, y{4}.", "AA", "too soon, by at least 3 positions; next would come y", 0),
        ("record --> x, y.", "AAA", "ends at 2, in y: the grammar lets nothing follow", 0),
    ],
)
def test_where_the_last_path_ended(rules, record, says, barred):
    end = step(rulelang.parse(HEAD + rules).explain(record, position=1), "dead end")
    assert says in end.says
    assert [each.holds for each in end.because] == [False] * barred


def test_likeliest_labels_may_score_less_than_their_rival():
    rules = "decode likeliest. part a, b : y. record --> x | a | b. strength x = 0.5."
    rival = step(rulelang.parse(HEAD + rules).explain("A", position=1), "rival")
    assert rival.details["margin"] == Fraction(-1, 2)
    assert "0.5 more" in rival.says


def test_an_earn_counts_with_the_phrase_that_it_is_written_in():
    rules = "record --> p, earn(100), q. p --> x, earn(1). q --> earn(10), y."
    path = step(rulelang.parse(HEAD + rules).explain("AA", position=1), "path")
    assert [(each.text, each.value) for each in path.because] == [
        ("p", 1),
        ("earn(100)", 100),
        ("q", 10),
    ]


def test_a_long_record_has_a_short_explanation():
    rules = "record --> (x+, p)*, x+. p --> y{2}, earn(-1). strength y = 3 * B - 1."
    found = rulelang.parse(HEAD + rules).explain("AAABB" * 20_000 + "A", position=50_004)
    assert_adds_up(found)
    assert step(found, "path").value == 3 * 20_000
    assert len(found.text().splitlines()) < 30


def test_a_proof_says_where_the_path_is():
    theory = rulelang.parse(HEAD + "record --> x, p. p --> y+. starts :- label = p, label@-1 != p.")
    found = theory.explain("AAA", position=2, why="starts")
    assert "label = p: at 2 the path is in p 2-3 > y 2-3" in found.text()


def test_a_model_s_own_labels_are_listed_and_not_its_theory_s():
    rules = HEAD + "record --> x+, y+. x :- not C. strength x = "
    written, trained = rulelang.parse(rules + "1."), rulelang.parse(rules + "-1.")
    weighed = Influence(np.array([0.2, 0.8]), 1, 0, 0.0, [], [])
    model = SimpleNamespace(
        name="m",
        program=written.program,
        theory=written,
        training={"hard_rules": True},
        predict=trained.predict,
        influence=lambda *_: weighed,
    )
    text = explain(model, "AAA", position=2).text()
    assert "the model's labels: x 1, y 2-3" in text and "the path scores" not in text
    assert "no path starts" in explain(model, "CA", position=2).text()
