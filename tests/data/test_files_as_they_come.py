"""No file is misread: each gives its right result or is refused, however its bytes arrive."""

import io
import random
import tomllib
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from pyarrow import parquet

import rulelang
from rulelang.data import observed, read, read_blocks
from rulelang.errors import DataError
from rulelang.results.prediction import Prediction
from rulelang.source import Source
from rulelang.syntax.formatter import formatted

CASES = tomllib.loads(Path(__file__).with_name("files.toml").read_text(encoding="utf-8"))
HOT = "input temp : number. hot :- temp > 30."


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, data, size):
        self.data, self.size = io.BytesIO(data), size

    def read(self, size=-1):
        return self.data.read(min(size, self.size))


def outcome(case, size, **options):
    theory, data = (
        rulelang.parse(case["theory"]),
        case["text"].encode(case.get("encoding", "utf-8")),
    )
    options |= case.get("options", {})
    blocks = read_blocks(Trickle(data, size), theory=theory, notes=len, block_size=size, **options)
    result = Prediction.concat(list(theory.predict_blocks(blocks)))
    if "lengths" in case:
        return result.batch.lengths.tolist()
    if (name := case["column"]) == "label":
        return " ".join(theory.program.classes[code].labels[0] for code in result.codes)
    if name in result.batch.columns:
        return " ".join(result.batch.columns[name].tolist())
    return " ".join(str(int(each)) for each in result.shown[name])


@pytest.mark.parametrize("name", CASES)
def test_each_gives_its_right_result(name):
    case, needs = CASES[name], CASES[name].get("needs", {})
    for size in (1 << 20, 1, 5):
        assert outcome(case, size, **needs) == (case.get("lengths") or case["gives"])
        for option in needs:
            with pytest.raises(DataError, match=f"-{option.replace('_', '-').removesuffix('s')}"):
                outcome(case, size)


def test_what_shows_only_far_down_a_file_still_counts(saved, protein):
    late = saved("n;temp\n2;1.234\n" + "1;7\n" * 400_000 + "3;1.234,5\n")
    assert read(late, theory=rulelang.parse(HOT)).columns["temp"].units[0] == 1234 * 10**6
    late = saved(">a\nMKV\n" * 200_000 + f">b\n{'MKVLAAGIEE' * 3}\n{'CCCHHHHHHH' * 3}\n")
    with pytest.raises(DataError, match=r"record `b`: .* labelled-fasta"):
        read(late, theory=protein)


def test_phylip_is_refused(reads, protein):
    with pytest.raises(DataError, match="an alignment"):
        reads(" 2 12\nseqA      AAAAGS-VVIVY\nseqB      AAAAGSKVVIVY\n", protein)


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_numbers_keep_their_digits_in_a_stream(way, engine):
    theory = rulelang.parse("input x : number. value s = sum(k in -1..0: x@k). value t = s@-1 + x.")
    rng = random.Random(0)
    cells = [Decimal(rng.randint(-(10**9), 10**9)).scaleb(-n) for n in range(4, 30)]
    exact = [0, 0, *map(Fraction, cells)]
    text = "x\n" + "".join(f"{cell}\n" for cell in cells)
    for size in (40, 1 << 20):
        blocks = read_blocks(io.StringIO(text), theory=theory, block_size=size)
        found = Prediction.concat(list(theory.predict_blocks(blocks, show=["t"], engine=engine)))
        sums = [Fraction(int(n), found.shown["t"].denominator) for n in found.shown["t"].numerator]
        assert sums[1:] == [sum(exact[at : at + 3]) for at in range(1, len(cells))]


def test_floats_keep_theirs_or_are_refused(way):
    rises = rulelang.parse("input x : number. up :- x > x@-1.")
    floats = 0.05 + np.random.default_rng(0).normal(size=2000) * 1e-12
    assert (rises.predict(floats).shown["up"][1:] == (np.diff(floats) > 0)).all()
    low = rulelang.parse("input x : number. low :- x < 0.05.")
    assert (low.predict(floats).shown["low"] == (floats < 0.05)).all()
    with pytest.raises(DataError, match=r"position 2: `x` has more places .* number\(9\)"):
        rises.predict([0.0, 1e-300])
    assert not rulelang.parse("input x : number(6). a :- x > 0.").predict([1e-9]).shown["a"][0]


