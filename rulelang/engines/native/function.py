"""Writing the text of one LLVM function."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rulelang.engines.native.scratch import ScratchLayout


class Function:
    """Calling it adds an instruction and returns its result. `declarations` is the module's."""

    def __init__(self, declarations: dict[str, None], prefix: str = "v") -> None:
        self._declarations, self._prefix = declarations, prefix
        self._lines: list[str] = []
        self._results: dict[str, str] = {}

    def __call__(self, instruction: str) -> str:
        name = f"%{self._prefix}{len(self._lines)}"
        self._lines.append(f"  {name} = {instruction}")
        return name

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def element(self, bits: int, array: str, index: int | str) -> str:
        """The address of an element of an array whose cells have that many bits."""
        return self(f"getelementptr i{bits}, ptr {array}, i64 {index}")

    def scratch(self, byte: int | str) -> str:
        """The address of a byte of the scratch."""
        return self.element(8, "%scratch", byte)

    def entry(self, bits: int, table: str, index: str, index_bits: int) -> str:
        """The value that a table has at an unsigned index."""
        address = self.element(bits, table, self(f"zext i{index_bits} {index} to i64"))
        return self(f"load i{bits}, ptr {address}")

    def shuffled(self, kind: str, a: str, b: str, order: Sequence[int]) -> str:
        """The lanes with those numbers, of two vectors laid end to end."""
        picks = ", ".join(f"i32 {lane}" for lane in order)
        return self.pure(f"shufflevector {kind} {a}, {kind} {b}, <{len(order)} x i32> <{picks}>")

    def prefetch(self, address: str, start: int, size: int) -> None:
        """Ask memory for `size` bytes, from `start` bytes past an address."""
        for byte in range(start, start + size, 64):
            line = self.element(8, address, byte)
            self.do(f"call void @llvm.prefetch.p0(ptr {line}, i32 0, i32 3, i32 1)")

    def __len__(self) -> int:
        return len(self._lines)

    def interleave(self, starts: Sequence[int]) -> None:
        """Take turns among the runs of instructions from those places on, which are independent.

        A processor looks only so far ahead, so it would not itself overlap long chains.
        """
        runs = [self._lines[a:b] for a, b in pairwise([*starts, len(self._lines)])]
        self._lines[starts[0] :] = [line for lines in zip_longest(*runs) for line in lines if line]

    def pure(self, instruction: str) -> str:
        """An instruction that reads no memory, and so need be written only once."""
        if instruction not in self._results:
            self._results[instruction] = self(instruction)
        return self._results[instruction]

    def intrinsic(self, name: str, kind: str, operands: Sequence[str]) -> str:
        """A call whose operands and result are all of one type."""
        if not name.startswith("x86."):
            name += "." + kind.replace("<", "v").replace(" x ", "").removesuffix(">")
        declaration = f"declare {kind} @llvm.{name}({', '.join([kind] * len(operands))})"
        self._declarations[declaration] = None
        return self.pure(f"call {kind} @llvm.{name}({', '.join(f'{kind} {o}' for o in operands)})")

    def address(self, layout: ScratchLayout, name: str, offset: int = 0) -> str:
        """Where position `%at + offset` of a buffer is."""
        bits, base, start = layout.buffers[name].bits, "%scratch", layout.starts[name]
        if name in layout.ports:  # No stage changes a port.
            port = self.pure(f"getelementptr i8, ptr %scratch, i64 {layout.ports[name]}")
            base, start = self.pure(f"load ptr, ptr {port}"), 0
        step = self.pure("ashr i64 %at, 3" if bits == 1 else f"mul i64 %at, {bits // 8}")
        here = self.pure(f"getelementptr i8, ptr {base}, i64 {step}")
        return self.pure(f"getelementptr i8, ptr {here}, i64 {start + offset * bits // 8}")


def blocks(pieces: Sequence[str], size: int = 64) -> str:
    """The pieces in basic blocks of bounded size, on which the compiler's time is linear."""
    return "\n".join(
        piece if (n + 1) % size else f"{piece}\n  br label %block{n}\nblock{n}:"
        for n, piece in enumerate(pieces)
    )
