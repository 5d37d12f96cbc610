"""Weight matrices: their files, scores and p-values, and where they go with a theory."""

import io
import pickle
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from Bio import motifs

import rulelang
from rulelang.analysis.matrix_files import counts_in
from rulelang.program.weight_matrix import WeightMatrix

SITES = Path(__file__).parents[1] / "cases/sites.jaspar"
JASPAR = ">M1 one\nA [ 8 0 ]\nC [ 1 7 ]\nG [ 0 1 ]\nT [ 1 2 ]\n"
MEME = """MEME version 4

ALPHABET= ACGT

MOTIF M1 one
letter-probability matrix: alength= 4 w= 2 nsites= 10 E= 0
 0.8 0.1 0.0 0.1
 0.0 0.7 0.1 0.2
URL none
"""
TRANSFAC = "AC  M1\nXX\nID  one\nP0  A  C  G  T\n01  8  1  0  1  A\n02  0  7  1  2  C\nXX\n//\n"


def loaded(folder, text, rules="value v = m.", kind="dna"):
    (folder / "m.txt").write_text(text)
    (folder / "m.rules").write_text(f'input s : {kind}. matrix m = "m.txt".\n{rules}')
    return rulelang.load(folder / "m.rules")


def scores(theory, data):
    return np.asarray(theory.predict(data, show=["v"]).shown["v"])


@pytest.mark.parametrize(
    "text",
    [
        *(JASPAR, MEME, TRANSFAC),
        "8 0\n1 7\n0 1\n1 2\n",
        "T 1 2\nG 0 1\nC 1 7\nA 8 0\n",
        MEME.replace("ACGT", "ACGU").replace("\n", "\r\n"),
        TRANSFAC.replace("P0", "PO").replace("  C\nXX", "  6\nXX"),
    ],
)
def test_each_format_gives_biopythons_scores(tmp_path, text):
    pssm = motifs.read(io.StringIO(JASPAR), "jaspar").counts.normalize(0.025).log_odds()
    found = scores(loaded(tmp_path, text), sequence := "ACGTTNACCAGA")
    np.testing.assert_allclose(found, [*pssm.calculate(sequence), np.nan], atol=1e-3)


def test_the_background_of_a_meme_file_is_used(tmp_path):
    background = {"A": 0.1, "C": 0.2, "G": 0.3, "T": 0.4}
    stated = "Background letter frequencies (from x)\nA 0.1 C 0.2\nG 0.3 T 0.4\n\nMOTIF"
    counts = motifs.read(io.StringIO(JASPAR), "jaspar").counts
    pssm = counts.normalize({k: 0.1 * v for k, v in background.items()}).log_odds(background)
    found = scores(loaded(tmp_path, MEME.replace("MOTIF", stated)), "ACGTTA")[:-1]
    np.testing.assert_allclose(found, pssm.calculate("ACGTTA"), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "format"), [("JASPAR2024.pwm", "jaspar"), ("prodoric.transfac", "transfac")]
)
def test_published_files_are_read_as_biopython_reads_them(public_data, name, format):
    text = (public_data / "motifs" / name).read_text()
    theirs = motifs.parse(io.StringIO(text), format, strict=False)
    expected = [[list(each.counts[base]) for base in "ACGT"] for each in theirs]
    assert [np.transpose(each.rows).tolist() for each in counts_in(text)] == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (JASPAR.replace("0 1 ]", "0 ]"), 4, "ragged: the line has 1 number"),
        (JASPAR.replace("G [ 0 1 ]\n", ""), 1, "has 3 rows"),
        (JASPAR.replace("7", "x7"), 3, "`x7` is not a number"),
        (JASPAR.replace("7", "-0.7"), 3, "not scores"),
        (JASPAR.replace("7", "nan"), 3, "cannot be a count"),
        (JASPAR.replace("G [", "C ["), 1, "not for `ACCT`"),
        (">M\n" + ("1 " * 201 + "\n") * 4, 1, "1 to 200"),
        (MEME.replace("0.7 0.1", "0.8"), 8, "ragged: the line has 3 numbers"),
        (MEME.replace("0.7", "0.9"), 8, "add up to 1.2"),
        (MEME.replace("w= 2", "w= 3"), 6, "has 2 rows, but its `w` is 3"),
        (MEME.replace("letter-probability", "log-odds"), 5, "no letter-probability matrix"),
        (MEME.replace("MOTIF", "Background letter frequencies\nA 1\nMOTIF"), 5, "above 0 for C"),
        (MEME.partition("MOTIF")[0], 1, "no matrix"),
        (TRANSFAC.replace("7  1", "8"), 6, "ragged: the line has 3 numbers"),
        (TRANSFAC.replace("  A\n", "\n").replace("2  C", "2  5"), 6, "the line has 5 numbers"),
        (TRANSFAC.replace("02", "03"), 6, "numbered in order"),
        (TRANSFAC.replace("//\n", "") + TRANSFAC, 11, "must part two matrices"),
        ("hello\n", 1, "not a JASPAR, MEME or TRANSFAC file"),
        ("", 1, "no matrix"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, line, cause):
    with pytest.raises(rulelang.TheoryError) as caught:
        loaded(tmp_path, text)
    (error,) = caught.value.diagnostics
    assert f"m.txt:{line}:" in str(error.span) and cause in str(error)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (' with id = "lung".', "did you mean `long`?"),
        (" with prior = 1.", "a matrix has no setting `prior`"),
        (" with pseudocount = 0.", "a pseudocount is from"),
        (" with background = 0.25.", "the name of a table"),
        (" with background = t. table t = {S: 1}.", "above 0 for A"),
        (". p :- pvalue(m) < 2.", "at most 1"),
        (". p :- pvalue(m) < position.", "a fixed number"),
        (". value v = pvalue(m).", "can only be tested"),
        (". const c = m.", "a const must be a fixed number"),
        (". input r : protein. p :- m(r) > 1.", "is for a `dna` input"),
        ('. feature f = m > 1, motif("A")@9.', "several matrices"),
    ],
)
def test_a_matrix_that_is_misused(text, cause):
    with pytest.raises(rulelang.TheoryError, match=cause.replace("?", r"\?")):
        rulelang.parse(f'input s : dna. matrix m = "{SITES}"{text}')


