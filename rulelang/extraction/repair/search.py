"""The smallest changes to a theory that make it fit the targets.

Each round surveys the theory, prices every single repair, and runs the most promising on the
engine. One is taken if it gains more than its price, and more than chance would. Where single
repairs leave much unexplained, all the numbers are trained together. Last, each change is undone
in turn, and stays undone if later ones, or one shorter change, make it needless.

Gains are sums of weighted worth, which only stands in for the measure. So a repair must also raise
the measure itself, leave the user's names their meaning, and be allowed by the caller.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import dropwhile
from typing import Any

import numpy as np

from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError
from rulelang.extraction import editing
from rulelang.extraction.editing import Proposal
from rulelang.extraction.repair import conditions, const_trials, numbers, rules
from rulelang.extraction.repair.descent import descend
from rulelang.extraction.repair.diff import differences
from rulelang.extraction.repair.meaning import Meaning
from rulelang.extraction.repair.sensitivity import flip_gains, named_values, values_of
from rulelang.extraction.targets import Targets
from rulelang.learning.network.settings import Schedule
from rulelang.results.scoring.measures import Measure
from rulelang.syntax.edits import Edit

Progress = Callable[[float, str], None]

_SAMPLE = 50_000
"""Positions enough to choose repairs by. More are taken where there is one label to a record or
a rare class, and from long records, whose errors come in bursts."""
_RARE = 0.05
_ROUNDS, _LATER_ROUNDS = 12, 2
_TRIES, _PASSES, _MISSES = 16, 8, 3
"""A round runs this many proposals at most, and stops once so many have passed, or missed."""
_PAYS_WELL = 0.15
"""A repair pays well if it gains this share of what is left to gain."""
_FEW = 4
_PRICE = 0.008
"""A repair must gain this share of what is left to gain, for itself and for each term it adds."""
_LONG = 12
"""A change is long if it adds more pieces of syntax than this."""
_UNDONE = 10
"""With more changed numbers than this, they were trained together, and none is undone alone."""


class Repair:
    """The search for repairs to a theory.

    New conditions read at most so far `ahead`. `allows` has the last word on each repair.
    With `keep_structure`, only numbers change. `training` overrides parts of the Schedule.
    """

    def __init__(
        self,
        theory: BaseTheory,
        targets: Targets,
        measure: Measure,
        seed: int,
        progress: Progress,
        *,
        ahead: int | None = None,
        allows: Callable[[BaseTheory], bool] = lambda _: True,
        keep_structure: bool = False,
        **training: Any,
    ) -> None:
        self._original = self.theory = theory
        self._seed, self._random = seed, np.random.default_rng(seed)
        self._training = training
        self._measure, self._ahead, self._allows = measure, ahead, allows
        is_rare = np.bincount(targets.classes + 1)[1:].min() < _RARE * targets.labelled.sum()
        more = 5 if targets.anchor or targets.has_long_records or is_rare else 1
        self._targets = targets.shortened(more * _SAMPLE, theory, self._random)
        self._progress, self._structure = progress, not keep_structure
        self._earned = self._targets.earned_by(theory)
        self._meaning = Meaning(theory, self._targets)
        self._figure = lru_cache(4)(self._measured)
        self._pays_well = False
        self._refused: set[tuple[object, ...]] = set()
        self._surveyed: tuple[BaseTheory, numbers.NumberRepairs, list[Proposal]] | None = None

    def run(self) -> BaseTheory:
        """The repaired theory."""
        first = self._survey()[0] if self._left > 0 else None
        for done in range(_ROUNDS):
            before = self.theory, self._earned
            going = self._rounds(1, 0.4 * done / _ROUNDS, 0.4)
            if not going or not self._pays_well:
                break
        if first and self._left > 0:
            # Repairs have stopped paying well. If the numbers are all a little off, they will
            # only distort the theory: it is then better to start again by training those.
            greedy, (self.theory, self._earned) = (self.theory, self._earned), before
            if self._train(self._original, first, 0.4, 0.6):
                self._rounds(_LATER_ROUNDS, 0.6, 0.9)
                if self._earned.sum() < greedy[1].sum():
                    self.theory, self._earned = greedy
            else:
                self.theory, self._earned = greedy
                self._rounds(2 * _LATER_ROUNDS * going, 0.6, 0.8)
                if self._left > 0 and self.theory is not self._original:
                    self._train(self.theory, self._survey()[0], 0.8, 0.9)
        self._undo_the_needless()
        self._shorten()
        return self.theory

    @property
    def _left(self) -> float:
        """What is left to gain."""
        return round(self._targets.best - float(self._earned.sum()), 6)

    @property
    def _price(self) -> float:
        return max(_PRICE * self._left, 0.5)

    def _rounds(self, count: int, start: float, stop: float) -> bool:
        """Whether there may be more to find."""
        for done in range(count):
            self._progress(start + (stop - start) * done / count, "repairing the rules")
            if self._left <= 0 or not self._round():
                return False
        return True

    def _survey(self) -> tuple[numbers.NumberRepairs, list[Proposal]]:
        """The profiles of the present theory's numbers, and every single repair with its gain."""
        theory, targets, program = self.theory, self._targets, self.theory.program
        if self._surveyed and self._surveyed[0] is theory:
            return self._surveyed[1:]
        sites, watched = numbers.comparisons(program), numbers.watched(program)
        if self._structure:
            sites += rules.heads(program).values()
            watched += rules.watched(program)
        values = values_of(program, targets, watched)
        gains = flip_gains(program, targets, sites, values)
        profiles = numbers.NumberRepairs(theory, targets, values, gains)
        proposals = [*profiles.proposals(self._structure), *const_trials.proposals(theory, targets)]
        if self._structure:
            columns = conditions.columns(theory, targets, named_values(theory, targets))
            columns = [c for c in columns if self._ahead is None or c.ahead <= self._ahead]
            found = rules.RuleRepairs(theory, targets, values, columns, self._price, self._random)
            proposals += found.proposals(gains)
        self._surveyed = theory, profiles, proposals
        return profiles, proposals

    def _round(self) -> bool:
        """Take the best repair; if it is a small one, also others that still keep their promise."""
        base, price = self.theory, self._price

        def merit(proposal: Proposal) -> float:
            return proposal.gain - price * max(1 + proposal.size, 0.5)

        distinct = {_gist(p): p for p in self._survey()[1] if merit(p) > 0}
        left = (each for gist, each in distinct.items() if gist not in self._refused)
        ranked, refused = sorted(left, key=merit, reverse=True), len(self._refused)
        tried = []
        for proposal in ranked[:_TRIES]:
            if trial := self._tried(base, list(proposal.edits), proposal, merit):
                tried.append(trial)
            if len(tried) == _PASSES:
                break
        tried.sort(key=lambda trial: merit(trial[0]), reverse=True)
        if not (
            tried := list(dropwhile(lambda trial: not self._may_be(trial[1], trial[0]), tried))
        ):
            return len(self._refused) > refused
        self._pays_well = tried[0][0].gain >= _PAYS_WELL * self._left
        first, self.theory, self._earned = tried[0]
        if self._pays_well:
            return True
        taken, misses = list(first.edits), 0
        measured = {id(trial[0].edits): trial[0] for trial in tried}
        for proposal in (measured.get(id(p.edits), p) for p in ranked[:_TRIES]):
            if misses == _MISSES or self._left <= 0:
                break
            if _gist(proposal) not in self._refused and not editing.overlap(proposal.edits, taken):
                trial = self._tried(base, [*taken, *proposal.edits], proposal, merit)
                if (
                    trial
                    and trial[0].gain > 0.75 * proposal.gain
                    and self._may_be(trial[1], proposal)
                ):
                    _, self.theory, self._earned = trial
                    taken += proposal.edits
                else:
                    misses += 1
        return True

    def _tried(
        self,
        base: BaseTheory,
        edits: list[Edit],
        asked: Proposal,
        merit: Callable[[Proposal], float],
    ) -> tuple[Proposal, BaseTheory, Any] | None:
        """The proposal with its true gain, and what it leads to, if that is worth having."""
        if not (theory := editing.applied(base, edits)):
            return None
        earned = self._targets.earned_by(theory)
        found = asked._replace(gain=float((earned - self._earned).sum()))
        # A few long runs of errors are little evidence, but not if they are much of all there is.
        telling = found.gain >= min(self._left - 1e-6, max(_PAYS_WELL * self._left, _FEW))
        if merit(found) <= 0 or not (telling or self._targets.beats_chance(earned - self._earned)):
            return None
        return (found, theory, earned) if self._figure(theory) > self._figure(self.theory) else None

    def _measured(self, theory: BaseTheory) -> float:
        targets = self._targets
        return self._measure.of_labels(
            targets.codes(theory), targets.classes, targets.batch.offsets
        )

    def _may_be(self, theory: BaseTheory | None, proposal: Proposal | None = None) -> bool:
        """A proposal that leads to a theory that is not allowed is not made again."""
        may = theory is not None and self._meaning.is_kept(theory) and self._allows(theory)
        if proposal and not may:
            self._refused.add(_gist(proposal))
        return may

    def _train(
        self, base: BaseTheory, profiles: numbers.NumberRepairs, start: float, stop: float
    ) -> bool:
        """Take `base` with all its numbers trained, if that beats the theory so far."""
        if not profiles.profiles:
            return False
        targets = self._targets
        step = int(np.clip(len(targets.at) // 50, 8, 1024))
        schedule = Schedule(
            epochs=16, batch=step, piece=max(step // 2, 64), rate=0.02, pull=0.02, sharpness=(1, 4)
        )
        try:
            trained = descend(
                base.program,
                targets,
                replace(schedule, **self._training),
                self._seed,
                lambda done: self._progress(start + (stop - start) * done, "tuning the numbers"),
            )
        except RulelangError:
            if "rate" in self._training:
                raise
            return False  # Training diverged, at a rate that is not the user's to lower.
        edits = editing.most_of(
            profiles.rounded(trained), lambda some: self._may_be(editing.applied(base, some))
        )
        price = self._price * (1 + len(edits) / 20)
        trial = self._tried(base, edits, Proposal(0, 0, edits), lambda p: p.gain - price)
        if trial:
            _, self.theory, self._earned = trial
        return trial is not None

    def _undo_the_needless(self) -> None:
        tried = set()
        while True:
            found = differences(self._original, self.theory)
            many = sum(each.is_number for each in found) > _UNDONE
            for each in found:
                if each.text in tried or (many and each.is_number):
                    continue
                tried.add(each.text)
                if undone := editing.applied(self.theory, each.undo):
                    earned = self._targets.earned_by(undone)
                    if (self._earned - earned).sum() <= 1e-9 and self._may_be(undone):
                        self.theory, self._earned = undone, earned
                        break
            else:
                return

    def _shorten(self) -> None:
        """Take back each long change if a shorter does as well: it may have been a way round."""
        texts = [each.text for each in differences(self._original, self.theory)]
        for text in texts if len(texts) <= 2 * _FEW else ():
            theory, earned = self.theory, self._earned
            undo = (each.undo for each in differences(self._original, theory) if each.text == text)
            undone = editing.applied(theory, next(undo, []))
            if undone and _size(theory) - _size(undone) > _LONG and self._may_be(undone):
                self.theory, self._earned = undone, self._targets.earned_by(undone)
                self._round()
                if self._earned.sum() < earned.sum() - 1e-6 or _size(self.theory) >= _size(theory):
                    self.theory, self._earned = theory, earned


def _size(theory: BaseTheory) -> int:
    return sum(1 for statement in theory.statements for _ in statement.descendants())


def _gist(proposal: Proposal) -> tuple[object, ...]:
    """The same for a proposal after other edits have moved it to another line."""
    return tuple(
        (span.source.text[span.start - span.column + 1 : span.end], text)
        for span, text in proposal.edits
    )
