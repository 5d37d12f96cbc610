from dataclasses import replace

import numpy as np
import pytest
from generated import batches, theories
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from planted_faults import labelled_by, letters, quick_model
from rulelang.extraction.distil.learner import Learner
from rulelang.extraction.distil.means import record_means
from rulelang.extraction.distil.rounding import Rounding
from rulelang.extraction.distil.rule_text import Wording
from rulelang.extraction.distil.student import INSIDE, Student

import rulelang
from rulelang.extraction import editing
from rulelang.extraction.repair.search import Repair
from rulelang.extraction.targets import Targets
from rulelang.learning.network.network import softmax

HEADER = "input s : {A, B, C, D, E, F}.\nclass up = U.\nclass down = D.\ndefault down.\n"
TRUTH = HEADER + (
    "table t = {A: 3, B: 2, C: 0.5, D: -1, E: -2, F: -2.5}.\n"
    "table u = {A: -1, B: 2, C: -2, D: 3, E: 0, F: -2}.\n"
    "up :- sum(k in {-3: 1, -1: -2, 0: 1.5, 2: -1}: t@k) + sum(k in {-2: 2, 1: -1, 3: 1}: u@k) > 0."
)
WRITTEN = HEADER + "\n% A guess.\nup :- {A, B}@0.\nup :- up@-1, C@0.\n"


@pytest.fixture(scope="module")
def task():
    truth = rulelang.parse(TRUTH)
    data, fresh = (labelled_by(truth, letters(100, 50, seed, "ABCDEF")) for seed in (0, 1))
    return quick_model(rulelang.parse(WRITTEN), data, epochs=15), data, fresh


def test_what_no_repair_can_say_is_learned_beside_the_written_rules(task):
    model, data, fresh = task
    extracted = model.extract(data, max_lines=32, on=fresh)
    assert editing.lines(extracted) <= 32 and not extracted.warnings
    assert extracted.report.accuracy["rules"] == extracted.predict(fresh).score().accuracy > 0.9
    assert extracted.changes[0].text.startswith("learned and added")
    assert "% A guess.\n" in extracted.text and "up-by-rule :- " in extracted.text


def test_few_lines_leave_only_learned_rules(task):
    model, data, fresh = task
    extracted = model.extract(data, max_lines=11)
    assert editing.lines(extracted) <= 11
    scores = [each.predict(fresh).score().accuracy for each in (model.theory, extracted)]
    assert scores[1] > scores[0] + 0.05
    with pytest.raises(rulelang.RulelangError, match="fit in 3 lines: allow at least"):
        model.extract(data, max_lines=3)


def student_of(theory, targets, steps, room=40):
    learner = Learner(theory, targets, 0)
    random = np.random.default_rng(0)
    student = Student(learner._signals, learner._shape(room), bool(targets.anchor), 0, random)
    student.train(steps, lambda done: None)
    return learner, student


def random_targets(theory, batch):
    classes = len(theory.program.classes)
    rows = len(batch) if theory.program.anchor else batch.positions
    labels = np.random.default_rng(0).integers(classes, size=rows)
    return Targets(batch, np.eye(classes, dtype=np.float32)[labels], theory.program.anchor)


def test_the_students_gradient_is_right():
    theory = rulelang.parse(WRITTEN)
    targets = random_targets(theory, theory.predict(letters(9, 40, 0, "ABCDEF")).batch)
    _, student = student_of(theory, targets, 0)

    def run():
        student._random = np.random.default_rng(1)
        return student.forward()

    def loss():
        scores, worth = run()
        return -(np.log(softmax(scores.astype(float))) * worth).sum() / scores.shape[1]

    gradient, start = student.backward(*run()), student.weights.copy()
    for layer in student.layers:
        way = gradient * np.isin(student.links[:, 0], layer)
        way /= np.linalg.norm(way)
        losses = []
        for step in (0.01, -0.01):
            student.weights = start + step * way
            losses.append(loss())
        assert (losses[0] - losses[1]) / 0.02 == pytest.approx(gradient @ way, rel=0.02)


MIXED = """\
input word : symbol.
input size : number.
input base : dna.
class a. class b. class c.
default c.
table t = {A: 1, G: -2, pad: 3}.
value heavy = t(base@1) / size.
value rise = size - size@-1.
a :- label@-1 = b, word = "x".
b :- heavy > 0.01, rise > 0 or word matches "^y".
"""


