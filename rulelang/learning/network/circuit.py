"""The Circuit: a theory as units and weights, and the arrays that the kernels run."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rulelang.learning.network import units as kinds
from rulelang.learning.network.wiring import ONE_SLOT, ONES, ZERO_SLOT, Wiring
from rulelang.program import LABEL, Program
from rulelang.program.nodes import Choose, Const, Gate, Lookup, Match, Node
from rulelang.runtime.translator import Floats, Integers
from rulelang.source import Span

_EVERYWHERE = 1 << 60


class Feature(NamedTuple):
    """A unit that means something to the user, and that added units may read.

    `kind` is label, predicate, value, table, comparison (by how much it holds) or rule. The
    `name` of a comparison or rule is that of its predicate.
    """

    unit: int
    kind: str
    name: str
    span: Span | None
    mirrored: bool


class NumberInput(NamedTuple):
    """The unit that holds a number input, or whether it is known."""

    unit: int
    input: str
    known: bool


class Gather(NamedTuple):
    unit: int
    leaf: Match | Lookup


@dataclass
class Copy:
    """A program's unit for each definition, and for each class's chance of being the label."""

    program: Program
    units: dict[str, int] = field(default_factory=dict)
    choices: list[int] = field(default_factory=list)


class Frame(NamedTuple):
    """Records laid end to end, as the kernels read them. See `units` for the arrays."""

    pieces: Integers
    codes: Integers
    slots: Integers
    tables: Integers


class Circuit:
    """The compiler fills this in. A *unit* is its number in `wires`; `rows` gives its row.

    `slots` says which weight each Const is, and `conditions` which (gate, operand) a weight
    joins. `comparisons` and `contests` are the sigmoids of thresholds and of strengths.
    """

    def __init__(self, wires: Wiring, program: Program) -> None:
        self.wires, self.program = wires, program
        self.symbol_inputs = [each.name for each in program.inputs if each.kind != "number"]
        self.copies: list[Copy] = []
        self.slots: dict[Const, int] = {}
        self.conditions: dict[int, tuple[Gate, Node]] = {}
        self.features: list[Feature] = []
        self.gathers: list[Gather] = []
        self.givens: list[NumberInput] = []
        self.drives: list[int] = []
        self.comparisons: list[int] = []
        self.contests: list[int] = []
        self._real: dict[int, int] = {}
        self._cycles: list[tuple[list[int], int]] = []

    def place(self, made: range, real: Mapping[int, int], direction: int) -> None:
        """Note a group's units, and the `real` unit of each stand-in. Its cycle reads those."""
        self._real.update(real)
        cycle = dict.fromkeys(real)
        for unit in made if real else ():
            if any(link.source in cycle for link, _ in self.wires.units[unit].links):
                cycle[unit] = None
        if members := [unit for unit in cycle if unit not in real]:
            self._cycles.append((members, direction))

    @cached_property
    def _order(self) -> tuple[list[int], Integers]:
        """The units in the order of evaluation, and its stages. A cycle waits for its last unit."""
        last = {members[-1]: (members, direction) for members, direction in self._cycles}
        waiting = {unit for members, _ in self._cycles for unit in members} | self._real.keys()
        # A definition of the group that does not read the cycle may be made after it.
        ends: dict[int, list[tuple[list[int], int]]] = {}
        for end, (members, direction) in last.items():
            sources = (link.source for u in members for link, _ in self.wires.units[u].links)
            end = max(end, *(self._real.get(source, source) for source in sources))
            ends.setdefault(end, []).append((members, direction))
        order: list[int] = []
        stages = [[0, 0, 0]]
        for unit in range(len(self.wires.units)):
            if unit not in waiting:
                order.append(unit)
                stages[-1][1] = len(order)
            for members, direction in ends.get(unit, ()):
                stop = len(order) + len(members)
                stages += [[len(order), stop, direction], [stop, stop, 0]]
                order += members
        return order, np.array([stage for stage in stages if stage[1] > stage[0]], np.int64)

    @property
    def stages(self) -> Integers:
        return self._order[1]

    def __len__(self) -> int:
        return len(self._order[0])

    @cached_property
    def rows(self) -> Integers:
        """Each unit's row of the values."""
        rows = np.zeros(len(self.wires.units), np.int64)
        rows[self._order[0]] = np.arange(len(self))
        rows[list(self._real)] = rows[list(self._real.values())]
        return rows

    @cached_property
    def links(self) -> Integers:
        terms = [link for unit in self._order[0] for link, _ in self.wires.units[unit].links]
        links = np.array(terms, np.int64).reshape(-1, 4)
        links[:, 0] = self.rows[links[:, 0]]
        return links

    def factors(self, dtype: DTypeLike) -> Floats:
        terms = [factor for unit in self._order[0] for _, factor in self.wires.units[unit].links]
        return np.array(terms, dtype)

    def start(self, dtype: DTypeLike) -> Floats:
        """The weights as the theory has them."""
        return np.array(self.wires.weights, dtype)

    @cached_property
    def units(self) -> Integers:
        ordered = [self.wires.units[unit] for unit in self._order[0]]
        ends = np.cumsum([len(unit.links) for unit in ordered])
        table = [
            (unit.kind, end - len(unit.links), end, unit.slot, 0, _EVERYWHERE)
            for unit, end in zip(ordered, ends, strict=True)
        ]
        return np.array(table, np.int64)

    @cached_property
    def learns(self) -> Integers:
        return np.array([not self.wires.units[unit].crisp for unit in self._order[0]], np.int64)

    @cached_property
    def directions(self) -> Integers:
        """For each row, the direction of its cycle, or 0."""
        return np.repeat(self.stages[:, 2], self.stages[:, 1] - self.stages[:, 0])

    def units_for(self, rows: Integers, positions: Integers) -> Integers:
        """`units`, each limited to the positions that those rows at those positions need."""
        units = self.units.copy()
        units[:, 4:] = _EVERYWHERE, 0
        np.minimum.at(units[:, 4], rows, np.maximum(positions, 0))
        np.maximum.at(units[:, 5], rows, np.add(positions, 1))
        units[self.directions != 0, 4:] = 0, _EVERYWHERE
        for row in reversed(range(len(self))):
            _, first, last, _, low, high = units[row].tolist()
            for source, offset in self.links[first:last, :2].tolist() if low < high else ():
                units[source, 4] = min(units[source, 4], max(low + offset, 0))
                units[source, 5] = max(units[source, 5], min(high + offset, _EVERYWHERE))
        units[units[:, 4] >= units[:, 5], 4:] = 0
        return units

    @cached_property
    def reach(self) -> int:
        """How far to either side a unit reads, leaving out what its cycle carries."""
        reach = [0] * len(self)
        for row, (first, last) in enumerate(self.units[:, 1:3].tolist()):
            links = self.links[first:last, :2].tolist()
            reach[row] = max((abs(offset) + reach[source] for source, offset in links), default=0)
        return max(reach)

    @cached_property
    def pliable(self) -> bool:
        """Whether added links reach the predicate of every class but the default."""
        if not self.drives:
            return False
        units, copy, drives = self.wires.units, self.copies[0], set(self.drives)
        label = self.program.definitions[LABEL].body
        assert isinstance(label, Choose)
        heads = [c.name for k, c in enumerate(self.program.classes) if k != label.default]
        sums = (link.source for head in heads for link, _ in units[copy.units[head]].links[:1])
        return sum(any(link.source in drives for link, _ in units[s].links) for s in sums) == len(
            heads
        )

    @cached_property
    def fingerprint(self) -> str:
        """The same for two circuits only if the weights of one mean the same in the other."""
        features = self.rows[[feature.unit for feature in self.features]]
        digest = hashlib.sha256()
        for array in (self.units, self.links, self.stages, features):
            digest.update(array.astype("<i8").tobytes())
        return digest.hexdigest()[:16]

    def slopes(self, sharpness: float, dtype: DTypeLike) -> Floats:
        """What multiplies each sigmoid's slope. Strengths stay soft until all are steps, at inf."""
        slopes = np.full(len(self), 0 if sharpness == np.inf else sharpness, dtype)
        slopes[self.rows[self.contests]] = sharpness != np.inf
        return slopes

    def symbol_slots(self, vocabularies: Sequence[Sequence[str]]) -> tuple[Integers, Integers]:
        """A Frame's `slots` and `tables`, for symbol inputs with these vocabularies."""
        slots: list[int] = []
        tables = np.zeros(len(self), np.int64)
        for unit, leaf in self.gathers:
            tables[self.rows[unit]] = len(slots)
            vocabulary = vocabularies[self.symbol_inputs.index(leaf.input)]
            if isinstance(leaf, Match):
                slots += [ONE_SLOT if leaf.accepts(s) else ZERO_SLOT for s in vocabulary]
            else:
                slots += [self.slots[leaf.table.entry(symbol)] for symbol in vocabulary]
        return np.array(slots, np.int32), tables

    @cached_property
    def given_rows(self) -> Integers:
        return self.rows[[given.unit for given in self.givens]]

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
        values[self.rows[ONES]] = 1
        kinds.forward(values, *frame, self.stages, units, self.links, factors, weights, slopes)

    def calibrate(self, values: Floats, steepness: float) -> tuple[Floats, NDArray[Any]]:
        """From a sample of the values: the weights to start from, and the size of a step in each.

        A threshold's slope is `steepness` over the spread of what it tests, so that rules about
        lux and rules about propensities come out equally soft. Fixed weights have step 0.
        """
        start, spread = self.start(np.float64), values.std(axis=1, dtype=np.float64)
        size = np.sqrt(np.square(values, dtype=np.float64).mean(axis=1))
        spread[spread < 1e-6 * size] = 0  # That much is rounding.
        sources, slots = self.links[:, 0], self.links[:, 2]
        owners = np.repeat(np.arange(len(self)), self.units[:, 2] - self.units[:, 1])
        effect = np.abs(self.factors(np.float64)) * size[sources]
        telling = (effect > 0) & (spread[owners] > 0)
        steps = np.full(len(start), np.inf)
        np.minimum.at(steps, slots[telling], spread[owners[telling]] / effect[telling])
        for unit, leaf in self.gathers:
            if isinstance(leaf, Lookup):
                table = leaf.table
                entries = [
                    self.slots[c] for c in (*table.entries.values(), table.others, table.pad)
                ]
                steps[entries] = spread[self.rows[unit]] or np.inf
        steps = np.where(steps < np.inf, steps, np.maximum(np.abs(start), 1))
        for row in np.flatnonzero(self.units[:, 0] == kinds.SIGMOID):
            _, first, _, slot = self.units[row, :4]
            tested = self.units[sources[first]]
            if self._order[0][row] in self._calibrated:
                start[slot] = steepness / (spread[sources[first]] or size[sources[first]] or 1)
            else:
                steps[slots[tested[1] : tested[2]]] = 1
            steps[slot] = start[slot] / 2
        return start, steps * self.wires.trainable

    @cached_property
    def _calibrated(self) -> set[int]:
        return {*self.comparisons, *self.contests}
