"""Which tracks and templates a model of words has, from its theory and its training data.

A template's *pace* is how fast its weights learn. A list is trusted most, and what a rule already
reads least, since the rules' own label speaks for it. The paces were chosen as the
settings in `course.py` were.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from math import exp
from typing import NamedTuple

import numpy as np

from rulelang.data import Batch
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.contract import Results
from rulelang.learning.network.examples import symbols_of
from rulelang.learning.words.cues import FIRST, Cues, Laid, Template, Track
from rulelang.program import LABEL, Program
from rulelang.program.nodes import Lookup, Match, Table, Viewed
from rulelang.program.views import LOWER, PLAIN, View
from rulelang.syntax import ast
from rulelang.syntax.edits import Edit, edited
from rulelang.syntax.printer import NOWHERE, statement_text

SHAPE = PLAIN.then("shape", 2)
_OUTLINE = PLAIN.then("shape", 1)
_INITIAL = _OUTLINE.then("prefix", 1)
_ANY_CASE = ast.Pair(NOWHERE, ast.Name(NOWHERE, "case"), ast.Name(NOWHERE, "any"))
_LONG_SET = 50
_PLENTY = 50_000
"""With more positions, a cue of several reads must be met twice."""


class TemplatePlan(NamedTuple):
    """A template's reads, and its pace where the labels are many."""

    reads: tuple[tuple[Track, int], ...]
    pace: float

    def pace_at(self, learned: float, lead: float) -> float:
        """`learned` is the share of the say that the data have beside the rules.

        Where that is small, or the rules' `lead` is large, narrow cues learn faster and broad ones
        slower: a few labels can show a rule's exceptions, but should not overturn it.
        """
        track, offset = self.reads[0]
        is_joint = len(self.reads) > 1
        if track.is_input and track.view == LOWER and (is_joint or not offset):
            return float(self.pace * learned**-0.7 * exp(lead / 4))
        power = -0.4 if is_joint else 0.35
        return float(self.pace * learned**power * exp(-lead / 2))


class Probed(NamedTuple):
    """A theory's program, with predicates added for where each list's matches begin and go on.

    A long set counts as a list of single words.
    """

    program: Program
    predicates: list[Track]
    lists: list[Track]


def word_input(program: Program, batch: Batch) -> str:
    """The open input that has the most symbols."""
    names = [each.name for each in program.inputs if each.kind == "symbol"]
    return max(names, key=lambda name: len(np.unique(symbols_of(batch, name).codes)))


def _any_case_copies(theory: BaseTheory, names: Callable[[str], str]) -> list[ast.ListStatement]:
    """Of each list that has none. A name in a headline may be in capitals."""
    lists = [each for each in theory.statements if isinstance(each, ast.ListStatement)]
    folded = [(each.file, each.symbols) for each in lists if each.settings == (_ANY_CASE,)]
    copies = []
    for each in lists:
        if (each.file, each.symbols) not in folded:
            name = ast.Name(NOWHERE, names(f"{each.name.text}-any-case"))
            copies.append(replace(each, name=name, settings=(_ANY_CASE,)))
    return copies


def _after(statement: ast.Statement, text: str) -> Edit:
    return statement.span._replace(start=statement.span.end), text


def in_any_case(theory: BaseTheory, names: Callable[[str], str]) -> list[Edit]:
    """Edits that declare each list for any letter case too. `names` gives one that is free."""
    return [_after(each, f"\n{statement_text(each)}") for each in _any_case_copies(theory, names)]


def probed(theory: BaseTheory, word: str) -> Probed:
    text = "".join(source.text for source in theory.loaded.rule_files)

    def fresh(name: str) -> str:
        return next(x for x in chain([name], (f"{name}-{k}" for k in count(2))) if x not in text)

    lists, edits = list[Track](), in_any_case(theory, fresh)
    declared = [each for each in theory.statements if isinstance(each, ast.ListStatement)]
    for each in (*declared, *_any_case_copies(theory, fresh)):
        for role, form in (("begins", "{}({}@)"), ("continues", "continues({}({}@))")):
            name = each.name.text
            lists.append(track := Track(fresh(f"{role}-{name}"), False, form.format(name, word)))
            edits.append(_after(each, f" {track.source} :- {track.at(0)}."))
    for statement in theory.statements:
        if isinstance(statement, ast.SetStatement) and len(statement.symbols.members) >= _LONG_SET:
            name = statement.name.text
            lists.append(track := Track(fresh(f"in-{name}"), False, f"{name}({word}@)"))
            edits.append(_after(statement, f" {track.source} :- {track.at(0)}."))
    own = theory.program
    program = theory.from_sources(edited(theory.sources, edits)).program if edits else own
    ruled = (name for name in own.predicates if own.definitions[name].body.children)
    tracks = [Track(name, False, f"{name}@" if "@" not in name else f"({name})@") for name in ruled]
    return Probed(program, tracks, lists)


def label_track(program: Program) -> Track:
    return Track(LABEL, False, f"{LABEL}@", symbols=tuple(each.name for each in program.classes))


def seen(source: str, view: View = PLAIN) -> Track:
    return Track(source, True, view.written(f"{source}@"), view)


