"""Proofs of a label that a grammar gave: the path, its rival, or why there is none."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any, cast

import numpy as np

from rulelang.engines.contract import PROBABILITIES
from rulelang.engines.paths.lattice import Lattice
from rulelang.engines.paths.tracing import Route
from rulelang.errors import counted
from rulelang.explain import wording
from rulelang.explain.facts import Facts
from rulelang.explain.ledger import Ledger, bounds_of, listed_runs
from rulelang.explain.mapped_theory import MappedGrammar
from rulelang.explain.steps import Proof, Step
from rulelang.program import LABEL, PATH


class PathProver:
    """For one record. `named` proves a predicate or a value. Positions count from 0.

    Each rival costs a sweep of the record, so they are left out without `rivals`.
    """

    def __init__(
        self, grammar: MappedGrammar, facts: Facts, named: Callable[[str, int], Proof], rivals: bool
    ) -> None:
        self._grammar, self._facts, self._named, self._rivals = grammar, facts, named, rivals
        self._program, self._automaton = facts.mapped.program, grammar.decode.automaton
        self._classes = [each.name for each in self._program.classes]
        self._labels = facts.results[LABEL]
        self.fits = bool((self._labels[:1] < len(self._classes)).all())

    @cached_property
    def _lattice(self) -> Lattice:
        return self._facts.mapped.engines.lattice(self._facts.batch, self._facts.engine).held()

    @cached_property
    def _route(self) -> Route:
        route = self._grammar.tracer.with_labels(self._lattice, self._labels, self._facts.engine)
        assert route
        return route

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._grammar, self._lattice, self._route)

    def whereabouts(self, at: int) -> str:
        """In words, where the path is at a position."""
        if not self.fits:
            return "no path fits the record"
        names = self._grammar.names[self._facts.rows[PATH][at]]
        label = self._classes[self._labels[at]]
        stretches = [
            f"{name} {wording.between(*self._ledger.extent(at, depth))}"
            for depth, name in enumerate(names, 1)
        ]
        of_class = f", a part of {label}" * (names[-1] != label)
        return f"at {at + 1} the path is in {' > '.join(stretches)}{of_class}"

    def label(self, at: int) -> Proof:
        if not self.fits:
            says = f"the label at {at + 1} is `?`: no path fits the record"
            step = Step("label", LABEL, at + 1, says, details={"class": None, "label": "?"})
            return Proof(step, lambda: [self._dead_end])
        label, place = int(self._labels[at]), self._facts.rows[PATH][at]
        chosen, (*phrases, part) = self._program.classes[label], self._grammar.names[place]
        chances = self._facts.results[PROBABILITIES][at].tolist()
        chances = dict(zip(self._classes, chances, strict=True))
        says = f"the label at {at + 1} is {chosen.name}: {wording.chances(chances, chosen.name)}"
        if round(max(chances.values()) - chances[chosen.name], 3) > 0:
            says += "; labels are chosen together, so it need not be the likeliest here"
        details = {"class": chosen.name, "label": chosen.labels[0], "probabilities": chances}
        step = Step(
            "label", LABEL, at + 1, says, details=details | {"part": part, "phrases": phrases}
        )
        others = [k for k, each in enumerate(self._automaton.places) if each.label != label]
        return Proof(
            step,
            lambda: [
                self._ledger.proof(at),
                self._standing(part, at),
                *self._rival(at, others, "another label"),
            ],
        )

    def within(self, name: str, at: int) -> Proof:
        """Why the path is in a class, a part or a phrase at a position, or is not."""
        places, text = self._grammar.places_of(name), f"{LABEL} = {name}"
        true = self._facts.rows[PATH][at] in places
        says = f"{text} is {wording.truth(true)}: {self.whereabouts(at)}"

        def reasons() -> list[Proof]:
            own = [self._standing(name, at)] if name in self._automaton.parts else []
            if not own and name in self._program.predicates:
                own = [self._named(name, at)]
            if not self.fits:
                return [self._dead_end, *own]
            others = set(range(len(self._automaton.places))) - places if true else places
            rival = self._rival(at, others, f"no {name}" if true else name)
            return [self._ledger.proof(at), *own, *rival]

        return Proof(Step("label test", text, at + 1, says, true), reasons)

    def _standing(self, part: str, at: int) -> Proof:
        """Why a part may stand at a position, or may not, and what it earns there."""
        has_rules, strength = part in self._program.predicates, self._program.strengths.get(part)
        may = not has_rules or bool(self._facts.rows[part][at])
        says = f"{part} may {'' if may else 'not '}stand at {at + 1}"
        says += " (it has no rules)" * (not has_rules)
        reasons = [part] * has_rules
        if may and strength:
            amount = self._facts.number(self._facts.mapped.source_map.values[strength], at)
            says += ", and earns " + ("0 for a missing" if amount is None else "its") + " strength"
            reasons.append(strength)
        elif may:
            says += ", and has no strength"
        step = Step("standing", part, at + 1, says, may)
        return Proof(step, lambda: [self._named(name, at) for name in reasons])

    def _rival(self, at: int, places: Iterable[int], what: str) -> list[Proof]:
        """The best path that is at one of these places."""
        if not self._rivals:
            return []
        tracer, unit = self._grammar.tracer, self._lattice.unit
        rival = tracer.through(self._lattice, at, set(places), self._facts.engine)
        if rival is None:
            says = f"no path has {what} at {at + 1}"
            return [Proof(Step("rival", "", at + 1, says, details={"margin": None}))]
        score, margin = Fraction(rival.score, unit), Fraction(self._route.score - rival.score, unit)
        says = f"the best path with {what} at {at + 1} scores {wording.number(score)}, "
        if margin > 0:
            says += f"which is {wording.number(margin)} less"
        elif margin:
            says += f"which is {wording.number(-margin)} more"
        else:
            says += "the same"
        theirs, ours = tracer.places[rival.steps], self._facts.results[PATH]
        labels = np.array([each.label for each in self._automaton.places], np.uint8)[theirs]
        if margin <= 0:
            by_chance = self._grammar.decode.is_likeliest and (labels != self._labels).any()
            says += (
                "; but `decode likeliest` goes by the labels' probabilities over all paths"
                if by_chance
                else "; a tie goes to the path that the grammar lists first"
            )
        names, codes = self._classes, cast(Any, labels)
        if labels[at] == self._labels[at]:
            names, codes = [" > ".join(each) for each in self._grammar.names], theirs
        differs = labels != self._labels if codes is labels else theirs != ours
        bounds, count = bounds_of(differs), int(np.count_nonzero(differs))
        start, stop = bounds[bounds.searchsorted(at, "right") - 1 :][:2].tolist()
        runs = f"it has {listed_runs(codes[start:stop], names, start, at)}"
        if elsewhere := count - (stop - start):
            runs += f", and differs at {counted(elsewhere, 'other position')}"
        else:
            runs += f", and the same {'labels' if codes is labels else 'parts'} elsewhere"
        details = {"class": self._classes[labels[at]], "margin": margin}
        where = {"first": start + 1, "last": stop, "elsewhere": elsewhere}
        step = Step("rival", "", at + 1, says, value=score, details=details)
        return [
            Proof(step, lambda: [Proof(Step("difference", "", start + 1, runs, details=where))])
        ]

    @cached_property
    def _dead_end(self) -> Proof:
        tracer, names = self._grammar.tracer, self._grammar.names
        at, *steps, needed = tracer.dead_end(self._lattice, self._grammar.decode.restricted)
        last, onward = (
            list(dict.fromkeys(names[place][-1] for place in sorted(tracer.places[each].tolist())))
            for each in steps
        )
        says = f"the last path ends at {at}, in {' or '.join(last)}" if at else "no path starts"
        barred = onward * (at < self._facts.length)
        if at == self._facts.length:
            says += f": the record ends too soon, by at least {counted(needed, 'position')}"
            says += f"; next would come {' or '.join(onward)}"
        elif onward:
            says += f": only {' or '.join(onward)} could come at {at + 1}"
        else:
            says += ": the grammar lets nothing follow, but the record goes on"
        details = {"last": at, "parts": last, "next": onward, "needed": needed}
        step = Step("dead end", "", at + 1, says, details=details)
        return Proof(step, lambda: [self._standing(part, at) for part in barred])
