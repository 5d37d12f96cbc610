"""A rule file as pytest items."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError
from rulelang.program import Program, Property, Test
from rulelang.verify.outcomes import DOUBTS, FAULTS, Outcome
from rulelang.verify.solve.questions import prove_property
from rulelang.verify.testing import EXAMPLES, run_tests, try_drawn


class RulesFile(pytest.File):
    """All the tests and properties of a theory, included ones too: it may have changed them."""

    program: Program

    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.program = BaseTheory.from_file(self.path).program
        except RulelangError as error:
            raise self.CollectError(str(error)) from None
        seen = Counter[str]()
        cases: list[Test | Property] = [*self.program.tests, *self.program.properties]
        for case in cases:
            seen[case.title] += 1
            name = case.title + f" ({seen[case.title]})" * (seen[case.title] > 1)
            yield RulesItem.from_parent(self, name=name, case=case)

    @cached_property
    def _tested(self) -> dict[object, Outcome]:
        return {outcome.span: outcome for outcome in run_tests(self.program)}

    @cached_property
    def _tried(self) -> dict[object, Outcome]:
        examples, seed = map(self.config.getoption, ("rules_examples", "rules_seed"))
        trial = try_drawn(self.program, max(examples or EXAMPLES, 1), seed)
        return {outcome.span: outcome for outcome in trial.outcomes}

    def outcome(self, case: Test | Property) -> Outcome:
        if not isinstance(case, Property):
            return self._tested[case.span]
        if self.config.getoption("rules_prove"):
            return prove_property(self.program, case)
        return self._tried[case.span]


class RulesItem(pytest.Item):
    parent: RulesFile

    def __init__(self, *, case: Test | Property, **named: Any) -> None:
        super().__init__(**named)
        self._case = case

    def runtest(self) -> None:
        try:
            outcome = self.parent.outcome(self._case)
        except RulelangError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if outcome.status in FAULTS:
            pytest.fail(str(outcome), pytrace=False)
        if outcome.status in DOUBTS:
            pytest.skip(f"{self._case.span}: {outcome.status}: {outcome.remark}")

    def reportinfo(self) -> tuple[Path, int, str]:
        span = self._case.span
        own = Path(span.source.name) == self.path
        return self.path, span.line - 1 if own else 0, self.name
