"""The bundled theories beside the same rules in Polars, and motifs beside EMBOSS, on one core.

    python benchmarks/domains.py [NAME...]

Needs RULELANG_DATA, Polars, and EMBOSS for the motifs. The answers are compared first. Theories
are timed with the data in memory, and motifs as whole commands, from a file to a file.
"""

import gzip
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import domains_polars as peers
import numpy as np
import polars as pl

import rulelang
from rulelang.alphabets import LETTERS
from rulelang.data import Batch

GENOMES = Path(os.environ["RULELANG_DATA"]) / "genomes"
PROTEOME, GENOME = next(GENOMES.glob("UP0*.fasta")), next(GENOMES.glob("GCF*.fna.gz"))
POSITIONS = 5_000_000
MOTIFS = [
    ("fuzzpro", "N-{P}-[ST]-{P}"),
    ("fuzzpro", "C-x(2,4)-C-x(3)-[LIVMFYWC]"),
    ("fuzznuc", "GAATTC"),
    ("fuzznuc", "MAGGTRAGT"),
]


def best(work, clock=time.process_time, rounds=5):
    times = []
    for _ in range(rounds):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def repeated(theory, source):
    batch = rulelang.read(source, theory=theory)
    return Batch.concat([batch] * max(1, POSITIONS // batch.positions))


def texts(theory, source):
    batch = repeated(theory, source)
    text = "".join(np.array(LETTERS)[batch.columns["base"].codes].tolist())
    records = [text[start:stop] for start, stop in pairwise(batch.offsets.tolist())]
    return batch, partial(getattr(peers, theory.name), pl.DataFrame({"sequence": records}))


def occupancy(theory):
    light = repeated(theory, "occupancy:train").columns["light"].units / 1e6
    batch = rulelang.data.bind({"light": light}, theory.program.inputs)
    return batch, partial(peers.occupancy, pl.DataFrame({"light": light}))


def membrane(theory):
    batch = repeated(theory, PROTEOME)
    at = np.arange(batch.positions)
    starts, ends = (np.repeat(e, batch.lengths) for e in (batch.offsets[:-1], batch.offsets[1:]))
    code, whole = batch.columns["amino-acid"].codes, (at - starts >= 9) & (ends - at > 9)
    table = theory.program.tables["hydropathy"]
    tenths = {symbol: int(10 * entry.value) for symbol, entry in table.entries.items()}
    return batch, partial(peers.membrane, pl.DataFrame({"code": code, "whole": whole}), tenths)


def cpg_islands(theory):
    batch = rulelang.read(GENOME, theory=theory)
    return batch, partial(peers.cpg_islands, pl.DataFrame({"code": batch.columns["base"].codes}))


def chunking(theory):
    batch, columns = repeated(theory, "conll2000:train"), {}
    for name, column in batch.columns.items():
        codes = np.insert(column.codes.astype(np.int64), np.repeat(batch.offsets, 4), -1)
        symbols = pl.Series(column.vocabulary, dtype=pl.Enum(column.vocabulary))
        columns[name] = symbols.gather(pl.Series(codes).replace(-1, None))
    return batch, partial(peers.chunking, pl.DataFrame(columns), theory.program.sets)


THEORIES = {
    "promoters": partial(texts, source="promoters"),
    "splice": partial(texts, source="splice"),
    "membrane": membrane,
    "cpg_islands": cpg_islands,
    "occupancy": occupancy,
    "chunking": chunking,
}


def time_theory(name):
    theory = rulelang.load(name)
    batch, peer = THEORIES[name](theory)
    ours = partial(theory.predict, batch, threads=1)
    assert np.array_equal(ours().codes, peer().to_series().to_numpy()), name
    mine, theirs = best(ours), best(peer)
    rates = (f"{batch.positions / seconds / 1e6:10,.0f}" for seconds in (mine, theirs))
    print(f"{name:12}{batch.positions:12,}{''.join(rates)}{theirs / mine:8.1f} x", flush=True)


def children_time():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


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
    mine, other = (best(partial(run, command), children_time, 3) for command in (ours, theirs))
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
