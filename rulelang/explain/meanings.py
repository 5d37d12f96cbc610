"""What each piece of a theory's text means, as nodes that an engine can evaluate.

A proof speaks in the user's own expressions, which the Program no longer has. So each is lowered
again, by the same code that made the Program, and an explanation has no semantics of its own.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from rulelang.analysis import define, order
from rulelang.analysis.amounts import Amount, Lowered
from rulelang.analysis.context import Context
from rulelang.analysis.lower import Lowering
from rulelang.analysis.problems import Problems
from rulelang.analysis.scope import declare
from rulelang.engines import Engines
from rulelang.engines.base_theory import BaseTheory
from rulelang.explain.state import links_of
from rulelang.program import LABEL, Program
from rulelang.program.nodes import Compare, Gate, Node, Scan
from rulelang.program.passes import extended
from rulelang.syntax import ast, printer

Indices = tuple[tuple[str, int], ...]
"""The window indices that are bound, outermost first."""

_DEEPEST_ON_DEMAND = 3


@dataclass
class _Context(Context):
    lowered: dict[tuple[int, Indices], Lowered] = field(default_factory=dict)
    triggers: dict[tuple[int, Indices], str] = field(default_factory=dict)


class _Once(Lowering):
    """Lowers each expression once, so that a scan keeps the helpers that an engine has filled."""

    context: _Context

    def lower(self, expression: ast.Expression) -> Lowered:
        key = id(expression), tuple(self.indices.items())
        if key not in self.context.lowered:
            self.context.lowered[key] = super().lower(expression)
            if isinstance(expression, ast.RunningAggregate):
                name = self.context.triggers[key] = f"trigger {len(self.context.triggers)}"
                self.context.define(
                    name, self.truth(expression.trigger), "probe", "", expression.span
                )
        return self.context.lowered[key]

    def within(self, aggregate: ast.Aggregate, index: int) -> Lowering:
        return _Once(**vars(super().within(aggregate, index)))


class Meanings:
    def __init__(self, theory: BaseTheory) -> None:
        problems = Problems([])
        self.scope = scope = declare(theory.statements, set(), problems)
        self._context = context = _Context(scope, problems, None)
        define.consts(context)
        context.definitions.update(theory.program.definitions)
        context.values.update(theory.program.values)
        self.values: dict[str, ast.ValueStatement | ast.Strength] = {
            **{name: s for name, s in scope.numbers.items() if isinstance(s, ast.ValueStatement)},
            **{f"strength({name})": each for name, each in scope.strengths.items()},
        }
        rules = [rule for each in scope.rules.values() for rule in each]
        for body in filter(None, (each.body for each in [*rules, *self.values.values()])):
            if any(isinstance(node, ast.RunningAggregate) for node in body.descendants()):
                self.lower(body)
        program = replace(theory.program, groups=order.groups(context))
        self.triggers = context.triggers
        """For each scan, the helper that holds its trigger's truth."""
        self.cycles = {
            d.name: (number, group.direction)
            for number, group in enumerate(program.groups)
            for d in group.definitions
            if group.direction
        }
        self.rounds = _rounds(program)
        self.links, carrying = links_of(program)
        self.program = extended(program, carrying)
        self.engines = Engines(self.program)
        self.stored = _stored(self.program.pruned(self._roots(carrying)))
        """The definitions that an engine gives. The others are worked out where they are read."""
        self._texts: dict[int, str] = {}

    def _roots(self, carrying: Mapping[str, Node]) -> list[str]:
        values = [part for value in self.program.values.values() for part in value.parts]
        own = [name for name in self.program.definitions if _is_scan_helper(name)]
        labels = [name for name in self.program.definitions if name.partition("=")[0] == LABEL]
        return [
            *self.program.predicates,
            *values,
            *own,
            *labels,
            *carrying,
            *self.triggers.values(),
        ]

    def _lowering(self, indices: Indices) -> Lowering:
        return _Once(self._context, "", dict(indices))

    def lower(self, expression: ast.Expression, indices: Indices = ()) -> Lowered:
        known = self._context.lowered.get((id(expression), indices))
        return known or self._lowering(indices).lower(expression)

    def compares_numbers(self, comparison: ast.Comparison) -> bool:
        """Whether it is not a test of a symbol or of the label."""
        lowered = self.lower(comparison)
        last = lowered.operands[-1:] if isinstance(lowered, Gate) else (lowered,)
        return any(isinstance(node, Compare) for node in last)

    def value(self, name: str) -> Amount:
        return self._context.value(name, 0, self.values[name].span)

    def window(self, aggregate: ast.Aggregate, indices: Indices) -> list[range]:
        """The values of a window's index, a range for each that is written."""
        return self._lowering(indices).offsets(aggregate)

    def text(self, node: ast.Expression | ast.Statement) -> str:
        if id(node) not in self._texts:
            self._texts[id(node)] = printer.one_line(node)
        return self._texts[id(node)]


def _is_scan_helper(name: str) -> bool:
    return name.startswith(("since ", "until ", "run "))


def _rounds(program: Program) -> dict[str, list[tuple[int, str]]]:
    """For each predicate of a same-position cycle, its rounds and when each is evaluated."""
    rounds: dict[str, list[tuple[int, str]]] = {}
    for number, name in enumerate(program.definitions):
        base, mark, _ = name.partition("#")
        if mark or base in rounds:
            rounds.setdefault(base, []).append((number, name))
    return rounds


def _stored(program: Program) -> tuple[str, ...]:
    """A window sum takes eight bytes a position, and a proof reads it at only a few."""
    depth: dict[str, int] = {}
    for name, definition in program.definitions.items():
        body = definition.body
        below = 1 + max((depth.get(ref.name, 0) for ref in definition.refs), default=0)
        plain = not (body.extent.truth or isinstance(body, Scan) or name == LABEL)
        if plain and below <= _DEEPEST_ON_DEMAND:
            depth[name] = below
    return tuple(name for name in program.definitions if name not in depth)
