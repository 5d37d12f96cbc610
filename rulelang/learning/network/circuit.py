"""The Circuit: a theory as units and weights, and the arrays that the kernels run."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulelang.learning.network import units as kernels
from rulelang.learning.network.exact_inputs import ExactInputs
from rulelang.learning.network.units import (
    DIRECTION,
    END_LINK,
    EVERYWHERE,
    FIRST_LINK,
    KIND,
    NEEDED_FROM,
    NEEDED_TO,
    OFFSET,
    SIGMOID,
    SLOT,
    SOURCE,
    START,
    STOP,
    WEIGHT,
)
from rulelang.learning.network.wiring import ONE_SLOT, ONES, ZERO_SLOT
from rulelang.program.nodes import Const
from rulelang.program.searching import searcher
from rulelang.program.views import PLAIN, View
from rulelang.runtime.translator import Floats, Integers
from rulelang.source import Span

HOLDS, AMOUNT = range(2)


class NamedUnit(NamedTuple):
    """A unit that means something to the user, and that added units may read.

    `kind` is label, predicate, value, table, comparison (by how much it holds) or rule. The
    `name` of a comparison or rule is that of its predicate.
    """

    row: int
    kind: str
    name: str
    span: Span | None
    mirrored: bool


class NumberInput(NamedTuple):
    """The unit that holds a number input, or whether it is known."""

    row: int
    input: str
    known: bool


class Gather(NamedTuple):
    """A unit that holds a weight for the input's symbol: a table's entry, or 1 or 0 for a test."""

    row: int
    input: str
    slots: Mapping[str, int]
    others: int = ZERO_SLOT
    pad: int = ZERO_SLOT
    pattern: re.Pattern[str] | None = None
    """The unit is 1 for a symbol that fits it."""
    view: View = PLAIN

    def slot(self, symbol: str) -> int:
        symbol = self.view.of(symbol)
        fits = self.pattern and searcher(self.pattern)(symbol)
        return ONE_SLOT if fits else self.slots.get(symbol, self.others)


class Frame(NamedTuple):
    """Records laid end to end, as the kernels read them. See `units` for the arrays."""

    pieces: Integers
    codes: Integers
    slots: Integers
    tables: Integers


@dataclass(eq=False)
class Circuit:
    """Plain data, which runs without its theory.

    A *row* is a unit's number, in the order of evaluation. A *slot* is a weight's number.
    `units.py` names the columns of `units`, `links` and `stages`.
    """

    symbol_inputs: list[str]
    units: Integers
    links: Integers
    stages: Integers
    factors: Floats
    """What multiplies each link's weight. Fresh from the compiler, these are exact fractions."""
    written: Floats
    """The weights as the theory has them, likewise."""
    trainable: Integers
    """For each slot, 1 if training may change it."""
    learns: Integers
    """For each row, 1 if its value depends on such a weight."""
    choices: Integers
    """The row of each class's chance of being the label: the theory's, then its mirror's."""
    drives: Integers
    """The rows that hold what the added links give to each rule."""
    comparisons: Integers
    """The sigmoids of thresholds."""
    contests: Integers
    """The sigmoids of one class's strength against another's."""
    state_truths: Integers
    """The rows of the cycles that hold a predicate, or a class's chance."""
    state_numbers: Integers
    """And those that hold a running number."""
    givens: list[NumberInput]
    gathers: list[Gather]
    features: list[NamedUnit]
    named: dict[str, int]
    """The slot of each number that training may change, by its name in the theory."""
    earnings: Integers = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    """For each of a grammar's columns and then each fixed `earn`: the rows `HOLDS` and `AMOUNT`."""
    entries: dict[int, list[int]] = field(default_factory=dict)
    """For the row of each table on several symbols, the slot of each word's entry."""
    exact: ExactInputs | None = None
    """What an engine works out for it, if anything."""

    # These refer to the Program that was compiled, so a stored circuit lacks them.
    slots: Mapping[Const, int] = field(default_factory=dict)
    definitions: Mapping[str, int] = field(default_factory=dict)
    links_reach_classes: bool = False
    """Whether added links reach the predicate of every class but the default."""

    def __len__(self) -> int:
        return len(self.units)

    def reads(self, row: int) -> list[list[int]]:
        """The source and the offset of each of a unit's links."""
        unit = self.units[row]
        return list(self.links[unit[FIRST_LINK] : unit[END_LINK], [SOURCE, OFFSET]].tolist())

    @cached_property
    def owners(self) -> Integers:
        """For each link, the row that it feeds."""
        return np.repeat(np.arange(len(self)), self.units[:, END_LINK] - self.units[:, FIRST_LINK])

    @cached_property
    def stage_of(self) -> Integers:
        """For each row, the number of its stage."""
        return np.repeat(np.arange(len(self.stages)), self.stages[:, STOP] - self.stages[:, START])

    @cached_property
    def directions(self) -> Integers:
        """For each row, the direction of its cycle, or 0."""
        return self.stages[:, DIRECTION].take(self.stage_of)

    @cached_property
    def sigmoids(self) -> Integers:
        return np.flatnonzero(self.units[:, KIND] == SIGMOID)

    @cached_property
    def given_rows(self) -> Integers:
        """Those of the number inputs, and then of what is worked out exactly."""
        exact = self.exact.rows.values() if self.exact else ()
        return np.array([*(given.row for given in self.givens), *exact], np.int64)

    @cached_property
    def tables(self) -> dict[int, list[int]]:
        """For each row that looks a weight up, all the slots that it may give."""
        gathered = {g.row: [*g.slots.values(), g.others, g.pad] for g in self.gathers}
        return gathered | self.entries

    @cached_property
    def state_rows(self) -> set[int]:
        return {*self.state_truths.tolist(), *self.state_numbers.tolist()}

    def units_for(self, rows: Integers, positions: Integers) -> Integers:
        """`units`, each limited to the positions that those rows at those positions need."""
        units = self.units.copy()
        low, high = units[:, NEEDED_FROM], units[:, NEEDED_TO]
        low[:], high[:] = EVERYWHERE, 0
        np.minimum.at(low, rows, np.maximum(positions, 0))
        np.maximum.at(high, rows, np.add(positions, 1))
        low[self.directions != 0], high[self.directions != 0] = 0, EVERYWHERE
        for row in reversed(range(len(self))):
            for source, offset in self.reads(row) if low[row] < high[row] else ():
                low[source] = min(low[source], max(low[row] + offset, 0))
                high[source] = max(high[source], min(high[row] + offset, EVERYWHERE))
        units[low >= high, NEEDED_FROM:] = 0
        return units

    @cached_property
    def reach(self) -> int:
        """How far to either side a unit reads, leaving out what its cycle carries."""
        reach = [0] * len(self)
        for row in range(len(self)):
            reach[row] = max((abs(by) + reach[source] for source, by in self.reads(row)), default=0)
        return max(reach)

    @cached_property
    def sweeps(self) -> list[tuple[int, Circuit]]:
        """For each run of cycles with one direction: that, and a circuit of only what they need."""
        cycles = (row for row in range(len(self)) if self.directions[row])
        sweeps = []
        for direction, run in groupby(cycles, self.directions.__getitem__):
            needed, pending = np.zeros(len(self), bool), list(run)
            while pending:
                if not needed[row := pending.pop()]:
                    needed[row] = True
                    pending += (source for source, _ in self.reads(row))
                    start, stop, cyclic = self.stages[self.stage_of[row]]
                    if cyclic:  # A cycle runs whole, so each of its rows brings in the next.
                        pending.append(row + 1 if row + 1 < stop else start)
            stages, units = self.stages[np.unique(self.stage_of[needed])], self.units.copy()
            units[~needed, NEEDED_TO] = 0
            sweeps.append((int(direction), replace(self, stages=stages, units=units)))
        return sweeps

    def slots_under(self, rows: Integers) -> Integers:
        """The slots of the weights on which those rows depend."""
        needed, pending = set[int](), rows.tolist()
        while pending:
            if (row := pending.pop()) not in needed:
                needed.add(row)
                pending += (source for source, _ in self.reads(row))
        slots = self.links[np.isin(self.owners, list(needed)), WEIGHT:].ravel().tolist()
        for each in (gather for gather in self.gathers if gather.row in needed):
            slots += *each.slots.values(), each.others
        slots += (slot for row in needed & self.entries.keys() for slot in self.entries[row])
        return np.unique(slots)

    def slopes(self, sharpness: float, dtype: DTypeLike) -> Floats:
        """What multiplies each sigmoid's slope. Strengths stay soft until all are steps, at inf."""
        slopes = np.full(len(self), 0 if sharpness == np.inf else sharpness, dtype)
        slopes[self.contests] = sharpness != np.inf
        return slopes

    def symbol_slots(self, vocabularies: Sequence[Sequence[str]]) -> tuple[Integers, Integers]:
        """A Frame's `slots` and `tables`, for symbol inputs with these vocabularies."""
        slots: list[int] = []
        tables = np.zeros(len(self), np.int64)
        for gather in self.gathers:
            tables[gather.row] = len(slots)
            slots += map(gather.slot, vocabularies[self.units[gather.row, SLOT]])
        for row, entries in self.entries.items():
            tables[row] = len(slots)
            slots += entries
        return np.array(slots, np.int32), tables

    def forward(
        self,
        values: Floats,
        frame: Frame,
        factors: Floats,
        weights: Floats,
        slopes: Floats,
        units: Integers,
    ) -> None:
        """Fill in `values`, which already holds the numbers, the drives and any given state."""
        values[ONES] = 1
        kernels.forward(values, *frame, self.stages, units, self.links, factors, weights, slopes)

    def calibrate(self, values: Floats, steepness: float) -> tuple[Floats, Floats]:
        """From a sample of the values: the weights to start from, and the size of a step in each.

        A threshold's slope is `steepness` over the spread of what it tests, so that rules about
        lux and rules about propensities come out equally soft. Fixed weights have step 0.
        """
        start, spread = self.written.astype(np.float64), values.std(axis=1, dtype=np.float64)
        size = np.sqrt(np.square(values, dtype=np.float64).mean(axis=1))
        spread[spread < 1e-6 * size] = 0  # That much is rounding.
        sources, slots, owners = self.links[:, SOURCE], self.links[:, WEIGHT], self.owners
        effect = np.abs(self.factors.astype(np.float64)) * size[sources]
        telling = (effect > 0) & (spread[owners] > 0)
        steps = np.full(len(start), np.inf)
        np.minimum.at(steps, slots[telling], spread[owners[telling]] / effect[telling])
        for row, entries in self.tables.items():
            steps[entries] = spread[row] or np.inf
        steps = np.where(steps < np.inf, steps, np.maximum(np.abs(start), 1))
        thresholds = {*self.comparisons, *self.contests}
        for row in self.sigmoids:
            slot, tested = self.units[row, SLOT], sources[self.units[row, FIRST_LINK]]
            if row in thresholds:
                start[slot] = steepness / (spread[tested] or size[tested] or 1)
            else:
                steps[slots[self.units[tested, FIRST_LINK] : self.units[tested, END_LINK]]] = 1
            steps[slot] = start[slot] / 2
        return start, steps * self.trainable
