"""Joins the pieces of records that came mixed with each other."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Symbols, offsets_of, ranges


def stable_order(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """The order that sorts numbers that are not negative, and keeps equal ones as they came."""
    # numpy sorts 16-bit keys by counting, in a tenth of the time.
    order = np.argsort(numbers.astype(np.uint16), kind="stable")
    for shift in range(16, int(numbers.max(initial=0)).bit_length(), 16):
        order = order[np.argsort((numbers[order] >> shift).astype(np.uint16), kind="stable")]
    return order


def rejoined(
    pieces: Batch, owners: NDArray[np.int64] | None = None
) -> tuple[Batch, NDArray[np.int64]]:
    """A record for each owner, of its pieces in their order; and where each position was.

    owners: for each piece, the number of its record, or -1 to leave it out. No number is skipped.
        By default the pieces with one name are one record.
    """
    if owners is None:
        owners = Symbols.of(pieces.names).codes.astype(np.int64)
    order = stable_order(owners + 1)[np.count_nonzero(owners < 0) :]
    firsts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    lengths, heads = pieces.lengths[order], order[firsts]
    index = ranges(pieces.offsets[order], lengths)
    return replace(
        pieces.regrouped(index, offsets_of(lengths)[np.append(firsts, len(order))]),
        headers=None if pieces.headers is None else pieces.headers[heads],
        earlier=None if pieces.earlier is None else pieces.earlier[heads],
        record_labels=None if pieces.record_labels is None else pieces.record_labels[heads],
    ), index
