"""Claims. A property, a dead rule and two theories' sameness are each one truth that must hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.engines import Engines
from rulelang.engines.predictor import anchors
from rulelang.program import Definition, Group, Program
from rulelang.program.nodes import Node
from rulelang.source import Span
from rulelang.verify.letters import Letters, letters_of
from rulelang.verify.records import Record, batch_of


def extended(program: Program, bodies: Mapping[str, Node]) -> Program:
    """The program with more helpers, each of which may read all before it."""
    added = (Group(0, (Definition(name, body),)) for name, body in bodies.items())
    return replace(program, groups=(*program.groups, *added))


def excerpt(span: Span) -> str:
    """The text on one line, cut short."""
    text = " ".join(span.text.split())
    return text if len(text) <= 60 else f"{text[:57]}..."


class CompiledRule(NamedTuple):
    """`gates` has the body once, or once for each round of a same-position cycle, in order."""

    head: str
    span: Span
    gates: tuple[Node, ...]

    @property
    def text(self) -> str:
        return excerpt(self.span)


def rules_of(program: Program) -> list[CompiledRule]:
    """By predicate, in the order of the source."""
    rounds: dict[str, list[tuple[Node, ...]]] = {name: [] for name in program.predicates}
    for definition in program.definitions.values():
        if definition.role == "predicate":
            rounds[definition.owner].append(definition.body.children)
    return [
        CompiledRule(head, gates[0].span, gates)
        for head, bodies in rounds.items()
        for gates in zip(*bodies, strict=True)
        if gates[0].span
    ]


def judged(batch: Batch, truths: NDArray[Any], anchor: int | None) -> NDArray[np.intp]:
    """The positions where a truth holds, of those that a property speaks of."""
    if anchor is None:
        return np.flatnonzero(truths)
    rows: NDArray[np.intp] = anchors(batch, anchor)
    return np.extract(truths[rows], rows)


class Claim:
    """That the definition `holds` is true at every position of every record, or at its anchor."""

    def __init__(self, program: Program, holds: str) -> None:
        self.program, self.holds = program.pruned([holds]), holds
        self.least = program.anchor or 1
        """The length of the shortest record."""
        self._engines = Engines(self.program)

    @cached_property
    def letters(self) -> dict[str, Letters]:
        return letters_of(self.program)

    def failures(self, records: Sequence[Record], engine: str = "auto") -> dict[int, int]:
        """For each record that breaks the claim, by its index, the first position that does."""
        if not records:
            return {}
        batch = batch_of(records, self.program.inputs)
        holds = self._engines.run(batch, [self.holds], engine=engine, threads=1)[self.holds]
        places = judged(batch, ~holds, self.program.anchor)
        owners = np.searchsorted(batch.offsets, places, "right") - 1
        indices, first = np.unique(owners, return_index=True)
        positions = places[first] - batch.offsets[indices]
        return dict(zip(indices.tolist(), positions.tolist(), strict=True))

    def breaking(self, records: Sequence[Record]) -> list[Record]:
        """The records that break the claim, the shortest first."""
        return sorted((records[index] for index in self.failures(records)), key=len)

    def replayed(self, record: Record) -> Counterexample:
        """A record that is known to break the claim, once the reference engine agrees."""
        if not (found := self.failures([record], "reference")):
            raise AssertionError(f"the reference engine finds no fault in {record}")
        return Counterexample(record, found[0])


class Counterexample(NamedTuple):
    """`position` counts from 0."""

    record: Record
    position: int
