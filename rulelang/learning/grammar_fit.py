"""Fitting a grammar's own numbers to labels, by the likelihood of the whole labelling.

Each number is pulled toward its written value, as if that were the outcome of some earlier records.
So with few labels the written numbers prevail, and with many the labels do. How hard to pull, and
how to decode, are settled on records that are held out; the last fit is to all of them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch
from rulelang.errors import DataError
from rulelang.learning.network.ensemble import tuning_splits, vocabularies
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import GradientPass, Network, Pass
from rulelang.learning.network.settings import Design, Schedule
from rulelang.learning.network.training import decodings, prepare
from rulelang.learning.quasi_newton import Slope, minimum
from rulelang.program import Program
from rulelang.program.nodes import Const
from rulelang.results.scoring.measures import Measure, measure_for
from rulelang.runtime.threads import one_blas_thread, thread_count
from rulelang.runtime.translator import Floats, Integers

_PIECE, _LONGEST_PIECE = 4096, 16_384
"""Long records are cut into pieces, which are longer where there are more than enough groups."""
_PULLS = (30, 8, 2, 0.5, 0.1)
"""About how many records the written numbers count for. They are tried in this order."""
_STEPS = 60
_GROUPS, _SAMPLED = 600, 200
"""A pass works out the gradient of about this many groups of pieces; the scales, of that many."""
_DENSE = 2500
"""Up to this many numbers, the curvature is guessed for each pair of them."""
_ENOUGH_TO_JUDGE, _MANY = 40_000, 400_000
"""In labels. With many, the pull hardly matters, and a sample of them gives the fit its start."""
_PLENTY = 1_500_000
"""In positions: the most for a fit that is only to be judged, and to start the last one from."""
_SHARPNESS = (1, 3, 10)
_CHOOSING = 0.8
"""The share of the work that goes into choosing the pull."""
_RIDGE = 0.5
"""Added to the guessed curvature, which comes from fewer groups than there are numbers."""


class GrammarFit(NamedTuple):
    numbers: dict[Const, float]
    tolerances: dict[Const, float]
    """By how much each may be rounded."""
    is_likeliest: bool
    held_out: int
    """How many labels were held out, of one fit or another, to measure the figures."""
    written_figure: float
    figures: tuple[float, float]
    """By the best path, and by the likeliest labels."""


def fit_grammar(
    program: Program,
    batch: Batch,
    labels: NDArray[np.int16],
    *,
    maximise: str | None = None,
    seed: int = 0,
    steps: int | None = None,
    pull: float | None = None,
    threads: int | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> GrammarFit:
    """`labels` has a class number for each position, or -1, and some path must give them.

    If the fitted numbers do worse than the written ones by the measure, the written ones stay.
    """
    assert program.grammar
    measure = measure_for(program, maximise)
    say, random = progress or (lambda done, remark: None), np.random.default_rng(seed)
    with one_blas_thread, ThreadPoolExecutor(thread_count(threads)) as pool:
        fitter = _Fitter(program, batch, labels, random, steps or _STEPS, pool)
        splits = _splits(fitter.examples, batch, random)
        splits = [(fitter.sampled(training, _PLENTY), out) for training, out in splits]
        chosen, points = _chosen_pull(fitter, splits, pull, say)
        say(_CHOOSING, "fitting the numbers to all the records")
        point = fitter.fit(fitter.pieces, chosen, points[0] if splits else None)

        held_out = [out for _, out in splits] or [fitter.pieces]
        written = fitter.figures([fitter.written] * len(held_out), held_out, measure)
        best, likeliest = fitter.figures(points or [point], held_out, measure)
        was_likeliest = program.grammar.is_likeliest
        # A fit to a sample says too little of the fit to all for that to be thrown away.
        is_sampled = fitter.examples.sizes[fitter.pieces].sum() > 2 * _PLENTY
        if max(best, likeliest) < written[was_likeliest] and not is_sampled:
            point, (best, likeliest) = fitter.written, written
        is_kept = best == likeliest or program.has_labelled_features
        is_likeliest = was_likeliest if is_kept else likeliest > best
        return GrammarFit(
            dict(zip(fitter.numbers, point.tolist(), strict=True)),
            dict(zip(fitter.numbers, fitter.tolerances.tolist(), strict=True)),
            is_likeliest,
            int(sum(fitter.examples.labelled()[out].sum() for _, out in splits)),
            written[was_likeliest],
            (best, likeliest),
        )


def numbers_without(
    program: Program,
    batch: Batch,
    labels: NDArray[np.int16],
    held_out: Sequence[Integers],
    *,
    seed: int,
    pull: float | None,
    threads: int | None,
    progress: Callable[[float, str], None],
) -> list[dict[Const, float]]:
    """For each set of rows, the numbers fitted to all the others, so that it can judge them."""
    random = np.random.default_rng(seed)
    with one_blas_thread, ThreadPoolExecutor(thread_count(threads)) as pool:
        fitter = _Fitter(program, batch, labels, random, _STEPS, pool)
        splits = [
            (np.setdiff1d(fitter.pieces, out), np.intersect1d(fitter.pieces, out))
            for out in map(fitter.examples.owners_of, held_out)
        ]
        splits = [(kept if len(kept) else out, out) for kept, out in splits]
        sizes = np.cumsum([fitter.examples.sizes[out].sum() for _, out in splits])
        judging = splits[: np.searchsorted(sizes, _ENOUGH_TO_JUDGE) + 1]
        chosen, fits = _chosen_pull(fitter, judging, pull, progress)
        for training, _ in splits[len(fits) :]:
            progress(_CHOOSING, "fitting the numbers")
            fits.append(fitter.fit(training, chosen, fits[0]))
    return [dict(zip(fitter.numbers, each.tolist(), strict=True)) for each in fits]


def _chosen_pull(
    fitter: _Fitter,
    splits: Sequence[tuple[Integers, Integers]],
    pull: float | None,
    say: Callable[[float, str], None],
) -> tuple[float, list[Floats]]:
    """The pull under which the held-out labels are likeliest, and each split's fit with it."""
    points, lowest = [fitter.written] * len(splits), np.inf
    chosen = _PULLS[2] if pull is None else pull
    is_open = pull is None and splits and fitter.examples.labelled().sum() < _MANY
    pulls = _PULLS if is_open else [chosen]
    for number, tried in enumerate(pulls):
        fits: list[Floats] = []
        for (training, _), point in zip(splits, points, strict=True):
            say(_CHOOSING * (number + len(fits) / len(splits)) / len(pulls), "fitting the numbers")
            fits.append(fitter.fit(training, tried, point if number else None))
        loss = sum(fitter.loss(f, out) for f, (_, out) in zip(fits, splits, strict=True))
        if loss > lowest:
            break
        points, lowest, chosen = fits, loss, tried
    return chosen, points


