"""A theory's grammar as definitions: the path through its automaton, and the label along that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise

from rulelang.analysis import amounts
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context
from rulelang.analysis.lower import Lowering
from rulelang.analysis.phrases import RECORD, Draft, Earned, Phrases, Times, TooLarge, states
from rulelang.analysis.problems import Mistake, Reported
from rulelang.analysis.scope import Scope, a
from rulelang.errors import did_you_mean
from rulelang.program import LABEL, PATH
from rulelang.program.automaton import END, Automaton, Edge, Place, State
from rulelang.program.definitions import CHANCES, RECORD_SCORE
from rulelang.program.nodes import (
    ONE,
    TRUE,
    ZERO,
    Compare,
    Const,
    Decode,
    Gate,
    Leaf,
    Node,
    Ref,
    Select,
    Sum,
)
from rulelang.program.walk import components, rewrite
from rulelang.source import Span
from rulelang.syntax import ast

_OPENS = "opens "
_MARKS = {"?": Times(0, 1, None), "*": Times(0, None, None), "+": Times(1, None, None)}


def define(context: Context) -> None:
    """Check the phrases. If one is `record`, define the path and all that is read from it."""
    scope, errors = context.scope, context.problems.count
    reader = _Reader(context)
    phrases = Phrases(
        {name: [rule.body for rule in rules] for name, rules in scope.phrases.items()},
        reader.earned,
        reader.times,
    )
    for name in scope.kinds.keys() & {CHANCES, RECORD_SCORE} if scope.has_grammar else ():
        message = f"with a grammar, `{name}` is a reserved word"
        context.problems.add(Mistake(message, scope.places[name], "choose another name"))
    are_placed = scope.classes.keys() >= set(scope.parts.values())
    if not (scope.has_grammar and are_placed) or context.problems.count > errors:
        return
    with context.problems:
        span, tracked = scope.places[RECORD], set(scope.phrases)
        try:
            drafts = states(phrases, span, tracked)
        except TooLarge:  # Steps that differ only in the phrases round them can be one.
            tracked &= context.asked
            drafts = states(phrases, span, tracked)
        automaton = _numbered(drafts, scope, len(reader.varying), len(reader.fixed))
        if not automaton.steps:
            raise Mistake(f"`{RECORD}` takes no position", span, "name a class or a part in it")
        _define_label(context, _decoding(context, automaton, reader, span), tracked)


class _Reader:
    """Checks the names in the phrases, and works out their counts and what they earn."""

    def __init__(self, context: Context) -> None:
        self._scope = context.scope
        self.earned: dict[int, Earned] = {}
        self.times: dict[int, list[Times]] = {}
        self.fixed: list[tuple[Amount, Span]] = []
        self.varying: list[tuple[Amount, Span]] = []
        for name, rules in context.scope.phrases.items():
            self._lowering = Lowering(context, name, reaches_end=True)
            for rule in rules:
                self._read(rule.body)

    def _read(self, item: ast.Item) -> None:
        with self._lowering.context.problems:
            match item:
                case ast.Name():
                    self._check(item)
                case ast.Series(items=items) | ast.Alternatives(items=items):
                    for each in items:
                        self._read(each)
                case ast.Earn(amount=amount):
                    self.earned[id(item)] = self._earning(amount, item.span)
                case ast.Repeat(item=inner, mark=mark, counts=counts):
                    self._read(inner)
                    self.times[id(item)] = [_MARKS[mark]] if mark else self._counts(counts)

    def _check(self, name: ast.Name) -> None:
        scope = self._scope
        known = [*scope.classes, *scope.parts, *scope.phrases]
        if name.text in known:
            scope.used.add(name.text)
        elif name.text in scope.excused:
            raise Reported
        elif kind := scope.kinds.get(name.text):
            message = (
                f"`{name.text}` is {a(kind)}, but a phrase is made of classes, parts and phrases"
            )
            hint = f"make it a part of a class: `part {name.text} : CLASS.`"
            raise Mistake(message, name.span, hint if kind == "predicate" else "")
        else:
            message = f"there is no class, part or phrase `{name.text}`"
            raise Mistake(message, name.span, did_you_mean(name.text, known))

    def _earning(self, expression: ast.Expression, span: Span) -> Earned:
        amount = self._lowering.amount(expression)
        kind = self.varying if amount.constant is None else self.fixed
        kind.append((amount, span))
        return Earned(len(kind) - 1, kind is self.fixed)

    def _counts(self, counts: Sequence[ast.Count]) -> list[Times]:
        found = []
        for count in counts:
            first = self._lowering.integer(count.first)
            last = self._lowering.integer(count.last) if count.last else first
            if not 0 <= first <= last:
                hint = "counts start at 0, and the smaller comes first"
                raise Mistake("this range of counts is empty", count.span, hint)
            earned = self._earning(count.weight, count.span) if count.weight else None
            found.append((Times(first, None if count.is_open else last, earned), count.span))
        found.sort(key=lambda each: each[0].first)
        for (lower, other), (higher, span) in pairwise(found):
            if lower.last is None or lower.last >= higher.first:
                related = [(other, "and here")]
                raise Mistake(f"the count {higher.first} is given twice", span, "here", related)
        return [times for times, _ in found]


def _numbered(drafts: Mapping[int, Draft], scope: Scope, varying: int, fixed: int) -> Automaton:
    steps = {number: draft for number, draft in drafts.items() if draft.part}
    leads = {k: [edge.target for edge in d.edges] for k, d in drafts.items() if not d.part}
    junctions = [number for (number,) in components(leads) if number]
    numbers = {old: new for new, old in enumerate([*steps, *junctions, 0])}
    classes, used = list(scope.classes), {draft.part for draft in steps.values()}
    owners = {name: classes.index(scope.parts.get(name, name)) for name in (*classes, *scope.parts)}
    parts = sorted((name for name in owners if name in used), key=owners.__getitem__)
    place_of = {
        number: Place(owners[draft.part], parts.index(draft.part), draft.phrases, draft.opens)
        for number, draft in steps.items()
        if draft.part
    }
    places = {place: number for number, place in enumerate(sorted(set(place_of.values())))}
    made = (
        State(
            places[place_of[old]] if old in steps else None,
            drafts[old].earn,
            tuple(Edge(numbers.get(target, END), earns) for target, earns in drafts[old].edges),
        )
        for old in numbers
    )
    return Automaton(tuple(made), tuple(places), tuple(parts), len(classes), varying, fixed)


def _decoding(context: Context, automaton: Automaton, reader: _Reader, span: Span) -> Decode:
    scope = context.scope
    operands: list[Node] = []
    spans = []
    for part in automaton.parts:
        holds = Ref(part, span=scope.places[part]) if scope.rules[part] else TRUE
        operands += holds, *_quotient(context.strengths.get(part, Amount(ZERO)))
        spans.append(scope.strengths[part].span if part in scope.strengths else scope.places[part])
    for earnings, past_end in (
        (reader.varying, False),
        (reader.varying, True),
        (reader.fixed, False),
    ):
        for amount, place in earnings:
            sides = _quotient(amount)
            operands += TRUE, *((rewrite(side, _one_on) for side in sides) if past_end else sides)
            spans.append(place)
    return Decode(tuple(operands), automaton, scope.is_likeliest, tuple(spans), span=span)


def _quotient(amount: Amount) -> tuple[Node, Node]:
    """A numerator and a positive denominator that make the amount, or 0 where it is missing."""
    below = amounts.times(amounts.whole(amount.divisor), amount.denominator)
    return amount.or_zero, Select((amount.known, below, ONE)) if amount.denominator else below


def _one_on(node: Node) -> Node:
    return replace(node, offset=node.offset + 1) if isinstance(node, Leaf) else node


def _define_label(context: Context, decoding: Decode, phrases: set[str]) -> None:
    """The path's value is the number of a place. Those of one class, or one part, are adjacent."""
    scope, places, span = context.scope, decoding.automaton.places, context.scope.places[RECORD]
    path, among = context.define(PATH, decoding, "path", RECORD, span), partial(at_places, context)
    # With no path, the value is past the last place, and so the label is past the last class.
    firsts = [sum(place.label <= label for place in places) for label in range(len(scope.classes))]
    label = Sum(tuple(Compare((path, Const(first)), ">=") for first in firsts))
    context.define(LABEL, label, "label", LABEL, span)
    for name in filter(scope.is_only_a_label, scope.classes):
        context.label_is(name, 0, span)
    parts = decoding.automaton.parts
    for name in scope.parts:
        context.define_label_test(name, among([parts[p.part] == name for p in places]), span)
    for name in (name for name in scope.phrases if name in phrases):
        context.define_label_test(name, among([name in p.phrases for p in places]), span)
        if any(opens := [name in place.opens for place in places]):
            context.define(_OPENS + name, among(opens), "opening", name, span)


def automaton_of(context: Context) -> Automaton | None:
    """That of the grammar, once it is defined."""
    path = context.definitions.get(PATH)
    return path.body.automaton if path and isinstance(path.body, Decode) else None


def at_places(context: Context, flags: Sequence[bool]) -> Node:
    """True where the path is at a place whose flag is set."""
    path = Ref(PATH, context.definitions[PATH].body.extent, span=context.scope.places[RECORD])
    tests, first = [], 0
    for flag, run in groupby(flags):
        stop = first + len(list(run))
        if flag:
            bounds = Compare((path, Const(first)), ">="), Compare((path, Const(stop)), "<")
            tests.append(Gate(bounds, "all"))
        first = stop
    return Gate(tuple(tests), "any")


def opening(context: Context, phrase: str) -> Ref | None:
    """Where a use of the phrase starts, if its uses can touch."""
    return Ref(_OPENS + phrase) if _OPENS + phrase in context.definitions else None
