"""A symbol for each way in which some regular expressions can match together.

To speak of every word, a proof must know that none matches `^[A-Z]` and `^[a-z]` at once, and a
counterexample must spell one that matches `^[A-Z]` and `ing$`. So the patterns become automata,
which are run side by side on every text, shortest first, until no text leads to a new state. What a
character or an anchor matches is never restated here: `re` itself is asked.
"""

from __future__ import annotations

import re
import string
import sys
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import count
from typing import Any, NamedTuple

from rulelang.program.regexes import Pattern, character, compiled, compiler, parser
from rulelang.program.searching import searcher

_MOST_STATES = 2_000
_PLAIN = string.ascii_lowercase + string.ascii_uppercase + string.digits + string.punctuation + " "
_CONTEXTS = [re.compile(kind) for kind in (r"\n", r"(?a)\w", r"\w")]
"""All that an anchor can tell about the character beside it."""
_MATCHED = frozenset([1])


class Samples(NamedTuple):
    """Every text matches just as one of the `texts` does, but for the `opaque` patterns."""

    texts: list[str]
    opaque: frozenset[Pattern]


class _TooLarge(Exception):
    pass


class _Automaton:
    """State 0 is the start, and 1 a match. It is `exact` unless the pattern is not regular."""

    def __init__(self, pattern: Pattern) -> None:
        self.exact = True
        self.edges: list[list[tuple[Pattern | None, bool, int]]] = [[], []]
        """For each state: a test, whether it takes a character, and the next state."""
        self.cuts: set[int] = set()
        """The code points at which some test's answer changes."""
        self.tests: set[Pattern] = set()
        parsed = parser.parse(pattern.pattern, pattern.flags)
        try:
            self._link(self._items(parsed, 0, parsed.state.flags), 1)
        except _TooLarge:
            self.exact, self.edges = False, [[], []]

    def _link(self, source: int, target: int) -> None:
        self.edges[source].append((None, False, target))

    def _after(self, source: int, test: Pattern | None = None, takes: bool = False) -> int:
        if len(self.edges) > _MOST_STATES:
            raise _TooLarge
        self.edges[source].append((test, takes, len(self.edges)))
        self.edges.append([])
        return len(self.edges) - 1

    def _items(self, items: Any, at: int, flags: int) -> int:
        at = self._after(at)
        for operation, value in items:
            at = self._item(operation, value, at, flags)
        return at

    def _item(self, operation: Any, value: Any, at: int, flags: int) -> int:
        name = str(operation)
        if name in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
            test, cuts = character(operation, tuple(value) if name == "IN" else value, flags)
            self.tests.add(test)
            self.cuts.update(cuts)
            return self._after(at, test, True)
        if name == "AT":
            return self._after(at, compiled((operation, value), flags))
        if name == "SUBPATTERN":
            return self._items(value[3], at, compiler._combine_flags(flags, *value[1:3]))
        if name == "BRANCH":
            first, *ends = (self._items(items, at, flags) for items in value[1])
            joined = self._after(first)
            for end in ends:
                self._link(end, joined)
            return joined
        self.exact &= name in ("MAX_REPEAT", "MIN_REPEAT")
        if name.endswith("_REPEAT"):
            return self._repeat(value, at, flags)
        return self._items(value, at, flags) if name == "ATOMIC_GROUP" else at

    def _repeat(self, value: Any, at: int, flags: int) -> int:
        least, most, items = value
        for _ in range(least):
            at = self._items(items, at, flags)
        if most == parser.MAXREPEAT:
            at = self._after(at)
            self._link(self._items(items, at, flags), at)
            return self._after(at)
        end = self._after(at)
        for _ in range(most - least):
            at = self._items(items, at, flags)
            self._link(at, end)
        return end

    def step(self, states: frozenset[int], before: str, letter: str) -> frozenset[int]:
        """The states after a letter that is not the text's last. A match may start anywhere."""
        seen, moved, around = {0, *states}, set(), f"{before}{letter}."
        pending = list(seen)
        while pending:
            for test, takes, target in self.edges[pending.pop()]:
                if test and not test.match(around, len(before)):
                    continue
                if takes:
                    moved.add(target)
                elif target not in seen:
                    seen.add(target)
                    pending.append(target)
        return _MATCHED if 1 in seen else frozenset(moved)


