"""Finds how a text table is laid out, from its first lines: the delimiter, the header, a title."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import AnyStr

from rulelang.data.decimals import EITHER, MISSING, decimal_mark, is_number
from rulelang.data.options import Options
from rulelang.data.roles import LABEL_NAMES, RECORD_NAMES, expected_keys, is_sequence, name_key
from rulelang.errors import DataError

_DELIMITERS = "\t;,| "
_TITLE_ROWS = 50
_SAMPLE_ROWS = 300
_UNIT = re.compile(
    r"[(\[].*[)\]]|(?![-+]?[\d.,]+ ?[%\u00b0]).*[%\u00b0\u00b5\u03bc].*|\w+/\w+(?<![Nn]/[Aa])|"
    r"[kmnu]?(?:[gmslLVAWJN]|Pa|Hz|bar|mol)|[CFKh]|cm|min|sec|hPa|dB|rpm|pp[mb]|lux|lx|deg|bp|aa"
)
_STEPS = ("i", "n", "t", "index", "row", "step", "time")
_COUNTERS = (*RECORD_NAMES, *_STEPS, "no", "position", "pos", "day", "year")
_CLOCK = re.compile(r"[0-3]?\d\.[0-5]\d\.?|")
"""A time, or a day and month, where a point parts them."""
_TIME = re.compile(r"(?i)^t$|time|hour|clock|da[ty]|zeit|uhr|tag|heure|ora|tijd|tid|klo|czas")
_LONG = 12
"""The letters that make a cell a sequence, not a name, in a table without a header."""

Row = tuple[int, int, list[str]]
"""Its first line, its last, and its cells."""


@dataclass(frozen=True)
class Layout:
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


def find_layout(head: str, complete: bool, options: Options) -> Layout | None:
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


def _likelihood(layout: Layout) -> tuple[bool, int, bool, float]:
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


def has_quoting(head: str, delimiter: str, complete: bool) -> bool:
    """Tab-separated text seldom has, and there a quote may be a word or a part of one."""
    opening = rf'(?<![^{delimiter}\n])"'
    closing = rf'"(?![^{delimiter}\n])' if complete else rf'(?:"(?![^{delimiter}\n])|\Z)'
    cell = re.compile(rf'{opening}(?![{delimiter}\n])[^"]*+(?:""[^"]*+)*+{closing}')
    rest, cells = cell.subn("x", head)
    if not cells or re.search(opening, rest):
        return False
    return delimiter != "\t" or not any(map(swallows_rows, cell.finditer(head)))


def swallows_rows(cell: re.Match[AnyStr]) -> bool:
    """Whether what looks like a quoted cell of a TSV is two stray quotes, in two whole rows."""
    text = cell.string
    feed, tab = ("\n", "\t") if isinstance(text, str) else (b"\n", b"\t")
    if feed not in cell[0] or tab not in cell[0]:
        return False
    lines = text[text.rfind(feed, 0, cell.start()) + 1 : text.find(feed, cell.end())].split(feed)
    indented = any(line.startswith(tab) for line in lines[1:])  # as a stack trace is
    return not indented and len({line.count(tab) for line in lines if line}) == 1


def _layout(head: str, complete: bool, delimiter: str, options: Options) -> Layout | None:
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
    if known and len(names) > 1 and _follows_rows(rows[:at], len(names), body):
        at, known, (line, last_line, names) = 0, 0, rows[0]
        body = [cells for _, _, cells in rows[1:]]
    titles = sum(not cells[0].startswith(("#", "!")) for _, _, cells in rows[:at])
    has_units = len(body) > 1 and len(names) > 1 and _are_units(body)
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
        names = _completed(names, body[: len(whole) - at - 1], in_quotes)
        has_row_names = names[1:] == written and not in_quotes
    even = sum(len(cells) == len(names) for _, _, cells in whole[at + 1 :]) + 1 + has_units
    evenness = even / len(whole)
    return Layout(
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


def possible_tokens(options: Options) -> set[str]:
    """The names of columns that may as well be words in the data."""
    if any(each.kind not in ("symbol", "listed") for each in options.inputs or ()):
        return set()
    own = {name_key(each.name) for each in options.inputs or ()}
    return expected_keys(options) - (set() if own & {"word", "token", "form"} else own)


def is_token(rows: Sequence[Row], at: int) -> bool:
    """Whether a row with a column's name in it is only a word of a text, with its tags."""
    cells = rows[at][2]
    others = [row for _, _, row in rows if len(row) == len(cells) and row != cells]
    if _is_unlike([cells], others):
        return False
    tagged = sum(
        any(a == b != "" for a, b in zip(row[1:], cells[1:], strict=True)) for row in others
    )
    if tagged and 5 * tagged >= len(others):
        return True
    above = [row for _, _, row in rows[:at] if not row[0].startswith("#")]
    gaps = (a[1] + 1 < b[0] for a, b in pairwise(rows) if rows[at] not in (a, b))
    alike = all(len(row) == len(cells) and all(row) and " " not in row[0] for row in above)
    return bool(above) and alike and (len(above) > 2 or any(gaps))


