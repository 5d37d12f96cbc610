"""Which terms earn their lines, and what their numbers are.

Near its lowest point the loss is a bowl, so what any set of terms would gain follows from their
slopes and curvature. A *survey* finds both for every candidate at once: the curvature from random
slopes, summed over a few thousand stretches of the rows. Terms are then taken one by one, each for
what it adds to those before it, and fitted; and the survey is made again. Last, the same bowl says
which numbers can go, and how round the rest may be, while the others make up for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.extraction.evidence.odds import Odds
from rulelang.extraction.evidence.signals import Signal
from rulelang.extraction.targets import Floats, Indices
from rulelang.learning.quasi_newton import Slope, minimum

_STRETCHES, _COLUMNS = 6_000, 7_000
"""A survey has about so many stretches, and keeps at most so many columns."""
_ENTRIES = 24
"""The most numbers in one term."""
_ROUNDS = (0.4, 0.9, 1.4)
"""The share of the room that is filled after each survey. The surplus is then pruned."""
_PRICE = 1.5e-4
"""The share of the loss without evidence that a line must save."""
_BY_CHANCE = 4
"""About what the best of many idle terms would save, if each row's error were independent."""
_LINES = {"table": (1.0, 1 / 70), "window": (2.3, 1 / 50), "condition": (1.0, 0.0)}
"""The lines that a term takes, and that each character of its numbers adds."""
_STEPS = 12
_CONSTANT = Signal("condition", "", [""], lambda: np.ones((1, 1), np.float32), "{}")


class Owner(NamedTuple):
    """A class or a part. Its evidence is added to the scores in `rows`."""

    name: str
    rows: Indices
    title: str


class EvidenceTerm(NamedTuple):
    """`columns` are those of the signal that have a number. One that `stays` is never pruned."""

    owner: Owner
    signal: Signal
    columns: Indices
    stays: bool = False

    @property
    def lines(self) -> Floats:
        """What each of its numbers adds to the text."""
        keys = self.signal.keys
        return np.array([(len(keys[k]) + 7.5) * _LINES[self.signal.kind][1] for k in self.columns])

    @property
    def opening_lines(self) -> float:
        return _LINES[self.signal.kind][0] if self.signal is not _CONSTANT else 0.3


RoundedTerms = list[tuple[EvidenceTerm, list[Decimal]]]


def _sums(signal: Signal, cells: NDArray[Any], slopes: Floats) -> Floats:
    """For each column, the sum over the rows of its cells times the slopes."""
    if cells.ndim == 1:
        return np.bincount(cells, slopes, len(signal.keys) + 1)[1:]
    return np.asarray(cells @ slopes if cells.shape[1] > 1 else cells[:, 0] * slopes.sum())


