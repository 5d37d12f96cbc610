"""Tells a table's header from the rows round it, and supplies the names that it lacks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import islice

from rulelang.data.read_options import Options
from rulelang.data.table import roles
from rulelang.data.table.decimals import MISSING, is_number
from rulelang.data.table.quoting import Line
from rulelang.data.table.roles import TIME, UNIT, keys_of, name_key, reads_tokens
from rulelang.errors import DataError

TAG = re.compile(r"O|[BIESLUM]-\S+")
_KEYS = (*roles.RECORD_NAMES, "i", "n", "row", "no", "position", "pos")
"""Names for a table's first column, besides those of times."""
_Rows = Iterator[tuple[Line, list[str]]]


def is_reading(cell: str) -> bool:
    """Whether it starts as a number or a time does."""
    return bool(re.match(r"[-+\u2212]?[.,]?\d", cell))


def is_time(cell: str) -> bool:
    return bool(re.search(r"\d[:/-]\d|\d\.\d+\.\d|\d[ -][A-Z][a-z]{2}\b", cell))


def is_stamp(cell: str) -> bool:
    """Whether it is a number, a time or a code such as `P12`, which tell rows apart."""
    return is_reading(cell) or is_time(cell) or (" " not in cell and any(map(str.isdigit, cell)))


def has_numbers(options: Options) -> bool:
    return any(each.kind == "number" for each in options.inputs or ())


def is_tag(cell: str, options: Options) -> bool:
    return bool(TAG.fullmatch(cell)) or cell.upper() in options.declared_labels


def are_tokens(one: str, other: str, options: Options) -> bool:
    """Whether two lines in a row are words with their tags."""
    cells = one.split()
    may_be = (reads_tokens(options) or not options.inputs) and not re.search(r"\S[,;]\s", one)
    return may_be and len(cells) == len(other.split()) and is_tag(cells[-1], options)


def are_data(one: str, other: str, options: Options) -> bool:
    """Whether two lines in a row are surely no title, so that no header is to come."""
    are_numbers = all(re.fullmatch(r"[-+\d.,;|\seE:/]*\d[,;\s]*", each) for each in (one, other))
    return are_numbers or are_tokens(one, other, options)


def is_token(cells: list[str], above: list[str] | None, options: Options) -> bool:
    """Whether a row with a column's name in it is only a word of a text, with its tags."""
    others = [each for each in cells[1:] if name_key(each) not in roles.TAG_NAMES]
    is_among_rows = above and all(above) and len(above) == len(cells) and others == cells[1:]
    if is_among_rows and (reads_tokens(options) or not options.inputs):
        return True
    if not reads_tokens(options):
        return not has_numbers(options) and any(map(TAG.fullmatch, others[-1:]))
    return any(is_tag(each, options) or each.isupper() > cells[0].isupper() for each in others)


def unit_rows(names: list[str], rows: _Rows, options: Options, source: str) -> list[Line]:
    """The rows under the header that have no reading, but units where the next has readings."""
    held: list[tuple[Line, list[str]]] = []
    is_log = has_numbers(options) or any(map(TIME.search, names))
    for line, row in islice(rows, 5):
        if all(re.fullmatch(r":?-{3,}:?|", cell) for cell in row):  # a ruled line
            return [*(each for each, _ in held), line]
        if any(is_reading(cell) or is_time(cell) for cell in row):
            break
        if not (is_log or any(map(UNIT.fullmatch, row))):
            return []
        held.append((line, row))
    else:
        return []
    read = [bool(keys_of([name]) & roles.expected_keys(options)) for name in names]
    for count, (line, cells) in enumerate(held):
        columns = [
            each for each in zip(cells, row, read, strict=False) if each[0].lower() not in MISSING
        ]
        has_units = any(UNIT.fullmatch(cell) for cell, under, _ in columns if is_reading(under))
        has_data = any(
            cell == under or (is_read and not is_reading(under) and not UNIT.fullmatch(cell))
            for cell, under, is_read in columns
        )
        # A position with no values would still have its time.
        if (has_units and not has_data) or (any(map(is_time, row)) and set(cells) <= {"", "-"}):
            continue
        if any(is_time(under) and not is_read for _, under, is_read in columns):
            raise DataError(
                f"{source}:{line.first}: this row has a word for its time, so it could be units or "
                f"data; give --header-row N-{held[-1][0].last} to skip it or N to keep it, "
                "where N is the header's line"
            )
        return [each for each, _ in held[:count]]
    return [each for each, _ in held]


def completed(names: list[str], rows: _Rows, delimiter: str) -> tuple[list[str], int | None]:
    """The names of all the cells in a row, and the column that the header left out.

    Where that could be the first or the last, the rows stay ragged, and are refused.
    """
    line, row = next(rows, (None, names))
    if not line or len(row) != len(names) + 1:
        return names[: -1 if not names[-1] and len(row) == len(names) - 1 else None], None
    # R leaves out the name of its first column, which counts the rows unless they have names.
    counts = row[0] in ("0", "1") and next(rows, (line, row))[1][0] == str(int(row[0]) + 1)
    is_own = name_key(names[0]) in _KEYS or TIME.search(names[0])
    if names[-1] and not row[-1]:
        return (names, None) if counts and not is_own else ([*names, ""], len(names))
    is_quoted = line.text.startswith('"')
    # Among commas, one cell too many is as often a decimal comma.
    is_like = is_quoted or not names[-1] or (delimiter != "," and (counts or not is_number(row[0])))
    is_sure = (is_like and not is_own) or (is_quoted and row[0].isdecimal())
    return (["", *names], 0) if is_sure else (names, None)


def supplied(
    first: list[str], later: Callable[[], _Rows], options: Options, sure: bool
) -> list[str] | None:
    """Names for a table whose first row is data, or None if that row may be a header."""
    if 1 < len(first) <= 10 and not first[-1]:  # each row ends with a delimiter
        shorter = supplied(first[:-1], later, options, sure)
        return shorter and [*shorter, ""]
    inputs, numbered = options.inputs or (), [str(at + 1) for at in range(len(first))]
    values = [is_number(cell) or is_time(cell) or not cell for cell in first]
    long = [
        at
        for at, cell in enumerate(first)
        if roles.is_sequence(cell, 1 if sure else 12)
        and (cell.isupper() or not cell.strip("acgtun"))
    ]
    if len(first) == len(inputs) == 1 and not options.columns and (sure or values[0]):
        return [inputs[0].name]
    if options.columns and all(map(str.isdecimal, options.columns.values())):
        return numbered if sure or any(values) or long else None
    if (
        all(values)
        or not long
        or len(first) > 3
        or len(inputs) > 1
        or not all(e.vocabulary for e in inputs)
    ):
        return numbered if sure or all(values) else None
    # Labels along the sequence come after it, and are as long.
    sequence = max(long, key=lambda at: len(first[at]))
    rest = [at for at in range(len(first)) if at != sequence]
    labels = [at for at in rest if at > sequence and len(first[at]) == len(first[sequence])]
    labels += [at for at in rest if first[at].upper() in options.declared_labels]
    if not labels and len(rest) > bool(options.theory):  # they repeat sooner than names do
        seen = set(enumerate(first))
        for cell in ((at, row[at]) for _, row in later() for at in rest if at < len(row)):
            if cell in seen:
                labels = [cell[0]]
                break
            seen.add(cell)
    names = {sequence: "sequence"} | dict.fromkeys((labels or rest[:-1])[:1], "label")
    return [names.get(at, "name") for at in range(len(first))]
