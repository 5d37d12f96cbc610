"""Repairs to a theory's rules: dropped, added, or with conditions dropped, added or relaxed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction import editing
from rulelang.extraction.editing import Proposal
from rulelang.extraction.repair.conditions import (
    BINS,
    SYMBOL_SIZE,
    Candidate,
    Condition,
    Mask,
    Sample,
    common_symbols,
)
from rulelang.extraction.repair.numbers import Values
from rulelang.extraction.targets import Floats, Indices, Targets
from rulelang.program import LABEL, Program
from rulelang.program.nodes import Compare, Gate, Match, Node, Not, Ref
from rulelang.program.reach import dependents
from rulelang.syntax import ast
from rulelang.syntax.printer import symbol_text

_SAMPLE = 2_500
"""The most positions of gain, and twice as many of loss, that a search looks at."""
_LONGEST = 5
"""The most conditions in a new rule."""
_HEADS = 6
"""New conditions are sought for this many predicates: those with the most to gain."""
_KINDS = {Ref: "truth", Match: "symbol", Compare: "number"}


def heads(program: Program) -> dict[str, Gate]:
    """The body of each predicate that the label depends on, unless a `::-` rule fixes it."""
    needed = program.pruned([LABEL]).definitions
    bodies = {name: needed[name].body for name in program.predicates if name in needed}
    return {name: b for name, b in bodies.items() if isinstance(b, Gate) and not b.frozen}


def watched(program: Program) -> list[Node]:
    """The nodes whose values `RuleRepairs` needs."""
    bodies = heads(program).values()
    conditions = [each for body in bodies for rule in body.operands for each in rule.children]
    return [*bodies, *conditions, *(base for each in conditions for base in _motif(each))]


def _motif(condition: Node) -> Sequence[Match]:
    """The single tests of a pattern."""
    parts = condition.children if isinstance(condition, Gate) and condition.kind == "all" else ()
    matches = [part for part in parts if isinstance(part, Match)]
    return matches if all(part.span == condition.span for part in matches) else ()


class RuleRepairs:
    """Proposes changes to rules. One must gain `price` for each unit of size that it adds."""

    def __init__(
        self,
        theory: BaseTheory,
        targets: Targets,
        values: Values,
        columns: Sequence[Candidate],
        price: float,
        random: np.random.Generator,
    ) -> None:
        self._theory, self._targets, self._values = theory, targets, values
        self._columns, self._price, self._random = columns, price, random
        self._classes = {each.name for each in theory.program.classes}
        self._statements = {s.span: s for s in theory.statements if isinstance(s, ast.Rule)}

    def proposals(self, gains: Mapping[Node, Floats]) -> Iterator[Proposal]:
        bodies = heads(self._theory.program)
        ranked = sorted(bodies, key=lambda name: -np.maximum(gains[bodies[name]], 0).sum())
        for name in ranked:
            body = bodies[name]
            at = np.flatnonzero(gains[body])
            worth = np.where(self._values[body], -gains[body], gains[body])[at]
            if not (gains[body] > 0).any():
                continue
            held = [[self._values[each][at] for each in rule.children] for rule in body.operands]
            fires = [_all(each, len(at)) for each in held]
            count = sum(fires, np.zeros(len(at), int))
            sought = name in ranked[:_HEADS]
            for rule, conditions, fired in zip(body.operands, held, fires, strict=True):
                if isinstance(rule, Gate) and not rule.frozen:
                    alone = count == fired
                    parts = at[alone], worth[alone], [each[alone] for each in conditions]
                    yield from self._changes(rule, *parts)
                    yield from self._additions(rule, name, *parts) if sought else ()
            if sought and worth[count == 0].max(initial=0) > 0:
                unmet = self._sample(name, at[count == 0], worth[count == 0])
                yield from (self._new_rule(name, body, unmet, plain) for plain in (False, True))

    def _written(self, rule: Gate) -> tuple[ast.Rule, list[str]]:
        assert rule.span
        statement = self._statements[rule.span]
        return statement, list(map(editing.condition_text, editing.conditions_of(statement)))

    def _changes(
        self, rule: Gate, at: Indices, worth: Floats, held: list[Mask]
    ) -> Iterator[Proposal]:
        """The rule dropped, a condition dropped, a set changed, or only some conditions required.

        `at` are the positions where no other rule for its head fires. At each, `worth` is the
        accuracy gained if this one does, and `held` says which of its conditions hold.
        """
        statement, written = self._written(rule)
        now = float(worth @ _all(held, len(at)))
        yield Proposal(-now, -len(held), [editing.removal(statement)])
        for k, condition in enumerate(editing.conditions_of(statement)):
            rest = _all(held[:k] + held[k + 1 :], len(at))
            edit = editing.rewritten(statement, written[:k] + written[k + 1 :])
            yield Proposal(worth @ rest - now, -1, [edit])
            if rest.any() and isinstance(match := _without_not(rule.operands[k]), Match):
                sign = 1 if match is rule.operands[k] else -1
                yield from self._members(condition, match, at[rest], sign * worth[rest])

        tests, votes = [], np.zeros(len(at), int)
        for condition, node, words in zip(editing.conditions_of(statement), rule.operands, written):  # noqa: B905
            bases = self._spelled_out(condition, node)
            tests += list(bases.values()) or [words]
            votes += sum(self._values[each][at].astype(int) for each in bases or [node])
        for least in range(2, len(tests)):
            edit = editing.rewritten(statement, [f"{least} of ({', '.join(tests)})"])
            yield Proposal(worth @ (votes >= least) - now, 1, [edit])

    def _spelled_out(self, condition: ast.Expression, node: Node) -> dict[Node, str]:
        """A motif as one test for each letter that is not a wild card."""
        call = condition.subject if isinstance(condition, ast.At) else condition
        if not isinstance(call, ast.Call) or call.name.text != "motif" or len(call.arguments) > 1:
            return {}
        pattern, bases = call.arguments[0], _motif(node)
        assert isinstance(pattern, ast.Symbol)
        if len(bases) != len(pattern.text):
            return {}
        return {
            base: f"{letter}@{base.offset}"
            for base, letter in zip(bases, pattern.text.upper(), strict=True)
            if not all(map(base.accepts, "ACGT"))
        }

    def _members(
        self, condition: ast.Expression, match: Match, at: Indices, worth: Floats
    ) -> Iterator[Proposal]:
        """One symbol more or fewer in a set that is written in the condition, or that it names."""
        statements, nodes = self._theory.statements, list(condition.descendants())
        names = {node.text for node in nodes if isinstance(node, ast.Name)}
        nodes += [
            s.symbols
            for s in statements
            if isinstance(s, ast.SetStatement) and s.name.text in names
        ]
        written = next((node for node in nodes if isinstance(node, ast.SymbolSet)), None)
        if written is None:
            return
        source = next(each for each in self._theory.program.inputs if each.name == match.input)
        words, codes = common_symbols(self._targets, source, BINS)
        cells = self._targets.shifted(codes, match.offset, 0, at)
        totals = np.bincount(cells, worth, len(words) + 1)[1:]
        for word, total in zip(words, totals.tolist(), strict=True):
            kept = [m for m in written.members if getattr(m, "text", m.span.text) != word]
            if total > 0 and written.members and not match.accepts(word):
                last = written.members[-1].span
                edit = last._replace(start=last.end), f", {symbol_text(word)}"
                yield Proposal(total, SYMBOL_SIZE, [edit])
            elif total < 0 and 0 < len(kept) < len(written.members):
                k = next(k for k, member in enumerate(written.members) if member not in kept)
                gone, other = written.members[k].span, written.members[k - 1 if k else 1].span
                span = gone._replace(start=other.end) if k else gone._replace(end=other.start)
                yield Proposal(-total, -SYMBOL_SIZE, [(span, "")])

    def _additions(
        self, rule: Gate, name: str, at: Indices, worth: Floats, held: list[Mask]
    ) -> Iterator[Proposal]:
        """A condition added, or put in the place of another."""
        statement, written = self._written(rule)
        failing = sum((~each for each in held), np.zeros(len(at), int))
        if not (np.where(failing, worth, -worth)[failing < 2] > 0).any():
            return
        near = np.flatnonzero(failing < 2)
        sample = self._sample(name, at[near], worth[near], failing[near] == 0)
        held = [each[np.searchsorted(at, sample.at)] for each in held]
        fires = _all(held, len(sample.at))
        now = sample.gains @ fires
        kinds = {_KINDS.get(type(_without_not(each))) for each in rule.operands}
        for k in range(len(held) + 1):
            rest = _all(held[:k] + held[k + 1 :], len(sample.at))
            most_gain = np.maximum(sample.gains, 0) @ rest - now
            ways = (False, True) if most_gain > self._price else ()
            found = [sample.best(rest, self._price, plain=plain) for plain in ways]
            for new in {each.text: each for each in found if each}.values():
                edit = editing.rewritten(statement, [*written[:k], new.text, *written[k + 1 :]])
                # Of two places that do the same, a condition belongs with its like, or by a class.
                size = new.size + (k < len(held)) - 0.05 * (new.kind in kinds)
                size -= 0.02 * (name in self._classes)
                yield Proposal(sample.gains @ (rest & new.holds) - now, size, [edit])

    def _new_rule(self, name: str, body: Gate, sample: Sample, plain: bool) -> Proposal:
        """A new rule for a predicate, grown a condition at a time. If `plain`, with no window."""

        def covered(conditions: Sequence[Condition]) -> Mask:
            return _all([each.holds for each in conditions], len(sample.at))

        def merit(conditions: Sequence[Condition]) -> float:
            size = sum(each.size for each in conditions)
            return float(sample.gains @ covered(conditions)) - self._price * size

        grown: list[Condition] = []
        while len(grown) < _LONGEST and (sample.gains[covered(grown)] < 0).any():
            if not (new := sample.best(covered(grown), self._price, growing=True, plain=plain)):
                break
            grown.append(new)
        best = max((grown[:count] for count in range(len(grown) + 1)), key=merit)
        # The first conditions were chosen without the later ones, and may now be bettered.
        for k in [*reversed(range(len(best)))] * 2:
            rest = best[:k] + best[k + 1 :]
            other = sample.best(covered(rest), self._price, plain=plain) if k < len(best) else None
            best = max([rest, best, *([[*rest[:k], other, *rest[k:]]] if other else [])], key=merit)

        rules = [self._statements[rule.span] for rule in body.operands if rule.span]
        opening = editing.opening_of(rules[-1]) if rules else name
        written = editing.rule_text(opening, [each.text for each in best])
        edit = (
            editing.after(rules[-1], written)
            if rules
            else editing.before_checks(self._theory, f"\n{written}")
        )
        # Of two rules that do the same, the better leaves the user's basic words their meaning.
        basic = 0.0 if self._theory.program.definitions[name].refs else 1
        basic = -0.05 if name in self._classes else basic
        size = 1 + basic + sum(each.size for each in best)
        return Proposal(float(sample.gains @ covered(best)), size, [edit])

    def _sample(self, name: str, at: Indices, worth: Floats, fires: Mask | bool = False) -> Sample:
        """Each kind of position is sampled apart, so that a rare kind is not lost."""
        kinds, weights = (worth > 0) + 2 * fires, np.zeros(len(at))
        for kind in np.unique(kinds).tolist():
            members = np.flatnonzero(kinds == kind)
            most = _SAMPLE * (1 if kind in (1, 2) else 2)
            chosen = self._random.permutation(members)[:most]
            weights[chosen] = len(members) / len(chosen)
        kept = np.flatnonzero(weights)
        return Sample(self._readable(name), at[kept], (worth * weights)[kept])

    def _readable(self, name: str) -> list[Candidate]:
        """The columns that a rule for this predicate can read without making a bad cycle."""
        program = self._theory.program
        dependent, definition = dependents(program, name), program.definitions[name]
        direction = next(way for way, definitions in program.groups if definition in definitions)
        return [
            column
            for column in self._columns
            if column.reads not in dependent or column.offset * (direction or 1) < 0
        ]


def _without_not(node: Node) -> Node:
    return node.operands[0] if isinstance(node, Not) else node


def _all(masks: Sequence[Mask], count: int) -> Mask:
    return np.asarray(np.logical_and.reduce([np.ones(count, np.bool_), *masks]))
