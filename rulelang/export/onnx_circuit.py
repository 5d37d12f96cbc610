"""The circuit as ONNX operators: what `network.units.forward` does, for all members at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from rulelang.export.onnx_graph import Tensor
from rulelang.export.onnx_inputs import Inputs
from rulelang.export.pieces import Block
from rulelang.learning.network import units
from rulelang.learning.network.circuit import Circuit
from rulelang.learning.network.units import END_LINK, FIRST_LINK, KIND, SLOT, SOURCE
from rulelang.learning.network.wiring import ONES, ZERO_SLOT
from rulelang.runtime.translator import Floats

WINDOW = 64
"""The most offsets that are read at once, since each takes a copy of its source."""


class Cuts(NamedTuple):
    """The `state` of some rows of the cycles, and the margins of each piece, where it holds."""

    state: Mapping[int, Tensor]
    before: Tensor
    after: Tensor


class _Term(NamedTuple):
    source: int
    offset: int
    weight: Floats
    outside: int


def sigmoid(x: Tensor, gain: Any = 1) -> Tensor:
    """Runtimes' own Sigmoid is too rough near 0 and 1 for the log that is taken of it."""
    e = x.graph.op("Exp", (x * -gain).clip(-units.SATURATED, units.SATURATED))
    return x.graph.op("Reciprocal", e + 1)


def _shared(weights: Floats) -> Floats:
    """Weights (..., member) as (..., member, 1), with one member if they all agree."""
    return (weights[..., :1] if (weights == weights[..., :1]).all() else weights)[..., None]


def _times(x: Tensor, weight: Floats) -> Tensor:
    return x if (weight == 1).all() else x * _shared(weight)


