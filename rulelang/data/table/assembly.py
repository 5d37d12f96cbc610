"""Makes Batches of a table's rows, whatever the table was read from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import (
    SEQUENCE,
    Batch,
    Column,
    Numbers,
    Place,
    Rows,
    Symbols,
    Texts,
    whole_records,
)
from rulelang.data.labels import UNLABELLED, with_labels
from rulelang.data.read_options import Options
from rulelang.data.sequences import Spelling, quoted, recoded
from rulelang.data.table.columns import TRUTHS, Cells, as_symbols, as_texts
from rulelang.data.table.decimals import as_numbers
from rulelang.data.table.entities import EntityNumbers, InterleavedError, NamedRows, by_entity
from rulelang.data.table.missing import CodeGuard, blanked
from rulelang.data.table.roles import Roles, Sample
from rulelang.errors import DataError, counted
from rulelang.program import Input

_NONE = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table."""

    cells: Mapping[int, Cells]
    place: Place
    """The file and line of a row."""
    starts: NDArray[np.int64] | None = None
    """The rows that start a record, where the format marks them."""
    closed: bool = False
    """Whether the last row is known to end its record."""
    decimal: str | None = None
    """The decimal mark, where the rows so far have shown it."""
    records: NDArray[np.int64] | None = None
    """The number of each row's record, once the column that names them is read."""
    times: Mapping[str, Column] = field(default_factory=dict)
    """The time input's column and its zones', once they are read."""


@dataclass(frozen=True)
class Heading:
    """What is known of a table before its rows."""

    source: str
    names: Sequence[str]
    roles: Roles
    delimiter: str = ","
    has_header: bool = True
    decimal: str | None = None

    def wanted(self, options: Options) -> list[int]:
        """The columns that a Chunk must hold."""
        if options.names_only and self.roles.name is not None:
            return [self.roles.name]
        return list(range(len(self.names))) if options.keep_rows else self.roles.used

    def cell(self, chunk: Chunk, at: int) -> Place:
        return lambda row: f"{chunk.place(row)}: column {quoted(self.names[at])}"

    def values(self, chunk: Chunk, at: int, options: Options) -> Cells:
        """A column, less the codes that stand for no value."""
        codes = [code for code in options.missing_codes if code]
        return blanked(chunk.cells[at], codes) if codes else chunk.cells[at]

    def rows(self, chunk: Chunk, options: Options) -> Rows | None:
        if not options.keep_rows:
            return None
        cells = tuple(as_texts(chunk.cells[at]) for at in range(len(self.names)))
        return Rows(
            tuple(self.names), cells, self.roles.per_record, self.delimiter, self.has_header
        )


def assemble(
    heading: Heading, chunks: Iterable[Chunk], options: Options, live: bool = False
) -> Iterator[Batch]:
    if heading.roles.per_record:
        return whole_rows(heading, chunks, options, spellings_for(heading, options))
    entities = EntityNumbers()
    if heading.roles.name is not None:
        chunks = _numbered(heading, chunks, heading.roles.name, entities)
    if options.names_only:
        return _checked_names(chunks, entities)
    if source := next((each for each in options.inputs or () if each.is_time), None):
        chunks = _timed(heading, chunks, options, source, live)
    if heading.roles.name is None:
        blocks = _positions(heading, chunks, options)
    else:
        blocks = by_entity(_named(heading, chunks, options), entities, options, live)
    if source and not live:  # Any row may yet turn out to be the earliest of its record.
        return whole_records(blocks)
    return blocks if live else _at_record_ends(blocks)


def _timed(
    heading: Heading, chunks: Iterable[Chunk], options: Options, source: Input, live: bool
) -> Iterator[Chunk]:
    from rulelang.data.table.times import TimeCells, TimeReader

    at, is_file = heading.roles.inputs[source.name], bool(heading.source)

    def cells_of(chunk: Chunk) -> TimeCells:
        cells, mark = heading.values(chunk, at, options), chunk.decimal or heading.decimal
        return TimeCells(cells, heading.cell(chunk, at), mark, chunk.records, chunk.starts)

    reader = TimeReader(source, options, is_file, is_pipe=is_file and live)
    return (replace(chunk, times=times) for chunk, times in reader.read(chunks, cells_of))


