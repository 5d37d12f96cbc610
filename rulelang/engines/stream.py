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

from rulelang.data.batch import Batch, Symbols
from rulelang.engines.contract import Past, Results, Run, as_decimals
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

    def feed(self, block: Batch) -> tuple[Batch, Results] | None:
        """The positions that this bound block settles, with their results, if there are any."""
        lookahead = self.lookahead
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
        self._waiting = [self._compacted(tail)]
        self._remember(head, results, continues=len(batch) == 1 and past is not None)
        return head, {name: results[name][: head.positions] for name in self._wanted}

    def _remember(self, head: Batch, results: Results, continues: bool) -> None:
        lookback, end = self._program.lookback, head.positions
        start = max(int(head.offsets[-2]), end - lookback)
        recent = replace(head.cut(start)[1], labels=None, rows=None)
        values = {name: results[name][np.arange(start, end)] for name in self._program.remembered}
        if continues and self._settled and recent.positions < lookback:
            joined = Batch.concat([self._settled, recent])
            recent = joined.cut(max(joined.positions - lookback, 0))[1]
            values = {name: self._after(name, new)[-lookback:] for name, new in values.items()}
        self._settled, self._values = self._compacted(recent), values

    def _after(self, name: str, new: Any) -> Any:
        """What is remembered of a definition, and then its newer values."""
        parts, scale = [self._values[name], new], self._program.definitions[name].body.extent.scale
        if any(isinstance(part, Decimals) for part in parts):
            return Decimals.concat([as_decimals(part, scale) for part in parts])
        return np.concatenate(parts)

    def _compacted(self, batch: Batch) -> Batch:
        """What is kept must not keep every symbol that an endless stream has had."""
        columns = dict(batch.columns)
        for source in self._program.inputs:
            if source.kind == "symbol" and isinstance(column := columns[source.name], Symbols):
                columns[source.name] = column.compacted()
        labels = None if batch.labels is None else batch.labels.compacted()
        return replace(batch, columns=columns, labels=labels)
