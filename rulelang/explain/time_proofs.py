"""What an explanation says of `within`, `for` and `last`."""

from __future__ import annotations

from fractions import Fraction
from math import ceil
from typing import NamedTuple

import numpy as np

from rulelang.data.timeline import times_of
from rulelang.errors import counted
from rulelang.explain import wording
from rulelang.explain.facts import Facts
from rulelang.explain.state import streak
from rulelang.program import limits
from rulelang.syntax.durations import SECONDS


class Looked(NamedTuple):
    """A remark, and the positions that it is about."""

    remark: str
    positions: range


def _time(facts: Facts, at: int) -> Fraction:
    source = facts.mapped.program.time
    assert source
    return Fraction(int(times_of(facts.batch, source)[at]), 10**limits.TIME_PLACES)


def duration(seconds: Fraction) -> str:
    """In the largest unit of which it is a whole number."""
    units = (unit for unit in ("d", "h", "min") if seconds and not seconds % int(SECONDS[unit]))
    unit = next(units, "s")
    return f"{wording.number(seconds / int(SECONDS[unit]))}{unit}"


def covered(facts: Facts, at: int, seconds: Fraction) -> Looked:
    source, start = facts.mapped.program.time, facts.stretch(at).start
    assert source
    times = times_of(facts.batch, source)[start : at + 1]
    length = ceil(min(seconds, limits.DURATION) * 10**limits.TIME_PLACES)
    first = start + int(np.searchsorted(times, times[-1] - length, "right"))
    remark = f"it covers {counted(at + 1 - first, 'row')}, {wording.between(first, at + 1)}"
    return Looked(remark, range(first, at + 1))


def held(facts: Facts, at: int, name: str, text: str) -> Looked:
    """For how long a definition has held. The position before that is included, if there is one."""
    start = facts.stretch(at).start
    if not (count := streak(facts.results[name][start : at + 1][::-1], True)):
        return Looked(f"{text} does not hold here", range(at, at + 1))
    first = at + 1 - count
    passed = duration(_time(facts, at) - _time(facts, first))
    return Looked(
        f"{text} has held since {first + 1}, for {passed}", range(max(first - 1, start), at + 1)
    )


def latest(facts: Facts, at: int, name: str, text: str) -> Looked:
    """The last position at which a definition held."""
    start = facts.stretch(at).start
    found = at - streak(facts.results[name][start : at + 1][::-1], False)
    if found < start:
        return Looked(f"{text} has had no value so far", range(0))
    remark = f"{text} last had a value at {found + 1}"
    if facts.mapped.program.time and found < at:
        remark += f", {duration(_time(facts, at) - _time(facts, found))} before"
    return Looked(remark, range(found, found + 1))
