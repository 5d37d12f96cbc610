"""`table t = {}.` has an entry to learn for each symbol: here those entries are written out."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from rulelang.data import Batch
from rulelang.engines.base_theory import BaseTheory
from rulelang.learning.network.examples import symbols_of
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
    readers = {lookup.table.name: lookup.input for lookup in lookups}
    tables = [
        each for each in theory.statements if isinstance(each, ast.TableStatement | ast.Entry)
    ]
    written = {
        each.name.text for each in tables if isinstance(each, ast.Entry) or each.pairs or each.fixed
    }
    for table in {each.name.text: each for each in tables}.values():
        if (name := table.name.text) in readers and name not in written:
            entries = "".join(f"{symbol}: 0, " for symbol in _symbols(theory, batch, readers[name]))
            after_name = table.span._replace(start=table.name.span.end)
            edits.append(
                (after_name, f" = {{{entries}others: 0}}." + "\n" * after_name.text.count("\n"))
            )
    return theory.from_sources(edited(theory.sources, edits)) if edits else theory


def _symbols(theory: BaseTheory, batch: Batch, name: str) -> list[str]:
    (source,), column = (
        (each for each in theory.program.inputs if each.name == name),
        symbols_of(batch, name),
    )
    counts = np.bincount(column.codes, minlength=len(column.vocabulary))
    least = {"symbol": 2, "listed": 1}.get(source.kind, max(1, _RARE * batch.positions))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_ENTRIES]
    seen = (column.vocabulary[code] for code in np.sort(commonest) if counts[code] >= least)
    named = (s for s in seen if is_writable(s) and (s in source.alphabet or not source.alphabet))
    return list(map(symbol_text, named if source.kind == "listed" else sorted(named)))
