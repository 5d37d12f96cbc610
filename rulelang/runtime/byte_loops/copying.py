"""The loop that joins fields into rows, compiled for one sequence of kinds of field.

The loop's `arguments` are whole numbers and addresses, the following for each field in turn:

    a length n   the address of n bytes, the same in every row
    "cells"      data, its size, starts, lengths
    "words8"     the same, then codes (uint8); "words64" has int64 codes
    "letter"     a byte for each code, and the codes (uint8)
    "grid"       data and width; the byte 0xFF is dropped
    "count"      int64 numbers, to be written in decimal

A short text is copied as one block of `SLACK` bytes, which the next field then writes over. So
the output has that much room to spare.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.runtime import byte_loops

SLACK = 64
_SAVING = 300
"""In nanoseconds for each piece that Python would join."""

_PARAMETERS = {
    "cells": ["ptr", "i64", "ptr", "ptr"],
    "words8": ["ptr", "i64", "ptr", "ptr", "ptr"],
    "words64": ["ptr", "i64", "ptr", "ptr", "ptr"],
    "letter": ["ptr", "ptr"],
    "grid": ["ptr", "i64"],
    "count": ["ptr"],
}

_WORDS = """
define internal ptr @words{bits}(ptr %out, i64 %row, ptr %data, i64 %size, ptr %starts,
                                 ptr %lengths, ptr %codes) alwaysinline {{
  %at = getelementptr i{bits}, ptr %codes, i64 %row
  %narrow = load i{bits}, ptr %at
  %cell = {widen} i{bits} %narrow to i64
  %end = call ptr @cells(ptr %out, i64 %cell, ptr %data, i64 %size, ptr %starts, ptr %lengths)
  ret ptr %end
}}"""

# Each function writes one row's field at `out`, and returns where it ends.
_FIELDS = f"""
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define internal ptr @text(ptr %out, ptr %from, i64 %length) alwaysinline {{
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %from, i64 %length, i1 false)
  %end = getelementptr i8, ptr %out, i64 %length
  ret ptr %end
}}

define internal ptr @cells(ptr %out, i64 %cell, ptr %data, i64 %size, ptr %starts,
                           ptr %lengths) alwaysinline {{
  %start.at = getelementptr i64, ptr %starts, i64 %cell
  %start = load i64, ptr %start.at
  %length.at = getelementptr i64, ptr %lengths, i64 %cell
  %length = load i64, ptr %length.at
  %from = getelementptr i8, ptr %data, i64 %start
  %left = sub i64 %size, %start
  %short = icmp ule i64 %length, {SLACK}
  %inside = icmp sge i64 %left, {SLACK}
  %quick = and i1 %short, %inside
  br i1 %quick, label %block, label %exact
block:
  %bytes = load <{SLACK} x i8>, ptr %from, align 1
  store <{SLACK} x i8> %bytes, ptr %out, align 1
  %next = getelementptr i8, ptr %out, i64 %length
  ret ptr %next
exact:
  %end = call ptr @text(ptr %out, ptr %from, i64 %length)
  ret ptr %end
}}
{_WORDS.format(bits=8, widen="zext")}
{_WORDS.format(bits=64, widen="bitcast")}

define internal ptr @letter(ptr %out, i64 %row, ptr %letters, ptr %codes) alwaysinline {{
  %at = getelementptr i8, ptr %codes, i64 %row
  %narrow = load i8, ptr %at
  %code = zext i8 %narrow to i64
  %from = getelementptr i8, ptr %letters, i64 %code
  %end = call ptr @text(ptr %out, ptr %from, i64 1)
  ret ptr %end
}}

define internal ptr @grid(ptr %out, i64 %row, ptr %data, i64 %width) alwaysinline {{
entry:
  %first = mul i64 %row, %width
  %stop = add i64 %first, %width
  br label %copy
copy:
  %index = phi i64 [%first, %entry], [%following, %copy]
  %to = phi ptr [%out, %entry], [%end, %copy]
  %from = getelementptr i8, ptr %data, i64 %index
  %byte = load i8, ptr %from
  store i8 %byte, ptr %to
  %kept = icmp ne i8 %byte, -1
  %step = zext i1 %kept to i64
  %end = getelementptr i8, ptr %to, i64 %step
  %following = add i64 %index, 1
  %more = icmp ult i64 %following, %stop
  br i1 %more, label %copy, label %done
done:
  ret ptr %end
}}

