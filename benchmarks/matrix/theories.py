"""`predict` with the data in memory, for each bundled theory and for generated ones."""

from functools import partial

import domains
import generated
import loops
import numpy as np
from measuring import row

import rulelang
from rulelang.data import Batch

POSITIONS = 5_000_000


def bundled(name, size):
    pool = domains.records(rulelang.load(name))
    pool = Batch.concat([pool] * (1 + size // pool.positions))
    batch = pool.records(0, int(np.searchsorted(pool.offsets, size)))
    batch = batch.cut(size)[0] if batch.lengths[-1] > 10_000 else batch
    return loops.checked(name, batch)[1:]


def unseen(make, size):
    text, batch, peer, _ = make(size)
    theory = rulelang.parse(text)
    return lambda: theory.predict(batch, threads=1).codes, peer, np.array_equal


for name in loops.LOOPS:
    row(f"`{name}`", POSITIONS, "positions", "a C loop")(partial(bundled, name))
for name, make in generated.CASES.items():
    row(name, POSITIONS, "positions", "a C loop")(partial(unseen, make))
