"""How large a theory will be once its windows are written out, found without doing so."""

from __future__ import annotations

from collections.abc import Sequence

from rulelang.analysis.context import Context
from rulelang.analysis.lower import Lowering
from rulelang.analysis.problems import Mistake
from rulelang.syntax import ast


def refuse_if_huge(context: Context, statements: Sequence[ast.Statement]) -> None:
    """Stop before any window is written out, if together they would pass the limit."""
    spent, lowering = context.terms, Lowering(context, "")
    for statement in (each for each in statements if "in" in each.span.text):
        context.spend(_terms(lowering, statement), statement.span)
    context.terms = spent


def _terms(lowering: Lowering, syntax: ast.Syntax) -> int:
    """An inner window is taken to be as wide everywhere as at the middle of the outer one."""
    if not isinstance(syntax, ast.Aggregate):
        parts = [] if isinstance(syntax, ast.SymbolSet) else syntax.children()
        parts = [syntax.subject] if isinstance(syntax, ast.At) else parts
        inside = sum(_terms(lowering, part) for part in parts)
        return inside + _own_terms(lowering, syntax) if lowering.indices else inside
    try:
        ranges = lowering.offsets(syntax)
    except Mistake:
        return 0
    inner = lowering.within(syntax, ranges[0][len(ranges[0]) // 2])
    body = _terms(inner, syntax.body)
    weights = (_terms(inner, each.weight) + 1 if each.weight else 0 for each in syntax.ranges)
    return sum(len(each) * (body + weight) for each, weight in zip(ranges, weights, strict=True))


def _own_terms(lowering: Lowering, syntax: ast.Syntax) -> int:
    """Reading a number is two terms, since it may be missing."""
    scope = lowering.context.scope
    if isinstance(syntax, ast.At | ast.Call):
        return 0
    if not isinstance(syntax, ast.Name) or syntax.text in lowering.indices:
        return 1
    if source := scope.inputs.get(syntax.text):
        return 2 * (source.kind == "number")
    return 2 if scope.kinds.get(syntax.text) == "value" else 1
