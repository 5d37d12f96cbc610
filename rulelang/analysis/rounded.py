"""Numbers that are rounded: `sqrt`, `log`, `exp` and `std`, and values that declare their places.

Each is a definition of its own, so that every back end rounds at the same point.
"""

from __future__ import annotations

from math import isqrt

from rulelang.analysis import amounts
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context
from rulelang.program import limits
from rulelang.program.functions import FunctionName
from rulelang.program.nodes import ONE, TRUE, ZERO, Compare, Const, Leaf, Node, Rounded, Select
from rulelang.program.walk import walk
from rulelang.source import Span

_LARGEST_LOG = 1000


def quotient(amount: Amount, places: int, most: int, span: Span) -> Rounded:
    """The amount to so many places: 0 where it is missing."""
    return Rounded((amount.or_zero, _below(amount)), "quotient", places, most, span=span)


def _below(amount: Amount) -> Node:
    return amounts.times(amounts.whole(amount.divisor), amount.denominator)


def function(
    context: Context, name: FunctionName, x: Amount, places: int, span: Span, asked: Node = TRUE
) -> Amount:
    """`sqrt`, `log` or `exp`. A result that is too large is an error only where it is `asked`."""
    top, bottom, one = x.numerator, _below(x), 10**places
    known = x.known if name == "exp" else _where(x, ">=" if name == "sqrt" else ">")
    limit = None
    if name == "log":
        most = one * _LARGEST_LOG
    elif name == "sqrt" and not x.denominator:
        most = one * (isqrt(max(top.extent.high, 0) // 10**top.extent.scale) + 1)
    else:
        most = limit = one * 10**limits.INPUT_DIGITS
        if (counts := amounts.every([known, asked])) is not TRUE:
            top = Select((counts, top, ZERO))
    return defined(context, Rounded((top, bottom), name, places, most, span=span), known, limit)


def _where(x: Amount, relation: str) -> Node:
    """Where an amount is known, and in that relation to 0."""
    low, high, *_ = x.numerator.extent
    is_sure = low > 0 if relation == ">" else low >= 0 if relation == ">=" else low > 0 or high < 0
    return x.known if is_sure else amounts.every([x.known, Compare((x.numerator, ZERO), relation)])


def remainder(context: Context, a: Amount, b: Amount, span: Span) -> Amount:
    """`mod(a, b)`, which has the sign of b."""
    a, b = amounts.crossed(a, b)
    node = Rounded((a.numerator, b.numerator), "mod", span=span)
    found = defined(context, node, amounts.every([a.known, _where(b, "!=")]))
    return found._replace(divisor=a.divisor, denominator=a.denominator)


def deviation(
    context: Context, count: Node, total: Amount, squares: Node, places: int, span: Span
) -> Amount:
    """The sample's standard deviation, from the sums of some terms and of their squares."""
    squared = Amount(amounts.times(total.numerator, total.numerator))
    spread = amounts.add([Amount(amounts.times(count, squares)), amounts.negative(squared)])
    pairs = amounts.times(count, amounts.add([Amount(count), Amount(Const(-1))]).numerator)
    bottom = amounts.times(amounts.whole(total.divisor**2), pairs)
    _, high, scale, _ = squares.extent
    most = (isqrt(max(high, 0) // 10**scale) + 1) * 10**places
    known = amounts.every([total.known, Compare((count, ONE), ">")])
    root = Rounded((spread.numerator, bottom), "sqrt", places, most, span=span)
    return defined(context, root, known)


def defined(context: Context, node: Rounded, known: Node, limit: int | None = None) -> Amount:
    """The node as an amount: a definition of its own, unless it is the same everywhere."""
    assert node.span
    context.freeze(node)
    top, bottom = (each.extent for each in node.operands)
    is_fixed = top.low == top.high and bottom.low == bottom.high
    is_fixed = is_fixed and not any(isinstance(each, Leaf) for each in walk(node))
    if is_fixed and (units := node.of(top.low, bottom.low)) != limit:
        return Amount(Const(units, node.extent.scale), known=known)
    return Amount(context.steps(node.kind, node.span, "rounded", limit)(node), known=known)
