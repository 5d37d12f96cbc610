"""Codes such as -9999, which loggers and archives write where there is no value."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from rulelang.data.batch import Numbers, Place, Symbols
from rulelang.data.table.columns import Cells, as_symbols
from rulelang.errors import DataError
from rulelang.program import Program
from rulelang.program.nodes import Const
from rulelang.program.walk import walk

_USUAL = (
    *(-99, -99.9, -99.99, -999, -999.25, -999.9, -999.99, -6999, -7999, -9999, -9999.9, -9999.99),
    *(-32767, -32768, -99999, -999999, 999.9, 9999, 9999.9, 99999, 999999),
    *(-127, -888, -8888, 999, 999.99, 9999.99, 32767, 65535),
)


def blanked(cells: Cells, codes: Sequence[str]) -> Cells:
    """The cells with the codes made empty. A number is the same however it is written."""
    symbols, keys = as_symbols(cells), set(map(_key, codes))
    return Symbols.of("" if _key(c) in keys else c for c in symbols.vocabulary)[symbols.codes]


def _key(cell: str) -> str | Decimal:
    with suppress(InvalidOperation):
        if (number := Decimal(cell.replace(",", "."))).is_finite():
            return number
    return cell.casefold()


class CodeGuard:
    """Refuses a usual code in a column, unless an earlier cell or a rule comes half as far."""

    def __init__(self, program: Program | None) -> None:
        nodes = (n for d in program.definitions.values() for n in walk(d.body)) if program else ()
        written = [
            n.extent.low / 10**n.extent.scale for n in nodes if isinstance(n, Const) and n.span
        ]
        self._low, self._high = min([0, *written]), max([0, *written])

    def check(self, numbers: Numbers, place: Place) -> None:
        if not len(units := numbers.units):
            return
        scale = 10**numbers.places
        low, high = int(units.min()) / scale, int(units.max()) / scale
        found = []
        for code in _USUAL:
            if low <= code <= high and not 2 * self._low <= code <= 2 * self._high:
                at = int((hits := units == round(code * scale)).argmax())
                if hits[at] and not (units[:at] / (code * scale) >= 0.5).any():
                    found.append((at, code))
        if found:
            at, code = min(found)
            raise DataError(
                f"{place(at)}: `{code}` is far from the cells above it, and often means no value; "
                f"give --missing {code} if it does, or --missing '' if it is a number"
            )
        self._low, self._high = min(self._low, low), max(self._high, high)
