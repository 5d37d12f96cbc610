"""Each entry point of the Python API. Training is timed through its command."""

import json
import os
import re
from functools import partial
from itertools import pairwise

os.environ["POLARS_MAX_THREADS"] = "1"

import inputs
import numpy as np
from measuring import row

import rulelang

M = 10**6


@row("`parse`", 1000, "rules", small=10)
def parse(size):
    return partial(rulelang.parse, inputs.rules(size))


@row("`load`, a model", 0, "")
def load_model(_):
    return partial(rulelang.load, inputs.model_file())


@row("`read`", 100 * M, "bytes", "a list from Biopython")
def read(size):
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    def peer():
        with open(name) as file:
            return list(SimpleFastaParser(file))

    name = inputs.fasta(size)
    return partial(rulelang.read, name), peer, lambda a, b: len(a) == len(b)


def objects(kind, size):
    from Bio.Seq import Seq
    from Bio.SeqRecord import SeqRecord

    texts = list(inputs.proteins(size))
    theory = rulelang.parse('input s : protein. hit :- prosite("N-{P}-[ST]-{P}").')
    find = re.compile("N(?=[^P][ST][^P])").findall
    given = texts if kind != "Biopython records" else [SeqRecord(Seq(s), "name") for s in texts]

    def ours():
        calls = given if kind == "a string a call" else [given]
        return sum(np.count_nonzero(theory.predict(each)["hit"]) for each in calls)

    def peer():
        return sum(len(find(str(getattr(each, "seq", each)))) for each in given)

    return ours, peer, lambda a, b: a == b


for kind, size in [("a string a call", M), ("strings", 10 * M), ("Biopython records", 10 * M)]:
    row(f"`predict`, {kind}", size, "positions", "`re`, for one motif")(partial(objects, kind))


def frames(kind, size):
    import domains_polars
    import pandas as pd
    import polars as pl

    light = np.random.default_rng(0).uniform(0, 1000, size).round(1)
    frame = pl.DataFrame({"light": light})
    given = {"pandas": pd.DataFrame({"light": light}), "Polars": frame}[kind]
    theory = rulelang.load("lamps")
    return (
        lambda: theory.predict(given).codes,
        lambda: domains_polars.lamps(frame).to_series().to_numpy(),
        np.array_equal,
    )


for kind in ("pandas", "Polars"):
    row(f"`predict`, floats in {kind}", 5 * M, "rows", "the rules in Polars")(partial(frames, kind))


@row("`stream`, pieces of 1,000", M, "positions")
def stream(size):
    pieces, theory = inputs.wrapped(inputs.letters(size), 1000).split(), inputs.flagship()
    return lambda: sum(each.rows for each in theory.stream().follow(pieces))


@row("`model.predict`", 100_000, "positions", "onnxruntime")
def model(size):
    import exporting
    import onnxruntime

    model, batch, options = inputs.model(), inputs.chains(size), onnxruntime.SessionOptions()
    model.export("model.onnx")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", options)
    about = json.loads(session.get_modelmeta().custom_metadata_map["rulelang"])
    return (
        lambda: model.predict(batch, threads=1).probabilities,
        partial(session.run, ["probabilities"], exporting.feeds(about, batch)),
        partial(np.allclose, atol=1e-4),
    )


@row("`explain`", M, "positions")
def explain(size):
    return partial(inputs.flagship().explain, inputs.letters(size), position=size)


def results(size):
    return inputs.flagship().predict(inputs.chains(size))


@row("`labels`", 10 * M, "positions", "`bytes.translate` and slices")
def labels(size):
    result, table = results(size), bytes.maketrans(b"\0\1\2", b"HEC")

    def peer():
        text = result.codes.tobytes().translate(table).decode()
        return [text[start:stop] for start, stop in pairwise(result.offsets.tolist())]

    return lambda: result.records(0, len(result)).labels, peer, lambda a, b: a == b


@row("`spans`", M, "positions", "`re` on the labels")
def spans(size):
    result, runs = results(size), re.compile("H+|E+|C+").finditer

    def peer():
        return [(n, *m.span(), m[0][0]) for n, text in enumerate(result.labels) for m in runs(text)]

    return result.spans, peer, lambda a, b: len(a) == len(b)


@row("`score`", 2 * M, "positions", "scikit-learn, with no SOV")
def score(size):
    from sklearn import metrics

    result = results(size)
    truth = rulelang.data.observed(result.batch, result.program)

    def peer():
        metrics.precision_recall_fscore_support(truth, result.codes)
        metrics.matthews_corrcoef(truth, result.codes)
        return metrics.confusion_matrix(truth, result.codes)

    return result.score, peer, lambda a, b: np.array_equal(a.confusion, b)


def to_frame(library, size):
    import pandas as pd

    result = results(size)
    batch, residues = result.batch, result.batch.columns["amino-acid"]

    def peer():
        records = np.repeat(np.arange(len(batch)), batch.lengths)
        columns = {
            "record": pd.Categorical.from_codes(records, range(len(batch))),
            "position": np.arange(batch.positions) - batch.offsets[records] + 1,
            "amino-acid": pd.Categorical.from_codes(residues.codes, residues.vocabulary),
            "label": pd.Categorical.from_codes(result.codes, result.class_labels),
        }
        return pd.DataFrame(columns)

    return partial(result.to_frame, library), peer, lambda a, b: len(a) == len(b)


for library in ("pandas", "polars"):
    register = row(f"`to_frame`, {library}", 5 * M, "positions", "pandas' categoricals")
    register(partial(to_frame, library))
