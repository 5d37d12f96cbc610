"""A small task with a known answer: records labelled by one theory, and a worse one to refine."""

import numpy as np

import rulelang

HEADER = "input s : {A, B, C, D}. class on = X, Y. class off = O. default off.\n"
TRUTH = HEADER + "on :- A@0, B@1. on :- on@-1, not D@0."
FLAWED = HEADER + "on :- A@0, C@1. on :- on@-1, not D@0."


def sequences(count, length=40, seed=0):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list("ABCD"), length)) for _ in range(count)]


def write(path, rows):
    path.write_text("sequence,labels\n" + "".join(f"{text},{labels}\n" for text, labels in rows))
    return path


def labelled_rows(count, length=40, seed=0):
    texts = sequences(count, length, seed)
    labels = rulelang.parse(TRUTH).predict(texts, engine="reference").labels
    return [(text, "".join(each)) for text, each in zip(texts, labels, strict=True)]


def records(folder, rows):
    return rulelang.read(write(folder / "data.csv", rows), theory=rulelang.parse(TRUTH))
