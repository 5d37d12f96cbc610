import csv
import json
from dataclasses import replace
from io import BytesIO, StringIO

import numpy as np
import pytest
from Bio.Seq import reverse_complement
from Bio.SeqIO.FastaIO import SimpleFastaParser
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from results_support import THREE, cut, written

import rulelang
from rulelang.cli import main
from rulelang.data import Texts, bind
from rulelang.results import strands
from rulelang.results.writers.paging import Layout
from rulelang.results.writers.registry import format_of, write

pytestmark = pytest.mark.usefixtures("way")

RICH = rulelang.parse(
    """input s : protein.
    class helix = H. class sheet = E. class coil = C. default coil.
    helix :- A. sheet :- V. pair :- A, A@1. edge :- pad@1.
    value third = count(k in 0..2: A@k) / 3.
    value ratio = 1 / count(k in 0..1: V@k)."""
)
WORDS = rulelang.parse(
    """input word : symbol. input n : number(2).
    class begin = "B-NP". class inside = "I-NP". class out = O. default out.
    begin :- word = "the". inside :- word@-1 = "the"."""
)
SITE = rulelang.parse(
    "input s : dna. class site = S. class rest = R. default rest. site :- G, A@1. start :- A, T@1."
)
ANCHORED = rulelang.parse(
    'input s : dna. anchor 2. class yes = "EI". class no = N. default no. yes :- G. first :- A@-1.'
)
CUTS = st.lists(st.integers(0, 250), max_size=8)


def sequences(letters):
    lengths = st.sampled_from([0, 1, 3, 59, 60, 61, 120, 131])
    record = lengths.flatmap(lambda size: st.randoms().map(lambda r: r.choices(letters, k=size)))
    return st.lists(record.map("".join), min_size=1, max_size=4)


def named(result, *headers, **changes):
    return replace(result, batch=replace(result.batch, headers=Texts.of(headers), **changes))


def with_probabilities(result):
    chances = np.full((result.rows, 3), 0.125, np.float32)
    chances[np.arange(result.rows), result.codes] = 0.75
    return replace(result, probabilities=chances)


@pytest.mark.parametrize(
    ("format", "layout"),
    [
        *((each, {"shown": ()}) for each in ["text", "fasta", "ss2", "horiz", "bed", "gff3"]),
        *((each, {"shown": ("pair", "edge")}) for each in ["text", "fasta", "bed"]),
        *((each, {}) for each in ["text", "fasta", "tsv", "jsonl", "jalview"]),
        ("text", {"shown": (), "colour": True}),
        ("text", {"where": ("pair",)}),
        ("csv", {"where": ("sheet", "edge")}),
    ],
)
@settings(max_examples=10)
@given(records=sequences("AAVG"), places=CUTS)
def test_output_does_not_depend_on_the_cuts(format, layout, records, places):
    result = RICH.predict(records, show=["pair", "edge", "third", "ratio"], engine="reference")
    result = with_probabilities(result)
    assert written(cut(result, places), format, **layout) == written(result, format, **layout)


@settings(max_examples=30)
@given(sequences("AVG"), st.data())
def test_fasta_and_tsv_read_back(records, data):
    headers = [
        data.draw(st.sampled_from(["a", "é b", "x\ty", " z", "", "p\x01q r"])) for _ in records
    ]
    result = named(THREE.predict(records, engine="reference"), *headers)
    labels = [record.translate(str.maketrans("AVG", "HEC")) for record in records]
    titles = [header or str(number) for number, header in enumerate(headers, 1)]
    entries = SimpleFastaParser(StringIO(written(result, "fasta")))
    assert list(entries) == list(zip(titles, labels, strict=True))
    assert list(csv.reader(StringIO(written(result, "tsv")), delimiter="\t")) == [
        ["record", "position", "s", "label"],
        *(
            [title.split()[0], str(at + 1), record[at], track[at]]
            for title, record, track in zip(titles, records, labels, strict=True)
            for at in range(len(record))
        ),
    ]


