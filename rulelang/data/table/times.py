"""A table's time column as microseconds from 1970, with each time's zone beside it.

Whatever must be settled for the whole column is settled here: the order of day and month, the unit
of a plain number, and whether the times have zones. None of it depends on how the table was cut.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Column, Numbers, Place, Texts
from rulelang.data.interleaving import stable_order
from rulelang.data.read_options import Options
from rulelang.data.sequences import quoted
from rulelang.data.table import time_text
from rulelang.data.table.clock_changes import FIRST, ClockChanges, TimeSteps, offsets_in, zone_named
from rulelang.data.table.columns import Cells, Stamps, as_texts
from rulelang.data.table.decimals import as_numbers, is_number, parse
from rulelang.data.table.time_text import DAY, ORDERS, SECOND, DateFields, no_time
from rulelang.data.timeline import going_back
from rulelang.errors import DataError
from rulelang.program import Input, limits
from rulelang.program.definitions import zone_of

_Part = TypeVar("_Part")

_UNITS = {"s": (6, 1), "ms": (3, 1), "us": (0, 1), "min": (6, 60), "h": (6, 3_600)}
_UNITS |= {"d": (9, 86_400), "excel": (9, 86_400)}
"""The places to which a number is read, and its seconds if it is no smaller than one."""
_GUESSES = {"s": 10**11, "ms": 10**14, "us": 10**17, "ns": 10**19}
"""A count from 1970 that is below this, and not below the one before, is of that unit."""
_EXCEL_DAYS = range(30_000, 60_000)
_EXCEL_1970 = 25_569
_YEARS = (-62_135_596_800 * SECOND, 253_402_300_800 * SECOND)


class TimeCells(NamedTuple):
    """Some rows of a table. Each has its record's number in `records`, or else those in
    `starts` begin a record."""

    cells: Cells
    place: Place
    decimal: str | None = None
    records: NDArray[np.int64] | None = None
    starts: NDArray[np.int64] | None = None


class TimeReader:
    """Reads one time column, part by part. On a pipe no row can wait, nor may time go back."""

    def __init__(
        self, source: Input, options: Options, is_file: bool = False, is_pipe: bool = False
    ) -> None:
        self._source, self._zone = source, options.time_zone
        self._is_file, self._is_pipe = is_file, is_pipe
        if self._zone:
            zone_named(self._zone)
        self._orders = [options.date_order] if options.date_order else list(ORDERS)
        self._shown_by = "--date-order says" if options.date_order else ""
        """What settled the order of day and month, for an error to name."""
        self._unit, self._is_guess = options.time_unit, not options.time_unit
        self._has_zones: bool | None = None
        self._changes = ClockChanges(self._zone)
        self._as_written, self._in_utc = _StepFinder(), _StepFinder()

    def read(
        self, parts: Iterable[_Part], cells_of: Callable[[_Part], TimeCells]
    ) -> Iterator[tuple[_Part, dict[str, Column]]]:
        """Each part with its columns. A date such as 01/02/2024 waits for one that tells."""
        held: list[tuple[_Part, TimeCells, DateFields | None]] = []
        doubt = ""
        for part in parts:
            rows = cells_of(part)
            fields = self._fields(rows)
            held.append((part, rows, fields))
            if fields and fields.orders.any():
                doubt = self._narrow_orders(fields, rows, doubt)
            if doubt and self._is_pipe:
                break
            while held and not doubt:
                part, rows, fields = held.pop(0)
                yield part, self._columns(rows, fields)
        if doubt:
            raise DataError(doubt)
        self._changes.end()

    def _fields(self, rows: TimeCells) -> DateFields | None:
        """None unless the cells spell dates out."""
        cells = rows.cells
        if not len(cells) or isinstance(cells, Stamps):
            return None
        if self._unit is None:
            self._unit = self._unit_of(as_texts(cells[:1]).text(0).strip(), rows)
        return time_text.date_fields(as_texts(cells), rows.place) if self._unit == "text" else None

    def _unit_of(self, first: str, rows: TimeCells) -> str:
        """By the first cell. `text` is for dates, as 20240301 is."""
        if not is_number(first):
            return "text"
        is_dated = re.fullmatch(r"(19|20)[0-9]{6}([0-9]{4}|[0-9]{6})?", first)
        if is_dated and time_text.date_fields(Texts.of([first]), rows.place).read(ORDERS[0])[1][0]:
            return "text"
        try:
            number = abs(int(parse(first, rows.decimal) or 0))
        except ValueError as error:
            raise DataError(f"{rows.place(0)}: {quoted(first)} {error}") from None
        if self._is_file and number in _EXCEL_DAYS:
            raise DataError(
                f"{rows.place(0)}: {quoted(first)} could be seconds, or a spreadsheet's days; "
                "give --time-unit s or --time-unit excel"
            )
        return next((unit for unit, below in _GUESSES.items() if number < below), "ns")

    def _narrow_orders(self, fields: DateFields, rows: TimeCells, doubt: str) -> str:
        """Drops the orders that these dates rule out. Gives the error, while a doubt is left."""
        readings = {order: fields.read(order) for order in self._orders}
        firsts = {
            order: int(np.append(fits, False).argmin()) for order, (_, fits) in readings.items()
        }
        self._orders = [order for order, first in firsts.items() if first == max(firsts.values())]
        if not self._shown_by and firsts[ORDERS[0]] != firsts[ORDERS[1]]:
            self._shown_by = f"{rows.place(min(firsts[ORDERS[0]], firsts[ORDERS[1]]))} shows"
        if len(self._orders) == 1 or max(firsts.values()) < len(rows.cells):
            return ""
        differs = np.ptp([readings[order][0] for order in self._orders], axis=0) > 0
        if doubt or not differs.any():
            return doubt
        row, options = int(differs.argmax()), " or ".join(self._orders)
        cell = quoted(as_texts(rows.cells).text(row))
        return f"{rows.place(row)}: {cell} could be several dates; give --date-order {options}"

    def _columns(self, rows: TimeCells, fields: DateFields | None) -> dict[str, Column]:
        size, cells = len(rows.cells), rows.cells
        zones = Numbers.missing(size)
        if not size:
            units = np.zeros(0, np.int64)
        elif isinstance(cells, Stamps):
            units, zones = self._stamped(cells, rows.place)
        elif fields:
            units, zones = self._dated(fields, rows)
        else:
            units = self._counted(rows)
            if self._unit != "excel":
                ahead = offsets_in(self._zone, units) if self._zone else zones.units
                zones = Numbers(ahead, np.ones(size, np.bool_), 0)
        if size and not zones.known.all():
            units, zones = self._from_local(units, zones, rows)
        elif size and self._is_pipe:
            self._refuse_going_back(self._as_written.steps(units, rows).last, rows)
        times = Numbers(units, np.ones(size, np.bool_), limits.TIME_PLACES)
        return {self._source.name: times, zone_of(self._source): zones}

    def _stamped(self, cells: Stamps, place: Place) -> tuple[NDArray[np.int64], Numbers]:
        units, known, ahead = cells.microseconds()
        if not known.all():
            raise DataError(no_time(place(int(known.argmin()))))
        _refuse_far(units, *_YEARS, lambda row: f"{place(row)} is not in the years 1 to 9999")
        return units, Numbers.missing(len(units)) if ahead is None else Numbers(ahead, known, 0)

    def _dated(self, fields: DateFields, rows: TimeCells) -> tuple[NDArray[np.int64], Numbers]:
        local, fits = fields.read(self._orders[0])
        if not fits.all():
            row = int(fits.argmin())
            cell, cause = quoted(as_texts(rows.cells).text(row)), "there is no such date or time"
            if fields.orders[row] and any(fields.read(order)[1][row] for order in ORDERS):
                shown = self._shown_by or "fits the rows above"
                cause = f"it is not in the order {self._orders[0]}, which {shown}"
            raise DataError(f"{rows.place(row)}: {cell} is not a time: {cause}")
        if self._has_zones is None:
            self._has_zones = bool(fields.has_zone[0])
        if (odd := fields.has_zone != self._has_zones).any():
            row, has = int(odd.argmax()), "no zone" if self._has_zones else "a zone"
            cell = quoted(as_texts(rows.cells).text(row))
            raise DataError(f"{rows.place(row)}: {cell} has {has}, unlike the times above it")
        return local - fields.zones * SECOND, Numbers(fields.zones, fields.has_zone, 0)

    def _counted(self, rows: TimeCells) -> NDArray[np.int64]:
        cells, place, unit = rows.cells, rows.place, self._unit or "s"
        misfit = f"is no time in the column's unit, {unit}; see --time-unit"

        def fault(row: int) -> str:
            cell = quoted(as_texts(cells[row : row + 1]).text(0))
            return f"{place(row)}: {cell} {misfit}"

        places, seconds = _UNITS.get(unit, (0, 1))
        try:
            counts = _in_thousands(cells) if unit == "ns" else cells
            numbers = as_numbers(counts, places, place, rows.decimal)
        except DataError as error:
            raise DataError(re.sub("is too large: .*", misfit, str(error))) from None
        if not numbers.known.all():
            raise DataError(no_time(place(int(numbers.known.argmin()))))
        units = numbers.units
        if unit == "excel":
            units = units - _EXCEL_1970 * 10**places
        step = seconds * SECOND / 10**places if seconds > 1 else 1
        _refuse_far(units, int(_YEARS[0] / step), int(_YEARS[1] / step), fault)
        if self._is_guess and unit != "s":
            _refuse_far(np.abs(units), _GUESSES["ms"], _YEARS[1], fault)
        elif self._is_guess:
            _refuse_far(np.abs(units), 0, _GUESSES["s"] * SECOND, fault)
        if places > limits.TIME_PLACES:  # A fraction of a day is meant to the millisecond at best.
            return (units * (DAY // 10**8) + 5_000) // 10_000 * 1_000
        return units * seconds if seconds > 1 else units

    def _from_local(
        self, local: NDArray[np.int64], zones: Numbers, rows: TimeCells
    ) -> tuple[NDArray[np.int64], Numbers]:
        steps = self._as_written.steps(local, rows)
        if not self._zone:
            self._changes.refuse_turns(local, steps, rows.place)
            if self._is_pipe:
                self._refuse_going_back(steps.last, rows)
            return local, zones
        ahead = self._changes.offsets(local, steps, rows.place)
        if self._is_pipe:
            self._refuse_going_back(self._in_utc.steps(local - ahead * SECOND, rows).last, rows)
        return local - ahead * SECOND, Numbers(ahead, np.ones(len(local), np.bool_), 0)

    def _refuse_going_back(self, steps: NDArray[np.int64], rows: TimeCells) -> None:
        if (back := (steps < 0) & (steps != FIRST)).any():
            row = int(back.argmax())
            cell = quoted(as_texts(rows.cells[row : row + 1]).text(0))
            raise DataError(going_back(f"{rows.place(row)}: {cell}"))


def _refuse_far(units: NDArray[np.int64], low: int, high: int, fault: Callable[[int], str]) -> None:
    if units.min() < low or units.max() >= high:
        raise DataError(fault(int(((units < low) | (units >= high)).argmax())))


def _in_thousands(cells: Cells) -> Cells:
    """Nanoseconds have more digits than a number may."""
    if isinstance(cells, Numbers):
        return Numbers(cells.units // (1_000 * 10**cells.places), cells.known, 0)
    if isinstance(cells, np.ndarray):
        return np.floor(cells / 1_000)
    texts = as_texts(cells).packed()
    if np.diff(texts.offsets).min() > 3 and (texts.data - ord("0") < 10).all():
        return Texts.between(texts.data, texts.offsets[:-1], texts.offsets[1:] - 3)
    return Texts.of(
        str((parse(cell, ".") or 0) // 1_000) if is_number(cell) else cell
        for cell in texts.tolist()
    )


class _StepFinder:
    """Keeps the last time and step of each record of a table, whose rows may come in any mix."""

    def __init__(self) -> None:
        self._current = 0
        self._lasts = np.full((2, 1), FIRST)

    def _records(self, rows: TimeCells) -> NDArray[Any]:
        if rows.records is not None:
            return rows.records
        numbers = np.zeros(len(rows.cells), np.int32)
        if rows.starts is not None:
            numbers[rows.starts[rows.starts < len(numbers)]] = 1
            np.cumsum(numbers, out=numbers)
        numbers += self._current
        self._current = int(numbers[-1])
        return numbers

    def steps(self, times: NDArray[np.int64], rows: TimeCells) -> TimeSteps:
        records = self._records(rows)
        if (short := int(records.max()) + 1 - self._lasts.shape[1]) > 0:
            self._lasts = np.hstack(
                [self._lasts, np.full((2, short + self._lasts.shape[1]), FIRST)]
            )
        order: Any = slice(None)
        if (records[1:] < records[:-1]).any():
            order = stable_order(records)
        owners, ordered = records[order], times[order]
        firsts = np.flatnonzero(np.append(True, owners[1:] != owners[:-1]))
        present, lasts = owners[firsts], np.append(firsts[1:], len(times)) - 1
        before, step_before = self._lasts[:, present]
        last = np.diff(ordered, prepend=0)
        last[firsts] = np.where(before == FIRST, FIRST, ordered[firsts] - before)
        earlier = np.roll(last, 1)
        earlier[firsts] = step_before
        self._lasts[:, present] = ordered[lasts], last[lasts]
        if not isinstance(order, slice):
            last[order], earlier[order] = last.copy(), earlier.copy()
        return TimeSteps(records, last, earlier)
