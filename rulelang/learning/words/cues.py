"""Cues: what a model of words reads round each position.

A *track* has a symbol at each position: an input, perhaps through a view, or something that the
theory works out, such as a predicate or its own label. A *template* reads one or more tracks, each
at an offset. Each combination of symbols that it met in training is a *cue*, and has a row of
weights, one for each state:

    track      suffix(lower(word), 3)           ... ing  ted  ion ...
    template   that, at -1
    cue        suffix(lower(word@-1), 3) = "ing"
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Symbols, offsets_of
from rulelang.engines.contract import Results
from rulelang.program.views import PLAIN, View
from rulelang.runtime.translator import Floats, Integers, kernel

UNKNOWN, PAD, FIRST = range(3)
"""A track's codes: a symbol that has no weights, or a false predicate; padding; the first symbol."""
REACH = 4
"""The farthest offset."""
_LARGEST_TABLE = 1 << 18
"""A template with more combinations finds its cues by binary search."""


class Track(NamedTuple):
    """`source` names an input, or else a definition. `title` is how a rule would read it."""

    source: str
    is_input: bool
    title: str
    view: View = PLAIN
    symbols: tuple[str, ...] = ()
    """Those that have codes. The label's are the classes, and a truth value has none."""

    @property
    def size(self) -> int:
        return FIRST + max(len(self.symbols), 1)


class Template(NamedTuple):
    reads: tuple[tuple[int, int], ...]
    """The number of a track, and an offset."""
    keys: NDArray[np.int64]
    """In order, each cue's codes as the digits of one number."""


class Found(NamedTuple):
    """The cues at position i are `rows[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.int64]
    rows: NDArray[np.int32]

    def scores(self, weights: Floats) -> Floats:
        """For each position, the sum of its cues' rows."""
        sums = np.zeros((len(self.starts) - 1, weights.shape[1]), np.float32)
        _add_rows(self.starts, self.rows, weights, sums)
        return sums


class Laid:
    """The tracks of whole records, each record between gaps of padding."""

    def __init__(self, codes: Sequence[Integers], offsets: Integers) -> None:
        records = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        self.places = np.arange(offsets[-1]) + REACH * (records + 1)
        self.codes = np.full((len(codes), offsets[-1] + REACH * len(offsets)), PAD, np.int32)
        for row, each in zip(self.codes, codes, strict=True):
            row[self.places] = each

    def keys(self, reads: Sequence[tuple[int, int]], tracks: Sequence[Track]) -> NDArray[np.int64]:
        """What a template reads at each position, or -1 if some of it is unknown."""
        keys, is_known = np.zeros(len(self.places), np.int64), np.ones(len(self.places), np.bool_)
        for track, offset in reads:
            codes = self.codes[track].take(self.places + offset)
            keys = keys * tracks[track].size + codes
            is_known &= codes >= (PAD if tracks[track].symbols else FIRST)
        return np.where(is_known, keys, -1)


