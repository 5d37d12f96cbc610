"""What each kind of unit computes, and its gradient.

`values[u, t]` is unit u at position t of a flat batch. A unit is evaluated along a whole record
at once; only the units of a cycle go one position at a time. The arrays describe a `Circuit`:

    units[u]    kind, first link, end of links, slot of the slope (or a GATHER's column), and the
                positions of a record, from and up to, at which the unit is needed
    links[l]    source unit, offset, slot of the weight, slot of the source's value past the ends
    stages[s]   first unit, end of units, direction
    pieces[r]   start and stop in the batch, then how many positions at each end hold given state
"""

from __future__ import annotations

from rulelang.runtime.translator import Floats, Integers, kernel

GIVEN, GATHER, SUM, SIGMOID, STEP, PRODUCT, MAXIMUM, RECIPROCAL = range(8)
SATURATED = 20.0
"""Beyond this a sigmoid is flat."""
TINY = 1e-9
"""The least divisor. A smaller one stands only where the quotient is missing."""


def sigmoid(x: float) -> float:
    """Made of products alone, so that it vectorizes, and is the same on every machine."""
    t = max(-SATURATED, min(SATURATED, -x)) * (1 / 64)
    e = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    e = e * e
    e = e * e
    e = e * e
    e = e * e
    e = e * e
    return 1 / (1 + e * e)


def _evaluate(
    unit: Integers,
    y: Floats,
    first: int,
    last: int,
    piece: Integers,
    values: Floats,
    links: Integers,
    factors: Floats,
    weights: Floats,
    slope: float,
) -> None:
    kind = unit[0]
    if kind == SUM:
        for t in range(first, last):
            y[t] = 0
        for link in range(unit[1], unit[2]):
            x, offset = values[links[link, 0]], links[link, 1]
            weight = factors[link] * weights[links[link, 2]]
            begin = min(max(first, piece[0] - offset), last)
            end = max(min(last, piece[1] - offset), begin)
            for t in range(begin, end):
                y[t] += weight * x[t + offset]
            for k in range(last - first - (end - begin)):
                t = first + k if first + k < begin else first + k + end - begin
                y[t] += weight * weights[links[link, 3]]
    else:
        a, b = values[links[unit[1], 0]], values[links[unit[2] - 1, 0]]
        if kind == SIGMOID and slope > 0:
            gain = slope * weights[unit[3]]
            for t in range(first, last):
                y[t] = sigmoid(gain * a[t])
        elif kind == PRODUCT:
            for t in range(first, last):
                y[t] = a[t] * b[t]
        elif kind == MAXIMUM:
            for t in range(first, last):
                y[t] = max(a[t], b[t])
        elif kind == RECIPROCAL:
            for t in range(first, last):
                y[t] = 1 / max(a[t], TINY)
        else:
            for t in range(first, last):
                y[t] = 1 if a[t] > 0 else 0


@kernel
def forward(
    values: Floats,
    pieces: Integers,
    codes: Integers,
    slots: Integers,
    tables: Integers,
    stages: Integers,
    units: Integers,
    links: Integers,
    factors: Floats,
    weights: Floats,
    slopes: Floats,
) -> None:
    """A GATHER's weight for a symbol is in slot `slots[tables[u] + code]`. Slope 0 is a step."""
    for r in range(len(pieces)):
        piece = pieces[r]
        start, stop = piece[0], piece[1]
        for s in range(len(stages)):
            direction = stages[s, 2]
            if direction == 0:
                for u in range(stages[s, 0], stages[s, 1]):
                    unit, y = units[u], values[u]
                    first, last = min(start + unit[4], stop), min(start + unit[5], stop)
                    if unit[0] == GATHER:
                        column, table = codes[unit[3]], tables[u]
                        for t in range(first, last):
                            y[t] = weights[slots[table + column[t]]]
                    elif unit[0] != GIVEN:
                        _evaluate(
                            unit, y, first, last, piece, values, links, factors, weights, slopes[u]
                        )
            else:
                for k in range(piece[2] if direction > 0 else piece[3], stop - start):
                    t = start + k if direction > 0 else stop - 1 - k
                    for u in range(stages[s, 0], stages[s, 1]):
                        unit, y = units[u], values[u]
                        _evaluate(
                            unit, y, t, t + 1, piece, values, links, factors, weights, slopes[u]
                        )


