r"""Whether a `matches` pattern is found in a symbol, in time that grows only as the symbol does.

`re` backtracks with no memory: `^(\w+\s?)+$` tries a million million ways to split forty letters
that end in `!`. So `re` is given only symbols so short that even its worst case is quick, which for
most patterns is any word. A longer one goes to a search that makes the same choices in the same
order, but never makes one twice. What a character or an anchor matches is still asked of `re`.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from rulelang.errors import DataError
from rulelang.program import limits
from rulelang.program.regexes import Pattern, compiled, compiler, parser

_CHARACTERS = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_PLAIN = (*_CHARACTERS, "SUBPATTERN", "BRANCH", "MAX_REPEAT", "MIN_REPEAT")
_HUGE = 1e30
_LENGTHS = [0, *(int(1.2**power) for power in range(120))]
_FASTER = 100
"""About how many steps `re` takes in the time of one step here."""

State = tuple[int, int, int, tuple[int, ...]]
"""The next instruction; the position; a bit for each repeat whose turn has matched nothing yet; and
the registers, which hold the repeats' counts and the ends of the groups that are referred to."""


@lru_cache(maxsize=1024)
def searcher(pattern: Pattern) -> Callable[[str], bool]:
    """Gives the answers of `pattern.search`, or a DataError past the limit on steps."""
    parsed = parser.parse(pattern.pattern, pattern.flags)
    start = str(parsed[0][1]) if len(parsed) and parsed[0][0] is parser.AT else ""
    anchored = start.startswith("AT_BEGINNING") and not pattern.flags & re.MULTILINE

    def is_risky(length: int) -> bool:
        """Once true it stays so for longer symbols, which the bisection needs."""
        last_start = 0 if anchored else length
        steps = (last_start + 1) * _worst(parsed, length).steps
        return steps > _FASTER * _allowed(pattern, last_start)

    risky = _LENGTHS[bisect_left(_LENGTHS, True, 1, key=is_risky) - 1]
    quick, careful = pattern.search, _Search(pattern, parsed, risky - 1).is_found
    return lambda text: quick(text) is not None if len(text) < risky else careful(text)


def _allowed(pattern: Pattern, length: int) -> int:
    return (limits.STEPS_PER_CHARACTER + 10 * len(pattern.pattern)) * (length + 100)


class _Cost(NamedTuple):
    """Upper bounds on the ways in which a piece matches at one place, and the steps to try all."""

    ways: float
    steps: float


def _worst(items: Any, length: int) -> _Cost:
    ways, steps = 1.0, 1.0
    for operation, value in items:
        cost = _worst_item(str(operation), value, length)
        ways, steps = min(ways * cost.ways, _HUGE), min(steps + ways * cost.steps, _HUGE)
    return _Cost(ways, steps + ways)


