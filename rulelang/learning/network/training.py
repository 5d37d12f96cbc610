"""Gradient descent on one network, and on several at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.errors import RulelangError
from rulelang.learning.adam import Adam
from rulelang.learning.judging import decided
from rulelang.learning.network import layers
from rulelang.learning.network.examples import Examples, Minibatch
from rulelang.learning.network.layers import ROW
from rulelang.learning.network.muon import muon_step
from rulelang.learning.network.network import FLOOR, GradientPass, Network, Pass, softmax
from rulelang.learning.network.outliers import misleading, steadied
from rulelang.learning.network.settings import WIDE, Schedule
from rulelang.learning.network.units import SHEER, SLOT
from rulelang.program.nodes import Const
from rulelang.results.scoring.measures import Measure, measure_for
from rulelang.runtime.threads import one_blas_thread, thread_count
from rulelang.runtime.translator import Floats, Integers

_SAMPLE, _SAMPLE_VALUES = 20_000, 20_000_000
"""Calibration reads about this many positions, or fewer if their units would be more than that."""
_ECHO_DECAY = 20
"""Units on tables echo inputs that the layers read anyway, so their links decay so much more."""
_ROWS_PER_UNIT = 4
"""With fewer rows in a step to each unit of a layer, Muon would take longer than the gradient."""
_HOPELESS = 3
"""A member has diverged if no epoch comes within this multiple of the loss that it began with."""


class Start(NamedTuple):
    """What all members start from: the rules' weights, their step sizes, and the rules' gain."""

    weights: Floats
    steps: Floats
    gain: float | Floats
    is_hard: bool = False
    """Whether the rules stay as written, so that a member never ends worse than it began."""


def hardened(network: Network, start: Start, accuracy: float) -> Start:
    """The start that is the theory itself, as sure of each label as its `accuracy` warrants."""
    circuit, weights = network.circuit, start.weights.copy()
    weights[circuit.units[circuit.sigmoids, SLOT]] = 2 * SHEER
    sure = float(np.clip(accuracy, 0.6, 0.999))
    odds = sure / (1 - sure) * (len(network.program.classes) - 1)
    gains = np.zeros(len(network.choices))  # a mirrored copy has yet to earn its say
    gains[0] = np.log(odds) / np.log(1 + 1 / FLOOR)
    return Start(weights, np.zeros_like(start.steps), gains, is_hard=True)


def prepare(network: Network, examples: Examples, numbers: Mapping[Const, float] = {}) -> Start:
    """Fit the slopes and feature scales to a sample. `numbers` take the written ones' place."""
    circuit, taps = network.circuit, network.feature_taps
    every = max(1, int(examples.lengths.sum()) // min(_SAMPLE, _SAMPLE_VALUES // len(circuit) + 1))
    batch = examples.take(np.arange(0, len(examples), every))
    weights = np.zeros(network.size, network.dtype)
    run = Pass(network, weights, np.inf)
    run.weights["rules"][:] = circuit.written
    limited, network.units = network.units, circuit.units
    values = run.rules(batch)
    doubtful = misleading(circuit, values, batch.frame.pieces)
    start, steps = circuit.calibrate(steadied(values, doubtful), network.design.steepness)
    network.units = limited
    start[[circuit.slots[const] for const in numbers]] = list(numbers.values())

    run = Pass(network, weights)
    run.weights["rules"][:] = start
    run.forward(batch)
    if len(taps):
        cells = np.ix_(taps[:, ROW], batch.at)
        sample = steadied(run.values[cells].astype(np.float64), doubtful[cells])
        spread = sample.std(axis=1)
        # A predicate that seldom holds is not blown up into a spike.
        truths = (sample.min(axis=1) >= 0) & (sample.max(axis=1) <= 1)
        truths[len(network.features) :] = False
        spread = np.where(truths, np.maximum(spread, 0.25), spread)
        network.norms[:, : len(taps)] = sample.mean(axis=1), 1 / np.where(spread > 0, spread, 1)
    if batch.vectors is not None:
        centre, spread = batch.vectors.mean(0, np.float64), batch.vectors.std(0, np.float64)
        network.norms[:, len(taps) :] = centre, 1 / np.where(spread > 1e-30, spread, 1)
    gain = 1.0
    # With added links the rules' own units learn, and they can only while they have a say.
    if network.design.embedding and not (circuit.links_reach_classes or network.grammar):
        wanted, evidence = _class_targets(examples, batch, network, None), run.evidence.sum(axis=0)
        gains = [2.0**-k for k in range(8)]
        gain = min(gains, key=lambda each: _loss(softmax(each * evidence), wanted))
    return Start(start, steps, gain, is_hard=bool(network.grammar))


def _class_targets(examples: Examples, batch: Minibatch, network: Network, weights: Any) -> Floats:
    """The target of each class at each row, times the class's weight. It is 0 with no label."""
    assert examples.targets is not None
    targets = examples.targets[batch.origins].T
    if targets.ndim == 1:
        targets = targets == np.arange(len(network.program.classes))[:, None]
    wanted = targets * (batch.origins >= 0)
    wanted = wanted if weights is None else wanted * np.array(weights)[:, None]
    return np.ascontiguousarray(wanted, network.dtype)


def _loss(chances: Floats, wanted: Floats) -> float:
    return -float(np.vdot(np.log(chances), wanted))


class Trainer:
    """One member: its weights, its optimizer and its own random numbers."""

    def __init__(
        self,
        network: Network,
        schedule: Schedule,
        examples: Examples,
        start: Start,
        seed: Any,
        measure: Measure | None = None,
    ) -> None:
        self.measure = measure or measure_for(network.program)
        self.network, self.schedule, self.examples = network, schedule, examples
        self.random = np.random.default_rng(seed)
        self.weights = np.zeros(network.size, network.dtype)
        self.adam = Adam(self.weights, schedule.decay)
        self._is_hard = start.is_hard
        self._by_muon: list[tuple[Floats, Floats]] = []
        """The matrices that Muon trains, each with the mean of its gradient."""
        self._initialize(start)
        self.average = self.weights.copy()
        self.run = GradientPass(network, self.weights)
        if schedule.dropout:
            kept = self.random.random(len(self.run.noise)) >= schedule.dropout
            self.run.noise[:] = kept / kept.mean()
        if schedule.input_dropout and network.design.vectors >= WIDE:
            kept = self.random.random(len(self.run.vector_noise)) >= schedule.input_dropout
            self.run.vector_noise[:] = kept / kept.mean()
        self._judge = Pass(network, self.average)
        self._slopes = network.circuit.units[network.circuit.sigmoids, SLOT]
        self._least_slopes = start.weights[self._slopes] / 100
        self.done = 0.0
        """How many epochs have been trained."""
        self.best: Floats | None = None
        self.best_epoch, self.best_figure = 0, np.nan
        self.history: list[list[float]] = []
        """The tuning loss and figure after each epoch."""

    def _initialize(self, start: Start) -> None:
        network, schedule, adam = self.network, self.schedule, self.adam
        weights, steps, home, pull, mean = map(
            network.views, (self.weights, adam.steps, adam.home, adam.pull, adam.mean)
        )
        weights["rules"][:] = home["rules"][:] = start.weights
        steps["rules"][:] = start.steps * schedule.rule_rate
        pull["rules"][:] = schedule.pull * (start.steps > 0)
        weights["gains"][:], pull["gains"][:] = start.gain, 0
        steps["gains"][:] = bool(network.design.embedding)
        if network.design.embedding:
            steps["output"][:] = schedule.output_rate
            steps["features"][: len(network.features)] = schedule.feature_rate
            pull["features"][: len(network.features)] *= _ECHO_DECAY if schedule.scrambles else 1
        reads = len(network.symbol_taps) + len(network.feature_taps)
        for name, view in weights.items():
            if name.endswith(".bias"):
                pull[name][:] = 0
            elif name == "symbols":
                view[:] = self.random.normal(
                    0, 0.5 / max(len(network.symbol_taps), 1) ** 0.5, view.shape
                )
            elif name == "features":
                view[:] = self.random.normal(0, 0.5 / max(reads, 1) ** 0.5, view.shape)
            elif name == "vectors":
                view[:] = self.random.normal(0, 0.5 / len(view) ** 0.5, view.shape)
                steps[name][:] = min(1, (WIDE / len(view)) ** 0.5)
            elif name.startswith("layer") and not name.endswith(".pool"):
                view[:] = self.random.normal(0, 1 / len(view) ** 0.5, view.shape)
                if schedule.muon and min(view.shape) * _ROWS_PER_UNIT <= schedule.batch:
                    steps[name][:] = 0
                    self._by_muon.append((view, mean[name]))

    def step(self, batch: Minibatch, rate: float, averaging: float) -> None:
        schedule = self.schedule
        if schedule.input_dropout:
            dropped = self.random.random(batch.ids.shape) < schedule.input_dropout
            batch.ids[dropped] = layers.UNKNOWN
            if schedule.scrambles and not self._is_hard:
                codes = batch.frame.codes
                codes[dropped] = self.random.permuted(codes, axis=1)[dropped]
        scores = self.run.forward(batch, int(self.random.integers(1 << 30)))
        if self.network.grammar:
            found = self.network.path_loss(
                batch, scores, self.run.fixed, self.examples.labels_of(batch)
            )
            self.run.backward(found.scores / schedule.batch, found.fixed / schedule.batch)
        else:
            wanted = _class_targets(self.examples, batch, self.network, schedule.class_weights)
            change = softmax(scores)
            change *= wanted.sum(axis=0)
            change -= wanted
            change *= 1 / schedule.batch
            self.run.backward(change)
        self.adam.step(self.run.gradient, rate)
        for matrix, mean in self._by_muon:
            matrix -= rate * muon_step(mean)
        layers.follow(self.average, self.weights, max(averaging, 2 / (self.adam.count + 1)))
        self.weights[self._slopes] = np.maximum(self.weights[self._slopes], self._least_slopes)

    def epoch(self, pieces: Integers, stop: threading.Event | None = None) -> None:
        """Train on each piece once. The rate warms up, then falls to zero at the last epoch."""
        schedule, begun = self.schedule, round(self.done)
        batches = self.examples.batches(self.random.permutation(pieces), schedule.batch)
        averaging = 1 / max(1, schedule.averaging * len(batches))
        low, high = schedule.sharpness
        for k, chosen in enumerate(batches):
            if stop and stop.is_set():
                return
            share = min(1, (begun + k / len(batches)) / schedule.epochs)
            if low != 1 or high != 1:
                sharpness = low * (high / low) ** share
                self.run.slopes = self.network.circuit.slopes(sharpness, self.network.dtype)
            warmth = min(1, (self.adam.count + 1) / (0.03 * schedule.epochs * len(batches)))
            with np.errstate(all="ignore"):
                self.step(
                    self.examples.take(chosen), schedule.rate * warmth * (1 - share), averaging
                )
            self.done = begun + (k + 1) / len(batches)
        if not np.isfinite(self.weights).all():
            raise self._diverged()

    def _diverged(self) -> RulelangError:
        return RulelangError(
            f"training diverged: by epoch {round(self.done)} the loss had grown out of bounds; "
            f"try a learning rate well below {self.schedule.rate:g}"
        )

    def judge(self, pieces: Integers) -> tuple[float, float]:
        """The averaged weights' loss on these pieces, and their figure at the best thresholds."""
        self._judge.slopes, examples, weights = (
            self.run.slopes,
            self.examples,
            self.schedule.class_weights,
        )
        loss = total = 0.0
        outputs: list[NDArray[Any]] = []
        for chosen in examples.chunks(pieces):
            batch = examples.take(chosen)
            wanted = _class_targets(examples, batch, self.network, weights)
            with np.errstate(all="ignore"):
                scores = self._judge.forward(batch)
                if self.network.grammar:
                    given = examples.labels_of(batch)
                    found = self.network.path_loss(batch, scores, self._judge.fixed, given)
                    loss, output = loss + found.loss, found.labels
                else:
                    chances = softmax(scores)
                    loss, output = loss + _loss(chances, wanted), chances.T
            outputs.append(output[batch.origins >= 0])
            total += float(wanted.sum())
        if not np.isfinite(loss):
            raise self._diverged()
        judge, codes = examples.judge(pieces, self.measure, weights), np.concatenate(outputs)
        if not self.network.grammar:
            codes = decided(codes, judge.factors(codes))
        return loss / total, judge.figure(codes)

    def fit(self, pieces: Integers, tuning: Integers, stop: threading.Event | None = None) -> None:
        """Leave in `best` the best epoch's weights on the `tuning` pieces, or else the last."""
        lowest, highest = np.inf, -np.inf
        slack = self.schedule.slack / max(self.examples.labelled()[tuning].sum(), 1) ** 0.5
        untrained, least = self.judge(tuning) if len(tuning) else (0, 0)
        if self._is_hard:
            lowest, self.best, self.best_figure = untrained, self.average.copy(), least
        for epoch in range(1, self.schedule.epochs + 1):
            self.epoch(pieces, stop)
            if self.done < epoch:
                return
            loss, figure = self.judge(tuning) if len(tuning) else (0, np.nan)
            if len(tuning):
                self.history.append([loss, figure])
            lowest, highest = min(lowest, loss), max(highest, figure)
            is_close = loss <= lowest * (1 + self.schedule.tolerance) or figure > highest - slack
            # Under a grammar the loss sees whole labellings, which a figure by position does not.
            is_needless = self._is_hard and figure <= least and not self.network.grammar
            if is_close and not is_needless:
                self.best = self.average.copy()
                self.best_epoch, self.best_figure = epoch, figure
            elif epoch - self.best_epoch == self.schedule.patience:
                break
        if lowest > _HOPELESS * max(untrained, np.log(len(self.network.program.classes))):
            raise self._diverged()
        self.done = self.schedule.epochs


def fit_together(
    trainers: Sequence[Trainer],
    splits: Sequence[tuple[Integers, Integers]],
    threads: int | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> bool:
    """Fit each trainer to its (training, tuning) pieces. False if Ctrl-C cut it short."""
    stop = threading.Event()
    with one_blas_thread, ThreadPoolExecutor(thread_count(threads)) as pool:
        try:
            jobs = [pool.submit(t.fit, *s, stop) for t, s in zip(trainers, splits, strict=True)]
            while True:
                finished, pending = wait(jobs, 0.2)
                for job in finished:
                    job.result()
                if progress:
                    measure, figures = trainers[0].measure, [t.best_figure for t in trainers]
                    figures = [each for each in figures if not np.isnan(each)]
                    done = sum(t.done / t.schedule.epochs for t in trainers) / len(trainers)
                    mean = measure.shown(sum(figures) / max(len(figures), 1))
                    progress(done, f"tuning {measure.title} {mean}" if figures else "")
                if not pending:
                    return True
        except KeyboardInterrupt:
            return False
        finally:
            stop.set()


def probabilities(
    network: Network,
    members: Sequence[Floats],
    examples: Examples,
    *,
    sharpness: float = 1.0,
    threads: int | None = None,
    pieces: Integers | None = None,
) -> Floats:
    """The members' mean probability of each class (second axis) at each row, or the `pieces`'."""
    return mean_outputs(
        network, members, examples, softmax, sharpness=sharpness, threads=threads, pieces=pieces
    )


def mean_outputs(
    network: Network,
    members: Sequence[Floats],
    examples: Examples,
    output: Callable[[Floats], Floats],
    *,
    sharpness: float = 1.0,
    threads: int | None = None,
    pieces: Integers | None = None,
) -> Floats:
    """The mean of what `output` makes of each member's scores, with a row for each row."""
    width = len(network.columns) or len(network.program.classes)
    result = np.empty((examples.rows + 1, width), network.dtype)
    pieces = np.arange(len(examples)) if pieces is None else pieces
    batches = examples.chunks(pieces)
    if network.design.vectors and examples.anchor is None:
        # Alone, a record's products round the same way whatever else is in its file.
        batches = list(pieces[:, None])

    def work(share: Iterator[Integers]) -> None:
        run, views = Pass(network, members[0], sharpness), list(map(network.views, members))
        for chosen in share:
            batch = examples.take(chosen)
            total = np.zeros((result.shape[1], len(batch.at)), network.dtype)
            for run.weights in views:
                total += output(run.forward(batch))
            # The spare last row takes what only overlaps.
            result[batch.origins] = total.T / len(members)

    count = max(1, min(thread_count(threads), len(batches)))
    with one_blas_thread:
        if count == 1:
            work(iter(batches))
        else:
            with ThreadPoolExecutor(count) as pool:
                shared = iter(list(batches))
                try:
                    list(pool.map(work, [shared] * count))
                finally:
                    for _ in shared:  # After Ctrl-C, leave the threads nothing more to do.
                        pass
    return result[:-1]


def decodings(run: Pass, examples: Examples, pieces: Integers) -> NDArray[np.uint8]:
    """The labels of the pieces' own rows by the best path, and in a second row the likeliest."""
    network, found = run.network, []
    for chosen in examples.batches(pieces, _SAMPLE):
        batch = examples.take(chosen)
        with np.errstate(all="ignore"):
            scores = run.forward(batch)
        labels = network.path_loss.decodings(batch, scores, run.fixed, network.restricted)
        found.append(labels[:, batch.origins >= 0])
    return np.hstack(found)
