"""Written symbols, checked against an input's alphabet and widened to all that they match."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from rulelang.analysis.problems import Mistake
from rulelang.analysis.scope import symbol_text
from rulelang.errors import DataError, did_you_mean
from rulelang.program import Input
from rulelang.program.alphabets import BASES_OF
from rulelang.program.nodes import Match, Viewed
from rulelang.program.searching import searcher
from rulelang.program.views import PLAIN, View
from rulelang.source import Span
from rulelang.syntax import ast

_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class ViewedInput(Input):
    """An open input as a rule reads it through a view, such as `lower(word)`."""

    view: View = PLAIN


def view_of(source: Input) -> View:
    return source.view if isinstance(source, ViewedInput) else PLAIN


def title_of(source: Input) -> str:
    return source.view.written(source.name) if isinstance(source, ViewedInput) else source.name


def seen_as(source: Input, view: str, length: int = 0) -> Input:
    return ViewedInput(source.name, source.kind, view=view_of(source).then(view, length))


def require_open(source: Input, reader: str, span: Span) -> None:
    if source.alphabet:
        hint = f"declare it as `input {source.name} : symbol.`"
        raise Mistake(f"{reader} reads words, but `{source.name}` has an alphabet", span, hint)


def test(
    source: Input, accepted: frozenset[str] | re.Pattern[str], offset: int, span: Span | None = None
) -> Match:
    """That the input, through its view if it has one, is accepted."""
    seen = Viewed(source.view, accepted) if isinstance(source, ViewedInput) else accepted
    return Match(source.name, seen, offset=offset, span=span)


def checked(symbol: str, source: Input, span: Span) -> str:
    last = View(view_of(source).steps[-1:])
    if (seen := last.of(last.sample(symbol))) != symbol:
        message = f"`{title_of(source)}` can never be `{symbol}`"
        raise Mistake(message, span, f'did you mean `"{seen}"`?')
    if not source.alphabet or symbol in source.alphabet:
        return "T" if source.kind == "dna" and symbol == "U" else symbol
    if all(letter in source.alphabet for letter in symbol.upper()):
        hint = f'for symbols in a row, write `motif("{symbol.upper()}")`'
        hint = hint if len(symbol) > 1 else f"did you mean `{symbol.upper()}`?"
    else:
        shown = " ".join(source.alphabet[:30]) + " ..." * (len(source.alphabet) > 30)
        hint = did_you_mean(symbol, source.alphabet) or f"it has {shown}"
    raise Mistake(f"`{symbol}` is not in the alphabet of `{source.name}`", span, hint)


def symbol_of(word: ast.Word, source: Input) -> str:
    return checked(symbol_text(word), source, word.span)


def matched(symbols: Iterable[str], source: Input) -> frozenset[str]:
    """The symbols that match a set. A base does when all that it can stand for is in the set."""
    if source.kind != "dna":
        return frozenset(symbols)
    bases = {base for symbol in symbols for base in BASES_OF[symbol]}
    return frozenset(code for code, meant in BASES_OF.items() if bases.issuperset(meant))


def excluded(symbols: Iterable[str], source: Input) -> frozenset[str]:
    """The symbols of a closed alphabet that are surely none of these."""
    left = set("ACGT" if source.kind == "dna" else source.vocabulary) - matched(symbols, source)
    return matched(left, source)


def widened(entries: Mapping[str, _Entry], source: Input) -> dict[str, _Entry]:
    """A table's entries. A base with none takes that of the narrowest code that it matches."""
    if source.kind != "dna":
        return dict(entries)
    wide: dict[str, _Entry] = {}
    for code in sorted(entries, key=lambda code: len(BASES_OF[code])):
        for symbol in sorted(matched([code], source)):
            wide.setdefault(symbol, entries[code])
    return wide


def fitting(pattern: ast.Symbol, source: Input) -> frozenset[str] | re.Pattern[str]:
    """What `matches` accepts: a set, where the alphabet is closed."""
    try:
        compiled = re.compile(pattern.text)
    except (re.error, OverflowError, RecursionError) as error:
        raise Mistake("this is not a regular expression", pattern.span, str(error)) from None
    if not source.alphabet:
        return compiled
    as_read = {symbol: checked(symbol, source, pattern.span) for symbol in source.alphabet}
    try:
        return frozenset(symbol for symbol, read in as_read.items() if searcher(compiled)(read))
    except DataError as error:
        raise Mistake(str(error), pattern.span) from None
