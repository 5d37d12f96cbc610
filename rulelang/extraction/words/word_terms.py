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
from rulelang.learning.words.cues import FIRST, Laid, Template, Track
from rulelang.learning.words.tagger import Tagger
from rulelang.learning.words.templates import SHAPE, seen
from rulelang.program.views import LOWER, View
from rulelang.runtime.translator import Floats, Integers
from rulelang.syntax.printer import is_writable

_WEAK, _STRONG = 0.15, 0.6
"""A word is listed from this share of a typical strong word's weight, and is sure from that."""
_LIFT = 0.1
"""The least by which a word must raise its owner's share over what the shapes foretell."""
_MOST_CUES, _OFTEN = 400, 5
"""How many of the model's other cues are offered, and how often each must be met."""


class TermOwner(NamedTuple):
    """`classes` has 1 for each class that its evidence counts for."""

    name: str
    title: str
    classes: Floats


class LearnedList(NamedTuple):
    name: str
    sentence: str
    words: tuple[str, ...]


class WordCondition(NamedTuple):
    """If it reads a `learned` list, it may be evidence only for that list's `owner`."""

    text: str
    holds: NDArray[np.bool_]
    owner: int | None = None
    learned: LearnedList | None = None
    stays: bool = False
    """The lists that a user will want to edit are kept, even if other terms could do their work."""


class _Source(NamedTuple):
    """What a kind of list reads, what it is called, and how many entries it has at most."""

    view: View
    offset: int
    name: str
    sentence: str
    most: int

    @property
    def is_own_word(self) -> bool:
        """Whether it reads the whole word that is labelled."""
        return self.view == LOWER and not self.offset


class _Entry(NamedTuple):
    text: str
    owner: int
    is_sure: bool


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
    first = np.repeat(batch.offsets[:-1], batch.lengths)
    stop = np.repeat(batch.offsets[1:], batch.lengths)
    return np.where((there >= first) & (there < stop), values.take(there, mode="clip"), beyond)


class Lister:
    """Makes lists of the words of the `real` records, whose classes by the model are `codes`."""

    def __init__(
        self, tagger: Tagger, word: str, real: Batch, codes: Integers, owners: Sequence[TermOwner]
    ) -> None:
        self._tagger, self._word, self._real, self._owners = tagger, word, real, owners
        self._laid = tagger.laid(real)
        self._owned = np.array([owner.classes for owner in owners]).T[codes]
        """For each position and owner, 1 if the model's label is the owner's."""
        shapes = symbols_of(real, word).viewed(SHAPE)
        by_shape, _ = _means(shapes.codes, self._owned, len(shapes.vocabulary))
        self._surprises = self._owned - by_shape[shapes.codes]
        self._entries = {source: self._ranked(source) for source in _SOURCES}

    def _ranked(self, source: _Source) -> list[_Entry]:
        """The words that are worth listing, the best first."""
        chain, column = self._tagger.chain, symbols_of(self._real, self._word).viewed(source.view)
        words = column.vocabulary
        there = shifted(column.codes.astype(np.intp), self._real, source.offset, -1)

        # An owner's lead is the mean of what its states earn, less that of the other states.
        members = np.array([owner.classes[chain.labels] for owner in self._owners])
        own = members.sum(axis=1, keepdims=True)
        contrasts = members / own - (1 - members) / np.maximum(len(chain) - own, 1)
        earned = _resting(self._tagger, self._laid, self._word, source)
        leads, counts = _means(there, earned @ contrasts.T, len(words))

        # A word may have weight for an owner that it never had, or that its shape makes plain.
        shares, _ = _means(there, self._owned, len(words))
        lifts, _ = _means(there, self._surprises, len(words))
        is_met = shares >= 0.5 if source.is_own_word else shares * counts[:, None] > 1.5
        leads *= is_met & (lifts > _LIFT)

        owners = (leads * np.sqrt(own * (len(chain) - own)).T).argmax(axis=1)
        can_be_listed = [is_writable(each) and [each] == each.split() for each in words]
        lead = np.where(can_be_listed, leads[np.arange(len(words)), owners], 0)
        typical = np.quantile(lead[lead > 0], 0.9) if (lead > 0).any() else 0
        sure = _STRONG * typical if source.is_own_word else 0
        order = np.argsort(-lead * np.log1p(counts), kind="stable")
        listed = order[lead[order] > _WEAK * typical].tolist()
        return [_Entry(words[k], int(owners[k]), bool(lead[k] >= sure)) for k in listed]

    def conditions(
        self, batch: Batch, share: float, names: Callable[[str], str]
    ) -> Iterator[WordCondition]:
        """With that `share` of the lists' usual room."""
        for source, entries in self._entries.items():
            lists = defaultdict[tuple[int, bool], set[str]](set)
            for entry in entries[: int(share * min(source.most, len(entries)))]:
                lists[entry.owner, not entry.is_sure].add(entry.text)
            read = symbols_of(batch, self._word).viewed(source.view)
            track = seen(self._word, source.view)
            # A chunk's type is settled at its first word, which must see the next ones' lists.
            offsets = (0, 1, 2) if source.is_own_word else (source.offset,)
            for (number, is_unsure), words in sorted(lists.items()):
                owner = self._owners[number]
                name, sentence = source.name.format(owner.name), source.sentence.format(owner.title)
                if is_unsure:
                    name, sentence = f"maybe-{name}", f"{sentence}, less surely"
                learned = LearnedList(names(name), f"{sentence}.", tuple(sorted(words)))
                listed = np.array([each in words for each in read.vocabulary])[read.codes]
                for at in offsets:
                    holds = shifted(listed, batch, at, False)
                    stays = source.is_own_word and not (at or is_unsure)
                    text = f"{track.at(at)} in {learned.name}"
                    yield WordCondition(text, holds, number, learned, stays)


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
    is_used = cues.by_row(used)
    return cues.only(is_used).scores(laid, tagger.weights[is_used], 0, len(laid.places))


def strong_cues(tagger: Tagger, word: str, batch: Batch) -> Iterator[WordCondition]:
    """The model's weightiest cues on shapes, on other inputs, and on pairs of words."""

    def is_offered(template: Template) -> bool:
        tracks = [tagger.cues.tracks[number] for number, _ in template.reads]
        if not all(track.is_input and not track.is_last for track in tracks):
            return False
        return len(tracks) > 1 or tracks[0].source != word or "shape" in tracks[0].title

    offered = tagger.cues.by_row(list(map(is_offered, tagger.cues.templates)))
    cues, weights = tagger.cues.only(offered), tagger.weights[offered]
    starts, rows = cues.found(tagger.laid(batch))
    counts = np.bincount(rows, minlength=len(weights))
    worth = np.where(counts >= _OFTEN, np.ptp(weights, axis=1) * np.sqrt(counts), 0)
    chosen = np.argsort(-worth, kind="stable")[: min(_MOST_CUES, np.count_nonzero(worth))]

    # The cues that are not chosen all write to one spare row.
    ranks = np.full(len(worth), len(chosen), np.int16)
    ranks[chosen] = np.arange(len(chosen))
    positions = np.repeat(np.arange(batch.positions, dtype=np.int32), np.diff(starts))
    holds = np.zeros((len(chosen) + 1, batch.positions), np.bool_)
    holds[ranks[rows], positions] = True
    for row, own in zip(chosen.tolist(), holds[:-1], strict=True):
        read = (track.symbols[code - FIRST] for track, _, code in cues.read(row) if code >= FIRST)
        if all(map(is_writable, read)):
            yield WordCondition(cues.title(row), own)
