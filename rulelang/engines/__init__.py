"""The engines, which run a Program exactly, and the choice between them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from rulelang.data.batch import Batch
from rulelang.engines.contract import Past, Results
from rulelang.engines.reference import ReferenceEngine
from rulelang.program import Program

if TYPE_CHECKING:
    from rulelang.engines.native import NativeEngine

ENGINES = ("auto", "reference", "native")

# The compiler loads in the time that the reference engine takes to read this many leaves, and
# compiles a program in the time that the reference engine takes to run it on this many positions.
_LOADING = 400_000
_COMPILING = 2_000
_CALL = 100
"""What each call of the reference engine costs to set up, in positions."""


class Engines:
    """One program's engines. `auto` turns native once the work so far would have paid for it."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._positions = 0

    @cached_property
    def _native(self) -> NativeEngine:
        from rulelang.engines.native import NativeEngine

        return NativeEngine(self._program)

    @cached_property
    def _worth_compiling(self) -> int:
        leaves = sum(len(d.leaves) for d in self._program.definitions.values())
        return _COMPILING + _LOADING // (leaves + 1)

    def run(
        self,
        batch: Batch,
        wanted: Sequence[str],
        past: Past | None = None,
        engine: str = "auto",
        threads: int | None = None,
    ) -> Results:
        if engine not in ENGINES:
            raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {engine!r}")
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self._positions += batch.positions + len(batch) + _CALL
        if engine == "native" or (engine == "auto" and self._positions > self._worth_compiling):
            return self._native.run(batch, wanted, past, threads)
        return ReferenceEngine(self._program).run(batch, wanted, past)


def evaluate(
    program: Program, batch: Batch, wanted: Sequence[str], engine: str = "auto"
) -> Results:
    """Run a program once on a bound batch. To run it often, keep an `Engines`."""
    return Engines(program).run(batch, wanted, engine=engine)
