"""Short decimals that are plainly written, straight to whole counts of an input's last place.

The 16 bytes that end a cell are one vector. From the decimal mark leftwards each lane takes the
byte before its own, which closes the gap, and lanes left of the first digit are made zero:

    17.51.521.07-3.25    the cells, end to end
     0000000000000325    the last one's digits, of which 2 are places
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rulelang.program.limits import INPUT_DIGITS

EMPTY, PLAIN, ROUNDED, OTHER = range(4)
"""The kinds of cell. An empty one counts 0, as does any other, which has not been read."""
LONGEST = 16

_LOOP = """
declare i32 @llvm.ctlz.i32(i32, i1)

@powers = private constant [{powers} x i64] [{tens}]
; From 16 - n on, this is a vector whose first n lanes are set.
@edge = private constant [32 x i8] [{edge}]

define internal <16 x i1> @leftmost(i64 %n) alwaysinline {{
  %from = sub i64 16, %n
  %at = getelementptr i8, ptr @edge, i64 %from
  %bytes = load <16 x i8>, ptr %at, align 1
  %lanes = icmp slt <16 x i8> %bytes, zeroinitializer
  ret <16 x i1> %lanes
}}

define internal i64 @power(i64 %n) alwaysinline {{
  %at = getelementptr i64, ptr @powers, i64 %n
  %power = load i64, ptr %at
  ret i64 %power
}}

