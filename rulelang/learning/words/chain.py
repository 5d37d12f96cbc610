"""The grammar that BIO labels and their relatives imply.

Whatever the labels' scheme, each type of chunk has four states: its first word (B), an inner one
(I), its last (E), and a chunk of one word (S). A state gives the theory's nearest label, so under
BIO both B and S print `B-`. Every path is whole chunks, and so no output is ill-formed.

    record --> (O | S | B, I*, E)*.

Labels that mark no chunks have a state each, and any may follow any.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.program import Program
from rulelang.program.automaton import END, Automaton, Edge, Place, State
from rulelang.results.spans import ChunkFinder
from rulelang.runtime.translator import Floats, Integers

_PRINTED = {"B": "BI", "I": "I", "E": "EI", "S": "SBEI"}
"""For each place in a chunk, the tags that can stand for it, the best first."""


class ChunkState(NamedTuple):
    """`place` is B, I, E or S in a chunk of that `kind`, or else O."""

    label: int
    place: str
    kind: str = ""

    @property
    def opens(self) -> bool:
        return self.place in "BSO"

    @property
    def closes(self) -> bool:
        return self.place in "ESO"


class ChunkChain:
    def __init__(self, states: Sequence[ChunkState], classes: int) -> None:
        self.states, self.classes = tuple(states), classes
        self.labels = np.array([each.label for each in states], np.uint8)

    @classmethod
    def of(cls, program: Program) -> ChunkChain:
        chunks, count = ChunkFinder.of(program), len(program.classes)
        tags = chunks.tags if chunks else [("O", "")] * count
        states = [ChunkState(k, "O") for k, (tag, _) in enumerate(tags) if tag == "O"]
        for kind in chunks.types if chunks else ():
            own = {tag: k for k, (tag, of) in enumerate(tags) if of == kind and tag != "O"}
            printed = {
                place: next(own[tag] for tag in ways if tag in own)
                for place, ways in _PRINTED.items()
                if own.keys() & set(ways)
            }
            places = printed if {"B", "E"} <= printed.keys() else "S"
            states += (ChunkState(printed[place], place, kind) for place in places)
        return cls(sorted(states), count)

    def __len__(self) -> int:
        return len(self.states)

    def _may_follow(self, one: ChunkState, other: ChunkState) -> bool:
        if not (one.closes and other.opens):
            return not one.closes and not other.opens and one.kind == other.kind
        # With `I-` alone, two chunks of a type that touch would read as one.
        labels = {each.label for each in self.states if each.kind == one.kind}
        is_plain = len(labels) == 1 and ChunkState(one.label, "I", one.kind) in self.states
        return not (is_plain and one.kind == other.kind)

    @cached_property
    def steps(self) -> list[tuple[int, int]]:
        """The pairs of states that may follow each other. `len(self)` is the record's edge."""
        states, edge = list(enumerate(self.states)), len(self)
        found = [(a, b) for a, one in states for b, other in states if self._may_follow(one, other)]
        found += [(a, edge) for a, one in states if one.closes]
        return sorted(found + [(edge, b) for b, other in states if other.opens])

    @cached_property
    def automaton(self) -> Automaton:
        """Each state is a part, and each of the `steps` has a fixed `earn`."""
        edges, edge = [list[Edge]() for _ in range(len(self) + 1)], len(self)
        for number, (source, target) in enumerate(self.steps):
            edges[source].append(Edge(END if target == edge else target, (number,)))
        edges[edge].append(Edge(END))
        return Automaton(
            tuple(State(k if k < edge else None, None, tuple(own)) for k, own in enumerate(edges)),
            tuple(Place(each.label, k, ()) for k, each in enumerate(self.states)),
            tuple(map(str, range(edge))),
            self.classes,
            0,
            len(self.steps),
        )

    def alike(self, *aspects: str) -> Floats:
        """For each two states, 1 if they agree in those fields or properties."""
        keys = [[getattr(state, name) for name in aspects] for state in self.states]
        return np.array([[a == b for b in keys] for a in keys], np.float32)

    def agreement(self, chunks: ChunkFinder | None) -> Floats:
        """For each class and state: 1 if the state gives it, and a half if only the type is its."""
        kinds = [kind for _, kind in chunks.tags] if chunks else [""] * self.classes
        rows = [
            [1 if s.label == label else 0.5 * (s.kind == kind != "") for s in self.states]
            for label, kind in enumerate(kinds)
        ]
        return np.array(rows, np.float32)

    def reopened(self, labels: NDArray[Any], fitting: NDArray[np.bool_]) -> int:
        """How many observed labels are not as their state is printed, such as an opening `I-`."""
        is_printed = (fitting & (self.labels == labels[:, None])).any(axis=1)
        return int((~is_printed & (labels >= 0)).sum())

    def fitting(
        self, labels: NDArray[Any], offsets: Integers, chunks: ChunkFinder | None
    ) -> NDArray[np.bool_]:
        """For each position, the states that its observed class allows. -1 allows any.

        The chunks are read as `score` reads them, so one may open with `I-`.
        """
        if chunks is None:
            return np.asarray((labels[:, None] == self.labels) | (labels < 0)[:, None])
        may_part, may_join = _seams(labels, offsets, chunks)
        columns = []
        for state in self.states:
            if state.place == "O":
                columns.append(labels == state.label)
                continue
            own = [k for k, (tag, of) in enumerate(chunks.tags) if of == state.kind and tag != "O"]
            before = may_part if state.opens else may_join
            after = may_part if state.closes else may_join
            columns.append(np.isin(labels, own) & before[:-1] & after[1:])
        return np.asarray(np.column_stack(columns) | (labels < 0)[:, None])


def _seams(
    labels: NDArray[Any], offsets: Integers, chunks: ChunkFinder
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Before each position and after the last: whether a chunk may end, and whether it may go on.

    Beside a position that has no label, it may do either.
    """
    tags = np.array([*(tag for tag, _ in chunks.tags), "?"])[labels]
    must_part = np.append(np.isin(tags, [*"BSO"]), True) | np.append(True, np.isin(tags, [*"ESO"]))
    must_part[offsets] = True
    is_start = np.zeros_like(must_part)
    is_start[chunks.within(labels, offsets).starts] = True
    is_unseen = np.append(labels < 0, False) | np.append(False, labels < 0)
    return must_part | is_unseen | is_start, ~must_part & (is_unseen | ~is_start)
