"""Episodes: the unbroken stretches of time in which an alarm is on, however the stream is cut.

An episode runs from the first row at which a class or a predicate holds to the last, in order of
time. It ends at a row where that does not hold, or at a gap that the time input declares.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Numbers
from rulelang.data.timeline import time_order, times_of
from rulelang.errors import RulelangError
from rulelang.program import Program
from rulelang.program.definitions import zone_of
from rulelang.results.prediction import Prediction

NO_ZONE = 1 << 30
"""In the place of a clock's seconds ahead of UTC, for a time that was written without."""
_TIMES = ["start", "start_zone", "end", "end_zone"]
_ROWS = ["begun_by", "ended_by"]
"""An episode's first row in the block, and the one after its last."""
_FIELDS = np.dtype([(n, np.int64) for n in ("record", "name", *_TIMES, *_ROWS, "ongoing")])
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Going = dict[str, dict[str, Sequence[int]]]
"""For each name and each entity at which it holds now: the episode's `_TIMES` so far."""


class Episode(NamedTuple):
    """`start` and `end` are the times of its first and last rows. With no time input they are
    positions from 1, and `duration` counts rows. It is `ongoing` if no row has ended it."""

    record: str
    name: str
    start: Any
    end: Any
    duration: Any
    ongoing: bool


class Timeline(NamedTuple):
    """A block's rows, with each record's in order of time."""

    order: Any
    """The index that puts the block's rows in this order."""
    times: NDArray[np.int64]
    """In microseconds, or else the positions from 1."""
    begins: NDArray[np.bool_]
    """Whether each row, and one past the last, starts a record's piece or follows a gap."""

    @classmethod
    def of(cls, result: Prediction) -> Timeline:
        batch, source = result.batch, result.program.time
        order: Any = slice(None) if (found := time_order(batch, source)) is None else found
        times = times_of(batch, source)[order] if source else result.places()[1]
        begins = np.zeros(batch.positions + 1, np.bool_)
        if source and source.gap is not None:
            begins[1:-1] = np.diff(times) > source.gap
        begins[batch.offsets] = True
        return cls(order, times, begins)


def alarms_of(program: Program, shown: Sequence[str]) -> list[str]:
    """What has episodes unless the user says: each class but the default, or what is shown."""
    names = [each.name for number, each in enumerate(program.classes) if number != program.default]
    return names or [name for name in shown if name not in program.values]


@dataclass(frozen=True)
class EpisodeTable:
    """Episodes as an array of `_FIELDS`, in which `record` and `name` are indices."""

    rows: NDArray[Any]
    records: Sequence[str]
    names: Sequence[str]
    has_times: bool

    def __iter__(self) -> Iterator[Episode]:
        for record, name, start, start_zone, end, end_zone, *_, ongoing in self.rows.tolist():
            duration: Any = end - start + 1
            if self.has_times:
                duration = timedelta(microseconds=end - start)
                start, end = _moment(start, start_zone), _moment(end, end_zone)
            yield Episode(self.records[record], self.names[name], start, end, duration, ongoing > 0)


def _moment(microseconds: int, zone: int) -> datetime:
    moment = _EPOCH + timedelta(microseconds=microseconds)
    if zone == NO_ZONE:
        return moment.replace(tzinfo=None)
    return moment.astimezone(timezone(timedelta(seconds=zone)))