define void @read(ptr noalias %data, ptr noalias %offsets, i64 %cells, i64 %places, i8 %mark,
                  ptr noalias %units, ptr noalias %kinds) {{
entry:
  %mark1 = insertelement <16 x i8> poison, i8 %mark, i64 0
  %marks = shufflevector <16 x i8> %mark1, <16 x i8> poison, <16 x i32> zeroinitializer
  br label %cell
cell:
  %row = phi i64 [0, %entry], [%next, %done]
  %next = add i64 %row, 1
  %start.at = getelementptr i64, ptr %offsets, i64 %row
  %start = load i64, ptr %start.at
  %end.at = getelementptr i64, ptr %offsets, i64 %next
  %end = load i64, ptr %end.at
  %length = sub i64 %end, %start
  %less = sub i64 %length, 1
  %fits = icmp ult i64 %less, 16
  %empty = icmp eq i64 %length, 0
  %unread = select i1 %empty, i8 {empty}, i8 {other}
  br i1 %fits, label %short, label %done
short:
  %first.at = getelementptr i8, ptr %data, i64 %start
  %first = load i8, ptr %first.at
  %negative = icmp eq i8 %first, 45
  %sign = zext i1 %negative to i64
  %past = getelementptr i8, ptr %data, i64 %end
  %own.at = getelementptr i8, ptr %past, i64 -16
  %own = load <16 x i8>, ptr %own.at, align 1
  %before.at = getelementptr i8, ptr %past, i64 -17
  %before = load <16 x i8>, ptr %before.at, align 1

  ; The last mark of the 16 bytes is the cell's if it is near enough to the end.
  %marked = icmp eq <16 x i8> %own, %marks
  %bits = bitcast <16 x i1> %marked to i16
  %wide = zext i16 %bits to i32
  %top = shl i32 %wide, 16
  %stopped = or i32 %top, 32768
  %zeros = call i32 @llvm.ctlz.i32(i32 %stopped, i1 true)
  %after = zext i32 %zeros to i64
  %pointed = icmp ult i64 %after, %length
  %point = zext i1 %pointed to i64
  %written = mul i64 %after, %point
  %upto = sub i64 16, %after
  %moving = mul i64 %upto, %point
  %moved = call <16 x i1> @leftmost(i64 %moving)
  %closed = select <16 x i1> %moved, <16 x i8> %before, <16 x i8> %own

  %unsigned = sub i64 %length, %sign
  %digits = sub i64 %unsigned, %point
  %others = sub i64 16, %digits
  %outside = call <16 x i1> @leftmost(i64 %others)
  %values = sub <16 x i8> %closed, splat (i8 48)
  %d16 = select <16 x i1> %outside, <16 x i8> zeroinitializer, <16 x i8> %values
  %strange = icmp ugt <16 x i8> %d16, splat (i8 9)
  %strangers = bitcast <16 x i1> %strange to i16
  %clean = icmp eq i16 %strangers, 0
  %some = icmp sgt i64 %digits, 0
  %lacking = sub i64 %places, %written
  %needed = add i64 %digits, %lacking
  %small = icmp slt i64 %needed, {most}
  %number = and i1 %clean, %some
  %plain = and i1 %number, %small
  br i1 %plain, label %join, label %done
join:
{joins}
  %high = extractelement <2 x i64> %d2, i64 0
  %low = extractelement <2 x i64> %d2, i64 1
  %raised = mul i64 %high, 100000000
  %whole = add i64 %raised, %low
  %exact = icmp sge i64 %lacking, 0
  br i1 %exact, label %extend, label %round
extend:
  %factor = call i64 @power(i64 %lacking)
  %extended = mul i64 %whole, %factor
  br label %signed
round: ; half to even
  %spare = sub i64 0, %lacking
  %divisor = call i64 @power(i64 %spare)
  %floor = udiv i64 %whole, %divisor
  %rest = urem i64 %whole, %divisor
  %twice = shl i64 %rest, 1
  %odd = and i64 %floor, 1
  %leaning = or i64 %twice, %odd
  %up = icmp ugt i64 %leaning, %divisor
  %carry = zext i1 %up to i64
  %rounded = add i64 %floor, %carry
  br label %signed
signed:
  %size = phi i64 [%extended, %extend], [%rounded, %round]
  %read = phi i8 [{plain}, %extend], [{rounded}, %round]
  %flip = sub i64 0, %sign
  %flipped = xor i64 %size, %flip
  %result = add i64 %flipped, %sign
  br label %done
done:
  %unit = phi i64 [0, %cell], [0, %short], [%result, %signed]
  %kind = phi i8 [%unread, %cell], [{other}, %short], [%read, %signed]
  %unit.at = getelementptr i64, ptr %units, i64 %row
  store i64 %unit, ptr %unit.at
  %kind.at = getelementptr i8, ptr %kinds, i64 %row
  store i8 %kind, ptr %kind.at
  %more = icmp ult i64 %next, %cells
  br i1 %more, label %cell, label %exit
exit:
  ret void
}}"""

# Makes one number of each two neighbours. The earlier is the lower half, as on x86 and ARM.
_JOIN = """\
  %pairs{n} = bitcast <{twice} x i{bits}> %d{twice} to <{n} x i{wide}>
  %earlier{n} = and <{n} x i{wide}> %pairs{n}, splat (i{wide} {mask})
  %later{n} = lshr <{n} x i{wide}> %pairs{n}, splat (i{wide} {bits})
  %raised{n} = mul <{n} x i{wide}> %earlier{n}, splat (i{wide} {factor})
  %d{n} = add <{n} x i{wide}> %raised{n}, %later{n}"""


def read(
    data: NDArray[np.uint8], offsets: NDArray[np.int64], places: int, mark: str
) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The count and the kind of each of one or more cells, which fill `data`."""
    padded = np.concatenate([np.zeros(LONGEST + 1, np.uint8), data])
    offsets, cells = np.ascontiguousarray(offsets, np.int64), len(offsets) - 1
    assert cells and offsets[0] == 0 and offsets[-1] == len(data) and 0 <= places <= INPUT_DIGITS
    units, kinds = np.empty(cells, np.int64), np.empty(cells, np.uint8)
    given = padded[LONGEST:].ctypes.data + 1, offsets.ctypes.data, cells, places, ord(mark)
    _compiled()(*given, units.ctypes.data, kinds.ctypes.data)
    return units, kinds


@cache
def _compiled() -> Callable[..., None]:
    from rulelang.runtime.llvm import compiled

    joins = [
        _JOIN.format(n=n, twice=2 * n, bits=bits, wide=2 * bits, mask=2**bits - 1, factor=factor)
        for n, bits, factor in ((8, 8, 10), (4, 16, 100), (2, 32, 10_000))
    ]
    text = _LOOP.format(
        powers=INPUT_DIGITS + 1,
        tens=", ".join(f"i64 {10**n}" for n in range(INPUT_DIGITS + 1)),
        edge=", ".join(["i8 -1"] * LONGEST + ["i8 0"] * LONGEST),
        joins="\n".join(joins),
        most=INPUT_DIGITS,
        empty=EMPTY,
        plain=PLAIN,
        rounded=ROUNDED,
        other=OTHER,
    )
    address, number = ctypes.c_void_p, ctypes.c_int64
    parameters = [address, address, number, number, ctypes.c_uint8, address, address]
    return compiled(text, "read", parameters, "inline")
