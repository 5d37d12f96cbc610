"""Copying records between the caller's arrays, where they touch, and a tile, where gaps part them.

One loop over the records serves several arrays, which keeps more reads of memory in flight. It goes
by whole vectors, which may overrun a record: what follows is written later, or was padding and is
made so again. Only near an array's end must it go one position at a time.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from rulelang.engines.native.function import Function
from rulelang.engines.native.plan import Plan
from rulelang.engines.native.scratch import TILE, ScratchLayout

_MOST_ARRAYS = 6

_COPY = """
define internal void @{name}(ptr %scratch, ptr %offsets, i64 %first, i64 %records, i64 %origin,
                             i64 %limit, i64 %total{parameters}) nounwind {{
entry:
  %safe = sub i64 %total, {lanes}
  br label %record
record:
  %r = phi i64 [%first, %entry], [%r1, %next]
  %r1 = add i64 %r, 1
  %cell = getelementptr i64, ptr %offsets, i64 %r
  %offset = load i64, ptr %cell
  %cell1 = getelementptr i64, ptr %cell, i64 1
  %offset1 = load i64, ptr %cell1
  %gaps = mul i64 %r, {gap}
  %shift = sub i64 %gaps, %origin
  %start = add i64 %offset, %shift
  %end = add i64 %offset1, %shift
  %from = call i64 @llvm.smax.i64(i64 %start, i64 0)
  %to = call i64 @llvm.smin.i64(i64 %end, i64 %limit)
  %following = add i64 %end, {gap}
  %last = icmp eq i64 %r1, %records
  %full = icmp sge i64 %following, %limit
  %done = or i1 %last, %full
  %empty = icmp sge i64 %from, %to
  br i1 %empty, label %copied, label %choose
choose:
  %reach = sub i64 %to, %shift
  %roomy = icmp sle i64 %reach, %safe
  br i1 %roomy, label %wide, label %narrow
{loops}
copied:
{close}
next:
  br i1 %done, label %exit, label %record
exit:
  ret void
}}
"""

_LOOP = """\
{loop}:
  %{loop}.at = phi i64 [{first}, %{before}], [%{loop}.on, %{loop}]
{body}
  %{loop}.on = add i64 %{loop}.at, {lanes}
  %{loop}.more = icmp slt i64 %{loop}.on, {stop}
  br i1 %{loop}.more, label %{loop}, label %{after}"""

_GAP = """\
  %opens = call i64 @llvm.smax.i64(i64 %to, i64 0)
  %closes = select i1 %done, i64 %limit, i64 %following
  br label %pad
"""


class Slots:
    """What the kernel's `%arrays` holds: `sources`, then their `tables`, then the outputs.

    An anchored plan's last is the batch's own offsets.
    """

    def __init__(self, plan: Plan, wide: Sequence[str]) -> None:
        self.sources = list(dict.fromkeys(each.whole or each for each in plan.channels))
        self.recoded = [each for each in self.sources if each.is_recoded]
        self.bits = {
            c.name: 64 if c.holds == "units" else 8 * c.dtype.itemsize for c in self.sources
        }
        """The width of each array's cells. Those of an open input depend on the batch."""
        self.bits.update((each.name, 32 if each.input in wide else 8) for each in self.recoded)
        self.bits.update((name, plan.buffers[name].bits) for name in plan.outputs.values())
        self.arrays = {each.name: n for n, each in enumerate(self.sources)}
        self.tables = {each.name: n for n, each in enumerate(self.recoded, len(self.arrays))}
        first = len(self.arrays) + len(self.tables)
        self.arrays.update((name, n) for n, name in enumerate(plan.outputs.values(), first))
        self.offsets = first + len(plan.outputs)

    def load(self, result: str, slot: int) -> str:
        return (
            f"  {result}.slot = getelementptr ptr, ptr %arrays, i64 {slot}\n"
            f"  {result} = load ptr, ptr {result}.slot\n"
        )


class _Cell(NamedTuple):
    """An array's kind: its bits in the tile and outside. `blank` is None for an output."""

    bits: int
    outer: int
    blank: int | None = None
    is_recoded: bool = False
    most: int = 0


def fill(plan: Plan, layout: ScratchLayout, slots: Slots, helpers: dict[str, str]) -> list[str]:
    cells = {
        c.name: _Cell(plan.buffers[c.name].bits, slots.bits[c.name], c.blank, c.is_recoded, c.most)
        for c in plan.channels
    }
    return _calls(cells, plan.gap, layout, slots, helpers)


def drain(plan: Plan, layout: ScratchLayout, slots: Slots, helpers: dict[str, str]) -> list[str]:
    cells = {name: _Cell(slots.bits[name], slots.bits[name]) for name in plan.outputs.values()}
    return _calls(cells, plan.gap, layout, slots, helpers)


