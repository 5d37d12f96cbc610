"""The figures in docs/extracting.md.

python benchmarks/extraction.py qian-sejnowski      refine and extract, then the test set
python benchmarks/extraction.py flagship MODEL      chou_fasman_refined beside its network
python benchmarks/extraction.py planted [THEORY]    spoil known theories, and repair them
python benchmarks/extraction.py domains [NAME]      the other bundled theories
"""

import argparse
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import rulelang

sys.path.append(str(Path(__file__).parent.parent / "tests" / "extraction"))

from planted_faults import SITES


class Planted(NamedTuple):
    """Each fault is (text, what it becomes, what "what changed" must say)."""

    text: str
    draw: object
    faults: dict


def letters(alphabet, length):
    def draw(random, records):
        return ["".join(random.choice(list(alphabet), length)) for _ in range(records)]

    return draw


def readings(random, records):
    def record():
        heat = np.round(20 + 4 * np.sin(np.cumsum(random.normal(0, 0.4, 100))), 1)
        return {"heat": heat, "mode": random.choice(["IDLE", "RUN", "PURGE", "HOLD"], 100)}

    return [record() for _ in range(records)]


BOILER = """\
input heat : number.
input mode : symbol.
class alarm = 1.
class calm = 0.
default calm.

table load = {IDLE: 0, RUN: 2, PURGE: 1, HOLD: 0.5}.
const limit = 24.

hot    :- heat + load(mode) > limit.
cooled :- heat < 21, mode != RUN.

alarm :- hot, not mode@-1 = IDLE.
alarm :- alarm@-1, not cooled.
alarm :- mode = PURGE, mode@-1 = PURGE.
"""

PLANTED = {
    "chou_fasman": Planted(
        rulelang.load("chou_fasman").text.partition("% Tests and properties")[0],
        letters("ACDEFGHIKLMNPQRSTVWY", 100),
        {
            "wrong entry": ("L: 1.20", "L: 0.30", "helix-former(L) 0.30 →"),
            "dropped antecedent": (
                "not P@0, not E@0,",
                "not P@0,",
                "antecedent added to cont-sheet",
            ),
            "spurious rule": (
                "cont-helix :-",
                "break-helix :- A@0, {L, E, V}@-1.\ncont-helix :-",
                "rule dropped: `break-helix :- A@0",
            ),
            "missing rule": (
                "break-sheet :- sheet-break@0, sheet-indiff@1.\n",
                "",
                "rule added: `break-sheet :-",
            ),
        },
    ),
    "sites": Planted(
        SITES,
        letters("ACGT", 100),
        {
            "wrong entry": ("C: 1.0", "C: 0.2", "stacking(C) 0.2 →"),
            "dropped antecedent": ("stiff, not A@3", "stiff", "antecedent added to site"),
            "spurious rule": ("site :- box,", "site :- C@0, C@2.\nsite :- box,", "rule dropped"),
            "missing rule": ("site :- box, {A, G}@-3.\n", "", "rule added: `site :-"),
        },
    ),
    "boiler": Planted(
        BOILER,
        readings,
        {
            "wrong entry": ("RUN: 2,", "RUN: 0.2,", "load(RUN) 0.2 →"),
            "dropped antecedent": (", mode != RUN", "", "antecedent added to cooled"),
            "spurious rule": ("cooled :-", "cooled :- mode = HOLD.\ncooled :-", "rule dropped"),
            "missing rule": ("alarm :- mode = PURGE, mode@-1 = PURGE.\n", "", "rule added: `alarm"),
        },
    ),
}


def labelled_by(theory, records):
    from dataclasses import replace

    from rulelang.data.batch import Symbols

    found = theory.predict(records)
    labels = tuple(each.labels[0] for each in theory.program.classes)
    return replace(found.batch, labels=Symbols(found.codes, labels))


