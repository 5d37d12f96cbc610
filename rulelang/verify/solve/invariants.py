"""Invariants of a program's state: guessed from sample records, then weakened until proved.

With `on => seen` true everywhere, `late :- on@-1, G` implies `seen`. Plain induction cannot show
it: it finds a stretch, as long as you like, with `on` true, `seen` false and no G until the end.
The samples suggest `on => seen`; that is inductive, and it rules the stretch out.

A guess is a set of values for some *features*, which are the state here and just behind. While the
solver can find a first position that leaves the set, the set grows to take that position in. When
it cannot, the guess holds everywhere. So the samples affect the speed, and never the truth.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from itertools import permutations
from math import floor
from weakref import WeakKeyDictionary

import numpy as np

from rulelang.program import Program
from rulelang.program.limits import RECORD_LENGTH
from rulelang.program.nodes import Pad, Ref
from rulelang.program.reach import state_of
from rulelang.verify.claims import Claim, evaluate_nodes
from rulelang.verify.records import Record, batch_of
from rulelang.verify.solve.formulas import (
    FALSE,
    TRUE,
    Formulas,
    Linear,
    OutOfTime,
    Truth,
    Value,
    negated,
    total,
)
from rulelang.verify.solve.unrolling import Unrolling

Feature = Ref | Pad
Point = tuple[int | Fraction, ...]
"""A value for each feature."""

_MOST_HISTORY = 8
_MOST_COMPARED = 12
"""How many numbers are compared in pairs."""


def features_of(program: Program, holds: str, direction: int, history: int) -> list[Feature]:
    """The claim, and the state as far back as it is read, and `history` positions more."""
    features: list[Feature] = [Ref(holds)]
    for name, reach in state_of(program).items():
        extent = program.definitions[name].body.extent
        depth = min(abs(reach), _MOST_HISTORY) + history
        features += [Ref(name, extent, offset=-direction * back) for back in range(depth)]
    deepest = max(abs(feature.offset) for feature in features)
    return [*features, *(Pad(offset=-direction * back) for back in range(1, deepest + 1))]


def sampled(claim: Claim, features: Sequence[Feature], records: Sequence[Record]) -> set[Point]:
    """The values that the features take together, at any position of these records."""
    found = evaluate_nodes(claim.program, batch_of(records, claim.program.inputs), features)
    return set(zip(*(map(int, column.tolist()) for column in found), strict=True))


class Guess(ABC):
    """A set of points, which is to be grown until every position of every record is in it."""

    features: Sequence[Feature]

    @abstractmethod
    def admit(self, point: Point) -> None:
        """Grow to take in a point."""

    @abstractmethod
    def _holds(self, formulas: Formulas, values: Sequence[Value]) -> Truth: ...

    def values(self, unrolling: Unrolling, at: int) -> list[Value]:
        return [
            unrolling.read(each, at)
            if isinstance(each, Ref)
            else negated(unrolling.inside(at + each.offset))
            for each in self.features
        ]

    def holds(self, unrolling: Unrolling, at: int) -> Truth:
        """That the position fits the guess, or is past the ends."""
        if (outside := negated(unrolling.inside(at))) == TRUE:
            return TRUE
        unrolling.formulas.check_time()
        fits = self._holds(unrolling.formulas, self.values(unrolling, at))
        return unrolling.formulas.any([outside, fits])

    def settle(self, unrolling: Unrolling, earlier: Sequence[int]) -> None:
        """Grow until position 0 must fit if the earlier ones do."""
        formulas, values = unrolling.formulas, self.values(unrolling, 0)
        while formulas.solve(
            negated(self.holds(unrolling, 0)), *(self.holds(unrolling, at) for at in earlier)
        ):
            self.admit(tuple(map(formulas.value, values)))


class States(Guess):
    """The very combinations of truth values that occur: exact, where they are few."""

    _MOST = 1024

    def __init__(self, features: Sequence[Feature], points: Collection[Point]) -> None:
        kept = [index for index, feature in enumerate(features) if feature.extent.truth]
        self.features = [features[index] for index in kept]
        self._points = sorted({tuple(point[index] for index in kept) for point in points})
        self._made = WeakKeyDictionary[Formulas, dict[tuple[Truth, ...], tuple[int, Truth]]]()
        """By solver and position: how many of the points are written out, and as what."""

    def admit(self, point: Point) -> None:
        if len(self._points) >= self._MOST:
            raise OutOfTime
        self._points.append(point)

    def _holds(self, formulas: Formulas, values: Sequence[Value]) -> Truth:
        made, truths = self._made.setdefault(formulas, {}), tuple(map(str, values))
        done, known = made.get(truths, (0, FALSE))
        added = [
            formulas.all(t if bit else negated(t) for t, bit in zip(truths, point, strict=True))
            for point in self._points[done:]
        ]
        made[truths] = len(self._points), formulas.any([known, *added])
        return made[truths][1]


class Bounds(Guess):
    """The least value of each term: everywhere, and where each truth is true, and is false.

    A term is a feature, its negative, the difference of two numbers, or how far a running sum is
    from the least or most that a count allows it. So this holds constants, equalities and
    implications between truths, and bounds and orders between numbers.
    """

    _PATIENCE = 3
    """How many values a bound may take before only its sign is kept."""

    def __init__(self, features: Sequence[Feature], points: Collection[Point]) -> None:
        self.features = features
        indices = range(len(features))
        truths = [index for index in indices if features[index].extent.truth]
        numbers = [index for index in indices if index not in truths][:_MOST_COMPARED]
        self._guards = [None, *((index, bit) for index in truths for bit in (1, 0))]
        self._terms = [{index: sign} for index in indices for sign in (1, -1)]
        for a, b in permutations(numbers, 2):
            places = features[a].extent.scale - features[b].extent.scale
            self._terms.append({a: 10 ** max(-places, 0), b: -(10 ** max(places, 0))})
            if features[b].extent[:3] == (0, RECORD_LENGTH, 0):
                low, high = (end // RECORD_LENGTH for end in features[a].extent[:2])
                self._terms += [{a: 1, b: -low}] * bool(low) + [{a: -1, b: high}] * (high > 1)
        self._least: dict[int, dict[int, int]] = {}
        """By guard and term. A guard that is not here has never held."""
        self._loosened: dict[tuple[int, int], int] = {}
        self._take(list(points))

    def admit(self, point: Point) -> None:
        self._take([point])

    def _take(self, points: Sequence[Point]) -> None:
        table = np.array(points, object).reshape(len(points), len(self.features))
        terms = np.array([sum(table[:, i] * w for i, w in term.items()) for term in self._terms])
        for number, guard in enumerate(self._guards):
            chosen = terms if guard is None else terms[:, table[:, guard[0]] == guard[1]]
            if not chosen.size:
                continue
            lowest = list(map(floor, chosen.min(axis=1).tolist()))
            least = self._least.setdefault(number, {t: low + 1 for t, low in enumerate(lowest)})
            for term in [term for term, bound in least.items() if lowest[term] < bound]:
                times = self._loosened[number, term] = self._loosened.get((number, term), 0) + 1
                least[term] = lowest[term] if times <= self._PATIENCE else min(lowest[term], 1)
                if times > self._PATIENCE and lowest[term] < 0:
                    del least[term]

    def _holds(self, formulas: Formulas, values: Sequence[Value]) -> Truth:
        made: dict[tuple[int, int], Truth] = {}

        def bounded(least: dict[int, int], known: dict[int, int]) -> Iterator[Truth]:
            for key in least.items():
                if key[1] != known.get(key[0]):
                    if key not in made:
                        term = total((w, values[i]) for i, w in self._terms[key[0]].items())
                        made[key] = formulas.compare(term, ">=", Linear(key[1]))
                    yield made[key]

        parts = []
        for number, guard in enumerate(self._guards):
            idle = FALSE
            if guard:
                idle = formulas.compare(values[guard[0]], "!=", Linear(guard[1]))
            if number in self._least:
                bounds = bounded(self._least[number], self._least[0] if guard else {})
                idle = formulas.any([idle, formulas.all(bounds)])
            parts.append(idle)
        return formulas.all(parts)


class Signs(Bounds):
    """Only the bounds at 0 and 1. They settle in few steps, and are mostly all that is needed."""

    _PATIENCE = 0
