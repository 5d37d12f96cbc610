"""The classifier file: safetensors, with the vocabulary's text and the settings as JSON.

It holds the training segments, and the default method's weights. The latent space is worked out
again from the segments. Nothing in the file is run.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.api.theory import Theory
from rulelang.data import Batch, Numbers, Symbols
from rulelang.data.batch import Column, Texts, offsets_of
from rulelang.data.table.decimals import as_numbers, in_full
from rulelang.learning.tensor_file import CLASSIFIER, SUFFIX, Tensors
from rulelang.program import Class, Input
from rulelang.segments.classifier import Classifier
from rulelang.segments.cutting import Segments
from rulelang.segments.fit_settings import Settings
from rulelang.segments.vocabulary import Vocabulary
from rulelang.source import Source

_WEIGHT, _COLUMNS = "weights/", ("codes/", "units/", "known/")
check_name = CLASSIFIER.check_name
__all__ = ["SUFFIX", "check_name", "dumps", "load"]


def dumps(classifier: Classifier) -> bytes:
    known, vocabulary, symbols = classifier.known, classifier.vocabulary, {}
    tensors: dict[str, NDArray[Any]] = {
        "lengths": _narrow(known.lengths),
        "records": _narrow(known.records.codes),
        "starts": _narrow(known.starts),
        "classes": _narrow(known.classes),
        "keys": known.keys,
    }
    tensors |= {_WEIGHT + name: weights for name, weights in classifier.weights.items()}
    for name, column in known.batch.columns.items():
        if isinstance(column, Symbols):
            tensors[f"codes/{name}"], symbols[name] = column.codes, column.vocabulary
        else:
            tensors[f"units/{name}"], tensors[f"known/{name}"] = column.units, column.known
            if column.written is not None:
                cells = (in_full(column, at) for at in range(len(column)))
                text = "\n".join("" if cell is None else str(cell) for cell in cells)
                tensors[f"digits/{name}"] = np.frombuffer(text.encode(), np.uint8)
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    contents = {
        "sources": [[source.name, source.text] for source in vocabulary.theory.sources],
        "words": vocabulary.words,
        "classes": [[c.name, c.labels, c.takes_others] for c in classifier.labelling.classes],
        "settings": asdict(classifier.settings),
        "records": known.records.vocabulary,
        "symbols": symbols,
    }
    return CLASSIFIER.dumps(contents, tensors)


def load(path: str | os.PathLike[str]) -> Classifier:
    """The classifier that `Classifier.save` wrote to `path`."""
    with open(path, "rb") as file, CLASSIFIER.reading(file, os.fspath(path)) as found:
        _, header, tensors = found
        return _rebuilt(header, tensors)


def _rebuilt(header: Mapping[str, Any], tensors: Tensors) -> Classifier:
    theory = Theory.from_sources([Source(name, text) for name, text in header["sources"]])
    classes = tuple(Class(name, tuple(labels), rest) for name, labels, rest in header["classes"])
    lengths, records, starts, codes = (
        tensors[name].astype(np.int64) for name in ("lengths", "records", "starts", "classes")
    )
    columns: dict[str, Column] = {
        each.name: _numbers(tensors, each)
        if each.kind == "number"
        else _symbols(tensors[f"codes/{each.name}"], header["symbols"][each.name])
        for each in theory.program.inputs
    }
    batch = Batch(offsets_of(lengths), columns, bound_to=theory.program.inputs)
    known = Segments(batch, _symbols(records, header["records"]), starts, tensors["keys"], codes)
    rows = {len(each) for each in (lengths, records, starts, codes, known.keys)}
    cells = {len(tensor) for name, tensor in tensors.items() if name.startswith(_COLUMNS)}
    if len(rows) > 1 or cells != {batch.positions} or lengths.min() < 1:
        raise ValueError("its segments do not fit together")
    weights = {n.removeprefix(_WEIGHT): t for n, t in tensors.items() if n.startswith(_WEIGHT)}
    settings = Settings(**header["settings"])
    if bool(weights) != (settings.method == "default"):
        raise ValueError("its weights do not fit its method")
    if not all(np.isfinite(each).all() for each in weights.values()):
        raise ValueError("some of its weights are not numbers")
    labelling = replace(theory.program, classes=classes)
    classifier = Classifier(
        Vocabulary(theory, header["words"]), labelling, known, settings, weights
    )
    if codes.max() >= len(classifier.classes):
        raise ValueError("its segments do not fit its classes")
    if weights and classifier.judge(known.take(np.arange(1))).shares.size != len(
        classifier.classes
    ):
        raise ValueError("its weights do not fit its classes")
    return classifier


def _numbers(tensors: Tensors, source: Input) -> Numbers:
    """With `digits`, a line for each cell, if some have more places than the units."""
    name, places = source.name, source.places
    numbers = Numbers(tensors[f"units/{name}"], tensors[f"known/{name}"], places)
    if (digits := tensors.get(f"digits/{name}")) is None:
        return numbers
    if len(cells := Texts.of(digits.tobytes().decode().split("\n"))) != len(numbers):
        raise ValueError(f"the digits of `{name}` do not fit its cells")
    return as_numbers(cells, places, lambda _: f"the stored `{name}`", ".")


def _symbols(codes: NDArray[Any], vocabulary: list[str]) -> Symbols:
    if codes.dtype.kind not in "iu" or not 0 <= codes.min() <= codes.max() < len(vocabulary):
        raise ValueError("it has a symbol outside its own list")
    return Symbols(codes, tuple(vocabulary))


def _narrow(numbers: NDArray[Any]) -> NDArray[Any]:
    return numbers.astype(np.min_scalar_type(int(numbers.max())))
