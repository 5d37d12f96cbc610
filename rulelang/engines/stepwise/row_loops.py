"""A Program as loops along each record, each of which works out many definitions at one position.

A definition stays in a register, and so does its last value. It has an array only if it is wanted,
or is read by another loop, from farther away, or by a window.

Intervals come from the data's own sizes, and state is assumed to stay within so many bits, so that
most arithmetic is on one word. The loops check both, and say if they were wrong.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from rulelang.engines.contract import dtype_of
from rulelang.engines.stepwise import sliding
from rulelang.engines.stepwise.rounding_code import rounded
from rulelang.engines.stepwise.scalars import (
    INDEX,
    WORD,
    Instructions,
    Places,
    Variable,
    Whole,
    width_of,
)
from rulelang.program import Definition, Group, Program, limits
from rulelang.program import nodes as n
from rulelang.program.fold import Fold
from rulelang.program.walk import walk

OFFSETS, STATUS, CALLBACK, ARGUMENTS = "offsets", "status", "callback", "arguments"
TOO_LARGE, CALLS = range(2)
"""The cells of `STATUS`: whether a number was larger than assumed, and unanswered callbacks."""
ARGUMENT_BITS = 4 * limits.BITS

_LARGEST_LOOP = 400
_ONE_WORD = WORD - 2


class Assumptions(NamedTuple):
    """Bounds as powers of 2: on some inputs' units, a record's length, and numeric state."""

    numbers: tuple[tuple[str, int], ...]
    length: int
    state: int | None


class Storage(NamedTuple):
    """An array's interval, and the bits in each of its cells."""

    low: int
    high: int
    bits: int


class Loops:
    """Each loop is a function of its table of addresses, a first and an end record, and how many
    positions of record 0 are given. A slot is a name above, or one of these with its key:

    units, known   an input       entries   a Match or Lookup, at each position
    values         a definition   scratch   a number, and the bits of its cells
    words          a table on several symbols
    """

    def __init__(self, program: Program, wanted: Collection[str], assumed: Assumptions) -> None:
        self.program, self.assumed = program, assumed
        self.storage: dict[str, Storage] = {}
        self.functions: list[n.Rounded] = []
        """Those that are handed to Python, by the number that the call gives."""
        parts = _fused(program)
        self.stored = set(wanted) | {r.name for r in walk(*program.windows) if isinstance(r, n.Ref)}
        for way, definitions in parts:
            own = {each.name for each in definitions}
            refs = (ref for each in definitions for ref in each.refs)
            self.stored |= {r.name for r in refs if r.name not in own or r.offset not in (0, -way)}
            self.stored |= {
                d.name for d in definitions if isinstance(d.body, n.Scan) and d.body.stride > 1
            }
        self.codes = [_Loop(self, part).code for part in parts]

    def storage_of(self, definition: Definition, number: Whole | None) -> Storage:
        """The interval of a definition, given its value; or without, if it is read before that."""
        if definition.name not in self.storage:
            low, high, *_ = definition.body.extent
            bits = self.assumed.state
            if number:
                low, high = max(low, number.low), min(high, number.high)
                bits = bits and _ONE_WORD if isinstance(definition.body, n.Rounded) else None
            if bits:
                low, high = max(low, -(1 << bits)), min(high, 1 << bits)
            low, high = min(low, 0), max(high, 0)
            is_byte = dtype_of(definition).itemsize == 1
            self.storage[definition.name] = Storage(
                low, high, 8 if is_byte else width_of(low, high)
            )
        return self.storage[definition.name]


def _fused(program: Program) -> list[Group]:
    """A group joins the loop before it, if that has passed all that it reads of the loop."""
    loops: list[Group] = []
    own: set[str] = set()
    size = 0
    for direction, definitions in program.groups:
        way = loops[-1].direction if loops else 0
        refs = (ref for each in definitions for ref in each.refs if ref.name in own)
        more = sum(1 for _ in walk(*(each.body for each in definitions)))
        joins = loops and direction in (0, way) and all(ref.offset * way <= 0 for ref in refs)
        if joins and size + more <= _LARGEST_LOOP:
            loops[-1], size = Group(way, loops[-1].definitions + definitions), size + more
        else:
            loops.append(Group(direction or 1, definitions))
            own, size = set(), more
        own.update(each.name for each in definitions)
    return loops


