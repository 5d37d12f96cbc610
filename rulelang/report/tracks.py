"""What is drawn along a record: labels, numbers against their thresholds, and predicates."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.analysis.amounts import Amount, as_amount
from rulelang.data.batch import Batch, Numbers
from rulelang.data.feature_labels import background_class
from rulelang.engines import Engines
from rulelang.engines.predictor import Request
from rulelang.explain.mapped_theory import MappedTheory
from rulelang.program import Quantity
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
    classes, pale = mapped.program.classes, background_class(mapped.program) or 0
    numbers = [n for n in range(len(classes)) if n != pale]
    if len(numbers) > len(COLOURS):
        numbers.sort(key=lambda number: number not in present)
    colours = dict(zip(numbers, cycle(COLOURS)))
    return [colours.get(number, PALE) for number in range(len(classes))]


def curves_of(mapped: MappedTheory, values: Sequence[str]) -> list[NumberTrack]:
    """The named values, then each number that a rule compares with a fixed one."""
    curves = {name: NumberTrack(name, mapped.source_map.values[name], []) for name in values}
    for left, relation, right in comparisons_of(mapped):
        for side, other, way in ((left, right, relation), (right, left, _MIRRORED.get(relation))):
            if side.amount.constant is None and other.amount.constant is not None:
                curve = curves.setdefault(side.title, side)
                threshold = way or relation, float(other.amount.constant)
                if threshold not in curve.limits:
                    curve.limits.append(threshold)
    return list(curves.values())


def comparisons_of(mapped: MappedTheory) -> Iterator[tuple[NumberTrack, str, NumberTrack]]:
    """The rules' comparisons of numbers, but for those in a window, which vary with its index."""
    rules = (rule for each in mapped.scope.rules.values() for rule in each)
    for comparison in (each for rule in rules for each in rule.descendants()):
        if isinstance(comparison, ast.Comparison) and mapped.compares_numbers(comparison):
            left, right = (
                NumberTrack(mapped.text(side), as_amount(mapped.lowered(side)), [])
                for side in (comparison.left, comparison.right)
            )
            yield left, comparison.relation, right


def tracks_of(
    mapped: MappedTheory,
    batch: Batch,
    curves: Sequence[NumberTrack],
    truths: Sequence[str],
    engine: str,
) -> Tracks:
    return track_maker(mapped, curves, truths)(batch, engine)


def track_maker(
    mapped: MappedTheory, curves: Sequence[NumberTrack], truths: Sequence[str]
) -> Callable[[Batch, str], Tracks]:
    """A function of a batch and an engine's name, which compiles once for all batches."""
    bodies: dict[str, Node] = {}
    values = {}
    for number, (_, amount, _) in enumerate(curves):
        top, bottom, known = (f"curve {number} {part}" for part in ("top", "bottom", "known"))
        bodies |= {top: amount.numerator, bottom: amount.denominator or ONE, known: amount.known}
        values[top] = Quantity(top, amount.divisor, bottom if amount.denominator else None, known)
    if not (values or truths):
        return lambda *_: Tracks([], [])
    program = replace(extended(mapped.program, bodies), values=values, anchor=None)
    request, engines = Request(program, [*values, *truths]), Engines(program)

    def make(batch: Batch, engine: str) -> Tracks:
        found = request.prediction(batch, engines.run(batch, request.wanted, engine=engine))
        shown: dict[str, Any] = {name: np.asarray(column) for name, column in found.shown.items()}
        return Tracks([shown[name] for name in values], [shown[name] for name in truths])

    return make


def floats(column: Numbers) -> NDArray[np.float64]:
    return np.where(column.known, column.units / 10**column.places, np.nan)
