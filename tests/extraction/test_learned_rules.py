from dataclasses import replace

import numpy as np
import pytest
from generated import batches, theories
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from planted_faults import labelled_by, letters, quick_model

import rulelang
from rulelang.data.batch import Symbols
from rulelang.extraction import editing
from rulelang.extraction.evidence.learner import Learner
from rulelang.extraction.evidence.odds import Odds, PathOdds
from rulelang.extraction.evidence.signals import Signals
from rulelang.extraction.repair.search import Repair
from rulelang.extraction.targets import Targets
from rulelang.learning.look_ahead import own_look_ahead
from rulelang.results.scoring.measures import measure_for
from rulelang.syntax import ast

HEADER = "input s : {A, B, C, D, E, F}.\nclass up = U.\nclass down = D.\ndefault down.\n"
TRUTH = HEADER + (
    "table t = {A: 3, B: 2, C: 0.5, D: -1, E: -2, F: -2.5}.\n"
    "table u = {A: -1, B: 2, C: -2, D: 3, E: 0, F: -2}.\n"
    "up :- sum(k in {-3: 1, -1: -2, 0: 1.5, 2: -1}: t@k) + sum(k in {-2: 2, 1: -1, 3: 1}: u@k) > 0."
)
WRITTEN = HEADER + "\n% A guess.\nup :- {A, B}@0.\nup :- up@-1, C@0, not pad@4.\n"


@pytest.fixture(autouse=True)
def few_variants(monkeypatch):
    monkeypatch.setattr("rulelang.extraction._ENOUGH", 25_000)


@pytest.fixture(scope="module")
def task():
    truth = rulelang.parse(TRUTH)
    data, fresh = (labelled_by(truth, letters(100, 50, seed, "ABCDEF")) for seed in (0, 1))
    return quick_model(rulelang.parse(WRITTEN), data, epochs=15), data, fresh


def test_what_no_repair_can_say_is_learned_beside_the_written_rules(task):
    model, data, fresh = task
    extracted = model.extract(data, max_lines=40, on=fresh)
    assert editing.lines(extracted) <= 40 and not extracted.warnings
    assert extracted.report.accuracy["rules"] == extracted.predict(fresh).score().accuracy > 0.9
    assert extracted.changes[0].text.startswith("learned and added")
    assert "% A guess.\n" in extracted.text and "up-by-rule :- " in extracted.text


def test_few_lines_leave_only_the_largest_terms(task):
    model, data, fresh = task
    extracted = model.extract(data, max_lines=20)
    assert editing.lines(extracted) <= 20
    scores = [each.predict(fresh).score().accuracy for each in (model.theory, extracted)]
    assert scores[1] > scores[0] + 0.05
    with pytest.raises(rulelang.RulelangError, match="fit in 3 lines: allow at least"):
        model.extract(data, max_lines=3)


def test_every_learned_table_and_window_stands_under_a_sentence(task):
    model, data, _ = task
    extracted = model.extract(data)
    learned = extracted.text.partition("% Learned evidence")[2].split("\n\n")[1]
    assert learned.startswith("% What each s adds to up") and learned.count("\ntable ") >= 6


def test_rules_and_features_that_read_the_label_keep_their_words(task):
    _, data, fresh = task
    rule = "ordered :- label != down, up.\nfeature rise = up."
    extracted = quick_model(rulelang.parse(f"{WRITTEN}{rule}\n"), data, epochs=15).extract(data)
    found = extracted.predict(fresh, show=["ordered"])
    assert rule in extracted.text and "for-up" in extracted.text
    assert np.array_equal(found["ordered"], found.codes == 0)


def random_targets(theory, batch):
    classes = len(theory.program.classes)
    rows = len(batch) if theory.program.anchor else batch.positions
    labels = np.random.default_rng(0).integers(classes, size=rows)
    return Targets(batch, np.eye(classes, dtype=np.float32)[labels], theory.program.anchor)


GRAMMAR = HEADER + "part end : up.\nrecord --> (down | earn(-1), up*, end)*.\nstrength up = A.\n"


@pytest.mark.parametrize(("text", "kind"), [(WRITTEN, Odds), (GRAMMAR, PathOdds)])
def test_the_slopes_are_those_of_the_loss(text, kind):
    theory = rulelang.parse(text)
    targets = random_targets(theory, theory.predict(letters(9, 40, 0, "ABCDEF")).batch)
    odds = kind(theory.program, targets)
    scores, way = np.random.default_rng(1).normal(size=(2, len(odds.parts), 360)).astype("f")
    up, down = (odds.loss(scores + step * way)[0] for step in (0.01, -0.01))
    assert (up - down) / 0.02 == pytest.approx((odds.loss(scores)[1] * way).sum(), rel=0.02)


