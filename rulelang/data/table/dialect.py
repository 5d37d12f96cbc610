"""Finds how a text table is laid out, from its first lines: the delimiter, the header, a title."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from rulelang.data.read_options import Options
from rulelang.data.table.decimals import EITHER, decimal_mark
from rulelang.data.table.headers import (
    Row,
    are_units,
    completed,
    follows_rows,
    is_token,
    possible_tokens,
    supplied_names,
)
from rulelang.data.table.quoting import has_quoting
from rulelang.data.table.roles import LABEL_NAMES, RECORD_NAMES, expected_keys, name_key
from rulelang.errors import DataError

_DELIMITERS = "\t;,| "
_TITLE_ROWS = 50
_SAMPLE_ROWS = 300
_CLOCK = re.compile(r"[0-3]?\d\.[0-5]\d\.?|")
"""A time, or a day and month, where a point parts them."""
_TIME = re.compile(r"(?i)time|hour|clock|date|datum|zeit|heure|tijd|czas|\b(t|day|tag|h?ora|tid)\b")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool
    names: list[str]
    has_header: bool
    header_line: int
    first_line: int
    """The line at which the rows start, from 1."""
    sample: list[list[str]]
    has_units: bool
    """Whether a row of units stands under the header."""
    titles: int
    """How many rows above the header are passed over, comments aside."""
    has_row_names: bool
    """Whether a first column with no name was supposed, with no quotes to show that R wrote it."""
    known: int
    """How many of the names were expected."""
    evenness: float
    """The share of the lines that are rows of the header's width."""

    def column(self, at: int) -> list[str]:
        return [row[at] for row in self.sample if at < len(row)]

    def _is_clock(self, at: int) -> bool:
        return bool(_TIME.search(self.names[at])) and all(map(_CLOCK.fullmatch, self.column(at)))

    def decimal(self, columns: Sequence[int]) -> str | None:
        """The mark that these columns show, or else the others."""
        every = range(len(self.names))
        if mark := decimal_mark(cell for at in columns for cell in set(self.column(at))):
            return mark
        others = [set(self.column(at)) for at in every if not self._is_clock(at)]
        mark = decimal_mark(chain.from_iterable(others))
        if self.delimiter != ";" or mark == ",":
            return mark
        # Semicolons mostly go with decimal commas, so a point elsewhere settles no comma here.
        written = "".join(cell for at in columns or every for cell in self.column(at))
        if "," in written:
            return EITHER
        return mark or (EITHER if "." in written else None)


def find_layout(head: str, complete: bool, options: Options) -> Dialect | None:
    """The likeliest layout. Unless the head is `complete`, its last line may be cut short."""
    delimiters = options.delimiter or _DELIMITERS
    if options.delimiter and (len(delimiters.encode()) != 1 or delimiters in '"\n\r'):
        raise DataError(f"--delimiter must be one character, or `tab`, not `{delimiters}`")
    if hint := re.match(r'"?sep=([ -!#-~\t])"?\n', head):
        delimiters, head = hint[1], "\n" + head[hint.end() :]
    present = [each for each in delimiters if each in head]
    found = [_layout(head, complete, each, options) for each in present]
    if len(delimiters) > 1 or not present:
        found = [each for each in found if each and len(each.names) > 1]
        # With a delimiter that is not there, each line is one cell.
        absent = next((each for each in ",\t;|" if each not in head), "\x1f")
        found.append(_layout(head, complete, absent, options))
    layouts = [each for each in found if each]
    return max(layouts, key=_likelihood, default=None)


def _likelihood(layout: Dialect) -> tuple[bool, int, bool, float]:
    # Spaces also part the words of a name, so they delimit only where nothing else does.
    delimited = len(layout.names) > 1 and layout.delimiter != " " and layout.evenness > 0.5
    return delimited and layout.known > 0, layout.known, delimited, layout.evenness


def _rows(head: str, delimiter: str, quoted: bool) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(
        (line + "\n" for line in head.split("\n")),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    first = 1
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield first, reader.line_num, cells
        first = reader.line_num + 1


def _layout(head: str, complete: bool, delimiter: str, options: Options) -> Dialect | None:
    quoted = delimiter not in "\t " or has_quoting(head, delimiter, complete)
    if delimiter == " ":
        head = "\n".join(" ".join(line.split()) for line in head.split("\n"))
    rows = list(islice(_rows(head, delimiter, quoted), _SAMPLE_ROWS))
    whole = rows if complete or len(rows) < 2 else rows[:-1]
    plain = [cells for _, _, cells in whole if not cells[0].startswith(("#", "!"))]
    if not (plain := plain or [cells for _, _, cells in whole]):
        return None
    widths = Counter(map(len, reversed(plain)))
    width = widths.most_common(1)[0][0]
    expected = expected_keys(options)
    usual = {*LABEL_NAMES, *RECORD_NAMES}
    tokens = possible_tokens(options) if delimiter in "\t " or width == 1 else ()

    def rank(at: int) -> tuple[int, bool]:
        cells = rows[at][2]
        keys = {name_key(re.sub(r"[(\[].*", "", cell)) for cell in cells} | set(
            map(name_key, cells)
        )
        known = len(keys & expected) or (options.inputs is None and len(keys & usual) > 1)
        filled = sum(map(bool, cells))
        fits = abs(len(cells) - width) <= 1 and (filled > 1 or width == 1 or not cells[0])
        commented = cells[0].startswith(("#", "!"))
        if len(cells) == 1 < width and at + 1 < len(rows) and delimiter != " ":
            known = 0
        alone = name_key(cells[0]) in tokens and len(keys & (expected | usual)) < 2
        if known and alone and is_token(rows, at):
            known = 0
        return (known if fits or not commented else 0), fits and (known > 0 or not commented)

    at = max(range(min(len(rows), _TITLE_ROWS)), key=rank)
    known, (line, last_line, names) = rank(at)[0], rows[at]
    if len(names) > 1:
        below = [row for row in rows[at + 1 :] if len(row[2]) >= len(names) or row[2][0][:1] != "#"]
        rows = rows[: at + 1] + below
        whole = [row for row in rows if row[0] <= whole[-1][0]]
    body = [cells for _, _, cells in rows[at + 1 :]]
    if known and len(names) > 1 and follows_rows(rows[:at], len(names), body):
        at, known, (line, last_line, names) = 0, 0, rows[0]
        body = [cells for _, _, cells in rows[1:]]
    titles = sum(not cells[0].startswith(("#", "!")) for _, _, cells in rows[:at])
    has_units = len(body) > 1 and len(names) > 1 and are_units(body)
    if has_units:
        at, last_line, body = at + 1, rows[at + 1][1], body[1:]
    supplied = (
        None if known or has_units else supplied_names([names, *body], len(whole) - at, options)
    )
    has_row_names = False
    if supplied:
        body, names, last_line = [names, *body], supplied, line - 1
    else:
        in_quotes, written = head.split("\n", line)[line - 1].startswith('"'), names
        names = completed(names, body[: len(whole) - at - 1], in_quotes)
        has_row_names = names[1:] == written and not in_quotes
    even = sum(len(cells) == len(names) for _, _, cells in whole[at + 1 :]) + 1 + has_units
    evenness = even / len(whole)
    return Dialect(
        delimiter,
        quoted,
        names,
        not supplied,
        line,
        last_line + 1,
        body,
        has_units,
        titles,
        has_row_names,
        known,
        evenness,
    )
