"""`table t = {}.` has an entry to learn for each symbol or word: here those are written out."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import TypeVar

import numpy as np

from rulelang.data import Batch
from rulelang.data.batch import ranges
from rulelang.engines.base_theory import BaseTheory
from rulelang.learning.network.examples import symbols_of
from rulelang.program import Input, limits
from rulelang.program.nodes import Lookup
from rulelang.syntax import ast
from rulelang.syntax.edits import edited
from rulelang.syntax.printer import is_writable, symbol_text

_Theory = TypeVar("_Theory", bound=BaseTheory)
_MOST_ENTRIES = 2000
_RARE = 1e-4
"""A residue or base that is rarer than this, or an open input's single case, is in `others`."""


def with_tables_filled(theory: _Theory, batch: Batch) -> _Theory:
    """The same theory, in which each empty table lists the bound batch's symbols at 0."""
    program, edits = theory.program, []
    lookups = [x for d in program.definitions.values() for x in d.leaves if isinstance(x, Lookup)]
    readers = {lookup.table.name: lookup for lookup in lookups}
    tables = [
        each for each in theory.statements if isinstance(each, ast.TableStatement | ast.Entry)
    ]
    written = {
        each.name.text for each in tables if isinstance(each, ast.Entry) or each.pairs or each.fixed
    }
    inputs = {each.name: each for each in program.inputs}
    widths = {
        each.name.text: int(each.width.value)
        for each in tables
        if isinstance(each, ast.TableStatement) and each.width
    }
    for table in {each.name.text: each for each in tables}.values():
        if (name := table.name.text) in readers and name not in written:
            source, width = inputs[readers[name].input], widths.get(name, 1)
            column = symbols_of(batch, source.name).viewed(readers[name].table.view)
            seen = replace(batch, columns={source.name: column})
            keys = _symbols(source, seen) if width == 1 else _words(source, seen, width)
            entries = "".join(f"{symbol_text(key)}: 0, " for key in keys)
            stated = f"({width})" * (name in widths)
            after_name = table.span._replace(start=table.name.span.end)
            edits.append(
                (
                    after_name,
                    f"{stated} = {{{entries}others: 0}}." + "\n" * after_name.text.count("\n"),
                )
            )
    return theory.from_sources(edited(theory.sources, edits)) if edits else theory


def _symbols(source: Input, batch: Batch, most: int = _MOST_ENTRIES) -> list[str]:
    column = symbols_of(batch, source.name)
    counts = np.bincount(column.codes, minlength=len(column.vocabulary))
    least = {"symbol": 2, "listed": 1}.get(source.kind, max(1, _RARE * batch.positions))
    commonest = np.argsort(-counts, kind="stable")[:most]
    seen = (column.vocabulary[code] for code in np.sort(commonest) if counts[code] >= least)
    named = (s for s in seen if is_writable(s) and (s in source.alphabet or not source.alphabet))
    return list(named) if source.kind == "listed" else sorted(named)


def _words(source: Input, batch: Batch, width: int) -> list[str]:
    """Every word of bases, since a strand's reverse may hold any; or else those that recur."""
    if source.kind == "dna":
        return list(map("".join, product("ACGT", repeat=width)))
    most = int(limits.WORDS ** (1 / width) + 1e-9)
    letters = [each for each in _symbols(source, batch, most) if [each] == each.split()]
    column, count = symbols_of(batch, source.name), len(letters)
    numbers = {letter: number for number, letter in enumerate(letters)}
    digits = np.array([numbers.get(each, count**width) for each in column.vocabulary])[column.codes]
    starts = ranges(batch.offsets[:-1], np.maximum(batch.lengths - width + 1, 0))
    words = sum(digits[starts + at] * count ** (width - 1 - at) for at in range(width))
    seen = np.bincount(np.minimum(words, count**width), minlength=count**width)
    joint = " " * any(len(each) > 1 for each in letters)
    return [joint.join(w) for k, w in enumerate(product(letters, repeat=width)) if seen[k] > 1]
