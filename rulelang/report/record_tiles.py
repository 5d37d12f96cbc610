"""A stretch of a record at some scale, as a map's tile is.

A tile has up to `BINS` bins, and at level n a bin has `STEP ** n` positions. So the page can draw
any stretch, however long, from two or three tiles. In a bin nothing is lost by sampling: a number
is its least and its greatest, and a truth is its share, which is 0 only if it holds nowhere.

Small whole numbers are sent as characters, from `0` on.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.annotation import mirrored
from rulelang.data.batch import Numbers, Symbols
from rulelang.data.feature_labels import background_class
from rulelang.engines.contract import PROBABILITIES
from rulelang.program import PATH
from rulelang.report.matches import JudgedStretches, Side
from rulelang.report.page_study import PageStudy
from rulelang.report.record_facts import FactFinder, RecordFacts
from rulelang.report.tracks import floats
from rulelang.results.writers.instants import Instants

BINS, STEP = 2_048, 4
WHOLE = 64
"""The share of a bin in all of which something holds."""
_PAUSE = 20
"""With no declared gap, a step of time so many times the median one is marked as a pause."""


def top_level(length: int) -> int:
    """The first level at which one tile has the whole record."""
    level = 0
    while BINS * STEP**level < length:
        level += 1
    return level


class _Bins:
    def __init__(self, length: int, level: int, number: int) -> None:
        self.size, self.length = STEP**level, length
        self.start = min(number * BINS * self.size, length)
        self.stop = min(self.start + BINS * self.size, length)
        self.part = slice(self.start, self.stop)
        self.firsts = np.arange(0, self.stop - self.start, self.size)

    @cached_property
    def _sizes(self) -> NDArray[np.int64]:
        return np.diff(self.firsts, append=self.stop - self.start)

    def sampled(self, column: Any) -> Any:
        return column[self.start : self.stop : self.size]

    def shares(self, truths: NDArray[Any]) -> str:
        if self.size == 1:
            return _characters(truths[self.part] * WHOLE)
        return self._of_whole(np.add.reduceat(truths[self.part], self.firsts, dtype=np.int64))

    def _of_whole(self, counts: NDArray[Any]) -> str:
        return _characters(-(-WHOLE * counts // self._sizes))

    def chances(self, chances: NDArray[Any]) -> list[str]:
        means = np.add.reduceat(chances[self.part], self.firsts) / self._sizes[:, None]
        return [_characters(np.rint(100 * each)) for each in means.T]

    def numbers(self, values: NDArray[np.float64]) -> list[list[float | None]]:
        """The values of this stretch alone; in bins, the least ones and then the greatest."""
        if self.size == 1:
            return [_plain(values)]
        return [_plain(each.reduceat(values, self.firsts)) for each in (np.fmin, np.fmax)]

    def labels(self, codes: NDArray[Any], classes: int, quiet: int | None) -> list[str]:
        """The codes; in bins, the commonest but the `quiet` one, and then its shares."""
        codes = codes[self.part]
        if self.size == 1:
            return [_characters(codes)]
        present = [k for k in range(classes + 1) if k != quiet and (codes == k).any()]
        counts = np.zeros((len(present) + 1, len(self.firsts)), np.int64)
        for row, code in enumerate(present, 1):
            counts[row] = np.add.reduceat(codes == code, self.firsts, dtype=np.int64)
        # A bin with no other label is quiet, or else has none.
        rest = np.maximum.reduceat(codes, self.firsts)
        chosen = np.where(counts.any(axis=0), np.array([0, *present])[counts.argmax(axis=0)], rest)
        return [_characters(chosen), self._of_whole(counts.max(axis=0))]


class TileMaker:
    """`labels` needs only the study. `curves` needs the facts of the record, which cost more."""

    def __init__(
        self, study: PageStudy, matches: Mapping[str, JudgedStretches], finder: FactFinder
    ) -> None:
        self._study, self._finder, self._lengths = study, finder, study.batch.lengths
        self.drawn = matches.get("feature") or matches.get("span")
        self.quiet = background_class(study.program)

    def labels(self, record: int, level: int, number: int) -> dict[str, Any]:
        study, bins = self._study, _Bins(int(self._lengths[record]), level, number)
        first = int(study.batch.offsets[record])
        rows = slice(first + bins.start, first + bins.stop)
        tile: dict[str, Any] = {"inputs": []}
        for each in study.program.inputs:
            column = study.batch.columns[each.name][rows]
            if isinstance(column, Numbers):
                tile["inputs"].append(None if each.is_time else bins.numbers(floats(column)))
            else:
                tile["inputs"].append(None if level else _symbols(column, bool(each.alphabet)))
        if study.program.time:
            tile |= self._times(rows, bins)
        if study.order is not None and not level:
            tile["rows"] = (study.order[rows] - first).tolist()
        lanes = {"observed": study.truth, "predicted": study.result.codes, "before": study.before}
        for name, codes in lanes.items():
            if codes is not None:
                along = study.along(codes, record, -1)
                tile[name] = bins.labels(along, len(study.program.classes), self.quiet)
        for name, truths in ({"wrong": study.wrong} | study.moves).items():
            if truths is not None:
                tile[name] = bins.shares(study.along(truths, record, 0))
        if self.drawn:
            sides = {"observed": self.drawn.observed, "predicted": self.drawn.predicted}
            tile["spans"] = {
                name: self._spans(side, record, bins) for name, side in sides.items() if side
            }
        return tile

    def curves(self, record: int, level: int, number: int, found: RecordFacts) -> dict[str, Any]:
        study, results = self._study, found.facts.results
        bins = _Bins(found.facts.length, level, number)
        tile: dict[str, Any] = {
            "numbers": [bins.numbers(each[bins.part]) for each in found.numbers],
            "truths": [bins.shares(results[name]) for name in self._finder.predicates],
        }
        chances: Any = results.get(PROBABILITIES)
        if study.is_model:
            chances = study.result.probabilities
            chances = None if study.program.anchor else study.along(chances, record, 0)
        elif study.program.grammar:
            tile["path"] = _characters(bins.sampled(results[PATH]))
        if chances is not None:
            tile["chances"] = bins.chances(chances)
        return tile

    @cached_property
    def _clock(self) -> tuple[Instants, NDArray[np.int64]]:
        """The times, and the positions that follow a pause."""
        batch, source = self._study.batch, self._study.program.time
        assert source
        steps = np.diff((instants := Instants.of(batch, source)).units)
        steps[batch.offsets[(batch.offsets > 0) & (batch.offsets < batch.positions)] - 1] = 0
        limit: Any = source.gap
        if limit is None:
            limit = _PAUSE * np.median(steps[steps > 0]) if steps.any() else 0
        return instants, np.flatnonzero(steps > limit) + 1

    def _times(self, rows: slice, bins: _Bins) -> dict[str, Any]:
        """In milliseconds, by the clock that they were written by. A bin has its first row's."""
        instants, pauses = self._clock
        own = instants[rows.start : rows.stop : bins.size]
        pauses = pauses[slice(*pauses.searchsorted([rows.start, rows.stop]))]
        pauses = pauses[np.unique((pauses - rows.start) // bins.size, return_index=True)[1]]
        lengths = (instants.units[pauses] - instants.units[pauses - 1]) / 1e3
        return {
            "times": (own.units / 1e3 + own.zones.units * 1e3).tolist(),
            "pauses": np.column_stack([pauses - rows.start + bins.start, lengths]).tolist(),
        }

    def _spans(self, side: Side, record: int, bins: _Bins) -> list[list[int]]:
        """Each one's start, end, kind, verdict, whether it is on the other strand, and its rule."""
        found = []
        for other in range(1 + self._study.has_strands):
            own = self._by_record(side, record ^ other)
            _, kinds, starts, ends = (column[own] for column in side.rows)
            if other:
                starts, ends = mirrored(starts, ends, bins.length)
            rules = np.full(len(own), -1) if side.rules is None else side.rules[own]
            strands = np.full(len(own), other)
            rows = np.column_stack([starts, ends, kinds, side.verdicts[0][own], strands, rules])
            (wrapped := rows[ends > bins.length])[:, :2] -= bins.length
            found += [wrapped, rows]
        rows = np.concatenate(found)
        rows = rows[(rows[:, 0] < bins.stop) & (rows[:, 1] > bins.start)]
        if len(rows) > BINS:  # Those that would be drawn over each other are sent once.
            alike = np.column_stack([rows[:, :2] // bins.size, rows[:, 2:5]])
            rows = rows[np.unique(alike, axis=0, return_index=True)[1]]
        listed: list[list[int]] = rows[np.argsort(rows[:, 0], kind="stable")].tolist()
        return listed

    @cached_property
    def _orders(self) -> dict[int, tuple[NDArray[np.intp], NDArray[np.int64]]]:
        sides = filter(None, (self.drawn.observed, self.drawn.predicted) if self.drawn else ())
        orders = ((side, np.argsort(side.rows.records, kind="stable")) for side in sides)
        return {id(side): (order, side.rows.records[order]) for side, order in orders}

    def _by_record(self, side: Side, record: int) -> NDArray[np.intp]:
        order, records = self._orders[id(side)]
        return order[slice(*records.searchsorted([record, record + 1]))]


def _symbols(column: Symbols, is_closed: bool) -> str | list[str]:
    if is_closed and all(len(each) == 1 and each.isascii() for each in column.vocabulary):
        return column.text()
    return column.tolist()


def _characters(numbers: NDArray[Any]) -> str:
    return str((numbers.astype("<i4") + ord("0")).tobytes(), "utf-32-le")


def _plain(values: NDArray[np.float64]) -> list[float | None]:
    """With None for the missing, and nine places where more would only be a quotient's."""
    rounded = np.where((np.abs(values) > 1e-3) & (np.abs(values) < 1e6), values.round(9), values)
    listed: list[float | None] = np.where(np.isfinite(values), rounded, np.array(None)).tolist()
    return listed