@dataclass(frozen=True, eq=False)
class Cues:
    """The rows of the weights are those of each template's cues in turn."""

    tracks: tuple[Track, ...]
    templates: tuple[Template, ...]

    @cached_property
    def firsts(self) -> NDArray[np.int64]:
        """Each template's first row, and then how many rows there are."""
        return offsets_of(len(each.keys) for each in self.templates)

    @cached_property
    def _indexes(self) -> list[dict[str, int]]:
        return [{s: FIRST + k for k, s in enumerate(each.symbols)} for each in self.tracks]

    def codes(self, batch: Batch, results: Results) -> list[Integers]:
        """Each track's, for a bound batch and the definitions' values on it."""
        found: list[Integers] = []
        seen: dict[tuple[str, View], Sequence[str]] = {}
        for track, index in zip(self.tracks, self._indexes, strict=True):
            if not track.is_input:
                values = results[track.source].astype(np.int32)
                codes = FIRST + values if track.symbols else FIRST * (values != 0)
                found.append(codes.clip(0, track.size - 1))
                continue
            column = batch.columns[track.source]
            assert isinstance(column, Symbols)
            words = viewed(column.vocabulary, track.source, track.view, seen)
            table = np.fromiter(map(index.get, words, repeat(UNKNOWN)), np.int32, len(words))
            found.append(table.take(column.codes))
        return found

    @cached_property
    def _layout(self) -> tuple[Integers, ...]:
        """For `_find`: the templates, their reads, their tables of rows, and all keys by row."""
        heads, reads, tables, taken = [], list[tuple[int, int, int]](), [np.zeros(0, np.int32)], 0
        for (own, keys), first in zip(self.templates, self.firsts.tolist(), strict=False):
            size = prod(self.tracks[track].size for track, _ in own)
            has_table = size <= _LARGEST_TABLE or len(own) == 1
            place = taken if has_table else -1
            heads.append((len(reads), len(reads) + len(own), place, first, len(keys)))
            reads += ((track, offset, self.tracks[track].size) for track, offset in own)
            if has_table:
                tables.append(np.full(size, -1, np.int32))
                tables[-1][keys], taken = np.arange(first, first + len(keys)), taken + size
        every = np.concatenate([np.zeros(0, np.int64), *(each.keys for each in self.templates)])
        shaped = np.array(heads, np.int64).reshape(-1, 5), np.array(reads, np.int64).reshape(-1, 3)
        return *shaped, np.concatenate(tables), every

    def found(self, laid: Laid, start: int = 0, stop: int | None = None) -> Found:
        """The cues at some of the positions."""
        places = laid.places[start:stop]
        starts = np.zeros(len(places) + 1, np.int64)
        rows = np.empty(len(places) * len(self.templates) + 1, np.int32)
        _find(laid.codes, places, *self._layout, starts, rows)
        return Found(starts, rows[: starts[-1]].copy())

    def read(self, row: int) -> Iterator[tuple[Track, int, int]]:
        """A cue as its tracks, each with an offset and a code, from the last to the first."""
        number = int(self.firsts.searchsorted(row, "right")) - 1
        reads, keys = self.templates[number]
        key = int(keys[row - self.firsts[number]])
        for track, offset in reversed(reads):
            key, code = divmod(key, self.tracks[track].size)
            yield self.tracks[track], offset, code


def viewed(
    words: Sequence[str], source: str, view: View, seen: dict[tuple[str, View], Sequence[str]]
) -> Sequence[str]:
    """An input's words through a view. `seen` keeps the steps that views have in common."""
    if view and (source, view) not in seen:
        inner = viewed(words, source, View(view.steps[:-1]), seen)
        seen[source, view] = View(view.steps[-1:]).of_all(inner)
    return seen[source, view] if view else words


@kernel
def _find(
    codes: Integers,
    places: Integers,
    heads: Integers,
    reads: Integers,
    tables: Integers,
    keys: Integers,
    starts: Integers,
    rows: Integers,
) -> None:
    count = 0
    for i in range(len(places)):
        for t in range(len(heads)):
            key = 0
            for r in range(heads[t, 0], heads[t, 1]):
                key = key * reads[r, 2] + codes[reads[r, 0], places[i] + reads[r, 1]]
            row = heads[t, 3]
            if heads[t, 2] >= 0:
                row = tables[heads[t, 2] + key]
            else:
                left = heads[t, 4]
                for _ in range(_bits(left)):
                    half = left >> 1
                    row = row + half if keys[row + half] <= key else row
                    left -= half
                row = row if keys[row] == key else -1
            rows[count] = row
            count += 1 if row >= 0 else 0
        starts[i + 1] = count


def _bits(number: int) -> int:
    """No fewer than the halvings that bring the number to 1."""
    return 12 if number <= 4096 else 18 if number <= 262144 else 32


@kernel
def _add_rows(starts: Integers, rows: Integers, weights: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        total = sums[i]
        for k in range(starts[i], starts[i + 1]):
            row = weights[rows[k]]
            for state in range(len(total)):
                total[state] += row[state]
