"""The median of a window of positions, as a sorting network of `min` and `max`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rulelang.analysis import amounts
from rulelang.analysis.amounts import Amount
from rulelang.program.nodes import TRUE, ZERO, Compare, Const, Extreme, Node, Select, Sum
from rulelang.source import Span


def exchanges(size: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange: the pairs of places to put in order, in turn, to sort any list."""
    top = 1 << max(size - 1, 1).bit_length() - 1
    bit = top
    while bit:
        half, side, distance = top, 0, bit
        while distance:
            yield from ((at, at + distance) for at in range(size - distance) if at & bit == side)
            half, side, distance = half // 2, bit, half - bit
        bit //= 2


def median(terms: Sequence[Amount], span: Span) -> Amount:
    """Of terms that have no denominator. Those that are missing are sorted to the end."""
    terms = amounts.common(terms)
    ranked, known = amounts.missing_never_wins(terms, "min"), [term.known for term in terms]
    for low, high in exchanges(len(terms)):
        pair = ranked[low], ranked[high]
        ranked[low], ranked[high] = Extreme(pair, "min"), Extreme(pair, "max")

    def middle(count: int) -> Node:
        return Sum((ranked[(count - 1) // 2], ranked[count // 2]))

    least, count = known.count(TRUE), Sum(tuple(known))
    options = [
        Select((Compare((count, Const(size)), "="), middle(size), ZERO))
        for size in range(max(least, 1), len(terms) + 1)
    ]
    if least == len(terms):
        return Amount(middle(least), 2 * terms[0].divisor)
    twice = Sum(tuple(options), span=span)
    return Amount(twice, 2 * terms[0].divisor, known=amounts.some(known), zeroed=True)
