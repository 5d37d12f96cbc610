"""From what a user gives to segments, with their observed classes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.data import Batch, Symbols, observed
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, RulelangError
from rulelang.program import Program
from rulelang.results.prediction import Prediction
from rulelang.results.spans import Runs, SpanFinder, Stretch
from rulelang.results.writers.paging import Layout
from rulelang.segments import bed
from rulelang.segments.cutting import Segments, commonest, cut, cut_runs, labelled_runs, runs_of
from rulelang.segments.vocabulary import Vocabulary

Spans = str | os.PathLike[str] | Predictor | Iterable[Stretch] | None
"""A BED file, a theory or model whose spans to take, or spans as `Prediction.spans` gives them."""


def class_names(labelling: Program) -> tuple[str, ...]:
    """What a segment may be: a class, or with BIO labels a type of chunk."""
    return SpanFinder(labelling).names


def segments_of(
    vocabulary: Vocabulary,
    data: Any,
    labelling: Program | None = None,
    spans: Spans = None,
    where: Sequence[str] = (),
) -> tuple[Segments, Program]:
    """The spans, or else the runs of the observed labels, or else the whole records.

    Each has the class that most of its labels have in `labelling`, which is returned too.
    """
    if where and not isinstance(spans, Predictor):
        raise RulelangError("--where picks among a theory's spans, so it needs such a theory")
    batch = vocabulary.bind(data)
    labelling = labelling or vocabulary.labelling(batch)
    codes = observed(batch, labelling)
    truth = None
    if codes is not None and codes.max(initial=-1) >= 0:
        truth = labelled_runs(batch, labelling, codes)
    if spans is None:
        if truth is not None:
            return replace(cut_runs(batch, truth), classes=truth.values), labelling
        whole = np.flatnonzero(batch.lengths)
        return cut(batch, whole, np.zeros_like(whole), batch.lengths[whole]), labelling
    if isinstance(spans, Predictor):
        result = spans.predict(data, show=Layout(spans.program, where=tuple(where)).needed())
        runs, names = predicted_runs(result, batch, where)
        segments = replace(cut_runs(batch, runs), names=Symbols(runs.values, names))
    elif isinstance(spans, str | os.PathLike):
        segments = bed.cut_given(batch, bed.read_bed(spans))
    else:
        segments = bed.cut_given(batch, bed.from_stretches(spans))
    if truth is not None:
        starts = batch.offsets[segments.records.codes] + segments.starts
        runs = Runs(starts, starts + segments.lengths, segments.classes)
        found = commonest(truth, runs, len(class_names(labelling)), batch.positions)
        segments = replace(segments, classes=found)
    return segments, labelling


def labelled(segments: Segments, use: str) -> Segments:
    """Those that have a class, of which there must be some."""
    kept = np.flatnonzero(segments.classes >= 0)
    if not len(kept):
        raise DataError(
            f"{segments.batch.source or 'the data'} has no labelled segments to {use}: "
            "name the labels' column with --label, or their file with --labels"
        )
    return segments if len(kept) == len(segments) else segments.take(kept)


def predicted_runs(
    result: Prediction, batch: Batch, where: Sequence[str] = ()
) -> tuple[Runs, tuple[str, ...]]:
    """A prediction's spans, as positions of the batch that the vocabulary read."""
    if not np.array_equal(result.batch.offsets, batch.offsets):
        raise DataError(
            f"{batch.source or 'the data'}: the theory and the vocabulary read different positions"
        )
    if not where and result.codes is None:
        where = [name for name in result.shown if name not in result.program.values]
        if not where:
            raise RulelangError("the theory has no class or predicate, so it gives no spans")
    return runs_of(result, where)
