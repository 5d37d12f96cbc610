"""The records of a report, as the data that its script draws.

A page cannot hold a proof for each of a million positions. So there are three budgets, each spent
on the records in one order: those asked for, and then by turns the first and the worst.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data import observed
from rulelang.data.batch import Numbers
from rulelang.explain import wording
from rulelang.explain.explanation import SOURCED, term_columns
from rulelang.explain.facts import Facts, facts_of
from rulelang.explain.mapped_theory import MappedTheory
from rulelang.explain.proofs import Prover
from rulelang.explain.steps import Proof
from rulelang.program import LABEL, PATH
from rulelang.report import tracks
from rulelang.results.prediction import Prediction
from rulelang.runtime.collector import paused
from rulelang.source import Source, Span

MOST_RECORDS = 20_000
LONGEST = 200_000
"""The most positions shown of one record."""
LABELLED = 2_000_000
"""How many positions get their symbols and labels."""
DRAWN = 100_000
"""How many of those get curves and predicates."""
EXPLAINED = 4_000
"""How many of those get proofs, by default. A large theory meets one of the next two first."""
_STEPS, _LEAVES = 300_000, 1_000_000
MOST_PREDICATES = 60
_STEPS_AT_ONCE = 2_000
_RIVALLED = 5_000
"""The longest record whose proofs have a rival path, for which each must sweep it."""
_FIRST_CODE = ord("0")


def packed(data: Any) -> str:
    """JSON, deflated, in base 64: so that no text of a user's can be read as markup."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False, check_circular=False)
    return base64.b64encode(zlib.compress(text.encode(), 3)).decode()


@dataclass
class Totals:
    records: int = 0
    positions: int = 0


