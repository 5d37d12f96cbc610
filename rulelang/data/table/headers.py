"""Tells a table's header from the rows round it, and supplies the names that it lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from rulelang.data.read_options import Options
from rulelang.data.table.decimals import MISSING, is_number
from rulelang.data.table.roles import (
    RECORD_NAMES,
    UNIT,
    expected_keys,
    is_sequence,
    keys_of,
    name_key,
    reads_tokens,
)

TAG = re.compile(r"O|[BIESLUM]-\S+")
_STEPS = ("i", "n", "t", "index", "row", "step", "time")
_COUNTERS = (*RECORD_NAMES, *_STEPS, "no", "position", "pos", "day", "year")
_LONG = 12
"""The letters that make a cell a sequence, not a name, in a table without a header."""


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def is_reading(cell: str) -> bool:
    """Whether it is a number or a time."""
    return bool(re.match(r"[-+\u2212]?[.,]?\d", cell))


def has_numbers(options: Options) -> bool:
    return any(each.kind == "number" for each in options.inputs or ())


def is_tag(cell: str, options: Options) -> bool:
    return bool(TAG.fullmatch(cell)) or cell.upper() in options.declared_labels


def are_data(one: str, other: str, options: Options) -> bool:
    """Whether two lines in a row are surely no title, so that no header is to come."""
    if reads_tokens(options) and not re.search(r"\S[,;]", one):
        return len(one.split()) == len(other.split()) and is_tag(one.split()[-1], options)
    numeric = r"[-+\d.,;|\seE:/]*\d[,;\s]*"
    return bool(options.inputs and re.fullmatch(numeric, one) and re.fullmatch(numeric, other))


def is_token(
    cells: list[str], above: list[str] | None, below: Iterator[list[str]], options: Options
) -> bool:
    """Whether a row with a column's name in it is only a word of a text, with its tags."""
    if above and len(above) == len(cells):
        return True
    others = {at for at, cell in enumerate(cells) if not keys_of([cell]) & expected_keys(options)}
    if any(is_tag(cells[at], options) for at in others):
        return True
    if not (capitals := [at for at in others if cells[at].isupper()]):
        return len(cells) == 1 and name_key(cells[0]) not in expected_keys(options, own=True)
    rows = (row for row in islice(below, 200) if len(row) == len(cells) and row != cells)
    return any(row[at] == cells[at] for row in rows for at in capitals)


def unit_rows(names: list[str], rows: Iterator[list[str]], options: Options) -> int:
    """How many rows under the header have no number, but units where the next has numbers."""
    read = {at for at, name in enumerate(names) if keys_of([name]) & expected_keys(options)}
    held: list[list[str]] = []
    for row in islice(rows, 5):
        if all(re.fullmatch(r":?-{3,}:?|", cell) for cell in row):  # a ruled line
            return len(held) + 1
        if not any(map(is_reading, row)):
            if not held and not has_numbers(options) and not any(map(UNIT.fullmatch, row)):
                return 0
            held.append(row)
            continue
        # A position with no values would still have its time.
        has_time = any(is_reading(cell) and not is_number(cell) for cell in row)
        for count, cells in enumerate(held):
            if has_time and set(cells) <= {"", "-"}:
                continue
            pairs = [(at, a, b) for at, (a, b) in enumerate(zip(cells, row, strict=False))]
            pairs = [(at, a, b) for at, a, b in pairs if a.lower() not in MISSING]
            units = {a for _, a, b in pairs if is_reading(b)}
            symbols = [a for at, a, b in pairs if at in read and not is_reading(b)]
            if any(a == b for _, a, b in pairs) or not all(map(UNIT.fullmatch, symbols)):
                return count
            if not (any(map(UNIT.fullmatch, units)) or len(units) > 1 or (count and units)):
                return count
        return len(held)
    return 0


def completed(names: list[str], rows: Iterator[list[str]], quoted: bool) -> list[str]:
    """The names of all the cells in a row, where the header has one more or one less."""
    row = next(rows, names)
    if not names[-1] and len(row) == len(names) - 1:
        return names[:-1]
    if len(row) != len(names) + 1:
        return names
    # R leaves out the name of its first column, which holds distinct row names.
    longer = [row, *islice(rows, 20)]
    first = [row[0].removesuffix(".0") for row in longer]
    counts = len(first) > 1 and all(cell.isdecimal() and len(cell) < 20 for cell in first)
    counts = counts and all(int(a) + 1 == int(b) for a, b in pairwise(first))
    is_own = name_key(names[0]) in (*_COUNTERS, "date")
    if names[-1] and not any(row[-1] for row in longer):
        # Either each row ends with a delimiter, or R's last column is empty. To guess could shift
        # every column, so unless the first name fits the counting cells, the rows stay ragged.
        return names if counts and not is_own else [*names, ""]
    plausible = quoted or (
        not is_own and (counts or (first[1:] and not any(map(is_number, first))))
    )
    return ["", *names] if plausible and len(set(first)) == len(first) else names


def supplied_names(
    first: list[str], later: Iterator[list[str]], options: Options, sure: bool = False
) -> list[str] | None:
    """Names for a table whose first row is data, or None if that row may be a header."""
    if 1 < len(first) <= 10 and not first[-1]:  # each row ends with a delimiter
        shorter = supplied_names(first[:-1], later, options, sure)
        return shorter and [*shorter, ""]
    numbered = [str(at + 1) for at in range(len(first))]
    inputs = options.inputs or ()
    if (sure and (options.columns or len(first) == 1)) or all(is_number(c) or not c for c in first):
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
    long = [
        at
        for at, cell in enumerate(first)
        if is_sequence(cell, 1 if sure else _LONG) and (cell.isupper() or not cell.strip("acgtun"))
    ]
    if not long:
        return None
    sequence = max(long, key=lambda at: len(first[at]))
    names = dict.fromkeys(range(len(first)), "") | {sequence: "sequence"}
    if any(len(first[at]) == len(first[sequence]) for at in range(sequence + 1, len(first))):
        names[len(first) - 1] = "label"
    rows = list(later)
    columns = [[row[at] for row in rows if at < len(row)] for at in range(len(first))]
    rest = sorted(
        (at for at in names if not names[at]),
        key=lambda at: (first[at].upper() not in options.declared_labels, len(set(columns[at]))),
    )
    # Of two other columns, the labels repeat more than the names, or else come first.
    repeats = rest and (2 * len(set(columns[rest[0]])) < len(rows))
    if len(rest) == 2 or (repeats and len(first) == 2):
        names[rest.pop(0)] = "label"
    return [name or "name" for name in names.values()]
