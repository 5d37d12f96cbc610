"""Expressions to nodes: names are resolved, windows written out, and all sugar removed."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest

from rulelang.analysis import (
    aggregates,
    amounts,
    clock,
    leaves,
    matrices,
    medians,
    motifs,
    positions,
    rounded,
    symbols,
    word_lists,
    word_tables,
)
from rulelang.analysis.amounts import Amount, Lowered
from rulelang.analysis.context import Context, fitted
from rulelang.analysis.declared import places_of
from rulelang.analysis.problems import Mistake, Reported
from rulelang.analysis.scope import a
from rulelang.analysis.source_map import ListPlace, MatrixScore, Occurrence
from rulelang.errors import counted, did_you_mean
from rulelang.program import LABEL, Input, limits
from rulelang.program.functions import FunctionName
from rulelang.program.nodes import (
    FALSE,
    ONE,
    TRUE,
    Const,
    Gate,
    Lookup,
    Match,
    Node,
    Not,
    Pad,
    Ref,
    WordTable,
)
from rulelang.program.views import VIEWS
from rulelang.program.walk import walk
from rulelang.source import Span
from rulelang.syntax import ast

_BUILT_IN = {"abs": (1, 1), "missing": (1, 1), "motif": (1, 2), "prosite": (1, 2)}
_BUILT_IN |= {"min": (2, limits.WINDOW), "max": (2, limits.WINDOW)}
_BUILT_IN |= {"last": (1, 2), "mod": (2, 2), "hour": (1, 1), "weekday": (1, 1)}
_ROUNDED: dict[str, FunctionName] = {"sqrt": "sqrt", "log": "log", "exp": "exp"}
_BUILT_IN |= dict.fromkeys(_ROUNDED, (1, 1))
_BUILT_IN |= {"best": (1, 1), "pvalue": (1, 1)}
_BUILT_IN |= {"continues": (1, 1), "size": (1, 1)} | dict.fromkeys(VIEWS, (1, 2))
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_UNWEIGHTED = Amount(ONE)
_ROUND_IT = "round it first, as in `value share : number(6) = ...`"
_CALLED = ("table", "set", "matrix", "list")
"""The kinds of name that take an input in brackets, and so hide a built-in."""


@dataclass(slots=True)
class Lowering:
    """Lowers the expressions of the definition `owner`, with window indices bound."""

    context: Context
    owner: str
    indices: Mapping[str, int] = field(default_factory=dict)
    aggregated: bool = False
    reaches_end: bool = False
    """Whether the expressions are also read just past the record's end, as an `earn` is."""
    asked: Node = TRUE
    """Where their values count: in the branch of an `if`, only where it is taken."""

    def truth(self, expression: ast.Expression) -> Node:
        lowered = self.lower(expression)
        if isinstance(lowered, Node):
            return lowered
        if lowered.numerator.extent.truth:
            return amounts.every([lowered.known, lowered.numerator], expression.span)
        hint = "compare it with something, as in `x > 0`"
        self.context.problems.add(
            Mistake("this is a number, not a condition", expression.span, hint)
        )
        return FALSE

    def amount(self, expression: ast.Expression) -> Amount:
        return amounts.as_amount(self.lower(expression))

    def lower(self, expression: ast.Expression) -> Lowered:
        """After an error, which it reports, it gives FALSE: that passes as a number too."""
        try:
            lowered = self._lower(expression, expression.span)
            if source_map := self.context.source_map:
                source_map.lowered[self._occurrence(expression)] = lowered
            if not isinstance(lowered, Node):
                return fitted(lowered, expression.span)
            self.context.conditions[id(expression)].append(lowered)
            return lowered
        except Mistake as mistake:
            self.context.problems.add(mistake)
            return FALSE

    def _occurrence(self, expression: ast.Expression) -> Occurrence:
        return id(expression), tuple(self.indices.items())

    def _lower(self, expression: ast.Expression, span: Span) -> Lowered:
        scope = self.context.scope
        if scope.matrices and (read := self.matrix_read(expression)):
            return matrices.best_score(self._scores(expression, read), span)
        if scope.lists and (listed := self.list_read(expression)):
            return self._of_list(expression, listed).begins
        match expression:
            case ast.At():
                return self._at(expression.subject, self.offset(expression.offset), span)
            case ast.Name() | ast.Call():
                return self._at(expression, 0, span)
            case ast.Arithmetic():
                is_sum = expression.operators[0] in "+-"
                return self._sum(expression) if is_sum else self._product(expression)
            case ast.Number():
                return Amount(self.context.literal(expression, self.owner))
            case ast.Negation(operand=operand):
                return Not((self.truth(operand),), span=span)
            case ast.And(operands=operands) | ast.Or(operands=operands):
                both = isinstance(expression, ast.And)
                return Gate(tuple(map(self.truth, operands)), "all" if both else "any", span=span)
            case ast.Comparison():
                return self._comparison(expression)
            case ast.AtLeast(count=count, operands=operands):
                held = amounts.add([Amount(self.truth(operand)) for operand in operands], span)
                return amounts.compare(held, ">=", self.amount(count), span)
            case ast.Membership(subject=subject, members=ast.Name(text=name)) if (
                name in scope.lists
            ):
                source, at = self._symbol_input(subject)
                if source_map := self.context.source_map:
                    source_map.lists[self._occurrence(expression)] = ListPlace(
                        name, source.name, at
                    )
                return word_lists.has_word(self.context, name, source, at, span)
            case ast.Membership(members=ast.Name(text=name)) if (
                name in scope.excused and name not in scope.kinds
            ):
                raise Reported
            case ast.Membership(subject=subject, members=members):
                return self._symbol_test(subject, members, span)
            case ast.Matches(subject=subject, pattern=pattern):
                source, at = self._symbol_input(subject)
                return symbols.test(source, symbols.fitting(pattern, source), at, span)
            case ast.Negative(operand=operand):
                return amounts.negative(self.amount(operand), span)
            case ast.Aggregate():
                return self._aggregate(expression)
            case ast.RunningAggregate():
                return replace(self, asked=TRUE)._scan(expression)
            case ast.Within():
                return replace(self, aggregated=True, asked=TRUE)._within(expression)
            case ast.Lasting(condition=condition, duration=duration):
                holds = replace(self, asked=TRUE).truth(condition)
                found, holder = clock.lasting(self.context, holds, self._duration(duration), span)
                self._note_trigger(expression, holder)
                return found
            case ast.Conditional():
                return self._conditional(expression)
        return self._at(expression, 0, span)

    def integer(self, expression: ast.Expression) -> int:
        """A whole number that is fixed before any data are seen."""
        if (plain := self._of_indices(expression)) is not None:
            return plain
        errors, amount = self.context.problems.count, self.amount(expression)
        if self.context.problems.count > errors:
            raise Reported
        if (value := amount.constant) is None or value.denominator != 1:
            hint = "build it from numbers, consts and window indices"
            raise Mistake("this must be a fixed whole number", expression.span, hint)
        self.context.freeze(amount.numerator)
        return int(value)

    def _of_indices(self, expression: ast.Expression) -> int | None:
        """A sum of window indices and whole numbers, worked out with no node for each term."""
        if isinstance(expression, ast.Name):
            return self.indices.get(expression.text)
        if isinstance(expression, ast.Number):
            return whole if (whole := int(expression.value)) == expression.value else None
        if not isinstance(expression, ast.Arithmetic) or expression.operators[0] not in "+-":
            return None
        total = 0
        for sign, operand in zip(("+", *expression.operators), expression.operands, strict=True):
            if (term := self._of_indices(operand)) is None:
                return None
            total += term if sign == "+" else -term
        return total

    def offset(self, expression: ast.Expression) -> int:
        return leaves.within_reach(self.integer(expression), expression.span)

    def _at(self, subject: ast.Expression, offset: int, span: Span) -> Lowered:
        if isinstance(subject, ast.Name):
            return self._name(subject, offset, span)
        if isinstance(subject, ast.Call):
            return self._call(subject, offset, span)
        if isinstance(subject, ast.Symbol):
            self.context.scope.refuse_variable(subject)
        source = self.context.scope.sole_input(span)
        return leaves.match(self.context, subject, source, offset, span)

    def _name(self, name: ast.Name, offset: int, span: Span) -> Lowered:
        context, scope, text = self.context, self.context.scope, name.text
        if text == "pad":
            return Pad(offset=offset, span=span)
        if text == LABEL:
            raise Mistake("`label` must be compared with a class", span, "as in `label@-1 = c`")
        if text in positions.NAMES and text not in scope.kinds and text not in self.indices:
            return positions.read(context, text, offset, span, not (offset or self.reaches_end))
        kind = "const" if text in self.indices else scope.kind(name, self.indices)
        if kind == "const" and span != name.span:
            raise Mistake(f"`{text}` is the same at every position", span, "leave out the offset")
        if text in self.indices:
            return Amount(Const(self.indices[text], span=span))
        if kind == "predicate":
            predicate, offset = scope.predicate(name, offset, span)
            return self._noted(Ref(predicate, offset=offset, span=span))
        if kind == "set":
            return leaves.match(context, name, scope.sole_input(span), offset, span)
        if kind == "table":
            return self._lookup(text, scope.sole_input(span), offset, span)
        if kind == "input" and scope.inputs[text].kind != "number":
            hint = f"test it, as in `{text} = A`, or look it up in a table"
            raise Mistake(f"`{text}` is a symbol, not a condition or a number", span, hint)
        if kind == "input":
            return leaves.column(self.context, scope.inputs[text], offset, span)
        if text not in context.consts and text not in context.values:
            raise Reported  # Its own definition has an error.
        if kind == "const":
            return context.consts[text]
        return context.value(text, offset, span, self.reaches_end)

    def _noted(self, ref: Ref) -> Ref:
        if self.aggregated:
            self.context.aggregated.add(ref)
        return ref

    def _lookup(self, name: str, source: Input, offset: int, span: Span) -> Amount:
        table = word_tables.table(self.context, name, source, Lowering(self.context, name).amount)
        if isinstance(table, WordTable):
            is_inside = not (offset or self.reaches_end)
            return word_tables.read(self.context, table, source, offset, span, is_inside)
        return Amount(Lookup(source.name, table, offset=offset, span=span))

    def matrix_read(self, expression: ast.Expression) -> matrices.MatrixRead | None:
        """The matrices that `m`, `m@2` or `m(base@2)` scores. None for any other expression."""
        if not (found := self._laid(expression, self.context.scope.matrices)):
            return None
        number = Lowering(self.context, found[0]).amount
        return matrices.laid(self.context, *found, expression.span, number)

    def list_read(self, expression: ast.Expression) -> word_lists.ListRead | None:
        """The matches that `l`, `l@2` or `l(word@2)` reads. None for any other expression."""
        found = self._laid(expression, self.context.scope.lists)
        return found and word_lists.matches(self.context, *found, expression.span)

    def _of_list(
        self, expression: ast.Expression, read: word_lists.ListRead
    ) -> word_lists.ListRead:
        if source_map := self.context.source_map:
            source_map.lists[self._occurrence(expression)] = ListPlace(
                read.name, read.source.name, read.begins.offset, read.size, read.longest.extent.high
            )
        return read

    def _laid(
        self, expression: ast.Expression, names: Container[str]
    ) -> tuple[str, Input, int] | None:
        """If it is one of the names, perhaps with an input: that name, the input and the offset."""
        scope, span = self.context.scope, expression.span
        subject = expression.subject if isinstance(expression, ast.At) else expression
        name = subject.name if isinstance(subject, ast.Call) else subject
        if not isinstance(name, ast.Name) or name.text not in names:
            return None
        if name.text in self.indices:
            return None
        scope.used.add(name.text)
        if not isinstance(subject, ast.Call):
            source, at = scope.sole_input(span), 0
        elif len(subject.arguments) == 1:
            source, at = self._symbol_input(subject.arguments[0])
        else:
            raise Mistake(f"`{name.text}` takes one input", span)
        return name.text, source, leaves.within_reach(at + self._split(expression)[1], span)

    def p_value_test(
        self, comparison: ast.Comparison
    ) -> tuple[matrices.MatrixRead, list[int]] | None:
        """For `pvalue(m) < 1e-4`, the matrices and the least score that passes for each."""
        left, relation, right = comparison.left, comparison.relation, comparison.right
        if relation in (">", ">="):
            left, relation, right = right, _MIRRORED[relation], left
        match left:
            case ast.Call(name=ast.Name(text="pvalue"), arguments=(argument,)) if (
                "<" in relation and self.context.scope.kinds.get("pvalue") not in _CALLED
            ):
                if not (read := self.matrix_read(argument)):
                    if isinstance(argument, ast.Name):
                        self.context.scope.kind(argument)
                    raise Mistake("expected a matrix here", argument.span)
                if not 0 < (p := matrices.fixed(self.context, right, self.amount)) <= 1:
                    raise Mistake("a p-value is above 0, and at most 1", right.span)
                return read, matrices.thresholds(self.context, read, p, relation)
        return None

    def _scores(
        self, expression: ast.Expression, read: matrices.MatrixRead, least: Sequence[int] = ()
    ) -> list[Amount]:
        scores = matrices.scores(self.context, read, expression.span)
        if source_map := self.context.source_map:
            source_map.matrices[self._occurrence(expression)] = [
                MatrixScore(matrix, read.source.name, read.offset, score, needed)
                for matrix, score, needed in zip_longest(read.matrices, scores, least)
            ]
        return scores

    def _call(self, call: ast.Call, offset: int, span: Span) -> Lowered:
        scope, name, (argument, *more) = self.context.scope, call.name, call.arguments
        state = not more and isinstance(argument, ast.Name) and argument.text in ("input", "output")
        declared = scope.kinds.get(name.text)
        if name.text in _BUILT_IN and declared not in _CALLED and not (declared and state):
            return self._built_in(call, offset, span)
        if not declared and name.text not in scope.excused and not state:
            hint = did_you_mean(name.text, [*scope.tables, *scope.sets, *_BUILT_IN])
            if name.text in aggregates.FUNCTIONS:
                hint = f"a window is `{name.text}(k in 0..5: ...)`"
            raise Mistake(f"there is no table `{name.text}`", name.span, hint)
        kind = scope.kind(name)
        if kind in ("table", "set") and not more:
            source, at = self._symbol_input(argument)
            at = leaves.within_reach(at + offset, span)
            if kind == "table":
                return self._lookup(name.text, source, at, span)
            return leaves.match(self.context, name, source, at, span)
        if kind != "predicate" or not state or span != call.span:
            hint = f"write `{name.text}` or `{name.text}@1`: rules have no variables"
            raise Mistake(f"`{name.text}` is {a(kind)}, and cannot be used like this", span, hint)
        before = argument == ast.Name(span, "input")
        predicate, at = scope.predicate(name, -before, span)
        edge = before and predicate in scope.initially
        return self._noted(Ref(predicate, edge=edge, offset=at, span=span))

    def _built_in(self, call: ast.Call, offset: int, span: Span) -> Lowered:
        function, arguments = call.name.text, call.arguments
        least, most = _BUILT_IN[function]
        if not least <= len(arguments) <= most:
            raise Mistake(f"`{function}` takes {counted(least, 'argument')}", span)
        if function in ("motif", "prosite"):
            pattern, at = self.pattern(call)
            return leaves.pattern(self.context, pattern, offset + at, span)
        if function in VIEWS:
            hint = f'test it, as in `{call.span.text} = "a"`, or look it up in a table'
            raise Mistake("a view is a symbol, not a condition or a number", span, hint)
        if span != call.span:
            raise Mistake("an offset cannot follow a bracket", span, "put `@` on each name inside")
        if function == "pvalue":
            hint = "write `pvalue(m) < 1e-4`; the score itself is `m`"
            raise Mistake("a p-value can only be tested for being below a fixed number", span, hint)
        if function in ("continues", "size"):
            if not (read := self.list_read(arguments[0])):
                if isinstance(arguments[0], ast.Name):
                    self.context.scope.kind(arguments[0])
                raise Mistake("expected a list here", arguments[0].span)
            self._of_list(call, read)
            return Amount(read.size) if function == "size" else read.continues
        if function == "best":
            record = aggregates.ScannedPositions(
                "run", TRUE, self.context.steps("best", span, "running"), span
            )
            return record.best(replace(self, aggregated=True)._term("max", arguments[0]))
        if function == "missing" and self._names_symbols(arguments[0]):
            source, at = self._symbol_input(arguments[0])
            given = symbols.fitting(ast.Symbol(span, "(?s)."), source)
            return Not((Match(source.name, given, offset=at),), span=span)
        if function == "last":
            return self._last(call)
        if function in ("hour", "weekday"):
            source, (name, at) = (
                clock.time_input(self.context, function, span),
                self._split(arguments[0]),
            )
            if name != ast.Name(span, source.name):
                hint = f"write `{function}({source.name})`"
                raise Mistake(f"`{function}` reads the time input", arguments[0].span, hint)
            return clock.calendar(self.context, function, source, at, span)
        if kind_of := _ROUNDED.get(function):
            x = replace(self, aggregated=False).amount(arguments[0])
            return rounded.function(self.context, kind_of, x, self._places(call), span, self.asked)
        operands = [self.amount(argument) for argument in arguments]
        if function == "mod":
            return rounded.remainder(self.context, operands[0], operands[1], span)
        if function == "missing":
            return Not((operands[0].known,), span=span)
        if function == "abs":
            return amounts.absolute(operands[0], span)
        kind = aggregates.EXTREMES[function]
        return amounts.pairwise(
            operands, lambda x, y: fitted(amounts.extreme(x, y, kind, span), span)
        )

    def pattern(self, call: ast.Call) -> tuple[motifs.Pattern, int]:
        """That of a `motif` or `prosite`, and the offset at which it reads its input."""
        written, *more = call.arguments
        source, at = self._symbol_input(more[0]) if more else (None, 0)
        source = source or self.context.scope.sole_input(call.span)
        if not isinstance(written, ast.Symbol):
            raise Mistake(f"`{call.name.text}` takes a pattern in quotes", written.span)
        if not source.alphabet and len(written.text) > 1 and " " not in written.text.strip():
            self.context.scope.spelt[written.span] = source.name
        return (motifs.motif if call.name.text == "motif" else motifs.prosite)(written, source), at

    def _places(self, expression: ast.Expression) -> int:
        """What a function is rounded to. As the whole of a value it is rounded only once."""
        statement = self.context.scope.numbers.get(self.owner)
        if not statement or (declared := places_of(statement)) is None:
            return limits.FUNCTION_PLACES
        return declared if statement.body is expression else max(declared, limits.FUNCTION_PLACES)

    def _duration(self, expression: ast.Expression) -> Amount:
        """Training leaves it as it is written."""
        errors, amount = self.context.problems.count, self.amount(expression)
        if self.context.problems.count > errors:
            raise Reported
        if (seconds := amount.constant) is None or seconds < 0:
            hint = "write one such as `10min`, or a const"
            raise Mistake("a duration must be fixed, and not below 0", expression.span, hint)
        self.context.freeze(amount.numerator)
        return amount

    def _note_trigger(self, expression: ast.Expression, held: Ref) -> None:
        if source_map := self.context.source_map:
            source_map.triggers[self._occurrence(expression)] = held.name

    def _within(self, within: ast.Within) -> Lowered:
        function, body, span = within.function, within.body, within.span
        if not (seconds := self._duration(within.duration).constant):
            raise Mistake("this window is empty", within.duration.span, "give a duration above 0")
        window = clock.TimeWindow(self.context, seconds, span)
        if body is None and function != "count":
            raise Mistake(f"`{function}` of what?", span, f"write `{function}(within 1h: x)`")
        if body and function not in aggregates.NUMERIC:
            return window.truth(function, self.truth(body))
        term = self._term(function, body) if body else Amount(ONE)
        return window.amount(function, term, self._places(within))

    def _last(self, call: ast.Call) -> Amount:
        x, *more = call.arguments
        longest = self._duration(more[0]) if more else None
        amount = replace(self, asked=TRUE).amount(x)
        found, here = clock.latest(self.context, amount, longest, call.span)
        self._note_trigger(call, here)
        return found

    def _conditional(self, choice: ast.Conditional) -> Lowered:
        condition = self.truth(choice.condition)
        yes, no = (
            replace(self, asked=amounts.every([self.asked, taken])).lower(branch)
            for branch, taken in ((choice.yes, condition), (choice.no, Not((condition,))))
        )
        if isinstance(yes, Node) and isinstance(no, Node):
            return amounts.either(condition, yes, no)
        branches = amounts.as_amount(yes), amounts.as_amount(no)
        return amounts.conditional(condition, *branches, choice.span)

    def _names_symbols(self, expression: ast.Expression) -> bool:
        """Whether this is a symbol input or the label, perhaps at an offset."""
        name = expression.subject if isinstance(expression, ast.At) else expression
        if self._is_view(name):
            return True
        if not isinstance(name, ast.Name) or name.text in self.indices:
            return False
        source = self.context.scope.inputs.get(name.text)
        return source.kind != "number" if source else name.text == LABEL

    def _is_view(self, expression: ast.Expression) -> bool:
        match expression:
            case ast.Call(name=ast.Name(text=name), arguments=(argument, *_)) if name in VIEWS:
                is_state = isinstance(argument, ast.Name) and argument.text in ("input", "output")
                declared = self.context.scope.kinds.get(name)
                return declared not in _CALLED and not (declared and is_state)
        return False

    def _viewed(self, call: ast.Call) -> tuple[Input, int]:
        name, (argument, *more) = call.name.text, call.arguments
        source, offset = self._symbol_input(argument)
        symbols.require_open(source, f"`{name}`", call.span)
        if len(more) not in {None: (0,), 0: (1,)}.get(usual := VIEWS[name], (0, 1)):
            example = f"{name}({source.name}{', 3' * (usual is not None)})"
            raise Mistake(f"`{name}` is written as in `{example}`", call.span)
        length = self.integer(more[0]) if more else usual or 0
        if more and not 1 <= length <= limits.VIEW:
            raise Mistake(f"this must be from 1 to {limits.VIEW}", more[0].span)
        return symbols.seen_as(source, name, length), offset

    def _split(self, expression: ast.Expression) -> tuple[ast.Expression, int]:
        if isinstance(expression, ast.At):
            return expression.subject, self.offset(expression.offset)
        return expression, 0

    def _symbol_input(self, expression: ast.Expression) -> tuple[Input, int]:
        scope, (name, offset) = self.context.scope, self._split(expression)
        if isinstance(name, ast.Call) and self._is_view(name):
            source, at = self._viewed(name)
            return source, leaves.within_reach(at + offset, expression.span)
        if isinstance(name, ast.Name) and name.text not in scope.kinds and name.text != LABEL:
            if name.text in scope.excused or not scope.inputs:
                raise Reported
            hint = did_you_mean(name.text, scope.inputs) or f"the inputs: {', '.join(scope.inputs)}"
            raise Mistake(f"there is no input `{name.text}`", name.span, hint)
        if not isinstance(name, ast.Name) or name.text == LABEL or not self._names_symbols(name):
            raise Mistake("expected a symbol input here", expression.span)
        scope.used.add(name.text)
        return scope.inputs[name.text], offset

    def _symbol_test(self, subject: ast.Expression, written: ast.Expression, span: Span) -> Node:
        name, offset = self._split(subject)
        if name == ast.Name(span, LABEL):
            return leaves.label(self.context, written, offset, span)
        source, offset = self._symbol_input(subject)
        return leaves.match(self.context, written, source, offset, span)

    def _comparison(self, comparison: ast.Comparison) -> Node:
        span, left, right = comparison.span, comparison.left, comparison.right
        if tested := self.p_value_test(comparison):
            return matrices.any_passes(self._scores(comparison, *tested), tested[1], span)
        if not self._names_symbols(left) and self._names_symbols(right):
            left, right = right, left
        equality = comparison.relation in ("=", "!=")
        if equality and (self._names_symbols(left) or self._misnames_input(left, right)):
            test = self._symbol_test(left, right, span)
            if comparison.relation == "=":
                return test
            if isinstance(test, Match) and self.context.scope.inputs[test.input].kind == "symbol":
                # An empty cell is missing, and so differs from nothing.
                test = Match(
                    test.input, leaves.or_empty(test.symbols), offset=test.offset, span=span
                )
            return Not((test,), span=span)
        sides = self.amount(comparison.left), self.amount(comparison.right)
        return amounts.compare(sides[0], comparison.relation, sides[1], span)

    def _misnames_input(self, left: ast.Expression, right: ast.Expression) -> bool:
        """`x = A` is a slip in the input's name, not a comparison of two truth values."""
        name = left.subject if isinstance(left, ast.At) else left
        return isinstance(name, ast.Name) and isinstance(right, ast.Symbol | ast.SymbolSet)

    def _sum(self, chain: ast.Arithmetic) -> Amount:
        span, terms = chain.span, [self.amount(operand) for operand in chain.operands]
        signs = zip(("+", *chain.operators), terms, strict=True)
        terms = [amounts.negative(term) if sign == "-" else term for sign, term in signs]
        alike = [list(run) for _, run in groupby(terms, lambda term: term.denominator)]
        totals = [run[0] if len(run) == 1 else amounts.add(run, span) for run in alike]
        return amounts.pairwise(
            totals, lambda x, y: fitted(amounts.add(amounts.crossed(x, y), span), span)
        )

    def _product(self, chain: ast.Arithmetic) -> Amount:
        span, factors = chain.span, []
        for operator, operand in zip(("*", *chain.operators), chain.operands, strict=True):
            factor = self.amount(operand)
            if operator == "/" and factor.constant is not None:
                self.context.freeze(factor.numerator)
            elif operator == "/" and self.aggregated and factor.numerator is not FALSE:
                hint = f"divide outside the aggregate, or {_ROUND_IT}"
                raise Mistake("inside an aggregate, divide only by a constant", operand.span, hint)
            factors.append(amounts.reciprocal(factor) if operator == "/" else factor)
        return amounts.pairwise(factors, lambda x, y: fitted(amounts.multiply(x, y, span), span))

    def offsets(self, aggregate: ast.Aggregate) -> list[range]:
        found: list[range] = []
        for each in aggregate.ranges:
            first = self.integer(each.first)
            last = self.integer(each.last) if each.last else first
            step = self.integer(each.step) if each.step else 1
            if step == 0 or (last - first) * step < 0:
                hint = "write the lower bound first, and a step above 0"
                raise Mistake("this range is empty", each.span, hint)
            if (last - first) // step + sum(map(len, found)) >= limits.WINDOW:
                raise Mistake(f"a window may have {limits.WINDOW:,} terms", each.span)
            found.append(range(first, last + (1 if step > 0 else -1), step))
        return found

    def within(self, aggregate: ast.Aggregate, index: int) -> Lowering:
        indices = {**self.indices, aggregate.index.text: index}
        return Lowering(self.context, self.owner, indices, aggregated=True, asked=self.asked)

    def _terms(self, aggregate: ast.Aggregate) -> Iterator[tuple[Lowering, ast.Expression | None]]:
        """The lowering and the weight for each index of a window, until an error is met."""
        errors, ranges = self.context.problems.count, self.offsets(aggregate)
        self.context.spend(sum(map(len, ranges)), aggregate.span)
        if source_map := self.context.source_map:
            source_map.windows[self._occurrence(aggregate)] = ranges
        seen: dict[int, Span] = {}
        for written, indices in zip(aggregate.ranges, ranges, strict=True):
            if written.weight and aggregate.function not in ("sum", "count", "mean"):
                raise Mistake("only `sum`, `count` and `mean` take weights", written.weight.span)
            for index in indices:
                if index in seen:
                    first = [(seen[index], "first listed here")]
                    raise Mistake(f"{index} is in this window twice", written.span, "", first)
                seen[index] = written.span
                yield self.within(aggregate, index), written.weight
                if self.context.problems.count > errors:
                    raise Reported

    def _term(self, function: str, body: ast.Expression) -> Amount:
        if function == "count":
            return Amount(self.truth(body))
        amount = self.amount(body)
        if (term := amounts.without_denominator(amount)) is None:
            message = "inside an aggregate, divide only by a constant"
            hint = f"this is a quotient, or the mean of a long stretch; {_ROUND_IT}"
            raise Mistake(message, body.span, hint)
        if term is not amount:
            self.context.spend(len(list(walk(term.numerator))), body.span)
        return term

    def _aggregate(self, aggregate: ast.Aggregate) -> Lowered:
        span, function, body = aggregate.span, aggregate.function, aggregate.body
        if function not in aggregates.NUMERIC:
            tests = tuple(inner.truth(body) for inner, _ in self._terms(aggregate))
            return Gate(tests, "any" if function == "any" else "all", span=span)
        terms, weights = [], []
        for inner, written in self._terms(aggregate):
            terms.append(inner._term(function, body))
            weights.append(inner._term("sum", written) if written else _UNWEIGHTED)
        if function == "std":
            moments = aggregates.moments(terms, span)
            return rounded.deviation(self.context, *moments, self._places(aggregate), span)
        if function == "median":
            self.context.spend(len(terms) * len(terms).bit_length() ** 2, span)
            return medians.median(terms, span)
        if not any(each.weight for each in aggregate.ranges):
            return aggregates.window(function, terms, span)
        return self._weighted(function, terms, weights, span)

    def _weighted(
        self, function: str, terms: Sequence[Amount], weights: Sequence[Amount], span: Span
    ) -> Amount:
        def total(each: Sequence[Amount]) -> Amount:
            products = [amounts.multiply(*pair) for pair in zip(weights, each, strict=True)]
            return aggregates.window("sum", products, span)

        if function != "mean":
            return total(terms)
        weight = total([Amount(amounts.indicator(term.known)) for term in terms])
        if weight.constant is not None:
            self.context.freeze(weight.numerator)
        return amounts.multiply(total(terms), amounts.reciprocal(weight), span)

    def _scan(self, scan: ast.RunningAggregate) -> Lowered:
        span, function, inner = scan.span, scan.function.text, replace(self, aggregated=True)
        if function not in (known := (*aggregates.FUNCTIONS, "best")):
            hint = did_you_mean(function, known) or ", ".join(known)
            raise Mistake(f"`{function}` is not an aggregate", scan.function.span, hint)
        if scan.body is None and function != "count":
            raise Mistake(f"`{function}` of what?", scan.function.span, f"write `{function} x`")
        define = self.context.steps(scan.kind, span, "running")
        step = self.integer(scan.step) if scan.step else 1
        if scan.step and not 1 <= step <= limits.STEP:
            raise Mistake(f"a step is from 1 to {limits.STEP}", scan.step.span)
        if scan.step and step > 1 and function == "median":
            raise Mistake("a median takes every position, so it has no step", scan.step.span)
        stretch = aggregates.ScannedPositions(
            scan.kind, self.truth(scan.trigger), define, span, step
        )
        self._note_trigger(scan, stretch.trigger)
        if source_map := self.context.source_map:
            source_map.steps[self._occurrence(scan)] = step
        if scan.body is None:
            return stretch.amount(function, Amount(ONE))
        if function == "best":
            return stretch.best(inner._term("max", scan.body))
        if function == "std":
            moments = stretch.moments(inner._term(function, scan.body))
            return rounded.deviation(self.context, *moments, self._places(scan), span)
        if function in aggregates.NUMERIC:
            return stretch.amount(function, inner._term(function, scan.body))
        return stretch.truth(function, inner.truth(scan.body))
