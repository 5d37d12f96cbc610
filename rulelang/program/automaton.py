"""A grammar as a finite automaton. A path through it labels a whole record.

    record --> inside+, (earn(-3), helix{2})?.

    start ─▶ inside ─(-3)─▶ helix ─▶ helix ─▶ END          `inside` also leads to itself, and to END

A *step* is a state that takes one position. A *junction* takes none: it is the start, an `earn`
that varies along the record, or a fork that many states share. What a state earns at a position
comes from a *column*. The columns are the parts, then the varying `earn`s, then those again as
they stand past the record's end. An `earn` that is one fixed number is on an edge.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

END = -1
"""The target of an edge by which a path may finish."""


class Place(NamedTuple):
    """Where in the grammar a position stands."""

    label: int
    """The number of its class."""
    part: int
    """The number of its part, which may be the class itself."""
    phrases: tuple[str, ...]
    """The phrases that it is inside, outermost first."""
    opens: tuple[str, ...] = ()
    """Those that start here, of the phrases whose uses can follow straight on each other."""


class Edge(NamedTuple):
    target: int
    earns: tuple[int, ...] = ()
    """The fixed `earn`s that it passes, by number."""


class State(NamedTuple):
    place: int | None
    """None for a junction."""
    earn: int | None
    """The varying `earn` that a junction stands for, by number."""
    edges: tuple[Edge, ...]
    """Of paths with one score, that which first takes an earlier edge is chosen."""


@dataclass(frozen=True, eq=False)
class Automaton:
    states: tuple[State, ...]
    """The steps, and then each junction after those that it leads to. The last is the start."""
    places: tuple[Place, ...]
    """In the order of their classes, and then of their parts."""
    parts: tuple[str, ...]
    labels: int
    """How many classes there are."""
    varying: int
    """How many `earn`s vary along the record."""
    fixed: int
    """How many do not."""

    @property
    def start(self) -> int:
        return len(self.states) - 1

    @cached_property
    def steps(self) -> int:
        return sum(state.place is not None for state in self.states)

    @property
    def columns(self) -> int:
        return len(self.parts) + 2 * self.varying

    def column(self, state: State, at_end: bool = False) -> int | None:
        """The column that a state earns from, if any."""
        if state.place is not None:
            return self.places[state.place].part
        return None if state.earn is None else len(self.parts) + state.earn + at_end * self.varying

    @cached_property
    def part_labels(self) -> tuple[int, ...]:
        """The class of each part."""
        labels = {place.part: place.label for place in self.places}
        return tuple(labels[part] for part in range(len(self.parts)))
