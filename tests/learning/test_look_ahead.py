"""A model reads no further ahead than it says, and streams."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from generated import batches, theories
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rulelang
from rulelang import RulelangError
from rulelang.cli import main
from rulelang.data import Batch, Symbols, bind
from rulelang.learning.look_ahead import allowed_look_ahead, own_look_ahead
from rulelang.learning.network.recipes import NETWORK_METHODS
from rulelang.results.prediction import Prediction

CLASSES = "class on = 1. class off = 0. default off. "
LATCH = f"input x : number. {CLASSES} on :- x@1 > 8. on :- on@-1, x > 1. value soon = x@4."
EXAMPLES = int(os.environ.get("RULELANG_EXAMPLES", "15"))


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("input x : number. on :- x@2 > 1.", 2),
        ("input x : number. on :- x > 1. value later = x@5.", 0),
        ("input x : number. on :- x > 1. on :- on@1.", None),
        ("input at : time. input s : {A, B}. on :- A@1 for 1min.", 1),
        ("input s : {A, B}. on :- A@-1.", 0),
        ("input s : {A, B}. on :- A@1.", None),
        ("input s : protein. on :- A@0.", None),
        ("input s : dna. input x : number. on :- x > 1.", 0),
        ("input x : number. record --> on+, off+. strength on = x.", None),
    ],
)
def test_what_a_theory_allows(text, allowed):
    program = rulelang.parse(CLASSES.removesuffix("default off. " * ("-->" in text)) + text).program
    assert allowed_look_ahead(program) == allowed
    assert allowed_look_ahead(program, "all") is None


@pytest.mark.parametrize(
    ("asked", "message"), [(0, "itself looks ahead 1 position"), (-1, "whole"), ("3", "whole")]
)
def test_a_look_ahead_that_cannot_be_is_refused(asked, message):
    with pytest.raises(RulelangError, match=message):
        allowed_look_ahead(rulelang.parse(LATCH).program, asked)


def shaken(theory, batch, **options):
    """A model of random labels, with noise on its added weights so that every one of them tells."""
    program, random = theory.program, np.random.default_rng(0)
    rows = len(batch) if program.anchor else batch.positions
    labels = Symbols.of(random.choice([each.labels[0] for each in program.classes], rows).tolist())
    batch = replace(batch, **{"record_labels" if program.anchor else "labels": labels})
    model = theory.refine(batch, epochs=1, members=2, hidden=4, threads=1, **options)
    for member in model.ensemble.members:
        for name, weights in model.ensemble.network.views(member).items():
            weights += random.normal(0, 0.2, weights.shape) * (name != "rules")
    return model


def generated_model(data, anchor=0):
    theory = data.draw(theories(directions=(0, 1, 1)))
    theory = rulelang.parse(f"{theory.text}anchor {anchor}.") if anchor else theory
    assume((own := own_look_ahead(theory.program)) is not None)
    training = data.draw(batches(theory.program, st.just(400), max_records=1))
    asked = own + data.draw(st.sampled_from([0, 0, 1, 7]))
    method = data.draw(st.sampled_from(["default", *NETWORK_METHODS]))
    try:
        training = replace(training, offsets=np.arange(0, 401, 20))
        model = shaken(theory, training, method=method, look_ahead=asked)
    except RulelangError as error:
        assume("diverged" not in str(error) and "too few records" not in str(error))
        raise
    assert model.look_ahead <= asked
    return model


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr("rulelang.learning.base_model.PIECE", 32)
    with np.errstate(all="ignore"):
        yield


@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_later_rows_change_nothing_beyond_the_look_ahead(short_pieces, data):
    anchor = data.draw(st.sampled_from([0, 0, 0, 4]))
    model = generated_model(data, anchor)
    inputs = model.program.inputs
    record, other = (
        bind(data.draw(batches(model.program, st.just(length), max_records=1)), inputs)
        for length in (500, data.draw(st.sampled_from([1, 37, 600])))
    )
    whole = model.predict(record, threads=1)
    for row in [anchor - 1] if anchor else [0, 5, 150, 400]:
        start = record.cut(row + model.look_ahead + 1)[0]
        for future in (other, Batch(np.array([0, 0]), record.records(0, 0).columns)):
            changed = model.predict(Batch.concat([start, future]), threads=1)
            same = slice(1 if anchor else row + 1)
            np.testing.assert_allclose(
                changed.probabilities[same], whole.probabilities[same], atol=1e-5
            )
            assert changed.codes[same].tolist() == whole.codes[same].tolist()


@pytest.mark.parametrize("gap", ["", "(gap 5min)"])
def test_later_rows_change_nothing_in_a_model_with_windows_in_time(short_pieces, gap):
    theory = rulelang.parse(
        f"""input at : time{gap}. input x : number. {CLASSES}
        value smooth : number(2) = if missing(smooth@-1) then x else (smooth@-1 + x) / 2.
        on :- mean(within 3min: x@1) > smooth@1, at@2 - at < 4min.
        on :- on@-1, x > 2 for 1min."""
    )
    random = np.random.default_rng(0)
    steps, x = random.choice([0, 30, 60, 60, 400], (2, 300)), random.integers(0, 10, (2, 300))

    def log(changed_from):
        which = (np.arange(300) >= changed_from) * 1, np.arange(300)
        return bind({"at": steps[which].cumsum(), "x": x[which]}, theory.program.inputs)

    model = shaken(theory, log(300))
    whole = model.predict(log(300)).probabilities
    for row in (3, 40, 41, 200):
        changed = model.predict(log(row)).probabilities
        first = np.argmax(np.abs(changed - whole).max(axis=1) > 1e-5)
        assert row - model.look_ahead <= first <= row + 1 and model.look_ahead == 2


@settings(max_examples=EXAMPLES)
@given(data=st.data())
def test_a_stream_gives_the_labels_of_predict_however_it_is_cut(short_pieces, data):
    model = generated_model(data)
    lengths = st.sampled_from([0, 1, 5, 130, 700])
    batch = bind(data.draw(batches(model.program, lengths)), model.program.inputs)
    show = model.program.predicates[: data.draw(st.sampled_from([0, 2]))]
    whole = model.predict(batch, show=show, threads=1)
    assume(whole.rows)
    blocks = (each.batch for each in whole.pieces(data.draw(st.sampled_from([7, 64, 301]))))
    found = Prediction.concat(list(model.predict_blocks(blocks, show=show, threads=1)))
    np.testing.assert_allclose(found.probabilities, whole.probabilities, atol=1e-5)
    assert found.labels == whole.labels
    assert all((found[name] == whole[name]).all() for name in show)


@pytest.fixture(scope="module")
def latch():
    theory = rulelang.parse(LATCH)
    x = np.random.default_rng(0).integers(0, 10, 400)
    return shaken(theory, bind(x, theory.program.inputs), method="fskbann")


def test_each_label_comes_as_soon_as_it_is_settled(latch, short_pieces):
    x, stream = np.random.default_rng(1).integers(1, 10, 150).tolist(), latch.stream()
    found = [stream.feed(each) for each in x]
    assert [each.rows for each in found] == [0] + [1] * 149 and latch.look_ahead == 1
    found, whole = Prediction.concat([*found, stream.end()]), latch.predict(x)
    assert found.labels == whole.labels
    np.testing.assert_allclose(found.probabilities, whole.probabilities, atol=1e-6)


def test_a_model_that_reads_the_whole_record_waits_for_it():
    theory, x = rulelang.parse(LATCH), np.random.default_rng(0).integers(0, 10, 400)
    model = shaken(theory, bind(x, theory.program.inputs), look_ahead="all")
    stream = model.stream()
    assert model.look_ahead is None and not stream.feed(x[:50]).rows
    assert stream.end().labels == model.predict(x[:50]).labels


def test_check_states_it_and_eval_labels_an_open_pipe(latch, tmp_path):
    latch.save(path := str(tmp_path / "m.safetensors"))
    assert "looks ahead 1 position\n" in CliRunner().invoke(main, ["check", path]).stdout
    command = [sys.executable, "-m", "rulelang", "eval", path, "-", "--format", "tsv"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ThreadPoolExecutor(1) as reader, subprocess.Popen(command, **pipes) as process:
        try:
            process.stdin.write("x\n9\n3\n0\n")
            process.stdin.flush()
            rows = [reader.submit(process.stdout.readline).result(30).split() for _ in range(3)]
        finally:
            process.kill()
    assert "".join(row[3] for row in rows[1:]) == latch.predict([9, 3, 0]).labels[0][:2]