class _Loop:
    def __init__(self, loops: Loops, group: Group) -> None:
        self.loops, self.way = loops, group.direction
        self.code = code = Instructions(3)
        self.own = {each.name for each in group.definitions}
        self.made: dict[str, Whole] = {}
        self._carried: dict[str, Variable] = {}
        self._firsts: dict[Hashable, sliding.FirstStep] = {}
        """For each clock and length of window."""
        self._windows: list[sliding.Sliding] = []
        self._is_too_large = code.variable(0, 1, initially=0)
        first, end, given = code.arguments
        offsets = code.array(OFFSETS, *INDEX)
        with code.counting(first, end) as record:
            self.start, self.stop = offsets.at(record).get(), offsets.at(record + 1).get()
            done = (record > 0).pick(0, given)
            begin = code.later()
            with code.counting(done, self.stop - self.start) as self.step:
                row = _Row(self, self.step, is_current=True)
                for definition in group.definitions:
                    self._define(definition, row)
                for name, variable in self._carried.items():
                    variable.set(self.made[name])
            begin(partial(self._begin, done))
        with code.when(self._is_too_large.get()):
            code.array(STATUS, *INDEX).at(TOO_LARGE).set(1)

    def position(self, step: Whole) -> Whole:
        return self.start + step if self.way > 0 else self.stop - 1 - step

    def narrowed(self, number: Whole, low: int, high: int) -> Whole:
        """The number in a smaller interval. If it is not in that, the run is marked as failed."""
        self._is_too_large.set(self._is_too_large.get() | (number < low) | (number > high))
        return number.taken_as(low, high)

    def units(self, name: str) -> Places:
        most = 10**limits.INPUT_DIGITS
        return self.code.array(("units", name), -most, most)

    def values(self, name: str) -> Places:
        storage = self.loops.storage_of(self.loops.program.definitions[name], None)
        return self.code.array(("values", name), *storage)

    def _define(self, definition: Definition, row: _Row) -> None:
        name, number = definition.name, row.fold(definition)
        low, high, _ = self.loops.storage_of(definition, number)
        least, most, *_ = definition.body.extent
        if low > least or high < most:
            number = self.narrowed(number, low, high)
        self.made[name] = number.taken_as(low, high)
        if name in self.loops.stored:
            self.values(name).at(row.at).set(number)

    def before(self, name: str) -> Whole:
        """A definition of this loop, one step back."""
        if name not in self._carried:
            low, high, _ = self.loops.storage_of(self.loops.program.definitions[name], None)
            self._carried[name] = self.code.variable(low, high)
        return self._carried[name].get()

    def _begin(self, done: Whole) -> None:
        """Takes up a record after the positions that are given."""
        for name, variable in self._carried.items():
            variable.set(0)
            if name in self.loops.stored:
                with self.code.when(done > 0):
                    variable.set(self.values(name).at(self.position(done - 1)).get())
        for first in self._firsts.values():
            first.clear()
        for window in self._windows:
            window.clear()
            with self.code.counting(0, done) as step:
                window.recall(step)

    def _at(self, nodes: Sequence[n.Node], step: Whole) -> list[Whole]:
        row = _Row(self, step, is_current=False)
        return [row.fold(Definition("", node)) for node in nodes]

    def window(self, node: n.Window, term: sliding.Term) -> Whole:
        def term_at(step: Whole) -> sliding.Term:
            number, counts = self._at(node.operands[1:], step)
            return number.taken_as(term[0].low, term[0].high), counts

        def scratch(low: int, high: int) -> Places:
            return self.code.array(
                ("scratch", len(self.code.slots), width_of(low, high)), low, high
            )

        if (key := (node.clock, node.length)) not in self._firsts:
            self._firsts[key] = first = sliding.FirstStep(self.code)
            first.move(self._clock(node), self.position, self.way, self.step, node.length)
        rows = 1 << self.loops.assumed.length
        window = sliding.KINDS[node.kind](self.code, term_at, term[0], scratch, rows)
        self._windows.append(window)
        window.gain(self.step, term)
        return window.value(self._firsts[key].get(), self.step)

    def _clock(self, node: n.Window) -> Places:
        is_input, name = node.clock
        return self.units(name) if is_input else self.values(name)

    def exactly(self, node: n.Rounded, a: Whole, b: Whole) -> Whole:
        """The node's value, as Python works it out."""
        code, functions = self.code, self.loops.functions
        arguments = code.array(ARGUMENTS, *node.extent[:2], ARGUMENT_BITS)
        calls = code.array(STATUS, *INDEX).at(CALLS)
        arguments.at(0).set(a)
        arguments.at(1).set(b)
        calls.set(calls.get() + 1)
        code.call(CALLBACK, [len(functions)])
        functions.append(node)
        return arguments.at(0).get()


