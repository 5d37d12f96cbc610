"""Formulas for z3, written as SMT-LIB text, which costs far less than its Python objects.

A truth is the name of a Boolean, or its negation. Each is folded and named once, so that the parts
that two theories share are one term. A number is a `Linear` sum, and stays out of the solver until
it is compared. A symbol is a choice among truths, of which a table entry and a set are both sums,
so that linear programming alone settles most claims about windows, however wide.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from math import gcd
from typing import Any, NamedTuple

from rulelang.errors import RulelangError

Truth = str
TRUE, FALSE = "true", "false"

_PREFIXES = {"Bool": "b", "Int": "n", "Real": "nr"}
_SPREAD = 64
"""A product with a sum of up to this many truths is split into cases, which keeps it linear."""


class OutOfTime(Exception):
    """The solver gave no answer."""


class Linear(NamedTuple):
    """`constant`, plus each term times its weight.

    A term is a truth, an integer `n...`, or a real number `nr...`.
    """

    constant: int
    terms: Mapping[str, int] = {}

    @property
    def is_boolean(self) -> bool:
        return not any(term[0] == "n" for term in self.terms)

    @property
    def sort(self) -> str:
        return "Real" if any(term[:2] == "nr" for term in self.terms) else "Int"


Value = Truth | Linear


def total(parts: Iterable[tuple[int, Value]]) -> Linear:
    """The sum of the values, each times its factor. A truth counts 1 or 0."""
    constant, terms = 0, dict[str, int]()
    for factor, value in parts:
        part = as_number(value)
        constant += factor * part.constant
        for term, weight in part.terms.items():
            terms[term] = terms.get(term, 0) + factor * weight
    return Linear(constant, {term: weight for term, weight in terms.items() if weight})


def minus(a: Value, b: Value) -> Linear:
    return total([(1, a), (-1, b)])


def negated(truth: Truth) -> Truth:
    if truth in (TRUE, FALSE):
        return FALSE if truth == TRUE else TRUE
    return truth[5:-1] if truth[0] == "(" else f"(not {truth})"


def as_number(value: Value) -> Linear:
    """A truth as 1 or 0."""
    if isinstance(value, Linear):
        return value
    if value in (TRUE, FALSE):
        return Linear(int(value == TRUE))
    return Linear(1, {negated(value): -1}) if value[0] == "(" else Linear(0, {value: 1})


def solver_module() -> Any:
    try:
        import z3
    except ImportError:
        message = "proofs need the z3 solver: install it with `pip install 'rulelang[prove]'`"
        raise RulelangError(message) from None
    return z3


def _sort(*numbers: Linear) -> str:
    return "Real" if any(number.sort == "Real" for number in numbers) else "Int"


def _integer(number: int) -> str:
    return str(number) if number >= 0 else f"(- {-number})"


class Formulas:
    """One incremental solver, and the terms that it knows. It gives up at `deadline`."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self._z3 = solver_module()
        self._context = self._z3.Context()
        self._solver = self._z3.SimpleSolver(self._context)
        self._solver.set(relevancy=0, ctrl_c=False)
        self._model: Any = None
        self._unsent: list[str] = []
        self._names: dict[str, str] = {}
        self._count = 0
        self._integers: dict[Truth, str] = {}
        self._choices: dict[Truth, Sequence[Truth]] = {}
        """For each option of a choice, all the options."""
        self._excluded: dict[Truth, Sequence[Truth]] = {}
        """The truths which say that none of some options of one choice is taken."""

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def _fresh(self, sort: str) -> str:
        self._count += 1
        name = f"{_PREFIXES[sort]}{self._count}"
        self._unsent.append(f"(declare-const {name} {sort})")
        return name

    def _named(self, text: str, sort: str = "Bool") -> str:
        if text not in self._names:
            self._names[text] = name = self._fresh(sort)
            self._unsent.append(f"(assert (= {name} {text}))")
        return self._names[text]

    def truth(self) -> Truth:
        return self._fresh("Bool")

    def number(self, is_whole: bool) -> Linear:
        return Linear(0, {self._fresh("Int" if is_whole else "Real"): 1})

    def is_whole(self, number: Linear) -> Truth:
        return self._named(f"(is_int {self._text(number)})") if number.sort == "Real" else TRUE

    def choice(self, count: int, possible: Truth) -> list[Truth]:
        """Truths of which exactly one holds where `possible` does, and else none."""
        if count == 1 or possible == FALSE:
            return [possible] * count
        options = [self.truth() for _ in range(count)]
        self._unsent.append(f"(assert ((_ at-most 1) {' '.join(options)}))")
        self._unsent.append(f"(assert (= {possible} (or {' '.join(options)})))")
        self._choices.update(dict.fromkeys(options, options))
        return options

    def require(self, *options: Truth) -> None:
        """From now on, at least one of these holds."""
        if TRUE not in options:
            self._unsent.append(f"(assert (or false {' '.join(options)}))")

    def all(self, truths: Iterable[Truth]) -> Truth:
        left = set(truths) - {TRUE}
        if FALSE in left or any(negated(truth) in left for truth in left):
            return FALSE
        if len(left) < 2:
            return left.pop() if left else TRUE
        name, opposites = self._named(f"(and {' '.join(sorted(left))})"), sorted(map(negated, left))
        if set(self._choices.get(opposites[0], ())).issuperset(opposites):
            self._excluded[name] = opposites
        return name

    def any(self, truths: Iterable[Truth]) -> Truth:
        return negated(self.all(map(negated, truths)))

    def either(self, condition: Truth, yes: Truth, no: Truth) -> Truth:
        return self.any([self.all([condition, yes]), self.all([negated(condition), no])])

    def select(self, condition: Truth, yes: Linear, no: Linear) -> Linear:
        if condition in (TRUE, FALSE) or yes == no:
            return no if condition == FALSE else yes
        gain = minus(yes, no)
        if gain.is_boolean and len(gain.terms) < 2:
            parts = [(w, self.all([condition, term])) for term, w in gain.terms.items()]
            return total([(1, no), (gain.constant, condition), *parts])
        text = f"(ite {condition} {self._text(yes)} {self._text(no)})"
        return Linear(0, {self._named(text, _sort(yes, no)): 1})

    def product(self, a: Linear, b: Linear) -> Linear:
        a, b = sorted((a, b), key=lambda side: (not side.is_boolean, len(side.terms)))
        if not a.terms:
            return total([(a.constant, b)])
        if not a.is_boolean or len(a.terms) > _SPREAD:
            factors = sorted(self._named(self._text(side), side.sort) for side in (a, b))
            return Linear(0, {self._named(f"(* {' '.join(factors)})", _sort(a, b)): 1})
        if len(b.terms) > 1:
            b = Linear(0, {self._named(self._text(b), b.sort): 1})
        parts = [(weight, self.select(term, b, Linear(0))) for term, weight in a.terms.items()]
        return total([(a.constant, b), *parts])

    def greatest(self, numbers: Sequence[Linear]) -> Linear:
        if len(numbers) == 1 or not any(number.terms for number in numbers):
            return max(numbers, key=lambda number: number.constant)
        texts = sorted(set(map(self._text, numbers)))
        if (key := f"max {texts}") not in self._names:
            self._names[key] = name = self._fresh(_sort(*numbers))
            self._unsent += [f"(assert (>= {name} {text}))" for text in texts]
            self.require(*(f"(<= {name} {text})" for text in texts))
        return Linear(0, {self._names[key]: 1})

    def compare(self, a: Value, relation: str, b: Value) -> Truth:
        if relation in ("=", "!="):
            equal = self.all([self.compare(a, ">=", b), self.compare(b, ">=", a)])
            return equal if relation == "=" else negated(equal)
        holds = self._not_negative(minus(a, b) if relation in (">=", "<") else minus(b, a))
        return holds if "=" in relation else negated(holds)

    def as_truth(self, value: Value) -> Truth:
        """That a number is not 0."""
        return self.compare(value, "!=", Linear(0)) if isinstance(value, Linear) else value

    def _not_negative(self, number: Linear) -> Truth:
        if not number.terms:
            return TRUE if number.constant >= 0 else FALSE
        if number.sort == "Real":
            return self._named(f"(>= {self._text(number)} 0)")
        if number.terms[min(number.terms)] < 0:
            return negated(self._not_negative(total([(-1, number), (-1, Linear(1))])))
        unit = gcd(*number.terms.values())
        needed = -(number.constant // unit)
        terms = {term: weight // unit for term, weight in number.terms.items()}
        if number.is_boolean:
            sizes = [abs(weight) for weight in terms.values()]
            gain = needed - sum(weight for weight in terms.values() if weight < 0)
            truths = [term if weight > 0 else negated(term) for term, weight in terms.items()]
            if not 0 < gain <= sum(sizes):
                return TRUE if gain <= 0 else FALSE
            if gain == sum(sizes) or gain <= min(sizes):
                return self.all(truths) if gain == sum(sizes) else self.any(truths)
        return self._named(f"(>= {self._text(Linear(0, terms))} {_integer(needed)})")

    def _text(self, number: Linear) -> str:
        constant, terms = number
        parts = [f"(* {_integer(terms[term])} {self._as_integer(term)})" for term in sorted(terms)]
        return f"(+ {_integer(constant)} {' '.join(parts)})" if parts else _integer(constant)

    def _as_integer(self, term: str) -> str:
        """A truth as 0 or 1. Bounds and choices are stated as sums, for the solver to add up."""
        if term[0] == "n" or term in self._integers:
            return self._integers.get(term, term)
        options = self._choices.get(term, [term])
        for option in options:
            self._integers[option] = name = self._fresh("Int")
            self._unsent.append(f"(assert (and (<= 0 {name} 1) (= {option} (>= {name} 1))))")
        if len(options) > 1:
            self.require(f"(<= {self._text(Linear(0, dict.fromkeys(options, 1)))} 1)")
        elif excluded := self._excluded.get(term):
            self.require(f"(= {self._text(Linear(0, dict.fromkeys([term, *excluded], 1)))} 1)")
        return self._integers[term]

    def solve(self, *assumed: Truth) -> bool:
        """Whether all that is required can hold together with these truths."""
        if FALSE in assumed:
            return False
        self.check_time()
        z3 = self._z3
        self._solver.from_string("".join(self._unsent))
        self._unsent.clear()
        self._solver.set(timeout=int(min(max(self.deadline - time.monotonic(), 0), 1e6) * 1e3) + 1)
        terms = [self._term(truth) for truth in assumed if truth != TRUE]
        # z3 would take Ctrl-C for itself and just answer "unknown", so this thread waits for it.
        with ThreadPoolExecutor(1) as pool:
            try:
                answer = pool.submit(self._solver.check, *terms).result()
            except BaseException:
                self._context.interrupt()
                raise
        if answer == z3.unknown:
            raise OutOfTime
        self._model = self._solver.model() if answer == z3.sat else None
        return self._model is not None

    def _term(self, name: str) -> Any:
        if name[0] == "(":
            return self._z3.Not(self._term(negated(name)))
        z3 = self._z3
        kind = z3.Real if name[:2] == "nr" else z3.Int if name[0] == "n" else z3.Bool
        return kind(name, self._context)

    def value(self, value: Value) -> Fraction:
        """Its value in the last solution. It must have been made before that was found."""
        constant, terms = as_number(value)
        result = Fraction(constant)
        for term, weight in terms.items():
            found = self._model.eval(self._term(term), model_completion=True)
            if term[:2] == "nr":
                found = found.approx() if self._z3.is_algebraic_value(found) else found
                result += weight * found.as_fraction()
            else:
                result += weight * (found.as_long() if term[0] == "n" else self._z3.is_true(found))
        return result
