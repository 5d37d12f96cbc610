"""A theory made ready for explaining: its Program, with the source map that leads to it.

A proof speaks in the user's own expressions. The map gives the node that analysis made of each,
and an engine gives that node's value, so an explanation has no semantics of its own.
"""

from __future__ import annotations

from functools import lru_cache

from rulelang.analysis import analyse_with_map
from rulelang.analysis.amounts import Lowered
from rulelang.analysis.source_map import Indices
from rulelang.engines import Engines
from rulelang.engines.base_theory import BaseTheory
from rulelang.explain.state import carries_of
from rulelang.program import Program
from rulelang.program.nodes import Scan
from rulelang.program.passes import extended
from rulelang.syntax import ast, printer

_DEEPEST_ON_DEMAND = 3


class MappedTheory:
    def __init__(self, theory: BaseTheory) -> None:
        program, self.source_map = analyse_with_map(theory.loaded)
        self.scope = scope = self.source_map.scope
        self.statements: dict[str, ast.ValueStatement | ast.ConstStatement | ast.Strength] = {
            **scope.numbers,
            **{program.strengths[name]: each for name, each in scope.strengths.items()},
        }
        """The statement of each const, value and strength."""
        self.cycles = {
            d.name: (number, group.direction)
            for number, group in enumerate(program.groups)
            for d in group.definitions
            if group.direction
        }
        """For each definition that is state, the number and the direction of its group."""
        self.rounds: dict[str, list[tuple[int, str]]] = {}
        """For each predicate of a same-position cycle, when each round is run, and its name."""
        for moment, d in enumerate(program.definitions.values()):
            if d.round or d.name in self.rounds:
                self.rounds.setdefault(d.owner, []).append((moment, d.name))
        self.carries, probes = carries_of(program)
        self.program = extended(program, probes)
        self.engines = Engines(self.program)
        self.stored = _stored(self.program)
        self._texts: dict[int, str] = {}

    def lowered(self, expression: ast.Expression, indices: Indices = ()) -> Lowered:
        return self.source_map.lowered[id(expression), indices]

    def compares_numbers(self, comparison: ast.Comparison, indices: Indices = ()) -> bool:
        """The sides of any other comparison, of a symbol or of the label, have no node."""
        return (id(comparison.left), indices) in self.source_map.lowered

    def text(self, node: ast.Expression | ast.Statement) -> str:
        if id(node) not in self._texts:
            self._texts[id(node)] = printer.one_line(node)
        return self._texts[id(node)]


mapped_theory = lru_cache(maxsize=4)(MappedTheory)


def _stored(program: Program) -> list[str]:
    """The definitions that an engine gives. The others are worked out where they are read.

    A window sum takes eight bytes a position, and a proof reads it at only a few.
    """
    depth: dict[str, int] = {}
    stored = []
    for name, d in program.definitions.items():
        below = 1 + max((depth.get(ref.name, 0) for ref in d.refs), default=0)
        plain = not (d.body.extent.truth or isinstance(d.body, Scan) or d.role == "label")
        if plain and below <= _DEEPEST_ON_DEMAND:
            depth[name] = below
        elif d.role not in ("property", "premise"):
            stored.append(name)
    return stored
