"""Windows in time and rounded numbers, as formulas.

Quotients, remainders and roots are stated exactly, and so is a window whose rows are all in sight.
Otherwise the result is an unknown, of which only some facts are stated. Every real record still
fits the formulas, so a proof stands; but a record that they allow is run before it is believed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rulelang.program import nodes as n
from rulelang.verify.solve.formulas import Formulas, Linear, Truth, minus, negated, total

_ZERO, _ONE = Linear(0), Linear(1)


class WindowRow(NamedTuple):
    term: Linear
    counts: Truth


def _unknown(formulas: Formulas, node: n.Node, is_whole: bool = True) -> Linear:
    number, (low, high, *_) = formulas.number(is_whole), node.extent
    formulas.require(formulas.compare(number, ">=", Linear(low)))
    formulas.require(formulas.compare(number, "<=", Linear(high)))
    return number


def whole_window(formulas: Formulas, node: n.Window, rows: Sequence[WindowRow]) -> Linear:
    if node.kind == "sum":
        return total((1, formulas.select(counts, term, _ZERO)) for term, counts in rows)
    some, count = formulas.any(c for _, c in rows), total((1, c) for _, c in rows)

    is_whole = all(term.sort != "Real" for term, _ in rows)

    def how_many(relation: str, bound: Linear) -> Linear:
        return total((1, formulas.all([c, formulas.compare(x, relation, bound)])) for x, c in rows)

    def ranked(inward: str) -> Linear:
        """The first term from one end, or for a median, the one that completes half of them."""
        found, weight = formulas.number(is_whole), 2 if node.kind == "median" else len(rows)
        for relation, enough in ((f"{inward}=", ">="), (inward, "<")):
            reached = total([(weight, how_many(relation, found))])
            formulas.require(negated(some), formulas.compare(reached, enough, count))
        return formulas.select(some, found, _ZERO)

    return total((1, ranked(each)) for each in {"min": "<", "max": ">", "median": "<>"}[node.kind])


def open_window(formulas: Formulas, node: n.Window, here: WindowRow) -> Linear:
    """A window of which only this row is in sight."""
    number = _unknown(formulas, node, is_whole=here.term.sort != "Real")
    low, high, *_ = node.operands[1].extent
    if node.kind == "max" or (node.kind == "sum" and low >= 0):
        formulas.require(negated(here.counts), formulas.compare(number, ">=", here.term))
    if node.kind == "min" or (node.kind == "sum" and high <= 0):
        formulas.require(negated(here.counts), formulas.compare(number, "<=", here.term))
    return number


def rounded(formulas: Formulas, node: n.Rounded, a: Linear, b: Linear) -> Linear:
    if not (a.terms or b.terms):
        return Linear(node.of(a.constant, b.constant))
    if node.kind in ("log", "exp"):
        return _unknown(formulas, node)
    a, b = (total([each]) for each in zip(node.factors, (a, b), strict=True))
    whole, compare, positive = (
        formulas.number(is_whole=True),
        formulas.compare,
        formulas.compare(b, ">", _ZERO),
    )
    if node.kind == "mod":
        rest = minus(a, formulas.product(whole, b))
        for sign, inside, short in ((">", ">=", "<"), ("<", "<=", ">")):
            between = formulas.all([compare(rest, inside, _ZERO), compare(rest, short, b)])
            formulas.require(negated(compare(b, sign, _ZERO)), between)
        return formulas.select(compare(b, "=", _ZERO), _ZERO, rest)
    half, is_odd, power = (
        formulas.number(is_whole=True),
        formulas.truth(),
        1 + (node.kind == "sqrt"),
    )
    formulas.require(compare(whole, "=", total([(2, half), (1, is_odd)])))
    has_value = positive if power == 1 else formulas.all([positive, compare(a, ">", _ZERO)])
    # Twice the exact result lies within 1 of twice the rounded one, and only an even one may tie.
    exact = total([((2 * 10**node.places) ** power, a)])
    if power == 2:
        formulas.require(compare(whole, ">=", _ZERO))
    for side, relation in ((-1, ">"), (1, "<")):
        edge = total([(2, whole), (side, _ONE)])
        edge = formulas.product(formulas.product(edge, edge) if power == 2 else edge, b)
        ties = formulas.all([negated(is_odd), compare(exact, "=", edge)])
        no_edge = [compare(whole, "=", _ZERO)] * (power == 2 and side < 0)
        formulas.require(negated(has_value), compare(exact, relation, edge), ties, *no_edge)
    for side, relation in ((1, ">"), (-1, "<")):
        most = Linear(side * node.most)
        whole = formulas.select(compare(whole, relation, most), most, whole)
    return formulas.select(has_value, whole, _ZERO)
