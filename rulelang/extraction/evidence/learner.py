"""Evidence for what no repair can say, in as many lines as there is room for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import TheoryError, counted
from rulelang.extraction import checks, editing
from rulelang.extraction.evidence.bars import Bar, bars
from rulelang.extraction.evidence.odds import Odds, PathOdds
from rulelang.extraction.evidence.runs import proposed_grammar
from rulelang.extraction.evidence.selection import Owner, RoundedTerms, Selection
from rulelang.extraction.evidence.sentences import FreshNames, Wording
from rulelang.extraction.evidence.signals import PROTEIN_SCALES, Signal, Signals
from rulelang.extraction.repair.search import Progress
from rulelang.extraction.targets import Floats, Targets
from rulelang.program import LABEL
from rulelang.program.reach import dependents
from rulelang.results.scoring.measures import Measure
from rulelang.syntax import ast

_FEW = 16
"""Lines of terms: the size of the second, short draft."""
_STRETCH = 40
"""Under a grammar, evidence at one position sways about this many labels."""
_TRIES = 8
_AGAINST = 4
"""With up to so many classes, one has no evidence of its own, and the rest are against it."""
_SHIFTED = 8
"""With more classes than this, the likeliest is always the label."""


class Learned(NamedTuple):
    theory: BaseTheory
    text: str
    """What was added."""
    unbarred: dict[str, Callable[[], BaseTheory]]
    """For each property that overrules the evidence, the theory in which it does not."""


class Learner:
    """Learns evidence for a theory that reads so far `ahead`, and keeps the properties `obeyed`.

    If `labels` are given, a grammar is proposed where they come in runs.
    """

    def __init__(
        self,
        theory: BaseTheory,
        targets: Targets,
        measure: Measure,
        ahead: int | None,
        obeyed: Collection[str],
        seed: int,
        labels: Targets | None = None,
    ) -> None:
        self._theory, self._targets, self._measure, self._seed = theory, targets, measure, seed
        program, nodes = theory.program, [n for s in theory.statements for n in s.descendants()]
        indices = {node.index.text for node in nodes if isinstance(node, ast.Aggregate)}
        self._names = FreshNames(
            {node.text for node in nodes if isinstance(node, ast.Name)} - indices
        )
        scales = _protein_scales(theory, self._names)
        self._host = editing.edited_theory(
            theory, [editing.before_checks(theory, f"\n{scales}")] * bool(scales)
        )
        index = self._names("k")
        self._classes = [each.name for each in program.classes]
        self._aliases = {
            name: self._names(f"{name}-by-rule") for name in self._classes if not program.grammar
        }
        defaults = [each.name.text for each in theory.statements if isinstance(each, ast.Default)]
        commonest = int(targets.worth.sum(axis=0).argmax())
        self._base = self._classes.index(defaults[0]) if defaults else commonest
        """The class that the others' evidence is measured against."""
        self.grammar = "" if program.grammar else None
        """The text of the grammar that is added, if the result is to have one."""
        may = ahead is None and not program.grammar and _may_have_a_grammar(theory)
        if labels and may and (text := proposed_grammar(program, labels, self._base, self._names)):
            self.grammar = f"{text}\ndecode likeliest."
            bare = editing.declarations(theory).text
            program = editing.theory_of(bare + self.grammar, theory).program
        self._odds = (PathOdds if program.grammar else Odds)(program, targets)
        self._parts = dict(
            zip(self._odds.parts, map(self._classes.__getitem__, self._odds.labels), strict=True)
        )
        self._signals = Signals(
            self._host,
            targets,
            ahead,
            self.grammar is not None,
            index,
            self._aliases,
        )
        self._bars = [bar for bar in bars(theory) if bar.title in obeyed and self._can_stand(bar)]

    def _can_stand(self, bar: Bar) -> bool:
        """One that reads the label here, or any label under a grammar, would make a cycle."""
        try:
            self._added([], [bar], Decimal(0))
        except TheoryError:
            return False
        return True

    def _owners(self) -> tuple[list[Owner], list[Owner]]:
        """The classes that evidence may be for, and the parts."""
        labels, has_all = self._odds.labels, len(self._classes) > _AGAINST and self.grammar is None
        classes = [
            Owner(name, np.flatnonzero(labels == k), name)
            for k, name in enumerate(self._classes)
            if k in labels and (has_all or k != self._base)
        ]
        parts = []
        for row, (part, name) in enumerate(self._parts.items()):
            end = part.removeprefix(f"{name}-").partition("-")[0]
            title = f"a {name} run's {end} position" if self.grammar else part
            if part != name and ((labels == labels[row]).sum() > 1):
                parts.append(Owner(part, np.array([row]), title))
        return classes, parts

    def learn(self, room: int, progress: Progress) -> Iterator[Learned]:
        """The theory with at most `room` more lines.

        First with as many terms as pay, and then with only the largest.
        """
        classes, parts = self._owners()
        signals = list(self._signals)
        offered = [(each, self._offer(each, classes, parts)) for each in signals]
        own = {self._aliases.get(each.name): each for each in classes}
        kept = [(r, own[r.name]) for r in signals if r.name in own and np.ptp(1 * r.cells())]
        stretch, random = (
            _STRETCH if self.grammar is not None else 1,
            np.random.default_rng(self._seed),
        )
        selection = Selection(self._odds, offered, classes, parts, kept, stretch, random)

        size = checks.size(self._theory)
        bare = self._added(selection.rounded()[0], self._bars, Decimal(0))
        if (spare := room + size - checks.size(bare)) <= 0:
            return
        spare += round(selection.lines)
        selection.grow(spare, lambda done: progress(done, "learning new rules"))
        for most in (float(spare), _FEW + len(kept)):
            if most != spare and most > 0.7 * selection.lines:
                break
            for _ in range(_TRIES):
                selection.prune(most)
                terms, cut = self._shifted(*selection.rounded(), classes)
                theory = self._added(terms, self._bars, cut)
                if (excess := checks.size(theory) - size - room) <= 0:
                    others = {
                        a.title: [b for b in self._bars if b.title != a.title] for a in self._bars
                    }
                    unbarred = {t: partial(self._added, terms, x, cut) for t, x in others.items()}
                    yield Learned(theory, self._said(terms), dict(unbarred))
                    break
                most = selection.lines - 0.7 * excess

    def _offer(self, signal: Signal, classes: list[Owner], parts: list[Owner]) -> list[Owner]:
        """What the signal may be evidence for."""
        if self.grammar is None:
            return classes
        # Along a run, what stands beside one position stands at the next. So its neighbours could
        # only repeat a class's own table, with numbers that mean nothing alone.
        if signal.about in ("symbol", "scale"):
            is_here = signal.about == "symbol" and not signal.offset
            return classes * is_here + parts
        return classes + parts * (signal.about in ("pair", "state") and "pad@" not in signal.name)

    def _added(self, terms: RoundedTerms, bars: Sequence[Bar], cut: Decimal) -> BaseTheory:
        classes = [each.name for each in self._owners()[0]]
        wording = Wording(terms, self._names, self._parts, classes, self.grammar, bars, cut)
        return editing.finished(wording.added_to(self._host, self._aliases), self._theory)

    def _shifted(
        self, terms: RoundedTerms, scores: Floats, classes: list[Owner]
    ) -> tuple[RoundedTerms, Decimal]:
        """With each class made as ready to be the label as suits the measure; and the cut."""
        tenths = np.zeros(len(classes), int)

        def figure(tenths: Floats) -> float:
            shifted = scores.copy()
            for owner, count in zip(classes, tenths, strict=True):
                shifted[owner.rows] += count / 10
            codes = shifted.argmax(axis=0)
            return self._targets.figure(codes, self._measure)

        is_shifted = self.grammar is None and len(classes) <= _SHIFTED
        best = figure(tenths) if is_shifted else 0
        for steps in (range(-60, 61, 10), range(-6, 7, 2)) if is_shifted else ():
            for k, start in enumerate(tenths.copy()):
                for step in sorted(steps, key=abs):
                    tried = tenths.copy()
                    tried[k] = start + step
                    if (found := figure(tried)) > best + 2e-4:
                        best, tenths = found, tried
        shifts = {o.name: Decimal(int(n)).scaleb(-1) for o, n in zip(classes, tenths, strict=True)}
        if len(self._classes) == 2 and self.grammar is None:
            return terms, 0 - shifts[classes[0].name]
        moved = [
            (
                term,
                [numbers[0] + shifts.get(term.owner.name, 0)] if not term.signal.name else numbers,
            )
            for term, numbers in terms
        ]
        return moved, Decimal(0)

    def _said(self, terms: RoundedTerms) -> str:
        count = sum(bool(term.signal.name) and any(numbers) for term, numbers in terms)
        grammar = "a grammar of runs, and " * bool(self.grammar)
        return f"learned and added: {grammar}{counted(count, 'term')} of evidence"


def _protein_scales(theory: BaseTheory, names: FreshNames) -> str:
    kinds = [each.kind for each in theory.program.inputs if each.kind != "number"]
    if kinds != ["protein"] or names.taken & {"burial", "charge"}:
        return ""
    names.taken |= {"burial", "charge"}
    return PROTEIN_SCALES


def _may_have_a_grammar(theory: BaseTheory) -> bool:
    """Under one, a class is no predicate, and no rule that gives the label may read it."""
    program = theory.program
    looped = dependents(program, LABEL) & program.pruned([LABEL]).definitions.keys()
    classes = {each.name for each in program.classes}
    speaks = any(
        editing.predicates_named(each, classes)
        for each in editing.speaking_of_the_label(theory)
        if not isinstance(each, ast.TestStatement)
    )
    return looped == {LABEL} and not speaks
