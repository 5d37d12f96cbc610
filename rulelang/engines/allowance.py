"""How `auto` chooses: the reference engine may have as much time as compiling would take.

Its pace cannot be told beforehand, since a rule stops at the first condition that fails, and that
depends on the data. So it is timed as it runs, and is stopped once it is seen to be too slow.
"""

from __future__ import annotations

from collections.abc import Sequence
from time import thread_time

from rulelang.data.batch import Batch
from rulelang.engines import costs
from rulelang.engines.contract import Past, Results
from rulelang.engines.reference import ReferenceEngine
from rulelang.program import Program

_TRIAL = 1 / 8
"""The share of the allowance after which the pace so far is taken to last."""


class _TooSlowError(Exception):
    pass


class Allowance:
    """For one request, over all the calls that make it. Once it is used up, it stays so."""

    def __init__(self, program: Program, wanted: Sequence[str]) -> None:
        self._program, self._wanted = program.pruned(wanted), wanted
        self._reading = costs.least_reading(self._program)
        self._compiling: float | None = None
        self._spent, self._is_used_up = 0.0, False

    def may_cover(self, batch: Batch) -> bool:
        """False if the reference engine is sure to take too long."""
        self._is_used_up = self._is_used_up or self._is_over(
            self._spent + batch.positions * self._reading, batch
        )
        return not self._is_used_up

    def run(self, batch: Batch, past: Past | None) -> Results | None:
        """The reference engine's results, or None if it was too slow."""
        began, set_up = thread_time(), None

        def watch(reached: int) -> None:
            nonlocal set_up
            now = thread_time()
            running = now - (set_up := now if set_up is None else set_up)
            whole = self._spent + running * batch.positions / max(reached, 1)
            if self._is_over(min(whole, running / _TRIAL), batch):
                raise _TooSlowError

        try:
            return ReferenceEngine(self._program, watch).run(batch, self._wanted, past)
        except _TooSlowError:
            self._is_used_up = True
            return None
        finally:
            self._spent += thread_time() - began

    def _is_over(self, seconds: float, batch: Batch) -> bool:
        if (beyond := seconds - costs.starting()) <= 0:
            return False
        if self._compiling is None:
            self._compiling = costs.compiling(self._program, batch)
        return beyond > self._compiling
