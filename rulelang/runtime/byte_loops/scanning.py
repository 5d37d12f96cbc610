"""Where the line feeds or delimiters are, with no branch for each."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from rulelang.runtime import byte_loops

_WORD = 64
_SAVING = 0.15
"""In nanoseconds for each byte."""

# A word's marks become bits. Their places are written `{burst}` at a time, however few are left:
# the next word's go over the spare ones. With no output, they are only counted.
_LOOP = """
declare i64 @llvm.cttz.i64(i64, i1)
declare i64 @llvm.ctpop.i64(i64)

define void @places(ptr noalias %data, i64 %size, i8 %byte, ptr noalias %output, ptr %total) {{
entry:
  %counting = icmp eq ptr %output, null
  %one = insertelement <64 x i8> poison, i8 %byte, i64 0
  %sought = shufflevector <64 x i8> %one, <64 x i8> poison, <64 x i32> zeroinitializer
  br label %word
word:
  %at = phi i64 [0, %entry], [%next, %written]
  %before = phi i64 [0, %entry], [%found, %written]
  %from = getelementptr i8, ptr %data, i64 %at
  %bytes = load <64 x i8>, ptr %from, align 1
  %set = icmp eq <64 x i8> %bytes, %sought
  %bits = bitcast <64 x i1> %set to i64
  %count = call i64 @llvm.ctpop.i64(i64 %bits)
  %found = add i64 %before, %count
  %first = getelementptr i64, ptr %output, i64 %before
  br i1 %counting, label %written, label %write
write:
  %left0 = phi i64 [%bits, %word], [%left{burst}, %write]
  %to0 = phi ptr [%first, %word], [%to{burst}, %write]
{steps}
  %some = icmp ne i64 %left{burst}, 0
  br i1 %some, label %write, label %written
written:
  %next = add i64 %at, 64
  %more = icmp ult i64 %next, %size
  br i1 %more, label %word, label %done
done:
  store i64 %found, ptr %total
  ret void
}}"""

_STEP = """\
  %lowest{n} = call i64 @llvm.cttz.i64(i64 %left{n}, i1 false)
  %place{n} = add i64 %at, %lowest{n}
  store i64 %place{n}, ptr %to{n}
  %to{m} = getelementptr i64, ptr %to{n}, i64 1
  %less{n} = sub i64 %left{n}, 1
  %left{m} = and i64 %left{n}, %less{n}"""
_BURST = 6


def places(data: NDArray[np.uint8], byte: int) -> NDArray[np.int64]:
    """What `np.flatnonzero(data == byte)` gives."""
    size = len(data) // _WORD * _WORD
    if not size or not byte_loops.pays(places, size * _SAVING):
        return np.flatnonzero(data == byte)
    data, count = np.ascontiguousarray(data), ctypes.c_int64()
    scan = partial(_compiled(), data.ctypes.data, size, byte)
    scan(None, ctypes.addressof(count))
    rest = size + np.flatnonzero(data[size:] == byte)
    output = np.empty(count.value + len(rest) + _BURST, np.int64)
    scan(output.ctypes.data, ctypes.addressof(count))
    output[count.value : -_BURST] = rest
    return output[:-_BURST]


@cache
def _compiled() -> Callable[..., None]:
    from rulelang.runtime.llvm import compiled

    steps = "\n".join(_STEP.format(n=n, m=n + 1) for n in range(_BURST))
    text = _LOOP.format(steps=steps, burst=_BURST)
    pointer = ctypes.c_void_p
    return compiled(text, "places", [pointer, ctypes.c_int64, ctypes.c_uint8, pointer, pointer])
