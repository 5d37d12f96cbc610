"""Running an engine on blocks that may cut a record anywhere.

When a block ends inside a record, its last `lookahead` positions may yet change, so they wait for
the next block. What is settled before them is handed on as the `Past`. A program that looks ahead
without bound settles nothing until its record ends.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.data.batch import Batch
from rulelang.data.timeline import refuse_going_back, times_of
from rulelang.engines.contract import Past, Results, Run, as_decimals
from rulelang.engines.recall import rows_to_keep
from rulelang.program import Program
from rulelang.results.prediction import Decimals


class Stream:
    """`ahead` is how far `run` itself reads, as a model's does: None is to the record's end."""

    def __init__(
        self, program: Program, run: Run, wanted: Sequence[str], ahead: int | None = 0
    ) -> None:
        self._program, self._run, self._wanted = program.pruned(wanted), run, tuple(wanted)
        own = self._program.lookahead
        # A label at an anchor is the whole record's, so it too waits for the record's end.
        self.lookahead = None if program.anchor or own is None or ahead is None else max(own, ahead)
        self._waiting: list[Batch] = []
        self._settled: Batch | None = None
        """The positions of the `Past`."""
        self._values: Results = {}
        self._latest: int | None = None
        """The last time so far in the record that is unfinished."""

    def feed(self, block: Batch) -> tuple[Batch, Results] | None:
        """The positions that this bound block settles, with their results, if there are any."""
        lookahead = self.lookahead
        self._follow_time(block)
        self._waiting.append(block)
        if block.unfinished and lookahead is None and len(block) == 1:
            return None
        batch, self._waiting = Batch.concat(self._waiting), []
        before = self._settled
        past = None if before is None else Past(before.positions, before.columns, self._values)
        if not batch.unfinished:
            self._settled = None
            return batch, self._run(batch, self._wanted, past)

        start = int(batch.offsets[-2])
        if lookahead is None or batch.positions - start <= lookahead:
            self._waiting = [batch.records(len(batch) - 1, len(batch))]
            if len(batch) == 1:
                return None
            self._settled, batch = None, batch.records(0, len(batch) - 1)
            return batch, self._run(batch, self._wanted, past)

        wanted = tuple(dict.fromkeys(self._wanted + self._program.remembered))
        results = self._run(batch, wanted, past)
        head, tail = batch.cut(batch.positions - lookahead)
        self._waiting = [tail.compacted()]
        self._remember(head, results, continues=len(batch) == 1 and past is not None)
        return head, {name: results[name][: head.positions] for name in self._wanted}

    def _follow_time(self, block: Batch) -> None:
        """Only a record that comes whole can be sorted."""
        if not (source := self._program.time) or not len(block):
            return
        if self._latest is not None:
            refuse_going_back(block.records(0, 1), source, self._latest)
        latest = self._latest if len(block) == 1 and block.unfinished else None
        if block.unfinished and (last := block.records(len(block) - 1, len(block))).positions:
            refuse_going_back(last, source)
            latest = int(times_of(last, source)[-1])
        self._latest = latest

    def _remember(self, head: Batch, results: Results, continues: bool) -> None:
        program, end = self._program, head.positions
        start = max(int(head.offsets[-2]), 0 if program.windows else end - program.lookback)
        recent = replace(head.cut(start)[1], labels=None, rows=None)
        values: dict[str, Any] = {name: results[name][start:end] for name in program.remembered}
        if continues and self._settled and start == 0:
            recent = Batch.concat([self._settled, recent])
            values = {name: self._after(name, new) for name, new in values.items()}
        size = recent.positions
        first = size - int(rows_to_keep(program, recent, values, recent.offsets[1:])[0])
        values = {name: each[np.arange(first, size)] for name, each in values.items()}
        recent = recent.cut(first)[1]
        self._settled, self._values = recent.compacted(), values

    def _after(self, name: str, new: Any) -> Any:
        """What is remembered of a definition, and then its newer values."""
        parts, scale = [self._values[name], new], self._program.definitions[name].body.extent.scale
        if any(isinstance(part, Decimals) for part in parts):
            return Decimals.concat([as_decimals(part, scale) for part in parts])
        return np.concatenate(parts)
