"""Rules that can be run, but that do not mean what they seem to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from rulelang.analysis.context import Context
from rulelang.analysis.possible import Possibilities, bounds
from rulelang.analysis.scope import Scope
from rulelang.errors import counted
from rulelang.program.nodes import COMPARISONS, Compare, Gate, Node
from rulelang.program.views import VIEWS
from rulelang.source import Diagnostic, Span
from rulelang.syntax import ast
from rulelang.syntax.mistakes import OPAQUE

_MAY_HAVE_OR = re.compile("or|;")


def errors(scope: Scope) -> Iterator[Diagnostic]:
    """`Temp > 20`: a symbol's 1 or 0 against a number that it is always on one side of."""
    for body in _bodies(scope):
        if any(relation in body.span.text for relation in "<=>"):
            for node in body.descendants():
                if symbol := _pointless_symbol(node):
                    yield Diagnostic(_variable(symbol), symbol.span, _variable_hint(scope, symbol))


def warnings(context: Context, statements: Iterable[ast.Statement]) -> Iterator[Diagnostic]:
    scope, impossible = context.scope, _Impossible(context)
    yield from _facts(scope)
    for statement in (each for each in statements if _MAY_HAVE_OR.search(each.span.text)):
        for node in statement.descendants():
            if isinstance(node, ast.Or):
                yield from _unbracketed(node)
    for body in _bodies(scope):
        variables = list(_variables(scope, body))
        for symbol in variables:
            yield _warning(_variable(symbol), symbol.span, _variable_hint(scope, symbol))
        if not variables:
            yield from impossible.within(body)


def _warning(message: str, span: Span, hint: str, *related: tuple[Span, str]) -> Diagnostic:
    return Diagnostic(message, span, hint, related, "warning")


def _bodies(scope: Scope) -> Iterator[ast.Expression]:
    """Not those of properties, which may well claim that something cannot happen."""
    yield from (rule.body for rules in scope.rules.values() for rule in rules if rule.body)
    yield from (each.body for each in (*scope.numbers.values(), *scope.strengths.values()))
    items = (
        item for rules in scope.phrases.values() for rule in rules for item in rule.descendants()
    )
    yield from (item.amount for item in items if isinstance(item, ast.Earn))


def _bare_symbol(node: ast.Syntax) -> ast.Symbol | None:
    node = node.subject if isinstance(node, ast.At) else node
    return node if isinstance(node, ast.Symbol) and node.span.text == node.text else None


def _pointless_symbol(node: ast.Syntax) -> ast.Symbol | None:
    if not isinstance(node, ast.Comparison):
        return None
    for side, other in ((node.left, node.right), (node.right, node.left)):
        if (symbol := _bare_symbol(side)) and isinstance(other, ast.Number):
            pairs = [(truth, other.value)[:: 1 if side is node.left else -1] for truth in (0, 1)]
            if len({COMPARISONS[node.relation](*pair) for pair in pairs}) == 1:
                return symbol
    return None


def _variables(scope: Scope, body: ast.Expression) -> Iterator[ast.Symbol]:
    """Symbols that stand where a number would. Arithmetic on symbols is usual, as in `A + G`."""
    is_open = any(each.kind == "symbol" for each in scope.inputs.values())
    for node in body.descendants():
        if pointless := _pointless_symbol(node):
            yield pointless
        elif isinstance(node, ast.Comparison):
            for side, other in ((node.left, node.right), (node.right, node.left)):
                if (symbol := _bare_symbol(side)) and _is_misplaced(scope, symbol, other, is_open):
                    yield symbol
        elif isinstance(node, ast.Arithmetic | ast.Negative | ast.Call | ast.Aggregate):
            if isinstance(node, ast.Aggregate) and node.function in ("any", "all", "count"):
                continue
            for symbol in filter(None, map(_bare_symbol, node.children())):
                name = scope.spelt_like(symbol.text)
                if is_open and name and name != _owner(scope, body) and _is_number(scope, name):
                    yield symbol


