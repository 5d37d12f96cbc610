"""Durations: `90s`, `10min`, `24h`. Each is a number of seconds."""

from __future__ import annotations

import re
from decimal import Context, Decimal

from rulelang.program import limits

SECONDS = {"ms": Decimal("0.001"), "s": Decimal(1), "min": Decimal(60)}
SECONDS |= {"h": Decimal(3_600), "d": Decimal(86_400)}

_DURATION = re.compile(rf"(-?[0-9]+(?:\.[0-9]+)?)({'|'.join(SECONDS)})")
_EXACT = Context(prec=3 * limits.DIGITS)


def seconds_in(text: str) -> Decimal | None:
    """None if the text is no duration."""
    if not (found := _DURATION.fullmatch(text)):
        return None
    seconds = _EXACT.multiply(Decimal(found[1]), SECONDS[found[2]])
    return Decimal(f"{seconds.normalize(_EXACT):f}")
