"""Where the user's properties rule a class out, so that evidence cannot break them.

property "GT": donor => G@0, T@1.       `donor` is barred where `not (G@0, T@1)`
property "high": lactate > 4 => sepsis.  every other class is barred where `lactate > 4`
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from rulelang.engines.base_theory import BaseTheory
from rulelang.program import LABEL
from rulelang.syntax import ast
from rulelang.syntax.printer import NOWHERE, one_line


class Bar(NamedTuple):
    name: str
    """The class."""
    condition: str
    title: str
    """The property's."""


def bars(theory: BaseTheory) -> Iterator[Bar]:
    classes = {each.name: {each.name, *each.labels} for each in theory.program.classes}
    for each in theory.statements:
        if isinstance(each, ast.PropertyStatement):
            sides = [each.premise] if each.premise else []
            broken = ast.And(NOWHERE, (*sides, ast.Negation(NOWHERE, each.claim)))
            found = {name: _given(broken, name, classes) for name in classes}
            if len(set(found.values())) > 1:
                for name, condition in found.items():
                    if not isinstance(condition, bool):
                        yield Bar(name, one_line(condition), each.title)


def _given(node: ast.Expression, name: str, classes: dict[str, set[str]]) -> ast.Expression | bool:
    """What is left of a condition, given that the label here is that class."""
    match node:
        case ast.At(subject=ast.Name() as subject, offset=ast.Number(value=0)):
            return _given(subject, name, classes) if subject.text in classes else node
        case ast.Name(text=text) if text in classes:
            return text == name
        case ast.Comparison(left=ast.Name(text=text), relation="=" | "!=") if text == LABEL:
            return _among([node.right], classes, name, node, node.relation == "=")
        case ast.Membership(subject=ast.Name(text=text), members=ast.SymbolSet() as members) if (
            text == LABEL
        ):
            return _among(members.members, classes, name, node, True)
        case ast.Negation(operand=operand):
            if isinstance(inner := _given(operand, name, classes), bool):
                return not inner
            return (
                inner.operand if isinstance(inner, ast.Negation) else ast.Negation(NOWHERE, inner)
            )
        case ast.And(operands=operands) | ast.Or(operands=operands):
            settles = isinstance(node, ast.Or)
            found = [_given(each, name, classes) for each in operands]
            left = tuple(each for each in found if not isinstance(each, bool))
            if settles in found or not left:
                return settles == (settles in found)
            return type(node)(NOWHERE, left) if len(left) > 1 else left[0]
    return node


def _among(
    words: Collection[ast.Expression],
    classes: dict[str, set[str]],
    name: str,
    node: ast.Expression,
    wanted: bool,
) -> ast.Expression | bool:
    """Whether the words name the class. One that names no class, such as a part, is left open."""
    texts = {getattr(each, "text", each.span.text) for each in words}
    if texts - set().union(*classes.values()):
        return node
    return bool(texts & classes[name]) == wanted
