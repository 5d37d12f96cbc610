"""What a data file holds, found with no theory: the start of one for `rulelang new`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from rulelang.data.batch import Batch, Symbols, offsets_of
from rulelang.data.binding import bind, looks_like_dna
from rulelang.data.interleaving import stable_order
from rulelang.data.labels import UNLABELLED
from rulelang.data.reading import Source, joined, read_blocks
from rulelang.data.table.decimals import MISSING, decimal_mark, is_number, parse
from rulelang.data.table.roles import TIME
from rulelang.errors import DataError
from rulelang.program import Input
from rulelang.program.alphabets import LETTERS
from rulelang.program.limits import INPUT_DIGITS, TIME_PLACES

CELLS, ROWS = 1_000_000, 200_000
"""Reading stops at the first block that starts past this many cells and this many positions."""

TIME_OPTIONS = ("date_order", "time_zone", "time_unit")

_PLACES = 6
_FEW_CLASSES = 12
_LEAST_ROWS = 40
_DATE = re.compile(
    r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d{1,4}(?!\.?\d)|[A-Za-z]{3,9} \d\d?,? \d{4}"
)
_EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}([.,]\d*)?")
_OUTCOME = re.compile(r"(?i)label|anomal|fault|fail|alarm")
_ENTITY = re.compile(
    r"(?i)(patient|subject|device|machine|pump|sensor|host|station|vehicle|asset|entity)"
    r"([ _-]?(id|name|no|number))?"
)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


@dataclass(frozen=True)
class Survey:
    inputs: tuple[Input, ...]
    """Each is named as its column is, and is of kind `protein`, `dna`, `symbol` or `number`.
    One of the last may be the time."""
    labels: dict[str, int]
    """How often each observed label occurs, the commonest first."""
    per_record: bool
    """Whether a label is a whole record's, so that a theory needs an anchor."""
    guessed_label: str | None
    """The column that was taken as the labels only for having few values, and its name or place."""
    group: str | None
    """The column that names each row's record: as it was given, or as the data suggest."""
    sample: Batch
    """The records that were looked at."""
    is_whole: bool
    """Whether they are all of the data."""


def survey(*sources: Source, **options: Any) -> Survey:
    blocks, size, is_whole = [], 0, True
    for block in read_blocks(sources, **options):
        if size >= ROWS and size * len(block.columns) >= CELLS:
            is_whole = False
            break
        blocks.append(block)
        size += block.positions
    batch = replace(joined(blocks), unfinished=False)
    columns = {name: c for name, c in batch.columns.items() if isinstance(c, Symbols)}
    labels = batch.labels if batch.record_labels is None else batch.record_labels
    guessed = None
    if labels is None and len(columns) > 1 and options.get("label") is None:
        for name in [*filter(_OUTCOME.search, columns), [*columns][-1]]:
            cells = columns[name]
            if 1 < len(cells.compacted().vocabulary) <= min(_FEW_CLASSES, len(cells) // 2):
                guessed, labels = name, columns.pop(name)
                batch = replace(batch, columns=columns, labels=labels)
                break
    group, time = options.get("group"), _time_among(batch, options)
    if group is None and batch.headers is None and len(batch) == 1 and len(columns) > 1:
        named = (name for name, cells in columns.items() if _names_entities(name, cells))
        group = next(named, None) or (_sharing_times(columns, time) if time else None)
        if group:
            batch = _grouped(batch, columns.pop(group), columns)
    counts: Counter[str] = Counter()
    if labels is not None:
        counts.update(
            dict(zip(labels.vocabulary, np.bincount(labels.codes).tolist(), strict=False))
        )
    return Survey(
        tuple(
            Input(n, "number", places=TIME_PLACES, is_time=True) if n == time else _input(n, c)
            for n, c in columns.items()
        ),
        {label: n for label, n in counts.most_common() if n and label not in (UNLABELLED, "")},
        batch.record_labels is not None,
        guessed,
        group,
        batch,
        is_whole,
    )


def _time_among(batch: Batch, options: Mapping[str, Any]) -> str | None:
    """The first column of dates, or of numbers that count from 1970 under a name for time.

    Dates that could be read in two ways are an error, which names the option to give.
    """
    settings = {name: options.get(name) for name in TIME_OPTIONS}
    found = None
    for name, column in batch.columns.items():
        if not isinstance(column, Symbols) or not len(column) or batch.record_labels is not None:
            continue
        first = column.vocabulary[column.codes[0]]
        is_count = bool(TIME.search(name)) and bool(
            settings["time_unit"] or _EPOCH.fullmatch(first)
        )
        if not (is_count or _DATE.match(first)):
            continue
        wanted = Input(name, "number", places=TIME_PLACES, is_time=True)
        try:
            bind(replace(batch, columns={name: column}), [wanted], **settings)
        except DataError as error:
            if "--" in str(error):
                raise
            continue
        # Of a date alone and a date with its time of day, the second says more.
        if found is None or (":" in first and len(column.vocabulary) > found[1]):
            found = name, len(column.vocabulary)
    return found[0] if found else None


def _names_entities(name: str, column: Symbols) -> bool:
    """A column such as `sensor` may hold readings too, so its cells must be words or an id."""
    if not (found := _ENTITY.fullmatch(name)):
        return False
    cells = column.compacted().vocabulary
    are_names = bool(found[2]) or not any(map(is_number, cells))
    return are_names and "" not in cells and 1 < len(cells) <= len(column) // 2


def _sharing_times(columns: Mapping[str, Symbols], time: str) -> str | None:
    """Where most rows have the time of another, the column that tells such rows apart."""
    times = columns[time].codes.astype(np.int64)
    at_once = np.bincount(times)
    if len(times) < _LEAST_ROWS or np.count_nonzero(at_once) > 0.6 * len(times):
        return None
    for name, column in columns.items():
        cells = column.compacted()
        # Readings differ at one time too, but there are many more of them than rows at a time.
        if (
            name != time
            and "" not in cells.vocabulary
            and len(cells.vocabulary) <= 2 * at_once.max()
        ):
            pairs = np.unique(times * len(cells.vocabulary) + cells.codes)
            if len(pairs) >= 0.99 * len(times):
                return name
    return None


def _grouped(batch: Batch, names: Symbols, columns: Mapping[str, Symbols]) -> Batch:
    codes = names.compacted().codes.astype(np.int64)
    rest = replace(batch, columns=columns)
    return rest.regrouped(stable_order(codes), offsets_of(np.bincount(codes)))


def _input(name: str, column: Symbols) -> Input:
    if column.vocabulary == LETTERS:
        is_dna = looks_like_dna(column.codes[:CELLS].tobytes(), 12)
        return Input(name, "dna" if is_dna else "protein")
    cells = [cell for cell in column.compacted().vocabulary[:5000] if cell.lower() not in MISSING]
    cells = [cell for cell in cells if not _SPREADSHEET_ERROR.fullmatch(cell)]
    padded = any(len(cell) > 1 and cell[0] == "0" and cell[1].isdigit() for cell in cells)
    if not cells or padded or not all(map(is_number, cells)):
        return Input(name, "symbol")
    mark = decimal_mark(cells) or "."
    try:
        largest = max(abs(parse(cell, mark) or Decimal(0)) for cell in cells)
    except ValueError:
        return Input(name, "symbol")
    room = INPUT_DIGITS - max(largest.adjusted(), 0) - 1
    if room < 0:
        return Input(name, "symbol")
    # Small numbers need more places to keep their digits.
    return Input(name, "number", places=min(room, max(_PLACES, 3 - largest.adjusted())))
