"""Filling a tile for a theory with an anchor, in which each lane is a whole record.

A channel then holds the cell at one place of each record. Places that are near each other are
fetched together, 16 bytes of a record at a time, and these rows are then turned into columns:

    record 0   A C G T ...           place 0   A G T ...
    record 1   G G T A ...     ->    place 1   C G T ...
    record 2   T T C A ...           place 2   G T C ...
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rulelang.engines.native.channels import Channel
from rulelang.engines.native.copies import Slots, recoded
from rulelang.engines.native.function import Function
from rulelang.engines.native.plan import STEP, Plan
from rulelang.engines.native.scratch import ScratchLayout

_ROW = 16

# Stores `cells` cells of each record, from `%place` on. The places up to `%needed` are blank if the
# record lacks them; the rest may hold anything.
_FETCH = """
define internal void @{name}(ptr %offsets, i64 %first, i64 %stop, i64 %all, ptr %array, ptr %table,
                             i64 %place, i64 %needed, ptr %target) nounwind {{
entry:
  %edge = getelementptr i64, ptr %offsets, i64 %all
  %total = load i64, ptr %edge
  %safe = sub i64 %total, {cells}
  br label %record
record:
  %r = phi i64 [%first, %entry], [%r1, %next]
  %r1 = add i64 %r, 1
  %cell = getelementptr i64, ptr %offsets, i64 %r
  %offset = load i64, ptr %cell
  %cell1 = getelementptr i64, ptr %cell, i64 1
  %end = load i64, ptr %cell1
  %start = add i64 %offset, %place
  %reach = add i64 %offset, %needed
  %source = getelementptr i{index}, ptr %array, i64 %start
  %lane = sub i64 %r, %first
  %row = getelementptr <{cells} x i{bits}>, ptr %target, i64 %lane
  %long = icmp slt i64 %reach, %end
  br i1 %long, label %check, label %short
check:
  %roomy = icmp sle i64 %start, %safe
  br i1 %roomy, label %whole, label %short
whole:
{move}
  br label %next
short:
  store <{cells} x i{bits}> splat (i{bits} {blank}), ptr %row, align 1
  %left = sub i64 %end, %start
  %some = call i64 @llvm.smax.i64(i64 %left, i64 0)
  %bytes = call i64 @llvm.smin.i64(i64 %some, i64 {cells})
  call void @llvm.memmove.p0.p0.i64(ptr %row, ptr %source, i64 %bytes, i1 0)
  br label %next
next:
  %more = icmp slt i64 %r1, %stop
  br i1 %more, label %record, label %exit
exit:
  ret void
}}
"""

# `%starts` has the byte of the scratch at which each of the 16 columns goes, or 0 if it is unused.
_TURN = """
define internal void @turn(ptr %scratch, ptr %rows, i64 %count, ptr %starts) nounwind {{
entry:
  %unused = alloca <64 x i8>
  br label %step
step:
  %at = phi i64 [0, %entry], [%next, %step]
{body}
  %next = add i64 %at, 64
  %more = icmp slt i64 %next, %count
  br i1 %more, label %step, label %exit
exit:
  ret void
}}
"""


def fill(plan: Plan, layout: ScratchLayout, slots: Slots, helpers: dict[str, str]) -> list[str]:
    """The stream is one record, with a position for each of the batch's, and `%total` in all."""
    calls = [
        slots.load("%real", slots.offsets) + "  %full = add i64 %origin, %limit\n"
        "  %stop = call i64 @llvm.smin.i64(i64 %full, i64 %total)\n"
        "  %last = sub i64 %total, 1\n"
        "  %from = call i64 @llvm.smin.i64(i64 %origin, i64 %last)\n"
        f"  %rows = getelementptr i8, ptr %scratch, i64 {layout.spare}"
    ]
    for n, near in enumerate(_neighbours(plan.channels, slots)):
        first, whole = near[0], near[0].whole
        assert whole
        bits, index = plan.buffers[first.name].bits, slots.bits[whole.name]
        text = f"  %tile{n} = getelementptr i8, ptr %scratch, i64 {layout.starts[first.name]}\n"
        if first.place < 0:
            blank = f"ptr %tile{n}, i8 {whole.blank}, i64 %bytes{n}, i1 0"
            text += f"  %bytes{n} = mul i64 %limit, {bits // 8}\n"
            calls.append(f"{text}  call void @llvm.memset.p0.i64({blank})")
            continue
        cells = _ROW if len(near) > 1 else 1
        name = f"fetch.{cells}.{bits}.{whole.blank}.{index * whole.is_recoded}"
        helpers[name] = _fetch(name, cells, bits, index, whole)
        text += slots.load(f"%array{n}", slots.arrays[whole.name])
        text += slots.load(f"%table{n}", slots.tables.get(whole.name, 0))
        text += (
            f"  call void @{name}(ptr %real, i64 %from, i64 %stop, i64 %total, ptr %array{n},"
            f" ptr %table{n}, i64 {first.place}, i64 {near[-1].place},"
            f" ptr {'%rows' if cells > 1 else f'%tile{n}'})"
        )
        if cells > 1:
            starts = {each.place - first.place: layout.starts[each.name] for each in near}
            listed = ", ".join(f"i64 {starts.get(column, 0)}" for column in range(_ROW))
            helpers[f"starts{n}"] = f"@starts{n} = private constant [{_ROW} x i64] [{listed}]\n"
            helpers["turn"] = helpers.get("turn") or _TURN.format(body=_turn())
            text += f"\n  call void @turn(ptr %scratch, ptr %rows, i64 %limit, ptr @starts{n})"
        calls.append(text)
    return calls


