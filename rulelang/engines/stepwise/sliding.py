"""Windows in time as instructions. Only a median's cost grows with the rows that it covers.

A *step* counts a record's positions in the order in which they are met. A window is told of each
step that it gains, and is then asked for its value from a first step, which never moves back.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise

from rulelang.engines.stepwise.scalars import INDEX, Instructions, Places, Variable, Whole

Term = tuple[Whole, Whole]
"""A number, and whether it counts."""
Scratch = Callable[[int, int], Places]
"""Gives an array for numbers in an interval, with two cells for each step."""
_AT_ONCE, _LAG = 8, 3


class FirstStep:
    """The first step that a window covers.

    Where rows come unevenly, a loop that passes the old ones has its end guessed wrong at nearly
    every row. So they are counted, `_AT_ONCE` with no branch. The count starts from the answer of
    `_LAG` steps ago, so that one step does not wait for the one before.
    """

    def __init__(self, code: Instructions) -> None:
        self._code, self._answers = code, [code.variable(*INDEX) for _ in range(_LAG)]

    def clear(self) -> None:
        for answer in self._answers:
            answer.set(0)

    def get(self) -> Whole:
        return self._answers[-1].get()

    def move(
        self, clock: Places, position: Callable[[Whole], Whole], way: int, step: Whole, length: int
    ) -> None:
        """To cover `length` units of the clock up to a step, which is itself never too old."""
        code, first = self._code, self._answers[-1]
        start, oldest = self._answers[0].get(), clock.at(position(step)).get() - length
        for earlier, later in pairwise(self._answers):
            earlier.set(later.get())
        is_unsure = code.variable(0, 1)
        is_unsure.set(1)
        with code.when(step >= _AT_ONCE):
            start = start.extreme("min", step - _AT_ONCE)
            lowest = position(start if way > 0 else start + (_AT_ONCE - 1))
            passed = clock.count_up_to(oldest, lowest, _AT_ONCE)
            first.set(start + passed)
            is_unsure.set(passed >= _AT_ONCE)
        with (
            code.when(is_unsure.get(), rarely=True),
            code.loop(lambda: clock.at(position(first.get())).get() <= oldest),
        ):
            first.set(first.get() + 1)


class Sliding(ABC):
    """`term` works out the term at an earlier step, `sample` gives the terms' interval, and no
    record has more than `rows` positions."""

    def __init__(
        self,
        code: Instructions,
        term: Callable[[Whole], Term],
        sample: Whole,
        scratch: Scratch,
        rows: int,
    ) -> None:
        self._code, self._term = code, term
        self._allocate(min(sample.low, 0), max(sample.high, 0), scratch, rows)

    @abstractmethod
    def _allocate(self, low: int, high: int, scratch: Scratch, rows: int) -> None: ...

    @abstractmethod
    def clear(self) -> None: ...

    @abstractmethod
    def gain(self, step: Whole, term: Term) -> None: ...

    @abstractmethod
    def value(self, first: Whole, last: Whole) -> Whole: ...

    def recall(self, step: Whole) -> None:
        self.gain(step, self._term(step))


class _Total(Sliding):
    """The running total, less what it was before the window's first step. Both are exact.

    The earlier totals lie in a ring, which keeps a long record within a few pages of memory.
    """

    def _allocate(self, low: int, high: int, scratch: Scratch, rows: int) -> None:
        self._bounds = low * rows, high * rows
        self._total, self._before = self._code.variable(*self._bounds), scratch(*self._bounds)
        self._mask = self._code.variable(*INDEX, initially=0)
        """One less than the ring's size, which is a power of 2."""

    def clear(self) -> None:
        self._total.set(0)

    def _cell(self, step: Whole) -> Variable:
        return self._before.at(step.masked(self._mask.get()))

    def gain(self, step: Whole, term: Term) -> None:
        self._cell(step).set(self._total.get())
        self._total.set(self._total.get() + term[1].pick(term[0], 0))

    def recall(self, step: Whole) -> None:
        super().recall(step)
        self._make_room(step)

    def value(self, first: Whole, last: Whole) -> Whole:
        self._make_room(last - first)
        return (self._total.get() - self._cell(first).get()).taken_as(*self._bounds)

    def _make_room(self, span: Whole) -> None:
        """A full ring is doubled. With a copy in each half, every step finds its cell."""
        with self._code.when(span >= (mask := self._mask.get()), rarely=True):
            with self._code.counting(0, mask + 1) as at:
                self._before.at(at + mask + 1).set(self._before.at(at).get())
            self._mask.set(mask * 2 + 1)


