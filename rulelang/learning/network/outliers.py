"""Keeping values that mean nothing out of the statistics that training starts from.

In `late :- time - time@-1 > 30.` the circuit reads `time@-1` as 0 at a record's start, where a
guard makes the rule false. With timestamps the difference is a billion there and about 30
elsewhere, so a slope that is set from its spread would leave the comparison flat wherever it
counts. One gap of a year among those of seconds would do the same.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rulelang.learning.network.circuit import Circuit
from rulelang.learning.network.units import FIRST_LINK, KIND, SIGMOID, SOURCE, START, STEP, STOP
from rulelang.runtime.translator import Floats, Integers

_SWAMPED = 10
"""Values are left out where they multiply a spread by more than this."""
_FAR = 100
"""A comparison is beyond doubt at this multiple of its median distance from the threshold."""
_FEWEST = 10


def misleading(circuit: Circuit, values: Floats, pieces: Integers) -> NDArray[np.bool_]:
    """For each value, whether it was made from a missing number, or is a lead beyond doubt."""
    result = np.zeros(values.shape, np.bool_)
    known = {given.input: given.row for given in circuit.givens if given.known}
    numbers = {given.row: given.input for given in circuit.givens if not given.known}
    for row, name in numbers.items():
        result[row] = values[known[name]] == 0
    made, at = set(numbers), np.arange(values.shape[1])
    starts, stops = pieces[:, [START, STOP]].repeat(pieces[:, STOP] - pieces[:, START], axis=0).T
    for row, kind in enumerate(circuit.units[:, KIND].tolist()):
        for source, offset in circuit.reads(row):
            if source in made and kind not in (SIGMOID, STEP):
                made.add(row)
                outside = (at + offset < starts) | (at + offset >= stops)
                result[row] |= outside | np.roll(result[source], -offset)
    tested = circuit.links[circuit.units[circuit.comparisons, FIRST_LINK], SOURCE]
    for row in made.intersection(tested.tolist()):
        if len(leads := values[row, ~result[row]]):
            far = np.abs(values[row]) > _FAR * np.median(np.abs(leads))
            # Only if the threshold lies among the near ones, unlike that of `rain > 0`.
            if len(np.unique(values[row, ~(far | result[row])] > 0)) == 2:
                result[row] |= far
    return result


def steadied(values: Floats, doubtful: NDArray[np.bool_]) -> Floats:
    """In each row that its doubtful values swamp, copies of the others take their place."""
    result = values.copy()
    for row in np.flatnonzero(doubtful.any(axis=1)):
        sound = values[row, ~doubtful[row]]
        if len(sound) >= _FEWEST and values[row].std() > _SWAMPED * sound.std():
            result[row, doubtful[row]] = np.resize(sound, doubtful[row].sum())
    return result
