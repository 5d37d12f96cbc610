"""Keeps the digits of numbers that have more places than their input's six.

A theory is compiled for six places. Where a batch has more that could matter, it is run by a
*finer* program, in which an input is the sum of its own column and of others that hold the rest.
An input that is only compared with constants needs the rest only in cells that round to one.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.analysis import analyse_finer
from rulelang.data.batch import Batch, Column, Numbers
from rulelang.engines import Engines
from rulelang.errors import DataError, TheoryError
from rulelang.program import Input, Program, nodes
from rulelang.program.definitions import limbs_of
from rulelang.program.limits import INPUT_DIGITS
from rulelang.program.walk import walk
from rulelang.syntax.files import Loaded


class Version(NamedTuple):
    """A theory's program, for so many further digits of each input."""

    digits: Mapping[str, int]
    program: Program
    engines: Engines


class Versions:
    def __init__(self, loaded: Loaded, program: Program) -> None:
        self._loaded, self._inputs = loaded, [each for each in program.inputs if each.keeps_digits]
        self.plain = Version({}, program, Engines(program))
        self._finer: dict[tuple[tuple[str, int], ...], Version] = {}
        self._limits: dict[str, list[int] | None] = {}

    def fitting(self, batch: Batch, least: Version) -> tuple[Version, Batch]:
        """The version that is exact for the batch and no coarser than `least`, and its batch."""
        found = {s.name: self._tails(s, batch.columns[s.name]) for s in self._inputs}
        digits = dict(least.digits)
        for name, (cells, limbs) in found.items():
            if (needed := _digits_in(limbs)) > digits.get(name, 0):
                digits[name] = needed
                is_last = needed == limbs.shape[1] * INPUT_DIGITS and self._limits[name] is None
                if is_last and len(lost := np.flatnonzero(limbs[:, -1] % 10)):
                    raise _too_fine(batch.place(int(cells[lost[0]])), name)
        if not digits:
            return least, batch
        try:
            version = self.keeping(digits)
        except TheoryError:
            finest = max(digits, key=digits.__getitem__)
            raise _too_fine(batch.source or "the data", finest) from None
        return version, replace(batch, columns=self.widened(batch.columns, digits, found))

    def keeping(self, digits: Mapping[str, int]) -> Version:
        """The version with so many further digits of each input."""
        if digits and (key := tuple(sorted(digits.items()))) not in self._finer:
            program = analyse_finer(self._loaded, digits)
            self._finer[key] = Version(digits, program, Engines(program))
        return self._finer[key] if digits else self.plain

    def widened(
        self,
        columns: Mapping[str, Column],
        digits: Mapping[str, int],
        found: Mapping[str, Any] | None = None,
    ) -> dict[str, Column]:
        """The columns with those that hold the further digits."""
        wider = dict(columns)
        for source in (each for each in self._inputs if each.name in digits):
            column = columns[source.name]
            assert isinstance(column, Numbers)
            cells, limbs = found[source.name] if found else self._tails(source, column)
            for at, (name, count, scale) in enumerate(limbs_of(source, digits[source.name])):
                units = np.zeros(len(column), np.int64)
                units[cells] = limbs[:, at] // 10 ** (INPUT_DIGITS - count) if len(cells) else 0
                wider[name] = Numbers(units, column.known, scale)
        return wider

    def _tails(self, source: Input, column: Column) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The cells whose further digits could matter, and those digits."""
        if not isinstance(column, Numbers) or column.written is None:
            return np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
        from rulelang.data.table.tails import tails

        if source.name not in self._limits:
            self._limits[source.name] = _limits(self.plain.program, source)
        limits, matters = self._limits[source.name], column.known
        if limits is not None:
            matters = matters & np.isin(column.units, limits, kind="sort")
        return (cells := np.flatnonzero(matters)), tails(column, cells)


def rescaled(
    values: Mapping[str, NDArray[Any]], coarse: Program, fine: Program
) -> dict[str, NDArray[Any]]:
    """Some definitions' values, in the units of a program that keeps more digits."""
    found = dict(values)
    for name, cells in values.items():
        before, after = (each.definitions[name].body.extent for each in (coarse, fine))
        if cells.dtype != np.bool_:
            scaled = cells.astype(object) * 10 ** (after.scale - before.scale)
            fits = max(-after.low, after.high) < 1 << 63
            found[name] = scaled.astype(np.int64) if fits else scaled
    return found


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


def _digits_in(limbs: NDArray[np.int64]) -> int:
    """To the last that is not 0, as a multiple of 3 so that few programs are made."""
    for at in reversed(range(limbs.shape[1])):
        if (used := limbs[:, at][limbs[:, at] != 0]).size:
            counts = range(3, INPUT_DIGITS + 1, 3)
            return at * INPUT_DIGITS + next(
                n for n in counts if not (used % 10 ** (INPUT_DIGITS - n)).any()
            )
    return 0


def _too_fine(place: str, name: str) -> DataError:
    return DataError(
        f"{place}: `{name}` has more places than the theory's arithmetic can keep exactly; "
        f"declare how many to round it to, as in `input {name} : number(9).`"
    )
