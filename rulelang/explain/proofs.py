"""Proofs of what has a name: predicates, state, values and the label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from rulelang.analysis.scope import conditions
from rulelang.explain import wording
from rulelang.explain.expressions import Expressions, Where, without_total
from rulelang.explain.facts import Facts
from rulelang.explain.path_proofs import PathProver
from rulelang.explain.state import Trail, streak, traced
from rulelang.explain.steps import Proof, Step
from rulelang.program import LABEL, Definition
from rulelang.program.nodes import Ref
from rulelang.source import Span
from rulelang.syntax import ast

_GIST_DEPTH = 4


class Prover(Expressions):
    """Proves things of one record. Positions count from 0. `rivals` is as for `PathProver`."""

    def __init__(self, facts: Facts, rivals: bool = True) -> None:
        super().__init__(facts)
        self._definitions = self.mapped.program.definitions
        self._values = self.mapped.source_map.values
        self._made: dict[tuple[str, int], Proof] = {}
        grammar = self.mapped.grammar
        self.path = PathProver(grammar, facts, self.named, rivals) if grammar else None

    def asked(self, name: str, at: int) -> Proof:
        """As `named`, but with a grammar a class, part or phrase is asked of the path."""
        scope = self.scope
        if self.path and any(name in each for each in (scope.classes, scope.parts, scope.phrases)):
            return self.path.within(name, at)
        return self.named(name, at)

    def on_path(self, at: int) -> str | None:
        return self.path.whereabouts(at) if self.path else None

    def named(self, name: str, at: int) -> Proof:
        """The proof of the label, a predicate or a value."""
        name = LABEL if self._definitions[name].role == "label test" else name
        if (name, at) not in self._made:
            make = self._value if name in self._values else self._predicate
            self._made[name, at] = proof = self._chosen(at) if name == LABEL else make(name, at)
            proof.cycle = self.mapped.cycles.get(name, (None,))[0]
        return self._made[name, at]

    def _value(self, name: str, at: int) -> Proof:
        statement = self.mapped.statements[name]
        value, body = self.facts.number(self._values[name], at), statement.body
        says = f"{name} = {wording.number(value)} at {at + 1}: {self.mapped.text(body)}"
        step = Step("value", name, at + 1, says, None, value, statement.span)
        return Proof(step, lambda: without_total(self.numbers(body, Where(at, name)), body))

    def _predicate(self, name: str, at: int) -> Proof:
        true, rules = bool(self.facts.rows[name][at]), self.scope.rules[name]
        says = f"{name} is {wording.truth(true)} at {at + 1}" + ": it has no rule" * (not rules)
        step = Step("predicate", name, at + 1, says, true)
        if not true:
            return Proof(step, lambda: [self._rule(each, Where(at, name), False) for each in rules])
        where, holding = self._holding(name, at)
        if len(holding) > 1:
            step.details = {"also": [rule.span for rule in holding[1:]]}
            step.says += f" (also by {_lines(step.details['also'])})"
        return Proof(step, lambda: [self._rule(holding[0], where, True)])

    def _holding(self, name: str, at: int) -> tuple[Where, list[ast.Rule]]:
        """The rules that give a true predicate without resting on it."""
        where, rules = Where(at, name, (), self.derived(name, at)), self.scope.rules[name]
        return where, [r for r in rules if all(self.holds(each, where) for each in conditions(r))]

    def _rule(self, rule: ast.Rule, where: Where, true: bool) -> Proof:
        text = self.mapped.text(rule)
        step = Step("rule", text, where.at + 1, text, true, span=rule.span)
        return Proof(step, partial(self.conjunction, conditions(rule), where, true))

    def read(self, ref: Ref, where: Where) -> Proof:
        name, at = ref.name, where.at + ref.offset
        if not ref.offset or name not in self.mapped.cycles or name == LABEL:
            return self.named(name, at)
        if not self.facts.rows[name][at]:
            return self._false_since(name, at, abs(ref.offset) if name == where.owner else 1)
        trail = traced(self.mapped.carries, self.facts.results, name, at)
        return self.named(name, at) if trail.start == at else self._true_since(name, at, trail)

    def _true_since(self, name: str, at: int, trail: Trail) -> Proof:
        origin, start, taken = self._definitions[trail.origin], trail.start, trail.taken
        origin = self._definitions[origin.owner] if origin.round else origin
        cycle, direction = self.mapped.cycles[name]
        rules: Counter[Span] = Counter()
        for carry, count in taken.items():
            rules.update({carry.rule: count} if carry.rule else {})
        spans = sorted(rules, key=lambda span: (span.source.name, span.start))
        unbroken = all(carry.target == name and abs(carry.offset) == 1 for carry in taken)
        text = _as_written(self._definitions[name])
        if unbroken:
            says = f"{text} {'since' if direction > 0 else 'until'} position {start + 1}"
        else:
            first = "" if origin.name == name else f"{_as_written(origin)} at "
            says = f"{text} at {at + 1} goes back to {first}position {start + 1}"
        if gist := self._gist(origin.owner, start):
            says += f", started by {gist}"
        says += f"; carried to {at + 1} by {_lines(spans)}"
        details = {
            "start": start + 1,
            "origin": _as_written(origin),
            "every": 1 if unbroken else None,
            "carried_by": [{"source": span, "times": rules[span]} for span in spans],
        }
        step = Step("state", text, at + 1, says, True, details=details)
        return Proof(step, lambda: [self.named(origin.name, start)], cycle)

    def _false_since(self, name: str, at: int, every: int) -> Proof:
        cycle, direction = self.mapped.cycles[name]
        passed = self.facts.results[name][at :: -direction * every]
        if (length := streak(passed, False)) == 1:
            return self.named(name, at)
        start = at - (length - 1) * direction * every
        says = f"{name} is false from position {min(start, at) + 1} to {max(start, at) + 1}"
        says += f", in steps of {every}" * (every > 1)
        details = {"start": start + 1, "origin": name, "every": every}
        step = Step("state", name, at + 1, says, False, details=details)
        if length == len(passed):
            step.says += ": nothing started it"
            return Proof(step)
        step.says += f"; it held at {start - direction * every + 1}"
        return Proof(step, lambda: [self.named(name, start)], cycle)

    def _gist(self, name: str, at: int) -> str:
        """The first condition of a true predicate, and the first comparison that it rests on."""
        title = ""
        for _ in range(_GIST_DEPTH):
            if name not in self.scope.rules or not self.facts.rows[name][at]:
                break
            where, (rule, *_) = self._holding(name, at)
            if not (parts := conditions(rule)):
                break
            first = self._leading(parts, where)
            lowered, title = self.mapped.lowered(first), title or self.mapped.text(first)
            if isinstance(first, ast.Comparison) and self.mapped.compares_numbers(first):
                return f"{title}: {self.comparison(first, where).remark}"
            if isinstance(lowered, Ref) and lowered.edge and not at:
                return "`initially`" if title == self.mapped.text(first) else title
            if not isinstance(lowered, Ref) or lowered.offset:
                break
            name = lowered.name
        return title

    def _leading(self, parts: Sequence[ast.Expression], where: Where) -> ast.Expression:
        """The first condition that holds and is not a negation, if there is one."""
        true = [each for each in parts if self.holds(each, where)]
        first = next((each for each in true if not isinstance(each, ast.Negation)), true[0])
        return (
            self._leading(first.operands, where) if isinstance(first, ast.And | ast.Or) else first
        )

    def _chosen(self, at: int) -> Proof:
        """The engine has chosen the label. This only sets out what it chose from."""
        if self.path:
            return self.path.label(at)
        classes, named = self.mapped.program.classes, self.mapped.program.strengths
        chosen = classes[self.facts.rows[LABEL][at]]
        names = sorted((each.name for each in classes), key=lambda name: name != chosen.name)
        true = {
            name: self.facts.number(self._values[named[name]], at) if name in named else None
            for name in names
            if self.facts.rows[name][at]
        }
        says = f"the label at {at + 1} is {chosen.name}: {_decided(true)}"
        rows = [
            {"class": each.name, "holds": each.name in true, "strength": true.get(each.name)}
            for each in classes
        ]
        details = {"class": chosen.name, "label": chosen.labels[0], "classes": rows}
        strengths = [named[name] for name in true if name in named]
        false = [name for name in names if name not in true]
        asides = (len(false) if true else 0) + (len(strengths) if len(true) == 1 else 0)
        return Proof(
            Step("label", LABEL, at + 1, says, details=details),
            lambda: [self.named(name, at) for name in (*true, *strengths, *false)],
            asides=asides,
        )


def _as_written(state: Definition) -> str:
    return f"{LABEL} = {state.owner}" if state.role == "label test" else state.owner


def _decided(true: dict[str, Fraction | None]) -> str:
    """In words, why the chosen class, which stands first, won over the other true ones."""
    if len(true) < 2:
        return "the only true class" if true else "no class is true, and it is the default"
    best, *others = true.values()
    listed = ", ".join(
        f"{name} {'with none' if each is None else wording.number(each)}"
        for name, each in true.items()
    )
    if best is None:
        return (
            f"declared first of the true classes ({', '.join(true)}), none of which has a strength"
        )
    if best in others:
        return f"it ties for the highest strength, and is declared first ({listed})"
    return f"the strongest of the true classes ({listed})"


def _lines(spans: Sequence[Span]) -> str:
    files: dict[str, set[int]] = {}
    for span in spans:
        files.setdefault(wording.line(span).rpartition(":")[0], set()).add(span.line)
    return ", ".join(f"{name}:{', '.join(map(str, sorted(each)))}" for name, each in files.items())
