"""Training and testing each method on each split. Every such job stands alone."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulelang.data.batch import Batch
from rulelang.errors import DataError, RulelangError, did_you_mean
from rulelang.features import Supply
from rulelang.model import labelled, refine
from rulelang.network.recipes import METHODS
from rulelang.network.threads import thread_count
from rulelang.prediction import Prediction
from rulelang.predictor import Predictor
from rulelang.theory import Theory
from rulelang.validation.comparison import Comparison, Curve
from rulelang.validation.splits import Plan, Protocol, Split

Progress = Callable[[float, str], None]
_CURVE_POINTS = 6


class Job(NamedTuple):
    method: str
    split: Split
    seed: int


def run_job(
    theory: Theory, batch: Batch, job: Job, options: Mapping[str, Any], progress: Progress | None
) -> Prediction:
    """What the method says of the split's test records. It has seen none of them."""
    predictor: Predictor = theory
    if job.method != "rules":
        training = batch.take(np.sort(job.split.training))
        try:
            model = refine(
                theory, training, method=job.method, seed=job.seed, progress=progress, **options
            )
        except DataError as error:
            raise DataError(f"with {len(training)} of the records to train on: {error}") from None
        supply = options.get("features")
        predictor = model.with_features(supply.given) if supply else model
    return predictor.predict(batch.take(job.split.test), threads=options.get("threads"))


def _run_all(
    theory: Theory,
    batch: Batch,
    jobs: Sequence[Job],
    options: Mapping[str, Any],
    progress: Progress | None,
) -> list[Prediction]:
    threads, stop, done = thread_count(options.get("threads")), threading.Event(), [0.0] * len(jobs)
    trained = [k for k, job in enumerate(jobs) if job.method != "rules"]
    options = {**options, "threads": max(1, threads // max(len(trained), 1))}

    def work(k: int) -> Prediction:
        def advance(share: float, _: str) -> None:
            done[k] = share
            if stop.is_set():
                raise CancelledError

        advance(0, "")
        return run_job(theory, batch, jobs[k], options, advance)

    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(work, k) for k in range(len(jobs))]
            for future in futures:
                while wait([future], 0.2).not_done:
                    if progress and trained:
                        progress(sum(done[k] for k in trained) / len(trained), "")
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()


def _prepare(
    theory: Theory, data: Any, methods: Sequence[str], seed: int, options: dict[str, Any]
) -> Plan:
    """Takes the Protocol's own options out of `options`."""
    known = ("rules", *METHODS)
    for method in methods:
        if method not in known:
            hint = did_you_mean(method, known) or f"there are {', '.join(known)}"
            raise RulelangError(f"there is no method `{method}`: {hint}")
    if seed < 0:
        raise RulelangError(f"`seed` must be a whole number from 0, not {seed}")
    own = {name: options.pop(name) for name in Protocol.__dataclass_fields__ if name in options}
    batch, targets = labelled(theory, data)
    plan = Protocol(**own).plan(batch, targets, theory.program.anchor is not None, seed)
    if supply := Supply.of(options.pop("features", None), options.pop("embed", None), batch):
        # This checks every record and fills the cache, before the folds start side by side.
        supply.rows(batch, options.get("threads"))
        options["features"] = replace(supply, watch=nullcontext)
    return plan


def _jobs(methods: Sequence[str], splits: Sequence[Split], seed: int) -> list[Job]:
    seeds = np.random.SeedSequence(seed).generate_state(len(splits)).tolist()
    return [Job(m, split, each) for m in methods for split, each in zip(splits, seeds, strict=True)]


def crossval(
    theory: Theory,
    data: Any,
    *,
    methods: Sequence[str] = ("rules", "ann", "default"),
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Measure the methods on the same folds. The options are `Protocol`'s and `refine`'s."""
    batch, splits, description = _prepare(theory, data, methods, seed, options)
    found = _run_all(theory, batch, _jobs(methods, splits, seed), options, progress)
    return Comparison.of(description, methods, splits, found)


def curve(
    theory: Theory,
    data: Any,
    *,
    sizes: Sequence[int] = (),
    methods: Sequence[str] = ("rules", "no-rules", "default"),
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Curve:
    """`crossval` at each number of training records, always on the same test records."""
    batch, splits, description = _prepare(theory, data, methods, seed, options)
    most = min(len(split.training) for split in splits)
    if not sizes:
        doubled = [5 << k for k in range(40) if 5 << k <= 0.6 * most]
        sizes = [*doubled, most][-_CURVE_POINTS:]
    if not all(1 <= size <= most for size in sizes):
        raise DataError(f"a training size must be from 1 to {most}, which is all that a fold has")
    if theory.program.anchor is not None:
        classes = labelled(theory, batch)[1]
        splits = [Split(_each_class_first(a, classes[a]), b) for a, b in splits]
    cut = [[Split(training[:size], test) for training, test in splits] for size in sizes]
    jobs = [job for each in cut for job in _jobs(methods, each, seed)]
    found, step = _run_all(theory, batch, jobs, options, progress), len(methods) * len(splits)
    # The intervals allow for the overlap of the whole splits, from which every sample is drawn.
    points = {
        size: Comparison.of(description, methods, splits, found[k * step : (k + 1) * step])
        for k, size in enumerate(sizes)
    }
    return Curve(description, points)


def _each_class_first(records: Any, classes: Any) -> Any:
    """So that even a small sample has more than one class to learn."""
    firsts = np.unique(classes, return_index=True)[1]
    return np.concatenate([records[firsts], np.delete(records, firsts)])
