"""Fitting several vocabularies by several methods, and scoring each on the same files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rulelang.data import Batch
from rulelang.engines.predictor import Predictor
from rulelang.segments import evaluation
from rulelang.segments.classified import Classified
from rulelang.segments.classifier import Classifier
from rulelang.segments.corpus import Spans, labelled, segments_of
from rulelang.segments.fit_settings import Settings
from rulelang.segments.vocabulary import Vocabulary


class SharedReader:
    """Reads data once, with the inputs of a vocabulary and of the theory that finds its spans."""

    def __init__(self, read: Callable[..., Batch], spans: Spans = None) -> None:
        self._read, self.spans = read, spans
        self._others = spans.program.inputs if isinstance(spans, Predictor) else ()
        self._kept: dict[object, Batch] = {}

    def __call__(self, paths: Sequence[str], vocabulary: Vocabulary) -> Batch:
        inputs = vocabulary.program.inputs
        # A lone input reads a lone sequence, whatever each theory calls it.
        if len(inputs) + len(self._others) > 2:
            inputs = tuple({each.name: each for each in (*self._others, *inputs)}.values())
        if (key := (tuple(paths), inputs, vocabulary.program.classes)) not in self._kept:
            self._kept[key] = self._read(paths, theory=vocabulary, inputs=inputs)
        return self._kept[key]


class Trials(NamedTuple):
    """With `seen`, a classifier is scored by leave-one-out on its own training segments too."""

    read: SharedReader
    train: Sequence[str]
    test: Sequence[str]
    seen: bool
    methods: Sequence[str]
    settings: Settings
    threads: int | None

    def run(
        self, given: Vocabulary | Classifier, progress: Callable[[float], None]
    ) -> Iterator[tuple[Classifier, list[evaluation.Row], Classified | None]]:
        """For each method, or for a fitted classifier alone: its rows, and its tested segments."""
        read, fitted = self.read, given if isinstance(given, Classifier) else None
        if isinstance(given, Classifier):
            vocabulary, known, labelling = given.vocabulary, given.known, given.labelling
        else:
            known, labelling = segments_of(given, read(self.train, given), spans=read.spans)
            vocabulary, known = given, labelled(known, "train on")
        if self.test:
            new, _ = segments_of(vocabulary, read(self.test, vocabulary), labelling, read.spans)
            new = labelled(new, "test on")
        for method in [fitted.method] if fitted else self.methods:
            settings, rows, result = replace(self.settings, method=method), [], None
            classifier = fitted or Classifier(
                vocabulary, labelling, known, settings, None, progress
            )
            if self.seen and (method != "default" or not self.test):
                score = classifier.seen(threads=self.threads)
                rows.append(evaluation.row(classifier, "seen", score))
            if self.test:
                result = classifier.judge(new, threads=self.threads)
                rows.append(evaluation.row(classifier, "unseen", result.score()))
            yield classifier, rows, result
