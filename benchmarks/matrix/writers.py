"""Each output format, from answers in memory. A peer of the same format gives the same bytes."""

import os
import zlib
from functools import partial
from io import BufferedWriter, RawIOBase, TextIOWrapper

os.environ["POLARS_MAX_THREADS"] = "1"

import inputs
from measuring import row

import rulelang
from rulelang.results.writers.paging import Layout
from rulelang.results.writers.registry import write


class Sink(RawIOBase):
    def __init__(self, checking):
        self.checking, self.checksum = checking, 0

    def writable(self):
        return True

    def write(self, data):
        if self.checking:
            self.checksum = zlib.crc32(data, self.checksum)
        return len(data)


def sunk(writer, checking=False):
    with BufferedWriter(sink := Sink(checking)) as file:
        writer(file)
    return sink.checksum


def jobs(ours, peer, same):
    def agree(*_):
        return not same or sunk(ours, True) == sunk(peer, True)

    return partial(sunk, ours), partial(sunk, peer), agree


def proteins(size):
    return inputs.flagship().predict(rulelang.read(inputs.fasta(size * 7 // 5)))


def writing(result, format):
    return lambda file: write([result], format, file, Layout(result.program))


def alone(format, size):
    return partial(sunk, writing(proteins(size), format))


def beside_biopython(format, size):
    from Bio import SeqIO
    from Bio.Seq import Seq
    from Bio.SeqRecord import SeqRecord

    result = proteins(size)
    pairs = list(zip(result.batch.headers.tolist(), result.labels, strict=True))

    def peer(file):
        records = (SeqRecord(Seq(row), header.split()[0], "", header) for header, row in pairs)
        SeqIO.write(records, text := TextIOWrapper(file), "fasta-2line")
        text.detach()

    return jobs(writing(result, format), peer, True)


def beside_polars(format, size):
    result = proteins(size)
    frame = result.to_frame("polars")
    peers = {"csv": frame.write_csv, "jsonl": frame.write_ndjson}
    peers["tsv"] = partial(frame.write_csv, separator="\t")
    return jobs(writing(result, format), peers[format], True)


def beside_spans(format, size):
    import numpy as np
    import polars as pl

    result = proteins(size)
    frame = result.to_frame("polars").with_columns(
        number=np.repeat(np.arange(len(result)), result.batch.lengths)
    )
    runs = pl.struct("number", "label").rle_id().alias("run")
    ends = pl.col("position").first().alias("start"), pl.col("position").last()
    spans = frame.lazy().group_by(runs, maintain_order=True)
    spans = spans.agg(pl.col("record").first(), *ends, pl.col("label").first()).drop("run")
    return jobs(writing(result, format), lambda file: spans.collect().write_csv(file), False)


for formats, size, peer, compare in [
    ("fasta", 20_000_000, "Biopython", beside_biopython),
    ("text horiz jalview ss2", 3_000_000, "", alone),
    ("tsv csv jsonl", 3_000_000, "Polars", beside_polars),
    ("bed gff3", 3_000_000, "Polars finding and writing runs", beside_spans),
]:
    for format in formats.split():
        row(f"`{format}`", size, "positions", peer)(partial(compare, format))


@row("`table`", 1_000_000, "rows", "Polars")
def table(size):
    import polars as pl

    theory, name = rulelang.load("lamps"), inputs.sensors(27 * size)
    result = theory.predict(rulelang.read(name, theory=theory, keep_rows=True))
    frame = pl.read_csv(name, infer_schema=False)
    frame = frame.with_columns(result.to_frame("polars")["label"])
    return jobs(writing(result, "table"), frame.write_csv, True)
