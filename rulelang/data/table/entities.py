"""Makes records of a table's rows by the column of `--group`, in whatever mix the rows come.

    a b a c b        ->        a a | b b | c        arrival 0 2 | 1 4 | 3

A record is whole only at the table's end, since any name may come again. So the rows are held until
then, with two exceptions. A long file is looked through once, and if each record's rows stand
together it is read as it comes. And a pipe is handed on in pieces to a caller that asks for them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Place, Texts
from rulelang.data.interleaving import stable_order
from rulelang.data.read_options import Options
from rulelang.data.table.columns import Cells, as_symbols
from rulelang.errors import DataError

_HELD_BLOCKS = 32
"""A file of no more blocks than this is held in memory rather than read twice."""


class InterleavedError(DataError):
    """A record's name came again after other records' rows, where it was not expected to."""


class EntityNumbers:
    """Numbers the names in the order in which they first come.

    A record's name is on each of its rows, or else on its first alone.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.are_together = True
        """Whether no name has yet come again after another."""
        self._numbers: dict[str, int] = {}
        self._last = -1
        self._named_rows = 0
        self._empty = ""
        """The place of the first row that has no name."""

    def of(self, cells: Cells, place: Place) -> NDArray[np.int64]:
        """The number of each row's record."""
        column = as_symbols(cells)
        if not len(column):
            return np.zeros(0, np.int64)
        starts = np.flatnonzero(np.append(True, column.codes[1:] != column.codes[:-1]))
        codes, lengths = column.codes[starts], np.diff(starts, append=len(column))
        runs, first = np.arange(len(codes)), np.full(len(column.vocabulary), len(codes))
        first[codes[::-1]] = runs[::-1]
        numbers = np.array([self._numbers.get(name, -1) for name in column.vocabulary], np.int64)
        new = np.flatnonzero((numbers < 0) & (first < len(codes)))
        for code in new[np.argsort(first[new])].tolist():
            numbers[code] = self._added(column.vocabulary[code])
        found: NDArray[np.int64] = numbers[codes]
        unnamed = found < 0
        self._named_rows += len(column) - int(lengths[unnamed].sum())
        if unnamed.any():
            self._empty = self._empty or place(int(starts[unnamed.argmax()]))
            found = np.append(found, self._last)[np.maximum.accumulate(np.where(unnamed, -1, runs))]
        if self._empty and (self._named_rows > len(self.names) or found[0] < 0):
            raise DataError(f"{self._empty} is empty, so the row is in no record of --group")
        self.are_together &= bool(found[0] >= self._last and (found[1:] >= found[:-1]).all())
        self._last = int(found[-1])
        return found.repeat(lengths)

    def _added(self, written: str) -> int:
        if not (name := " ".join(written.split())):
            return -1
        if name not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers.setdefault(written, self._numbers[name])

    def headers(self, numbers: NDArray[np.int64]) -> Texts:
        return Texts.of(map(self.names.__getitem__, numbers.tolist()))


class NamedRows(NamedTuple):
    """Some rows in the table's order, as one record, and the number of the record of each."""

    block: Batch
    numbers: NDArray[np.int64]


def by_entity(
    parts: Iterable[NamedRows], entities: EntityNumbers, options: Options, live: bool
) -> Iterator[Batch]:
    if live and options.piecemeal:
        yield from _pieces(parts, entities)
        return
    parts = iter(parts)
    held = list(islice(parts, _HELD_BLOCKS))
    is_long = len(held) == _HELD_BLOCKS
    if is_long and entities.are_together and options.are_together and options.are_together():
        yield from _runs(chain(_drained(held), parts), entities)
    elif held := [*held, *parts]:
        numbers = np.concatenate([each.numbers for each in held])
        whole = Batch.concat([each.block for each in _drained(held)])
        yield _gathered(whole, numbers, entities, entities.are_together)[0]


def _drained(held: list[NamedRows]) -> Iterator[NamedRows]:
    """Empties the list as it goes, to free their memory."""
    while held:
        yield held.pop(0)


def _gathered(
    block: Batch, numbers: NDArray[np.int64], entities: EntityNumbers, together: bool
) -> tuple[Batch, NDArray[np.int64]]:
    """The rows as records, and the records' numbers."""
    order: Any = slice(None) if together else stable_order(numbers)
    numbers = numbers[order]
    starts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
    batch = block.regrouped(order, np.append(starts, len(numbers)))
    present, arrival = numbers[starts], None if together else order
    return replace(batch, headers=entities.headers(present), arrival=arrival), present


def _runs(parts: Iterable[NamedRows], entities: EntityNumbers) -> Iterator[Batch]:
    """Each block's last record is unfinished, so the next block starts with it."""
    tail: Batch | None = None
    for block, numbers in parts:
        if not entities.are_together:
            raise InterleavedError(f"{block.source}: the file changed while it was read")
        first = int(numbers[0]) if tail is None else tail.first_record
        present = np.arange(first, numbers[-1] + 1)
        block = replace(
            block,
            offsets=np.append(numbers.searchsorted(present), len(numbers)),
            headers=entities.headers(present),
            first_record=first,
            first_position=0 if tail is None else tail.first_position,
            unfinished=True,
        )
        tail = block.cut(block.positions)[1]
        yield block
    if tail is not None:
        yield replace(tail, unfinished=False)


def _pieces(parts: Iterable[NamedRows], entities: EntityNumbers) -> Iterator[Batch]:
    counts = np.zeros(0, np.int64)
    for block, numbers in parts:
        if len(counts) < len(entities.names):
            counts = np.append(counts, np.zeros(len(entities.names), np.int64))
        block, present = _gathered(block, numbers, entities, together=False)
        yield replace(block, earlier=counts[present])
        counts[present] += block.lengths
