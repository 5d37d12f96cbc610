"""Proofs of what stands in a rule's body: conditions, and the numbers that they compare."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from rulelang.explain import wording
from rulelang.explain.facts import Facts
from rulelang.explain.meanings import Indices
from rulelang.explain.state import streak
from rulelang.explain.steps import Proof, Step, Term
from rulelang.program import LABEL
from rulelang.program.nodes import Column, Gate, Known, Leaf, Lookup, Match, Node, Not, Pad, Ref
from rulelang.program.walk import walk
from rulelang.syntax import ast

_MOST_TERMS = 40
"""Of a longer window or scan, only the terms at its ends are listed."""
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}


class Where(NamedTuple):
    """A position (from 0) in a rule for `owner`.

    In a same-position cycle, a proof may rest only on what was derived `before` that moment.
    """

    at: int
    owner: str = ""
    indices: Indices = ()
    before: int | None = None

    @property
    def unbounded(self) -> Where:
        return self if self.before is None else self._replace(before=None)


class Expressions(ABC):
    def __init__(self, facts: Facts) -> None:
        self.facts, self.meanings, self.scope = facts, facts.meanings, facts.meanings.scope
        self._leaves: dict[Node, list[Leaf]] = {}

    @abstractmethod
    def read(self, ref: Ref, where: Where) -> Proof:
        """The proof of a predicate, or of the label, as a rule reads it inside the record."""

    @abstractmethod
    def value(self, name: str, at: int) -> Proof: ...

    def derived(self, name: str, at: int) -> int | None:
        """When a predicate of a same-position cycle first became true, if it did."""
        rounds = self.meanings.rounds.get(name, ())
        return next((moment for moment, each in rounds if self.facts.rows[each][at]), None)

    def holds(self, expression: ast.Expression, where: Where) -> bool:
        lowered = self.meanings.lower(expression, where.indices)
        if not isinstance(lowered, Node):
            return bool(self.facts.number(lowered, where.at))
        if where.before is not None:
            if isinstance(expression, ast.And | ast.Or):
                joined = all if isinstance(expression, ast.And) else any
                return joined(self.holds(each, where) for each in expression.operands)
            if isinstance(lowered, Ref) and not lowered.offset:
                moment = self.derived(lowered.name, where.at)
                if moment is not None and moment >= where.before:
                    return False
        return bool(self.facts.of(lowered, where.at))

    def number(self, expression: ast.Expression, where: Where) -> Fraction | None:
        return self.facts.number(self.meanings.lower(expression, where.indices), where.at)

    def conjunction(self, parts: Sequence[ast.Expression], where: Where, true: bool) -> list[Proof]:
        """All the conditions if they hold, or else the first that fails."""
        if true:
            return [self.condition(each, where) for each in parts]
        where = where.unbounded
        return [self.condition(next(p for p in parts if not self.holds(p, where)), where)]

    def condition(self, expression: ast.Expression, where: Where) -> Proof:
        lowered = self.meanings.lower(expression, where.indices)
        plain = where.unbounded
        true, text = self.holds(expression, plain), self.meanings.text(expression)

        def proof(kind: str, remark: str = "", find: Any = tuple, **more: Any) -> Proof:
            says = f"{text}: {remark}" if remark else text
            step = Step(kind, text, where.at + 1, says, true, None, expression.span, where.indices)
            vars(step).update(more)
            return Proof(step, find)

        if not isinstance(lowered, Node):
            return proof("condition", "", lambda: self.numbers(expression, plain))
        match expression:
            case ast.And(operands=parts):
                return proof("and", "", lambda: self.conjunction(parts, where, true))
            case ast.Or(operands=parts):
                chosen = [next(p for p in parts if self.holds(p, where))] if true else parts
                return proof("or", "", lambda: [self.condition(each, where) for each in chosen])
            case ast.Negation(operand=operand):
                if seen := self._seen(self.meanings.lower(operand, where.indices), operand, plain):
                    return proof("test", seen)
                return proof("not", "", lambda: [self.condition(operand, plain)])
            case ast.AtLeast(count=count, operands=parts):
                held = sum(self.holds(each, plain) for each in parts)
                found = self._compared(Fraction(held), ">=", self.number(count, plain), true)
                return proof(
                    "at least", found[0], lambda: self._each(parts, plain), details=found[1]
                )
            case ast.Aggregate():
                remark, find = self._witness(expression, plain, true)
                return proof("window", remark, find, **self._window(expression, plain))
            case ast.RunningAggregate():
                remark, find, more = self._scan(expression, plain)
                return proof("scan", remark, find, **more)
        if seen := self._seen(lowered, expression, plain):
            return proof("test", seen)
        if _reads_label(expression):
            return proof("label test", *self._label(lowered, plain))
        if isinstance(lowered, Ref):
            if self.facts.inside(where.at + lowered.offset):
                return self.read(lowered, plain)
            outside = self._outside(where.at + lowered.offset)
            return proof("edge", "by `initially`" if true else f"false {outside}")
        if isinstance(expression, ast.Comparison):
            remark, details = self.comparison(expression, plain)
            return proof(
                "comparison", remark, lambda: self._sides(expression, plain), details=details
            )
        call = expression.subject if isinstance(expression, ast.At) else expression
        assert isinstance(call, ast.Call)
        if call.name.text == "missing":
            return proof("missing", "", lambda: self.numbers(call.arguments[0], plain))
        return proof("test", self._pattern(lowered, where.at))

    def _each(self, parts: Sequence[ast.Expression], where: Where) -> list[Proof]:
        return [self.condition(each, where) for each in parts]

    def _outside(self, at: int) -> str:
        return "before the start" if at < 0 else "past the end"

    def _stands(self, source: str, at: int) -> str:
        if not self.facts.inside(at):
            return f"position {at + 1} is {self._outside(at)}"
        return f"{source} is {wording.cell(self.facts.cell(source, at))} at {at + 1}"

    def _seen(self, lowered: Any, expression: ast.Expression, where: Where) -> str:
        """What a test of one input sees, or "" if the expression is no such test."""
        test = lowered.operands[0] if isinstance(lowered, Not) else lowered
        if isinstance(expression, ast.Negation | ast.Aggregate | ast.AtLeast):
            return ""
        if isinstance(test, Match | Known):
            return self._stands(test.input, where.at + test.offset)
        if isinstance(lowered, Pad):
            at = where.at + lowered.offset
            place = "inside the record" if self.facts.inside(at) else self._outside(at)
            return f"position {at + 1} is {place}"
        return ""

    def _label(self, lowered: Node, where: Where) -> tuple[str, Callable[[], list[Proof]]]:
        refs = [leaf for leaf in self._leaves_of(lowered) if isinstance(leaf, Ref)]
        if not refs:
            return "no label is listed", list
        if not self.facts.inside(at := where.at + refs[0].offset):
            return f"there is no label {self._outside(at)}", list
        name = self.meanings.program.classes[self.facts.rows[LABEL][at]].name
        ref = next((each for each in refs if each.name == f"{LABEL}={name}"), None)
        ref = ref or Ref(LABEL, offset=refs[0].offset)
        return f"the label at {at + 1} is {name}", lambda: [self.read(ref, where)]

    def _pattern(self, gate: Node, at: int) -> str:
        leaves = self._leaves_of(gate)
        source = next((leaf.input for leaf in leaves if isinstance(leaf, Match)), None)
        first = at + min(leaf.offset for leaf in leaves)
        last = min(at + max(leaf.offset for leaf in leaves), first + _MOST_TERMS - 1)
        first, last = max(first, 0), min(last, self.facts.length - 1)
        if source is None or first > last:
            return f"the record has {wording.counted(self.facts.length, 'position')}"
        cells = [wording.cell(self.facts.cell(source, each)) for each in range(first, last + 1)]
        joint = " " * any(len(each) > 1 for each in cells)
        remark = f"{joint.join(cells)} at {first + 1}-{last + 1}"
        assert isinstance(gate, Gate)
        failed = next((each for each in gate.operands if not self.facts.of(each, at)), None)
        if isinstance(failed, Match):
            remark += f"; the first misfit: {self._stands(source, at + failed.offset)}"
        return remark

    def comparison(self, comparison: ast.Comparison, where: Where) -> tuple[str, dict[str, Any]]:
        left, right = self.number(comparison.left, where), self.number(comparison.right, where)
        return self._compared(left, comparison.relation, right, self.holds(comparison, where))

    def _compared(
        self, left: Fraction | None, relation: str, right: Fraction | None, true: bool
    ) -> tuple[str, dict[str, Any]]:
        details = {"left": left, "relation": relation, "right": right, "margin": None}
        if left is None or right is None:
            sides = "the left side is" if right is not None else "the right side is"
            return f"{'both sides are' if left is right else sides} missing", details
        details["margin"] = margin = abs(left - right)
        shown = relation if true else _OPPOSITE[relation]
        remark = f"{wording.number(left)} {shown} {wording.number(right)}"
        if true:
            return remark, details
        if not margin:
            return f"both sides are {wording.number(left)}", details
        return (
            f"{remark}, {wording.number(margin)} too {'low' if left < right else 'high'}",
            details,
        )

    def _sides(self, comparison: ast.Comparison, where: Where) -> list[Proof]:
        proofs = self.numbers(comparison.left, where) + self.numbers(comparison.right, where)
        return untitled(proofs, comparison.left)

    def numbers(self, expression: ast.Expression, where: Where) -> list[Proof]:
        """The windows, values, entries, inputs and conditions that some arithmetic is made of."""
        return list(self._numbers(expression, where))

    def _numbers(self, expression: ast.Expression, where: Where) -> Iterator[Proof]:
        lowered, text = (
            self.meanings.lower(expression, where.indices),
            self.meanings.text(expression),
        )

        def proof(kind: str, remark: str = "", find: Any = tuple, **more: Any) -> Proof:
            value = self.facts.number(lowered, where.at)
            says = f"{text} = {wording.number(value)}" + (f": {remark}" if remark else "")
            step = Step(kind, text, where.at + 1, says, None, value, expression.span, where.indices)
            vars(step).update(more)
            return Proof(step, find)

        if isinstance(lowered, Node):
            yield self.condition(expression, where)
        elif isinstance(expression, ast.Aggregate):
            yield proof("window", **self._window(expression, where))
        elif isinstance(expression, ast.RunningAggregate):
            remark, find, more = self._scan(expression, where)
            yield proof("scan", remark, find, **more)
        elif isinstance(expression, ast.Arithmetic | ast.Negative):
            for part in expression.children():
                yield from self._numbers(part, where)  # type: ignore[arg-type]
        elif (
            isinstance(expression, ast.Call)
            and self.scope.kinds.get(expression.name.text) != "table"
        ):
            for part in expression.arguments:
                yield from self._numbers(part, where)
        elif isinstance(top := lowered.numerator, Column):
            at = where.at + top.offset
            read = proof("number")
            read.step.says += f" at {at + 1}" if self.facts.inside(at) else f" {self._outside(at)}"
            yield read
        elif isinstance(top, Lookup):
            yield proof("number", self._stands(top.input, where.at + top.offset))
        elif isinstance(top, Ref):
            at = where.at + top.offset
            inside = self.facts.inside(at)
            yield self.value(top.name, at) if inside else proof("number", self._outside(at))
        elif isinstance(expression, ast.Name) and text not in dict(where.indices):
            yield proof("number", span=self.scope.numbers[text].span)

    def _window(self, aggregate: ast.Aggregate, where: Where) -> dict[str, Any]:
        ranges = self.meanings.window(aggregate, where.indices)
        every = [(k, r) for r, each in zip(aggregate.ranges, ranges, strict=True) for k in each]
        terms = []
        for index, written in _ends(every):
            inner = _within(where, aggregate, index)
            weight = self.number(written.weight, inner) if written.weight else None
            terms.append(self._term(aggregate.body, inner, index, weight))
        return {"terms": terms, "details": {"size": len(every)}}

    def _term(
        self,
        body: ast.Expression,
        where: Where,
        index: int | None = None,
        weight: Fraction | None = None,
    ) -> Term:
        """A term stands at the position that its index names, if it reads that one."""
        lowered = self.meanings.lower(body, where.indices)
        node = lowered if isinstance(lowered, Node) else lowered.numerator
        leaves = self._leaves_of(node)
        leaf = next(
            (each for each in leaves if each.offset == index), leaves[0] if leaves else None
        )
        at = where.at + (leaf.offset if leaf else index or 0)
        source = getattr(leaf, "input", None) or next(iter(self.scope.inputs))
        symbol = wording.cell(self.facts.cell(source, at)) if self.facts.inside(at) else None
        return Term(at + 1, symbol, self.facts.number(lowered, where.at), index, weight)

    def _leaves_of(self, node: Node) -> list[Leaf]:
        if node not in self._leaves:
            self._leaves[node] = [each for each in walk(node) if isinstance(each, Leaf)]
        return self._leaves[node]

    def _witness(
        self, aggregate: ast.Aggregate, where: Where, true: bool
    ) -> tuple[str, Callable[[], list[Proof]]]:
        """The term that settles an `any` or an `all`, if one does."""
        if true != (aggregate.function == "any"):
            return f"every term is {wording.truth(true)}", list
        ranges = self.meanings.window(aggregate, where.indices)
        places = (_within(where, aggregate, index) for each in ranges for index in each)
        inner = next(each for each in places if self.holds(aggregate.body, each) == true)
        index = aggregate.index.text
        remark = f"{wording.truth(true)} for {index} = {dict(inner.indices)[index]}"
        return remark, lambda: [self.condition(aggregate.body, inner)]

    def _scan(
        self, scan: ast.RunningAggregate, where: Where
    ) -> tuple[str, Callable[[], list[Proof]], dict[str, Any]]:
        """The positions that a scan covers, and the proof of what bounds them."""
        held = self.facts.results[self.meanings.triggers[id(scan), where.indices]]
        at, trigger = where.at, self.meanings.text(scan.trigger)
        behind, ahead = held[at::-1], held[at:]
        if scan.kind == "run":
            first, last, bound = at - streak(behind, True) + 1, at + streak(ahead, True) - 1, at
            remark = f"{trigger} holds from {first + 1} to {last + 1}"
            remark = remark if held[at] else f"{trigger} does not hold here"
        elif scan.kind == "since":
            bound = at - streak(behind, False)
            first, last = bound + 1, at
            remark = f"{trigger} last held at {bound + 1}" if bound >= 0 else f"no {trigger} so far"
        else:
            bound = at + streak(ahead, False)
            first, last = at, bound - 1
            remark = f"{trigger} next holds at {bound + 1}"
            remark = remark if bound < len(held) else f"no {trigger} follows"
        if not self.facts.inside(bound):
            return remark, list, {}
        covered = range(first, last + 1)
        details = {"first": first + 1, "last": last + 1, "size": len(covered)} if covered else {}
        places = [where._replace(at=each) for each in _ends(covered)]
        terms = [self._term(scan.body, each) for each in places] if scan.body else []
        more = {"terms": terms, "details": details}
        return remark, lambda: [self.condition(scan.trigger, where._replace(at=bound))], more


def untitled(proofs: list[Proof], whole: ast.Expression) -> list[Proof]:
    """A window whose total stands in the line above needs no line of its own, only its terms."""
    if isinstance(whole, ast.Aggregate) and proofs[0].step.holds is None:
        proofs[0].step.says = ""
    return proofs


def _within(where: Where, aggregate: ast.Aggregate, index: int) -> Where:
    indices = {**dict(where.indices), aggregate.index.text: index}
    return Where(where.at, where.owner, tuple(indices.items()))


def _ends(items: Sequence[Any]) -> Sequence[Any]:
    if len(items) <= _MOST_TERMS:
        return items
    return [*items[: _MOST_TERMS // 8], *items[-_MOST_TERMS // 8 :]]


def _reads_label(expression: ast.Expression) -> bool:
    if not isinstance(expression, ast.Comparison | ast.Membership):
        return False
    names = (side.subject if isinstance(side, ast.At) else side for side in expression.children())
    return any(isinstance(name, ast.Name) and name.text == LABEL for name in names)
