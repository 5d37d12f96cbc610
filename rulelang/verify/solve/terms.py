"""What is left of a condition, as a record is read from its start.

A term reads *variables* at offsets from the next position. Giving values to those at offset 0, and
then shifting the rest, leaves a simpler term. After an A, `A, C@1 or G@2` is `C or G@1`.

Terms that are written alike are one object, so a search can tell that it has been here before. A
truth is a number, 0 or 1. A value that is known only roughly is an interval. Two intervals that
look alike may hide different values, so nothing here cancels a term against its like.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

_Kind = Literal[
    "interval", "read", "not", "min", "max", "sum", "product", "sign", "select", "rough"
]


class Read(NamedTuple):
    """A variable at an offset. With a `table`, it is the entry for the variable's value."""

    variable: Hashable
    offset: int = 0
    table: tuple[int, ...] | None = None


@dataclass(eq=False, slots=True)
class Formula:
    kind: _Kind
    parts: tuple[Formula, ...]
    read: Read | None
    low: int
    high: int
    first: int | None
    """The least offset that it reads, if it reads anything."""
    now: frozenset[Hashable]
    """The variables that it reads at offset 0."""
    number: int
    """In order of making, by which operands are sorted."""


class Terms:
    """Makes terms, each as simple as the bounds of its operands allow."""

    def __init__(self) -> None:
        self.made: dict[Hashable, Formula] = {}
        self.shifted, self.assigned = cache(self._shifted), cache(self._assigned)

    def _term(
        self, kind: _Kind, parts: tuple[Formula, ...], low: int, high: int, read: Read | None = None
    ) -> Formula:
        offsets = [read.offset] if read else [x.first for x in parts if x.first is not None]
        if low == high or not offsets:
            kind, parts, read, offsets = "interval", (), None, []
        if (key := (kind, parts, read, low, high)) not in self.made:
            own = [read.variable] if read and not read.offset else []
            now = frozenset(own).union(*(part.now for part in parts))
            first = min(offsets, default=None)
            self.made[key] = Formula(kind, parts, read, low, high, first, now, len(self.made))
        return self.made[key]

    def interval(self, low: int, high: int | None = None) -> Formula:
        return self._term("interval", (), low, low if high is None else high)

    def read(self, read: Read, low: int = 0, high: int = 1) -> Formula:
        return self._term("read", (), low, high, read)

    def negation(self, truth: Formula) -> Formula:
        if truth.kind == "not":
            return truth.parts[0]
        return self._term("not", (truth,), 1 - truth.high, 1 - truth.low)

    def extreme(self, kind: Literal["min", "max"], terms: Iterable[Formula]) -> Formula:
        """Of truths, `min` is all of them and `max` is any."""
        parts, pick = _in_order(set(_flat(kind, terms))), min if kind == "min" else max
        low, high = pick(x.low for x in parts), pick(x.high for x in parts)
        # An operand that is at best the bound which another gives can be left out.
        kept = [x for x in parts if (x.low < high if kind == "min" else x.high > low)]
        if not any(x.high == high if kind == "min" else x.low == low for x in kept):
            kept.append(self.interval(high if kind == "min" else low))
        return kept[0] if len(kept) == 1 else self._term(kind, tuple(kept), low, high)

    def total(self, terms: Iterable[Formula]) -> Formula:
        flat = _flat("sum", terms)
        fixed = [x for x in flat if x.first is None]
        parts = _in_order(x for x in flat if x.first is not None)
        rest = self.interval(sum(x.low for x in fixed), sum(x.high for x in fixed))
        parts += (rest,) * bool(rest.low or rest.high)
        low, high = sum(x.low for x in parts), sum(x.high for x in parts)
        return parts[0] if len(parts) == 1 else self._term("sum", parts, low, high)

    def product(self, a: Formula, b: Formula) -> Formula:
        for factor, other in ((a, b), (b, a)):
            if factor.low == factor.high and other.kind == "sum":
                return self.total(self.product(factor, part) for part in other.parts)
            if factor.low == factor.high == 1:
                return other
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        return self._term("product", _in_order((a, b)), min(corners), max(corners))

    def sign(self, number: Formula) -> Formula:
        """That a number is not negative."""
        return self._term("sign", (number,), int(number.low >= 0), int(number.high >= 0))

    def select(self, condition: Formula, yes: Formula, no: Formula) -> Formula:
        if condition.low == condition.high:
            return yes if condition.low else no
        low, high = min(yes.low, no.low), max(yes.high, no.high)
        return self._term("select", (condition, yes, no), low, high)

    def rough(self, number: Formula, exact: Formula, possible: Formula) -> Formula:
        """A number that is possible. Outside `exact`, only the side that it is on is kept."""
        low = min(number.low, exact.high) if number.low > exact.low else possible.low
        high = max(number.high, exact.low) if number.high < exact.high else possible.high
        return self._term("rough", (number, exact, possible), low, high)

    def _rebuilt(self, term: Formula, change: Callable[[Formula], Formula]) -> Formula:
        parts = list(map(change, term.parts))
        match term.kind:
            case "min" | "max":
                return self.extreme(term.kind, parts)
            case "sum":
                return self.total(parts)
            case "not":
                return self.negation(*parts)
            case "product":
                return self.product(*parts)
            case "sign":
                return self.sign(*parts)
            case "rough":
                return self.rough(*parts)
            case "select":
                return self.select(*parts)
        return term

    def _shifted(self, term: Formula, by: int) -> Formula:
        if term.read:
            return self.read(term.read._replace(offset=term.read.offset + by), term.low, term.high)
        return self._rebuilt(term, lambda part: self.shifted(part, by)) if by else term

    def _assigned(self, term: Formula, variable: Hashable, value: Formula) -> Formula:
        """The term, once a variable at offset 0 has this value."""
        if variable not in term.now:
            return term
        if term.read:
            return self.interval(term.read.table[value.low]) if term.read.table else value
        return self._rebuilt(term, lambda part: self.assigned(part, variable, value))


def _flat(kind: _Kind, terms: Iterable[Formula]) -> list[Formula]:
    return [part for term in terms for part in (term.parts if term.kind == kind else (term,))]


def _in_order(terms: Iterable[Formula]) -> tuple[Formula, ...]:
    return tuple(sorted(terms, key=lambda term: term.number))
