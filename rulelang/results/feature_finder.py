"""The features in a stream of predictions, however the stream is cut.

A predictor shows where each `feature` statement's features begin and end; here those are paired.

    begins  1 0 1 0 0 0 1 0        The second beginning finds a feature open, so it is passed
    ends    0 0 0 1 1 0 0 0        over. So is the second end, which finds none. The last
    gives   [-----]     [- open    beginning waits for the next block.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from math import lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.annotation import annotations_of, mirrored
from rulelang.data.batch import Batch, Index, Symbols
from rulelang.program import Program
from rulelang.program.alphabets import ALPHABETS
from rulelang.program.feature_rules import FeatureRule
from rulelang.program.weight_matrix import PLACES
from rulelang.results.prediction import Decimals, Prediction, Shown

Integers = NDArray[np.int64]
P_VALUE = "p-value"
"""What is shown of each feature, if some are a matrix's sites. It is NaN for the others."""
_ROUNDED = 10**6
"""Scores whose denominators vary are added up in these units."""


@dataclass(frozen=True, eq=False)
class Found:
    """Features as columns. Each lies from `starts`, counted from 0 in its record, up to `ends`."""

    records: Integers
    """By their numbers in the block."""
    rules: Integers
    """By their numbers among the program's `features`."""
    starts: Integers
    ends: Integers
    settled: Integers
    """How many positions of the record must be read before each is known whole."""
    on_minus: NDArray[np.bool_]
    scores: Decimals
    shown: Mapping[str, Shown]

    @classmethod
    def concat(cls, parts: Sequence[Found]) -> Found:
        columns = {k: stacked([vars(p)[k] for p in parts]) for k in vars(parts[0]) if k != "shown"}
        return cls(
            **columns, shown={k: stacked([p.shown[k] for p in parts]) for k in parts[0].shown}
        )

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: Index) -> Found:
        columns = {name: column[index] for name, column in vars(self).items() if name != "shown"}
        return Found(**columns, shown={name: each[index] for name, each in self.shown.items()})

    def in_order(self) -> Found:
        return self[np.lexsort((self.rules, self.on_minus, self.ends, self.starts, self.records))]

    def along_plus(self, on_minus: NDArray[np.bool_], lengths: Integers) -> Found:
        """With those that were found on a minus strand counted from its other end."""
        starts, ends = mirrored(self.starts, self.ends, lengths[self.records])
        starts, ends = np.where(on_minus, starts, self.starts), np.where(on_minus, ends, self.ends)
        return replace(self, starts=starts, ends=ends, on_minus=on_minus)

    def of_first_record(self) -> Found:
        """As the next block numbers a record that goes on in it."""
        return replace(self, records=np.zeros_like(self.records))


def stacked(parts: Sequence[Any]) -> Any:
    """Columns end to end. Exact values may differ in their denominators."""
    if not isinstance(parts[0], Decimals):
        return np.concatenate(parts)
    known = np.concatenate([part.present for part in parts])
    if any(isinstance(part.denominator, np.ndarray) for part in parts):
        below = [np.broadcast_to(np.asarray(part.denominator), len(part)) for part in parts]
        return Decimals(np.concatenate([p.numerator for p in parts]), np.concatenate(below), known)
    unit, tops = lcm(*(int(part.denominator) for part in parts)), []
    for part in parts:
        top, factor = part.numerator, unit // int(part.denominator)
        fits = factor == 1 or float(np.abs(top).max(initial=1)) * factor < 2**62
        tops.append((top if fits else top.astype(object)) * factor)
    return Decimals(np.concatenate(tops), unit, known)


