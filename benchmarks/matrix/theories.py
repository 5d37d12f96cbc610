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


def best_path(size):
    keep_freed_memory()
    theory = rulelang.parse(rulelang.load("topology").text.replace("likeliest.", "best."))
    batch = rulelang.data.bind(domains.proteins(size), theory.program.inputs)
    return labelling(theory, batch), loops.viterbi(theory, batch), np.array_equal


def unseen(make, size):
    keep_freed_memory()
    text, batch, peer, _ = make(size)
    return labelling(rulelang.parse(text), batch), peer, np.array_equal


def labelling(theory, batch):
    return lambda: theory.predict(batch, threads=1).codes


for name in loops.LOOPS:
    row(f"`{name}`", POSITIONS, "positions", "a C loop")(partial(bundled, name))
row("`topology`, the best path", POSITIONS // 5, "positions", "a C loop")(best_path)
for (name, shape), make in generated.CASES.items():
    row(name, POSITIONS, "positions", "a C loop", shape=shape)(partial(unseen, make))
