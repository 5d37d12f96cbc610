"""The digits of a number that rounding to its input's places has left out."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Numbers, Texts
from rulelang.data.table.columns import from_arrow
from rulelang.data.table.decimals import may_be_rounded, parse
from rulelang.program.limits import INPUT_DIGITS
from rulelang.runtime import byte_loops
from rulelang.runtime.translator import Integers, kernel

LIMBS = 3
MOST = LIMBS * INPUT_DIGITS
"""The last of so many digits is 1 if it or any after it is not 0."""
_TENS = 10 ** np.arange(INPUT_DIGITS + 1)
_POINT, _MINUS, _ZERO, _E = b".-0e"
_SAVING = 10_000


def tails(numbers: Numbers, cells: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each of the cells, what it is more than its units: a row of limbs of 18 digits."""
    limbs = np.zeros((len(cells), LIMBS + 1), np.int64)
    if (written := numbers.written) is None or not len(cells):
        return limbs[:, 1:]
    units = numbers.units[cells]
    if isinstance(written, Texts):
        texts = written[cells]
    else:
        kept = may_be_rounded(written[cells], units, numbers.places)
        texts = _printed(written[cells], kept)
    if texts.data.max(initial=0) > ord("e"):  # full-width digits, or a missing cell's word
        texts = Texts.of(str(parse(cell, ".") or "") for cell in texts.tolist())
    read: Any = _read if byte_loops.pays(_read, len(cells) * _SAVING) else _read.__wrapped__  # type: ignore[attr-defined]
    read(texts.data.astype(np.int64), texts.offsets, numbers.places, _TENS, limbs)
    limbs[:, 1] += (limbs[:, 0] - units) * limbs.any(axis=1) * _TENS[-1]
    return limbs[:, 1:]


def _printed(doubles: NDArray[np.float64], kept: NDArray[np.bool_]) -> Texts:
    """The shortest decimals of those that are kept; the others are empty."""
    if len(doubles) < 1000:
        return Texts.of(
            str(Decimal(repr(x))) * k for x, k in zip(doubles.tolist(), kept.tolist(), strict=True)
        )
    import pyarrow as pa

    buffers = [pa.py_buffer(np.packbits(kept, bitorder="little")), pa.py_buffer(doubles)]
    texts = from_arrow(
        pa.Array.from_buffers(pa.float64(), len(doubles), buffers).cast(pa.large_string())
    )
    assert isinstance(texts, Texts)
    return texts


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
