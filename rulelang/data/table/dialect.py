"""Finds a text table's header and delimiter: the line that names what the theory reads."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from rulelang.data.read_options import Options
from rulelang.data.table import headers
from rulelang.data.table.decimals import is_number
from rulelang.data.table.headers import has_digit
from rulelang.data.table.quoting import Line, logical_lines
from rulelang.data.table.roles import SAMPLE_ROWS, expected_keys, keys_of, reads_tokens
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError

_DELIMITERS = "\t;,| \x1f"
"""The last is for a table of one column."""
_TITLE_ROWS = 1000


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: list[str]
    has_header: bool
    known: bool
    """Whether the header names what is to be read."""
    header_line: int
    first_line: int
    """The line at which the rows start, from 1."""
    first_row: list[str]
    header_text: str
    titles: int
    """How many rows above the header are passed over, comments aside."""
    units: int
    """And how many under it."""
    has_row_names: bool
    """Whether a first column with no name was supposed, with no quotes to show that R wrote it."""

    @property
    def is_quoted(self) -> bool:
        return bool(re.match(r'"[^" ][^"]*"( |$)', self.header_text))

    @property
    def is_tagged(self) -> bool:
        return bool(headers.TAG.fullmatch(self.header_text.split()[-1]))


def rows_from(stream: TextInput, line: int, delimiter: str) -> Iterator[tuple[Line, list[str]]]:
    """The rows from a line on that are not empty or comments. Each is waited for when asked for."""
    for each in logical_lines(stream):
        if each.first >= line and any(cells := each.cells(delimiter)):
            is_comment = each.text.startswith("#") and (len(cells) < 2 or delimiter == " ")
            if not is_comment:
                yield each, cells


def find_layout(stream: TextInput, options: Options) -> Dialect | None:
    delimiters = options.delimiter or _DELIMITERS
    if options.delimiter and (len(delimiters.encode()) != 1 or delimiters in '"\n\r'):
        raise DataError(f"--delimiter must be one character, or `tab`, not `{delimiters}`")
    top, line, last = next(stream.peek(100), ""), 1, None
    if hint := re.fullmatch(r'"?sep=([ -!#-~\t])"?', top):
        delimiters, line = hint[1], 2
    # Campbell's loggers write a title, the names, the units and how each was sampled.
    given = "2-4" if options.header_row is None and top.startswith('"TOA5"') else options.header_row
    if given is not None:
        if not (span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(given))):
            raise DataError(
                f"--header-row takes a line, such as 3, or lines, such as 2-4: `{given}`"
            )
        line, last = int(span[1]), int(span[2] or span[1])
    found = None if line == 0 else _naming(stream, line, delimiters, options, given is not None)
    if not (header := found or _widest(stream, line, delimiters, options, given is not None)):
        return None
    at, delimiter = header
    names, first = at.cells(delimiter), max(at.last, last or 0) + 1

    def rows(start: int) -> Iterator[list[str]]:
        return (cells for _, cells in islice(rows_from(stream, start, delimiter), SAMPLE_ROWS))

    supplied = None
    if line == 0 or not (found or given):
        supplied = headers.supplied_names(names, rows(at.first), options, sure=line == 0)
    units = 0 if supplied or given else headers.unit_rows(names, rows(first), options)
    for under, _ in islice(rows_from(stream, first, delimiter), units):
        first = under.last + 1
    first, has_row_names = at.first if supplied else first, False
    if not supplied:
        written, in_quotes = names, at.text.startswith('"')
        names = headers.completed(names, rows(first), in_quotes)
        has_row_names = names[1:] == written and not in_quotes
    above = islice(stream.peek(), max(line - 1, 0), at.first - 1)
    titles = sum(each.strip(" \t" + delimiter)[:1] not in "#!" for each in above)
    return Dialect(
        delimiter,
        supplied or names,
        not supplied,
        bool(found or (given and line)),
        at.first,
        first,
        next(rows(first), []),
        at.text,
        titles,
        units,
        has_row_names,
    )


def _naming(
    stream: TextInput, start: int, delimiters: str, options: Options, given: bool
) -> tuple[Line, str] | None:
    """The last line before the data that names the columns: a preamble may name them too."""
    expected, tokens = expected_keys(options), reads_tokens(options)
    spelt = all(each.vocabulary for each in options.inputs or ())
    found: tuple[Line, str] | None = None
    names: list[str] = []
    before: Line | None = None
    keys: set[str] = set()
    lines = (each for each in logical_lines(stream) if each.first >= start)
    for line in islice(lines, 1 if given else _TITLE_ROWS):
        is_comment = line.text.startswith(("#", "!"))
        after_gap = before is not None and before.last + 1 < line.first
        for delimiter in (each for each in delimiters if each in line.text + delimiters[-1]):
            cells = line.cells(delimiter)
            if len(line.text) > 1 << 20 or not (named := keys_of(cells) & expected):
                continue
            if found and (cells == names or len(named) < len(keys_of(names) & expected)):
                break
            if found and delimiter == found[1] and not (after_gap or headers.has_numbers(options)):
                break
            below = (row for _, row in rows_from(stream, line.last + 1, delimiter))
            if is_comment and (len(cells) < 2 or len(next(below, cells)) != len(cells)):
                continue
            above = before and before.cells(delimiter)
            may_be_token = tokens and delimiter in "\t \x1f" and not given
            if may_be_token and headers.is_token(cells, above, below, options):
                break
            found, names, keys = (line, delimiter), cells, set()
            break
        if is_comment or (found and found[0] is line):
            before = before if is_comment else line
            continue
        if found:
            cells = line.cells(found[1])
            fits = abs(len(cells) - len(names)) < 2 and any(cells)
            # A preamble's lines start with words, and each with another.
            is_stamp = has_digit(cells[0]) and (headers.is_reading(cells[0]) or " " not in cells[0])
            is_key = not (is_stamp or cells[0] in keys or keys_of(names[:1]) & expected)
            if fits and (spelt or tokens or not is_key):
                break
            keys.add(cells[0])
        elif before and headers.are_data(before.text, line.text, options):
            break
        before = line
    return found


def _widest(
    stream: TextInput, start: int, delimiters: str, options: Options, given: bool
) -> tuple[Line, str] | None:
    """With no name to go by, the first line that is as wide as most."""
    lines: list[Line] = []
    for line in (each for each in logical_lines(stream) if each.first >= start):
        if not line.text.startswith(("#", "!")) or (given and start):
            lines.append(line)
            texts = [each.text for each in lines[-2:]]
            if len(lines) == SAMPLE_ROWS or (
                len(lines) == 2 and headers.are_data(texts[0], texts[1], options)
            ):
                break
    lines = lines or list(islice(logical_lines(stream), 1))

    def evenness(delimiter: str) -> int:
        widths = Counter(len(each.cells(delimiter)) for each in lines)
        return max([0, *(n for width, n in widths.items() if width > 1 and delimiter != " ")])

    # Spaces also part the words of a name, so they delimit only where nothing else does.
    for delimiter in sorted(delimiters, key=evenness, reverse=True) if lines else ():
        rows = [each.cells(delimiter) for each in lines]
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
        if delimiter == delimiters[-1] or (width > 1 and 2 * count > len(rows) - 2):
            is_lone = len(options.inputs or ()) == 1 and not (options.columns or options.delimiter)
            if is_lone and delimiter == "," and all(is_number(each.text) for each in lines):
                continue  # one column, with decimal commas
            full = [
                abs(len(row) - width) < 2 and sum(map(bool, row)) >= min(width, 2) for row in rows
            ]
            at = full.index(True) if any(full) and not given else 0
            return lines[at], delimiter
    return None