def _worst_item(name: str, value: Any, length: int) -> _Cost:
    match name:
        case "SUBPATTERN":
            return _worst(value[3], length)
        case "BRANCH" | "GROUPREF_EXISTS":
            options = value[1] if name == "BRANCH" else value[1:]
            costs = [_worst(option or (), length) for option in options]
            return _Cost(sum(cost.ways for cost in costs), sum(cost.steps for cost in costs))
        case "ASSERT" | "ASSERT_NOT" | "ATOMIC_GROUP":
            return _Cost(1, _worst(value if name == "ATOMIC_GROUP" else value[1], length).steps)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, body = value
            ways, steps = _worst(body, length)
            width = body.getwidth()[0]
            turns = min(most, 1 + (length // width if width else least + length))
            if ways == 1:
                return _Cost(max(turns - least, 0) + 1, turns * steps)
            tried = min(2 * int(ways) ** min(turns, 100), _HUGE)
            return _Cost(tried, tried * steps)
    return _Cost(1, length + 1 if name == "GROUPREF" else 1)


def _with(registers: tuple[int, ...], at: int, value: int) -> tuple[int, ...]:
    return (*registers[:at], value, *registers[at + 1 :])


class _Search:
    """A pattern as instructions, each of which names those that may follow. Number 0 is a match."""

    def __init__(self, pattern: Pattern, parsed: Any, safe: int = 0) -> None:
        """`re` can be trusted with `safe` characters."""
        self._pattern, self._parsed, self._safe = pattern, parsed, safe

    @cached_property
    def _code(self) -> _Instructions:
        return _Instructions(self._parsed)

    def is_found(self, text: str) -> bool:
        code, end = self._code, 0
        for piece in code.needed:
            if not (found := piece.search(text, end)):
                return False
            end = found.end()
        if self._safe > 0 and code.is_plain and self._pattern.search(text, 0, self._safe):
            return True
        steps = iter(range(min(_allowed(self._pattern, len(text)), limits.PATTERN_STEPS)))
        seen, registers = set[State](), (-1,) * code.registers
        return any(
            self._first(text, (code.start, at, 0, registers), seen, steps)
            for at in range(len(text) + 1)
        )

    def _first(
        self, text: str, start: State, seen: set[State], steps: Iterator[int]
    ) -> State | None:
        """The end of the match that `re` would find first. What is `seen` has already failed."""
        pending, instructions = [start], self._code.instructions
        for _ in steps:
            if not pending:
                return None
            number, at, empty, held = state = pending.pop()
            kind, then, value = instructions[number]
            if kind == "test":
                if found := value.match(text, at):
                    pending.append((then, found.end(), 0 if found.end() > at else empty, held))
                continue
            if kind == "match":
                return state
            if state in seen:
                continue
            seen.add(state)
            if kind == "repeat":
                body, least, most, greedy, register = value
                done, bit = held[register] + 1, 1 << register
                if done < least:
                    pending.append((body, at, empty, _with(held, register, done)))
                    continue
                options = [(then, at, empty & ~bit, _with(held, register, -1))]
                if done < most and not empty & bit:
                    counted = held if most == parser.MAXREPEAT else _with(held, register, done)
                    options.insert(greedy, (body, at, empty | bit, counted))
                pending += options
            elif kind == "branch":
                pending += [(option, at, empty, held) for option in reversed(value)]
            elif kind == "mark":
                pending.append((then, at, empty, _with(held, value, at)))
            elif kind == "if":
                register, otherwise = value
                pending.append((then if held[register + 1] >= 0 else otherwise, at, empty, held))
            elif kind == "again":
                register, fold = value
                first, last = held[register : register + 2]
                end = at + last - first
                if 0 <= first <= last and fold(text[first:last], text[at:end]):
                    pending.append((then, end, 0 if end > at else empty, held))
            else:
                body, back = value
                inner = at >= back and self._first(text, (body, at - back, 0, held), set(), steps)
                if inner and kind != "ASSERT_NOT":
                    end = inner[1] if kind == "ATOMIC_GROUP" else at
                    pending.append((then, end, 0 if end > at else empty, inner[3]))
                elif not inner and kind == "ASSERT_NOT":
                    pending.append((then, at, empty, held))
        raise DataError(
            f'the pattern "{self._pattern.pattern}" takes too many steps on a symbol of '
            f"{len(text):,} characters, which starts {text[:20]!r}: write it without "
            "back-references, look-aheads or large counts, or start it with `^`"
        )


class _Instructions:
    def __init__(self, parsed: Any) -> None:
        self.instructions: list[tuple[str, int, Any]] = [("match", 0, None)]
        self.registers = 0
        self.is_plain = True
        """Whether a match in the start of a text is one whatever follows."""
        self._groups: dict[int, int] = {}
        flags = parsed.state.flags
        # A look-ahead or a repeat may refer to a group that stands before it or after it.
        self._items(parsed, 0, flags)
        self.start = self._items(parsed, 0, flags)
        runs = groupby(parsed, lambda item: str(item[0]) in _CHARACTERS)
        self.needed = [_together(parsed, list(run), flags) for plain, run in runs if plain]
        """Pieces that every match holds, in order. Looking for them first settles most symbols."""

    def _add(self, kind: str, then: int, value: Any) -> int:
        self.instructions.append((kind, then, value))
        return len(self.instructions) - 1

    def _items(self, items: Any, then: int, flags: int) -> int:
        for operation, value in reversed(list(items)):
            then = self._item(operation, value, then, flags)
        return then

    def _group(self, group: int) -> int:
        """The first of the two registers that hold a group's ends."""
        if group not in self._groups:
            self._groups[group], self.registers = self.registers, self.registers + 2
        return self._groups[group]

    def _item(self, operation: Any, value: Any, then: int, flags: int) -> int:
        self.is_plain &= str(operation) in _PLAIN or value is parser.AT_BEGINNING
        match name := str(operation):
            case "SUBPATTERN":
                group, flags = value[0], compiler._combine_flags(flags, *value[1:3])
                if (register := self._groups.get(group)) is None:
                    return self._items(value[3], then, flags)
                body = self._items(value[3], self._add("mark", then, register + 1), flags)
                return self._add("mark", body, register)
            case "BRANCH":
                return self._add("branch", 0, [self._items(each, then, flags) for each in value[1]])
            case "MAX_REPEAT" | "MIN_REPEAT":
                loop, register = self._add("", 0, None), self.registers
                self.registers += 1
                body, greedy = self._items(value[2], loop, flags), name == "MAX_REPEAT"
                self.instructions[loop] = "repeat", then, (body, *value[:2], greedy, register)
                return loop
            case "POSSESSIVE_REPEAT":
                turn = [(parser.ATOMIC_GROUP, value[2])]
                whole = [(parser.MAX_REPEAT, (*value[:2], turn))]
                return self._item(parser.ATOMIC_GROUP, whole, then, flags)
            case "ATOMIC_GROUP":
                return self._add(name, then, (self._items(value, 0, flags), 0))
            case "ASSERT" | "ASSERT_NOT":
                back = value[1].getwidth()[0] if value[0] < 0 else 0
                return self._add(name, then, (self._items(value[1], 0, flags), back))
            case "GROUPREF":
                return self._add("again", then, (self._group(value), _sameness(flags)))
            case "GROUPREF_EXISTS":
                yes, no = (self._items(each or (), then, flags) for each in value[1:])
                return self._add("if", yes, (self._group(value[0]), no))
        return self._add("test", then, compiled((operation, value), flags))


def _together(parsed: Any, items: list[Any], flags: int) -> Pattern:
    group = None, 0, 0, parser.SubPattern(parsed.state, items)
    return compiled((parser.SUBPATTERN, group), flags)


def _sameness(flags: int) -> Callable[[str, str], bool]:
    """Whether a back-reference to the first text matches the second."""
    if not flags & re.IGNORECASE:
        return str.__eq__
    twice = re.compile(r"(?s)(.)\1", flags & (re.IGNORECASE | re.ASCII)).match
    return lambda one, other: (
        len(one) == len(other) and all(map(twice, map(str.__add__, one, other)))
    )
