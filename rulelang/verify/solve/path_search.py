"""A search of every path through a grammar, of every length, for one that breaks a claim.

The search reads an unknown record from its start. At each position it chooses a step of the
automaton, and whatever else the claim reads there; and once, it chooses to make the claim fail.
All it remembers is the step and a `_Memory`, which for "a helix is at least 15 long" is how soon
the helix must end. There are few such pairs, so it can visit them all. If none lets the record
end, no path breaks the claim, whatever paths earn.

It errs only toward finding a path: a comparison of inputs or table entries may come out either
way, and a count is known only roughly once it is past every number in the claim.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import NamedTuple

from rulelang.program import Program
from rulelang.program import nodes as n
from rulelang.program.automaton import END
from rulelang.program.fold import Fold
from rulelang.program.passes import given
from rulelang.program.reach import state_of
from rulelang.verify.claims import Claim
from rulelang.verify.grammars import Steps, Witness, by_place, paths_of, without_earnings
from rulelang.verify.letters import Letters
from rulelang.verify.solve.formulas import OutOfTime
from rulelang.verify.solve.terms import Formula, Read, Terms

_PLACE = ("place",)
_PAD = -1
"""The value, past the record's ends, of a variable that has tables. Each table ends with a 0."""
_MOST = 500_000
"""The most pairs and terms that are kept."""


class Breach(NamedTuple):
    """A shortest path that may break a claim. If `is_sure`, it does so on some record."""

    route: Witness
    is_sure: bool


@dataclass(frozen=True)
class _Measure:
    """A number with too many values to try. A comparison that reads one is a free truth."""

    source: Hashable


class _Memory(NamedTuple):
    """`due` must come true. `state` has each piece of state, from the next position on."""

    has_failed: bool
    due: Formula
    state: tuple[tuple[Formula, ...], ...]


def breach(claim: Claim, deadline: float) -> Breach | None:
    """For a claim that reads one path. None proves it."""
    program = without_earnings(claim.program).pruned([claim.holds])
    try:
        # The parts' rules can make the search far larger, and most claims hold without them.
        for obeys_rules in (False, True):
            if not (found := _Search(program, claim, obeys_rules, deadline).run()):
                break
    except RecursionError:
        raise OutOfTime from None
    return found