def _neighbours(channels: Sequence[Channel], slots: Slots) -> Iterator[list[Channel]]:
    """The channels in groups that one row covers. Only bytes that need no recoding share a row."""
    for source in slots.sources:
        span = _ROW if slots.bits[source.name] == 8 and not source.is_recoded else 1
        near: list[Channel] = []
        for each in sorted((c for c in channels if c.whole is source), key=lambda c: c.place):
            if near and (near[0].place < 0 or each.place - near[0].place >= span):
                yield near
                near = []
            near.append(each)
        yield near


def _fetch(name: str, cells: int, bits: int, index: int, whole: Channel) -> str:
    code = Function({})
    if whole.is_recoded:
        code.do(f"store i{bits} {recoded(code, '%source', index, '%table', bits)}, ptr %row")
    else:
        row = code(f"load <{cells} x i{bits}>, ptr %source, align 1")
        code.do(f"store <{cells} x i{bits}> {row}, ptr %row, align 1")
    return _FETCH.format(
        name=name, cells=cells, bits=bits, index=index, blank=whole.blank, move=code
    )


def _turn() -> Function:
    """64 rows as four squares side by side. Interleaving a square's halves four times turns it."""
    code, kind = Function({}), f"<{STEP} x i8>"
    base = code(f"getelementptr <{_ROW} x i8>, ptr %rows, i64 %at")

    def picked(a: str, b: str, size: int, order: Sequence[int]) -> str:
        return code.shuffled(f"<{size} x i8>", a, b, order)

    vectors = []
    for row in range(_ROW):
        cells = (
            code(f"getelementptr <16 x i8>, ptr {base}, i64 {row + n}") for n in (0, 16, 32, 48)
        )
        a, b, c, d = (code(f"load <16 x i8>, ptr {each}") for each in cells)
        halves = picked(a, b, 16, range(32)), picked(c, d, 16, range(32))
        vectors.append(picked(*halves, 32, range(STEP)))
    orders = [
        [n // 16 * 16 + half + n % 16 // 2 + n % 2 * STEP for n in range(STEP)] for half in (0, 8)
    ]
    for _ in range(4):
        pairs = zip(vectors[:8], vectors[8:], strict=True)
        vectors = [picked(a, b, STEP, order) for a, b in pairs for order in orders]
    here = code("getelementptr i8, ptr %scratch, i64 %at")
    for column, vector in enumerate(vectors):
        start = code(f"load i64, ptr {code(f'getelementptr i64, ptr %starts, i64 {column}')}")
        target = code(f"getelementptr i8, ptr {here}, i64 {start}")
        chosen = code(f"select i1 {code(f'icmp eq i64 {start}, 0')}, ptr %unused, ptr {target}")
        code.do(f"store {kind} {vector}, ptr {chosen}, align 1")
    return code
