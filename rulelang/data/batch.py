"""The Batch: records as flat columns. Nothing here makes an object per position or per record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, count, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulelang.data.gathering import gather
from rulelang.program import Input
from rulelang.program.views import View

Index = slice | NDArray[Any]
Place = Callable[[int], str]
"""Says, for a message, where the cell with some index came from."""
_Part = TypeVar("_Part", "Symbols", "Texts")

SEQUENCE = "sequence"
"""The name of the one column of a FASTA file, a string or a table of sequences, before binding."""


def offsets_of(lengths: Iterable[int] | NDArray[Any]) -> NDArray[np.int64]:
    """Where each of the consecutive pieces with these lengths starts, and where the last ends."""
    sizes = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def ranges(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The indices of all the ranges, one after another."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


@dataclass(frozen=True, eq=False)
class Symbols:
    """Each code is an index into `vocabulary`. Codes are uint8 for up to 255 symbols."""

    codes: NDArray[np.integer[Any]]
    vocabulary: tuple[str, ...]

    @classmethod
    def of(cls, symbols: Iterable[str]) -> Symbols:
        index = defaultdict[str, int](count().__next__)
        codes = np.fromiter(map(index.__getitem__, symbols), np.int32)
        return cls(codes.astype(code_type(len(index)), copy=False), tuple(index))

    @classmethod
    def concat(cls, parts: Sequence[Symbols]) -> Symbols:
        if all(part.vocabulary == parts[0].vocabulary for part in parts):
            return cls(np.concatenate([part.codes for part in parts]), parts[0].vocabulary)
        merged = cls.of(chain.from_iterable(part.vocabulary for part in parts))
        starts = offsets_of(len(part.vocabulary) for part in parts)
        recoded = [merged.codes[at:][part.codes] for at, part in zip(starts, parts, strict=False)]
        return cls(np.concatenate(recoded), merged.vocabulary)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Index) -> Symbols:
        return Symbols(self.codes[index], self.vocabulary)

    def tolist(self) -> list[str]:
        return [self.vocabulary[code] for code in self.codes.tolist()]

    def text(self) -> str:
        """The symbols in one string, where each is one character."""
        letters = "".join(self.vocabulary)
        if self.is_wide or not letters.isascii():
            return "".join(self.tolist())
        return self.codes.tobytes().translate(letters.encode().ljust(256)).decode()

    @property
    def is_wide(self) -> bool:
        return self.codes.dtype != np.uint8

    def viewed(self, view: View) -> Symbols:
        """Each symbol as it is seen through a view."""
        if not view:
            return self
        seen = Symbols.of(view.of_all(self.vocabulary))
        return seen[self.codes]

    def compacted(self) -> Symbols:
        """The same symbols, with only those that occur in the vocabulary."""
        occurs = np.zeros(len(self.vocabulary), np.bool_)
        occurs[self.codes] = True
        if occurs.all():
            return self
        vocabulary = tuple(compress(self.vocabulary, occurs.tolist()))
        return Symbols(
            (np.cumsum(occurs) - 1).astype(code_type(len(vocabulary)))[self.codes], vocabulary
        )


def code_type(symbols: int) -> type[np.integer[Any]]:
    return np.uint8 if symbols <= 255 else np.int32


@dataclass(frozen=True, eq=False)
class Numbers:
    """Decimals as counts of `10 ** -places`. Where a cell is not `known`, its count is 0."""

    units: NDArray[np.int64]
    known: NDArray[np.bool_]
    places: int
    written: Texts | NDArray[np.float64] | None = None
    """The cells, with decimal points, where some may have digits that `units` has rounded off."""

    @classmethod
    def missing(cls, size: int) -> Numbers:
        """So many cells with no value, which take no memory."""
        return cls(np.broadcast_to(np.int64(0), size), np.broadcast_to(False, size), 0)

    @classmethod
    def concat(cls, parts: Sequence[Numbers]) -> Numbers:
        (places,) = {part.places for part in parts}
        units = np.concatenate([part.units for part in parts])
        known = np.concatenate([part.known for part in parts])
        return cls(units, known, places, _join_written(parts))

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, index: Index) -> Numbers:
        written = None if self.written is None else self.written[index]
        return Numbers(self.units[index], self.known[index], self.places, written)


@dataclass(frozen=True, eq=False)
class Texts:
    """Strings as one run of UTF-8: string i is `data[offsets[i] : offsets[i + 1]]`."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, strings: Iterable[str]) -> Texts:
        parts: Sequence[str | bytes] = (strings := list(strings))
        data = (text := "".join(strings)).encode(errors="replace")
        if not text.isascii():
            parts = [string.encode(errors="replace") for string in strings]
        return cls(np.frombuffer(data, np.uint8), offsets_of(map(len, parts)))

    @classmethod
    def between(
        cls, data: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]
    ) -> Texts:
        """The given ranges of the bytes."""
        return cls(*gather(data, starts, ends))

    @classmethod
    def concat(cls, parts: Sequence[Texts]) -> Texts:
        data = np.concatenate([part.data[part.offsets[0] : part.offsets[-1]] for part in parts])
        return cls(data, offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Index) -> Texts:
        if isinstance(index, slice):
            start, stop, _ = index.indices(len(self))
            return Texts(self.data, self.offsets[start : max(start, stop) + 1])
        return Texts.between(self.data, self.offsets[:-1][index], self.offsets[1:][index])

    def packed(self) -> Texts:
        """The same strings, with no other bytes in `data`."""
        start, stop = self.offsets[0], self.offsets[-1]
        return Texts(self.data[start:stop], self.offsets - start if start else self.offsets)

    def text(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def tolist(self) -> list[str]:
        data = self.data[self.offsets[0] : self.offsets[-1]].tobytes()
        bounds = (self.offsets - self.offsets[0]).tolist()
        return [data[start:stop].decode() for start, stop in pairwise(bounds)]


Column = Symbols | Numbers


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's own cells as they were written: a column of `cells` for each of the `names`."""

    names: tuple[str, ...]
    cells: tuple[Texts, ...]
    per_record: bool
    """Whether a row is a whole record, as in a table of sequences, or else one position."""
    delimiter: str = ","
    has_header: bool = True
    """False where the file has no header row, so that the reader supplied the names."""

    @classmethod
    def concat(cls, parts: Sequence[Rows]) -> Rows:
        columns = zip(*(part.cells for part in parts), strict=True)
        return replace(parts[0], cells=tuple(map(Texts.concat, columns)))

    def __len__(self) -> int:
        return len(self.cells[0])

    def __getitem__(self, index: Index) -> Rows:
        return replace(self, cells=tuple(column[index] for column in self.cells))


@dataclass(frozen=True, eq=False)
class Batch:
    """Records, or one block of a stream of them.

    Record i has the positions `offsets[i]` up to `offsets[i + 1]` of every column, and
    `offsets[0]` is 0. A long record may come in several blocks: each but the last is
    `unfinished`, and each but the first has a `first_position`, with the same header.

    A Batch is *bound* to a theory when its columns are the theory's inputs, by name: `Symbols` in
    the input's own vocabulary where its alphabet is closed, and `Numbers` with the input's places.
    """

    offsets: NDArray[np.int64]
    columns: Mapping[str, Column]
    headers: Texts | None = None
    """Each record's header. Its name is the header's first word, or else its number from 1."""
    labels: Symbols | None = None
    """The observed label at each position, as written; `?` is unlabelled."""
    record_labels: Symbols | None = None
    """The observed label of each whole record, for a theory with an anchor."""
    source: str = ""
    """The file that the records came from, for messages."""
    first_record: int = 0
    """How many records of the stream began before this block's first."""
    first_position: int = 0
    """How many positions of the first record came in earlier blocks."""
    unfinished: bool = False
    """Whether the last record goes on in the next block."""
    rows: Rows | None = None
    """The table that the records came from, if it was read with `keep_rows`."""
    bound_to: tuple[Input, ...] = ()
    """The inputs that `bind` has checked the columns against."""
    named: bool = False
    """Whether each header is all name, spaces included, as a table's cell is."""
    decimal: str | None = None
    """The table's decimal mark, for a column that is still text and does not show its own."""
    annotations: NDArray[np.object_] | None = None
    """For each record, its `Annotation` or None."""
    arrival: NDArray[np.int64] | None = None
    """Where records' rows were interleaved: a number for each position that rises with its row."""
    earlier: NDArray[np.int64] | None = None
    """How many positions of each record came in earlier blocks, in a stream that is *piecemeal*:
    one in which any record may go on in a later block, where it is known by its name."""
    characters: NDArray[np.int64] | None = None
    """Of raw text: for each position, where its token starts and ends in the text, from 0."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def positions(self) -> int:
        return int(self.offsets[-1])

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @cached_property
    def order(self) -> Index:
        """The positions in the order of the table's rows."""
        if self.arrival is None or not self.positions:
            return slice(None)
        ranks: NDArray[np.int64] = self.arrival - self.arrival.min()
        if ranks.max() >= self.positions:
            return np.argsort(ranks)
        order = np.empty_like(ranks)
        order[ranks] = np.arange(self.positions)
        return order

    def before(self, records: Any) -> Any:
        """How many positions of a record, or of each of some, were in earlier blocks."""
        earlier = 0 if self.earlier is None else self.earlier[records]
        return earlier + (records == 0) * self.first_position

    def name(self, record: int) -> str:
        return self._name(record, self.headers.text(record) if self.headers else "")

    def _name(self, record: int, header: str) -> str:
        words = [header] if self.named and header else header.split(maxsplit=1)
        return words[0] if words else str(self.first_record + record + 1)

    @property
    def names(self) -> list[str]:
        headers = self.headers.tolist() if self.headers else [""] * len(self)
        return list(map(self._name, count(), headers))

    def place(self, position: int) -> str:
        """Where an index into the columns is, for a message."""
        record = int(np.searchsorted(self.offsets, position, "right")) - 1
        inside = position - int(self.offsets[record]) + self.before(record)
        return f"{self.record_place(record)}, position {inside + 1}"

    def record_place(self, record: int) -> str:
        return f"{self.source}{': ' if self.source else ''}record `{self.name(record)}`"

    def take(self, records: Sequence[int] | NDArray[np.int64]) -> Batch:
        """The given whole records, in the given order. They keep their names."""
        chosen = np.asarray(records, np.int64)
        lengths = self.lengths[chosen]
        taken = self._select(chosen, ranges(self.offsets[chosen], lengths), offsets_of(lengths))
        headers = taken.headers
        if headers is None or not np.diff(headers.offsets).all():
            written = [""] * len(taken) if headers is None else headers.tolist()
            named = zip(written, chosen.tolist(), strict=True)
            headers = Texts.of(header or self.name(record) for header, record in named)
        return replace(taken, headers=headers, first_position=0, unfinished=False, arrival=None)

    def regrouped(self, positions: Index, offsets: NDArray[np.int64]) -> Batch:
        """Those positions as other records, which have no headers or labels of their own yet."""
        bare = replace(self, headers=None, record_labels=None, earlier=None, unfinished=False)
        return bare._select(slice(0), positions, offsets)

    def compacted(self) -> Batch:
        """The same, without the symbols that an endless stream has had and this batch has not."""
        columns = dict(self.columns)
        for source in self.bound_to:
            if source.kind == "symbol" and isinstance(column := columns[source.name], Symbols):
                columns[source.name] = column.compacted()
        labels = None if self.labels is None else self.labels.compacted()
        return replace(self, columns=columns, labels=labels)

    def records(self, start: int, stop: int) -> Batch:
        """Records `start` up to `stop`, sharing this batch's memory."""
        stop = min(stop, len(self))
        offsets = self.offsets[start : stop + 1]
        part = self._select(
            slice(start, stop), slice(offsets[0], offsets[-1]), offsets - offsets[0]
        )
        return replace(
            part,
            first_record=self.first_record + start,
            first_position=0 if start else self.first_position,
            unfinished=self.unfinished and start < stop == len(self),
        )

    def cut(self, position: int) -> tuple[Batch, Batch]:
        """The two blocks that meet at a position of the last record."""
        last, inside = len(self) - 1, position - int(self.offsets[-2])
        head = self._select(slice(None), slice(position), np.minimum(self.offsets, position))
        tail = self._select(
            slice(last, None), slice(position, None), np.array([0, self.positions - position])
        )
        return replace(head, unfinished=True), replace(
            tail,
            first_record=self.first_record + last,
            first_position=inside + (0 if last else self.first_position),
        )

    def _select(self, records: Index, positions: Index, offsets: NDArray[np.int64]) -> Batch:
        rows = self.rows
        return replace(
            self,
            offsets=offsets,
            rows=None if rows is None else rows[records if rows.per_record else positions],
            columns={name: column[positions] for name, column in self.columns.items()},
            headers=None if self.headers is None else self.headers[records],
            labels=None if self.labels is None else self.labels[positions],
            record_labels=None if self.record_labels is None else self.record_labels[records],
            annotations=None if self.annotations is None else self.annotations[records],
            arrival=None if self.arrival is None else self.arrival[positions],
            earlier=None if self.earlier is None else self.earlier[records],
            characters=None if self.characters is None else self.characters[positions],
        )

    @classmethod
    def concat(cls, blocks: Sequence[Batch]) -> Batch:
        """Consecutive blocks as one, with the pieces of a record joined."""
        if len(blocks) == 1:
            return blocks[0]
        # A record that goes on is described by its last piece, so the others are left out.
        kept = [slice(len(block) - block.unfinished) for block in blocks[:-1]] + [slice(None)]
        starts = offsets_of(block.positions for block in blocks)
        ends = [b.offsets[1:][k] + at for b, k, at in zip(blocks, kept, starts, strict=False)]
        whole = [slice(None)] * len(blocks)
        return replace(
            blocks[0],
            offsets=np.concatenate([starts[:1], *ends]),
            columns={
                name: _concat_columns([block.columns[name] for block in blocks])
                for name in blocks[0].columns
            },
            headers=_join([b.headers for b in blocks], [len(b) for b in blocks], kept, _blank),
            labels=_join([b.labels for b in blocks], np.diff(starts).tolist(), whole, _unlabelled),
            record_labels=_join(
                [b.record_labels for b in blocks], [len(b) for b in blocks], kept, _unlabelled
            ),
            rows=_join_rows([block.rows for block in blocks], kept),
            annotations=_join_annotations(blocks, kept),
            unfinished=blocks[-1].unfinished,
            named=all(block.named for block in blocks if block.headers is not None),
            arrival=_join_arrivals(blocks),
            characters=_join_characters([block.characters for block in blocks]),
            earlier=None
            if any(block.earlier is None for block in blocks)
            else np.concatenate([block.before(np.arange(len(block))) for block in blocks]),
        )


def _join_characters(parts: Sequence[NDArray[np.int64] | None]) -> NDArray[np.int64] | None:
    known = [part for part in parts if part is not None]
    return np.concatenate(known) if len(known) == len(parts) else None


def _join_arrivals(blocks: Sequence[Batch]) -> NDArray[np.int64] | None:
    """The rows of each block came after those of the one before."""
    if all(block.arrival is None for block in blocks):
        return None
    arrival, start = np.empty(sum(block.positions for block in blocks), np.int64), 0
    for block in blocks:
        stop = start + block.positions
        arrival[start:stop][block.order] = np.arange(start, stop)
        start = stop
    return arrival


def _join_rows(parts: Sequence[Rows | None], kept: Sequence[slice]) -> Rows | None:
    """The rows of one table, or None where the blocks are not all of the same kind of table."""
    tables = [part for part in parts if part is not None]
    if len(tables) < len(parts) or len({(rows.names, rows.per_record) for rows in tables}) > 1:
        return None
    return Rows.concat([r[k] if r.per_record else r for r, k in zip(tables, kept, strict=True)])


def _join_annotations(blocks: Sequence[Batch], kept: Sequence[slice]) -> NDArray[np.object_] | None:
    if all(block.annotations is None for block in blocks):
        return None
    parts = (np.full(len(b), None) if b.annotations is None else b.annotations for b in blocks)
    return np.concatenate([part[keep] for part, keep in zip(parts, kept, strict=True)])


def _join_written(parts: Sequence[Numbers]) -> Texts | NDArray[np.float64] | None:
    """A cell that was not rounded is left empty."""
    if all(part.written is None for part in parts):
        return None
    if not any(isinstance(part.written, Texts) for part in parts):
        floats: list[Any] = [
            np.full(len(p), np.nan) if p.written is None else p.written for p in parts
        ]
        return np.concatenate(floats)
    cells = (_blank(len(p)) if p.written is None else p.written for p in parts)
    return Texts.concat(
        [c if isinstance(c, Texts) else Texts.of(map(repr, c.tolist())) for c in cells]
    )


def _concat_columns(parts: Sequence[Any]) -> Column:
    return Symbols.concat(parts) if isinstance(parts[0], Symbols) else Numbers.concat(parts)


def _blank(size: int) -> Texts:
    return Texts(np.zeros(0, np.uint8), np.zeros(size + 1, np.int64))


def _unlabelled(size: int) -> Symbols:
    return Symbols(np.zeros(size, np.uint8), ("?",))


def _join(
    parts: Sequence[_Part | None],
    sizes: Sequence[int],
    kept: Sequence[slice],
    absent: Callable[[int], _Part],
) -> _Part | None:
    if all(part is None for part in parts):
        return None
    filled = [
        (absent(size) if part is None else part)[keep]
        for part, size, keep in zip(parts, sizes, kept, strict=True)
    ]
    return type(filled[0]).concat(filled)


def whole_records(blocks: Iterable[Batch]) -> Iterator[Batch]:
    """The same stream, in blocks that cut no record."""
    held: list[Batch] = []
    for block in blocks:
        whole = len(block) - block.unfinished
        if whole or not (held or block.unfinished):
            yield Batch.concat([*held, block.records(0, whole) if block.unfinished else block])
            held = []
        if block.unfinished:
            held.append(block.records(whole, len(block)))
    if held:
        yield replace(Batch.concat(held), unfinished=False)
