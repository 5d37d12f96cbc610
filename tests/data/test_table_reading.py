import csv
import io
import tracemalloc
from decimal import ROUND_HALF_EVEN, Decimal, localcontext

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import rulelang
from rulelang.data import Batch, bind, read, read_blocks
from rulelang.data.survey import survey
from rulelang.errors import DataError


@pytest.fixture(scope="module")
def room(theory_of):
    return theory_of({"light": "number(2)", "door": "symbol"}, {"occupied": "1", "empty": "0"})


@pytest.mark.parametrize(
    "text",
    [
        "id,seq,label\n007,NA,HE\nb c,MKV,CCH\n",
        "ID\tSequence\tSS\r\n007\tna\tHE\r\nb c\tMKV*\tCCH",
        '\ufeffMy proteins;;\n;;\nname;seq;label\n"007";"NA";"HE"\n;;\nb c;MKV;CCH\n\n',
        '"","id","seq","label"\n"1","007","NA","HE"\n"2","b c","MKV","CCH"\n',
        '"id" "seq" "label"\n"1" "007" "NA" "HE"\n"2" "b c" "MKV" "CCH"\n',
        "sep=|\nid|len|input|expected\n007|2|NA|HE\nb c|3|MKV|CCH\n",
        'id, seq, label\n007, NA, HE\nb c,"MK\nV", CCH\n',
        "id,seq,label\n007,NA,HE\nid,seq,label\nb c,MKV,CCH\n",
        'Entry\tProtein names\tAA seq\tss\n007\tA "big" one\tNA\tHE\nb c\t5" of\tMKV\tCCH\n',
        "id,seq,label\n007,N-A,H-E\nb c,MKV*,CCH-\n",
        "# made today\nid,seq,sst8,sst3\n007,NA,GB,HE,\nb c,MKV,TSH,CCH,\n",
    ],
)
def test_a_table_of_sequences_as_saved(reads, protein, text):
    assert reads(text) == reads(text, protein) == [("007", "NA", "HE"), ("b c", "MKV", "CCH")]


def test_sequences_in_columns_parted_by_spaces(reads, protein):
    for header in ("", "id  sequence\n"):
        text = f"{header}P1  MKVLAAGIEEMKVL\n\nQ22 MKV\n"
        assert reads(text) == reads(text, protein) == [("P1", "MKVLAAGIEEMKVL"), ("Q22", "MKV")]


def test_a_stray_label_does_not_hide_the_column(reads, room):
    assert reads("light,door,occupied\n1,a,0\n1,a,2\n1,a,1\n", room)[0][-1] == "021"


def test_a_quote_inside_a_cell_is_text(reads, saved, room):
    text = 'light,door\n1,5" x\n2,"a\n,\nb"\n3,c\n'
    assert reads(text, room)[0][2] == ['5" x', "a\n,\nb", "c"]
    assert reads('light\tdoor\n1\t"\n2\t"a" b\n3\t"\n', room)[0][2] == ['"', '"a" b', '"']
    blocks = read_blocks(saved(text + "4,d\n" * 100), theory=room, block_size=40)
    assert max(block.positions for block in blocks) < 20


def test_a_cell_may_be_of_any_length(saved, protein):
    path = saved(f"seq,label\n{'MKVL' * 100_000},{'HHCE' * 100_000}\nMK,HH\n")
    for theory in (None, protein):
        batch = read(path, theory=theory, block_size=1000)
        assert batch.lengths.tolist() == [400_000, 2] and len(batch.labels) == 400_002


def test_labels_of_another_length_are_refused(reads, protein):
    for theory in (None, protein):
        with pytest.raises(DataError, match="record `a` has 4 symbols but 3 labels"):
            reads("id,seq,label\na,MKVL,HHC\n", theory)


