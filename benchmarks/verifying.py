"""Remake the figures of docs/testing.md: `python benchmarks/verifying.py times` or `mutants`."""

import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from random import Random

import click
from hypothesis import find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample
from timing import best, children_time

import rulelang
from rulelang.verify.comparing import Sameness
from rulelang.verify.mutate.mutation import Mutation
from rulelang.verify.solve.proving import decide
from rulelang.verify.testing import try_drawn

FLAGSHIP = rulelang.load("chou_fasman")
RULES = FLAGSHIP.text[: FLAGSHIP.text.index("\ntest ")]
FALSE = {
    "some class always holds": "helix or sheet or coil",
    "no motif of 12": 'not motif("WCHMKYDERFNQ")',
    "no helix of 40": "not run(helix: count) >= 40",
}


@click.group(help=__doc__)
def main():
    pass


def command_seconds(*arguments):
    """The least CPU time of three runs, start-up included."""
    command = [sys.executable, "-m", "rulelang", *arguments]
    return best(lambda: subprocess.run(command, check=True, capture_output=True), 3, children_time)


def planted(claim, seed):
    program = rulelang.parse(f'{RULES}\nproperty "p": {claim}.').program
    example = try_drawn(program, seed=seed).outcomes[0].counterexample
    return example and len(example.record)


def plain(claim, seed):
    """Hypothesis as it is mostly used: random text, each example run by itself."""
    theory = rulelang.parse(f"{RULES}\nbroken :- not ({claim}).")
    with suppress(NoSuchExample):
        found = find(
            st.text("ACDEFGHIKLMNPQRSTVWY", min_size=1),
            lambda text: theory.predict(text, show=["broken"])["broken"].any(),
            settings=settings(max_examples=1000, database=None, deadline=None),
            random=Random(seed),
        )
        return len(found)


@main.command()
def times():
    """The two commands on the flagship, and false properties beside plain Hypothesis."""
    for command in ("test", "prove"):
        print(f"rulelang {command} chou_fasman: {command_seconds(command, 'chou_fasman'):.1f} s")
    for title, claim in FALSE.items():
        for way in (planted, plain):
            began = time.process_time()
            lengths = [way(claim, seed) for seed in range(5)]
            seconds = (time.process_time() - began) / 5
            print(f"{title}, {way.__name__}: {seconds:.2f} s a run; lengths found {lengths}")


@main.command()
@click.argument("name", default="chou_fasman")
def mutants(name):
    """The share caught, of the mutants that change behaviour. The prover decides every one."""
    theory, counts, began = rulelang.load(name), Counter(), time.process_time()
    for mutant, status, _ in Mutation(theory).fates():
        if status != "invalid":
            claim = Sameness(theory.program, mutant.applied(theory).program).claim
            verdict = decide(claim, shortest=False).status
            counts[mutant.kind, verdict, status == "caught"] += 1
            if verdict == "unknown" or (verdict == "refuted" and status != "caught"):
                print(f"{status}, {verdict}: {mutant}")
    for kind in [*sorted({key[0] for key in counts}), "all"]:
        own = Counter()
        for (each, *fate), count in counts.items():
            own[tuple(fate)] += count * (kind in (each, "all"))
        caught, missed = own["refuted", True], own["refuted", False]
        same, unknown = (own[v, True] + own[v, False] for v in ("proved", "unknown"))
        print(f"{kind}: {caught} of {caught + missed} caught; {same} the same; {unknown} unknown")
    print(f"{time.process_time() - began:.0f} s of CPU")


if __name__ == "__main__":
    main()
