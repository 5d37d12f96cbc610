"""Each way in which data reaches the native engine's stages, at the lengths that may go wrong."""

from unittest import mock

import numpy as np
import pytest

import rulelang
from rulelang.data.batch import Batch, Numbers, Symbols, offsets_of
from rulelang.engines.native import kernel
from rulelang.engines.native.scratch import TILE

CLASSES = "class hit = H. class miss = M. default miss."
LONG = 60_000


def records(theory, lengths, words=300):
    draw, size, columns = np.random.default_rng(0), sum(lengths), {}
    for source in theory.program.inputs:
        if source.kind == "number":
            known = draw.random(size) < 0.9
            columns[source.name] = Numbers(
                draw.integers(-99, 99, size) * known, known, source.places
            )
        elif source.kind == "symbol":
            codes = draw.integers(0, words, size) // draw.choice([1, 50], size)
            vocabulary = tuple(f"W{n}" for n in range(words))
            columns[source.name] = Symbols(codes.astype("i4" if words > 255 else "u1"), vocabulary)
        else:
            codes = draw.choice([source.vocabulary.index(each) for each in "ACGT"], size)
            columns[source.name] = Symbols(codes.astype(np.uint8), source.vocabulary)
    return Batch(offsets_of(lengths), columns, bound_to=theory.program.inputs)


def assert_agree(theory, batch, threads=(1, 2, 3)):
    expected = theory.predict(batch, engine="reference").codes.tolist()
    for count in threads:
        assert theory.predict(batch, engine="native", threads=count).codes.tolist() == expected
    return expected


@pytest.mark.parametrize(
    "rules",
    [
        "input s : dna. hit :- {A, G}.",
        "input s : dna. hit :- A@-70, not C@3 or pad@2.",
        "input s : dna. hit :- A or hit@1, not C.",
        "input x : number(0). hit :- x > 50 or hit@-1, x@1 > -50.",
        'input w : symbol. hit :- w@-1 in {W0, W1} or w@1 matches "7$".',
    ],
)
def test_records_that_end_at_the_edge_of_a_step_or_a_tile(rules):
    theory = rulelang.parse(f"{CLASSES} {rules}")
    for length in (0, 1, 63, 64, 65, TILE - 1, TILE, TILE + 1, 4 * TILE - 1):
        assert_agree(theory, records(theory, [length]))
    assert set(assert_agree(theory, records(theory, [0, 0, 5, 3 * TILE, 0, 64], 200))) == {0, 1}
    assert_agree(theory, records(theory, [0, 1, 2, 10] * 400))


def calls_on_one_record(rules):
    """How many times two threads call the kernel."""
    calls, compiled = [], kernel.compiled

    def counted(*arguments, **options):
        function = compiled(*arguments, **options)
        return lambda *given: (calls.append(given), function(*given))

    theory = rulelang.parse(f"input s : dna. {CLASSES} {rules}")
    with mock.patch.object(kernel, "compiled", counted):
        assert set(assert_agree(theory, records(theory, [LONG]), [2])) == {0, 1}
    count = len(calls)
    assert_agree(theory, records(theory, [LONG]), [5])
    return count


@pytest.mark.parametrize(
    "rules", ["hit :- A@-300, C@200.", "hit :- A or hit@-1, not C.", "hit :- since(A: count) > 3."]
)
def test_threads_share_a_record_whose_state_forgets(rules):
    assert calls_on_one_record(rules) == 3


@pytest.mark.parametrize(
    "rules", ["hit :- pad@-1 or hit@-3.", "hit :- since(pad@-1: count A) > 10000."]
)
def test_a_wrong_guess_at_the_seam_is_mended(rules):
    assert calls_on_one_record(rules) == 4


@pytest.mark.parametrize(
    ("rules", "guesses"),
    [
        ("hit :- A or hit@1, not C.", [True]),
        ("p :- A, not p@1. hit :- p@70 or hit@-1, G.", [True]),
        ("hit :- until(A: count) > since(C: count).", [True]),
        ("hit :- pad@1 or hit@3.", [True, False]),
        ("hit :- until(pad@1: count A) > 10000.", [True, False]),
    ],
)
def test_backward_state_on_a_long_record_is_guessed_until_a_guess_fails(rules, guesses):
    theory, plans = rulelang.parse(f"input s : dna. {CLASSES} {rules}"), []

    def noted(plan, *rest):
        plans.append(plan)
        return kernel.Kernel(plan, *rest)

    with mock.patch("rulelang.engines.native.Kernel", noted):
        assert set(assert_agree(theory, records(theory, [5, 0, 66_000, 65, 9000]))) == {0, 1}
    assert [plan.is_guess for plan in plans] == guesses


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("place", [1, 4321, 9998])
def test_a_large_number_that_the_sample_misses(place, threads):
    theory = rulelang.parse(f"input x : number(0). {CLASSES} hit :- x * x@-1 > 100000000000.")
    batch = records(theory, [10_000])
    column = batch.columns["x"]
    column.units[place : place + 2], column.known[place : place + 2] = -(10**17), True
    assert assert_agree(theory, batch, [threads]).count(0) >= 1


@pytest.mark.parametrize(
    "rules",
    [
        "input s : dna. p :- A@1. hit :- count(k in -30..40: p@k) > 7, not G@-3 or pad@3, T.",
        "input s : dna. input t : dna. hit :- s@-2 = A, t@5 != C or t@-19 = G.",
        "input x : number(0). value v = x * x@1. hit :- v@-1 > 0, not v@2 > 9 or missing(x@4).",
        'input w : symbol. hit :- w@-1 in {W0, W1} or w@2 matches "7$".',
        "input s : dna. hit :- A or hit@-1, not C.",
    ],
)
def test_any_number_of_records_with_an_anchor(rules):
    theory = rulelang.parse(f"{CLASSES} anchor 20. {rules}")
    lengths = np.random.default_rng(0).choice([20, 20, 21, 23, 24, 36, 70], TILE + 1).tolist()
    batch = records(theory, lengths)
    expected = assert_agree(theory, batch)
    assert set(expected) == {0, 1}
    for count in (0, 1, 63, 64, 65, 512, 513, TILE):
        part = batch.records(0, count)
        assert theory.predict(part, engine="native").codes.tolist() == expected[:count]


@pytest.mark.parametrize("name", ["promoters", "splice"])
def test_a_theory_with_an_anchor_is_not_run_at_every_position(name):
    theory = rulelang.load(name)
    with mock.patch.object(rulelang.engines.Engines, "run", side_effect=AssertionError):
        assert len(theory.predict(records(theory, [60] * 9), engine="native").codes) == 9


@pytest.mark.parametrize("anchor", ["", "anchor 2."])
@pytest.mark.parametrize("rules", ["", CLASSES])
def test_a_theory_that_reads_nothing(rules, anchor):
    theory = rulelang.parse(f"input s : dna. {rules} {anchor}")
    found = theory.predict(["ACG", "TT"], engine="native", threads=2)
    assert found.codes.tolist() == [1] * (2 if anchor else 5) if rules else found.codes is None
