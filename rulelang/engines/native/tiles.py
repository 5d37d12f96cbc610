"""The kernel's outer loop: copy a tile in, run the stages, copy the results out, move on.

`plan.py` describes the stream of records and gaps. Record r starts in it at
`offsets[r] + r * gap`, so a tile is known by its `%origin` there and the first record in it.
A tile that lies well inside one record has no gap, so it is not copied: the stages are pointed at
the caller's arrays.
"""

from __future__ import annotations

from rulelang.engines.native import copies, gapless, record_lanes
from rulelang.engines.native.function import Function, blocks
from rulelang.engines.native.plan import STEP, Plan
from rulelang.engines.native.scratch import OVERRUN, WRONG_GUESS, ScratchLayout

# Runs the stream from `%begin` to `%end`. It writes no output from the position `%stop` on.
# `%arrays` holds the addresses that `copies.Slots` lists.
_RUN = """
define void @run(ptr %scratch, ptr %offsets, i64 %records, i64 %first, i64 %begin, i64 %end,
                 i64 %stop, ptr %arrays) nounwind {{
entry:
  %whole = call i64 @start(ptr %offsets, i64 %records)
  %keeps = icmp ne i64 %stop, 0
  %edge = getelementptr i64, ptr %offsets, i64 %records
  %total = load i64, ptr %edge
  %all = alloca [2 x i64]
  store i64 0, ptr %all
  %all1 = getelementptr i64, ptr %all, i64 1
  store i64 %total, ptr %all1
  ; What is copied as one piece: each record, or with no gaps the whole batch.
  %pieces = select i1 {gapped}, ptr %offsets, ptr %all
  %piecesN = select i1 {gapped}, i64 %records, i64 1
  br label %tile
tile:
  %origin = phi i64 [%begin, %entry], [%cut, %more]
  %record = phi i64 [%first, %entry], [%unfinished, %more]
  %roomful = add i64 %origin, {room}
  %full = call i64 @llvm.smin.i64(i64 %roomful, i64 %end)
  %unfinished = call i64 @reached(ptr %offsets, i64 %record, i64 %records, i64 %full)
  %boundary = call i64 @start(ptr %offsets, i64 %unfinished)
  %cut = select i1 {bounded}, i64 %full, i64 %boundary
  %settled = sub i64 %cut, %origin
  %final = icmp eq i64 %cut, %whole
  %beyond = select i1 %final, i64 {tail}, i64 {halo}
  %needed = add i64 %settled, %beyond
  %over = add i64 %needed, {step_less_one}
  %count = and i64 %over, -{step}

  %gaps = mul i64 %record, {gap}
  %position = sub i64 %origin, %gaps
  %piece = select i1 {gapped}, i64 %record, i64 0
  %cell = getelementptr i64, ptr %pieces, i64 %piece
  %offset = load i64, ptr %cell
  %cell1 = getelementptr i64, ptr %cell, i64 1
  %offset1 = load i64, ptr %cell1
  %bound = call i64 @llvm.smin.i64(i64 %offset1, i64 %stop)
  %lowest = sub i64 %position, {back}
  %extent = add i64 %count, {ahead}
  %highest = add i64 %position, %extent
  %after = icmp sge i64 %lowest, %offset
  %before = icmp sle i64 %highest, %bound
  %within = and i1 %after, %before
  %inside = and i1 %within, {direct}
  %passed = mul i64 %unfinished, {gap}
  %onward = sub i64 %cut, %passed
  call void @point(ptr %scratch, ptr %arrays, i64 %position, i64 %onward, i1 %inside)
{mark}
  br i1 %inside, label %work, label %in
in:
  call void @fill(ptr %scratch, ptr %pieces, i64 %piece, i64 %piecesN, i64 %origin, i64 %count,
                  i64 %total, ptr %arrays)
  br label %work
work:
{stages}
  %later = icmp ne i64 %origin, %begin
  call void @check(ptr %scratch, i1 %later)
  %drains = select i1 %inside, i1 false, i1 %keeps
  br i1 %drains, label %out, label %drained
out:
  call void @drain(ptr %scratch, ptr %pieces, i64 %piece, i64 %piecesN, i64 %origin,
                   i64 %settled, i64 %stop, ptr %arrays)
  br label %drained
drained:
  br i1 %final, label %exit, label %more
more:
  call void @slide(ptr %scratch)
  %flag = getelementptr i8, ptr %scratch, i64 {wrong_guess}
  %wrong = load i1, ptr %flag
  %ended = icmp eq i64 %cut, %end
  %done = or i1 %ended, %wrong
  br i1 %done, label %exit, label %tile
exit:
  fence seq_cst  ; Stores that skip the cache keep no order otherwise.
  ret void
}}

define internal i64 @start(ptr %offsets, i64 %record) nounwind {{
  %cell = getelementptr i64, ptr %offsets, i64 %record
  %offset = load i64, ptr %cell
  %gaps = mul i64 %record, {gap}
  %start = add i64 %offset, %gaps
  ret i64 %start
}}

; The last record, or %records, that starts at or before a place: strides that grow, then shrink.
define internal i64 @reached(ptr %offsets, i64 %from, i64 %records, i64 %place) nounwind {{
entry:
  br label %try
try:
  %record = phi i64 [%from, %entry], [%found, %try]
  %stride = phi i64 [4, %entry], [%stride1, %try]
  %grows = phi i1 [true, %entry], [%grows1, %try]
  %far = add i64 %record, %stride
  %next = call i64 @llvm.smin.i64(i64 %far, i64 %records)
  %cell = getelementptr i64, ptr %offsets, i64 %next
  %offset = load i64, ptr %cell
  %gaps = mul i64 %next, {gap}
  %start = add i64 %offset, %gaps
  %fits = icmp sle i64 %start, %place
  %found = select i1 %fits, i64 %next, i64 %record, !unpredictable !{{}}
  %short = icmp slt i64 %far, %records
  %onward = and i1 %fits, %short
  %grows1 = and i1 %grows, %onward
  %longer = shl i64 %stride, 2
  %shorter = lshr i64 %stride, 1
  %stride1 = select i1 %grows1, i64 %longer, i64 %shorter
  %done = icmp eq i64 %stride1, 0
  br i1 %done, label %exit, label %try
exit:
  ret i64 %found
}}
"""

