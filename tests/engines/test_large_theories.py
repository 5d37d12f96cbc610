"""Theories that are large in one way, which takes the native engine off its usual path."""

import random
import subprocess
import sys

import pytest

import rulelang

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
choose = random.Random(0)
RECORDS = ["".join(choose.choices(RESIDUES, k=length)) for length in (0, 3, 64, 65, 300)]


def symbol():
    return f"{choose.choice(RESIDUES)}@{choose.randint(-6, 6)}"


def ring(at):
    rules = [
        f"p{n} :- p{(n - 1) % 60}{at}, not {symbol()} or {symbol()}, {symbol()}." for n in range(60)
    ]
    return " ".join(rules) + " hit :- p0."


BODIES = {
    "many rules": " ".join(f"hit :- {symbol()}, {symbol()}, not {symbol()}." for _ in range(150)),
    "a long forward cycle": ring("@-1"),
    "a long backward cycle": ring("@2"),
    "a long cycle at one position": ring(""),
    "a wide window": "hit :- count(k in -150..1000: {A, L}@k) > 12.",
    "a wide window of state": "hit :- A or count(k in -100..-1: hit@k) = 3.",
    "a far offset": "hit :- A@-200 or pad@100000, L.",
    "wide numbers": "t(A) = 1e25 t(L) = -1e-25 hit :- sum(k in 0..20: t@k) > 1e25 - 2e-25.",
}


@pytest.mark.parametrize("name", BODIES)
def test_the_engines_agree(name):
    theory = rulelang.parse(f"input s : protein. class hit = H. class miss = M. {BODIES[name]}")
    expected = theory.predict(RECORDS, engine="reference").labels
    assert set("".join(expected)) == {"H", "M"}
    assert theory.predict(RECORDS, engine="native").labels == expected


@pytest.mark.parametrize("kind", ["symbol", "listed"])
@pytest.mark.parametrize("size", [40, 100, 254, 255, 256, 700])
def test_a_large_alphabet(kind, size):
    words = [f"W{n}" for n in range(size)]
    theory = rulelang.parse(
        f"""input w : {"symbol" if kind == "symbol" else "{" + ", ".join(words) + "}"}.
        table t = {{{", ".join(f"{word}: {n - 20}.5" for n, word in enumerate(words))}, pad: 7}}.
        set odd = {{{", ".join(words[1::2])}}}.
        value total = t@-1 + t@0.
        p :- odd@1, not odd.
        last :- {words[-1]}."""
    )
    data = {"w": words + choose.choices(words + ["unnamed"] * 9 * (kind == "symbol"), k=200)}
    exact, native = (theory.predict(data, engine=engine) for engine in ("reference", "native"))
    assert exact.rows == size + 200
    for name in ("total", "p", "last"):
        assert native.shown[name].tolist() == exact.shown[name].tolist()


def test_compiled_code_is_freed_safely_by_the_cycle_collector():
    script = """import gc, rulelang
from llvmlite.binding import ExecutionEngine
for n in range(5):
    cycle = [rulelang.parse(f"input s : protein. p :- A@{n}, C.")]
    cycle += [cycle, cycle[0].predict("ACAC", engine="native")]
    del cycle
    gc.collect()
print(sum(isinstance(each, ExecutionEngine) and not each.closed for each in gc.get_objects()))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "0\n")


def test_a_stream_forgets_the_symbols_that_it_has_passed():
    live = rulelang.parse("input w : symbol. p :- w@1 = A, w@-1 = B.").stream()
    results = [live.feed([f"id{n}"]) for n in range(50)]
    assert len(results[-1].batch.columns["w"].vocabulary) == 2