class _Search:
    def __init__(self, program: Program, claim: Claim, obeys_rules: bool, deadline: float) -> None:
        ((path, decode),) = paths_of(program).items()
        self._terms = terms = Terms()
        self._steps, self._deadline = Steps(decode.automaton), deadline
        self._written = written = _Writing(terms, program, path, claim.letters)
        ruled = [each.holds for each in decode.earnings if obeys_rules]
        state = written.write([claim.holds, *(x.name for x in ruled if isinstance(x, n.Ref))])
        failure = terms.extreme("min", [written.inside(0), terms.negation(written.of(claim.holds))])
        self._failure, self._delay = self._from_now(failure)
        rules = [self._from_now(rule) for rule in written.part_rules(decode)] if obeys_rules else []
        self._rules = [rule for rule, _ in rules]
        self._state = {name: self._from_now(term) for name, term in state.items()}
        self._lead = max([self._delay, *(delay for _, delay in (*rules, *self._state.values()))])
        self._alike = {variable: _alike(tables) for variable, tables in written.tables.items()}
        self._next, self._ending = cache(self._after), cache(self._at_end)

    def _from_now(self, term: Formula) -> tuple[Formula, int]:
        """The term for the nearest position whose reads are all to come, and how near that is."""
        delay = max(-(term.first or 0), 0)
        return self._terms.shifted(term, delay), delay

    def run(self) -> Breach | None:
        terms, steps = self._terms, self._steps
        before = tuple((terms.interval(0),) * delay for _, delay in self._state.values())
        memories = {_Memory(False, terms.interval(1), before): 0}
        for at in range(-self._lead, 0):
            memories = {
                after: began if memory.has_failed else at
                for memory, began in memories.items()
                for after in self._next(memory, _PAD)
            }
        sources: dict[tuple[int, _Memory], tuple[int, _Memory]] = {}
        waiting = deque((END, memory) for memory in memories)
        places = [self._alike[_PLACE][place] for place in steps.places]
        while waiting:
            step, memory = pair = waiting.popleft()
            self._check(len(sources))
            for target in steps.first if step == END else steps.after[step]:
                if target != END:
                    for after in self._next(memory, places[target]):
                        if (reached := (target, after)) not in sources:
                            sources[reached] = pair
                            waiting.append(reached)
                elif memory.has_failed and (ending := self._ending(memory.due)).high:
                    pairs = [pair]
                    while pairs[0][0] != END:
                        pairs.insert(0, sources[pairs[0]])
                    flags = [each.has_failed for _, each in pairs]
                    began = memories[pairs[0][1]] if flags[0] else flags.index(True) - 1
                    route = Witness(tuple(each for each, _ in pairs[1:]), began + self._delay)
                    return Breach(route, bool(ending.low) and not self._written.free)
        return None

    def _check(self, pairs: int) -> None:
        if time.monotonic() > self._deadline or pairs + len(self._terms.made) > _MOST:
            raise OutOfTime

    def _after(self, memory: _Memory, place: int) -> list[_Memory]:
        """All that one more position, at a place or in the padding, can make of a memory."""
        terms, due = self._terms, [memory.due, *self._rules]
        fresh = (term for term, _ in self._state.values())
        state = tuple((*old, new) for old, new in zip(memory.state, fresh, strict=True))
        begun = [_Memory(memory.has_failed, terms.extreme("min", due), state)]
        if not memory.has_failed:
            begun.append(_Memory(True, terms.extreme("min", [*due, self._failure]), state))
        for variable, values in self._choices(place):
            self._check(len(begun))
            options = (self._with(each, variable, value) for each in begun for value in values)
            begun = list(dict.fromkeys(each for each in options if each.due.high))
        settled = (self._moved_on(each, place) for each in begun)
        return list(dict.fromkeys(each for each in settled if each.due.high))

    def _choices(self, place: int) -> Iterator[tuple[Hashable, list[Formula]]]:
        interval = self._terms.interval
        for variable, alike in self._alike.items():
            values = [place] if variable == _PLACE or place == _PAD else sorted(set(alike[:_PAD]))
            yield variable, list(map(interval, values))
        for variable in self._written.free:
            yield variable, [interval(0, 1)] if place == _PAD else [interval(0), interval(1)]

    def _with(self, memory: _Memory, variable: Hashable, value: Formula) -> _Memory:
        assigned = self._terms.assigned
        state = tuple(tuple(assigned(x, variable, value) for x in each) for each in memory.state)
        return _Memory(memory.has_failed, assigned(memory.due, variable, value), state)

    def _moved_on(self, memory: _Memory, place: int) -> _Memory:
        terms = self._terms
        for index, name in enumerate(self._state):
            value = terms.interval(0) if place == _PAD else memory.state[index][0]
            memory = self._with(memory, name, self._written.roughly(name, value))
        state = tuple(tuple(terms.shifted(x, -1) for x in each[1:]) for each in memory.state)
        return _Memory(memory.has_failed, terms.shifted(memory.due, -1), state)

    def _at_end(self, due: Formula) -> Formula:
        """What comes of a term when only padding is left."""
        terms = self._terms
        values = [*self._choices(_PAD), *((name, [terms.interval(0)]) for name in self._state)]
        while due.first is not None:
            due = terms.shifted(due, -due.first)
            for variable, (value,) in values:
                due = terms.assigned(due, variable, value)
        return due


