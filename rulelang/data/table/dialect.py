"""Finds a text table's header and delimiter: the line that names what the theory reads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

from rulelang.data.read_options import Options
from rulelang.data.table import headers
from rulelang.data.table.decimals import is_number
from rulelang.data.table.quoting import Line, logical_lines
from rulelang.data.table.roles import expected_keys, keys_of, reads_tokens
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError

_DELIMITERS = "\t;,| \x1f"
"""The last is for a table of one column."""
_TITLE_ROWS = 1000


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    header: Line
    """If the table has none, its first row."""
    names: list[str]
    has_header: bool
    known: bool
    """Whether the header names what is to be read."""
    spare: int | None
    """A column that the header leaves out: the first for R's row names, or an empty last one."""
    first_line: int
    """The line at which the rows start, from 1."""
    first_row: list[str]
    skipped: dict[str, int]
    """How many rows of each kind are passed over above that line, comments aside."""


def rows_from(stream: TextInput, line: int, delimiter: str) -> Iterator[tuple[Line, list[str]]]:
    """The rows from a line on that are not empty or comments. Each is waited for when asked for."""
    for each in logical_lines(stream, line):
        cells = each.cells(delimiter)
        if any(cells) and not (each.is_comment and (len(cells) < 2 or delimiter == " ")):
            yield each, cells


def find_layout(stream: TextInput, options: Options) -> Dialect | None:
    delimiters = options.delimiter or _DELIMITERS
    if options.delimiter and (len(delimiters.encode()) != 1 or delimiters in '"\n\r'):
        raise DataError(f"--delimiter must be one character, or `tab`, not `{delimiters}`")
    top, start, last = next(stream.peek(100), ""), 1, 0
    if hint := re.fullmatch(r'"?sep=([ -!#-~\t])"?', top):
        delimiters, start = hint[1], 2
    # Campbell's loggers write a title, the names, the units and how each was sampled.
    given = "2-4" if options.header_row is None and top.startswith('"TOA5"') else options.header_row
    if given is not None:
        if not (span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(given))):
            raise DataError(f"--header-row takes a line, as in 3, or lines, as in 2-4: `{given}`")
        start, last = int(span[1]), int(span[2] or span[1])
    lines = islice(logical_lines(stream, start), 1 if last else _TITLE_ROWS)
    named = _naming(stream, lines, delimiters, options) if start else None
    if not (found := named or _first_even(stream, start, delimiters, options, bool(last))):
        return None
    header, delimiter = found
    names, spare, units, first = header.cells(delimiter), None, 0, max(header.last, last) + 1

    def rows() -> Iterator[tuple[Line, list[str]]]:
        return rows_from(stream, first, delimiter)

    supplied = None if named or last else headers.supplied(names, rows, options, sure=not start)
    if supplied:
        names, first = supplied, header.first
    else:
        for line in () if last else headers.unit_rows(names, rows(), options, stream.name):
            units, first = units + 1, line.last + 1
        names, spare = headers.completed(names, rows(), delimiter)
    above = islice(stream.peek(), max(start - 1, 0), header.first - 1)
    titles = sum(each.strip(" \t" + delimiter)[:1] not in "#!" for each in above)
    row, skipped = (
        next((cells for _, cells in rows()), []),
        {"title row": titles, "unit row": units},
    )
    known = bool(named or last)
    return Dialect(delimiter, header, names, not supplied, known, spare, first, row, skipped)


