"""Keeps the digits of numbers that have more places than their input's six.

`Engines` hands over any batch with such digits. The six-place program is run first, and says where
a comparison is in doubt (`program/finer.py`). Only the stretches round those positions are run
again, by a finer program. A number that is itself wanted needs the finer program everywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Column, Numbers, ranges
from rulelang.engines import Engines
from rulelang.engines.contract import SCORE, Past, Results, as_decimals, dtype_of
from rulelang.errors import DataError
from rulelang.program import Input, Program, nodes
from rulelang.program.finer import DOUBT, RoundingErrors, finer, limbs_of, overflows, rounded
from rulelang.program.limits import INPUT_DIGITS
from rulelang.program.reach import reaches
from rulelang.program.walk import walk
from rulelang.results.prediction import Decimals

Cells = NDArray[np.int64]
Runner = Callable[[Engines, Batch, Sequence[str], Past | None], Results]
_STEP = 3
"""Further digits are counted in threes, so that few programs are made."""


class Version(NamedTuple):
    """A program, for so many further digits of each input."""

    digits: Mapping[str, int]
    program: Program
    engines: Engines


class Versions:
    def __init__(self, program: Program) -> None:
        leaves = (leaf for each in program.definitions.values() for leaf in each.leaves)
        read = {leaf.input for leaf in leaves if isinstance(leaf, nodes.Column)}
        self.inputs = [each for each in program.inputs if each.keeps_digits and each.name in read]
        self.plain = Version({}, plain := rounded(program), Engines(plain))
        self._finer: dict[tuple[tuple[str, int], ...], Version] = {(): self.plain}
        self._limits = {each.name: _limits(program, each) for each in self.inputs}

    def fitting(
        self, batch: Batch, least: Version, cells: Cells | None = None
    ) -> tuple[Version, Batch]:
        """The version that is exact for the batch and no coarser than `least`, and its batch.

        With `cells`, all other positions are left rounded.
        """
        found = {s.name: self._tails(s, batch.columns[s.name], cells) for s in self.inputs}
        digits = dict(least.digits)
        for name, (at, limbs) in found.items():
            if (needed := _digits_in(limbs)) > digits.get(name, 0):
                digits[name] = needed
                is_last = needed == limbs.shape[1] * INPUT_DIGITS and self._limits[name] is None
                if is_last and len(lost := np.flatnonzero(limbs[:, -1] % 10)):
                    raise _too_fine(batch.place(int(at[lost[0]])), name)
        version = self.keeping(digits, batch.source)
        return version, replace(batch, columns=self.widened(batch.columns, digits, found))

    def keeping(self, digits: Mapping[str, int], source: str = "") -> Version:
        """The version with so many further digits of each input. `source` names the data."""
        if (key := tuple(sorted(digits.items()))) not in self._finer:
            if overflows(program := finer(self.plain.program, digits)):
                raise _too_fine(source or "the data", max(digits, key=digits.__getitem__))
            self._finer[key] = Version(digits, program, Engines(program))
        return self._finer[key]

    def widened(
        self,
        columns: Mapping[str, Column],
        digits: Mapping[str, int],
        found: Mapping[str, Any] | None = None,
    ) -> dict[str, Column]:
        """The columns with those that hold the further digits."""
        wider = dict(columns)
        for source in (each for each in self.inputs if each.name in digits):
            column = columns[source.name]
            assert isinstance(column, Numbers)
            cells, limbs = found[source.name] if found else self._tails(source, column, None)
            for at, (name, size, scale) in enumerate(limbs_of(source, digits[source.name])):
                units = np.zeros(len(column), np.int64)
                units[cells] = limbs[:, at] // 10 ** (INPUT_DIGITS - size) if len(cells) else 0
                wider[name] = Numbers(units, column.known, scale)
        return wider

    def _tails(self, source: Input, column: Column, cells: Cells | None) -> tuple[Cells, Cells]:
        """Those of the cells whose further digits could matter, and those digits."""
        if not isinstance(column, Numbers) or column.written is None:
            return np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
        from rulelang.data.table.tails import tails

        cells = np.flatnonzero(column.known) if cells is None else cells[column.known[cells]]
        if (limits := self._limits[source.name]) is not None:
            cells = cells[np.isin(column.units[cells], limits, kind="sort")]
        return cells, tails(column, cells)


class Exact:
    """Gives some of a program's definitions, with all the digits of its inputs."""

    def __init__(self, program: Program, wanted: Sequence[str]) -> None:
        self._program = program = program.pruned(wanted)
        self._wanted, self.versions = wanted, Versions(program)
        rounding = RoundingErrors(program)
        self._moved = {*rounding.errors, *[SCORE] * rounding.is_earned}
        self._doubting = None
        if not (rounding.is_earned or rounding.is_rough) and self._moved.isdisjoint(wanted):
            doubting = rounding.doubting()
            self._doubting = None if overflows(doubting) else Engines(doubting)
        self._is_local = _is_local(program)
        compared = (leaf for leaf in walk(*rounding.comparisons) if isinstance(leaf, nodes.Ref))
        self._compares_locally = _is_local(program.pruned(leaf.name for leaf in compared))
        self._back, self._ahead = np.max([(0, 0), *reaches(program).values()], axis=0).tolist()

    def run(self, batch: Batch, past: Past | None, run: Runner, mend: Runner) -> Results:
        """`run` runs a program on the whole batch, and `mend` on a few stretches of it."""
        if not self._doubting or (past and not self._moved.isdisjoint(past.values)):
            version, wide = self.versions.fitting(batch, self._fitting_past(past, batch))
            return self._on(version, wide, past, run)
        results = run(self._doubting, batch, [*self._wanted, DOUBT], past)
        if not len(doubts := np.flatnonzero(results.pop(DOUBT))):
            return results
        margin = self._back + self._ahead
        near = _around(doubts, margin, margin, batch.positions) if self._compares_locally else None
        version, wide = self.versions.fitting(batch, self._fitting_past(past, batch), near)
        if not version.digits:
            return results
        if near is None or not self._is_local or 2 * len(near) > batch.positions:
            return self._on(version, wide, past, run)
        # The stretches are run end to end. Where two meet, only their margins come out wrong.
        columns = {name: column[near] for name, column in wide.columns.items()}
        stretches = Batch(np.unique(near.searchsorted(batch.offsets)), columns)
        continues = near[0] == 0 and batch.offsets[1] > 0
        mended = self._on(version, stretches, past if continues else None, mend)
        swayed = _around(doubts, self._ahead, self._back, batch.positions)
        for name, values in results.items():
            values[swayed] = mended[name][near.searchsorted(swayed)]
        return results

    def _fitting_past(self, past: Past | None, batch: Batch) -> Version:
        """The coarsest version that holds the cells and the numbers of the past."""
        versions = self.versions
        if not past:
            return versions.plain
        cells = Batch(np.array([0, past.length]), past.columns, source=batch.source)
        version = own = versions.fitting(cells, versions.plain)[0]
        known = self._moved & past.values.keys()
        units = {k: x.denominator for k in known if isinstance(x := past.values[k], Decimals)}
        more = count(_STEP, _STEP)
        while any(10 ** _scale(version.program, name) < unit for name, unit in units.items()):
            least = next(more)
            digits = {s.name: max(own.digits.get(s.name, 0), least) for s in versions.inputs}
            version = versions.keeping(digits, batch.source)
        return version

    def _on(self, version: Version, wide: Batch, past: Past | None, run: Runner) -> Results:
        """The results of a version, on a batch that was widened for it."""
        coarse, fine = self._program, version.program
        if past and version.digits:
            values = dict(past.values)
            for name in self._moved & values.keys():
                before = as_decimals(values[name], _scale(coarse, name))
                factor = 10 ** _scale(fine, name) // int(before.denominator)
                units = before.numerator.astype(object) * factor
                values[name] = units.astype(dtype_of(fine.definitions[name]))
            past = Past(past.length, self.versions.widened(past.columns, version.digits), values)
        results = run(version.engines, wide, self._wanted, past)
        for name in self._moved & results.keys() if version.digits else ():
            unit = fine.grammar.unit if name == SCORE and fine.grammar else 10 ** _scale(fine, name)
            results[name] = Decimals(results[name], unit)
        return results


