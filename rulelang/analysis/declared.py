"""Values that declare their places. Only these may depend on themselves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from rulelang.analysis import rounded
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context
from rulelang.analysis.order import cycle_through
from rulelang.analysis.problems import Mistake
from rulelang.program import Quantity, limits
from rulelang.program.nodes import FALSE, Extent, Gate, Node, Ref
from rulelang.program.walk import components, walk
from rulelang.syntax import ast

_LIMIT = 10**limits.INPUT_DIGITS


def places_of(statement: ast.Statement | None) -> int | None:
    if isinstance(statement, ast.ValueStatement) and statement.places:
        return int(statement.places.value)
    return None


def untangled(
    context: Context, cycle: Iterable[str], uses: Mapping[str, Mapping[str, ast.Name]]
) -> list[str]:
    """Names that use each other, in an order in which they can be defined.

    Those that declare their places are made readable beforehand, since their size is known.
    """
    numbers, needs = context.scope.numbers, {name: list(uses[name]) for name in cycle}
    early = {name: p for name in needs if (p := places_of(numbers.get(name))) is not None}
    needs = {name: [each for each in used if each not in early] for name, used in needs.items()}
    parts = components(needs)
    for name, *others in parts:
        if others or name in needs[name]:
            second = next(used for used in needs[name] if used in (name, *others))
            shown = " -> ".join(cycle_through(name, second, needs))
            hint = f"a value may, if it declares its places: `value {name} : number(3) = ...`"
            raise Mistake(f"`{name}` depends on itself: {shown}", uses[name][second].span, hint)
    for name, places in early.items():
        span = numbers[name].span
        context.define(name, Ref(name, Extent(-_LIMIT, _LIMIT, places)), "value", name, span)
        context.define(f"{name}?", FALSE, "known", name, span)
        context.values[name] = Quantity(name, known=f"{name}?")
    return [name for (name,) in parts]


def define(context: Context, statement: ast.ValueStatement, amount: Amount, places: int) -> None:
    name, span, known = statement.name.text, statement.span, amount.known
    if name in context.values:  # It has been read already, and so must have a `known`.
        known = Gate((known,), "all")
    number = rounded.quotient(amount, places, _LIMIT, span)
    context.define_value(name, Amount(number, known=known, zeroed=True), span, limit=_LIMIT)


def refuse_unstarted(context: Context, statements: Iterable[ast.ValueStatement]) -> None:
    """`total@-1 + x` is missing at the first position, and so at each one after it."""
    bodies = {name: each.body for name, each in context.definitions.items() if each.role == "known"}
    possible: set[str] = set()

    def may_hold(root: Node) -> bool:
        found: dict[Node, bool] = {}
        for node in walk(root):
            if isinstance(node, Gate):
                found[node] = (all if node.kind == "all" else any)(map(found.get, node.operands))
            else:
                found[node] = not isinstance(node, Ref) or node.name not in bodies.keys() - possible
        return found[root]

    if not (early := [each for each in statements if places_of(each) is not None]):
        return
    while fresh := [name for name in bodies if name not in possible and may_hold(bodies[name])]:
        possible.update(fresh)
    for statement in early:
        name = statement.name.text
        known = context.values[name].known if name in context.values else None
        if known and known not in possible and context.definitions[known].refs:
            hint = f"give it a start, as in `if missing({name}@-1) then 0 else ...`"
            message = f"`{name}` is missing everywhere, as it has no value to start from"
            context.problems.add(Mistake(message, statement.name.span, hint))
            return
