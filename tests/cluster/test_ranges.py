"""Ranges give the very blocks of the whole file, on which a model's last digits depend."""

import numpy as np
import pytest
from cluster_support import BLOCK, THEORY, fasta, sequences, table

import rulelang
from rulelang.cluster.ranges import ByteRange, Tally, cut_before, divisible_format, read_range
from rulelang.data import read_blocks
from rulelang.data.batch import whole_records
from rulelang.data.read_options import Options
from rulelang.data.reading import Located

RECORDS = sequences(6000)
FASTQ = "".join(f"@r{k}\n{s}\n+\n{'@+'[k % 2] * len(s)}\n" for k, s in enumerate(RECORDS))
TEXTS = {
    "fasta": fasta(RECORDS),
    "long records": fasta(s * (1500 if k % 700 == 5 else 1) for k, s in enumerate(RECORDS)),
    "accents": fasta(RECORDS, lambda k: f"{k}" + "\u20ac" * 40),
    "fastq": FASTQ,
    "windows fastq": FASTQ.replace("\n", "\r\n"),
    "table": table(RECORDS),
    "windows table": table(RECORDS).replace("\n", "\r\n"),
}


def in_ranges(path, theory, step):
    source = Located("data", str(path))
    options = Options(theory.program.inputs, theory=theory, block_size=BLOCK)
    format = divisible_format(source, options)
    with open(path, "rb") as file:
        marks = range(step, path.stat().st_size, step)
        cuts = list(filter(None, (cut_before(file, format, mark, step) for mark in marks)))
    assert len(cuts) > 2
    for bounds in zip([0, *cuts], [*cuts, None], strict=True):
        yield from read_range(source, ByteRange(format, *bounds), options, Tally(), True)


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("blocks", [1, 2])
def test_ranges_give_the_blocks_of_the_whole_file(tmp_path, kind, blocks):
    (path := tmp_path / "data").write_bytes(TEXTS[kind].encode())
    theory = rulelang.parse(THEORY)
    whole = list(whole_records(read_blocks(path, theory=theory, block_size=BLOCK)))
    found = list(whole_records(in_ranges(path, theory, blocks * BLOCK)))
    assert list(map(len, found)) == list(map(len, whole))
    for ours, theirs in zip(found, whole, strict=True):
        assert ours.headers.tolist() == theirs.headers.tolist()
        assert np.array_equal(ours.columns["s"].codes, theirs.columns["s"].codes)


def test_fasta_with_carriage_returns_promises_no_such_thing(tmp_path):
    (path := tmp_path / "data").write_bytes(TEXTS["fasta"].replace("\n", "\r\n").encode())
    with pytest.raises(rulelang.DataError):
        list(in_ranges(path, rulelang.parse(THEORY), BLOCK))
