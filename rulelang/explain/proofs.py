"""Proofs of what has a name: predicates, state, values and the label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from rulelang.explain import wording
from rulelang.explain.expressions import Expressions, Where, untitled
from rulelang.explain.facts import Facts
from rulelang.explain.state import Trail, followed, streak
from rulelang.explain.steps import Proof, Step
from rulelang.program import LABEL
from rulelang.program.nodes import Ref
from rulelang.source import Span
from rulelang.syntax import ast

_GIST_DEPTH = 4


def conditions(rule: ast.Rule) -> Sequence[ast.Expression]:
    body = rule.body
    return body.operands if isinstance(body, ast.And) else [body] if body else []


class Prover(Expressions):
    """Proves things of one record. Positions count from 0."""

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self._made: dict[tuple[str, int], Proof] = {}

    def named(self, name: str, at: int) -> Proof:
        """The proof of the label, a predicate or a value."""
        name = LABEL if name.startswith(f"{LABEL}=") else name
        if (name, at) not in self._made:
            make = self._value if name in self.meanings.values else self._predicate
            self._made[name, at] = proof = self._chosen(at) if name == LABEL else make(name, at)
            proof.cycle = self.meanings.cycles.get(name, (None,))[0]
        return self._made[name, at]

    def value(self, name: str, at: int) -> Proof:
        return self.named(name, at)

    def _value(self, name: str, at: int) -> Proof:
        statement = self.meanings.values[name]
        value, body = self.facts.number(self.meanings.value(name), at), statement.body
        says = f"{name} = {wording.number(value)} at {at + 1}: {self.meanings.text(body)}"
        step = Step("value", name, at + 1, says, None, value, statement.span)
        return Proof(step, lambda: untitled(self.numbers(body, Where(at, name)), body))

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
        return where, [rule for rule in rules if not rule.body or self.holds(rule.body, where)]

    def _rule(self, rule: ast.Rule, where: Where, true: bool) -> Proof:
        text = self.meanings.text(rule)
        step = Step("rule", text, where.at + 1, text, true, span=rule.span)
        return Proof(step, partial(self.conjunction, conditions(rule), where, true))

    def read(self, ref: Ref, where: Where) -> Proof:
        name, at = ref.name, where.at + ref.offset
        if not ref.offset or name not in self.meanings.cycles or name == LABEL:
            return self.named(name, at)
        if not self.facts.rows[name][at]:
            return self._false_since(name, at, abs(ref.offset) if name == where.owner else 1)
        trail = followed(self.meanings.links, self.facts.results, name, at)
        return self.named(name, at) if trail.start == at else self._true_since(name, at, trail)

    def _true_since(self, name: str, at: int, trail: Trail) -> Proof:
        origin, start, taken = trail
        cycle, direction = self.meanings.cycles[name]
        rules: Counter[Span] = Counter()
        for link, count in taken.items():
            rules.update({link.rule: count} if link.rule else {})
        unbroken = all(link.target == name and abs(link.offset) == 1 for link in taken)
        text, gist = name.replace("=", " = "), self._gist(origin.removeprefix(f"{LABEL}="), start)
        if unbroken:
            says = f"{text} {'since' if direction > 0 else 'until'} position {start + 1}"
        else:
            first = "" if origin == name else f"{origin.replace('=', ' = ')} at "
            says = f"{text} at {at + 1} goes back to {first}position {start + 1}"
        says += (
            f", started by {gist}" * bool(gist) + f"; carried to {at + 1} by {_lines(list(rules))}"
        )
        details = {
            "start": start + 1,
            "origin": origin.replace("=", " = "),
            "every": 1 if unbroken else None,
            "carried_by": [{"source": span, "times": count} for span, count in rules.items()],
        }
        step = Step("state", text, at + 1, says, True, details=details)
        return Proof(step, lambda: [self.named(origin, start)], cycle)

    def _false_since(self, name: str, at: int, every: int) -> Proof:
        cycle, direction = self.meanings.cycles[name]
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
            first = self._foremost(parts, where)
            lowered, title = self.meanings.lower(first), title or self.meanings.text(first)
            if isinstance(first, ast.Comparison) and self.meanings.compares_numbers(first):
                return f"{title}: {self.comparison(first, where)[0]}"
            if isinstance(lowered, Ref) and lowered.edge and not at:
                return "`initially`" if title == self.meanings.text(first) else title
            if not isinstance(lowered, Ref) or lowered.offset:
                break
            name = lowered.name
        return title

    def _foremost(self, parts: Sequence[ast.Expression], where: Where) -> ast.Expression:
        """The first condition that holds and is not a negation, if there is one."""
        true = [each for each in parts if self.holds(each, where)]
        first = next((each for each in true if not isinstance(each, ast.Negation)), true[0])
        joins = isinstance(first, ast.And | ast.Or)
        return self._foremost(vars(first)["operands"], where) if joins else first

    def _chosen(self, at: int) -> Proof:
        classes = self.meanings.program.classes
        chosen = classes[self.facts.rows[LABEL][at]]
        names = sorted((each.name for each in classes), key=lambda name: name != chosen.name)
        true = {name: self._strength(name, at) for name in names if self.facts.rows[name][at]}
        says = f"the label at {at + 1} is {chosen.name}: {_decided(true)}"
        rows = [
            {"class": each.name, "holds": each.name in true, "strength": true.get(each.name)}
            for each in classes
        ]
        details = {"class": chosen.name, "label": chosen.labels[0], "classes": rows}
        strengths = [f"strength({name})" for name in true if name in self.scope.strengths]
        false = [name for name in names if name not in true]
        asides = (len(false) if true else 0) + (len(strengths) if len(true) == 1 else 0)
        return Proof(
            Step("label", LABEL, at + 1, says, details=details),
            lambda: [self.named(name, at) for name in (*true, *strengths, *false)],
            asides=asides,
        )

    def _strength(self, name: str, at: int) -> Fraction | None:
        if name not in self.scope.strengths:
            return None
        return self.facts.number(self.meanings.value(f"strength({name})"), at)


def _decided(true: dict[str, Fraction | None]) -> str:
    """Why the first of the true classes is the label."""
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
