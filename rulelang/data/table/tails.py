"""The digits of a number that rounding to its input's places has left out."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Numbers, Texts
from rulelang.data.table.decimals import may_be_rounded, parse
from rulelang.program.limits import INPUT_DIGITS
from rulelang.runtime import byte_loops
from rulelang.runtime.translator import Integers, kernel

LIMBS = 3
MOST = LIMBS * INPUT_DIGITS
"""The last of so many digits is 1 if it or any after it is not 0."""
_TENS = 10 ** np.arange(INPUT_DIGITS + 1)
_POINT, _MINUS, _ZERO, _E = b".-0e"
_POWERS = np.array([float(10**power) for power in range(23)])
"""All that a double holds exactly."""
_SLACK = 1e-9
_SAVING = 10_000
_CACHED = 1 << 13


def tails(numbers: Numbers, cells: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each of the cells, what it is more than its units: a row of limbs of 18 digits.

    The numbers are those of a plain `number`, with its six places.
    """
    limbs = np.zeros((len(cells), LIMBS), np.int64, order="F")
    for start in range(0, len(cells) if numbers.written is not None else 0, _CACHED):
        part, rows = numbers[cells[start : start + _CACHED]], limbs[start : start + _CACHED]
        if isinstance(written := part.written, Texts):
            rows[:] = _of_texts(written, part.units, part.places)
        elif written is not None:
            rows[:, 0], is_sure = _of_doubles(written, part.units, part.places)
            kept = may_be_rounded(written, part.units, part.places)
            rows[:, 0] *= kept
            if len(left := np.flatnonzero(kept & ~is_sure)):
                texts = Texts.of(map(repr, written[left].tolist()))
                rows[left] = _of_texts(texts, part.units[left], part.places)
    return limbs


def _of_doubles(
    doubles: NDArray[np.float64], units: NDArray[np.int64], places: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The first limb of each double's shortest decimal, and where that is surely all of it.

    A double is scaled to 17 digits before the point, exactly. Its shortest decimal is the nearest
    multiple of 100, or else of 10, or else of 1, that is within half the gap to the next double.
    """
    size = np.abs(doubles)
    is_sure = (size >= 1e-5) & (size < 1e10)
    size[~is_sure] = 1
    power = (17 - np.log10(size)).astype(np.int64)
    factor = _POWERS[power]
    high = size * factor
    (a, b), (c, d) = _halves(size), _halves(factor)
    low = a * c - high + a * d + b * c + b * d  # Dekker's product: what `high` has rounded off
    whole = high.astype(np.int64)
    hundreds = whole // 100 * 100
    rest = (whole - hundreds) + low
    half_gap = np.spacing(size) * factor / 2
    last = np.rint(rest)
    is_sure &= np.abs(rest - last) < 0.5 - _SLACK
    for step in (10, 100):
        nearest = np.rint(rest / step) * step
        off = np.abs(rest - nearest)
        last = np.where(off < half_gap, nearest, last)
        is_sure &= (np.abs(off - half_gap) > _SLACK) & (off < step / 2 - _SLACK)
    digits = (hundreds + last.astype(np.int64)) * np.where(doubles < 0, -1, 1)
    # Both products wrap round, but their difference is small, and so comes out right.
    return digits * _TENS[INPUT_DIGITS + places - power] - units * _TENS[-1], is_sure


def _halves(doubles: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Two doubles of 26 bits each that add up to these, so that their products are exact."""
    spread = doubles * (2.0**27 + 1)
    high = spread - (spread - doubles)
    return high, doubles - high


def _of_texts(texts: Texts, units: NDArray[np.int64], places: int) -> NDArray[np.int64]:
    limbs = np.zeros((len(texts), LIMBS + 1), np.int64)
    if texts.data.max(initial=0) > ord("e"):  # full-width digits, or a missing cell's word
        texts = Texts.of(str(parse(cell, ".") or "") for cell in texts.tolist())
    read: Any = _read if byte_loops.pays(_read, len(texts) * _SAVING) else _read.__wrapped__  # type: ignore[attr-defined]
    read(texts.data.astype(np.int64), texts.offsets, places, _TENS, limbs)
    limbs[:, 1] += (limbs[:, 0] - units) * limbs.any(axis=1) * _TENS[-1]
    return limbs[:, 1:]


@kernel
def _read(text: Integers, offsets: Integers, places: int, tens: Integers, limbs: Integers) -> None:
    """A row of `limbs` gets a cell's units, then its further digits, all with its sign."""
    for cell in range(len(limbs)):
        start, end = offsets[cell], offsets[cell + 1]
        stop, before, pointed, exponent, sign, leaning = end, 0, 0, 0, 1, 1
        for at in range(start, end):
            digit = text[at] - _ZERO
            if text[at] == _E or text[at] == _E - 32:
                stop = at
            elif text[at] == _POINT:
                pointed = 1
            elif text[at] == _MINUS:
                sign, leaning = -1 if at < stop else sign, -1 if at > stop else 1
            elif digit >= 0 and digit < 10:
                exponent = min(10 * exponent + digit, 1000000) if at > stop else 0
                before += 1 - pointed if at < stop else 0
        power = before + leaning * exponent + places
        for at in range(start, stop):
            digit = text[at] - _ZERO
            if digit >= 0 and digit < 10:
                power -= 1
                if digit > 0 and power <= -MOST:
                    limbs[cell, LIMBS] += sign * (1 - (limbs[cell, LIMBS] & 1))
                elif digit > 0 and power < INPUT_DIGITS:
                    limb = 0 if power >= 0 else 1 if power >= -18 else 2 if power >= -36 else 3
                    limbs[cell, limb] += sign * digit * tens[power + 18 * limb]
