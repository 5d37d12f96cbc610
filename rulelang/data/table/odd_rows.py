"""The rows of a table that may not be data: empty ones, comments, totals, the header again."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from rulelang.data.read_options import Options
from rulelang.data.table.assembly import Heading
from rulelang.data.table.decimals import is_number
from rulelang.data.table.dialect import Dialect
from rulelang.data.table.headers import has_digit, has_numbers
from rulelang.data.table.roles import TIME, has_tokens
from rulelang.errors import DataError
from rulelang.program.alphabets import ALPHABETS

INNER_FEED = b"\r"
"""Stands for a line feed inside quotes. A TextInput has no carriage return of its own."""
_SUMMARIES = (
    b"grand total|subtotal|totals?|sum|summe|gesamt|average|avg|mean|median|minimum|min|maximum|"
    b"max|count|std|stdev|stddev"
)
_SUMMARY_STARTS = [int.from_bytes(word[:3]) for word in _SUMMARIES.split(b"|")]


class OddRows:
    def __init__(self, layout: Dialect, heading: Heading, options: Options) -> None:
        self._layout, self._source, self._options = layout, heading.source, options
        self._roles, names = heading.roles, layout.names
        self._delimiter = layout.delimiter.encode()
        self.counts = dict.fromkeys(("empty row", "repeated header", "comment", "total row"), 0)
        may_repeat = layout.has_header and (len(names) > 1 or self._roles.per_record)
        self._header = layout.header_text.encode().replace(b"\n", INNER_FEED) * may_repeat
        mark = re.escape(self._delimiter)
        self._blank = re.compile(rb'(?:[ \t%s]|""%s)*+(?:(?<=%s)"")?(?=\n|\Z)' % (mark, mark, mark))
        self._summary = re.compile(
            rb'(?i)(%s*)"?(?:%s)( [a-z ().]+)?[.:]?"?%s(?=.*\d)[-+\d.,"%%%s e]*$'
            % (mark, _SUMMARIES, mark, mark)
        )
        numbers = {each.name for each in options.inputs or () if each.kind == "number"}
        self._symbols = {at for name, at in self._roles.inputs.items() if name not in numbers}
        self._symbols = self._symbols if options.inputs else set()
        self.pending: list[bytes] = []
        """The lines from the first empty row since the last data. At the end they are nothing."""
        self._doubted = 0
        """The line of a row of words and numbers that would be totals if it were the last."""
        self._has_rows = False

    def are_none(self, text: bytes, ends: NDArray[np.int64]) -> bool:
        """Whether each line is data. Only those that start like an odd one are looked at."""
        data, starts = np.frombuffer(text, np.uint8), np.append(0, ends[:-1] + 1)
        first = data[starts]
        unusual = np.flatnonzero((first - ord("0") > 9) | (ends - starts == len(self._header)))
        starts, first = starts[unusual], first[unusual]
        suspect = (first <= ord(" ")) | (first == ord("#")) | (first == ord(self._delimiter))
        three = [data.take(starts + (first == ord('"')) + k, mode="clip") for k in range(3)]
        words = sum((each | 32).astype(np.int32) << 16 - 8 * k for k, each in enumerate(three))
        suspect |= (three[0] == ord('"')) | (three[0] == ord("-")) & (three[1] == ord("D"))
        for word in _SUMMARY_STARTS if len(starts) else ():
            suspect |= words == word
        if self._header:
            suspect |= (ends[unusual] - starts == len(self._header)) & (first == self._header[0])
        rows = map(slice, starts[suspect].tolist(), ends[unusual][suspect].tolist())
        if self.pending or any(self._kind(text[row]) for row in rows):
            return False
        self._doubted, self._has_rows = 0, True
        return True

    def _kind(self, row: bytes) -> str | None:
        if self._blank.match(row):
            return "empty row"
        if row == self._header:
            return "repeated header"
        # A line that starts with `#` is a row if it has the cells of one.
        is_short = row.count(self._delimiter) + 1 < len(self._layout.names)
        if (row[:1] == b"#" and is_short and INNER_FEED not in row) or row[:10] == b"-DOCSTART-":
            return "comment"
        summary = self._options.totals != "keep" and self._summary.match(row)
        if not summary or len(summary[1]) in self._symbols:
            return None
        return "total row" if not summary[2] or self._is_sure_total(row) else None

    def sorted_out(
        self, text: bytes, line: int, lines: int
    ) -> tuple[bytes, int, int, int, NDArray[np.int64]]:
        """The text with all that is no data made blank, and led by the lines that were pending.

        Then its first line, its count of lines, its count of rows, and the rows that start records.
        """
        rows, back = self.pending + text.split(b"\n")[:-1], len(self.pending)
        empty = [at for at, row in enumerate(self.pending) if row != b"#"]
        rows[:back] = [b"" if row == b"#" else row for row in self.pending]
        count, starts, number = 0, list[int](), line
        for at in range(back, len(rows)):
            kind, here = self._kind(row := rows[at]), number
            number += 1 + row.count(INNER_FEED)
            if kind == "total row" and not self._is_sure_total(row):
                kind, self._doubted = None, self._doubted or here
            elif kind is None:
                self._doubted = 0
            if kind == "empty row":
                empty.append(at)
            elif kind:
                rows[at] = INNER_FEED * row.count(INNER_FEED)
                self.counts[kind] += 1
            else:
                for gap in empty:
                    meaning = self._meaning(rows[gap], here - at + gap)
                    starts += [count] * (meaning == "break" and count not in starts[-1:])
                    self.counts["empty row"] += meaning == "skip"
                    count += meaning == "missing"
                    missing = b'""' + self._delimiter * (len(self._layout.names) - 1)
                    rows[gap] = missing if meaning == "missing" else b""
                empty, count, self._has_rows = [], count + 1, True
        cut, gaps = empty[0] if empty else len(rows), set(empty)
        self.pending = [rows[at] if at in gaps else b"#" for at in range(cut, len(rows))]
        text = b"\n".join([*rows[:cut], b""]).replace(INNER_FEED, b"\n")
        return text, line - back, lines + back, count, np.array(starts, np.int64)

    def _is_sure_total(self, row: bytes) -> bool:
        """Among times or numbers a word is no data, but among names it may be one more."""
        at, first = len(row) - len(row.lstrip(self._delimiter)), self._layout.first_row
        is_stamp = at < len(first) and has_digit(first[at])
        inputs = self._options.inputs or ()
        lacks_letters = self._roles.per_record and all(each.kind in ALPHABETS for each in inputs)
        return self._options.totals == "skip" or lacks_letters or is_stamp or at > 0

    def _meaning(self, row: bytes, line: int) -> str:
        """What an empty row with data under it is."""
        options, roles, layout = self._options, self._roles, self._layout
        if roles.per_record or roles.name is not None:
            return "missing" if options.empty_rows == "missing" and not roles.per_record else "skip"
        if options.empty_rows:
            return options.empty_rows
        is_line = self._delimiter not in row
        if is_line and not self._has_rows and (len(layout.names) > 1 or layout.titles):
            return "skip"
        if has_tokens(layout.names, options):
            return "break"
        cells = enumerate(zip(layout.names, layout.first_row, strict=False))
        others = [(name, cell) for at, (name, cell) in cells if at not in roles.inputs.values()]
        # A position with no values would still have its time.
        if not options.inputs or any(
            TIME.search(n) or (has_digit(c) and not is_number(c)) for n, c in others
        ):
            return "skip"
        if is_line and len(layout.names) > 1:
            if has_numbers(options):
                return "skip"
            if layout.delimiter == "\t" and roles.label is not None:
                return "break"
        raise DataError(
            f"{self._source}:{line}: this empty row could be a position with no values, the end of "
            "a record, or nothing; give --empty-rows missing, break or skip"
        )

    def end(self) -> None:
        if self._doubted:
            raise DataError(
                f"{self._source}:{self._doubted}: this row could be totals or data; "
                "give --totals skip or --totals keep"
            )