def _scale(program: Program, name: str) -> int:
    return program.definitions[name].body.extent.scale


def _is_local(program: Program) -> bool:
    """Whether it has no state and no path, so that a cell sways only the positions near it."""
    bodies = (each.body for each in program.definitions.values())
    return not program.cyclic and not any(isinstance(body, nodes.Decode) for body in bodies)


def _around(cells: Cells, before: int, after: int, length: int) -> Cells:
    """In order, the positions that are so near to any of the cells."""
    gaps = np.flatnonzero(np.diff(cells) > before + after + 1)
    starts = np.maximum(cells[np.append(0, gaps + 1)] - before, 0)
    return ranges(starts, np.minimum(cells[np.append(gaps, -1)] + after + 1, length) - starts)


def _limits(program: Program, source: Input) -> list[int] | None:
    """The units next to each constant that it is compared with. None if it has other uses."""

    def is_source(node: nodes.Node) -> bool:
        return isinstance(node, nodes.Column) and node.input == source.name

    found = set()
    for definition in program.definitions.values():
        if is_source(definition.body):
            return None
        for node in walk(definition.body):
            operands = getattr(node, "operands", ())
            if not any(map(is_source, operands)):
                continue
            others = [each.extent for each in operands if not is_source(each)]
            if not isinstance(node, nodes.Compare) or len(others) != 1:
                return None
            if others[0].low != others[0].high:
                return None
            units, one = others[0].low * 10**source.places, 10 ** others[0].scale
            found |= {units // one, -(-units // one)}
    return [each for each in found if abs(each) < 10**INPUT_DIGITS]


def _digits_in(limbs: Cells) -> int:
    """To the last that is not 0."""
    for at in reversed(range(limbs.shape[1])):
        limb = np.ascontiguousarray(limbs[:, at])
        for size in range(INPUT_DIGITS, 0, -_STEP) if limb.any() else ():
            unit = 10 ** (INPUT_DIGITS - size + _STEP)
            if size == _STEP or (limb // unit * unit != limb).any():
                return at * INPUT_DIGITS + size
    return 0


def _too_fine(place: str, name: str) -> DataError:
    return DataError(
        f"{place}: `{name}` has more places than the theory's arithmetic can keep exactly; "
        f"declare how many to round it to, as in `input {name} : number(9).`"
    )
