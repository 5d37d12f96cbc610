"""CSV and TSV, parsed by Arrow. Every cell comes out as text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Texts
from rulelang.data.read_options import Notes, Options
from rulelang.data.sequences import quoted
from rulelang.data.table.assembly import Chunk, Heading, assemble, spellings_for, whole_rows
from rulelang.data.table.columns import Cells, as_texts, from_arrow
from rulelang.data.table.dialect import Dialect, rows_from
from rulelang.data.table.marks import marked
from rulelang.data.table.odd_rows import OddRows
from rulelang.data.table.quoting import with_strays_quoted
from rulelang.data.table.roles import assign
from rulelang.data.text_input import LINE_BYTES, TextInput
from rulelang.errors import DataError, counted
from rulelang.runtime.byte_loops.scanning import places

_INSIDE = b"x"
_INNER_FEED = b"\r"
"""Stands for a line feed inside quotes. A TextInput has no carriage return of its own."""


def read_table(stream: TextInput, layout: Dialect, options: Options) -> Iterator[Batch]:
    table = DelimitedText(stream, layout, options)
    yield from table.blocks(stream, options)
    report_skipped(table.skipped(), options.notes, stream.name)


def report_skipped(skipped: Mapping[str, int], notes: Notes, source: str) -> None:
    for what, count in skipped.items():
        if count:
            notes(f"{source}: skipped {counted(count, what)}")


class DelimitedText:
    """One reading of a table's rows, by what the start of its file tells."""

    def __init__(self, top: TextInput, layout: Dialect, options: Options) -> None:
        def sample(at: int) -> Iterator[str]:
            rows = rows_from(top, layout.first_line, layout.delimiter)
            return (re.sub(r"^'(?=[-=+@])", "", row[at]) for _, row in rows if at < len(row))

        roles = assign(layout.names, sample, options, f"{top.name}:{layout.header.first}")
        if layout.spare == 0 and not layout.header.text.startswith('"'):
            options.notes(
                f"{top.name}:{layout.header.first}: the header is one name short, so the first "
                "column is taken as row names, as R writes them"
            )
        delimiter = "," if layout.delimiter == "\x1f" else layout.delimiter
        self.heading = Heading(
            top.name, layout.names, roles, delimiter, layout.has_header, options.decimal
        )
        self.spellings = spellings_for(self.heading, options) if roles.per_record else {}
        self._layout, self.parser = layout, _Parser(layout, self.heading, options)

    def blocks(self, stream: TextInput, options: Options, at_top: bool = True) -> Iterator[Batch]:
        """Unless it is `at_top`, the stream starts at a row further down."""
        stream.skip((self._layout.first_line - 1) * at_top)
        chunks = self.parser.chunks(stream)
        if self.heading.roles.per_record:
            return whole_rows(self.heading, chunks, options, self.spellings)
        marks = marked(self.heading, chunks, self._layout.first_row, options)
        return assemble(*marks, options, stream.live)

    def skipped(self, at_top: bool = True) -> dict[str, int]:
        return {
            kind: n * at_top for kind, n in self._layout.skipped.items()
        } | self.parser.odd.counts


def _unguarded(cells: Cells) -> Cells:
    """Without the `'` that keeps a cell such as `--HH-` from being a formula in a spreadsheet."""
    assert isinstance(cells, Texts)
    starts, ends = cells.offsets[:-1], cells.offsets[1:]
    long = np.flatnonzero(ends - starts > 1)
    marked = long[(cells.data[starts[long]] == ord("'")) > (cells.data[ends[long] - 1] == ord("'"))]
    guarded = marked[np.isin(cells.data[starts[marked] + 1], list(b"=+-@"))]
    if not len(guarded):
        return cells
    starts = starts.copy()
    starts[guarded] += 1
    return Texts.between(cells.data, starts, ends)


