"""The records with most wrong labels, and the longest spans with one wrong label."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.program import Program
from rulelang.results.path_names import NO_PATH
from rulelang.results.prediction import Prediction
from rulelang.results.spans import RunFinder


class WrongRecord(NamedTuple):
    record: str
    wrong: int
    positions: int


class WrongSpan(NamedTuple):
    """`start` and `end` count from 1, and both are included."""

    record: str
    start: int
    end: int
    observed: str
    predicted: str


class Mistakes:
    """Keeps the worst few of each. Of equals, the earlier is kept."""

    def __init__(self, program: Program, kept: int) -> None:
        self.records: list[WrongRecord] = []
        self.spans: list[WrongSpan] = []
        self._names, self._kept = [*(each.name for each in program.classes), NO_PATH], kept
        self._runs, self._unfinished = RunFinder(), np.zeros(2, np.int64)

    def add(
        self, block: Prediction, observed: NDArray[np.int16], predicted: NDArray[np.int16]
    ) -> None:
        """Both hold class numbers, and -1 at each unlabelled position."""
        wrong, name = observed != predicted, block.batch.name
        before = [np.searchsorted(np.flatnonzero(x), block.offsets) for x in (wrong, observed >= 0)]
        counts = np.diff(before)
        counts[:, 0] += self._unfinished
        self._unfinished = counts[:, -1] * block.batch.unfinished
        records, spans = [], []
        for record in self._largest(counts[0, : len(block) - block.batch.unfinished]):
            records.append(WrongRecord(name(record), *counts[:, record].tolist()))

        pairs = np.where(wrong, observed.astype(np.int32) << 8 | predicted, -1)
        runs = self._runs.add(block, pairs).closed()
        runs = runs.pick(np.array(self._largest(runs.ends - runs.starts), np.intp))
        for pair, record, start, end in np.stack([runs.values, *runs.located(block)], 1).tolist():
            classes = self._names[pair >> 8], self._names[pair & 255]
            spans.append(WrongSpan(name(record), start, end, *classes))
        self.merge(records, spans)

    def merge(self, records: list[WrongRecord], spans: list[WrongSpan]) -> None:
        """These come later in the data than all so far."""
        self.records = sorted(self.records + records, key=lambda each: -each.wrong)[: self._kept]
        self.spans = sorted(self.spans + spans, key=lambda s: s.start - s.end)[: self._kept]

    def _largest(self, sizes: NDArray[np.int64]) -> list[int]:
        order = np.argsort(-sizes, kind="stable")[: self._kept]
        return [index for index in order.tolist() if sizes[index]]

    def to_dict(self) -> dict[str, Any]:
        return {
            "records": [each._asdict() for each in self.records],
            "spans": [each._asdict() for each in self.spans],
        }
