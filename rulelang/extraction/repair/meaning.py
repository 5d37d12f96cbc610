"""Whether the user's names still mean what they did, after a repair.

`sirs :- iculos > 62` may well put labels right, but it is not SIRS. Such a rule can still be added
for the class, whose meaning is its labels. Nor is `qsofa :- resp >= 49` a better threshold: it
only switches the rule off.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rulelang.engines import evaluate
from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction import editing
from rulelang.extraction.repair.diff import shape_of
from rulelang.extraction.targets import Targets
from rulelang.program import Program
from rulelang.program.nodes import Match, Node, Ref
from rulelang.program.walk import walk
from rulelang.syntax import ast

_ALIKE = 0.5
"""A predicate whose rules have changed must keep this correlation with what it was."""
_RARER = 0.1
"""One that now holds, or fails, less than so often as it did must tell more of the labels."""


class Meaning:
    def __init__(self, original: BaseTheory, targets: Targets) -> None:
        self._original, self._batch, self._targets = original, targets.batch, targets
        program = original.program
        self._truths = evaluate(program, targets.batch, program.predicates)
        self._shapes = _shapes(original)
        self._classes = {each.name for each in program.classes}

    def is_kept(self, theory: BaseTheory) -> bool:
        if _idle_counts(theory) > _idle_counts(self._original):
            return False
        program, shapes = theory.program, _shapes(theory)
        names = [name for name in self._shapes if name in shapes and name in self._truths]
        truths = evaluate(program, self._batch, names)
        for name in names:
            was, now = self._truths[name], truths[name]
            if not was.any() or was.all():
                continue
            if not now.any() or now.all():
                return False
            is_rare = now.mean() < _RARER * was.mean() or (~now).mean() < _RARER * (~was).mean()
            if is_rare and self._telling(now) <= self._telling(was):
                return False
            if name in self._classes or shapes[name] == self._shapes[name]:
                continue
            if np.corrcoef(was, now)[0, 1] < _ALIKE or self._reads_more(theory, name):
                return False
            if _is_a_set(self._original.program, name) and not _is_a_set(program, name):
                return False
        return True

    def _telling(self, holds: NDArray[np.bool_]) -> float:
        """In proportion to its greatest covariance with a class, for its spread."""
        known = self._targets.labelled
        holds, classes = holds[self._targets.at][known], self._targets.classes[known]
        sums = np.bincount(classes, holds - holds.mean())
        return float(np.abs(sums).max() / (holds.std() + 1e-9))

    def _reads_more(self, theory: BaseTheory, name: str) -> bool:
        """Whether a rule with none of the predicate's conditions reads an input that it did not."""
        before, program = self._original.program, theory.program
        read, old = (
            _inputs(before, [before.definitions[name].body]),
            set().union(*self._shapes[name]),
        )
        rules = zip(_shapes(theory)[name], program.definitions[name].body.children, strict=False)
        return any(not (shape & old) and _inputs(program, [rule]) - read for shape, rule in rules)


def _shapes(theory: BaseTheory) -> dict[str, list[frozenset[str]]]:
    """The conditions of each predicate's rules, but for their numbers."""
    found = defaultdict(list)
    for rule in (each for each in theory.statements if isinstance(each, ast.Rule)):
        found[rule.head.predicate].append(frozenset(map(shape_of, editing.conditions_of(rule))))
    return found


def _is_a_set(program: Program, name: str) -> bool:
    """Whether the predicate reads nothing but one symbol, as a name for some symbols does."""
    leaves = program.definitions[name].leaves
    places = {(each.input, each.offset) if isinstance(each, Match) else None for each in leaves}
    return len(places) == 1 and None not in places


def _inputs(program: Program, nodes: Iterable[Node]) -> set[str]:
    nodes = list(walk(*nodes))
    below = program.pruned(node.name for node in nodes if isinstance(node, Ref)).definitions
    nodes += [leaf for each in below.values() for leaf in each.leaves]
    return {name for node in nodes if (name := getattr(node, "input", None))}


def _idle_counts(theory: BaseTheory) -> int:
    """How many counts, like `5 of` four conditions, settle the answer by themselves."""
    return sum(
        not 0 < node.count.value <= len(node.operands)
        for statement in theory.statements
        for node in statement.descendants()
        if isinstance(node, ast.AtLeast) and isinstance(node.count, ast.Number)
    )