def _splits(
    examples: Examples, batch: Batch, random: np.random.Generator
) -> list[tuple[Integers, Integers]]:
    """Enough (training, held out) pieces to judge by, or none if there is only one piece."""
    count = int(examples.labelled().sum())
    folds = 5 if count < _MANY else 10
    schedule = Schedule(
        tuning_folds=folds, members=min(folds, -(-_ENOUGH_TO_JUDGE * folds // count))
    )
    try:
        splits = tuning_splits(examples, batch, schedule, random)
    except DataError:
        return []
    return list({out.tobytes(): (training, out) for training, out in splits}.values())


class _Fitter:
    """A *point* has a value for each of `numbers`."""

    def __init__(
        self,
        program: Program,
        batch: Batch,
        labels: NDArray[np.int16],
        random: np.random.Generator,
        steps: int,
        pool: ThreadPoolExecutor,
    ) -> None:
        design = Design(gates="logic", places=3, steepness=3)
        self._network = network = Network(program, design, vocabularies(program, batch), np.float64)
        length = max(min(_PIECE, int(batch.lengths.sum()) // 20), 50)
        length = length if len(batch) < 20 else _PIECE
        length = max(length, min(batch.positions // _GROUPS, _LONGEST_PIECE))
        self.examples = Examples(network, batch, labels, length)
        self.pieces = np.flatnonzero(self.examples.labelled())
        self._random, self._steps, self._pool = random, steps, pool
        with np.errstate(all="ignore"):
            self._start = prepare(network, self.examples)
        slots = network.circuit.slots
        self.numbers = [const for const in program.weights if const in slots]
        self._slots = np.array([slots[const] for const in self.numbers], np.int64)
        self.written = self._start.weights[self._slots]

    def _weights(self, point: Floats) -> Floats:
        weights = np.zeros(self._network.size)
        rules = self._network.views(weights)["rules"]
        rules[:], rules[self._slots] = self._start.weights, point
        return weights

    def _slopes(self, point: Floats, pieces: Integers, sharpness: float) -> tuple[float, Floats]:
        """The loss, and a row with its gradient for each group of the pieces."""
        examples, weights = self.examples, self._weights(point)
        groups = examples.batches(pieces, max(examples.sizes[pieces].sum() // _GROUPS, 200))

        def share(first: int) -> list[Floats]:
            run, rows = GradientPass(self._network, weights, sharpness), []
            for group in groups[first : first + 16]:
                batch = examples.take(group)
                with np.errstate(all="ignore"):
                    found = run.network.path_loss(
                        batch, run.forward(batch), run.fixed, examples.labels_of(batch)
                    )
                    run.backward(found.scores, found.fixed)
                rows.append(np.append(run.gradients["rules"][self._slots], found.loss))
                run.gradient.fill(0)
            return rows

        rows = np.vstack(
            [row for each in self._pool.map(share, range(0, len(groups), 16)) for row in each]
        )
        return float(rows[:, -1].sum()), rows[:, :-1]

    def loss(self, point: Floats, pieces: Integers) -> float:
        return self._slopes(point, pieces, np.inf)[0]

    @cached_property
    def _sample(self) -> Integers:
        return self.sampled(self._random.permutation(self.pieces)[:_SAMPLED], _SAMPLED * _PIECE)

    def _by_table(self, figures: Floats, join: Callable[[Floats], float]) -> Floats:
        """A table's entries are alike, so each gets one figure for them all."""
        figures = figures.copy()
        for slots in self._network.circuit.tables.values():
            entries = np.isin(self._slots, slots)
            figures[entries] = join(figures[entries]) if entries.any() else 0
        return figures

    @cached_property
    def _local(self) -> Floats:
        """The mean square of each number's effect on what one position earns."""
        run, squares, positions = GradientPass(self._network, self._weights(self.written)), 0.0, 0
        for piece in np.resize(self._sample, _SAMPLED):
            batch = self.examples.take(np.array([piece]))
            signs = self._random.choice([-1.0, 1.0], run.forward(batch).shape)
            run.backward(signs, self._random.choice([-1, 1], len(run.fixed)) * batch.positions**0.5)
            squares, positions = (
                squares + run.gradients["rules"][self._slots] ** 2,
                positions + batch.positions,
            )
            run.gradient.fill(0)
        found = self._by_table(np.asarray(squares) / positions, np.sum)
        return np.where(found > 0, found, self._start.steps[self._slots] ** -2.0)

    @cached_property
    def _whole(self) -> Floats:
        """The variance, from record to record, of each number's effect on the loss."""
        rows = self._slopes(self.written, self._sample, 1)[1]
        return self._by_table(rows.var(axis=0) * len(rows) / len(self._sample), np.mean)

    @property
    def tolerances(self) -> Floats:
        return np.minimum(0.03 / np.sqrt(self._local), 0.1 / np.sqrt(self._whole + 1e-30))

    def sampled(self, pieces: Integers, positions: int) -> Integers:
        """A random choice of the pieces with about so many positions, or else all."""
        count = max(1, int(len(pieces) * positions / self.examples.sizes[pieces].sum()))
        return self._random.permutation(pieces)[:count] if count < len(pieces) else pieces

    def fit(self, pieces: Integers, pull: float, near: Floats | None) -> Floats:
        """`near` is the outcome of a like fit, if there has been one."""
        point = self.written if near is None else near
        stages: list[tuple[Integers, float]] = [(pieces, np.inf)]
        share = _MANY / 2 / self.examples.sizes[pieces].sum()
        sample = self._random.permutation(pieces)[: max(1, int(len(pieces) * share))]
        if near is None and share < 0.5:
            stages.insert(0, (sample, np.inf))
        if len(self._network.circuit.comparisons):  # A threshold has a slope only while it is soft.
            stages[:0] = [(sample, sharpness) for sharpness in _SHARPNESS]
        for chosen, sharpness in stages if self.numbers else ():
            gain = 0.5 + 1e-5 * self.examples.sizes[chosen].sum()
            point = minimum(self._objective(chosen, pull, sharpness), point, self._steps, gain)
        return point

    def _objective(
        self, pieces: Integers, pull: float, sharpness: float
    ) -> Callable[[Floats], Slope]:
        stiffness = (pull + 1e-3) * (self._local + self._whole)
        # A hard threshold has no slope, so only the pull would move it.
        is_free = ~np.isin(self._slots, self._thresholds) | (sharpness < np.inf)

        def objective(point: Floats) -> Slope:
            loss, rows = self._slopes(point, pieces, sharpness)
            away = (point - self.written) * is_free
            rows *= is_free
            solve = _solver(rows - rows.mean(axis=0), stiffness)
            return Slope(loss + stiffness @ away**2 / 2, rows.sum(axis=0) + stiffness * away, solve)

        return objective

    @cached_property
    def _thresholds(self) -> Integers:
        """The slots of the numbers that a comparison reads."""
        circuit = self._network.circuit
        return circuit.slots_under(circuit.comparisons)

    def figures(
        self, points: list[Floats], pieces: list[Integers], measure: Measure
    ) -> list[float]:
        """By the best path and by the likeliest labels, of each point on its own pieces."""
        found = [
            decodings(Pass(self._network, self._weights(point), np.inf), self.examples, own)
            for point, own in zip(points, pieces, strict=True)
        ]
        return list(
            map(self.examples.judge(np.concatenate(pieces), measure).figure, np.hstack(found))
        )


def _solver(rows: Floats, diagonal: Floats) -> Callable[[Floats], Floats]:
    """Divides by `rows.T @ rows + diagonal`: a likelihood's curvature is its slopes' spread."""
    scale = 1 / np.sqrt(diagonal + np.square(rows).sum(axis=0))
    if len(diagonal) > _DENSE:
        return lambda vector: vector * scale**2
    rows = rows * scale
    inverse = np.linalg.inv(rows.T @ rows + np.diag(diagonal * scale**2 + _RIDGE))
    return lambda vector: scale * (inverse @ (scale * vector))
