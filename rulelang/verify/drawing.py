"""The Hypothesis strategy behind `rulelang test` and `rulelang.strategies`.

A record is drawn in two parts: a seed for the planter, and a byte for each cell. Nearly every byte
leaves its cell alone, but 1 makes it plain and 0 cuts its position out. So when Hypothesis shrinks
the bytes, it shrinks the record, even inside a planted motif.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from random import Random

import hypothesis
from hypothesis import strategies as st

from rulelang.verify.planting import Planter
from rulelang.verify.records import Record

_EDITED = 32
"""A first byte from here up switches the others off, so most records are just as planted."""
_MOST_BYTES = 2_048
_SEEDS = st.integers(0, 2**64)


def records(
    planter: Planter, plant: Callable[[Random], Record], least: int = 1, salt: int = 0
) -> st.SearchStrategy[Record]:
    """Hypothesis favours a few small seeds, so strategies that must differ each take a `salt`."""
    inputs, least = planter.program.inputs, max(least, planter.program.anchor or 1)
    plain = [
        Decimal(0) if source.kind == "number" else planter.letters[source.name].symbols[0]
        for source in inputs
    ]

    @st.composite
    def record(draw: st.DrawFn) -> Record:
        rows = list(plant(Random(draw(_SEEDS) + (salt << 64))))
        count = min(len(rows), _MOST_BYTES // len(inputs))
        size = 1 + count * len(inputs)
        edits = draw(st.binary(min_size=size, max_size=size))
        for at in reversed(range(count if edits[0] < _EDITED else 0)):
            own = edits[1 + at * len(inputs) :][: len(inputs)]
            if not own[0] and len(rows) > least:
                del rows[at]
            else:
                cells = zip(own, rows[at], plain, strict=True)
                rows[at] = tuple(cell if edit > 1 else other for edit, cell, other in cells)
        return tuple(rows)

    return record()


def drawn(strategy: st.SearchStrategy[Record], count: int, seed: int) -> list[Record]:
    """Hypothesis's examples. They are judged afterwards, together, which is far quicker."""
    found = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        backend="hypothesis",
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def keep(record: Record) -> None:
        found.append(record)

    keep()
    return found
