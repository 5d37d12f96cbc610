"""What is drawn along a record: labels, numbers against their thresholds, and predicates."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.analysis.amounts import Amount, as_amount
from rulelang.data.batch import Batch, Numbers
from rulelang.engines import Engines
from rulelang.engines.predictor import Request
from rulelang.explain.mapped_theory import MappedTheory
from rulelang.program import LABEL, Quantity
from rulelang.program.nodes import ONE, Node
from rulelang.program.passes import extended
from rulelang.syntax import ast

COLOURS = ("#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
"""Okabe and Ito's, which readers with any common colour blindness can tell apart."""
PALE, UNFIT = "#D5D9DE", "#5D6675"
MOST_CURVES = 10
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class NumberTrack(NamedTuple):
    """A number that rules compare, with each (relation, threshold) that they compare it to."""

    title: str
    amount: Amount
    limits: list[tuple[str, float]]


class Tracks(NamedTuple):
    """Arrays over all the positions of a batch. A missing number is NaN."""

    curves: list[NDArray[np.float64]]
    truths: list[NDArray[np.bool_]]


def class_colours(mapped: MappedTheory, present: Collection[int] = ()) -> list[str]:
    """The default class is the background, so it is pale.

    Where there are more classes than colours, those `present` get theirs first.
    """
    classes, label = mapped.program.classes, mapped.program.definitions.get(LABEL)
    numbers = [n for n in range(len(classes)) if n != getattr(label and label.body, "default", 0)]
    if len(numbers) > len(COLOURS):
        numbers.sort(key=lambda number: number not in present)
    colours = dict(zip(numbers, cycle(COLOURS)))
    return [colours.get(number, PALE) for number in range(len(classes))]


def curves_of(mapped: MappedTheory, values: Sequence[str]) -> list[NumberTrack]:
    """The named values, then each number that a rule compares with a fixed one.

    Comparisons inside a window are left out: they have a value for each index.
    """
    curves = {name: NumberTrack(name, mapped.source_map.values[name], []) for name in values}
    rules = (rule for each in mapped.scope.rules.values() for rule in each)
    for comparison in (each for rule in rules for each in rule.descendants()):
        if not isinstance(comparison, ast.Comparison) or not mapped.compares_numbers(comparison):
            continue
        left, relation, right = comparison.left, comparison.relation, comparison.right
        for side, other, way in ((left, right, relation), (right, left, _MIRRORED.get(relation))):
            amount, limit = (as_amount(mapped.lowered(each)) for each in (side, other))
            if amount.constant is None and limit.constant is not None:
                text = mapped.text(side)
                curve = curves.setdefault(text, NumberTrack(text, amount, []))
                if (threshold := (way or relation, float(limit.constant))) not in curve.limits:
                    curve.limits.append(threshold)
    return list(curves.values())


def tracks_of(
    mapped: MappedTheory,
    batch: Batch,
    curves: Sequence[NumberTrack],
    truths: Sequence[str],
    engine: str,
) -> Tracks:
    bodies: dict[str, Node] = {}
    values = {}
    for number, (_, amount, _) in enumerate(curves):
        top, bottom, known = (f"curve {number} {part}" for part in ("top", "bottom", "known"))
        bodies |= {top: amount.numerator, bottom: amount.denominator or ONE, known: amount.known}
        values[top] = Quantity(top, amount.divisor, bottom if amount.denominator else None, known)
    if not (values or truths):
        return Tracks([], [])
    program = replace(extended(mapped.program, bodies), values=values, anchor=None)
    request = Request(program, [*values, *truths])
    found = request.prediction(batch, Engines(program).run(batch, request.wanted, engine=engine))
    shown: dict[str, Any] = {name: np.asarray(column) for name, column in found.shown.items()}
    return Tracks([shown[name] for name in values], [shown[name] for name in truths])


def floats(column: Numbers) -> NDArray[np.float64]:
    return np.where(column.known, column.units / 10**column.places, np.nan)
