"""Nodes as LLVM instructions on one step's worth of positions.

A truth value is a word with a bit for each lane, or several words in a loop over gates alone.
A number is a vector of the narrowest lanes that hold its interval, so a sum or a product cannot
wrap at its own width.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from rulelang.engines.native.bit_fields import BitField, field_bits
from rulelang.engines.native.channels import PAD, Coded
from rulelang.engines.native.function import Function
from rulelang.engines.native.graph import WindowSum
from rulelang.engines.native.plan import STEP, Latch, Plan, width
from rulelang.engines.native.scratch import ScratchLayout
from rulelang.engines.native.simplify import MOST_SHUFFLED
from rulelang.program import nodes as n
from rulelang.program.walk import walk

_CONDITIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_PAST_THE_CACHE = f"align {STEP}, !nontemporal !{{i32 1}}"
_SHUFFLES = {16: "ssse3.pshuf.b.128", 32: "avx2.pshuf.b", 64: "avx512.pshuf.b.512"}


class Operand(NamedTuple):
    """An LLVM operand, and the bits in each of its lanes: 1 for a truth value."""

    text: str
    bits: int
    signed: bool = False


class Lanes:
    """Emits the step that starts at position `%at` of the tile in `%scratch`."""

    def __init__(
        self, code: Function, plan: Plan, layout: ScratchLayout, lanes: int, shuffle: int
    ) -> None:
        self._code, self._plan, self._layout = code, plan, layout
        self._lanes, self._shuffle = lanes, min(shuffle, max(lanes, 16))
        self._word = min(lanes, STEP)
        self._mask = f"i{lanes}" if lanes <= STEP else f"<{lanes // STEP} x i{STEP}>"
        self._values: dict[n.Node, Operand] = {}
        self._defined: dict[str, Operand] = {}

    def define(self, name: str, watch: bool = False) -> str | None:
        """Evaluate and store a definition. If watched, returns whether its buffer changed."""
        body, bounds = self._plan.bodies[name], self._plan.bounds[name]
        for node in walk(body):
            if node not in self._values:
                made = self._latch(node, name) if isinstance(node, Latch) else self._node(node)
                self._values[node] = made
        bits = 1 if bounds.truth else width(bounds)
        value = Operand(self._cast(body, bits), bits, bounds.low < 0)
        self._defined[name], changed = value, None
        if watch:
            old = self._load(name, 0)
            changed = self._code(f"icmp ne {self._type(bits)} {old.text}, {value.text}")
            if bits > 1:
                changed = self._code(f"icmp ne {self._mask} {self._packed(changed)}, 0")
        if name in self._plan.buffers:
            address = self._address(name, 0)
            is_far = self._plan.skips_cache and name in self._layout.ports
            how = _PAST_THE_CACHE if is_far and bits * self._lanes >= 8 * STEP else "align 1"
            self._code.do(f"store {self._type(bits)} {value.text}, ptr {address}, {how}")
        return changed

    def _type(self, bits: int) -> str:
        return self._mask if bits == 1 else f"<{self._lanes} x i{bits}>"

    def _address(self, name: str, offset: int) -> str:
        return self._code.address(self._layout, name, offset)

    def _load(self, name: str, offset: int) -> Operand:
        bits, code = self._plan.buffers[name].bits, self._code

        def load(at: int) -> str:
            # Nothing writes to a channel here, so one load serves all that read it.
            emit = code if name in self._plan.bodies else code.pure
            return emit(f"load {self._type(bits)}, ptr {self._address(name, at)}, align 1")

        if bits > 1 or not offset % 8:
            bounds = self._plan.bounds.get(name)
            return Operand(load(offset), bits, bounds is not None and bounds.low < 0)
        shift = offset % self._word
        words = load(offset - shift + self._word), load(offset - shift), self._words(shift)
        return Operand(code.intrinsic("fshr", self._mask, words), 1)

    def _words(self, number: int) -> str:
        return str(number) if self._lanes == self._word else self._splat(number, self._word)

    def _packed(self, flags: str) -> str:
        return self._code.pure(f"bitcast <{self._lanes} x i1> {flags} to {self._mask}")

    def _flags(self, mask: str) -> str:
        return self._code.pure(f"bitcast {self._mask} {mask} to <{self._lanes} x i1>")

    def _splat(self, number: int, bits: int) -> str:
        return f"splat (i{bits} {_wrapped(number, bits)})"

    def _cast(self, node: n.Node, bits: int) -> str:
        if isinstance(node, n.Const):
            return self._splat(node.units, bits)
        return self._resized(self._values[node], bits)

    def _resized(self, value: Operand, bits: int) -> str:
        if value.bits == bits:
            return value.text
        if value.bits == 1:
            flags = f"<{self._lanes} x i1> {self._flags(value.text)}"
            return self._code.pure(f"zext {flags} to {self._type(bits)}")
        how = "trunc" if bits < value.bits else "sext" if value.signed else "zext"
        return self._code.pure(f"{how} {self._type(value.bits)} {value.text} to {self._type(bits)}")

    def _folded(self, operation: str, bits: int, operands: Sequence[str]) -> str:
        kind = self._type(bits)
        return reduce(lambda a, b: self._code(f"{operation} {kind} {a}, {b}"), operands)

    def _node(self, node: n.Node) -> Operand:
        code, bits = self._code, 1 if node.extent.truth else width(node.extent)
        match node:
            case n.Ref(name=name, offset=offset):
                return (not offset and self._defined.get(name)) or self._load(name, offset)
            case Coded():
                text = self._coded(node, bits)
            case n.Const(units=units):
                text = self._splat(units, bits)
            case n.Not(operands=(operand,)):
                text = code(f"xor {self._mask} {self._cast(operand, 1)}, {self._words(-1)}")
            case n.Gate(kind=kind):
                masks = [self._cast(each, 1) for each in node.operands]
                neutral, operation = (-1, "and") if kind == "all" else (0, "or")
                text = self._folded(operation, 1, masks or [self._words(neutral)])
            case BitField():
                text = self._field(node, bits)
            case WindowSum():
                text = self._folded("sub", bits, [self._cast(each, bits) for each in node.operands])
            case n.Sum() | n.Product():
                terms = [self._cast(each, bits) for each in node.operands]
                text = self._folded("add" if isinstance(node, n.Sum) else "mul", bits, terms)
            case n.Select(operands=(condition, a, b)):
                flags = self._flags(self._cast(condition, 1))
                text = self._select(flags, self._cast(a, bits), self._cast(b, bits), bits)
            case n.Compare(relation=relation):
                wide, sign, (left, right) = self._comparable(node.operands)
                test = {"=": "eq", "!=": "ne"}.get(relation) or sign + _CONDITIONS[relation]
                text = self._packed(code(f"icmp {test} {self._type(wide)} {left}, {right}"))
            case n.Extreme(kind=extreme):
                wide, sign, terms = self._comparable(node.operands)
                name, vector = sign + extreme, self._type(wide)
                best = reduce(lambda a, b: code.intrinsic(name, vector, (a, b)), terms)
                text = self._resized(Operand(best, wide, sign == "s"), bits)
            case _:
                raise TypeError(f"the native engine has no code for {type(node).__name__}")
        return Operand(text, bits, node.extent.low < 0)

    def _select(self, flags: str, a: str, b: str, bits: int) -> str:
        kind = self._type(bits)
        return self._code(f"select <{self._lanes} x i1> {flags}, {kind} {a}, {kind} {b}")

    def _comparable(self, operands: Sequence[n.Node]) -> tuple[int, str, list[str]]:
        """The operands in one type: its bits, and "s" or "u" for how it compares."""
        both = n.hull(operands)
        bits = width(both)
        return (
            bits,
            "s" if both.bits <= bits else "u",
            [self._cast(each, bits) for each in operands],
        )

    def _latch(self, latch: Latch, name: str) -> Operand:
        code, mask, lanes = self._code, self._mask, self._lanes
        start, keep = (self._cast(each, 1) for each in latch.operands)
        last = self._load(name, -latch.direction * lanes).text
        if latch.direction > 0:
            # In `start + keep + before`, the carry into each bit is the state one step back.
            total = self._folded("add", 1, [start, keep, code(f"lshr {mask} {last}, {lanes - 1}")])
            before = self._folded("xor", 1, [start, keep, total])
        else:
            # No carry runs downward, so a start spreads by 1 lane, then by 2, then by 4.
            for distance in (1 << power for power in range(lanes.bit_length() - 1)):
                spread = self._folded("and", 1, [keep, code(f"lshr {mask} {start}, {distance}")])
                start = self._folded("or", 1, [start, spread])
                keep = self._folded("and", 1, [keep, code(f"ashr {mask} {keep}, {distance}")])
            before = code(f"sub {mask} 0, {code(f'and {mask} {last}, 1')}")
        return Operand(self._folded("or", 1, [start, self._folded("and", 1, [keep, before])]), 1)

    def _field(self, node: BitField, bits: int) -> str:
        cell, low = self._values[node.operands[0]], node.entries.extent.low
        mask, pad = (1 << field_bits(node.entries)) - 1, node.entries[PAD] - low
        if bits == 1:
            bit = self._folded(
                "and", cell.bits, [cell.text, self._splat(1 << node.shift, cell.bits)]
            )
            test = f"icmp {'eq' if pad else 'ne'} {self._type(cell.bits)} {bit}, zeroinitializer"
            return self._packed(self._code(test))
        value = self._folded("lshr", cell.bits, [cell.text, self._splat(node.shift, cell.bits)])
        value = self._resized(Operand(value, cell.bits), bits)
        for operation, number in (("and", mask), ("xor", pad), ("add", low)):
            value = self._folded(operation, bits, [value, self._splat(number, bits)])
        return value

    def _coded(self, leaf: Coded, bits: int) -> str:
        code, entries = self._code, leaf.entries
        cells = self._load(leaf.channel.name, leaf.offset)
        if self._shuffle and leaf.channel.codes <= MOST_SHUFFLED and len(entries.listed) > 2:
            values = [entries[each] for each in range(leaf.channel.codes)]
            codes = code.pure(f"add {self._type(8)} {cells.text}, splat (i8 1)")
            if bits == 1:
                signs = self._shuffled(codes, [-value for value in values])
                return self._packed(code(f"icmp slt {self._type(8)} {signs}, zeroinitializer"))
            return self._planes(codes, values, bits)
        by_value: dict[int, list[str]] = {}
        for each, value in entries.listed.items():
            cell = self._splat(each - 1, cells.bits)
            same = f"icmp eq {self._type(cells.bits)} {cells.text}, {cell}"
            by_value.setdefault(value, []).append(code.pure(same))
        result = self._splat(entries.usual, max(bits, 8))
        for value, tests in by_value.items():
            flags = reduce(lambda a, b: code(f"or <{self._lanes} x i1> {a}, {b}"), tests)
            if bits == 1:
                return self._packed(flags)
            result = self._select(flags, self._splat(value, bits), result, bits)
        return result

    def _planes(self, codes: str, values: Sequence[int], bits: int) -> str:
        """A look-up of wide values, a byte at a time."""
        planes = []
        for shift in range(0, bits, 8):
            if any(plane := [value >> shift & 255 for value in values]):
                wide = self._resized(Operand(self._shuffled(codes, plane), 8), bits)
                planes.append(self._folded("shl", bits, [wide, self._splat(shift, bits)]))
        return self._folded("or", bits, planes)

    def _shuffled(self, codes: str, table: Sequence[int]) -> str:
        """A look-up of bytes. A shuffle reads 16 entries, and gives 0 for a negative index.

        Each further 16 are looked up with the index less 16, as their difference from the last 16.
        """
        code, size, lanes = self._code, self._shuffle, self._lanes
        vector, rows = f"<{size} x i8>", [0] * 16 + [*table] + [0] * (-len(table) % 16)
        pieces = []
        for first in range(0, lanes, size):
            piece = self._arranged(
                codes, codes, lanes, [min(first + i, lanes - 1) for i in range(size)]
            )
            found = []
            for row in range(0, len(table), 16):
                cells = [f"i8 {_wrapped(rows[row + i] ^ rows[row + i + 16], 8)}" for i in range(16)]
                index = code.pure(f"sub {vector} {piece}, splat (i8 {row})")
                operands = f"<{', '.join(cells * (size // 16))}>", index
                found.append(code.intrinsic(f"x86.{_SHUFFLES[size]}", vector, operands))
            pieces.append(reduce(lambda a, b: code(f"xor {vector} {a}, {b}"), found))
        while size != lanes:
            pairs = zip(pieces[::2], pieces[1::2] or pieces, strict=True)
            pieces = [self._arranged(a, b, size, range(min(2 * size, lanes))) for a, b in pairs]
            size = min(2 * size, lanes)
        return pieces[0]

    def _arranged(self, a: str, b: str, size: int, order: Sequence[int]) -> str:
        return self._code.shuffled(f"<{size} x i8>", a, b, order)


def _wrapped(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half
