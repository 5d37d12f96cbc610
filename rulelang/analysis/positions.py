"""`position` and `length`, which mean that only in a theory that declares no such name."""

from __future__ import annotations

from dataclasses import replace

from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context
from rulelang.program.nodes import FALSE, MINUS_ONE, ONE, TRUE, Node, Not, Pad, Ref, Scan, Sum
from rulelang.source import Span

NAMES = ("position", "length")


def read(context: Context, name: str, offset: int, span: Span, is_inside: bool) -> Amount:
    """Both are counts along the record, and are missing past its ends."""

    def defined(key: str, body: Node) -> Ref:
        if key not in context.definitions:
            context.define(key, body, "running", name, span)
        return Ref(key, body.extent, span=span)

    count = defined("the position", Scan((ONE, FALSE), "sum", 1))
    if name == "length":
        left = defined("the positions left", Scan((ONE, FALSE), "sum", -1))
        count = defined("the length", Sum((count, left, MINUS_ONE)))
    known = TRUE if is_inside else Not((Pad(offset=offset),), span=span)
    return Amount(replace(count, offset=offset), known=known, zeroed=True)
