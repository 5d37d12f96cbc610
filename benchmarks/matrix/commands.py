"""Each command as a whole process, start-up included."""

import gzip
import sys
from functools import partial
from pathlib import Path

import inputs
from measuring import python, row, rulelang

MB = 10**6
SEGMENTS = Path(__file__).parent.parent / "segments.py"

POLARS = """import polars as pl
light = pl.col("light")
switch = pl.when(light > 385).then(1).when(light <= 290).then(0).forward_fill().fill_null(0)
pl.read_csv("in.csv").with_columns(label=switch).write_csv("out.csv")"""

METRICS = """import numpy as np, pandas as pd
from sklearn import metrics
truth = np.frombuffer("".join(pd.read_csv("in.csv")["label"]).encode(), np.uint8)
for figure in metrics.confusion_matrix, metrics.classification_report, metrics.matthews_corrcoef:
    figure(truth, np.roll(truth, 3))"""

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
    return rulelang("eval", theory, make(size), "-o", "out.fasta")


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
    row(f"`eval`, {title}", size, "bytes")(partial(labelling, make, theory=theory))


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


@row("`eval`, a model", MB, "bytes")
def model(size):
    return rulelang("eval", inputs.model_file(), inputs.fasta(size), "-o", "out.fasta")


@row("`score`", 20 * MB, "bytes", "pandas and scikit-learn")
def score(size):
    return rulelang("score", "chou_fasman", "--on", inputs.table(size)), python(METRICS)


def on_rules(words, size):
    return rulelang(*words, inputs.written("in.rules", inputs.rules(size)))


for command in ("check", "fmt"):
    row(f"`{command}`", 1000, "rules", small=10)(partial(on_rules, [command]))


@row("`explain`", 300_000, "positions")
def explain(size):
    name = inputs.written("in.fasta", f">one\n{inputs.letters(size)}\n")
    return rulelang("explain", "chou_fasman", name, "--position", size)


@row("`report`", 2 * MB, "bytes")
def report(size):
    return rulelang("report", "chou_fasman", inputs.table(size), "-o", "out.html")


@row("`test`", 100, "examples", small=10)
def test(size):
    return rulelang("test", "chou_fasman", "--examples", size)


@row("`prove`", 10, "properties", small=1)
def prove(size):
    text = inputs.flagship().text
    claims = (f'property "{n}": init-helix@{n % 7} => helix@{n % 7}.\n' for n in range(size))
    name = inputs.written("in.rules", text[: text.index("\ntest ")] + "\n" + "".join(claims))
    return rulelang("prove", name)


TRAINING = ["--method", "ann", "--epochs", 10]


@row("`refine --method ann`", 200_000, "bytes", "scikit-learn's `MLPClassifier`", 10_000)
def refine(size):
    ours = rulelang("refine", "chou_fasman", inputs.table(size), *TRAINING, "-o", "out.safetensors")
    return ours, python(PERCEPTRON)


@row("`crossval --method ann`", 200_000, "bytes", "the same in `cross_val_score`", 10_000)
def crossval(size):
    ours = rulelang("crossval", "chou_fasman", inputs.table(size), *TRAINING)
    return ours, python(PERCEPTRON, "folds")


@row("`extract`", 40_000, "bytes", small=10_000)
def extract(size):
    return rulelang("extract", inputs.model_file(), inputs.table(size), "-o", "out.rules")


@row("`export`", 0, "")
def export(_):
    return rulelang("export", inputs.model_file(), "-o", "out.onnx")


@row("`segments`, CullPDB to CB513", 0, "", "scikit-learn's parts")
def segments(_):
    ours = "segments amino_acids --train cullpdb --test cb513 --method lsa -k 59 --rank 15"
    return rulelang(*ours.split()), [sys.executable, SEGMENTS, "peer", "euclidean"]


@row("`new`", 50 * MB, "bytes")
def new(size):
    return rulelang("new", "out", "--from", inputs.sensors(size))