def input_column(cells: Cells, wanted: Input, place: Place, decimal: str | None = None) -> Column:
    if wanted.kind == "number":
        numbers = as_numbers(cells, wanted.places, place, decimal)
        return numbers if wanted.keeps_digits else replace(numbers, written=None)
    symbols = as_symbols(cells)
    if symbols.vocabulary is TRUTHS:  # they have no spelling but the theory's
        spellings = (("False", "True"), ("FALSE", "TRUE"), ("false", "true"), ("0", "1"))
        own = wanted.named.union(wanted.alphabet)
        no, yes = next((pair for pair in spellings if own.intersection(pair)), spellings[0])
        symbols = Symbols(symbols.codes, (no, yes, ""))
    return recoded(symbols, wanted, place) if wanted.vocabulary else symbols


def label_column(cells: Cells) -> Symbols:
    """An empty cell is unlabelled."""
    labels = as_symbols(cells)
    if labels.vocabulary is TRUTHS:
        labels = Symbols(labels.codes, ("0", "1", ""))
    return Symbols.of(label or UNLABELLED for label in labels.vocabulary)[labels.codes]


def spellings_for(heading: Heading, options: Options) -> dict[str, Spelling]:
    inputs = {each.name: each for each in options.inputs or ()}
    return {name: Spelling(inputs.get(name), options.dots) for name in heading.roles.inputs}


def whole_rows(
    heading: Heading, chunks: Iterable[Chunk], options: Options, spellings: Mapping[str, Spelling]
) -> Iterator[Batch]:
    """The blocks of a table in which each row is a record."""
    roles = heading.roles
    records = 0
    for chunk in chunks:
        written = {name: as_texts(chunk.cells[at]).packed() for name, at in roles.inputs.items()}
        names = None if roles.name is None else _names(chunk.cells[roles.name])
        blank = Batch(_NONE, {}, names, source=heading.source, first_record=records, named=True)
        spelt = {}
        for name, texts in written.items():
            spelt[name] = spellings[name].spell(replace(blank, offsets=texts.offsets), texts.data)
        batch = next(iter(spelt.values()))
        for name, other in spelt.items():
            if len(unequal := np.flatnonzero(other.lengths != batch.lengths)):
                row = int(unequal[0])
                raise DataError(
                    f"{heading.cell(chunk, roles.inputs[name])(row)} has "
                    f"{counted(other.lengths[row], 'symbol')}, not {batch.lengths[row]}"
                )
        columns = {name: each.columns[SEQUENCE] for name, each in spelt.items()}
        batch = replace(batch, columns=columns, rows=heading.rows(chunk, options))
        if roles.label is not None and roles.one_label:
            batch = replace(
                batch, record_labels=label_column(heading.values(chunk, roles.label, options))
            )
        elif roles.label is not None:
            batch = with_labels(
                batch, as_texts(chunk.cells[roles.label]), next(iter(written.values()))
            )
        records += len(batch)
        if len(batch):
            yield batch
    for spelling in spellings.values():
        spelling.report(options.notes, heading.source)


def _names(cells: Cells) -> Texts:
    texts = as_texts(cells).packed()
    if len(texts.data) and (texts.data.min() <= ord(" ") or texts.data.max() > ord("~")):
        return Texts.of(" ".join(name.split()) for name in as_symbols(texts).tolist())
    return texts


