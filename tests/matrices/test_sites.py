"""The sites of matrices as features, against the same matrices written out as rules."""

import json
import platform
from pathlib import Path

import numpy as np
import pytest
from Bio.Seq import reverse_complement
from click.testing import CliRunner

import rulelang
from rulelang.cli import main
from rulelang.data import bind
from rulelang.engines.feature_search import on_plus_strand
from rulelang.explain.diagram import edges
from rulelang.results import site_scanner

SITES = Path(__file__).parents[1] / "cases/sites.jaspar"
HEAD = f'input s : dna. matrix m = "{SITES}". matrix one = "{SITES}" with id = M1.\n'
LETTERS = {"dna": "ACGT", "protein": "ACDEFGHIKLMNPQRSTVWY"}


def random_matrices(folder, kind, count):
    random, lines = np.random.default_rng(0), ["MEME version 4", f"ALPHABET= {LETTERS[kind]}"]
    widths = random.integers(1, 23, count).tolist()
    for number, width in enumerate(widths):
        lines += [f"MOTIF M{number}", "letter-probability matrix:"]
        rows = random.dirichlet([0.5] * len(LETTERS[kind]), width)
        lines += [" ".join(f"{share:.4f}" for share in row) for row in rows]
    (path := folder / "random.meme").write_text("\n".join(lines))
    return path, widths


def places(features):
    return [(each.start, each.end, each.strand) for each in features]


@pytest.mark.parametrize(
    ("kind", "count", "test", "level"),
    [
        ("dna", 70, "pvalue({}) < 0.01", ""),
        ("dna", 5, "{} >= 1.5", "x86-64" * (platform.machine() == "x86_64")),
        ("dna", 3, "{} > -1e25", ""),
        ("protein", 9, "pvalue({}) <= 0.02", ""),
    ],
)
def test_sites_are_where_the_rules_hold(tmp_path, monkeypatch, kind, count, test, level):
    monkeypatch.setenv("RULELANG_CPU", level)
    monkeypatch.setattr(site_scanner, "_TILE", 100)
    (path, widths), random = random_matrices(tmp_path, kind, count), np.random.default_rng(1)
    letters = list(LETTERS[kind] * 12 + ("NU" if kind == "dna" else "XU"))
    records = ["".join(random.choice(letters, size)) for size in (333, 2, 25, 140)]
    rules = "".join(
        f'matrix m{k} = "{path}" with id = M{k}. value v{k} = m{k}. p{k} :- {test.format(f"m{k}")}.'
        for k in range(count)
    )
    shown = [f"{each}{k}" for each in "pv" for k in range(count)]
    written = rulelang.parse(f"input s : {kind}. {rules}")
    result = written.predict(records, show=shown, engine="reference")
    owners, starts = result.places()
    expected = [
        (result.names[owners[at]], starts[at], starts[at] + width - 1, f"M{k}", result[f"v{k}"][at])
        for k, width in enumerate(widths)
        for at in np.flatnonzero(result[f"p{k}"])
    ]
    scan = rulelang.parse(f'input s : {kind}. matrix m = "{path}". feature f = {test.format("m")}.')
    found = [(f.record, f.start, f.end, f.name, f.score) for f in scan.find(records)]
    assert len(found) > 30 and sorted(found) == sorted(expected)


@pytest.mark.parametrize("size", [1, 2, 7, 64])
def test_a_stream_may_be_cut_anywhere(size):
    theory = rulelang.parse(
        HEAD + 'value gc = S + S@1. feature f = pvalue(m) < 0.1, not A@6. feature g = motif("TT").'
    )
    random = np.random.default_rng(0)
    records = ["".join(random.choice(list("ACGT"), n)) for n in (90, 3, 0, 41)]
    whole = theory.predict(bind(records, theory.program.inputs))

    def found(blocks):
        parts = on_plus_strand(theory, blocks, ["gc"], True, None)
        return [
            (result.batch.first_record + record, *rest)
            for result, f in parts
            for record, *rest in zip(
                f.records,
                f.starts,
                f.ends,
                f.rules,
                f.on_minus,
                f.shown["gc"].tolist(),
                strict=True,
            )
        ]

    expected = found([whole.batch])
    assert len(expected) > 30 and found(each.batch for each in whole.pieces(size)) == expected


def test_both_strands_and_a_circle():
    theory = rulelang.parse(HEAD + "strands both. feature f = pvalue(m) < 0.001.")
    sequence = "GA" + "CC" + reverse_complement("TTCGA") + "CC" + "TTC"
    assert places(theory.find(sequence)) == [(5, 9, "-")]
    assert places(theory.find(sequence, topology="circular")) == [(5, 9, "-"), (12, 16, "+")]


def test_a_theory_that_counts_positions_reads_a_circle_as_a_line(tmp_path):
    theory = rulelang.parse(HEAD + "feature f = one > 5, position = length - 2.")
    (path := tmp_path / "circle.gb").write_text(
        "LOCUS       c                          8 bp    DNA     circular UNK 01-JAN-1980\n"
        "FEATURES             Location/Qualifiers\nORIGIN\n        1 acgttacg\n//\n"
    )
    assert places(theory.find(rulelang.read(path, theory=theory))) == [(6, 8, "+")]
    with pytest.raises(rulelang.RulelangError, match="as a line"):
        theory.find("ACGTTACG", topology="circular")


def test_a_predicate_and_settings_keep_the_site_whole():
    theory = rulelang.parse(HEAD + "p :- one > 5, position > 1. feature f = p with after = 1.")
    (site,) = theory.find("ACGACGTT")
    assert (site.start, site.end, site.score, site.name) == (4, 7, 5.355, "M1 short")
    assert site.shown == {"p-value": 1 / 64}


def test_two_matrices_make_one_feature_with_the_sum_of_their_scores():
    (site,) = rulelang.parse(HEAD + "feature f = one > 5, one@5 > 5.").find("TACGTTACGT")
    assert (site.start, site.end, site.score) == (2, 9, 10.71)


def test_the_graph_draws_a_feature_of_matrices_as_one_node():
    drawn = edges(rulelang.parse(HEAD + "feature f = one > 5, one@5 > 5.").program)
    assert [tuple(each) for each in drawn] == [("s", "feature f", False, "@0..2, @5..7")]


def test_a_matrix_that_can_have_no_site_is_warned_of():
    theory = rulelang.parse(HEAD + "feature f = pvalue(m) < 0.001.")
    assert "the matrix M1 short can have no site" in [each.message for each in theory.warnings]


def test_the_formats_have_the_p_value(tmp_path):
    rules = tmp_path / "scan.rules"
    rules.write_text(HEAD + 'feature f = pvalue(m) < 0.001. feature g = motif("AA").')

    def written(format):
        arguments = ["eval", str(rules), "--sequence", "TTCGAA", "--format", format]
        return CliRunner().invoke(main, arguments).stdout.splitlines()

    assert [json.loads(line)["p-value"] for line in written("jsonl")] == [0.000977, None]
    assert written("gff3")[1].endswith("\tf\t1\t5\t8.363\t+\t.\tName=M2 long;p-value=0.000977")
    assert rulelang.load(rules).find("TTCGAA").to_frame()["p-value"][0] == 1 / 1024
