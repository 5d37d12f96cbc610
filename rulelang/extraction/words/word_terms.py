"""The conditions that may be evidence for a label, each with where it holds.

A learned list has the words whose weights in the model speak for one *owner*: a type of chunk, or
a class. It is evidence for that owner alone, so a word that a user adds counts as they expect.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.learning.network.examples import symbols_of
from rulelang.learning.words.cues import FIRST, Laid, Track
from rulelang.learning.words.tagger import Tagger
from rulelang.learning.words.templates import SHAPE, seen
from rulelang.program.views import LOWER, View
from rulelang.runtime.translator import Floats, Integers
from rulelang.syntax.printer import is_writable

_WEAK, _STRONG = 0.15, 0.6
"""A word is listed from this share of a typical strong word's weight, and is sure from that."""
_LIFT = 0.1
"""The least by which a word must raise its owner's share over what the shapes foretell."""
_MOST_CUES = 400


class Owner(NamedTuple):
    """`classes` has 1 for each class that its evidence counts for."""

    name: str
    title: str
    classes: Floats


class LearnedList(NamedTuple):
    name: str
    sentence: str
    words: tuple[str, ...]


class Condition(NamedTuple):
    """If it reads a `learned` list, it may be evidence only for that list's `owner`."""

    text: str
    holds: NDArray[np.bool_]
    owner: int | None = None
    learned: LearnedList | None = None


class _Source(NamedTuple):
    """What a kind of list reads, what it is called, and how many entries it has at most."""

    view: View
    offset: int
    name: str
    sentence: str
    most: int


_SOURCES = (
    _Source(LOWER, 0, "{}-words", "Words that speak for {}", 4000),
    _Source(LOWER, -1, "before-{}", "Words that stand before {}", 300),
    _Source(LOWER, 1, "after-{}", "Words that stand after {}", 300),
    _Source(LOWER.then("suffix", 3), 0, "{}-endings", "Endings that speak for {}", 300),
    _Source(LOWER.then("prefix", 3), 0, "{}-beginnings", "Beginnings that speak for {}", 200),
)


def shifted(values: NDArray[Any], batch: Batch, offset: int, beyond: Any) -> NDArray[Any]:
    """Each position's value from so far on in its record."""
    there = np.arange(batch.positions) + offset
    first, stop = (
        np.repeat(each, batch.lengths) for each in (batch.offsets[:-1], batch.offsets[1:])
    )
    return np.where((there >= first) & (there < stop), values.take(there, mode="clip"), beyond)


class Lister:
    """Makes lists of the words of the `real` records, whose classes by the model are `codes`."""

    def __init__(
        self, tagger: Tagger, word: str, real: Batch, codes: Integers, owners: Sequence[Owner]
    ) -> None:
        self._word, self._owners, laid = word, owners, tagger.laid(real)
        members = np.array([owner.classes[tagger.chain.labels] for owner in owners])
        sizes, states = members.sum(axis=1, keepdims=True), len(tagger.chain)
        contrasts = members / sizes - (1 - members) / np.maximum(states - sizes, 1)
        owned = np.array([owner.classes for owner in owners]).T[codes]
        shapes = symbols_of(real, word).viewed(SHAPE)
        expected = _means(shapes.codes, owned, len(shapes.vocabulary))[0][shapes.codes]
        self._ranked = []
        for source in _SOURCES:
            column = symbols_of(real, word).viewed(source.view)
            there, size = (
                shifted(column.codes.astype(np.intp), real, source.offset, -1),
                len(column.vocabulary),
            )
            leads, counts = _means(there, _resting(tagger, laid, word, source) @ contrasts.T, size)
            shares, lifts = _means(there, owned, size)[0], _means(there, owned - expected, size)[0]
            # A word may have weight for an owner that it never had, or that its shape makes plain.
            is_first = source is _SOURCES[0]
            leads *= (lifts > _LIFT) & (
                shares >= 0.5 if is_first else shares * counts[:, None] > 1.5
            )
            best = (leads * np.sqrt(sizes * (states - sizes)).T).argmax(axis=1)
            lead = leads[np.arange(size), best]
            lead *= [is_writable(each) and [each] == each.split() for each in column.vocabulary]
            typical = np.quantile(lead[lead > 0], 0.9) if (lead > 0).any() else 0
            order = np.argsort(-lead * np.log1p(counts), kind="stable")
            order = order[lead[order] > _WEAK * typical].tolist()
            ranked = [
                (column.vocabulary[k], best[k], lead[k] >= _STRONG * typical * is_first)
                for k in order
            ]
            self._ranked.append(ranked)

    def conditions(
        self, batch: Batch, share: float, names: Callable[[str], str]
    ) -> Iterator[Condition]:
        """With that `share` of the lists' usual room."""
        for source, ranked in zip(_SOURCES, self._ranked, strict=True):
            lists = defaultdict[tuple[int, bool], set[str]](set)
            for text, number, is_sure in ranked[: int(share * min(source.most, len(ranked)))]:
                lists[int(number), not is_sure].add(text)
            read, track = (
                symbols_of(batch, self._word).viewed(source.view),
                seen(self._word, source.view),
            )
            for (number, is_unsure), words in sorted(lists.items()):
                owner = self._owners[number]
                name = names("maybe-" * is_unsure + source.name.format(owner.name))
                sentence = source.sentence.format(owner.title) + ", less surely" * is_unsure
                learned = LearnedList(name, f"{sentence}.", tuple(sorted(words)))
                listed = np.array([each in words for each in read.vocabulary])[read.codes]
                # A chunk's type is settled at its first word, which must see the next one's lists.
                for at in (source.offset, 1, 2)[: 3 if source is _SOURCES[0] else 1]:
                    holds = shifted(listed, batch, at, False)
                    yield Condition(f"{track.at(at)} in {name}", holds, number, learned)


