"""The native engine: a Program compiled, when it is first run, to this processor's vector code.

simplify        the Program, as the few kinds of node that have code
plan            the loops over a tile of positions, and their arrays
layouts         whether the records are better with gaps between them, or without
scratch         where those arrays lie
stages, tiles   the loops, as LLVM text
kernel          the machine code, called on a batch
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rulelang.data.batch import Batch, Numbers, Symbols
from rulelang.engines.contract import Past, Results, dtype_of
from rulelang.engines.native.kernel import Kernel, WrongGuessError, is_past_the_cache
from rulelang.engines.native.layouts import is_quicker, may_be_beaten
from rulelang.engines.native.plan import Plan, plan
from rulelang.engines.native.scratch import is_too_long, sized
from rulelang.engines.native.simplify import Sizes
from rulelang.program import Program, limits
from rulelang.program.anchoring import at_anchor
from rulelang.program.nodes import Column, Leaf, Scan
from rulelang.program.walk import walk
from rulelang.runtime.llvm import processor

# Data sizes are rounded up to these powers of 2, so that few kernels serve all batches.
_NUMBER_BITS = (14, 30, 38, 46, 54, 60)
_SHORT_LENGTHS = (4, 6, 9, 13)
_SCAN_LENGTHS = (14, 22, 30)
_ANY_LENGTH = (limits.RECORD_LENGTH.bit_length() - 1,)
_SAMPLE = 1024


class NativeEngine:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._jobs: dict[tuple[str, ...], _Job] = {}
        self._anchored: dict[tuple[str, ...], _Job | None] = {}

    def run(
        self,
        batch: Batch,
        wanted: Sequence[str],
        past: Past | None = None,
        threads: int | None = None,
    ) -> Results:
        if (job := self._jobs.get(key := tuple(wanted))) is None:
            job = self._jobs.setdefault(key, _Job(self._program, key, None))
        return job.run(batch, past, threads)

    def run_anchors(
        self, batch: Batch, wanted: Sequence[str], threads: int | None
    ) -> Results | None:
        """A row for each record, which must reach the anchor; None if that needs every position."""
        if (key := tuple(wanted)) not in self._anchored:
            program = at_anchor(self._program, key)
            self._anchored.setdefault(key, _Job(program, key, program.anchor) if program else None)
        job = self._anchored[key]
        return job.run(batch, None, threads) if job else None


class _Job:
    """The kernels that give some of a program's definitions."""

    def __init__(self, program: Program, wanted: tuple[str, ...], anchor: int | None) -> None:
        self._program, self._wanted = program.pruned(wanted), tuple(dict.fromkeys(wanted))
        self._target, self._compiling, self._anchor = processor(), threading.Lock(), anchor
        self._plans: dict[Sizes, Plan] = {}
        self._kernels: dict[tuple[Sizes, int, bool, bool, tuple[str, ...]], Kernel] = {}
        self._guesses = True
        """Whether long records are cut into tiles: true until a guess at backward state fails."""
        self._gapless = False
        definitions = self._program.definitions
        self._truths = [name for name in wanted if dtype_of(definitions[name]).kind == "b"]
        nodes = list(walk(*(definition.body for definition in definitions.values())))
        self._wide = any(node.extent.bits > 64 for node in nodes)
        self._bits = {node.input: 0 for node in nodes if isinstance(node, Column) and not anchor}
        """The size of each number input so far. It only grows, so few kernels serve a stream."""
        # Short records need less padding between them, and their running totals fewer bits.
        reach = max((abs(node.offset) for node in nodes if isinstance(node, Leaf)), default=0)
        lengths = tuple(power for power in _SHORT_LENGTHS if 2 << power < reach)
        lengths += _SCAN_LENGTHS if any(isinstance(node, Scan) for node in nodes) else ()
        self._lengths = lengths + _ANY_LENGTH if lengths and not anchor else ()
        self._carries_numbers = any(
            not definitions[name].body.extent.truth for name in self._program.remembered
        )

    def run(self, batch: Batch, past: Past | None, threads: int | None) -> Results:
        # The numbers' size is judged from a sample. The kernel checks it as it reads them.
        self._note_sizes(batch.columns, batch.positions // _SAMPLE + 1)
        if past:
            self._note_sizes(past.columns, 1)
        outputs = None
        while outputs is None:
            try:
                if (outputs := self._kernel(batch, past).run(batch, past, threads)) is None:
                    self._note_sizes(batch.columns, 1)
            except WrongGuessError:
                self._guesses = False
        results = dict(zip(self._wanted, outputs, strict=True))
        for name in self._truths:
            results[name] = results[name].view(bool)
        return results

    def _note_sizes(self, columns: Mapping[str, Numbers | Symbols], step: int) -> None:
        for name, bits in self._bits.items():
            column = columns[name]
            assert isinstance(column, Numbers)
            units = column.units[::step]
            largest = int(max(units.max(initial=0), -units.min(initial=0)))
            self._bits[name] = max(bits, _power(largest + 1, _NUMBER_BITS))

    def _kernel(self, batch: Batch, past: Past | None) -> Kernel:
        longest, columns = _longest(batch) if self._lengths else 0, batch.columns
        sizes = self._sizes(longest, past)
        wide = tuple(n for n, each in columns.items() if isinstance(each, Symbols) and each.is_wide)
        with self._compiling:
            chosen = self._plan(sizes := self._laid_out(sizes, batch))
            if past and any(each.state(past) is None for each in chosen.automata.values()):
                sizes, chosen = _ANY, self._plan(_ANY)
            longest = (longest or _longest(batch)) if chosen.halo is None else 0
            if self._guesses and chosen.halo is None and is_too_long(chosen, longest):
                chosen = chosen.guessed()
            if is_past_the_cache(chosen, batch.positions):
                chosen = replace(chosen, skips_cache=True)
            room = sized(chosen, longest)
            if (
                key := (sizes, room, chosen.is_guess, chosen.skips_cache, wide)
            ) not in self._kernels:
                self._kernels[key] = Kernel(chosen, room, wide, self._target)
        return self._kernels[key]

    def _laid_out(self, sizes: Sizes, batch: Batch) -> Sizes:
        """With gaps or without: as for the last batch, unless the other way is worth a plan."""
        usual = self._plan(sizes := sizes._replace(gapless=self._gapless))
        if not self._anchor and may_be_beaten(usual, batch.positions, len(batch)):
            other = sizes._replace(gapless=not self._gapless)
            if is_quicker(self._plan(other), usual, batch.positions, len(batch)):
                sizes, self._gapless = other, other.gapless
        return sizes

    def _plan(self, sizes: Sizes) -> Plan:
        if sizes not in self._plans:
            shuffle = self._target.shuffle
            self._plans[sizes] = plan(self._program, self._wanted, sizes, shuffle, self._anchor)
        return self._plans[sizes]

    def _sizes(self, longest: int, past: Past | None) -> Sizes:
        # A number carried from earlier blocks may be larger than any that this one can make.
        if not (self._bits or self._lengths) or (past and self._carries_numbers):
            return _ANY
        # Numbers that fill an int64 anyway are best left unchecked, where they lie.
        numbers = [(name, bits) for name, bits in self._bits.items() if bits < 32 or self._wide]
        if not self._lengths:
            return Sizes(tuple(numbers))
        length = _power(longest + (past.length if past else 0), self._lengths)
        return Sizes(tuple(numbers), length)


_ANY = Sizes()


def _longest(batch: Batch) -> int:
    return batch.positions if len(batch) == 1 else int(batch.lengths.max(initial=0))


def _power(number: int, powers: Sequence[int]) -> int:
    return next(power for power in powers if number <= 1 << power)
