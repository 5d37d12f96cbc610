"""Sharing a stream between threads, with the answers that one thread would give.

A share may start inside a record. Its thread then runs a few tiles before the seam, and keeps no
output of those. All that one tile hands to the next is its margins, so if the thread arrives at the
seam with the margins that the share before ends with, its guess was right. A theory with no state
always does, and so does state that soon forgets. If not, the share is run again from the true ones.
"""

from __future__ import annotations

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.engines.native.plan import Plan
from rulelang.engines.native.scratch import ScratchLayout

WARM_UP = 1 << 14
"""The positions that state is given to forget how it started."""


class GappedRecords:
    """Records with a gap after each."""

    def __init__(self, offsets: NDArray[np.int64], gap: int) -> None:
        self._offsets, self._gap, self.records = offsets, gap, len(offsets) - 1
        self.end = self.start(self.records)

    def start(self, record: int) -> int:
        return int(self._offsets[record]) + record * self._gap

    def record(self, place: int) -> int:
        return place and bisect_right(range(self.records + 1), place, key=self.start) - 1

    def position(self, place: int) -> int:
        """How many of the batch's positions come before a place."""
        if place == self.end:
            return int(self._offsets[-1])
        record = self.record(place)
        return min(place - record * self._gap, int(self._offsets[record + 1]))


class Share(NamedTuple):
    """Places in the stream. The run starts at `lead`, which is a guess if it is inside a record."""

    lead: int
    begin: int
    end: int
    is_guess: bool = False


def shares(stream: GappedRecords, plan: Plan, layout: ScratchLayout, threads: int) -> list[Share]:
    room, ideal = layout.room, [stream.end * n // threads for n in range(threads)]
    if plan.halo is None or plan.is_guess:
        cuts = {stream.start(stream.record(place)) for place in ideal}
        return [Share(begin, begin, end) for begin, end in pairwise(sorted({*cuts, stream.end}))]
    found, reach = [], WARM_UP + sum(buffer.back for buffer in plan.buffers.values())
    for begin, end in pairwise(sorted({*(place // room * room for place in ideal), stream.end})):
        start = stream.start(stream.record(begin))
        is_guess = begin - start > max(reach, (end - begin) // 32)
        lead = (begin - reach if is_guess else start) // room * room
        found.append(Share(lead, begin, end, is_guess))
    return found
