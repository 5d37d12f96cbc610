"""How much of a pipe of interleaved records to read at once, while its writer is ahead.

Each block is run behind the rows that its entities' windows still cover. If a block is a fixed
share of those, a row costs the same whether the windows are of a minute or of a day.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rulelang.data.batch import Batch
from rulelang.data.text_input import TextInput
from rulelang.data.timeline import times_of
from rulelang.program import Program

_LEAST, _MOST = 8, 128
"""In the blocks by which a file is read."""
_KEPT_TO_NEW = 6


def caught_up(blocks: Iterable[Batch], pipe: TextInput, program: Program) -> Iterator[Batch]:
    """The same blocks, which are read from the pipe only as they are asked for."""
    usual, rows, first = pipe.size, 0, None
    longest = max((each.length for each in program.windows if each.clock[0]), default=0)
    pipe.catch_up(_LEAST * usual)
    for block in blocks:
        rows += block.positions
        kept = len(block) * program.lookback / max(rows, 1)  # As a share of all that has come.
        if program.time and block.positions:
            times = times_of(block, program.time)
            first = int(times.min()) if first is None else first
            kept = max(kept, longest / max(int(times.max()) - first, 1))
        size = int(pipe.bytes_read * min(kept, 1) / _KEPT_TO_NEW)
        pipe.catch_up(min(max(size, _LEAST * usual), _MOST * usual))
        yield block