_MARK = (
    "  call void @mark(ptr %scratch, ptr %offsets, i64 %record, i64 %records, i64 %origin,"
    " i64 %count)"
)
_FUNCTION = "define internal void @{name}({parameters}) nounwind {{\n{body}\n  ret void\n}}\n"
_TRANSFER = (
    "ptr %scratch, ptr %offsets, i64 %first, i64 %records, i64 %origin, i64 %limit, i64 %total, "
    "ptr %arrays"
)
_POINT = "ptr %scratch, ptr %arrays, i64 %position, i64 %onward, i1 %inside"

DECLARATIONS = (
    "declare i64 @llvm.smin.i64(i64, i64)",
    "declare i64 @llvm.smax.i64(i64, i64)",
    "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)",
    "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)",
    "declare i32 @memcmp(ptr, ptr, i64)",
    "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)",
)


def text(plan: Plan, layout: ScratchLayout, slots: copies.Slots) -> str:
    """The function `@run`, and all that it needs but the stages and `DECLARATIONS`."""
    buffers = [plan.buffers[channel.name] for channel in plan.channels]
    run = _RUN.format(
        tail=plan.tail,
        halo=plan.tail if plan.halo is None else plan.halo,
        step=STEP,
        step_less_one=STEP - 1,
        bounded=str(plan.halo is not None).lower(),
        direct=str(bool(layout.ports)).lower(),
        back=max((buffer.back for buffer in buffers), default=0),
        ahead=max((buffer.ahead for buffer in buffers), default=0) + OVERRUN,
        stages=blocks(
            [f"  call void @stage{n}(ptr %scratch, i64 %count)" for n in range(len(plan.stages))]
        ),
        gap=plan.gap,
        gapped=str(plan.gap > 0).lower(),
        mark=_MARK * (gapless.JOINS in plan.buffers),
        room=layout.room,
        wrong_guess=WRONG_GUESS,
    )
    helpers: dict[str, str] = {}
    if gapless.JOINS in plan.buffers:
        helpers["mark"] = gapless.mark(layout.starts[gapless.JOINS])
    fill = record_lanes.fill if plan.anchored else copies.fill
    bodies = [
        ("fill", _TRANSFER, fill(plan, layout, slots, helpers)),
        ("drain", _TRANSFER, copies.drain(plan, layout, slots, helpers)),
        ("point", _POINT, _point(layout, slots)),
        ("check", "ptr %scratch, i1 %later", _check(layout)),
        ("slide", "ptr %scratch", _slide(plan, layout)),
    ]
    functions = (_FUNCTION.format(name=n, parameters=p, body=blocks(b)) for n, p, b in bodies)
    return "".join([run, *functions, *helpers.values()])


