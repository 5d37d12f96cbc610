"""`rulelang segments` as it is used, and misused."""

import csv
import io
import json
import re

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import rulelang
from rulelang import segments
from rulelang.segments import classifier_file
from rulelang.segments.latent import tables

FIT = "amino_acids --train train.csv"


@pytest.fixture
def fitted(run):
    run(f"{FIT} --method lsa --rank 6 -o lsa.safetensors")
    return segments.load("lsa.safetensors")


def table(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def test_json_leads_with_the_default_and_has_the_paper_s_methods_beside_it(run):
    result = json.loads(run(f"chemical_groups {FIT} --test test.csv --seen --json"))
    train, new = rulelang.read("train.csv"), rulelang.read("test.csv")
    assert result["accuracy"] == segments.fit("chemical_groups", train).score(new).accuracy
    assert result["method"] == "default" and result["segments"] == 15 * 9
    assert [(each["method"], each["data"]) for each in result["results"]] == 2 * [
        ("default", "unseen"),
        *((method, data) for method in ("vsm", "lsa") for data in ("seen", "unseen")),
    ]
    lsa = segments.fit("amino_acids", train, method="lsa")
    assert result["results"][-2]["accuracy"] == lsa.seen().accuracy


def test_the_paper_s_tables_are_means_over_draws(run):
    command = "paper train.csv --sizes 20,10 --draws 3"
    results = json.loads(run(f"{command} --json"))["results"]
    rows = segments.paper(rulelang.read("train.csv"), sizes=(20, 10), draws=3).rows
    assert len(results) == 12
    for result, row in zip(results, rows, strict=True):
        assert {s.positions for s in row.scores} == {180 if row.data == "seen" else 90}
        accuracies = [each.accuracy for each in row.scores]
        assert result["accuracy"] == pytest.approx(np.mean(accuracies))
        assert result["spread"]["accuracy"] == pytest.approx(np.std(accuracies, ddof=1))
    assert re.search(r"amino_acids +vsm +seen( +[\d.]+ ±[\d.]+){5}\n", run(command))


@pytest.mark.parametrize("options", [{}, {"method": "vsm", "ngrams": 2, "k": 3, "joint": True}])
def test_a_saved_classifier_needs_no_other_file_and_answers_the_same(folder, options):
    (folder / "mine.rules").write_text('include "amino_acid_types".\nopens :- G, pad@-1.\n')
    before = segments.fit("mine.rules", rulelang.read("train.csv"), **options)
    before.save("mine.safetensors")
    (folder / "mine.rules").unlink()
    after, new = segments.load("mine.safetensors"), rulelang.read("test.csv")
    assert list(after.classify(new, neighbours=2)) == list(before.classify(new, neighbours=2))


def test_spans_from_bed_from_a_theory_and_from_a_list_agree(run, folder, fitted):
    new, theory = rulelang.read("test.csv"), rulelang.load("chou_fasman")
    spans = theory.predict(new).spans("helix")
    lines = [f"{each.record}\t{each.start - 1}\t{each.end}\thelix" for each in spans]
    saved = "\r\n".join(["\ufefftrack name=x", "# a remark", "", *lines])
    (folder / "helices.bed").write_text(saved, newline="")
    command = "classify lsa.safetensors test.csv -f tsv"
    printed = run(f"{command} --spans helices.bed")
    assert printed == run(f"{command} --spans-from chou_fasman --where helix")
    assert [(row["segment"], row["label"]) for row in table(printed)] == [
        (each.text, each.label) for each in fitted.classify(new, spans)
    ]
    run("classify lsa.safetensors test.csv --spans helices.bed -o out.bed")
    written = (folder / "out.bed").read_text().splitlines()
    assert [line.split("\t")[:3] for line in written] == [line.split("\t")[:3] for line in lines]


def test_neighbours_are_shown_as_reasons(run, fitted):
    (segment,) = fitted.classify("AELKKLAE", neighbours=2)
    command = "classify lsa.safetensors --sequence AELKKLAE --neighbours 2"
    assert run(command).count("like seen") == 2
    rows = [json.loads(line) for line in run(f"{command} -f jsonl").splitlines()]
    assert [row["neighbour segment"] for row in rows] == [n.text for n in segment.neighbours]


def test_a_minus_strand_span_is_its_reverse_complement(folder):
    (folder / "dna.csv").write_text("sequence,labels\nAAAATTTT,xxxxyyyy\n")
    theory = rulelang.parse("input base : dna. set a = {A}. set t = {T}.")
    fitted = segments.fit(theory, rulelang.read("dna.csv"), method="vsm", k=1)
    (folder / "both.bed").write_text("1 1 5 p 0 +\n1 1 5 m 0 -\n1 0 2 m 0 -\n")
    found = [(each.text, each.label) for each in fitted.classify("TAAGCC", "both.bed")]
    assert found == [("AAGC", "x"), ("GCTT", "y"), ("TA", "x")]


def test_latent_tables_give_rules_each_segment_s_vector(run, folder, fitted):
    run("tables lsa.safetensors --name z -o z.rules")
    values = "".join(f"value v{n} = z-{n}(residue).\n" for n in range(1, 7))
    theory = rulelang.parse(f'input residue : protein. include "z.rules".\n{values}')
    result = theory.predict(fitted.known.texts())
    means = (
        np.column_stack(
            [
                np.add.reduceat(column, result.offsets[:-1])
                for column in map(result.__getitem__, result.shown)
            ]
        )
        / fitted.known.lengths[:, None]
    )
    vectors = fitted.space.vectors(fitted.counts, fitted.known.lengths, 6)
    assert np.allclose(means, vectors * np.abs(means).sum() / np.abs(vectors).sum(), atol=1e-3)


def test_relabelling_gives_each_span_of_a_theory_the_classifier_s_class(run, fitted):
    new, theory = rulelang.read("test.csv"), rulelang.load("chou_fasman")
    letters = {"helix": "H", "strand": "E", "coil": "C"}
    expected = "".join(letters[s.label] * len(s.text) for s in fitted.classify(new, theory))
    command = "relabel lsa.safetensors chou_fasman test.csv"
    assert "".join(run(f"{command} -f fasta").splitlines()[1::2]) == expected
    assert expected != "".join(theory.predict(new).labels)
    blocks = rulelang.data.read_blocks("test.csv", theory=theory, block_size=100)
    streamed = fitted.relabel(theory).predict_blocks(blocks)
    assert "".join(labels for each in streamed for labels in each.labels) == expected
    assert "relabelled" in run(f"{command} --score")


def test_a_theory_s_span_has_the_class_of_most_of_its_labels(folder):
    (folder / "few.csv").write_text("sequence,labels\nAAAGGAAGAA,HEECCHC??E\n")
    finder = rulelang.parse("input residue : protein. ala :- A.")
    known = segments.fit("amino_acids", rulelang.read("few.csv"), finder, method="vsm").known
    assert known.texts() == ["AAA", "AA", "AA"] and known.classes.tolist() == [1, 0, 1]


def test_counts_are_safe_for_a_spreadsheet(run, folder):
    (folder / "odd.fasta").write_text(">=1+1\nAKK\n")
    assert run("counts hydrophobic_polar odd.fasta --ngrams 2 -f csv").splitlines()[1] == (
        "'=1+1,1,3,AKK,1,2,0,1,0,1"
    )


def test_the_plot_names_words_and_classes(run, folder, fitted):
    pytest.importorskip("matplotlib")
    run("plot lsa.safetensors -o latent.svg")
    drawn = (folder / "latent.svg").read_text()
    assert all(f">{text}<" in drawn for text in ("ala", "tyr", "helix", "coil"))
    assert "1 to 20" in run("plot lsa.safetensors --axes 1,21 -o latent.svg", 2)
    assert (folder / "latent.svg").read_text() == drawn


@pytest.mark.parametrize("method", ["default", "vsm", "lsa"])
def test_a_segment_with_no_word_has_a_class_and_no_nan(folder, method):
    fitted = segments.fit("chemical_groups", rulelang.read("train.csv"), method=method)
    result = fitted.classify(["XXX", "G", "", "AELK"], neighbours=1)
    assert result.wordless == 2 and result.labels[:2] == ["coil", "coil"]
    assert np.allclose(result.shares.sum(axis=1), 1) and np.isfinite(result.nearest[1]).all()
    if method != "default":
        assert np.allclose(result.shares[0], [2 / 9, 2 / 9, 5 / 9])


@pytest.mark.parametrize("format", ["text", "tsv", "csv", "jsonl", "bed"])
def test_no_spans_give_no_rows(run, folder, fitted, format):
    (folder / "none.bed").write_text("")
    printed = run(f"classify lsa.safetensors test.csv --spans none.bed -f {format}")
    assert len(printed.splitlines()) == (format not in ("jsonl", "bed"))


FILES = {
    "bare.fasta": ">a\nMKVL\n>a\nMKVL\n>b\nMKVL\n",
    "blank.csv": "sequence,labels\nMKVL,????\n",
    "helix.csv": "sequence,labels\nMKVL,HHHH\nMKV,HHH\n",
    "unknown.csv": "sequence,labels\nXXXX,HHEE\n",
    "even.csv": "sequence,labels\nAAAA,HHEE\n",
    "twice.bed": "a\t0\t2\n",
    "absent.bed": "b\t0\t2\nc\t0\t2\n",
    "long.bed": "b\t0\t5\n",
    "hollow.bed": "b\t2\t2\n",
    "headed.bed": "chrom\tstart\tend\n",
}
CLASSIFY = "classify lsa.safetensors bare.fasta"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} --test test.csv --rank 21", "rank can be at most 20"),
        (f"{FIT} --test test.csv --rank 0", "whole number from 1"),
        (f"{FIT} --test test.csv -k 361", "k can be at most 360"),
        (f"{FIT} -k 360", "left out, k can be at most 359"),
        (f"{FIT} --energy nan", "above 0 and at most 1"),
        (f"{FIT} --energy 0.5 --rank 2", "not both"),
        (f"{FIT} --ngrams 3", "8,420 words, over the limit"),
        (f"{FIT} --words lue", "did you mean `leu`"),
        (f"{FIT} --method default -k 3 --test test.csv", "need --method vsm or lsa"),
        (f"{FIT} -o out.pkl", "call it out.pkl.safetensors"),
        (f"{FIT} --test bare.fasta", "bare.fasta has no labelled segments to test on"),
        ("amino_acids --train bare.fasta", "bare.fasta has no labelled segments to train on"),
        ("amino_acids --train blank.csv", "no labelled segments"),
        ("amino_acids --train helix.csv", "needs two classes"),
        ("amino_acids --train unknown.csv", "no word of amino_acids occurs"),
        ("amino_acids --train even.csv --method lsa", "no word tells"),
        ("amino_acids --test test.csv", "after --train"),
        ("chou_fasman --train train.csv", "has no words"),
        ("lsa.safetensors --test test.csv -k 3", "already fitted"),
        ("paper train.csv", "takes 50 + 30 records, but train.csv has 40"),
        (f"{CLASSIFY} --spans twice.bed", "line 1: bare.fasta has 2 records named `a`"),
        (f"{CLASSIFY} --spans absent.bed", "line 2: bare.fasta has no record named `c`"),
        (f"{CLASSIFY} --spans long.bed", "outside `b`, which has 4 positions"),
        (f"{CLASSIFY} --spans hollow.bed", "holds no position"),
        (f"{CLASSIFY} --spans headed.bed", "a heading must begin with `#`"),
        (f"{CLASSIFY} --spans long.bed -o long.bed", "is an input"),
        (f"{CLASSIFY} --where helix", "needs such a theory"),
        (f"{CLASSIFY} --spans-from chou_fasman --where helx", "helix"),
        ("classify train.csv bare.fasta", "is not a classifier"),
        ("tables lsa.safetensors --name Z", "lower-case"),
        ("relabel lsa.safetensors membrane test.csv", "`helix` matches no class"),
    ],
)
def test_bad_input_gets_its_cause(run, folder, fitted, command, message):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    assert message in run(command, 2)