def test_a_table_with_no_header_has_a_label_for_each_record(reads, theory_of):
    text = "+,S10,\t\ttactagcaatacgctt\n-, 867,\tatatgaacgttgagac\n+,X,  tactagcaatacgctt\n"
    found = reads(text, theory_of({"base": "dna"}, {"yes": "+", "no": "-"}, anchor=3))
    assert found == reads(text) == reads(text.replace("\n", ",\n"))
    assert found[:2] == [("S10", "TACTAGCAATACGCTT", "+"), ("867", "ATATGAACGTTGAGAC", "-")]


@pytest.mark.parametrize(
    "text",
    [
        "light,door,label\n1234.5,shut,0\n,open,1\n0.125,open,1\n",
        "Occupied,Light (lux),DOOR\n0,1234.50,shut\n1,NA, open\n1,1.25e-1,open",
        "Room 4;;\n\nlight;door;class\n1234,5;shut;0\n;open;1\n\n0,125;open;1\n",
        "light;door;class\n1.234,5;shut;0\n;open;1\n0,125;open;1\n",
        'light,door,class\n"1,234.5",shut,0\nNaN,open,1\n+.125,open,1\n',
        '"light","door","theory"\n"7",1234.5,"shut",0\n"8",NA,"open",1\n"9",0.125,"open",1\n',
        "seq\tlight\tdoor\toccupied\n1\t1234.5\tshut\t0\n2\t\topen\t1\n3\t0.125\topen\t1\n",
        "t,light,door,label\ns,lux,,\n1,1234.5,shut,0\n2,,open,1\n3,0.125,open,1\nTotal,1234.6,,2\n\n",
        "light,door,label\n[lx],,\n\uff11234\uff0e5,shut,0\n,open,1\n0.125,open,1\n",
        "light,door,label,\n# made today\n7,1234.5,shut,0,\n8,,open,1,\n#\n9,0.125,open,1,\n",
        "light,door,label\n---,---,---\n1234.5,shut,0\n,open,1\n0.125,open,1\n",
        "light   door  label\n1234.5  shut  0\n    NA  open  1\n 0.125  open  1\n",
    ],
)
def test_a_table_of_positions_as_saved(reads, saved, records, room, text):
    expected = [("1", [123450, None, 12], ["shut", "open", "open"], "011")]
    assert reads(text, room) == expected
    assert records(bind(read(saved(text)), room.program.inputs, theory=room)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("light,door\n1,a\n\n2,b\nbright,c\n", ":5: column `light`: `bright` is not a number"),
        ('light,door\n1,"a\nb"\ninf,c\n', ":4: column `light`: `inf` is not a number"),
        ("light,door\n1e16,a\n", ":2: column `light`: `1e16` is too large"),
        ("light,door\n1,a\n2\n3,c\n", ":3: this row has 1 cell, not 2: .* column `door`"),
        ("light,door\n1,a\n2,5,b\n3,c\n", ":3: this row has 3 cells, not 2"),
        ("light,door\n2,5,b\n", ":2: this row has 3 cells, not 2"),
        ('light,door\n1,a\n2,"b\n3,c\n', ":3: column `door`: a quote is opened"),
        ('light,door\n1,a\n2,"b', ":3: column `door`: a quote is opened"),
        ("Ligth,door\n1,a\n", ":1: no column for the input `light`; did you mean `Ligth`"),
        ("Light,LIGHT,door\n1,2,a\n", ":1: `light` could be column 1 .* --column light=1"),
        ("light,door,label,class\n1,a,0,1\n", ":1: the labels could be .* --label 3"),
        ('light,door\n"1,234",a\n', ":2: column `light`: `1,234` could be .* --decimal"),
        ("light;door\n1.234;a\n", ":2: column `light`: `1.234` could be .* --decimal"),
        ("light;door\n1.5;a\n2.5;a\n2,5;b\n", ":4: .* decimal mark"),
        ("light,door\n1,5,\n2,7,\n", ":2: this row has 3 cells, not 2"),
        ("light,door\n", "no records"),
        (">a\nMK\n", "the theory reads `light`, `door`"),
    ],
)
def test_bad_tables_name_the_line_and_the_column(saved, room, text, message):
    for size in (3, 1 << 20):
        with pytest.raises(DataError, match=message):
            read(saved(text), theory=room, block_size=size)


