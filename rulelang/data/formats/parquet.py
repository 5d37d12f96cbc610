"""Parquet tables, read by Arrow a part at a time."""

from __future__ import annotations

import io
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from rulelang.data.batch import Batch
from rulelang.data.read_options import Options
from rulelang.data.table.assembly import Chunk, Heading, assemble
from rulelang.data.table.columns import as_symbols, from_arrow
from rulelang.data.table.roles import assign
from rulelang.errors import DataError


def read_parquet(file: IO[bytes], source: str, options: Options) -> Iterator[Batch]:
    try:
        whole = file if file.seekable() else io.BytesIO(file.read())
        # Left to itself, Arrow fetches every row group ahead and keeps them all.
        table = parquet.ParquetFile(whole, pre_buffer=False, buffer_size=1 << 20)
        names = table.schema_arrow.names
        if not table.metadata.num_rows:
            return
        sample = partial(_cells, table)
        heading = Heading(
            source, names, assign(names, sample, options, source), decimal=options.decimal
        )
        group = table.metadata.row_group(0)
        row_bytes = max(8, group.total_byte_size // max(group.num_rows, 1))
        rows = max(1, options.block_size // row_bytes)
        yield from assemble(heading, _parquet_chunks(table, heading, rows, options), options)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{source}: cannot read the Parquet file: {error}") from None


def _cells(table: Any, at: int) -> Iterator[str]:
    field = table.schema_arrow.field(at)
    same_name = table.schema_arrow.names[:at].count(field.name)
    for part in (
        () if pa.types.is_nested(field.type) else table.iter_batches(1024, None, [field.name])
    ):
        yield from as_symbols(from_arrow(part.column(same_name))).tolist()


def _parquet_chunks(table: Any, heading: Heading, rows: int, options: Options) -> Iterator[Chunk]:
    wanted, names = heading.wanted(options), heading.names
    distinct = len(set(names)) == len(names)
    done = 0
    for part in table.iter_batches(
        rows, columns=[names[at] for at in wanted] if distinct else None, use_threads=False
    ):
        cells = {
            at: from_arrow(part.column(names[at] if distinct else at), names[at]) for at in wanted
        }
        yield Chunk(cells, partial(_row_place, heading.source, done))
        done += part.num_rows


def _row_place(source: str, before: int, row: int) -> str:
    return f"{source}: row {before + row + 1}"
