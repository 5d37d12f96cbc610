"""A `Rounded` node as instructions, with exactly the result of `Rounded.of`.

Numbers of one word are divided as they are. Otherwise a double gives an estimate, within a known
distance of the truth, and that settles the rounding unless it is so near to a tie. A quotient or a
root then corrects the estimate by what it leaves over. What is still in doubt is handed to Python.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from llvmlite import ir

from rulelang.engines.stepwise.scalars import REAL, WORD, Instructions, Whole
from rulelang.program.nodes import Rounded

_ERROR = 2.0**-49
"""More than the relative error of an estimate."""
_LARGEST = 1 << 61
"""An estimate is made a whole number only below this."""

Exactly = Callable[[Rounded, Whole, Whole], Whole]
"""Writes a call of `Rounded.of`."""


def rounded(code: Instructions, node: Rounded, a: Whole, b: Whole, exactly: Exactly) -> Whole:
    ratio = Fraction(*node.factors)
    if node.kind in ("quotient", "sqrt"):
        ratio *= 10 ** (node.places * (2 if node.kind == "sqrt" else 1))
    top, bottom = a * ratio.numerator, b * ratio.denominator
    is_division = node.kind in ("quotient", "mod")
    divide = _remainder if node.kind == "mod" else _quotient
    low, high, *_ = node.extent
    if is_division and _fits(top).low and _fits(bottom).low and bottom.low > 0:
        return divide(top, bottom).extreme("min", high).extreme("max", low)

    result, is_settled = code.variable(low, high), code.variable(0, 1)
    result.set(0)
    has_value = b.compared("!=" if node.kind == "mod" else ">", 0)
    is_settled.set(~(has_value & (a > 0) if node.kind in ("sqrt", "log") else has_value))

    def settle(number: Whole, is_sure: Whole) -> None:
        result.set(number.extreme("min", high).extreme("max", low))
        is_settled.set(is_sure)

    if is_division:
        with code.when(~is_settled.get() & _fits(top) & _fits(bottom) & (bottom > 0)):
            small = top.taken_as(-_LARGEST, _LARGEST), bottom.taken_as(1, _LARGEST)
            settle(
                divide(small[0], bottom if bottom.low == bottom.high > 0 else small[1]),
                code.whole(1),
            )
    if node.kind != "mod":
        with code.when(~is_settled.get()):
            estimate, error = _estimate(code, node, a, b, ratio)
            whole, is_sure = _nearest(code, estimate, error)
            settle(whole, is_sure)
            if node.kind in ("quotient", "sqrt"):
                with code.when(~is_sure & (whole < _LARGEST) & (whole > -_LARGEST), rarely=True):
                    settle(*_corrected(code, node, top, bottom, whole, estimate))
    with code.when(~is_settled.get(), rarely=True):
        result.set(exactly(node, a, b))
    return result.get()


def _fits(number: Whole) -> Whole:
    return (number <= _LARGEST) & (number >= -_LARGEST)


def _floor(top: Whole, bottom: Whole) -> Whole:
    """Of numbers of one word. The divisor is above 0."""
    code, builder = top.code, top.code.builder
    if bottom.low == bottom.high:
        # A dividend that is never negative takes the fewest steps.
        lift = -(top.low // bottom.low)
        lifted = (top + lift * bottom.low).at_width(WORD)
        found = builder.sub(builder.udiv(lifted, bottom.at_width(WORD)), lifted.type(lift))
        return Whole(code, found, top.low // bottom.low, top.high // bottom.low)
    # If the data are larger than was assumed, the result is thrown away, but must not trap.
    divisor = bottom.low_word().extreme("max", 1).at_width(WORD)
    most = max(top.high, -top.low)
    whole = Whole(code, builder.sdiv(top.at_width(WORD), divisor), -most, most)
    rest = Whole(code, builder.srem(top.at_width(WORD), divisor), -bottom.high, bottom.high)
    return whole - (rest < 0)


def _remainder(top: Whole, bottom: Whole) -> Whole:
    return (top - _floor(top, bottom) * bottom).taken_as(0, bottom.high)


def _quotient(top: Whole, bottom: Whole) -> Whole:
    """Half to even."""
    if bottom.low == bottom.high:
        # The two are worked out side by side, which matters where the next row waits for this.
        up, down = (_floor(top + half, bottom) for half in (bottom.low // 2, (bottom.low - 1) // 2))
        return up if bottom.low % 2 else up.parity().pick(down, up)
    whole = _floor(top, bottom)
    rest = (top - whole * bottom).taken_as(0, bottom.high)
    return whole + (rest * 2 + whole.parity() > bottom)


def _estimate(
    code: Instructions, node: Rounded, a: Whole, b: Whole, ratio: Fraction
) -> tuple[Any, Any]:
    """The units as a double, and how far off that may be."""
    builder = code.builder
    x = builder.fdiv(builder.fmul(a.real(), REAL(float(ratio))), b.real())
    if node.kind in ("quotient", "sqrt"):
        estimate = code.intrinsic("sqrt", x) if node.kind == "sqrt" else x
        return estimate, builder.fmul(code.intrinsic("fabs", estimate), REAL(_ERROR))
    one = REAL(10.0**node.places)
    found = code.intrinsic(node.kind, x)
    estimate = builder.fmul(found, one)
    size = builder.fadd(code.intrinsic("fabs", x if node.kind == "exp" else found), REAL(2.0))
    scale = estimate if node.kind == "exp" else one
    return estimate, builder.fmul(builder.fmul(size, REAL(_ERROR)), scale)


def _nearest(code: Instructions, estimate: Any, error: Any) -> tuple[Whole, Whole]:
    """The nearest whole number, or `_LARGEST`; and whether the truth has the same one."""
    builder, largest = code.builder, REAL(float(_LARGEST))
    is_small = builder.fcmp_ordered("<", code.intrinsic("fabs", estimate), largest)
    moved = builder.fadd(estimate, code.intrinsic("copysign", REAL(0.5), estimate))
    units = builder.fptosi(builder.select(is_small, moved, largest), ir.IntType(WORD))
    whole = Whole(code, units, -_LARGEST, _LARGEST)
    off = builder.fadd(code.intrinsic("fabs", builder.fsub(estimate, whole.real())), error)
    return whole, code.truth(builder.and_(is_small, builder.fcmp_ordered("<", off, REAL(0.499999))))


def _corrected(
    code: Instructions, node: Rounded, top: Whole, bottom: Whole, whole: Whole, estimate: Any
) -> tuple[Whole, Whole]:
    """As `_nearest`. The root of v is w + (v - w * w) / (its root + w), for any w."""
    builder, is_root = code.builder, node.kind == "sqrt"
    rest, below = top - (whole * whole if is_root else whole) * bottom, bottom.real()
    if is_root:
        below = builder.fmul(below, builder.fadd(estimate, whole.real()))
    change = builder.fdiv(rest.real(), below)
    error = builder.fmul(code.intrinsic("fabs", change), REAL(4 * _ERROR))
    step, is_sure = _nearest(code, change, error)
    return whole + step, is_sure
