"""What each expression in a theory's text became, for those who speak in the user's own terms."""

from __future__ import annotations

from dataclasses import dataclass, field

from rulelang.analysis.amounts import Amount, Lowered
from rulelang.analysis.scope import Scope

Indices = tuple[tuple[str, int], ...]
"""The window indices that are bound, with their values, outermost first."""
Occurrence = tuple[int, Indices]
"""An expression's `id`, since equal ones may stand in several places, and the indices there."""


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
    values: dict[str, Amount] = field(default_factory=dict)
    """Each value and strength, as a rule reads it."""