class _Row(Fold[Whole]):
    """Nodes at one step: the loop's current one, or one that it has passed."""

    def __init__(self, loop: _Loop, step: Whole, is_current: bool) -> None:
        self._loop, self._code, self._is_current = loop, loop.code, is_current
        self.at = loop.position(step)
        self._cells: dict[Hashable, Whole] = {}

    def _inside(self, offset: int) -> Whole:
        if not offset:
            return self._code.whole(1)
        at = self.at + offset
        return at >= self._loop.start if offset < 0 else at < self._loop.stop

    def _read(self, cells: Places, offset: int, beyond: int = 0) -> Whole:
        inside = self._inside(offset)
        return inside.pick(cells.at(inside.pick(self.at + offset, self.at)).get(), beyond)

    def scaled(self, number: Whole, factor: int) -> Whole:
        return number * factor

    def const(self, node: n.Const) -> Whole:
        return self._code.whole(node.units)

    def pad(self, node: n.Pad) -> Whole:
        return ~self._inside(node.offset)

    def match(self, node: n.Match) -> Whole:
        entries = self._code.array(("entries", node.input, node.symbols), 0, 1, 8)
        return self._read(entries, node.offset)

    def lookup(self, node: n.Lookup) -> Whole:
        entries = self._code.array(("entries", node.input, node.table), *node.extent[:2])
        return self._read(entries, node.offset, node.table.units(None))

    def word_lookup(self, node: n.WordLookup, letters: Sequence[Whole]) -> Whole:
        table = node.table
        number = reduce(Whole.__add__, map(self.scaled, letters, table.place_values))
        entries = self._code.array(("words", table), *node.extent[:2])
        return entries.at(number.extreme("min", self._code.whole(table.size))).get()

    def longest(self, node: n.Longest) -> Whole:
        raise AssertionError("a list is searched by `ListEngine`, and given to this engine")

    def known(self, node: n.Known) -> Whole:
        if (key := ("known", node.input, node.offset)) not in self._cells:
            self._cells[key] = self._read(self._code.array(key[:2], 0, 1, 8), node.offset)
        return self._cells[key]

    def column(self, node: n.Column) -> Whole:
        if (key := ("units", node.input, node.offset)) not in self._cells:
            number = self._read(self._loop.units(node.input), node.offset)
            if bits := dict(self._loop.loops.assumed.numbers).get(node.input):
                narrow = self._loop.narrowed if self._is_current else Whole.taken_as
                number = narrow(number, -(1 << bits), 1 << bits)
            self._cells[key] = number
        return self._cells[key]

    def ref(self, node: n.Ref) -> Whole:
        loop, is_near = self._loop, self._is_current and node.name in self._loop.own
        if is_near and not node.offset:
            return loop.made[node.name]
        if is_near and node.offset == -loop.way:
            number = loop.before(node.name)
        else:
            number = self._read(loop.values(node.name), node.offset)
        return number | ~self._inside(node.offset) if node.edge else number

    def negation(self, node: n.Not, truth: Whole) -> Whole:
        return ~truth

    def gate(self, node: n.Gate, truths: Sequence[Whole]) -> Whole:
        join = Whole.__and__ if node.kind == "all" else Whole.__or__
        return reduce(join, truths, self._code.whole(int(node.kind == "all")))

    def total(self, node: n.Sum, terms: Sequence[Whole]) -> Whole:
        return reduce(Whole.__add__, terms)

    def product(self, node: n.Product, a: Whole, b: Whole) -> Whole:
        return a * b

    def extreme(self, node: n.Extreme, terms: Sequence[Whole]) -> Whole:
        return reduce(lambda a, b: a.extreme(node.kind, b), terms)

    def compare(self, node: n.Compare, left: Whole, right: Whole) -> Whole:
        return left.compared(node.relation, right)

    def select(self, node: n.Select, condition: Whole, yes: Whole, no: Whole) -> Whole:
        return condition.pick(yes, no)

    def window(self, node: n.Window, clock: Whole, term: Whole, counts: Whole) -> Whole:
        return self._loop.window(node, (term, counts))

    def rounded(self, node: n.Rounded, a: Whole, b: Whole) -> Whole:
        return rounded(self._code, node, a, b, self._loop.exactly)

    def decode(self, node: n.Decode, parts: Sequence[Whole]) -> Whole:
        raise AssertionError("a path is chosen by `GrammarEngine`, and given to this one")
