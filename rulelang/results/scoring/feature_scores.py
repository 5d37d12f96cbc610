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
from rulelang.results.scoring.feature_matching import Intervals, paired
from rulelang.results.scoring.figures import ChunkScore, FeatureScore
from rulelang.results.spans import RunFinder

TOLERANCE = 10


class _Rows(NamedTuple):
    """Features of a block: each one's record and kind, and its ends in the record."""

    records: NDArray[np.int64]
    kinds: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]


class FeatureScorer:
    """A feature counts if its middle is labelled, and is not in one that was set aside."""

    def __init__(self, program: Program, tolerance: int = TOLERANCE) -> None:
        self._program, self._tolerance, self._kinds = program, tolerance, feature_kinds(program)
        self.counts = np.zeros((6, len(self._kinds)), np.int64)
        """By kind: those observed and predicted, then those right as `FeatureScore` lists."""

    def add(self, block: Prediction) -> None:
        """Records with known features come whole."""
        is_searched = block.found is not None or not self._program.features
        if not (has_features(block.batch) and self._kinds and is_searched):
            return
        known, is_judged = self._known(block)
        sides, size = [], len(self._kinds)
        for row, (records, kinds, starts, ends) in enumerate([known, self._predicted(block)]):
            lengths = block.batch.lengths[records]
            kept = is_judged[block.offsets[records] + (starts + ends - 1) // 2 % lengths]
            sides.append(Intervals((records * size + kinds)[kept], starts[kept], ends[kept]))
            self.counts[row] += np.bincount(kinds[kept], minlength=size)
        (real, found), near = sides, self._tolerance
        # On a circle two features may end together, though only one started before the origin.
        turns = [block.batch.lengths[each.groups // size] for each in sides]
        by_end = [s._replace(ends=(s.ends - 1) % n) for s, n in zip(sides, turns, strict=True)]
        pairings = (
            paired(real, found),
            paired(real, found, 0, None),
            paired(by_end[0], by_end[1], None, 0),
            paired(real, found, near, near),
        )
        for row, pairing in enumerate(pairings, 2):
            self.counts[row] += np.bincount(real.groups[pairing.found] % size, minlength=size)

    def _known(self, block: Prediction) -> tuple[_Rows, NDArray[np.bool_]]:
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
        return _Rows(*np.concatenate(parts, axis=1)), is_judged

    def _predicted(self, block: Prediction) -> _Rows:
        names = [kind.name for kind in self._kinds]
        if (found := block.found) is not None:
            kinds = np.array([names.index(rule.kind) for rule in self._program.features])
            return _Rows(found.records, kinds[found.rules], found.starts, found.ends)
        kinds = np.array([names.index(c) if c in names else -1 for c in (*block.classes, None)])
        runs = RunFinder().add(block, kinds[block.class_codes()]).closed()
        records, firsts, lasts = runs.located(block)
        return _Rows(records, runs.values, firsts - 1, lasts)

    def result(self) -> dict[str, FeatureScore]:
        """Empty if no feature was observed or predicted."""
        scores = {}
        for kind, (real, found, *right) in zip(self._kinds, self.counts.T.tolist(), strict=True):
            exact, start, end, near = (ChunkScore(real, found, count) for count in right)
            scores[kind.name] = FeatureScore(exact, start, end, near, self._tolerance)
        return scores if self.counts.any() else {}
