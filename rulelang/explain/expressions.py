"""Proofs of what stands in a rule's body: conditions, and the numbers that they compare."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from rulelang.analysis.amounts import as_amount
from rulelang.analysis.source_map import Indices
from rulelang.errors import counted
from rulelang.explain import time_proofs, wording
from rulelang.explain.facts import Facts, input_of
from rulelang.explain.state import streak
from rulelang.explain.steps import Proof, Step, Term
from rulelang.program import LABEL
from rulelang.program.nodes import Leaf, Lookup, Match, Node, Not, Pad, Ref, Table, Viewed
from rulelang.program.walk import walk
from rulelang.program.weight_matrix import PLACES
from rulelang.syntax import ast

_MOST_TERMS = 40
"""Of a longer window or scan, only the terms at its ends are listed."""
_WORKED_OUT = {"sqrt", "log", "exp", "mod", "hour", "weekday"}
"""The functions whose results get a line of their own."""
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


class Evidence(NamedTuple):
    """What a step says of an expression beyond its value, and what finds the step's reasons."""

    kind: str
    remark: str = ""
    find: Callable[[], Sequence[Proof]] = tuple
    details: dict[str, Any] | None = None
    terms: Sequence[Term] = ()


class Expressions(ABC):
    """The half of the prover that proves expressions. For a name, it calls the other half."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.mapped, self.scope = facts, facts.mapped, facts.mapped.scope
        self._leaves: dict[Node, list[Leaf]] = {}

    @abstractmethod
    def read(self, ref: Ref, where: Where) -> Proof:
        """The proof of a predicate, or of the label, as a rule reads it inside the record."""

    @abstractmethod
    def named(self, name: str, at: int) -> Proof: ...

    @abstractmethod
    def on_path(self, at: int) -> str | None:
        """With a grammar, where its path is at a position, in words."""

    def derived(self, name: str, at: int) -> int | None:
        """When a predicate of a same-position cycle first became true, if it did."""
        rounds = self.mapped.rounds.get(name, ())
        return next((moment for moment, each in rounds if self.facts.rows[each][at]), None)

    def holds(self, expression: ast.Expression, where: Where) -> bool:
        lowered = self.mapped.lowered(expression, where.indices)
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
        return self.facts.number(self.mapped.lowered(expression, where.indices), where.at)

    def conjunction(self, parts: Sequence[ast.Expression], where: Where, true: bool) -> list[Proof]:
        """All the conditions if they hold, or else the first that fails."""
        if true:
            return self._each(parts, where)
        where = where.unbounded
        return [self.condition(next(p for p in parts if not self.holds(p, where)), where)]

    def _proof(
        self, expression: ast.Expression, where: Where, evidence: Evidence, true: bool | None = None
    ) -> Proof:
        """The proof of a condition that is `true` or not, or without that, of a number."""
        kind, remark, find, details, terms = evidence
        says = text = self.mapped.text(expression)
        value = None
        if true is None:
            value = self.number(expression, where)
            says += f" = {wording.number(value)}"
        says += f": {remark}" if remark else ""
        span, indices = expression.span, where.indices
        step = Step(
            kind, text, where.at + 1, says, true, value, span, indices, details or {}, terms
        )
        return Proof(step, find)

    def condition(self, expression: ast.Expression, where: Where) -> Proof:
        true = self.holds(expression, where.unbounded)
        found = self._evidence(expression, where, true)
        return found if isinstance(found, Proof) else self._proof(expression, where, found, true)

    def _evidence(self, expression: ast.Expression, where: Where, true: bool) -> Evidence | Proof:
        """A predicate needs no step of its own here: it gives its proof."""
        lowered, plain = self.mapped.lowered(expression, where.indices), where.unbounded
        if not isinstance(lowered, Node):
            return Evidence("condition", "", lambda: self.numbers(expression, plain))
        if found := self._matrix(expression, plain) or self._listed(expression, plain):
            return found
        match expression:
            case ast.Call(arguments=(term,)) if self._role(lowered) == "running":
                return self._best(term, lowered, plain)
            case ast.And(operands=parts):
                return Evidence("and", "", lambda: self.conjunction(parts, where, true))
            case ast.Or(operands=parts):
                chosen = [next(p for p in parts if self.holds(p, where))] if true else parts
                return Evidence("or", "", lambda: self._each(chosen, where))
            case ast.Negation(operand=operand):
                test = self._input_test(operand, plain)
                return test or Evidence("not", "", lambda: [self.condition(operand, plain)])
            case ast.AtLeast(count=least, operands=parts):
                held = Fraction(sum(self.holds(each, plain) for each in parts))
                compared = _compared(held, ">=", self.number(least, plain), true)
                return compared._replace(kind="at least", find=lambda: self._each(parts, plain))
            case ast.Aggregate():
                remark, find = self._witness(expression, plain, true)
                return self._window(expression, plain)._replace(remark=remark, find=find)
            case ast.RunningAggregate():
                return self._scan(expression, plain)
            case ast.Within():
                return self._in_time(expression, plain, true)
            case ast.Lasting():
                return self._lasting(expression, plain, true)
            case ast.Conditional(condition=condition):
                taken = expression.yes if self.holds(condition, plain) else expression.no
                return Evidence("condition", "", lambda: self._each([condition, taken], plain))
            case ast.Comparison() if self.mapped.compares_numbers(expression, where.indices):
                return self.comparison(expression, plain)
        if test := self._input_test(expression, plain):
            return test
        if isinstance(expression, ast.Comparison | ast.Membership):
            return self._label(lowered, plain)
        if isinstance(lowered, Ref):
            if self.facts.inside(at := where.at + lowered.offset, where.at):
                return self.read(lowered, plain)
            return Evidence("edge", "by `initially`" if true else f"false {self.facts.outside(at)}")
        if isinstance(call := expression, ast.Call) and call.name.text == "missing":
            return Evidence("missing", "", lambda: self.numbers(call.arguments[0], plain))
        return Evidence("test", self._pattern(lowered, where.at))

    def _each(self, parts: Sequence[ast.Expression], where: Where) -> list[Proof]:
        return [self.condition(each, where) for each in parts]

    def _cell_remark(self, source: str, at: int, where: Where, leaf: Node | None = None) -> str:
        """If the `leaf` that reads the cell has a view, it says what that sees too."""
        if not self.facts.inside(at, where.at):
            return f"position {at + 1} is {self.facts.outside(at)}"
        cell = self.facts.cell(source, at)
        remark = f"{source} is {wording.cell(cell)} at {at + 1}"
        read = leaf.table if isinstance(leaf, Lookup) else isinstance(leaf, Match) and leaf.symbols
        if isinstance(read, Table | Viewed) and read.view:
            remark += f", so {read.view.written(source)} is {wording.cell(read.view.of(str(cell)))}"
        return remark

    def _listed(self, expression: ast.Expression, where: Where) -> Evidence | None:
        """For a list: the match that covers the word, if there is one."""
        if not (read := self.mapped.source_map.lists.get((id(expression), where.indices))):
            return None
        name, source, offset, size, width = read
        remark = self._cell_remark(source, at := where.at + offset, where)
        if size is None or not self.facts.inside(at, where.at):
            return Evidence("test", remark)
        for first in filter(self.facts.inside, range(at, at - width, -1)):
            if (last := first + int(self.facts.of(size, first - offset)) - 1) >= at:
                words = " ".join(str(self.facts.cell(source, k)) for k in range(first, last + 1))
                place = f"{first + 1}" + f"-{last + 1}" * (last > first)
                return Evidence("test", f"{name} matches {wording.cell(words)} at {place}")
        return Evidence("test", f"{remark}, and in no match of {name}")

    def _input_test(self, expression: ast.Expression, where: Where) -> Evidence | None:
        """What a test of one input, or of `pad`, sees. None if the expression is no such test."""
        lowered = self.mapped.lowered(expression, where.indices)
        test = lowered.operands[0] if isinstance(lowered, Not) else lowered
        if isinstance(expression, ast.Negation) or not isinstance(test, Leaf):
            return None
        at = where.at + test.offset
        if source := input_of(test):
            return Evidence("test", self._cell_remark(source, at, where, test))
        if isinstance(lowered, Pad):
            place = (
                "inside the record" if self.facts.inside(at, where.at) else self.facts.outside(at)
            )
            return Evidence("test", f"position {at + 1} is {place}")
        return None

    def _label(self, lowered: Node, where: Where) -> Evidence:
        tests, program = self._leaves_of(lowered), self.mapped.program
        if not tests:
            return Evidence("label test", "no label is listed")
        if not self.facts.inside(at := where.at + tests[0].offset, where.at):
            return Evidence("label test", f"there is no label {self.facts.outside(at)}")
        if whereabouts := self.on_path(at):
            return Evidence("label test", whereabouts)
        name = program.classes[self.facts.rows[LABEL][at]].name
        true = (each for each in tests if isinstance(each, Ref) and self.facts.of(each, where.at))
        ref = next(true, None) or Ref(LABEL, offset=tests[0].offset)
        remark = f"the label at {at + 1} is {name}"
        return Evidence("label test", remark, lambda: [self.read(ref, where)])

    def _pattern(self, gate: Node, at: int) -> str:
        leaves = self._leaves_of(gate)
        source = next(filter(None, map(input_of, leaves)), None)
        first = at + min(leaf.offset for leaf in leaves)
        last = min(at + max(leaf.offset for leaf in leaves), first + _MOST_TERMS - 1)
        first, last = max(first, 0), min(last, self.facts.length - 1)
        if source is None or first > last:
            return f"the record has {counted(self.facts.length, 'position')}"
        remark = self._cells(source, first, last)
        failed = next((each for each in gate.children if not self.facts.of(each, at)), None)
        if isinstance(failed, Match):
            remark += (
                f"; the first misfit: {self._cell_remark(source, at + failed.offset, Where(at))}"
            )
        return remark

    def comparison(self, comparison: ast.Comparison, where: Where) -> Evidence:
        def sides() -> list[Proof]:
            proofs = self.numbers(comparison.left, where) + self.numbers(comparison.right, where)
            return without_total(proofs, comparison.left)

        left, right = self.number(comparison.left, where), self.number(comparison.right, where)
        true = self.holds(comparison, where)
        return _compared(left, comparison.relation, right, true)._replace(find=sides)

    def numbers(self, expression: ast.Expression, where: Where) -> list[Proof]:
        """The windows, values, entries, inputs and conditions that some arithmetic is made of."""
        lowered = self.mapped.lowered(expression, where.indices)
        if isinstance(lowered, Node):
            return [self.condition(expression, where)]
        if found := self._matrix(expression, where) or self._listed(expression, where):
            return [self._proof(expression, where, found)]
        match expression:
            case ast.Aggregate():
                return [self._proof(expression, where, self._window(expression, where))]
            case ast.RunningAggregate():
                return [self._proof(expression, where, self._scan(expression, where))]
            case ast.Within():
                return [self._proof(expression, where, self._in_time(expression, where))]
            case ast.Conditional(condition=condition):
                taken = expression.yes if self.holds(condition, where) else expression.no
                return [self.condition(condition, where), *self.numbers(taken, where)]
            case ast.Call(name=ast.Name(text="last")) if "last" not in self.scope.tables:
                return [self._proof(expression, where, self._last(expression, where))]
            case ast.Call(name=name) if name.text in _WORKED_OUT - self.scope.tables.keys():
                parts = expression.arguments * (name.text not in ("hour", "weekday"))
                return [
                    self._proof(
                        expression,
                        where,
                        Evidence("number", "", partial(self._all_numbers, parts, where)),
                    )
                ]
            case ast.Negative(operand=operand):
                return self.numbers(operand, where)
            case ast.Arithmetic(operands=parts):
                return self._all_numbers(parts, where)
            case ast.Call(name=name, arguments=parts) if name.text not in self.scope.tables:
                return self._all_numbers(parts, where)
        if word := self._word_read(lowered.numerator, where.at):
            return [self._proof(expression, where, Evidence("number", word))]
        if isinstance(lowered.numerator, Leaf):
            return [self._number_read(expression, lowered.numerator, where)]
        if isinstance(expression, ast.Name) and expression.text not in dict(where.indices):
            const = self._proof(expression, where, Evidence("number"))
            const.step.span = self.mapped.statements[expression.text].span
            return [const]
        return []

    def _role(self, node: object) -> str | None:
        return self.mapped.program.definitions[node.name].role if isinstance(node, Ref) else None

    def _best(self, term: ast.Expression, best: Node, where: Where) -> Evidence:
        assert isinstance(best, Ref)
        text, places = self.mapped.text(term), self.facts.results[best.name].nonzero()[0].tolist()
        if not places:
            return Evidence("best", f"{text} is missing everywhere")
        highest = wording.number(self.number(term, where._replace(at=places[0])))
        remark = f"{text} first reaches its highest, {highest}, at {places[0] + 1}"
        return Evidence("best", remark, lambda: self.numbers(term, where))

    def _matrix(self, expression: ast.Expression, where: Where) -> Evidence | None:
        """For a matrix's score or p-value: its word, place by place. Of several, the leader's."""
        if not (laid := self.mapped.source_map.matrices.get((id(expression), where.indices))):
            return None
        source, first = laid[0].input, where.at + laid[0].offset
        found = [(self.facts.number(each.score, where.at), each) for each in laid]
        scored = [(int(score * 10**PLACES), each) for score, each in found if score is not None]
        if not scored:
            letters = laid[0].matrix.letters + "U" * (len(laid[0].matrix.letters) == 4)
            at = next(
                k for k in count(first) if str(self.facts.cell(source, k)) not in set(letters)
            )
            return Evidence("matrix", self._cell_remark(source, at, where))
        units, (matrix, *_, least) = max(scored, key=lambda each: each[0] - (each[1].least or 0))
        remark = f"{matrix.name} on {self._cells(source, first, first + matrix.width - 1)}"
        if least is not None:
            score, needed = (wording.number(Fraction(x, 10**PLACES)) for x in (units, least))
            remark += f" scores {score}, and needs {needed}"
        remark += f"; p = {matrix.p_values(units):.3g}"
        terms = []
        for place, row in enumerate(matrix.scores.tolist()):
            symbol = str(self.facts.cell(source, first + place))
            gain = row[matrix.letters.index(symbol.replace("U", "T"))]
            terms.append(Term(first + place + 1, symbol, Fraction(gain, 10**PLACES)))
        return Evidence("matrix", remark, details={"size": matrix.width}, terms=_ends(terms))

    def _word_read(self, node: Node, at: int) -> str | None:
        """The symbols that a table on several of them reads, if the node is such an entry."""
        definitions = self.mapped.program.definitions
        refs = (each for each in self._leaves_of(node) if isinstance(each, Ref))
        if not (
            ref := next((each for each in refs if definitions[each.name].role == "table"), None)
        ):
            return None
        letters = [each for each in definitions[ref.name].leaves if isinstance(each, Lookup)]
        first, source = at + ref.offset, letters[0].input
        last = first + max(each.offset for each in letters)
        if outside := [each for each in (first, last) if not self.facts.inside(each)]:
            return self._cell_remark(source, outside[0], Where(at))
        return f"{source} is {self._cells(source, first, last)}"

    def _cells(self, source: str, first: int, last: int) -> str:
        cells = [wording.cell(self.facts.cell(source, each)) for each in range(first, last + 1)]
        joint = " " * any(len(each) > 1 for each in cells)
        return f"{joint.join(cells)} at {first + 1}-{last + 1}"

    def _all_numbers(self, parts: Sequence[ast.Expression], where: Where) -> list[Proof]:
        return [proof for part in parts for proof in self.numbers(part, where)]

    def _in_time(self, within: ast.Within, where: Where, true: bool | None = None) -> Evidence:
        """For an `any` or an `all`, the latest row that settles it is proved."""
        seconds, body = self.number(within.duration, where) or Fraction(), within.body
        remark, rows = time_proofs.covered(self.facts, where.at, seconds)
        details = {"first": rows.start + 1, "last": rows.stop, "size": len(rows)}
        terms = [self._term(body, where._replace(at=at)) for at in _ends(rows)] if body else []
        if body and true is not None and true == (within.function == "any"):
            places = (where._replace(at=at) for at in reversed(rows))
            found = next(each for each in places if self.holds(body, each) == true)
            return Evidence("scan", remark, partial(self._each, [body], found), details, terms)
        return Evidence("scan", remark, tuple, details, terms)

    def _lasting(self, lasting: ast.Lasting, where: Where, true: bool) -> Evidence:
        """The condition is proved here; or if it has not held for long enough, where it failed."""
        name = self.mapped.source_map.triggers[id(lasting), where.indices]
        text = self.mapped.text(lasting.condition)
        remark, rows = time_proofs.held(self.facts, where.at, name, text)
        shown = where if true else where._replace(at=rows.start)
        return Evidence("scan", remark, partial(self._each, [lasting.condition], shown))

    def _last(self, call: ast.Call, where: Where) -> Evidence:
        name, x = self.mapped.source_map.triggers[id(call), where.indices], call.arguments[0]
        remark, rows = time_proofs.latest(self.facts, where.at, name, self.mapped.text(x))
        there = where._replace(at=rows.start)
        return Evidence("scan", remark, partial(self._all_numbers, [x] * len(rows), there))

    def _number_read(self, expression: ast.Expression, leaf: Leaf, where: Where) -> Proof:
        """The proof of a value, a table's entry or a number input."""
        at = where.at + leaf.offset
        inside = self.facts.inside(at, where.at)
        if isinstance(leaf, Ref) and self._role(leaf) != "running":
            outside = Evidence("number", self.facts.outside(at))
            return self.named(leaf.name, at) if inside else self._proof(expression, where, outside)
        if isinstance(leaf, Lookup):
            return self._proof(
                expression,
                where,
                Evidence("number", self._cell_remark(leaf.input, at, where, leaf)),
            )
        proof = self._proof(expression, where, Evidence("number"))
        proof.step.says += f" at {at + 1}" if inside else f" {self.facts.outside(at)}"
        return proof

    def _window(self, aggregate: ast.Aggregate, where: Where) -> Evidence:
        ranges = self.mapped.source_map.windows[id(aggregate), where.indices]
        every = [(k, r) for r, each in zip(aggregate.ranges, ranges, strict=True) for k in each]
        terms = []
        for index, written in _ends(every):
            inner = _within(where, aggregate, index)
            weight = self.number(written.weight, inner) if written.weight else None
            terms.append(self._term(aggregate.body, inner, index, weight))
        return Evidence("window", details={"size": len(every)}, terms=terms)

    def _term(
        self,
        body: ast.Expression,
        where: Where,
        index: int | None = None,
        weight: Fraction | None = None,
    ) -> Term:
        """A term stands at the position that its index names, if it reads that one."""
        lowered = self.mapped.lowered(body, where.indices)
        leaves = self._leaves_of(as_amount(lowered).numerator)
        leaf = next(
            (each for each in leaves if each.offset == index), leaves[0] if leaves else None
        )
        at = where.at + (leaf.offset if leaf else index or 0)
        inputs = sorted(self.scope.inputs.values(), key=lambda each: each.is_time)
        source = (leaf and input_of(leaf)) or inputs[0].name
        symbol = (
            wording.cell(self.facts.cell(source, at)) if self.facts.inside(at, where.at) else None
        )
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
        ranges = self.mapped.source_map.windows[id(aggregate), where.indices]
        places = (_within(where, aggregate, index) for each in ranges for index in each)
        inner = next(each for each in places if self.holds(aggregate.body, each) == true)
        index = aggregate.index.text
        remark = f"{wording.truth(true)} for {index} = {dict(inner.indices)[index]}"
        return remark, lambda: [self.condition(aggregate.body, inner)]

    def _scan(self, scan: ast.RunningAggregate, where: Where) -> Evidence:
        """The positions that a scan covers, and the proof of what bounds them."""
        held = self.facts.results[self.mapped.source_map.triggers[id(scan), where.indices]]
        at, trigger = where.at, self.mapped.text(scan.trigger)
        step, is_run = self.mapped.source_map.steps[id(scan), where.indices], scan.kind == "run"
        start, stop = (stretch := self.facts.stretch(at)).start, stretch.stop
        sides = held[start : at + 1][::-step], held[at:stop:step]
        behind, ahead = (step * streak(side, is_run) for side in sides)
        if is_run:
            first, last, bound = at - behind + step, at + ahead - step, at
            remark = f"{trigger} holds from {first + 1} to {last + 1}"
            remark = remark if held[at] else f"{trigger} does not hold here"
        elif scan.kind == "since":
            bound = at - behind
            first, last = bound + step, at
            remark = f"{trigger} last held at {bound + 1}"
            remark = remark if bound >= start else f"no {trigger} so far"
        else:
            bound = at + ahead
            first, last = at, bound - step
            remark = f"{trigger} next holds at {bound + 1}"
            remark = remark if bound < stop else f"no {trigger} follows"
        remark += f", in steps of {step}" * (step > 1)
        if not self.facts.inside(bound, where.at):
            return Evidence("scan", remark)
        covered = range(first, last + 1, step)
        details = {"first": first + 1, "last": last + 1, "size": len(covered)} if covered else {}
        places = [where._replace(at=each) for each in _ends(covered)]
        terms = [self._term(scan.body, each) for each in places] if scan.body else []
        bounding = partial(self._each, [scan.trigger], where._replace(at=bound))
        return Evidence("scan", remark, bounding, details, terms)


def _compared(left: Fraction | None, relation: str, right: Fraction | None, true: bool) -> Evidence:
    margin = None if left is None or right is None else abs(left - right)
    if left is None or right is None:
        sides = "the left side is" if right is not None else "the right side is"
        remark = f"{'both sides are' if left is right else sides} missing"
    elif true:
        remark = f"{wording.number(left)} {relation} {wording.number(right)}"
    elif margin:
        remark = f"{wording.number(left)} {_OPPOSITE[relation]} {wording.number(right)}"
        remark += f", {wording.number(margin)} too {'low' if left < right else 'high'}"
    else:
        remark = f"both sides are {wording.number(left)}"
    details = {"left": left, "relation": relation, "right": right, "margin": margin}
    return Evidence("comparison", remark, details=details)


def without_total(proofs: list[Proof], whole: ast.Expression) -> list[Proof]:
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