def _point(layout: ScratchLayout, slots: copies.Slots) -> list[str]:
    pieces = []
    for name, n in layout.coming.items():
        code, bits = Function({}, f"p{n}."), slots.bits[name]
        code.do(slots.load(f"%array{n}", slots.arrays[name]))
        addresses = {n: code.element(bits, f"%array{n}", "%onward")}
        if name in layout.ports:
            outer = code.element(bits, f"%array{n}", "%position")
            own = code.scratch(layout.starts[name])
            addresses[layout.ports[name]] = code(f"select i1 %inside, ptr {outer}, ptr {own}")
        for byte, address in addresses.items():
            code.do(f"store ptr {address}, ptr {code.scratch(byte)}")
        pieces.append(str(code))
    return pieces


def _check(layout: ScratchLayout) -> list[str]:
    """Hold the last tile's guesses against this one's first positions, and leave this one's."""
    pieces = []
    for n, (name, seam) in enumerate(layout.seams.items()):
        code, start, size = Function({}, f"c{n}."), layout.starts[name], seam.stop - seam.start
        end = start + layout.room * layout.buffers[name].bits // 8
        flag, guess, first, past = map(code.scratch, (WRONG_GUESS, seam.start, start, end))
        order = code(f"call i32 @memcmp(ptr {guess}, ptr {first}, i64 {size})")
        wrong = code(f"and i1 %later, {code(f'icmp ne i32 {order}, 0')}")
        either = code(f"or i1 {wrong}, {code(f'load i1, ptr {flag}')}")
        code.do(f"store i1 {either}, ptr {flag}")
        code.do(f"call void @llvm.memmove.p0.p0.i64(ptr {guess}, ptr {past}, i64 {size}, i1 0)")
        pieces.append(str(code))
    return pieces


def _slide(plan: Plan, layout: ScratchLayout) -> list[str]:
    """Move the end of each buffer's settled positions into its margin."""
    moves, blanks = [], {channel.name: channel.blank for channel in plan.channels}
    for n, (name, margin) in enumerate(layout.margins.items()):
        code, size = Function({}, f"s{n}."), margin.stop - margin.start
        to = code.scratch(margin.start)
        if plan.halo is None:
            blank = blanks.get(name, 0)
            code.do(f"call void @llvm.memset.p0.i64(ptr {to}, i8 {blank}, i64 {size}, i1 0)")
        else:
            tile = code.scratch(layout.ports.get(name, margin.stop))
            tile = code(f"load ptr, ptr {tile}") if name in layout.ports else tile
            last = code.element(8, tile, layout.room * plan.buffers[name].bits // 8 - size)
            code.do(f"call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {last}, i64 {size}, i1 0)")
        moves.append(str(code))
    return moves
