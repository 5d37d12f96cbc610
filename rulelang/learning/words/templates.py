"""Which tracks and templates a model of words has, from its theory and its training data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from rulelang.data import Batch
from rulelang.data.batch import Symbols
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.contract import Results
from rulelang.learning.network.examples import symbols_of
from rulelang.learning.words.cues import Cues, Laid, Template, Track
from rulelang.program import LABEL, Program
from rulelang.program.nodes import Lookup, Match, Viewed
from rulelang.program.passes import extended, rules_of
from rulelang.program.views import LOWER, PLAIN, View
from rulelang.syntax import ast
from rulelang.syntax.edits import edited
from rulelang.syntax.printer import statement_text, NOWHERE

S = dict(fold=1, gates=1, pairs=1, wide=2, word=1., affix=1., ctx=1., shape=1., tag=1., pair=1., pred=1., lst=1., label=1., predctx=1., least=1)
SHAPE = PLAIN.then("shape", 2)


class Planned(NamedTuple):
    """A template's reads; how fast its weights learn; and how often a cue must be met."""

    reads: tuple[tuple[Track, int], ...]
    pace: float
    least: int = 1


def word_input(program: Program, batch: Batch) -> str:
    """The open input that has the most symbols."""
    names = [each.name for each in program.inputs if each.kind == "symbol"]
    return max(names, key=lambda name: len(np.unique(symbols_of(batch, name).codes)))


def probed(theory: BaseTheory, word: str) -> tuple[Program, list[Track]]:
    """A program with all that is read of the theory, and the tracks for its truth values."""
    lists = [each for each in theory.statements if isinstance(each, ast.ListStatement)]
    text = "".join(source.text for source in theory.loaded.rule_files)
    fresh = (f"probe{k}" for k in count() if f"probe{k}" not in text)
    titles, edits = dict[str, str](), []
    for each in lists:
        added, names = "", {each.name.text: ""}
        if S["fold"] and not each.settings:
            names[folded := next(fresh)] = " in any case"
            case = ast.Pair(NOWHERE, ast.Name(NOWHERE, "case"), ast.Name(NOWHERE, "any"))
            added = statement_text(replace(each, name=ast.Name(NOWHERE, folded), settings=(case,)))
        for name, remark in names.items():
            for form in (f"{{}}({word})", f"continues({{}}({word}))"):
                probe = next(fresh); titles[probe] = form.format(each.name.text) + remark
                added += f" {probe} :- {form.format(name)}."
        edits.append((each.span._replace(start=each.span.end), f" {added}"))
    program = theory.from_sources(edited(theory.sources, edits)).program if edits else theory.program
    tracks = [Track(name, False, titles.get(name, name)) for name in program.predicates if program.definitions[name].body.children]
    rules = [each for each in rules_of(program) if len(program.definitions[each.head].body.children) > 1] * S["gates"]
    program = extended(program, {f"rule {k}": each.gates[-1] for k, each in enumerate(rules)})
    tracks += (Track(f"rule {k}", False, each.text) for k, each in enumerate(rules))
    return program, tracks


def _views_in(program: Program) -> Iterator[tuple[str, View]]:
    for leaf in (leaf for each in program.definitions.values() for leaf in each.leaves):
        if isinstance(leaf, Lookup):
            yield leaf.input, leaf.table.view
        elif isinstance(leaf, Match) and isinstance(leaf.symbols, Viewed):
            yield leaf.input, leaf.symbols.view


