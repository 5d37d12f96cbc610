"""Numbers, symbols and places, as an explanation writes them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

from rulelang.program import limits
from rulelang.source import Span

_MOST_CHANCES = 8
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


def signed(value: Fraction) -> str:
    return ("+" * (value > 0) + number(value)).replace("+~", "~+")


def between(start: int, stop: int) -> str:
    """The positions from one (from 0) up to another, as they are printed."""
    return f"{stop}" if stop - start == 1 else f"{start + 1}-{stop}"


def chances(by_class: Mapping[str, float], label: str) -> str:
    """The label's probability, and then those of the likeliest other classes."""
    ranked = sorted(by_class, key=lambda name: (name != label, -by_class[name]))
    return ", ".join(f"{name} {by_class[name]:.1%}" for name in ranked[:_MOST_CHANCES])


def cell(content: str | Fraction | None) -> str:
    return printable(content) or "empty" if isinstance(content, str) else number(content)


def printable(text: str) -> str:
    """Text from a file, with nothing in it that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def line(span: Span) -> str:
    return f"{os.path.basename(span.source.name)}:{span.line}"


def truth(holds: bool) -> str:
    return "true" if holds else "false"
