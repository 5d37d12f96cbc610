"""The symbols that an input can hold, as far as a program can tell them apart."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from rulelang.program import Input, Program
from rulelang.program.alphabets import BASES_OF
from rulelang.program.nodes import Lookup, Match
from rulelang.program.regexes import Pattern
from rulelang.verify.patterns import samples

_UNUSUAL = {"protein": "XBZJUO*", "dna": "".join(BASES_OF)[4:][::-1] + "*"}


class Letters(NamedTuple):
    """Each list has the plainest symbols first."""

    symbols: list[str]
    """The alphabet; or for an open input, the symbols named and a sample of the others."""
    usual: list[str]
    """Those that real data mostly hold."""
    distinct: list[str]
    """One of each kind: the program reads any symbol at all just as it reads one of these."""
    opaque: frozenset[Pattern]
    """The exception: patterns that may take any value on a symbol that is not `named`."""
    named: frozenset[str]


def letters_of(program: Program) -> dict[str, Letters]:
    """By the name of each input that holds symbols."""
    leaves = [leaf for definition in program.definitions.values() for leaf in definition.leaves]
    readers = [leaf for leaf in leaves if isinstance(leaf, Match | Lookup)]
    return {
        source.name: _letters(source, [leaf for leaf in readers if leaf.input == source.name])
        for source in program.inputs
        if source.kind != "number"
    }


def plainest(source: Input, letters: Mapping[str, Letters]) -> str | Decimal:
    """What stands in a cell that does not matter."""
    return Decimal(0) if source.kind == "number" else letters[source.name].symbols[0]


def _letters(source: Input, readers: list[Match | Lookup]) -> Letters:
    matches = {leaf.symbols: leaf for leaf in readers if isinstance(leaf, Match)}
    tables = list(dict.fromkeys(leaf.table for leaf in readers if isinstance(leaf, Lookup)))
    unusual = _UNUSUAL.get(source.kind, "")
    if source.alphabet:
        usual = [symbol for symbol in source.alphabet if not unusual or symbol not in unusual]
        symbols = [*usual, *unusual]
        named, opaque = frozenset(symbols), frozenset[Pattern]()
    else:
        sets = [each for each in matches if isinstance(each, frozenset)]
        named = frozenset[str]().union(*sets, *(table.entries for table in tables))
        texts, opaque = samples(tuple(p for p in matches if isinstance(p, re.Pattern)), named)
        symbols = sorted([*texts, *sorted(named)], key=lambda text: not text.isprintable())
        usual = [symbol for symbol in symbols if symbol.isprintable()] or symbols
    kinds: dict[tuple[int, ...], str] = {}
    for symbol in symbols:
        kind = [match.accepts(symbol) for match in matches.values()]
        kind.append(bool(opaque) and symbol in named)
        kinds.setdefault((*kind, *(table.units(symbol) for table in tables)), symbol)
    return Letters(symbols, usual, list(kinds.values()), opaque, named)
