"""What a grammar's paths earn, worked out from the Program a stretch at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Column, Numbers
from rulelang.engines.contract import Results
from rulelang.engines.paths.lattice import BARRED, LARGEST, Lattice, Units
from rulelang.errors import DataError
from rulelang.program import Program
from rulelang.program import nodes as n
from rulelang.program.passes import extended, given, input_for
from rulelang.program.reach import reaches

if TYPE_CHECKING:
    from rulelang.engines import Engines


class Earnings:
    """`engines` makes the engines for a program."""

    def __init__(
        self, program: Program, decode: n.Decode, engines: Callable[[Program], Engines]
    ) -> None:
        automaton, earnings = decode.automaton, decode.earnings
        sizes, self.unit = [each.size_of_unit for each in earnings], decode.unit
        self._fixed = [
            round(each.numerator.extent.low * (size or 0) * self.unit)
            for each, size in zip(
                earnings[automaton.columns :], sizes[automaton.columns :], strict=True
            )
        ]
        states = automaton.states
        self._on_edges = max(
            sum(abs(self._fixed[k]) for k in e.earns) for s in states for e in s.edges
        )
        self._visits = 1 + len(states) - automaton.steps
        """The most states that a path can pass for one position."""

        self._columns = list(zip(earnings[: automaton.columns], sizes, strict=False))
        self._largest = [
            float(max(map(abs, each.numerator.extent[:2])) * size * self.unit) if size else np.inf
            for each, size in self._columns
        ]
        bodies: dict[str, n.Node] = {}
        self._constants: dict[int, int] = {}
        """What each column that is the same everywhere holds. The engines need not write those."""
        for number, (earning, size) in enumerate(self._columns):
            nodes = self._nodes(earning, size)
            if (only := nodes.get("column")) and only.extent.low == only.extent.high:
                self._constants[number] = only.extent.low
            else:
                bodies |= {f"{role} {number}": node for role, node in nodes.items()}
        self._wanted = list(bodies)
        program = extended(program, bodies).pruned(bodies)
        self._whole = engines(program)
        # A stretch can be worked out alone once the state that runs through it is known.
        self._state = [definition.name for definition in program.cyclic]
        self._in_stretches = None
        if all(definition.body.extent.bits <= 64 for definition in program.cyclic):
            program = given(program, self._state).pruned(bodies)
            self._in_stretches, self._stateless = engines(program), program
            self._margin = max(map(max, reaches(program).values()), default=0)

    def _nodes(self, earning: n.Earning, size: Fraction | None) -> dict[str, n.Node]:
        """What the engines evaluate: the column itself, unless it must be rounded."""
        holds, numerator, denominator = earning
        if not size or (size * self.unit).denominator > 1:
            return {"holds": holds, "numerator": numerator, "denominator": denominator}
        node: n.Node = n.Product((numerator, n.Const(int(size * self.unit))))
        scale = node.extent.scale
        if max(node.extent.high, -node.extent.low) > LARGEST:
            node = n.Extreme((node, n.Const(LARGEST, scale)), "min")
            node = n.Extreme((node, n.Const(-LARGEST, scale)), "max")
        return {
            "column": node if holds is n.TRUE else n.Select((holds, node, n.Const(BARRED, scale)))
        }

    def lattice(self, batch: Batch, engine: str) -> Lattice:
        """For a bound batch of whole records."""
        offsets, length = np.unique(batch.offsets), int(batch.lengths.max())
        # Half of the room is for the columns that can be bounded beforehand, and for the edges.
        room = LARGEST / 2 / self._visits
        most, evaluate = room / (length + 1) - self._on_edges, self._evaluator(batch, engine)

        filled = lru_cache(2 * len(self._constants))(partial(np.full, dtype=np.int64))

        def columns(start: int, stop: int) -> Sequence[Units]:
            results, found = evaluate(start, stop) if self._wanted else {}, []
            firsts = np.unique(offsets.clip(start, stop))[:-1] - start
            sums = np.zeros(len(firsts))
            for number, (earning, _) in enumerate(self._columns):
                if number in self._constants:
                    column: Any = filled(stop - start, self._constants[number])
                elif (column := results.get(f"column {number}")) is None:
                    column = self._rounded(earning, results, number)
                found.append(column := np.ascontiguousarray(column, np.int64))
                if self._largest[number] >= most:
                    sums += np.add.reduceat(
                        np.abs(column * (column != BARRED)), firsts, dtype=float
                    )
            if most < 0 or np.max(sums) >= room * min((stop - start) / length, 1):
                at = start + int(firsts[np.argmax(sums)])
                record = int(batch.offsets.searchsorted(at, "right")) - 1
                raise DataError(_too_large(batch.record_place(record), room / self.unit))
            return found

        return Lattice(offsets, columns, self._fixed, self.unit)

    def _evaluator(
        self, batch: Batch, engine: str
    ) -> Callable[[int, int], dict[str, NDArray[Any]]]:
        bare = Batch(batch.offsets, batch.columns)
        whole: dict[str, NDArray[Any]] = {}
        inputs: dict[str, Column] = {}

        def evaluate(start: int, stop: int) -> dict[str, NDArray[Any]]:
            if stop - start == batch.positions or not self._in_stretches:
                whole.update(whole or self._whole.run(bare, self._wanted, None, engine, 1))
                return {name: column[start:stop] for name, column in whole.items()}
            if not inputs:
                state = self._whole.run(bare, self._state, None, engine, 1) if self._state else {}
                inputs.update(batch.columns, **as_inputs(self._stateless, state))
            first, last = max(start - self._margin, 0), min(stop + self._margin, batch.positions)
            offsets = np.unique(batch.offsets.clip(first, last)) - first
            near = replace(
                bare, offsets=offsets, columns={k: c[first:last] for k, c in inputs.items()}
            )
            found = self._in_stretches.run(near, self._wanted, None, engine, 1)
            return {name: column[start - first : stop - first] for name, column in found.items()}

        return evaluate

    def _rounded(self, earning: n.Earning, results: dict[str, Any], number: int) -> NDArray[Any]:
        """A quotient in units, rounded half to even."""
        top, bottom = results[f"numerator {number}"], results[f"denominator {number}"]
        ratio = Fraction(10**earning.denominator.extent.scale, 10**earning.numerator.extent.scale)
        ratio *= self.unit
        top, bottom = _times(top, 2 * ratio.numerator), _times(bottom, ratio.denominator)
        nearest = (top + bottom) // (2 * bottom)
        nearest -= ((top + bottom) % (2 * bottom) == 0) * (nearest % 2)
        holds = results[f"holds {number}"]
        return np.asarray(np.where(holds, nearest.clip(-LARGEST, LARGEST), BARRED))


def as_inputs(program: Program, results: Results) -> dict[str, Column]:
    """Definitions' values, as the inputs of a program that is `given` them."""
    inputs: dict[str, Column] = {}
    for name in program.definitions.keys() & results.keys():
        values, extent = results[name], program.definitions[name].body.extent
        units = (
            np.broadcast_to(np.int64(0), len(values))
            if extent.truth
            else values.astype(np.int64, copy=False)
        )
        known = values if extent.truth else np.broadcast_to(True, len(values))
        inputs[input_for(name)] = Numbers(units, known, extent.scale)
    return inputs


def _times(units: NDArray[Any], factor: int) -> NDArray[Any]:
    largest = max(int(units.max()), -int(units.min()), 1)
    return np.asarray(units.astype(np.int64 if largest * factor < LARGEST else object) * factor)


def _too_large(record: str, most: float) -> str:
    return (
        f"{record} earns too much to be added up exactly: a path may earn about "
        f"{most:.0e} in all; use smaller strengths, or fewer decimal places"
    )
