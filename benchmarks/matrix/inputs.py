"""The files and records that the rows read. Large ones are a small one, repeated."""

import gzip
import random
from functools import cache
from pathlib import Path

import alarms
import numpy as np

import rulelang
from rulelang.data import Batch
from rulelang.data.public import fetch

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
HEADER = (
    "sp|P{:05}|NAME_ECOLI Uncharacterized transcriptional regulator OS=Escherichia coli "
    "(strain K12) OX=83333 GN=name PE=3 SV=1"
)
WARM = """input at : time. input temp : number(2).
warm :- temp > mean(within 1h: temp) + 2.005 * std(within 1h: temp)."""
_UNIT = 3_000_000


def published(name):
    return Path(fetch(name, print)[0][0])


def letters(count, alphabet=RESIDUES):
    codes = np.frombuffer(alphabet.encode(), np.uint8)
    return np.random.default_rng(count).choice(codes, count).tobytes().decode()


def proteins(residues):
    """Random sequences, as long as UniProt's."""
    text, draw, start = letters(residues), random.Random(0), 0
    while start < residues:
        yield text[start : (start := start + int(draw.lognormvariate(5.65, 0.6)) + 1)]


def wrapped(text, width=60):
    return "".join(text[at : at + width] + "\n" for at in range(0, len(text), width))


def file(name, size, pieces, start="", packed=bytes):
    """A file of about `size` bytes of text, from as many of the pieces as that takes."""
    taken, length = [], 0
    for piece in pieces:
        taken.append(piece)
        if (length := length + len(piece)) >= min(size, _UNIT):
            break
    unit = packed("".join(taken).encode())
    with open(name, "wb") as out:
        out.writelines([start.encode(), *[unit] * max(1, round(size / length))])
    return name


def fasta(size, name="in.fasta", end="\n", stop="", packed=bytes):
    records = enumerate(proteins(min(size, _UNIT)))
    pieces = (f">{HEADER.format(n)}\n{wrapped(s + stop)}".replace("\n", end) for n, s in records)
    return file(name, size, pieces, packed=packed)


def peptides(size):
    text = letters(_UNIT)
    return file("in.fasta", size, (f">p{n}\n{text[n : n + 10]}\n" for n in range(0, _UNIT, 10)))


def chromosome(size):
    lines = wrapped(letters(min(size, _UNIT), "ACGT")).splitlines(keepends=True)
    return file("in.fasta", size, lines, ">chromosome\n")


def sensors(size):
    rows = enumerate(np.random.default_rng(0).uniform(0, 1000, (120_000, 3)).tolist())
    pieces = (f"{n},{heat:.2f},{light:.1f},{co2:.3f}\n" for n, (heat, light, co2) in rows)
    return file("in.csv", size, pieces, "time,temperature,light,co2\n")


def fleet(rows):
    """A log of up to 1,000 pumps, whose rows are mixed."""
    alarms.write_log("in.csv", rows, min(1000, rows // 100))
    return "in.csv"


def genome(bases):
    """Of a bacterium to which nothing was fitted."""
    with gzip.open(published("genome"), "rt") as lines:
        whole = "".join(line.strip() for line in lines if line[0] != ">")
    return (whole * (1 + bases // len(whole)))[:bases]


def prose(size):
    """Newswire as raw text, with a sentence on each line."""
    blocks = published("conll2000:train").read_text().split("\n\n")
    return file("in.txt", size, (" ".join(each.split()[::3]) + "\n" for each in blocks))


def sentences(size):
    return file(
        "in.conll",
        size,
        (s + "\n\n" for s in published("conll2000:train").read_text().split("\n\n")),
    )


@cache
def flagship():
    return rulelang.load("chou_fasman")


@cache
def _cullpdb():
    return rulelang.read("cullpdb", theory=flagship())


def chains(residues):
    """Labelled proteins, from CullPDB."""
    pool = Batch.concat([_cullpdb()] * (1 + residues // _cullpdb().positions))
    return pool.records(0, int(np.searchsorted(pool.offsets, residues)))


def spelt(residues):
    """The same, as a name, a sequence and its labels for each."""
    batch = chains(residues)
    columns = ["".join(each.tolist()) for each in (batch.columns["amino-acid"], batch.labels)]
    for number, (start, stop) in enumerate(zip(batch.offsets, batch.offsets[1:], strict=False)):
        yield f"chain{number}", *(each[start:stop] for each in columns)


def table(size):
    rows = (",".join(cells) + "\n" for cells in spelt(min(size, _UNIT) // 2))
    return file("in.csv", size, rows, "id,sequence,label\n")


def rules(count):
    """A theory's text."""
    draw = random.Random(0)
    tests = (f"{draw.choice(RESIDUES)}@{draw.randint(-6, 6)}" for _ in iter(int, 1))
    lines = [f"hit :- {next(tests)}, {next(tests)}, not {next(tests)}.\n" for _ in range(count)]
    return "input s : protein.\nclass hit = H.\nclass miss = M.\n" + "".join(lines)


def written(name, text):
    Path(name).write_text(text)
    return name


@cache
def model():
    """The default design for a small training set, hardly trained."""
    return flagship().refine(chains(18_000), epochs=1)


def model_file():
    model().save("in.safetensors")
    return "in.safetensors"
