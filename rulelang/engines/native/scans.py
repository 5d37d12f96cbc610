"""One step of a scan's loop, which takes a running sum, minimum or maximum over some positions.

A vector is scanned by doubling. Each lane takes in the one 1 back, then 2 back, then 4, unless a
restart lies between, and last of all what the vector before came to:

    terms      1 2 3|4 5 6 7 8        the bar is a restart
    1 back     1 3 5|4 9 11 13 15
    2 back     1 3 6|4 9 15 22 26
    4 back     1 3 6|4 9 15 22 30
"""

from __future__ import annotations

from collections.abc import Iterable

from rulelang.engines.native.function import Function
from rulelang.engines.native.graph import Running
from rulelang.engines.native.plan import Plan, Stage
from rulelang.engines.native.scratch import ScratchLayout
from rulelang.program.nodes import Ref, Scan

_UNPREDICTABLE = "!unpredictable !{}"
_FEWEST_LANES = 8


class ScanStep:
    """`vector` is the bytes in the processor's vectors."""

    def __init__(
        self, code: Function, plan: Plan, layout: ScratchLayout, stage: Stage, vector: int
    ) -> None:
        self._code, self._layout, self._name = code, layout, stage.parts[0][0]
        scan, self._bits = plan.bodies[self._name], plan.buffers[self._name].bits
        assert isinstance(scan, Scan)
        self._scan, self._positions = scan, stage.lanes
        self._term, *self._restart = (each for each in scan.operands if isinstance(each, Ref))
        self._signed = self._term.extent.low < 0
        lanes = min(8 * vector // self._bits, stage.lanes)
        self._lanes = lanes if lanes >= _FEWEST_LANES and scan.stride == 1 else 1
        self._kind = self._type(self._bits)
        # Only AVX-512 can move a vector of single bits from lane to lane.
        self._flags = self._kind if self._lanes > 1 and vector < 64 else self._type(1)

    def write(self) -> str:
        """Add the step to the code, and return the instructions that come before the loop."""
        code, kind, scan = self._code, self._kind, self._scan
        before = code(f"phi {kind} [%carried, %entry], [%updated, %step]")
        places = range(0, self._positions, self._lanes)[:: scan.direction]
        after = (self._vectors if self._lanes > 1 else self._scalars)(before, places)
        code.do(f"%updated = bitcast {kind} {after} to {kind}")
        # A backward scan starts past a record's end, so what it is given there does not matter.
        if scan.direction < 0 or isinstance(scan, Running):
            return f"  %carried = bitcast {kind} zeroinitializer to {kind}"
        start = Function({}, "past.")
        last = start.scratch(self._layout.starts[self._name] - self._bits // 8 * self._lanes)
        carried = start(f"load {kind}, ptr {last}, align 1")
        if self._lanes > 1:
            carried = start.shuffled(kind, carried, carried, [self._lanes - 1] * self._lanes)
        return f"{start}\n  %carried = bitcast {kind} {carried} to {kind}"

    def _type(self, bits: int) -> str:
        return f"i{bits}" if self._lanes == 1 else f"<{self._lanes} x i{bits}>"

    def _load(self, name: str, offset: int, signed: bool = False, bits: int = 0) -> str:
        code, narrow = self._code, self._type(own := self._layout.buffers[name].bits)
        value = code(f"load {narrow}, ptr {code.address(self._layout, name, offset)}, align 1")
        if narrow == (kind := self._type(bits or self._bits)):
            return value
        how = "trunc" if own > (bits or self._bits) else "sext" if signed else "zext"
        return code(f"{how} {narrow} {value} to {kind}")

    def _restarts(self, place: int) -> str:
        (restart,) = self._restart
        if self._flags == self._kind:
            ones = self._load(restart.name, restart.offset + place)
            return self._code(f"sub {self._kind} zeroinitializer, {ones}")
        flags = self._load(restart.name, restart.offset + place, bits=8)
        return self._code(f"icmp ne {self._type(8)} {flags}, zeroinitializer")

    def _store(self, total: str, place: int) -> None:
        address = self._code.address(self._layout, self._name, place)
        self._code.do(f"store {self._kind} {total}, ptr {address}, align 1")

    def _joined(self, restarts: str | None, value: str, earlier: str) -> str:
        code, kind = self._code, self._kind
        if self._scan.kind == "sum" and restarts and self._flags == kind:
            goes_on = code(f"xor {kind} {restarts}, splat (i{self._bits} -1)")
            return code(f"add {kind} {value}, {code(f'and {kind} {earlier}, {goes_on}')}")
        if self._scan.kind == "sum":
            both = code(f"add {kind} {value}, {earlier}")
        else:
            both = code.intrinsic("us"[self._signed] + self._scan.kind, kind, (value, earlier))
        return self._select(restarts, value, both) if restarts else both

    def _select(self, flags: str, a: str, b: str) -> str:
        kind = self._kind
        if self._flags == kind:
            flags = self._code(f"icmp slt {kind} {flags}, zeroinitializer")
        return self._code(
            f"select {self._type(1)} {flags}, {kind} {a}, {kind} {b}, {_UNPREDICTABLE}"
        )

    def _scalars(self, total: str, places: Iterable[int]) -> str:
        code, scan, term, kind = self._code, self._scan, self._term, self._kind
        running, base = total, "0"
        for place in places:
            value = self._load(term.name, term.offset + place, self._signed)
            restarts = self._restarts(place) if self._restart else None
            if scan.stride > 1:
                total = self._joined(restarts, value, self._load(self._name, place + scan.back))
            elif scan.kind == "sum" and restarts:
                # A running sum, less what it was at the last restart: neither waits for the other.
                base = self._select(restarts, running, base)
                running = code(f"add {kind} {running}, {value}")
                total = code(f"sub {kind} {running}, {base}")
            else:
                total = self._joined(restarts, value, total)
            self._store(total, place)
        return total

    def _vectors(self, carried: str, places: Iterable[int]) -> str:
        code, lanes, kind, flags = self._code, self._lanes, self._kind, self._flags
        direction, term = self._scan.direction, self._term
        last = [lanes - 1 if direction > 0 else 0] * lanes
        for place in places:
            total = self._load(term.name, term.offset + place, self._signed)
            restarts = self._restarts(place) if self._restart else None
            for distance in (direction << power for power in range(lanes.bit_length() - 1)):
                order = [
                    n - distance if 0 <= n - distance < lanes else lanes + n for n in range(lanes)
                ]
                neutral = "zeroinitializer" if self._scan.kind == "sum" else total
                total = self._joined(restarts, total, code.shuffled(kind, total, neutral, order))
                if restarts:
                    earlier = code.shuffled(flags, restarts, "zeroinitializer", order)
                    restarts = code(f"or {flags} {restarts}, {earlier}")
            self._store(total := self._joined(restarts, total, carried), place)
            carried = code.shuffled(kind, total, total, last)
        return carried
