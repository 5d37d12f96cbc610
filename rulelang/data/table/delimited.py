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
from rulelang.data.table.columns import Cells, from_arrow
from rulelang.data.table.dialect import Dialect, rows_from
from rulelang.data.table.marks import marked
from rulelang.data.table.odd_rows import INNER_FEED, OddRows
from rulelang.data.table.quoting import with_strays_quoted
from rulelang.data.table.roles import SAMPLE_ROWS, assign
from rulelang.data.text_input import LINE_BYTES, TextInput
from rulelang.errors import DataError, counted

_INSIDE = b"x"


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
            rows = islice(rows_from(top, layout.first_line, layout.delimiter), SAMPLE_ROWS)
            return (re.sub(r"^'(?=[-=+@])", "", row[at]) for _, row in rows if at < len(row))

        roles = assign(layout.names, sample, options, f"{top.name}:{layout.header_line}")
        if layout.has_row_names:
            options.notes(
                f"{top.name}:{layout.header_line}: the header is one name short, so the first "
                "column is taken as row names, as R writes them"
            )
        delimiter = "," if layout.delimiter == "\x1f" else layout.delimiter
        self.heading = Heading(
            top.name, layout.names, roles, delimiter, layout.has_header, options.decimal
        )
        self.spellings = spellings_for(self.heading, options) if roles.per_record else {}
        self._layout, self.odd = layout, OddRows(layout, self.heading, options)
        self._parser = _Parser(layout, self.heading, options, self.odd)

    @property
    def has_stray_at_end(self) -> bool:
        """Whether a quote was taken as text only because the rows ended before it was closed."""
        return self._parser.has_stray_at_end

    def blocks(self, stream: TextInput, options: Options, at_top: bool = True) -> Iterator[Batch]:
        """Unless it is `at_top`, the stream starts at a row further down."""
        heading, layout = self.heading, self._layout
        stream.skip((layout.first_line - 1) * at_top)
        chunks = self._parser.chunks(stream)
        if heading.roles.per_record:
            return whole_rows(heading, chunks, options, self.spellings)
        if not options.decimal:
            inputs = options.inputs or ()
            numbers = [heading.roles.inputs[each.name] for each in inputs if each.kind == "number"]
            chunks = marked(chunks, numbers, heading, layout.first_row)
        return assemble(heading, chunks, options, stream.live)

    def skipped(self, at_top: bool = True) -> dict[str, int]:
        above = {"title row": self._layout.titles * at_top, "unit row": self._layout.units * at_top}
        return above | self.odd.counts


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
    def __init__(self, layout: Dialect, heading: Heading, options: Options, odd: OddRows) -> None:
        self.layout, self.source, self.wanted = layout, heading.source, heading.wanted(options)
        self.odd, self.has_stray_at_end = odd, False
        delimiter = re.escape(layout.delimiter).encode()
        in_quotes = rb'"[^"]*+(?:""[^"]*+)*+"(?= *[%s\n])' % delimiter
        self.in_quotes = re.compile(rb"(?<![^%s\n])%s" % (delimiter, in_quotes))
        self.opening = re.compile(rb'(?<![^%s\n])"' % delimiter)

    def chunks(self, stream: TextInput) -> Iterator[Chunk]:
        line = self.layout.first_line
        held: list[bytes] = []
        size = 0
        for piece in chain(stream.lines(), [b""]):
            held.append(piece)
            if (size := size + len(piece)) > LINE_BYTES + stream.size or not size:
                break
            if len(held) > 1 and piece and b'"' not in piece:
                continue
            text: bytes | None = b"".join(held)
            if text and self.layout.delimiter in "\t\x1f" and b'"' in text:
                text = with_strays_quoted(text, complete=not piece)
                self.has_stray_at_end = not piece
            if text is None:
                continue
            held, size, cells, starts = [], 0, None, None
            data = np.frombuffer(text, np.uint8)
            ends = np.flatnonzero(data == ord("\n"))
            rows = lines = len(ends)
            if self.odd.are_none(text, ends) and self._has_plain_quotes(text, ends):
                cells = self._split(text, ends)
            else:
                text, rest = self._whole_rows(text, line)
                held, size, lines = [rest] if rest else [], len(rest), text.count(b"\n")
                text = self.in_quotes.sub(lambda cell: cell[0].replace(b"\n", INNER_FEED), text)
                text, line, lines, rows, starts = self.odd.sorted_out(text, line, lines)
            if rows:
                cells = cells or self._parsed(text, line)
                if b"'" in text and self.layout.delimiter != "\t":
                    cells = {at: _unguarded(column) for at, column in cells.items()}
                yield Chunk(cells, partial(self._place, text, line), starts)
            line += lines
        if size:
            raise self._open_quote(b"".join(held), line)
        self.odd.end()

    def _whole_rows(self, text: bytes, line: int) -> tuple[bytes, bytes]:
        """The rows whose quotes are closed, and the start of one whose quote may yet close."""
        hidden = self.in_quotes.sub(lambda cell: _INSIDE * len(cell[0]), text)
        if not (opening := self.opening.search(hidden)):
            return text, b""
        start = hidden.rfind(b"\n", 0, opening.start()) + 1
        if b'"' in text[opening.end() :].replace(b'""', b""):
            raise self._open_quote(text[start:], line + text.count(b"\n", 0, start))
        return text[:start], text[start:]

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
        quotes = np.flatnonzero(data == ord('"'))
        beside = np.append(data[quotes[::2] - 1], data[quotes[1::2] + 1])
        in_pairs = not beside.tobytes().translate(None, b'"\n' + self.layout.delimiter.encode())
        return in_pairs and not (np.searchsorted(quotes, ends) & 1).any()

    def _split(self, text: bytes, ends: NDArray[np.int64]) -> dict[int, Cells] | None:
        """The cells of whole rows with no quote, found several times as fast as by the parser."""
        if b'"' in text:
            return None
        data, inner = np.frombuffer(text, np.uint8), len(self.layout.names) - 1
        marks = np.flatnonzero(data == ord(self.layout.delimiter))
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
                csv.ParseOptions(
                    delimiter=layout.delimiter,
                    newlines_in_values=True,
                ),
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
        text = self.in_quotes.sub(lambda c: _INSIDE + INNER_FEED * c[0].count(b"\n"), text)
        for row in text.split(b"\n"):
            if row:
                cells = row.count(self.layout.delimiter.encode()) + 1
                if cells != len(self.layout.names):
                    raise self._ragged(line, cells)
                yield line
            line += 1 + row.count(INNER_FEED)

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
            f"not {len(names)}: {fault}. If line {self.layout.header_line} is not the header, "
            "give --header-row"
        )
