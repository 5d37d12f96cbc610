"""What extracted rules are fitted to: records, and what each class is worth at each of them.

A class's worth is half its label and half the model's probability. So the best class is always
the labelled one, and rules that are exactly right cannot be bettered; but where labels are noisy,
the model says which of them are worth following.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, offsets_of, ranges
from rulelang.data.families import around, block_families, deal, in_blocks
from rulelang.engines import evaluate
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.predictor import anchors
from rulelang.errors import DataError
from rulelang.program import LABEL
from rulelang.results.scoring.measures import Measure

Floats = NDArray[Any]
Indices = NDArray[np.int64]

_BLOCK, _BLOCKS = 5_000, 20
"""Long records are sampled in blocks of the first's length, and held out in so many shares."""
_CHANGED_BY_CUTS = 0.01
"""State that cuts change at more than this share of the rows is too long for blocks."""
_STRETCH = 32
"""Errors come in runs, so this many positions count as one piece of evidence."""
_SURE = 2.5
"""The standard errors by which a gain must stand out from chance."""


@dataclass(frozen=True, eq=False)
class Targets:
    """Records, and in `worth` what is earned by giving each class (column) at each row.

    A *row* is a position, or with an anchor a record.
    """

    batch: Batch
    worth: Floats
    anchor: int | None
    probabilities: Floats | None = None
    """Those of a model with features, which can only be asked about whole records."""
    counted: NDArray[np.bool_] | None = None
    """Where only some rows count. The others are worth nothing, and are there to carry state."""

    def __post_init__(self) -> None:
        # Rows are counted record by record here, and so must those of a prediction be.
        if self.batch.arrival is not None:
            object.__setattr__(self, "batch", replace(self.batch, arrival=None))

    @cached_property
    def at(self) -> Indices:
        """Each row's position in the batch."""
        if self.anchor is None:
            return np.arange(self.batch.positions)
        return np.asarray(anchors(self.batch, self.anchor))

    @cached_property
    def places(self) -> Indices:
        """Each position's place in its record, from 0."""
        return ranges(np.zeros(len(self.batch), np.int64), self.batch.lengths)

    @cached_property
    def lengths(self) -> Indices:
        """The length of each position's record."""
        return np.repeat(self.batch.lengths, self.batch.lengths)

    @cached_property
    def best(self) -> float:
        """The most that any labels could earn."""
        return float(self.worth.max(axis=1).sum(dtype=np.float64))

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        """The rows at which some class is worth anything."""
        return np.asarray(self.worth.any(axis=1))

    @cached_property
    def classes(self) -> NDArray[np.int16]:
        """The class that is worth most at each row, or -1."""
        return np.where(self.labelled, self.worth.argmax(axis=1), -1).astype(np.int16)

    @property
    def observed(self) -> NDArray[np.int16]:
        """The `classes`, but -1 where only a model speaks, which is worth less than a half."""
        return np.where(self.worth.sum(axis=1) > 0.5, self.classes, -1).astype(np.int16)

    @property
    def has_long_records(self) -> bool:
        return not self.anchor and bool(self.batch.lengths.max(initial=0) > 4 * _BLOCK)

    def totals(self, rows: NDArray[Any]) -> Indices:
        """For each record, the sum of a count at each of its rows."""
        return (
            rows.astype(np.int64) if self.anchor else np.diff(offsets_of(rows)[self.batch.offsets])
        )

    def earned(self, codes: NDArray[Any]) -> Floats:
        """The worth of a class number at each row."""
        return np.asarray(self.worth[np.arange(len(codes)), codes], np.float64)

    def codes(self, theory: BaseTheory) -> NDArray[Any]:
        """The theory's class number at each row."""
        return theory.predict(self.batch, threads=1).class_codes()

    def earned_by(self, theory: BaseTheory) -> Floats:
        """The worth of the theory's label at each row."""
        return self.earned(self.codes(theory))

    def confusion(self, codes: NDArray[Any]) -> Floats:
        """`[i, j]` is class i's worth at the rows with code j. The last column is for no path."""
        size = self.worth.shape[1] + 1
        return np.array([np.bincount(codes, each, size) for each in self.worth.T])

    def figure(self, codes: NDArray[Any], measure: Measure) -> float:
        """The measure of a class number at each row, against the classes' worth."""
        if measure.needs_order:
            return measure.of_labels(codes, self.classes, self.batch.offsets)
        return float(measure.of_confusion(self.confusion(codes)))

    def class_weights(self, codes: NDArray[Any], measure: Measure) -> Floats:
        """What the measure gains by one more right label of each class, near these codes.

        Worth that is weighted so can be added up row by row, as the measure itself cannot.
        """
        counts = self.confusion(codes)[:, :-1]
        totals = counts.sum(axis=1)
        counts = 0.8 * counts + 0.2 * np.outer(totals, totals) / totals.sum()
        wrong = counts * (1 - np.eye(len(counts)))
        mended = np.repeat(counts[None], len(counts), axis=0)
        for k, row in enumerate(wrong):
            mended[k, k] += 0.01 * (np.eye(len(row))[k] - row / (row.sum() + 1e-9))
        gains = np.where(totals > 0, measure.of_confusion(mended) - measure.of_confusion(counts), 0)
        gains = np.maximum(gains, 1e-3 * gains.max()) if gains.max() > 0 else np.ones(len(gains))
        return np.asarray(gains * totals.sum() / (gains @ totals), np.float32)

    def with_model(self, chances: Floats, share: float, weights: Floats) -> Targets:
        """Labels, with that share of the say given to a model, and each class weighted."""
        weighted = chances * weights
        total = weighted.sum(axis=1, keepdims=True) + 1e-30
        rows = np.where(self.labelled[:, None], (self.worth @ weights)[:, None], total)
        worth = (1 - share) * self.worth * weights + share * rows * weighted / total
        return replace(self, worth=worth.astype(np.float32)).only(self.counted)

    def beats_chance(self, gains: Floats) -> bool:
        """Whether these gains, one for each row, add up to more than chance would give."""
        if self.anchor is None:
            gains = np.add.reduceat(gains, np.arange(0, len(gains), _STRETCH))
        return bool(gains.sum() > _SURE * np.sqrt(np.square(gains).sum()))

    def shifted(self, values: NDArray[Any], offset: int, edge: Any, at: Any = None) -> Any:
        """The values `offset` on from the positions `at` (or all), and `edge` past the ends."""
        at = np.arange(len(values)) if at is None else at
        place = self.places[at] + offset
        inside = (place >= 0) & (place < self.lengths[at])
        return np.where(inside, values.take(at + offset, mode="clip"), edge)

    def rows_of(self, records: Indices) -> Indices:
        if self.anchor is not None:
            return records
        return ranges(self.batch.offsets[records], self.batch.lengths[records])

    def take(self, records: Indices) -> Targets:
        rows = self.rows_of(records)
        chances, counted = (
            None if x is None else x[rows] for x in (self.probabilities, self.counted)
        )
        return Targets(self.batch.take(records), self.worth[rows], self.anchor, chances, counted)

    def only(self, rows: NDArray[np.bool_] | None) -> Targets:
        """The same records, in which no other rows count."""
        if rows is None:
            return self
        counted = rows if self.counted is None else rows & self.counted
        return replace(self, worth=self.worth * counted[:, None], counted=counted)

    def sample(self, positions: int, random: np.random.Generator) -> Targets:
        """Whole records with about this many positions, or all if there are no more."""
        if self.batch.positions <= positions:
            return self
        order, labelled = random.permutation(len(self.batch)), self.totals(self.labelled)
        order, sizes = order[labelled[order] > 0], self.batch.lengths
        count = np.searchsorted(np.cumsum(sizes[order]), positions) + 1
        return self.take(np.sort(order[:count]))

    def shortened(self, positions: int, theory: BaseTheory, random: np.random.Generator) -> Targets:
        """A sample even of long records: blocks of them or, for the sake of state, their starts."""
        labelled, batch = self.labelled, self.batch
        if self.anchor or batch.positions <= positions or not self.has_long_records:
            return self.sample(positions, random)
        pieces = in_blocks(batch, batch.positions // _BLOCK, np.ones_like(labelled))
        blocks, changed = self._cut(pieces, theory)
        if changed <= _CHANGED_BY_CUTS:
            return blocks.sample(positions, random)
        batch, labelled = (some := self.sample(positions, random)).batch, some.labelled
        if batch.positions <= 2 * positions:
            return some
        # Each record is run from its start, and its share of the positions past its first label.
        places = np.flatnonzero(labelled)
        firsts = places[np.searchsorted(places, batch.offsets[:-1])]
        shares = np.ceil(batch.lengths * (positions / batch.positions)).astype(np.int64)
        ends = np.minimum(firsts + shares, batch.offsets[1:])
        offsets = np.sort(np.append(batch.offsets, ends))
        halves = some._cut(replace(bare(batch), offsets=offsets), theory)[0]
        return halves.take(np.arange(0, len(offsets) - 1, 2))

    def _cut(self, pieces: Batch, theory: BaseTheory) -> tuple[Targets, float]:
        """The targets cut into pieces, and the share of rows whose state that changes.

        Those rows no longer count.
        """
        program, same = theory.program, np.ones(pieces.positions, np.bool_)
        names = list(dict.fromkeys([LABEL, *program.remembered, *(d.name for d in program.cyclic)]))
        whole, cut = (evaluate(program, each, names) for each in (self.batch, pieces))
        for name in names:
            same &= np.asarray(whole[name]) == np.asarray(cut[name])
        return replace(self, batch=pieces).only(same), 1 - float(same.mean())

    def joined(self, other: Targets) -> Targets:
        batch = Batch.concat([bare(self.batch), bare(other.batch)])
        return Targets(batch, np.concatenate([self.worth, other.worth]), self.anchor)


def bare(batch: Batch) -> Batch:
    """Only the inputs, with no labels or names."""
    return Batch(batch.offsets, batch.columns, bound_to=batch.bound_to)


def hold_out(targets: Targets, random: np.random.Generator) -> tuple[Targets, Targets]:
    """What to fit to, and what is held out. A record with many of the labels is in both."""
    batch, sizes = targets.batch, targets.totals(targets.labelled)
    if targets.anchor or sizes.max() <= 4 * sizes.sum() / _BLOCKS:
        out = _held_out(targets, batch, random)
        return targets.take(np.flatnonzero(~out)), targets.take(np.flatnonzero(out))
    blocks = in_blocks(batch, _BLOCKS, targets.labelled)
    out = _held_out(replace(targets, batch=blocks), batch, random)
    sides = (around(batch, blocks, np.flatnonzero(side)) for side in (~out, out))
    fit, test = (targets.take(records).only(inside) for records, inside in sides)
    return fit, test


def _held_out(targets: Targets, whole: Batch, random: np.random.Generator) -> Any:
    """For each record, whether it is kept from the fitting: whole families, a tenth or a fifth."""
    batch, counts = targets.batch, np.stack(list(map(targets.totals, targets.worth.T > 0)), axis=1)
    usable = np.flatnonzero(counts.any(axis=1))
    groups, counts = block_families(whole, batch)[usable], counts[usable]
    parts = min(10 if counts.sum() > 5_000 else 5, len(np.unique(groups)))
    if parts < 2:
        raise DataError(
            "too few records: two different ones with labels are needed, or one long one, "
            "so that some can be held out to score the rules on"
        )
    part = deal(groups, counts.sum(axis=1), parts, random)
    # A family may be all of one class, so the part is taken that is most like its share.
    gaps = [np.abs(counts[part == k].sum(0) - counts.sum(0) / parts).sum() for k in range(parts)]
    out = np.zeros(len(batch), np.bool_)
    out[usable[part == np.argmin(gaps)]] = True
    return out


def variants(targets: Targets, positions: int, random: np.random.Generator) -> Batch:
    """Records like the targets', for the model to label: its own, with stretches swapped in.

    With an anchor, a stretch comes from the same place in another record.
    """
    batch = targets.batch
    chosen = random.integers(len(batch), size=max(1, positions * len(batch) // batch.positions))
    lengths = batch.lengths[chosen]
    source = ranges(batch.offsets[chosen], lengths)
    stretch = np.cumsum(random.random(len(source)) < 1 / 3)
    swapped = (random.random(stretch[-1] + 1) < 0.4)[stretch]
    if targets.anchor:
        donors = random.integers(len(batch), size=stretch[-1] + 1)[stretch]
        swapped &= targets.places[source] < batch.lengths[donors]
        other = batch.offsets[donors] + targets.places[source]
    else:
        jumps = random.integers(batch.positions, size=stretch[-1] + 1)[stretch]
        other = (source + jumps) % batch.positions
    source = np.where(swapped, other, source)
    columns = {name: column[source] for name, column in batch.columns.items()}
    return replace(bare(batch), offsets=offsets_of(lengths), columns=columns)
