"""What each expression in a theory's text became, for those who speak in the user's own terms."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from rulelang.analysis.amounts import Amount, Lowered
from rulelang.analysis.scope import Scope
from rulelang.program.nodes import Node
from rulelang.program.weight_matrix import WeightMatrix

Indices = tuple[tuple[str, int], ...]
"""The window indices that are bound, with their values, outermost first."""
Occurrence = tuple[int, Indices]
"""An expression's `id`, since equal ones may stand in several places, and the indices there."""


class MatrixScore(NamedTuple):
    """A matrix laid on an input from an offset on. In a test of its p-value, it needs `least`."""

    matrix: WeightMatrix
    input: str
    offset: int
    score: Amount
    least: int | None


class ListPlace(NamedTuple):
    """A list that is read in an input at an offset. `size` is that of a match which begins there.

    It is None where the word alone is looked for.
    """

    name: str
    input: str
    offset: int
    size: Node | None = None
    width: int = 1


@dataclass
class SourceMap:
    scope: Scope
    lowered: dict[Occurrence, Lowered] = field(default_factory=dict)
    """Every expression that is a truth value or a number, but for the commas of a rule's body."""
    windows: dict[Occurrence, list[range]] = field(default_factory=dict)
    """The values of a window's index: a range for each that is written."""
    triggers: dict[Occurrence, str] = field(default_factory=dict)
    """For a `since`, `until` or `run`, the definition that holds its trigger's truth. For a `for`
    it holds the condition's, and for a `last`, whether there is a value."""
    steps: dict[Occurrence, int] = field(default_factory=dict)
    """For the same, how far apart the positions that it covers are."""
    matrices: dict[Occurrence, list[MatrixScore]] = field(default_factory=dict)
    """For a matrix's score or a test of its p-value, the matrices of its statement."""
    lists: dict[Occurrence, ListPlace] = field(default_factory=dict)
    values: dict[str, Amount] = field(default_factory=dict)
    """Each value and strength, as a rule reads it."""
