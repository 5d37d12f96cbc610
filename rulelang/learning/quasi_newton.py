"""L-BFGS, started at each step from the function's own guess at its curvature.

The numbers of a long stretch matter thousands of times more than those of a single position, and
move together. Plain L-BFGS would spend hundreds of passes over the data in finding that out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulelang.runtime.translator import Floats

_REMEMBERED = 12
_SHORTEST_STEP = 1e-4
_LEAST_SHARE = 0.01
"""Whatever `gain` is asked for, it is worth going on while steps gain this share of the value."""


class Slope(NamedTuple):
    """A function at one point."""

    value: float
    gradient: Floats
    solve: Callable[[Floats], Floats]
    """Divides a vector by a positive matrix that is roughly the second derivative."""


def minimum(function: Callable[[Floats], Slope], point: Floats, steps: int, gain: float) -> Floats:
    """The lowest point found in so many steps. It stops once three together `gain` less."""
    here, memory, values = function(point), list[tuple[Floats, Floats]](), []
    for _ in range(steps):
        values.append(here.value)
        if len(values) > 3 and values[-4] - here.value < min(gain, 0.5 + here.value * _LEAST_SHARE):
            break
        direction, length = -_divided(here, memory), 1.0
        fall = float(here.gradient @ direction)
        while (
            not (there := function(point + length * direction)).value
            <= here.value + fall * length / 1e4
        ):
            bend = (there.value - here.value - fall * length) / length**2
            length = float(np.clip(np.nan_to_num(-fall / (2 * bend)), length / 10, length / 2))
            if length < _SHORTEST_STEP:
                return point
        moved, turned = length * direction, there.gradient - here.gradient
        if moved @ turned > 0:
            memory = [*memory[1 - _REMEMBERED :], (moved, turned)]
        point, here = point + moved, there
    return point


def _divided(here: Slope, memory: list[tuple[Floats, Floats]]) -> Floats:
    """The gradient over the second derivative, as the remembered steps have shown it to be."""
    vector, shares = here.gradient, []
    for moved, turned in reversed(memory):
        shares.append(moved @ vector / (moved @ turned))
        vector = vector - shares[-1] * turned
    vector = here.solve(vector)
    for moved, turned in memory[-1:]:
        vector = vector * (moved @ turned / (turned @ here.solve(turned)))
    for moved, turned in memory:
        vector = vector + (shares.pop() - turned @ vector / (moved @ turned)) * moved
    return vector
