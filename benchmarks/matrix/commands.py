"""Each command as a whole process, start-up included."""

import gzip
from functools import partial
from pathlib import Path

import inputs
from measuring import python, row, rulelang

MB = 10**6
SEGMENTS = Path(__file__).parent.parent / "segments.py"
NUMPY = python("import numpy")

BIOPYTHON = """import gzip, sys
from Bio.SeqIO.FastaIO import SimpleFastaParser
with (gzip.open if sys.argv[1].endswith(".gz") else open)(sys.argv[1], "rt") as file:
    for record in SimpleFastaParser(file): pass"""

POLARS = """import polars as pl
light = pl.col("light")
switch = pl.when(light > 385).then(1).when(light <= 290).then(0).forward_fill().fill_null(0)
pl.read_csv("in.csv").with_columns(label=switch).write_csv("out.csv")"""

METRICS = """import numpy as np, pandas as pd
from sklearn import metrics
truth = np.frombuffer("".join(pd.read_csv("in.csv")["label"]).encode(), np.uint8)
for figure in metrics.confusion_matrix, metrics.classification_report, metrics.matthews_corrcoef:
    figure(truth, np.roll(truth, 3))"""

LARK = """import importlib.util, pathlib, lark
folder = pathlib.Path(importlib.util.find_spec("rulelang").origin).parent
grammar = (folder / "syntax" / "grammar.lark").read_text()
parser = lark.Lark(grammar, parser="lalr", cache="tables")
parser.parse(open("in.rules").read())"""

HYPOTHESIS = """import sys, rulelang
from hypothesis import given, settings, strategies
theory = rulelang.load("chou_fasman")
@settings(max_examples=int(sys.argv[1]), database=None, deadline=None)
@given(strategies.text("ACDEFGHIKLMNPQRSTVWY", min_size=1))
def holds(text):
    assert len(theory.predict(text).codes) == len(text)
for _ in theory.program.properties: holds()"""

PERCEPTRON = """import sys, numpy as np, pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
table = pd.read_csv("in.csv")
codes = np.frombuffer("@@@@@@".join(["", *table["sequence"], ""]).encode(), np.uint8)
windows = np.lib.stride_tricks.sliding_window_view(codes, 13)[codes[6:-6] > 64]
kinds = np.unique(windows, return_inverse=True)[1].reshape(windows.shape)
X = np.eye(kinds.max() + 1, dtype=np.float32)[kinds].reshape(len(kinds), -1)
y = [dict(H=0, G=0, E=1, B=1).get(label, 2) for label in "".join(table["label"])]
network = MLPClassifier([28], "logistic", batch_size=512, max_iter=10, n_iter_no_change=10)
cross_val_score(network, X, y, n_jobs=-1) if sys.argv[1:] else network.fit(X, y)"""


def labelling(make, size, theory="chou_fasman"):
    name = make(size)
    return rulelang("eval", theory, name, "-o", "out.fasta"), python(BIOPYTHON, name)


for title, size, make, theory in [
    ("FASTA", 500 * MB, inputs.fasta, "chou_fasman"),
    (
        "gzip FASTA",
        200 * MB,
        partial(inputs.fasta, name="in.fasta.gz", packed=gzip.compress),
        "chou_fasman",
    ),
    ("10-symbol records", 100 * MB, inputs.peptides, "chou_fasman"),
    ("one chromosome", 250 * MB, inputs.chromosome, "cpg_islands"),
]:
    register = row(f"`eval`, {title}", size, "bytes", "Biopython, only reading")
    register(partial(labelling, make, theory=theory))


@row("`eval` to gzip", 20 * MB, "bytes", "the same through `gzip`")
def packing(size):
    start = ["eval", "chou_fasman", inputs.fasta(size)]
    piped = ["sh", "-c", '"$@" | gzip > out.gz', "sh", *rulelang(*start, "-f", "fasta")]
    return rulelang(*start, "-o", "out.fasta.gz"), piped


@row("`eval`, a motif", 100 * MB, "bytes", "EMBOSS `fuzznuc`")
def motif(size):
    theory = inputs.written("in.rules", 'input s : dna. hit :- motif("MAGGTRAGT").')
    peer = "fuzznuc -auto -sformat pearson -pattern MAGGTRAGT -rformat excel -outfile out.tsv"
    name = inputs.chromosome(size)
    return rulelang("eval", theory, name, "--where", "hit", "-o", "out.tsv"), [*peer.split(), name]


