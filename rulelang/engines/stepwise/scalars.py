"""Whole numbers and control flow as LLVM instructions, written as Python's own are.

Each `Whole` knows the interval that it lies in, and is as many words wide as that needs. So no sum
or product can wrap, and what the intervals already settle costs no instruction:

    total = code.variable(0, 1 << 70)           two words
    with code.when(x > 0):                      nothing is tested if x is always above 0
        total.set(total.get() + x * x)
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from llvmlite import ir

from rulelang.program.nodes import COMPARISONS, Extent

WORD = 64
REAL = ir.DoubleType()
POINTER = ir.PointerType()
INDEX = (-(1 << 44), 1 << 44)
"""An interval that holds any position or count."""


def width_of(low: int, high: int) -> int:
    return -(-Extent(low, high).bits // WORD) * WORD


@dataclass(frozen=True, eq=False)
class Whole:
    """A number from `low` to `high`. A truth value has one bit."""

    code: Instructions
    value: Any
    low: int
    high: int

    def at_width(self, bits: int) -> Any:
        builder, kind, own = self.code.builder, ir.IntType(bits), self.value.type.width
        if self.low == self.high:
            return kind(self.low)
        if own == bits:
            return self.value
        resize = builder.trunc if bits < own else builder.zext if self.low >= 0 else builder.sext
        return resize(self.value, kind)

    def taken_as(self, low: int, high: int) -> Whole:
        """The same number, which is known by other means to lie in this interval."""
        return Whole(self.code, self.at_width(width_of(low, high)), low, high)

    def _with(self, operation: str, other: Whole, *bounds: int) -> Whole:
        low, high = min(bounds), max(bounds)
        if low == high:
            return self.code.whole(low)
        bits = width_of(low, high)
        value = getattr(self.code.builder, operation)(self.at_width(bits), other.at_width(bits))
        return Whole(self.code, value, low, high)

    def __add__(self, other: Whole | int) -> Whole:
        b = self.code.whole(other)
        return self._with("add", b, self.low + b.low, self.high + b.high)

    def __sub__(self, other: Whole | int) -> Whole:
        b = self.code.whole(other)
        return self._with("sub", b, self.low - b.high, self.high - b.low)

    def __neg__(self) -> Whole:
        return self.code.whole(0) - self

    def __mul__(self, other: Whole | int) -> Whole:
        b = self.code.whole(other)
        corners = (x * y for x in (self.low, self.high) for y in (b.low, b.high))
        return self._with("mul", b, *corners)

    def __rshift__(self, count: int) -> Whole:
        shifted = self.code.builder.ashr(self.value, self.value.type(count))
        low, high = self.low >> count, self.high >> count
        return Whole(self.code, shifted, low, high).taken_as(low, high)

    def low_word(self, bits: int = WORD) -> Whole:
        """Its lowest bits, as a signed number."""
        kind, half = self.at_width(bits), 1 << bits - 1
        return Whole(self.code, kind, -half, half - 1).taken_as(-half, half - 1)

    def masked(self, mask: Whole) -> Whole:
        return self._with("and_", mask, 0, mask.high)

    def parity(self) -> Whole:
        return Whole(self.code, self.at_width(1), 0, 1)

    def compared(self, relation: str, other: Whole | int) -> Whole:
        b = self.code.whole(other)
        least, most = self.low - b.high, self.high - b.low
        differences = least, most, min(max(least, 0), most)
        if len(outcomes := {COMPARISONS[relation](each, 0) for each in differences}) == 1:
            return self.code.whole(int(True in outcomes))
        bits = width_of(min(self.low, b.low), max(self.high, b.high))
        test = "==" if relation == "=" else relation
        return self.code.truth(
            self.code.builder.icmp_signed(test, self.at_width(bits), b.at_width(bits))
        )

    def __lt__(self, other: Whole | int) -> Whole:
        return self.compared("<", other)

    def __le__(self, other: Whole | int) -> Whole:
        return self.compared("<=", other)

    def __gt__(self, other: Whole | int) -> Whole:
        return self.compared(">", other)

    def __ge__(self, other: Whole | int) -> Whole:
        return self.compared(">=", other)

    def __and__(self, other: Whole) -> Whole:
        both = self.code.builder.and_(self.at_width(1), other.at_width(1))
        return Whole(self.code, both, self.low & other.low, self.high & other.high)

    def __or__(self, other: Whole) -> Whole:
        either = self.code.builder.or_(self.at_width(1), other.at_width(1))
        return Whole(self.code, either, self.low | other.low, self.high | other.high)

    def __invert__(self) -> Whole:
        return Whole(
            self.code, self.code.builder.not_(self.at_width(1)), 1 - self.high, 1 - self.low
        )

    def pick(self, yes: Whole | int, no: Whole | int) -> Whole:
        """One number where this truth holds, and else the other."""
        a, b = self.code.whole(yes), self.code.whole(no)
        if self.low == self.high:
            return a if self.low else b
        low, high = min(a.low, b.low), max(a.high, b.high)
        bits = width_of(low, high)
        value = self.code.builder.select(self.at_width(1), a.at_width(bits), b.at_width(bits))
        return Whole(self.code, value, low, high)

    def extreme(self, kind: str, other: Whole | int) -> Whole:
        b, best = self.code.whole(other), min if kind == "min" else max
        chosen = (self <= b if kind == "min" else self >= b).pick(self, b)
        return chosen.taken_as(best(self.low, b.low), best(self.high, b.high))

    def real(self) -> Any:
        """As a double, right to about 51 bits. No wider conversion is sure to have code."""
        builder = self.code.builder
        if width_of(self.low, self.high) == WORD:
            return builder.sitofp(self.at_width(WORD), REAL)
        # With a signed low word, the high ones of a small number are 0, so nothing cancels.
        low = self.low_word()
        high = (self >> WORD) + (low < 0)
        return builder.fadd(builder.fmul(high.real(), REAL(2.0**WORD)), low.real())


class Variable(NamedTuple):
    """A place in memory for a number in an interval."""

    code: Instructions
    address: Any
    low: int
    high: int
    bits: int

    def get(self) -> Whole:
        value = self.code.builder.load(self.address, typ=ir.IntType(self.bits), align=1)
        return Whole(self.code, value, self.low, self.high).taken_as(self.low, self.high)

    def set(self, number: Whole | int) -> None:
        self.code.builder.store(self.code.whole(number).at_width(self.bits), self.address, align=1)


class Places(NamedTuple):
    """An array of such places. No index is checked."""

    code: Instructions
    start: Any
    low: int
    high: int
    bits: int

    def at(self, index: Whole | int) -> Variable:
        code, size = self.code, self.bits // 8
        offset = (code.whole(index) * size).at_width(WORD)
        address = code.builder.gep(self.start, [offset], source_etype=ir.IntType(8))
        return Variable(code, address, self.low, self.high, self.bits)

    def count_up_to(self, most: Whole, index: Whole, cells: int) -> Whole:
        """How many of so many cells, from an index on, are no more than a number."""
        builder, kind = self.code.builder, ir.VectorType(ir.IntType(self.bits), cells)
        bound, bounds = most.extreme("max", -(1 << self.bits - 1)).at_width(self.bits), kind(None)
        for lane in range(cells):
            bounds = builder.insert_element(bounds, bound, ir.IntType(WORD)(lane))
        numbers = builder.load(self.at(index).address, typ=kind, align=1)
        flags = builder.bitcast(builder.icmp_signed("<=", numbers, bounds), ir.IntType(cells))
        return Whole(self.code, builder.ctpop(builder.zext(flags, ir.IntType(WORD))), 0, cells)


class Instructions:
    """One function. Its first argument is a table of addresses, one for each of the `slots`."""

    def __init__(self, numbers: int) -> None:
        self._module = ir.Module()
        kind = ir.FunctionType(ir.VoidType(), [POINTER, *[ir.IntType(WORD)] * numbers])
        self._function = ir.Function(self._module, kind, "run")
        self._entry = ir.IRBuilder(self._function.append_basic_block())
        self._first = self._function.append_basic_block()
        self.builder = ir.IRBuilder(self._first)
        self.arguments = [Whole(self, each, *INDEX) for each in self._function.args[1:]]
        self.slots: dict[Hashable, Any] = {}

    def text(self) -> str:
        self.builder.ret_void()
        self._entry.branch(self._first)
        return str(self._module)

    def whole(self, number: Whole | int) -> Whole:
        if isinstance(number, Whole):
            return number
        return Whole(self, ir.IntType(width_of(number, number))(number), number, number)

    def truth(self, bit: Any) -> Whole:
        return Whole(self, bit, 0, 1)

    def variable(self, low: int, high: int, initially: int | None = None) -> Variable:
        """It has the value `initially` when the function begins."""
        kind = ir.IntType(width_of(low, high))
        address = self._entry.alloca(kind)
        if initially is not None:
            self._entry.store(kind(initially), address)
        return Variable(self, address, low, high, kind.width)

    def address(self, slot: Hashable) -> Any:
        if slot not in self.slots:
            index = ir.IntType(WORD)(len(self.slots))
            place = self._entry.gep(self._function.args[0], [index], source_etype=POINTER)
            self.slots[slot] = self._entry.load(place, typ=POINTER)
        return self.slots[slot]

    def array(self, slot: Hashable, low: int, high: int, bits: int | None = None) -> Places:
        return Places(self, self.address(slot), low, high, bits or width_of(low, high))

    def intrinsic(self, name: str, *reals: Any) -> Any:
        kind = ir.FunctionType(REAL, [REAL] * len(reals))
        return self.builder.call(
            self._module.declare_intrinsic(f"llvm.{name}", [REAL], kind), reals
        )

    def call(self, slot: Hashable, numbers: Sequence[int]) -> None:
        """Calls the function whose address is in a slot."""
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(WORD)] * len(numbers))
        function = self.builder.inttoptr(
            self.builder.ptrtoint(self.address(slot), ir.IntType(WORD)), kind.as_pointer()
        )
        self.builder.call(function, [ir.IntType(WORD)(each) for each in numbers])

    @contextmanager
    def when(self, truth: Whole, rarely: bool = False) -> Iterator[None]:
        with self.builder.if_then(truth.at_width(1), likely=False if rarely else None):
            yield

    @contextmanager
    def loop(self, goes_on: Callable[[], Whole]) -> Iterator[None]:
        test, body, after = (self._function.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(goes_on().at_width(1), body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    @contextmanager
    def counting(self, start: Whole | int, stop: Whole) -> Iterator[Whole]:
        index = self.variable(*INDEX)
        index.set(start)
        with self.loop(lambda: index.get() < stop):
            yield (current := index.get())
            index.set(current + 1)

    def later(self) -> Callable[[Callable[[], None]], None]:
        """Leaves room here for instructions, and gives what writes them once they are known."""
        room, after = (self._function.append_basic_block() for _ in range(2))
        self.builder.branch(room)
        self.builder.position_at_end(after)

        def fill(write: Callable[[], None]) -> None:
            current = self.builder.block
            self.builder.position_at_end(room)
            write()
            self.builder.branch(after)
            self.builder.position_at_end(current)

        return fill
