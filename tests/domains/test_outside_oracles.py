"""Other people's programs give the same answers: Biopython, EMBOSS and DuckDB."""

import gzip
import random
import shutil
import subprocess
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import rulelang

EXAMPLES = Path(__file__).parents[2] / "examples"
PROTEOME, GENOME = "UP000000625_83333.fasta", "GCF_001457455.1_NCTC11397_genomic.fna.gz"


def check_hydropathy(path, most):
    seq_io = pytest.importorskip("Bio.SeqIO")
    from Bio.SeqUtils.ProtParam import ProteinAnalysis
    from Bio.SeqUtils.ProtParamData import kd

    # Biopython drops a pair of residues from the window when one of them is not in its scale.
    chains = [str(r.seq) for r in seq_io.parse(path, "fasta") if set(str(r.seq)) <= set(kd)][:most]
    result = rulelang.load("membrane").predict(chains, show=["score", "whole"])
    theirs = [score for chain in chains for score in ProteinAnalysis(chain).protein_scale(kd, 19)]
    assert theirs
    np.testing.assert_allclose(result["score"][result["whole"]], theirs, rtol=0, atol=1e-12)


def test_hydropathy_of_the_example_is_biopythons():
    check_hydropathy(EXAMPLES / "membrane.fasta", 2)


def test_hydropathy_of_the_proteome_is_biopythons(public_data):
    check_hydropathy(public_data / "genomes" / PROTEOME, 400)


def emboss_starts(tool, path, pattern):
    """The name and first position of each hit."""
    if not shutil.which(tool):
        pytest.skip(f"EMBOSS's {tool} is not installed")
    options = ["-sformat", "pearson", "-rformat", "excel", "-stdout", "-auto"]
    done = subprocess.run(
        [tool, "-sequence", path, "-pattern", pattern, *options], capture_output=True, check=True
    )
    rows = [line.split("\t") for line in done.stdout.decode().splitlines()]
    return {(row[0], int(row[1])) for row in rows if row[0] != "SeqName"}


def our_starts(kind, call, path):
    theory = rulelang.parse(f"input s : {kind}. hit :- {call}.")
    result = theory.predict(rulelang.read(path, theory=theory))
    records, positions = (each[result["hit"]].tolist() for each in result.places())
    return {(result.names[r], p) for r, p in zip(records, positions, strict=True)}


@pytest.mark.parametrize(
    "pattern",
    [
        "N-{P}-[ST]-{P}",
        "[AG]-x(4)-G-K-[ST]",
        "C-x(2,4)-C-x(3)-[LIVMFYWC]",
        "<M-[KR](2)",
        "[KR]-x-[DE]-L>",
        "R-G-D",
    ],
)
def test_prosite_finds_what_fuzzpro_does(pattern, public_data):
    path = public_data / "genomes" / PROTEOME
    theirs = emboss_starts("fuzzpro", path, pattern)
    assert theirs and our_starts("protein", f'prosite("{pattern}")', path) == theirs


@pytest.fixture(scope="module")
def genome(public_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("genome") / "genome.fna"
    path.write_bytes(gzip.decompress((public_data / "genomes" / GENOME).read_bytes()))
    return path


@pytest.mark.parametrize("motif", ["GAATTC", "MAGGTRAGT", "GCCNNNNNGGC", "WWBDHVSSKY"])
def test_motif_finds_what_fuzznuc_does(motif, genome):
    theirs = emboss_starts("fuzznuc", genome, motif)
    assert theirs and our_starts("dna", f'motif("{motif}")', genome) == theirs


@pytest.mark.parametrize("engine", ["reference", "native"])
@pytest.mark.parametrize(("low", "high"), [(-3, 0), (-2, 2), (1, 4), (-70, -60)])
def test_window_aggregates_are_duckdbs(low, high, engine):
    duckdb, pa = pytest.importorskip("duckdb"), pytest.importorskip("pyarrow")
    rng = random.Random(low)
    records = [
        [None if rng.random() < 0.3 else Decimal(rng.randint(-9999, 9999)) / 1000 for _ in range(n)]
        for n in (1, 3, 64, 200)
    ]
    rows = [{"r": r, "i": i, "x": x} for r, xs in enumerate(records) for i, x in enumerate(xs)]
    database = duckdb.connect()
    database.register("readings", pa.Table.from_pylist(rows))
    start, end = (f"{abs(n)} {'preceding' if n < 0 else 'following'}" for n in (low, high))
    theirs = database.sql(
        "select sum(x) over w, min(x) over w, max(x) over w, count(x) over w,"
        " count(*) filter (x > 1.5) over w from readings"
        f" window w as (partition by r order by i rows between {start} and {end}) order by r, i"
    ).fetchall()

    window = f"k in {low}..{high}"
    theory = rulelang.parse(
        f"""input x : number.
        value total = sum({window}: x@k).       value average = mean({window}: x@k).
        value least = min({window}: x@k).       value most    = max({window}: x@k).
        value above = count({window}: x@k > 1.5)."""
    )
    shown = theory.predict({"x": records}, engine=engine).shown
    assert {name: column.tolist() for name, column in shown.items()} == {
        "total": [row[0] or 0 for row in theirs],
        "average": [Fraction(row[0]) / row[3] if row[3] else None for row in theirs],
        "least": [row[1] for row in theirs],
        "most": [row[2] for row in theirs],
        "above": [row[4] for row in theirs],
    }
