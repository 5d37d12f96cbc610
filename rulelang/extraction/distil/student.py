"""A small network that is shaped like rules, trained until it is sparse and hard enough to be them.

    tables     a number for each symbol               table vif = {V: 9, I: 8, ...}.
    windows    a table or signal over some offsets    value vif-left = sum(k in {...}: vif@k).
    cues       a few windows against a threshold      sheet-1 :- 3 * vif-left - pg-near > 7.
    votes      cues and windows, weighted             value for-sheet = 4 * sheet-1 - ... .
    strengths  votes over some offsets                strength sheet = sum(k in {...}: ...).

Each is a row, and each number a link from an earlier row at some offset. Training starts with all
the links and soft thresholds, drops the weakest links a few at a time until each row fits on its
line, and hardens the thresholds to steps. A step's positions are laid out place by place, many
stretches side by side, so that an offset is a shift and a link is one pass along two rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rulelang.extraction.distil.inputs import Signals
from rulelang.extraction.targets import Indices
from rulelang.learning.network.network import softmax
from rulelang.runtime.translator import Floats, Integers, kernel

TABLES, WINDOWS, CUES, VOTES, STRENGTHS = range(5)
INSIDE = 0
"""The row that is 1 inside a record. A link from it is a bias."""

_CORE, _STRETCHES, _ANCHORS = 128, 16, 64
_RATE, _DECAY, _SHARPEST = 0.04, 0.02, 2.0
_LASSO, _BIAS_RATE = 0.02, 3.0
_PRUNING, _HARDENING = (0.2, 0.75), (0.3, 0.7)
"""When each starts and ends, as shares of the training."""


class Shape(NamedTuple):
    """How many rows of each kind to end with, and how many links in each."""

    tables: int
    """For each symbol input."""
    windows: int
    cues: int
    votes: int
    window: tuple[int, int]
    smoothing: tuple[int, int]
    """The offsets between which a strength reads the votes."""
    entries: int = 24
    weights: int = 8
    terms: int = 5
    vote_terms: int = 22
    strength_terms: int = 30


@kernel
def _forward(values: Floats, links: Integers, weights: Floats, first: int, count: int) -> None:
    for k in range(len(links)):
        out, source, weight = values[links[k, 0]], values[links[k, 1]], weights[k]
        shift = first + links[k, 2]
        for t in range(count):
            out[first + t] += weight * source[shift + t]


@kernel
def _backward(
    values: Floats, deltas: Floats, links: Integers, weights: Floats, gradient: Floats,
    first: int, count: int, learning: int,
) -> None:  # fmt: skip
    """Rows before `learning` are given, and need no deltas."""
    for k in range(len(links)):
        change, source, back = deltas[links[k, 0]], values[links[k, 1]], deltas[links[k, 1]]
        shift, weight, total = first + links[k, 2], weights[k], 0.0
        for t in range(count):
            total += change[first + t] * source[shift + t]
        gradient[k] = total
        if links[k, 1] >= learning:
            for t in range(count):
                back[shift + t] += weight * change[first + t]


class Student:
    """`links` are (row, source, offset), in the order of the rows. `layers` are ranges of rows."""

    def __init__(
        self, signals: Signals, shape: Shape, anchored: bool, base: int, random: np.random.Generator
    ) -> None:
        self.signals, self.shape, self._random, self._anchored = signals, shape, random, anchored
        self.layers: list[range] = []
        self._wire(base)
        self._width, core = (_ANCHORS, 1) if anchored else (_STRETCHES, _CORE)
        (low, high), (back, on) = shape.window, shape.smoothing
        self._places = np.arange(low + back, core + high + on)
        wide, narrow = (-low, core + on - back), (-low - back, core)
        spans = [(0, len(self._places)), wide, wide, wide, narrow]
        self._spans = [(first * self._width, count * self._width) for first, count in spans]
        size = self.layers[-1].stop, len(self._places) * self._width
        self.values, self._deltas = np.zeros(size, np.float32), np.zeros(size, np.float32)
        self._moments = np.zeros((2, len(self.weights)), np.float32)
        self._figures = np.zeros((3, len(self.values)))
        self._sharpness, self._hard, self._steps = 1.0, False, 0
        self._index()

    def _wire(self, base: int) -> None:
        """Strengths are relative to the class `base`, whose own reads only its written rules."""
        signals, shape, links = self.signals, self.shape, list[tuple[int, int, int]]()
        self._limits = [0] * signals.count

        def layer(rows: Iterable[Iterable[tuple[int, int]]], limit: int) -> range:
            start = len(self._limits)
            for sources in rows:
                links.extend((len(self._limits), *source) for source in sources)
                self._limits.append(limit)
            self.layers.append(range(start, len(self._limits)))
            return self.layers[-1]

        def here(*groups: Iterable[int]) -> list[tuple[int, int]]:
            return [(row, 0) for group in groups for row in group]

        starts = np.cumsum(
            [1 + len(signals.signals), *(len(a.words) + 1 for a in signals.alphabets)]
        )
        symbols = [here(range(a, b)) for a, b in pairwise(starts)]
        tables = layer((each for each in symbols for _ in range(shape.tables)), shape.entries)
        kinds = dict(enumerate((signal.kind for signal in signals.signals), 1))
        truths = [row for row, kind in kinds.items() if kind in ("truth", "state")]
        numbers = [row for row, kind in kinds.items() if kind == "number"]
        repeats = -(-3 * shape.windows // (2 * max(len(tables) + len(numbers), 1)))
        read = [*tables, *numbers] * min(repeats, 4) + [r for r in kinds if kinds[r] != "state"]
        offsets = range(shape.window[0], shape.window[1] + 1)
        windows = layer(([(row, k) for k in offsets] for row in read), shape.weights)
        steady = [row for row in truths if kinds[row] == "truth"]
        cues = layer(
            [here([INSIDE], steady if shape.votes else truths, windows)] * shape.cues, shape.terms
        )
        votes = layer([here(steady, windows, cues)] * shape.votes, shape.vote_terms)
        offsets = range(shape.smoothing[0], shape.smoothing[1] + 1)
        reads = [(row, k) for row in votes for k in offsets] or here(truths, windows, cues)
        reads += here([INSIDE], sorted(set(truths) - set(steady)) if votes else [])
        written = [here(rows) for rows in signals.verdicts]
        reads = [each for each in reads if [each] not in written]
        layer((own + reads * (k != base) for k, own in enumerate(written)), shape.strength_terms)

        self.links = np.array(links, np.int64)
        rows, sources, offsets_ = self.links.T
        scale = 1 / np.sqrt(np.bincount(rows))[rows]
        scale[rows < tables.stop] = 0.5
        near = (rows >= windows.start) & (rows < windows.stop) & (not self._anchored)
        scale[near] *= 2 / (1 + np.abs(offsets_[near]) / 3)
        scale[rows >= votes.stop] *= 0.2
        self.weights = (self._random.normal(size=len(links)) * scale * (sources != INSIDE)).astype(
            "f"
        )

    def _index(self) -> None:
        self._shifted = self.links * np.array([1, 1, self._width], np.int64)
        ends = np.searchsorted(self.links[:, 0], [layer.stop for layer in self.layers])
        self._parts = [slice(a, b) for a, b in zip([0, *ends], ends, strict=False)]

    def forward(self) -> tuple[Floats, Floats]:
        """On a new sample: each class's strength at each row, and its worth."""
        signals, values, random = self.signals, self.values, self._random
        if self._anchored:
            starts = random.choice(signals.at, self._width)
        else:
            starts = random.integers(1 - _CORE, signals.length, self._width)
        at = (self._places[:, None] + starts).ravel()
        signals.rows(at, values)
        values[signals.count :] = 0
        for kind, layer in enumerate(self.layers):
            part, (first, count) = self._parts[kind], self._spans[kind]
            _forward(values, self._shifted[part], self.weights[part], first, count)
            rows = values[layer.start : layer.stop, first : first + count]
            if kind == CUES:
                self._soft = np.tanh(self._sharpness * rows)
                rows[:] = rows > 0 if self._hard else 0.5 + 0.5 * self._soft
            if kind in (CUES, VOTES):
                rows *= values[INSIDE, first : first + count]
        return rows, signals.worth.take(at[first : first + count], axis=0, mode="clip").T

    def backward(self, scores: Floats, worth: Floats) -> Floats:
        values, deltas, gradient = self.values, self._deltas, np.empty_like(self.weights)
        change = (softmax(scores) * worth.sum(axis=0) - worth) / scores.shape[1]
        deltas[self.signals.count :] = 0
        for kind, layer in reversed(list(enumerate(self.layers))):
            part, (first, count) = self._parts[kind], self._spans[kind]
            rows = deltas[layer.start : layer.stop, first : first + count]
            if kind == STRENGTHS:
                rows[:] = change
            elif kind in (CUES, VOTES):
                rows *= values[INSIDE, first : first + count]
            if kind == CUES:
                rows *= (1 - np.square(self._soft)) * (0.5 * self._sharpness)
            _backward(
                values, deltas, self._shifted[part], self.weights[part], gradient[part],
                first, count, self.signals.count,
            )  # fmt: skip
        return np.asarray(gradient)

    def _step(self, rate: float) -> None:
        gradient, (mean, square) = self.backward(*self.forward()), self._moments
        self._steps += 1
        mean += 0.1 * (gradient - mean)
        square += max(0.01, 1 / self._steps) * (np.square(gradient) - square)
        step = mean / (np.sqrt(square) + 1e-9)
        pull = _DECAY * self.weights + _LASSO * np.sign(self.weights) * (not self._hard)
        self.weights -= rate * np.where(self.links[:, 1] == INSIDE, _BIAS_RATE * step, step + pull)

    def train(self, steps: int, progress: Callable[[float], None]) -> None:
        counts = np.bincount(self.links[:, 0], minlength=len(self._limits))
        windows, every = len(self.layers[WINDOWS]), max(1, steps // 200)
        for step in range(steps):
            share = step / steps
            self._step(_RATE * min(1, (step + 1) / 50, 2 * (1 - share)))
            if step % every:
                continue
            progress(share)
            self._observe()
            hard = float(np.interp(share, _HARDENING, (0, 1)))
            self._sharpness, self._hard = _SHARPEST**hard, hard == 1
            left = float(np.interp(share, _PRUNING, (1, 0))) ** 2
            if left < 1:
                self._thin(np.ceil(self._limits + left * (counts - self._limits)))
                most = self.shape.windows + left * (windows - self.shape.windows)
                while len(self.rows(WINDOWS)) > np.ceil(most):
                    self.drop_weakest(WINDOWS)

    def settle(self, steps: int, above: int = -1) -> None:
        """Train a little more: only the layers `above` a kind, if one is given."""
        for step in range(steps):
            fixed = self.weights[: self._parts[above + 1].start].copy()
            self._step(_RATE / 10 * (1 - step / steps))
            self.weights[: len(fixed)] = fixed
        self._observe()

    def rows(self, kind: int) -> list[int]:
        """The rows of a kind that still have links."""
        return list(np.unique(self.links[self._parts[kind], 0]).tolist())

    def verdicts(self) -> Floats:
        """Which links give the user's own rules their say in a strength. They are never dropped."""
        rows, sources, _ = self.links.T
        written = [row for each in self.signals.verdicts for row in each]
        return np.asarray(np.isin(sources, written) & (rows >= self.layers[STRENGTHS].start))

    def _observe(self) -> None:
        """Keep running figures of each row: its mean, its square, and its deltas' square."""
        first, count = self._spans[STRENGTHS]
        values, deltas = (each[:, first : first + count] for each in (self.values, self._deltas))
        found = [values.mean(axis=1), np.square(values).mean(axis=1), np.square(deltas).sum(axis=1)]
        self._figures += (found - self._figures) * (0.25 if self._figures.any() else 1)

    def spreads(self) -> Floats:
        """The standard deviation of each row."""
        mean, square, _ = self._figures
        return np.asarray(np.sqrt(np.maximum(square - mean**2, 1e-12)))

    def _importance(self) -> Floats:
        """About how much the loss would rise without each link."""
        rows, sources, _ = self.links.T
        return np.asarray(
            np.square(self.weights * self.spreads()[sources]) * self._figures[2, rows]
        )

    def _thin(self, limits: Floats) -> None:
        rows, sources, _ = self.links.T
        kept = (sources == INSIDE) | self.verdicts()
        sizes = np.where(kept, np.inf, self._importance())
        order = np.lexsort((-sizes, rows))
        rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
        self._keep(np.sort(order[rank < limits[rows] + np.bincount(rows, kept)[rows]]))

    def drop_weakest(self, *kinds: int) -> None:
        used = np.bincount(self.links[:, 1], self._importance(), len(self._limits))
        row = min((row for kind in kinds for row in self.rows(kind)), key=used.__getitem__)
        self._keep(np.flatnonzero(self.links[:, 1] != row))

    def shorten(self, rows: list[int]) -> None:
        """Drop the weakest link of each of these rows."""
        limits = np.bincount(self.links[:, 0], self.links[:, 1] != INSIDE, len(self._limits))
        limits[rows] -= 1
        self._thin(np.maximum(limits, 1))

    def _keep(self, kept: Indices) -> None:
        """Keep these links, but for those that then lead from nothing or to nothing."""
        while True:
            rows, sources, _ = self.links[kept].T
            read = np.isin(rows, sources) | (rows >= self.layers[STRENGTHS].start)
            fed = np.isin(sources, rows[sources != INSIDE]) | (sources < self.signals.count)
            if (read & fed).all():
                break
            kept = kept[read & fed]
        # A row's bias takes over what its dropped links gave it on average.
        rows, sources, _ = self.links.T
        lost = self.weights * self._figures[0, sources] / self._figures[0, INSIDE]
        lost[kept] = 0
        self.weights += np.bincount(rows, lost)[rows] * (sources == INSIDE)
        self.links, self.weights = self.links[kept], self.weights[kept]
        self._moments = np.ascontiguousarray(self._moments[:, kept])
        self._index()
