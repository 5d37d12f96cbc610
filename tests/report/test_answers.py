"""The answers that the page is drawn from, held to the scores and to `explain`."""

from pathlib import Path

import numpy as np
import pytest

import rulelang
from rulelang.errors import RulelangError
from rulelang.report.answers import Answers
from rulelang.report.page_study import PageStudy

EXAMPLES = Path(__file__).parents[2] / "examples"
FLAGSHIP = rulelang.load("chou_fasman")


def answers_of(theory, data, earlier=None, **options):
    return Answers(
        PageStudy(theory, rulelang.read(data, theory=theory, **options), earlier=earlier)
    )


def sizes(answers, key):
    return [stop - start for _, start, stop in answers.place_sets.places(key).tolist()]


def test_the_places_of_cells_and_rules_add_up_to_their_counts():
    answers = answers_of(FLAGSHIP, EXAMPLES / "segments_test.csv")
    score = answers.study.score
    for (row, column), count in np.ndenumerate(score.confusion):
        assert sum(sizes(answers, f"cell:{score.names[row]}:{score.names[column]}")) == count
    assert sum(sizes(answers, "wrong")) == score.positions - score.correct
    for key, each in answers.place_sets.rules.items():
        assert sum(sizes(answers, key)) == each.fires
        assert sum(sizes(answers, f"{key}:wrong")) == each.labelled - each.right


def test_the_missed_and_the_false_are_those_that_the_score_counts():
    random = np.random.default_rng(0)
    theory = rulelang.parse(
        "input at : time(gap 3s). input x : number. class hot = 1. class fine = 0. hot :- x > 6."
    )
    log = {
        "at": random.choice([1, 1, 1, 5], 400).cumsum(),
        "x": random.integers(0, 10, 400),
        "label": random.choice(["0", "0", "1", "?"], 100).repeat(4),
    }
    events = (answers := answers_of(theory, log)).study.score.events["hot"]
    assert len(sizes(answers, "missed:event:hot")) == events.events - events.found > 0
    assert len(sizes(answers, "false:alarm:hot")) == events.false_episodes > 0
    theory = rulelang.parse(
        'input w : symbol. class b = B-X. class i = I-X. class o = O. b :- w = "aa".'
    )
    text = {
        "w": random.choice(["aa", "bb"], 200),
        "label": random.choice(["B-X", "I-X", "O", "?"], 200),
    }
    spans = (answers := answers_of(theory, text)).study.score.spans
    assert len(sizes(answers, "missed:span:X")) == spans.observed - spans.correct > 0
    assert len(sizes(answers, "false:span:X")) == spans.predicted - spans.correct > 0


def test_features_are_found_on_both_strands_with_no_labels():
    theory = rulelang.parse('input b : dna. strands both. feature box = motif("TATAA").')
    tile = Answers(PageStudy(theory, "GTATAAGGTTATACC")).labels(0, 0, 0)
    assert [[*span[:2], span[4]] for span in tile["spans"]["predicted"]] == [[1, 6, 0], [8, 13, 1]]


def test_a_theory_of_features_alone_has_figures_that_move(tmp_path):
    (record := tmp_path / "r.fa").write_text(">r\nGTATAAGGTATACC\n")
    (known := tmp_path / "r.bed").write_text("r\t1\t6\tbox\n")
    loose, strict = (
        rulelang.parse(f'input b : dna. feature box = motif("{m}").') for m in ("TATAN", "TATAA")
    )
    old = answers_of(loose, record, labels=known)
    new = answers_of(strict, record, old.study.as_earlier("before"), labels=known)
    assert old.places("false:feature:box", 0)["places"] == [[0, 8, 13]]
    assert new.overview["figures"] == [["box F1, both ends", "100.0%", "+33.3%"]]


def test_bins_lose_no_peak_and_no_short_alarm():
    theory = rulelang.parse("input x : number. class hot = 1. class fine = 0. hot :- x > 6.")
    values = np.zeros(40_000)
    values[[12_345, 12_346, 39_999]] = 9, -2, np.nan
    answers = answers_of(theory, {"x": values})
    labels, (numbers,) = answers.labels(0, 3, 0), answers.curves(0, 3, 0)["numbers"]
    (codes, shares), (least, greatest) = labels["predicted"], numbers
    assert (codes.index("0"), codes.count("0"), shares[192]) == (12_345 // 64, 1, "1")
    assert (least[192], greatest[192], least[-1], len(least)) == (-2, 9, 0, 625)
    assert answers.labels(0, 0, 19)["inputs"][0][0][-1] is None


def test_labels_are_compared_by_name_when_the_classes_are_reordered():
    data = {"sequence": ["AAGG"], "label": ["HCHC"]}
    old = answers_of(rulelang.parse("input r : protein. class h = H. class c = C. h :- A."), data)
    theory = rulelang.parse("input r : protein. class c = C. class h = H. h :- pad@-1 or pad@1.")
    new = answers_of(theory, data, old.study.as_earlier("before"))
    assert new.places("mended", 0)["places"] == [[0, 1, 2]]
    assert new.places("broken", 0)["places"] == [[0, 3, 4]]


def test_a_kept_prover_explains_as_a_new_one_does():
    sequence = "GGAAAASSSSSSGSVVVTK"
    answers = Answers(PageStudy(FLAGSHIP, sequence))
    for at in np.random.default_rng(0).permutation(len(sequence)).tolist():
        told = [step.says for step in FLAGSHIP.explain(sequence, 1, at + 1).walk()]
        assert [row[0] for row in answers.why(0, at, "label")["rows"]] == told


@pytest.mark.parametrize(
    "question",
    [
        *(None, [], [[]], ["to"], ["words", 1], ["why", 0, 0], ["why", 0, 0, "x"]),
        *(["why", 1, 0, "label"], ["why", 0, 4, "label"], ["why", -1, 0, "label"]),
        *(["labels", 0, 10**9, 0], ["curves", 0, 0, 1], ["labels", 0.0, 0, 0]),
    ],
    ids=str,
)
def test_a_bad_question_is_refused(question):
    with pytest.raises(RulelangError):
        Answers(PageStudy(FLAGSHIP, "AAAA")).to(question)
