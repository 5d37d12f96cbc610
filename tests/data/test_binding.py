import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from Bio.Seq import MutableSeq, Seq
from Bio.SeqRecord import SeqRecord

import rulelang
from rulelang.data import Literal, bind, read
from rulelang.errors import DataError

COLUMNS = {"Light": [1.255, None, 3.0], "door": ["a", "bb", "a"], "on": [1, 0, 1]}
BOUND = [("1", [126, None, 300], ["a", "bb", "a"], "101")]


@pytest.fixture(scope="module")
def room(theory_of):
    return theory_of({"light": "number(2)", "door": "symbol"}, {"on": "1", "off": "0"})


@pytest.mark.parametrize(
    "data",
    [
        ["MKV", "la"],
        ("MKV*", b"L A"),
        iter(["MKV", "LA"]),
        [Seq("MKV"), MutableSeq("LA")],
        [SeqRecord(Seq("MKV")), SeqRecord(Seq("LA"))],
        [list("MKV"), list("LA")],
        np.array(["MKV", "LA"]),
        np.array([b"MKV", b"LA"]),
        pd.Series(["MKV", "LA"]),
        pd.DataFrame({"Sequence": ["MKV", "LA"]}),
        pa.table({"aa": ["MKV", "LA"]}),
        {"aa": ["MKV", "LA"]},
        {"1": "MKV", "2": "LA"},
        ">1\nMKV\n>2\nLA",
    ],
)
def test_records_in_any_container(records, protein, data):
    assert records(bind(data, protein.program.inputs)) == [("1", "MKV"), ("2", "LA")]


@pytest.mark.parametrize(
    "data", ["mkv", b"MKV", Seq("MKV"), np.array(list("MKV")), {"aa": "MKV"}, {"aa": list("MKV")}]
)
def test_one_record(records, protein, data):
    assert records(bind(data, protein.program.inputs)) == [("1", "MKV")]


def test_biopython_records_keep_their_headers(protein):
    record = SeqRecord(Seq("MK"), "a", description="first")
    assert bind(record, protein.program.inputs).headers.tolist() == ["a first"]


def test_no_records_and_empty_records(records, protein, room):
    assert records(bind([], room.program.inputs)) == records(bind([], protein.program.inputs)) == []
    assert records(bind("", protein.program.inputs)) == [("1", "")]
    assert records(bind({"light": [], "door": []}, room.program.inputs)) == [("1", "", "")]


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        {name: np.array(values, object) for name, values in COLUMNS.items()},
        [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)],
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"Light": "float32", "door": "category", "on": bool}),
        pd.DataFrame(COLUMNS).to_records(index=False),
        pa.table(COLUMNS),
    ],
)
def test_tables_in_any_container(records, room, data):
    assert records(bind(data, room.program.inputs, theory=room)) == BOUND


def test_polars_frames(records, room):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(COLUMNS)
    for data in (frame, frame.lazy(), frame.with_columns(pl.col("door").cast(pl.Categorical))):
        assert records(bind(data, room.program.inputs, theory=room)) == BOUND
    grouped = read(frame[1:], theory=room, group="on")
    assert records(grouped) == [("0", [None], ["bb"]), ("1", [300], "a")]


def test_arrays_of_numbers(records, theory_of):
    one = theory_of({"x": "number(0)"}).program.inputs
    two = theory_of({"x": "number(0)", "y": "number(1)"}).program.inputs
    array = np.array([[1, 2], [3, 4]])
    for data in ([1, 2], array[0], array[:1].T, range(1, 3), pd.Series([1.0, 2.0])):
        assert records(bind(data, one)) == [("1", [1, 2])]
    for data in (array, list(array), array.tolist()):
        assert records(bind(data, one)) == [("1", [1, 2]), ("2", [3, 4])]
        assert records(bind(data, two)) == [("1", [1, 3], [20, 40])]
    assert records(bind(array[:, None], two)) == [("1", [1], [20]), ("2", [3], [40])]


def test_numbers_bind_to_fewer_places_half_to_even(theory_of):
    fine = bind([0.5, 1.5, -0.5, -2.5, 2.51], theory_of({"x": "number"}).program.inputs)
    coarse = bind(fine, theory_of({"x": "number(0)"}).program.inputs)
    assert coarse.columns["x"].units.tolist() == [0, 2, 0, -2, 3]


def test_binding_shares_memory_and_is_idempotent(protein):
    batch = read(Literal("MKVL"))
    bound = bind(batch, protein.program.inputs)
    assert bound.columns["aa"] is batch.columns["sequence"]
    assert bind(bound, protein.program.inputs) is bound


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"light": [1, 2], "door": ["a"]}, "different lengths"),
        ({"light": [1, "x"], "door": ["a", "b"]}, "row 2: column `light`: `x` is not a number"),
        ({"light": [np.inf], "door": ["a"]}, "`inf` is not a number"),
        ({"light": [10**17], "door": ["a"]}, "too large"),
        ({"light": [1]}, "no column for the input `door`"),
        ({"light": 1, "door": "a"}, "one value"),
        (np.zeros((4, 3)), "one column for each"),
        ("MKV", "the theory reads"),
        (None, "cannot read a NoneType"),
    ],
)
def test_what_does_not_fit_is_refused(room, data, message):
    with pytest.raises(DataError, match=message):
        bind(data, room.program.inputs)


