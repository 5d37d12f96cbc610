"""Local times, and the hour that comes twice when the clocks go back.

    01:40   01:50   01:00   01:10        sorted as they stand, the two hours would be shuffled

In a record that is otherwise in order, such a *turn* shows where the second hour starts. Given a
zone, that is how the times are read. Without one, a turn on a night when some country's clocks went
back is an error.
"""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Place
from rulelang.data.table.time_text import SECOND
from rulelang.errors import DataError

HOUR = 3_600 * SECOND
FIRST = np.iinfo(np.int64).min
"""The step into a record's first row."""

_ZONES = (
    *("America/New_York", "Europe/London", "Europe/Paris", "Europe/Athens", "Europe/Moscow"),
    *("Australia/Sydney", "Pacific/Auckland", "America/Santiago", "America/Sao_Paulo"),
    *("America/Mexico_City", "America/Havana", "America/Asuncion", "Asia/Jerusalem"),
    *("Asia/Beirut", "Asia/Tehran", "Africa/Cairo", "Africa/Casablanca"),
)
"""One for each of the main rules by which clocks have changed."""
_DISORDER = 0.01
"""The share of its steps that may go against the rest, in a table that counts as in order."""


class TimeSteps(NamedTuple):
    """For each row: its record's number, the time since that record's last row, and the step
    before that one."""

    records: NDArray[Any]
    last: NDArray[np.int64]
    earlier: NDArray[np.int64]


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise DataError(
            f"--time-zone: there is no zone `{name}`; write one such as Europe/Paris, or UTC"
        ) from None


def _moment(units: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=units)


@lru_cache(maxsize=4096)
def _is_repeated_somewhere(half_hour: int) -> bool:
    for name in _ZONES:
        with suppress(ZoneInfoNotFoundError, OverflowError):
            first = _moment(half_hour * HOUR // 2).replace(tzinfo=ZoneInfo(name))
            if (first.utcoffset() or timedelta()) > (
                first.replace(fold=1).utcoffset() or timedelta()
            ):
                return True
    return False


class ClockChanges:
    """Follows one table's local times, some rows at a time."""

    def __init__(self, zone: str | None) -> None:
        self._zone = zone
        self._forward = self._backward = self._short_turns = 0
        self._passes: dict[tuple[int, int], bool] = {}
        """For a record and a night: whether it has turned."""
        self._unturned: dict[tuple[int, int], str] = {}
        """The error for each of those that has not."""

    def _turns(self, steps: TimeSteps) -> tuple[NDArray[np.bool_], int, bool]:
        """Where a row may start the hour again; the table's direction; whether it is in order."""
        last, is_step = steps.last, steps.last != FIRST
        if not self._backward and not ((last <= 0) & is_step).any():  # As in nearly every log.
            self._forward += int(np.count_nonzero(is_step))
            return np.zeros(len(last), np.bool_), 1, True
        self._forward += int(np.count_nonzero(last > 0))
        self._backward += int(np.count_nonzero((last < 0) & is_step))
        way = 1 if self._forward >= self._backward else -1
        against = (last < 0 if way > 0 else last > 0) & is_step
        turns = against & (np.abs(last) <= HOUR)
        contrary, total = min(self._forward, self._backward), self._forward + self._backward
        self._short_turns += int(np.count_nonzero(turns))
        late = contrary - self._short_turns
        turns |= (last == 0) & (steps.earlier == way * HOUR)
        return turns, way, late <= _DISORDER * total and 4 * contrary <= total + 1

    def refuse_turns(self, local: NDArray[np.int64], steps: TimeSteps, place: Place) -> None:
        """For times with no zone."""
        turns, _, is_ordered = self._turns(steps)
        if not is_ordered or not len(rows := np.flatnonzero(turns)):
            return
        ends = np.stack([local[rows], local[rows] - steps.last[rows]]) // (HOUR // 2)
        repeated = [each for each in np.unique(ends).tolist() if _is_repeated_somewhere(each)]
        if len(rows := rows[np.isin(ends, repeated).all(axis=0)]):
            raise DataError(
                f"{place(int(rows[0]))}: {_moment(int(local[rows[0]]))} starts an hour again, on a "
                "night when clocks were put back; give --time-zone, as in Europe/Paris, or "
                "--time-zone UTC if this clock does not change"
            )

    def offsets(
        self, local: NDArray[np.int64], steps: TimeSteps, place: Place
    ) -> NDArray[np.int64]:
        """How many seconds the zone's clock was ahead of UTC at each time."""
        turns, way, is_ordered = self._turns(steps)
        first, second = self._both_readings(local)
        if (skipped := first < second).any():
            row = int(skipped.argmax())
            raise DataError(
                f"{place(row)}: there was no {_moment(int(local[row]))} in {self._zone}, as the "
                "clocks were put forward; see --time-zone"
            )
        for row in np.flatnonzero(first > second).tolist():
            key = int(steps.records[row]), int(local[row] + 12 * HOUR) // (24 * HOUR)
            is_turn = bool(turns[row]) and key in self._passes
            if key not in self._passes or not is_ordered or (is_turn and self._passes[key]):
                self._unturned[key] = (
                    f"{place(row)}: {_moment(int(local[row]))} came twice in {self._zone}, and the "
                    "order of the rows does not show which this is; write the times with their "
                    "offsets, as in +01:00"
                )
                if key in self._passes or not is_ordered:
                    raise DataError(self._unturned[key])
            if self._passes.setdefault(key, False) or is_turn:
                self._passes[key] = True
                self._unturned.pop(key, None)
            if self._passes[key] == (way > 0):
                first[row] = second[row]
        for key, error in self._unturned.items():
            own = local[steps.records == key[0]]
            if len(own) and np.equal(*self._both_readings(own[-1:])).all():
                raise DataError(error)
        return first

    def end(self) -> None:
        for error in self._unturned.values():
            raise DataError(error)

    def _both_readings(self, local: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        """The offsets before and after any change at each time."""
        assert self._zone
        return [offsets_in(self._zone, local, fold) for fold in (0, 1)]


def offsets_in(zone: str, times: NDArray[np.int64], fold: int | None = None) -> NDArray[np.int64]:
    """A zone's seconds ahead of UTC: at local times, read with that `fold`, or else at UTC's.

    It is asked of each day, and of each quarter of an hour only in the days on which it changes.
    """
    info, day, quarter = zone_named(zone), 24 * HOUR, HOUR // 4

    def at(units: int) -> int:
        moment = _moment(min(max(units, -719_000 * day), 2_932_000 * day)).replace(tzinfo=info)
        offset = (info.fromutc(moment) if fold is None else moment.replace(fold=fold)).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    def each(units: NDArray[np.int64], size: int, shift: int = 0) -> NDArray[np.int64]:
        distinct, index = np.unique(units // size, return_inverse=True)
        return np.array([at((n + shift) * size) for n in distinct.tolist()], np.int64)[index]

    found = each(times, day)
    changes = found != each(times, day, 1)
    found[changes] = each(times[changes], quarter)
    return found
