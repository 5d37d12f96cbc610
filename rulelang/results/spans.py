"""Unbroken runs of equal values in a stream of predictions, however the stream is cut.

A run that reaches the end of an unfinished block is *open*. It is reported again with the next
block, starting at a negative row, until it closes:

    block 1: H H C C (unfinished)   runs H [0, 2)   C [2, open)
    block 2: C H                    runs C [-2, 1)  H [1, 2)
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.errors import RulelangError
from rulelang.program import Program
from rulelang.results.mentions import Mention, covered
from rulelang.results.prediction import Prediction
from rulelang.runtime.collector import paused

OPEN = 1 << 62
"""The end of an open run."""

_TAG = re.compile(r"([BIESLUM])(?:-(.+))?")
_SPELLINGS = {"BILUO": str.maketrans("LU", "ES"), "BMESO": str.maketrans("M", "I")}
"""BILOU and BMES are IOBES in other letters."""


class Stretch(NamedTuple):
    """The positions `start` to `end` of a record, from 1 and with both included."""

    record: str
    name: str
    start: int
    end: int


class Runs(NamedTuple):
    """Rows `starts[i]` up to `ends[i]` of a block have the value `values[i]`."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    values: NDArray[np.int64]

    def pick(self, index: NDArray[Any]) -> Runs:
        return Runs(self.starts[index], self.ends[index], self.values[index])

    def closed(self) -> Runs:
        """Those that have ended, leaving out the runs of a negative value."""
        return self.pick((self.values >= 0) & (self.ends < OPEN))

    def located(self, block: Prediction) -> tuple[NDArray[np.int64], ...]:
        """Each closed run's record in the block, and its first and last position there, from 1."""
        records = np.maximum(np.searchsorted(block.offsets, self.starts, "right") - 1, 0)
        before = block.batch.before(records) - block.offsets[records]
        if block.program.anchor is not None:
            before += block.program.anchor - 1
        return records, self.starts + before + 1, self.ends + before


def common(one: Runs, other: Runs) -> Runs:
    """The runs that are in both, with the same value and the same ends."""
    _, here, there = np.intersect1d(one.starts, other.starts, True, return_indices=True)
    same = (one.ends[here] == other.ends[there]) & (one.values[here] == other.values[there])
    return one.pick(here[same])


class RunFinder:
    """Give it each block of a stream in turn. Runs never cross from one record into the next."""

    def __init__(self) -> None:
        self._open: tuple[int, int] | None = None

    def add(
        self, block: Prediction, values: NDArray[Any], breaks: NDArray[np.bool_] | None = None
    ) -> Runs:
        """All runs that touch the block, in order. A new one also starts at each of `breaks`."""
        rows, carried = len(values), self._open
        begins = np.empty(rows + 1, np.bool_)
        np.not_equal(values[1:], values[:-1], out=begins[1:rows])
        begins[0] = not (rows and carried and values[0] == carried[1])
        begins[block.offsets[1:]] = True
        if breaks is not None:
            begins[:rows] |= breaks
        starts = np.flatnonzero(begins[:rows])
        found = values[starts].astype(np.int64)
        if carried:
            starts, found = np.insert(starts, 0, carried[0]), np.insert(found, 0, carried[1])
        ends = np.append(starts[1:], rows)[: len(starts)]
        self._open = None
        if block.batch.unfinished and len(starts) and (len(block) == 1 or block.offsets[-2] < rows):
            self._open, ends[-1] = (int(starts[-1]) - rows, int(found[-1])), OPEN
        return Runs(starts, ends, found)


