"""Copies many ranges of bytes into one run."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_WORTH_COMPILING = 10_000
"""With so many ranges to read, the engine will most likely load the compiler anyway."""
_copied = 0


def gather(
    data: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of all the ranges, and the offsets that part them."""
    global _copied
    _copied += max(len(starts) - 20, 0)  # a call of the compiled loop costs as much as these
    data, lengths = np.ascontiguousarray(data), ends - starts
    if _copied > _WORTH_COMPILING and len(starts) > 20:
        from rulelang import copying

        return copying.join(len(starts), ("cells",), *copying.cells(data, starts, lengths))
    pieces = map(data.data.__getitem__, map(slice, starts.tolist(), ends.tolist()))
    return np.frombuffer(bytearray().join(pieces), np.uint8), np.append(0, np.cumsum(lengths))
