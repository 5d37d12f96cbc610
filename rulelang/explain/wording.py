"""Numbers, symbols and places, as an explanation writes them."""

from __future__ import annotations

import os
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

from rulelang.program import limits
from rulelang.source import Span

_EXACT, _ROUNDED = Context(prec=limits.BITS), Context(prec=6)


def number(value: Fraction | None) -> str:
    """In full if it is a decimal; else to six digits, after a `~`."""
    return "missing" if value is None else _quotient(value.numerator, value.denominator)


@lru_cache(maxsize=4096)
def _quotient(top: int, bottom: int) -> str:
    exact = pow(10, bottom.bit_length(), bottom) == 0
    if not exact and abs(top) >= 10**5 * bottom:
        return f"~{_EXACT.divide(Decimal(top), bottom):.1f}"
    return f"{'' if exact else '~'}{(_EXACT if exact else _ROUNDED).divide(Decimal(top), bottom):f}"


def cell(content: str | Fraction | None) -> str:
    return printable(content) or "empty" if isinstance(content, str) else number(content)


def printable(text: str) -> str:
    """Text from a file, with nothing in it that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def line(span: Span) -> str:
    return f"{os.path.basename(span.source.name)}:{span.line}"


def truth(holds: bool) -> str:
    return "true" if holds else "false"