def _calls(
    cells: Mapping[str, _Cell],
    gap: int,
    layout: ScratchLayout,
    slots: Slots,
    helpers: dict[str, str],
) -> list[str]:
    calls, names = [], list(cells)
    for first in range(0, len(names), _MOST_ARRAYS):
        group, text, arguments = names[first : first + _MOST_ARRAYS], "", ""
        for n, name in enumerate(group, first):
            text += f"  %tile{n} = getelementptr i8, ptr %scratch, i64 {layout.starts[name]}\n"
            text += slots.load(f"%array{n}", slots.arrays[name])
            arguments += f", ptr %tile{n}, ptr %array{n}"
            if name in slots.tables:
                text += slots.load(f"%table{n}", slots.tables[name])
                arguments += f", ptr %table{n}"
        kinds = [cells[name] for name in group]
        function = "copy." + ".".join("_".join(map(str, kind)) for kind in kinds)
        if function not in helpers:
            helpers[function] = _copy(function, kinds, gap, min(layout.room, TILE))
        calls.append(
            f"{text}  call void @{function}(ptr %scratch, ptr %offsets, i64 %first, i64 %records,"
            f" i64 %origin, i64 %limit, i64 %total{arguments})"
        )
    return calls


def _copy(name: str, cells: Sequence[_Cell], gap: int, ahead: int) -> str:
    """It asks memory for the positions that are `ahead` of those that it moves."""
    lanes = 64 if all(cell.outer == 8 and not cell.is_recoded for cell in cells) else 16
    loops = [
        _LOOP.format(
            loop=loop,
            first="%from",
            stop="%to",
            before="choose",
            after="copied",
            lanes=count,
            body=_moves(loop, cells, count, ahead),
        )
        for loop, count in (("wide", lanes), ("narrow", 1))
    ]
    close = "  br label %next"
    if cells[0].blank is not None:
        code = Function({}, "pad.")
        for n, (bits, _, blank, *_) in enumerate(cells):
            target = code(f"getelementptr i{bits}, ptr %tile{n}, i64 %pad.at")
            code.do(f"store <{lanes} x i{bits}> splat (i{bits} {blank}), ptr {target}, align 1")
        places = {"first": "%opens", "stop": "%closes", "before": "copied", "after": "next"}
        close = _GAP + _LOOP.format(loop="pad", lanes=lanes, body=code, **places)
    parameters = "".join(
        f", ptr %tile{n}, ptr %array{n}" + f", ptr %table{n}" * cell.is_recoded
        for n, cell in enumerate(cells)
    )
    return _COPY.format(
        name=name, parameters=parameters, lanes=lanes, gap=gap, loops="\n".join(loops), close=close
    )


def _moves(loop: str, cells: Sequence[_Cell], lanes: int, ahead: int) -> Function:
    code = Function({}, f"{loop}.")
    position = code(f"sub i64 %{loop}.at, %shift")
    large = []
    for n, (bits, wide, blank, is_recoded, most) in enumerate(cells):
        inner = code.element(bits, f"%tile{n}", f"%{loop}.at")
        outer = code.element(wide, f"%array{n}", position)
        if lanes > 1:
            code.prefetch(outer, ahead * wide // 8, lanes * wide // 8)
        if is_recoded:
            for lane in range(lanes):
                value = recoded(code, code.element(wide, outer, lane), wide, f"%table{n}", bits)
                code.do(f"store i{bits} {value}, ptr {code.element(bits, inner, lane)}, align 1")
            continue
        source, target = (inner, outer) if blank is None else (outer, inner)
        kind = f"<{lanes} x i{wide}>"
        value = code(f"load {kind}, ptr {source}, align 1")
        if most:
            moved = code(f"add {kind} {value}, splat (i64 {most})")
            large.append(code(f"and {kind} {moved}, splat (i64 {-2 * most})"))
        if bits < wide:
            value = code(f"trunc {kind} {value} to <{lanes} x i{bits}>")
        code.do(f"store <{lanes} x i{bits}> {value}, ptr {target}, align 1")
    if large:
        kind = f"<{lanes} x i64>"
        excess = reduce(lambda a, b: code(f"or {kind} {a}, {b}"), large)
        flags = code(f"icmp ne {kind} {excess}, zeroinitializer")
        fine = code(f"icmp eq i{lanes} {code(f'bitcast <{lanes} x i1> {flags} to i{lanes}')}, 0")
        # The scratch's first byte is set if a number is too large, and else its idle second one.
        code.do(f"store i8 1, ptr {code.scratch(code(f'zext i1 {fine} to i64'))}")
    return code


def recoded(code: Function, source: str, index: int, table: str, bits: int) -> str:
    """A table's entry for the cell at an address."""
    return code.entry(bits, table, code(f"load i{index}, ptr {source}, align 1"), index)
