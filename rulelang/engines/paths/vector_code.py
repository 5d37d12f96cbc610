"""LLVM text for vectors of eight numbers: rearranging lanes, and exponentials to 13 digits."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from math import factorial, log, sqrt

from rulelang.engines.native.function import Function
from rulelang.engines.paths.arrangement import WIDTH

_WHOLE = f"<{WIDTH} x i64>"
MASK = f"<{WIDTH} x i1>"
_NEGLIGIBLE = -40.0
"""e to less than this is taken as 0, beside 1."""
_ROUNDER = 1.5 * 2**52
"""Adding this rounds a double to a whole number, which then stands in its lowest bits."""
_SUMMED_ACROSS = 3
"""More lanes than this are added up across a vector, and not by one shuffle for each."""

Source = Callable[[int], str]
"""Gives the vector of that number. Lane k is in vector `k // WIDTH`."""


class VectorCode:
    """Writes into one function. Vectors are of doubles if `real`, and else of int64."""

    def __init__(self, real: bool) -> None:
        self.declarations: dict[str, None] = {}
        self.code, self.real = Function(self.declarations), real
        self.element = "double" if real else "i64"
        self.type = f"<{WIDTH} x {self.element}>"

    def constant(self, values: float | Sequence[float]) -> str:
        lanes = values if isinstance(values, Sequence) else [values] * WIDTH
        texts = (f"0x{struct.pack('>d', v).hex()}" if self.real else str(int(v)) for v in lanes)
        return f"<{', '.join(f'{self.element} {text}' for text in texts)}>"

    def address(self, base: str, index: str | int, element: str | None = None) -> str:
        return self.code(f"getelementptr {element or self.type}, ptr {base}, i64 {index}")

    def load(self, base: str, number: int) -> str:
        return self.code(f"load {self.type}, ptr {self.address(base, number)}, align 8")

    def store(self, value: str, base: str, number: int) -> None:
        self.code.do(f"store {self.type} {value}, ptr {self.address(base, number)}, align 8")

    def apply(self, operator: str, a: str, b: str) -> str:
        """`add`, `sub`, `mul` or `div`."""
        name = f"f{operator} contract" if self.real else operator
        return self.code(f"{name} {self.type} {a}, {b}")

    def greater(self, a: str, b: str) -> str:
        return self.code(f"{'fcmp ogt' if self.real else 'icmp sgt'} {self.type} {a}, {b}")

    def select(self, mask: str, yes: str, no: str) -> str:
        return self.code(f"select {MASK} {mask}, {self.type} {yes}, {self.type} {no}")

    def larger(self, a: str, b: str) -> str:
        if self.real:
            return self.select(self.greater(a, b), a, b)
        name = f"@llvm.smax.v{WIDTH}i64"
        self.declarations[f"declare {_WHOLE} {name}({_WHOLE}, {_WHOLE})"] = None
        return self.code(f"call {_WHOLE} {name}({_WHOLE} {a}, {_WHOLE} {b})")

    def total(self, terms: Sequence[str]) -> str:
        """Added in pairs, so that the additions need not wait for each other."""
        if len(terms) < 2:
            return terms[0] if terms else self.constant(0)
        half = len(terms) // 2
        return self.apply("add", self.total(terms[:half]), self.total(terms[half:]))

    def gather(self, lanes: Sequence[int | None], source: Source, otherwise: float) -> str:
        """A vector of those lanes of the source."""
        result = self.constant(otherwise)
        for number in dict.fromkeys(lane // WIDTH for lane in lanes if lane is not None):
            picks = (
                WIDTH + lane % WIDTH if lane is not None and lane // WIDTH == number else k
                for k, lane in enumerate(lanes)
            )
            mask = f"<{WIDTH} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
            other = source(number)
            result = self.code(f"shufflevector {self.type} {result}, {self.type} {other}, {mask}")
        return result

    def sums(self, wanted: Sequence[Sequence[int]], source: Source) -> str:
        """A vector of doubles, each of which is the sum of some lanes of the source."""
        short = [lanes if len(lanes) <= _SUMMED_ACROSS else () for lanes in wanted]
        terms = [
            self.gather([lanes[k] if k < len(lanes) else None for lanes in short], source, 0)
            for k in range(max(map(len, short)))
        ]
        result, across = self.total(terms), f"@llvm.vector.reduce.fadd.v{WIDTH}f64"
        for k, lanes in enumerate(wanted):
            if len(lanes) > _SUMMED_ACROSS:
                kept: dict[int, list[int | None]] = {}
                for lane in lanes:
                    kept.setdefault(lane // WIDTH, [None] * WIDTH)[lane % WIDTH] = lane
                vector = self.total([self.gather(each, source, 0) for each in kept.values()])
                self.declarations[f"declare double {across}(double, {self.type})"] = None
                total = self.code(
                    f"call reassoc double {across}(double -0.0, {self.type} {vector})"
                )
                result = self.code(f"insertelement {self.type} {result}, double {total}, i32 {k}")
        return result

    def of_scalars(self, scalars: Mapping[int, str]) -> str:
        """A vector of int64 with those lanes, and 0 in the rest."""
        insert = f"insertelement {_WHOLE} {{}}, i64 {{}}, i32 {{}}".format
        return reduce(lambda v, k: self.code(insert(v, scalars[k], k)), scalars, "zeroinitializer")

    def exp(self, x: str) -> str:
        """For x of 0 or less, as 2 to a whole power times a short series."""
        apply, constant = self.apply, self.constant
        shifted = apply("add", apply("mul", x, constant(1 / log(2))), constant(_ROUNDER))
        power = apply("sub", shifted, constant(_ROUNDER))
        rest = apply("sub", x, apply("mul", power, constant(log(2))))
        series = self._polynomial(rest, [1 / factorial(k) for k in range(12)])
        bits = self._whole("shl", self._bits(shifted), 52)
        scaled = self._real(self.code(f"add {_WHOLE} {self._bits(series)}, {bits}"))
        return self.select(self.greater(x, constant(_NEGLIGIBLE)), scaled, constant(0))

    def log(self, x: str) -> str:
        """For x of 1 or more: a power of 2 is taken out, which leaves a number near 1."""
        apply, constant = self.apply, self.constant
        (least,) = struct.unpack(">q", struct.pack(">d", sqrt(0.5)))
        power = self._whole("lshr", self._whole("sub", self._bits(x), least), 52)
        shift = self._whole("shl", power, 52)
        near = self._real(self.code(f"sub {_WHOLE} {self._bits(x)}, {shift}"))
        z = apply("div", apply("sub", near, constant(1)), apply("add", near, constant(1)))
        series = self._polynomial(apply("mul", z, z), [2 / (2 * k + 1) for k in range(8)])
        (rounder,) = struct.unpack(">q", struct.pack(">d", _ROUNDER))
        count = apply("sub", self._real(self._whole("or", power, rounder)), constant(_ROUNDER))
        return apply("add", apply("mul", z, series), apply("mul", count, constant(log(2))))

    def _polynomial(self, x: str, coefficients: Sequence[float]) -> str:
        """By Estrin's scheme, whose products need not wait for each other."""
        terms = list(map(self.constant, coefficients))
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            odd = terms[-1:] * (len(terms) % 2)
            terms = [
                self.apply("add", low, self.apply("mul", high, x)) for low, high in pairs
            ] + odd
            x = self.apply("mul", x, x)
        return terms[0]

    def _bits(self, real: str) -> str:
        return self.code(f"bitcast {self.type} {real} to {_WHOLE}")

    def _real(self, bits: str) -> str:
        return self.code(f"bitcast {_WHOLE} {bits} to {self.type}")

    def _whole(self, operator: str, bits: str, number: int) -> str:
        return self.code(f"{operator} {_WHOLE} {bits}, <{', '.join([f'i64 {number}'] * WIDTH)}>")
