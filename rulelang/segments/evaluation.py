"""The paper's evaluation: precision and recall by class, seen and unseen, over random draws."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rulelang.api.theory import Theory
from rulelang.errors import DataError, RulelangError
from rulelang.results.scoring import Score
from rulelang.results.scoring.tables import TextTable, as_html, as_text, percent
from rulelang.segments.classifier import Classifier
from rulelang.segments.corpus import labelled, segments_of
from rulelang.segments.fit_settings import Settings
from rulelang.segments.vocabulary import Vocabulary

PAPER_VOCABULARIES = ("amino_acids", "chemical_groups", "amino_acid_types")
_MEASURES = ("precision", "recall")


def averages(score: Score, measure: str) -> dict[str, float]:
    """The averages of a `measure`, "precision" or "recall", over the classes of a `score`.

    `micro` weighs each class by its segments, as the paper does, so micro recall is the accuracy.
    `macro` weighs them alike. A class that was neither observed nor given is left out.
    """
    met = [each for each in score.classes.values() if each.observed or each.predicted]
    figures = [getattr(each, measure) for each in met]
    micro = np.average(figures, weights=[each.observed for each in met])
    return {"micro": float(micro), "macro": float(np.mean(figures))}


class Row(NamedTuple):
    """One method on `seen` or `unseen` segments, with a score for each draw."""

    vocabulary: str
    method: str
    data: str
    scores: list[Score]
    settings: Mapping[str, Any]

    def figures(self, measure: str) -> Any:
        """A row for each draw: the measure of each class, and then its two averages."""
        return np.array(
            [
                [getattr(each, measure) for each in score.classes.values()]
                + list(averages(score, measure).values())
                for score in self.scores
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        """With several draws, each figure is their mean, and `spread` its standard deviation."""
        plain = {"vocabulary": self.vocabulary, "method": self.method, "data": self.data}
        plain |= self.settings
        if len(self.scores) > 1:
            spread = self._summary(lambda figures: figures.std(axis=0, ddof=1))
            return plain | self._summary(lambda figures: figures.mean(axis=0)) | {"spread": spread}
        (score,) = self.scores
        counts = {"segments": score.positions, "correct": score.correct, "baseline": score.baseline}
        summary = self._summary(lambda figures: figures[0]) | {"accuracy": score.accuracy}
        return plain | counts | summary | {"confusion": score.confusion.tolist()}

    def _summary(self, reduce: Callable[[Any], Any]) -> dict[str, Any]:
        columns = (reduce(self.figures(measure)).tolist() for measure in _MEASURES)
        *classes, micro, macro = (
            dict(zip(_MEASURES, pair, strict=True)) for pair in zip(*columns, strict=True)
        )
        named = dict(zip(self.scores[0].names, classes, strict=True))
        return {"accuracy": micro["recall"], "classes": named, "micro": micro, "macro": macro}


def row(classifier: Classifier, data: str, score: Score) -> Row:
    settings: dict[str, Any] = {"training_segments": len(classifier.known)}
    if classifier.method != "default":
        settings["k"] = classifier.k
    if classifier.method == "lsa" and not (classifier.settings.joint and data == "unseen"):
        settings["rank"] = classifier.rank
    return Row(classifier.vocabulary.name, classifier.method, data, [score], settings)


@dataclass(frozen=True, repr=False)
class Evaluation:
    rows: Sequence[Row]

    def to_dict(self) -> dict[str, Any]:
        """The first row, with all of them under `results`."""
        results = [each.to_dict() for each in self.rows]
        return results[0] | {"draws": len(self.rows[0].scores), "results": results}

    def __repr__(self) -> str:
        return as_text(self._tables())

    def _repr_html_(self) -> str:
        return as_html(self._tables())

    def _tables(self) -> list[TextTable]:
        draws = len(self.rows[0].scores)
        tables = [self._overview()] if draws == 1 else []
        for measure in _MEASURES:
            for names in dict.fromkeys(each.scores[0].names for each in self.rows):
                rows = [
                    [*each[:3], *map(_cell, each.figures(measure).T)]
                    for each in self.rows
                    if each.scores[0].names == names
                ]
                heading = [f"{measure}, %", "", "", *names, "micro", "macro"]
                tables.append(TextTable("<<<" + ">" * (len(names) + 2), heading, rows))
        if draws > 1:
            remark = f"Each figure is per segment: the mean of {draws} draws ± their deviation."
            tables.append(TextTable("<", (), [[remark]]))
        return tables

    def _overview(self) -> TextTable:
        heading = ["vocabulary", "method", "data", "k", "rank", "segments", "accuracy", "baseline"]
        rows = [
            [
                *each[:3],
                *(str(each.settings.get(name, "")) for name in ("k", "rank")),
                f"{score.positions:,}",
                *map(percent, (score.accuracy, score.baseline)),
            ]
            for each in self.rows
            for score in each.scores
        ]
        return TextTable("<<<>>>>>", heading, rows)


def _cell(figures: Any) -> str:
    spread = f" ±{100 * figures.std(ddof=1):.1f}" if len(figures) > 1 else ""
    return f"{100 * figures.mean():.1f}{spread}"


def paper(
    data: Any,
    vocabularies: Iterable[Vocabulary | Theory | str | os.PathLike[str]] = PAPER_VOCABULARIES,
    *,
    draws: int = 20,
    sizes: tuple[int, int] = (50, 30),
    methods: Sequence[str] = ("vsm", "lsa"),
    progress: Callable[[float], None] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Evaluation:
    """The paper's Tables 2 and 3. Every vocabulary and method gets the same random draws.

    data: labelled records, in any form that a theory's `predict` takes.
    vocabularies, methods: those to compare, each as for `fit`.
    draws: how many times records are drawn.
    sizes: how many records a draw trains on, and how many it tests on.
    progress: called with the share done.
    threads: how many to use; by default, one for each core.
    options: the other settings of `fit`.
    """
    settings = Settings(**options)
    if draws < 1 or min(sizes) < 1:
        raise RulelangError("the number of draws, and both their sizes, must be at least 1")
    loaded = [v if isinstance(v, Vocabulary) else Vocabulary(v) for v in vocabularies]
    rows: dict[tuple[int, int, bool], Row] = {}
    for number, vocabulary in enumerate(loaded):
        segments, labelling = segments_of(vocabulary, data)
        segments = labelled(segments, "draw from")
        records = np.unique(segments.records.codes)
        if sum(sizes) > len(records):
            raise DataError(
                f"a draw takes {sizes[0]:,} + {sizes[1]:,} records, but "
                f"{segments.batch.source or 'the data'} has {len(records):,} with labels"
            )
        random = np.random.default_rng(settings.seed)
        for draw in range(draws):
            known, new = (
                segments.take(np.flatnonzero(np.isin(segments.records.codes, chosen)))
                for chosen in np.split(random.choice(records, sum(sizes), False), sizes[:1])
            )
            for order, method in enumerate(methods):
                fitted = Classifier(vocabulary, labelling, known, replace(settings, method=method))
                scores = {} if method == "default" else {"seen": fitted.seen(threads=threads)}
                scores["unseen"] = fitted.judge(new, threads=threads).score()
                for kind, score in scores.items():
                    empty = Row(vocabulary.name, method, kind, [], {})
                    rows.setdefault((order, number, kind == "unseen"), empty).scores.append(score)
            if progress:
                progress((number + (draw + 1) / draws) / len(loaded))
    return Evaluation([rows[key] for key in sorted(rows)])
