"""`list` statements, and their matches: from left to right, the longest first, with no overlap.

For a list whose longest entry has two words, these definitions are made once for each input:

    longest   = the words in the longest entry that starts here, or 0
    begins    :- longest > 0, not (begins@-1, longest@-1 > 1).
    continues :- begins@-1, longest@-1 > 1.
"""

from __future__ import annotations

import csv
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

from rulelang.analysis import symbols
from rulelang.analysis.context import Context
from rulelang.analysis.problems import Mistake, Reported
from rulelang.analysis.scope import settings_of, symbol_text
from rulelang.program import Input, limits
from rulelang.program.nodes import ZERO, Compare, Const, Gate, Longest, Node, Not, Ref, Select
from rulelang.program.tokens import tokeniser
from rulelang.program.word_list import WordList
from rulelang.source import Source, Span
from rulelang.syntax import ast

_MOST_AS_A_SET = 1000
"""`word in list` with no more entries is the test of a set, which is compiled into the code."""


class ListRead(NamedTuple):
    """A list's matches in an input, as they are read at an offset."""

    name: str
    source: Input
    longest: Ref
    begins: Ref
    continues: Ref

    @property
    def size(self) -> Node:
        """The words in the match that begins there, or 0."""
        return Select((self.begins, self.longest, ZERO), span=self.begins.span)


def entries_of(context: Context, name: str) -> tuple[WordList, bool]:
    """A list, and whether it is for any letter case. Then its entries are in lower case."""
    if name not in context.lists:
        context.lists[name] = None
        statement = context.scope.lists[name]
        case = settings_of(statement.settings, ["case"], "a list").get("case")
        if case and (not isinstance(case, ast.Name) or case.text not in ("any", "same")):
            raise Mistake("a list's `case` is `any` or `same`", case.span)
        if statement.file and (source := statement.file.source):
            context.spend(len(source.text) // limits.LIST_BYTES_PER_TERM, statement.file.span)
        is_folded = case == ast.Name(statement.span, "any")
        context.lists[name] = _read(statement, is_folded), is_folded
    if not (found := context.lists[name]):
        raise Reported
    return found


def _read(statement: ast.ListStatement, is_folded: bool) -> WordList:
    lines = list[str]()
    if statement.file and statement.file.source:
        lines = _lines(statement.file.source, statement.file.span)
    elif statement.symbols:
        lines = list(map(symbol_text, statement.symbols.members))
    entries = _spellings(lines)
    if statement.file and not entries:
        hint = "write a word or a phrase on each line"
        raise Mistake(f"`{statement.file.path.text}` has no entries", statement.file.span, hint)
    found = WordList(map(str.lower, entries) if is_folded else entries)
    if found.width > limits.PHRASE:
        longest = max(entries, key=lambda entry: entry.count(" "))
        message = f"an entry may have {limits.PHRASE} words, but `{longest[:40]}...` has more"
        raise Mistake(message, (statement.file or statement).span)
    return found


def _lines(source: Source, span: Span) -> list[str]:
    """The entries of a file. A second column would be read as more words, and never match."""
    if "\0" in source.text:
        raise Mistake(f"{source.name} is not UTF-8 text", span, "save the file as UTF-8")
    lines, is_csv = list(filter(str.strip, source.text.split("\n"))), False
    if source.name.lower().endswith(".csv"):
        try:
            rows = [list(filter(str.strip, row)) for row in csv.reader(lines)]
        except csv.Error as error:
            raise Mistake(f"{source.name} is not a CSV file", span, str(error)) from None
        is_csv = any(row[1:] for row in rows) or all(";" in each for each in lines)
        lines = [row[0] for row in rows if row]
    if lines and (is_csv or all("\t" in each.strip() for each in lines)):
        hint = "keep only the words or phrases, one on each line, with a file for each list"
        raise Mistake(f"{source.name} has several columns", span, hint)
    return lines


def _spellings(lines: Sequence[str]) -> list[str]:
    """Each entry as it is written, and in the other ways that the same words may be in a text."""
    entries = list(filter(None, map(" ".join, map(str.split, lines))))
    more = []
    for entry in entries:
        if not (entry.isascii() and entry.replace(" ", "").isalnum()):
            ways = {entry, entry.replace("'", "\u2019"), entry.replace("\u2019", "'")}
            ways |= {normalize(form, each) for each in ways for form in ("NFC", "NFD")}
            ways |= {" ".join(tokeniser(each).findall(each)) for each in ways}
            more += sorted(ways - {entry, ""})
    return entries + more


def _reading(context: Context, name: str, source: Input, span: Span) -> tuple[WordList, Input]:
    context.scope.used.add(name)
    listed, is_folded = entries_of(context, name)
    symbols.require_open(source, "a list", span)
    return listed, symbols.seen_as(source, "lower") if is_folded else source


def _longest(context: Context, key: str, name: str, listed: WordList, source: Input) -> Ref:
    if key not in context.definitions:
        view, place = symbols.view_of(source), context.scope.places[name]
        context.define(key, Longest.of(source.name, view, listed), "list", name, place)
    return Ref(key, context.definitions[key].body.extent)


def matches(context: Context, name: str, source: Input, offset: int, span: Span) -> ListRead:
    listed, source = _reading(context, name, source, span)
    key, place = f"{name} in {symbols.title_of(source)}", context.scope.places[name]
    longest = _longest(context, f"longest of {key}", name, listed, source)
    begins, continues = Ref(f"begins {key}"), Ref(f"continues {key}")
    if begins.name not in context.definitions:

        def reaches(back: int) -> Node:
            return Compare((replace(longest, offset=-back), Const(back)), ">")

        earlier = range(1, listed.width)
        ways = (Gate((replace(begins, offset=-k), reaches(k)), "all") for k in earlier)
        covered = Gate(tuple(ways), "any")
        context.define(begins.name, Gate((reaches(0), Not((covered,))), "all"), "list", name, place)
        context.define(continues.name, covered, "list", name, place)
    refs = (replace(each, offset=offset, span=span) for each in (longest, begins, continues))
    return ListRead(name, source, *refs)


def has_word(context: Context, name: str, source: Input, offset: int, span: Span) -> Node:
    """Whether the word alone is an entry."""
    listed, source = _reading(context, name, source, span)
    if (key := f"word of {name} in {symbols.title_of(source)}") not in context.definitions:
        words = [each for each in listed.entries if " " not in each]
        if len(words) <= _MOST_AS_A_SET:
            return symbols.test(source, frozenset(words), offset, span)
        longest = _longest(context, f"longest {key}", name, WordList(words), source)
        context.define(key, Compare((longest, ZERO), ">"), "list", name, context.scope.places[name])
    return Ref(key, offset=offset, span=span)
