"""The loops around the matrix products of the added layers. Each has its gradient beside it.

Rows are positions, with no gaps between records: `bounds[r]` says where row r's record starts
and stops, and a window reads nothing outside it.
"""

from __future__ import annotations

from rulelang.learning.network.units import sigmoid
from rulelang.runtime.translator import Floats, Integers, kernel

LINEAR, RELU, SIGMOID = range(3)
PADDING, UNKNOWN = 0, 1
"""The ids of what lies past the ends, and of a symbol that training saw too seldom."""
ROW, OFFSET, TABLE = range(3)
"""A tap is a row of values or of ids, how far on it is read, and for ids, its first table row."""
CLIP = 8.0
"""The most standard deviations by which a feature can stand out."""
NOISE = 4096
"""How many places a row's dropout mask can start at, in a pool of random masks."""


@kernel
def index_windows(
    ids: Integers, at: Integers, bounds: Integers, taps: Integers, out: Integers
) -> None:
    """For each row, the table row of each tap."""
    for r in range(len(at)):
        for k in range(len(taps)):
            t = at[r] + taps[k, OFFSET]
            out[r, k] = taps[k, TABLE] + PADDING
            if t >= bounds[r, 0] and t < bounds[r, 1]:
                out[r, k] = taps[k, TABLE] + ids[taps[k, ROW], t]


@kernel
def add_rows(table: Floats, index: Integers, out: Floats) -> None:
    """Add to each row of `out` the table rows that it indexes: a product with one-hot inputs."""
    for r in range(len(index)):
        for k in range(index.shape[1]):
            row = table[index[r, k]]
            for c in range(len(row)):
                out[r, c] += row[c]


@kernel
def add_to_rows(table: Floats, index: Integers, source: Floats) -> None:
    for r in range(len(index)):
        for k in range(index.shape[1]):
            row = table[index[r, k]]
            for c in range(len(row)):
                row[c] += source[r, c]


@kernel
def read_features(
    values: Floats, taps: Integers, norms: Floats, at: Integers, bounds: Integers, out: Floats
) -> None:
    """`out[f]` is the value of the circuit that tap f reads, centred and scaled."""
    for f in range(len(taps)):
        x, offset, centre, scale = values[taps[f, ROW]], taps[f, OFFSET], norms[0, f], norms[1, f]
        if offset == 0 and len(at) == len(x):
            for r in range(len(at)):
                out[f, r] = max(-CLIP, min(CLIP, (x[r] - centre) * scale))
        else:
            for r in range(len(at)):
                t = at[r] + offset
                out[f, r] = 0
                if t >= bounds[r, 0] and t < bounds[r, 1]:
                    out[f, r] = max(-CLIP, min(CLIP, (x[t] - centre) * scale))


@kernel
def unread_features(
    deltas: Floats, taps: Integers, norms: Floats, at: Integers, read: Floats, change: Floats
) -> None:
    """Only number inputs, which learn nothing, are read at an offset."""
    for f in range(len(taps)):
        dx, scale = deltas[taps[f, ROW]], norms[1, f]
        if taps[f, OFFSET] == 0 and len(at) == len(dx):
            for r in range(len(at)):
                dx[r] += scale * change[f, r] if max(read[f, r], -read[f, r]) < CLIP else 0.0
        elif taps[f, OFFSET] == 0:
            for r in range(len(at)):
                dx[at[r]] += scale * change[f, r] if max(read[f, r], -read[f, r]) < CLIP else 0.0


def _mask_start(row: int, seed: int) -> int:
    return ((row + seed) * 2654435761 >> 20) & (NOISE - 1)


@kernel
def read_vectors(
    x: Floats,
    offsets: Integers,
    norms: Floats,
    at: Integers,
    bounds: Integers,
    noise: Floats,
    seed: int,
    out: Floats,
) -> None:
    """`out[r, k]` is the outside vector `offsets[k]` on, centred and scaled, with dropout."""
    for r in range(len(at)):
        for k in range(len(offsets)):
            t, row, start = at[r] + offsets[k], out[r, k], _mask_start(r, seed + k)
            if t >= bounds[r, 0] and t < bounds[r, 1]:
                for c in range(len(row)):
                    scaled = (x[t, c] - norms[0, c]) * norms[1, c]
                    row[c] = max(-CLIP, min(CLIP, scaled)) * noise[start + c]
            else:
                for c in range(len(row)):
                    row[c] = 0


@kernel
def activate(z: Floats, bias: Floats, kind: int, noise: Floats, seed: int, out: Floats) -> None:
    """Add the activation of `z + bias`, with dropout, to `out`. Its derivative replaces z."""
    for r in range(len(z)):
        start = _mask_start(r, seed)
        if kind == RELU:
            for c in range(len(bias)):
                x = z[r, c] + bias[c]
                slope = noise[start + c] if x > 0 else 0.0
                out[r, c] += x * slope
                z[r, c] = slope
        elif kind == SIGMOID:
            for c in range(len(bias)):
                y = sigmoid(z[r, c] + bias[c])
                out[r, c] += y * noise[start + c]
                z[r, c] = y * (1 - y) * noise[start + c]
        else:
            for c in range(len(bias)):
                out[r, c] += (z[r, c] + bias[c]) * noise[start + c]
                z[r, c] = noise[start + c]


@kernel
def deactivate(slope: Floats, change: Floats, bias_gradient: Floats) -> None:
    """Turn the derivative that `activate` left into the gradient of z."""
    for r in range(len(slope)):
        for c in range(len(bias_gradient)):
            dz = slope[r, c] * change[r, c]
            slope[r, c] = dz
            bias_gradient[c] += dz


@kernel
def follow(average: Floats, weights: Floats, share: float) -> None:
    """Move a running average that share of the way to the weights."""
    for i in range(len(weights)):
        average[i] += share * (weights[i] - average[i])
