"""Counting a stream's features against those that its records are known to have."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import observed
from rulelang.data.annotation import annotations_of, has_features
from rulelang.data.feature_labels import covered, feature_kinds, kind_numbers
from rulelang.program import Program
from rulelang.results.prediction import Prediction
from rulelang.results.scoring.feature_matching import Intervals, Pairing, paired
from rulelang.results.scoring.figures import ChunkScore, FeatureScore
from rulelang.results.spans import RunFinder

TOLERANCE = 10


class FeatureRows(NamedTuple):
    """Features of a block: each one's record and kind, and its ends in the record."""

    records: NDArray[np.int64]
    kinds: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]


class FeatureMatching(NamedTuple):
    sides: list[tuple[FeatureRows, NDArray[np.bool_]]]
    """The observed features and the predicted ones, and which of each are judged."""
    pairings: list[Pairing]
    """Of those that are judged, in each of the ways that `FeatureScore` lists."""


class FeatureScorer:
    """A feature counts if its middle is labelled, and is not in one that was set aside."""

    def __init__(self, program: Program, tolerance: int = TOLERANCE) -> None:
        self._program, self._tolerance, self._kinds = program, tolerance, feature_kinds(program)
        self.counts = np.zeros((6, len(self._kinds)), np.int64)
        """By kind: those observed and predicted, then those right as `FeatureScore` lists."""

    def add(self, block: Prediction) -> None:
        """Records with known features come whole."""
        if not (matching := self.matched(block)):
            return
        real, found = (rows.kinds[kept] for rows, kept in matching.sides)
        right = (real[pairing.found] for pairing in matching.pairings)
        for row, kinds in enumerate([real, found, *right]):
            self.counts[row] += np.bincount(kinds, minlength=len(self._kinds))

    def matched(self, block: Prediction) -> FeatureMatching | None:
        """None if the block has no known features to judge by."""
        is_searched = block.found is not None or not self._program.features
        if not (has_features(block.batch) and self._kinds and is_searched):
            return None
        known, is_judged = self._known(block)
        sides, judged, size = [], [], len(self._kinds)
        for rows in (known, self.predicted(block)):
            records, kinds, starts, ends = rows
            lengths = block.batch.lengths[records]
            kept = is_judged[block.offsets[records] + (starts + ends - 1) // 2 % lengths]
            sides.append((rows, kept))
            judged.append(Intervals((records * size + kinds)[kept], starts[kept], ends[kept]))
        (real, found), near = judged, self._tolerance
        # On a circle two features may end together, though only one started before the origin.
        turns = [block.batch.lengths[each.groups // size] for each in judged]
        by_end = [s._replace(ends=(s.ends - 1) % n) for s, n in zip(judged, turns, strict=True)]
        pairings = [
            paired(real, found),
            paired(real, found, 0, None),
            paired(by_end[0], by_end[1], None, 0),
            paired(real, found, near, near),
        ]
        return FeatureMatching(sides, pairings)

    def _known(self, block: Prediction) -> tuple[FeatureRows, NDArray[np.bool_]]:
        """The observed features, and the positions that are judged."""
        is_judged, parts = np.zeros(block.rows, np.bool_), []
        for record, each in enumerate(annotations_of(block.batch)):
            if known := each.features:
                kinds = kind_numbers(known, self._kinds)
                row = is_judged[slice(*block.offsets[record : record + 2])]
                ours = (kinds >= 0) & (known.strands >= 0)
                plain = ours & (known.flaws == 0)
                row[:] = covered(known, plain, len(row)) | ~covered(known, ours, len(row))
                columns = np.full(len(kinds), record), kinds, known.starts, known.ends
                parts.append(np.stack(columns)[:, plain])
        if (labels := observed(block.batch, self._program)) is not None:
            is_judged &= labels >= 0
        return FeatureRows(*np.concatenate(parts, axis=1)), is_judged

    def predicted(self, block: Prediction) -> FeatureRows:
        names = [kind.name for kind in self._kinds]
        if (found := block.found) is not None:
            kinds = np.array([names.index(rule.kind) for rule in self._program.features])
            return FeatureRows(found.records, kinds[found.rules], found.starts, found.ends)
        kinds = np.array([names.index(c) if c in names else -1 for c in (*block.classes, None)])
        runs = RunFinder().add(block, kinds[block.class_codes()]).closed()
        records, firsts, lasts = runs.located(block)
        return FeatureRows(records, runs.values, firsts - 1, lasts)

    def result(self) -> dict[str, FeatureScore]:
        """Empty if no feature was observed or predicted."""
        scores = {}
        for kind, (real, found, *right) in zip(self._kinds, self.counts.T.tolist(), strict=True):
            exact, start, end, near = (ChunkScore(real, found, count) for count in right)
            scores[kind.name] = FeatureScore(exact, start, end, near, self._tolerance)
        return scores if self.counts.any() else {}