@row("`eval`, a sensor table", 100 * MB, "bytes", "a Polars script")
def sensors(size):
    ours = rulelang("eval", "lamps", inputs.sensors(size), "-f", "table", "-o", "out.csv")
    return ours, python(POLARS)


@row("`eval`, a model", MB, "bytes", "EMBOSS `garnier`")
def model(size):
    name = inputs.fasta(size)
    ours = rulelang("eval", inputs.model_file(), name, "-o", "out.fasta")
    return ours, ["garnier", "-auto", name, "-outfile", "out"]


@row("`score`", 20 * MB, "bytes", "pandas and scikit-learn, with no rules")
def score(size):
    return rulelang("score", "chou_fasman", "--on", inputs.table(size)), python(METRICS)


def on_rules(words, size):
    return rulelang(*words, inputs.written("in.rules", inputs.rules(size))), python(LARK)


for command in ("check", "fmt"):
    row(f"`{command}`", 1000, "rules", "Lark, only parsing", 10)(partial(on_rules, [command]))


@row("`explain`", 300_000, "positions", "`eval --engine reference`")
def explain(size):
    name = inputs.written("in.fasta", f">one\n{inputs.letters(size)}\n")
    ours = rulelang("explain", "chou_fasman", name, "--position", size)
    return ours, rulelang("eval", "chou_fasman", name, "--engine", "reference")


@row("`report`", 2 * MB, "bytes", "`eval` as text")
def report(size):
    name = inputs.table(size)
    ours = rulelang("report", "chou_fasman", name, "-o", "out.html")
    return ours, rulelang("eval", "chou_fasman", name, "-o", "out.txt")


@row("`test`", 100, "examples", "plain Hypothesis", 10)
def test(size):
    return rulelang("test", "chou_fasman", "--examples", size), python(HYPOTHESIS, size)


@row("`prove`", 10, "properties", "`test`", 1)
def prove(size):
    text = inputs.flagship().text
    claims = (f'property "{n}": init-helix@{n % 7} => helix@{n % 7}.\n' for n in range(size))
    name = inputs.written("in.rules", text[: text.index("\ntest ")] + "\n" + "".join(claims))
    return rulelang("prove", name), rulelang("test", name)


TRAINING = ["--method", "ann", "--epochs", 10]


@row("`refine --method ann`", 200_000, "bytes", "scikit-learn's `MLPClassifier`", 10_000)
def refine(size):
    ours = rulelang("refine", "chou_fasman", inputs.table(size), *TRAINING, "-o", "out.safetensors")
    return ours, python(PERCEPTRON)


@row("`crossval --method ann`", 200_000, "bytes", "the same in `cross_val_score`", 10_000)
def crossval(size):
    ours = rulelang("crossval", "chou_fasman", inputs.table(size), *TRAINING)
    return ours, python(PERCEPTRON, "folds")


@row("`extract`", 40_000, "bytes", "`refine`", 10_000)
def extract(size):
    name = inputs.table(size)
    ours = rulelang("extract", inputs.model_file(), name, "-o", "out.rules")
    return ours, rulelang("refine", "chou_fasman", name, "-o", "out.safetensors")


@row("`export`", 0, "", "`eval` of one sequence")
def export(_):
    name = inputs.model_file()
    return rulelang("export", name, "-o", "out.onnx"), rulelang("eval", name, "--sequence", "MKV")


@row("`segments`, CullPDB to CB513", 0, "", "scikit-learn's parts")
def segments(_):
    ours = "segments amino_acids --train cullpdb --test cb513 --method lsa -k 59 --rank 15"
    return rulelang(*ours.split()), [NUMPY[0], SEGMENTS, "peer", "euclidean"]


@row("`new`", 50 * MB, "bytes", "pandas' `read_csv` and `describe`")
def new(size):
    ours = rulelang("new", "out", "--from", inputs.sensors(size))
    return ours, python("import pandas; pandas.read_csv('in.csv').describe()")


for words in (["data"], ["cache"], ["completion", "bash"]):
    register = row(f"`{words[0]}`", 0, "", "importing numpy")
    register(lambda _, words=words: (rulelang(*words), NUMPY))


@row("`import rulelang`", 0, "", "importing numpy")
def importing(_):
    return python(rulelang()[2].removesuffix(".__main__")), NUMPY
