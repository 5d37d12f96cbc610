"""Warnings: what is allowed, but most likely not meant."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from rulelang.analysis.scope import Scope, conditions
from rulelang.program import LABEL, PATH, Program
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast


def warnings(scope: Scope, program: Program, main: Source) -> Iterator[Diagnostic]:
    yield from _duplicates(scope)
    yield from _siteless(program)
    yield from _spelt(scope, program)
    # An included file is a library, of which a theory may well use only a part.
    unused = chain(_unused(scope, program), _unreached(scope, program))
    yield from (w for w in unused if w.span and w.span.source is main)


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


def _siteless(program: Program) -> Iterator[Diagnostic]:
    """A short matrix has no word that is rare enough for a small p-value."""
    names: dict[Span, list[str]] = {}
    for rule in program.features:
        if rule.site and rule.site.least > rule.site.matrix.highest:
            names.setdefault(rule.span, []).append(rule.site.matrix.name)
    for span, (first, *rest) in names.items():
        others = f" and {len(rest):,} more" * bool(rest)
        message = f"the matrix {first}{others} can have no site"
        yield _warning(message, span, "even the best word falls short of this threshold")


def _spelt(scope: Scope, program: Program) -> Iterator[Diagnostic]:
    worded = {
        each.name
        for each in program.inputs
        if each.has_words or each.name == "word" or any(len(symbol) > 1 for symbol in each.named)
    }
    for span, name in scope.spelt.items():
        if name in worded:
            hint = f"for one word, write `{name} = {span.text}`"
            yield _warning("a motif with no space in it is read letter by letter", span, hint)


def _plain(condition: ast.Expression) -> ast.Expression:
    match condition:
        case ast.At(subject=subject, offset=ast.Number(value=0)):
            return subject
    return condition


def _unused(scope: Scope, program: Program) -> Iterator[Diagnostic]:
    read = {ref.name for definition in program.definitions.values() for ref in definition.refs}
    # Where no class has a rule, the predicates are themselves the point, as in a vocabulary.
    if scope.has_grammar or any(scope.rules[name] for name in scope.classes):
        roots = [LABEL, *(test.subject for test in program.tests)]
        roots += [*program.feature_columns, *scope.opened]
        roots += [each.holds for each in program.properties]
        roots += [part for value in program.values.values() for part in value.parts]
        # With a grammar, a rule that reads the labels is a result in its own right.
        after = program.outputs if scope.has_grammar else ()
        roots += [name for name in after if PATH in program.pruned([name]).definitions]
        needed = program.pruned(roots).definitions
        for name, rules in scope.rules.items():
            if rules and name not in needed and name not in scope.parts:
                hint = "only unused rules use it" if name in read else "no rule uses it"
                yield _warning(f"`{name}` is unused", rules[0].head.span, hint)
    for name, statement in scope.strengths.items():
        if not scope.rules[name] and not scope.is_only_a_label(name):
            hint = f"no rule makes `{name}` true; `{name}.` would make it true everywhere"
            yield _warning(f"the strength of `{name}` is unused", statement.name.span, hint)
    # With no rules, the file is a library or a vocabulary, and its tables are its content.
    for name, kind in scope.kinds.items():
        if (
            kind in ("set", "table", "const", "matrix", "list")
            and name not in scope.used
            and (scope.has_grammar or any(scope.rules.values()))
        ):
            yield _warning(f"the {kind} `{name}` is unused", scope.places[name])


def _unreached(scope: Scope, program: Program) -> Iterator[Diagnostic]:
    if not program.grammar:
        for name in [*scope.phrases, *scope.parts][:1]:
            hint = "a grammar starts from the phrase `record`, as in `record --> inside+.`"
            yield _warning(
                f"`{name}` is unused: the theory has no grammar", scope.places[name], hint
            )
        return
    automaton = program.grammar.automaton
    reached = {*automaton.parts, *(name for place in automaton.places for name in place.phrases)}
    for name in scope.parts:
        if name not in reached:
            yield _warning(f"no path reaches the part `{name}`", scope.places[name])
    for name in scope.phrases:
        if name not in reached and name not in scope.used and name != "record":
            yield _warning(f"no path reaches the phrase `{name}`", scope.places[name])
    for label, name in enumerate(scope.classes):
        if label not in automaton.part_labels:
            yield _warning(f"no path reaches the class `{name}`", scope.places[name])
        elif name not in reached and (name in scope.strengths or scope.rules[name]):
            hint = "only its parts are in the grammar, and a part inherits nothing"
            place = scope.strengths[name].span if name in scope.strengths else scope.places[name]
            yield _warning(f"the rules and strength of `{name}` have no effect", place, hint)
