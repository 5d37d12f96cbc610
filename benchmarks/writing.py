"""The writers and the scores beside their peers, on one core, with the answers in memory.

    python benchmarks/writing.py [MILLIONS of residues]

Needs RULELANG_DATA (the E. coli proteome), Biopython, Polars and scikit-learn.
"""

import os
import sys
import time
from dataclasses import replace
from io import BytesIO, TextIOWrapper
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from sklearn import metrics

import rulelang
from rulelang.data import Batch, Symbols
from rulelang.output.formats import FORMATS, write
from rulelang.output.page import Layout


def best(work, rounds=3):
    times = []
    for _ in range(rounds):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def main(millions=5.0):
    theory = rulelang.load("chou_fasman")
    folder = Path(os.environ["RULELANG_DATA"]) / "genomes"
    proteome = rulelang.read(next(folder.glob("*UP0*")), theory=theory)
    copies = max(1, round(millions * 1e6 / proteome.positions))
    result = theory.predict(Batch.concat([proteome] * copies))
    layout, frame = Layout(theory.program), result.to_frame("polars")
    headers, labels = result.batch.headers.tolist(), result.labels

    def biopython(file):
        text = TextIOWrapper(file, write_through=True)
        pairs = zip(headers, labels, strict=True)
        records = (SeqRecord(Seq(row), header.split()[0], "", header) for header, row in pairs)
        SeqIO.write(records, text, "fasta-2line")
        text.detach()

    peers = {
        "fasta": ("Biopython", biopython),
        "tsv": ("Polars", lambda file: frame.write_csv(file, separator="\t")),
        "csv": ("Polars", frame.write_csv),
        "jsonl": ("Polars", frame.write_ndjson),
    }
    print(f"{result.rows:,} residues in {len(result):,} records; millions a second")
    with open(os.devnull, "wb") as sink:
        for name in (each for each in FORMATS if each != "table"):
            ours = best(lambda name=name: write([result], name, sink, layout))
            line = f"{name:8}{result.rows / ours / 1e6:8.0f}"
            if name in peers:
                peer, theirs = peers[name]
                write([result], name, one := BytesIO(), layout)
                theirs(two := BytesIO())
                assert one.getvalue() == two.getvalue(), name
                line += f"   {best(lambda theirs=theirs: theirs(sink)) / ours:5.1f} x {peer}"
            print(line)

    truth = np.roll(result.codes, 3)
    scored = replace(result, batch=replace(result.batch, labels=Symbols(truth, tuple("HEC"))))
    assert (scored.score().confusion == metrics.confusion_matrix(truth, result.codes)).all()
    ours = best(scored.score)
    figures = [
        metrics.confusion_matrix,
        metrics.precision_recall_fscore_support,
        metrics.matthews_corrcoef,
    ]
    theirs = best(lambda: [figure(truth, result.codes) for figure in figures], rounds=1)
    print(
        f"{'score':8}{result.rows / ours / 1e6:8.0f}   {theirs / ours:5.1f} x "
        "scikit-learn, which has no SOV"
    )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
