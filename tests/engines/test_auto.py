"""Which engine `auto` chooses. Its clock is a fake, so no test depends on a time."""

import subprocess
import sys
from itertools import count

import pytest

import rulelang
from rulelang.engines import allowance
from rulelang.engines.native import NativeEngine
from rulelang.engines.paths.plain import PlainPaths
from rulelang.engines.reference import ReferenceEngine

PROTEIN = "input s : protein. class a. class b."


class RefusedError(Exception):
    pass


@pytest.fixture
def looks(monkeypatch):
    """Each look at the clock takes a millisecond. Gives a function that counts them."""
    ticks = count()
    monkeypatch.setattr(allowance, "thread_time", lambda: next(ticks) / 1000)
    return ticks.__next__


def refusing(*_):
    raise RefusedError


@pytest.mark.parametrize(
    ("rules", "length", "compiles"),
    [
        ("value v = sum(k in 0..1999: k * A@k).", 7, False),
        ("value v = count(k in 0..1999: A@k).", 7, False),
        ("value v = count(k in 0..1999: A@k).", 2000, True),
        ("v :- W, count(k in 0..1999: A@k) > 5.", 2000, False),
        ("v :- A.", 2_000_000, True),
    ],
)
def test_what_is_known_beforehand(rules, length, compiles, monkeypatch):
    monkeypatch.setattr(allowance, "thread_time", lambda: 0)
    monkeypatch.setattr(NativeEngine, "run", refusing)
    theory = rulelang.parse(f"{PROTEIN} a :- A. {rules}")
    if compiles:
        monkeypatch.setattr(ReferenceEngine, "run", None)
        with pytest.raises(RefusedError):
            theory.predict("A" * length, show=["v"])
    else:
        assert theory.predict("A" * length, show=["v"]).rows == length


@pytest.mark.parametrize(("records", "most"), [(["AL" * 5000], 100), (["AL"] * 5000, 20)])
def test_a_slow_run_is_stopped_and_none_follows(records, most, looks):
    theory = rulelang.parse(f"{PROTEIN} a :- A, L@1. b :- L.")
    expected = theory.predict(records, engine="reference").labels
    assert theory.predict(records).labels == expected
    assert 2 < (so_far := looks()) < most
    theory.predict("AL")
    assert looks() == so_far + 1


def test_small_calls_add_up(looks, monkeypatch):
    monkeypatch.setattr(NativeEngine, "run", refusing)
    theory, done = rulelang.parse(f"{PROTEIN} a :- A."), []
    with pytest.raises(RefusedError):
        done.extend(theory.predict("AL") for _ in range(100))
    assert len(done) > 5


def test_a_theory_that_is_slow_to_compile_is_given_longer(looks, monkeypatch):
    monkeypatch.setattr(NativeEngine, "run", refusing)
    weights, window = (f"{PROTEIN} a :- W, sum(k in 0..999: {k} * A@k) > 9." for k in "k3")
    assert rulelang.parse(weights).predict(["AL"] * 100).rows == 200
    with pytest.raises(RefusedError):
        rulelang.parse(window).predict(["AL"] * 100)


def test_a_large_grammar_is_compiled_for_fewer_positions(monkeypatch):
    monkeypatch.setattr(PlainPaths, "best", refusing)
    small, large = (rulelang.parse(f"{PROTEIN} record --> (a{{1..{n}}}, b)+.") for n in (2, 99))
    assert large.predict("A" * 3000).rows == 3000
    with pytest.raises(RefusedError):
        small.predict("A" * 3000)


def test_a_small_input_does_not_load_the_compiler():
    script = """import sys, rulelang, rulelang.engines.allowance
rulelang.engines.allowance.thread_time = lambda: 0
theory = rulelang.load("chou_fasman")
for length in (3_500, 50_000):
    theory.predict("L" * length)
    print("llvmlite" in sys.modules)"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert printed.split() == ["False", "True"]
