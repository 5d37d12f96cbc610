"""A theory inside another program: threads, pickles and scikit-learn."""

import multiprocessing
import pickle
import random
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest

import rulelang

EXAMPLES = Path(__file__).parents[2] / "examples"


def chains(seed, count=30):
    rng = random.Random(seed)
    return [
        "".join(rng.choices("ACDEFGHIKLMNPQRSTVWY", k=rng.randint(1, 150))) for _ in range(count)
    ]


@pytest.fixture
def hasty_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("engine", ["auto", "native"])
def test_threads_share_a_theory_from_its_first_call(engine, hasty_switching):
    shows = [(), ("init-helix",), ("cont-sheet", "helix")]
    jobs = [(chains(seed, 10), shows[seed % 3]) for seed in range(6)]

    def answer(theory, job, engine):
        result = theory.predict(job[0], show=job[1], engine=engine)
        return result.labels, [result[name].tolist() for name in job[1]]

    expected = [answer(rulelang.load("chou_fasman"), job, "reference") for job in jobs]
    shared, together = rulelang.load("chou_fasman"), Barrier(len(jobs))

    def work(job):
        together.wait()
        return [answer(shared, job, engine) for _ in range(20)]

    with ThreadPoolExecutor(len(jobs)) as pool:
        assert list(pool.map(work, jobs)) == [[each] * 20 for each in expected]


def test_threads_parse_at_once(hasty_switching):
    def work(n):
        theory = rulelang.parse(f"input x : number. high :- x > {n}.")
        return int(theory.predict({"x": range(40)})["high"].sum())

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(30))) == [39 - n for n in range(30)]


def test_a_pickle_keeps_includes_and_consts_without_the_files(tmp_path):
    (part := tmp_path / "part.rules").write_text("input x : number. const limit = 1.")
    (main := tmp_path / "main.rules").write_text('include "part.rules". high :- x > limit.')
    theory = rulelang.load(main, consts={"limit": "2.5"})
    theory.predict([1], engine="native")
    saved = pickle.dumps(theory)
    part.unlink(), main.unlink()
    assert pickle.loads(saved).predict([2, 3])["high"].tolist() == [False, True]


def test_a_theory_and_its_results_cross_between_processes():
    theory, data = rulelang.load("chou_fasman"), chains(0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(theory.predict, data).result().labels == theory.predict(data).labels
        with pytest.raises(rulelang.TheoryError, match="no rule defines `q`"):
            pool.submit(rulelang.parse, "input x : dna. p :- q.").result()


@pytest.fixture
def selection():
    return pytest.importorskip("sklearn.model_selection")


@pytest.fixture
def classifier(selection):
    from rulelang.estimator import RuleClassifier

    return RuleClassifier


@pytest.fixture
def office():
    table = pytest.importorskip("pandas").read_csv(EXAMPLES / "office.csv")
    return table.drop(columns="occupied"), table["occupied"]


def test_rows_are_folded_in_blocks(selection, classifier, office):
    X, y = office
    theory = rulelang.load("lamps")
    expected = [
        np.mean(1 - theory.predict(X[at : at + 12]).codes == y[at : at + 12]) for at in (0, 12, 24)
    ]
    assert min(expected) < 1
    for scoring in (None, "accuracy"):
        scores = selection.cross_val_score(classifier(theory), X, y, cv=3, scoring=scoring)
        assert scores.tolist() == pytest.approx(expected)


def test_a_grid_search_finds_the_consts(selection, classifier, office):
    grid = {"consts__lamps-on": [100, 385, 600], "consts__lamps-off": [0, 290]}
    search = selection.GridSearchCV(classifier("lamps"), grid, cv=2).fit(*office)
    assert search.best_params_ == {"consts__lamps-on": 385, "consts__lamps-off": 290}
    assert search.predict(office[0]).tolist() == office[1].tolist()
    assert pickle.loads(pickle.dumps(search)).score(*office) == 1


@pytest.mark.parametrize("kind", [int, float, bool, str])
def test_labels_come_back_as_they_were_given(kind, classifier):
    fitted = classifier("lamps").fit(np.array([[0], [10]]), np.array([0, 0]).astype(kind))
    assert fitted.predict(np.array([[0], [500]])).tolist() == [kind(0), kind(1)]
    assert fitted.classes_.tolist() == [kind(0), kind(1)]


def test_a_group_column_parts_the_records(classifier):
    X = {"room": ["a", "a", "b"], "light": [500, 300, 300]}
    assert classifier("lamps", group="room").fit(X, [1, 1, 0]).predict(X).tolist() == [1, 1, 0]


def test_sequences_are_scored_by_position(selection, classifier):
    X, y = ["AAAAGS", "GG", "AAAAGS", "GGG"], ["HHHHCE", "C?", "GGGG__", "HCC"]
    for labels in (y, list(map(list, y))):
        scores = selection.cross_val_score(classifier("chou_fasman"), X, labels, cv=2)
        assert scores.tolist() == pytest.approx([6 / 7, 8 / 9])
    assert classifier("chou_fasman").fit(X, y).predict(X[:2]).tolist() == ["HHHHCC", "CC"]


def test_refining_learns_what_the_rules_lack(selection, classifier):
    theory = rulelang.parse("input b : dna. anchor 2. class yes. class no. default no. yes :- A.")
    rng = random.Random(0)
    X = ["".join(rng.choices("ACGT", k=4)) for _ in range(1000)]
    y = np.array(["yes" if record[1] in "AC" else "no" for record in X])
    search = selection.GridSearchCV(
        classifier(theory, members=1), {"refine": [False, True]}, cv=2
    ).fit(X, y)
    assert search.best_params_ == {"refine": True} and search.best_score_ > 0.9
    assert (search.classes_[search.predict_proba(X).argmax(axis=1)] == search.predict(X)).all()
    assert not hasattr(classifier(theory), "predict_proba")


def test_rows_can_be_ranked(classifier, office):
    from sklearn.metrics import get_scorer

    fitted = classifier("lamps", refine=True, members=1, epochs=1).fit(*office)
    assert get_scorer("roc_auc")(fitted, *office) > 0.9


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (["AAA", "GG"], ["HHH"], "y has 1 labels, but X has 2 records"),
        (["AAA", "GG"], ["HHH", "CCC"], "2 symbols but 3 labels"),
        (["AAA", "GG"], [["H"], ["C", "C"]], "3 symbols but 1 label"),
        (["AAA", "GG"], ["HHH", "CZ"], "`Z` is in no class"),
    ],
)
def test_labels_that_do_not_fit_are_refused(X, y, message, classifier):
    with pytest.raises(rulelang.DataError, match=message):
        classifier("chou_fasman").fit(X, y)