class FeatureFinder:
    """Give it each prediction of a stream in turn, with its program's `feature_columns` shown.

    On a sequence, a record's features come when it ends, in the order in which they start. On
    readings, which may never end, each comes as soon as it is whole. Each gets the `shown` values
    that hold where its source begins.
    """

    def __init__(self, program: Program, shown: Sequence[str] = ()) -> None:
        self._rules, self._shown = program.features, shown
        self._waits = any(each.kind in ALPHABETS for each in program.inputs)
        self._shortest = np.array([rule.shortest for rule in self._rules])
        self._open: dict[int, Found] = {}
        self._held: list[Found] = []
        statements = groupby(range(len(self._rules)), lambda number: self._rules[number].begins)
        groups = [list(numbers) for _, numbers in statements]
        self._plain = [k for k, rule in enumerate(self._rules) if not rule.site]
        self._sites = [_SiteFinder(program, each) for each in groups if self._rules[each[0]].site]

    def add(self, block: Prediction) -> Found:
        batch, lengths = block.batch, whole_lengths(block.batch)
        parts = [self._of_rule(block, number, self._rules[number]) for number in self._plain]
        if self._sites:
            parts = [_with_p_values(each, np.full(len(each), np.nan)) for each in parts]
        found = Found.concat([*parts, *(each.add(block, self._shown) for each in self._sites)])
        if self._waits and batch.unfinished and len(batch) == 1:
            self._held.append(found)
            return found[:0]
        found, self._held = Found.concat([*self._held, found]), []
        if batch.unfinished:
            waits = (found.records == len(batch) - 1) & (
                self._waits | (found.settled > lengths[-1])
            )
            self._held, found = [found[waits].of_first_record()], found[~waits]
        ends = np.minimum(found.ends, lengths[found.records])
        found = replace(found, starts=np.maximum(found.starts, 0), ends=ends)
        if batch.annotations is not None:
            found = _on_circles(found, batch, lengths)
        found = found[found.ends - found.starts >= self._shortest[found.rules]]
        if self._waits:
            return found.in_order()
        return found[np.lexsort((found.rules, found.starts, found.settled, found.records))]

    def _of_rule(self, block: Prediction, number: int, rule: FeatureRule) -> Found:
        rows = np.flatnonzero(block[rule.begins])
        records, places = block.places(rows)
        first, last = (
            offset if isinstance(offset, int) else _units(block.shown[offset])[rows]
            for offset in (rule.first, rule.last)
        )
        unscored = Decimals(np.zeros(len(rows), np.int64), 1, np.zeros(len(rows), np.bool_))
        scores = block.shown[rule.score][rows] if rule.score else unscored
        assert isinstance(scores, Decimals)
        found = Found(
            records,
            np.full(len(rows), number),
            places - 1 + first,
            places + last,
            places,
            np.zeros(len(rows), np.bool_),
            scores,
            {name: block.shown[name][rows] for name in self._shown},
        )
        if rule.ends:
            found = self._closed(block, number, found, np.flatnonzero(block[rule.ends]))
        if rule.score and rule.is_summed:  # Only a grammar has these, and its records are whole.
            bounds = (
                np.stack([found.starts, found.ends], axis=1) + block.offsets[found.records, None]
            )
            found = replace(found, scores=_sums(block.shown[rule.score], bounds.ravel()))
        ends = found.ends + rule.after
        settled = np.maximum(found.settled, ends)
        return replace(found, starts=found.starts - rule.before, ends=ends, settled=settled)

    def _closed(self, block: Prediction, number: int, begun: Found, ends: Integers) -> Found:
        """The features that the rows `ends` close. Those left open are kept for the next block."""
        batch, step = block.batch, self._rules[number].step
        if number in self._open:
            begun = Found.concat([self._open.pop(number), begun])
        origins = batch.offsets[1:] - whole_lengths(batch)
        rows, limits = begun.starts + origins[begun.records], batch.offsets[1:][begun.records]
        closing, opens = np.empty_like(rows), np.empty(len(rows), np.bool_)
        for frame in range(step):
            own, theirs = np.flatnonzero(rows % step == frame), ends[ends % step == frame]
            nearest = np.append(theirs, batch.positions)[theirs.searchsorted(rows[own])]
            # One that nothing closes has its record's end, which no other record's feature has.
            closing[own] = 2 * np.minimum(nearest, limits[own]) - (nearest >= limits[own])
            opens[own] = np.diff(closing[own], prepend=-2) != 0
        is_closed = closing % 2 == 0
        if batch.unfinished:
            goes_on = opens & ~is_closed & (begun.records == len(batch) - 1)
            self._open[number] = begun[goes_on].of_first_record()
        return replace(begun, ends=closing // 2 + 1 - origins[begun.records])[opens & is_closed]


class _SiteFinder:
    """The features of one statement's matrices. The end of a block waits for the next."""

    def __init__(self, program: Program, numbers: Sequence[int]) -> None:
        from rulelang.results.site_scanner import SiteScanner

        self._first, self._rule = numbers[0], program.features[numbers[0]]
        self._sites = [site for k in numbers if (site := program.features[k].site)]
        matrices = [site.matrix for site in self._sites]
        self._scanner = SiteScanner(matrices, [site.least for site in self._sites])
        self._widths = np.array([each.width for each in matrices])
        self._waiting: list[Prediction] = []

    def add(self, block: Prediction, shown: Sequence[str]) -> Found:
        block, self._waiting = Prediction.concat([*self._waiting, block]), []
        rule, batch, settled = self._rule, block.batch, block.rows
        if batch.unfinished:
            settled = max(settled - int(self._widths.max()), int(batch.offsets[-2]))
            self._waiting = [block.picked(batch.cut(settled)[1], slice(settled, None))]
        column = batch.columns[self._sites[0].input]
        assert isinstance(column, Symbols)
        matrices, rows, units = self._scanner.sites(np.asarray(column.codes, np.uint8))
        ends = batch.offsets[batch.offsets.searchsorted(rows, "right")]
        fits = (rows + self._widths[matrices] <= ends) & (rows < settled)
        kept = np.flatnonzero(fits & block[rule.begins][rows])
        kept = kept[np.argsort(matrices[kept], kind="stable")]
        matrices, rows, units = matrices[kept], rows[kept], units[kept]
        records = batch.offsets.searchsorted(rows, "right") - 1
        starts = rows - (batch.offsets[1:] - whole_lengths(batch))[records]
        scores = block.shown[rule.score][rows] if rule.score else Decimals(units, 10**PLACES)
        assert isinstance(scores, Decimals)
        ends = starts + self._widths[matrices] + rule.after
        found = Found(
            records,
            matrices + self._first,
            starts - rule.before,
            ends,
            ends,
            np.zeros(len(rows), np.bool_),
            scores,
            {name: block.shown[name][rows] for name in shown},
        )
        chances, (numbers, firsts) = np.empty(len(rows)), np.unique(matrices, return_index=True)
        for number, (first, stop) in zip(numbers, pairwise([*firsts, len(rows)]), strict=True):
            chances[first:stop] = self._sites[number].matrix.p_values(units[first:stop])
        return _with_p_values(found, chances)


def _with_p_values(found: Found, chances: NDArray[Any]) -> Found:
    return replace(found, shown={P_VALUE: chances, **found.shown})


def whole_lengths(batch: Batch) -> Integers:
    """Each record's length so far, with what came in earlier blocks."""
    lengths = batch.lengths
    lengths[:1] += batch.first_position
    return lengths


def _units(column: Shown) -> NDArray[Any]:
    assert isinstance(column, np.ndarray)
    return column


def _sums(values: Shown, bounds: Integers) -> Decimals:
    """The total from each even bound up to the next. The stretches do not overlap."""
    assert isinstance(values, Decimals)
    if isinstance(values.denominator, np.ndarray):
        values = Decimals(np.rint(np.asarray(values) * _ROUNDED).astype(np.int64), _ROUNDED)
    bounds = bounds[: len(bounds) - (len(bounds) > 0 and bounds[-1] == len(values))]
    return Decimals(np.add.reduceat(values.numerator, bounds)[::2], values.denominator)


def _on_circles(found: Found, batch: Batch, lengths: Integers) -> Found:
    """Of a record with margins, the features that start between them. None goes round twice."""
    margins = np.array([each.margin for each in annotations_of(batch)])[found.records]
    circles = lengths[found.records] - 2 * margins
    is_all = (found.starts == 0) & (found.ends == lengths[found.records])
    starts = np.where(is_all, 0, found.starts - margins)
    ends = np.minimum(found.ends - margins, starts + circles)
    return replace(found, starts=starts, ends=ends)[(starts >= 0) & (starts < circles)]


class StrandMerger:
    """Puts the features of a stream from `both_strands` in order along the plus strand."""

    def __init__(self) -> None:
        self._records = 0
        """How many have ended."""
        self._held: list[Found] = []

    def add(self, batch: Batch, found: Found) -> Found:
        """A record's features come when its minus strand ends, and have that strand's number."""
        on_minus, ended = (self._records + found.records) % 2 == 1, len(batch) - batch.unfinished
        self._records += ended
        found = found.along_plus(on_minus, whole_lengths(batch))
        found = replace(found, records=found.records + ~on_minus)
        if not ended:
            return found
        found = Found.concat([*self._held, found])
        self._held = [found[found.records >= ended].of_first_record()]
        return found[found.records < ended].in_order()
