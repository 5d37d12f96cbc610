"""A theory made ready for explaining: its Program, with the source map that leads to it.

A proof speaks in the user's own expressions. The map gives the node that analysis made of each,
and an engine gives that node's value, so an explanation has no semantics of its own.
"""

from __future__ import annotations

from functools import lru_cache

from rulelang.analysis import Analysis
from rulelang.analysis.amounts import Lowered
from rulelang.analysis.phrases import RECORD
from rulelang.analysis.scope import Scope
from rulelang.analysis.source_map import Indices
from rulelang.engines import Engines
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.contract import PROBABILITIES
from rulelang.explain.state import carries_of
from rulelang.program import Program
from rulelang.program.nodes import Decode
from rulelang.program.passes import extended
from rulelang.syntax import ast, printer

_DEEPEST_ON_DEMAND = 3


class MappedTheory:
    def __init__(self, theory: BaseTheory) -> None:
        analysis = Analysis(theory.loaded, mapped=True)
        assert analysis.source_map
        program, self.source_map = analysis.program, analysis.source_map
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
        self.grammar = MappedGrammar(program.grammar, scope) if program.grammar else None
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


class MappedGrammar:
    def __init__(self, decode: Decode, scope: Scope) -> None:
        from rulelang.engines.paths.tracing import Tracer

        automaton, self.decode, self._scope = decode.automaton, decode, scope
        self.tracer = Tracer(automaton)
        skipped = all(place.phrases[:1] == (RECORD,) for place in automaton.places)
        self.names = [(*p.phrases[skipped:], automaton.parts[p.part]) for p in automaton.places]
        """For each place its phrases, outermost first but for `record`, and then its part."""

    def places_of(self, name: str) -> set[int]:
        """Those that are in a class, a part or a phrase."""
        automaton, classes = self.decode.automaton, list(self._scope.classes)
        return {
            number
            for number, (label, part, phrases, _) in enumerate(automaton.places)
            if name in (classes[label], automaton.parts[part], *phrases)
        }

    def phrase_of(self, earning: int) -> str:
        """The phrase in which an `earn` is written, by its number among the earnings."""
        source, start, end = self.decode.spans[earning]
        return next(
            name
            for name, rules in self._scope.phrases.items()
            for rule in rules
            if rule.span.source is source and rule.span.start <= start and end <= rule.span.end
        )


mapped_theory = lru_cache(maxsize=4)(MappedTheory)


def _stored(program: Program) -> list[str]:
    """The definitions that an engine gives. The others are worked out where they are read.

    A window sum takes eight bytes a position, and a proof reads it at only a few.
    """
    depth: dict[str, int] = {}
    cyclic = {each.name for each in program.cyclic}
    stored = [PROBABILITIES] if program.grammar else []
    for name, d in program.definitions.items():
        below = 1 + max((depth.get(ref.name, 0) for ref in d.refs), default=0)
        plain = not (d.body.extent.truth or d.role in ("label", "path"))
        plain &= not (d.is_stepwise or name in cyclic)
        plain |= d.role == "label test" and program.grammar is not None
        if plain and below <= _DEEPEST_ON_DEMAND:
            depth[name] = below
        elif d.role not in ("property", "premise", "feature", "opening"):
            stored.append(name)
    return stored
