"""How much of a record a stream must keep, and how much of that still counts after a gap.

A stream keeps only rows: their inputs, and the definitions in `Program.remembered`. So its state is
plain arrays, the same for either engine.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Numbers
from rulelang.data.timeline import times_of
from rulelang.engines.contract import Past
from rulelang.program import Input, Program


def rows_to_keep(
    program: Program, batch: Batch, values: Mapping[str, NDArray[Any]], ends: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each record, how many of the positions before its index in `ends` later ones may read.

    They are `Program.lookback`, or those that a window in time covers if they are more. `values`
    has the remembered definitions at the batch's positions.
    """
    starts = batch.offsets[:-1]
    firsts = np.maximum(ends - program.lookback, starts)
    longest: dict[tuple[bool, str], int] = {}
    for window in program.windows:
        key = window.clock
        longest[key] = max(longest.get(key, 0), window.length)
    for (is_input, name), length in longest.items() if batch.positions else ():
        cells = batch.columns[name] if is_input else values[name]
        readings: Any = cells.units if isinstance(cells, Numbers) else cells
        firsts = np.minimum(firsts, _first_above(readings, starts, ends, length))
    return ends - firsts


def _first_above(
    readings: NDArray[Any], starts: NDArray[np.int64], ends: NDArray[np.int64], length: int
) -> NDArray[np.int64]:
    """In each rising stretch, the first reading above its last less the length, by bisection."""
    low, high = starts, np.maximum(ends - 1, starts)
    bounds = readings.take(high, mode="clip") - length
    for _ in range(int((high - low).max()).bit_length()):
        middle = (low + high) // 2
        is_above = readings.take(middle, mode="clip") > bounds
        low = np.where(is_above, low, np.minimum(middle + 1, high))
        high = np.where(is_above, middle, high)
    return low


def since_gap(past: Past | None, batch: Batch, source: Input) -> Past | None:
    """What of the past lies after its last gap; nothing, if the batch starts with one."""
    if past is None or source.gap is None or not past.length or not batch.offsets[1:2].any():
        return past
    column = past.columns[source.name]
    assert isinstance(column, Numbers)
    steps = np.diff(column.units, append=times_of(batch, source)[0])
    if not len(gaps := np.flatnonzero(steps > source.gap)):
        return past
    if (start := int(gaps[-1]) + 1) == past.length:
        return None
    return Past(
        past.length - start,
        {name: each[start:] for name, each in past.columns.items()},
        {name: each[start:] for name, each in past.values.items()},
    )
