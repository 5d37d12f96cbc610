"""The language's sugar against `re` and `Fraction`.

Both engines run the same lowering, so their agreement says nothing of it.
"""

import operator
import random
import re
import statistics
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulelang

CODES = {
    "A": "A", "C": "C", "G": "G", "T": "T", "U": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT",
    "K": "GT", "M": "AC", "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT",
}  # fmt: skip
ENGINES = pytest.mark.parametrize("engine", ["reference", "native"])


def hits(kind, call, records):
    return rulelang.parse(f"input s : {kind}. hit :- {call}.").predict(records)["hit"].tolist()


def starts(regex, records, offset=0):
    match = re.compile(regex).match
    return [
        0 <= at + offset < len(record) and bool(match(record, at + offset))
        for record in records
        for at in range(len(record))
    ]


def drawn(letters, seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(letters, k=length)) for length in (1, 2, 3, 5, 8, 40, 70)]


@settings(max_examples=60)
@given(st.text(list(CODES), min_size=1, max_size=4), st.integers(-3, 3), st.integers(0, 99))
def test_motif_is_a_regular_expression(motif, offset, seed):
    records = drawn("ACGT" * 6 + "".join(CODES), seed)
    within = ["".join(c for c in CODES if set(CODES[c]) <= set(CODES[code])) for code in motif]
    regex = "".join(f"[{letters}]" for letters in within)
    assert hits("dna", f'motif("{motif}")@{offset}', records) == starts(regex, records, offset)


ELEMENTS = {"A": "A", "K": "K", "x": ".", "[AK]": "[AK]", "{L}": "[^L]", "{AK}": "[^AK]"}
REPEATS = {"": "", "(2)": "{2}", "(0,1)": "{0,1}", "(1,3)": "{1,3}", "(0,2)": "{0,2}"}


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(*map(st.sampled_from, map(list, (ELEMENTS, REPEATS)))), min_size=1, max_size=4
    ),
    st.sampled_from([("", ""), ("", ""), ("<", "^")]),
    st.sampled_from([("", ""), ("", ""), (">", "$"), ("-[L>]", "(L|$)")]),
    st.integers(0, 99),
)
def test_prosite_is_a_regular_expression(parts, first, last, seed):
    pattern = first[0] + "-".join(element + repeat for element, repeat in parts) + last[0]
    regex = first[1] + "".join(ELEMENTS[e] + REPEATS[r] for e, r in parts) + last[1]
    records = drawn("AKL", seed)
    assert hits("protein", f'prosite("{pattern}")', records) == starts(regex, records)


def test_matches_is_a_search():
    words = ["Paris", "paris", "42", "x42", "", "élan", "Élan", "running", "ring"]
    for regex in ("^[A-Z]", "ing$", "[0-9]+", "^$", "^.lan$"):
        theory = rulelang.parse(f'input word : symbol. hit :- word matches "{regex}".')
        expected = [bool(re.search(regex, word)) for word in words]
        assert theory.predict({"word": words})["hit"].tolist() == expected


def readings(seed):
    """Records of two numbers, each missing at times, and often 0."""
    rng = random.Random(seed)

    def cell():
        return rng.choice([None, Decimal(0), *(Decimal(rng.randint(-30, 30)) / 10 for _ in "1234")])

    return {name: [[cell() for _ in range(n)] for n in (1, 2, 9, 64, 131)] for name in "xy"}


def check(cases, engine):
    """Each case is a value's source, with a function of one record's x, y and a position."""
    names = [f"v{number}" for number in range(len(cases))]
    values = "".join(f"value {n} = {source}.\n" for n, source in zip(names, cases, strict=True))
    theory = rulelang.parse(f"input x : number. input y : number.\n{values}")
    for seed in range(3):
        data = readings(seed)
        shown = theory.predict(data, show=names, engine=engine).shown
        exact = [[[v if v is None else Fraction(v) for v in r] for r in data[n]] for n in "xy"]
        for name, (source, value) in zip(names, cases.items(), strict=True):
            expected = [
                value(x, y, at) for x, y in zip(*exact, strict=True) for at in range(len(x))
            ]
            assert shown[name].tolist() == expected, source


def folded(operation, cells):
    known = [cell for cell in cells if cell is not None]
    if operation == "count":
        return len(cells)
    if operation == "sum":
        return sum(known)
    if not known:
        return None
    return {"mean": sum(known) / len(known), "min": min(known), "max": max(known)}[operation]


def stretch(scan, x, at):
    """The positions that a scan on `x > 0.5` covers, or None where it is missing."""
    holds = [cell is not None and cell > Fraction(1, 2) for cell in x]
    marks = [i for i, held in enumerate(holds) if held != (scan == "run")]
    before = max((i for i in marks if i <= at), default=None)
    after = min((i for i in marks if i >= at), default=None)
    if scan == "since":
        return None if before is None else slice(before + 1, at + 1)
    if scan == "until":
        return None if after is None else slice(at, after)
    return slice(0 if before is None else before + 1, after) if holds[at] else None


@ENGINES
@pytest.mark.parametrize("scan", ["since", "until", "run"])
def test_scans_are_folds_over_their_stretch(scan, engine):
    def case(operation):
        def value(x, y, at):
            covered = stretch(scan, x, at)
            return None if covered is None else folded(operation, y[covered])

        return f"{scan}(x > 0.5: {operation}{'' if operation == 'count' else ' y'})", value

    check(dict(map(case, ["count", "sum", "mean", "min", "max"])), engine)


def cell_at(cells, at):
    return cells[at] if 0 <= at < len(cells) else None


def lifted(function, shift=0, otherwise=None):
    """A function of `x` and `y@shift`; `otherwise` if one is missing, or it divides by 0."""

    def value(x, y, at):
        a, b = x[at], cell_at(y, at + shift)
        try:
            return otherwise if a is None or b is None else function(a, b)
        except ZeroDivisionError:
            return otherwise

    return value


@ENGINES
def test_arithmetic_is_exact_and_keeps_what_is_missing(engine):
    check(
        {
            "x + y@1": lifted(operator.add, 1),
            "x - y@-2": lifted(operator.sub, -2),
            "x * y": lifted(operator.mul),
            "x / y": lifted(operator.truediv),
            "abs(x / y) - x / 3": lifted(lambda a, b: abs(a / b) - a / 3),
            "1 / (x / y)": lifted(lambda a, b: 1 / (a / b)),
            "1 * (x / y > 0.5)": lifted(lambda a, b: a / b > Fraction(1, 2), otherwise=0),
            "1 * (x != y)": lifted(operator.ne, otherwise=0),
            "1 * (not x <= y@1)": lifted(operator.gt, 1, otherwise=1),
            "1 * (missing(x / y))": lifted(lambda a, b: 0 * (a / b), otherwise=1),
            "mean(k in -1..1: x@k)": lambda x, y, at: folded("mean", x[max(at - 1, 0) : at + 2]),
        },
        engine,
    )


@ENGINES
def test_a_rolling_variance(engine):
    def variance(x, _, at):
        known = [cell for cell in x[max(at - 11, 0) : at + 1] if cell is not None]
        return statistics.pvariance(known) if known else None

    off = "(x@k - mean(j in -11..0: x@j))"
    check({f"mean(k in -11..0: {off} * {off})": variance}, engine)
