"""The kernel's outer loop: copy a tile in, run the stages, copy the results out, move on.

`plan.py` describes the stream of records and gaps. Record r starts in it at
`offsets[r] + r * gap`, so a tile is known by its `%origin` there and the first record in it.
"""

from __future__ import annotations

from collections.abc import Mapping

from rulelang.engines.native.plan import STEP, Plan

# `%arrays` holds the address of each channel, then of each output.
_RUN = """
define void @run(ptr %scratch, ptr %offsets, i64 %first, i64 %stop, ptr %arrays) nounwind {{
entry:
  %begin = call i64 @start(ptr %offsets, i64 %first)
  %end = call i64 @start(ptr %offsets, i64 %stop)
  br label %tile
tile:
  %origin = phi i64 [%begin, %entry], [%onward, %more]
  %record = phi i64 [%first, %entry], [%unfinished, %more]
  %settled = call i64 @extent(ptr %offsets, i64 %record, i64 %stop, i64 %origin, i64 %end)
  %left = sub i64 %end, %origin
  %final = icmp eq i64 %settled, %left
  %beyond = select i1 %final, i64 {tail}, i64 {halo}
  %needed = add i64 %settled, %beyond
  %over = add i64 %needed, {step_less_one}
  %count = and i64 %over, -{step}
  %filled = select i1 {bounded}, i64 %count, i64 %settled
  call void @fill(ptr %scratch, ptr %offsets, i64 %record, i64 %stop, i64 %origin, i64 %filled,
                  ptr %arrays, i64 %count)
{stages}
  call void @drain(ptr %scratch, ptr %offsets, i64 %record, i64 %stop, i64 %origin, i64 %settled,
                   ptr %arrays, i64 %count)
  br i1 %final, label %exit, label %more
more:
  %onward = add i64 %origin, %settled
  %unfinished = call i64 @reached(ptr %offsets, i64 %record, i64 %stop, i64 %onward)
  call void @slide(ptr %scratch)
  br label %tile
exit:
  ret void
}}

define internal i64 @start(ptr %offsets, i64 %record) nounwind {{
  %cell = getelementptr i64, ptr %offsets, i64 %record
  %offset = load i64, ptr %cell
  %gaps = mul i64 %record, {gap}
  %start = add i64 %offset, %gaps
  ret i64 %start
}}

; The last record, or %stop, that starts at or before a place in the stream.
define internal i64 @reached(ptr %offsets, i64 %from, i64 %stop, i64 %place) nounwind {{
entry:
  br label %try
try:
  %record = phi i64 [%from, %entry], [%next, %look]
  %all = icmp eq i64 %record, %stop
  br i1 %all, label %exit, label %look
look:
  %next = add i64 %record, 1
  %cell = getelementptr i64, ptr %offsets, i64 %next
  %offset = load i64, ptr %cell
  %gaps = mul i64 %next, {gap}
  %start = add i64 %offset, %gaps
  %passed = icmp sgt i64 %start, %place
  br i1 %passed, label %exit, label %try
exit:
  ret i64 %record
}}

; How many positions the tile at %origin settles.
define internal i64 @extent(ptr %offsets, i64 %record, i64 %stop, i64 %origin, i64 %end) nounwind {{
  %full = add i64 %origin, {room}
{cut}
  %extent = sub i64 %cut, %origin
  ret i64 %extent
}}
"""

DECLARATIONS = (
    "declare i64 @llvm.smin.i64(i64, i64)",
    "declare i64 @llvm.smax.i64(i64, i64)",
    "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)",
    "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)",
)

_CUT_ANYWHERE = "  %cut = call i64 @llvm.smin.i64(i64 %full, i64 %end)"
_CUT_AT_A_RECORD = """\
  %outside = call i64 @reached(ptr %offsets, i64 %record, i64 %stop, i64 %full)
  %cut = call i64 @start(ptr %offsets, i64 %outside)"""

# Copies the records in a tile's first `%limit` positions between it and an array. It goes by whole
# vectors, which may overrun a record: what follows is written later, or was padding and is made so
# again. Only near the array's end must it go one position at a time.
_COPY = """
define internal void @{name}(ptr %tile, ptr %offsets, i64 %first, i64 %stop, i64 %origin,
                             i64 %limit, ptr %array) nounwind {{
entry:
  %edge = getelementptr i64, ptr %offsets, i64 %stop
  %total = load i64, ptr %edge
  %safe = sub i64 %total, {lanes}
  br label %record
record:
  %r = phi i64 [%first, %entry], [%r1, %next]
  %cell = getelementptr i64, ptr %offsets, i64 %r
  %offset = load i64, ptr %cell
  %gaps = mul i64 %r, {gap}
  %shift = sub i64 %gaps, %origin
  %start = add i64 %offset, %shift
  %past = icmp sge i64 %start, %limit
  %all = icmp eq i64 %r, %stop
  %done = or i1 %past, %all
  br i1 %done, label %exit, label %piece
piece:
  %r1 = add i64 %r, 1
  %cell1 = getelementptr i64, ptr %cell, i64 1
  %offset1 = load i64, ptr %cell1
  %end = add i64 %offset1, %shift
  %from = call i64 @llvm.smax.i64(i64 %start, i64 0)
  %to = call i64 @llvm.smin.i64(i64 %end, i64 %limit)
  %unshift = sub i64 0, %shift
  %outer = getelementptr {cell}, ptr %array, i64 %unshift
  %empty = icmp sge i64 %from, %to
  br i1 %empty, label %next, label %choose
choose:
  %reach = sub i64 %to, %shift
  %roomy = icmp sle i64 %reach, %safe
  br i1 %roomy, label %wide, label %narrow
{loops}
copied:
{close}
  br label %next
next:
  br label %record
exit:
  ret void
}}
"""