def _each(track: Track, pace: float, *offsets: int) -> Iterator[TemplatePlan]:
    """A template for each offset."""
    return (TemplatePlan(((track, at),), pace) for at in offsets)


def _runs(track: Track, pace: float, size: int, *starts: int) -> Iterator[TemplatePlan]:
    """A template of `size` neighbouring symbols from each start."""
    return (TemplatePlan(tuple((track, at + k) for k in range(size)), pace) for at in starts)


def of_inputs(program: Program, word: str) -> Iterator[TemplatePlan]:
    lower, shape, initial = seen(word, LOWER), seen(word, SHAPE), seen(word, _INITIAL)
    yield from _each(seen(word), 2, 0)
    yield from _each(lower, 2, 0)
    yield from _each(lower, 0.6, -1, 1)
    yield from _each(lower, 0.3, -2, 2)
    yield from _runs(lower, 0.35, 2, -1, 0)
    for end, lengths in (("suffix", (1, 2, 3, 4)), ("prefix", (2, 3, 4))):
        for length in lengths:
            yield from _each(seen(word, LOWER.then(end, length)), 2.2 if length > 2 else 1.3, 0)
    yield from _each(seen(word, LOWER.then("suffix", 3)), 0.5, -1, 1)
    yield from _each(shape, 1.35, -1, 0, 1)
    yield from _each(shape, 0.7, -2, 2)
    yield from _runs(shape, 1.35, 2, -1, 0)
    yield from _runs(shape, 1.35, 3, -1)
    yield from _each(initial, 1.35, -1, 0, 1)
    yield from (TemplatePlan(((lower, at), (shape, 0)), 0.35) for at in (-1, 1))
    # How a record ends tells prose from a headline or a row of a table.
    last = Track(word, True, f"the last {_OUTLINE.written(word)}", _OUTLINE, is_last=True)
    yield TemplatePlan(((last, 0), (initial, 0)), 1.5)
    for source in program.inputs:
        if source.kind != "number" and source.name != word:
            tag = seen(source.name)
            yield from (*_each(tag, 0.75, -1, 0, 1), *_each(tag, 0.4, -2, 2))
            yield from (*_runs(tag, 0.4, 2, -2, -1, 0, 1), *_runs(tag, 0.4, 3, -2, -1, 0))
            yield from (TemplatePlan(((lower, 0), (tag, at)), 0.35) for at in (-1, 0, 1))


def of_rules(probes: Probed, word: str) -> Iterator[TemplatePlan]:
    """The first is the rules' own label."""
    program, shape = probes.program, seen(word, SHAPE)
    label = label_track(program)
    yield from (*_each(label, 0.3, 0), *_each(label, 0.12, -1, 1), *_runs(label, 0.12, 2, -1, 0))
    for source in program.inputs:
        if source.kind != "number":
            yield TemplatePlan(
                ((label, 0), (shape if source.name == word else seen(source.name), 0)), 0.3
            )
    for track in probes.predicates:
        yield from _each(track, 0.45, -1, 0, 1)
    for track in probes.lists:
        yield from _each(track, 3.5, -1, 0, 1)
        yield from (
            TemplatePlan(((track, 0), (seen(word, view), 0)), 3) for view in (SHAPE, _INITIAL)
        )
    for leaf in (leaf for each in program.definitions.values() for leaf in each.leaves):
        match leaf:
            case Lookup(table=Table(view=view)) | Match(symbols=Viewed(view=view)) if view:
                yield from _each(seen(leaf.input, view), 1, 0)


def _with_symbols(track: Track, batch: Batch) -> Track:
    if not track.is_input:
        return track
    words = symbols_of(batch, track.source).compacted().vocabulary
    return track._replace(symbols=tuple(sorted(set(track.view.of_all(words)))))


def cues_of(
    plans: Sequence[TemplatePlan], batch: Batch, results: Results
) -> tuple[Cues, Laid, list[TemplatePlan]]:
    """The cues that occur in a bound batch; its tracks; and each template's plan.

    Each class of the rules' label is a cue, whether or not it occurs.
    """
    by_reads = {plan.reads: plan for plan in reversed(plans)}
    order = list(dict.fromkeys(plan.reads for plan in plans))
    numbers = {t: k for k, t in enumerate(dict.fromkeys(t for reads in order for t, _ in reads))}
    tracks = tuple(_with_symbols(track, batch) for track in numbers)
    laid = Laid(Cues(tracks, ()).codes(batch, results), batch.offsets)
    templates, used = [], []
    for planned in order:
        reads = tuple((numbers[track], at) for track, at in planned)
        keys, counts = np.unique(laid.keys(reads, tracks), return_counts=True)
        least = 2 if len(reads) > 1 and batch.positions > _PLENTY else 1
        keys = keys[(keys >= 0) & (counts >= least)]
        if [(track.source, at) for track, at in planned] == [(LABEL, 0)]:
            keys = np.arange(FIRST, planned[0][0].size)
        if len(keys):
            templates.append(Template(reads, keys))
            used.append(by_reads[planned])
    return Cues(tracks, tuple(templates)), laid, used
