"""Features, chunks and events: which were found, which were missed, and which are false."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.feature_labels import feature_kinds
from rulelang.report.page_study import PageStudy
from rulelang.results.episodes import Timeline
from rulelang.results.prediction import Prediction
from rulelang.results.scoring.feature_matching import Intervals, paired
from rulelang.results.scoring.feature_scores import FeatureRows, FeatureScorer
from rulelang.results.spans import ChunkFinder, RunFinder, Runs

UNJUDGED, RIGHT, WRONG = range(3)


class Side(NamedTuple):
    """Stretches, with each one's verdict by each way of judging."""

    rows: FeatureRows
    verdicts: list[NDArray[np.int8]]
    rules: NDArray[np.int64] | None = None
    """For features that were searched for, each one's number among the program's."""


class JudgedStretches(NamedTuple):
    """`noun` says what the stretches are. The first of the `ways` is the one that is drawn."""

    noun: str
    kinds: list[str]
    ways: list[str]
    observed: Side | None
    predicted: Side


def matches_of(study: PageStudy) -> dict[str, JudgedStretches]:
    found = (each(study) for each in (_features, _chunks, _events))
    return {each.noun: each for each in found if each}


def _features(study: PageStudy) -> JudgedStretches | None:
    scorer, result = FeatureScorer(study.program), study.result
    kinds = [kind.name for kind in feature_kinds(study.program)]
    if not (study.score and study.score.features and (matching := scorer.matched(result))):
        if result.found is None:
            return None
        found = _unjudged(scorer.predicted(result))._replace(rules=result.found.rules)
        return JudgedStretches("feature", kinds, [], None, found)
    sides = []
    for side, (rows, kept) in enumerate(matching.sides):
        verdicts = np.zeros((len(matching.pairings), len(kept)), np.int8)
        verdicts[:, kept] = [_verdicts(each[side]) for each in matching.pairings]
        rules = result.found.rules if side and result.found is not None else None
        sides.append(Side(rows, list(verdicts), rules))
    ways = list(next(iter(study.score.features.values())).titled)
    return JudgedStretches("feature", kinds, ways, *sides)


def _chunks(study: PageStudy) -> JudgedStretches | None:
    if not study.program.classes or not (finder := ChunkFinder.of(study.program)):
        return None
    result, kinds = study.result, list(finder.types)
    if study.truth is None or study.wrong is None:
        rows = _located(finder.within(result.class_codes(), result.offsets), result)
        return JudgedStretches("span", kinds, [], None, _unjudged(rows))
    both = [_located(finder.within(codes, result.offsets), result) for codes in _labels(study)]
    real, found = (Intervals(r.records * len(kinds) + r.kinds, r.starts, r.ends) for r in both)
    sides = (
        Side(rows, [_verdicts(is_right)])
        for rows, is_right in zip(both, paired(real, found), strict=True)
    )
    return JudgedStretches("span", kinds, [""], *sides)


def _events(study: PageStudy) -> JudgedStretches | None:
    """An event and an alarm are right if they share a row."""
    if not (study.score and study.score.events):
        return None
    result, (truth, codes) = study.result, _labels(study)
    kinds, breaks = list(study.score.events), Timeline.of(result).begins[:-1]
    numbers = np.array([kinds.index(c) if c in kinds else -1 for c in (*result.classes, None)])
    agreed, sides = np.append(0, np.cumsum(truth == codes)), []
    for each in (truth, codes):
        runs = RunFinder().add(result, numbers[each], breaks).closed()
        verdicts = _verdicts(agreed[runs.ends] > agreed[runs.starts])
        sides.append(Side(_located(runs, result), [verdicts]))
    return JudgedStretches("event", kinds, [""], *sides)


def _labels(study: PageStudy) -> tuple[NDArray[Any], NDArray[Any]]:
    """Observed and predicted. An unlabelled row ends a predicted stretch, as it does in a score."""
    assert study.truth is not None
    return study.truth, np.where(study.truth < 0, -1, study.result.class_codes().astype(np.int16))


def _located(runs: Runs, result: Prediction) -> FeatureRows:
    records, firsts, lasts = runs.located(result)
    return FeatureRows(records, runs.values, firsts - 1, lasts)


def _verdicts(is_right: NDArray[np.bool_]) -> NDArray[np.int8]:
    return np.where(is_right, RIGHT, WRONG).astype(np.int8)


def _unjudged(rows: FeatureRows) -> Side:
    return Side(rows, [np.full(len(rows.starts), UNJUDGED, np.int8)])
