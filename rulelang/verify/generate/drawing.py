"""The Hypothesis strategies behind `rulelang test` and `rulelang.strategies`."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

import hypothesis
from hypothesis import strategies as st

from rulelang.verify.generate.planting import Planter
from rulelang.verify.letters import plainest
from rulelang.verify.records import Record

Records = st.SearchStrategy[Record]

_MOST_BYTES = 2_048


def planted(plant: Callable[[Random], Record], salt: int = 0) -> Records:
    """Hypothesis favours a few small seeds, so strategies that must differ each take a `salt`."""
    return st.integers(0, 2**64 - 1).map(lambda seed: plant(Random(seed + (salt << 64))))


def shrinkable(records: Records, planter: Planter, least: int) -> Records:
    """The records, with a byte drawn for each cell.

    Nearly every byte leaves its cell alone, but 1 makes it plain and 0 cuts its position out. So
    when Hypothesis shrinks the bytes, it shrinks the record, even inside a planted motif.
    """
    plain = [plainest(source, planter.letters) for source in planter.program.inputs]
    width = len(plain)

    def edited(record: Record, edits: bytes) -> Record:
        rows = list(record)
        for at in reversed(range(len(edits) // width)):
            own = edits[at * width : (at + 1) * width]
            if not own[0] and len(rows) > least:
                del rows[at]
            else:
                cells = zip(own, rows[at], plain, strict=True)
                rows[at] = tuple(cell if edit > 1 else other for edit, cell, other in cells)
        return tuple(rows)

    def with_edits(record: Record) -> Records:
        size = min(len(record) * width, _MOST_BYTES)
        return st.binary(min_size=size, max_size=size).map(lambda edits: edited(record, edits))

    return records.flatmap(with_edits)


def drawn(records: Records, count: int, seed: int) -> list[Record]:
    """Hypothesis's examples. They are judged and shrunk afterwards, in batches: far quicker."""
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
    @hypothesis.given(records)
    def keep(record: Record) -> None:
        found.append(record)

    keep()
    return found
