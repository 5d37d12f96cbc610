"""Segments as documents, and the word-document matrix.

A position may hold several words, or a word several times: lysine is four CH2 and one NH3+. But
there are few *kinds* of position, so a document is a run of tokens, and a token's meaning is its
count of each word. An n-gram counts the product of its words at consecutive positions.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from rulelang.data.batch import offsets_of, ranges
from rulelang.errors import RulelangError
from rulelang.segments.arrays import CELLS, Floats, Ints, distinct, hashed, pieces

MOST_WORDS = 2_048
"""N-grams included. The decomposition takes time with the cube of this."""
MOST_CELLS = 1 << 27


class Documents(NamedTuple):
    """Document i has `tokens[offsets[i] : offsets[i + 1]]`, which are rows of `meanings`."""

    offsets: Ints
    tokens: Ints
    meanings: Floats

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def wordless(self) -> int:
        """How many documents hold no word."""
        running = offsets_of(np.count_nonzero(self.meanings, axis=1)[self.tokens])
        return int(np.count_nonzero(np.diff(running[self.offsets]) == 0))

    def counts(self, ngrams: int = 1) -> Floats:
        """A row per document, and a column for each of `with_ngrams`."""
        lengths, words = self.lengths, self.meanings.shape[1]
        width = columns(words, ngrams)
        if len(lengths) * width > MOST_CELLS:
            raise RulelangError(
                f"{len(lengths):,} segments by {width:,} words is over the limit of "
                f"{MOST_CELLS:,} counts: use fewer segments, fewer words or shorter n-grams"
            )
        counts = np.zeros((len(lengths), width))
        kinds, held = np.nonzero(self.meanings)
        amounts = self.meanings[kinds, held]
        sizes = np.bincount(kinds, minlength=len(self.meanings))
        firsts = offsets_of(sizes)
        cost = np.maximum(lengths * int(sizes.max(initial=1)) ** ngrams * 8, width)
        for part in pieces(cost, CELLS):
            block, ends = counts[part], self.offsets[1:][part]
            # One entry for each word of each run of n positions, which grows by a position a round.
            row = np.arange(len(block)).repeat(lengths[part])
            at = np.arange(self.offsets[part.start], ends[-1])
            word, amount = np.zeros(len(at), np.int64), np.ones(len(at))
            for n in range(ngrams):
                tokens = self.tokens.take(at, mode="clip")
                many = sizes[tokens] * (at < ends[row]) if n else sizes[tokens]
                entries = ranges(firsts[tokens], many)
                row, at = row.repeat(many), at.repeat(many) + 1
                word = word.repeat(many) * words + held[entries]
                amount = amount.repeat(many) * amounts[entries]
                cells = row * width + columns(words, n) + word
                block += np.bincount(cells, amount, block.size).reshape(block.shape)
        return counts


def tokens_of(meanings: Floats) -> tuple[Ints, Floats]:
    """A token for each row, and the distinct rows."""
    first, tokens = distinct(hashed(meanings))
    return tokens, meanings[first]


def columns(words: int, ngrams: int) -> int:
    """How many words and n-grams there are."""
    total = sum(words**n for n in range(1, ngrams + 1))
    if total > MOST_WORDS:
        made = f"{words:,} words and their n-grams make {total:,}" if ngrams > 1 else f"{words:,}"
        raise RulelangError(f"{made} words, over the limit of {MOST_WORDS:,}")
    return int(total)


def with_ngrams(words: Sequence[str], ngrams: int) -> list[str]:
    """The words, then their pairs, and so on."""
    return [" ".join(run) for n in range(1, ngrams + 1) for run in product(words, repeat=n)]
