"""The last word on a new theory: labels that it was not fitted to.

They choose nothing but whether a draft is given back, and every figure of the report is measured
on them, by running the theory that it speaks of.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np

from rulelang.data import Batch, bind, observed
from rulelang.data.timeline import in_time_order
from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import DataError
from rulelang.extraction.checks import Properties
from rulelang.extraction.repair.diff import Change
from rulelang.extraction.summary import Report
from rulelang.extraction.targets import Floats, Targets, hold_out
from rulelang.learning.look_ahead import own_look_ahead
from rulelang.learning.usable_labels import Misfit
from rulelang.program import Program
from rulelang.results.scoring.measures import Measure
from rulelang.results.strands import labelled_strands

_TRIED = 100_000
"""Properties are tried on about this many of the training positions."""


class Revision(NamedTuple):
    """One change. `undone` gives the new theory without it, unless that has an error."""

    text: str
    line: int | None
    undone: Callable[[], BaseTheory | None]


class Attempt(NamedTuple):
    """A theory that may be the result, how it differs from the user's, and the checks it lost."""

    theory: BaseTheory
    steps: Sequence[Revision]
    dropped: Sequence[tuple[str, str]] = ()


def _labels(batch: Batch, classes: Any, program: Program) -> Targets:
    worth = classes[:, None] == np.arange(len(program.classes))
    return Targets(batch, worth.astype(np.float32), program.anchor)


class Referee:
    """Parts the labels into those to `fit` to and those to `test` on, unless `on` has the latter.

    `ask` gives a model's probabilities and labels for whole records, where they must be kept.
    """

    def __init__(
        self,
        original: BaseTheory,
        labelled: tuple[Batch, Any],
        on: Any,
        measure: Measure,
        ahead: int | None,
        waived: Sequence[str],
        random: np.random.Generator,
        ask: Callable[[Batch], Floats | None] = lambda _: None,
    ) -> None:
        self.original, self.measure, self.ahead = original, measure, ahead
        program, self._held_out = original.program, on is None
        self.fit = replace(_labels(*labelled, program), probabilities=ask(labelled[0]))
        if on is None:
            self.fit, self.test = hold_out(self.fit, random)
        else:
            others = in_time_order(bind(on, program.inputs, theory=original), program)
            others = labelled_strands(others, program)
            if (known := observed(others, program)) is None or not (known >= 0).any():
                where = others.source or "`on`"
                raise DataError(f"no labels were found in {where} to score against")
            self.test = replace(_labels(others, known, program), probabilities=ask(others))
        waived = [waived] if isinstance(waived, str) else waived
        self.properties = Properties(original, self.fit.sample(_TRIED, random).batch, waived)

    def allows(self, theory: BaseTheory) -> bool:
        """Whether it looks no further ahead than it may, and breaks no property."""
        own = own_look_ahead(theory.program)
        is_near = self.ahead is None or (own is not None and own <= self.ahead)
        return is_near and self.properties.hold_in(theory)

    def figure(self, theory: BaseTheory) -> float:
        return self.test.figure(self.test.codes(theory), self.measure)

    def _figures(self, theory: BaseTheory) -> Floats:
        return np.array(
            [self.figure(theory), self.fit.figure(self.fit.codes(theory), self.measure)]
        )

    def first_good(self, drafts: Iterable[Attempt]) -> Attempt | None:
        """The first that is allowed, and no worse than the original on either part of the labels.

        A likelihood may rise while the labels that it was fitted to get worse.
        """
        written = self._figures(self.original)
        good = (d for d in drafts if all(self._figures(d.theory) >= written))
        return next((d for d in good if self.allows(d.theory)), None)

    def changes(self, draft: Attempt) -> list[Change]:
        """Its changes, the largest first."""
        whole, changes = self.figure(draft.theory), []
        for text, line, undone in draft.steps:
            changes.append(Change(text, line, whole - self.figure(x) if (x := undone()) else nan))
        return sorted(changes, key=lambda change: 0 if isnan(change.effect) else -change.effect)

    def report(
        self,
        rules: BaseTheory,
        model: Any,
        changes: Sequence[Change],
        checks: Sequence[tuple[str, str]],
        misfits: Sequence[Misfit],
    ) -> Report:
        """`model` has a model's class number at each row of `test`, if there is one."""
        test, known = self.test, self.test.labelled
        codes = {"original": test.codes(self.original), "model": model, "rules": test.codes(rules)}
        codes = {name: each for name, each in codes.items() if each is not None}
        reason = "some changes were not made, as they break these (--waive TITLE allows that)"
        return Report(
            self.measure,
            {name: test.figure(each, self.measure) for name, each in codes.items()},
            {name: float((each == test.classes)[known].mean()) for name, each in codes.items()},
            None if model is None else float((model == codes["rules"])[known].mean()),
            int(known.sum()),
            test.batch.source,
            self._held_out,
            changes,
            [*((f'property "{title}"', reason) for title in self.properties.barring), *checks],
            misfits,
        )
