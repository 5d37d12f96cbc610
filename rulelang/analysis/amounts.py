"""Exact arithmetic with division and missing values, in nodes that have neither.

An Amount is `numerator / (divisor * denominator)` where `known` holds. The divisor is a plain
positive integer and the denominator a node that is positive wherever the amount is known. So with
`x` a number input, `x / 3 > 0.5` becomes

    Gate((Known(x), Compare(">", Column(x), Product(3, 0.5))), "all")
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import lcm
from typing import Literal, NamedTuple

from rulelang.program.nodes import (
    FALSE,
    MINUS_ONE,
    ONE,
    TRUE,
    ZERO,
    Compare,
    Const,
    Extreme,
    Gate,
    Leaf,
    Node,
    Not,
    Product,
    Select,
    Sum,
    hull,
)
from rulelang.program.walk import walk
from rulelang.source import Span

_LARGEST_COUNT = 64


class Amount(NamedTuple):
    numerator: Node
    divisor: int = 1
    denominator: Node | None = None
    known: Node = TRUE
    zeroed: bool = False
    """Whether the numerator is 0 wherever the amount is missing."""

    @property
    def constant(self) -> Fraction | None:
        """Its value, if that depends on no position."""
        low, high, scale, _ = self.numerator.extent
        if low != high or self.denominator or self.known is not TRUE:
            return None
        if any(isinstance(node, Leaf) for node in walk(self.numerator)):
            return None
        return Fraction(low, self.divisor * 10**scale)

    @property
    def or_zero(self) -> Node:
        """The numerator, or 0 where the amount is missing."""
        if self.zeroed or self.known is TRUE:
            return self.numerator
        return Select((self.known, self.numerator, ZERO))

    def over(self, divisor: int) -> Amount:
        """The same amount with a divisor that is a multiple of its own."""
        numerator = times(whole(divisor // self.divisor), self.numerator)
        return self._replace(numerator=numerator, divisor=divisor)


Lowered = Node | Amount
"""A truth value or a number."""

MISSING = Amount(ZERO, known=FALSE, zeroed=True)


def as_amount(lowered: Lowered) -> Amount:
    """A truth value counts 1 or 0."""
    return Amount(lowered) if isinstance(lowered, Node) else lowered


def whole(number: int) -> Const:
    return ONE if number == 1 else Const(number)


def times(a: Node | None, b: Node | None, span: Span | None = None) -> Node:
    """The product of two nodes, either of which may be absent."""
    if a is None or a is ONE:
        return b or ONE
    return a if b is None or b is ONE else Product((a, b), span=span)


def every(conditions: Sequence[Node], span: Span | None = None) -> Node:
    distinct = dict.fromkeys(conditions)
    distinct.pop(TRUE, None)
    left = tuple(distinct)
    return TRUE if not left else left[0] if len(left) == 1 else Gate(left, "all", span=span)


def some(conditions: Sequence[Node]) -> Node:
    return TRUE if TRUE in conditions else Gate(tuple(conditions), "any")


def indicator(known: Node) -> Node:
    """A truth value as a number, which is a constant if it is always true."""
    return ONE if known is TRUE else known


def common(amounts: Sequence[Amount]) -> list[Amount]:
    divisor = lcm(*(amount.divisor for amount in amounts))
    return [amount if amount.divisor == divisor else amount.over(divisor) for amount in amounts]


def pairwise(amounts: Sequence[Amount], join: Callable[[Amount, Amount], Amount]) -> Amount:
    """Join the amounts as a balanced tree, so that a long chain makes no deep node."""
    if len(amounts) == 1:
        return amounts[0]
    if len(amounts) == 2:
        return join(*amounts)
    half = len(amounts) // 2
    return join(pairwise(amounts[:half], join), pairwise(amounts[half:], join))


def crossed(a: Amount, b: Amount) -> tuple[Amount, Amount]:
    """Two amounts with the same divisor and denominator."""
    if a.divisor != b.divisor:
        a, b = common([a, b])
    if a.denominator is b.denominator:
        return a, b
    both = times(a.denominator, b.denominator)
    return (
        a._replace(numerator=times(a.numerator, b.denominator), denominator=both),
        b._replace(numerator=times(b.numerator, a.denominator), denominator=both),
    )


def negative(a: Amount, span: Span | None = None) -> Amount:
    return a._replace(numerator=Product((MINUS_ONE, a.numerator), span=span))


def add(amounts: Sequence[Amount], span: Span | None = None) -> Amount:
    """The sum of amounts that have one denominator."""
    terms = common(amounts)
    total = Sum(tuple(term.numerator for term in terms), span=span)
    return Amount(total, terms[0].divisor, terms[0].denominator, every([t.known for t in terms]))


def multiply(a: Amount, b: Amount, span: Span | None = None) -> Amount:
    denominator = times(a.denominator, b.denominator) if a.denominator or b.denominator else None
    return Amount(
        times(a.numerator, b.numerator, span),
        a.divisor * b.divisor,
        denominator,
        every([a.known, b.known]),
        (a.zeroed or a.known is TRUE) and (b.zeroed or b.known is TRUE),
    )


def reciprocal(a: Amount) -> Amount:
    if (value := a.constant) is not None:
        if not value:
            return MISSING
        return Amount(whole((1 / value).numerator), (1 / value).denominator)
    top = times(whole(a.divisor), a.denominator)
    below = Compare((a.numerator, ZERO), "<")
    return Amount(
        Select((below, Product((MINUS_ONE, top)), top)),
        denominator=absolute(a).numerator,
        known=every([a.known, Compare((a.numerator, ZERO), "!=")]),
    )


def per(a: Amount, count: Node) -> Amount:
    """An amount with no denominator, divided by a count that may be 0."""
    return Amount(a.numerator, a.divisor, count, every([a.known, Compare((count, ZERO), ">")]))


def absolute(a: Amount, span: Span | None = None) -> Amount:
    return a._replace(numerator=Extreme((a.numerator, negative(a).numerator), "max", span=span))


def compare(a: Amount, relation: str, b: Amount, span: Span | None = None) -> Node:
    a, b = crossed(a, b)
    factor = times(whole(a.divisor), a.denominator)
    operands = (a.numerator, b.numerator) + (() if factor is ONE else (factor,))
    return every([a.known, b.known, Compare(operands, relation, span=span)], span)


def without_denominator(a: Amount) -> Amount | None:
    """The amount with no denominator, if that is a small count such as a mean's; else None."""
    if a.denominator is None:
        return a
    _, most, scale, _ = a.denominator.extent
    if most > _LARGEST_COUNT and isinstance(a.denominator, Product):
        first, second = a.denominator.operands
        half = without_denominator(a._replace(denominator=first))
        return half and without_denominator(half._replace(denominator=second))
    if scale or most > _LARGEST_COUNT:
        return None
    counts = range(1, max(most, 1) + 1)
    divisor = lcm(*counts)
    shares = [times(Compare((a.denominator, Const(n)), "="), Const(divisor // n)) for n in counts]
    return Amount(times(a.numerator, Sum(tuple(shares))), a.divisor * divisor, None, a.known)


def missing_never_wins(amounts: Sequence[Amount], kind: Literal["min", "max"]) -> list[Node]:
    """The numerators, with a number that never wins in the place of each that is missing."""
    low, high, scale, _ = hull([amount.numerator for amount in amounts])
    loser = Const(high if kind == "min" else low, scale)
    return [
        a.numerator if a.known is TRUE else Select((a.known, a.numerator, loser)) for a in amounts
    ]


def extreme(a: Amount, b: Amount, kind: Literal["min", "max"], span: Span) -> Amount:
    """`min(a, b)` or `max(a, b)`. Like other arithmetic, it is missing if either is."""
    a, b = crossed(a, b)
    numerator = Extreme((a.numerator, b.numerator), kind, span=span)
    return Amount(numerator, a.divisor, a.denominator, every([a.known, b.known]))


def either(condition: Node, yes: Node, no: Node, span: Span | None = None) -> Node:
    """One node where a condition holds, and else the other."""
    if yes is no:
        return yes
    if not (yes.extent.truth and no.extent.truth):
        return Select((condition, yes, no), span=span)
    return Gate((every([condition, yes]), every([Not((condition,)), no])), "any")


def conditional(condition: Node, yes: Amount, no: Amount, span: Span) -> Amount:
    """`if`: it is missing where the branch that it takes is."""
    yes, no = common([yes, no])
    below = either(condition, yes.denominator or ONE, no.denominator or ONE)
    return Amount(
        either(condition, yes.numerator, no.numerator, span),
        yes.divisor,
        None if below is ONE else below,
        either(condition, yes.known, no.known),
    )


def comparable(amounts: Sequence[Amount]) -> list[Node]:
    """Numerators that rank as the amounts do, wherever those are known."""
    factors = {
        i: Select((a.known, a.denominator, ONE)) for i, a in enumerate(amounts) if a.denominator
    }
    numerators = []
    for i, amount in enumerate(common(amounts)):
        others = [Amount(factor) for j, factor in factors.items() if j != i]
        numerators.append(pairwise([Amount(amount.numerator), *others], multiply).numerator)
    return numerators
