"""How long `auto` takes beside the better engine, from tiny inputs to large, with nothing cached.

    python benchmarks/engine_choice.py [PATTERN...]

Each `predict` is the first in a process of its own, and is timed by its CPU. So the times leave out
the start and the reading of the theory, which a command adds to each engine alike. A row gives the
worst size twice: in a new process, and in one that has already compiled something else.
"""

import os
import random
import re
import struct
import sys
import time
from itertools import count
from tempfile import TemporaryDirectory

import numpy as np

import rulelang
from rulelang.data.batch import Batch, Numbers, Symbols

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
PROTEIN = "input s : protein. table t = {A: 1.8, L: 3.8, K: -3.9, D: -3.5, W: -0.9}."
READINGS = "input x : number(2). input y : number."
TIMED = "input at : time. input x : number(2)."
PARTS = "input s : protein. class p. class q. strength p = A. strength q = L."
choose = random.Random(0)


def symbol():
    return f"{choose.choice(RESIDUES)}@{choose.randint(-6, 6)}"


def each(count, statement):
    return " ".join(map(statement, range(count)))


THEORIES = {
    "one rule": f"{PROTEIN} p :- A, L@1.",
    "1,000 rules": PROTEIN + each(1000, lambda _: f"p :- {symbol()}, {symbol()}, not {symbol()}."),
    "a chain of 500": f"{PROTEIN} p0 :- A. "
    + each(500, lambda n: f"p{n + 1} :- p{n}@1 or {symbol()}."),
    "a cycle of 100": PROTEIN
    + each(100, lambda n: f"p{n} :- p{(n - 1) % 100}@-1, not {symbol()} or {symbol()}.")
    + "out :- p0.",
    "a wide count": f"{PROTEIN} p :- count(k in 0..9999: A@k) > 3.",
    "a wide `any`": f"{PROTEIN} p :- any(k in 0..9999: not W@k).",
    "a wide `all`": f"{READINGS} p :- all(k in 0..299: x@k > -1).",
    "a wide mean": f"{READINGS} p :- mean(k in -999..0: x@k) > 50.",
    "a wide mean, seldom read": f"{READINGS} p :- x > 1000, mean(k in -999..0: x@k) > 50.",
    "3,000 weights": f"{PROTEIN} value v = sum(k in 0..2999: k * A@k).",
    "300 wide weights": f"{READINGS} value v = sum(k in 0..299: k * y@k * y).",
    "nested windows": f"{PROTEIN} value v = max(j in 0..29: sum(k in 0..29: t@(j + k))).",
    "100 windows": PROTEIN + each(100, lambda n: f"p :- mean(k in 0..{n + 5}: t@k) > 2.{n}."),
    "100 scans": PROTEIN + each(100, lambda n: f"p :- since({symbol()}: sum t@0) > {n + 50}."),
    "500 thresholds": READINGS + each(500, lambda n: f"p :- x > {n}, y@{n % 5} < -{n}."),
    "a variance": f"{READINGS} p :- std(k in -99..0: x@k) > 30.",
    "a median": f"{READINGS} value v = median(k in -20..0: x@k).",
    "a mean in time": f"{TIMED} value v = mean(within 1min: x).",
    "a median over a day": f"{TIMED} value v = median(within 1d: x).",
    "20 windows in time": TIMED + each(20, lambda n: f"p :- x > max(within {n + 9}s: x@-1) + 90."),
    "30 logarithms": READINGS + each(30, lambda n: f"value v{n} = log(x + {n + 1})."),
    "state behind a window": f"{READINGS} value v : number(2) = if missing(v@-100) then x "
    "else 0.5 * mean(k in -100..-1: v@k) + x.",
    "a small grammar": f"{PARTS} record --> (p+, q+)+.",
    "a large grammar": f"{PARTS} record --> (p{{1,600}}, q{{1,600}})+, p*.",
}
BUNDLED = ["chou_fasman", "cpg_islands", "lamps", "chunking", "pump_alarm", "sirs", "topology"]
RECORD = 300


def data(theory, positions):
    draw, columns = np.random.default_rng(0), {}
    known = np.ones(positions, bool)
    for source in theory.program.inputs:
        if source is theory.program.time:
            columns[source.name] = Numbers(np.arange(positions) * 10**6, known, 6)
        elif source.kind == "number":
            units = draw.integers(0, 100, positions) * 10**source.places
            columns[source.name] = Numbers(units, known, source.places)
        else:
            words = {"protein": RESIDUES, "dna": "ACGT"}.get(source.kind, ["NN", "DT", "IN", "of"])
            codes = draw.integers(0, len(words), positions, np.uint8)
            columns[source.name] = Symbols(codes, tuple(words))
    offsets = np.append(
        np.arange(0, positions, positions if theory.program.time else RECORD), positions
    )
    return rulelang.data.bind(Batch(offsets, columns), theory.program.inputs)


def apart(job, *arguments):
    """The number that a job gives in a copy of this process, with an empty cache."""
    ours, theirs = os.pipe()
    with TemporaryDirectory() as folder, open(ours, "rb") as answer:
        if not (child := os.fork()):
            try:
                os.environ["RULELANG_CACHE"] = folder
                os.write(theirs, struct.pack("d", job(*arguments)))
            finally:
                os._exit(0)
        os.close(theirs)
        os.waitpid(child, 0)
        return struct.unpack("d", answer.read())[0]


def seconds(theory, batch, engine):
    began = time.process_time()
    theory.predict(batch, engine=engine, threads=1)
    return time.process_time() - began


def worst(theory):
    """Sizes grow threefold, until the reference engine is the slower."""
    found, native = [], 0
    for positions in (7 * 3**power for power in count()):
        batch = data(theory, positions)
        reference, auto = (apart(seconds, theory, batch, each) for each in ("reference", "auto"))
        if auto > native / 2:
            native = apart(seconds, theory, batch, "native")
        found.append((auto / min(reference, native), positions, auto))
        if reference > native:
            break
    ratio, positions, auto = max(found)
    print(f"{ratio:5.1f}x at {positions:7,} ({auto:6.3f} s)", end="", flush=True)
    return ratio


def worst_once_loaded(theory):
    rulelang.parse(f"{TIMED} p :- log(x) > 1.").predict({"at": [0], "x": [1]}, engine="native")
    return worst(theory)


def main(patterns):
    for name in (*BUNDLED, *THEORIES):
        if any(re.search(pattern, name) for pattern in patterns or [""]):
            theory = rulelang.parse(THEORIES[name]) if name in THEORIES else rulelang.load(name)
            print(f"{name:26}", end="", flush=True)
            for job in (worst, worst_once_loaded):
                apart(job, theory)
            print()


if __name__ == "__main__":
    main(sys.argv[1:])