def test_options_name_the_columns(reads, room):
    text = "Lux;door;who;busy\n1.234;a;Room A;1\n2;b;Room A;0\n3;c;Room B;1\n"
    options = {"columns": {"light": "lux"}, "group": "3", "label": "Busy", "decimal": ","}
    assert reads(text, room, **options) == [
        ("Room A", [123400, 200], "ab", "10"),
        ("Room B", [300], "c", "1"),
    ]
    again = reads(text + "4;d;Room A;0\n", room, **options)
    assert again[0] == ("Room A", [123400, 200, 400], "abd", "100")
    with pytest.raises(DataError, match="no input `lihgt`; did you mean `light`"):
        reads(text, room, columns={"lihgt": "lux"})
    assert reads("5,a\n6,b\n", room, columns={"light": "1", "door": "2"}) == [
        ("1", [500, 600], "ab")
    ]


def test_what_is_skipped_or_taken_for_labels_is_said(reads, room):
    notes = []
    found = reads("t,light,door,busy\n0,1,a,0\n,,,\n\n1,2,b,1\n\n\n", room, notes)
    assert found == [("1", [100, 200], "ab", "01")]
    assert "taking the column `busy`" in notes[0] and notes[1:] == [": skipped 2 empty rows"]


@pytest.mark.parametrize(("rain", "labels"), [("0", "01"), ("0.5", "01"), ("1", None)])
def test_the_one_column_of_only_labels_is_told_by_all_its_cells(saved, room, rain, labels):
    rows = [{"light": "1", "door": "a", "rain": "0", "busy": "0"}] * 500
    rows.append(rows[0] | {"rain": rain, "busy": "1"})
    text = "".join(",".join(row) + "\n" for row in [rows[0], *map(dict.values, rows)])
    parquet.write_table(pa.Table.from_pylist(rows), stored := io.BytesIO())
    for source in (saved(text), saved(stored.getvalue()), pa.Table.from_pylist(rows)):
        found = read(source, theory=room, notes=len).labels
        assert (found and "".join(found.tolist()[-2:])) == labels


def test_the_printed_decimal_mark_does_not_depend_on_the_blocks(saved, room):
    path = saved("light;door\n1;a\n2;a\n2,5;a\n")
    assert {block.decimal for block in read_blocks(path, theory=room, block_size=4)} == {","}


@pytest.mark.parametrize(
    ("start", "last"), [("r{}\t1\ta\n", "r7\t1\ta\n"), ("{}\ta\t\n", "1\ta\tb\n")]
)
def test_a_column_with_no_name_is_checked_to_the_end(saved, room, start, last):
    text = "light\tdoor\n" + "".join(map(start.format, range(5, 300)))
    assert read(saved(text), theory=room, notes=len).positions == 295
    with pytest.raises(DataError, match=":297: this row has one cell more"):
        read(saved(text + last), theory=room, notes=len)


def test_a_row_that_only_looks_like_totals_is_kept(reads, room):
    assert reads("door,light\na,1\ntotal,2\n", room) == [("1", [100, 200], ["a", "total"])]
    assert reads("t,light,door\nsum,1,7\nx,2,8\n", room) == [("1", [100, 200], "78")]


def test_a_residue_on_each_row(reads, protein):
    text = "record\tposition\taa\tlabel\na\t1\tM\tH\na\t2\tk\tH\nb\t1\tV\tE\n"
    assert reads(text, protein, group="record") == [("a", "MK", "HH"), ("b", "V", "E")]
    assert reads("M h\nK h\n\nV e\n", protein) == [("1", "MK", "hh"), ("2", "V", "e")]
    with pytest.raises(DataError, match=":3: column `aa`: `Lys` is not in the alphabet"):
        reads("aa,x\nM,1\nLys,1\nV,1\n", protein)