def planted(args):
    print(f"{'theory':12} {'fault':19} {'spoiled':>8} {'model':>8} {'rules':>8}  named  changes")
    for name in args.names or PLANTED:
        text, draw, faults = PLANTED[name]
        random, truth = np.random.default_rng(args.seed), rulelang.parse(text)
        data, fresh = (labelled_by(truth, draw(random, count)) for count in (300, 1000))
        for title in [*faults, "all four"]:
            chosen = [faults[title]] if title in faults else list(faults.values())
            spoiled = text
            for old, new, _ in (
                chosen if title in faults else sorted(chosen, key=lambda f: not f[1])
            ):
                assert old in spoiled
                spoiled = spoiled.replace(old, new, 1)
            theory = rulelang.parse(spoiled)
            model = theory.refine(data, members=1, seed=args.seed)
            rules = model.extract(data, seed=args.seed)
            scores = [each.predict(fresh).score().accuracy for each in (theory, model, rules)]
            said = [change.text for change in rules.changes]
            named = all(any(words in each for each in said) for _, _, words in chosen)
            figures = " ".join(f"{score:8.2%}" for score in scores)
            print(f"{name:12} {title:19} {figures}  {'yes' if named else 'NO':5}  {len(said)}")
            print("".join(f"{'':14}{each}\n" for each in said[:8]), end="", flush=True)


def qian_sejnowski(args):
    theory, train = rulelang.load("chou_fasman"), rulelang.read("qian-sejnowski:train")
    model = theory.refine(train, seed=args.seed)
    rules, tuned = model.extract(train, seed=args.seed), theory.tune(train, seed=args.seed)
    test = rulelang.read("qian-sejnowski:test")
    found = {"original": theory, "--keep-structure": tuned, "model": model, "extracted": rules}
    found["tuned for accuracy"] = theory.tune(train, maximise="accuracy", seed=args.seed)
    for name, each in found.items():
        print(f"{name:18} {each.predict(test).score().accuracy:.1%}")


def flagship(args):
    rules, model = rulelang.load("chou_fasman_refined"), rulelang.load(args.model)
    lines, test = rules.text.splitlines(), rulelang.read("cb513", theory=rules)
    print(f"{len(lines)} lines, the longest {max(map(len, lines))}; {len(rules.sources)} file")
    rates = []
    for name, each in (("rules", rules), ("network", model)):
        times = []
        for _ in range(4):
            start = time.process_time()
            found = each.predict(test, threads=1)
            times.append(time.process_time() - start)
        rates.append(test.positions / min(times))
        print(f"{name:8} CB513 {found.score().accuracy:.1%}  {rates[-1]:12,.0f} positions/s")
    print(f"the rules are {rates[0] / rates[1]:,.0f} times as fast, on one thread")


DOMAINS = {
    "promoters": ("promoters", None),
    "splice": ("splice", None),
    "occupancy": ("occupancy:train", "occupancy:test"),
    "chunking": ("conll2000:train", "conll2000:test"),
}


def domains(args):
    """A set with no test part gives up a third of its families for one."""
    from rulelang.data.families import deal, families

    for name in args.names or DOMAINS:
        theory, (source, other) = rulelang.load(name), DOMAINS[name]
        train = rulelang.read(source, theory=theory)
        if other:
            test = rulelang.read(other, theory=theory)
        else:
            part = deal(families(train), np.ones(len(train)), 3, np.random.default_rng(args.seed))
            train, test = (train.take(np.flatnonzero(side)) for side in (part > 0, part == 0))
        model = theory.refine(train, seed=args.seed)
        rules = model.extract(train, on=test, seed=args.seed)
        lines = len(rules.text.splitlines())
        print(f"{name}: {lines} lines\n{rules.report.text(5)}\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    commands = parser.add_subparsers(required=True)
    for run in (qian_sejnowski, flagship, planted, domains):
        command = commands.add_parser(run.__name__.replace("_", "-"))
        command.set_defaults(run=run)
        if run is flagship:
            command.add_argument("model", help="made by `rulelang refine chou_fasman cullpdb`")
        elif run is not qian_sejnowski:
            command.add_argument("names", nargs="*")
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
