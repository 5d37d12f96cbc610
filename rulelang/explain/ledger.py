"""What a path earns, as a tree of its stretches whose figures add up to its score.

+7.5  helix 4-20                 A phrase's figure is the sum of those below it. An `earn`
├─ 0  cap 4-6                    stands under the phrase in which it is written, wherever
├─ +11  core 7-20                that is beside it on the path.
└─ -3.5  earn(-3.5) after 20
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.engines.paths.lattice import Lattice
from rulelang.engines.paths.tracing import Passing, Route
from rulelang.errors import counted
from rulelang.explain import wording
from rulelang.explain.mapped_theory import MappedGrammar
from rulelang.explain.steps import Proof, Step
from rulelang.source import Span

NEAR = 4
"""How many stretches are listed on each side of the one that is asked about."""


class _Earned(NamedTuple):
    """Each time that the path passes one `earn` so many names deep, in order of `homes`."""

    span: Span
    depth: int
    homes: NDArray[np.intp]
    """The positions, before or after it, that it is counted with."""
    before: NDArray[np.intp]
    amounts: NDArray[np.int64]


class Ledger:
    def __init__(self, grammar: MappedGrammar, lattice: Lattice, route: Route) -> None:
        self._grammar, self._unit = grammar, lattice.unit
        self._places = grammar.tracer.places[route.steps]
        strengths, passings = grammar.tracer.earned(lattice, route)
        self._so_far = np.append(0, np.cumsum(strengths))
        filed: dict[tuple[Span, int], list[Any]] = {}
        for each in passings:
            span, (depth, back) = grammar.decode.spans[each.earning], self._filed(each)
            filed.setdefault((span, depth), []).append((each.before - back, *each[3:]))
        self._earns = []
        for key, pieces in filed.items():
            columns = list(map(np.concatenate, zip(*pieces, strict=True)))
            order = np.argsort(columns[0], kind="stable")
            self._earns.append(_Earned(*key, *(column[order] for column in columns)))
        self._bounds, self._stretch = cache(self._find_bounds), cache(self._make_stretch)

    def _filed(self, passing: Passing) -> tuple[int, bool]:
        """How many names deep an `earn` stands, and whether it goes with the position before it."""
        grammar = self._grammar
        phrase, steps = grammar.phrase_of(passing.earning), grammar.tracer.places
        left, right = (
            grammar.names[steps[state]][:-1] if 0 <= state < len(steps) else ()
            for state in (passing.source, passing.target)
        )
        if (phrase in left) != (phrase in right):
            return (left if phrase in left else right).index(phrase) + 1, phrase in left
        shared = [a for a, _ in takewhile(lambda p: p[0] == p[1], zip(left, right, strict=False))]
        return shared.index(phrase) + 1 if phrase in shared else len(shared), passing.target < 0

    def proof(self, at: int) -> Proof:
        """The whole path, opened at a position."""
        start, stop = 0, len(self._places)
        score = self._total(start, stop, 0)
        says = f"the path scores {wording.number(score)}"
        if self._grammar.decode.is_likeliest:
            says = f"the best path with these labels scores {wording.number(score)}"
        step = Step("path", "record", at + 1, says, value=score)
        return Proof(step, partial(self._inside, start, stop, 0, at))

    def extent(self, at: int, depth: int) -> tuple[int, int]:
        """The stretch round a position that has its first so many names."""
        start, stop = 0, len(self._places)
        for level in range(depth):
            bounds = self._bounds(start, stop, level)
            start, stop = bounds[bounds.searchsorted(at, "right") - 1 :][:2].tolist()
        return start, stop

    def _find_bounds(self, start: int, stop: int, depth: int) -> NDArray[np.intp]:
        numbers: dict[tuple[str, ...], int] = {}
        keys = [numbers.setdefault(each[: depth + 1], len(numbers)) for each in self._grammar.names]
        return start + bounds_of(np.array(keys, np.int16)[self._places[start:stop]])

    def _total(self, start: int, stop: int, depth: int) -> Fraction:
        units = int(self._so_far[stop] - self._so_far[start])
        for each in self._earns:
            if each.depth >= depth:
                units += int(each.amounts[slice(*each.homes.searchsorted([start, stop]))].sum())
        return Fraction(units, self._unit)

    def _inside(self, start: int, stop: int, depth: int, at: int) -> list[Proof]:
        """The stretches that are nearest to a position, the others in sum, and the `earn`s."""
        bounds = self._bounds(start, stop, depth)
        first, last = nearest(bounds, at)
        lines: list[tuple[int, Proof]] = []
        for left, right in zip(bounds[first:last], bounds[first + 1 :], strict=False):
            inner = self.extent(at, len(self._names(at)))[0] if left <= at < right else None
            lines.append((2 * left + 1, self._stretch(int(left), int(right), depth + 1, inner)))
        for low, high in ((0, first), (last, len(bounds) - 1)):
            if low < high:
                left, right = int(bounds[low]), int(bounds[high])
                title = counted(high - low, "more stretch", "more stretches")
                step = self._step("stretches", "", left, right, depth + 1, f"{title},")
                lines.append((2 * left + 1, Proof(step)))
        for each in self._earns:
            low, high = each.homes.searchsorted([start, stop]).tolist()
            if each.depth == depth and low < high:
                order = 2 * (int(each.before[low]) if high - low == 1 else stop)
                lines.append((order, Proof(self._earn(each, low, high))))
        return [proof for _, proof in sorted(lines, key=lambda line: line[0])]

    def _names(self, at: int) -> tuple[str, ...]:
        return self._grammar.names[int(self._places[at])]

    def _make_stretch(self, start: int, stop: int, depth: int, at: int | None) -> Proof:
        """`at` is the start of the part that is asked about, if that lies in this stretch."""
        name, is_part = self._names(start)[depth - 1], len(self._names(start)) == depth
        step = self._step("part" if is_part else "phrase", name, start, stop, depth, name)
        if at is not None:
            step.says += "  <- here" * is_part
            step.details = {**step.details, "here": True}
        if is_part or at is None:
            return Proof(step)
        return Proof(step, partial(self._inside, start, stop, depth, at))

    def _step(self, kind: str, text: str, start: int, stop: int, depth: int, title: str) -> Step:
        total = self._total(start, stop, depth)
        says = f"{wording.signed(total)}  {title} {wording.between(start, stop)}"
        details = {"first": start + 1, "last": stop}
        return Step(kind, text, start + 1, says, value=total, details=details)

    def _earn(self, earned: _Earned, low: int, high: int) -> Step:
        total = Fraction(int(earned.amounts[low:high].sum()), self._unit)
        text, before = " ".join(earned.span.text.split()), int(earned.before[low])
        title = text if text.startswith("earn") else f"the count {{{text}}}"
        follows = before > earned.homes[low] or (title != text and before > 0)
        where = f"after {before}" if follows else f"before {before + 1}"
        says = f"{wording.signed(total)}  {title}"
        says += f" {where}" if high - low == 1 else f", {high - low:,} times"
        details = {"times": high - low}
        return Step("earn", text, before + 1, says, None, total, earned.span, details=details)


def bounds_of(values: NDArray[Any]) -> NDArray[np.intp]:
    """Where each run of equal values starts, and then their number."""
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])


def nearest(bounds: NDArray[np.intp], at: int) -> tuple[int, int]:
    """The first of the runs to list round a position, and the one after the last."""
    here, count = int(bounds.searchsorted(at, "right")) - 1, len(bounds) - 1
    first = max(min(here - NEAR, count - 2 * NEAR - 1), 0)
    last = min(first + 2 * NEAR + 1, count)
    return 0 if first == 1 else first, count if last == count - 1 else last


def listed_runs(codes: NDArray[Any], names: Sequence[str], start: int, at: int) -> str:
    """The runs round a position, as in "coil 1-3, helix 4-9". The codes begin at `start`."""
    bounds = bounds_of(codes)
    first, last = nearest(bounds, at - start)
    runs = [
        f"{names[codes[left]]} {wording.between(start + left, start + right)}"
        for left, right in zip(bounds[first:last], bounds[first + 1 :], strict=False)
    ]
    return ", ".join(["..."] * (first > 0) + runs + ["..."] * (last < len(bounds) - 1))
