"""Writing the text of one LLVM function."""

from __future__ import annotations

from collections.abc import Sequence


class Function:
    """Calling it adds an instruction and returns its result. `declarations` is the module's."""

    def __init__(self, declarations: dict[str, None]) -> None:
        self._declarations = declarations
        self._lines: list[str] = []
        self._results: dict[str, str] = {}

    def __call__(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"  {name} = {instruction}")
        return name

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def pure(self, instruction: str) -> str:
        """An instruction that reads no memory, and so need be written only once."""
        if instruction not in self._results:
            self._results[instruction] = self(instruction)
        return self._results[instruction]

    def intrinsic(self, name: str, kind: str, operands: Sequence[str]) -> str:
        """A call whose operands and result are all of one type."""
        if not name.startswith("x86."):
            name += "." + kind.replace("<", "v").replace(" x ", "").removesuffix(">")
        self._declarations[f"declare {kind} @llvm.{name}({', '.join([kind] * len(operands))})"] = (
            None
        )
        return self.pure(f"call {kind} @llvm.{name}({', '.join(f'{kind} {o}' for o in operands)})")

    def address(self, start: int, bits: int, offset: int = 0) -> str:
        """Where position `%at + offset` is, in the buffer that starts at a byte of `%scratch`."""
        step = self.pure("ashr i64 %at, 3" if bits == 1 else f"mul i64 %at, {bits // 8}")
        base = self.pure(f"getelementptr i8, ptr %scratch, i64 {step}")
        return self.pure(f"getelementptr i8, ptr {base}, i64 {start + offset * bits // 8}")
