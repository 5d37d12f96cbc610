"""A student's weights as short decimals.

Each row gets a unit of its own, so that its largest weight is a small whole number. The layers are
rounded in turn, and the later ones train a little each time, to make up for it.
"""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

import numpy as np

from rulelang.extraction.distil.student import (
    CUES,
    INSIDE,
    STRENGTHS,
    TABLES,
    VOTES,
    WINDOWS,
    Student,
)

_LARGEST = {TABLES: 20, WINDOWS: 9, CUES: 15, VOTES: 20, STRENGTHS: 20}
"""The largest weight in a row is scaled to this."""
_STEPS, _BIAS_STEPS = 4, 50
"""A weight is rounded to at least this many steps of the row's largest term."""


class RoundedTerm(NamedTuple):
    weight: Decimal
    source: int
    offset: int


class Rounding:
    """`units` has what one of each row's printed units is in the student."""

    def __init__(self, student: Student, settling: int) -> None:
        self._student, signals = student, student.signals.signals
        self.units = np.ones(student.layers[-1].stop)
        self.units[1 : 1 + len(signals)] = [1 / each.unit for each in signals]
        self.terms: dict[int, list[RoundedTerm]] = {}
        for kind, layer in enumerate(student.layers):
            for row in layer:
                self._round(kind, row)
            if kind != STRENGTHS:
                student.settle(settling, above=kind)

    def _round(self, kind: int, row: int) -> None:
        student, units = self._student, self.units
        rows, sources, offsets = student.links.T
        empty = [each for each, terms in self.terms.items() if not terms]
        weights = student.weights * units[sources] * ~np.isin(sources, empty)
        spreads = (student.spreads() / np.abs(units))[sources] ** (kind > WINDOWS)
        effects = np.where(sources == INSIDE, 0, np.abs(weights) * spreads)
        own = np.flatnonzero(rows == row)
        # Strengths are compared with each other, so they share a unit.
        alike = np.flatnonzero(rows >= student.layers[kind].start) if kind == STRENGTHS else own
        self.terms[row] = []
        if not len(own):
            return
        largest = effects[alike].max() or np.abs(weights[alike]).max() or 1
        leading = alike[effects[alike] >= effects[alike].max() / (1 if kind == CUES else 10)]
        unit = (np.abs(weights[leading]).max() or 1) / _LARGEST[kind]
        if kind <= WINDOWS:
            peak = own[np.argsort(-effects[own])[: 3 if kind == TABLES else None]]
            unit *= 1 if weights[peak].sum() >= 0 else -1
        units[row] = 1 if kind == CUES else unit

        for k, verdict in zip(own.tolist(), student.verdicts()[own], strict=True):
            bias, exact = sources[k] == INSIDE, weights[k] / unit
            fineness = (_BIAS_STEPS if bias else _STEPS * spreads[k]) * abs(unit) / largest
            weight = Decimal(f"{exact:.{int(np.clip(np.ceil(np.log10(fineness)), 0, 12))}f}")
            if verdict:
                weight = weight or Decimal(f"{exact:.1g}")
            elif not bias and effects[k] < largest / 100:
                weight = Decimal(0)
            if weight:
                self.terms[row].append(
                    RoundedTerm(weight.normalize(), int(sources[k]), int(offsets[k]))
                )
            if kind != STRENGTHS:
                student.weights[k] = float(weight) * unit / units[sources[k]]
