"""A list of words and phrases. `engines/list_search.py` finds its entries at speed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat


class WordList:
    """In each of the `entries`, single spaces part the words. Two lists are equal if those are."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = tuple(entries)
        self.sizes = sorted(gaps + 1 for gaps in set(map(str.count, self.entries, repeat(" "))))
        """How many words an entry may have."""
        self.width = max(self.sizes, default=1)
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
        sizes = (n for n in reversed(self.sizes) if n <= len(words))
        found = (n for n in sizes if " ".join(words[:n]) in self.members)
        return next((n for n in found if not any(" " in word for word in words[:n])), 0)

    def made_of(self, vocabulary: Iterable[str]) -> list[list[str]]:
        """The words of each entry that has no others, the shortest first."""
        key = frozenset(vocabulary)
        if self._made_of[0] != key:
            entries = (entry.split(" ") for entry in self.entries)
            self._made_of = key, sorted(filter(key.issuperset, entries), key=len)
        return self._made_of[1]
