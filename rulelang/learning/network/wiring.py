"""Units and the links between them, as the compiler lays them down.

The compiler's values are `Form`s: sums of links that are not yet a unit. Adding and scaling forms
makes no unit, so a whole window, weights and threshold included, becomes one.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from rulelang.learning.network.units import GIVEN, MAXIMUM, PRODUCT, SIGMOID, STEP, SUM

ZERO_SLOT, ONE_SLOT = 0, 1
ONES = 0
"""The unit that is 1 at every position of a record."""
_HUGE = 1 << 24
"""Such as the number that stands for a missing one in a `min` of a number input, and never wins."""


class Link(NamedTuple):
    """The weight in slot `weight` times a unit `offset` on, or times `outside` past the ends."""

    source: int
    offset: int = 0
    weight: int = ONE_SLOT
    outside: int = ZERO_SLOT


Form = dict[Link, Fraction]
"""A sum of links, each with an exact factor that training does not change."""
BIAS = Link(ONES)


@dataclass
class Unit:
    """`links` are the terms of a SUM, or else the operands. `slot` holds a SIGMOID's slope.

    A `crisp` unit depends on no weight that can change and on no soft threshold.
    """

    kind: int
    links: list[tuple[Link, Fraction]]
    crisp: bool
    slot: int = ONE_SLOT


def constant(value: Fraction | int) -> Form:
    return {BIAS: Fraction(value)} if value else {}


def value_of(form: Form) -> Fraction | None:
    """The form's value, if it never varies."""
    return form.get(BIAS, Fraction(0)) if form.keys() <= {BIAS} else None


def read(unit: int, offset: int = 0, outside: int = ZERO_SLOT) -> Form:
    return {Link(unit, offset, ONE_SLOT, outside if offset else ZERO_SLOT): Fraction(1)}


def total(forms: Iterable[Form]) -> Form:
    result: Form = {}
    for form in forms:
        for link, factor in form.items():
            result[link] = result[link] + factor if link in result else factor
    return {link: factor for link, factor in result.items() if factor}


def scaled(form: Form, factor: Fraction | int) -> Form:
    return {link: each * factor for link, each in form.items()} if factor else {}


def minus(a: Form, b: Form) -> Form:
    return total([a, scaled(b, -1)])


def opposite(form: Form) -> Form:
    return minus(constant(1), form)


