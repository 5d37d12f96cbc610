"""A bound batch's records along their time input: their order, and their gaps."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Numbers
from rulelang.data.interleaving import stable_order
from rulelang.errors import DataError
from rulelang.program import Input, Program

Order = NDArray[np.int64] | None
"""The positions of a batch in another order, or None for the one that they have."""


def times_of(batch: Batch, source: Input) -> NDArray[np.int64]:
    """In microseconds."""
    column = batch.columns[source.name]
    assert isinstance(column, Numbers)
    return column.units


def steps_back(batch: Batch, source: Input) -> NDArray[np.int64]:
    """The positions whose time is earlier than that of the one before, in the same record."""
    times = times_of(batch, source)
    found = np.flatnonzero(times[1:] < times[:-1]) + 1
    return found.compress(batch.offsets[np.searchsorted(batch.offsets, found)] != found)


def time_order(batch: Batch, source: Input | None) -> Order:
    """Each record's positions by their times. Equal times keep their order."""
    if source is None or not len(steps_back(batch, source)):
        return None
    order = np.argsort(times_of(batch, source), kind="stable")
    if len(batch) > 1:
        order = order[stable_order(np.arange(len(batch)).repeat(batch.lengths)[order])]
    return order


def reordered(batch: Batch, order: Order) -> Batch:
    """The batch with the positions of each record in that order."""
    return batch if order is None else batch._select(slice(None), order, batch.offsets)


def in_time_order(batch: Batch, program: Program) -> Batch:
    return reordered(batch, time_order(batch, program.time))


def restored(rows: NDArray[Any], order: Order) -> NDArray[Any]:
    """Rows that are in that order, put back in the batch's own."""
    if order is None:
        return rows
    found = np.empty_like(rows)
    found[order] = rows
    return found


def cut_at_gaps(batch: Batch, source: Input | None) -> Batch:
    """Records that are in time order, with one more for each gap. They keep only their columns."""
    if source is None or source.gap is None:
        return batch
    if not len(gaps := np.flatnonzero(np.diff(times_of(batch, source)) > source.gap) + 1):
        return batch
    offsets = np.union1d(batch.offsets, gaps)
    return Batch(offsets, batch.columns, source=batch.source, bound_to=batch.bound_to)


def refuse_going_back(batch: Batch, source: Input, latest: int | None = None) -> None:
    """For records that come in pieces. `latest` is the time before the first, if there was one."""
    found, times = steps_back(batch, source), times_of(batch, source)
    if latest is not None and batch.offsets[1] and times[0] < latest:
        found = np.zeros(1, np.int64)
    if len(found):
        raise DataError(going_back(f"{batch.place(int(found[0]))}: `{source.name}`"))


def going_back(cell: str) -> str:
    return (
        f"{cell} is earlier than the time before it, and rows that come one by one cannot be "
        "sorted: send them in order of time, or give them all at once, in a file or a frame"
    )
