from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from results_support import THREE, cut

import rulelang
from rulelang.data import Texts

THEORY = rulelang.parse(
    """input s : protein. class helix = H. class coil = C. default coil.
    helix :- A. pair :- A, A@1. value ratio = 1 / count(k in 0..2: A@k)."""
)


def test_labels_are_strings_lists_or_one_per_record():
    assert THREE.predict(["AV", "", "G"]).labels == ["HE", "", "C"]
    text = 'input s : dna. class yes = "EI". class no = N. default no. yes :- G.'
    assert rulelang.parse(text).predict(["GA"]).labels == [["EI", "N"]]
    assert rulelang.parse(text + " anchor 2.").predict(["GA", "AG"]).labels == ["N", "EI"]


def test_shown_names():
    result = THEORY.predict("AAAG", show=["pair", "ratio"])
    assert result["pair"].tolist() == [True, True, False, False]
    np.testing.assert_array_equal(result["ratio"], [1 / 3, 1 / 2, 1, np.nan])
    assert result.shown["ratio"].tolist() == [Fraction(1, 3), Fraction(1, 2), 1, None]
    with pytest.raises(rulelang.RulelangError, match=r"show=\['helix'\]"):
        result["helix"]
    with pytest.raises(rulelang.RulelangError, match="did you mean `pair`"):
        result["pear"]


def test_spans_count_from_one_and_stop_at_a_record_end():
    result = THEORY.predict(["GAAA", "AA"], show=["pair"])
    assert result.spans() == [("1", "coil", 1, 1), ("1", "helix", 2, 4), ("2", "helix", 1, 2)]
    assert result.spans("pair") == [("1", "pair", 2, 3), ("2", "pair", 1, 1)]


@given(st.lists(st.text("AG", max_size=5), min_size=1), st.lists(st.integers(0, 30)))
def test_cutting_and_joining_loses_nothing(records, places):
    whole = THEORY.predict(records, show=["ratio"], engine="reference")
    again = rulelang.Prediction.concat(cut(whole, places))
    assert again.labels == whole.labels
    assert again.shown["ratio"].tolist() == whole.shown["ratio"].tolist()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames(library):
    pytest.importorskip(library)
    result = THEORY.predict(["AA", "G"], show=["pair", "ratio"])
    result = replace(result, batch=replace(result.batch, headers=Texts.of(["a", "a x"])))
    frame = result.to_frame(library)
    assert {name: list(frame[name]) for name in frame.columns[:-1]} == {
        "record": ["a", "a", "a"],
        "position": [1, 2, 1],
        "s": ["A", "A", "G"],
        "label": ["H", "H", "C"],
        "pair": [True, False, False],
    }
    np.testing.assert_array_equal(frame["ratio"].to_numpy(), [0.5, 1, np.nan])


def test_repr_shows_the_start():
    assert repr(THREE.predict("AV")) == (
        "Prediction: 1 record, 2 positions\n>1\ns      AV  1-2\nlabel  HE"
    )
    long = repr(THREE.predict(["AVG" * 100] * 30, engine="reference"))
    assert long.startswith("Prediction: 30 records, 9,000 positions")
    assert long.endswith("\n...")
    assert len(long.splitlines()) <= 32
    assert repr(THREE.predict([])) == "Prediction: 0 records, 0 positions"


def test_html_escapes_names_and_tints_runs():
    result = THREE.predict("AAV")
    result = replace(result, batch=replace(result.batch, headers=Texts.of(["<script>\x1b[31mx"])))
    page = result._repr_html_()
    assert "<script>" not in page
    assert "\x1b" not in page
    assert ">HH</span>" in page
