"""`predict` with the data in memory, for each bundled theory and for generated ones."""

import ctypes
from functools import partial

import domains
import generated
import loops
import numpy as np
from measuring import row

import rulelang
from rulelang.data import Batch

POSITIONS = 5_000_000
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory():
    """Or chance would decide which side pays for fresh pages for its output."""
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 << 20)


def bundled(name, size):
    keep_freed_memory()
    pool = domains.records(rulelang.load(name))
    pool = Batch.concat([pool] * (1 + size // pool.positions))
    batch = pool.records(0, int(np.searchsorted(pool.offsets, size)))
    batch = batch.cut(size)[0] if batch.lengths[-1] > 10_000 else batch
    return loops.checked(name, batch)[1:]


def unseen(make, size):
    keep_freed_memory()
    text, batch, peer, _ = make(size)
    theory = rulelang.parse(text)
    return lambda: theory.predict(batch, threads=1).codes, peer, np.array_equal


for name in loops.LOOPS:
    row(f"`{name}`", POSITIONS, "positions", "a C loop")(partial(bundled, name))
for name, make in generated.CASES.items():
    row(name, POSITIONS, "positions", "a C loop")(partial(unseen, make))