def _positions(heading: Heading, chunks: Iterable[Chunk], options: Options) -> Iterator[Batch]:
    """A block for each chunk. Its last record is unfinished unless the format says that it ends."""
    roles = heading.roles
    inputs = {each.name: each for each in options.inputs or ()}
    tail: Batch | None = None
    """No positions, at the end of the record that is unfinished."""
    program = options.theory.program if options.theory else None
    guarded = heading.source and not options.missing_codes
    guards = {
        n: CodeGuard(program) for n, each in inputs.items() if guarded and each.kind == "number"
    }
    records = 0
    for chunk in chunks:
        decimal = chunk.decimal or heading.decimal
        size = len(next(iter(chunk.cells.values()), ()))
        if not size and (tail is None or not chunk.closed):
            continue
        starts = _NONE if chunk.starts is None else chunk.starts
        if tail is not None or not len(starts) or starts[0]:
            starts = np.append(0, starts)
        columns = dict(chunk.times)
        for name, at in roles.inputs.items():
            if name in chunk.times:
                continue
            wanted = inputs.get(name, Input(name, "symbol"))
            place = heading.cell(chunk, at)
            column = input_column(heading.values(chunk, at, options), wanted, place, decimal)
            columns[name] = column
            if name in guards and isinstance(column, Numbers):
                guards[name].check(column, place)
        block = Batch(
            np.append(starts, size),
            columns,
            None,
            None
            if roles.label is None
            else label_column(heading.values(chunk, roles.label, options)),
            source=heading.source,
            first_record=records,
            first_position=0 if tail is None else tail.first_position,
            unfinished=not chunk.closed,
            rows=heading.rows(chunk, options),
            named=True,
            decimal=heading.decimal,
        )
        records += len(block) - block.unfinished
        tail = block.cut(size)[1] if block.unfinished else None
        yield block
    if tail is not None:
        yield replace(tail, unfinished=False)


def _numbered(
    heading: Heading, chunks: Iterable[Chunk], at: int, entities: EntityNumbers
) -> Iterator[Chunk]:
    """Names alone part the records, whatever the format marks."""
    for chunk in chunks:
        records = entities.of(chunk.cells[at], heading.cell(chunk, at))
        yield replace(chunk, records=records, starts=None, closed=False)


def _named(heading: Heading, chunks: Iterable[Chunk], options: Options) -> Iterator[NamedRows]:
    records = None

    def noted(chunk: Chunk) -> Chunk:
        nonlocal records
        records = chunk.records
        return chunk

    for block in _positions(heading, map(noted, chunks), options):
        if block.positions:
            assert records is not None
            yield NamedRows(replace(block, first_position=0), records)


def _checked_names(numbered: Iterable[Chunk], entities: EntityNumbers) -> Iterator[Batch]:
    """No blocks: only an error, if some record's rows do not stand together."""
    if not all(entities.are_together for _ in numbered):
        raise InterleavedError
    yield from ()


def _at_record_ends(blocks: Iterable[Batch]) -> Iterator[Batch]:
    """Moves each block's unfinished record to the next block, unless it fills that one too."""
    held = None
    for block in blocks:
        if held is not None and len(block) == 1 and block.unfinished:
            yield held
        elif held is not None and not block.positions:
            block = replace(held, unfinished=False)
        elif held is not None:
            block = Batch.concat([_compacted(held), block])
        last = len(block) - block.unfinished
        held = block.records(last, last + 1) if block.unfinished else None
        if last:
            yield block.records(0, last)


def _compacted(batch: Batch) -> Batch:
    """Without this, the words of every block would be handed on to the next."""
    columns = {
        name: column.compacted() if isinstance(column, Symbols) and column.is_wide else column
        for name, column in batch.columns.items()
    }
    return replace(batch, columns=columns)


def sampler(column: Callable[[int, int | None], Cells]) -> Sample:
    """`column` gives a column's cells, up to a row. Most often the first few are enough."""

    def cells(at: int) -> Iterator[str]:
        yield from (first := as_symbols(column(at, 16)).tolist())
        yield from as_symbols(column(at, None)).tolist()[len(first) :]

    return cells
