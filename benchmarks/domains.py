"""The bundled theories beside the same rules in Polars, and motifs beside EMBOSS, on one core.

    python benchmarks/domains.py [NAME...]

Needs RULELANG_DATA, Polars, and EMBOSS for the motifs. The answers are compared first. Theories
are timed with the data in memory, and motifs as whole commands, from a file to a file.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import domains_polars as peers
import numpy as np
import polars as pl
from timing import best, children_time

import rulelang
from rulelang.data import bind
from rulelang.data.batch import SEQUENCE, Batch, Numbers
from rulelang.program.alphabets import LETTERS

GENOMES = Path(os.environ["RULELANG_DATA"]) / "genomes"
PROTEOME, GENOME = next(GENOMES.glob("UP0*.fasta")), next(GENOMES.glob("GCF*.fna.gz"))
POSITIONS = 5_000_000
RESIDUES = "ARNDCQEGHILKMFPSTWYV"
SOURCES = {"promoters": "promoters", "splice": "splice", "chunking": "conll2000:train"}
VOCABULARIES = ["amino_acids", "amino_acid_types", "chemical_groups", "hydrophobic_polar"]
MOTIFS = [
    ("fuzzpro", "N-{P}-[ST]-{P}"),
    ("fuzzpro", "C-x(2,4)-C-x(3)-[LIVMFYWC]"),
    ("fuzznuc", "GAATTC"),
    ("fuzznuc", "MAGGTRAGT"),
]


def drawn(pool, positions, usable=None):
    """Records drawn at random, so that a processor cannot learn the order of a small set."""
    usable = np.arange(len(pool)) if usable is None else usable
    enough = 2 * positions // int(pool.lengths[usable].mean()) + 10
    chosen = np.random.default_rng(0).choice(usable, enough)
    return pool.take(chosen[: np.searchsorted(pool.lengths[chosen].cumsum(), positions) + 1])


def proteins(residues):
    """Real records with only the 20 usual residues, which is all that the Polars version takes."""
    pool = Batch.concat([rulelang.read("proteome"), rulelang.read("cullpdb")])
    unusual = ~np.isin(LETTERS, list(RESIDUES))[pool.columns[SEQUENCE].codes]
    return drawn(pool, residues, np.flatnonzero(np.add.reduceat(unusual, pool.offsets[:-1]) == 0))


def records(theory, positions=POSITIONS):
    """Bound data for a bundled theory: real, but for the probabilities that a model would give."""
    inputs = theory.program.inputs
    if theory.name == "cpg_islands":
        return rulelang.read(GENOME, theory=theory)
    if theory.name == "lamps":
        light = rulelang.read("occupancy:train", theory=theory).columns["light"].units / 1e6
        return bind({"light": np.resize(light, positions)}, inputs)
    if theory.name in SOURCES:
        return drawn(rulelang.read(SOURCES[theory.name], theory=theory), positions)
    batch = proteins(positions)
    if theory.name == "tidy_structure":
        draw, known = np.random.default_rng(0), np.ones(batch.positions, bool)
        shares = draw.dirichlet([1, 1, 1], batch.positions // 4 + 1).repeat(4, 0)[: len(known)]
        shares = 0.7 * shares + 0.3 * draw.dirichlet([1, 1, 1], len(known))
        columns = [Numbers((each * 1e6).astype(np.int64), known, 6) for each in shares.T]
        batch = Batch(batch.offsets, {e.name: c for e, c in zip(inputs, columns, strict=True)})
    return bind(batch, inputs)


def texts(theory, batch):
    text = "".join(np.array(LETTERS)[batch.columns["base"].codes].tolist())
    each = [text[start:stop] for start, stop in pairwise(batch.offsets.tolist())]
    return partial(getattr(peers, theory.name), pl.DataFrame({"sequence": each}))


def lamps(_, batch):
    return partial(peers.lamps, pl.DataFrame({"light": batch.columns["light"].units / 1e6}))


def membrane(theory, batch):
    at = np.arange(batch.positions)
    starts, ends = (np.repeat(e, batch.lengths) for e in (batch.offsets[:-1], batch.offsets[1:]))
    code, whole = batch.columns["amino-acid"].codes, (at - starts >= 9) & (ends - at > 9)
    table = theory.program.tables["hydropathy"]
    tenths = {symbol: int(10 * entry.value) for symbol, entry in table.entries.items()}
    return partial(peers.membrane, pl.DataFrame({"code": code, "whole": whole}), tenths)


def cpg_islands(_, batch):
    return partial(peers.cpg_islands, pl.DataFrame({"code": batch.columns["base"].codes}))


def chunking(theory, batch):
    columns = {}
    for name, column in batch.columns.items():
        codes = np.insert(column.codes.astype(np.int64), np.repeat(batch.offsets, 4), -1)
        symbols = pl.Series(column.vocabulary, dtype=pl.Enum(column.vocabulary))
        columns[name] = symbols.gather(pl.Series(codes).replace(-1, None))
    return partial(peers.chunking, pl.DataFrame(columns), theory.program.sets)


THEORIES = {
    "promoters": texts,
    "splice": texts,
    "membrane": membrane,
    "cpg_islands": cpg_islands,
    "lamps": lamps,
    "chunking": chunking,
}


def time_theory(name):
    theory = rulelang.load(name)
    batch = records(theory)
    peer = THEORIES[name](theory, batch)
    ours = partial(theory.predict, batch, threads=1)
    assert np.array_equal(ours().codes, peer().to_series().to_numpy()), name
    mine, theirs = best(ours), best(peer)
    rates = (f"{batch.positions / seconds / 1e6:10,.0f}" for seconds in (mine, theirs))
    print(f"{name:12}{batch.positions:12,}{''.join(rates)}{theirs / mine:8.1f} x", flush=True)


def time_motif(tool, pattern, copies, folder):
    protein, data, rules = tool == "fuzzpro", folder / "in.fasta", folder / "motif.rules"
    data.write_bytes(
        copies * (PROTEOME.read_bytes() if protein else gzip.decompress(GENOME.read_bytes()))
    )
    kind, call = ("protein", "prosite") if protein else ("dna", "motif")
    rules.write_text(f'input s : {kind}. hit :- {call}("{pattern}").')
    ours = [sys.executable, "-m", "rulelang", "eval", rules, data, "--where", "hit"]
    ours += ["--format", "tsv", "--threads", "1", "-o", folder / "ours.tsv"]
    theirs = [tool, "-sequence", data, "-sformat", "pearson", "-pattern", pattern, "-auto"]
    theirs += ["-rformat", "excel", "-outfile", folder / "theirs.tsv"]
    # An installed package has its bytecode, so the first round may write it.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, check=True, capture_output=True, env=environment)
    mine, other = (best(partial(run, command), 3, children_time) for command in (ours, theirs))
    assert hits(folder / "ours.tsv") == hits(folder / "theirs.tsv"), pattern
    size = data.stat().st_size / 1e6
    print(
        f"{tool} {pattern:27}{size:5.0f}{mine:10.2f}{other:8.2f}{other / mine:8.1f} x", flush=True
    )


def hits(path):
    rows = (line.split("\t") for line in path.read_text().splitlines())
    return {(row[0], row[1]) for row in rows if row[1].isdigit()}


def main(names):
    print(f"{'theory':12}{'positions':>12}{'rulelang':>10}{'Polars':>10}  (millions a second)")
    for name in THEORIES:
        if name in names or not names:
            time_theory(name)
    print(f"\n{'motif':35}{'MB':>5}{'rulelang':>10}{'EMBOSS':>8}  (CPU seconds)")
    with tempfile.TemporaryDirectory() as folder:
        for tool, pattern in MOTIFS:
            if not shutil.which(tool):
                print(f"{tool} is not installed")
            elif tool in names or not names:
                for copies in (1, 50):
                    time_motif(tool, pattern, copies, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
