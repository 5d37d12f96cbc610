"""What each kind of unit computes, and its gradient.

`values[u, t]` is unit u at position t of a flat batch. A unit is evaluated along whole records
at once. Only the links within a cycle go one position at a time, and since each step must wait for
the last, several pieces take turns. The arrays describe a `Circuit`.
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
EVERYWHERE = 1 << 60
SATURATED = 20.0
"""Beyond this a sigmoid is flat."""
SHEER = 1e18
"""A sigmoid with a greater slope is a step. Any other is never quite 0, which a huge term shows."""
TINY = 1e-9
"""The least divisor. A smaller one stands only where the quotient is missing."""
_TOGETHER = 16
"""How many pieces are worked on at once."""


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


def _joined(unit: Integers, direction: int, links: Integers, pieces: int) -> int:
    """How many of the pieces a unit can take as one: all, unless it must know where they end."""
    is_everywhere = unit[NEEDED_FROM] == 0 and unit[NEEDED_TO] >= EVERYWHERE
    count = pieces if is_everywhere and direction == 0 else 1
    for link in range(unit[FIRST_LINK], unit[END_LINK]):
        count = count if links[link, OFFSET] == 0 else 1
    return count


def _first(unit: Integers, direction: int, piece: Integers, stop: int) -> int:
    """The first position at which a unit is worked out, and not given or needless."""
    skipped = unit[NEEDED_FROM] if direction == 0 else piece[BEFORE] if direction > 0 else 0
    return min(piece[START] + skipped, stop)


def _last(unit: Integers, direction: int, piece: Integers, stop: int) -> int:
    end = stop - piece[AFTER] if direction < 0 else stop
    return max(min(piece[START] + unit[NEEDED_TO], stop) if direction == 0 else end, piece[START])


def _steps(piece: Integers, direction: int) -> int:
    """At how many positions of a piece a cycle is worked out."""
    return int(piece[STOP] - piece[START] - piece[BEFORE if direction > 0 else AFTER])


def _most_steps(pieces: Integers, low: int, high: int, direction: int) -> int:
    most = 0
    for r in range(low, high):
        most = max(most, _steps(pieces[r], direction))
    return most


def _position(piece: Integers, direction: int, left: int) -> int:
    """Where a cycle stands with so many steps left after this one."""
    return int(piece[STOP] - 1 - left if direction > 0 else piece[START] + left)


def _kind(unit: Integers, weights: Floats, slope: float) -> int:
    is_soft = slope > 0 and weights[unit[SLOT]] < SHEER
    return int(unit[KIND] if unit[KIND] != SIGMOID or is_soft else STEP)


def _apply(kind: int, gain: float, a: Floats, b: Floats, y: Floats, first: int, last: int) -> None:
    """A unit that is not a sum, on its operands a and b."""
    if kind == SIGMOID:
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


def _add(
    link: Integers,
    weight: float,
    y: Floats,
    first: int,
    last: int,
    start: int,
    stop: int,
    values: Floats,
    weights: Floats,
) -> None:
    """Add a link to its sum from `first` to `last`, in a piece from `start` to `stop`."""
    x, offset = values[link[SOURCE]], link[OFFSET]
    begin = min(max(first, start - offset), last)
    end = max(min(last, stop - offset), begin)
    for t in range(begin, end):
        y[t] += weight * x[t + offset]
    for k in range(last - first - (end - begin)):
        t = first + k if first + k < begin else first + k + end - begin
        y[t] += weight * weights[link[OUTSIDE]]


def _step(
    u: int,
    stage: Integers,
    left: int,
    low: int,
    high: int,
    values: Floats,
    pieces: Integers,
    units: Integers,
    links: Integers,
    factors: Floats,
    weights: Floats,
    slope: float,
) -> None:
    """A unit of a cycle, at one position of each piece. A sum has had its other links already."""
    unit, y, direction = units[u], values[u], stage[DIRECTION]
    if unit[KIND] == SUM:
        for link in range(unit[FIRST_LINK], unit[END_LINK]):
            if links[link, SOURCE] >= stage[START]:
                x, offset = values[links[link, SOURCE]], links[link, OFFSET]
                weight = factors[link] * weights[links[link, WEIGHT]]
                for r in range(low, high):
                    if left < _steps(pieces[r], direction):
                        t = _position(pieces[r], direction, left)
                        if t + offset >= pieces[r, START] and t + offset < pieces[r, STOP]:
                            y[t] += weight * x[t + offset]
                        else:
                            y[t] += weight * weights[links[link, OUTSIDE]]
    else:
        a, b = values[links[unit[FIRST_LINK], SOURCE]], values[links[unit[END_LINK] - 1, SOURCE]]
        kind, gain = _kind(unit, weights, slope), slope * weights[unit[SLOT]]
        for r in range(low, high):
            if left < _steps(pieces[r], direction):
                t = _position(pieces[r], direction, left)
                _apply(kind, gain, a, b, y, t, t + 1)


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
    for low in range(0, len(pieces), _TOGETHER):
        high = min(low + _TOGETHER, len(pieces))
        for s in range(len(stages)):
            stage, direction = stages[s], stages[s, DIRECTION]
            for u in range(stage[START], stage[STOP]):
                unit, y, count = (
                    units[u],
                    values[u],
                    _joined(units[u], direction, links, high - low),
                )
                for r in range(low, high, count):
                    start, stop = pieces[r, START], pieces[r + count - 1, STOP]
                    first = _first(unit, direction, pieces[r], stop)
                    last = _last(unit, direction, pieces[r], stop)
                    if unit[KIND] == SUM:
                        for t in range(first, last):
                            y[t] = 0
                        for link in range(unit[FIRST_LINK], unit[END_LINK]):
                            if direction == 0 or links[link, SOURCE] < stage[START]:
                                weight = factors[link] * weights[links[link, WEIGHT]]
                                _add(
                                    links[link],
                                    weight,
                                    y,
                                    first,
                                    last,
                                    start,
                                    stop,
                                    values,
                                    weights,
                                )
                    elif unit[KIND] == GATHER:
                        column, table = codes[unit[SLOT]], tables[u]
                        for t in range(first, last):
                            y[t] = weights[slots[table + column[t]]]
                    elif unit[KIND] == ENTRY:
                        x, table = values[links[unit[FIRST_LINK], SOURCE]], tables[u]
                        for t in range(first, last):
                            y[t] = weights[slots[table + _entry(x[t], unit[SLOT])]]
                    elif unit[KIND] != GIVEN and direction == 0:
                        a = values[links[unit[FIRST_LINK], SOURCE]]
                        b = values[links[unit[END_LINK] - 1, SOURCE]]
                        gain = slopes[u] * weights[unit[SLOT]]
                        _apply(_kind(unit, weights, slopes[u]), gain, a, b, y, first, last)
            most = _most_steps(pieces, low, high, direction) if direction != 0 else 0
            for k in range(most):
                for u in range(stage[START], stage[STOP]):
                    _step(
                        u, stage, most - 1 - k, low, high, values,
                        pieces, units, links, factors, weights, slopes[u],
                    )  # fmt: skip


def _apply_back(
    kind: int,
    gain: float,
    a: Floats,
    b: Floats,
    y: Floats,
    da: Floats,
    db: Floats,
    dy: Floats,
    first: int,
    last: int,
) -> float:
    """Adds to the operands' deltas, and gives the gradient of a sigmoid's gain."""
    total = 0.0
    if kind == SIGMOID:
        for t in range(first, last):
            change = dy[t] * y[t] * (1 - y[t])
            change = change if max(gain * a[t], -gain * a[t]) < SATURATED else 0.0
            da[t] += gain * change
            total += a[t] * change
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
    return total


def _step_back(
    u: int,
    stage: Integers,
    left: int,
    low: int,
    high: int,
    values: Floats,
    pieces: Integers,
    units: Integers,
    links: Integers,
    factors: Floats,
    weights: Floats,
    slope: float,
    deltas: Floats,
    gradient: Floats,
) -> None:
    """A sum only hands its delta back within its cycle. The rest is done along the whole piece."""
    unit, y, dy, direction = units[u], values[u], deltas[u], stage[DIRECTION]
    if unit[KIND] == SUM:
        for link in range(unit[FIRST_LINK], unit[END_LINK]):
            if links[link, SOURCE] >= stage[START]:
                dx, offset = deltas[links[link, SOURCE]], links[link, OFFSET]
                weight = factors[link] * weights[links[link, WEIGHT]]
                for r in range(low, high):
                    if left < _steps(pieces[r], direction):
                        t = _position(pieces[r], direction, left)
                        if t + offset >= pieces[r, START] and t + offset < pieces[r, STOP]:
                            dx[t + offset] += weight * dy[t]
    else:
        one, other = links[unit[FIRST_LINK], SOURCE], links[unit[END_LINK] - 1, SOURCE]
        a, b, da, db = values[one], values[other], deltas[one], deltas[other]
        kind, gain, total = unit[KIND], slope * weights[unit[SLOT]], 0.0
        for r in range(low, high):
            if left < _steps(pieces[r], direction):
                t = _position(pieces[r], direction, left)
                total += _apply_back(kind, gain, a, b, y, da, db, dy, t, t + 1)
        gradient[unit[SLOT]] += slope * total


def _add_back(
    link: Integers,
    factor: float,
    hands_back: bool,
    dy: Floats,
    first: int,
    last: int,
    start: int,
    stop: int,
    values: Floats,
    weights: Floats,
    deltas: Floats,
    gradient: Floats,
) -> None:
    x, dx, offset = values[link[SOURCE]], deltas[link[SOURCE]], link[OFFSET]
    begin = min(max(first, start - offset), last)
    end = max(min(last, stop - offset), begin)
    weight, inside, outside = factor * weights[link[WEIGHT]], 0.0, 0.0
    for t in range(begin, end):
        inside += dy[t] * x[t + offset]
    for t in range(begin, end if hands_back else begin):
        dx[t + offset] += weight * dy[t]
    for k in range(last - first - (end - begin)):
        outside += dy[first + k if first + k < begin else first + k + end - begin]
    gradient[link[WEIGHT]] += factor * (inside + outside * weights[link[OUTSIDE]])
    gradient[link[OUTSIDE]] += weight * outside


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
    for low in range(0, len(pieces), _TOGETHER):
        high = min(low + _TOGETHER, len(pieces))
        for later in range(len(stages)):
            stage = stages[len(stages) - 1 - later]
            direction = stage[DIRECTION]
            for left in range(_most_steps(pieces, low, high, direction) if direction != 0 else 0):
                for j in range(stage[STOP] - stage[START]):
                    u = stage[STOP] - 1 - j
                    _step_back(
                        u, stage, left, low, high, values, pieces,
                        units, links, factors, weights, slopes[u], deltas, gradient,
                    )  # fmt: skip
            for j in range(stage[STOP] - stage[START]):
                u = stage[STOP] - 1 - j
                unit, dy, count = (
                    units[u],
                    deltas[u],
                    _joined(units[u], direction, links, high - low),
                )
                for r in range(low, high if learns[u] != 0 or direction != 0 else low, count):
                    start, stop = pieces[r, START], pieces[r + count - 1, STOP]
                    first = _first(unit, direction, pieces[r], stop)
                    last = _last(unit, direction, pieces[r], stop)
                    if unit[KIND] == SUM:
                        for link in range(unit[FIRST_LINK], unit[END_LINK]):
                            source = links[link, SOURCE]
                            is_due = direction == 0 or source < stage[START]
                            _add_back(
                                links[link], factors[link], is_due, dy, first, last,
                                start, stop, values, weights, deltas, gradient,
                            )  # fmt: skip
                    elif unit[KIND] == GATHER:
                        column, table = codes[unit[SLOT]], tables[u]
                        for t in range(first, last):
                            gradient[slots[table + column[t]]] += dy[t]
                    elif unit[KIND] == ENTRY:
                        x, table = values[links[unit[FIRST_LINK], SOURCE]], tables[u]
                        for t in range(first, last):
                            gradient[slots[table + _entry(x[t], unit[SLOT])]] += dy[t]
                    elif unit[KIND] != GIVEN and direction == 0:
                        one = links[unit[FIRST_LINK], SOURCE]
                        other = links[unit[END_LINK] - 1, SOURCE]
                        gradient[unit[SLOT]] += slopes[u] * _apply_back(
                            unit[KIND], slopes[u] * weights[unit[SLOT]], values[one], values[other],
                            values[u], deltas[one], deltas[other], dy, first, last,
                        )  # fmt: skip
