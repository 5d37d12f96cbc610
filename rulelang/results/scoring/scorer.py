"""Counting a stream of predictions against its observed labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import observed
from rulelang.errors import DataError, RulelangError
from rulelang.program import Program
from rulelang.results.prediction import Prediction
from rulelang.results.scoring.events import EventCounter, EventScore, has_events
from rulelang.results.scoring.feature_scores import TOLERANCE, FeatureScorer
from rulelang.results.scoring.figures import ChunkScore, Score
from rulelang.results.scoring.measures import confusion_of
from rulelang.results.scoring.ranking import BinCounts, Histogram
from rulelang.results.scoring.sov import Overlaps
from rulelang.results.scoring.wrong_labels import Mistakes, WrongRecord, WrongSpan
from rulelang.results.spans import ChunkFinder, common

_ROWS = 1 << 17
"""Rows counted at a time, so that the working arrays stay in cache."""


class Counts(NamedTuple):
    """All that a Scorer keeps of whole records. They are whole numbers, so they add up exactly."""

    confusion: NDArray[np.int64]
    chunks: NDArray[np.int64]
    overlaps: tuple[list[Counter[int]], NDArray[np.int64]] | None
    mistakes: tuple[list[WrongRecord], list[WrongSpan]] | None
    bins: BinCounts | None
    features: NDArray[np.int64]
    events: list[EventScore] | None


class Scorer:
    """Give it each prediction of a stream in turn. It also keeps the `worst` few mistakes."""

    def __init__(self, program: Program, *, worst: int = 0, tolerance: int = TOLERANCE) -> None:
        if not program.classes and not program.features:
            raise RulelangError("the theory has no `class`, so it has no labels to score")
        self._program, size = program, len(program.classes)
        self._confusion = np.zeros((size, size + 1), np.int64)  # The last column is for no path.
        self._overlaps = Overlaps(size) if program.anchor is None else None
        self._chunks = ChunkFinder.of(program), ChunkFinder.of(program)
        self._types = self._chunks[0].types if self._chunks[0] else ()
        self._chunk_counts = np.zeros((3, len(self._types)), np.int64)
        self._histogram: Histogram | None = None
        self._events = EventCounter(program) if has_events(program) else None
        self.mistakes = Mistakes(program, worst) if worst else None
        self._features = FeatureScorer(program, tolerance)

    @property
    def labelled(self) -> bool:
        """Whether any observed label has come yet."""
        return bool(self._confusion.any() or self._features.counts.any())

    def add(self, prediction: Prediction) -> None:
        self._features.add(prediction)
        if prediction.batch.labels is None and prediction.batch.record_labels is None:
            return
        # A record may have to be sorted by time, so events are counted before it is cut.
        if self._events and (truth := observed(prediction.batch, self._program)) is not None:
            self._events.add(prediction, truth)
        for block in prediction.pieces(_ROWS):
            if (truth := observed(block.batch, self._program)) is not None:
                self._count(block, truth)

    def _count(self, block: Prediction, truth: NDArray[np.int16]) -> None:
        codes = block.class_codes()
        self._confusion += confusion_of(codes, truth, len(self._confusion))
        if block.probabilities is not None:
            self._binned().add(block.probabilities, truth)
        # An unlabelled position ends a predicted segment, as it does an observed one.
        predicted = (codes | truth >> 15).astype(np.int16, copy=False)
        if self._overlaps:
            self._overlaps.add(block, truth, predicted)
        if self.mistakes:
            self.mistakes.add(block, truth, predicted)
        if self._chunks[0] and self._chunks[1]:
            real, found = self._chunks[0].add(block, truth), self._chunks[1].add(block, predicted)
            for row, types in enumerate([real.values, found.values, common(real, found).values]):
                self._chunk_counts[row] += np.bincount(types, minlength=len(self._types))

    def _binned(self) -> Histogram:
        self._histogram = self._histogram or Histogram(len(self._confusion))
        return self._histogram

    def counts(self) -> Counts:
        overlaps, mistakes = self._overlaps, self.mistakes
        return Counts(
            self._confusion,
            self._chunk_counts,
            (overlaps.above, overlaps.below) if overlaps else None,
            (mistakes.records, mistakes.spans) if mistakes else None,
            self._histogram.counts() if self._histogram else None,
            self._features.counts,
            self._events.scores if self._events else None,
        )

    def merge(self, later: Counts) -> None:
        """As if the records that another scorer counted had come next."""
        self._confusion += later.confusion
        self._chunk_counts += later.chunks
        self._features.counts += later.features
        if self._overlaps and later.overlaps:
            self._overlaps.merge(*later.overlaps)
        if self.mistakes and later.mistakes:
            self.mistakes.merge(*later.mistakes)
        if later.bins:
            self._binned().merge(later.bins)
        if self._events and later.events:
            self._events.merge(later.events)

    def result(self) -> Score:
        if not self.labelled:
            raise DataError("the data have no observed labels to score against")
        counts = (ChunkScore(*column) for column in self._chunk_counts.T.tolist())
        names, rankings = tuple(each.name for each in self._program.classes), {}
        if (histogram := self._histogram) and histogram.rows == self._confusion.sum():
            rankings = {
                name: found for k, name in enumerate(names) if (found := histogram.ranking(k))
            }
        events = {}
        if self._events and names:
            events, quiet = (
                dict(zip(names, self._events.scores, strict=True)),
                self._program.default,
            )
            del events[names[self._confusion.sum(axis=1).argmax() if quiet is None else quiet]]
        return Score(
            names,
            self._confusion[:, : None if self._confusion[:, -1].any() else -1].copy(),
            "positions" if self._program.anchor is None else "records",
            self._overlaps.totals() if self._overlaps else (),
            dict(zip(self._types, counts, strict=True)),
            rankings,
            any(each.kind == "protein" for each in self._program.inputs),
            self._features.result(),
            events=events,
        )


def score(predictions: Iterable[Prediction]) -> Score:
    """The score of a stream. Predictions by theories with the same classes may be pooled."""
    scorer = None
    for prediction in predictions:
        scorer = scorer or Scorer(prediction.program)
        scorer.add(prediction)
    if scorer is None:
        raise DataError("there are no records to score")
    return scorer.result()
