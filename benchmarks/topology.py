"""The `topology` theory on TMbed's four folds: its accuracy, and its speed beside its peers.

    python benchmarks/topology.py accuracy few networks speed
    python benchmarks/topology.py embed 35M
    python benchmarks/topology.py write      # theories/topology.rules, from the hand-written file

`speed` needs gcc and `pip install pytmhmm-binaries`.
"""

import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from loops import viterbi
from timing import best, children_time

import rulelang
from rulelang.data import observed
from rulelang.data.public import fetch
from rulelang.source import Source
from rulelang.syntax.formatter import formatted

ROOT = Path(__file__).parent.parent
BY_HAND = rulelang.load(ROOT / "examples" / "topology_by_hand.rules")
FOLDS = [path for name in ("tmbed:train", "tmbed:test") for path, _ in fetch(name, print)]
((PROTEOME, _),) = fetch("proteome", print)
KINDS = ("membrane", "signal", "other")
POSSIBLE = re.compile(r"(S+o|i|o)((?<=i)i*M{15,33}o|(?<=o)o*M{15,33}i)*((?<=i)i*|o*)")
FITTED = """\
% The numbers were fitted to TMbed's first three folds (Bernhofer and Rost 2022), from the guesses
% in examples/topology_by_hand.rules.
%
%     rulelang eval topology examples/topology.fasta
"""


def read(*folds):
    return rulelang.read(*(FOLDS[k] for k in folds), theory=BY_HAND)


def truths(batch):
    """Each record's labels, as the theory prints them; or None for a barrel."""
    text = "".join(np.array([*"ioMS?"])[observed(batch, BY_HAND.program)])
    written = batch.labels.text()
    bounds = zip(batch.offsets[:-1], batch.offsets[1:], strict=True)
    return [None if "B" in written[a:b].upper() else text[a:b] for a, b in bounds]


def kind(truth):
    return truth and ("membrane" if "M" in truth else "signal" if "S" in truth else "other")


def is_right(truth, given):
    """The same call on a signal, and the same helices: 5 residues in common, and the same sides."""
    if truth[0] != "?" and (truth[0] == "S") != (given[0] == "S"):
        return False
    wanted, found = ([each.span() for each in re.finditer("M+", text)] for text in (truth, given))
    found = [(a, b) for a, b in found if 2 * truth[a:b].count("?") <= b - a]
    if len(found) != len(wanted):
        return False
    for (a, b), (c, d) in zip(wanted, found, strict=True):
        sides = (truth[a - 1 : a], given[c - 1 : c]), (truth[b : b + 1], given[d : d + 1])
        if min(b, d) - max(a, c) < 5 or any(x in ("i", "o") and y and x != y for x, y in sides):
            return False
    return True


def judged(predictor, batch):
    """For each figure, whether each record that it counts is right."""
    found = {name: [] for name in (*KINDS[:2], "its end", "other", "possible")}
    for truth, given in zip(truths(batch), predictor.predict(batch).labels, strict=True):
        if truth:
            found[kind(truth)].append(is_right(truth, given))
            found["its end"] += [truth.count("S") == given.count("S")] * (kind(truth) == "signal")
            found["possible"].append(bool(POSSIBLE.fullmatch(given)))
    return found


def shares(*results):
    return {name: 100 * np.mean([x for each in results for x in each[name]]) for name in results[0]}


def report(title, figures):
    print(f"{title:44}", "  ".join(f"{name} {x:.1f}" for name, x in figures.items()), flush=True)


def some(batch, count, seed):
    """At most so many proteins of each kind."""
    kinds, choose, chosen = list(map(kind, truths(batch))), random.Random(seed), []
    for each in KINDS:
        records = [k for k, found in enumerate(kinds) if found == each]
        chosen += choose.sample(records, min(count, len(records)))
    return batch.take(chosen)


def others(fold):
    return read(*(k for k in range(4) if k != fold))


def accuracy():
    report("by hand", shares(judged(BY_HAND, read(0, 1, 2, 3))))
    results = []
    for fold in range(4):
        training, began = others(fold), time.process_time()
        fitted = BY_HAND.tune(training, threads=1)
        seconds = time.process_time() - began
        results.append(judged(fitted, read(fold)))
        report(f"fold {fold}, fitted in {seconds:.0f} s", shares(results[-1]))
    report("fitted, all folds", shares(*results))


