"""Times the readers beside their peers, on one core, after checking that they agree.

    python benchmarks/reading.py [--megabytes 200] [--memory]

The files are generated, in the shape of UniProt, of short reads and of a sensor log.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import pandas as pd
import polars as pl
from Bio.SeqIO.FastaIO import SimpleFastaParser
from Bio.SeqIO.QualityIO import FastqGeneralIterator

from rulelang.data import bind, read_blocks
from rulelang.program import Input

PROTEIN, DNA = (Input("residue", "protein"),), (Input("base", "dna"),)
SENSORS = tuple(Input(name, "number", places=6) for name in ("light", "co2"))
RANDOM = np.random.default_rng(0)


def letters(alphabet, count):
    return RANDOM.choice(np.frombuffer(alphabet, np.uint8), count).tobytes()


def proteins(end=b"\n", stop=b""):
    lines = []
    for number in range(10_000):
        residues = letters(b"ACDEFGHIKLMNPQRSTVWY", int(RANDOM.lognormal(5.65, 0.6))) + stop
        lines.append(
            b">sp|P%05d|NAME_ECOLI Uncharacterized transcriptional regulator OS=Escherichia coli "
            b"(strain K12) OX=83333 GN=name PE=3 SV=1" % number
        )
        lines += [residues[at : at + 60] for at in range(0, len(residues), 60)]
    return end.join([*lines, b""])


def short_reads():
    template = b"@run.%d length=150\n%s\n+\n" + b"I" * 150 + b"\n"
    return b"".join(template % (number, letters(b"ACGT", 150)) for number in range(10_000))


def sensor_rows():
    rows = enumerate(RANDOM.uniform(0, 1000, (50_000, 3)).tolist())
    return b"".join(b"%d,%.2f,%.1f,%.3f\n" % (number, *row) for number, row in rows)


def repeated(path, unit, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        for _ in range(max(1, size // len(unit))):
            file.write(unit)
    return path


def best(work, repeats=3):
    """The least CPU time, and the result."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        times.append(time.process_time() - began)
    return min(times), result


def ours(path, inputs):
    return sum(block.positions for block in read_blocks(path, inputs))


def biopython(parser, path, opener=open, extra=0):
    with opener(path, "rt") as file:
        return sum(len(record[1]) - extra for record in parser(file))


def compare(title, path, inputs, peers, size=None):
    seconds, positions = best(lambda: ours(path, inputs))
    line = f"{title:<28}{(size or path.stat().st_size) / seconds / 1e6:6.0f} MB/s"
    for name, peer in peers.items():
        theirs, counted = best(lambda peer=peer: peer(path))
        assert counted == positions, (name, counted, positions)
        line += f"  {theirs / seconds:4.1f}x {name}"
    print(line, flush=True)


def speed(folder, size):
    path = folder / "data"
    for title, unit, extra in [
        ("FASTA", proteins(), 0),
        ("FASTA, CRLF", proteins(end=b"\r\n"), 0),
        ("FASTA, final stops", proteins(stop=b"*"), 1),
    ]:
        peer = {"Biopython": lambda p, extra=extra: biopython(SimpleFastaParser, p, extra=extra)}
        compare(title, repeated(path, unit, size), PROTEIN, peer)
    unit = proteins()
    packed = gzip.compress(unit)
    copies = max(1, size // 4 // len(unit))
    peer = {"Biopython": lambda p: biopython(SimpleFastaParser, p, gzip.open)}
    repeated(path, packed, copies * len(packed))
    compare("FASTA, gzip", path, PROTEIN, peer, copies * len(unit))
    peer = {"Biopython": lambda p: biopython(FastqGeneralIterator, p)}
    compare("FASTQ", repeated(path, short_reads(), size), DNA, peer)
    peers = {
        "pandas": lambda p: len(pd.read_csv(p, usecols=["light", "co2"])),
        "Polars": lambda p: len(pl.read_csv(p, columns=["light", "co2"])),
    }
    repeated(path, sensor_rows(), size // 2, b"time,temperature,light,co2\n")
    compare("CSV, 2 of 4 number columns", path, SENSORS, peers)

    text = letters(b"ACDEFGHIKLMNPQRSTVWY", 300).decode()
    seconds, _ = best(lambda: all(bind(text, PROTEIN) for _ in range(10_000)))
    print(f"{'bind, one string of 300':<28}{seconds * 100:6.1f} microseconds")
    frame = pl.read_csv(path)
    seconds, _ = best(lambda: bind(frame, SENSORS))
    print(f"{'bind, a frame of floats':<28}{2 * len(frame) / seconds / 1e6:6.0f} M cells/s")


def memory(folder):
    script = (
        "import sys; from rulelang.data import read_blocks\n"
        "positions = sum(block.positions for block in read_blocks(sys.argv[1]))\n"
        "peak = next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]\n"
        "print(f'{int(peak) / 1000:6.0f} MB at most, {positions:,} positions')"
    )
    line = letters(b"ACGT", 1_000_000)
    for title, *content in [
        ("1 GB of FASTA", proteins(), 10**9, b""),
        ("one record on one line", line, 250_000_000, b">chromosome\n"),
        ("a bare sequence", line, 250_000_000, b""),
    ]:
        print(f"{title:<28}", end="", flush=True)
        subprocess.run(
            [sys.executable, "-c", script, repeated(folder / "data", *content)], check=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--memory", action="store_true", help="measure memory instead (Linux)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.memory:
            memory(Path(scratch))
        else:
            speed(Path(scratch), arguments.megabytes * 10**6)
