"""Each stage of a plan as an LLVM function that loops over `%count` positions of a tile.

A cycle that is too large for an automaton is evaluated on all lanes, again and again, until nothing
changes: each pass settles at least one more lane, and real state settles in a few.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import assert_never

from rulelang.engines.native import tiles
from rulelang.engines.native.automata import MOST_CASES, STATE_BITS
from rulelang.engines.native.channels import Coded
from rulelang.engines.native.copies import Slots
from rulelang.engines.native.function import Function
from rulelang.engines.native.graph import Indexed
from rulelang.engines.native.lanes import Lanes
from rulelang.engines.native.plan import Plan, Stage
from rulelang.engines.native.scans import ScanStep
from rulelang.engines.native.scratch import ScratchLayout
from rulelang.program.nodes import Ref

_LOOP = """
define internal void @{name}(ptr noalias %scratch, i64 %count) nounwind {{
entry:
  %last = sub i64 %count, {lanes}
{before}
  br label %step
step:
  %at = phi i64 [{first}, %entry], [%next, %{end}]
{body}
  %next = add i64 %at, {stride}
  %done = icmp {reached} i64 %at, {final}
  br i1 %done, label %exit, label %step
exit:
  ret void
}}
"""

_PART = """
define internal i1 @{name}(ptr noalias %scratch, i64 %at) nounwind {{
{body}
  ret i1 {changed}
}}
"""


class Stages:
    def __init__(self, plan: Plan, layout: ScratchLayout, slots: Slots, shuffle: int) -> None:
        self._plan, self._layout, self._shuffle = plan, layout, shuffle
        self._declarations, self._bits = dict.fromkeys(tiles.DECLARATIONS), slots.bits

    def text(self) -> str:
        """The functions `@stage0`, `@stage1` and so on."""
        fetches, stages = self._fetches(), enumerate(self._plan.stages)
        texts = [self._stage(f"stage{n}", stage, fetches.get(n, [])) for n, stage in stages]
        return "\n".join([*texts, *self._declarations])

    def _fetches(self) -> dict[int, list[str]]:
        """The arrays whose next tile each stage asks memory for as it works, so that no copy waits.

        A stage is given bytes in proportion to its work.
        """
        stages = dict(enumerate(self._plan.stages))
        load, fetches = dict.fromkeys(stages, 0), dict[int, list[str]]()
        for name in sorted(self._layout.coming, key=lambda name: -self._bits[name]):
            if self._plan.skips_cache and name in self._plan.bodies:
                continue
            bits = self._bits[name]
            least = min(stages, key=lambda n: (load[n] + bits) / stages[n].work)
            load[least] += bits
            fetches.setdefault(least, []).append(name)
        return fetches

    def _fetch(self, code: Function, name: str, lanes: int) -> None:
        bits, array = (
            self._bits[name],
            code(f"load ptr, ptr {code.scratch(self._layout.coming[name])}"),
        )
        code.prefetch(code.element(bits, array, "%at"), 0, lanes * bits // 8)

    def _lanes(self, code: Function, stage: Stage) -> Lanes:
        return Lanes(code, self._plan, self._layout, stage.lanes, self._shuffle)

    def _stage(self, name: str, stage: Stage, fetched: Sequence[str]) -> str:
        code, before = Function(self._declarations), ""
        if stage.kind == "automaton":  # It comes first, as a scan does, for its phi.
            before = self._automaton(code, name, stage)
        elif stage.kind == "scan":
            before = ScanStep(code, self._plan, self._layout, stage, self._shuffle or 16).write()
        for array in fetched:
            self._fetch(code, array, stage.lanes)
        match stage.kind:
            case "cycle":
                self._cycle(code, name, stage)
            case "gather":
                self._gather(code, name, stage)
            case "plain":
                lanes = self._lanes(code, stage)
                for definition in stage.parts[0]:
                    lanes.define(definition)
            case "automaton" | "scan":
                pass
            case _:
                assert_never(stage.kind)
        first, reached, final = (
            ("0", "sge", "%last") if stage.direction > 0 else ("%last", "sle", "0")
        )
        return _LOOP.format(
            name=name,
            lanes=stage.lanes,
            before=before,
            first=first,
            reached=reached,
            final=final,
            end="stable" if stage.kind == "cycle" else "step",
            body=code,
            stride=stage.direction * stage.lanes,
        )

    def _cycle(self, code: Function, name: str, stage: Stage) -> None:
        code.do("br label %pass\npass:")
        changes = []
        for number, definitions in enumerate(stage.parts):
            part = Function(self._declarations)
            lanes = self._lanes(part, stage)
            changed = _either(part, [lanes.define(each, watch=True) or "" for each in definitions])
            text = _PART.format(name=f"{name}.{number}", body=part, changed=changed)
            self._declarations[text] = None
            changes.append(code(f"call i1 @{name}.{number}(ptr %scratch, i64 %at)"))
        code.do(f"br i1 {_either(code, changes)}, label %pass, label %stable\nstable:")

    def _scalar(self, code: Function, name: str, offset: int = 0) -> tuple[str, str]:
        """The type and the address of a buffer's element."""
        bits = self._plan.buffers[name].bits
        return f"i{bits}", code.address(self._layout, name, offset)

    def _automaton(self, code: Function, function: str, stage: Stage) -> str:
        name, mask = stage.parts[0][0], (1 << STATE_BITS) - 1
        words, (case,) = self._plan.automata[name].words, self._plan.bodies[name].children
        assert isinstance(case, Ref)
        # Lanes past the last record may hold any case.
        table = self._table(function, "i64", [*words, *[0] * (MOST_CASES - len(words))])
        state = code("phi i64 [%carried, %entry], [%updated, %step]")
        for lane in range(stage.lanes)[:: stage.direction]:
            cell = code(f"load i8, ptr {code.address(self._layout, case.name, case.offset + lane)}")
            word, shift = code.entry(64, table, cell, 8), code(f"and i64 {state}, {mask}")
            state = code(f"lshr i64 {word}, {shift}")
            byte = code(f"and i8 {code(f'trunc i64 {state} to i8')}, {mask}")
            code.do(f"store i8 {byte}, ptr {code.address(self._layout, name, lane)}")
        code.do(f"%updated = bitcast i64 {state} to i64")
        if stage.direction < 0:
            return "  %carried = bitcast i64 0 to i64"
        return (
            f"  %past = getelementptr i8, ptr %scratch, i64 {self._layout.starts[name] - 1}\n"
            "  %byte = load i8, ptr %past\n  %carried = zext i8 %byte to i64"
        )

    def _table(self, function: str, kind: str, values: Sequence[int]) -> str:
        name, cells = f"@{function}.table", ", ".join(f"{kind} {value}" for value in values)
        self._declarations[f"{name} = private constant [{len(values)} x {kind}] [{cells}]"] = None
        return name

    def _gather(self, code: Function, function: str, stage: Stage) -> None:
        name = stage.parts[0][0]
        body, bits = self._plan.bodies[name], self._plan.buffers[name].bits
        # Lanes past the last record may hold any byte.
        if isinstance(body, Indexed):
            (ref,) = body.operands
            assert isinstance(ref, Ref)
            source, offset, entries = ref.name, ref.offset, list(body.entries)
        else:
            assert isinstance(body, Coded)
            source, offset = body.channel.name, body.offset
            entries = [body.entries[each] for each in range(max(body.channel.codes, 256))]
        table = self._table(function, f"i{bits}", entries)
        for lane in range(stage.lanes):
            narrow, address = self._scalar(code, source, offset + lane)
            index = code(f"load {narrow}, ptr {address}, align 1")
            if isinstance(body, Indexed):
                index = code.intrinsic("umin", narrow, (index, str(len(entries) - 1)))
            else:
                index = code(f"add {narrow} {index}, 1")
            value = code.entry(bits, table, index, self._plan.buffers[source].bits)
            code.do(f"store i{bits} {value}, ptr {self._scalar(code, name, lane)[1]}, align 1")


def _either(code: Function, flags: list[str]) -> str:
    return reduce(lambda a, b: code(f"or i1 {a}, {b}"), flags)
