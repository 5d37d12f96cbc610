"""Rules for what the model knows and no repair can say, in as many lines as there is room for.

The user's rules stay, as evidence: `helix` becomes `helix-by-rule`, and the classes are decided by
new strengths, which read those predicates beside the learned ones.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import count

import numpy as np

from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import counted
from rulelang.extraction import editing
from rulelang.extraction.checks import size
from rulelang.extraction.distil.inputs import Signals
from rulelang.extraction.distil.means import record_means
from rulelang.extraction.distil.rounding import Rounding
from rulelang.extraction.distil.rule_text import Wording
from rulelang.extraction.distil.student import CUES, TABLES, VOTES, WINDOWS, Shape, Student
from rulelang.extraction.repair.sensitivity import widest_offsets
from rulelang.extraction.targets import Targets
from rulelang.syntax import ast

_WINDOW, _SMOOTHING, _FARTHEST = 6, 8, 64
_POOLED_SAMPLE = 300_000
_ROOMY = 30
"""Lines enough for cues, and for comments."""
_DECLARATIONS = (ast.InputStatement, ast.ClassStatement, ast.Default, ast.Anchor, ast.Strands)
_KINDS = {TABLES: "table", WINDOWS: "window", CUES: "cue", VOTES: "vote"}


def declarations(theory: BaseTheory) -> BaseTheory:
    """The theory with only its inputs, its classes and their features, and no comments."""
    free = {rule.span for rule in theory.program.features if rule.classes and not rule.score}
    kept = [
        each.span.text
        for each in theory.statements
        if isinstance(each, _DECLARATIONS) or (each.span in free and _has_plain_settings(each))
    ]
    return editing.theory_of("\n".join(kept) + "\n", theory)


def _has_plain_settings(feature: ast.Statement) -> bool:
    """Whether its settings read nothing else of the theory."""
    values = (pair.value for pair in feature.children() if isinstance(pair, ast.Pair))
    return all(isinstance(value, ast.Number | ast.Symbol) for value in values)


class Learner:
    """Adds learned rules to a theory. If `pooled`, they may read means over a whole record."""

    def __init__(
        self, theory: BaseTheory, targets: Targets, seed: int, pooled: bool = False
    ) -> None:
        self._theory, self._targets, self._seed = theory, targets, seed
        program = theory.program
        if anchor := targets.anchor:
            after = int(np.median(targets.batch.lengths)) - anchor
            self._window = -min(anchor - 1, _FARTHEST), min(after, _FARTHEST)
        else:
            far = max(_WINDOW, *widest_offsets(program))
            far = min(far, 2 * _WINDOW, max(2, int(targets.batch.lengths.mean()) // 6))
            # A theory of readings that never looks ahead may be meant for live data.
            live = program.lookahead == 0 and any(each.kind == "number" for each in program.inputs)
            self._window = -far, 0 if live else far
        self._smoothing = -_SMOOTHING, _SMOOTHING if self._window[1] else 0
        gap = max(_SMOOTHING, *map(abs, self._window))
        self._signals = Signals(theory, targets, gap)
        self._base = int(targets.worth.sum(axis=0).argmax())
        self._pooled = self._window[1] > 0 and pooled
        self._classes = [each.name for each in program.classes]
        self._taken = {
            node.text
            for statement in theory.statements
            for node in statement.descendants()
            if isinstance(node, ast.Name)
            and (node.text != "k" or node is vars(statement).get("name"))
        } | set(program.predicates)
        self._aliases = {}
        for name in self._classes:
            alias = f"{name}-by-rule"
            while alias in self._taken:
                alias += "s"
            self._aliases[name] = alias

    def learn(self, room: int, progress: Callable[[float], None]) -> tuple[BaseTheory, str] | None:
        """The theory with at most `room` more lines, and what they are; None if that is too few."""
        targets, shape = self._targets, self._shape(room)
        random = np.random.default_rng(self._seed)
        student = Student(self._signals, shape, targets.anchor is not None, self._base, random)
        steps = np.clip(len(targets.at) // 90, 1500, 20_000) if shape.cues else 1000
        student.train(int(steps), progress)
        return self._fitted(student, room)

    def _fitted(self, student: Student, room: int) -> tuple[BaseTheory, str] | None:
        """Cut the student down until its text fits: first its long lines, then whole rows."""
        taken = self._taken | set(self._aliases.values())
        pooled = bool(student.shape.votes) and self._pooled
        spare = room - pooled * (len(self._classes) - 1)
        for attempt in count():
            wording = Wording(student, Rounding(student, 150), self._classes, taken, self._aliases)
            theory = self._with(wording.text(brief=room < _ROOMY))
            if (excess := size(theory) - size(self._theory) - spare) <= 0:
                break
            if attempt < 3 and (long := wording.overflowing()):
                student.shorten(long[:excess])
            else:
                for _ in range(-(-excess * 2 // 3)):
                    if len(student.rows(WINDOWS)) < 2:
                        return None
                    student.drop_weakest(WINDOWS, CUES)
            student.settle(300)
        if pooled and wording.votes:
            sample = self._targets.sample(_POOLED_SAMPLE, np.random.default_rng(self._seed))
            means = record_means(theory, sample, wording.votes, self._base)
            fuller = self._with(wording.text(False, means))
            theory = fuller if size(fuller) <= size(self._theory) + room else theory
        counts = [(n, _KINDS[kind]) for kind, n in wording.counts.items() if n]
        added = "".join(f"{counted(n, kind)}, " for n, kind in counts)
        said = f"learned and added: {added}{'and ' * bool(added)}the strengths that give the label"
        left = set(theory.program.predicates)
        if names := [alias for alias in self._aliases.values() if alias in left]:
            said += f"; your rules for the classes are now {', '.join(names)}"
        written = {s.head.predicate for s in self._theory.statements if isinstance(s, ast.Rule)}
        if gone := sorted(name for name in written if self._aliases.get(name, name) not in left):
            said += f"; the rules for {', '.join(gone)} are dropped"
        return theory, said

    def _shape(self, room: int) -> Shape:
        """About as much as fits: a line for a window or a cue, and more for the rest."""
        alphabets, strengths = self._signals.alphabets, len(self._classes) - 1
        table_lines = max(sum(1 + min(len(each.words), 24) // 12 for each in alphabets), 1)
        anchored = self._targets.anchor is not None
        if room < _ROOMY:
            spare = max(room - 2 * strengths - 2, 2)
            tables = max(1, round(spare * 0.45 / table_lines))
            windows = max(1, spare - tables * table_lines * bool(alphabets))
            return Shape(tables, windows, 0, 0, self._window, (0, 0), strength_terms=10)
        votes = 0 if anchored or strengths > 4 else strengths + 1
        spare = max(room - 11 - (3 * strengths + 4 * votes), 6)
        tables = int(np.clip(round(spare * 0.28 / table_lines), 1, 6 if anchored else 16))
        spare -= tables * table_lines * bool(alphabets)
        rows = max(2, round(spare * 0.56))
        return Shape(
            tables, rows, rows, votes, self._window, self._smoothing if votes else (0, 0),
            vote_terms=rows, strength_terms=11 * votes or 12,
        )  # fmt: skip

    def _with(self, learned: str) -> BaseTheory:
        """The user's text with the learned rules, which go before its tests."""
        theory = self._theory
        strengths = [each for each in theory.statements if isinstance(each, ast.Strength)]
        defined = {each.head.name.text for each in theory.statements if isinstance(each, ast.Rule)}
        ruleless = [f"{alias} ::- 1 < 0." for c, alias in self._aliases.items() if c not in defined]
        edits = [
            edit
            for edit in editing.renamed(theory, self._aliases)
            if not editing.overlap([edit], [(each.span, "") for each in strengths])
        ]
        edits += map(editing.removal, strengths)
        gap = "\n" * ("%" in learned.partition("\n")[0] or theory.rules > 0)
        ending = editing.before_checks(theory, "")[0]
        edits.append((ending, "\n".join([f"\n{gap}{learned.rstrip()}", *ruleless])))
        return editing.rewrapped(
            editing.tidied(editing.edited_theory(theory, edits), theory), theory
        )