class ChunkFinder:
    """The chunks that BIO labels mark, by the rules of the CoNLL-2000 task's `conlleval`.

    A chunk starts at B, and at an I that follows O or another type. E and S end one.
    """

    def __init__(self, tags: Sequence[tuple[str, str]]) -> None:
        self.tags = tuple(tags)
        """For each class: B, I, E, S or O, and its type of chunk."""
        self.types = tuple(dict.fromkeys(kind for tag, kind in tags if tag != "O"))
        tags = [*tags, ("O", "")]  # for -1, unlabelled, and for the number that means no path
        self._type = np.array([-1 if tag == "O" else self.types.index(kind) for tag, kind in tags])
        self._first = np.array([tag in "BS" for tag, _ in tags])
        self._last = np.array([tag in "ES" for tag, _ in tags])
        self._runs, self._ended = RunFinder(), False

    @classmethod
    def of(cls, program: Program) -> ChunkFinder | None:
        """A finder for the theory's labels, or None if they are not BIO labels."""
        tags = []
        for each in program.classes:
            if found := _TAG.fullmatch(each.labels[0]):
                tags.append((found[1], found[2] or "chunk"))
            elif each.labels[0] == "O" or each.takes_others:
                tags.append(("O", ""))
            else:
                return None
        letters = {tag for tag, _ in tags}
        if not letters <= {*"IOBES"}:
            scheme = next((each for each in _SPELLINGS if {"B"} <= letters <= {*each}), None)
            if scheme is None:
                return None
            tags = [(tag.translate(_SPELLINGS[scheme]), kind) for tag, kind in tags]
        # Without a type, lone letters such as E and B are as likely to be secondary structure.
        typed = any(kind not in ("", "chunk") for _, kind in tags)
        marked = typed or {*"BIO"} <= letters or {*"BMES"} <= letters
        return cls(tags) if marked and program.anchor is None else None

    def inside(self, name: str, codes: NDArray[Any]) -> NDArray[np.bool_]:
        """The rows that lie in a chunk of this type."""
        return np.isin(codes, np.flatnonzero(self._type == self.types.index(name)))

    def within(self, codes: NDArray[Any], offsets: NDArray[Any]) -> Runs:
        """The chunks of whole records, which start at the rows `offsets`."""
        types, begins = self._type[codes], np.append(self._first[codes], True)
        begins[1:-1] |= (types[1:] != types[:-1]) | self._last[codes[:-1]]
        begins[0] = begins[offsets] = True
        edges = np.flatnonzero(begins)
        return Runs(edges[:-1], edges[1:], types[edges[:-1]]).closed()

    def add(self, block: Prediction, codes: NDArray[Any]) -> Runs:
        """The chunks that end in the block. Each value is an index into `types`."""
        ended = np.append(self._ended, self._last[codes])
        self._ended = bool(ended[-1])
        return self._runs.add(block, self._type[codes], self._first[codes] | ended[:-1]).closed()


class SpanFinder:
    """The spans of the named classes and shown predicates, or by default of every class.

    For BIO labels the default is the chunks, and a chunk type is a name too. Spans come in the
    order in which they end.
    """

    def __init__(self, program: Program, names: Sequence[str] = ()) -> None:
        self._chunks = ChunkFinder.of(program)
        self._labels = None if names else RunFinder()
        default = self._chunks.types if self._chunks else [each.name for each in program.classes]
        self.names = tuple(names or default)
        self._finders = [RunFinder() for _ in names]

    def add(self, block: Prediction) -> Runs:
        """The spans that end in the block. Each value is an index into `names`."""
        chunks = self._chunks.add(block, block.class_codes()) if self._chunks else None
        if self._labels:
            runs = chunks or self._labels.add(block, block.class_codes()).closed()
            return runs.pick(runs.values < len(self.names))  # A record with no path has no spans.
        found = []
        for number, (name, finder) in enumerate(zip(self.names, self._finders, strict=True)):
            if chunks and self._chunks and name in self._chunks.types and name not in block.shown:
                runs = chunks.pick(chunks.values == self._chunks.types.index(name))
            else:
                inside = block.holds(name).view(np.int8) - 1
                runs = finder.add(block, inside, block.openings.get(name)).closed()
            found.append(runs._replace(values=np.full(len(runs.starts), number)))
        merged = Runs(*map(np.concatenate, zip(*found, strict=True)))
        return merged.pick(np.argsort(merged.ends, kind="stable"))

    def open_starts(self) -> NDArray[np.int64]:
        """The rows, counted back from the next block, at which runs are still open. In order."""
        finders = [*self._finders, self._labels, self._chunks and self._chunks._runs]
        return np.unique(np.array([f._open[0] for f in finders if f and f._open], np.int64))


def _located(result: Prediction, names: Sequence[str]) -> tuple[Any, ...]:
    """Each span's record's name, its own name, its record, and its first and last position."""
    if not names and result.codes is None:
        names = [name for name in result.shown if name not in result.program.values]
    finder = SpanFinder(result.program, names)
    runs = finder.add(result)
    runs = runs.pick(np.argsort(runs.starts, kind="stable"))
    records, starts, ends = runs.located(result)
    named = np.array(result.names, object)[records], np.array(finder.names, object)[runs.values]
    return *named, records, starts, ends


def mentions(result: Prediction, names: Sequence[str]) -> list[Mention]:
    if result.batch.characters is None:
        raise RulelangError("only raw text has mentions: read it with `rulelang.tokenise`")
    record, name, *places = _located(result, names)
    texts, starts, ends = covered(result.batch, *places)
    return list(map(Mention, record, name, texts, starts.tolist(), ends.tolist()))


def stretches(result: Prediction, names: Sequence[str]) -> list[Stretch]:
    """The spans of whole records, in the order in which they start."""
    record, name, _, starts, ends = _located(result, names)
    columns = record, name, starts, ends
    with paused():
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return list(map(partial(tuple.__new__, Stretch), rows))
