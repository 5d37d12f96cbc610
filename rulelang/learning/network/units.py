"""What each kind of unit computes, and its gradient.

`values[u, t]` is unit u at position t of a flat batch. A unit is evaluated along a whole record
at once; only the units of a cycle go one position at a time. The arrays describe a `Circuit`.
"""

from __future__ import annotations

from rulelang.runtime.translator import Floats, Integers, kernel

GIVEN, GATHER, SUM, SIGMOID, STEP, PRODUCT, MAXIMUM, RECIPROCAL, ENTRY = range(9)
KIND, FIRST_LINK, END_LINK, SLOT, NEEDED_FROM, NEEDED_TO = range(6)
"""The columns of `units`. SLOT holds a SIGMOID's slope; for a GATHER it numbers the input, and for
an ENTRY the last entry. The last two are the positions of a record at which the unit is needed."""
SOURCE, OFFSET, WEIGHT, OUTSIDE = range(4)
"""The columns of `links`: a unit, how far on it is read, and the slots of the link's weight and of
the unit's value past the ends."""
START, STOP, DIRECTION = range(3)
"""The columns of `stages`, each a run of units. A cycle has a direction: 1 or -1."""
BEFORE, AFTER = 2, 3
"""`pieces` have a START and STOP in the batch, and this many positions with given state."""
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


def _entry(number: float, last: int) -> int:
    """The entry that an ENTRY's operand numbers, or else the last."""
    return int(number if number >= 0 and number < last else last)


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
    kind = unit[KIND]
    if kind == SUM:
        for t in range(first, last):
            y[t] = 0
        for link in range(unit[FIRST_LINK], unit[END_LINK]):
            x, offset = values[links[link, SOURCE]], links[link, OFFSET]
            weight = factors[link] * weights[links[link, WEIGHT]]
            begin = min(max(first, piece[START] - offset), last)
            end = max(min(last, piece[STOP] - offset), begin)
            for t in range(begin, end):
                y[t] += weight * x[t + offset]
            for k in range(last - first - (end - begin)):
                t = first + k if first + k < begin else first + k + end - begin
                y[t] += weight * weights[links[link, OUTSIDE]]
    else:
        a, b = values[links[unit[FIRST_LINK], SOURCE]], values[links[unit[END_LINK] - 1, SOURCE]]
        if kind == SIGMOID and slope > 0:
            gain = slope * weights[unit[SLOT]]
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
        start, stop = piece[START], piece[STOP]
        for s in range(len(stages)):
            direction = stages[s, DIRECTION]
            if direction == 0:
                for u in range(stages[s, START], stages[s, STOP]):
                    unit, y = units[u], values[u]
                    first, last = (
                        min(start + unit[NEEDED_FROM], stop),
                        min(start + unit[NEEDED_TO], stop),
                    )
                    if unit[KIND] == GATHER:
                        column, table = codes[unit[SLOT]], tables[u]
                        for t in range(first, last):
                            y[t] = weights[slots[table + column[t]]]
                    elif unit[KIND] == ENTRY:
                        x, table = values[links[unit[FIRST_LINK], SOURCE]], tables[u]
                        for t in range(first, last):
                            y[t] = weights[slots[table + _entry(x[t], unit[SLOT])]]
                    elif unit[KIND] != GIVEN:
                        _evaluate(
                            unit, y, first, last, piece, values, links, factors, weights, slopes[u]
                        )
            else:
                for k in range(piece[BEFORE] if direction > 0 else piece[AFTER], stop - start):
                    t = start + k if direction > 0 else stop - 1 - k
                    for u in range(stages[s, START], stages[s, STOP]):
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
    kind, y, dy = unit[KIND], values[u], deltas[u]
    if kind == SUM:
        for link in range(unit[FIRST_LINK], unit[END_LINK]):
            x, dx, offset = (
                values[links[link, SOURCE]],
                deltas[links[link, SOURCE]],
                links[link, OFFSET],
            )
            weight = factors[link] * weights[links[link, WEIGHT]]
            begin = min(max(first, piece[START] - offset), last)
            end = max(min(last, piece[STOP] - offset), begin)
            inside, outside = 0.0, 0.0
            for t in range(begin, end):
                inside += dy[t] * x[t + offset]
                dx[t + offset] += weight * dy[t]
            for k in range(last - first - (end - begin)):
                outside += dy[first + k if first + k < begin else first + k + end - begin]
            gradient[links[link, WEIGHT]] += factors[link] * (
                inside + outside * weights[links[link, OUTSIDE]]
            )
            gradient[links[link, OUTSIDE]] += weight * outside
    else:
        one, other = links[unit[FIRST_LINK], SOURCE], links[unit[END_LINK] - 1, SOURCE]
        a, b, da, db = values[one], values[other], deltas[one], deltas[other]
        if kind == SIGMOID:
            gain, total = slope * weights[unit[SLOT]], 0.0
            for t in range(first, last):
                change = dy[t] * y[t] * (1 - y[t])
                change = change if max(gain * a[t], -gain * a[t]) < SATURATED else 0.0
                da[t] += gain * change
                total += a[t] * change
            gradient[unit[SLOT]] += slope * total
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
        start, stop = piece[START], piece[STOP]
        for later in range(len(stages)):
            stage = stages[len(stages) - 1 - later]
            if stage[DIRECTION] == 0:
                for j in range(stage[STOP] - stage[START]):
                    u = stage[STOP] - 1 - j
                    unit = units[u]
                    first, last = (
                        min(start + unit[NEEDED_FROM], stop),
                        min(start + unit[NEEDED_TO], stop),
                    )
                    if learns[u] != 0 and unit[KIND] == GATHER:
                        column, table, dy = codes[unit[SLOT]], tables[u], deltas[u]
                        for t in range(first, last):
                            gradient[slots[table + column[t]]] += dy[t]
                    elif learns[u] != 0 and unit[KIND] == ENTRY:
                        x, table, dy = values[links[unit[FIRST_LINK], SOURCE]], tables[u], deltas[u]
                        for t in range(first, last):
                            gradient[slots[table + _entry(x[t], unit[SLOT])]] += dy[t]
                    elif learns[u] != 0 and unit[KIND] != GIVEN:
                        _differentiate(
                            unit, u, first, last, piece, values, deltas,
                            links, factors, weights, gradient, slopes[u],
                        )  # fmt: skip
            else:
                for k in range(
                    stop - start - (piece[BEFORE] if stage[DIRECTION] > 0 else piece[AFTER])
                ):
                    t = stop - 1 - k if stage[DIRECTION] > 0 else start + k
                    for j in range(stage[STOP] - stage[START]):
                        u = stage[STOP] - 1 - j
                        _differentiate(
                            units[u], u, t, t + 1, piece, values, deltas,
                            links, factors, weights, gradient, slopes[u],
                        )  # fmt: skip
