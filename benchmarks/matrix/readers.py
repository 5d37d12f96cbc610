"""Each reader, from a file to blocks of checked and coded symbols. The peers only parse."""

import gzip
import lzma
import os
from functools import partial
from operator import eq
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import inputs
import numpy as np
from measuring import row

import rulelang
from rulelang.data import read_blocks

MB = 10**6


def ours(name, theory, **options):
    theory = rulelang.load(theory) if theory.isidentifier() else rulelang.parse(theory)
    return lambda: sum(block.positions for block in read_blocks(name, theory=theory, **options))


def biopython(name, opener=open, extra=0):
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    with opener(name, "rt") as file:
        return sum(len(record[1]) - extra for record in SimpleFastaParser(file))


def fasta(make, theory, peer, size):
    name = make(size)
    return ours(name, theory), partial(biopython, name, **peer), eq


for title, size, make, peer in [
    ("FASTA", 100 * MB, inputs.fasta, {}),
    (
        "FASTA, CRLF and final stops",
        100 * MB,
        partial(inputs.fasta, end="\r\n", stop="*"),
        {"extra": 1},
    ),
    ("FASTA, 10-symbol records", 20 * MB, inputs.peptides, {}),
    ("FASTA, one chromosome", 100 * MB, inputs.chromosome, {}),
    ("FASTA, gzip", 50 * MB, partial(inputs.fasta, packed=gzip.compress), {"opener": gzip.open}),
    ("FASTA, xz", 6 * MB, partial(inputs.fasta, packed=lzma.compress), {"opener": lzma.open}),
]:
    theory = "cpg_islands" if make is inputs.chromosome else "chou_fasman"
    row(title, size, "bytes", "Biopython")(partial(fasta, make, theory, peer))


@row("FASTA with `--labels`", 2 * MB, "positions", "Biopython and a dict")
def joined(size):
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    records = list(inputs.spelt(size))
    name = inputs.written("in.fasta", "".join(f">{n}\n{inputs.wrapped(s)}" for n, s, _ in records))
    inputs.written("labels", "".join(f">{n}\n{inputs.wrapped(s)}" for n, _, s in records[::-1]))

    def peer():
        with open(name) as sequences, open("labels") as labels:
            found = dict(SimpleFastaParser(labels))
            return sum(len(found[header]) for header, _ in SimpleFastaParser(sequences))

    return ours(name, "chou_fasman", labels="labels"), peer, eq


@row("FASTQ", 100 * MB, "bytes", "Biopython")
def fastq(size):
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    text = inputs.letters(20_000, "ACGT")
    reads = (f"@run.{n} length=150\n{text[n : n + 150]}\n+\n{'I' * 150}\n" for n in range(10_000))
    name = inputs.file("in.fastq", size, reads)

    def peer():
        with open(name) as file:
            return sum(len(read[1]) for read in FastqGeneralIterator(file))

    return ours(name, "cpg_islands"), peer, eq


NUMBERS = "input light : number. input co2 : number. high :- light > co2."


@row("CSV of numbers", 50 * MB, "bytes", "Polars")
def numbers(size):
    import polars as pl

    name = inputs.sensors(size)
    return ours(name, NUMBERS), lambda: len(pl.read_csv(name, columns=["light", "co2"])), eq


@row("CSV of labelled sequences", 50 * MB, "bytes", "Polars")
def sequences(size):
    import polars as pl

    name = inputs.table(size)
    return (
        ours(name, "chou_fasman"),
        lambda: pl.read_csv(name)["sequence"].str.len_bytes().sum(),
        eq,
    )


@row("CSV of a fleet, with dates", 500_000, "rows", "Polars")
def fleet(size):
    import polars as pl

    name = inputs.fleet(size)

    def peer():
        return len(pl.read_csv(name, try_parse_dates=True).sort("pump", maintain_order=True))

    return ours(name, inputs.WARM, group="pump"), peer, eq


@row("Excel", 20_000, "rows", "pandas, by openpyxl")
def workbook(size):
    import pandas as pd

    columns = np.random.default_rng(0).uniform(0, 1000, (size, 2)).round(2)
    pd.DataFrame(columns, columns=["light", "co2"]).to_excel(name := "in.xlsx", index=False)
    return ours(name, NUMBERS), lambda: len(pd.read_excel(name)), eq


