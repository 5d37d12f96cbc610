"""Where the line feeds or delimiters are, with no branch for each."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rulelang.runtime import byte_loops

_WORD = 64
_SAVING = 0.15
"""In nanoseconds for each byte."""

# A word's marks become bits. Their places are written `{burst}` at a time, however few are left:
# the next word's go over the spare ones.
_LOOP = """
declare i64 @llvm.cttz.i64(i64, i1)
declare i64 @llvm.ctpop.i64(i64)

define void @places(ptr noalias %marks, i64 %size, ptr noalias %output) {{
entry:
  br label %word
word:
  %at = phi i64 [0, %entry], [%next, %written]
  %first = phi ptr [%output, %entry], [%last, %written]
  %from = getelementptr i8, ptr %marks, i64 %at
  %bytes = load <64 x i8>, ptr %from, align 1
  %set = icmp ne <64 x i8> %bytes, zeroinitializer
  %bits = bitcast <64 x i1> %set to i64
  %count = call i64 @llvm.ctpop.i64(i64 %bits)
  %last = getelementptr i64, ptr %first, i64 %count
  br label %write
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


def places(marks: NDArray[np.bool_]) -> NDArray[np.int64]:
    """What `np.flatnonzero` gives."""
    size = len(marks) // _WORD * _WORD
    if not size or not byte_loops.pays(places, size * _SAVING):
        return np.flatnonzero(marks)
    marks = np.ascontiguousarray(marks)
    count, rest = np.count_nonzero(marks), size + np.flatnonzero(marks[size:])
    output = np.empty(count + _BURST, np.int64)
    _compiled()(marks.ctypes.data, size, output.ctypes.data)
    output[count - len(rest) : count] = rest
    return output[:count]


@cache
def _compiled() -> Callable[[int, int, int], None]:
    from rulelang.runtime.llvm import compiled

    steps = "\n".join(_STEP.format(n=n, m=n + 1) for n in range(_BURST))
    text = _LOOP.format(steps=steps, burst=_BURST)
    return compiled(text, "places", [ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p])
