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
from rulelang.errors import DataError
from rulelang.folds import around, deal, families, in_blocks
from rulelang.predictor import anchors
from rulelang.theory import Theory

Floats = NDArray[Any]
Indices = NDArray[np.int64]

_BLOCK, _BLOCKS = 5_000, 20
"""Long records are sampled in blocks of the first's length, and held out in so many shares."""
_CHANGED_BY_CUTS = 0.01
"""If cuts change more of a theory's labels than this share, its state is too long for blocks."""
_STRETCH = 32
"""Errors come in runs, so this many positions count as one piece of evidence."""
_SURE = 2.5
"""The standard errors by which a gain must stand out from chance."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """A *row* is a position, or with an anchor a record. `worth` is rows by classes."""

    batch: Batch
    worth: Floats
    anchor: int | None
    said: Floats | None = None
    """The probabilities of a model with features, which can only be asked about whole records."""
    counted: NDArray[np.bool_] | None = None
    """Where only some rows count. The others are worth nothing, and are there to carry state."""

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
        return float(self.worth.max(axis=1).sum(dtype=np.float64))

    def earned(self, codes: NDArray[Any]) -> Floats:
        """The worth of a class number at each row."""
        return np.asarray(self.worth[np.arange(len(codes)), codes], np.float64)

    def marks(self, theory: Theory) -> Floats:
        """The worth of the theory's label at each row."""
        codes = theory.predict(self.batch, threads=1).codes
        assert codes is not None
        return self.earned(codes)

    def merit(self, theory: Theory) -> float:
        """The share of all the worth that the theory earns."""
        return float(self.marks(theory).sum() / self.worth.sum())

    def is_sure(self, gains: Floats) -> bool:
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

    def take(self, records: Indices) -> Lesson:
        rows = self.rows_of(records)
        said, counted = (None if each is None else each[rows] for each in (self.said, self.counted))
        return Lesson(self.batch.take(records), self.worth[rows], self.anchor, said, counted)

    def only(self, rows: NDArray[np.bool_] | None) -> Lesson:
        """The same records, in which no other rows count."""
        if rows is None:
            return self
        counted = rows if self.counted is None else rows & self.counted
        return replace(self, worth=self.worth * counted[:, None], counted=counted)

    def sample(self, positions: int, random: np.random.Generator) -> Lesson:
        """Whole records with about this many positions, or all if there are no more."""
        if self.batch.positions <= positions:
            return self
        order = random.permutation(len(self.batch))
        count = np.searchsorted(np.cumsum(self.batch.lengths[order]), positions) + 1
        return self.take(np.sort(order[:count]))

    def shortened(self, positions: int, theory: Theory, random: np.random.Generator) -> Lesson:
        """A sample even of long records: blocks of them or, for the sake of state, their starts."""
        batch = self.batch
        if self.anchor or batch.positions <= positions or not has_long_records(batch, _BLOCK):
            return self.sample(positions, random)
        blocks, changed = self._cut(in_blocks(batch, batch.positions // _BLOCK), theory)
        if changed <= _CHANGED_BY_CUTS:
            return blocks.sample(positions, random)
        batch = (some := self.sample(positions, random)).batch
        if batch.positions <= 2 * positions:
            return some
        heads = np.ceil(batch.lengths * (2 * positions / batch.positions)).astype(np.int64)
        offsets = offsets_of(np.stack([heads, batch.lengths - heads], axis=1).ravel())
        halves = some._cut(replace(bare(batch), offsets=offsets), theory)[0]
        return halves.take(np.arange(0, len(offsets) - 1, 2))

    def _cut(self, pieces: Batch, theory: Theory) -> tuple[Lesson, float]:
        """The rows whose label the cuts change do not count. It gives their share too."""
        same = np.asarray(theory.predict(pieces).codes == theory.predict(self.batch).codes)
        return replace(self, batch=pieces).only(same), 1 - float(same.mean())

    def joined(self, other: Lesson) -> Lesson:
        batch = Batch.concat([bare(self.batch), bare(other.batch)])
        return Lesson(batch, np.concatenate([self.worth, other.worth]), self.anchor)


def bare(batch: Batch) -> Batch:
    return Batch(batch.offsets, batch.columns, bound_to=batch.bound_to)


def has_long_records(batch: Batch, usual: float) -> bool:
    return bool(batch.lengths.max(initial=0) > 4 * usual)


def parted(lesson: Lesson, random: np.random.Generator) -> tuple[Lesson, Lesson]:
    """What to fit to, and what is held out. A record that is much of the data is in both."""
    batch = lesson.batch
    if lesson.anchor or not has_long_records(batch, batch.positions / _BLOCKS):
        out = _held_out(lesson, random)
        return lesson.take(np.flatnonzero(~out)), lesson.take(np.flatnonzero(out))
    blocks = in_blocks(batch, _BLOCKS)
    out = _held_out(replace(lesson, batch=blocks), random)
    sides = (around(batch, blocks, np.flatnonzero(side)) for side in (~out, out))
    fit, test = (lesson.take(records).only(inside) for records, inside in sides)
    return fit, test


def _held_out(lesson: Lesson, random: np.random.Generator) -> Any:
    """For each record, whether it is kept from the fitting: whole families, a tenth or a fifth."""
    batch, counts = lesson.batch, lesson.worth.astype(np.float64)
    if not lesson.anchor:
        counts = np.stack([np.diff(offsets_of(each)[batch.offsets]) for each in counts.T > 0], 1)
    usable = np.flatnonzero(counts.any(axis=1))
    groups, counts = families(batch)[usable], counts[usable]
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


def variants(lesson: Lesson, positions: int, random: np.random.Generator) -> Batch:
    """Records like the lesson's, for the model to label: its own, with stretches swapped in.

    With an anchor, a stretch comes from the same place in another record.
    """
    batch = lesson.batch
    chosen = random.integers(len(batch), size=max(1, positions * len(batch) // batch.positions))
    lengths = batch.lengths[chosen]
    source = ranges(batch.offsets[chosen], lengths)
    stretch = np.cumsum(random.random(len(source)) < 1 / 3)
    swapped = (random.random(stretch[-1] + 1) < 0.4)[stretch]
    if lesson.anchor:
        donors = random.integers(len(batch), size=stretch[-1] + 1)[stretch]
        swapped &= lesson.places[source] < batch.lengths[donors]
        other = batch.offsets[donors] + lesson.places[source]
    else:
        jumps = random.integers(batch.positions, size=stretch[-1] + 1)[stretch]
        other = (source + jumps) % batch.positions
    source = np.where(swapped, other, source)
    columns = {name: column[source] for name, column in batch.columns.items()}
    return replace(bare(batch), offsets=offsets_of(lengths), columns=columns)