class Selection:
    """`offered` has the owners that each signal may be evidence for.

    The `classes` and `parts` each start with a constant, and the `kept` terms are never dropped.
    """

    def __init__(
        self,
        odds: Odds,
        offered: Sequence[tuple[Signal, Sequence[Owner]]],
        classes: Sequence[Owner],
        parts: Sequence[Owner],
        kept: Sequence[tuple[Signal, Owner]],
        stretch: int,
        random: np.random.Generator,
    ) -> None:
        self._odds, self._offered, self._random = odds, offered, random
        self._count = odds.worth.shape[1]
        self._stretch = max(stretch, self._count // _STRETCHES)
        staying = [*((_CONSTANT, owner) for owner in classes), *kept]
        self._terms = [EvidenceTerm(owner, each, np.arange(1), True) for each, owner in staying]
        self._terms += [EvidenceTerm(owner, _CONSTANT, np.arange(1)) for owner in parts]
        self._numbers = np.zeros(len(self._terms))
        totals = odds.worth.sum(axis=1, dtype=np.float64) + 1e-9
        self._least_price = max(_PRICE * float(totals @ np.log(totals.sum() / totals)), 2.0)
        self._price = self._least_price
        self._pull = 1 + 1e-5 * totals.sum()
        self._fit()

    def grow(self, room: float, progress: Callable[[float], None]) -> None:
        """Take terms for somewhat more than so many lines."""
        for done, share in enumerate(_ROUNDS):
            progress(done / len(_ROUNDS))
            if not self._take(share * room):
                break
            self._fit()

    def _cells(self, term: EvidenceTerm) -> NDArray[Any]:
        cells = term.signal.cells()
        return cells if cells.ndim == 1 else cells[term.columns].astype(np.float32)

    def _parts(self, numbers: Floats) -> list[Floats]:
        return np.split(numbers, np.cumsum([len(each.columns) for each in self._terms])[:-1])

    def scores(self, numbers: Floats, cells: Sequence[NDArray[Any]]) -> Floats:
        sums: dict[str, tuple[Owner, Floats]] = {}
        for term, own, read in zip(self._terms, self._parts(numbers), cells, strict=True):
            total = sums.setdefault(term.owner.name, (term.owner, np.zeros(self._count, "f")))[1]
            if read.ndim == 1:
                entries = np.zeros(len(term.signal.keys) + 1, np.float32)
                entries[term.columns + 1] = own
                total += entries.take(read)
            else:
                total += own.astype(np.float32) @ read
        scores = np.zeros((len(self._odds.parts), self._count), np.float32)
        for owner, total in sums.values():
            scores[owner.rows] += total
        return scores

    def _stretch_sums(self, signal: Signal, cells: NDArray[Any], slopes: Floats) -> Floats:
        """As `_sums`, with a row for each stretch."""
        count, length = self._count // self._stretch, self._stretch
        slopes = slopes[: count * length]
        if cells.ndim == 1:
            size = len(signal.keys) + 1
            places = np.arange(count * length) // length * size + cells[: count * length]
            return np.bincount(places, slopes, count * size).reshape(count, size)[:, 1:]
        cells = np.broadcast_to(cells, (len(cells), self._count))[:, : count * length]
        return np.asarray(
            np.einsum("csl,sl->sc", cells.reshape(-1, count, length), slopes.reshape(count, length))
        )

    def _sketch(self, term: EvidenceTerm, cells: NDArray[Any], noise: Floats) -> Floats:
        """Its columns' random slopes in each stretch. `cells` are as `_cells` gives them."""
        signal = term.signal
        if cells.ndim == 1:
            places = np.zeros(len(signal.keys) + 1, np.int16)
            places[term.columns + 1] = np.arange(1, len(term.columns) + 1)
            signal, cells = signal._replace(keys=[""] * len(term.columns)), places.take(cells)
        return self._stretch_sums(signal, cells, noise).astype(np.float32)

    def _pulls(self, term: EvidenceTerm, cells: NDArray[Any]) -> Floats:
        """How hard each of its numbers is drawn to 0: alike for columns of one spread."""
        is_scaled = cells.ndim > 1 and term.signal.kind != "condition"
        spread = np.square(cells[:, ::7]).mean() if is_scaled else 1
        spread = 0.01 if term.signal is _CONSTANT else spread
        return np.full(len(term.columns), self._pull * spread + 1e-9)

    def _fit(self) -> None:
        """Leaves the best numbers, and the curvature there."""
        odds, terms = self._odds, self._terms
        cells = list(map(self._cells, terms))
        pulls = np.concatenate(list(map(self._pulls, terms, cells)))
        owners = {term.owner.name: term.owner for term in terms}

        def by_owner(slopes: Floats) -> list[Floats]:
            sums = {name: slopes[owner.rows].sum(axis=0) for name, owner in owners.items()}
            return [sums[term.owner.name] for term in terms]

        def curvature() -> Floats:
            self._scores = self.scores(self._numbers, cells)
            self._noise = odds.noise(self._scores, self._random)
            self._rows = np.hstack(list(map(self._sketch, terms, cells, by_owner(self._noise))))
            rows = self._rows.astype(np.float64)
            return np.asarray(rows.T @ rows + np.diag(pulls))

        def objective(numbers: Floats) -> Slope:
            loss, slopes = odds.loss(self.scores(numbers, cells))
            sums = [
                _sums(term.signal, read, own)[term.columns if read.ndim == 1 else slice(None)]
                for term, read, own in zip(terms, cells, by_owner(slopes), strict=True)
            ]
            gradient = np.concatenate(sums) + pulls * numbers
            return Slope(loss + pulls @ numbers**2 / 2, gradient, inverse.__matmul__)

        inverse = np.linalg.inv(curvature())
        self._numbers = minimum(objective, self._numbers, _STEPS, self._price / 2)
        self._curvature = curvature()
        self._price = max(self._least_price, _BY_CHANCE * odds.clumping(self._scores))

    def _survey(self) -> tuple[list[EvidenceTerm], Floats, Floats, Floats]:
        """The candidates, and their columns' slopes, pulls and random slopes by stretch."""
        slopes, taken = self._odds.loss(self._scores)[1], {_key(each) for each in self._terms}
        owners = {each.name: each for _, some in self._offered for each in some}
        slope = {name: slopes[each.rows].sum(axis=0) for name, each in owners.items()}
        noise = {name: self._noise[each.rows].sum(axis=0) for name, each in owners.items()}
        bend = {name: np.square(each) for name, each in noise.items()}
        found = []
        for signal, some in (each for each in self._offered if each[1]):
            cells = signal.cells()
            cells = cells.astype(np.intp if cells.ndim == 1 else np.float32, copy=False)
            squares = cells if cells.ndim == 1 else np.square(cells)
            for owner in some:
                if (owner.name, signal.name) not in taken:
                    sums = _sums(signal, cells, slope[owner.name])
                    alone = sums**2 / (_sums(signal, squares, bend[owner.name]) + self._pull)
                    best = np.sort(np.argsort(-alone)[:_ENTRIES])
                    found.append((alone[best].sum(), EvidenceTerm(owner, signal, best), sums[best]))
        # Where there are too many, those that would gain least alone are left out.
        order = np.argsort([-gain for gain, _, _ in found])
        order = order[np.cumsum([len(found[k][2]) for k in order]) <= _COLUMNS]
        terms, pulls, last = [found[k][1] for k in np.sort(order)], [], None
        rows = np.empty((len(self._rows), sum(len(each.columns) for each in terms)), "f", "F")
        for term, own in zip(terms, _spans(terms), strict=True):
            if term.signal is not last:
                last, cells = term.signal, term.signal.cells()
            read = cells if cells.ndim == 1 else cells[term.columns].astype(np.float32, copy=False)
            rows[:, own] = self._sketch(term, read, noise[term.owner.name])
            pulls += list(self._pulls(term, read))
        return (
            terms,
            np.concatenate([[], *(found[k][2] for k in np.sort(order))]),
            np.array(pulls),
            rows,
        )

    def _take(self, room: float) -> bool:
        """Add the best terms until about so many lines are filled. Whether any was worth it."""
        terms, slopes, pulls, rows = self._survey()
        spans = _spans(terms)
        # `known` is the part of each column that the terms taken so far account for.
        known = np.linalg.solve(np.linalg.cholesky(self._curvature), self._rows.T @ rows)
        bowls = {
            k: rows[:, own].T @ rows[:, own] + np.diag(pulls[own]) - known[:, own].T @ known[:, own]
            for k, own in enumerate(spans)
        }
        known, before = known.astype(np.float32), len(self._terms)
        costs = [self._price * each.lines for each in terms]
        inverse = np.linalg.inv(self._curvature)
        needed = self._numbers**2 / np.diag(inverse) / 2
        used = sum(
            term.opening_lines + term.lines[own > self._price * term.lines].sum()
            for term, own in zip(self._terms, self._parts(needed), strict=True)
        )

        def merit(k: int) -> tuple[float, float, int]:
            bowl, slope = bowls[k], slopes[spans[k]]
            inverse = np.linalg.inv(bowl + 1e-4 * np.diag(np.abs(np.diag(bowl)) + pulls[spans[k]]))
            step = inverse @ slope
            each = step**2 / np.diag(inverse) / 2
            gain = step @ slope / 2 - np.minimum(each, costs[k]).sum()
            lines = terms[k].opening_lines + terms[k].lines[each > costs[k]].sum()
            return (gain - self._price * terms[k].opening_lines) / lines**0.5, lines, k

        while used < room and bowls:
            gain, lines, k = max(map(merit, bowls))
            if gain <= 0:
                break
            own, bowl = spans[k], bowls.pop(k)
            root = np.linalg.cholesky(bowl + 1e-4 * np.diag(np.square(rows[:, own]).sum(axis=0)))
            more = np.linalg.solve(root, rows[:, own].T @ rows - known[:, own].T @ known)
            slopes = slopes - more.T @ np.linalg.solve(root, slopes[own])
            known = np.vstack([known, more.astype(np.float32)])
            for j, bowl in bowls.items():
                bowl -= more[:, spans[j]].T @ more[:, spans[j]]
            self._terms.append(terms[k])
            self._numbers = np.append(self._numbers, np.zeros(len(terms[k].columns)))
            used += lines
        return len(self._terms) > before

    @property
    def lines(self) -> float:
        """About how many the terms take."""
        return sum(each.opening_lines + each.lines.sum() for each in self._terms)

    def prune(self, room: float) -> None:
        """Drop what saves least for its length, until so many lines are left and all pay."""
        inverse, numbers, terms = np.linalg.inv(self._curvature), self._numbers, self._terms
        lines, spans = np.concatenate([each.lines for each in terms]), _spans(terms)
        left, used = np.ones(len(numbers), np.bool_), self.lines
        while True:
            choices = []
            for term, span in zip(terms, spans, strict=True):
                if not term.stays and len(own := span.start + np.flatnonzero(left[span])):
                    size = term.opening_lines + lines[own].sum()
                    lost = numbers[own] @ np.linalg.solve(inverse[np.ix_(own, own)], numbers[own])
                    choices.append((lost / 2 / size, size, own))
                    if len(own) > 1:
                        each = numbers[own] ** 2 / inverse[own, own] / 2 / lines[own]
                        choices.append(
                            (each.min(), lines[own[each.argmin()]], own[[each.argmin()]])
                        )
            if not choices:
                break
            saving, size, own = min(choices, key=lambda choice: choice[0])
            if used <= room and saving >= self._price:
                break
            for k in own:
                _pin(numbers, inverse, k, 0)
            left[own], used = False, used - size
        kept = [t._replace(columns=t.columns[left[s]]) for t, s in zip(terms, spans, strict=True)]
        self._terms, self._numbers = [each for each in kept if len(each.columns)], numbers[left]
        self._fit()

    def rounded(self) -> tuple[RoundedTerms, Floats]:
        """Each term's numbers, with only the digits that pay; and the scores that they give."""
        inverse, numbers, found = np.linalg.inv(self._curvature), self._numbers.copy(), []
        for term, span in reversed(list(zip(self._terms, _spans(self._terms), strict=True))):
            # Rounding to a step loses, on average, a 24th of the curvature times its square.
            step = np.sqrt(24 * self._price / 40 / np.diag(self._curvature)[span].mean())
            least = 1 if term.signal.about in ("symbol", "state") else 0
            places = max(int(np.ceil(-np.log10(step))), least)
            places = min(places, 2) if term.signal.kind == "condition" else places
            written = []
            for k in range(span.start, span.stop):
                written.append(Decimal(f"{numbers[k]:.{places}f}") + 0)
                _pin(numbers, inverse, k, float(written[-1]))
            found.append((term, written))
        return found[::-1], self.scores(numbers, list(map(self._cells, self._terms)))


def _key(term: EvidenceTerm) -> tuple[str, str]:
    return term.owner.name, term.signal.name


def _spans(terms: Sequence[EvidenceTerm]) -> list[slice]:
    """Where each term's numbers stand among them all."""
    stops = np.cumsum([len(each.columns) for each in terms], dtype=int).tolist()
    return [slice(stop - len(each.columns), stop) for each, stop in zip(terms, stops, strict=True)]


def _pin(numbers: Floats, inverse: Floats, k: int, value: float) -> None:
    """Fix one number at a value, and move the others to the lowest point that is left."""
    column = inverse[:, k].copy()
    numbers -= column * (numbers[k] - value) / column[k]
    inverse -= np.outer(column, column / column[k])
    numbers[k] = value
