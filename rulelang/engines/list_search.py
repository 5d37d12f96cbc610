"""The longest entry of a list that starts at each position, by a trie in flat arrays.

Each word has a number, and each start of an entry is a node. Nodes are numbered level by level, in
the order of their parents and then of their last words, so a node's children lie side by side:

    New York, New Delhi, York       node    0 New   1 York   2 (New) York   3 (New) Delhi
                                    firsts  2       4        4              4              4
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, repeat
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import offsets_of
from rulelang.program.word_list import WordList
from rulelang.runtime.translator import Integers, kernel


class Trie:
    def __init__(self, entries: Sequence[str]) -> None:
        numbers = defaultdict[str, int](count().__next__)
        words = np.fromiter(map(numbers.__getitem__, " ".join(entries).split(" ")), np.int64)
        left = np.fromiter(map(str.count, entries, repeat(" ")), np.int64)
        at, parents = np.cumsum(left + 1) - left - 1, np.zeros(len(left), np.int64)
        levels, ends, known = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], 0
        # A parent is its node plus 1 here, and 0 is the root.
        while len(at):
            keys, nodes = np.unique(parents * len(numbers) + words[at], return_inverse=True)
            nodes, more, known = nodes + known, left > 0, known + len(keys)
            levels.append(keys)
            ends.append(nodes[~more])
            at, parents, left = at[more] + 1, nodes[more] + 1, left[more] - 1
        parents, last_words = np.divmod(np.concatenate(levels), len(numbers))
        self._numbers, self._width = numbers, len(levels) - 1
        self._words = last_words.astype(np.int32)
        children = offsets_of(np.bincount(parents, minlength=known + 1))
        self._firsts = children[1:].astype(np.int32)
        self._is_entry = np.zeros(known, np.int8)
        self._is_entry[np.concatenate(ends)] = 1
        self._roots = np.full(len(numbers) + 1, -1, np.int32)
        self._roots[self._words[: children[1]]] = np.arange(children[1])

    def numbered(self, vocabulary: Sequence[str]) -> NDArray[np.int32]:
        """In two rows: the node that each word starts, and its number. Either may be -1."""
        numbers = np.fromiter(map(self._numbers.get, vocabulary, repeat(-1)), np.int32)
        return np.stack([self._roots[numbers], numbers])

    def longest(self, numbered: Integers, codes: Integers, offsets: Integers) -> NDArray[np.int64]:
        """`WordList.longest_of` at each position of some records, whose codes index `numbered`."""
        sizes, codes = np.zeros(len(codes), np.int64), np.ascontiguousarray(codes, np.int32)
        starts = np.empty(len(codes) + 1, np.int64)
        arrays = numbered, codes, np.ascontiguousarray(offsets, np.int64), starts
        _search(self._firsts, self._words, self._is_entry, self._width, *arrays, sizes)
        return sizes


_tries = WeakKeyDictionary[WordList, Trie]()


def trie_of(listed: WordList) -> Trie:
    if (trie := _tries.get(listed)) is None:
        trie = _tries[listed] = Trie(listed.entries)
    return trie


@kernel
def _search(
    firsts: Integers,
    words: Integers,
    is_entry: Integers,
    width: int,
    numbered: Integers,
    codes: Integers,
    offsets: Integers,
    starts: Integers,
    sizes: Integers,
) -> None:
    # Few words start an entry, so they are gathered first, with no branch to mispredict.
    found, record = 0, 0
    for i in range(len(codes)):
        starts[found] = i
        found += 1 if numbered[0, codes[i]] >= 0 else 0
    for k in range(found):
        i = starts[k]
        node = numbered[0, codes[i]]
        sizes[i] = is_entry[node]
        if firsts[node + 1] > firsts[node]:
            record = _last_up_to(offsets, record, len(offsets) - record, i)
            for taken in range(1, min(width, offsets[record + 1] - i)):
                word = numbered[1, codes[i + taken]]
                children = firsts[node + 1] - firsts[max(node, 0)]
                if children > 0 and word >= 0:
                    node = _last_up_to(words, firsts[node], children, word)
                    node = node if words[node] == word else -1
                    if node >= 0:
                        sizes[i] = taken + 1 if is_entry[node] > 0 else sizes[i]
                else:
                    node = -1


def _last_up_to(rising: Integers, first: int, size: int, wanted: int) -> int:
    """Of so many numbers from `first` on, the place of the last that is no greater, or `first`."""
    # A kernel has no `while`, and a halving too many does no harm.
    of_many = 10 if size <= 1024 else 16 if size <= 65536 else 40
    for _ in range(1 if size <= 2 else 4 if size <= 16 else of_many):
        half = size >> 1
        first = first + half if rising[first + half] <= wanted else first
        size -= half
    return first
