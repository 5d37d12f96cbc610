"""Claims. A property, a dead rule and two theories' sameness are each one truth that must hold."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.engines import Engines, evaluate
from rulelang.engines.predictor import anchors
from rulelang.program import Program
from rulelang.program.nodes import Node
from rulelang.program.passes import extended
from rulelang.verify.letters import Letters, letters_of
from rulelang.verify.records import Record, batch_of
from rulelang.verify.runnable import Runnable, unlimited


def positions_where(batch: Batch, truths: NDArray[Any], anchor: int | None) -> NDArray[np.intp]:
    """The positions where a truth holds. With an anchor, only the anchors count."""
    if anchor is None:
        return np.flatnonzero(truths)
    rows: NDArray[np.intp] = anchors(batch, anchor)
    return np.extract(truths[rows], rows)


def evaluate_nodes(program: Program, batch: Batch, nodes: Iterable[Node]) -> list[NDArray[Any]]:
    """The values, at every position, of some nodes that read the program's definitions."""
    named = {f"node {index}": node for index, node in enumerate(nodes)}
    found = evaluate(extended(unlimited(program), named), batch, list(named)) if named else {}
    return [found[name] for name in named]


class Claim:
    """That the definition `holds` is true at every position of every record, or at its anchor."""

    def __init__(self, program: Program, holds: str) -> None:
        self.program, self.holds = program.pruned([holds]), holds
        self.least = program.anchor or 1
        """The length of the shortest record."""
        self._engines, self._runnable = Engines(unlimited(self.program)), Runnable(self.program)

    @cached_property
    def letters(self) -> dict[str, Letters]:
        return letters_of(self.program)

    def failures(self, records: Sequence[Record], engine: str = "auto") -> dict[int, int]:
        """For each record that breaks the claim, by its index, the first position that does."""
        if not records:
            return {}
        batch = batch_of(records, self.program.inputs)
        holds = self._engines.run(batch, [self.holds], engine=engine, threads=1)[self.holds]
        places = positions_where(batch, ~holds, self.program.anchor)
        owners = np.searchsorted(batch.offsets, places, "right") - 1
        indices, first = np.unique(owners, return_index=True)
        positions = places[first] - batch.offsets[indices]
        runs = ~np.isin(indices, self._runnable.refused(batch) if len(indices) else ())
        return dict(zip(indices[runs].tolist(), positions[runs].tolist(), strict=True))

    def shortest_failing(self, records: Sequence[Record]) -> Record | None:
        """The shortest of the records that break the claim, if any does."""
        return min((records[index] for index in self.failures(records)), key=len, default=None)

    def replayed(self, record: Record) -> Counterexample:
        """A record that is known to break the claim, once the reference engine agrees."""
        if not (found := self.failures([record], "reference")):
            raise AssertionError(f"the reference engine finds no fault in {record}")
        return Counterexample(record, found[0])


class Counterexample(NamedTuple):
    """A record that breaks a claim, and the first position that does, counted from 0."""

    record: Record
    position: int
