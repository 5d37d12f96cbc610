"""Times the flagship beside its peers, on one core, after checking that the answers agree.

    python benchmarks/flagship.py [--millions 50] [engine] [command] [edit] [memory] [scaling]
                                  [threads] [call]

It needs gcc, Polars, EMBOSS and the public sets. The input is the E. coli proteome and CullPDB,
whose records are drawn at random until there are enough residues.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import generated
import loops
import numpy as np
import timing
from domains import RESIDUES, proteins

import rulelang
from rulelang.data.batch import SEQUENCE
from rulelang.program.alphabets import LETTERS

RULELANG = [sys.executable, "-m", "rulelang"]
CLASSES = ["helix", "sheet", "coil"]
CORES = os.sched_getaffinity(0)
ASCII = np.frombuffer("".join(LETTERS).encode(), np.uint8)
best = partial(timing.best, clock=time.perf_counter)


def in_polars(data):
    import polars as pl
    from chou_fasman_polars import AMINO_ACIDS, chou_fasman

    letters = pl.Series([each if each in AMINO_ACIDS else None for each in LETTERS])
    frame = pl.DataFrame(
        {
            "record": np.repeat(np.arange(len(data), dtype=np.int32), data.lengths),
            "aa": letters.cast(pl.Enum(list(AMINO_ACIDS))).gather(data.columns[SEQUENCE].codes),
        }
    )
    return lambda: chou_fasman(frame)


def engine(data, _):
    theory, polars = rulelang.load("chou_fasman"), in_polars(data)
    data, predict, c = loops.checked("chou_fasman", data)
    ours, frame = theory.predict(data, show=CLASSES), polars()
    for name in CLASSES:
        assert np.array_equal(ours[name], frame[name]), f"Polars differs on {name}"
    exact = theory.predict(data.records(0, 100), engine="reference").codes
    assert np.array_equal(theory.predict(data).codes, ours.codes)
    assert np.array_equal(ours.codes[: len(exact)], exact)
    del ours, frame

    own = best(predict, 9)
    print(f"predict: {data.positions / own / 1e6:,.0f} million residues a second")
    for name, seconds in (("the C loop", best(c)), ("Polars", best(polars, 2))):
        print(f"  {seconds / own:.1f} x {name} ({data.positions / seconds / 1e6:,.1f})")


def write_fasta(data, path):
    text = ASCII[data.columns[SEQUENCE].codes].tobytes()
    with path.open("wb") as file:
        for record, (start, stop) in enumerate(zip(data.offsets, data.offsets[1:], strict=False)):
            lines = [text[at : min(at + 60, stop)] for at in range(start, stop, 60)]
            file.write(b"\n".join([b">protein_%d" % record, *lines, b""]))
    return path


def run(*command):
    return subprocess.run(command, check=True, capture_output=True)


def command(data, folder):
    part = data.records(0, len(data) // 10)
    whole, sliced = write_fasta(data, folder / "all.fa"), write_fasta(part, folder / "part.fa")
    out = folder / "out.fasta"
    own = best(lambda: run(*RULELANG, "eval", "chou_fasman", whole, "--threads", "1", "-o", out))
    labels = out.read_text().splitlines()[1::2]
    assert labels == rulelang.load("chou_fasman").predict(data).labels
    peer = best(lambda: run("garnier", "-auto", sliced, "-outfile", folder / "out.garnier"), 2)
    ours, theirs = data.positions / own / 1e6, part.positions / peer / 1e6
    print(f"eval, FASTA to FASTA: {own:.2f} s, {ours:.0f} million residues a second")
    print(f"  {ours / theirs:.1f} x garnier ({theirs:.2f}, on a tenth of the input)")


def edit(_, folder):
    text, path, times = rulelang.load("chou_fasman").text, folder / "edited.rules", []
    for number in range(7):
        path.write_text(text.replace("1.37", f"1.4{number}"))
        times.append(best(lambda: run(*RULELANG, "eval", path, "qian-sejnowski:test"), 1))
    print(f"edit, then eval on the Qian-Sejnowski test set: {np.median(times):.2f} s (median of 7)")


# A child starts with its parent's peak, so a small process of its own stands between.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def memory(data, folder):
    unit = write_fasta(data, folder / "all.fa").read_bytes()
    letters = ASCII[data.columns[SEQUENCE].codes].tobytes()
    inputs = {
        "1 GB of FASTA": [unit] * -(-(10**9) // len(unit)),
        "one record of 250 million": [b">one\n", *[letters] * -(-250_000_000 // len(letters))],
    }
    for name, pieces in inputs.items():
        with (path := folder / "large.fa").open("wb") as file:
            file.writelines(pieces)
        job = [*RULELANG, "eval", "chou_fasman", path, "-o", folder / "out.fasta"]
        print(f"{name}: {int(run(sys.executable, '-c', _PEAK, *job).stdout) / 1e3:.0f} MB at most")


def scaling(data, folder):
    # The rules are new each time, so that no compiled code is in the cache.
    choose, tenth = random.Random(), data.records(0, len(data) // 10)
    path, out = write_fasta(tenth, folder / "part.fa"), folder / "out.fasta"

    def with_rules(count):
        tests = (f"{choose.choice(RESIDUES)}@{choose.randint(-6, 6)}" for _ in iter(int, 1))
        rules = [f"hit :- {next(tests)}, {next(tests)}, not {next(tests)}." for _ in range(count)]
        header = "input s : protein. class hit = H. class miss = M."
        (theory := folder / "many.rules").write_text("\n".join([header, *rules]))
        return best(lambda: run(*RULELANG, "eval", theory, path, "-o", out), 1)

    few, many = with_rules(1_000), with_rules(10_000)
    print(f"eval with 1,000 rules: {few:.1f} s; with 10,000: {many:.1f} s ({many / few:.1f} x)")
    theory = rulelang.load("chou_fasman")
    small, large = (best(lambda d=d: theory.predict(d, threads=1), 9) for d in (tenth, data))
    more = data.positions / tenth.positions
    print(f"predict on {more:.1f} x the input: {large / small:.1f} x the time")


def threads(data, _):
    os.sched_setaffinity(0, CORES)
    rules, chromosome, *_ = generated.CASES["many rules", "one record"](data.positions)
    cases = {
        "1,000 rules on one record": (rulelang.parse(rules), chromosome),
        "chou_fasman": (rulelang.load("chou_fasman"), data),
    }
    for name, (theory, batch) in cases.items():
        bound = rulelang.data.bind(batch, theory.program.inputs)
        one, two = (partial(theory.predict, bound, threads=count) for count in (1, 2))
        assert np.array_equal(one().codes, two().codes)
        speed, cpu = best(one, 9) / best(two, 9), timing.best(two) / timing.best(one)
        print(f"{name}: two threads give {speed:.2f} x one, in {cpu:.2f} x the CPU time")
    os.sched_setaffinity(0, [min(CORES)])


def call(data, _):
    theory, text = rulelang.load("chou_fasman"), ASCII[data.columns[SEQUENCE].codes[:300]]
    sequence = text.tobytes().decode()
    for name, work in (
        ("predict", lambda: theory.predict(sequence)),
        ("predict and its labels", lambda: theory.predict(sequence).labels),
    ):
        typical = np.median([best(work, 1) for _ in range(5_000)])
        print(f"{name}, on one string of 300 residues: {typical * 1e6:.1f} microseconds (median)")


def main():
    parts = {
        part.__name__: part for part in (engine, command, edit, memory, scaling, threads, call)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--millions", type=int, default=50)
    options = parser.parse_args()
    chosen = options.parts or list(parts)
    if "command" in chosen and not shutil.which("garnier"):
        parser.error("`command` needs EMBOSS's garnier")
    os.sched_setaffinity(0, [min(CORES)])
    data = proteins(options.millions * 10**6)
    print(f"{data.positions:,} residues in {len(data):,} records")
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen:
            parts[name](data, Path(folder))


if __name__ == "__main__":
    main()
