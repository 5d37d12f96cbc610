"""A theory of several files is edited as one, since an included file may serve other theories."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction.editing import theory_of, tidied
from rulelang.extraction.repair.diff import Change
from rulelang.source import Span
from rulelang.syntax.edits import edited, in_one_file


def flattened(theory: BaseTheory) -> BaseTheory:
    """The theory in one file: what it uses of each included one stands in place of the include."""
    if len(theory.sources) == 1:
        return theory
    return tidied(theory_of(in_one_file(theory.sources), theory), theory)


def _places(flat: BaseTheory, theory: BaseTheory) -> list[Span | None]:
    """Where each statement of the flat theory stands in the main file, if it does."""
    own = {each: each.span for each in theory.statements if each.span.source is theory.sources[0]}
    return [own.get(each) for each in flat.statements]


def relined(changes: Sequence[Change], flat: BaseTheory, theory: BaseTheory) -> list[Change]:
    """The changes with the main file's line numbers."""
    if flat is theory:
        return list(changes)
    lines = {
        each.span.line + k: place.line + k
        for each, place in zip(flat.statements, _places(flat, theory), strict=True)
        if place
        for k in range(place.text.count("\n") + 1)
    }
    return [change._replace(line=lines.get(change.line or 0)) for change in changes]


def restored(tuned: BaseTheory, flat: BaseTheory, theory: BaseTheory) -> BaseTheory:
    """The flat theory's new numbers in the main file, unless some are in an included one."""
    if flat is theory:
        return tuned
    edits, main = [], theory.sources[0]
    for old, new, place in zip_longest(flat.statements, tuned.statements, _places(flat, theory)):
        if old is None:
            edits.append(
                (Span(main, len(main.text.rstrip()), len(main.text)), f"\n\n{new.span.text}\n")
            )
        elif old != new:
            if not place:
                return tuned
            edits.append((place, new.span.text))
    return BaseTheory.from_sources(edited(theory.sources, edits))
