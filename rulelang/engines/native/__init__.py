"""The native engine: a Program compiled, when it is first run, to this processor's vector code.

Program -> simplify -> plan -> stages and tiles (LLVM text) -> jit -> kernel
"""

from __future__ import annotations

import threading
from collections.abc import Sequence

from rulelang import limits
from rulelang.data.batch import Batch, Numbers
from rulelang.engines.contract import Past, Results, dtype_of
from rulelang.engines.native.kernel import Kernel
from rulelang.engines.native.plan import Plan, plan, sized
from rulelang.engines.native.simplify import Sizes
from rulelang.jit import processor
from rulelang.program import Program
from rulelang.program.nodes import Column, Leaf, Scan
from rulelang.program.walk import walk

# Data sizes are rounded up to these powers of 2, so that few kernels serve all batches.
_NUMBER_BITS = (14, 30, 38, 46, 54, 60)
_SHORT_LENGTHS = (5, 9, 13)
_SCAN_LENGTHS = (14, 22, 30)
_ANY_LENGTH = (limits.RECORD_LENGTH.bit_length() - 1,)


class NativeEngine:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._jobs: dict[tuple[str, ...], _Job] = {}

    def run(
        self,
        batch: Batch,
        wanted: Sequence[str],
        past: Past | None = None,
        threads: int | None = None,
    ) -> Results:
        if (job := self._jobs.get(key := tuple(wanted))) is None:
            job = self._jobs.setdefault(key, _Job(self._program, tuple(dict.fromkeys(wanted))))
        return job.run(batch, past, threads)


class _Job:
    """The kernels that give some of a program's definitions."""

    def __init__(self, program: Program, wanted: tuple[str, ...]) -> None:
        self._program, self._wanted = program.pruned(wanted), wanted
        self._target, self._compiling = processor(), threading.Lock()
        self._plans: dict[Sizes, Plan] = {}
        self._kernels: dict[tuple[Sizes, int], Kernel] = {}
        definitions = self._program.definitions
        self._truths = [name for name in wanted if dtype_of(definitions[name]).kind == "b"]
        nodes = list(walk(*(definition.body for definition in definitions.values())))
        # To learn the size of the numbers costs a pass over them, so it must save something.
        wide = any(node.extent.bits > 64 for node in nodes)
        self._numbers = sorted({node.input for node in nodes if isinstance(node, Column) and wide})
        # Short records need less padding between them, and their running totals fewer bits.
        reach = max((abs(node.offset) for node in nodes if isinstance(node, Leaf)), default=0)
        lengths = tuple(power for power in _SHORT_LENGTHS if 2 << power < reach)
        lengths += _SCAN_LENGTHS if any(isinstance(node, Scan) for node in nodes) else ()
        self._lengths = lengths and lengths + _ANY_LENGTH
        self._carries_numbers = any(
            not definitions[name].body.extent.truth for name in self._program.remembered
        )

    def run(self, batch: Batch, past: Past | None, threads: int | None) -> Results:
        sizes = self._sizes(batch, past)
        with self._compiling:
            if sizes not in self._plans:
                shuffles = bool(self._target.shuffle)
                self._plans[sizes] = plan(self._program, self._wanted, sizes, shuffles)
            chosen = self._plans[sizes]
            capacity = sized(chosen, _longest(batch) if chosen.halo is None else 0)
            if (sizes, capacity) not in self._kernels:
                self._kernels[sizes, capacity] = Kernel(chosen, capacity, self._target)
        outputs = self._kernels[sizes, capacity].run(batch, past, threads)
        results = dict(zip(self._wanted, outputs, strict=True))
        for name in self._truths:
            results[name] = results[name].view(bool)
        return results

    def _sizes(self, batch: Batch, past: Past | None) -> Sizes:
        # A number carried from earlier blocks may be larger than any that this one can make.
        if not (self._numbers or self._lengths) or (past and self._carries_numbers):
            return _ANY
        numbers = []
        for name in self._numbers:
            columns = [batch.columns[name], *([past.columns[name]] if past else [])]
            units = [column.units for column in columns if isinstance(column, Numbers)]
            largest = max(max(each.max(initial=0), -each.min(initial=0)) for each in units)
            numbers.append((name, _power(int(largest), _NUMBER_BITS)))
        length = _power(
            _longest(batch) + (past.length if past else 0), self._lengths or _ANY_LENGTH
        )
        return Sizes(tuple(numbers), length)


_ANY = Sizes()


def _longest(batch: Batch) -> int:
    return int(batch.lengths.max(initial=0))


def _power(number: int, powers: Sequence[int]) -> int:
    return next(power for power in powers if number <= 1 << power)
