"""Tables whose keys are words: several symbols in a row, such as codons.

Such a table is looked up once at each position, in a definition of its own. `codon(base@3)` reads
that definition three positions on.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import product
from math import prod

from rulelang.analysis import leaves, symbols
from rulelang.analysis.amounts import Amount
from rulelang.analysis.context import Context
from rulelang.analysis.problems import Mistake
from rulelang.analysis.scope import Scope, symbol_text
from rulelang.errors import counted
from rulelang.program import Input, limits
from rulelang.program.alphabets import BASES_OF
from rulelang.program.nodes import (
    ZERO,
    Const,
    Lookup,
    Node,
    Pad,
    Ref,
    Select,
    Table,
    WordLookup,
    WordTable,
)
from rulelang.source import Span
from rulelang.syntax import ast

_RESIDUE_NAMES = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL"

_Word = tuple[str, ...]
_Number = Callable[[ast.Expression], Amount]


def width_of(scope: Scope, name: str, source: Input) -> int:
    """As stated, or else the length of most keys, if each symbol of the input is one letter."""
    if name in scope.widths:
        return scope.widths[name]
    keys = [pair.key for pair in scope.tables[name] if isinstance(pair.key, ast.Symbol)]
    if not keys or not source.alphabet or any(len(each) > 1 for each in source.alphabet):
        return 1
    if source.kind == "protein" and all(key.text in _RESIDUE_NAMES.split() for key in keys):
        hint = f"write one letter for each residue, or `table {name}(3)` for triples"
        raise Mistake(
            f"`{keys[0].text}` is not in the alphabet of `{source.name}`", keys[0].span, hint
        )
    return max(Counter(len(_split(key.text)) for key in keys).most_common(1)[0][0], 1)


def read(
    context: Context, table: WordTable, source: Input, offset: int, span: Span, is_inside: bool
) -> Amount:
    """The entry for the word that starts `offset` on. That position may be known to be inside."""
    leaves.within_reach(offset + table.width - 1, span)
    if (name := f"table {table.name} of {symbols.title_of(source)}") not in context.definitions:
        place = context.scope.places[table.name]
        context.define(name, _lookup(table, source), "table", table.name, place)
        context.word_lookups[name] = table
    entry: Node = Ref(name, context.definitions[name].body.extent, offset=offset, span=span)
    if not is_inside and table.pad is not ZERO:
        entry = Select((Pad(offset=offset), table.pad, entry), span=span)
    return Amount(entry)


def _lookup(table: WordTable, source: Input) -> Node:
    numbers = {letter: Const(number) for number, letter in enumerate(table.letters)}
    neither = Const(table.size)
    digits = Table(
        table.name,
        symbols.widened(numbers, source),
        neither,
        neither,
        False,
        symbols.view_of(source),
    )
    found = WordLookup(
        tuple(Lookup(source.name, digits, offset=at) for at in range(table.width)), table
    )
    if table.pad is table.others:
        return found
    return Select((Pad(offset=table.width - 1), table.pad, found))


def table(context: Context, name: str, source: Input, number: _Number) -> Table | WordTable:
    """A table of any width, as one input reads it. `number` gives what an entry stands for."""
    if found := context.tables.get((name, symbols.title_of(source))):
        return found
    if (width := width_of(context.scope, name, source)) == 1:
        return leaves.table(context, name, source, number)
    place = context.scope.places[name]
    written, others, pad = leaves.entries(
        context, name, lambda key: _word(key, width, source), number
    )
    letters = "ACGT" if source.kind == "dna" else sorted(set().union(*written))
    if width > limits.WORD or len(letters) ** width > limits.WORDS:
        message = (
            f"a table may have keys of {limits.WORD} symbols, and room for {limits.WORDS:,} words"
        )
        raise Mistake(message, place, f"this has {width} in a row, each one of {len(letters)}")
    entries = _spelt_out(context, written, place) if source.kind == "dna" else written
    built = WordTable(name, width, tuple(letters), entries, others, pad)
    context.tables[name, symbols.title_of(source)] = built
    return built


def _split(key: str) -> list[str]:
    return key.split() if " " in key else list(key)


def _word(key: ast.Word, width: int, source: Input) -> _Word:
    if len(parts := _split(text := symbol_text(key))) != width:
        message = (
            f"`{text}` has {counted(len(parts), 'symbol')}, but this table's keys have {width}"
        )
        hint = "" if source.kind in ("dna", "protein") else 'part longer symbols, as in `"DT NN"`'
        raise Mistake(message, key.span, hint)
    return tuple(symbols.checked(part, source, key.span) for part in parts)


def _spelt_out(context: Context, written: Mapping[_Word, Const], span: Span) -> dict[_Word, Const]:
    """A word of bases with no entry of its own takes that of the narrowest key that it matches."""
    sizes = {key: prod(len(BASES_OF[code]) for code in key) for key in written}
    context.spend(sum(sizes.values()), span)
    entries: dict[_Word, Const] = {}
    for key in sorted(written, key=sizes.__getitem__):
        for word in product(*map(BASES_OF.__getitem__, key)):
            entries.setdefault(word, written[key])
    return entries
