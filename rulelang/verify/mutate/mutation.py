"""Trying each mutant of a theory against the theory's own tests and properties."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Literal, NamedTuple

from rulelang.data.batch import Batch
from rulelang.engines import evaluate
from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError
from rulelang.program import Program
from rulelang.verify.claims import Counterexample, positions_where
from rulelang.verify.comparing import Sameness
from rulelang.verify.generate.planting import Planter
from rulelang.verify.generate.shrinking import plainer, shortened
from rulelang.verify.grammars import paths_of, where_paths_fit
from rulelang.verify.mutate.mutants import Mutant, mutants_of
from rulelang.verify.records import Record, batch_of
from rulelang.verify.runnable import Runnable, unlimited
from rulelang.verify.solve.proving import Verdict, decide, is_proved
from rulelang.verify.testing import EXAMPLES, draw_records, mismatches

TIMEOUT = 5.0
"""The seconds in which to decide whether one mutant behaves the same, by default."""


class Fate(NamedTuple):
    """Of the mutants that nothing caught, one that is `missed` surely changes behaviour."""

    mutant: Mutant
    status: Literal["caught", "missed", "same", "undecided", "invalid"]
    details: Sequence[str] = ()

    def __str__(self) -> str:
        return "\n    ".join([f"{self.status:9} {self.mutant}", *self.details])


class Mutation:
    """For a theory whose own tests and properties pass."""

    def __init__(
        self, theory: BaseTheory, examples: int = EXAMPLES, seed: int = 0, timeout: float = TIMEOUT
    ) -> None:
        self.mutants = mutants_of(theory)
        self._program = where_paths_fit(theory.program)
        self.can_prove = find_spec("z3") is not None
        self._theory, self._examples, self._seed, self._timeout = theory, examples, seed, timeout

    @cached_property
    def _drawn(self) -> list[Record]:
        return sorted(draw_records(self._theory.program, self._examples, self._seed), key=len)

    @cached_property
    def _records(self) -> Batch:
        return batch_of(self._drawn, self._program.inputs)

    def fates(self) -> Iterator[Fate]:
        return map(self.fate, self.mutants)

    def fate(self, mutant: Mutant) -> Fate:
        if not (changed := mutant.applied(self._theory)):
            return Fate(mutant, "invalid")
        if any(mismatches(unlimited(changed.program))):
            return Fate(mutant, "caught")
        try:
            comparison = Sameness(self._program, program := where_paths_fit(changed.program))
        except RulelangError:
            return Fate(mutant, "invalid")
        verdict = self._compared(comparison)
        if verdict.status == "proved":
            return Fate(mutant, "same")
        example = verdict.counterexample
        if self._breaks_a_property(program, comparison, [example.record] if example else []):
            return Fate(mutant, "caught")
        if not example:
            return Fate(mutant, "undecided")
        claim = comparison.claim
        example = claim.replayed(plainer(claim, shortened(claim, example.record)))
        title = f"line {mutant.span.line}: {mutant.change}".replace("`", "")
        return Fate(mutant, "missed", comparison.statement(example, title))

    def _compared(self, comparison: Sameness) -> Verdict:
        claim = comparison.claim
        if len(paths_of(claim.program)) > 1:
            # The solver cannot find where two grammars differ, and these records are at hand.
            for index, position in claim.failures(self._drawn).items():
                return Verdict("refuted", Counterexample(self._drawn[index], position))
            earnings = comparison.of_earnings() if self.can_prove else None
            if earnings and is_proved(earnings, self._timeout):
                return Verdict("proved")
        elif self.can_prove:
            return decide(claim, self._timeout, shortest=False)
        records = Planter(claim.program).against(claim.holds, self._examples, self._seed)
        for index, position in claim.failures(records).items():
            return Verdict("refuted", Counterexample(records[index], position))
        return Verdict("unknown")

    def _breaks_a_property(
        self, program: Program, comparison: Sameness, records: list[Record]
    ) -> bool:
        """On the theory's own records, on these, and on some drawn for the mutant."""
        wanted = [each.holds for each in program.properties if each.holds not in comparison.shared]
        if not wanted:
            return False
        planter = Planter(program)
        for holds in wanted:
            records = [*records, *planter.against(holds, self._examples // 5 + 1, self._seed)]
        batch = batch_of(Runnable(program).among(records), program.inputs)
        batch = Batch.concat([self._records, batch])
        found = evaluate(unlimited(program), batch, wanted)
        return any(len(positions_where(batch, ~found[holds], program.anchor)) for holds in wanted)
