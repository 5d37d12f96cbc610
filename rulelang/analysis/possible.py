"""Whether a condition can ever hold, as far as intervals and sets of symbols settle it.

Each simple test speaks of one unknown: a symbol at an offset, a number, or a truth value. A few
values of an unknown stand for all of them. In `x > 5, not x > 3` these are 3, 5 and the numbers on
either side of each. `x > 5` leaves only the last, for which `not x > 3` is false. Unknowns are
taken to be independent, so "never" is always right, though some are missed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Set
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cache
from itertools import islice
from math import ceil, floor
from typing import Any

from rulelang.program import LABEL, Definition
from rulelang.program.nodes import COMPARISONS, Compare, Const, Gate, Match, Node, Not, Pad, Ref
from rulelang.program.walk import walk

_TINY = Fraction(1, 10**200)
_LARGEST_CONDITION, _ALL_CONDITIONS = 2_000, 60_000
"""In nodes. One that is larger, and all past the total, are taken to be possible."""


@dataclass(frozen=True)
class _Test:
    unknown: Hashable
    telling: Set[Any]
    """Values of the unknown, among which is one for each answer that the test can give."""
    passing: Callable[[Set[Any]], Set[Any]]
    """Those of some values for which it holds."""


def bounds(node: Node) -> tuple[Fraction, Fraction]:
    low, high, scale, _ = node.extent
    return Fraction(low, 10**scale), Fraction(high, 10**scale)


class Possibilities:
    def __init__(self, definitions: Mapping[str, Definition]) -> None:
        tests = {name: each.body for name, each in definitions.items() if each.role == "label test"}
        self._labels = {name for name, body in tests.items() if isinstance(body, Compare)}
        """The tests of a class. Unlike those of parts and phrases, no two hold together."""
        self._shapes: dict[Node, int] = {}
        self._numbering: dict[object, int] = {}
        self._spare = _ALL_CONDITIONS

    def never(self, condition: Node, truth: bool = True) -> bool:
        """Whether the condition surely has this truth value at no position of any data."""
        if isinstance(condition, Ref) or (isinstance(condition, Match) and condition.symbols):
            return False
        most = min(_LARGEST_CONDITION, self._spare)
        if (size := len(list(islice(walk(condition), most + 1)))) > most:
            return False
        self._spare -= size
        tests = {node: self._test(node) for node in _simple_parts(condition)}
        left = defaultdict[Hashable, set[Any]](set)
        for test in tests.values():
            left[test.unknown] |= test.telling
        for node, wanted in _implied(condition, truth):
            test = tests[node]
            if wanted:
                left[test.unknown] = set(test.passing(left[test.unknown]))
            else:
                left[test.unknown] -= test.passing(left[test.unknown])

        @cache
        def can_be(node: Node, wanted: bool) -> bool:
            if isinstance(node, Not):
                return can_be(node.operands[0], not wanted)
            if isinstance(node, Gate):
                answers = [can_be(each, wanted) for each in node.operands]
                return all(answers) if (node.kind == "all") == wanted else any(answers)
            values = left[tests[node].unknown]
            return len(tests[node].passing(values)) != (0 if wanted else len(values))

        return not can_be(condition, truth)

    def _test(self, node: Node) -> _Test:
        match node:
            case Match(symbols=frozenset() as symbols):
                return _Test((node.input, node.offset), symbols | {None}, symbols.intersection)
            case Ref(name=name) if name in self._labels:
                return _Test((LABEL, node.offset), {name, None}, {name}.intersection)
            case Pad(offset=0):
                return _Test(self._shape(node), {False}, {True}.intersection)
            # A comparison of constants is a switch, which `--set` may turn.
            case Compare() if any(side.extent.low < side.extent.high for side in node.operands[:2]):
                return self._comparison(node)
        return _Test((self._shape(node),), {False, True}, {True}.intersection)

    def _comparison(self, node: Compare) -> _Test:
        """Its unknown is the side that varies, or the difference of the sides if both do."""
        sides = node.operands[:2]
        first, second = sorted(sides, key=lambda side: (len({*bounds(side)}), self._shape(side)))[
            ::-1
        ]
        (low, high), (least, most) = bounds(first), bounds(second)
        unknown: Hashable
        unknown, limit = (self._shape(first), None), least
        if least < most:
            unknown, limit = (self._shape(first), self._shape(second)), Fraction(0)
            low, high = low - most, high - least
        near = {limit - _TINY, limit, limit + _TINY}
        if not first.extent.scale and (least == most or not second.extent.scale):
            near = {Fraction(n) for n in range(ceil(limit) - 1, floor(limit) + 2)}
        holds, sign = COMPARISONS[node.relation], 1 if first is sides[0] else -1
        return _Test(
            unknown,
            {low, high, *(value for value in near if low <= value <= high)},
            lambda values: {value for value in values if holds(sign * value, sign * limit)},
        )

    def _shape(self, root: Node) -> int:
        """The same number for nodes that compute the same, wherever they are written."""
        for node in walk(root, known=self._shapes):
            own = [
                getattr(node, f.name) for f in fields(node) if f.name not in ("span", "operands")
            ]
            parts = [node.value] if isinstance(node, Const) else own
            key = type(node), *parts, *(self._shapes[child] for child in node.children)
            self._shapes[node] = self._numbering.setdefault(key, len(self._numbering))
        return self._shapes[root]


def _simple_parts(condition: Node) -> Iterator[Node]:
    pending, seen = [condition], {condition}
    while pending:
        if isinstance(node := pending.pop(), Gate | Not):
            pending += (fresh := [each for each in node.operands if each not in seen])
            seen.update(fresh)
        else:
            yield node


def _implied(condition: Node, truth: bool) -> Iterator[tuple[Node, bool]]:
    """The simple tests whose truth values follow from the condition's."""
    pending, seen = [(condition, truth)], set()
    while pending:
        node, wanted = pair = pending.pop()
        if pair in seen:
            continue
        seen.add(pair)
        if isinstance(node, Not):
            pending.append((node.operands[0], not wanted))
        elif not isinstance(node, Gate):
            yield pair
        elif (node.kind == "all") == wanted or len(node.operands) == 1:
            pending += [(each, wanted) for each in node.operands]
