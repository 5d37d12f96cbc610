"""A theory or model finds the spans, and a classifier says what each one is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch
from rulelang.data.batch import ranges, whole_records
from rulelang.data.labels import class_numbers
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError
from rulelang.results.prediction import Prediction
from rulelang.results.spans import ChunkFinder
from rulelang.segments.classifier import Classifier
from rulelang.segments.corpus import predicted_runs
from rulelang.segments.cutting import cut_runs


class Relabelled(Predictor):
    def __init__(self, predictor: Predictor, classifier: Classifier) -> None:
        self.program, self.name = predictor.program, f"{predictor.name}, relabelled"
        self._predictor, self._classifier = predictor, classifier
        self._codes = _translation(predictor, classifier)

    def predict_blocks(self, blocks: Iterable[Batch], **options: Any) -> Iterator[Prediction]:
        return (self.predict(block, **options) for block in whole_records(blocks))

    def predict(self, data: Any, *, threads: int | None = None, **options: Any) -> Prediction:
        result = self._predictor.predict(data, threads=threads, **options)
        batch = self._classifier.vocabulary.bind(data)
        runs, _ = predicted_runs(result, batch)
        found = self._classifier.judge(cut_runs(batch, runs), threads=threads).codes
        if self.program.anchor is None:
            rows = ranges(runs.starts, lengths := runs.ends - runs.starts)
            found = found.repeat(lengths)
        else:
            rows = np.arange(len(found))
        codes = result.class_codes().copy()
        codes[rows] = self._codes[codes[rows], found]
        return Prediction(self.program, result.batch, codes, result.shown)


def _translation(predictor: Predictor, classifier: Classifier) -> NDArray[np.uint8]:
    """The predictor's new class, by its old one and the classifier's. Classes match by label."""
    program = predictor.program
    if not program.classes:
        raise RulelangError(f"{predictor.name} has no `class`, so it has no labels to change")
    labels = {each.name: each.labels[:1] for each in classifier.labelling.classes}
    chunked = ChunkFinder.of(classifier.labelling) is not None
    table = np.zeros((len(program.classes), len(classifier.classes)), np.uint8)
    for new, name in enumerate(classifier.classes):
        for old, each in enumerate(program.classes):
            # A position of a chunk keeps its B or I, where the new type has one.
            tags = (each.labels[0][:1], "I", "B")
            tried = tuple(f"{tag}-{name}" for tag in tags) if chunked else (*labels[name], name)
            if not len(found := (numbers := class_numbers(tried, program))[numbers >= 0]):
                raise RulelangError(
                    f"the classifier's class `{name}` matches no class or label of {predictor.name}"
                )
            table[old, new] = found[0]
    return table
