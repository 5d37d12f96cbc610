"""Numbers as padded byte grids, a line for each number."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.results.prediction import Decimals
from rulelang.results.writers.fields import PAD, Bytes

ROUNDED_PLACES = 6
"""The least number of places to which a value such as 1/3 is rounded."""


@cache
def _quads() -> NDArray[np.uint32]:
    """The four digits of 0 to 9999: in full, with no leading zeros, and with no trailing ones."""
    digits = (np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10).astype(np.uint8)
    leading = digits.cumsum(axis=1) == 0
    trailing = digits[:, ::-1].cumsum(axis=1)[:, ::-1] == 0
    digits += ord("0")
    forms = [digits, np.where(leading, PAD, digits), np.where(trailing, PAD, digits)]
    return np.concatenate(forms).view(np.uint32)[:, 0]


def integers(numbers: NDArray[Any]) -> Bytes:
    """Whole numbers that are not negative, flush right."""
    width = len(str(numbers.max(initial=0)))
    quads = np.empty((len(numbers), -(-width // 4)), np.uint32)
    rest = numbers
    for column in reversed(range(quads.shape[1])):
        above = rest // 10_000
        quad = (rest - above * 10_000).astype(np.intp, copy=False)
        quads[:, column], rest = _quads().take(quad + (above == 0) * 10_000), above
    grid = quads.view(np.uint8)
    grid[numbers == 0, -1] = ord("0")
    return grid


def spaced(numbers: NDArray[Any], width: int) -> Bytes:
    """Whole numbers as `%{width}d` prints them."""
    digits = integers(numbers)
    grid = np.full((len(numbers), max(width, digits.shape[1])), PAD, np.uint8)
    grid[:, grid.shape[1] - digits.shape[1] :] = digits
    last = grid[:, -width:]
    last[last == PAD] = ord(" ")
    return grid


def decimals(values: Decimals, missing: bytes = b"") -> Bytes:
    """Exact where the decimal ends, else rounded half away from zero. No trailing zeros."""
    places = _places(values.denominator, values.usual)
    top = values.numerator if values.known is None else np.where(values.known, values.numerator, 0)
    bottom: Any = values.denominator
    if isinstance(bottom, np.ndarray):
        bottom = np.where(values.present, bottom, 1)
    negative = (top < 0) != (bottom < 0)
    unit = 10**places
    exact = isinstance(bottom, int) and unit % bottom == 0
    needed = unit if exact else 2 * (unit + 1) * _largest(bottom)
    kind = np.int64 if max(_largest(top), needed) < (1 << 63) - 1 else object
    top = np.abs(top.astype(kind))
    bottom = abs(bottom) if isinstance(bottom, int) else np.abs(bottom.astype(kind))
    whole = top // bottom
    part = top - whole * bottom
    if exact:
        part *= unit // bottom
    else:
        part = (2 * unit * part + bottom) // (2 * bottom)
        whole, part = whole + part // unit, part % unit

    negative &= (whole != 0) | (part != 0)
    columns = [
        _mark(negative, "-"),
        integers(whole),
        _mark(part != 0, "."),
        _fraction(part, places),
    ]
    grid = np.concatenate(columns, axis=1)
    if values.known is not None:
        grid[~values.known] = np.frombuffer(missing.ljust(grid.shape[1], bytes([PAD])), np.uint8)
    return grid


def _largest(numbers: int | NDArray[Any]) -> int:
    """The greatest magnitude. `np.abs` would wrap the lowest int64."""
    return max(int(np.max(numbers, initial=1)), -int(np.min(numbers, initial=0)))


def _places(denominator: int | NDArray[Any], usual: int | None = None) -> int:
    if isinstance(denominator, np.ndarray):
        return ROUNDED_PLACES
    rest, powers = abs(denominator), []
    for prime in (2, 5):
        powers.append(0)
        while rest % prime == 0:
            rest, powers[-1] = rest // prime, powers[-1] + 1
    if rest == 1:
        return max(powers)
    return _places(usual) if usual else max(*powers, ROUNDED_PLACES)


def _mark(where: NDArray[np.bool_], character: str) -> Bytes:
    return np.where(where, np.uint8(ord(character)), np.uint8(PAD))[:, None]


def _fraction(part: NDArray[Any], places: int) -> Bytes:
    quads = np.empty((len(part), -(-places // 4)), np.uint32)
    for column in range(quads.shape[1]):
        after = places - 4 * (column + 1)
        if after >= 0:
            quad = part // 10**after
            part = part - quad * 10**after
            last = part == 0
        else:
            quad, last = part * 10**-after, True
        quads[:, column] = _quads().take(quad.astype(np.intp) + last * 20_000)
    return quads.view(np.uint8)[:, :places]
