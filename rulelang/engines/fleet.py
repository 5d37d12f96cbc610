"""Running a theory on a stream in which the rows of many records are interleaved.

Each record is an *entity*, known by its name, with a *tail*: the positions that wait for its next
ones, and before them those that the program looks back to. A block is run behind the tails of the
entities that it has rows of, so its cost does not depend on how many others there are.

Tails are never changed in place. Those that one block leaves are one Batch, and older ones of the
same entities are marked stale. Two such batches are merged once the newer is half the size of the
older, so there are only logarithmically many, and stale tails fill at most half of each.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Numbers, Symbols, Texts, offsets_of, ranges
from rulelang.data.interleaving import rejoined
from rulelang.data.timeline import refuse_going_back
from rulelang.engines import Engines
from rulelang.engines.contract import Results
from rulelang.engines.exactness import Version, Versions
from rulelang.engines.predictor import Request, anchors, check_lengths
from rulelang.engines.recall import rows_to_keep
from rulelang.engines.resuming import Resumer
from rulelang.program import Program
from rulelang.program.definitions import zone_of
from rulelang.results.prediction import Decimals, Prediction


class Tails(NamedTuple):
    """The last positions of some entities. `batch.earlier` counts the positions before them."""

    batch: Batch
    waiting: NDArray[np.int64]
    """How many of each entity's last positions are not settled."""
    values: Mapping[str, NDArray[Any]]
    """Each remembered definition, at every position: 0 at those that wait."""
    ranks: NDArray[np.int64]
    """How many rows of the whole stream came before each position."""

    @classmethod
    def joined(cls, parts: Sequence[Tails], owners: NDArray[np.int64]) -> Tails:
        """`owners` is as for `rejoined`, with a number for each record of each part."""
        batch, index = rejoined(Batch.concat([each.batch for each in parts]), owners)
        waiting = np.bincount(owners + 1, np.concatenate([each.waiting for each in parts]))
        values = {
            name: np.concatenate([each.values[name] for each in parts])[index]
            for name in parts[0].values
        }
        ranks = np.concatenate([each.ranks for each in parts])[index]
        return cls(batch, waiting[1:].astype(np.int64), values, ranks)

    def last(self, records: NDArray[np.int64], lengths: NDArray[np.int64]) -> Tails:
        """So many last positions of each of these records."""
        batch, index = _stretches(self.batch, records, self.batch.offsets[records + 1], lengths)
        values = {name: cells[index] for name, cells in self.values.items()}
        return Tails(batch, self.waiting[records], values, self.ranks[index])

    def take(self, records: NDArray[np.int64]) -> Tails:
        offsets = self.batch.offsets
        return self.last(records, offsets[records + 1] - offsets[records])


def _stretches(
    batch: Batch, records: NDArray[np.int64], ends: NDArray[np.int64], lengths: NDArray[np.int64]
) -> tuple[Batch, NDArray[np.int64]]:
    """Of each of these records, so many positions up to an end; and where those positions were."""
    assert batch.headers is not None and batch.earlier is not None
    index = ranges(ends - lengths, lengths)
    return replace(
        batch.regrouped(index, offsets_of(lengths)),
        headers=batch.headers[records],
        earlier=batch.earlier[records] + ends - lengths - batch.offsets[records],
        record_labels=None if batch.record_labels is None else batch.record_labels[records],
    ), index


class _Shelf:
    """Tails that were stored together. Entity i of them has the number `first + i`."""

    def __init__(self, tails: Tails, first: int) -> None:
        self.tails, self.first = tails, first
        self.fresh = np.ones(len(tails.batch), np.bool_)
        self.size = self.filled = tails.batch.positions + len(tails.batch)
        """The positions and records that are still fresh, and all of them."""

    def mark_stale(self, records: NDArray[np.int64]) -> None:
        offsets = self.tails.batch.offsets
        self.fresh[records] = False
        self.size -= int((offsets[records + 1] - offsets[records] + 1).sum())