def test_a_workbook(reads):
    book, theory = openpyxl.Workbook(), rulelang.parse(HOT)
    book.active.append(["Read me"])
    sheet = book.create_sheet("March")
    for row in (["Shed"], [], ["time", "Temp (°C)"], ["10:00", 0.1 + 0.2], ["10:01", 0.31]):
        sheet.append(row)
    sheet["B5"].number_format = "0%"

    def saved():
        book.save(buffer := io.BytesIO())
        return buffer.getvalue()

    assert reads(saved(), theory) == [("1", [300_000, 31_000_000])]
    book.copy_worksheet(sheet)["B4"] = "=B5"
    with pytest.raises(DataError, match="choose with --sheet"):
        reads(saved(), theory)
    assert reads(saved(), theory, sheet="March") == reads(saved(), theory, sheet="2")
    with pytest.raises(DataError, match=r"Copy\]:4: .* `#NOT-CALCULATED` is not a number"):
        reads(saved(), theory, sheet="3")


@pytest.mark.parametrize("format", ["genbank", "embl"])
def test_flat_files(reads, format):
    kind = {"molecule_type": "DNA"}
    entries = [SeqRecord(Seq("ACGT" * n), f"X{n}.1", "x", "y", annotations=kind) for n in (2, 40)]
    SeqIO.write(entries, file := io.StringIO(), format)
    assert reads(file.getvalue()) == [("X2.1", "ACGT" * 2), ("X40.1", "ACGT" * 40)]
    with pytest.raises(DataError, match="cut short"):
        reads(file.getvalue()[:-40])


def test_uniprot(reads):
    text = "ID   TEST_ECOLI              Reviewed;           6 AA.\nAC   P00001;\n"
    text += "SQ   SEQUENCE   6 AA;  600 MW;  0000000000000000 CRC64;\n     MKVLAA\n//\n"
    assert reads(text) == [("P00001", "MKVLAA")]


def test_mmcif_parts_chains_and_breaks(reads):
    keys = "label_asym_id label_seq_id label_comp_id secondary_structure x_ca y_ca z_ca"
    text = "data_1ABC\n#\nloop_\n" + "".join(f"_dssp_struct_summary.{k}\n" for k in keys.split())
    text += "A 1 MET . 0 0 0\nA 2 LYS H 3.8 0 0\nA 3 VAL E 20 0 0\nB 4 GLY T 23 0 0\n"
    assert reads(text) == [("1ABC:A", "MK", "-H"), ("1ABC:A/2", "V", "E"), ("1ABC:B", "G", "T")]


def test_long_chain_ids_of_dssp_3(reads):
    text = "==== Secondary Structure\n  #  RESIDUE AA STRUCTURE\n"
    for n, chain in enumerate(["AA", "AA", "AB"], 1):
        text += f"{n:5}{n:5} > M  H".ljust(136) + f"{chain:>17}{chain:>10}{n:>11}{n:>11}\n"
    assert [(name[-2:], aa) for name, aa, _ in reads(text)] == [("AA", "MM"), ("AB", "M")]


@pytest.mark.parametrize("true", ["True", "TRUE", '"true"', "1"])
def test_a_boolean_column_is_spelt_as_the_theory_spells_it(true):
    theory = rulelang.parse(f"input flag : symbol. on :- flag = {true}.")
    ids = pa.array([b"\xff" * 16] * 2, pa.binary(16))
    table = pa.table({"id": ids, "name": ids.cast(pa.uuid()), "flag": [True, False]})
    parquet.write_table(table, file := io.BytesIO())
    from_file = read(io.BytesIO(file.getvalue()), theory=theory, keep_rows=True)
    for data in (from_file, {"flag": np.array([True, False])}):
        assert theory.predict(data).shown["on"].tolist() == [True, False]


def test_a_label_of_conll_u(reads):
    theory = rulelang.parse("input word : symbol. class verb = VERB. default verb.")
    assert reads("1\tGo\tgo\tVERB" + "\t_" * 6, theory, label="upos") == [("1", ["Go"], ["VERB"])]


def test_an_empty_cell_differs_from_nothing():
    theory = rulelang.parse('input w : symbol. other :- w != "a".')
    assert theory.predict({"w": ["a", "", "b"]}).shown["other"].tolist() == [False, False, True]


def test_labels_that_mean_unlabelled(saved):
    text = "input r : protein.\nclass a = H.\nclass b = h, others.\nunlabelled U, 0.\ndefault a.\n"
    theory = rulelang.parse(text + "unlabelled :- A.\nb :- unlabelled.\n")
    batch = read(saved("seq,label\nMKVLA,HhU01\n"), theory=theory)
    assert observed(batch, theory.program).tolist() == [0, 1, -1, -1, 1]
    assert "\nunlabelled U, 0.\n" in formatted(Source("t.rules", text))
    with pytest.raises(rulelang.TheoryError, match="`H` is listed twice"):
        rulelang.parse(text + "unlabelled H.")
