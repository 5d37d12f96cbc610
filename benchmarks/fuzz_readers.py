"""Coverage-guided fuzzing of every reader. Needs atheris.

    python benchmarks/fuzz_readers.py -max_total_time=600 -timeout=10

Any bytes must give either a DataError or a sound Batch, and the same one at any block size.
"""

import io
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import atheris

with atheris.instrument_imports(include=["rulelang.data"]):
    from rulelang.data import Symbols, conll, observed, read, tables  # noqa: F401

from rulelang.errors import DataError
from rulelang.program import Class, Input, Program

SEEDS = [
    "title\n>a b\nMK-V*\n;c\n1 aagi\n>b\nACGT\n",
    "ORIGIN\n 1 mkvl aagi\n//\n",
    "@a\nACGT\n+\nIIII\n@b\n\n+\n\n",
    "# title\n<>\nM h\nK e\nend\n<>\nV _\n<end>\n",
    "==== Secondary Structure\n  #  RESIDUE AA STRUCTURE\n    1    1 A M  H   0\n    2        !\n",
    ">1A:A:sequence\nMKVL\n>1A:A:secstr\n HH \n",
    'id,seq,label\na,MK,HE\n"b,""c",V,H\n',
    'title\nx;word;g;label\n(m);;;\n1,5;"a\nb";r;H\n;;;\nNA;c;s;E\nTotal;1;;\n',
    '"x"\t"word"\n"1"\t1e3\ta\n"2"\t.5\tb\n',
    "+,a,\tacgtacgtacgtacgt\n-,b,\tacgtacgtacgtacgt\n",
    "-DOCSTART- x O\n\nThe DT H\ncat NN E\n\n# # H\n",
    "# text = a\n1\ta\t_\tX\t_\t_\t_\t_\t_\t_\n\n",
]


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


def attempt(data):
    way = WAYS[data[0] % len(WAYS) if data else 0]
    assert outcome(data[1:], way, 1 << 20) == outcome(data[1:], way, 1 + len(data) // 5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            for way in range(len(WAYS)):
                Path(corpus, f"{number}-{way}").write_bytes(bytes([way]) + seed.encode())
        atheris.Setup([*sys.argv, "-max_len=300", corpus], attempt)
        atheris.Fuzz()
