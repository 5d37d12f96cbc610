"""What the theory works out along a record: its curves, its predicates, its path and its proofs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.explain.facts import Facts, facts_of
from rulelang.explain.proofs import Prover
from rulelang.report import tracks
from rulelang.report.page_study import PageStudy
from rulelang.report.tracks import NumberTrack
from rulelang.results.scoring.events import has_events

MOST_PREDICATES = 60
_MOST_EXTRA, _EXTRA_NUMBERS = 20, 20_000_000
"""How many more of a log's values are drawn, and how many numbers those may be in one record."""
_SHORT = 1_000
"""The reference engine is done with so many positions before the native one has been compiled."""


class DrawnCurve(NamedTuple):
    """`bound` is a relation and a threshold that moves. An extra curve is drawn on request."""

    track: NumberTrack
    bound: tuple[str, NumberTrack] | None = None
    is_extra: bool = False


class RecordFacts:
    def __init__(self, facts: Facts, numbers: list[NDArray[np.float64]]) -> None:
        self.facts, self.numbers = facts, numbers
        """`numbers` has each curve, and after it any bound."""

    @cached_property
    def prover(self) -> Prover:
        return Prover(self.facts)


class FactFinder:
    """Chooses the `curves` and `predicates` to draw, and works them out for some records."""

    def __init__(self, study: PageStudy) -> None:
        self._study, mapped, program = study, study.mapped, study.program
        outputs = [name for name in program.outputs if name in program.values]
        outputs = [] if program.classes and has_events(program) else outputs
        self.all_curves = list(map(DrawnCurve, tracks.curves_of(mapped, outputs)))
        moving = {
            (left.title, relation, right.title): DrawnCurve(left, (relation, right))
            for left, relation, right in tracks.comparisons_of(mapped)
            if left.amount.constant is None and right.amount.constant is None
        }
        self.all_curves += moving.values()
        self.curves = self.all_curves[: tracks.MOST_CURVES]
        if has_events(program):
            drawn = {each.track.title for each in self.curves}
            room = min(_MOST_EXTRA, _EXTRA_NUMBERS // max(int(study.batch.lengths.max()), 1))
            values = mapped.source_map.values
            names = [name for name in program.values if name not in drawn and name in values]
            self.curves += (
                DrawnCurve(NumberTrack(n, values[n], []), None, True) for n in names[:room]
            )
        self.predicates = program.predicates[:MOST_PREDICATES]
        series = [t for each in self.curves for t in (each.track, *(each.bound or ())[1:])]
        self._tracks = tracks.track_maker(mapped, series, [])

    def of(self, records: Sequence[int]) -> Iterator[RecordFacts]:
        study, engine = self._study, self._study.engine
        batch = (
            study.batch.take(records)
            if len(records) > 1
            else study.batch.records(records[0], records[0] + 1)
        )
        if engine == "auto" and batch.positions <= _SHORT and not study.program.grammar:
            engine = "reference"
        curves: Any = self._tracks(batch, engine).curves
        for number, facts in enumerate(facts_of(study.mapped, batch, engine)):
            rows = slice(*batch.offsets[number : number + 2])
            yield RecordFacts(facts, [each[rows] for each in curves])
