"""Numbers from text and from floats, exactly: rounded half to even to an input's places.

A double is far quicker to parse than a decimal, and after scaling it is within a known distance of
the decimal that it stands for. So it decides the rounding unless it is that near to a tie, and only
such cells are worked out in decimal. A float stands for its shortest decimal, as it is printed.
In a large table, the short and plain cells are read by `digits.py` before any of this.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Numbers, Place, Symbols, Texts
from rulelang.data.sequences import quoted
from rulelang.data.table import digits
from rulelang.data.table.columns import Cells, Stamps, as_symbols, text_array
from rulelang.errors import DataError
from rulelang.program.limits import INPUT_DIGITS
from rulelang.runtime import byte_loops

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "."))
"""What people and programs write in a number column where there is no number."""

EITHER = "?"
"""The decimal mark of a file that could as well be using `.` to group thousands."""

_LIMIT = 10**INPUT_DIGITS
_ERROR = 2.3e-16
"""The relative error of one parse and one product."""
_SURE_DIGITS = 15
"""A decimal of no more digits is the shortest for its double."""
_CACHED = 1 << 14
_SAVING = 200
"""In nanoseconds for each cell of the first blocks, where the loop saves importing Arrow."""
_EXACT = Context(prec=2 * INPUT_DIGITS + 2, rounding=ROUND_HALF_EVEN)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN = {0x2212: ord("-")} | {wide: wide - 0xFEE0 for wide in range(0xFF0B, 0xFF1A)}
"""The minus sign, and the full-width digits and signs."""
_TRUTH = {"true": "1", "false": "0"}


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{other} '\u2019\u00a0\u202f]\d{{3}})+"
    return re.compile(
        rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d{{1,5}})?(?: ?%)?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _marks(cell: str) -> list[str]:
    """The decimal marks with which the cell is a number."""
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]


def _tidied(cell: str) -> str:
    return cell.strip().lower().translate(_PLAIN)


def is_number(cell: str) -> bool:
    return bool(_marks(_tidied(cell)))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that can be read in only one way."""
    marked = (cell for cell in map(_tidied, cells) if "." in cell or "," in cell)
    return next((marks[0] for cell in marked if len(marks := _marks(cell)) == 1), None)


def is_doubtful(cell: str) -> bool:
    """Whether its mark could as well group thousands."""
    return bool(_GROUPED.fullmatch(_tidied(cell).rstrip(" %")))


def parse(cell: str, mark: str | None) -> Decimal | None:
    """A cell's number, or None if it is missing. A ValueError says why it is neither."""
    text = _tidied(cell)
    if text in MISSING:
        return None
    marks = _marks(text := _TRUTH.get(text, text))
    if not marks:
        raise ValueError("is not a number; see --missing, or --header-row if it is above the data")
    if mark not in _PATTERNS:
        if is_doubtful(text) and (mark == EITHER or "," in text):
            raise ValueError("could be thousands or a fraction; give --decimal . or --decimal ,")
        mark = marks[0]
    elif mark not in marks:
        raise ValueError(f"does not have the decimal mark `{mark}` of the file; see --decimal")
    return Decimal(re.sub(rf"[^\de+\-{mark}]", "", text).replace(",", "."))


def as_numbers(cells: Cells, places: int, place: Place, mark: str | None = None) -> Numbers:
    if isinstance(cells, Stamps):
        cells = cells.texts()
    if isinstance(cells, Numbers):
        return _rescaled(cells, places, place)
    if isinstance(cells, Symbols):
        return _from_symbols(cells, places, place, mark or decimal_mark(cells.vocabulary))
    if not isinstance(cells, Texts):
        return _rounded(cells, places, place, None, lambda at: repr(float(cells[at])))
    if mark == EITHER or not len(cells) or not byte_loops.pays(digits, len(cells) * _SAVING):
        return _from_texts(cells, places, place, mark)
    texts = cells.packed()
    units, kinds = digits.read(texts.data, texts.offsets, places, mark or ".")
    known, is_rounded = kinds != digits.EMPTY, digits.ROUNDED in kinds
    if len(left := np.flatnonzero(kinds == digits.OTHER)):
        rest = _from_texts(texts[left], places, lambda at: place(int(left[at])), mark)
        units[left], known[left] = rest.units, rest.known
        is_rounded |= rest.written is not None
    return Numbers(units, known, places, _with_points(texts, mark) if is_rounded else None)