class EpisodeFinder:
    """Give it each prediction of a stream in turn.

    Episodes come in the order of the rows that end them. Where records are interleaved, those that
    are ongoing come last.
    """

    def __init__(self, program: Program, names: Sequence[str]) -> None:
        if program.anchor is not None:
            raise RulelangError("a theory with an anchor has one label a record, so no episodes")
        if not names:
            raise RulelangError("the theory has no class or predicate to give the episodes of")
        self._time, self.names = program.time, tuple(dict.fromkeys(names))
        self.going: Going = {name: {} for name in self.names}

    def add(self, result: Prediction) -> EpisodeTable:
        """The episodes that end in the block, or with a record that ends in it."""
        batch, line = result.batch, Timeline.of(result)
        entities, zones = result.names, np.full(batch.positions, NO_ZONE)
        if self._time and isinstance(zone := batch.columns.get(zone_of(self._time)), Numbers):
            zones = np.where(zone.known, zone.units, NO_ZONE)[line.order]
        everyone = np.arange(len(batch))
        goes_on = (everyone >= len(batch) - batch.unfinished) | (batch.earlier is not None)
        resumed, parts = np.flatnonzero(batch.before(everyone)).tolist(), []
        for number, name in enumerate(self.names):
            holds, going = result.holds(name)[line.order], self.going[name]
            rows = _stretches(holds, line, zones, batch.offsets)
            if carried := [record for record in resumed if entities[record] in going]:
                before = _rows(carried, [going.pop(entities[record]) for record in carried])
                rows = self._joined(before, rows, batch.offsets)
            rows["name"] = number
            is_open = (rows["ongoing"] > 0) & goes_on[rows["record"]]
            keys = map(entities.__getitem__, rows["record"][is_open].tolist())
            going.update(zip(keys, rows[_TIMES][is_open].tolist(), strict=True))
            parts.append(rows[~is_open])
        rows = np.concatenate(parts)
        if batch.arrival is None:
            rows = rows[np.lexsort((rows["name"], rows["ended_by"], rows["record"]))]
            return EpisodeTable(rows, entities, self.names, bool(self._time))
        is_last = rows["ongoing"] > 0
        ended = rows[~is_last]
        ended = ended[np.lexsort((ended["name"], batch.arrival[line.order][ended["ended_by"]]))]
        rows = np.concatenate([ended, _by_start(rows[is_last], entities)])
        return EpisodeTable(rows, entities, self.names, bool(self._time))

    def _joined(
        self, before: NDArray[Any], rows: NDArray[Any], offsets: NDArray[np.int64]
    ) -> NDArray[Any]:
        """An episode from an earlier block goes on in its record's first, or else has ended."""
        firsts = offsets[before["record"]]
        before["ended_by"], before["ongoing"] = firsts, firsts == offsets[before["record"] + 1]
        if not len(rows):
            return before
        at = np.minimum(np.searchsorted(rows["record"], before["record"]), len(rows) - 1)
        joins = (rows["record"][at] == before["record"]) & (rows["begun_by"][at] == firsts)
        if self._time and self._time.gap is not None:
            joins &= rows["start"][at] - before["end"] <= self._time.gap
        for field in ("start", "start_zone"):
            rows[field][at[joins]] = before[field][joins]
        return np.concatenate([before[~joins], rows])

    def ongoing(self, entities: Sequence[str] | None = None, end: bool = False) -> EpisodeTable:
        """The episodes that go on at some entities, or at all. With `end` they are forgotten."""
        records, parts = list[str](), []
        for number, name in enumerate(self.names):
            going = self.going[name]
            own = list(going) if entities is None else [each for each in entities if each in going]
            rows = _rows(np.arange(len(own)) + len(records), [going[each] for each in own])
            rows["name"], rows["ongoing"] = number, 1
            records += own
            parts.append(rows)
            for each in own if end else ():
                del going[each]
        rows = _by_start(np.concatenate(parts), records)
        return EpisodeTable(rows, records, self.names, bool(self._time))


def _stretches(
    holds: NDArray[np.bool_], line: Timeline, zones: NDArray[Any], offsets: NDArray[np.int64]
) -> NDArray[Any]:
    """The episodes within one block."""
    edges = line.begins | (np.append(False, holds) != np.append(holds, False))
    firsts, lasts = np.flatnonzero(holds & edges[:-1]), np.flatnonzero(holds & edges[1:])
    rows = np.zeros(len(firsts), _FIELDS)
    rows["record"] = records = np.searchsorted(offsets, firsts, "right") - 1
    rows["start"], rows["start_zone"] = line.times[firsts], zones[firsts]
    rows["end"], rows["end_zone"] = line.times[lasts], zones[lasts]
    rows["begun_by"], rows["ended_by"] = firsts, lasts + 1
    rows["ongoing"] = lasts + 1 == offsets[records + 1]
    return rows


def _rows(records: Any, times: Sequence[Sequence[int]]) -> NDArray[Any]:
    rows = np.zeros(len(records), _FIELDS)
    rows["record"] = records
    for field, column in zip(_TIMES, np.array(times, np.int64).reshape(-1, 4).T, strict=True):
        rows[field] = column
    return rows


def _by_start(rows: NDArray[Any], records: Sequence[str]) -> NDArray[Any]:
    keys = zip(rows["start"].tolist(), rows["record"].tolist(), rows["name"].tolist(), strict=True)
    ranked = [(start, records[record], name) for start, record, name in keys]
    return rows[sorted(range(len(rows)), key=ranked.__getitem__)]
