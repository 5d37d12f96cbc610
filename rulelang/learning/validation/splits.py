"""Which records each round trains on, and which it is measured on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, offsets_of
from rulelang.data.families import Numbers, block_families, deal, in_blocks
from rulelang.errors import DataError, RulelangError, counted

_FOLDS = 5
_BLOCKS = 12


class Split(NamedTuple):
    """Record numbers. `training` is in random order, so that any start of it is a sample."""

    training: Numbers
    test: Numbers


class SplitPlan(NamedTuple):
    batch: Batch
    """The records, with any very long one cut into blocks."""
    splits: list[Split]
    description: str


@dataclass(frozen=True)
class Protocol:
    """How records are held out. `crossval` explains each field."""

    folds: int | None = None
    splits: int | None = None
    leave_one_out: bool = False
    test_share: float = 1 / 3
    together: bool | Sequence[Any] | NDArray[Any] = True

    def __post_init__(self) -> None:
        if (self.folds is not None) + (self.splits is not None) + self.leave_one_out > 1:
            raise RulelangError("choose one of folds, random splits and leave-one-out")
        if (self.folds is not None and self.folds < 2) or (
            self.splits is not None and self.splits < 1
        ):
            raise RulelangError("there must be at least 2 folds, or at least 1 split")
        if not 0 < self.test_share < 1:
            raise RulelangError(f"the test share must lie between 0 and 1, not {self.test_share}")

    def plan(
        self, batch: Batch, targets: NDArray[np.int16], anchored: bool, seed: int
    ) -> SplitPlan:
        random, folds, whole = np.random.default_rng(seed), self.folds or _FOLDS, batch
        if not anchored and not self.leave_one_out and isinstance(self.together, bool):
            batch = in_blocks(batch, _BLOCKS if self.splits else folds, targets >= 0)
        sizes = np.diff(
            offsets_of(targets >= 0)[np.arange(len(whole) + 1) if anchored else batch.offsets]
        )
        records = np.flatnonzero(sizes)
        groups = np.unique(self._groups(whole, batch)[records], return_inverse=True)[1]
        count = int(groups.max()) + 1
        needed = 3 if self.splits or self.leave_one_out else folds
        if count < needed:
            kin = " that are not near-duplicates of each other" if count < len(records) else ""
            raise DataError(f"too few records: this needs {needed} with labels{kin}, not {count}")

        if self.splits:
            held = [self._drawn(groups, random) for _ in range(self.splits)]
            title = counted(self.splits, "random split")
        elif self.leave_one_out:
            held, title = [groups == group for group in range(count)], "leave-one-out"
        else:
            part = deal(groups, sizes[records], folds, random)
            held, title = [part == fold for fold in range(folds)], f"{folds} folds"
        title += (
            f" of {len(records):,} {'records' if len(batch) == len(whole) else 'contiguous blocks'}"
        )
        if count < len(records):
            title += f", in {count:,} families that are kept together"
        splits = [Split(random.permutation(records[~out]), records[out]) for out in held]
        return SplitPlan(batch, splits, title)

    def _groups(self, whole: Batch, batch: Batch) -> NDArray[Any]:
        if isinstance(self.together, bool):
            return block_families(whole, batch) if self.together else np.arange(len(batch))
        if len(self.together) != len(batch):
            raise DataError(f"`together` has {len(self.together)} keys for {len(batch)} records")
        return np.asarray(self.together)

    def _drawn(self, groups: Numbers, random: np.random.Generator) -> NDArray[np.bool_]:
        order = random.permutation(int(groups.max()) + 1)
        reached = np.cumsum(np.bincount(groups)[order])[:-1]
        taken = 1 + int(np.abs(reached - self.test_share * len(groups)).argmin())
        return np.isin(groups, order[:taken])
