"""Cycles that run as automata, and those that are just too large to."""

import random
from itertools import cycle

import pytest
from llvmlite import binding
from test_agreement import EXAMPLES, LEVELS, blocks_of, laid_out
from test_paths import CLASSES, assert_agree, records

import rulelang
from rulelang.engines import Engines
from rulelang.engines.native.plan import plan
from rulelang.engines.native.scratch import TILE
from rulelang.engines.native.simplify import Sizes
from rulelang.engines.stream import Stream

EDGES = [0, 1, 63, 64, 65, 0, TILE - 1, TILE, TILE + 1, 2, 2 * TILE]
DNA = "input s : dna."
WORDS = "{" + ", ".join(f"W{n}" for n in range(0, 200, 2)) + "}"


def machine(count, forward=True):
    """`count` states that A steps through and C and G mix. With padding's, there is one more."""
    choose, rules = random.Random(count), [DNA, "initially q0." * forward]
    for n in range(count):
        last = f"q{n}(input)" if forward else f"(q{n}@1{' or pad@1' * (not n)})"
        targets = [(n + 1) % count, choose.randrange(count), choose.randrange(count), n]
        rules += [f"q{to} :- {last}, {base}." for to, base in zip(targets, "ACGT", strict=True)]
    return " ".join([*rules, *(f"hit :- q{n}." for n in range(1, count, 2))])


SMALL = {
    "the most states": machine(9),
    "backward": machine(9, forward=False),
    "a toggle": f"{DNA} hit :- A, not hit@-1 or not A, hit@-1.",
    "three positions back": f"{DNA} hit :- A@2, not hit@-1 or hit@-3, not C@-1.",
    "three positions ahead": f"{DNA} hit :- A@2, not hit@1 or hit@3, not C@-1.",
    "the last label": f"{DNA} hit :- label@-1 = miss, not A or label@-2 = hit, C.",
    "numbers": "input x : number(0). p :- x > 0, not hit@-1. hit :- p@-1 or hit@-1, x@1 < 50.",
    "a long set": f"input w : symbol. hit :- w in {WORDS}, not hit@-1 or w = W1, hit@-1.",
    "one after another": f"{DNA} p :- A, not p@1. hit :- p@-1, not hit@-1 or hit@-2, not p.",
}
LARGE = {"a state too many": machine(10), "far back": f"{DNA} hit :- A or hit@-9, not C."}


def settled(theory, batch, size, engines):
    both, turns = Engines(theory.program), iter(engines)
    stream = Stream(theory.program, lambda *given: both.run(*given, next(turns)), ["label"])
    parts = [part for part in map(stream.feed, blocks_of(batch, size)) if part]
    return [code for _, found in parts for code in found["label"].tolist()]


@pytest.mark.parametrize("name", SMALL | LARGE)
def test_a_cycle_at_every_edge(name):
    theory = rulelang.parse(f"{CLASSES} {(SMALL | LARGE)[name]}")
    stages = plan(theory.program.pruned(["label"]), ["label"], Sizes(), 64).stages
    kinds = {stage.kind for stage in stages} & {"automaton", "cycle"}
    assert kinds == {"automaton" if name in SMALL else "cycle"}
    batch = records(theory, EDGES)
    expected = assert_agree(theory, batch)
    assert set(expected) == {0, 1}
    assert settled(theory, batch, 65, cycle(["native"])) == expected


@pytest.mark.parametrize("level", [level for level in LEVELS if level])
@pytest.mark.parametrize("name", ["backward", "a long set"])
def test_each_set_of_vector_instructions(name, level, monkeypatch):
    if not binding.get_host_cpu_features().get(LEVELS[level]):
        pytest.skip(f"this processor is not {level}")
    monkeypatch.setenv("RULELANG_CPU", level)
    theory = rulelang.parse(f"{CLASSES} {SMALL[name]}")
    assert_agree(theory, records(theory, EDGES[:7]))


def test_threads_share_a_count_that_never_forgets():
    theory = rulelang.parse(f"{CLASSES} {SMALL['a toggle']}")
    assert_agree(theory, records(theory, [60_000]), [2, 3, 5])


def test_a_state_that_only_an_earlier_block_has_the_numbers_to_reach():
    rules = "p :- x > 1000000 or hit@-1. hit :- p@-1, x < 90 or hit@-1, x > 0, not p@-1."
    theory = rulelang.parse(f"input x : number(0). {CLASSES} {rules}")
    batch = records(theory, [40])
    column = batch.columns["x"]
    column.units[:], column.known[:] = 1, True
    column.units[3] = 10**9
    expected = theory.predict(batch, engine="reference").codes.tolist()
    assert 0 in expected[20:]
    assert settled(theory, batch, 20, ["reference", "native"]) == expected


def drawn_cycle(choose):
    """Rules that are mostly state, as those of `generated` seldom are."""
    step, names = choose.choice([-1, -1, 1]), ["hit", "p", "q"][: choose.randint(1, 3)]
    atoms = ["A", "{C, G}", "T@1", "G@-1", "pad@-1", "pad@1", "pad@-2", "purine", "purine@-1"]
    atoms += [f"{name}@{step * far}" for name in names for far in (1, 1, 2)]
    atoms += [f"{names[-1]}(input)", "label@-1 = miss", "t@0 + (hit@-1) > 1"] * (step < 0)
    rules = [f"{DNA} purine :- {{A, G}}. table t = {{A: 1, C: 2}}.", f"initially {names[-1]}."]
    for name in names * 2:
        body = [choose.choice(["", "not "]) + atom for atom in choose.sample(atoms, 3)]
        rules.append(f"{name} :- {', '.join(body)}.")
    return " ".join(rules)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_a_drawn_cycle(seed):
    theory = rulelang.parse(f"{CLASSES} {drawn_cycle(random.Random(seed))}")
    batch = records(theory, [*EDGES[:6], 2, 3, 300])
    with laid_out(gapless=seed % 2):
        expected = assert_agree(theory, batch)
        assert settled(theory, batch, 7, cycle(["reference", "native", "native"])) == expected
