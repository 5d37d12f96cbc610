"""The time input as it is written out: ISO 8601, by the clock that it was read by."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rulelang.data.batch import Batch, Index, Numbers
from rulelang.data.table.columns import distinct_numbers
from rulelang.program import Input
from rulelang.program.definitions import zone_of
from rulelang.results.writers.fields import Cells, joined

_SECOND = 1_000_000
_ELAPSED = 10**8 * _SECOND
"""A plain number below this counts from some start of its own, and stays a number."""


@dataclass(frozen=True, eq=False)
class Instants:
    """Microseconds from 1970, and each one's zone where it has one."""

    units: NDArray[np.int64]
    zones: Numbers

    @classmethod
    def of(cls, batch: Batch, source: Input) -> Instants:
        times = batch.columns[source.name]
        zones = batch.columns.get(zone_of(source)) or Numbers.missing(len(times))
        assert isinstance(times, Numbers) and isinstance(zones, Numbers)
        return cls(times.units, zones)

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, index: Index) -> Instants:
        return Instants(self.units[index], self.zones[index])

    @property
    def is_elapsed(self) -> NDArray[np.bool_]:
        is_plain = self.zones.known & (self.zones.units == 0)
        return np.asarray(is_plain & (self.units >= 0) & (self.units < _ELAPSED))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """In UTC if they have zones; seconds, if they are all plain numbers."""
        found = self.units / _SECOND if self.is_elapsed.all() else self.units.view("M8[us]")
        return np.array(found, dtype)

    def cells(self) -> Cells:
        """A second has 3 or 6 places only if it needs them."""
        days, rest = np.divmod(self.units + self.zones.units * _SECOND, 86_400 * _SECOND)
        seconds, fractions = np.divmod(rest, _SECOND)
        parts = [
            _each(days, lambda day: f"{np.datetime64(day, 'D')}T"),
            _each(seconds // 60, lambda minute: f"{minute // 60:02}:{minute % 60:02}"),
            _each(seconds % 60, lambda second: f":{second:02}"),
            _each(fractions // 1_000, lambda part: f".{part:03}").only(fractions > 0),
            _each(fractions % 1_000, lambda part: f"{part:03}").only(fractions % 1_000 > 0),
            _each(self.zones.units // 60, _offset).only(self.zones.known),
        ]
        cells, elapsed = joined(len(self), list(parts)), self.is_elapsed
        return (
            cells.patched(elapsed, _each(self.units[elapsed], _plain)) if elapsed.any() else cells
        )


def _each(numbers: NDArray[np.int64], spell: Any) -> Cells:
    """Each distinct number is spelt once."""
    distinct, index = distinct_numbers(numbers)
    return Cells.of(map(spell, distinct.tolist()))[index]


def _offset(minutes: int) -> str:
    sign, (hours, rest) = "-" if minutes < 0 else "+", divmod(abs(minutes), 60)
    return f"{sign}{hours:02}:{rest:02}" if minutes else "Z"


def _plain(units: int) -> str:
    return f"{units // _SECOND}.{units % _SECOND:06}".rstrip("0").rstrip(".")
