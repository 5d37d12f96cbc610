from decimal import ROUND_HALF_UP, Context, Decimal

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rulelang.results.prediction import Decimals
from rulelang.results.writers.fields import Cells, Words, joined, spelled
from rulelang.results.writers.numerals import decimals, integers, spaced

TEXT = st.text(max_size=5) | st.integers(0, 300).map(lambda size: ("abcdefg" * 50)[:size])
COUNTS = st.integers(0, 2**63 - 1) | st.sampled_from([0, 9, 10, 9999, 10_000, 10**18])


def rows_of(grid):
    return joined(len(grid), [grid]).tolist()


@settings(max_examples=40)
@given(st.lists(st.tuples(TEXT, TEXT, COUNTS), max_size=20), st.sampled_from([1, 9]))
def test_joining(way, rows, times):
    left, right = (Cells.of(row[side] for row in rows) for side in (0, 1))
    counts, order = np.array([row[2] for row in rows], np.int64), np.arange(len(rows))
    backward = Words(right[::-1], order[::-1].astype(np.uint8))
    fields = [left, b", ", Words(right, order), counts, b"", backward, integers(counts)]
    fields.append(Words.of("-+", counts % 2 == 1))
    expected = [f"{a}, {b}{count}{b}{count}{'-+'[count % 2]}" * times for a, b, count in rows]
    found = joined(len(rows), fields * times)
    assert (found.tolist(), found.data.tobytes().decode()) == (expected, "".join(expected))


def test_counts_of_up_to_nine_digits(way):
    counts = np.concatenate([np.arange(10_000) * 10_001, 10 ** np.arange(10), [10**8 - 1]])
    assert joined(len(counts), [counts]).tolist() == list(map(str, counts))


@given(st.binary(min_size=1, max_size=7), st.data())
def test_spelling(letters, data):
    codes = data.draw(st.lists(st.integers(0, len(letters) - 1)))
    assert spelled(np.array(codes, np.uint8), letters).tolist() == [letters[c] for c in codes]


@given(st.lists(COUNTS))
def test_integers(numbers):
    array = np.array(numbers, np.int64)
    assert rows_of(integers(array)) == list(map(str, numbers))
    assert rows_of(spaced(array, 4)) == [f"{number:4d}" for number in numbers]


def plain(top, bottom, places):
    wide = Context(prec=200, rounding=ROUND_HALF_UP)
    value = wide.quantize(wide.divide(top, bottom), Decimal(10) ** -places)
    return f"{wide.normalize(value):f}" if value else "0"


TOPS = st.lists(st.integers(-2000, 2000) | st.integers(-(2**63), 2**63 - 1), min_size=1)
PLACES = {1: 0, 100: 2, 8: 3, 10**9: 9, 10**30: 30, 3: 6, 1900: 6, 3 * 10**17: 17, 2_000_001: 6}


@given(TOPS, st.sampled_from(list(PLACES)), st.sampled_from([1, 10**25]))
def test_decimals_are_exact_or_rounded(tops, bottom, factor):
    tops = [top * factor for top in tops]
    values = Decimals(np.array(tops, np.int64 if factor == 1 else object), bottom)
    assert rows_of(decimals(values)) == [plain(top, bottom, PLACES[bottom]) for top in tops]


@given(TOPS, st.data())
def test_quotients_and_missing_values(tops, data):
    below = st.integers(-9, 9) | st.integers(-(2**63), 2**63 - 1)
    bottoms = np.array([data.draw(below) for _ in tops])
    expected = [plain(t, int(b), 6) if b else "null" for t, b in zip(tops, bottoms, strict=True)]
    assert rows_of(decimals(Decimals(np.array(tops), bottoms, bottoms != 0), b"null")) == expected


def test_the_lowest_int64_as_a_denominator():
    assert rows_of(decimals(Decimals(np.array([1]), np.array([-(2**63)])))) == ["0"]