def _naming(
    stream: TextInput, lines: Iterator[Line], delimiters: str, options: Options
) -> tuple[Line, str] | None:
    """The last line above the data that names the columns: a preamble may name them too."""
    expected, numbers = expected_keys(options), headers.has_numbers(options)
    are_words = reads_tokens(options) or all(each.vocabulary for each in options.inputs or [])
    found = above = rival = None
    best, parting, names, keys = (False, 1), "", list[str](), set[str]()

    def rank(line: Line, delimiter: str) -> tuple[bool, int]:
        """Whether it is plainly a row of names, and how many columns it names."""
        cells = line.cells(delimiter) if len(line.text) < 1 << 20 else []
        if not (count := len(keys_of(cells) & expected)):
            return False, 0
        if line.is_comment:
            _, below = next(rows_from(stream, line.last + 1, delimiter), (line, cells))
            count *= len(below) == len(cells) > 1 and (numbers or delimiter != " ")
        elif delimiter in "\t \x1f" and options.header_row is None:
            count *= not headers.is_token(cells, above and above.cells(delimiter), options)
            if delimiter == " ":  # They may only part the words of a header such as `Volume Flow`.
                count *= not any(_parts(stream, line, each, len(cells)) for each in delimiters)
        return count > 0 and delimiter not in " \x1f" and not line.is_comment, count

    for line in lines:
        ranks = {
            each: rank(line, each) for each in delimiters if each in line.text + delimiters[-1]
        }
        delimiter = max(ranks, key=ranks.__getitem__)
        is_header = ranks[delimiter] >= best and line.cells(delimiter) != names
        stands_out = ranks[delimiter] > best or (above and above.last + 1 < line.first)
        if found and not line.is_comment and not (is_header and stands_out):
            cells = line.cells(parting)
            if abs(len(cells) - len(names)) < 2 and any(
                map(is_number, cells) if numbers else cells
            ):
                if headers.is_stamp(cells[0]):
                    return found, parting
                # A preamble's lines start with words, and each with another.
                if are_words or cells[0] in keys or keys_of(names[:1]) & expected:
                    break
                keys.add(cells[0])
        if is_header:
            rival = found if keys else rival
            found, parting, names, best, keys = (
                line,
                delimiter,
                line.cells(delimiter),
                ranks[delimiter],
                set(),
            )
        elif not found and above and headers.are_data(above.text, line.text, options):
            break
        above = above if line.is_comment else line
    if found and rival:
        raise DataError(
            f"{stream.name}:{found.first}: the header could be this line or line {rival.first}; "
            "choose with --header-row"
        )
    return found and (found, parting)


def _parts(stream: TextInput, line: Line, delimiter: str, least: int) -> bool:
    """Whether it cuts the line into more cells than `least`, and the next row into as many."""
    if (width := len(line.cells(delimiter))) <= least:
        return False
    return len(next(rows_from(stream, line.last + 1, delimiter), (line, []))[1]) == width


def _first_even(
    stream: TextInput, start: int, delimiters: str, options: Options, given: bool
) -> tuple[Line, str] | None:
    """With no name to go by, the first line that a delimiter parts as it does the next."""
    lines = (each for each in logical_lines(stream, start) if given or not each.is_comment)
    if not (first := next(lines, None) or next(logical_lines(stream), None)):
        return None
    alike = 0
    for line, below in pairwise(chain([first], islice(lines, _TITLE_ROWS), [None])):
        assert line
        below, plain = below or line, {}
        for each in delimiters.replace(" ", "").replace(options.decimal or " ", ""):
            cells, width = line.cells(each), len(below.cells(each))
            is_full = given or sum(map(bool, cells)) > 1 or any(map(is_number, cells))
            if is_full and min(len(cells), width) > 1 and (given or abs(len(cells) - width) < 2):
                plain[each] = sum(
                    is_number(c) or bool(re.fullmatch(r"[^\t;,|]+", c)) for c in cells
                )
        if plain and not headers.are_tokens(line.text, below.text, options):
            return line, max(plain, key=plain.__getitem__)
        # Spaces also part the words of a title, so they delimit only where nothing else does.
        alike = (alike + 1) * (len(line.text.split()) == len(below.text.split()))
        if given or alike == 3 or headers.are_data(line.text, below.text, options):
            break
    is_parted = line and len(line.text.split()) > 1 and " " in delimiters
    return first, ("\t" if "\t" in first.text else " ") if is_parted else delimiters[-1]
