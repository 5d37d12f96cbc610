"""The symbols that an input can hold, as far as a program can tell them apart."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import chain, groupby, islice, starmap
from typing import NamedTuple

from rulelang.program import Input, Program
from rulelang.program.alphabets import BASES_OF
from rulelang.program.nodes import Accepted, Longest, Lookup, Match, Table, Viewed
from rulelang.program.views import View
from rulelang.verify.patterns import samples

_UNUSUAL = {"protein": "XBZJUO*", "dna": "".join(BASES_OF)[4:][::-1] + "*"}
_SHORT_LIST, _SPREAD, _OF_A_LENGTH = 100, 10_000, 4


class Letters(NamedTuple):
    """Each list has the plainest symbols first."""

    symbols: list[str]
    """The alphabet; or for an open input, the symbols named and a sample of the others."""
    usual: list[str]
    """Those that real data mostly hold."""
    distinct: list[str]
    """One of each kind: the program reads any symbol at all just as it reads one of these."""
    opaque: frozenset[Accepted | Table | Longest]
    """The exception: patterns, views and long lists, which may take any value on a symbol that is
    not `named`."""
    named: frozenset[str]


def letters_of(program: Program) -> dict[str, Letters]:
    """By the name of each input that holds symbols."""
    leaves = [leaf for definition in program.definitions.values() for leaf in definition.leaves]
    readers = [leaf for leaf in leaves if isinstance(leaf, Match | Lookup)]
    return {
        source.name: _letters(
            source,
            [leaf for leaf in readers if leaf.input == source.name],
            [each for each in program.searches.values() if each.input == source.name],
        )
        for source in program.inputs
        if source.kind != "number"
    }


def plainest(source: Input, letters: Mapping[str, Letters]) -> str | Decimal:
    """What stands in a cell that does not matter."""
    return Decimal(0) if source.kind == "number" else letters[source.name].symbols[0]


@lru_cache(maxsize=256)
def sampled_entries(node: Longest) -> list[list[str]]:
    """The words of all a short list's entries. Of a long one's, a few of each length."""
    entries: Iterable[str] = node.listed.entries
    if len(node.listed.entries) > _SHORT_LIST:
        spread = node.listed.entries[:: 1 + len(node.listed.entries) // _SPREAD]
        by_length = groupby(sorted(spread, key=_spaces), _spaces)
        entries = chain.from_iterable(islice(same, _OF_A_LENGTH) for _, same in by_length)
    return [entry.split(" ") for entry in entries]


def _spaces(entry: str) -> int:
    return entry.count(" ")


def _seen_as(view: View, symbols: Iterable[str]) -> set[str]:
    """Words that may be seen as these, in both cases and with more on either side."""
    words = list(map(view.sample, symbols))
    return {
        way for w in words for way in (w, w.title(), f"a{w}", f"{w}a") if view.of(way) == view.of(w)
    }


def _letters(source: Input, readers: list[Match | Lookup], lists: list[Longest]) -> Letters:
    matches = {leaf.symbols: leaf for leaf in readers if isinstance(leaf, Match)}
    tables = list(dict.fromkeys(leaf.table for leaf in readers if isinstance(leaf, Lookup)))
    unusual, opaque = _UNUSUAL.get(source.kind, ""), set[Accepted | Table | Longest]()
    listed = {word for each in lists for words in sampled_entries(each) for word in words}
    if source.alphabet:
        usual = [symbol for symbol in source.alphabet if not unusual or symbol not in unusual]
        symbols = [*usual, *unusual]
        named = frozenset(symbols)
    else:
        sets = [each for each in matches if isinstance(each, frozenset)]
        viewed = [each for each in matches if isinstance(each, Viewed)]
        keys = [(view, each) for view, each in viewed if isinstance(each, frozenset)]
        keys += ((table.view, frozenset(table.entries)) for table in tables)
        keys += (
            (view, frozenset(samples((each,), frozenset()).texts))
            for view, each in viewed
            if isinstance(each, re.Pattern)
        )
        keys += ((each.view, frozenset(chain(*sampled_entries(each)))) for each in lists)
        named = frozenset[str]().union(*sets, *starmap(_seen_as, keys))
        texts, unsure = samples(tuple(p for p in matches if isinstance(p, re.Pattern)), named)
        opaque.update(unsure, viewed, (table for table in tables if table.view))
        opaque.update(x for x in lists if x.view or len(x.listed.entries) > _SHORT_LIST)
        symbols = sorted([*texts, *sorted(named)], key=lambda text: not text.isprintable())
        usual = [symbol for symbol in symbols if symbol.isprintable()] or symbols
    kinds: dict[tuple[object, ...], str] = {}
    for symbol in symbols:
        kind: list[object] = [match.accepts(symbol) for match in matches.values()]
        kind += (seen if (seen := each.view.of(symbol)) in listed else None for each in lists)
        kind.append(bool(opaque) and symbol in named)
        kinds.setdefault((*kind, *(table.units(symbol) for table in tables)), symbol)
    return Letters(symbols, usual, list(kinds.values()), frozenset(opaque), named)
