"""A theory read as a vocabulary: its sets, tables, predicates and values are words."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.api.theory import Theory
from rulelang.data import Batch, Symbols, bind
from rulelang.data.labels import class_numbers
from rulelang.engines import Engines
from rulelang.engines.predictor import Request
from rulelang.errors import DataError, RulelangError, did_you_mean
from rulelang.program import Class, Definition, Group, Input, Program, Quantity, limits
from rulelang.program.nodes import Lookup, Match, Node
from rulelang.segments.arrays import CELLS, Floats, pieces
from rulelang.segments.documents import Documents, columns, tokens_of
from rulelang.syntax import ast


class Vocabulary:
    """The words that segments are read as.

    theory: a Theory, its file, or the name of a bundled one.
    words: names of its sets, tables, predicates or values. By default, all that nothing else in
        it uses, but for its classes.
    """

    def __init__(self, theory: Theory | str | os.PathLike[str], words: Sequence[str] = ()) -> None:
        self.theory = theory if isinstance(theory, Theory) else Theory.from_file(theory)
        self.name, program = self.theory.name, self.theory.program
        self.program = replace(program, classes=program.classes or (Class("any", ("?",), True),))
        """For the readers, which look for labels only where there are classes."""
        self.words = tuple(dict.fromkeys(words or _unused(self.theory)))
        if not self.words:
            raise RulelangError(
                f"{self.name} has no words: add a set, a table or a predicate that nothing else "
                "uses, or name some with --words"
            )
        columns(len(self.words), 1)
        added = {
            word: Definition(word, self._leaf(word))
            for word in self.words
            if word not in program.predicates and word not in program.values
        }
        program = replace(
            program,
            groups=(*program.groups, *(Group(0, (each,)) for each in added.values())),
            predicates=(*program.predicates, *(w for w in added if w in program.sets)),
            values={**program.values, **{w: Quantity(w) for w in added if w in program.tables}},
        )
        self._request = Request(replace(program, classes=(), anchor=None), self.words)
        self._engines = Engines(program)
        self.spelled_by = _lone_input(program.pruned(self._request.wanted))
        """The input whose symbol at a position settles the words there, if one does."""

    def __repr__(self) -> str:
        return f"<Vocabulary {self.name}: {len(self.words)} words>"

    def _leaf(self, word: str) -> Node:
        program = self.theory.program
        if word not in program.sets and word not in program.tables:
            known = [*program.sets, *program.tables, *program.predicates, *program.values]
            hint = did_you_mean(word, known)
            raise RulelangError(f"{self.name} has no word `{word}`. {hint}".strip())
        inputs = [each.name for each in program.inputs if each.kind != "number"]
        if len(inputs) != 1:
            raise RulelangError(
                f"{self.name} has {len(inputs)} symbol inputs, so say which `{word}` reads, as in "
                + (f"`w :- x in {word}.`" if word in program.sets else f"`value w = {word}(x).`")
            )
        if word in program.sets:
            return Match(inputs[0], program.sets[word])
        return Lookup(inputs[0], program.tables[word])

    def bind(self, data: Any) -> Batch:
        batch = bind(data, self.program.inputs, theory=self)
        return replace(batch, unfinished=False, first_position=0)

    def labelling(self, batch: Batch) -> Program:
        """The program whose classes the labels map to.

        Where the theory declares none, DSSP's labels make the paper's three classes, and other
        labels a class each.
        """
        program = self.theory.program
        labels = batch.labels if program.anchor is None else batch.record_labels or batch.labels
        if program.classes or labels is None:
            return program
        met = labels.compacted().vocabulary
        if any(each.kind == "protein" for each in program.inputs):
            dssp = replace(program, classes=Theory.from_file("amino_acids").program.classes)
            if class_numbers(met, dssp).min(initial=0) >= -1:
                return dssp
        blank = class_numbers(met, program) == -1
        found = {label for label, skipped in zip(met, blank, strict=True) if not skipped}
        # A type of chunk may be longer in other data than it ever is here.
        kept = sorted(found | {f"I-{label[2:]}" for label in found if label.startswith("B-")})
        if len(kept) > limits.CLASSES:
            raise DataError(
                f"{batch.source or 'the data'} has {len(kept):,} different labels: "
                f"group them into at most {limits.CLASSES} with `class` lines"
            )
        return replace(program, classes=tuple(Class(label, (label,)) for label in kept))

    def documents(self, batch: Batch) -> Documents:
        """The words at each position of a bound batch."""
        if self.spelled_by and isinstance(column := batch.columns[self.spelled_by.name], Symbols):
            tokens = column.codes.astype(np.int64)
            return Documents(batch.offsets, tokens, self.spell(column.vocabulary))
        parts = [np.zeros(0, np.int64)]
        meanings: list[Floats] = [np.zeros((0, len(self.words)))]
        for part in pieces(batch.lengths * len(self.words), 4 * CELLS):
            tokens, rows = tokens_of(self._counted(batch.records(part.start, part.stop)))
            parts.append(tokens + sum(map(len, meanings)))
            meanings.append(rows)
        merged, rows = tokens_of(np.concatenate(meanings))
        return Documents(batch.offsets, merged[np.concatenate(parts)], rows)

    def spell(self, symbols: tuple[str, ...]) -> Floats:
        """The words that each symbol of the input `spelled_by` holds."""
        assert self.spelled_by
        column = Symbols(Symbols.of(symbols).codes, symbols)
        return self._counted(Batch(np.array([0, len(symbols)]), {self.spelled_by.name: column}))

    def _counted(self, batch: Batch) -> Floats:
        results = self._engines.run(batch, self._request.wanted)
        shown = self._request.prediction(batch, results).shown
        counts = np.stack([np.asarray(shown[word], np.float64) for word in self.words], axis=1)
        return np.nan_to_num(counts, copy=False)  # A missing value counts 0.


def _unused(theory: Theory) -> list[str]:
    program = theory.program
    bodies = ast.Rule | ast.ValueStatement | ast.Strength | ast.ConstStatement
    used = {
        node.text
        for statement in theory.statements
        if isinstance(statement, bodies) and statement.body
        for node in statement.body.descendants()
        if isinstance(node, ast.Name)
    }
    free = {*program.outputs, *({*program.sets, *program.tables} - used)}
    free -= {each.name for each in program.classes}
    declared = (
        each.head.predicate if isinstance(each, ast.Rule) else each.name.text
        for each in theory.statements
        if isinstance(
            each, ast.Rule | ast.SetStatement | ast.TableStatement | ast.Entry | ast.ValueStatement
        )
    )
    return [name for name in declared if name in free]


def _lone_input(program: Program) -> Input | None:
    leaves = [leaf for each in program.definitions.values() for leaf in each.leaves]
    local = not any(leaf.offset for leaf in leaves) and not any(g.direction for g in program.groups)
    lone = len(program.inputs) == 1 and program.inputs[0].kind != "number"
    return program.inputs[0] if local and lone else None