@pytest.mark.parametrize("anchor", ["", "anchor 4."])
def test_the_printed_rules_are_the_student(anchor):
    """On number inputs with gaps, open symbols, short records and the user's own things."""
    theory = rulelang.parse(MIXED.replace("label@-1 = b", "b@-1") + anchor)
    random = np.random.default_rng(0)
    records = [
        {
            "word": random.choice(["x", "y", "yes", "Z z"], n),
            "size": np.where(random.random(n) < 0.1, np.nan, random.normal(300, 20, n).round(1)),
            "base": random.choice(list("ACGTN"), n),
        }
        for n in random.integers(4, 40, 300)
    ]
    targets = random_targets(theory, theory.predict(records).batch)
    learner, student = student_of(theory, targets, 100, room=60)
    wording = Wording(student, Rounding(student, 0), "abc", learner._taken, learner._aliases)
    printed = learner._with(wording.text(brief=False))

    # The student reports each row's worth, so numbering the rows there tells which it ran on.
    signals, agreed = student.signals, []
    signals.worth[signals.at, 0] = np.arange(1, len(signals.at) + 1)
    codes = printed.predict(targets.batch).codes
    for _ in range(8):
        scores, worth = student.forward()
        rows = worth[0].astype(int)
        agreed += list((scores.argmax(axis=0) == codes[rows - 1])[rows > 0])
    assert len(set(codes)) == 3 and (student.links[:, 1] == INSIDE).any()
    assert np.mean(agreed) > 0.93


def test_learned_rules_may_stand_beside_rules_that_read_the_label():
    theory, random = rulelang.parse(MIXED), np.random.default_rng(0)
    record = {"word": random.choice(["x", "y"], 400), "size": random.normal(9, 2, 400).round(1)}
    batch = theory.predict({**record, "base": random.choice(list("ACGT"), 400)}).batch
    learner, student = student_of(theory, random_targets(theory, batch), 30)
    printed, _ = learner._fitted(student, 40)
    assert 'a-by-rule :- label@-1 = b, word = "x".' in printed.text


def test_readings_that_were_never_looked_ahead_in_stay_so():
    theory = rulelang.parse("input x : number. class a. class b. default b. a :- x > x@-1.")
    batch = theory.predict({"x": np.random.default_rng(0).normal(size=500).round(2)}).batch
    learner, student = student_of(theory, random_targets(theory, batch), 30)
    printed, _ = learner._fitted(student, 40)
    assert printed.rules > 3 and printed.program.lookahead == 0


def test_a_record_that_is_rich_in_a_class_tips_its_positions():
    theory = rulelang.parse(HEADER + "value vote = A - B.\nstrength up = 10 * vote.\nup. down.")
    theory = rulelang.parse(theory.text + "\nstrength down = 0.")
    truth = rulelang.parse(theory.text.replace("10 * vote", "vote + 4 * run(not pad: mean vote)"))
    found = truth.predict(letters(300, 15, 0, "ABC"))
    targets = Targets(found.batch, 0.1 + 0.8 * np.eye(2)[found.codes], None)
    ((weight,), shift) = record_means(theory, targets, ["vote"], 1)[0]
    term = f"10 * vote + run(not pad: mean {weight:f} * vote) + {shift:f}"
    fitted = rulelang.parse(theory.text.replace("10 * vote", term))
    agreement = [
        (each.predict(found.batch).codes == found.codes).mean() for each in (theory, fitted)
    ]
    assert agreement[0] < 0.9 and agreement[1] > 0.95


@settings(max_examples=6)
@given(st.data())
def test_any_theory_can_be_repaired_and_added_to(data):
    theory = data.draw(theories(max_layers=2))
    batch = data.draw(batches(theory.program, st.integers(0, 90), max_records=6))
    assume(batch.positions > 30 and len(theory.program.classes) > 1)
    targets = random_targets(theory, replace(batch, bound_to=theory.program.inputs))
    repair = Repair(theory, targets, 0, lambda done, said: None, epochs=1)
    changes = repair.run()
    gain = (targets.earned_by(repair.theory) - targets.earned_by(theory)).sum()
    assert gain > 0 if changes else gain == 0
    learner, student = student_of(repair.theory, targets, 10)
    if found := learner._fitted(student, 40):
        assert len(found[0].predict(targets.batch).codes) == batch.positions