class Records:
    """The records to show. `data` also counts how many were `listed`, `drawn` and `explained`."""

    def __init__(
        self, mapped: MappedTheory, result: Prediction, sources: Sequence[Source], engine: str
    ) -> None:
        self._mapped, self._result, self._engine = mapped, result, engine
        self._batch, self._program = batch, program = result.batch, result.program
        self._files = {source: number for number, source in enumerate(sources)}
        self._truth = observed(batch, program)
        values = [name for name in program.outputs if name in program.values]
        self.all_curves = tracks.curves_of(mapped, values)
        self.curves = self.all_curves[: tracks.MOST_CURVES]
        self.predicates = program.predicates[:MOST_PREDICATES]
        self.subjects = [LABEL] * bool(program.classes) + [*self.predicates, *values]
        self.labelled, self.wrong = np.zeros((2, len(batch)), np.int64)
        if (truth := self._truth) is not None:
            self.labelled = self._per_record(truth >= 0)
            self.wrong = self._per_record((truth >= 0) & (truth != result.codes))
        self.listed, self.drawn, self.explained = Totals(), Totals(), Totals()

    def _per_record(self, truths: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.diff(np.flatnonzero(truths).searchsorted(self._result.offsets))

    def data(
        self, asked: Sequence[int], explained: int | None, progress: Callable[[float], None]
    ) -> tuple[list[Any], list[str]]:
        """A row for each listed record, and the packed details that some of the rows point to."""
        worst = np.argsort(-self.wrong, kind="stable")[:MOST_RECORDS]
        turns = np.column_stack([np.arange(len(worst)), worst]).ravel().tolist()
        order = list(dict.fromkeys([*asked, *turns]))[:MOST_RECORDS]
        lengths = np.minimum(self._batch.lengths[order], LONGEST)
        drawn = max(DRAWN, 0 if self._program.anchor else explained or 0)
        listed, detailed = (_within_budget(lengths, each) for each in (max(LABELLED, drawn), drawn))
        details = self._details(order[: len(detailed)], detailed, explained, progress)
        self.listed, self.drawn = (Totals(len(each), sum(each)) for each in (listed, detailed))
        rows = [
            self._row(record, size, rank if rank < len(details) else None)
            for rank, (record, size) in enumerate(zip(order, listed, strict=False))
        ]
        return rows, details

    def _row(self, record: int, size: int, detail: int | None) -> dict[str, Any]:
        batch, start = self._batch, int(self._batch.offsets[record])
        first = int(self._result.offsets[record])
        rows = slice(first, first + (1 if self._program.anchor else size))
        codes, truth = self._result.codes, self._truth
        inputs: list[Any] = []
        for each in self._program.inputs:
            column = batch.columns[each.name][start : start + size]
            if isinstance(column, Numbers):
                inputs.append(_as_json(tracks.floats(column)))
            elif each.alphabet and all(len(s) == 1 and s.isascii() for s in column.vocabulary):
                inputs.append(column.text())
            else:
                inputs.append(column.tolist())
        return {
            "number": record + 1,
            "name": batch.name(record),
            "header": batch.headers.text(record)[:300] if batch.headers else "",
            "length": int(batch.offsets[record + 1]) - start,
            "labelled": int(self.labelled[record]),
            "wrong": int(self.wrong[record]),
            "inputs": inputs,
            "predicted": None if codes is None else _as_characters(codes[rows]),
            "observed": None if truth is None else _as_characters(truth[rows]),
            "detail": detail,
        }

    def _details(
        self,
        records: Sequence[int],
        sizes: Sequence[int],
        explained: int | None,
        progress: Callable[[float], None],
    ) -> list[str]:
        batch, anchor = self._batch.take(records), self._program.anchor
        drawn = tracks.tracks_of(self._mapped, batch, self.curves, self.predicates, self._engine)
        wanted = [1] * len(sizes) if anchor else sizes
        leaves = sum(len(each.leaves) for each in self._program.definitions.values())
        usual = min(EXPLAINED, 1 + _LEAVES // (leaves + 1))
        shares = _within_budget(np.array(wanted), usual if explained is None else explained)
        facts = facts_of(self._mapped, batch.records(0, len(shares)), self._engine)
        places = self._mapped.grammar and self._mapped.engines.run(
            batch, [PATH], engine=self._engine
        )
        steps, details = _STEPS if explained is None else np.inf, []
        for number, (record, size) in enumerate(zip(records, sizes, strict=True)):
            shown = slice(start := int(batch.offsets[number]), start + size)
            detail: dict[str, Any] = {
                "curves": [_as_json(curve[shown]) for curve in drawn.curves],
                "truths": [_as_characters(truths[shown]) for truths in drawn.truths],
            }
            if places:
                detail["places"] = _as_characters(places[PATH][shown])
            if (chances := self._result.probabilities) is not None:
                first = self._result.offsets[record]
                rows = chances[first : first + wanted[number]].astype(np.float64).round(4)
                detail["chances"] = list(map(_as_json, rows.T))
            if number < len(shares) and steps > 0:
                with paused():
                    detail |= self._proofs(next(facts), shares[number], steps)
                steps -= len(detail["steps"])
                self.explained.records += 1
                self.explained.positions += len(detail["roots"])
                progress(self.explained.positions / max(sum(shares), 1))
            details.append(packed(detail))
        return details

    def _proofs(self, facts: Facts, count: int, most: float) -> dict[str, Any]:
        """The steps of a record's proofs, each once, and each position's first steps."""
        prover, anchor = Prover(facts, facts.length <= _RIVALLED), self._program.anchor
        numbers: dict[Proof, int] = {}
        steps: list[Any] = []
        waiting: deque[Proof] = deque()

        @cache
        def place(span: Span) -> tuple[list[int], str]:
            return [self._files[span.source], span.start, span.end], wording.line(span)

        def number(proof: Proof) -> int:
            if proof not in numbers:
                numbers[proof], step = len(steps), proof.step
                span, line = place(step.span) if step.span else (None, "")
                line = line if step.kind in SOURCED else ""
                terms = term_columns(step) if step.terms else 0
                steps.append([step.says, step.holds, span, line, terms, proof.asides, None])
                waiting.append(proof)
            return numbers[proof]

        roots = []
        for at in [anchor - 1] if anchor else range(count):
            roots.append([number(prover.asked(name, at)) for name in self.subjects])
            for _ in range(_STEPS_AT_ONCE):
                if not waiting:
                    break
                proof = waiting.popleft()
                steps[numbers[proof]][-1] = [number(each) for each in proof.reasons]
            if len(steps) > most:
                break
        # The prover and its proofs refer to each other. Clearing it frees them without the cycle
        # collector, whose passes over them would take half as long as making them did.
        vars(prover).clear()
        return {"steps": steps, "roots": roots}


def _within_budget(sizes: NDArray[np.int64], budget: int) -> list[int]:
    """How much of each size a budget pays for, in order. The last may be paid in part."""
    paid: list[int] = sizes[: np.searchsorted(np.cumsum(sizes), budget, "right")].tolist()
    left = budget - sum(paid)
    return paid + [left] * bool(left and len(paid) < len(sizes))


def _as_characters(codes: NDArray[Any]) -> str:
    return str((codes.astype("<i4") + _FIRST_CODE).tobytes(), "utf-32-le")


def _as_json(values: NDArray[np.floating[Any]]) -> list[float | None]:
    return [float(f"{each:.10g}") if each == each else None for each in values.tolist()]