def test_one_column_with_or_without_its_header(reads, theory_of):
    theory = theory_of({"x": "number(1)"})
    assert reads("X\n1\n2.5\n", theory) == reads("1\n2.5", theory) == [("1", [10, 25])]
    assert reads("sequence\nMK\nVL\n") == [("1", "MK"), ("2", "VL")]


def test_conll(reads, theory_of):
    text = '-DOCSTART- -X- O\n\n# # B-NP\n"  `` O\n\n\n> SYM O\ncaf\u00e9\tNN\tB-NP\n'
    expected = [
        ("1", '#"', ["#", "``"], ["B-NP", "O"]),
        ("2", [">", "caf\u00e9"], ["SYM", "NN"], ["O", "B-NP"]),
    ]
    classes = {"begin": "B-NP", "out": "O"}
    assert reads(text) == expected
    for names in (("word", "pos"), ("token", "tag"), ("first", "second")):
        assert reads(text, theory_of(dict.fromkeys(names, "symbol"), classes)) == expected
    assert reads(text, theory_of({"pos": "symbol"}))[1] == ("2", ["SYM", "NN"])
    with pytest.raises(DataError, match=":3: this line has 2 cells, not 3"):
        reads("a DT O\ncat NN O\nran O\nup IN O\n")


def test_conll_u(reads, theory_of):
    rest = "\t_" * 6
    text = (
        f"# text = Go on\n1-2\tGo on\t_\t_{rest}\n1\tGo\tgo\tVERB{rest}\n2\to n\ton\tADP{rest}\n\n"
    )
    theory = theory_of({"form": "symbol", "upos": "symbol"})
    assert reads(text * 2, theory)[1] == ("2", ["Go", "o n"], ["VERB", "ADP"])
    with pytest.raises(DataError, match=":6: this line has 1 cell, not 10"):
        reads(text + "\tx\n" + text, theory, format="conll")


def test_what_a_quote_means_in_a_tsv_is_told_cell_by_cell():
    text = b'word\tn\n"a"\t1\n' + b"b\t2\n" * 20 + b'"c\t3\n'
    for size in (8, 1000):
        words = read(io.BytesIO(text), block_size=size).columns["word"].tolist()
        assert (words[0], words[-1]) == ("a", '"c')


def test_a_lone_decimal_comma_is_no_number_and_a_lone_point_is_missing():
    theory = rulelang.parse("input x : number. p :- x > 0.")
    with pytest.raises(DataError, match=r":3: column `x`: `,` is not a number"):
        read(io.BytesIO(b"x;y\n1,5;a\n,;b\n"), theory=theory)
    known = read(io.BytesIO(b"x;y\n1,5;a\n.;b\n"), theory=theory).columns["x"].known
    assert known.tolist() == [True, False]


def test_parquet_is_not_held_whole(tmp_path):
    light = np.random.default_rng(0).random(2_000_000)
    parquet.write_table(pa.table({"x": light}), tmp_path / "a.parquet", row_group_size=50_000)
    theory = rulelang.parse("input x : number. p :- x > 0.")
    with open(tmp_path / "a.parquet", "rb") as file:
        tracemalloc.start()
        try:
            assert sum(b.positions for b in read_blocks(file, theory=theory)) == len(light)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < (tmp_path / "a.parquet").stat().st_size / 2


def test_parquet(reads, room, protein):
    def written(**columns):
        buffer = io.BytesIO()
        parquet.write_table(pa.table(columns), buffer, row_group_size=2)
        return buffer.getvalue()

    door = pa.array(["a", "b", "a"]).dictionary_encode()
    for kind in (pa.float64(), pa.float32(), pa.decimal128(9, 3)):
        light = pa.array(["0.125", None, "23.715"]).cast(kind)
        data = written(Light=light, door=door, label=[True, False, None], more=[[1], [], []])
        assert reads(data, room) == [("1", [12, None, 2372], "aba", "10?")]
    assert reads(written(id=[7, 8], seq=["MK", "v"]), protein) == [("7", "MK"), ("8", "V")]
    with pytest.raises(DataError, match="cannot read the Parquet file"):
        reads(data[:-9], room)


