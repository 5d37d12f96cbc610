"""The loops of one program, compiled and called on a batch."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_int64, c_void_p, cast
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Column, Numbers, Symbols
from rulelang.engines.contract import Past, Results, dtype_of, magnitude
from rulelang.engines.stepwise import row_loops
from rulelang.engines.stepwise.row_loops import Assumptions, Loops
from rulelang.engines.stepwise.scalars import WORD, width_of
from rulelang.program import Program, limits
from rulelang.program import nodes as n
from rulelang.runtime.llvm import compiled
from rulelang.runtime.threads import thread_count

# Sizes are rounded up to these powers of 2, so that few loops serve all batches.
_NUMBER_BITS = (30, 38, 46, 60)
_LENGTHS = (24, limits.RECORD_LENGTH.bit_length() - 1)
_STATE_BITS = (44, WORD - 2, None)
_SAMPLE = 1024
_WORTH_A_THREAD = 100_000
_CALLBACK = CFUNCTYPE(None, c_int64)


class Stepper:
    """Runs a program's loops. The sizes that it assumes only grow, so it seldom compiles again."""

    def __init__(self, program: Program, wanted: Sequence[str]) -> None:
        self._program, self._wanted = program, tuple(wanted)
        leaves = (leaf for each in program.definitions.values() for leaf in each.leaves)
        self._bits = {leaf.input: 0 for leaf in leaves if isinstance(leaf, n.Column)}
        if program.time:
            self._bits.pop(program.time.name, None)
        self._failures = 0
        self._kernels: dict[tuple[Assumptions, tuple[str, ...]], _Kernel] = {}
        self._compiling = threading.Lock()

    def run(
        self, batch: Batch, wanted: Sequence[str], past: Past | None, threads: int | None
    ) -> Results:
        offsets, columns, given, values = batch.offsets, batch.columns, 0, dict[str, Any]()
        if past and past.length and len(batch):
            given, values = past.length, {n: past.values[n] for n in self._program.remembered}
            offsets = np.append(0, offsets[1:] + given)
            columns = {
                name: _joined(past.columns[name], column)
                for name, column in columns.items()
                if name in past.columns
            }
        longest = int(np.diff(offsets).max(initial=0))
        self._note_sizes(columns, int(offsets[-1]) // _SAMPLE + 1)
        while True:
            kernel = self._kernel(longest, tuple(dict.fromkeys([*self._wanted, *values])))
            arrays = kernel.run(offsets, columns, given, values, threads)
            if arrays is not None:
                definitions = self._program.definitions
                return {n: _decoded(arrays[n][given:], dtype_of(definitions[n])) for n in wanted}
            if not self._note_sizes(columns, 1):
                self._failures += 1

    def _note_sizes(self, columns: Mapping[str, Column], step: int) -> bool:
        """Whether any has grown."""
        before = dict(self._bits)
        for name, bits in before.items():
            column = columns[name]
            assert isinstance(column, Numbers)
            self._bits[name] = max(bits, _power(magnitude(column.units[::step]), _NUMBER_BITS))
        return self._bits != before

    def _kernel(self, longest: int, stored: tuple[str, ...]) -> _Kernel:
        state = _STATE_BITS[min(self._failures, len(_STATE_BITS) - 1)]
        assumed = Assumptions(tuple(self._bits.items()), _power(longest, _LENGTHS), state)
        if state is None:
            assumed = Assumptions((), _LENGTHS[-1], None)
        with self._compiling:
            if (key := (assumed, stored)) not in self._kernels:
                self._kernels[key] = _Kernel(Loops(self._program, stored, assumed))
        return self._kernels[key]


def _power(number: int, powers: Sequence[int]) -> int:
    return next(power for power in powers if number <= 1 << power)


def _joined(first: Any, second: Any) -> Column:
    if isinstance(first, Symbols):
        return Symbols.concat([first, second])
    units, known = np.append(first.units, second.units), np.append(first.known, second.known)
    return Numbers(units, known, second.places)


class _Kernel:
    def __init__(self, loops: Loops) -> None:
        self._loops, parameters = loops, (c_void_p, *[c_int64] * 3)
        self._functions = [
            (list(code.slots), compiled(code.text(), "run", parameters, "all", unroll=False))
            for code in loops.codes
        ]
        self._slots: list[Any] = list({s: None for slots, _ in self._functions for s in slots})
        loops.codes.clear()

    def run(
        self,
        offsets: NDArray[np.int64],
        columns: Mapping[str, Column],
        given: int,
        values: Mapping[str, NDArray[Any]],
        threads: int | None,
    ) -> Results | None:
        """The arrays of the definitions, or None if some number was larger than assumed."""
        size, loops = int(offsets[-1]), self._loops
        arrays = {name: _empty(size, loops.storage[name].bits) for name in loops.stored}
        for name, earlier in values.items():
            low, high, bits = loops.storage[name]
            if loops.assumed.state and not low <= earlier.min() <= earlier.max() <= high:
                return None
            arrays[name][:given] = _encoded(earlier, bits)
        shared: dict[Any, NDArray[Any]] = {("values", name): a for name, a in arrays.items()}
        shared[row_loops.OFFSETS] = np.ascontiguousarray(offsets, np.int64)
        for slot in self._slots:
            if slot[0] in ("units", "known", "entries"):
                shared[slot] = _read(slot, columns[slot[1]])
                if len(shared[slot]) != size:
                    raise ValueError("a column's length is not that of the batch")
            elif slot[0] == "words":
                table = slot[1]
                shared[slot] = _encoded(np.array(table.units, object), width_of(*table.extent[:2]))
        count = max(min(thread_count(threads), len(offsets) - 1, size // _WORTH_A_THREAD), 1)
        cuts = np.searchsorted(offsets[:-1], np.arange(count) * size / count).tolist()
        shares = list(pairwise([*cuts, len(offsets) - 1]))

        def work(share: tuple[int, int]) -> bool:
            return self._run_share(shared, *share, given)

        if count == 1:
            return arrays if work(shares[0]) else None
        with ThreadPoolExecutor(count) as pool:
            return arrays if all(list(pool.map(work, shares))) else None

    def _run_share(
        self, shared: Mapping[Any, NDArray[Any]], first: int, end: int, given: int
    ) -> bool:
        longest = int(np.diff(shared[row_loops.OFFSETS][first : end + 1]).max(initial=0))
        status, arguments = np.zeros(2, np.int64), _empty(2, row_loops.ARGUMENT_BITS)
        own = {
            slot: _empty(2 * longest + 2, slot[2]) for slot in self._slots if slot[0] == "scratch"
        }
        own |= {row_loops.STATUS: status, row_loops.ARGUMENTS: arguments}
        addresses = {slot: array.ctypes.data for slot, array in {**shared, **own}.items()}
        if row_loops.CALLBACK in self._slots:
            callback = _CALLBACK(self._answering(arguments, status))
            addresses[row_loops.CALLBACK] = cast(callback, c_void_p).value or 0
        for slots, function in self._functions:
            table = np.array([addresses[slot] for slot in slots], np.uintp)
            function(table.ctypes.data, first, end, given)
        if status[row_loops.CALLS]:  # ctypes swallows what is raised while machine code waits.
            raise KeyboardInterrupt
        return not status[row_loops.TOO_LARGE]

    def _answering(self, arguments: NDArray[Any], status: NDArray[Any]) -> Callable[[int], None]:
        def answer(number: int) -> None:
            if status[row_loops.CALLS] == 1:
                units = self._loops.functions[number].of(*_integers(arguments))
                arguments[0] = units.to_bytes(arguments.itemsize, "little", signed=True)
                status[row_loops.CALLS] = 0

        return answer


def _read(slot: tuple[Any, ...], column: Column) -> NDArray[Any]:
    if isinstance(column, Numbers):
        is_units = slot[0] == "units"
        return np.ascontiguousarray(
            column.units if is_units else column.known, "i8" if is_units else "?"
        )
    if isinstance(table := slot[2], n.Table):
        entries = np.array([table.units(each) for each in column.vocabulary], object)
        return _encoded(entries, width_of(*table.extent[:2])).take(column.codes)
    return np.array(n.acceptance(slot[2], column.vocabulary), np.uint8).take(column.codes)


def _empty(size: int, bits: int) -> NDArray[Any]:
    return np.empty(size, {8: "u1", WORD: "i8"}.get(bits, f"V{bits // 8}"))


def _encoded(numbers: NDArray[Any], bits: int) -> NDArray[Any]:
    if bits <= WORD:
        return numbers.astype(_empty(0, bits).dtype)
    cells = (int(each).to_bytes(bits // 8, "little", signed=True) for each in numbers.tolist())
    return np.frombuffer(b"".join(cells), f"V{bits // 8}")


def _integers(cells: NDArray[Any]) -> list[int]:
    return [int.from_bytes(each, "little", signed=True) for each in cells.tolist()]


def _decoded(cells: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Numbers that turn out to fit one word are returned in one."""
    if cells.dtype.kind != "V":
        return cells.view(dtype) if cells.itemsize == 1 else cells
    words = cells.view(np.int64).reshape(len(cells), cells.itemsize // 8)
    if (words[:, 1:] == words[:, :1] >> WORD - 1).all():
        return words[:, 0].copy()
    return np.array(_integers(cells), object)