class _Store:
    """Every entity's tail, by name."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.shelves: list[_Shelf] = []
        self._next = 0

    def _located(self, names: Sequence[str]) -> Iterable[tuple[_Shelf, Any, Any]]:
        """Each shelf with some of the names: their indices among those, and its records of them."""
        numbers = np.fromiter(map(self.numbers.get, names, repeat(-1)), np.int64, len(names))
        for shelf in self.shelves:
            records = numbers - shelf.first
            if len(found := np.flatnonzero((records >= 0) & (records < len(shelf.fresh)))):
                yield shelf, found, records[found]

    def get(self, names: Sequence[str]) -> list[tuple[Tails, NDArray[np.int64]]]:
        """Tails that include those of the names, each with its index among the names or -1."""
        parts = []
        for shelf, found, records in self._located(names):
            if 2 * len(records) < len(shelf.fresh):
                parts.append((shelf.tails.take(records), found))
            else:
                owners = np.full(len(shelf.fresh), -1)
                owners[records] = found
                parts.append((shelf.tails, owners))
        return parts

    def remove(self, names: Sequence[str]) -> None:
        self._mark_stale(names)
        for name in names:
            del self.numbers[name]
        self._merge_shelves()

    def put(self, names: Sequence[str], tails: Tails) -> None:
        self._mark_stale(names)
        self.shelves.append(self._shelved(names, tails))
        self._merge_shelves()

    def _mark_stale(self, names: Sequence[str]) -> None:
        for shelf, _, records in self._located(names):
            shelf.mark_stale(records)

    def _shelved(self, names: Sequence[str], tails: Tails) -> _Shelf:
        first, self._next = self._next, self._next + len(names)
        self.numbers.update(zip(names, range(first, self._next), strict=True))
        return _Shelf(tails._replace(batch=tails.batch.compacted()), first)

    def _merge_shelves(self) -> None:
        shelves: list[_Shelf] = []
        for shelf in filter(lambda each: each.size, self.shelves):
            merging = [shelf]
            while shelves and shelves[-1].size <= 2 * sum(each.size for each in merging):
                merging.insert(0, shelves.pop())
            if len(merging) > 1 or 2 * shelf.size < shelf.filled:
                fresh = np.concatenate([each.fresh for each in merging])
                owners = np.where(fresh, np.cumsum(fresh) - 1, -1)
                tails = Tails.joined([each.tails for each in merging], owners)
                shelf = self._shelved(tails.batch.names, tails)
            shelves.append(shelf)
        self.shelves = shelves


class Fleet:
    """Each record of a block goes on from the last one of its name.

    A block that is refused changes nothing. However the stream is cut, the same rows come out in
    the same order: each when the row of its entity that settles it has come in.
    """

    def __init__(
        self, program: Program, engines: Engines, request: Request, engine: str, threads: int | None
    ) -> None:
        self._engines, self.request, self._running = engines, request, (engine, threads)
        self._program = program = program.pruned(request.wanted)
        # A label at an anchor is the whole record's, so it too waits for the record's end.
        self.lookahead = None if program.anchor else program.lookahead
        self.remembered = () if self.lookahead is None else program.remembered
        self.versions = Versions(program)
        self.version = self.versions.plain
        """The program whose units the remembered values are in. It only ever gets finer."""
        self._resumer = Resumer(self.version.program, request.wanted)
        self._store = _Store()
        self._held_blocks: list[Tails] = []
        """Where nothing settles before a record's end, blocks are only gathered when needed."""
        self.taken = self.waiting = 0
        """How many rows have come in, and how many of them are not settled."""

    @property
    def names(self) -> list[str]:
        """The entities that have begun and not ended."""
        self._store_held_blocks()
        return list(self._store.numbers)

    def __contains__(self, name: str) -> bool:
        self._store_held_blocks()
        return name in self._store.numbers

    def feed(self, block: Batch) -> Prediction | None:
        """The positions that this bound block settles, if there are any."""
        if not block.positions:
            return None
        new, found = self._arrived(block), None
        if (ahead := self.lookahead) is None:
            self._held_blocks.append(new)
        else:
            names, tails = self._after_tails([new])
            if self._program.time:
                refuse_going_back(tails.batch, self._program.time)
            found = self._settle(names, tails, np.minimum(tails.waiting, ahead))
            if found and not ahead:
                found = replace(found, batch=self._with_cells(found.batch, block))
        self.taken += block.positions
        self.waiting += block.positions - (found.batch.positions if found else 0)
        return found

    def end(self, names: Sequence[str]) -> Prediction | None:
        """Ends these entities, forgets them, and gives their last positions."""
        self._store_held_blocks()
        if not names:
            return None
        tails = self.tails(names)
        try:
            return self._settle(names, tails, None)
        finally:
            self._store.remove(names)
            self.waiting -= int(tails.waiting.sum())

    def tails(self, names: Sequence[str]) -> Tails:
        """All that is known of some of `names`."""
        parts, owners = zip(*self._store.get(names), strict=True)
        return Tails.joined(parts, np.concatenate(owners))

    def restore(self, tails: Tails | None, version: Version, taken: int) -> None:
        """Makes a new fleet go on where another was."""
        self._keep_more_digits(version)
        self.taken = taken
        if tails is not None:
            self.waiting = int(tails.waiting.sum())
            values = {name: tails.values[name] for name in self.remembered}
            self._store.put(tails.batch.names, tails._replace(values=values))

    def _arrived(self, block: Batch) -> Tails:
        """A block as tails in which every position waits."""
        ranks = np.arange(self.taken, self.taken + block.positions)
        if block.arrival is not None:
            ranks[block.order] = ranks.copy()
        columns = dict(block.columns)
        if source := self._program.time:
            columns.setdefault(zone_of(source), Numbers.missing(block.positions))
        headers = block.headers if block.named and block.headers else Texts.of(block.names)
        batch = replace(
            block,
            columns=columns,
            headers=headers,
            named=True,
            earlier=np.zeros(len(block), np.int64),
            arrival=None,
            first_position=0,
            unfinished=False,
        )
        if self.lookahead == 0 or (block.rows and block.rows.per_record):
            batch = replace(batch, rows=None, labels=None)
        # Joined to the tails' values, these take their type.
        values = dict.fromkeys(self.remembered, np.zeros(block.positions, np.bool_))
        return Tails(batch, block.lengths, values, ranks)

    def _with_cells(self, settled: Batch, block: Batch) -> Batch:
        """Where no row waits, the table's own cells and its labels need not pass through tails."""
        assert settled.arrival is not None
        at: Any = slice(None)
        if len(settled) < len(block):
            at = np.arange(block.positions)[block.order][settled.arrival - self.taken]
        rows = block.rows[at] if block.rows and not block.rows.per_record else None
        return replace(settled, rows=rows, labels=block.labels and block.labels[at])

    def _after_tails(self, blocks: Sequence[Tails]) -> tuple[Sequence[str], Tails]:
        """The names in the blocks, and each one's tail with its new positions after it."""
        named = Symbols.of(name for each in blocks for name in each.batch.names)
        held = self._store.get(named.vocabulary)
        owners = np.concatenate([*(owners for _, owners in held), named.codes.astype(np.int64)])
        tails = Tails.joined([*(part for part, _ in held), *blocks], owners)
        newest = blocks[-1].batch
        batch = replace(tails.batch, source=newest.source, decimal=newest.decimal)
        return named.vocabulary, tails._replace(batch=batch)

    def _store_held_blocks(self) -> None:
        if self._held_blocks:
            self._store.put(*self._after_tails(self._held_blocks))
            self._held_blocks = []

    def _settle(
        self, names: Sequence[str], tails: Tails, left: NDArray[np.int64] | None
    ) -> Prediction | None:
        """Gives the positions that wait but for the last `left` of each entity; all, if None."""
        batch, everyone = tails.batch, np.arange(len(names))
        version, results = self._run(tails)
        ends = batch.offsets[1:] - (0 if left is None else left)
        counts = ends - batch.offsets[1:] + tails.waiting
        records = everyone[counts > 0]
        if left is None:
            records = records[np.argsort(tails.ranks[(ends - counts)[records]])]
        settled, index = _stretches(batch, records, ends[records], counts[records])
        settling = index if left is None else index + (self.lookahead or 0)
        settled = replace(settled, arrival=tails.ranks[settling])
        if self._program.anchor:
            check_lengths(settled, self._program.anchor)
            index = index[anchors(settled, self._program.anchor)]
        wanted = {name: results[name][index] for name in self.request.wanted}
        for name, cells in wanted.items() if version.digits else ():
            scale = version.program.definitions[name].body.extent.scale
            if scale != self._program.definitions[name].body.extent.scale:
                wanted[name] = Decimals(cells, 10**scale)
        self._keep_more_digits(version)
        if left is not None:
            values = {name: results[name] for name in self.remembered}
            for cells in values.values():
                cells[ranges(ends, left)] = 0
            lengths = left + rows_to_keep(version.program, batch, values, ends)
            self._store.put(names, Tails(batch, left, values, tails.ranks).last(everyone, lengths))
        return self.request.prediction(settled, wanted) if len(settled) else None

    def _run(self, tails: Tails) -> tuple[Version, Results]:
        batch, wanted = tails.batch, self.request.wanted
        if self.lookahead is None:
            return self.version, self._engines.run(batch, wanted, None, *self._running)
        version, wide = self.versions.fitting(batch, self.version)
        values, resumer = tails.values, self._resumer
        if version is not self.version:
            values = _rescaled(values, self.version.program, version.program)
            resumer = Resumer(version.program, wanted)
        spans = np.stack([batch.lengths - tails.waiting, tails.waiting], axis=1).ravel()
        given = np.tile([True, False], len(batch)).repeat(spans)
        return version, resumer.run(wide, given, values, *self._running)

    def _keep_more_digits(self, version: Version) -> None:
        if version is self.version:
            return
        for shelf in self._store.shelves:
            values = _rescaled(shelf.tails.values, self.version.program, version.program)
            shelf.tails = shelf.tails._replace(values=values)
        self.version, self._resumer = version, Resumer(version.program, self.request.wanted)


def _rescaled(
    values: Mapping[str, NDArray[Any]], coarse: Program, fine: Program
) -> dict[str, NDArray[Any]]:
    """Some definitions' values, in the units of a program that keeps more digits."""
    found = dict(values)
    for name, cells in values.items():
        before, after = (each.definitions[name].body.extent for each in (coarse, fine))
        if cells.dtype != np.bool_:
            scaled = cells.astype(object) * 10 ** (after.scale - before.scale)
            fits = max(-after.low, after.high) < 1 << 63
            found[name] = scaled.astype(np.int64) if fits else scaled
    return found
