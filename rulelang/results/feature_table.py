"""Features as users get them: in named columns, which the formats write and Python reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from rulelang.data.batch import Batch
from rulelang.program import Program
from rulelang.results.feature_finder import Found
from rulelang.results.prediction import Prediction, Shown
from rulelang.results.writers.fields import Words
from rulelang.results.writers.page_columns import Column, PValues, distinct, text_columns
from rulelang.results.writers.paging import Page


class Feature(NamedTuple):
    """The positions `start` to `end` of a record, from 1 and with both included.

    They count along the plus strand. Across the origin of a circle, `end` is past its length.
    """

    record: str
    kind: str
    start: int
    end: int
    strand: str
    """`+` or `-`; or `.`, if the theory does not read DNA."""
    score: float | None
    name: str
    shown: Mapping[str, Any]


def strand_column(program: Program, on_minus: Any) -> Words:
    return Words.of("+-" if any(each.kind == "dna" for each in program.inputs) else ".", on_minus)


def feature_columns(program: Program, batch: Batch, found: Found) -> list[Column]:
    """The fields of a `Feature`, in their order, with a column for each that is shown."""
    columns: list[Column] = [
        ("record", Words(Page(Prediction(program, batch, None)).names, found.records)),
        ("kind", Words.of([rule.kind for rule in program.features], found.rules)),
        ("start", found.starts + 1),
        ("end", found.ends),
        ("strand", strand_column(program, found.on_minus)),
        ("score", found.scores),
        ("name", Words.of([rule.name or rule.kind for rule in program.features], found.rules)),
        *text_columns(batch, found.records, found.starts + 1, found.ends),
        *((name, _as_written(values)) for name, values in found.shown.items()),
    ]
    names = distinct(name for name, _ in columns)
    return [(name, values) for name, (_, values) in zip(names, columns, strict=True)]


def _as_written(values: Shown) -> Shown:
    """The only floats that a feature shows are p-values."""
    is_real = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    return np.asarray(values).view(PValues) if is_real else values


def tabled(program: Program, columns: Sequence[Column]) -> list[Column]:
    """Without the names, if no feature has one."""
    is_named = any(rule.name for rule in program.features)
    return [column for column in columns if is_named or column[0] != "name"]


class Features(Sequence[Feature]):
    """What `find` gives: a sequence of `Feature`, kept as columns."""

    def __init__(self, program: Program, batch: Batch, found: Found) -> None:
        self._program, self._batch, self._found = program, batch, found

    def __len__(self) -> int:
        return len(self._found)

    @overload
    def __getitem__(self, index: int) -> Feature: ...

    @overload
    def __getitem__(self, index: slice) -> Features: ...

    def __getitem__(self, index: int | slice) -> Feature | Features:
        if isinstance(index, slice):
            return Features(self._program, self._batch, self._found[index])
        at = range(len(self))[index]
        found, record = self._found[at : at + 1], int(self._found.records[at])
        alone = self._batch.records(record, record + 1)
        return next(iter(Features(self._program, alone, found.of_first_record())))

    def __iter__(self) -> Iterator[Feature]:
        def plain(values: Any) -> list[Any]:
            if isinstance(values, Words):
                texts: list[Any] = np.array(values.cells.tolist(), object)[values.codes].tolist()
                return texts
            return [None if each != each else each for each in np.asarray(values).tolist()]

        columns = feature_columns(self._program, self._batch, self._found)
        own, shown = len(Feature._fields) - 1, list(self._found.shown)
        names = [name for name, _ in columns[own : len(columns) - len(shown)]] + shown
        for row in zip(*(plain(values) for _, values in columns), strict=True):
            yield Feature._make([*row[:own], dict(zip(names, row[own:], strict=True))])

    def to_frame(self, library: str = "pandas") -> Any:
        """The columns of the TSV format, as a data frame of `library`: "pandas" or "polars"."""
        from rulelang.results.writers.frames import frame_of

        columns = feature_columns(self._program, self._batch, self._found)
        return frame_of(tabled(self._program, columns), library)

    def __repr__(self) -> str:
        lines = [f"{len(self):,} features", *map(repr, self[:5]), *["..."] * (len(self) > 5)]
        return "\n  ".join(lines)