def graded(labels):
    """A theory with these labels for low, middle and high, and rows that it labels rightly."""
    classes = "class low = {}. class mid = {}. class top = {}.".format(*labels)
    theory = rulelang.parse(f"input x : number. {classes} low :- x < 1. mid :- x < 2. top.")
    grades = np.arange(60) % 3
    return theory, grades[:, None] + 0.5, np.array(labels)[grades]


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], [10, -1, 2], ["A", "B", "C"]])
def test_rules_can_vote(labels, classifier):
    from sklearn.ensemble import VotingClassifier

    theory, X, y = graded(labels)
    assert VotingClassifier([("rules", classifier(theory))]).fit(X, y).score(X, y) == 1


def test_labels_whose_order_is_in_doubt_must_be_given(classifier):
    from sklearn.ensemble import VotingClassifier

    theory, X, y = graded(["Z", "A", "M"])
    with pytest.raises(rulelang.DataError, match="labels="):
        VotingClassifier([("rules", classifier(theory))]).fit(X, y)
    assert VotingClassifier([("rules", classifier(theory, labels=y))]).fit(X, y).score(X, y) == 1
    with pytest.raises(rulelang.DataError, match="in no class"):
        classifier(theory).fit(X, np.arange(60) % 3)


def test_probabilities_are_cross_validated_on_labels_from_1(selection, classifier):
    theory, X, y = graded([1, 2, 3])
    refined = classifier(theory, refine=True, members=1, epochs=1)
    chances = selection.cross_val_predict(refined, X, y, cv=2, method="predict_proba")
    assert (chances.argmax(axis=1) + 1 == y).all()


def test_a_roc_curve_can_be_drawn(classifier, office):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    from sklearn.metrics import RocCurveDisplay

    fitted = classifier("lamps", refine=True, members=1, epochs=1).fit(*office)
    assert RocCurveDisplay.from_estimator(fitted, *office, ax=figure.subplots()).roc_auc > 0.9


def test_a_classifiers_rows_stay_in_blocks_inside_a_pipeline_and_a_search(selection, classifier):
    from sklearn.base import is_classifier
    from sklearn.pipeline import make_pipeline

    theory, X, y = graded([1, 2, 3])
    order = np.argsort(y)
    pipeline = make_pipeline(classifier(theory))
    assert is_classifier(pipeline)
    for each in (pipeline, selection.GridSearchCV(pipeline, {}, cv=2)):
        found = selection.cross_validate(each, X[order], y[order], cv=2, return_indices=True)
        assert found["indices"]["test"][0].tolist() == list(range(30))


def test_given_labels_are_not_taken_for_their_own_numbers(classifier):
    theory, X, y = graded([1, 2, 3])
    assert classifier(theory, labels=[1, 2, 3]).fit(X[y < 3], y[y < 3]).score(X, y) == 1
