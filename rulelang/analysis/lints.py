"""Warnings: what is allowed, but most likely not meant."""

from __future__ import annotations

from collections.abc import Iterator

from rulelang.analysis.scope import Scope, conditions
from rulelang.program import LABEL, Program
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast


def warnings(scope: Scope, program: Program, main: Source) -> Iterator[Diagnostic]:
    yield from _duplicates(scope)
    # An included file is a library, of which a theory may well use only a part.
    yield from (w for w in _unused(scope, program) if w.span and w.span.source is main)


def _warning(message: str, span: Span, hint: str = "", *related: tuple[Span, str]) -> Diagnostic:
    return Diagnostic(message, span, hint, related, "warning")


def _duplicates(scope: Scope) -> Iterator[Diagnostic]:
    for name, rules in scope.rules.items():
        seen: dict[frozenset[ast.Expression], ast.Rule] = {}
        for rule in rules:
            first = seen.setdefault(frozenset(map(_plain, conditions(rule))), rule)
            if first is not rule:
                message = f"this rule for `{name}` is a duplicate"
                yield _warning(message, rule.span, "", (first.span, "of this one"))


def _plain(condition: ast.Expression) -> ast.Expression:
    match condition:
        case ast.At(subject=subject, offset=ast.Number(value=0)):
            return subject
    return condition


def _unused(scope: Scope, program: Program) -> Iterator[Diagnostic]:
    read = {ref.name for definition in program.definitions.values() for ref in definition.refs}
    # Where no class has a rule, the predicates are themselves the point, as in a vocabulary.
    if any(scope.rules[name] for name in scope.classes):
        roots = [LABEL, *(test.subject for test in program.tests)]
        roots += [each.holds for each in program.properties]
        roots += [part for value in program.values.values() for part in value.parts]
        needed = program.pruned(roots).definitions
        for name, rules in scope.rules.items():
            if name not in needed:
                hint = "only unused rules use it" if name in read else "no rule uses it"
                yield _warning(f"`{name}` is unused", rules[0].head.span, hint)
    for name, statement in scope.strengths.items():
        if not scope.rules[name]:
            hint = f"no rule makes `{name}` true; `{name}.` would make it true everywhere"
            yield _warning(f"the strength of `{name}` is unused", statement.name.span, hint)
    # With no rules, the file is a library or a vocabulary, and its tables are its content.
    for name, kind in scope.kinds.items():
        if (
            kind in ("set", "table", "const")
            and name not in scope.used
            and any(scope.rules.values())
        ):
            yield _warning(f"the {kind} `{name}` is unused", scope.places[name])