DECIMALS = st.one_of(
    st.decimals(-(10**11), 10**11, places=7),
    st.decimals(-100, 100, places=3),
    st.decimals(-1, 1, places=22),
    st.integers(-(10**11), 10**11).map(Decimal),
    st.tuples(
        st.integers(-(10**9), 10**9),
        st.sampled_from(["5", "50000000000001", "49999999999999"]),
        st.integers(0, 6),
    ).map(lambda parts: Decimal(f"{parts[0]}.{parts[1]}e-{parts[2]}")),
)


@settings(max_examples=200)
@given(st.lists(DECIMALS, min_size=1, max_size=20), st.sampled_from([0, 2, 6]))
def test_numbers_are_rounded_half_to_even_exactly(way, theory_of, numbers, places):
    def exact(values):
        with localcontext(prec=60):
            return [int(Decimal(v).scaleb(places).to_integral(ROUND_HALF_EVEN)) for v in values]

    theory = theory_of({"x": f"number({places})"})
    text = "x\n" + "".join(f"{number}\n" for number in numbers)
    found = read(io.StringIO(text), theory=theory, missing="").columns["x"]
    assert found.units.tolist() == exact(numbers)
    floats = list(map(float, numbers))
    bound = bind(np.array(floats), theory.program.inputs)
    assert bound.columns["x"].units.tolist() == exact(map(repr, floats))


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(st.booleans(), st.text('a,"\n\u00e9', max_size=4), st.integers(0, 99)),
        min_size=1,
        max_size=12,
    ),
    st.integers(1, 60),
)
def test_rows_are_kept_as_written_at_any_block_size(theory_of, cells, size):
    groups = np.cumsum([new for new, _, _ in cells])
    rows = [
        [f"g{g}", f"x{text}x", f"{n}.50"] for g, (_, text, n) in zip(groups, cells, strict=True)
    ]
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows([["g", "note", "X"], *rows])
    file.seek(0)
    theory = theory_of({"x": "number(1)"})
    blocks = list(read_blocks(file, theory=theory, group="g", keep_rows=True, block_size=size))
    batch = Batch.concat(blocks)
    assert batch.rows.names == ("g", "note", "X")
    assert list(map(list, zip(*(c.tolist() for c in batch.rows.cells), strict=True))) == rows
    assert batch.columns["x"].units.tolist() == [10 * n + 5 for _, _, n in cells]
    assert batch.lengths.tolist() == np.unique(groups, return_counts=True)[1].tolist()


def test_survey_finds_inputs_and_labels(saved):
    found = survey(
        saved("day,zip,Light,on\nMon,007,1.5,y\nTue,010,NA,n\nWed,011,2,n\nThu,012,3,n\n")
    )
    kinds = [(each.name, each.kind) for each in found.inputs]
    assert kinds == [("day", "symbol"), ("zip", "symbol"), ("Light", "number")]
    assert (found.labels, found.guessed_label) == ({"n": 3, "y": 1}, "on")
    found = survey(saved("seq,class\nACGTTGCAACGT,EI\nACGTTGCAACGT,N\n"))
    assert (found.inputs[0].kind, found.per_record) == ("dna", True)


@pytest.mark.parametrize(
    ("cell", "symbol"),
    [('"a ""b"""', 'a "b"'), ('"a\nb"', "a\nb"), ('"', '"'), ('"a" b', '"a" b')],
)
def test_the_first_quote_of_a_tsv_may_come_late(tmp_path, theory_of, cell, symbol):
    path = tmp_path / "late.tsv"
    path.write_bytes(("n\tdoor\n" + "1\tshut\n" * 20_000 + f"2\t{cell}\n3\topen\n").encode())
    data = read(path, theory=theory_of({"door": "symbol"}))
    assert data.columns["door"].tolist()[-3:] == ["shut", symbol, "open"]
