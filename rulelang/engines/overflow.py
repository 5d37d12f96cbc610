"""The error for a number that outgrows its digits.

No engine wraps or stops: the number stays at its limit, and one more definition says where.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rulelang.data.batch import Batch
from rulelang.data.timeline import Order
from rulelang.engines.contract import Results
from rulelang.errors import DataError
from rulelang.program import Definition, Program, limits
from rulelang.program.nodes import Compare, Const, Gate, Node, Ref
from rulelang.program.passes import extended


def limited(program: Program) -> list[Definition]:
    return [each for each in program.definitions.values() if each.limit]


def at_limit(definition: Definition) -> Node:
    """Where a definition that has a limit has reached it."""
    assert definition.limit
    extent = definition.body.extent
    number, most = Ref(definition.name, extent), definition.limit
    above = Compare((number, Const(most, extent.scale)), ">=")
    return Gate((above, Compare((number, Const(-most, extent.scale)), "<=")), "any")


def flag_of(definition: Definition) -> str:
    return f"{definition.name} overflows"


def with_flags(program: Program) -> Program:
    flags = {flag_of(each): at_limit(each) for each in limited(program)}
    flags = {name: body for name, body in flags.items() if name not in program.definitions}
    return extended(program, flags) if flags else program


def refuse_overflow(
    program: Program, watched: Iterable[Definition], batch: Batch, results: Results, order: Order
) -> None:
    """The results are in that order. What a later block may yet change is left for it."""
    settled = batch.positions
    if batch.unfinished:
        unsettled = settled if program.lookahead is None else program.lookahead
        settled = max(settled - unsettled, int(batch.offsets[-2]))
    for definition in watched:
        if not (flags := results[flag_of(definition)][:settled]).any():
            continue
        at = int(flags.argmax())
        if any(way < 0 and definition in group for way, group in program.groups):
            stop = batch.offsets[np.searchsorted(batch.offsets, at, "right")]
            at = int(np.flatnonzero(flags[:stop])[-1])
        digits = limits.INPUT_DIGITS
        cause = f"`{definition.owner}` passes {digits} digits, its decimal places included"
        if definition.role == "rounded" and definition.span:
            cause = f"`{definition.span.text}` passes {digits} digits before the point"
        raise DataError(f"{batch.place(at if order is None else int(order[at]))}: {cause}")
