"""Sentences like the given ones, in which rare words have become unseen ones.

Learned lists have nearly every name of the training data and miss many in new text. Fitted to the
training data alone, rules would lean on those lists and on nothing else.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulelang.data.batch import Batch, Symbols
from rulelang.learning.network.examples import symbols_of
from rulelang.learning.words.templates import SHAPE
from rulelang.program.word_list import WordList

_RARE = 1.5
"""A word that is met n times is changed `_RARE / (_RARE + n)` of the time."""
_SWAPPED = 3000
"""Of so many positions, a quarter are swapped for others: few sentences have few contexts."""


def with_new_words(
    batch: Batch, word: str, lists: Sequence[WordList], positions: int, random: np.random.Generator
) -> Batch:
    """About so many positions. An entry of a list gives way to another of that list, and any other
    word takes the first half of one of its shape."""
    records = random.integers(len(batch), size=max(len(batch) * positions // batch.positions, 1))
    counts = np.bincount((own := symbols_of(batch, word).compacted()).codes)
    made = replace(batch, columns={**batch.columns, word: own}).take(records)
    share = _SWAPPED / (_SWAPPED + batch.positions) / 2
    sources = np.arange(made.positions)
    swapped = random.random(made.positions) < share
    sources[swapped] = random.integers(made.positions, size=int(swapped.sum()))
    made = replace(made, columns={name: column[sources] for name, column in made.columns.items()})
    codes, known = symbols_of(made, word).codes.astype(np.int32), own.vocabulary
    shapes, alike = SHAPE.of_all(known), dict[str, list[str]]()
    for shape, text in zip(shapes, known, strict=True):
        alike.setdefault(shape, []).append(text)
    singles = [(each, [entry for entry in each.entries if " " not in entry]) for each in lists]
    changed = np.flatnonzero(random.random(len(codes)) * (_RARE + counts[codes]) < _RARE)
    fresh = []
    for code, draw in zip(codes[changed].tolist(), random.random(len(changed)), strict=True):
        text = known[code]
        entries = next((words for each, words in singles if text in each.members), None)
        options = entries or alike[shapes[code]]
        other = options[int(draw * len(options))]
        fresh.append(other if entries else other[: (len(other) + 1) // 2] + text[len(text) // 2 :])
    codes[changed] = len(known) + np.arange(len(fresh))
    column = Symbols.of([*known, *fresh])[codes]
    return replace(made, columns={**made.columns, word: column}, labels=None)
