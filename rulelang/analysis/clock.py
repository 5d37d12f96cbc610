"""What reads the clock, or carries a number on: `within`, `for`, `last`, `hour` and `weekday`.

Only `within` needs a kind of node. `low for 10min` is a running sum of the time between rows:

    held    = low
    elapsed = the sum of (held@-1 ? at - at@-1 : 0), started again wherever held@-1 is false
    result  = held, elapsed >= 600
"""

from __future__ import annotations

from fractions import Fraction
from math import ceil

from rulelang.analysis import aggregates, amounts, rounded
from rulelang.analysis.amounts import Amount, Lowered
from rulelang.analysis.context import Context
from rulelang.analysis.problems import Mistake, Reported
from rulelang.program import Input, limits
from rulelang.program.definitions import TIME_STEP, zone_of
from rulelang.program.nodes import (
    ONE,
    TRUE,
    ZERO,
    Column,
    Compare,
    Const,
    Extent,
    Extreme,
    Gate,
    Known,
    Leaf,
    Node,
    Not,
    Pad,
    Ref,
    Rounded,
    Scan,
    Select,
    Sum,
    Window,
    WindowKind,
)
from rulelang.program.walk import walk
from rulelang.source import Span

_HOUR, _DAY = 3_600, 86_400
_EPOCH_WEEKDAY = 3
"""The days from a Monday to the first day of 1970."""
_MOST_READ_TWICE = 6
"""A window works out a term with no more leaves than this again, rather than keep it."""


def time_input(context: Context, word: str, span: Span) -> Input:
    scope = context.scope
    if source := next((each for each in scope.inputs.values() if each.is_time), None):
        scope.used.add(source.name)
        return source
    if "input" in scope.excused:
        raise Reported
    raise Mistake(f"`{word}` needs a time input", span, "declare one, as in `input at : time.`")


def _time(source: Input, offset: int = 0) -> Column:
    largest = 10**limits.INPUT_DIGITS - 1
    return Column(source.name, Extent(-largest, largest, source.places), offset=offset)


class TimeWindow:
    """The rows that `within` covers from here."""

    def __init__(self, context: Context, seconds: Fraction, span: Span) -> None:
        source = time_input(context, "within", span)
        self._context, self._span, self._clock = context, span, _time(source)
        self._length = ceil(min(seconds, limits.DURATION) * 10**source.places)
        self._define = context.steps("within", span, "memory")

    def _kept(self, node: Node) -> Node:
        """The node in a form that can be read at an earlier row, knowing that row alone."""
        leaves = [each for each in walk(node) if isinstance(each, Leaf)]
        written = sum(each.span is not None for each in leaves)
        is_plain = written <= _MOST_READ_TWICE and not any(each.offset for each in leaves)
        return node if is_plain else self._define(node)

    def _over(self, kind: WindowKind, term: Node, counts: Node = TRUE) -> Ref:
        operands = self._clock, term, counts
        return self._define(Window(operands, kind, self._length, span=self._span))

    def truth(self, function: str, holds: Node) -> Node:
        wanted = holds if function == "any" else Not((holds,))
        found = self._over("sum", self._kept(wanted))
        return Compare((found, ZERO), ">" if function == "any" else "=")

    def amount(self, function: str, term: Amount, places: int) -> Lowered:
        number, known = self._kept(term.or_zero), self._kept(term.known)
        if function in ("sum", "count"):
            return Amount(self._over("sum", number), term.divisor)
        count = self._over("sum", amounts.indicator(known))
        if function in ("mean", "std"):
            total = Amount(self._over("sum", number), term.divisor)
            if function == "mean":
                return amounts.per(total, count)._replace(zeroed=True)
            squares = self._over("sum", amounts.times(number, number))
            return rounded.deviation(self._context, count, total, squares, places, self._span)
        kind = aggregates.EXTREMES.get(function) or "median"
        divisor, some = term.divisor * (1 + (kind == "median")), Compare((count, ZERO), ">")
        return Amount(self._over(kind, number, known), divisor, known=some, zeroed=True)


def _elapsed(context: Context, word: str, goes_on: Node, span: Span) -> Ref:
    """The time since the last row at which `goes_on` was false."""
    source = time_input(context, word, span)
    if TIME_STEP not in context.definitions:
        before = amounts.negative(Amount(_time(source, -1))).numerator
        passed = Extreme((Sum((_time(source), before)), ZERO), "max")
        context.define(TIME_STEP, Select((Pad(offset=-1), ZERO, passed)), "memory", word, span)
    step = Ref(TIME_STEP, context.definitions[TIME_STEP].body.extent)
    # However many steps there are, together they are no longer than one can be.
    total = Scan((Select((goes_on, step, ZERO)), Not((goes_on,))), "sum", 1, steps=1, span=span)
    return context.steps(word, span, "memory")(total)


def lasting(context: Context, holds: Node, duration: Amount, span: Span) -> tuple[Node, Ref]:
    """`holds for duration`, and the definition of what holds."""
    held = context.steps("for", span, "memory")(holds)
    elapsed = _elapsed(context, "for", Ref(held.name, offset=-1), span)
    return Gate((held, amounts.compare(Amount(elapsed), ">=", duration)), "all"), held


def latest(context: Context, x: Amount, longest: Amount | None, span: Span) -> tuple[Amount, Ref]:
    """`last(x)` or `last(x, longest)`, and the definition of where x has a value."""
    define = context.steps("last", span, "memory")
    here = define(x.known)

    def carried(part: Node) -> Ref:
        bounds = part.extent._replace(truth=False)
        return define(lambda name: Select((here, part, Ref(name, bounds, offset=-1)), span=span))

    known: Node = define(lambda name: Gate((here, Ref(name, offset=-1)), "any"))
    if longest:
        age = Amount(_elapsed(context, "last", Not((here,)), span))
        known = Gate((known, amounts.compare(age, "<=", longest)), "all")
    denominator = carried(x.denominator) if x.denominator else None
    return Amount(carried(x.numerator), x.divisor, denominator, known), here


def calendar(context: Context, function: str, source: Input, offset: int, span: Span) -> Amount:
    """`hour`, from 0 to 23, or `weekday`, from Monday's 1 to Sunday's 7."""
    zone = Column(zone_of(source), Extent(-_DAY, _DAY), offset=offset)
    unit, count, start = (_HOUR, 24, 0) if function == "hour" else (_DAY, 7, _EPOCH_WEEKDAY * _DAY)
    local = Amount(Sum((_time(source, offset), zone, Const(start))))
    into = rounded.remainder(context, local, Amount(Const(unit * count)), span).numerator
    # Less a shade under half a unit, the nearest whole number of units is the one below.
    half = Const(5 - 5 * unit * 10**source.places, source.places + 1)
    whole = Rounded((Sum((into, half)), Const(unit)), "quotient", 0, count - 1, span=span)
    found = rounded.defined(context, whole, Known(source.name, offset=offset))
    return found if function == "hour" else amounts.add([found, Amount(ONE)])