def _differentiate(
    unit: Integers,
    u: int,
    first: int,
    last: int,
    piece: Integers,
    values: Floats,
    deltas: Floats,
    links: Integers,
    factors: Floats,
    weights: Floats,
    gradient: Floats,
    slope: float,
) -> None:
    kind, y, dy = unit[0], values[u], deltas[u]
    if kind == SUM:
        for link in range(unit[1], unit[2]):
            x, dx, offset = values[links[link, 0]], deltas[links[link, 0]], links[link, 1]
            weight = factors[link] * weights[links[link, 2]]
            begin = min(max(first, piece[0] - offset), last)
            end = max(min(last, piece[1] - offset), begin)
            inside, outside = 0.0, 0.0
            for t in range(begin, end):
                inside += dy[t] * x[t + offset]
                dx[t + offset] += weight * dy[t]
            for k in range(last - first - (end - begin)):
                outside += dy[first + k if first + k < begin else first + k + end - begin]
            gradient[links[link, 2]] += factors[link] * (inside + outside * weights[links[link, 3]])
            gradient[links[link, 3]] += weight * outside
    else:
        a, b = values[links[unit[1], 0]], values[links[unit[2] - 1, 0]]
        da, db = deltas[links[unit[1], 0]], deltas[links[unit[2] - 1, 0]]
        if kind == SIGMOID:
            gain, total = slope * weights[unit[3]], 0.0
            for t in range(first, last):
                change = dy[t] * y[t] * (1 - y[t])
                change = change if max(gain * a[t], -gain * a[t]) < SATURATED else 0.0
                da[t] += gain * change
                total += a[t] * change
            gradient[unit[3]] += slope * total
        elif kind == PRODUCT:
            for t in range(first, last):
                da[t] += dy[t] * b[t]
                db[t] += dy[t] * a[t]
        elif kind == MAXIMUM:
            for t in range(first, last):
                share = dy[t] if a[t] >= b[t] else 0.0
                da[t] += share
                db[t] += dy[t] - share
        elif kind == RECIPROCAL:
            for t in range(first, last):
                da[t] -= dy[t] * y[t] * y[t] if a[t] > TINY else 0.0


@kernel
def backward(
    values: Floats,
    pieces: Integers,
    codes: Integers,
    slots: Integers,
    tables: Integers,
    stages: Integers,
    units: Integers,
    links: Integers,
    factors: Floats,
    weights: Floats,
    slopes: Floats,
    learns: Integers,
    deltas: Floats,
    gradient: Floats,
) -> None:
    """Carry `deltas` back through time, through the units that `learns` marks, into `gradient`."""
    for r in range(len(pieces)):
        piece = pieces[r]
        start, stop = piece[0], piece[1]
        for later in range(len(stages)):
            stage = stages[len(stages) - 1 - later]
            if stage[2] == 0:
                for j in range(stage[1] - stage[0]):
                    u = stage[1] - 1 - j
                    unit = units[u]
                    first, last = min(start + unit[4], stop), min(start + unit[5], stop)
                    if learns[u] != 0 and unit[0] == GATHER:
                        column, table, dy = codes[unit[3]], tables[u], deltas[u]
                        for t in range(first, last):
                            gradient[slots[table + column[t]]] += dy[t]
                    elif learns[u] != 0 and unit[0] != GIVEN:
                        _differentiate(
                            unit, u, first, last, piece, values, deltas,
                            links, factors, weights, gradient, slopes[u],
                        )  # fmt: skip
            else:
                for k in range(stop - start - (piece[2] if stage[2] > 0 else piece[3])):
                    t = stop - 1 - k if stage[2] > 0 else start + k
                    for j in range(stage[1] - stage[0]):
                        u = stage[1] - 1 - j
                        _differentiate(
                            units[u], u, t, t + 1, piece, values, deltas,
                            links, factors, weights, gradient, slopes[u],
                        )  # fmt: skip
