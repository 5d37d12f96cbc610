"""Times as people and programs spell them.

Cells are sorted by their *shape*, which is their text with each digit a 0. A column has few shapes,
so each is matched once, and tells where the digits of every field stand in all of its cells:

    9/03/2024 8:15 PM           0/00/0000 0:00 PM
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Place, Texts
from rulelang.data.read_options import CHOICES
from rulelang.data.sequences import quoted
from rulelang.data.table.columns import as_symbols
from rulelang.data.table.decimals import MISSING
from rulelang.errors import DataError

SECOND = 1_000_000
DAY = 86_400 * SECOND
ORDERS = CHOICES["date_order"]
"""The ways round that the three numbers of a date can be."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = r"(?P<name>jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
_MONTH += r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_FRACTION = r"([.,](?P<fraction>0+))?"
_CLOCK = (
    rf"(?P<hour>00?)[:.](?P<minute>00)([:.](?P<second>00){_FRACTION})?( *(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r" *(?P<zone>(z|utc|gmt)? ?((?P<sign>[-+])(?P<hours>00)(:?(?P<minutes>00))?)?)"
_AT = rf"((t|,? +|(?<=0000):|_| at | - ){_CLOCK}{_ZONE})?"
_YEAR = r"(?P<year>0000|00)"
_SPELLINGS = [
    re.compile(rf" *{each} *")
    for each in (
        rf"(?P<year>0000)(?P<mark>[-/.])(?P<month>00?)((?P=mark)(?P<day>00?){_AT})?",
        r"(?P<year>0000)-?(?P<month>00)-?(?P<day>00)"
        rf"([t _-]?(?P<hour>00)((?P<minute>00)((?P<second>00){_FRACTION})?)?{_ZONE})?",
        rf"{_WEEKDAY}(?P<day>00?)(?P<mark>[-/.])(?P<month>00?)(?P=mark){_YEAR}{_AT}",
        rf"{_WEEKDAY}(?P<day>00?)[-/. ]*{_MONTH}[-/, ]*{_YEAR}{_AT}",
        rf"{_WEEKDAY}{_MONTH}[-/ ]+(?P<day>00?)[-/, ]+{_YEAR}{_AT}",
        rf"{_WEEKDAY}{_MONTH} +(?P<day>00?) {_CLOCK}{_ZONE} (?P<year>0000)",
        rf"(?P<year>0000)[-/ ]{_MONTH}[-/ ](?P<day>00?){_AT}",
    )
]
_ALL_NUMBERS = 2
"""Which of those is like 01/02/2024, and so does not say which field is which."""
_FAULTS = [
    (rf" *{_CLOCK}{_ZONE} *", "has no date; put the date and the time in one column"),
    (rf" *{_WEEKDAY}{_MONTH} +00? {_CLOCK} *", "has no year"),
    (
        r".*00:00(:00)?(\.0+)? +(?![ap]m)[a-z]{2,5}( 0000)? *",
        "names its zone, and such names are not unique; write an offset such as +01:00, "
        "or leave the name out and give --time-zone",
    ),
]
# Spaces are hidden, or they would be trimmed.
_SHAPES = bytes.maketrans(b"123456789 \t", b"000000000\x01\x01")
_FIELDS = ("year", "month", "day", "hour", "minute", "second", "hours", "minutes")


@dataclass(frozen=True)
class DateFields:
    """The fields of each cell. Where several `orders` fit, they stand as day, month, year."""

    year: NDArray[np.int64]
    month: NDArray[np.int64]
    day: NDArray[np.int64]
    clock: NDArray[np.int64]
    """Microseconds from midnight, or -1 if it is no time of day."""
    zones: NDArray[np.int64]
    has_zone: NDArray[np.bool_]
    orders: NDArray[np.uint8]
    """How many of the `ORDERS` the spelling allows, or 0 where it says which is which."""
    is_short: NDArray[np.bool_]
    """Whether the year has two digits."""

    def read(self, order: str) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The microseconds from 1970 by the cell's own clock, and where there is such a time."""
        year, month, day, allowed = self.year, self.month, self.day, self.clock >= 0
        if order != ORDERS[0]:
            fields = dict(zip(order, (day, month, year), strict=True))
            pairs = zip("ymd", (year, month, day), strict=True)
            year, month, day = (np.where(self.orders, fields[key], usual) for key, usual in pairs)
            allowed &= (self.orders == 0) | (self.orders > ORDERS.index(order))
        if self.is_short.any():
            year = year + self.is_short * np.where(year < 69, 2000, 1900)
        months = (year - 1970) * 12 + month - 1
        least = int(months.min())
        starts = np.arange(least, months.max() + 2).astype("M8[M]").astype("M8[D]").view(np.int64)
        months -= least
        allowed &= (year > 0) & (month > 0) & (month <= 12) & (day > 0)
        allowed &= day <= np.diff(starts)[months]
        return (starts[months] + day - 1) * DAY + self.clock, allowed


@lru_cache(maxsize=4096)
def _matched(shape: str) -> re.Match[str] | None:
    shape = shape.lower().replace("\x01", " ")
    # Newer programs put a narrow space before `PM`. Places here count bytes.
    shape = re.sub("[\u00a0\u202f]", lambda space: " " * len(space[0].encode()), shape)
    return next(filter(None, (each.fullmatch(shape) for each in _SPELLINGS)), None)


def no_time(cell: str) -> str:
    return f"{cell} has no time, and each row needs one to be put in order"


def _fault(cell: str, place: str) -> DataError:
    if cell.strip().lower() in MISSING | {"nat"}:
        return DataError(no_time(place))
    shape = re.sub("[0-9]", "0", cell.lower())
    cause = "is not a time; ISO 8601, as in `2024-03-01 08:15:00`, is always read"
    cause = next((text for pattern, text in _FAULTS if re.fullmatch(pattern, shape)), cause)
    return DataError(f"{place}: {quoted(cell)} {cause}")


def date_fields(cells: Texts, place: Place) -> DateFields:
    cells, size = cells.packed(), len(cells)
    masked = np.frombuffer(cells.data.tobytes().translate(_SHAPES), np.uint8)
    shapes = as_symbols(Texts(masked, cells.offsets))
    matches = [_matched(each) if len(each) < 100 else None for each in shapes.vocabulary]
    lengths = np.array([len(each.encode()) for each in shapes.vocabulary])[shapes.codes]
    is_sound = np.array(list(map(bool, matches)))[shapes.codes]
    is_sound &= lengths == np.diff(cells.offsets)  # Or else trimming has moved the fields.
    if not is_sound.all():
        raise _fault(cells.text(row := int(is_sound.argmin())), place(row))
    types = [np.int64] * 5 + [np.bool_, np.uint8, np.bool_]
    found = DateFields(*(np.empty(size, each) for each in types))
    for code, match in enumerate(matches):
        rows = slice(None) if len(matches) == 1 else np.flatnonzero(shapes.codes == code)
        assert match
        _fill(found, rows, match, cells.data, cells.offsets[:-1][rows])
    return found


def _fill(
    found: DateFields,
    rows: Any,
    match: re.Match[str],
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
) -> None:
    parts = {name: text for name, text in match.groupdict().items() if text}

    def number(name: str, most: int = 4) -> Any:
        total: Any = 0
        for at in range(*match.span(name))[:most] if name in parts else ():
            total = total * 10 + (data[at:].take(starts) & 15).astype(np.int32)
        return total

    year, month, day, hour, minute, second, hours, minutes = map(number, _FIELDS)
    found.year[rows], found.day[rows] = year, day if "day" in parts else 1
    found.month[rows] = _MONTHS.index(parts["name"][:3]) + 1 if "name" in parts else month
    fraction = number("fraction", 6) * 10 ** max(6 - len(parts.get("fraction", "")), 0)
    # A leap second, and the 24:00 that ends a day, run over into what follows.
    is_sound = (minute < 60) & (second <= 60) & (hours < 24) & (minutes < 60)
    if "half" in parts:
        is_sound &= (hour > 0) & (hour <= 12)
        hour = hour % 12 + 12 * (parts["half"] == "p")
    clock = np.int64(SECOND) * (hour * 3_600 + minute * 60 + second) + fraction
    found.clock[rows] = np.where(is_sound & ((hour < 24) | (clock == DAY)), clock, -1)
    found.zones[rows] = (hours * 3_600 + minutes * 60) * (-1 if parts.get("sign") == "-" else 1)
    found.has_zone[rows] = bool(parts.get("zone", "").strip())
    found.is_short[rows] = is_short = len(parts["year"]) == 2
    is_ambiguous = match.re is _SPELLINGS[_ALL_NUMBERS]
    # As in 24/03/01, but not in 1/3/24 or 24.03.01.
    year_may_lead = is_ambiguous and is_short and parts["mark"] != "."
    year_may_lead = year_may_lead and len(parts["day"] + parts["month"]) == 4
    found.orders[rows] = is_ambiguous * (2 + year_may_lead)