@pytest.mark.parametrize("seed", range(4))
def test_p_values_and_thresholds_are_those_of_listing_every_word(seed):
    random = np.random.default_rng(seed)
    counts, shares = random.choice([0, 0, 1, 5, 400], (6, 4)), random.dirichlet([5] * 4)
    words = np.array(list(product(range(4), repeat=6)))
    matrix = WeightMatrix.of_counts("m", "ACGT", counts, shares, 0.1)
    totals, chances = matrix.scores[range(6), words].sum(axis=1), shares[words].prod(axis=1)
    expected = np.array([chances[totals >= each].sum() for each in totals])
    for p in (1e-9, 1e-3, 0.05, 0.9):
        assert ((totals >= matrix.threshold(p)) == (expected < p)).all()
    np.testing.assert_allclose(matrix.p_values(totals), expected, rtol=1e-9)


def test_explain_shows_the_site_and_why_there_is_none(tmp_path):
    theory = loaded(tmp_path, JASPAR, "class p = P. class q. p :- pvalue(m) < 0.1.")
    first, second = (str(theory.explain("ACNT", position=k, why="p")) for k in (1, 2))
    assert "M1 one on AC at 1-2 scores 3.144" in first and "p = 0.0625" in first
    assert "s is N at 3" in second


def test_a_theory_takes_its_matrices_wherever_it_goes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("lib", "out", "later"):
        Path(folder).mkdir()
    shutil.copy(SITES, "lib/sites.jaspar")
    Path("lib/m.rules").write_text('matrix m = "sites.jaspar" with id = M1.')
    Path("main.rules").write_text(
        'input s : dna. class p = P. class q = Q. include "lib/m.rules".\n'
        "value v = m. p :- v > -20. feature site = pvalue(m) < 0.02."
    )
    theory, random = rulelang.load("main.rules"), np.random.default_rng(0)
    sequence = "".join(random.choice(list("ACGT"), 2000))
    expected = scores(theory, sequence)
    data = {"s": list(sequence), "label": np.where(expected > 1, "P", "Q").tolist()}
    tuned = theory.tune(data, threads=1)
    assert tuned.predict(sequence).labels == ["".join(data["label"])]
    tuned.save("out/near.rules")
    assert '"../lib/sites.jaspar"' in Path("out/near.rules").read_text()
    theory.refine(data, epochs=1, members=1, hidden=4, threads=1).save("m.safetensors")
    kept = pickle.dumps(theory)

    shutil.rmtree("lib")
    Path("later/sites.jaspar").write_text("another file")
    model = rulelang.load("m.safetensors")
    model.theory.save("later/alone.rules")
    assert Path("later/sites.jaspar").read_text() == "another file"
    for each in (pickle.loads(kept), model, rulelang.load("later/alone.rules")):
        np.testing.assert_array_equal(scores(each, sequence), expected)
        assert len(each.find(sequence)) == sequence.count("ACG")
