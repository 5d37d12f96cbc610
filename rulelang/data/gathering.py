"""Copies many ranges of bytes into one run."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rulelang.runtime.byte_loops import copying


def gather(
    data: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of all the ranges, and the offsets that part them."""
    data, lengths = np.ascontiguousarray(data), ends - starts
    if copying.pays(len(starts), ("cells",)):
        return copying.join(len(starts), ("cells",), *copying.cells(data, starts, lengths))
    pieces = map(data.data.__getitem__, map(slice, starts.tolist(), ends.tolist()))
    return np.frombuffer(bytearray().join(pieces), np.uint8), np.append(0, np.cumsum(lengths))
