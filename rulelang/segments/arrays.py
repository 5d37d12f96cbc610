"""Working on many rows at once: in pieces of bounded size, and each distinct row once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import offsets_of

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]

CELLS = 1 << 20
"""How many numbers a working array holds."""
_MIX = np.uint64(0x9E3779B97F4A7C15)


def pieces(sizes: Ints, most: int) -> Iterator[slice]:
    """Consecutive slices whose sizes add up to at most `most`, or that hold one thing."""
    offsets, start = offsets_of(sizes), 0
    while start < len(sizes):
        stop = max(int(np.searchsorted(offsets, offsets[start] + most, "right")) - 1, start + 1)
        yield slice(start, stop)
        start = stop


def blocks(rows: int, width: int) -> Iterable[slice]:
    """Slices of a matrix's rows that each fit a working array."""
    step = max(CELLS // 16 // max(width, 1), 64)
    return (slice(start, start + step) for start in range(0, rows, step))


def hashed(rows: NDArray[Any]) -> NDArray[np.uint64]:
    """A 64-bit hash of each row of 64-bit numbers."""
    odd = np.cumprod(np.full(rows.shape[1], _MIX))
    cells = (np.ascontiguousarray(rows).view(np.uint64) + odd) * _MIX
    cells ^= cells >> np.uint64(32)
    cells *= _MIX
    cells ^= cells >> np.uint64(29)
    return np.asarray(cells @ odd, np.uint64)


def distinct(keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """Where each distinct key first stands, and which of them every key is."""
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return first, which