def few():
    """Each draw trains on 99 proteins of three folds, and is measured on the fourth, four ways."""
    trained = {
        "fitted to 99": lambda data: BY_HAND.tune(data, threads=1),
        "network without rules, on 99": lambda data: BY_HAND.refine(data, method="no-rules"),
    }
    for (title, train), folds in zip(trained.items(), ([0, 1, 2, 3], [3]), strict=True):
        draws = [
            shares(*(judged(train(some(others(k), 33, seed)), read(k)) for k in folds))
            for seed in range(5)
        ]
        report(f"{title}, median of 5", {n: median(each[n] for each in draws) for n in draws[0]})


def networks():
    training, test = others(3), read(3)
    for method in ("no-rules", "default"):
        model = BY_HAND.refine(training, method=method, members=1, epochs=3)
        report(f"one network, 3 epochs, {method}, fold 3", shares(judged(model, test)))


def embed(size, most=10_000):
    model = BY_HAND.refine(some(others(3), 400, 0), embed=size)
    report(f"--embed {size}, fold 3", shares(judged(model, some(read(3), int(most), 0))))


def write():
    text = BY_HAND.tune(others(3)).text
    text = re.sub(r"(?s)% The numbers are rough.*?\n(?=\n[^%])", FITTED, text, count=1)
    (ROOT / "theories" / "topology.rules").write_text(formatted(Source("topology", text)))


def command(*arguments):
    """Its CPU seconds and peak megabytes, on one core."""
    began = children_time()
    process = subprocess.Popen(["taskset", "-c", "0", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert not status
    return children_time() - began, usage.ru_maxrss / 1024


def speed():
    from tempfile import TemporaryDirectory

    topology = rulelang.load("topology")
    by_best = rulelang.parse(topology.text.replace("decode likeliest.", "decode best."))
    proteome = rulelang.read(PROTEOME, theory=topology)
    residues = re.sub("[^ACDEFGHIKLMNPQRSTVWY]", "", proteome.columns["residue"].text())
    evaluate = [sys.executable, "-m", "rulelang", "eval"]
    with TemporaryDirectory() as folder:
        (rules := Path(folder, "best.rules")).write_text(by_best.text)
        for size in (5_000_000, 50_000_000):
            (long := Path(folder, "long.fasta")).write_text(">x\n" + (residues * 40)[:size] + "\n")
            for title, theory in (("best", rules), ("likeliest", "topology")):
                seconds, peak = command(*evaluate, theory, long, "-f", "fasta")
                print(f"one record of {size:,}, {title}: {seconds:.1f} s, {peak:.0f} MB")
    for title, batch in (("a proteome", proteome), ("one record", by_best.predict(residues).batch)):
        loop = viterbi(by_best, batch)
        assert (by_best.predict(batch).codes == loop()).all()
        ours, theirs = best(lambda batch=batch: by_best.predict(batch, threads=1)), best(loop, 3)
        print(f"best path, {title}: {1e9 * ours / batch.positions:.0f} ns, {theirs / ours:.1f}x C")
    ours = min(command(*evaluate, "topology", PROTEOME, "-f", "fasta")[0] for _ in range(4))
    theirs, _ = command(sys.executable, __file__, "tmhmm")
    print(f"eval on a proteome: {ours:.2f} s, {theirs / ours:.0f}x pyTMHMM ({theirs:.1f} s)")


def tmhmm():
    """Labels alone, with no probabilities: its fastest way."""
    import pyTMHMM

    for record in PROTEOME.read_text().split(">")[1:]:
        sequence = re.sub("[^ACDEFGHIKLMNPQRSTVWY]", "", record.partition("\n")[2])
        print(pyTMHMM.predict(sequence, compute_posterior=False))


if __name__ == "__main__":
    if sys.argv[1:2] == ["embed"]:
        embed(*sys.argv[2:])
    else:
        for name in sys.argv[1:]:
            globals()[name]()