def _means(groups: Integers, rows: Floats, size: int) -> tuple[Floats, NDArray[np.intp]]:
    """Each group's mean row, and how many it has. -1 is no group."""
    groups = groups.astype(np.intp) + 1
    counts = np.bincount(groups, minlength=size + 1)[1:]
    sums = np.column_stack([np.bincount(groups, each, size + 1)[1:] for each in rows.T])
    return sums / np.maximum(counts, 1)[:, None], counts


def _resting(tagger: Tagger, laid: Laid, word: str, source: _Source) -> Floats:
    """At each position, what each state earns from the cues that rest on what the source reads."""

    def rests(track: Track, offset: int) -> bool:
        if track.source != word or not track.is_input or offset != source.offset:
            return False
        steps = [name for name, _ in track.view.steps]
        return "shape" not in steps if source.view == LOWER else source.view.steps[-1][0] in steps

    cues = tagger.cues
    used = [any(rests(cues.tracks[t], at) for t, at in reads) for reads, _ in cues.templates]
    is_used = np.repeat(used, np.diff(cues.firsts))
    return cues.only(is_used).scores(laid, tagger.weights[is_used], 0, len(laid.places))


def strong_cues(tagger: Tagger, word: str, batch: Batch) -> Iterator[Condition]:
    """The model's weightiest cues on shapes, on other inputs, and on pairs of words."""
    cues = tagger.cues

    def is_offered(tracks: list[Track]) -> bool:
        if not all(track.is_input and not track.is_last for track in tracks):
            return False
        return len(tracks) > 1 or tracks[0].source != word or "shape" in tracks[0].title

    offered = [is_offered([cues.tracks[t] for t, _ in reads]) for reads, _ in cues.templates]
    is_offered_row = np.repeat(offered, np.diff(cues.firsts))
    cues = cues.only(is_offered_row)
    starts, rows = cues.found(tagger.laid(batch))
    counts = np.bincount(rows, minlength=len(cues.keys))
    worth = np.ptp(tagger.weights[is_offered_row], axis=1) * np.sqrt(counts) * (counts > 4)
    chosen = np.argsort(-worth, kind="stable")[: min(_MOST_CUES, np.count_nonzero(worth))]
    numbers = np.full(len(worth), len(chosen), np.int16)
    numbers[chosen] = np.arange(len(chosen))
    holds = np.zeros((len(chosen) + 1, batch.positions), np.bool_)
    holds[numbers[rows], np.repeat(np.arange(batch.positions, dtype=np.int32), np.diff(starts))] = (
        True
    )
    for row, own in zip(chosen.tolist(), holds, strict=False):
        if all(
            is_writable(t.symbols[code - FIRST]) for t, _, code in cues.read(row) if code >= FIRST
        ):
            yield Condition(cues.title(row), own)