def test_the_text_view_wraps_at_sixty():
    text = written(RICH.predict(["A" * 61 + "V", "", "G"], show=["pair"]), "text")
    assert text == (
        f">1\ns      {'A' * 60}  1-60\nlabel  {'H' * 60}\npair   {'1' * 60}\n"
        "\ns      AV  61-62\nlabel  HE\npair   00\n"
        "\n>2\n"
        "\n>3\ns      G  1-1\nlabel  C\npair   0\n"
    )


def test_words_and_numbers_go_down_the_page():
    result = WORDS.predict({"word": ["the", "café", "x\x1b"], "n": [1.5, None, -20]})
    assert written(result, "text").splitlines() == [
        ">1",
        "position  word              n           label",
        "1         the               1.5         B-NP",
        "2         café              NA          I-NP",
        "3         x                 -20         O",
    ]
    assert written(result, "fasta") == ">1\nB-NP I-NP O\n"
    assert written(result, "bed") == "1\t0\t2\tNP\t0\t.\n"
    assert written(result, "csv", where=("NP",)).splitlines()[1:] == [
        "1,1,the,1.5,B-NP",
        "1,2,café,,I-NP",
    ]


@given(st.text(min_size=1))
def test_any_text_survives_json_and_tsv(text):
    result = named(THREE.predict("A"), text, named=True)
    assert json.loads(written(result, "jsonl"))["record"] == text
    table = csv.reader(StringIO(written(result, "tsv"), newline=""), delimiter="\t")
    assert list(table)[1] == [text, "1", "A", "H"]


def test_json_lines_have_types():
    text = written(RICH.predict("AV", show=["pair", "third", "ratio"]).between(0, 1), "jsonl")
    assert json.loads(text) == {
        "record": "1",
        "position": 1,
        "s": "A",
        "label": "H",
        "pair": False,
        "third": 0.333333,
        "ratio": 1,
    }
    assert json.loads(written(RICH.predict("A", show=["ratio"]), "jsonl"))["ratio"] is None


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-1+1", "'-1+1"),
        ('=A("x",1)', '\'=A("x",1)'),
        ("-1.5e-3", "-1.5e-3"),
        ("-", "-"),
        ("a=b", "a=b"),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(name, cell):
    text = written(named(THREE.predict("A"), name), "csv")
    assert list(csv.reader(StringIO(text)))[1][0] == cell


def test_a_long_name_makes_pages_short():
    class File(BytesIO):
        def write(self, data):
            assert len(data) < 20_000_000

    result = named(THREE.predict("A" * 300, engine="reference"), "n" * 200_000)
    write([result], "tsv", File(), Layout(THREE.program))


def test_a_header_cannot_add_a_line():
    result = named(THREE.predict("A"), "a\n>b\x1b[2J", named=True)
    assert written(result, "fasta") == ">a >b\x1b[2J\nH\n"
    assert written(result, "text").startswith(">a >b [2J\n")
    assert written(result, "bed").count("\n") == 1


def test_a_predicate_named_like_a_column_keeps_its_own():
    theory = rulelang.parse("input s : protein. position :- A.")
    assert written(theory.predict("A"), "tsv") == "record\tposition\ts\tposition_\n1\t1\tA\t1\n"


def test_a_theory_with_no_class():
    one = rulelang.parse("input s : protein. p :- A.").predict("AAVA")
    assert written(one, "fasta") == ">1\n1101\n"
    assert written(one, "bed") == "1\t0\t2\tp\t0\t.\n1\t3\t4\tp\t0\t.\n"
    two = rulelang.parse("input s : protein. p :- A. value v = 0.5 * V.").predict("AV")
    assert written(named(two, "a b"), "fasta") == ">a:p b\n10\n>a:v b\n0 0.5\n"


