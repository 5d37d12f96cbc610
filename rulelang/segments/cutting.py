"""Segments: stretches of records, each cut out as a record of its own.

Whatever reads a segment therefore cannot see past its ends.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Column, Symbols, offsets_of, ranges
from rulelang.program import Program
from rulelang.results.prediction import Prediction
from rulelang.results.spans import Runs, SpanFinder
from rulelang.segments.arrays import Ints, hashed


@dataclass(frozen=True, eq=False)
class Segments:
    """Segment i is record i of `batch`. It came from `records[i]`, at `starts[i]` from 0."""

    batch: Batch
    records: Symbols
    starts: Ints
    keys: NDArray[np.uint64]
    """Equal for the same place in the same record, whichever file it was read from."""
    classes: Ints
    """The class that was observed, or -1."""
    names: Symbols | None = None
    """What a BED file or a theory called each span."""
    minus: NDArray[np.bool_] | None = None
    """Which were read from the minus strand, if any were."""

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Ints:
        return self.batch.lengths

    def take(self, chosen: Ints) -> Segments:
        return Segments(
            _pieces(self.batch, self.batch.offsets[chosen], self.lengths[chosen]),
            self.records[chosen],
            self.starts[chosen],
            self.keys[chosen],
            self.classes[chosen],
            None if self.names is None else self.names[chosen],
            None if self.minus is None else self.minus[chosen],
        )

    def texts(self) -> list[str]:
        """Each segment's symbols, of the first input that has any."""
        column = next((c for c in self.batch.columns.values() if isinstance(c, Symbols)), None)
        if column is None:
            return [""] * len(self)
        cells, gap = column.tolist(), "" if set(map(len, column.vocabulary)) == {1} else " "
        return [gap.join(cells[a:b]) for a, b in pairwise(self.batch.offsets.tolist())]


def cut(batch: Batch, records: Ints, starts: Ints, lengths: Ints) -> Segments:
    """The given stretches of a bound batch. A start counts from 0 in its record."""
    names = batch.names
    places = np.stack([_identities(batch, names)[records], starts, lengths], axis=1)
    return Segments(
        _pieces(batch, batch.offsets[records] + starts, lengths),
        Symbols(records, tuple(names)),
        starts,
        hashed(places),
        np.full(len(starts), -1),
    )


def cut_runs(batch: Batch, runs: Runs) -> Segments:
    records = np.searchsorted(batch.offsets, runs.starts, "right") - 1
    return cut(batch, records, runs.starts - batch.offsets[records], runs.ends - runs.starts)


def runs_of(result: Prediction, where: Sequence[str] = ()) -> tuple[Runs, tuple[str, ...]]:
    """A prediction's spans in order, as positions of its batch, and the names of their values.

    They are the runs of each class, or the chunks that BIO labels mark. With an anchor, a span is
    a whole record.
    """
    finder = SpanFinder(result.program, where)
    runs = finder.add(result)
    if result.program.anchor is not None:
        runs = Runs(result.batch.offsets[runs.starts], result.batch.offsets[runs.ends], runs.values)
    return runs.pick(np.argsort(runs.starts, kind="stable")), finder.names


def labelled_runs(batch: Batch, program: Program, observed: NDArray[Any]) -> Runs:
    return runs_of(Prediction(program, batch, observed))[0]


def commonest(truth: Runs, spans: Runs, classes: int, positions: int) -> Ints:
    """The class that most of each span has, the first on a tie, or -1 if it has no labels."""
    along = np.full(positions, -1, np.int16)
    lengths = truth.ends - truth.starts
    along[ranges(truth.starts, lengths)] = truth.values.repeat(lengths)
    best, most = np.full(len(spans.starts), -1), np.zeros(len(spans.starts), np.int64)
    for number in range(classes):
        running = offsets_of(along == number)
        count = running[spans.ends] - running[spans.starts]
        best[count > most], most = number, np.maximum(count, most)
    return best


def _pieces(batch: Batch, starts: Ints, lengths: Ints) -> Batch:
    index = ranges(starts, lengths)
    columns = {name: column[index] for name, column in batch.columns.items()}
    return Batch(offsets_of(lengths), columns, source=batch.source, bound_to=batch.bound_to)


def _identities(batch: Batch, names: Sequence[str]) -> Ints:
    """A digest of each record's name and content."""
    columns = [_portable(column) for _, column in sorted(batch.columns.items())]
    digests = bytearray()
    for name, (start, stop) in zip(names, pairwise(batch.offsets.tolist()), strict=True):
        digest = blake2b(name.encode(errors="replace"), digest_size=8)
        for cells in columns:
            digest.update(cells[start:stop].data)
        digests += digest.digest()
    return np.frombuffer(digests, "<i8")


def _portable(column: Column) -> NDArray[Any]:
    """Cells that do not depend on the order in which a file's symbols were first met."""
    if not isinstance(column, Symbols):
        return np.ascontiguousarray(column.units, "<i8")
    sums = [zlib.crc32(symbol.encode(errors="replace")) for symbol in column.vocabulary]
    return np.array(sums, "<u4").take(column.codes)
