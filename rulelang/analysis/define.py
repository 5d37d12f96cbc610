"""Statements to definitions: one for each predicate, value and property, and one for the label."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from rulelang.analysis import amounts, declared, leaves, matrices, word_lists, word_tables
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context, overflow
from rulelang.analysis.lower import Lowering
from rulelang.analysis.problems import Mistake
from rulelang.analysis.scope import Scope, conditions
from rulelang.program import LABEL, Input, Program, Property
from rulelang.program.nodes import (
    FALSE,
    ZERO,
    Choose,
    Const,
    Gate,
    Longest,
    Lookup,
    Match,
    Not,
    Ref,
    Table,
    Viewed,
)
from rulelang.program.walk import components
from rulelang.syntax import ast


def consts(context: Context) -> list[ast.ValueStatement]:
    """Define the consts. Returns the values, each after those that it uses."""
    waiting = []
    numbers, tables = context.scope.numbers, context.scope.tables
    uses = {name: _names_in(statement.body, tables) for name, statement in numbers.items()}
    for name, pairs in tables.items():
        uses[name] = {
            used: at for pair in pairs for used, at in _names_in(pair.value, tables).items()
        }
    for component in components(uses):
        with context.problems:
            is_cycle = len(component) > 1 or component[0] in uses[component[0]]
            for name in declared.untangled(context, component, uses) if is_cycle else component:
                if isinstance(statement := numbers.get(name), ast.ValueStatement):
                    waiting.append(statement)
                elif statement:
                    _const(context, statement, uses[name])
    return waiting


def values(context: Context, statements: Sequence[ast.ValueStatement]) -> None:
    for statement in statements:
        name, errors = statement.name.text, context.problems.count
        amount = Lowering(context, name).amount(statement.body)
        if context.problems.count > errors:
            continue
        if (places := declared.places_of(statement)) is None:
            context.define_value(name, amount, statement.span)
        else:
            declared.define(context, statement, amount, places)
    if not context.problems.count:
        declared.refuse_unstarted(context, statements)


def _names_in(expression: ast.Syntax, tables: Container[str]) -> dict[str, ast.Name]:
    """The names that an expression uses, but for its own window indices."""
    if isinstance(expression, ast.Name):
        return {expression.text: expression}
    if isinstance(expression, ast.SymbolSet):
        return {}
    parts = list(expression.children())
    if isinstance(expression, ast.RunningAggregate):
        parts = [part for part in parts if part is not expression.function]
    if isinstance(expression, ast.Call) and expression.name.text not in tables:
        parts = list(expression.arguments)  # so that `value hour = hour(at)` is no cycle
    found = {text: name for part in parts for text, name in _names_in(part, tables).items()}
    if isinstance(expression, ast.Aggregate):
        del found[expression.index.text]
        found |= {
            text: name
            for part in expression.ranges
            for text, name in _names_in(part, tables).items()
        }
    return found


def _const(context: Context, statement: ast.ConstStatement, uses: Iterable[str]) -> None:
    name, errors = statement.name.text, context.problems.count
    varies = any(context.scope.kinds.get(used) in ("value", "matrix", "list") for used in uses)
    amount = amounts.MISSING if varies else Lowering(context, name).amount(statement.body)
    if context.problems.count > errors:
        return
    if amount.constant is None:
        hint = "if it changes from one position to the next, make it a `value`"
        raise Mistake("a const must be a fixed number", statement.body.span, hint)
    if isinstance(statement.body, ast.Number) and isinstance(amount.numerator, Const):
        context.names[amount.numerator] = name
    if statement.fixed:
        context.freeze(amount.numerator)
    context.consts[name] = amount


def predicates(context: Context) -> None:
    scope = context.scope
    for name, rules in scope.rules.items():
        if scope.is_only_a_label(name):
            continue
        lowering, gates = Lowering(context, name), []
        for rule in rules:
            truths = tuple(map(lowering.truth, conditions(rule)))
            gates.append(Gate(truths, "all", rule.frozen, span=rule.span))
            if rule.frozen:
                context.freeze(gates[-1])
        span = rules[0].head.span if rules else scope.places[name]
        any_rule = Gate(
            tuple(gates), "any", bool(rules) and all(r.frozen for r in rules), span=span
        )
        context.define(name, any_rule, "predicate", name, span)


def strengths(context: Context) -> None:
    for name, statement in context.scope.strengths.items():
        title = f"strength({name})"
        amount = Lowering(context, title).amount(statement.body)
        context.define_value(title, amount, statement.span, name, "strength")
        context.strengths[name] = context.value(title, 0, statement.span)


def label(context: Context) -> None:
    """The label of a theory with no grammar: the strongest of the classes that hold."""
    scope = context.scope
    if not scope.classes or scope.has_grammar:
        return
    none = Amount(ZERO, known=FALSE)
    strengths = {name: context.strengths.get(name, none) for name in scope.classes}
    ranked = amounts.comparable(list(strengths.values()))
    operands = [
        operand
        for (name, strength), number in zip(strengths.items(), ranked, strict=True)
        for operand in (Ref(name, span=scope.places[name]), strength.known, number)
    ]
    span, default = scope.places[next(iter(scope.classes))], default_class(scope)
    assert default is not None
    context.define(LABEL, Choose(tuple(operands), default, span=span), "label", LABEL, span)


def default_class(scope: Scope) -> int | None:
    """The one that `default` names; or with no grammar, the first with no rules, or the last."""
    names = list(scope.classes)
    if scope.default:
        return names.index(scope.default)
    if not names or scope.has_grammar:
        return None
    return next((k for k, name in enumerate(names) if not scope.rules[name]), len(names) - 1)


def properties(context: Context, statements: Sequence[ast.Statement]) -> tuple[Property, ...]:
    found = []
    for number, statement in enumerate(
        (s for s in statements if isinstance(s, ast.PropertyStatement)), 1
    ):
        span, lowering = statement.span, Lowering(context, f"property {number}")
        holds, premise = lowering.truth(statement.claim), None
        if statement.premise:
            given = lowering.truth(statement.premise)
            premise = context.define(f"premise {number}", given, "premise", statement.title, span)
            holds = Gate((Not((premise,)), holds), "any", span=span)
        name = context.define(lowering.owner, holds, "property", statement.title, span).name
        found.append(Property(statement.title, name, premise.name if premise else None, span))
    return tuple(found)


def unread(context: Context) -> dict[str, frozenset[str]]:
    """Check the tables, matrices, lists and sets that no rule reads. Gives each set's symbols."""
    scope = context.scope
    sources = [each for each in scope.inputs.values() if each.kind != "number"]
    source = sources[0] if len(sources) == 1 else Input("", "symbol")
    read = {name for name, _ in context.tables}
    for name in (name for name in scope.tables if name not in read):
        with context.problems:
            word_tables.table(context, name, source, Lowering(context, name).amount)
    for name in scope.matrices:
        with context.problems:
            matrices.matrices_of(context, name, Lowering(context, name).amount)
    for name in scope.lists:
        with context.problems:
            word_lists.entries_of(context, name)
    return {name: leaves.matched(context, each, source) for name, each in scope.sets.items()}


