"""Taking up many records at once, each where it was left.

An engine takes a `Past` for one record only. To give each record its own, its last positions are
put before the new ones and run again. They would come out wrong, as they lack what came before
them, so the program is rewritten to read every remembered value there from a column:

    on :- start or on@-1.        becomes        on :- given-on or (not given, (start or on@-1)).

That is an ordinary Program, so both engines run it as they run any other.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Numbers
from rulelang.engines import Engines
from rulelang.engines.contract import Results, magnitude
from rulelang.program import Definition, Group, Input, Program
from rulelang.program import nodes as n
from rulelang.program.passes import input_for

_GIVEN = input_for("")
LIMB = 10**18
"""A number that is too large for one column is cut into digits of this base."""


class Resumer:
    """Runs one program for the same definitions, on records whose first values are given."""

    def __init__(self, program: Program, wanted: Sequence[str]) -> None:
        self._program = program.pruned(wanted)
        self.remembered = self._program.remembered
        self._wanted = tuple(dict.fromkeys([*wanted, *self.remembered]))
        self._engines: dict[tuple[int, ...], Engines] = {}
        """By how many columns each remembered value takes."""

    def run(
        self,
        batch: Batch,
        given: NDArray[np.bool_],
        values: Mapping[str, NDArray[Any]],
        engine: str,
        threads: int | None,
    ) -> Results:
        """The wanted and the remembered definitions. The first are right only where not `given`.

        `values` has the remembered ones at every position: 0 where they are not given.
        """
        zeros = np.zeros(batch.positions, np.int64)
        columns, counts = {**batch.columns, _GIVEN: Numbers(zeros, given, 0)}, {}
        for name in self.remembered:
            extent, cells = self._program.definitions[name].body.extent, values[name]
            parts = [zeros] if extent.truth else limbs(cells)
            for at, units in enumerate(parts):
                known = cells if extent.truth else given
                columns[_column(name, at)] = Numbers(units, known, extent.scale)
            counts[name] = len(parts)
        if (key := tuple(counts.values())) not in self._engines:
            self._engines[key] = Engines(_resumed(self._program, counts))
        widened = replace(batch, columns=columns)
        return self._engines[key].run(widened, self._wanted, None, engine, threads)


def _column(name: str, limb: int) -> str:
    return input_for(f"{name} {limb}")


def limbs(numbers: NDArray[Any]) -> list[NDArray[np.int64]]:
    """The digits in the base `LIMB`, the lowest first."""
    found = []
    while magnitude(numbers) >= LIMB:
        found.append((numbers % LIMB).astype(np.int64))
        numbers = numbers // LIMB
    return [*found, numbers.astype(np.int64, copy=False)]


def _resumed(program: Program, counts: Mapping[str, int]) -> Program:
    groups = []
    for way, group in program.groups:
        parts = [_overridden(d, counts[d.name]) if d.name in counts else (d,) for d in group]
        definitions = tuple(each for part in parts for each in part)
        if len(group) == 1 and not any(ref.name == group[0].name for ref in group[0].refs):
            groups += [Group(way, definitions[:1]), *(Group(0, (d,)) for d in definitions[1:])]
        else:
            groups.append(Group(way, definitions))
    inputs = [
        Input(_column(name, at), "number", places=program.definitions[name].body.extent.scale)
        for name, count in counts.items()
        for at in range(count)
    ]
    inputs = [*program.inputs, Input(_GIVEN, "number"), *inputs]
    return replace(program, groups=tuple(groups), inputs=tuple(inputs))


def _overridden(definition: Definition, count: int) -> tuple[Definition, ...]:
    """What takes its place. Some nodes have to stay a definition's whole body."""
    name, body, given = definition.name, definition.body, n.Known(_GIVEN)
    if body.extent.truth:
        worked_out = n.Gate((n.Not((given,)), body), "all")
        return (replace(definition, body=n.Gate((n.Known(_column(name, 0)), worked_out), "any")),)
    largest, terms = max(-body.extent.low, body.extent.high), list[n.Node]()
    for at in range(count):
        most = min(largest // LIMB**at + 1, LIMB)
        cell = n.Column(_column(name, at), n.Extent(-most, most, body.extent.scale))
        terms.append(n.Product((cell, n.Const(LIMB**at))) if at else cell)
    value = n.Sum(tuple(terms)) if count > 1 else terms[0]
    if isinstance(body, n.Scan):
        term, restart = body.operands
        operands = n.Select((given, value, term)), n.Gate((given, restart), "any")
        return (replace(definition, body=body.with_children(operands)),)
    if not isinstance(body, n.Window | n.Rounded):
        return (replace(definition, body=n.Select((given, value, body))),)
    inner = replace(definition, name=f"{name} afresh", limit=None)
    return inner, replace(definition, body=n.Select((given, value, n.Ref(inner.name, body.extent))))