_COPY_LOOP = """\
{loop}:
  %{loop}.at = phi i64 [%from, %choose], [%{loop}.on, %{loop}]
  %{loop}.source = getelementptr {cell}, ptr {source}, i64 %{loop}.at
  %{loop}.target = getelementptr {cell}, ptr {target}, i64 %{loop}.at
  %{loop}.read = load <{lanes} x {cell}>, ptr %{loop}.source, align 1
  %{loop}.value = add <{lanes} x {cell}> %{loop}.read, splat ({cell} {plus})
  store <{lanes} x {cell}> %{loop}.value, ptr %{loop}.target, align 1
  %{loop}.on = add i64 %{loop}.at, {lanes}
  %{loop}.more = icmp slt i64 %{loop}.on, %to
  br i1 %{loop}.more, label %{loop}, label %copied"""

_PAD_AGAIN = """\
  %gap = getelementptr {cell}, ptr %tile, i64 %to
  store <{lanes} x {cell}> zeroinitializer, ptr %gap, align 1"""

_TRANSFER = """
define internal void @{name}(ptr %scratch, ptr %offsets, i64 %first, i64 %stop, i64 %origin,
                             i64 %limit, ptr %arrays, i64 %count) nounwind {{
{body}
  ret void
}}
"""


def text(plan: Plan, starts: Mapping[str, int], capacity: int) -> str:
    """The function `@run`, and all that it needs but the stages and `DECLARATIONS`."""
    bounded = plan.halo is not None
    room = capacity - max(plan.halo or 0, plan.tail)
    run = _RUN.format(
        tail=plan.tail,
        halo=plan.halo if bounded else plan.tail,
        step=STEP,
        step_less_one=STEP - 1,
        bounded=str(bounded).lower(),
        stages=_blocks(
            [f"  call void @stage{n}(ptr %scratch, i64 %count)" for n in range(len(plan.stages))]
        ),
        gap=plan.gap,
        room=room,
        cut=_CUT_ANYWHERE if bounded else _CUT_AT_A_RECORD,
    )
    copies: dict[str, str] = {}

    def transfer(slot: int, name: str, plus: int | None) -> str:
        """Copy into the tile, adding `plus`, or out of it if that is None."""
        bits = plan.buffers[name].bits
        copies.setdefault(copy := f"copy.{bits}.{plus}", _copy(copy, bits, plus, plan.gap))
        return (
            f"  %tile{slot} = getelementptr i8, ptr %scratch, i64 {starts[name]}\n"
            + f"  %bytes{slot} = mul i64 %count, {bits // 8}\n"
            + f"  call void @llvm.memset.p0.i64(ptr %tile{slot}, i8 0, i64 %bytes{slot}, i1 0)\n"
            * (plus is not None)
            + f"  %slot{slot} = getelementptr ptr, ptr %arrays, i64 {slot}\n"
            f"  %array{slot} = load ptr, ptr %slot{slot}\n"
            f"  call void @{copy}(ptr %tile{slot}, ptr %offsets, i64 %first, i64 %stop,"
            f" i64 %origin, i64 %limit, ptr %array{slot})"
        )

    fill = [transfer(n, c.name, int(c.holds != "units")) for n, c in enumerate(plan.channels)]
    drain = [transfer(n, name, None) for n, name in enumerate(plan.outputs.values(), len(fill))]
    return "".join(
        [
            run,
            _TRANSFER.format(name="fill", body=_blocks(fill)),
            _TRANSFER.format(name="drain", body=_blocks(drain)),
            _slide(plan, starts, room),
            *copies.values(),
        ]
    )


def _blocks(pieces: list[str]) -> str:
    """The pieces in basic blocks of bounded size, on which the compiler's time is linear."""
    return "\n".join(
        piece if n % 64 < 63 else f"{piece}\n  br label %block{n}\nblock{n}:"
        for n, piece in enumerate(pieces)
    )


def _copy(name: str, bits: int, plus: int | None, gap: int) -> str:
    cell, lanes = f"i{bits}", max(512 // bits, 1)
    source, target = ("%tile", "%outer") if plus is None else ("%outer", "%tile")
    loops = [
        _COPY_LOOP.format(
            loop=loop, lanes=n, cell=cell, source=source, target=target, plus=plus or 0
        )
        for loop, n in (("wide", lanes), ("narrow", 1))
    ]
    close = "" if plus is None else _PAD_AGAIN.format(cell=cell, lanes=lanes)
    return _COPY.format(
        name=name, cell=cell, lanes=lanes, gap=gap, loops="\n".join(loops), close=close
    )


def _slide(plan: Plan, starts: Mapping[str, int], room: int) -> str:
    """Move the end of each buffer's settled positions into its margin."""
    moves = []
    for n, (name, buffer) in enumerate(plan.buffers.items()):
        if buffer.back and plan.halo is not None:
            size = buffer.back * buffer.bits // 8
            margin = starts[name] - size
            moves.append(
                f"  %to{n} = getelementptr i8, ptr %scratch, i64 {margin}\n"
                f"  %from{n} = getelementptr i8, ptr %to{n}, i64 {room * buffer.bits // 8}\n"
                f"  call void @llvm.memmove.p0.p0.i64(ptr %to{n}, ptr %from{n}, i64 {size}, i1 0)"
            )
    return (
        f"define internal void @slide(ptr %scratch) nounwind {{\n{_blocks(moves)}\n  ret void\n}}\n"
    )