def inputs(context: Context) -> tuple[Input, ...]:
    """As declared, with what the rules tell of how to read them."""
    scope = context.scope
    named = {name: set[str]() for name, each in scope.inputs.items() if each.kind == "symbol"}
    leaves = (leaf for each in context.definitions.values() for leaf in each.leaves)
    worded = {d.body.input for d in context.definitions.values() if isinstance(d.body, Longest)}
    tests = (leaf for leaf in leaves if isinstance(leaf, Match | Lookup) and leaf.input in named)
    for name, test in {(t.input, t.table if isinstance(t, Lookup) else t.symbols) for t in tests}:
        if isinstance(test, Viewed | Table) and test.view:
            worded.add(name)
        elif isinstance(test, frozenset | Table):
            named[name].update(test.entries if isinstance(test, Table) else test)
            named[name].discard("")
    return tuple(
        replace(
            each,
            has_words=name in worded
            or sum(1 if len(symbol) > 1 else -1 for symbol in named.get(name, ())) > 0,
            named=frozenset(named.get(name, ())),
        )
        for name, each in scope.inputs.items()
    )


def freeze_exact(context: Context, program: Program) -> None:
    """Training reads windows in time and rounded numbers as they are, with all that they read."""
    context.freeze(*(each.body for each in program.pruned(program.exact).definitions.values()))


def outputs(context: Context) -> tuple[str, ...]:
    """The predicates and values that nothing uses but themselves, their cycle, or a property."""
    scope = context.scope
    needs = {name: [ref.name for ref in d.refs] for name, d in context.definitions.items()}
    owner = {part: name for name, value in context.values.items() for part in value.parts}
    for part, name in owner.items():
        if context.definitions[name].limit:  # It may read itself, and so whether it is missing.
            needs[part] += context.values[name].parts
    own = [
        *filter(needs.__contains__, scope.rules),
        *(name for name in context.values if name in scope.numbers),
    ]
    used: set[str] = set()
    for component in reversed(components(needs)):
        if any(name in used or name in scope.rules or name in owner for name in component):
            used.update({read for name in component for read in needs[name]}.difference(component))
    used |= {owner[part] for part in used if part in owner}
    return tuple(name for name in own if name not in used)


def widths(context: Context) -> None:
    """Refuse arithmetic that could outgrow the limit, so that no back end need check."""
    for definition in context.definitions.values():
        bound = 1 << definition.most_bits - 1
        for node in definition.nodes:
            low, high, _, _ = node.widest
            if (low < -bound or high >= bound) and (span := node.span or definition.span):
                context.problems.add(overflow(span))
                break