def test_an_anchor_gives_a_row_per_record():
    result = ANCHORED.predict(["AGT", "CCCC"], show=["first"])
    assert written(result, "tsv").splitlines()[1:] == ["1\t2\tG\tEI\t1", "2\t2\tC\tN\t0"]
    assert written(result, "fasta", shown=()) == ">1\nEI\n>2\nN\n"
    assert written(result, "bed", where=("yes",)) == "1\t1\t2\tyes\t0\t+\t1\n"
    assert [line.split() for line in written(result, "text").splitlines()] == [
        ["record", "label", "first"],
        ["1", "EI", "1"],
        ["2", "N", "0"],
    ]


def test_probabilities():
    result = with_probabilities(THREE.predict("AG"))
    assert written(result, "tsv").splitlines()[:2] == [
        "record\tposition\ts\tlabel\tp(helix)\tp(sheet)\tp(coil)",
        "1\t1\tA\tH\t0.75\t0.125\t0.125",
    ]
    assert written(result, "text").endswith("label       HC\nconfidence  66\n")
    assert written(result, "fasta") == ">1\nHC\n"


def test_gff3_counts_from_one_and_escapes():
    text = written(named(SITE.predict("GAGA"), "c;1%é|x"), "gff3", where=("site",))
    assert text.splitlines()[:2] == [
        "##gff-version 3",
        "c%3B1%25%C3%A9|x\trulelang\tregion\t1\t1\t.\t+\t.\tName=site",
    ]


def test_psipred_formats():
    result = with_probabilities(THREE.predict("AVG" * 24))
    ss2 = written(result, "ss2").splitlines()
    assert ss2[:2] == ["# PSIPRED VFORMAT (rulelang) 1", ""]
    assert ss2[2] == "   1 A H   0.125  0.750  0.125"
    assert ss2[-1] == "  72 G C   0.750  0.125  0.125"
    assert written(result, "horiz").split("\n")[5:] == [
        "      " + "".join(f"{mark:10d}" for mark in range(10, 61, 10)),
        "",
        "",
        "Conf: 666666666666",
        "Pred: HECHECHECHEC",
        "  AA: AVGAVGAVGAVG",
        "              70",
        "",
        "",
    ]
    with pytest.raises(rulelang.RulelangError, match="H, E and C"):
        written(SITE.predict("A"), "ss2")


def test_jalview():
    assert written(RICH.predict(["AVG", ""], show=["pair", "ratio"]), "jalview").split("\n") == [
        "JALVIEW_ANNOTATION",
        "",
        "SEQUENCE_REF\t1",
        "NO_GRAPH\tlabel\tH|E|C|",
        "BAR_GRAPH\tpair\t0|0|0|",
        "LINE_GRAPH\tratio\t1|1||",
        "",
    ]


def test_jalview_names_a_part_of_a_sequence_by_its_first_residue():
    result = RICH.predict(rulelang.read(BytesIO(b">P1/11-13\nAVG\n>a/b\nA\n>c/1-2/5-5\nA\n")))
    references = [line for line in written(result, "jalview").split("\n") if "_REF" in line]
    assert [line.split("\t")[1:] for line in references] == [["P1", "11"], ["a/b"], ["c/1-2", "5"]]


def on_both_strands(blocks, format, **layout):
    results = SITE.predict_blocks(
        strands.both_strands(blocks, SITE.program), show=["start"], engine="reference"
    )
    return written(results, format, strands=True, **layout)


