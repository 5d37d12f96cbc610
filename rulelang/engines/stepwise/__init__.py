"""Machine code for what goes a position at a time: windows in time, and numbers that are rounded.

scalars         whole numbers of any width, and control flow, as LLVM instructions
row_loops       definitions as loops along each record
sliding         windows in time                 rounding_code   quotients and functions
stepping        the loops, called on a batch

Such a loop would pay for each term of a wide window of positions, where vector code does not. So
the definitions that have many terms are run by the vector engine, in stages between the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulelang.data.batch import Batch
from rulelang.engines.contract import Past, Results, magnitude
from rulelang.engines.native import NativeEngine
from rulelang.engines.paths.earnings import as_inputs
from rulelang.engines.stepwise.stepping import Stepper
from rulelang.program import Group, Program, limits
from rulelang.program.passes import given

_MOST_LEAVES = 64


class _Stage(NamedTuple):
    program: Program
    engine: NativeEngine | Stepper
    wanted: list[str]
    handed_on: list[str]
    """Those of the wanted that later stages read."""


class StepwiseEngine:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._stages: dict[tuple[str, ...], list[_Stage]] = {}

    def run(
        self,
        batch: Batch,
        wanted: Sequence[str],
        past: Past | None = None,
        threads: int | None = None,
    ) -> Results:
        if (key := tuple(wanted)) not in self._stages:
            self._stages[key] = _staged(self._program.pruned(wanted), wanted)
        found: Results = {}
        for program, engine, names, handed_on in self._stages[key]:
            columns, before = {**batch.columns, **as_inputs(program, found)}, past
            if past and found:
                nothing = np.zeros(past.length, np.bool_)
                earlier = as_inputs(program, {n: past.values.get(n, nothing) for n in found})
                before = past._replace(columns={**past.columns, **earlier})
            found |= engine.run(Batch(batch.offsets, columns), names, before, threads)
            handed = [
                v[n] for n in handed_on for v in (found, past.values if past else {}) if n in v
            ]
            if any(magnitude(each) >= 10**limits.INPUT_DIGITS for each in handed):
                # No column holds such a number, so one stage must do it all.
                self._stages[key] = [_stage(self._program.pruned(wanted), list(wanted), [])]
                return self.run(batch, wanted, past, threads)
        return {name: found[name] for name in wanted}

    def run_anchors(self, batch: Batch, wanted: Sequence[str], threads: int | None) -> None:
        """Every position is needed."""


def _stage(program: Program, wanted: list[str], handed_on: list[str]) -> _Stage:
    is_stepwise = any(each.is_stepwise for each in program.definitions.values())
    engine = Stepper(program, wanted) if is_stepwise else NativeEngine(program)
    return _Stage(program, engine, wanted, handed_on)


def _is_wide(group: Group) -> bool:
    if any(each.is_stepwise for each in group.definitions):
        return False
    return sum(len(each.leaves) for each in group.definitions) > _MOST_LEAVES


def _staged(program: Program, wanted: Sequence[str]) -> list[_Stage]:
    """Each definition goes in the first stage that it can. The wide ones have the odd stages."""
    levels: dict[str, int] = {}
    for group in program.groups:
        level = max((levels.get(r.name, 0) for d in group.definitions for r in d.refs), default=0)
        level += level % 2 != _is_wide(group)
        levels.update((each.name, level) for each in group.definitions)
    definitions = program.definitions.values()
    handed = {r.name for d in definitions for r in d.refs if levels[r.name] < levels[d.name]}
    stages = []
    for level in sorted(set(levels.values())):
        own = [n for n in levels if levels[n] == level and (n in wanted or n in handed)]
        part = given(program, {name for name in levels if levels[name] < level}).pruned(own)
        stages.append(_stage(part, own, [name for name in own if name in handed]))
    return stages