MIXED = """\
input size : number.
input base : dna.
class a. class b. class c.
default c.
table t = {A: 1, G: -2, pad: 3}.
set strong = {C, G}.
value heavy = t(base@1) / size.
a :- b@-1, strong.
b :- heavy > 0.001, size > size@-1.
"""


@pytest.mark.parametrize("anchor", ["", "anchor 4."])
def test_each_signal_is_what_its_text_gives(anchor):
    random = np.random.default_rng(0)
    records = [
        {
            "size": np.where(random.random(n) < 0.1, np.nan, random.normal(300, 20, n).round(1)),
            "base": random.choice(list("ACGTN"), n),
        }
        for n in random.integers(4, 12, 300)
    ]
    theory = rulelang.parse(MIXED + anchor)
    targets, text, expected = random_targets(theory, theory.predict(records).batch), theory.text, {}
    for n, signal in enumerate(Signals(theory, targets, None, False, "k", {})):
        numbers, cells = random.integers(1, 9, len(signal.keys)), signal.cells()
        inner = ", ".join(f"{key}: {x}" for key, x in zip(signal.keys, numbers, strict=True))
        if signal.kind == "table":
            text, inner = f"{text}\ntable t{n} = {{{inner}}}.", f"t{n}"
        elif signal.kind == "condition":
            inner = numbers[0]
        if signal.kind != "condition" or n % 5 == 0:
            text += f"\nvalue v{n} = {signal.form.format(inner)}."
            expected[f"v{n}"] = np.append(0, numbers)[cells] if cells.ndim == 1 else numbers @ cells
    found = rulelang.parse(text).predict(records, show=list(expected))
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, abs=1e-3)


def runs(count, seed):
    """Runs of `up` are rich in A and B, and mostly come just after an F."""
    random, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(count):
        text = ""
        for _ in range(4):
            gap, run = random.integers(4, 12, 2)
            text += "".join(random.choice(list("ABCDEEDC"), gap)) + random.choice(list("FFFC"))
            text += "".join(random.choice(list("AABBCDE"), run))
            labels += [1] * (gap + 1) + [0] * run
        texts.append(text)
    batch = rulelang.parse(WRITTEN).predict(texts).batch
    return replace(batch, labels=Symbols(np.array(labels, np.uint8), ("U", "D")))


def test_a_grammar_is_proposed_for_runs_and_finds_their_cap():
    data = runs(150, 0)
    extracted = quick_model(rulelang.parse(WRITTEN), data, epochs=8).extract(data, on=runs(50, 1))
    cap = extracted.program.tables["up-first-minus-1"].entries
    assert max(cap, key=lambda symbol: cap[symbol].value) == "F" and not extracted.warnings
    assert extracted.report.accuracy["rules"] > 0.85 and "up-run" in extracted.text
    assert "earn(-1.4)" in extracted.text  # One in four runs of `up` ends its record.


def test_a_grammar_of_the_users_gains_terms():
    data = runs(150, 0)
    extracted = quick_model(rulelang.parse(GRAMMAR), data, epochs=8).extract(data, on=runs(50, 1))
    strengths = {s.name.text: s for s in extracted.statements if isinstance(s, ast.Strength)}
    assert "for-up" in strengths["up"].span.text and extracted.report.accuracy["rules"] > 0.8


@settings(max_examples=8)
@given(st.data())
def test_any_theory_can_be_repaired_and_added_to_within_its_look_ahead(data):
    theory = data.draw(theories(max_layers=2, directions=(0, 1)))
    batch = data.draw(batches(theory.program, st.integers(20, 90), max_records=6))
    assume(batch.positions > 60 and len(theory.program.classes) > 1 and not theory.program.anchor)
    assume((ahead := own_look_ahead(theory.program)) is not None)
    targets = random_targets(theory, replace(batch, bound_to=theory.program.inputs))
    # Labels that only a later row can tell tempt the search to read it.
    column = next(iter(batch.columns.values()))
    cells = column.codes if isinstance(column, Symbols) else column.units
    labels = np.roll(cells > np.median(cells), -ahead - 1).astype(int)
    targets = replace(targets, worth=np.eye(targets.worth.shape[1], dtype=np.float32)[labels])
    measure, quiet = measure_for(theory.program), lambda done, said: None

    def allows(changed):
        return own_look_ahead(changed.program) in range(ahead + 1)

    found = [Repair(theory, targets, measure, 0, quiet, ahead=ahead, allows=allows, epochs=1).run()]
    found += (x.theory for x in Learner(theory, targets, measure, ahead, (), 0).learn(40, quiet))
    first = batch.records(0, 1)
    start = replace(first, offsets=np.array([0, 15, first.positions]))
    for each in found:
        whole, cut = (each.predict(x).codes[: max(15 - ahead, 0)] for x in (first, start))
        assert allows(each) and np.array_equal(whole, cut)