class _Least(Sliding):
    """The window is an older part, with the best from each step to its end, and a newer part.

    When the older part is used up, the whole window becomes it. So each step is met twice, and no
    branch depends on the numbers.
    """

    _kind = "min"

    def _allocate(self, low: int, high: int, scratch: Scratch, rows: int) -> None:
        self._none = high + 1 if self._kind == "min" else low - 1
        self._older, self._newer = (
            scratch(low - 1, high + 1),
            self._code.variable(low - 1, high + 1),
        )
        self._divide = self._code.variable(*INDEX)
        """The first step of the newer part."""

    def clear(self) -> None:
        self._divide.set(0)
        self._newer.set(self._none)

    def gain(self, step: Whole, term: Term) -> None:
        self._newer.set(self._newer.get().extreme(self._kind, term[1].pick(term[0], self._none)))

    def value(self, first: Whole, last: Whole) -> Whole:
        code = self._code
        with code.when(first >= self._divide.get(), rarely=True):
            self._newer.set(self._none)
            with code.counting(0, last + 1 - first) as back:
                self.recall(last - back)
                self._older.at(back).set(self._newer.get())
            self._newer.set(self._none)
            self._divide.set(last + 1)
        older = self._older.at(self._divide.get() - 1 - first).get()
        best = older.extreme(self._kind, self._newer.get())
        return best.compared("=", self._none).pick(0, best)


class _Greatest(_Least):
    _kind = "max"


class _Median(Sliding):
    """Two heaps with the least on top: side 0 has the lower half, negated, and side 1 the upper.

    They share their arrays: place p of a side is the slot `2 * p + side`.
    """

    def _allocate(self, low: int, high: int, scratch: Scratch, rows: int) -> None:
        most = max(high, -low)
        self._keys, self._steps, self._slots = (
            scratch(-most, most),
            scratch(*INDEX),
            scratch(*INDEX),
        )
        self._sizes = scratch(*INDEX)
        self._oldest = self._code.variable(*INDEX)
        """The first step that has not been taken out of the heaps."""

    def clear(self) -> None:
        self._oldest.set(0)
        for side in (0, 1):
            self._sizes.at(side).set(0)

    def _put(self, slot: Whole, key: Whole, step: Whole) -> None:
        self._keys.at(slot).set(key)
        self._steps.at(slot).set(step)
        self._slots.at(step).set(slot)

    def _settle(self, side: Whole, start: Whole, key: Whole, step: Whole, sinks: bool) -> None:
        """Fills a hole in a heap, after moving it up or down to where the key belongs."""
        code, hole, other = self._code, *(self._code.variable(*INDEX) for _ in range(2))
        hole.set(start)

        def key_at(place: Whole) -> Whole:
            return self._keys.at(place * 2 + side).get()

        def rises() -> Whole:
            other.set((hole.get() - 1).extreme("max", 0) >> 1)
            return (hole.get() > 0) & (key_at(other.get()) > key)

        def falls() -> Whole:
            last, left = self._sizes.at(side).get() - 1, hole.get() * 2 + 1
            a, b = left.extreme("min", last), (left + 1).extreme("min", last)
            other.set((key_at(b) < key_at(a)).pick(b, a))
            return (left <= last) & (key_at(other.get()) < key)

        for moves in (rises, falls)[: 1 + sinks]:
            with code.loop(moves):
                step_there = self._steps.at(other.get() * 2 + side).get()
                self._put(hole.get() * 2 + side, key_at(other.get()), step_there)
                hole.set(other.get())
        self._put(hole.get() * 2 + side, key, step)

    def _push(self, side: Whole, key: Whole, step: Whole) -> None:
        size = self._sizes.at(side).get()
        self._sizes.at(side).set(size + 1)
        self._settle(side, size, key, step, sinks=False)

    def _remove(self, slot: Whole) -> None:
        side, place = slot.parity(), slot >> 1
        self._sizes.at(side).set(last := self._sizes.at(side).get() - 1)
        with self._code.when(place < last):
            key, step = (each.at(last * 2 + side).get() for each in (self._keys, self._steps))
            self._settle(side, place, key, step, sinks=True)

    def gain(self, step: Whole, term: Term) -> None:
        number, counts = term
        self._slots.at(step).set(-1)
        with self._code.when(counts):
            side = (self._sizes.at(1).get() > 0) & (number >= self._keys.at(1).get())
            self._push(side, side.pick(number, -number), step)

    def value(self, first: Whole, last: Whole) -> Whole:
        with self._code.counting(self._oldest.get(), first) as step:
            slot = self._slots.at(step).get()
            with self._code.when(slot >= 0):
                self._remove(slot)
        self._oldest.set(first)

        def excess() -> Whole:
            return self._sizes.at(0).get() - self._sizes.at(1).get()

        with self._code.loop(lambda: (excess() < 0) | (excess() > 1)):
            side = excess() < 0
            key, step = self._keys.at(side).get(), self._steps.at(side).get()
            self._remove(side.taken_as(*INDEX))
            self._push(~side, -key, step)
        lower = -self._keys.at(0).get()
        twice = lower + (excess() > 0).pick(lower, self._keys.at(1).get())
        return (self._sizes.at(0).get() > 0).pick(twice, 0)


KINDS: dict[str, type[Sliding]] = {
    "sum": _Total,
    "min": _Least,
    "max": _Greatest,
    "median": _Median,
}