class _Parser:
    def __init__(self, layout: Dialect, heading: Heading, options: Options) -> None:
        self.layout, self.source, self.odd = (
            layout,
            heading.source,
            OddRows(layout, heading, options),
        )
        self.wanted = sorted(
            {*heading.wanted(options), *([] if layout.spare is None else [layout.spare])}
        )
        self.row_names: set[str] = set()
        self.was_left_open = False
        """Whether the last rows would have been read otherwise with more after them."""
        delimiter = re.escape(layout.delimiter).encode()
        in_quotes = rb'"[^"]*+(?:""[^"]*+)*+"(?= *[%s\n])' % delimiter
        self.in_quotes = re.compile(rb"(?<![^%s\n])%s" % (delimiter, in_quotes))
        self.opening = re.compile(rb'(?<![^%s\n])"' % delimiter)

    def chunks(self, stream: TextInput) -> Iterator[Chunk]:
        line, pending, size = self.layout.first_line, b"", 0
        held: list[bytes] = []
        for piece in chain(stream.lines(), [b""]):
            held.append(piece)
            if (size := size + len(piece)) > LINE_BYTES + stream.size or not (size or pending):
                break
            if len(held) > 1 and piece and b'"' not in piece:
                continue
            text: bytes | None = b"".join(held)
            self.was_left_open = not piece
            if text and self.layout.delimiter in "\t\x1f" and b'"' in text:
                text = with_strays_quoted(text, complete=not piece)
            if text is None:
                continue
            text, held, size = pending + text, [], 0
            if piece and not piece.lstrip(b" \t\n,;"):  # only data tell what empty rows are
                pending = text
                continue
            ends = feeds = places(np.frombuffer(text, np.uint8), ord("\n"))
            if not self._has_plain_quotes(text, ends):
                text, rest, ends = self._whole_rows(text, line)
                held, size = [rest] if rest else [], len(rest)
            kept, cut, rows, starts = self.odd.sorted_out(text, ends, line, not piece)
            if rows:
                cells = (kept is text and self._split(text, ends)) or self._parsed(kept, line)
                if b"'" in kept and self.layout.delimiter != "\t":
                    cells = {at: _unguarded(column) for at, column in cells.items()}
                yield self._checked(Chunk(cells, partial(self._place, kept, line), starts))
            line, pending = line + int(np.searchsorted(feeds, cut)), text[cut:]
        if size:
            raise self._open_quote(b"".join(held), line + pending.count(b"\n"))

    def _checked(self, chunk: Chunk) -> Chunk:
        """A column that the header leaves out is what the first row showed, all the way down."""
        spare = self.layout.spare
        column = None if spare is None else as_texts(chunk.cells[spare]).packed()
        for row, cell in enumerate(column.tolist() if column and len(column.data) else ()):
            if cell.strip() if spare else cell in self.row_names:
                raise DataError(
                    f"{chunk.place(row)}: this row has one cell more than the header has names; "
                    "give each column a name"
                )
            self.row_names.add(cell)
        return chunk

    def _whole_rows(self, text: bytes, line: int) -> tuple[bytes, bytes, NDArray[np.int64]]:
        """The rows whose quotes are closed, the start of one that is open, and where each ends."""
        hidden, start = self.in_quotes.sub(lambda cell: _INSIDE * len(cell[0]), text), len(text)
        if opening := self.opening.search(hidden):
            start = hidden.rfind(b"\n", 0, opening.start()) + 1
            if b'"' in text[opening.end() :].replace(b'""', b""):
                raise self._open_quote(text[start:], line + text.count(b"\n", 0, start))
        return (
            text[:start],
            text[start:],
            places(np.frombuffer(hidden, np.uint8, start), ord("\n")),
        )

    def _open_quote(self, row: bytes, line: int) -> DataError:
        hidden = self.in_quotes.sub(_INSIDE, row)
        opening = self.opening.search(hidden)
        at = hidden.count(self.layout.delimiter.encode(), 0, opening.start() if opening else 0)
        name = self.layout.names[: at + 1][-1]
        return DataError(
            f"{self.source}:{line}: column {quoted(name)}: "
            "a quote is opened here and does not close at the end of the cell"
        )

    def _has_plain_quotes(self, text: bytes, ends: NDArray[np.int64]) -> bool:
        """Whether each line is surely one row."""
        if b'"' not in text:
            return True
        data = np.frombuffer(text, np.uint8)
        quotes = places(data, ord('"'))
        beside = np.append(data[quotes[::2] - 1], data[quotes[1::2] + 1])
        in_pairs = not beside.tobytes().translate(None, b'"\n' + self.layout.delimiter.encode())
        # Most often each line has as many, and then no search is needed.
        each, rest = divmod(len(quotes), len(ends))
        is_regular = not (rest or each % 2) and (quotes[each - 1 :: each] < ends).all()
        if is_regular and (quotes[each::each] > ends[:-1]).all():
            return in_pairs
        return in_pairs and not (np.searchsorted(quotes, ends) & 1).any()

    def _split(self, text: bytes, ends: NDArray[np.int64]) -> dict[int, Cells] | None:
        """The cells of whole rows with no quote, found several times as fast as by the parser."""
        if b'"' in text:
            return None
        data, inner = np.frombuffer(text, np.uint8), len(self.layout.names) - 1
        marks = places(data, ord(self.layout.delimiter))
        if len(marks) != inner * len(ends):
            return None
        edges = [np.append(-1, ends[:-1]), *marks.reshape(len(ends), inner).T, ends]
        if not ((edges[0] < edges[1]).all() and (edges[-2] < ends).all()):
            return None
        return {at: Texts.between(data, edges[at] + 1, edges[at + 1]) for at in self.wanted}

    def _parsed(self, text: bytes, line: int) -> dict[int, Cells]:
        import pyarrow as pa
        from pyarrow import csv

        layout, names = self.layout, [str(at) for at in range(len(self.layout.names))]
        wanted = [names[at] for at in self.wanted]
        try:
            table = csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
                csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(wanted, pa.large_string()),
                    include_columns=wanted,
                ),
            )
        except pa.ArrowInvalid as error:
            list(self._row_lines(text, line))
            raise DataError(f"{self.source}:{line}: cannot read the table: {error}") from None
        return dict(zip(self.wanted, map(from_arrow, table.columns), strict=True))

    def _place(self, text: bytes, line: int, row: int) -> str:
        return f"{self.source}:{next(islice(self._row_lines(text, line), row, None), line)}"

    def _row_lines(self, text: bytes, line: int) -> Iterator[int]:
        """The line of each row, found slowly. A faulty row is an error."""
        text = self.in_quotes.sub(lambda c: _INSIDE + _INNER_FEED * c[0].count(b"\n"), text)
        for row in text.split(b"\n"):
            if row:
                cells = row.count(self.layout.delimiter.encode()) + 1
                if cells != len(self.layout.names):
                    raise self._ragged(line, cells)
                yield line
            line += 1 + row.count(_INNER_FEED)

    def _ragged(self, line: int, cells: int) -> DataError:
        names = self.layout.names
        if cells < len(names):
            fault = f"it has no cell for the column {quoted(names[cells])}"
        else:
            fault = (
                f"it goes on after the last column, {quoted(names[-1])}; "
                f"a cell that holds {quoted(self.layout.delimiter)} needs quotes"
            )
        return DataError(
            f"{self.source}:{line}: this row has {counted(cells, 'cell')}, "
            f"not {len(names)}: {fault}. If line {self.layout.header.first} is not the header, "
            "give --header-row"
        )