def _with_points(cells: Texts, mark: str | None) -> Texts:
    if mark != ",":
        return cells
    swapped = cells.data.tobytes().translate(bytes.maketrans(b",.", b".,"))
    return Texts(np.frombuffer(swapped, np.uint8), cells.offsets)


def _from_texts(cells: Texts, places: int, place: Place, mark: str | None) -> Numbers:
    doubles = None if mark == EITHER else _doubles(cells, mark)
    if doubles is None:
        return _from_symbols(as_symbols(cells), places, place, mark, quick=False)
    cells = _with_points(cells, mark)
    return _rounded(doubles, places, place, cells, cells.text)


def _from_symbols(
    cells: Symbols, places: int, place: Place, mark: str | None, quick: bool = True
) -> Numbers:
    """Each distinct cell is read once."""
    cells = cells.compacted()

    def first(code: int) -> str:
        return place(int(np.argmax(cells.codes == code)))

    if quick:
        return as_numbers(Texts.of(cells.vocabulary), places, first, mark)[cells.codes]
    units = np.zeros(len(cells.vocabulary), np.int64)
    known = np.zeros(len(units), np.bool_)
    longer = [""] * len(units)
    for code, cell in enumerate(cells.vocabulary):
        try:
            if (number := parse(cell, mark)) is not None:
                units[code], known[code] = _units(number, places), True
                longer[code] = str(number) * (number.scaleb(places, _EXACT) != int(units[code]))
        except ValueError as error:
            raise DataError(f"{first(code)}: {quoted(cell)} {error}") from None
    return Numbers(units, known, places, Texts.of(longer) if any(longer) else None)[cells.codes]


def _doubles(cells: Texts, mark: str | None) -> NDArray[np.float64] | None:
    """The cells as doubles with NaN for the missing, or None if any is written unusually."""
    import pyarrow as pa
    import pyarrow.compute as pc

    blanks = MISSING
    if mark == ",":
        blanks = MISSING - {"."} | {","}
        cells = _with_points(cells, mark)
    known = cells.offsets[1:] > cells.offsets[:-1]
    try:
        parsed = pc.cast(text_array(cells, known), pa.float64())
    except pa.ArrowInvalid:
        trimmed = pc.ascii_trim_whitespace(text_array(cells))
        missing = pc.is_in(pc.ascii_lower(trimmed), text_array(Texts.of(blanks)))
        known = np.frombuffer(missing.cast(pa.uint8()).buffers()[1], np.uint8, len(cells)) == 0
        valid = pa.py_buffer(np.packbits(known, bitorder="little"))
        present = pa.Array.from_buffers(trimmed.type, len(cells), [valid, *trimmed.buffers()[1:]])
        try:
            parsed = pc.cast(present, pa.float64())
        except pa.ArrowInvalid:
            return None
    doubles = np.frombuffer(parsed.buffers()[1] or b"", np.float64, len(cells))
    return doubles if known.all() else np.where(known, doubles, np.nan)


