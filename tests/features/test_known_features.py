"""Annotation as labels: reading it, scoring against it, and learning from it."""

import random
import re
from itertools import permutations

import numpy as np
import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqFeature import Location, SeqFeature
from Bio.SeqRecord import SeqRecord
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.results.scoring.feature_matching import Intervals, paired

BOXES = """input base : dna.
strands both.
class inside = I.
class outside = O.
record --> (outside | box, outside)*.
box --> earn(-2), inside{3..}.
table liking = {A: 1, C: -2, G: -2, T: -2}.
strength inside = liking(base).
feature box = box with after = 1.
"""
#       1         11        21        31        41
TEXT = "CAAAAAGCCC" "CGTTTTTTCC" "CAAAAACCCC" "CCAAAAGCCC" "CCCCCCCCCC"  # fmt: skip
KNOWN = [(2, 7, "+"), (12, 18, "-"), (23, 27, "+"), (44, 48, "+")]


def genbank(path, features, text=TEXT, topology="linear"):
    record = SeqRecord(Seq(text), "r", annotations={"molecule_type": "DNA", "topology": topology})
    for kind, where, *flags in features:
        place = Location.fromstring(where, len(text), topology == "circular")
        record.features.append(SeqFeature(place, kind, qualifiers={each: [None] for each in flags}))
    SeqIO.write(record, path, "genbank")
    return path


def gff(*rows):
    return "##gff-version 3\n" + "".join(
        f"r\t.\t{kind}\t{a}\t{b}\t.\t{strand}\t.\t{''.join(tags) or '.'}\n"
        for kind, a, b, strand, *tags in rows
    )


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.rules").write_text(BOXES)
    (tmp_path / "r.fa").write_text(f">r\n{TEXT}\n")
    (tmp_path / "r.gff").write_text(gff(*(("box", *each) for each in KNOWN), ("gene", 1, 9, "+")))
    (tmp_path / "both.gff").write_text((tmp_path / "r.gff").read_text() + f"##FASTA\n>r\n{TEXT}\n")
    (tmp_path / "r.bed").write_text(
        "".join(f"r\t{a - 1}\t{b}\tp{a}\t0\t{s}\n" for a, b, s in KNOWN)
    )
    places = [f"{a}..{b}" if s == "+" else f"complement({a}..{b})" for a, b, s in KNOWN]
    genbank(tmp_path / "r.gb", [("box", each) for each in places])


def scored(data, labels=None, text=BOXES, **options):
    theory, notes = rulelang.parse(text), []
    records = rulelang.read(data, labels=labels, theory=theory, notes=notes.append)
    return theory.score(records, **options), " ".join(notes)


@pytest.mark.parametrize(
    "given", [["r.gb"], ["both.gff"], ["r.fa", "r.gff"], ["r.fa", "r.bed"], ["r.fa", "r.gb"]]
)
def test_every_format_gives_the_same_score(given):
    score, _ = scored(*given, tolerance=1)
    box = score.features["box"]
    assert [tuple(each) for each in box[:4]] == [(4, 4, 2), (4, 4, 2), (4, 4, 3), (4, 4, 3)]
    assert score.positions == 100 and score.classes["inside"].observed == 5 + 6 + 4 + 4
    assert score.to_dict()["features"]["box"]["end"]["recall"] == 0.75


def test_flawed_features_are_set_aside_and_counted(tmp_path):
    rows = [("box", "2..7"), ("box", "complement(12..18)", "pseudo"), ("box", "<22..27")]
    path = genbank("x.gb", [*rows, ("box", "join(32..35,37..40)")])
    (tmp_path / "x.gff").write_text(
        gff(
            ("box", 2, 7, "+"),
            ("pseudogene", 12, 18, "-", "ID=g"),
            ("box", 12, 18, "-", "Parent=g"),
            ("box", 22, 27, "+", "partial=true"),
            ("box", 32, 35, "+", "ID=j"),
            ("box", 37, 40, "+", "ID=j"),
        )
    )
    for score, notes in (scored(path), scored("r.fa", "x.gff")):
        assert score.features["box"].exact == (1, 1, 1) and score.positions == 100 - 7 - 6 - 8
        assert "1 joined, 1 partial, 1 pseudo" in notes


def test_a_feature_across_the_origin_is_one(tmp_path):
    text = "AAAGCCCCCCCCAAA"
    (tmp_path / "c.fa").write_text(f">r\n{text}\n")
    (tmp_path / "c.gff").write_text(
        gff(("region", 1, 15, "+", "Is_circular=true"), ("box", 13, 19, "+"))
    )
    minus = str(Seq(text).reverse_complement())
    for given in (
        [genbank("c.gb", [("box", "join(13..15,1..4)")], text, "circular")],
        [genbank("m.gb", [("box", "complement(join(12..15,1..3))")], minus, "circular")],
        ["c.fa", "c.gff"],
    ):
        score, _ = scored(*given)
        assert score.features["box"].exact == (1, 1, 1) and score.accuracy == 1


def test_the_strands_compete_in_a_score_as_they_do_in_the_output():
    rules = 'input b : dna. strands both. feature f = motif("GC") with overlap = 0.'
    assert scored("r.fa", "r.bed", rules)[0].features["f"].exact.predicted == TEXT.count("GC")