class Wiring:
    def __init__(self) -> None:
        self.units = [Unit(GIVEN, [], crisp=True)]
        self.weights = [Fraction(0), Fraction(1)]
        self.trainable = [False, False]
        self._sums: dict[frozenset[tuple[Link, Fraction]], int] = {}
        self._real: dict[int, int] = {}
        self._cycles: list[tuple[list[int], int]] = []

    def weight(self, value: Fraction | int, trainable: bool = True) -> int:
        self.weights.append(Fraction(value))
        self.trainable.append(trainable)
        return len(self.weights) - 1

    def add(self, unit: Unit) -> int:
        self.units.append(unit)
        return len(self.units) - 1

    def is_crisp(self, form: Form) -> bool:
        return all(
            self.units[source].crisp and not (self.trainable[weight] or self.trainable[outside])
            for source, _, weight, outside in form
        )

    def unit(self, form: Form) -> int:
        """The unit that holds the form's value."""
        if len(form) == 1 and form == read(source := next(iter(form)).source):
            return source
        key = frozenset(form.items())
        if key not in self._sums:
            self._sums[key] = self.add(Unit(SUM, list(form.items()), self.is_crisp(form)))
        return self._sums[key]

    def apply(self, kind: int, *operands: Form, slot: int = ONE_SLOT) -> Form:
        links = [(Link(self.unit(operand)), Fraction(1)) for operand in operands]
        crisp = kind != SIGMOID and all(map(self.is_crisp, operands))
        return read(self.add(Unit(kind, links, crisp, slot)))

    def step(self, form: Form) -> Form:
        """1 where the form is above 0."""
        value = value_of(form)
        return self.apply(STEP, form) if value is None else constant(int(value > 0))

    def weighted(self, form: Form, slot: int) -> Form:
        if any(link.weight != ONE_SLOT for link in form):
            form = read(self.unit(form))
        return {link._replace(weight=slot): factor for link, factor in form.items()}

    def times(self, a: Form, b: Form) -> Form:
        for one, other in ((a, b), (b, a)):
            if (value := value_of(one)) is not None:
                return scaled(other, value)
        for one, other in ((a, b), (b, a)):
            if all(link.source == ONES and not link.offset for link in one) and len(one) == 1:
                ((link, factor),) = one.items()
                return scaled(self.weighted(other, link.weight), factor)
        return self.apply(PRODUCT, a, b)

    def select(self, condition: Form, a: Form, b: Form) -> Form:
        if abs(value_of(b) or Fraction(0)) > _HUGE:
            # Any share of such a number would swamp a, and so would adding it and taking it away.
            condition = self.step(minus(condition, constant(Fraction(1, 2))))
            otherwise = read(self.unit(opposite(condition)))
            return total([self.times(condition, a), self.times(otherwise, b)])
        # Two products, since in `b + condition * (a - b)` a huge b would swamp a.
        return total([self.times(condition, a), self.times(opposite(condition), b)])

    def extreme(self, kind: str, forms: Sequence[Form]) -> Form:
        sign = 1 if kind == "max" else -1
        best = scaled(forms[0], sign)
        for form in forms[1:]:
            best = self.apply(MAXIMUM, best, scaled(form, sign))
        return scaled(best, sign)

    def both(self, forms: Sequence[Form]) -> Form:
        """The chance that all the truth values hold. It has no weights, and is exact on 0 and 1."""
        forms = [form for form in forms if value_of(form) != 1]
        if any(value_of(form) == 0 for form in forms):
            return {}
        crisp = [form for form in forms if self.is_crisp(form)]
        if len(crisp) > 1:
            crisp = [self.step(total([*crisp, constant(Fraction(1, 2) - len(crisp))]))]
        result = crisp[0] if crisp else constant(1)
        for form in forms:
            if not self.is_crisp(form):
                result = self.times(result, form)
        return result

    def either(self, forms: Sequence[Form]) -> Form:
        return opposite(self.both(list(map(opposite, forms))))

    def place(self, made: range, real: Mapping[int, int], direction: int) -> None:
        """Note a group's units, and the `real` unit of each stand-in. Its cycle reads those."""
        self._real.update(real)
        cycle = dict.fromkeys(real)
        for unit in made if real else ():
            if any(link.source in cycle for link, _ in self.units[unit].links):
                cycle[unit] = None
        if members := [unit for unit in cycle if unit not in real]:
            self._cycles.append((members, direction))

    def ordered(self) -> tuple[list[Unit], dict[int, int], list[list[int]]]:
        """The units in the order of evaluation, each one's row in that order, and the stages."""
        waiting = {unit for members, _ in self._cycles for unit in members} | self._real.keys()
        # A cycle waits for all that it reads, which may have been made after it.
        ends: dict[int, list[tuple[list[int], int]]] = {}
        for members, direction in self._cycles:
            sources = (link.source for u in members for link, _ in self.units[u].links)
            end = max(members[-1], *(self._real.get(source, source) for source in sources))
            ends.setdefault(end, []).append((members, direction))
        order: list[int] = []
        stages = [[0, 0, 0]]
        for unit in range(len(self.units)):
            if unit not in waiting:
                order.append(unit)
                stages[-1][1] = len(order)
            for members, direction in ends.get(unit, ()):
                stop = len(order) + len(members)
                stages += [[len(order), stop, direction], [stop, stop, 0]]
                order += members
        rows = {unit: row for row, unit in enumerate(order)}
        rows |= {stand_in: rows.get(real, ONES) for stand_in, real in self._real.items()}
        return [self.units[unit] for unit in order], rows, [s for s in stages if s[1] > s[0]]