def _is_misplaced(scope: Scope, symbol: ast.Symbol, other: ast.Expression, is_open: bool) -> bool:
    """Whether it is odd to compare a symbol with the other expression."""
    other = other.subject if isinstance(other, ast.At) else other
    if isinstance(other, ast.Call) and other.name.text in VIEWS.keys() - scope.tables.keys():
        return False
    if not isinstance(other, ast.Name):
        return is_open and not isinstance(other, ast.Symbol | ast.SymbolSet)
    if (source := scope.inputs.get(other.text)) and source.kind == "symbol":
        return symbol.text == other.text.capitalize() and len(symbol.text) > 1
    return _is_number(scope, other.text)


def _is_number(scope: Scope, name: str) -> bool:
    return name in scope.numbers or (name in scope.inputs and scope.inputs[name].kind == "number")


def _owner(scope: Scope, body: ast.Expression) -> str | None:
    """`value rain = sum(k in 0..6: Rain@k)` is named after its symbol."""
    return next((name for name, each in scope.numbers.items() if each.body is body), None)


def _variable(symbol: ast.Symbol) -> str:
    return f"`{symbol.text}` is a symbol, not a variable"


def _variable_hint(scope: Scope, symbol: ast.Symbol) -> str:
    name = scope.spelt_like(symbol.text)
    advice = f"did you mean `{name}`?" if name else "name a number with `value` or `const`."
    return f'{advice} If the symbol is meant, write `"{symbol.text}"`'


def _facts(scope: Scope) -> Iterator[Diagnostic]:
    for name, rules in scope.rules.items():
        fact = next((rule for rule in rules if not rule.body), None)
        if fact and (other := next((rule for rule in rules if rule.body), None)):
            message = f"this makes `{name}` true everywhere, so its rules change nothing"
            hint = "a predicate needs no declaration: remove this"
            if name in scope.classes:
                hint = f"for the label where no class is true, write `default {name}.`"
            yield _warning(message, fact.span, hint, (other.span, "one of its rules"))


def _unbracketed(either: ast.Or) -> Iterator[Diagnostic]:
    """An operand's span leaves out its brackets, so they stand in the gap before it."""
    start = either.span._replace(end=either.span.start)
    spans = pairwise([start, *(operand.span for operand in either.operands)])
    for operand, (before, span) in zip(either.operands, spans, strict=True):
        gap = OPAQUE.sub("", span.source.text[before.end : span.start])
        if isinstance(operand, ast.And) and "(" not in gap:
            message = "`,` and `or` are mixed with no brackets"
            hint = "these are joined first: put them in brackets, or else the `or`"
            yield _warning(message, span, hint)
            return


class _Impossible:
    """Finds the conditions that can never hold, at any index of the windows round them."""

    def __init__(self, context: Context) -> None:
        self._never = Possibilities(context.definitions).never
        self._nodes = context.conditions

    def within(self, expression: ast.Syntax) -> list[Diagnostic]:
        """Only the innermost are given, since those round them follow."""
        match expression:
            case ast.Negation(
                operand=ast.Name(text="pad") | ast.Call(name=ast.Name(text="missing"))
            ):
                return []  # `not pad` says "everywhere", and `not missing(x)` is a precaution.
        if found := [each for child in expression.children() for each in self.within(child)]:
            return found
        nodes = self._nodes.get(id(expression))
        if not nodes and isinstance(expression, ast.And):
            parts = (node for each in expression.operands for node in self._nodes.get(id(each), ()))
            nodes = [Gate(tuple(parts), "all")]
        if not nodes or not all(map(self._never, nodes)):
            return []
        return [_warning("this can never hold", expression.span, _why(expression, nodes[0]))]


def _why(expression: ast.Syntax, node: Node) -> str:
    match expression, node:
        case ast.AtLeast(operands=operands), _:
            return f"it lists only {counted(len(operands), 'condition')}"
        case ast.Comparison(left=ast.Call(name=ast.Name(text="pvalue"))), _:
            return "even the best word of so short a matrix is likelier than that"
        case ast.Comparison(), Compare(operands=(left, right)):
            low, high = map(float, bounds(right if len({*bounds(left)}) == 1 else left))
            return f"what is compared stays between {low:g} and {high:g}"
        case ast.And() | ast.Aggregate(), _:
            return "its parts rule each other out: is an `or` or an offset missing?"
        case ast.Negation(), _:
            return "what follows `not` is always true"
        case ast.Matches(), _:
            return "the pattern is tried on one symbol at a time, and none in the alphabet fits"
    return "no data can make it true"
