"""Which made-up records a theory can be run on: those in order of time, in which nothing overflows.

A claim is about those alone, so the others can neither break it nor stop a search.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Numbers
from rulelang.data.timeline import steps_back
from rulelang.engines import Engines, overflow
from rulelang.program import Group, Program
from rulelang.program.nodes import Gate
from rulelang.program.passes import extended
from rulelang.verify.records import Record, batch_of

_OVERFLOWS = "something overflows"


def unlimited(program: Program) -> Program:
    """The program in which a number that overflows stays at its limit, with no error."""
    if not overflow.limited(program):
        return program
    groups = (
        Group(way, tuple(replace(d, limit=None) for d in each)) for way, each in program.groups
    )
    return replace(program, groups=tuple(groups))


class Runnable:
    def __init__(self, program: Program) -> None:
        self._program, self._engines = program, None
        if limited := overflow.limited(program):
            anywhere = Gate(tuple(map(overflow.at_limit, limited)), "any")
            self._engines = Engines(extended(unlimited(program), {_OVERFLOWS: anywhere}))

    def refused(self, batch: Batch) -> NDArray[np.intp]:
        """The numbers of the records that cannot be run."""
        places = [np.zeros(0, np.int64)]
        if source := self._program.time:
            times = batch.columns[source.name]
            assert isinstance(times, Numbers)
            places += steps_back(batch, source), np.flatnonzero(~times.known)
        if self._engines:
            places.append(np.flatnonzero(self._engines.run(batch, [_OVERFLOWS])[_OVERFLOWS]))
        return np.unique(np.searchsorted(batch.offsets, np.concatenate(places), "right") - 1)

    def among(self, records: Sequence[Record]) -> list[Record]:
        if not records or not (self._engines or self._program.time):
            return list(records)
        refused = set(self.refused(batch_of(records, self._program.inputs)).tolist())
        return [record for number, record in enumerate(records) if number not in refused]
