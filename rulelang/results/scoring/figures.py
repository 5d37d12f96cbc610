"""A score, and how each of its figures follows from the counts. A share of nothing is 0."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.results.path_names import NO_PATH
from rulelang.results.scoring.events import EventScore
from rulelang.results.scoring.measures import Measure, checked
from rulelang.results.scoring.ranking import Ranking


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


class ClassScore(NamedTuple):
    """One class against all the others. `mcc` is Matthews' correlation coefficient."""

    observed: int
    predicted: int
    precision: float
    recall: float
    f1: float
    mcc: float
    sov: float | None


class ChunkScore(NamedTuple):
    """Counts of chunks. One is `correct` if its type and both its ends are."""

    observed: int
    predicted: int
    correct: int

    @property
    def precision(self) -> float:
        return share(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return share(self.correct, self.observed)

    @property
    def f1(self) -> float:
        return share(2 * self.correct, self.observed + self.predicted)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"precision": self.precision, "recall": self.recall, "f1": self.f1}


class FeatureScore(NamedTuple):
    """The features of one kind, by what must agree. An end is one along the feature's strand."""

    exact: ChunkScore
    start: ChunkScore
    end: ChunkScore
    near: ChunkScore
    """Both ends, each to within `tolerance` positions."""
    tolerance: int

    @property
    def titled(self) -> dict[str, ChunkScore]:
        titles = "both ends", "start", "end", f"within {self.tolerance:,}"
        return dict(zip(titles, self[:4], strict=True))

    def to_dict(self) -> dict[str, Any]:
        scores = zip(self._fields, self[:4], strict=False)
        return {name: each.to_dict() for name, each in scores} | {"tolerance": self.tolerance}


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """`confusion[i, j]` counts the rows observed as class `names[i]` and labelled `names[j]`.

    If no path through a grammar fits some records, one more column counts their rows.

    `unit` is what a row is. `overlaps` has the numerator and the denominator of each class's
    SOV'99, and `chunk_types` the counts for each type of BIO chunk, where they apply.
    `rankings` has the figures that need probabilities, for each class that was observed.
    """

    names: tuple[str, ...]
    confusion: NDArray[np.int64]
    unit: str = "positions"
    overlaps: tuple[tuple[float, int], ...] = ()
    chunk_types: Mapping[str, ChunkScore] = field(default_factory=dict)
    rankings: Mapping[str, Ranking] = field(default_factory=dict)
    is_protein: bool = False
    features: Mapping[str, FeatureScore] = field(default_factory=dict)
    """By kind, where the records have known features. There may then be no labels."""
    events: Mapping[str, EventScore] = field(default_factory=dict)
    """For a log: the counts of each class but the theory's default."""

    @property
    def shows_sov(self) -> bool:
        """SOV was made for the segments of a protein, and is printed only for them."""
        return self.is_protein and bool(self.overlaps) and not self.chunk_types

    @property
    def columns(self) -> tuple[str, ...]:
        """What the columns of `confusion` stand for."""
        return (*self.names, NO_PATH)[: self.confusion.shape[1]]

    @property
    def positions(self) -> int:
        """How many labelled rows there were."""
        return int(self.confusion.sum())

    @property
    def correct(self) -> int:
        return int(self.confusion.trace())

    @property
    def accuracy(self) -> float:
        return share(self.correct, self.positions)

    @property
    def mcc(self) -> float:
        """Matthews' correlation coefficient over all classes."""
        return self.figure("mcc")

    def figure(self, measure: str) -> float:
        """The figure by one of the measures that `refine` can maximise."""
        if measure == "span-f1" and self.spans:
            return self.spans.f1
        if measure == "events" and self.events:
            return EventScore.of_all(self.events.values()).figure
        return float(
            Measure(checked(measure, bool(self.spans)), len(self.names)).of_confusion(
                self.confusion
            )
        )

    def without(self, part: Score) -> Score:
        """The confusion and the chunks that are left when some of the records are taken out."""
        confusion = self.confusion.copy()
        confusion[:, : part.confusion.shape[1]] -= part.confusion
        chunks = {
            name: ChunkScore(*np.subtract(each, part.chunk_types[name]).tolist())
            for name, each in self.chunk_types.items()
        }
        events = {
            n: each.plus(part.events.get(n, EventScore()), -1) for n, each in self.events.items()
        }
        return Score(self.names, confusion, self.unit, (), chunks, events=events)

    @property
    def commonest(self) -> str:
        return self.names[int(self.confusion.sum(axis=1).argmax())]

    @property
    def baseline(self) -> float:
        """The accuracy of always giving the commonest observed class."""
        return share(self.classes[self.commonest].observed, self.positions)

    @property
    def sov(self) -> float | None:
        """Segment overlap (SOV'99) over all classes, from 0 to 1."""
        return share(*map(sum, zip(*self.overlaps, strict=True))) if self.overlaps else None

    @property
    def spans(self) -> ChunkScore | None:
        """Span precision, recall and F1 over all chunk types, for BIO labels."""
        counts = self.chunk_types.values()
        return ChunkScore(*map(sum, zip(*counts, strict=True))) if counts else None

    @cached_property
    def classes(self) -> dict[str, ClassScore]:
        return {name: self._class(number) for number, name in enumerate(self.names)}

    def _class(self, number: int) -> ClassScore:
        total, right = self.positions, int(self.confusion[number, number])
        observed = int(self.confusion[number].sum())
        predicted = int(self.confusion[:, number].sum())
        spread = observed * predicted * (total - observed) * (total - predicted)
        return ClassScore(
            observed,
            predicted,
            precision=share(right, predicted),
            recall=share(right, observed),
            f1=share(2 * right, observed + predicted),
            mcc=share(right * total - observed * predicted, sqrt(spread)),
            sov=share(*self.overlaps[number]) if self.overlaps else None,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `score --json` prints it."""
        kinds = {name: each.to_dict() for name, each in self.features.items()}
        features = {"features": kinds} if kinds else {}
        if features and not self.positions:
            return features
        plain = {
            "positions": self.positions,
            "correct": self.correct,
            "accuracy": self.accuracy,
            "baseline": {"class": self.commonest, "accuracy": self.baseline},
            "mcc": self.mcc,
            "sov": self.sov,
            "classes": {name: each._asdict() for name, each in self.classes.items()},
            "confusion": self.confusion.tolist(),
        }
        if self.rankings:
            plain["rankings"] = {name: each.to_dict() for name, each in self.rankings.items()}
        if self.events:
            plain["events"] = {name: each.to_dict() for name, each in self.events.items()}
        if self.spans:
            types = {name: each.to_dict() for name, each in self.chunk_types.items()}
            plain["spans"] = self.spans.to_dict() | {"types": types}
        return plain | features

    def __repr__(self) -> str:
        from rulelang.results.scoring.tables import as_text, score_tables

        return as_text(score_tables(self))

    def _repr_html_(self) -> str:
        from rulelang.results.scoring.tables import as_html, score_tables

        return as_html(score_tables(self))
