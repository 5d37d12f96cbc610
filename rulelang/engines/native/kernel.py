"""A compiled plan, and calling it on a batch."""

from __future__ import annotations

import os
import struct
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_int64, c_void_p
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.engines.contract import Past
from rulelang.engines.native import tiles
from rulelang.engines.native.plan import STEP, Plan, lay_out
from rulelang.engines.native.stages import Stages
from rulelang.jit import Processor, compiled

_WORTH_A_THREAD = 1 << 23
"""In positions times operations."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Kernel:
    def __init__(self, plan: Plan, capacity: int, target: Processor) -> None:
        self._plan = plan
        self._starts, self._size = lay_out(plan, capacity)
        stages = Stages(plan, self._starts, target.shuffle).text()
        text = tiles.text(plan, self._starts, capacity) + stages
        parameters = (c_void_p, c_void_p, c_int64, c_int64, c_char_p)
        self._run = compiled(text, "run", parameters, target=target)
        self._work = sum(stage.size + 1 for stage in plan.stages)
        self._cells = [_cell(plan.buffers[name].bits) for name in plan.outputs.values()]

    def run(self, batch: Batch, past: Past | None, threads: int | None) -> list[NDArray[Any]]:
        """The outputs, as bytes, int64 or Python integers."""
        positions, offsets = batch.positions, np.ascontiguousarray(batch.offsets, np.int64)
        outputs = [np.empty(positions, cell) for cell in self._cells]
        arrays = [channel.array(batch.columns) for channel in self._plan.channels] + outputs
        if any(len(array) != positions for array in arrays):
            raise ValueError("a column's length is not that of the batch")
        addresses = struct.pack(f"{len(arrays)}P", *map(_address, arrays))

        def run(first: int, stop: int) -> None:
            scratch = np.zeros(self._size + STEP, np.uint8)
            address = _address(scratch)
            skipped = -address % STEP
            if past and first == 0:
                self._recall(scratch[skipped:], past)
            self._run(address + skipped, _address(offsets), first, stop, addresses)

        if threads is None:
            worth = positions * self._work // _WORTH_A_THREAD
            threads = min(worth, cores()) if worth > 1 else 1
        if threads == 1 or len(batch) == 1:
            run(0, len(batch))
        else:
            shares = np.linspace(0, positions, min(threads, len(batch)) + 1)[1:-1]
            cuts = sorted({0, *np.searchsorted(offsets, shares).tolist(), len(batch)})
            with ThreadPoolExecutor(threads) as pool:
                others = [pool.submit(run, *share) for share in pairwise(cuts[1:])]
                run(0, cuts[min(1, len(cuts) - 1)])
                for other in others:
                    other.result()
        return [_integers(output) if output.dtype.kind == "V" else output for output in outputs]

    def _recall(self, scratch: NDArray[np.uint8], past: Past) -> None:
        """Put the positions before the batch into the buffers' margins."""
        known = dict(past.values)
        for channel in self._plan.channels:
            known[channel.name] = channel.array(past.columns) + (channel.holds != "units")
        for name, values in known.items():
            if not (buffer := self._plan.buffers.get(name)) or not buffer.back:
                continue
            recent = values[-buffer.back :].tolist()
            if buffer.bits == 1:
                margin = np.packbits([0] * (buffer.back - len(recent)) + recent, bitorder="little")
            else:
                cells = (
                    int(v % (1 << buffer.bits)).to_bytes(buffer.bits // 8, "little") for v in recent
                )
                margin = np.frombuffer(b"".join(cells), np.uint8)
            scratch[self._starts[name] - len(margin) : self._starts[name]] = margin


def _cell(bits: int) -> np.dtype[Any]:
    return np.dtype({8: "u1", 64: "i8"}.get(bits, f"V{bits // 8}"))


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
