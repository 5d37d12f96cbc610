"""A compiled plan, and calling it on a batch."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.engines.contract import Past
from rulelang.engines.native import tiles
from rulelang.engines.native.copies import Slots
from rulelang.engines.native.gapless import JOINS
from rulelang.engines.native.plan import STEP, Plan
from rulelang.engines.native.scratch import WRONG_GUESS, ScratchLayout
from rulelang.engines.native.shares import GappedRecords, Share, shares
from rulelang.engines.native.stages import Stages
from rulelang.runtime.llvm import Processor, compiled
from rulelang.runtime.threads import thread_count

_WORTH_A_THREAD = 1 << 21
"""In positions times operations."""
_HUGE_PAGE = 2 << 20
_CACHE_BITS = 8 * (24 << 20)

Scratch = NDArray[np.uint8]


class WrongGuessError(Exception):
    """Backward state reached farther than a plan's halo."""


def is_past_the_cache(plan: Plan, positions: int) -> bool:
    """Whether the outputs are too large to stay in it, and the kernel can store whole lines."""
    if positions < 2 * _HUGE_PAGE or plan.anchored or not (plan.is_pointwise and plan.is_in_place):
        return False
    return positions * sum(plan.buffers[name].bits for name in plan.outputs.values()) > _CACHE_BITS


class Kernel:
    """`wide` names the inputs whose codes are int32."""

    def __init__(self, plan: Plan, room: int, wide: Sequence[str], target: Processor) -> None:
        self._plan, self._layout, self._slots = plan, ScratchLayout(plan, room), Slots(plan, wide)
        text = tiles.text(plan, self._layout, self._slots)
        text += Stages(plan, self._layout, self._slots, target.shuffle).text()
        parameters = (c_void_p, c_void_p, *[c_int64] * 5, c_char_p)
        self._run = compiled(text, "run", parameters, target=target)
        self._cells = [_cell(plan.buffers[name].bits) for name in plan.outputs.values()]
        margins = self._layout.margins
        self._padded = [margins[c.name] for c in plan.channels if c.blank and c.name in margins]

    def run(
        self, batch: Batch, past: Past | None, threads: int | None
    ) -> list[NDArray[Any]] | None:
        """The outputs, as bytes, int64 or Python integers; None if a number was too large."""
        positions, offsets = batch.positions, np.ascontiguousarray(batch.offsets, np.int64)
        rows = len(batch) if self._plan.anchored else positions
        outputs = [_output(rows, cell, n) for n, cell in enumerate(self._cells)]
        arrays = [channel.array(batch.columns) for channel in self._slots.sources]
        if any(len(array) != positions for array in arrays):
            raise ValueError("a column's length is not that of the batch")
        arrays += [channel.table(batch.columns) for channel in self._slots.recoded]
        arrays += [*outputs, *[offsets] * self._plan.anchored]
        addresses = struct.pack(f"{len(arrays)}P", *map(_address, arrays))
        offsets = np.array([0, rows], np.int64) if self._plan.is_pointwise else offsets
        stream = GappedRecords(offsets, self._plan.gap)

        def run(scratch: Scratch, begin: int, end: int, keep: bool) -> None:
            places = stream.record(begin), begin, end, keep and stream.position(end)
            self._run(_address(scratch), _address(offsets), stream.records, *places, addresses)

        if threads is None:
            worth = int(rows * self._plan.work / _WORTH_A_THREAD)
            threads = min(worth, thread_count()) if worth > 1 else 1
        if not rows:
            used = []
        elif threads == 1:
            used = [self._scratch(past)]
            run(used[0], 0, stream.end, True)
        else:
            used = self._together(run, shares(stream, self._plan, self._layout, threads), past)
        if any(scratch[0] for scratch in used):
            return None
        if any(scratch[WRONG_GUESS] for scratch in used):
            raise WrongGuessError
        return [_integers(output) if output.dtype.kind == "V" else output for output in outputs]

    def _together(
        self, run: Callable[[Scratch, int, int, bool], None], parts: list[Share], past: Past | None
    ) -> list[Scratch]:
        """Run the shares at once, then mend each that guessed wrong."""

        def attempt(share: Share) -> tuple[Scratch, bytes]:
            scratch = self._scratch(None if share.lead else past)
            if share.lead < share.begin:
                run(scratch, share.lead, share.begin, False)
            guess = self._margins(scratch) if share.is_guess else b""
            run(scratch, share.begin, share.end, True)
            return scratch, guess

        with ThreadPoolExecutor(len(parts)) as pool:
            others = pool.map(attempt, parts[1:])
            attempts = [attempt(parts[0]), *others]
        true = attempts[0][0]
        for share, (scratch, guess) in zip(parts, attempts, strict=True):
            if share.is_guess and guess != self._margins(true):
                run(true, share.begin, share.end, True)
            else:
                true = scratch
        return [scratch for scratch, _ in attempts]

    def _margins(self, scratch: Scratch) -> bytes:
        return b"".join(scratch[margin].tobytes() for margin in self._layout.margins.values())

    def _scratch(self, past: Past | None) -> Scratch:
        scratch = np.zeros(self._layout.size + STEP, np.uint8)
        scratch = scratch[-_address(scratch) % STEP :]
        for margin in self._padded:
            scratch[margin] = 255
        if past:
            self._recall(scratch, past)
        return scratch

    def _recall(self, scratch: Scratch, past: Past) -> None:
        """Put the positions before the batch into the buffers' margins."""
        known = {**past.values, JOINS: np.ones(past.length, np.uint8)}
        known.update((n, np.array([each.state(past)])) for n, each in self._plan.automata.items())
        for channel in self._plan.channels:
            cells = channel.array(past.columns)
            known[channel.name] = (
                channel.table(past.columns)[cells] if channel.is_recoded else cells
            )
        for name, values in known.items():
            if not (buffer := self._plan.buffers.get(name)) or not buffer.back:
                continue
            recent = values[-buffer.back :].tolist()
            if buffer.bits == 1:
                margin = np.packbits([0] * (buffer.back - len(recent)) + recent, bitorder="little")
            else:
                size, modulus = buffer.bits // 8, 1 << buffer.bits
                written = b"".join(int(v % modulus).to_bytes(size, "little") for v in recent)
                margin = np.frombuffer(written, np.uint8)
            start = self._layout.starts[name]
            scratch[start - len(margin) : start] = margin


def _cell(bits: int) -> np.dtype[Any]:
    return np.dtype({8: "u1", 64: "i8"}.get(bits, f"V{bits // 8}"))


def _output(rows: int, cell: np.dtype[Any], number: int) -> NDArray[Any]:
    """A large array starts near a huge page's edge, since a small page costs a fault for each 4 kB.

    Each starts a little further in than the last, or all would compete for one part of the cache.
    """
    if (size := rows * cell.itemsize) < 2 * _HUGE_PAGE:
        return np.empty(rows, cell)
    skew, edge = number % 32 * 65 * STEP, _HUGE_PAGE
    pages = np.empty(size + skew + -(size + skew) % edge + edge, np.uint8)
    return pages[-_address(pages) % edge + skew :][:size].view(cell)


def _address(array: NDArray[Any]) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


def _integers(cells: NDArray[Any]) -> NDArray[Any]:
    words = cells.view(np.int64).reshape(len(cells), cells.itemsize // 8)
    if (words[:, 1:] == words[:, :1] >> 63).all():
        return words[:, 0].copy()
    return np.array(
        [int.from_bytes(cell, "little", signed=True) for cell in cells.tolist()], object
    )
