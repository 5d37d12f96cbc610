"""Coverage-guided fuzzing of a reader. Needs atheris.

    python benchmarks/fuzz_readers.py FORMAT SECONDS

FORMAT is a key of `SEEDS`. Any bytes must give either a DataError or a sound Batch, and the same
one at any block size. They are read as that format, and as whichever they are taken for.
"""

import io
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import atheris
from fuzzing import fuzz

with atheris.instrument_imports(
    include=["rulelang.data", "rulelang.learning.features", "rulelang.segments"]
):
    from rulelang.data import Symbols, observed, read
    from rulelang.data.formats import conll  # noqa: F401
    from rulelang.data.table import delimited  # noqa: F401
    from rulelang.learning.features.pssm import COLUMNS, read_pssm
    from rulelang.segments.bed import cut_given, read_bed

from rulelang.errors import DataError
from rulelang.program import Class, Input, Program

SEEDS = {
    "fasta": ["title\n>a b\nMK-V*\n;c\n1 aagi\n>b\nACGT\n", "ORIGIN\n 1 mkvl aagi\n//\n"],
    "labelled-fasta": [">a\nMKVLAAGIVGLL\nCCHHHHEEEECC\n>b\nMKVLAAGIV\nCHHHHHHHC\n"],
    "fastq": ["@a\nACGT\n+\nIIII\n@b\n\n+\n\n"],
    "qian-sejnowski": ["# title\n<>\nM h\nK e\nend\n<>\nV _\n<end>\n"],
    "dssp": [
        "==== Secondary Structure\n  #  RESIDUE AA STRUCTURE\n"
        "    1    1 A M  H   0\n    2        !\n"
    ],
    "ss": [">1A:A:sequence\nMKVL\n>1A:A:secstr\n HH \n"],
    "table": [
        'id,seq,label\na,MK,HE\n"b,""c",V,H\n',
        "x,word,g,label\n1.5,a,r,H\n,b,r,E\n2,c,s,H\n",
        'title\nx;word;g;label\n(m);;;\n1,5;"a\nb";r;H\n;;;\nNA;c;s;E\nTotal;1;;\n',
        '"x"\t"word"\n"1"\t1e3\ta\n"2"\t.5\tb\n',
        "+,a,\tacgtacgtacgtacgt\n-,b,\tacgtacgtacgtacgt\n",
    ],
    "conll": [
        "-DOCSTART- x O\n\nThe DT H\ncat NN E\n\n# # H\n",
        "# text = a\n1\ta\t_\tX\t_\t_\t_\t_\t_\t_\n\n",
    ],
    "pssm": [f"{' '.join(COLUMNS)}\n1 M {' -1' * 20}\n2 K {' 3-10' * 10} 0.5\n\nK Lambda\n"],
    "bed": ["track x\n# a\na\t0\t3\tname\t0\t-\nb 1 2\n"],
}


def theory(*inputs, anchor=None):
    classes = (Class("helix", ("H", "+")), Class("sheet", ("E", "-")))
    program = Program(inputs, classes, (), (), {}, {}, {}, (), {}, anchor)
    return SimpleNamespace(program=program, name="theory")


WAYS = [
    {},
    {"keep_rows": True},
    {"theory": theory(Input("aa", "protein"))},
    {"theory": theory(Input("base", "dna"), anchor=2)},
    {"theory": theory(Input("x", "number", places=2), Input("word", "symbol")), "group": "g"},
    {"theory": theory(Input("x", "number", places=6))},
    {"theory": theory(Input("word", "symbol"))},
    {"theory": theory(Input("pos", "listed", ("DT", "NN", "#")))},
]


def outcome(data, way, size):
    try:
        batch = read(io.BytesIO(data), notes=len, block_size=size, **way)
        if "theory" in way:
            observed(batch, way["theory"].program)
    except DataError:
        return None
    columns = [*batch.columns.values(), *filter(None, [batch.labels])]
    assert all(len(column) == batch.positions for column in columns)
    cells = [c.tolist() if isinstance(c, Symbols) else c.units.tolist() for c in columns]
    return batch.offsets.tolist(), batch.names, cells


def attempt(format, data):
    choice = data[0] if data else 0
    way = WAYS[choice % len(WAYS)] | ({"format": format} if choice & len(WAYS) else {})
    assert outcome(data[1:], way, 1 << 20) == outcome(data[1:], way, 1 + len(data) // 5)


def attempt_file(format, path, data):
    path.write_bytes(data[1:])
    with suppress(DataError):
        if format == "bed":
            cut_given(read({"a": "ACGT", "b": "GG"}, **WAYS[3]), read_bed(path))
        else:
            scores, residues = read_pssm(path)
            assert scores.shape == (len(residues), len(COLUMNS))


if __name__ == "__main__":
    format, seconds = sys.argv[1:]
    seeds = [bytes([way]) + seed.encode() for seed in SEEDS[format] for way in range(2 * len(WAYS))]
    with tempfile.NamedTemporaryFile() as file:
        job = partial(attempt, format)
        if format in ("bed", "pssm"):
            job = partial(attempt_file, format, Path(file.name))
        fuzz(job, seeds, float(seconds), 300)