@settings(max_examples=20)
@given(sequences("GATCNRYKB"), CUTS)
def test_both_strands_against_biopython(records, places):
    whole = SITE.predict(records, engine="reference")
    blocks = [each.batch for each in cut(whole, places)]
    expected = ["record\tposition\tstrand\ts\tlabel\tstart"]
    for number, record in enumerate(records, 1):
        for strand, text in (("+", record), ("-", reverse_complement(record))):
            for at, base in enumerate(text):
                pair, place = text[at : at + 2], at + 1 if strand == "+" else len(text) - at
                row = [number, place, strand, base, "RS"[pair == "GA"], int(pair == "AT")]
                expected.append("\t".join(map(str, row)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strands, "_READ_BACK", 7)
        assert on_both_strands(blocks, "tsv").splitlines() == expected
        for format in ("text", "fasta", "bed"):
            assert on_both_strands(blocks, format) == on_both_strands([whole.batch], format)


def test_minus_strand_spans_are_in_plus_strand_positions():
    blocks = [bind("GATTTC", SITE.program.inputs)]
    assert on_both_strands(blocks, "bed", where=("site",)).splitlines() == [
        "1\t0\t1\tsite\t0\t+\t0",
        "1\t5\t6\tsite\t0\t-\t0",
    ]
    assert on_both_strands(blocks, "fasta", shown=()) == ">1\nSRRRRR\n>1/rc\nSRRRRR\n"


def table(text, theory, show=(), places=(), **layout):
    batch = rulelang.read(BytesIO(text.encode()), theory=theory, keep_rows=True)
    result = theory.predict(batch, show=show)
    return written(cut(result, places), "table", **layout)


@pytest.mark.parametrize("places", [(), (1, 2, 4)])
def test_a_table_of_sequences_gets_a_column_of_labels(places):
    text = 'id,note,seq,label\n007,"a, b",AAV,HHE\n=1+1,-3,GA,CC\n'
    assert table(text, RICH, ["pair"], places) == (
        'id,note,seq,label,predicted,pair\n007,"a, b",AAV,HHE,HHE,100\n\'=1+1,-3,GA,CC,CH,00\n'
    )


@pytest.mark.parametrize("places", [(), (1, 2)])
def test_a_table_of_positions_keeps_its_cells_and_delimiter(places):
    text = "Word\tN\tnote\nthe\t1.50\tx\ncat\t\t=y\nsat\t3\tz\n"
    assert table(text, WORDS, places=places) == (
        "Word\tN\tnote\tlabel\nthe\t1.50\tx\tB-NP\ncat\t\t=y\tI-NP\nsat\t3\tz\tO\n"
    )
    assert table(text, WORDS, places=places, where=("inside",), delimiter=",") == (
        "Word,N,note,label\ncat,,'=y,I-NP\n"
    )


def test_conll_columns_keep_their_empty_lines():
    theory = rulelang.parse(
        'input pos : symbol. class b = "B-NP". class o = O. default o. b :- pos = DT.'
    )
    assert table('the DT B-NP\n" X O\n\na DT B-NP\n\n', theory) == (
        'the DT B-NP B-NP\n" X O O\n\na DT B-NP B-NP\n\n'
    )


def test_a_table_with_an_anchor():
    assert table("id,seq\na,AGT\nb,CCC\n", ANCHORED) == "id,seq,label\na,AGT,EI\nb,CCC,N\n"


def test_only_a_table_can_be_added_to():
    with pytest.raises(rulelang.DataError, match="is not a table"):
        table(">a\nAV\n", THREE)


@pytest.mark.parametrize(
    ("path", "format"),
    [("a.FA", "fasta"), ("a.b/c.tsv.gz", "tsv"), ("a.gff", "gff3"), ("a", None), ("a.gz", None)],
)
def test_formats_by_suffix(path, format):
    assert format_of(path) == format


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_a_quotation_mark_stays_a_conll_token(gap, tmp_path):
    rows = [gap.join(row) for row in [("He", "PRP", "B-NP"), ('"', '"', "O"), ('"a', "DT", "B-NP")]]
    (path := tmp_path / "in.conll").write_text("\n".join(rows) + "\n\n")
    printed = CliRunner().invoke(main, ["eval", "chunking", str(path), "--format", "table"]).stdout
    assert [line.rpartition(gap)[0] for line in printed.strip().split("\n")] == rows
