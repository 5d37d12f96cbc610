"""The functions whose results are rounded, worked out exactly. Every engine agrees with these."""

from __future__ import annotations

from decimal import Context, Decimal
from fractions import Fraction
from math import isqrt
from typing import Literal

FunctionName = Literal["quotient", "mod", "sqrt", "log", "exp"]

_PRECISE = Context(prec=70)
"""A result has at most 36 digits. It is irrational, so never a tie, and the rest tell its side."""
_FARTHEST_POWER = 100


def rounded_units(function: FunctionName, x: Fraction, places: int) -> int:
    """The function of x, in units of so many places, half to even. Where it has no value, 0."""
    one: int = 10**places
    if function == "sqrt":
        if x <= 0:
            return 0
        square = 4 * x * one * one
        twice = isqrt(int(square))
        return round(Fraction(twice, 2)) if twice * twice == square else (twice + 1) // 2
    if function == "log":
        return round(Fraction(_PRECISE.ln(_decimal(x))) * one) if x > 0 else 0
    if function == "exp":
        power = max(Fraction(-_FARTHEST_POWER), min(x, Fraction(_FARTHEST_POWER)))
        return round(Fraction(_PRECISE.exp(_decimal(power))) * one)
    return round(x * one)


def _decimal(x: Fraction) -> Decimal:
    return _PRECISE.divide(x.numerator, x.denominator)
