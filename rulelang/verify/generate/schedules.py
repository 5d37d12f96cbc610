"""Drawing the times of a record, with steps that meet the theory's own durations."""

from __future__ import annotations

from functools import lru_cache
from itertools import accumulate
from random import Random

from rulelang.program import Program, limits
from rulelang.program.nodes import Const
from rulelang.program.walk import walk
from rulelang.verify.records import Cell, number_of

_SECOND = 10**limits.TIME_PLACES
_HOUR = 3_600 * _SECOND
_LONGEST = 10**7 * _SECOND


@lru_cache(maxsize=8)
def _durations(program: Program) -> list[int]:
    """Each window's, the gap, and any number that stands in a rule with a `for` or the time."""
    assert program.time
    name, found = program.time.name, {_SECOND, program.time.gap or _SECOND}
    found.update(each.length for each in program.windows if each.clock[0])
    timed = {d.name for d in program.definitions.values() if d.role == "memory"}
    for each in program.definitions.values():
        reads = (getattr(leaf, "input", "") == name for leaf in each.leaves)
        if any(reads) or any(ref.name in timed for ref in each.refs):
            written = (node for node in walk(each.body) if isinstance(node, Const) and node.span)
            found.update(int(abs(node.value) * _SECOND) for node in written)
    return sorted(each for each in found if 0 < each <= _LONGEST)


def drawn_times(program: Program, random: Random, length: int) -> list[Cell]:
    """Mostly a steady share of one duration, with some ties, near misses and long steps."""
    durations = _durations(program)
    duration = random.choice(durations)
    usual, disorder = (
        duration // random.choice([1, 1, 2, 3, 5, 10, max(length, 1)]),
        random.choice([0, 0.2, 0.6]),
    )

    def step() -> int:
        odd = [0, duration - 1, duration + 1, 2 * duration, random.choice(durations)]
        return random.choice(odd) if random.random() < disorder else usual

    start = random.choice([0, random.randrange(7 * 24) * _HOUR])
    times = accumulate((step() for _ in range(length - 1)), initial=start)
    return [number_of(each, limits.TIME_PLACES) for each in times]
