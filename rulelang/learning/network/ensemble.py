"""Training several networks of one design on labelled records, to be averaged."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.data.families import deal, families
from rulelang.errors import DataError
from rulelang.learning.network.examples import Examples, symbols_of
from rulelang.learning.network.network import Network, Pass
from rulelang.learning.network.settings import Design, Schedule
from rulelang.learning.network.training import (
    Trainer,
    decoded_accuracy,
    fit_together,
    hardened,
    prepare,
)
from rulelang.program import Program
from rulelang.program.nodes import Const
from rulelang.runtime.threads import one_blas_thread
from rulelang.runtime.translator import Floats, Integers

_LARGEST_VOCABULARY = 50_000
_SHORT = 19
"""A record with no more labels than this is never split into blocks to tune on."""


class Ensemble(NamedTuple):
    network: Network
    members: list[Floats]
    """Each member's weights."""
    report: dict[str, Any]
    """How the training went, as plain data."""


def vocabularies(program: Program, batch: Batch) -> list[list[str]]:
    """The symbols that get weights. An open input's single cases teach the weights for unknowns."""
    result = []
    for each in program.inputs:
        if each.kind != "number":
            column = symbols_of(batch, each.name)
            counts = np.bincount(column.codes, minlength=len(column.vocabulary)).tolist()
            least = 2 if each.kind == "symbol" else 1
            seen = [(-n, s) for n, s in zip(counts, column.vocabulary, strict=True) if n >= least]
            result.append([symbol for _, symbol in sorted(seen)[:_LARGEST_VOCABULARY]])
    return result


def tuning_splits(
    examples: Examples, batch: Batch, schedule: Schedule, random: np.random.Generator
) -> list[tuple[Integers, Integers]]:
    """Each member's (training, tuning) pieces: whole families, or blocks of a long record."""
    labelled = examples.labelled()
    pieces = np.flatnonzero(labelled)
    if not schedule.tuning_folds:
        return [(pieces, pieces[:0])] * schedule.members
    sizes, records = labelled[pieces], examples.records[pieces]
    groups, share = families(batch)[records], sizes.sum() / schedule.tuning_folds
    long = np.bincount(records, sizes)[records] > max(sizes.sum() / 3, _SHORT)
    blocks = ((np.cumsum(sizes) - sizes) / share).astype(np.int64)
    groups = np.where(long & (np.bincount(records)[records] > 1), len(batch) + blocks, groups)
    folds = min(schedule.tuning_folds, len(np.unique(groups)))
    if folds < 2:
        raise DataError(
            "too few records: training needs two different ones with labels, or one long one, "
            "so that some can be held out to choose when to stop"
        )
    targets = examples.targets
    strata = (
        targets[pieces] if examples.anchor and targets is not None and targets.ndim == 1 else None
    )
    part = deal(groups, sizes, folds, random, strata)
    # A part that one large family has swollen is the last to be held out.
    order = np.argsort(np.bincount(part, sizes) > 2 * sizes.sum() / folds, kind="stable")
    held = [part == order[member % folds] for member in range(schedule.members)]
    return [(pieces[~out], pieces[out]) for out in held]


def train(
    program: Program,
    batch: Batch,
    targets: NDArray[Any],
    design: Design,
    schedule: Schedule,
    *,
    vectors: NDArray[Any] | None = None,
    numbers: Mapping[Const, float] = {},
    guarded: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> Ensemble:
    """Fit to a class number for each row of the bound batch (-1 for none), or to probabilities.

    A grammar's `numbers` have been fitted already, and the added layers must do better than they.
    If `guarded`, it starts again from the written rules where the softened ones end up no better.
    After Ctrl-C the result has each member's best epoch so far; if there is none, Ctrl-C stands.
    """
    network = Network(program, design, vocabularies(program, batch))
    examples = Examples(network, batch, targets, schedule.piece, vectors, bool(network.grammar))
    seeds = np.random.SeedSequence(seed).spawn(schedule.members + 1)
    splits = tuning_splits(examples, batch, schedule, np.random.default_rng(seeds[0]))
    with one_blas_thread, np.errstate(all="ignore"):
        start = prepare(network, examples, numbers)
    trainers = [Trainer(network, schedule, examples, start, each) for each in seeds[1:]]
    finished = fit_together(trainers, splits, threads, progress)
    kept = [trainer for trainer in trainers if trainer.best is not None]
    if not kept:
        raise KeyboardInterrupt
    accuracy = _accuracy(kept)
    if guarded and finished and schedule.tuning_folds:
        if network.circuit.givens:  # a step must tell 20.3 from 20.300001
            examples = Examples(network, batch, targets, schedule.piece, vectors, precise=True)
        with one_blas_thread, np.errstate(all="ignore"):
            rules = Trainer(network, schedule, examples, hardened(network, start, 0.9), 0)
            written = float(np.mean([rules.judge(tuning)[1] for _, tuning in splits]))
        if written >= accuracy:
            start = hardened(network, start, written)
            trainers = [Trainer(network, schedule, examples, start, each) for each in seeds[1:]]
            finished = fit_together(trainers, splits, threads, progress)
            kept = [trainer for trainer in trainers if trainer.best is not None] or kept
            accuracy = _accuracy(kept)
    if network.grammar and schedule.tuning_folds:
        with one_blas_thread:
            best, likeliest, total = np.sum(
                [
                    decoded_accuracy(Pass(network, trainer.best), examples, tuning)
                    for trainer, (_, tuning) in zip(trainers, splits, strict=True)
                    if trainer.best is not None
                ],
                axis=0,
            ).tolist()
        if best != likeliest and not any(rule.classes for rule in program.features):
            network.is_likeliest = likeliest > best
        accuracy = (likeliest if network.is_likeliest else best) / total
    report = {
        "best_epochs": [trainer.best_epoch for trainer in kept],
        "tuning_accuracy": accuracy if schedule.tuning_folds else None,
        "history": [trainer.history for trainer in kept],
        "interrupted": not finished,
        "hard_rules": start.is_hard and not network.grammar,
    }
    return Ensemble(network, [t.best for t in kept if t.best is not None], report)


def _accuracy(trainers: list[Trainer]) -> float:
    return float(np.mean([trainer.best_accuracy for trainer in trainers]))
