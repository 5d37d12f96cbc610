"""A list of words and phrases, and the longest of them that starts at each position.

The entries are a trie in flat arrays. Each word has a number, and each start of an entry is a
node. `keys[k]` has, in order, `parent * words + word` for the starts of k + 1 words; a node's
number is its place there. So all positions take their next step in one binary search.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class _Trie(NamedTuple):
    numbers: dict[str, int]
    keys: list[NDArray[np.int64]]
    is_entry: list[NDArray[np.bool_]]
    goes_on: list[NDArray[np.bool_]]


class WordList:
    """In each of the `entries`, single spaces part the words. Two lists are equal if those are."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = tuple(entries)
        self._spaces = np.fromiter(map(str.count, self.entries, repeat(" ")), np.int64)
        self.width = int(self._spaces.max(initial=0)) + 1
        """The most words in an entry."""
        self._made_of: tuple[object, list[list[str]]] = None, []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WordList) and self.entries == other.entries

    def __hash__(self) -> int:
        return hash(self.entries[:8])

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(self.entries)

    def longest_of(self, words: Sequence[str]) -> int:
        """How many of the first of these words the longest entry takes, or 0."""
        sizes = range(len(words), 0, -1)
        found = (n for n in sizes if " ".join(words[:n]) in self.members)
        return next((n for n in found if not any(" " in word for word in words[:n])), 0)

    def made_of(self, vocabulary: Iterable[str]) -> list[list[str]]:
        """The words of each entry that has no others, the shortest first."""
        key = frozenset(vocabulary)
        if self._made_of[0] != key:
            entries = (entry.split(" ") for entry in self.entries)
            self._made_of = key, sorted(filter(key.issuperset, entries), key=len)
        return self._made_of[1]

    @cached_property
    def _trie(self) -> _Trie:
        numbers = defaultdict[str, int](count().__next__)
        words = np.fromiter(map(numbers.__getitem__, " ".join(self.entries).split(" ")), np.int64)
        numbers.default_factory = None
        trie, left = _Trie(numbers, [], [], []), self._spaces
        at, nodes = np.cumsum(left + 1) - left - 1, np.zeros(len(left), np.int64)
        while len(at):
            keys, nodes = np.unique(nodes * len(numbers) + words[at], return_inverse=True)
            more = left > 0
            trie.keys.append(keys)
            trie.is_entry.append(np.bincount(nodes[~more], minlength=len(keys)) > 0)
            trie.goes_on.append(np.bincount(nodes[more], minlength=len(keys)) > 0)
            at, nodes, left = at[more] + 1, nodes[more], left[more] - 1
        return trie

    def numbered(self, vocabulary: Sequence[str]) -> NDArray[np.int64]:
        """The number of each word, or -1 if no entry has it."""
        numbers = map(self._trie.numbers.get, vocabulary, repeat(-1))
        return np.fromiter(numbers, np.int64, len(vocabulary))

    def longest(
        self, numbered: NDArray[np.int64], codes: NDArray[Any], offsets: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """`longest_of` at each position of some records, whose `codes` index the `numbered`."""
        trie, sizes = self._trie, np.zeros(len(codes), np.int64)
        if not self.entries:
            return sizes
        starts = np.flatnonzero(np.isin(numbered, trie.keys[0], kind="table").take(codes))
        opens_record = np.zeros(len(codes) + 1, np.bool_)
        opens_record[offsets] = True
        nodes = np.zeros(len(starts), np.int64)
        for taken, (keys, is_entry, goes_on) in enumerate(zip(*trie[1:], strict=True)):
            words = numbered[codes[starts + taken]]
            wanted = nodes * len(trie.numbers) + words
            nodes = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            found = (keys[nodes] == wanted) & (words >= 0)
            sizes[starts[found & is_entry[nodes]]] = taken + 1
            more = found & goes_on[nodes] & ~opens_record[starts + taken + 1]
            starts, nodes = starts[more], nodes[more]
        return sizes
