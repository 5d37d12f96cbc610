"""A grammar's results in each command, with a record that no path fits."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.results.writers.registry import FORMATS

THEORY = """input residue : protein.
class helix = H.  class sheet = E.  class coil = C.
part core : helix.
record --> coil+, (turn, coil+)*.
turn --> helix, core+, earn(-1) | sheet{2}.
coil :- not W.
core :- not P.
strength core = 3 * L - 1.
strength sheet = 3 * V - 2.
"""
NOTE = "note: no path of t fits 1 record, labelled `?`: `bad`; `explain` says why\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.rules").write_text(THEORY)
    Path("d.csv").write_text("id,sequence,label\ngood,GALLG,CHHHC\nbad,WG,CH\nlast,GVVG,CEEC\n")


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def evaluated(*options):
    return run("eval", "t.rules", "d.csv", *options).stdout


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_writes_a_record_with_no_path_and_one_note(format):
    result = run("eval", "t.rules", "d.csv", "-f", format)
    assert result.stderr == NOTE
    assert ("bad" not in result.stdout) if format in ("bed", "gff3") else ("?" in result.stdout)


def test_such_records_can_be_listed():
    assert evaluated("--where", "?", "-f", "bed") == "bad\t0\t2\t?\t0\t.\n"
    result = rulelang.load("t.rules").predict(["W", "", "G", "WW"])
    assert result.unfit == ["1", "4"]
    assert [span.record for span in result.spans()] == ["3"]
    assert result.to_frame()["label"].tolist() == list("?C??")


def test_they_count_as_wrong():
    (score,) = json.loads(run("score", "t.rules", "--on", "d.csv", "--json", "--errors").stdout)
    assert (score["correct"], score["positions"]) == (9, 11)
    assert score["confusion"] == [[3, 0, 0, 1], [0, 2, 0, 0], [0, 0, 4, 1]]
    assert score["sov"] == pytest.approx(9 / 11)
    assert {each["predicted"] for each in score["errors"]["spans"]} == {"?"}
    assert "agree at all 11" in evaluated("--diff", "t.rules")
    rows = run("eval", "chou_fasman", "d.csv", "--diff", "t.rules", "-f", "tsv").stdout
    assert "bad\t1\t1\tC\t?\tC\tchou_fasman" in rows


def test_parts_phrases_and_figures_are_shown():
    assert evaluated("--where", "core", "-f", "bed") == "good\t2\t4\tcore\t0\t.\n"
    lines = evaluated("--show", "turn,record-score,probabilities", "-f", "fasta").split("\n")
    assert lines[:6] == [">good", "CHHHC", ">good:turn", "01110", ">good:record-score", "3"]
    assert lines[6] == ">good:p(helix)"
    assert "p(sheet)" in evaluated("--show", "probabilities")
    assert evaluated("--show", "record-score", "-f", "table").split("\n")[2] == "bad,WG,CH,??,NA"


def test_confidence_is_the_lead_of_the_label_given():
    Path("t.rules").write_text(
        "input residue : protein. class helix = H. class sheet = E. class coil = C.\n"
        "part a, b, c : sheet. record --> helix | a | b | c. strength helix = 0.1."
    )
    ss2, horiz = (
        run("eval", "t.rules", "--sequence", "L", "-f", f).stdout for f in ("ss2", "horiz")
    )
    assert "1 L H   0.000  0.269  0.731" in ss2
    assert "Conf: 0" in horiz


def test_each_strand_is_counted():
    Path("t.rules").write_text("input base : dna. class x = X. record --> x+. x :- not T.")
    result = run("eval", "t.rules", "--sequence", "AAC", "--strand", "both", "-f", "fasta")
    assert result.stdout == ">1\nXXX\n>1/rc\n???\n"
    assert "1 strand, labelled `?`: `1/rc`" in result.stderr


def test_a_grammar_hands_on_its_probabilities_and_takes_another_theory_s():
    theory, records = rulelang.load("t.rules"), ["GALLG", "WG"]
    chances = theory.predict(records, show=["probabilities"]).probabilities[:, 0]
    head = "input p-helix : number. class yes = Y. class no = N.\n"
    plain = theory.then(rulelang.parse(head + "value p = p-helix. yes :- p > 0.5."))
    result = plain.predict(records, show=["p"])
    assert result["p"][:5] == pytest.approx(chances[:5], abs=1e-6)
    assert 0 < result["p"][2] < 1 and np.isnan(result["p"][5:]).all()
    assert (result.labels, result.unfit) == (["NYYYN", "??"], ["2"])
    assert "no path fits" in plain.explain(records, 2, 1).text()
    second = rulelang.parse(head + "record --> no+, yes{3}, no+. strength yes = p-helix.")
    result = theory.then(second).predict(["GALLGG", "GG"], show=["probabilities"])
    assert result.labels == ["NYYYNN", "??"]
    assert result.probabilities.sum(axis=1) == pytest.approx([1] * 6 + [0] * 2)


def test_a_stream_gives_a_record_at_its_end():
    stream = rulelang.load("t.rules").stream(show=["core", "probabilities", "record-score"])
    assert not stream.feed("WG").rows
    assert stream.end().unfit == ["1"]
    stream.feed("GAL")
    stream.feed("LG")
    assert stream.end().labels == ["CHHHC"]


def test_the_estimator():
    pytest.importorskip("sklearn")
    from rulelang.estimator import RuleClassifier

    records = ["GALLG", "WG"]
    fitted = RuleClassifier("t.rules").fit(records, list("CHHHCCC"))
    assert "".join(fitted.predict(records)) == "CHHHC??"
    assert fitted.score(records, list("CHHHCCC")) == 5 / 7
    assert fitted.predict_proba(records).sum(axis=1) == pytest.approx([1] * 5 + [0] * 2)


def test_check_counts_states_and_covers_a_part_s_rules():
    text = run("check", "t.rules", "--on", "d.csv").stdout
    assert "states and" in text and "holds each record whole" in text
    assert "helix  core :- not P." in text
    assert "core+" in run("check", "t.rules", "--graph").stdout
    graph = run("check", "t.rules", "--graph", "--predicates").stdout
    assert '"strength(core)" -> "label"' in graph and '"core" -> "label"' in graph


@pytest.mark.parametrize(("record", "says"), [("good", "score 3"), ("bad", "no path fits")])
def test_a_plot(record, says):
    pytest.importorskip("matplotlib")
    evaluated("--record", record, "--plot", "p.svg", "--show", "core,probabilities,record-score")
    assert all(each in Path("p.svg").read_text() for each in (says, "core", "probabilities"))


def test_segments_come_only_from_records_that_fit():
    options = ["--words", "core", "--spans-from", "t.rules", "--where", "turn"]
    result = run("segments", "counts", "t.rules", "d.csv", *options)
    assert NOTE in result.stderr
    assert "good" in result.stdout and "bad" not in result.stdout
