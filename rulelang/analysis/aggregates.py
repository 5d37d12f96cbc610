"""Windows and scans: many terms, of which some may be missing, as one amount."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from rulelang.analysis import amounts
from rulelang.analysis.amounts import Amount
from rulelang.program.nodes import (
    FALSE,
    TRUE,
    ZERO,
    Compare,
    Extreme,
    Gate,
    Node,
    Not,
    Ref,
    Scan,
    Select,
    Sum,
    Window,
)
from rulelang.source import Span

NUMERIC = ("count", "sum", "mean", "min", "max", "std", "median")
FUNCTIONS = (*NUMERIC, "any", "all")
EXTREMES: dict[str, Literal["min", "max"]] = {"min": "min", "max": "max"}


def window(function: str, terms: Sequence[Amount], span: Span) -> Amount:
    """A numeric aggregate of terms that have no denominator."""
    terms = amounts.common(terms)
    divisor, known = terms[0].divisor, [term.known for term in terms]
    if kind := EXTREMES.get(function):
        best = Extreme(tuple(amounts.missing_never_wins(terms, kind)), kind, span=span)
        return Amount(best, divisor, known=amounts.some(known))
    total = Amount(Sum(tuple(term.or_zero for term in terms), span=span), divisor)
    if function != "mean":
        return total
    if all(each is TRUE for each in known):
        return total._replace(divisor=divisor * len(terms))
    return amounts.per(total, Sum(tuple(known)))


def moments(terms: Sequence[Amount], span: Span) -> tuple[Node, Amount, Node]:
    """The count of a window's terms, their sum, and the sum of their squares."""
    terms = amounts.common(terms)
    squares = Sum(tuple(amounts.times(term.or_zero, term.or_zero) for term in terms))
    count = Sum(tuple(amounts.indicator(term.known) for term in terms))
    return count, window("sum", terms, span), squares


Define = Callable[[Node | Callable[[str], Node]], Ref]
"""Defines a running step from its body, or from a function of the step's own name."""


class ScannedPositions:
    """The positions that `since`, `until` or `run` covers from here, which are `step` apart."""

    def __init__(self, kind: str, trigger: Node, define: Define, span: Span, step: int = 1) -> None:
        self._define, self._span, self._step = define, span, step
        self.trigger = held = define(trigger)
        self._directions = {"since": [1], "until": [-1], "run": [1, -1]}[kind]
        self._inside: Node
        self._restart: Node
        self._inside, self._restart = (
            (held, Not((held,))) if kind == "run" else (Not((held,)), held)
        )
        self.known: Node = held if kind == "run" else self._ever(held, FALSE, 0)

    def _ever(self, holds: Node, restart: Node, index: int) -> Ref:
        """Whether a condition has held since the last restart."""

        def body(name: str) -> Node:
            before = Ref(name, offset=-self._directions[index] * self._step)
            return Gate((holds, Gate((before, Not((restart,))), "all")), "any", span=self._span)

        return self._define(body)

    def _any(self, holds: Node) -> Node:
        here = amounts.every([self._inside, holds])
        found = [self._ever(here, self._restart, i) for i in range(len(self._directions))]
        return Gate(tuple(found), "any", span=self._span)

    def _scans(self, kind: Literal["sum", "min", "max"], term: Node) -> tuple[Ref, list[Ref]]:
        here = self._define(term)
        scans = [
            Scan((here, self._restart), kind, way, stride=self._step, span=self._span)
            for way in self._directions
        ]
        return here, [self._define(scan) for scan in scans]

    def _sum(self, term: Node) -> Node:
        here, scans = self._scans("sum", Select((self._inside, term, ZERO)))
        if len(scans) == 1:
            return scans[0]
        return Sum((*scans, amounts.negative(Amount(here)).numerator), span=self._span)

    def truth(self, function: str, holds: Node) -> Node:
        found = self._any(holds) if function == "any" else Not((self._any(Not((holds,))),))
        return Gate((self.known, found), "all", span=self._span)

    def best(self, term: Amount) -> Node:
        """Whether the term is highest here: of equals, at the first in the record."""
        counts = amounts.every([self._inside, term.known])
        (number,) = amounts.missing_never_wins([term._replace(known=counts)], "max")
        here, scans = self._scans("max", number)
        tests = [self.known, counts]
        for index, (way, highest) in enumerate(zip(self._directions, scans, strict=True)):
            if way < 0:
                tests.append(Compare((here, highest), ">="))
            else:
                earlier = replace(self._ever(counts, self._restart, index), offset=-self._step)
                beats = Compare((here, replace(highest, offset=-self._step)), ">")
                tests.append(Gate((Not((earlier,)), beats), "any"))
        return self._define(amounts.every(tests))

    def moments(self, term: Amount) -> tuple[Node, Amount, Node]:
        """The count of the terms, their sum, and the sum of their squares."""
        squares = self._sum(amounts.times(term.or_zero, term.or_zero))
        return self._sum(amounts.indicator(term.known)), self.amount("sum", term), squares

    def _median(self, term: Amount) -> Amount:
        """A Window whose clock ticks at each restart. A run's is the one at its end."""
        way, counts = self._directions[0], amounts.every([self._inside, term.known])
        clock = self._define(Scan((self._restart, FALSE), "sum", way, span=self._span))
        operands = clock, self._define(term.numerator), self._define(counts)
        twice = so_far = self._define(Window(operands, "median", 1, way, span=self._span))
        if len(self._directions) > 1:
            goes_on = Ref(self.trigger.name, offset=1)
            twice = self._define(
                lambda name: Select((goes_on, Ref(name, so_far.extent, offset=1), so_far))
            )
        known = amounts.every([self.known, self._any(term.known)])
        return Amount(twice, 2 * term.divisor, known=known)

    def amount(self, function: str, term: Amount) -> Amount:
        if function == "median":
            return self._median(term)
        if kind := EXTREMES.get(function):
            counted = term._replace(known=amounts.every([self._inside, term.known]))
            _, scans = self._scans(kind, amounts.missing_never_wins([counted], kind)[0])
            known = amounts.every([self.known, self._any(term.known)])
            return Amount(Extreme(tuple(scans), kind, span=self._span), term.divisor, known=known)
        total = Amount(self._sum(term.or_zero), term.divisor, known=self.known)
        if function != "mean":
            return total
        return amounts.per(total, self._sum(amounts.indicator(term.known)))