def test_a_damaged_or_newer_file_is_refused(folder, fitted, monkeypatch):
    whole = (folder / "lsa.safetensors").read_bytes()
    for damaged in (whole[:-9], whole[:-1] + bytes([whole[-1] ^ 1]), b""):
        (folder / "bad.safetensors").write_bytes(damaged)
        with pytest.raises(rulelang.RulelangError, match="is damaged"):
            segments.load("bad.safetensors")
    with safe_open("lsa.safetensors", "numpy") as file:
        save_file({"keys": file.get_tensor("keys")}, "other.safetensors")
    with pytest.raises(rulelang.RulelangError, match="is not a classifier"):
        segments.load("other.safetensors")
    monkeypatch.setattr(
        classifier_file, "CLASSIFIER", classifier_file.CLASSIFIER._replace(version=0)
    )
    with pytest.raises(rulelang.RulelangError, match="of format 1"):
        segments.load("lsa.safetensors")


def test_latent_tables_leave_out_symbols_that_no_rule_can_name(tmp_path):
    header = "input x : symbol. class a = A. class b = B.\n"
    (tmp_path / "v.rules").write_text(f"{header}p :- x = P. q :- not x = P.")
    data = {"x": ["P", "", "two\nlines", "Q"] * 6, "label": [*"AAABBBBB"] * 3}
    text = tables(segments.fit(tmp_path / "v.rules", data, method="lsa", rank=1), "z")
    assert set(rulelang.parse(header + text).program.tables["z-1"].entries) - {"P"} == {"Q"}
