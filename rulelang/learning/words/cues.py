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

from collections.abc import Iterator, Sequence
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
from rulelang.syntax.printer import symbol_text

UNKNOWN, PAD, FIRST = range(3)
"""A track's codes: a symbol with no weights, or a false predicate; padding; the first symbol."""
REACH = 2
"""The farthest offset."""
_BLOCK, _STRETCH, _HALVINGS = 4096, 208, 32
_LARGEST_TABLE = 1 << 18
"""A template with more combinations finds its cues by binary search."""


class Track(NamedTuple):
    """`source` names an input, or else a definition. `title` has an `@` where its offset goes."""

    source: str
    is_input: bool
    title: str
    view: View = PLAIN
    symbols: tuple[str, ...] = ()
    """Those that have codes. The label's are the classes, and a truth value has none."""
    is_last: bool = False
    """Whether each position has the symbol of its record's last."""

    @property
    def size(self) -> int:
        return FIRST + max(len(self.symbols), 1)

    def at(self, offset: int) -> str:
        before, mark, after = self.title.rpartition("@")
        return f"{before}{mark}{offset}{after}" if offset else before + after


class Template(NamedTuple):
    reads: tuple[tuple[int, int], ...]
    """The number of a track, and an offset."""
    keys: NDArray[np.int64]
    """In order, each cue's codes as the digits of one number."""


class FoundCues(NamedTuple):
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
    def keys(self) -> NDArray[np.int64]:
        """Each row's."""
        return np.concatenate([np.zeros(0, np.int64), *(each.keys for each in self.templates)])

    @cached_property
    def definitions(self) -> list[str]:
        """Those of the theory that the tracks read."""
        return list(dict.fromkeys(each.source for each in self.tracks if not each.is_input))

    def by_row(self, of_templates: Sequence[Any]) -> NDArray[Any]:
        """Each template's value, for each of its rows."""
        return np.repeat(of_templates, np.diff(self.firsts))

    def only(self, is_kept: NDArray[np.bool_]) -> Cues:
        """With only some of the rows."""
        parts = zip(self.templates, np.split(is_kept, self.firsts[1:-1]), strict=True)
        kept = (Template(reads, keys[own]) for (reads, keys), own in parts if own.any())
        return Cues(self.tracks, tuple(kept))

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
            ends = np.repeat(batch.offsets[1:] - 1, batch.lengths) if track.is_last else slice(None)
            found.append(table.take(column.codes[ends]))
        return found

    @cached_property
    def _layout(self) -> tuple[Integers, Integers, Integers, Integers]:
        """For `_find`: the templates' heads, their reads, their tables, and all keys by row.

        A head has where its reads start and stop, where its table starts (or -1), its first row,
        and how many rows it has. A read has a track, an offset, and the track's size.
        """
        heads, reads = list[tuple[int, ...]](), list[tuple[int, int, int]]()
        tables, taken = [np.zeros(0, np.int32)], 0
        for (own, keys), first in zip(self.templates, self.firsts.tolist(), strict=False):
            size = prod(self.tracks[track].size for track, _ in own)
            has_table = size <= _LARGEST_TABLE or len(own) == 1
            place = taken if has_table else -1
            heads.append((len(reads), len(reads) + len(own), place, first, len(keys)))
            reads += ((track, offset, self.tracks[track].size) for track, offset in own)
            if has_table:
                table = np.full(size, -1, np.int32)
                table[keys] = np.arange(first, first + len(keys))
                tables.append(table)
                taken += size
        shaped = np.array(heads, np.int64).reshape(-1, 5), np.array(reads, np.int64).reshape(-1, 3)
        return *shaped, np.concatenate(tables), self.keys

    def _blocks(self, laid: Laid, start: int, stop: int | None) -> Iterator[FoundCues]:
        places, reading = laid.places[start:stop], np.empty(_STRETCH, np.int64)
        met = np.empty((len(self.templates), _STRETCH), np.int32)
        for first in range(0, max(len(places), 1), _BLOCK):
            some = places[first : first + _BLOCK]
            starts = np.zeros(len(some) + 1, np.int64)
            rows = np.empty(len(some) * len(self.templates) + 1, np.int32)
            _find(laid.codes, some, *self._layout, reading, met, starts, rows)
            yield FoundCues(starts, rows[: starts[-1]])

    def found(self, laid: Laid, start: int = 0, stop: int | None = None) -> FoundCues:
        """The cues at some of the positions."""
        blocks = [(np.diff(at), rows.copy()) for at, rows in self._blocks(laid, start, stop)]
        counts, rows = map(np.concatenate, zip(*blocks, strict=True))
        return FoundCues(offsets_of(counts), rows)

    def scores(self, laid: Laid, weights: Floats, start: int, stop: int) -> Floats:
        """What each state earns at some of the positions."""
        return np.concatenate([each.scores(weights) for each in self._blocks(laid, start, stop)])

    def title(self, row: int) -> str:
        """A cue in the words of a rule, such as `lower(word@-1) = "in", name`."""
        conditions = []
        for track, offset, code in self.read(row):
            text = track.at(offset)
            if code == PAD:
                text = f"pad@{offset}"
            elif track.symbols:
                symbol = track.symbols[code - FIRST]
                text += f" = {symbol_text(symbol) if track.is_input else symbol}"
            conditions.append(text)
        return ", ".join(dict.fromkeys(reversed(conditions)))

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
    reading: Integers,
    met: Integers,
    starts: Integers,
    rows: Integers,
) -> None:
    """A stretch of the tracks at a time, and in that a template at a time, which makes vector code.

    `reading` has room for a stretch's keys, and `met` for each template's rows in it.
    """
    count, done = 0, 0
    for _ in range(len(places)):
        if done < len(places):
            first = places[done]
            size = min(len(reading), places[len(places) - 1] + 1 - first)
            for t in range(len(heads)):
                for j in range(size):
                    reading[j] = 0
                for r in range(heads[t, 0], heads[t, 1]):
                    track, start, base = codes[reads[r, 0]], first + reads[r, 1], reads[r, 2]
                    for j in range(size):
                        reading[j] = reading[j] * base + track[start + j]
                own, table, lowest, cues = met[t], heads[t, 2], heads[t, 3], heads[t, 4]
                if table >= 0:
                    for j in range(size):
                        own[j] = tables[table + reading[j]]
                else:
                    _search(keys, lowest, cues, reading, own, size)
            for i in range(done, min(done + size, len(places))):
                at = places[i] - first
                if at < size:
                    for t in range(len(heads)):
                        row = met[t, at]
                        rows[count] = row
                        count += 1 if row >= 0 else 0
                    starts[i + 1] = count
                    done = i + 1


def _search(
    keys: Integers, lowest: int, left: int, wanted: Integers, rows: Integers, size: int
) -> None:
    """Binary search among `left` keys from the `lowest` on, for all that are wanted in step."""
    for j in range(size):
        rows[j] = lowest
    for _ in range(_HALVINGS):
        half = left >> 1
        for j in range(size if half > 0 else 0):
            rows[j] += half if keys[rows[j] + half] <= wanted[j] else 0
        left -= half
    for j in range(size):
        rows[j] = rows[j] if keys[rows[j]] == wanted[j] else -1


@kernel
def _add_rows(starts: Integers, rows: Integers, weights: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        total = sums[i]
        for k in range(starts[i], starts[i + 1]):
            row = weights[rows[k]]
            for state in range(len(total)):
                total[state] += row[state]
