"""CSV and TSV, parsed by Arrow. Every cell comes out as text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Texts
from rulelang.data.read_options import Notes, Options
from rulelang.data.sequences import quoted
from rulelang.data.table.assembly import Chunk, Heading, assemble, spellings_for, whole_rows
from rulelang.data.table.columns import Cells, from_arrow
from rulelang.data.table.dialect import Dialect, find_layout
from rulelang.data.table.quoting import has_quoting, swallows_rows
from rulelang.data.table.roles import assign
from rulelang.data.text_input import LINE_BYTES, TextInput
from rulelang.errors import DataError, counted

_INSIDE = b"x"
_INNER_FEED = b"\r"
"""Stands for a line feed inside quotes. A Stream has no carriage return of its own."""


def read_table(stream: TextInput, options: Options) -> Iterator[Batch]:
    if table := DelimitedText.of(stream, options):
        yield from table.blocks(stream, options)
        report_skipped(table.skipped(), options.notes, stream.name)


def report_skipped(skipped: Mapping[str, int], notes: Notes, source: str) -> None:
    for what, count in skipped.items():
        if count:
            notes(f"{source}: skipped {counted(count, what)}")


class DelimitedText:
    """One reading of a table's rows, by what the start of its file tells."""

    @classmethod
    def of(cls, top: TextInput, options: Options) -> DelimitedText | None:
        layout = find_layout(top.text, top.ended or top.text.endswith("\n"), options)
        return cls(top, layout, options) if layout else None

    def __init__(self, top: TextInput, layout: Dialect, options: Options) -> None:
        roles = assign(layout.names, layout.column, options, f"{top.name}:{layout.header_line}")
        inputs = options.inputs or ()
        numbers = [roles.inputs[each.name] for each in inputs if each.kind == "number"]
        may_have_numbers = numbers or not (inputs or roles.per_record)
        decimal = options.decimal or (layout.decimal(numbers) if may_have_numbers else None)
        if layout.has_row_names:
            options.notes(
                f"{top.name}:{layout.header_line}: the header is one name short, so the first "
                "column is taken as row names, as R writes them"
            )
        delimiter = "," if layout.delimiter == "\x1f" else layout.delimiter
        self.heading = Heading(top.name, layout.names, roles, delimiter, layout.has_header, decimal)
        self.spellings = spellings_for(self.heading, options) if roles.per_record else {}
        self._layout, self._parser = layout, _Parser(layout, self.heading, options, top.text)
        above = top.head.split(b"\n", layout.first_line - 1)[: layout.first_line - 1]
        above = above[: len(above) - layout.has_units]
        self._header = _INNER_FEED.join(above[layout.header_line - 1 :])

    def blocks(self, stream: TextInput, options: Options, at_top: bool = True) -> Iterator[Batch]:
        """Unless it is `at_top`, the stream starts at a row further down."""
        if at_top:
            above = stream.head.split(b"\n", self._layout.first_line - 1)
            stream.head = above[-1] if len(above) == self._layout.first_line else b""
        chunks = self._parser.chunks(stream, self._header)
        if self.heading.roles.per_record:
            return whole_rows(self.heading, chunks, options, self.spellings)
        return assemble(self.heading, chunks, options, stream.live)

    @property
    def ends_like_a_file(self) -> bool:
        """Whether the last rows were passed over as only a file's last rows are."""
        return bool(self._parser.trailing or self._parser.totals)

    @property
    def settled_late(self) -> bool:
        """Whether rows below the start of the file have decided what a quote means."""
        return self._parser.layout is not self._layout

    def skipped(self, at_top: bool = True) -> dict[str, int]:
        return {
            "title row": self._layout.titles * at_top,
            "unit row": self._layout.has_units and at_top,
            "empty row": self._parser.empty,
            "repeated header": self._parser.headers,
            "comment": self._parser.comments,
            "total row": self._parser.totals,
        }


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
    def __init__(self, layout: Dialect, heading: Heading, options: Options, head: str) -> None:
        self.layout, self.source, self.wanted = layout, heading.source, heading.wanted(options)
        self.may_repeat = layout.has_header and (len(layout.names) > 1 or heading.roles.per_record)
        self.empty = self.headers = self.comments = self.totals = self.trailing = 0
        symbols = [each.name for each in options.inputs or () if each.kind != "number"]
        self.may_total = all(heading.roles.inputs[name] for name in symbols)
        delimiter = re.escape(layout.delimiter).encode()
        self.blank = re.compile(rb"(?m)^[ \t%s]++$" % delimiter)
        in_quotes = rb'"[^"]*+(?:""[^"]*+)*+"(?= *[%s\n])' % delimiter
        self.in_quotes = re.compile(rb"(?<![^%s\n])%s" % (delimiter, in_quotes))
        self.opening = re.compile(rb'(?<![^%s\n])"' % delimiter)
        self.may_quote = layout.delimiter == "\t" and not self.opening.search(head.encode())

    def chunks(self, stream: TextInput, header: bytes) -> Iterator[Chunk]:
        line = self.layout.first_line
        held: list[bytes] = []
        size = 0
        for piece in self._without_totals(stream.lines()):
            held.append(piece)
            if (size := size + len(piece)) > LINE_BYTES + stream.size:
                break
            if len(held) > 1 and b'"' not in piece:
                continue
            text, held, size = b"".join(held), [], 0
            ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
            rows = lines = len(ends)
            self._settle_quoting(text)
            cells = None
            if self._is_plain(text, ends, header):
                self.empty, self.trailing = self.empty + self.trailing, 0
                cells = self._split(text, ends)
            else:
                text, rest = self._whole_rows(text, line)
                held, size, lines = [rest] if rest else [], len(rest), text.count(b"\n")
                text, rows = self._without_empty_rows(text, header)
            if rows:
                cells = cells or self._parsed(text, line)
                if b"'" in text and self.layout.delimiter != "\t":
                    cells = {at: _unguarded(column) for at, column in cells.items()}
                yield Chunk(cells, partial(self._place, text, line))
            line += lines
        if held:
            raise self._open_quote(b"".join(held), line)

    def _settle_quoting(self, text: bytes) -> None:
        """Writers quote only the cells that need it, and the first may come far down a file."""
        if self.may_quote and b'"' in text and self.opening.search(text):
            quoting = has_quoting(text.decode(errors="replace"), "\t", complete=True)
            self.layout, self.may_quote = replace(self.layout, quoted=quoting), False

    def _whole_rows(self, text: bytes, line: int) -> tuple[bytes, bytes]:
        """The rows whose quotes are closed, and the start of one whose quote may yet close."""
        if not self.layout.quoted:
            return text, b""
        cells = self.in_quotes.finditer(text) if self.layout.delimiter == "\t" else ()
        if stray := next(filter(swallows_rows, cells), None):
            start = text.rfind(b"\n", 0, stray.start()) + 1
            row = text[start : stray.start() + 1]
            raise self._open_quote(row, line + text.count(b"\n", 0, start))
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

    def _without_totals(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """Leaves out a spreadsheet's last row of sums, which is no position."""
        delimiter = re.escape(self.layout.delimiter).encode()
        totals = re.compile(
            rb'(?i)"?(?:(?:grand )?totals?|sum|average|mean):?"?%s[-+\d.,"%s e]*\d[-\d.,"%s ]*'
            % (delimiter, delimiter, delimiter)
        )
        held = b""
        for piece in pieces:
            text = held + piece
            end = len(text.rstrip(b" \n" + self.layout.delimiter.encode()))
            start = text.rfind(b"\n", 0, end) + 1
            is_total = self.may_total and end - start < 4000 and totals.fullmatch(text, start, end)
            text, held = (text[:start], text[start:]) if is_total else (text, b"")
            if text:
                yield text
        self.totals = int(bool(held))

    def _is_plain(self, text: bytes, ends: NDArray[np.int64], header: bytes) -> bool:
        """Whether each line is surely one row, and not empty, a comment or the header again."""
        data, starts = np.frombuffer(text, np.uint8), np.append(0, ends[:-1] + 1)
        first = data[starts]
        blank = starts[(first <= ord(" ")) | (first == ord(self.layout.delimiter))].tolist()
        if any(text[at] == ord("\n") or self.blank.match(text, at) for at in blank):
            return False
        comments = np.flatnonzero(first == ord("#")).tolist()
        if any(self._is_comment(text[starts[at] : ends[at]]) for at in comments):
            return False
        if self.may_repeat:
            alike = starts[(ends - starts == len(header)) & (first == header[0])]
            if any(text.startswith(header, at) for at in alike.tolist()):
                return False
        if not self.layout.quoted or b'"' not in text:
            return True
        quotes = np.flatnonzero(data == ord('"'))
        beside = np.append(data[quotes[::2] - 1], data[quotes[1::2] + 1])
        in_pairs = not beside.tobytes().translate(None, b'"\n' + self.layout.delimiter.encode())
        return in_pairs and not (np.searchsorted(quotes, ends) & 1).any()

    def _is_comment(self, row: bytes) -> bool:
        """A line that starts with `#` is a row if it has the cells of one."""
        delimiter = self.layout.delimiter.encode()
        return row[:1] == b"#" and row.count(delimiter) + 1 < len(self.layout.names)

    def _without_empty_rows(self, text: bytes, header: bytes) -> tuple[bytes, int]:
        """Blanks the empty rows, comments and repeated headers, and counts the rows left."""
        if self.layout.quoted:
            text = self.in_quotes.sub(lambda cell: cell[0].replace(b"\n", _INNER_FEED), text)
        rows, left = self.blank.sub(b"", text).split(b"\n")[:-1], 0
        for at, row in enumerate(rows):
            if not row:  # the empty rows that end a file are not worth a note
                self.trailing += 1
            elif self.may_repeat and row == header:
                rows[at], self.headers = b"\n" * row.count(_INNER_FEED), self.headers + 1
            elif self._is_comment(row) and _INNER_FEED not in row:
                rows[at], self.comments = b"", self.comments + 1
            else:
                self.empty, self.trailing, left = self.empty + self.trailing, 0, left + 1
        return b"\n".join([*rows, b""]).replace(_INNER_FEED, b"\n"), left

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
                    quote_char='"' if layout.quoted else False,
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
        if self.layout.quoted:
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
            f"not {len(names)}: {fault}"
        )
