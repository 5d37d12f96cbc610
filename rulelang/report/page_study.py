"""One theory or model on some data: its labels, its score, and what changed from another's."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch, bind, observed
from rulelang.data.annotation import annotations_of, has_features, with_annotations, with_topology
from rulelang.data.timeline import reordered, time_order
from rulelang.engines.feature_search import searched
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError
from rulelang.explain import finding, theory_of
from rulelang.explain.coverage import Coverage, coverage
from rulelang.explain.mapped_theory import MappedTheory
from rulelang.program import Program
from rulelang.program.passes import CompiledRule
from rulelang.results.prediction import Prediction
from rulelang.results.scoring import Score, Scorer
from rulelang.results.strands import labelled_strands, named_strands
from rulelang.source import Span

Truths = NDArray[np.bool_]


class Earlier(NamedTuple):
    """What a study is compared with, which `title` names."""

    title: str
    result: Prediction
    score: Score | None


class PageStudy:
    """Records are in order of time, and a theory of both strands has each strand as a record.

    A row is a position, or a record where the theory has an anchor.
    """

    def __init__(
        self, predictor: Predictor, data: Any, engine: str = "auto", earlier: Earlier | None = None
    ) -> None:
        self.predictor, self.theory, self.engine = predictor, theory_of(predictor), engine
        self.program = program = predictor.program
        self.is_model = self.theory is not predictor
        batch = bind(data, program.inputs, theory=predictor)
        if not len(batch):
            raise DataError("the data have no records")
        if not program.features:
            finding.subjects(None, program)
        self.order = time_order(batch, program.time)
        """For each position, the index of its row in the data, if that is another."""
        self.batch = _as_strands(reordered(batch, self.order), program)
        self.has_strands = len(self.batch) > len(batch)
        self.result = self._labelled_by(predictor)
        self.truth = observed(self.batch, program)
        self.score = _score_of(self.result)
        if self.is_model:
            written = self._labelled_by(self.theory)
            earlier = Earlier("the rules as written", written, _score_of(written))
        self.earlier = earlier

    def _labelled_by(self, predictor: Predictor) -> Prediction:
        if not self.program.features or self.program.anchor:
            return predictor.predict(self.batch, engine=self.engine)
        (result,) = searched(predictor, [self.batch], engine=self.engine)
        return result

    def as_earlier(self, title: str) -> Earlier:
        return Earlier(title, self.result, self.score)

    @cached_property
    def mapped(self) -> MappedTheory:
        return MappedTheory(self.theory)

    @cached_property
    def wrong(self) -> Truths | None:
        if self.truth is None or not self.score:
            return None
        return np.asarray((self.truth >= 0) & (self.truth != self.result.codes))

    @cached_property
    def before(self) -> NDArray[np.int16] | None:
        """Each row's earlier label as one of today's classes, or -1 if that class is gone."""
        old = self.earlier and self.earlier.result
        if old is None or old.codes is None or self.result.codes is None:
            return None
        if old.program.anchor != self.program.anchor or not _are_alike(old.batch, self.batch):
            return None
        names = [*self.result.classes, None]
        numbers = [names.index(each) if each in names else -1 for each in (*old.classes, None)]
        return np.array(numbers, np.int16)[old.codes]

    @cached_property
    def moves(self) -> dict[str, Truths]:
        """The rows that were mended and broken; with no observed labels, those that changed."""
        if self.before is None:
            return {}
        if self.wrong is None or self.truth is None:
            return {"changed": self.before != self.result.codes}
        was_wrong = (self.truth >= 0) & (self.truth != self.before)
        return {"mended": was_wrong & ~self.wrong, "broken": self.wrong & ~was_wrong}

    @cached_property
    def _firing(self) -> tuple[Coverage, dict[Span, NDArray[np.uint8]]]:
        bits: dict[Span, NDArray[np.uint8]] = {}

        def keep(rule: CompiledRule, fires: Truths) -> None:
            bits[rule.span] = np.packbits(fires)

        return coverage(self.program, [self.batch], self.engine, keep), bits

    @property
    def coverage(self) -> Coverage:
        return self._firing[0]

    def fires(self, rule: CompiledRule) -> Truths:
        if (bits := self._firing[1].get(rule.span)) is None:
            return np.zeros(self.result.rows, np.bool_)
        return np.unpackbits(bits, count=self.result.rows).view(np.bool_)

    def per_record(self, rows: Truths) -> NDArray[np.int64]:
        """How many of each record's rows are true."""
        return np.diff(np.flatnonzero(rows).searchsorted(self.result.offsets))

    def along(self, rows: NDArray[Any], record: int, blank: int) -> NDArray[Any]:
        """A record's rows by position. Away from an anchor they are `blank`."""
        start, stop = self.batch.offsets[record : record + 2]
        if not self.program.anchor:
            return rows[start:stop]
        found = np.full(stop - start, blank, np.int16)
        found[self.program.anchor - 1] = rows[record]
        return found


def _as_strands(batch: Batch, program: Program) -> Batch:
    """The records as `score` reads them if they have labels, and else as `eval` does."""
    if has_features(batch) or batch.labels is not None or batch.record_labels is not None:
        return labelled_strands(batch, program)
    if program.features:
        batch = Batch.concat(list(with_topology([replace(batch, unfinished=False)], None)))
    if not program.both_strands:
        return batch
    return named_strands(with_annotations(batch, annotations_of(batch)), program)


def _score_of(result: Prediction) -> Score | None:
    if not (result.program.classes or result.program.features):
        return None
    (scorer := Scorer(result.program)).add(result)
    return scorer.result() if scorer.labelled else None


def _are_alike(one: Batch, other: Batch) -> bool:
    """Whether their positions can be compared one for one."""
    return one is other or (np.array_equal(one.offsets, other.offsets) and one.names == other.names)
