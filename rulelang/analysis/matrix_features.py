"""The tests of matrices in a `feature` statement, which give a site its extent and score."""

from __future__ import annotations

from collections.abc import Iterator

from rulelang.analysis import matrices
from rulelang.analysis.lower import Lowering
from rulelang.analysis.matrices import MatrixRead
from rulelang.analysis.scope import Scope, conditions
from rulelang.program import limits
from rulelang.syntax import ast


def matrix_test(lowering: Lowering, test: ast.Expression) -> tuple[MatrixRead, list[int]] | None:
    """For `pvalue(m) < 1e-4` or `m > 8`, the matrices and the least score that passes for each.

    There are no such scores if the limit varies along the record.
    """
    if not isinstance(test, ast.Comparison) or test.relation in ("=", "!="):
        return None
    if tested := lowering.p_value_test(test):
        return tested
    high, low = (test.left, test.right) if ">" in test.relation else (test.right, test.left)
    if not (read := lowering.matrix_read(high)):
        return None
    limit, relation = lowering.amount(low).constant, test.relation.replace("<", ">")
    return read, [] if limit is None else matrices.thresholds(
        lowering.context, read, limit, relation
    )


def conjuncts(
    scope: Scope, whole: ast.Expression, within: tuple[str, ...] = ()
) -> Iterator[ast.Expression]:
    """The conditions that must all hold. A predicate whose one rule tests a matrix is opened."""
    if isinstance(whole, ast.And):
        yield from (part for each in whole.operands for part in conjuncts(scope, each, within))
    elif isinstance(whole, ast.Name) and _can_be_opened(scope, whole.text, within):
        scope.opened.add(whole.text)
        for each in conditions(scope.rules[whole.text][0]):
            yield from conjuncts(scope, each, (*within, whole.text))
    else:
        yield whole


def _can_be_opened(scope: Scope, name: str, within: tuple[str, ...]) -> bool:
    rules = scope.rules.get(name, ())
    if len(rules) != 1 or name in within or name in scope.classes or len(within) > limits.NESTING:
        return False
    names = (each.text for each in rules[0].descendants() if isinstance(each, ast.Name))
    return not scope.matrices.keys().isdisjoint(names)