@pytest.mark.parametrize("data", ["proteins.fasta", Path("proteins")])
def test_a_path_is_never_read_as_a_protein(protein, data):
    with pytest.raises(DataError, match=r"rulelang\.read"):
        bind(data, protein.program.inputs)


def test_heavy_libraries_are_imported_only_at_need(saved):
    script = (
        "import sys; from rulelang.data import read\n"
        f"read({str(saved('>a' + chr(10) + 'MK'))!r}); assert 'pyarrow' not in sys.modules\n"
        f"read({str(saved('id,seq' + chr(10) + 'a,MK'))!r}); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "written", ["MetLysVal", "Met-Lys-Val-Leu", "MET LYS VAL", ">a\n1 Met Lys Val\n", ["MetLysVal"]]
)
def test_three_letter_codes_are_not_read_letter_by_letter(theory_of, written):
    inputs = theory_of({"s": "protein"}, {}).program.inputs
    with pytest.raises(DataError, match="three-letter codes"):
        bind(written, inputs)
    assert bind("METLYSVAL", inputs).positions == bind("metlysval", inputs).positions == 9


def test_a_duration_is_not_a_number_of_some_unit(room):
    frame = pd.DataFrame({"light": pd.to_timedelta([1], "s"), "door": ["a"]})
    with pytest.raises(DataError, match="is not a number"):
        bind(frame, room.program.inputs)


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame.to_dict,
        lambda frame: list(frame.itertuples()),
        lambda frame: [row for _, row in frame.iterrows()],
        lambda frame: list(frame.to_records()),
        lambda frame: [{"b": 1}, *frame.to_dict("records")[1:]],
    ],
)
def test_rows_and_columns_keep_their_names(theory_of, form):
    inputs = theory_of({"a": "number(0)", "b": "number(0)"}).program.inputs
    bound = bind(form(pd.DataFrame({"b": [1, 2], "a": [0, 20]}, index=[7, 5])), inputs)
    assert [bound.columns[name].units.tolist() for name in "ab"] == [[0, 20], [1, 2]]


@pytest.mark.parametrize(
    ("kind", "data", "message"),
    [
        ("number", {"x": "12"}, "is one value"),
        ("number", {"x": {1, 2}}, "has no order"),
        ("number", [{"x": 1}, {"X": 2}], "some rows have `x` and others `X`"),
        ("number", [{"x": 1}, 2], "row 2 is not"),
        ("number", {"x": {0: 1, 1: 2}, "y": {1: 1, 0: 2}}, "the same keys"),
        ("protein", {"aa": "AAAAGS", "bb": "GVIVYG"}, "could be two records"),
    ],
)
def test_objects_that_would_be_misread(theory_of, kind, data, message):
    with pytest.raises(DataError, match=message):
        bind(data, theory_of({"x": kind}).program.inputs)


def test_a_category_may_be_null(theory_of):
    inputs, values = theory_of({"x": "symbol"}).program.inputs, ["up", None, "down", ""]
    for frame in (pl.DataFrame({"x": values}, {"x": pl.Categorical}), pd.DataFrame({"x": values})):
        frame = frame.astype("category") if isinstance(frame, pd.DataFrame) else frame
        assert bind(frame, inputs).columns["x"].tolist() == ["up", "", "down", ""]


def test_a_string_is_words_if_the_rules_name_words():
    log = rulelang.parse("input level : symbol. bad :- level = ERROR.")
    assert log.predict("INFO ERROR , E")["bad"].tolist() == [0, 1, 0, 0]
    assert log.predict({"level": "INFO ERROR"})["bad"].tolist() == [0, 1]
    assert log.predict(["INFO", "ERROR"])["bad"].tolist() == [0, 1]
    assert log.stream().feed("ERROR")["bad"].tolist() == [1]
    letters = rulelang.parse("input letter : symbol. bad :- letter in {E, F, '<unk>'}.")
    assert letters.predict("A E")["bad"].tolist() == [0, 0, 1]


def test_names_that_are_not_the_inputs_do_not_matter(theory_of):
    inputs = theory_of({"x": "number(0)"}).program.inputs
    series = [pd.Series([1, 2], index=["10:00", "10:01"])] * 2
    assert bind(series, inputs).lengths.tolist() == [2, 2]
    rows = [{"x": 1, "Note": "a"}, {"x": 2, "note": "b", "error": {"code": 3}}]
    assert bind(rows, inputs).columns["x"].units.tolist() == [1, 2]
    protein = theory_of({"aa": "protein"}).program.inputs
    assert bind({"sequence": "MKV", "gene": "GAPDH"}, protein).lengths.tolist() == [3]
