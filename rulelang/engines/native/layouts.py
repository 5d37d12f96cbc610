"""Choosing between a plan with gaps between the records and one without.

Gaps cost each record a copy and its padding. Without them, each position pays for masks.
All figures are in a plan's units of work, of about an eighth of a nanosecond.
"""

from __future__ import annotations

from rulelang.engines.native.plan import Plan

_RECORD, _ARRAY = 25, 10
"""To copy a record, and each of its arrays."""
_NODE = 4096
"""What a batch must save, for each node of a plan, to be worth planning and compiling another."""
_SMALLEST_PLAN = 32
_LEAST_GAIN = 1 / 8


def may_be_beaten(plan: Plan, positions: int, records: int) -> bool:
    """Whether the other layout is worth planning, to compare."""
    most = _padding(plan, records) if plan.gap else positions * plan.work / 2
    return _is_gain(most, plan, positions) and not plan.is_pointwise


def is_quicker(other: Plan, plan: Plan, positions: int, records: int) -> bool:
    saved = positions * (plan.work - other.work) + _padding(plan, records)
    return _is_gain(saved - _padding(other, records), plan, positions)


def _is_gain(saved: float, plan: Plan, positions: int) -> bool:
    return saved > max(_NODE * (plan.size + _SMALLEST_PLAN), _LEAST_GAIN * positions * plan.work)


def _padding(plan: Plan, records: int) -> float:
    copying = _RECORD + _ARRAY * (len(plan.channels) + len(plan.outputs))
    return records * (copying + plan.gap * plan.work) if plan.gap else 0
