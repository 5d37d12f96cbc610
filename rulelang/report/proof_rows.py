"""Explanations as a table with a row for each step, so that positions can share steps.

A row has what the step says, whether it holds, its lines of source and their name, its terms, how
many of its reasons are asides, their rows, and what to ask for them if they were left out.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from rulelang.explain import wording
from rulelang.explain.explanation import SOURCED, term_columns
from rulelang.explain.steps import Proof, Step
from rulelang.source import Source, Span

_STEPS_AT_ONCE = 2_000
_ASIDES, _REASONS = 5, 6


def lines_of(span: Span, sources: Sequence[Source]) -> list[int] | None:
    """The number of its file, and its first and last lines. None if it is in no file of rules."""
    names = [each.name for each in sources]
    if span.source.name not in names:
        return None
    return [names.index(span.source.name), span.line, span.line + span.text.count("\n")]


class ProofRows:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.rows: list[list[Any]] = []
        self._numbers: dict[Proof, int] = {}
        self._waiting: deque[Proof] = deque()
        self._place = cache(lambda span: (lines_of(span, sources), wording.line(span)))

    def _add(self, step: Step) -> int:
        lines, name = self._place(step.span) if step.span else (None, "")
        ask = [step.text, step.position - 1] if step.kind in ("predicate", "value", "label") else 0
        terms = term_columns(step) if step.terms else 0
        self.rows.append(
            [step.says, step.holds, lines, name * (step.kind in SOURCED), terms, 0, None, ask]
        )
        return len(self.rows) - 1

    def tree(self, step: Step) -> int:
        """Adds a tree as `explain` prints it, and gives the number of its first row."""
        number = self._add(step)
        if not step.cut:
            self.rows[number][_REASONS:] = [[self.tree(each) for each in step.because]]
        return number

    def shared(self, proofs: Iterable[Proof]) -> list[int]:
        """Adds proofs with all their reasons that are not there yet, nearest first."""
        roots = list(map(self._number, proofs))
        for _ in range(_STEPS_AT_ONCE):
            if not self._waiting:
                break
            proof = self._waiting.popleft()
            row = self.rows[self._numbers[proof]]
            row[_ASIDES:] = proof.asides, list(map(self._number, proof.reasons))
        return roots

    def _number(self, proof: Proof) -> int:
        if proof not in self._numbers:
            self._numbers[proof] = self._add(proof.step)
            self._waiting.append(proof)
        return self._numbers[proof]
