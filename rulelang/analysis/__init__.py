"""The AST to a Program. The passes stand here in their order."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property

from rulelang.analysis import cases, define, feature_statements, grammar, lints, order, size, slips
from rulelang.analysis.context import Context
from rulelang.analysis.problems import Mistake, Problems, in_order
from rulelang.analysis.scope import declare
from rulelang.analysis.source_map import SourceMap
from rulelang.program import Program, limits
from rulelang.program.nodes import Table
from rulelang.runtime.collector import paused
from rulelang.source import Diagnostic, Span
from rulelang.syntax.files import Loaded
from rulelang.syntax.mistakes import OPAQUE


class Analysis:
    """A theory's `program`, or else a TheoryError with all its errors.

    The source map is larger than the program, so it is made only if `mapped`.
    """

    @paused()
    def __init__(self, loaded: Loaded, *, mapped: bool = False) -> None:
        self._loaded = loaded
        self.program, self._context = _passes(loaded, mapped=mapped)
        self.source_map = self._context.source_map

    @cached_property
    def needless(self) -> list[Diagnostic]:
        """The warnings of statements that are unused or repeated."""
        return in_order(lints.warnings(self._context.scope, self.program, self._loaded.sources[0]))

    @cached_property
    def warnings(self) -> list[Diagnostic]:
        """Those, and the warnings of rules that seem not to be meant."""
        with paused():
            doubtful = slips.warnings(self._context, self._loaded.statements)
            return in_order([*self.needless, *doubtful])


def _passes(loaded: Loaded, *, mapped: bool) -> tuple[Program, Context]:
    problems, statements, main = Problems(loaded.errors), loaded.statements, loaded.sources[0]
    skipped = OPAQUE.sub(" ", "\n".join(span.text for span in loaded.skipped))
    excused = set(re.findall(r"[a-z][\w-]*", skipped))
    if "include" in excused:
        problems.stop()
    scope = declare(statements, excused, problems)
    if not scope.inputs and not loaded.errors:
        hint = "declare one, such as `input residue : protein.`"
        problems.add(Mistake("the theory has no input", Span(main, 0, 0), hint))

    context = Context(scope, problems, SourceMap(scope) if mapped else None)
    context.terms = limits.TERMS_PER_TOKEN * loaded.tokens
    values = define.consts(context)
    if not loaded.is_replayed:
        size.refuse_if_huge(context, statements)
    define.values(context, values)
    define.predicates(context)
    define.strengths(context)
    define.label(context)
    properties = define.properties(context, statements)
    tests = cases.tests(context, statements)
    context.asked |= feature_statements.named_phrases(context, statements)
    grammar.define(context)
    features = feature_statements.feature_rules(context, statements)
    sets = define.unread(context)
    define.widths(context)
    groups = order.groups(context)
    problems.stop()
    if not loaded.is_replayed and (errors := list(slips.errors(scope))):
        Problems(errors).stop()

    program = Program(
        inputs=define.inputs(context),
        classes=tuple(scope.classes.values()),
        groups=groups,
        predicates=tuple(name for name in scope.rules if not scope.is_only_a_label(name)),
        values=context.values,
        tables={name: t for (name, _), t in context.tables.items() if isinstance(t, Table)},
        sets=sets,
        outputs=define.outputs(context),
        weights={},
        anchor=scope.anchor,
        properties=properties,
        tests=tests,
        unlabelled=tuple(scope.unlabelled),
        features=features,
        both_strands=scope.both_strands,
        default=define.default_class(scope),
        blurs=scope.blurs,
    )
    context.freeze(*(definition.body for definition in program.constraints.values()))
    define.freeze_exact(context, program)
    weights = {const: name for const, name in context.names.items() if const not in context.frozen}
    return replace(program, weights=weights), context