def planned(program: Program, word: str, truths: Sequence[Track] | None) -> list[Planned]:
    def seen(view: View, source: str = word) -> Track:
        return Track(source, True, view.written(source), view)

    def each(track: Track, pace: float, *offsets: int) -> list[Planned]:
        return [Planned(((track, at),), pace) for at in offsets]

    def joint(pace: float, *reads: tuple[Track, int]) -> list[Planned]:
        return [Planned(reads, pace, S["least"])]

    lower, shape, plain = seen(LOWER), seen(SHAPE), seen(PLAIN)
    plans = each(plain, S["word"], 0) + each(lower, S["word"], 0) + each(lower, S["ctx"], -1, 1) + each(lower, S["ctx"] / 2, -2, 2)
    for n in (1, 2, 3, 4):
        plans += each(seen(LOWER.then("suffix", n)), S["affix"], 0)
    for n in (2, 3, 4):
        plans += each(seen(LOWER.then("prefix", n)), S["affix"], 0)
    plans += each(seen(LOWER.then("suffix", 3)), S["affix"] / 2, -1, 1)
    plans += each(shape, S["shape"], -1, 0, 1) + each(shape, S["shape"] / 2, -2, 2)
    plans += each(seen(PLAIN.then("shape", 1).then("prefix", 1)), S["shape"], -1, 0, 1)
    for a, b in ((-1, 0), (0, 1)):
        plans += joint(S["pair"], (lower, a), (lower, b)) + joint(S["shape"], (shape, a), (shape, b))
    plans += joint(S["shape"], (shape, -1), (shape, 0), (shape, 1))
    plans += joint(S["pair"], (lower, -1), (shape, 0)) + joint(S["pair"], (shape, 0), (lower, 1))
    for source in program.inputs:
        if source.kind != "number" and source.name != word:
            tag = seen(PLAIN, source.name)
            plans += each(tag, S["tag"], -1, 0, 1) + each(tag, S["tag"] / 2, -2, 2)
            for at in (-2, -1, 0, 1):
                plans += joint(S["tag"] / 2, (tag, at), (tag, at + 1))
            for at in (-2, -1, 0):
                plans += joint(S["tag"] / 2, (tag, at), (tag, at + 1), (tag, at + 2))
            for at in (-1, 0, 1):
                plans += joint(S["pair"], (lower, 0), (tag, at))
    if truths is not None:
        known = {read for plan in plans for read in plan.reads}
        for source, view in dict.fromkeys(_views_in(program)):
            plans += each(seen(view, source), S["affix"], 0) * ((seen(view, source), 0) not in known)
        label = Track(LABEL, False, LABEL, symbols=tuple(c.name for c in program.classes))
        plans += each(label, S["label"], 0) + each(label, S["label"] / 2, -1, 1)
        plans += joint(S["label"] / 2, (label, -1), (label, 0)) + joint(S["label"] / 2, (label, 0), (label, 1))
        for track in truths:
            pace = S["lst"] if track.title.endswith((")", "case")) else S["pred"]
            plans += each(track, pace, 0)
            if not track.source.startswith("rule "):
                plans += each(track, pace * S["predctx"], -1, 1)
            if track.title.endswith((")", "case")):
                plans += joint(pace, (track, 0), (shape, 0))
    return plans


def cues_of(plans: Sequence[Planned], batch: Batch, results: Results) -> tuple[Cues, Laid, list[float]]:
    """The cues that occur in a bound batch, its tracks, and the pace of each template."""
    numbers = {t: k for k, t in enumerate(dict.fromkeys(t for p in plans for t, _ in p.reads))}
    tracks = []
    for track in numbers:
        if track.is_input:
            column: Symbols = symbols_of(batch, track.source).compacted()
            track = track._replace(symbols=tuple(sorted(set(track.view.of_all(column.vocabulary)))))
        tracks.append(track)
    laid = Laid(Cues(tuple(tracks), ()).codes(batch, results), batch.offsets)
    templates, paces = [], []
    for plan in plans:
        reads = tuple((numbers[track], at) for track, at in plan.reads)
        keys, counts = np.unique(laid.keys(reads, tracks), return_counts=True)
        keys = keys[(keys >= 0) & (counts >= plan.least)]
        if plan.reads[0][0].source == LABEL and plan.reads[1:] == () and plan.reads[0][1] == 0:
            keys = np.arange(2, tracks[reads[0][0]].size)
        if len(keys):
            templates.append(Template(reads, keys))
            paces.append(plan.pace)
    return Cues(tuple(tracks), tuple(templates)), laid, paces