define internal ptr @count(ptr %out, i64 %row, ptr %numbers) alwaysinline {{
entry:
  %at = getelementptr i64, ptr %numbers, i64 %row
  %number = load i64, ptr %at
  br label %measure
measure:
  %power = phi i64 [10, %entry], [%higher, %measure]
  %last = phi ptr [%out, %entry], [%end, %measure]
  %higher = mul i64 %power, 10
  %end = getelementptr i8, ptr %last, i64 1
  %longer = icmp uge i64 %number, %power
  br i1 %longer, label %measure, label %write
write:
  %rest = phi i64 [%number, %measure], [%tens, %write]
  %to = phi ptr [%last, %measure], [%before, %write]
  %tens = udiv i64 %rest, 10
  %units = urem i64 %rest, 10
  %narrow = trunc i64 %units to i8
  %digit = or i8 %narrow, 48
  store i8 %digit, ptr %to
  %before = getelementptr i8, ptr %to, i64 -1
  %more = icmp ne i64 %tens, 0
  br i1 %more, label %write, label %done
done:
  ret ptr %end
}}"""

_LOOP = """
define void @join(i64 %rows, ptr noalias %output, ptr noalias %ends, ptr noalias %arguments) {{
entry:
  {loads}
  %base = ptrtoint ptr %output to i64
  br label %loop
loop:
  %row = phi i64 [0, %entry], [%next, %loop]
  %out0 = phi ptr [%output, %entry], [%out{fields}, %loop]
  {calls}
  %address = ptrtoint ptr %out{fields} to i64
  %end = sub i64 %address, %base
  %next = add i64 %row, 1
  %slot = getelementptr i64, ptr %ends, i64 %next
  store i64 %end, ptr %slot
  %more = icmp ult i64 %next, %rows
  br i1 %more, label %loop, label %done
done:
  ret void
}}"""


def pays(rows: int, kinds: tuple[str | int, ...]) -> bool:
    return byte_loops.pays(kinds, rows * len(kinds) * _SAVING)


def cells(data: NDArray[np.uint8], starts: Any, lengths: Any) -> tuple[int, list[Any]]:
    """The bytes in some cells, and their arguments. The loop itself checks nothing."""
    starts, lengths = (np.ascontiguousarray(each, np.int64) for each in (starts, lengths))
    assert min(starts.min(), lengths.min()) >= 0 and (starts + lengths).max() <= len(data)
    return int(lengths.sum()), [np.ascontiguousarray(data), len(data), starts, lengths]


def join(
    rows: int, kinds: tuple[str | int, ...], most: int, arguments: Sequence[Any]
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The text of one or more rows, which has at `most` so many bytes, and their offsets."""
    words = np.array([a if isinstance(a, int) else a.ctypes.data for a in arguments], np.uint64)
    output, offsets = np.empty(most + SLACK, np.uint8), np.empty(rows + 1, np.int64)
    offsets[0] = 0
    _compiled(kinds)(rows, output.ctypes.data, offsets.ctypes.data, words.ctypes.data)
    return output[: offsets[-1]], offsets


@cache
def _compiled(kinds: tuple[str | int, ...]) -> Callable[[int, int, int, int], None]:
    """`join(rows, output, offsets, arguments)`. It runs without the GIL."""
    from rulelang.runtime.llvm import compiled

    loads, calls = list[str](), []
    for number, kind in enumerate(kinds):
        given = []
        for type in _PARAMETERS[kind] if isinstance(kind, str) else ["ptr"]:
            name = f"%argument{len(loads)}"
            loads.append(
                f"{name}.at = getelementptr i64, ptr %arguments, i64 {len(loads)}\n"
                f"{name} = load {type}, ptr {name}.at"
            )
            given.append(f"{type} {name}")
        function, given = (
            ("text", [*given, f"i64 {kind}"])
            if isinstance(kind, int)
            else (kind, ["i64 %row", *given])
        )
        calls.append(
            f"%out{number + 1} = call ptr @{function}(ptr %out{number}, {', '.join(given)})"
        )
    loop = _LOOP.format(loads="\n".join(loads), calls="\n".join(calls), fields=len(kinds))
    return compiled(_FIELDS + loop, "join", [ctypes.c_int64, *[ctypes.c_void_p] * 3], "inline")