@row("GenBank, with its genes", 2 * MB, "bases", "Biopython")
def genbank(size):
    from Bio import SeqIO

    with gzip.open(inputs.published("ecoli"), "rt") as file:
        piece = SeqIO.read(file, "genbank")[: min(size, 2 * MB)]
    piece.annotations["molecule_type"] = "DNA"
    SeqIO.write([piece] * (size // len(piece)), name := "in.gb", "genbank")
    return ours(name, "genes"), lambda: sum(map(len, SeqIO.parse(name, "genbank"))), eq


@row("Parquet", 2 * MB, "rows", "Polars")
def parquet(size):
    import polars as pl

    columns = np.random.default_rng(0).uniform(0, 1000, (size, 2)).round(2)
    pl.DataFrame(columns, ["light", "co2"], orient="row").write_parquet(name := "in.parquet")
    return ours(name, NUMBERS), lambda: len(pl.read_parquet(name)), eq


@row("CoNLL", 20 * MB, "bytes")
def conll(size):
    name = inputs.sentences(size)
    return ours(name, "chunking")


def structures(spell, size):
    name = inputs.file("in.txt", size, (spell(*chain) for chain in inputs.spelt(min(size, MB))))
    return ours(name, "chou_fasman")


def qian_sejnowski(_, sequence, labels):
    return "<>\n" + "".join(f"{a} {b}\n" for a, b in zip(sequence, labels, strict=True))


def ss_txt(name, sequence, labels):
    parts = {"sequence": sequence, "secstr": labels.replace("C", " ")}
    return "".join(f">{name}:A:{kind}\n{inputs.wrapped(text, 75)}" for kind, text in parts.items())


def three_lines(name, sequence, labels):
    return f">{name}\n{sequence}\n{labels}\n"


for title, spell in [
    ("Qian-Sejnowski", qian_sejnowski),
    ("RCSB's `ss.txt`", ss_txt),
    ("FASTA with a line of labels", three_lines),
]:
    row(title, 10 * MB, "bytes")(partial(structures, spell))


@row("raw text", 10 * MB, "bytes")
def raw_text(size):
    return ours(inputs.prose(size), 'input word : symbol. p :- "the".')


@row("DSSP", 10 * MB, "bytes", "Biopython")
def dssp(size):
    from Bio.PDB.DSSP import make_dssp_dict

    sample = (Path(os.environ["RULELANG_DATA"]) / "formats" / "2BEG.dssp").read_text()
    lines = [line for line in sample[sample.index("  #  RES") :].splitlines() if "!" not in line]
    start = f"==== Secondary Structure Definition by the program DSSP\n{lines[0]}\n"
    name = inputs.file("in.dssp", size, (line + "\n" for line in lines[1:]), start)
    return ours(name, "chou_fasman"), lambda: len(make_dssp_dict(name)[1]), eq


@row("splice junctions", 10 * MB, "bytes")
def splice(size):
    lines = inputs.published("splice").read_text().splitlines(keepends=True)
    name = inputs.file("in.data", size, lines)
    return ours(name, "splice")


def features(kind, size):
    import h5py

    from rulelang.learning.features.given_features import GivenFeatures

    batch = rulelang.read({name: sequence for name, sequence, _ in inputs.spelt(size)})
    names = batch.names
    arrays = {n: np.ones((k, 20), np.float32) for n, k in zip(names, batch.lengths, strict=True)}
    if kind == "NPZ":
        np.savez(name := "in.npz", **arrays)
        peer = partial(every, np.load, name)
    elif kind == "HDF5":
        with h5py.File(name := "in.h5", "w") as file:
            file.update(arrays)
        peer = partial(every, h5py.File, name)
    else:
        Path(name := "profiles").mkdir()
        head, cells = "  ".join("ARNDCQEGHILKMFPSTWYV"), "  -1   2" * 10 + "  50   0" * 10
        for key, array in arrays.items():
            rows = (f"{at + 1:5} A {cells}  0.51 0.12\n" for at in range(len(array)))
            inputs.written(
                f"{name}/{key}.pssm", f"\nLast matrix\n  {head}  {head}\n{''.join(rows)}"
            )

        def peer():
            files = Path(name).iterdir()
            return sum(len(np.loadtxt(f, skiprows=3, usecols=range(2, 22), ndmin=2)) for f in files)

    def read():
        given = GivenFeatures(name)
        return sum(len(given.read(batch, record, None)) for record in range(len(batch)))

    return read, peer, eq


def every(opener, name):
    with opener(name) as file:
        return sum(len(np.asarray(file[key])) for key in file)


for kind, peer in [("NPZ", "numpy"), ("HDF5", "h5py"), ("PSSM", "numpy's `loadtxt`")]:
    row(f"features, {kind}", 100_000, "positions", peer)(partial(features, kind))