def _rounded(
    doubles: NDArray[np.float64],
    places: int,
    place: Place,
    texts: Texts | None,
    written: Callable[[int], str],
) -> Numbers:
    scale = 10.0**places
    units, known = np.empty(len(doubles), np.int64), doubles == doubles
    complete = known.all()
    unsure, is_rounded = [], False
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, len(doubles), _CACHED):
            part = slice(start, start + _CACHED)
            scaled = doubles[part] * scale
            if not complete:
                scaled[~known[part]] = 0
            units[part] = nearest = np.rint(scaled)
            if not is_rounded:
                is_rounded = bool(may_be_rounded(doubles[part], nearest, places).any())
            largest = max(nearest.max(), -nearest.min())
            off = np.abs(np.subtract(scaled, nearest, out=nearest), out=nearest)
            if not off.max() < 0.5 - largest * _ERROR:
                unsure.append(start + np.flatnonzero(~(off < 0.5 - np.abs(scaled) * _ERROR)))
        left = _settle(np.concatenate(unsure), doubles, texts, units, places) if unsure else []
    for at in left:
        try:
            units[at] = _units(parse(written(at), "."), places)
        except ValueError as error:
            raise DataError(f"{place(at)}: {quoted(written(at))} {error}") from None
    if texts is not None and np.diff(texts.offsets).max(initial=0) > _SURE_DIGITS:
        return Numbers(units, known, places, texts)
    if not is_rounded:
        return Numbers(units, known, places)
    return Numbers(units, known, places, doubles.copy() if texts is None else texts)


def in_full(numbers: Numbers, at: int) -> Decimal | None:
    """One cell with all its digits, or None if it is missing."""
    if not numbers.known[at]:
        return None
    cell = ""
    if (written := numbers.written) is not None:
        cell = written.text(at) if isinstance(written, Texts) else repr(float(written[at]))
    number = parse(cell, ".")
    return Decimal(int(numbers.units[at])).scaleb(-numbers.places) if number is None else number


def may_be_rounded(
    doubles: NDArray[np.float64], units: NDArray[Any], places: int
) -> NDArray[np.bool_]:
    """Where the units do not give the double back."""
    back = units / 10.0**places
    differs: NDArray[np.bool_] = (back < doubles) | (back > doubles)
    return differs


def _settle(
    unsure: NDArray[np.int64],
    doubles: NDArray[np.float64],
    texts: Texts | None,
    units: NDArray[np.int64],
    places: int,
) -> list[int]:
    """Fills in the exact ties and the large whole numbers, and gives the cells that are left."""
    values, scale = doubles[unsure], 10.0**places
    short = np.abs(values) < min(_LIMIT / scale, 10.0**_SURE_DIGITS)
    if texts is not None:
        short &= texts.offsets[unsure + 1] - texts.offsets[unsure] <= _SURE_DIGITS
    below = np.floor(values * scale)
    tie = short & ((below + 0.5) / scale == values) & (np.abs(below) < 10.0 ** (_SURE_DIGITS - 1))
    units[unsure[tie]] = below[tie] + below[tie] % 2
    whole = short & (values == np.trunc(values))
    units[unsure[whole]] = values[whole].astype(np.int64) * 10**places
    left: list[int] = unsure[~(tie | whole)].tolist()
    return left


def _units(number: Decimal | None, places: int) -> int:
    if not number:
        return 0
    if number.adjusted() + places < INPUT_DIGITS:
        rounded = number.quantize(Decimal(1).scaleb(-places), context=_EXACT)
        if number.copy_abs() <= Decimal(_LIMIT - 1).scaleb(-places):
            return int(rounded.scaleb(places, _EXACT))
    raise ValueError(_too_large(places))


def _too_large(places: int) -> str:
    hint = "; `number(0)` leaves the most" if places else ""
    before = INPUT_DIGITS - places
    return f"is too large: `number({places})` holds {before} digits before the point{hint}"


def _rescaled(numbers: Numbers, places: int, place: Place) -> Numbers:
    units, factor = numbers.units, 10 ** abs(places - numbers.places)
    if places < numbers.places:
        whole, rest = np.divmod(units, factor)
        return Numbers(whole + (2 * rest + (whole & 1) > factor), numbers.known, places)
    limit = _LIMIT // factor
    if len(units) and (units.max() >= limit or units.min() <= -limit):
        at = int(np.argmax((units >= limit) | (units <= -limit)))
        number = Decimal(int(units[at])).scaleb(-numbers.places)
        raise DataError(f"{place(at)}: `{number}` {_too_large(places)}")
    return Numbers(units * factor if factor > 1 else units, numbers.known, places)
