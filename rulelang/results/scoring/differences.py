"""Where two theories label the same data differently, and which of them is right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import observed
from rulelang.errors import DataError, RulelangError
from rulelang.program import Program
from rulelang.results.prediction import Prediction
from rulelang.results.spans import RunFinder

NEITHER, FIRST, SECOND, BOTH, UNLABELLED = range(5)
"""Who is right. Both can be, where their `class` lines group the observed labels differently."""

_ROWS = 1 << 17


class Differences(NamedTuple):
    """The spans that end in a block, along each of which neither label nor the truth changes."""

    block: Prediction
    records: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    first: NDArray[np.int64]
    second: NDArray[np.int64]
    observed: NDArray[np.int64]
    """A class of the first theory, or -1."""
    right: NDArray[np.int64]


class DifferenceFinder:
    """Two classes are the same if they have one name, or else share a label."""

    def __init__(self, first: Program, second: Program) -> None:
        if not (first.classes and second.classes):
            raise RulelangError("only theories with classes have labels to compare")
        if first.anchor != second.anchor:
            raise RulelangError("the two theories label different positions: their anchors differ")
        by_name = {each.name: number for number, each in enumerate(first.classes)}
        by_label = {
            label.casefold(): number
            for number, each in enumerate(first.classes)
            for label in each.labels
        }
        self._same_as = np.array(
            [by_name.get(c.name, by_label.get(c.labels[0].casefold(), -1)) for c in second.classes]
            + [len(first.classes)]  # no path
        )
        self.rows = 0
        self.differing = np.zeros(UNLABELLED + 1, np.int64)
        """How many rows differ, by who is right there."""

    def run(
        self, first: Iterable[Prediction], second: Iterable[Prediction]
    ) -> Iterator[Differences]:
        """The two streams may be cut in different places."""
        finder, others, spare = RunFinder(), _pieces(second), np.zeros((2, 0), np.int64)
        for block in _pieces(first):
            parts = [spare]
            while sum(part.shape[1] for part in parts) < block.rows:
                if (other := next(others, None)) is None:
                    raise _misaligned()
                parts.append(np.stack([other.class_codes(), _truth(other)]))
            (two, truth_two), spare = np.split(np.concatenate(parts, axis=1), [block.rows], axis=1)
            one, truth = block.class_codes().astype(np.int64), _truth(block)
            right = np.where(truth < 0, UNLABELLED, (one == truth) + SECOND * (two == truth_two))
            differs = one != self._same_as[two]
            self.rows += block.rows
            self.differing += np.bincount(right[differs], minlength=len(self.differing))
            packed = np.where(differs, right << 24 | (truth + 1) << 16 | two << 8 | one, -1)
            runs = finder.add(block, packed).closed()
            one, two, truth, right = (runs.values >> shift & 255 for shift in (0, 8, 16, 24))
            records, starts, ends = runs.located(block)
            yield Differences(block, records, starts, ends, one, two, truth - 1, right)
        if spare.size or any(other.rows for other in others):
            raise _misaligned()


def _pieces(results: Iterable[Prediction]) -> Iterator[Prediction]:
    return (piece for result in results for piece in result.pieces(_ROWS))


def _truth(block: Prediction) -> NDArray[np.int64]:
    truth = observed(block.batch, block.program)
    return np.full(block.rows, -1) if truth is None else truth.astype(np.int64)


def _misaligned() -> DataError:
    return DataError("the two theories read different numbers of positions from the data")
