"""Tells a table's header from the rows round it, and supplies the names that it lacks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from rulelang.data.read_options import Options
from rulelang.data.table.decimals import MISSING, is_number
from rulelang.data.table.roles import RECORD_NAMES, expected_keys, is_sequence, name_key

_UNIT = re.compile(
    r"[(\[].*[)\]]|(?![-+]?[\d.,]+ ?[%\u00b0]).*[%\u00b0\u00b5\u03bc].*|\w+/\w+(?<![Nn]/[Aa])|"
    r"[kmnu]?(?:[gmslLVAWJN]|Pa|Hz|bar|mol)|[CFKh]|cm|min|sec|hPa|dB|rpm|pp[mb]|lux|lx|deg|bp|aa"
)
_STEPS = ("i", "n", "t", "index", "row", "step", "time")
_COUNTERS = (*RECORD_NAMES, *_STEPS, "no", "position", "pos", "day", "year")
_LONG = 12
"""The letters that make a cell a sequence, not a name, in a table without a header."""

Row = tuple[int, int, list[str]]
"""Its first line, its last, and its cells."""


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


def follows_rows(above: Sequence[Row], width: int, body: list[list[str]]) -> bool:
    """Whether what is above a row that looks like the header is data, not a title."""
    rows = [cells for _, _, cells in above]
    return (
        bool(rows)
        and all(len(row) == width and all(row) and not row[0].startswith("#") for row in rows)
        and (len(rows) > 2 or not body)
        and not _is_unlike(rows, body)
    )


def are_units(body: list[list[str]]) -> bool:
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


def completed(names: list[str], body: list[list[str]], quoted: bool) -> list[str]:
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