def _letters(automata: Sequence[_Automaton], spelled: set[str]) -> dict[str, str]:
    """Each letter worth trying, with the first that every test treats as it does."""
    tests = [*_CONTEXTS, *{test for automaton in automata for test in automaton.tests}]
    cuts = {0, 10, 11, *(cut for automaton in automata for cut in automaton.cuts)}
    cuts.update(character(parser.IN, ((parser.CATEGORY, parser.CATEGORY_WORD),), re.U)[1])
    cuts.update(ord(letter) + 1 for letter in (*spelled, *_PLAIN))
    others = sorted((chr(cut) for cut in sorted(cuts) if cut <= sys.maxunicode), key=_unprintable)
    firsts: dict[tuple[bool, ...], str] = {}
    letters, fresh = {}, set()
    for letter in dict.fromkeys([*_PLAIN, *sorted(spelled), *others]):
        first = firsts.setdefault(tuple(bool(test.match(letter)) for test in tests), letter)
        if letter in spelled or first not in fresh:
            letters[letter] = first
        if letter not in spelled:
            fresh.add(first)
    return letters


def _unprintable(text: str) -> bool:
    return not text.isprintable()


def _texts(automata: Sequence[_Automaton], named: Collection[str]) -> Iterator[str]:
    """A text for each state of all the automata together, both on and off the named texts."""
    prefixes = {text[:end] for text in named for end in range(len(text) + 1)}
    letters = _letters(automata, set("".join(named)))
    steps = [cache(automaton.step) for automaton in automata]
    alike: dict[tuple[bool, ...], str] = {}
    context = {
        letter: alike.setdefault(tuple(bool(test.match(letter)) for test in _CONTEXTS), letter)
        for letter in letters.values()
    }

    @cache
    def moved(state: Any, letter: str) -> Any:
        pairs = zip(steps, state[1], strict=True)
        return context[letter], tuple(step(states, state[0], letter) for step, states in pairs)

    queue, seen = deque([("", ("", (frozenset[int](),) * len(automata)))]), set()
    while queue:
        text, state = queue.popleft()
        # `$` also matches before a line end that is the text's last character.
        yield from (text, f"{text}\n")
        for letter, first in letters.items():
            after = moved(state, first)
            if text + letter not in prefixes:
                if after in seen:
                    continue
                seen.add(after)
            queue.append((text + letter, after))
        if len(seen) > _MOST_STATES:
            raise _TooLarge


@lru_cache(maxsize=256)
def samples(patterns: tuple[Pattern, ...], named: frozenset[str]) -> Samples:
    """Symbols outside `named`, the plainest first, that match the patterns in every way."""
    if not patterns:
        return Samples([next("x" * n for n in count(1) if "x" * n not in named)], frozenset())
    automata = [_Automaton(pattern) for pattern in patterns]
    opaque = [p for p, automaton in zip(patterns, automata, strict=True) if not automaton.exact]
    texts: list[str] = []
    for together in (automata, *([automaton] for automaton in automata)):
        try:
            texts.extend(_texts(together, named))
        except _TooLarge:
            opaque = list(patterns)
        if len(opaque) < len(patterns):
            break
    ways: dict[tuple[bool, ...], str] = {}
    for text in sorted(texts, key=lambda text: (_unprintable(text), not text)):
        if text not in named:
            ways.setdefault(tuple(searcher(pattern)(text) for pattern in patterns), text)
    return Samples(list(ways.values()), frozenset(opaque))