def _alike(tables: set[tuple[int, ...]]) -> list[int]:
    """For each value of a variable, the first that no table tells from it."""
    firsts: dict[tuple[int, ...], int] = {}
    return [firsts.setdefault(row, value) for value, row in enumerate(zip(*tables, strict=True))]


class _Writing(Fold[Formula]):
    """Definitions as terms. A piece of state is a variable, and all else is written out."""

    def __init__(
        self, terms: Terms, program: Program, path: str, letters: Mapping[str, Letters]
    ) -> None:
        self._terms, self._program, self._letters = terms, program, letters
        self._by_place, self._state = by_place(program, path), state_of(program)
        self._places = len(self._by_place[path])
        self.tables: dict[Hashable, set[tuple[int, ...]]] = {_PLACE: set()}
        """The tables through which the place, and each input, are read."""
        self.free: dict[Hashable, None] = {}
        """The truths that are not worked out, and may be either."""
        self._bodies: dict[str, Formula] = {}
        self._measures = cache(self._has_measure)
        self._path = path
        self._largest = 0
        self._measured: set[str] = set()
        """The scans that add up inputs or table entries."""

    def write(self, names: Sequence[str]) -> dict[str, Formula]:
        """Write out what these definitions need. Gives the state, in the order of the program."""
        needed, known = given(self._program, [self._path]).pruned(names).definitions, -1
        # A cycle may read a scan before that is known to be measured, and is then written again.
        while known < (known := len(self._measured)):
            for name in (name for name in needed if name not in self._by_place):
                self._bodies[name] = self.fold(needed[name])
                if name in self._state and self._measures(self._bodies[name]):
                    self._measured.add(name)
        kept = self._state.keys() - self._measured
        return {name: body for name, body in self._bodies.items() if name in kept}

    def of(self, name: str, offset: int = 0) -> Formula:
        """A definition at an offset, which is 0 past the ends."""
        terms, (low, high, *_) = self._terms, self._program.definitions[name].body.extent
        if name in self._by_place:
            return self._entry(_PLACE, self._by_place[name], offset)
        if name in self._state:
            variable = _Measure(name) if name in self._measured else name
            return terms.read(Read(variable, offset), min(low, 0), max(high, 0))
        value = terms.shifted(self._bodies[name], offset)
        return terms.select(self.inside(offset), value, terms.interval(0)) if offset else value

    def _has_measure(self, term: Formula) -> bool:
        if term.read:
            return isinstance(term.read.variable, _Measure)
        return any(map(self._measures, term.parts))

    def part_rules(self, decode: n.Decode) -> Iterator[Formula]:
        """For each part that has rules: the path is elsewhere, or they hold."""
        for part, (holds, *_) in enumerate(decode.earnings):
            if isinstance(holds, n.Ref):
                here = [*(place.part == part for place in decode.automaton.places), False]
                elsewhere = self._terms.negation(self._entry(_PLACE, here, 0))
                yield self._terms.extreme("max", [elsewhere, self.of(holds.name)])

    def roughly(self, name: str, value: Formula) -> Formula:
        """State. Of a sum so far, it is enough to know that it is past every written number."""
        low, high, scale, is_truth = self._program.definitions[name].body.extent
        if is_truth or self._state[name] > 0:
            return value
        far, interval = (self._largest + 2) * 10**scale, self._terms.interval
        return self._terms.rough(value, interval(-far, far), interval(min(low, 0), max(high, 0)))

    def inside(self, offset: int) -> Formula:
        return self._entry(_PLACE, [1] * self._places, offset)

    def _entry(self, variable: Hashable, values: Sequence[int], offset: int) -> Formula:
        table = (*map(int, values), 0)
        self.tables.setdefault(variable, set()).add(table)
        return self._terms.read(Read(variable, offset, table), min(table), max(table))

    def _free(self, variable: Hashable, offset: int) -> Formula:
        self.free[variable] = None
        return self._terms.read(Read(variable, offset))

    def scaled(self, number: Formula, factor: int) -> Formula:
        return self._terms.product(number, self._terms.interval(factor))

    def const(self, node: n.Const) -> Formula:
        self._largest = max(self._largest, ceil(abs(node.value)))
        return self._terms.interval(node.units)

    def pad(self, node: n.Pad) -> Formula:
        return self._terms.negation(self.inside(node.offset))

    def match(self, node: n.Match) -> Formula:
        letters = self._letters[node.input]
        if node.symbols in letters.opaque:
            fits = self._free((node.input, node.symbols), node.offset)
            return self._terms.extreme("min", [self.inside(node.offset), fits])
        accepted = list(map(node.accepts, letters.distinct))
        return self._entry(("symbol", node.input), accepted, node.offset)

    def known(self, node: n.Known) -> Formula:
        return self._entry(("known", node.input), [0, 1], node.offset)

    def lookup(self, node: n.Lookup) -> Formula:
        read = Read(_Measure(("entry", node.input, node.table)), node.offset)
        return self._terms.read(read, *node.extent[:2])

    def word_lookup(self, node: n.WordLookup, letters: Sequence[Formula]) -> Formula:
        return self._terms.read(Read(_Measure(("word", self.current.name)), 0), *node.extent[:2])

    def longest(self, node: n.Longest) -> Formula:
        return self._terms.read(Read(_Measure(("list", self.current.name)), 0), *node.extent[:2])

    def column(self, node: n.Column) -> Formula:
        return self._terms.read(
            Read(_Measure(("number", node.input)), node.offset), *node.extent[:2]
        )

    def ref(self, node: n.Ref) -> Formula:
        value = self.of(node.name, node.offset)
        if node.edge:
            return self._terms.extreme("max", [value, self.pad(n.Pad(offset=node.offset))])
        return value

    def negation(self, node: n.Not, truth: Formula) -> Formula:
        return self._terms.negation(truth)

    def gate(self, node: n.Gate, truths: Sequence[Formula]) -> Formula:
        neutral = self._terms.interval(int(node.kind == "all"))
        return self._terms.extreme("min" if node.kind == "all" else "max", [neutral, *truths])

    def total(self, node: n.Sum, terms: Sequence[Formula]) -> Formula:
        return self._terms.total(terms)

    def product(self, node: n.Product, a: Formula, b: Formula) -> Formula:
        return self._terms.product(a, b)

    def extreme(self, node: n.Extreme, terms: Sequence[Formula]) -> Formula:
        return self._terms.extreme(node.kind, terms)

    def compare(self, node: n.Compare, left: Formula, right: Formula) -> Formula:
        terms, relation = self._terms, node.relation
        if relation in ("=", "!="):
            holds = terms.extreme("min", [self._at_least(left, right), self._at_least(right, left)])
            return holds if relation == "=" else terms.negation(holds)
        holds = self._at_least(*((left, right) if relation in (">=", "<") else (right, left)))
        return holds if "=" in relation else terms.negation(holds)

    def _at_least(self, a: Formula, b: Formula) -> Formula:
        terms = self._terms
        holds = terms.sign(terms.total([a, self.scaled(b, -1)]))
        if holds.first is None or not self._measures(holds):
            return holds
        return self._free(terms.shifted(holds, -holds.first), holds.first)

    def select(self, node: n.Select, condition: Formula, yes: Formula, no: Formula) -> Formula:
        return self._terms.select(condition, yes, no)

    def window(self, node: n.Window, clock: Formula, term: Formula, counts: Formula) -> Formula:
        return self._terms.read(Read(_Measure(self.current.name)), *node.extent[:2])

    def rounded(self, node: n.Rounded, a: Formula, b: Formula) -> Formula:
        return self._terms.read(Read(_Measure(self.current.name)), *node.extent[:2])

    def decode(self, node: n.Decode, parts: Sequence[Formula]) -> Formula:
        raise AssertionError("the path is a variable, and is never written out")
