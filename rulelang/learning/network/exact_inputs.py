"""What a circuit is given exactly: windows in time, rounded numbers, lists' matches, and the time.

A window of a day may cover any number of rows, and floats would round ties differently. So an
engine works these out as the theory has them, and the circuit reads each like a number input.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Numbers
from rulelang.engines import Engines
from rulelang.engines.contract import Results
from rulelang.engines.stream import Stream
from rulelang.program import Definition, Group, Program
from rulelang.program import nodes as n
from rulelang.program.definitions import TIME_STEP
from rulelang.program.finer import rounded
from rulelang.program.passes import extended, input_for, rewritten

_TIME = "the time"


class ExactInputs:
    """`rows` has the circuit's row for each of the program's definitions that it reads."""

    def __init__(self, program: Program, rows: dict[str, int]) -> None:
        self.program, self.rows = program, rows

    @cached_property
    def _engines(self) -> Engines:
        return Engines(rounded(self.program))

    def __reduce__(self) -> tuple[type[ExactInputs], tuple[Program, dict[str, int]]]:
        return ExactInputs, (self.program, self.rows)

    def added_to(self, batch: Batch) -> Batch:
        """The bound batch with a column for each, unless it has them already."""
        if all(input_for(name) in batch.columns for name in self.rows):
            return batch
        return self._with(batch, self._engines.run(batch, list(self.rows)))

    def feeder(self) -> Callable[[Batch], Batch | None]:
        """A function that takes the next block, and gives what that settles, with those columns."""
        stream = Stream(self.program, self._engines.run, list(self.rows))
        return lambda block: self._with(*settled) if (settled := stream.feed(block)) else None

    def _with(self, batch: Batch, results: Results) -> Batch:
        known, definitions = np.broadcast_to(True, batch.positions), self.program.definitions
        added = {
            input_for(name): Numbers(
                _units(results[name]), known, definitions[name].body.extent.scale
            )
            for name in self.rows
        }
        return replace(batch, columns={**batch.columns, **added})

    def removed_from(self, batch: Batch) -> Batch:
        own = set(map(input_for, self.rows))
        return replace(batch, columns={k: c for k, c in batch.columns.items() if k not in own})


def _units(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.int64) if values.dtype == bool else values


def split_off(program: Program, wanted: Sequence[str]) -> tuple[Program, Program, list[str]]:
    """The program that a circuit can run; the one that gives it the rest; and what that gives."""
    time = program.time.name if program.time else None
    if not (time or program.exact):
        return program, program, []

    def is_time(node: n.Node) -> bool:
        return isinstance(node, n.Column) and node.input == time

    def timeless(node: n.Node) -> n.Node:
        if isinstance(node, n.Known) and node.input == time:
            return n.Not((n.Pad(offset=node.offset),))
        return replace(node, input=input_for(_TIME)) if is_time(node) else node  # type: ignore[call-arg]

    def is_exact(each: Definition) -> bool:
        return each.name in program.exact or each.name == TIME_STEP

    def cut(group: Group) -> Group:
        definitions = tuple(
            replace(d, body=n.Column(input_for(d.name), d.body.extent)) if is_exact(d) else d
            for d in group.definitions
        )
        is_cycle = len(definitions) > 1 or definitions == group.definitions
        return Group(group.direction * is_cycle, definitions)

    rest = replace(program, groups=tuple(map(cut, program.groups))).pruned(wanted)
    clock = next((leaf for leaf in _leaves(rest) if is_time(leaf)), None)
    if any(isinstance(leaf, n.Column | n.Known) and leaf.input == time for leaf in _leaves(rest)):
        rest = rewritten(rest, timeless)
    whole = extended(program, {_TIME: replace(clock, offset=0)} if clock else {})
    read = {leaf.input for leaf in _leaves(rest) if isinstance(leaf, n.Column)}
    names = [name for name in whole.definitions if input_for(name) in read]
    return rest, replace(whole.pruned(names), anchor=None), names


def _leaves(program: Program) -> Iterable[n.Leaf]:
    return (leaf for each in program.definitions.values() for leaf in each.leaves)
