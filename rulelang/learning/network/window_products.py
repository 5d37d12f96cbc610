"""The product of a layer's weights with a window of rows, and the gradient of those weights.

`weights[k]` is the matrix for the row `offsets[k]` on, and a window reads zeros outside the
`bounds` of its row's record.

BLAS needs each window copied out, and may not know the processor's widest vectors. So with AVX2 or
AVX-512 a kernel reads the rows where they lie, and keeps a tile of sums in registers. It adds each
sum up in one order, wherever its row stands. Other processors, and other sizes, go to BLAS.
"""

from __future__ import annotations

import numpy as np

from rulelang.runtime.llvm import processor
from rulelang.runtime.translator import Fixed, Floats, Integers, kernel, unrolled

_ROWS = 6
"""The rows of a tile. Two vectors to a row fill AVX2's registers, and four fill AVX-512's."""
_BLOCK = 64
"""The rows that a gradient is summed over while they are in the nearest cache."""
_WIDEST = 256
"""Past this many units, BLAS makes better use of the cache."""
_ZEROS = np.zeros(_WIDEST, np.float32)


def convolve(
    x: Floats, weights: Floats, offsets: Integers, bounds: Integers, out: Floats, adds: bool = False
) -> None:
    """Put the product in `out`, or add it to what is there."""
    if lanes := _lanes(x, out):
        _convolve(x, weights, offsets, bounds, _ZEROS, Fixed(lanes), adds, out)
    elif adds:
        out += _unfolded(x, offsets, bounds) @ weights.reshape(-1, out.shape[1])
    else:
        np.matmul(_unfolded(x, offsets, bounds), weights.reshape(-1, out.shape[1]), out=out)


def add_gradient(
    x: Floats, change: Floats, offsets: Integers, bounds: Integers, gradient: Floats
) -> None:
    """Add to the `gradient` of the weights, given the `change` that is that of their product."""
    if lanes := _lanes(x, change):
        _add_gradient(x, change, offsets, bounds, Fixed(lanes), gradient)
    else:
        gradient += (_unfolded(x, offsets, bounds).T @ change).reshape(gradient.shape)


def _lanes(x: Floats, out: Floats) -> int:
    """The columns of a tile, or 0 if the product is for BLAS."""
    if x.dtype != np.float32 or not _ROWS <= x.shape[1] <= _WIDEST or out.shape[1] > _WIDEST:
        return 0
    choices = {64: (64, 32, 16), 32: (16,)}.get(processor().shuffle, ())
    return next((lanes for lanes in choices if out.shape[1] % lanes == 0), 0)


def _row(x: Floats, r: int, offset: int, bounds: Integers, zeros: Floats) -> Floats:
    t = r + offset
    return x[t] if t >= bounds[r, 0] and t < bounds[r, 1] else zeros


@kernel
def _convolve(
    x: Floats,
    weights: Floats,
    offsets: Integers,
    bounds: Integers,
    zeros: Floats,
    lanes: Fixed,
    adds: int,
    out: Floats,
) -> None:
    last = len(x) - 1
    for c in range(0, out.shape[1], lanes):
        for r in range(0, len(x), _ROWS):
            sums = [zeros[c : c + lanes] for i in range(_ROWS)]
            for k in range(len(offsets)):
                rows = [_row(x, min(r + i, last), offsets[k], bounds, zeros) for i in range(_ROWS)]
                for j in range(x.shape[1]):
                    column = weights[k, j, c : c + lanes]
                    for i in unrolled(_ROWS):
                        sums[i] = sums[i] + rows[i][j] * column
            for i in unrolled(_ROWS):
                if r + i <= last:
                    before = out[r + i] if adds != 0 else zeros
                    out[r + i, c : c + lanes] = before[c : c + lanes] + sums[i]


@kernel
def _add_gradient(
    x: Floats, change: Floats, offsets: Integers, bounds: Integers, lanes: Fixed, gradient: Floats
) -> None:
    for first in range(0, len(x), _BLOCK):
        for k in range(len(offsets)):
            for c in range(0, change.shape[1], lanes):
                for wanted in range(0, x.shape[1], _ROWS):
                    j = min(wanted, x.shape[1] - _ROWS)  # The last tile overlaps the one before.
                    sums = [gradient[k, j + i, c : c + lanes] for i in range(_ROWS)]
                    for r in range(first, min(first + _BLOCK, len(x))):
                        t = r + offsets[k]
                        if t >= bounds[r, 0] and t < bounds[r, 1]:
                            row = change[r, c : c + lanes]
                            for i in unrolled(_ROWS):
                                sums[i] = sums[i] + x[t, j + i] * row
                    for i in unrolled(_ROWS):
                        if j + i >= wanted:
                            gradient[k, j + i, c : c + lanes] = sums[i]


def _unfolded(x: Floats, offsets: Integers, bounds: Integers) -> Floats:
    """Each row's window as one row."""
    out = np.empty((len(x), len(offsets), x.shape[1]), x.dtype)
    _unfold(x, offsets, bounds, np.zeros(x.shape[1], x.dtype), out)
    return out.reshape(len(x), -1)


@kernel
def _unfold(x: Floats, offsets: Integers, bounds: Integers, zeros: Floats, out: Floats) -> None:
    for r in range(len(x)):
        for k in range(len(offsets)):
            row = _row(x, r, offsets[k], bounds, zeros)
            for c in range(len(row)):
                out[r, k, c] = row[c]