class OnnxCircuit:
    """`weights` is (slot, member). If `hard`, thresholds are steps, and this is the theory."""

    def __init__(
        self, circuit: Circuit, inputs: Inputs, block: Block, weights: Floats, hard: bool = False
    ) -> None:
        self.circuit, self.inputs, self.block, self.graph = circuit, inputs, block, block.graph
        self.weights, self.hard, self.dtype = weights, hard, weights.dtype
        self._factors = circuit.factors.astype(self.dtype)
        self._slots, self._tables = circuit.symbol_slots(inputs.vocabularies)
        self._codes = [column.take(block.index) for column in inputs.codes]
        self._zeros = self.graph.tensor(0, self.dtype).expand(block.height, 1, block.lengths.size())
        self.values = {ONES: self._zeros + 1}
        """By row. The second axis has size 1 where the members cannot differ."""
        for row, column in inputs.rows.items():
            self.values[row] = column.take(block.index).to(self.dtype)

    def run(self, wanted: Iterable[int], drives: Sequence[Tensor], cuts: Cuts | None) -> None:
        """Fill in `values`. Of a cycle, only the rows that are wanted or read later are kept."""
        circuit, values = self.circuit, self.values
        values.update(zip(circuit.drives.tolist(), drives, strict=False))
        for first, last, direction in circuit.stages.tolist():
            if direction:
                later = circuit.links[circuit.units[last - 1, END_LINK] :, SOURCE].tolist()
                self._cycle(range(first, last), direction, {*wanted, *later}, cuts)
            for row in range(first, last):
                if not direction and row not in values:
                    values[row] = self._unit(row, values)

    def _terms(self, row: int) -> list[_Term]:
        span = slice(*self.circuit.units[row, [FIRST_LINK, END_LINK]])
        links = zip(self.circuit.links[span].tolist(), self._factors[span], strict=True)
        return [
            _Term(source, offset, factor * self.weights[slot], outside)
            for (source, offset, slot, outside), factor in links
        ]

    def _unit(self, row: int, values: Mapping[int, Tensor]) -> Tensor:
        kind, slot = self.circuit.units[row, [KIND, SLOT]]
        if kind == units.GIVEN:  # A rule's added links, which the theory does not have.
            return self._zeros
        if kind == units.GATHER:
            return self._gather(row, slot)
        if kind == units.SUM:
            return self._sum(self._terms(row), values)
        a, *b = (values[term.source] for term in self._terms(row))
        if kind == units.ENTRY:
            numbers = a.clip(0, int(slot)).to(np.int64)
            return self._looked_up(self.circuit.entries[row], numbers)
        if kind == units.SIGMOID and not self.hard:
            return sigmoid(a, _shared(self.weights[slot]))
        if kind in (units.SIGMOID, units.STEP):
            return (a > 0).to(self.dtype)
        if kind == units.PRODUCT:
            return a * b[0]
        if kind == units.MAXIMUM:
            return a.at_least(b[0])
        assert kind == units.RECIPROCAL
        return self.graph.op("Reciprocal", a.at_least(units.TINY))

    def _gather(self, row: int, column: int) -> Tensor:
        slots = self._slots[self._tables[row] :][: len(self.inputs.vocabularies[column])]
        return self._looked_up(slots, self._codes[column])

    def _looked_up(self, slots: Any, numbers: Tensor) -> Tensor:
        table = self.graph.tensor(_shared(self.weights[slots])[..., 0])
        return table.take(numbers.reshape(0, -1)).transpose(0, 2, 1)

    def _sum(self, terms: Sequence[_Term], values: Mapping[int, Tensor]) -> Tensor:
        """The links from one source are one window, so that a wide one adds few nodes."""
        sources: dict[int, list[_Term]] = {}
        for term in terms:
            sources.setdefault(term.source, []).append(term)
        parts = []
        for window in (
            w[k : k + WINDOW] for w in sources.values() for k in range(0, len(w), WINDOW)
        ):
            x = values.get(window[0].source, self._zeros)
            _, offsets, weights, outside = map(list, zip(*window, strict=True))
            if offsets == [0]:
                parts.append(_times(x, weights[0]))
            else:
                read = self.block.window(x, offsets, _shared(self.weights[outside][:, None]))
                parts.append(_times(read, np.array(weights)[:, None]).sum())
        return reduce(Tensor.__add__, parts) if parts else self._zeros

    def _cycle(self, rows: range, direction: int, kept: set[int], cuts: Cuts | None) -> None:
        """A Scan. All that does not depend on the cycle is added up before it."""
        graph, block, values, members = self.graph, self.block, self.values, self.weights.shape[1]
        if not (outputs := [row for row in rows if row in kept]):
            return
        own: dict[int, list[_Term]] = {}
        series: dict[object, Tensor] = {}
        depths: dict[int, int] = {}
        for row in rows:
            terms = self._terms(row)
            if self.circuit.units[row, KIND] != units.SUM:
                series |= {t.source: values[t.source] for t in terms if t.source not in rows}
                continue
            own[row] = [term for term in terms if term.source in rows]
            # The cycle's own rows count as 0 here, which leaves their values past the ends.
            if known := [t for t in terms if t.source not in rows or t.outside != ZERO_SLOT]:
                series["known", row] = self._sum(known, values)
            for source, offset, _, _ in own[row]:
                if offset:
                    depths[source] = max(depths.get(source, 0), abs(offset))

        free = block.inside
        if cuts and direction > 0:
            free &= ~(block.steps < cuts.before)
        elif cuts:
            free = block.steps < block.lengths - cuts.after
        state = cuts.state if cuts else {}
        given = {row: state.get(row, self._zeros).only(block.inside) for row in (*depths, *outputs)}
        series["free"] = free
        series |= {("given", row): given[row].expand(members, 1) for row in depths}

        def step(pasts: list[Tensor], now: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            """A row's past is its last values, the latest first, one below another."""
            here: dict[Any, Tensor] = dict(zip(series, now, strict=True))
            past = dict(zip(depths, pasts, strict=True))

            def recent(row: int, start: int, stop: int) -> Tensor:
                whole = stop - start == depths[row]
                return past[row] if whole else past[row].between(start * members, stop * members)

            for row in rows:
                if row not in own:
                    here[row] = self._unit(row, here)
                    continue
                parts = [here["known", row]] if ("known", row) in here else []
                for source, offset, weight, _ in own[row]:
                    x = recent(source, abs(offset) - 1, abs(offset)) if offset else here[source]
                    parts.append(_times(x, weight))
                here[row] = reduce(Tensor.__add__, parts)
            nexts = []
            for row, depth in depths.items():
                x = here[row].only(here["free"], here["given", row])
                nexts.append(graph.concat([x, recent(row, 0, depth - 1)]) if depth > 1 else x)
            return nexts, [graph.op("Identity", here[row]) for row in outputs]

        zero, pieces = graph.tensor(0, self.dtype), block.lengths.size()
        pasts = [zero.expand(depth * members, pieces) for depth in depths.values()]
        results = graph.scan(direction, pasts, list(series.values()), step)
        for row, result in zip(outputs, results, strict=True):
            values[row] = result.only(free, given[row])