def _is_unlike(some: list[list[str]], body: list[list[str]]) -> bool:
    """Whether these rows have only words in a column where the body has only numbers."""
    for at in range(min(map(len, some))):
        below = [row[at] for row in body if at < len(row) and row[at].lower() not in MISSING]
        words = not any(is_number(row[at]) or row[at].lower() in MISSING for row in some)
        if words and below and all(map(is_number, below)):
            return True
    return False


def _follows_rows(above: Sequence[Row], width: int, body: list[list[str]]) -> bool:
    """Whether what is above a row that looks like the header is data, not a title."""
    rows = [cells for _, _, cells in above]
    return (
        bool(rows)
        and all(len(row) == width and all(row) and not row[0].startswith("#") for row in rows)
        and (len(rows) > 2 or not body)
        and not _is_unlike(rows, body)
    )


def _are_units(body: list[list[str]]) -> bool:
    """Whether the first row is all units in brackets, or has only units above numbers."""
    row, below = body[:2]
    pairs = [(cell, under) for cell, under in zip(row, below, strict=False) if cell]
    in_brackets = re.compile(r"\([^()]+\)|\[[^\[\]]+\]")
    if all(in_brackets.fullmatch(cell) and cell[0] != under[:1] for cell, under in pairs):
        return True
    if all(not cell.strip("-") and (len(cell) > 2 or is_number(under)) for cell, under in pairs):
        # A lone dash may as well be a missing number.
        return "-" not in row or not any("-" in later for later in body[1:])
    units = [_UNIT.fullmatch(cell) for cell, under in pairs if is_number(under)]
    return bool(units) and all(units) and not any(is_number(cell) for cell in row)


def _completed(names: list[str], body: list[list[str]], quoted: bool) -> list[str]:
    """The names of all the cells in a row, where the header has one more or one less."""
    if body and not names[-1] and all(len(row) == len(names) - 1 for row in body):
        return names[:-1]
    longer = [row for row in body if len(row) == len(names) + 1]
    if not longer or (10 * len(longer) < 9 * len(body)):
        return names
    # R leaves out the name of its first column, which holds distinct row names.
    first = [row[0].removesuffix(".0") for row in longer]
    counts = len(first) > 1 and all(cell.isdecimal() and len(cell) < 20 for cell in first)
    counts = counts and all(int(a) + 1 == int(b) for a, b in pairwise(first))
    if names[-1] and not any(row[-1] for row in longer):
        # Either each row ends with a delimiter, or R's last column is empty. To guess could shift
        # every column, so unless the first name fits the counting cells, the rows stay ragged.
        return names if counts and name_key(names[0]) not in _COUNTERS else [*names, ""]
    if not quoted and name_key(names[0]) in (*_STEPS, "date") and _go_down(longer, 1):
        return names  # the first name is the first column's, so it is a later one that is lacking
    plausible = quoted or counts or (len(first) > 1 and not any(map(is_number, first)))
    return ["", *names] if plausible and len(set(first)) == len(first) else names


def _go_down(rows: list[list[str]], at: int) -> bool:
    """Whether a column holds numbers, of which one is less than the one above."""
    try:
        return any(a > b for a, b in pairwise(float(row[at]) for row in rows))
    except ValueError:
        return False


def supplied_names(rows: list[list[str]], whole: int, options: Options) -> list[str] | None:
    """Names for a table whose first row is data, or None if that row may be a header."""
    first, rows = rows[0], rows[: max(whole, 1)]
    if 1 < len(first) <= 10 and not any(row[-1] for row in rows):  # each row ends with a delimiter
        shorter = supplied_names([row[:-1] or [""] for row in rows], whole, options)
        return shorter and [*shorter, ""]
    numbered = [str(at + 1) for at in range(len(first))]
    inputs = options.inputs or ()
    if all(is_number(cell) or not cell for cell in first):
        if len(first) == len(inputs) == 1 and not options.columns:
            return [inputs[0].name]
        return numbered
    if options.columns and all(map(str.isdecimal, options.columns.values())):
        by_name = {name_key(name): int(at[:9]) - 1 for name, at in options.columns.items()}
        for each in inputs:
            if 0 <= (at := by_name.get(name_key(each.name), -1)) < len(first):
                if each.kind == "number" and is_number(first[at]):
                    return numbered
                if each.vocabulary and is_sequence(first[at], _LONG):
                    return numbered
        return None
    if len(first) > 3 or len(inputs) > 1 or (inputs and not inputs[0].vocabulary):
        return None
    columns = [[row[at] for row in rows if at < len(row)] for at in range(len(first))]
    long = [
        at
        for at, cells in enumerate(columns)
        if is_sequence(cells[0], _LONG) and (cells[0].isupper() or not cells[0].strip("acgtun"))
    ]
    if not long:
        return None
    sequence = max(long, key=lambda at: len(first[at]))
    names = dict.fromkeys(range(len(first)), "") | {sequence: "sequence"}
    if any(len(first[at]) == len(first[sequence]) for at in range(sequence + 1, len(first))):
        names[len(first) - 1] = "label"
    rest = sorted((at for at in names if not names[at]), key=lambda at: len(set(columns[at])))
    # Of two other columns, the labels repeat more than the names, or else come first.
    if len(rest) == 2 or (rest and len(first) == 2 and 2 * len(set(columns[rest[0]])) < len(rows)):
        names[rest.pop(0)] = "label"
    return [name or "name" for name in names.values()]
