"""The rows of a table that may not be data: empty ones, comments, totals, the header again."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from rulelang.data.read_options import Options
from rulelang.data.table.assembly import Heading
from rulelang.data.table.decimals import is_number
from rulelang.data.table.dialect import Dialect
from rulelang.data.table.headers import has_numbers, is_reading, is_stamp, is_time
from rulelang.data.table.quoting import Line
from rulelang.data.table.roles import TIME, has_tokens
from rulelang.errors import DataError

_SUMMARIES = (
    "grand total|subtotal|totals?|sum|summe|summary|gesamt|overall|average|avg|mean|median|"
    "minimum|min|maximum|max|count|std|stdev|stddev|standard|sd|sem|variance"
)
SUMMARY = re.compile(rf"(?i)(?:{_SUMMARIES})\b([ a-z().:]*)|.* total")


class OddRows:
    def __init__(self, layout: Dialect, heading: Heading, options: Options) -> None:
        self._layout, self._source, self._options = layout, heading.source, options
        self._roles = roles = heading.roles
        self.counts = dict.fromkeys(("empty row", "repeated header", "comment", "total row"), 0)
        may_repeat = layout.has_header and (len(layout.names) > 1 or roles.per_record)
        self._header = layout.header.text * may_repeat
        symbols = [each.name for each in options.inputs or () if each.kind != "number"]
        self._symbols = [roles.inputs[name] for name in symbols]
        self._has_rows = False
        self._starts = np.zeros((32, 32, 32), np.bool_)
        """Whether a word of a summary starts with three letters, by their last five bits."""
        for word in _SUMMARIES.encode().split(b"|"):
            self._starts[tuple(letter & 31 for letter in word[:3])] = True

    def sorted_out(
        self, text: bytes, ends: NDArray[np.int64], line: int, is_last: bool
    ) -> tuple[bytes, int, int, NDArray[np.int64]]:
        """The text with all that is no data made blank, up to rows whose meaning is yet to show.

        Then where those start, the count of rows that are data, and the ones that start records.
        """
        starts, last = np.append(0, ends + 1), len(ends)

        def row(at: int) -> str:
            return text[starts[at] : ends[at]].decode()

        def place(at: int) -> str:
            above = text.count(b"\n", 0, starts[at])
            return f"{self._source}:{line + above}"

        odd = {at: kind for at in self._suspects(text, starts) if (kind := self._kind(row(at)))}
        while last and (kind := odd.get(last - 1) or self._kind(row(last - 1), is_last=True)):
            odd[last - 1], last = kind, last - 1
        parts, done, dropped, breaks = [], 0, 0, []
        for at, kind in sorted(odd.items()):
            if at >= last:
                if is_last and kind == "doubted":
                    raise DataError(
                        f"{place(at)}: this row could be totals or data; "
                        "give --totals skip or --totals keep"
                    )
                if is_last and kind != "empty row":
                    self.counts[kind] += 1
                continue
            is_first = not self._has_rows and at == dropped
            if not (meaning := self._meaning(row(at), is_first) if kind == "empty row" else "skip"):
                raise DataError(
                    f"{place(at)}: this empty row could be a position with no values, the end of "
                    "a record, or nothing; give --empty-rows missing, break or skip"
                )
            blank = "\n" * row(at).count("\n")
            if meaning == "missing":
                blank = '""' + self._layout.delimiter * (len(self._layout.names) - 1)
            breaks += [at - dropped] * (meaning == "break")
            self.counts[kind] += meaning == "skip"
            parts += [text[done : starts[at]], blank.encode()]
            done, dropped = ends[at], dropped + (meaning != "missing")
        self._has_rows |= last > 0
        kept = b"".join([*parts, text[done : starts[last]]])
        return kept, int(starts[last]), last - dropped, np.array(sorted(set(breaks)), np.int64)

    def _suspects(self, text: bytes, starts: NDArray[np.int64]) -> list[int]:
        """The rows that start like an odd one. The rest are data, unless they are the last."""
        data, header = np.frombuffer(text, np.uint8), self._header.encode()
        is_as_long = np.diff(starts) == len(header) + 1
        rows = np.flatnonzero((data.take(starts[:-1]) - ord("0") > 9) | is_as_long)
        is_quoted = (lead := data.take(heads := starts[rows])) == ord('"')
        a, b, c = (data.take(heads + is_quoted + k, mode="clip") for k in range(3))
        suspect = (
            (a <= ord("#")) | (a == ord(self._layout.delimiter)) | (a == ord("-")) & (b == ord("D"))
        )
        suspect |= self._starts[a & 31, b & 31, c & 31] & (a > ord("9"))
        suspect |= is_as_long[rows] & (lead == ord(header[:1] or b"\n"))
        rows = rows[suspect]
        if not self._roles.per_record and b"l" in text:  # Excel's subtotals, as in `May Total`
            totals = [each.start() for each in re.finditer(b" Total", text)]
            rows = np.append(rows, np.searchsorted(starts, totals, "right") - 1)
        return list(rows.tolist())

    def _kind(self, row: str, is_last: bool = False) -> str | None:
        layout, totals = self._layout, self._options.totals
        if not any(cells := Line(0, 0, row).cells(layout.delimiter)):
            return None if row.strip() == '""' else "empty row"
        if row == self._header:
            return "repeated header"
        # A line that starts with `#` is a row if it has the cells of one.
        if (row[0] == "#" and len(cells) < len(layout.names)) or row[:10] == "-DOCSTART-":
            return "comment"
        has_symbols = any(
            cells[at] and not is_number(cells[at]) for at in self._symbols if at < len(cells)
        )
        if (
            totals == "keep"
            or has_symbols
            or not (has_numbers(self._options) or any(map(is_number, cells)))
        ):
            return None
        at, cell = next((at, cell) for at, cell in enumerate(cells) if cell)
        # Among times or numbers a word is no data, but among names it may be one more.
        if (word := SUMMARY.fullmatch(cell)) and not any(map(is_time, cells[at + 1 :])):
            first = "".join(layout.first_row[at : at + 1])
            if totals or at or is_stamp(first) or (self._roles.per_record and "" in cells):
                return "total row"
        if is_last and ((word and not word[1]) or self._lacks_key(cells)):
            return "total row" if totals else "doubted"
        return None

    def _lacks_key(self, cells: list[str]) -> bool:
        """Whether a row has no time, number or name where the first row has one."""
        pairs = enumerate(zip(self._layout.first_row, cells, strict=False))
        return not any(map(is_time, cells)) and any(
            not is_stamp(cell) if is_reading(first) or is_time(first) else first and not cell
            for at, (first, cell) in pairs
            if (not at or is_time(first)) and at not in self._roles.used
        )

    def _meaning(self, row: str, is_first: bool) -> str | None:
        """What an empty row with data under it is, if anything tells."""
        options, roles, layout = self._options, self._roles, self._layout
        if roles.per_record or roles.name is not None:
            return "missing" if options.empty_rows == "missing" and not roles.per_record else "skip"
        if options.empty_rows or has_tokens(layout.names, options):
            return options.empty_rows or "break"
        is_line = layout.delimiter not in row and len(layout.names) > 1
        if not options.inputs or (is_line and (is_first or has_numbers(options))):
            return "skip"
        # A position with no values would still have its time.
        for at, (name, cell) in enumerate(zip(layout.names, layout.first_row, strict=False)):
            if at not in roles.used and (TIME.search(name) or is_time(cell)):
                return "skip"
        return "break" if is_line and layout.delimiter == "\t" and roles.label is not None else None
