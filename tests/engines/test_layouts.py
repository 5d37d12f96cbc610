"""Records with gaps between them and without, and the shorter ways to the same answers."""

import random
from unittest import mock

import numpy as np
import pytest
from llvmlite import binding
from test_agreement import EXAMPLES, LEVELS, blocks_of, laid_out, listed
from test_paths import CLASSES, assert_agree, records

import rulelang
from rulelang.engines import Engines, evaluate
from rulelang.engines.native import kernel
from rulelang.engines.stream import Stream

LEVELS_HERE = [k for k, v in LEVELS.items() if not k or binding.get_host_cpu_features().get(v)]
LONG_TABLE = ", ".join(f"W{n}: {n * 37 % 101 - 50}" for n in range(0, 300, 3))
LONG_SET = ", ".join(f"W{n}" for n in range(1, 300, 2))
HEAD = f"""input s : dna. input x : number(1). input w : symbol.
    table t = {{A: 3, C: -7, G: 100, pad: 5}}. table pair = {{AC: 4, CG: -9, TT: 2, others: 1}}.
    table long = {{{LONG_TABLE}, others: 2, pad: -3}}. set odd = {{{LONG_SET}}}.
    p :- s = A or p@-1, s != C. value u = x * x@1."""
TERMS = ["t(s@k)", "x@k", "u@k", "pair(s@k)", "long(w@k)", "t(s@(k - 2)) * t(s@k)"]
TESTS = ["s@k = A", "not p@k", "pad@k", "s@k = C, s@(k + 1) != G", "w@k in odd", "x@k > 9"]
TESTS += ['w@k matches "7$" or p@(k - 1)']


def drawn_windows(choose):
    """Windows on either side or both, of terms that are not 0 in padding or read two places."""
    rules = [HEAD]
    for number in range(3):
        low = choose.choice([-70, -45, -13, -2, 0, 3])
        places = f"k in {low}..{low + choose.choice([2, 13, 44, 90])}"
        kind = choose.choice(["sum", "sum", "count", "count", "max", "min", "any", "all"])
        term = choose.choice(TERMS if kind in ("sum", "max", "min") else TESTS)
        head = f"v{number} :-" if kind in ("any", "all") else f"value v{number} ="
        rules.append(f"{head} {kind}({places}: {term}).")
    scan = f"{choose.choice(['since', 'until'])}(s = T, x > 0: {choose.choice(['sum', 'max'])}"
    return " ".join([*rules, f"value v3 = {scan} {choose.choice(TERMS).replace('k', '0')})."])


@pytest.mark.parametrize("seed", range(EXAMPLES // 2))
def test_drawn_windows_whole_and_in_blocks(seed, monkeypatch):
    choose = random.Random(seed)
    theory = rulelang.parse(drawn_windows(choose))
    batch = records(
        theory, choose.choices([0, 1, 2, 9, 44, 64, 150], k=8), choose.choice([99, 300])
    )
    program, wanted = theory.program, [f"v{number}" for number in range(choose.choice([3, 4]))]
    expected = listed(evaluate(program, batch, wanted, "reference"))
    monkeypatch.setenv("RULELANG_CPU", choose.choice(LEVELS_HERE))
    engines = Engines(program)
    with laid_out(gapless=seed % 3):
        stream = Stream(program, lambda *given: engines.run(*given, "native"), wanted)
        parts = [
            part for part in map(stream.feed, blocks_of(batch, choose.choice([50, 999]))) if part
        ]
    found = {name: [x for _, each in parts for x in each[name].tolist()] for name in wanted}
    assert found == expected, theory.text


def plans_for(theory, *batches):
    """The plan that runs each batch."""
    plans, run = [], kernel.Kernel.run

    def noted(self, *given):
        plans.append(self._plan)
        return run(self, *given)

    with mock.patch.object(kernel.Kernel, "run", noted):
        return plans, [theory.predict(batch, engine="native").codes for batch in batches]


def test_short_records_lose_their_gaps_and_a_small_batch_compiles_nothing_new():
    theory = rulelang.parse(f"input s : dna. {CLASSES} hit :- count(k in -50..9: A@k) > 2, C@1.")
    short = records(theory, [0, 3, 10, 17] * 5000)
    few, long = short.records(0, 40), records(theory, [2_000_000])
    plans, codes = plans_for(theory, few, short, few, long)
    assert [plan.gap for plan in plans] == [50, 0, 0, 50]
    assert codes[0].tolist() == codes[1][: few.positions].tolist() == codes[2].tolist()


@pytest.mark.parametrize("rules", ["hit :- A or hit@1, not C.", "hit :- A@-2 or hit@-1, not C@1."])
def test_records_without_gaps_over_many_tiles_and_threads(rules):
    theory = rulelang.parse(f"input s : dna. {CLASSES} {rules}")
    with laid_out(gapless=True):
        assert_agree(theory, records(theory, [0, 0, *[1, 10, 0, 5] * 900, 4096, 7, 0]))


def test_outputs_that_are_larger_than_the_cache():
    theory = rulelang.parse("input s : dna. p :- A. value v = 1000 * C.")
    batch = records(theory, [7, (1 << 22) + 70])
    (plan,), _ = plans_for(theory, batch)
    found, codes = theory.predict(batch, engine="native", threads=3), batch.columns["s"].codes
    a, c = map(batch.columns["s"].vocabulary.index, "AC")
    assert plan.skips_cache
    assert np.array_equal(found["p"], codes == a) and np.array_equal(
        found["v"], 1000 * (codes == c)
    )