def test_a_pseudogene_with_no_cds_is_set_aside():
    path = genbank("x.gb", [("CDS", "2..7"), ("gene", "21..28", "pseudo"), ("gene", "31..39")])
    score, _ = scored(path, text=BOXES.replace("feature box", "feature CDS"))
    assert score.features["CDS"].exact == (1, 3, 1)


def test_a_theory_needs_no_class_and_no_feature_statement():
    score, notes = scored("r.fa", "r.bed", 'input b : dna. feature f = motif("AAAAAG").')
    assert score.features["f"].exact == (3, 1, 1) and "1 feature on the minus strand" in notes
    assert "accuracy" not in str(score)
    score, _ = scored("r.fa", "r.gff", "input b : dna. class box. class rest. box :- A.")
    assert score.features["box"].start == (3, 3, 1) and score.positions == 50


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (gff(("box", 2, 7, "+")) + "s\t.\tbox\t1\t2\t.\t+\t.\t.\n", "x:3: there is no record `s`"),
        (gff(("box", 48, 51, "+")), "x:2: this feature ends at 51, but the record `r` has 50"),
        (gff(("box", 7, 2, "+")), "x:2: this feature, from 7 to 2, covers no position"),
        (gff(("box", 0, 2, "+")), "x:2: positions in GFF3 count from 1"),
        (gff(("box", 1, 2, "x")), "x:2: a strand is"),
        (gff(("exon", 1, 2, "+")), "no feature is of a kind that the theory has .*`exon`"),
        ("##gff-version 3\nr . box 1 2\n", "x:2: GFF3 has 9 columns"),
        ("r\t1\t4\nr\t1\tfar\n", "x:2: `far` is not a position"),
        ("track name=a\nr\t1\t400\n", "x:2: this feature ends at 400"),
    ],
)
def test_bad_annotation_is_placed(tmp_path, text, message):
    (tmp_path / "x").write_text(text)
    with pytest.raises(rulelang.DataError, match=message):
        scored("r.fa", "x")


def test_bad_files_are_named(tmp_path):
    text = (tmp_path / "r.gb").read_text().replace("44..48", "44..58")
    (tmp_path / "x.gb").write_text(text)
    line = text[: text.index("44..58")].count("\n") + 1
    for given, message in (
        (["x.gb"], f"x.gb:{line}: this feature ends at 58"),
        (["r.fa", "none.gff"], "none.gff: no such file"),
        (["r.gff"], "holds no sequences"),
    ):
        with pytest.raises(rulelang.DataError, match=message):
            scored(*given)
    assert CliRunner().invoke(main, ["eval", "t.rules", "x.gb"]).exit_code == 0


@pytest.mark.parametrize("slack", [(0, 0), (0, None), (None, 1), (2, 2), (None, None)])
def test_as_many_stretches_are_paired_as_can_be(slack):
    def fits(a, b):
        near = [s is None or abs(a[k] - b[k]) <= s for k, s in enumerate(slack, 1)]
        return (
            a[0] == b[0] and all(near) and (slack != (None, None) or (a[1] < b[2] and b[1] < a[2]))
        )

    choose = random.Random(0).randint
    for _ in range(60):
        ours, theirs = (
            [(choose(0, 4) // 4, s := choose(0, 6), s + choose(1, 4)) for _ in range(5)]
            for _ in "ab"
        )
        most = max(sum(map(fits, ours, order)) for order in permutations(theirs))
        found, right = paired(*(Intervals(*np.array(each).T) for each in (ours, theirs)), *slack)
        assert found.sum() == right.sum() == most


@pytest.fixture
def planted(tmp_path):
    """Boxes of G, which the written theory takes for background."""
    choose, text, rows = random.Random(0), "", []
    for _ in range(120):
        text += "".join(choose.choices("AT", k=choose.randint(5, 20)))
        strand, size = choose.choice("+-"), choose.randint(5, 9)
        start = len(text) + (strand == "+")
        rows.append(("box", start, start + size, strand))
        text += "GC"[strand == "-"] * size
    (tmp_path / "p.gff").write_text(gff(*rows) + f"##FASTA\n>r\n{text}TTA\n")
    return "p.gff"


def test_refining_learns_from_both_strands(planted):
    theory = rulelang.parse(BOXES)
    records = rulelang.read(planted, theory=theory)
    assert theory.score(records).features["box"].exact.f1 < 0.1
    assert theory.tune(records).score(records).features["box"].exact == (120, 120, 120)


def test_cross_validation_counts_each_feature_once(planted):
    theory = rulelang.parse(BOXES)
    records = rulelang.read(planted, theory=theory)
    result = rulelang.crossval(
        theory, records, methods=["rules", "default"], folds=2, members=1, epochs=1
    )
    assert result.pooled["rules"].features == theory.score(records).features
    assert result.pooled["default"].features["box"].exact.f1 > 0.9
    assert "box, both ends" in str(result)


def test_explain_and_report_know_both_strands(tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        return result.output

    assert "observed outside" in re.sub(
        r"\W+", " ", run("explain", "t.rules", "r.gb", "--position", "15")
    )
    minus = run("explain", "t.rules", "r.gb", "--position", "15", "--strand", "minus")
    assert "r/rc" in minus and "observed inside" in re.sub(r"\W+", " ", minus)
    run("report", "t.rules", "r.gb", "-o", "r.html")
    assert "both ends" in (tmp_path / "r.html").read_text()
    (tmp_path / "s.rules").write_text("input b : dna. p :- A. feature f = p with score = C.")
    assert "feature f" in run("check", "s.rules", "--graph")
