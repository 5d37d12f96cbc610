"""Training several networks of one design on labelled records, to be averaged."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, offsets_of
from rulelang.data.families import deal, families
from rulelang.errors import DataError
from rulelang.learning.network.examples import Examples, symbols_of
from rulelang.learning.network.held_out import HeldOut
from rulelang.learning.network.network import Network
from rulelang.learning.network.settings import Design, Schedule
from rulelang.learning.network.training import (
    Start,
    Trainer,
    fit_together,
    hardened,
    prepare,
)
from rulelang.program import Program
from rulelang.program.nodes import Const
from rulelang.results.scoring.measures import Measure, measure_for
from rulelang.runtime.threads import one_blas_thread
from rulelang.runtime.translator import Floats, Integers

_LARGEST_VOCABULARY = 50_000
_FEW_FOLDS = 10
"""Data that are dealt into more folds are so many that one has rare cases enough."""
_LONG = 0.45
"""A record with over this share of the labels is tuned on in blocks. They flatter a model, which
has seen their neighbours, so three like records are held out whole."""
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
    strata = _strata(examples, pieces)
    long = np.bincount(records, sizes)[records] > max(_LONG * sizes.sum(), _SHORT)
    blocks = ((np.cumsum(sizes) - sizes) / share).astype(np.int64)
    groups = np.where(long & (np.bincount(records)[records] > 1), len(batch) + blocks, groups)
    folds = min(schedule.tuning_folds, len(np.unique(groups)))
    if strata is not None and not examples.anchor and schedule.tuning_folds <= _FEW_FOLDS:
        folds = min(folds, max(schedule.members, 5))  # so that every rare case is tuned on
    if folds < 2:
        raise DataError(
            "too few records: training needs two different ones with labels, or one long one, "
            "so that some can be held out to choose when to stop"
        )
    part = deal(groups, sizes, folds, random, strata)
    # A part that one large family has swollen is the last to be held out.
    order = np.argsort(np.bincount(part, sizes) > 2 * sizes.sum() / folds, kind="stable")
    held = [part == order[member % folds] for member in range(schedule.members)]
    return [(pieces[~out], pieces[out]) for out in held]


def _strata(examples: Examples, pieces: Integers) -> NDArray[Any] | None:
    """What to spread evenly: the anchors' classes, or else pieces with more than the usual one."""
    targets = examples.targets
    if targets is None or targets.ndim > 1:
        return None
    if examples.anchor:
        return targets[pieces]
    before = offsets_of((targets >= 0) & (targets != np.bincount(targets[targets >= 0]).argmax()))
    is_plain = np.equal(before[examples.firsts + examples.sizes], before[examples.firsts])[pieces]
    return is_plain if is_plain.mean() > 0.5 else None


class Written(NamedTuple):
    """The theory's own label for each row, and whether the model must not do worse than it."""

    codes: NDArray[np.uint8]
    is_binding: bool


def train(
    program: Program,
    batch: Batch,
    targets: NDArray[Any],
    design: Design,
    schedule: Schedule,
    *,
    vectors: NDArray[Any] | None = None,
    measure: Measure | None = None,
    written: Written | None = None,
    numbers: Callable[[list[Integers]], Sequence[Mapping[Const, float]]] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> Ensemble:
    """Fit to a class number for each row of the bound batch (-1 for none), or to probabilities.

    `numbers` fits a grammar's for each member, given the rows that the member holds out. The added
    layers must then do better than they.
    Where binding `written` labels are not beaten, it starts again from the rules with steps for
    sigmoids. If they are still not beaten, the result is those rules, untrained.
    After Ctrl-C the result has each member's best epoch so far; if there is none, Ctrl-C stands.
    """
    network = Network(program, design, vocabularies(program, batch))
    examples = Examples(network, batch, targets, schedule.piece, vectors, bool(network.grammar))
    seeds = np.random.SeedSequence(seed).spawn(schedule.members + 1)
    splits = tuning_splits(examples, batch, schedule, np.random.default_rng(seeds[0]))
    measure, held = measure or measure_for(program), [tuning for _, tuning in splits]
    fitted = numbers(list(map(examples.rows_of, held))) if numbers else [{}]
    with one_blas_thread, np.errstate(all="ignore"):
        starts = [prepare(network, examples, each) for each in fitted]

    def trainers_from(starts: Sequence[Start]) -> list[Trainer]:
        pairs = zip(cycle(starts), seeds[1:])
        return [Trainer(network, schedule, examples, *pair, measure) for pair in pairs]

    trainers = trainers_from(starts)
    finished = fit_together(trainers, splits, threads, progress)
    if all(trainer.best is None for trainer in trainers):
        raise KeyboardInterrupt
    report: dict[str, Any] = {"measure": measure.name, "hard_rules": False}
    if schedule.tuning_folds:
        tuning = HeldOut(network, examples, batch, held, measure, schedule.class_weights, threads)
        codes, is_rules = tuning.settle([trainer.best for trainer in trainers]), False
        if written and written.is_binding and not tuning.leads(codes, written.codes):
            if len(network.circuit.given_rows):  # a step must tell 20.3 from 20.300001
                examples = Examples(network, batch, targets, schedule.piece, vectors, precise=True)
            start, report["hard_rules"] = starts[0], not network.grammar
            if not network.grammar:
                start = hardened(network, start, tuning.accuracy(written.codes))
            if finished and not network.grammar:
                trainers = trainers_from([start])
                finished = fit_together(trainers, splits, threads, progress)
                codes = tuning.settle([trainer.best for trainer in trainers])
            if is_rules := not tuning.leads(codes, written.codes):
                _untrain(trainers, start)
                codes = tuning.settle([trainer.best for trainer in trainers], as_written=True)
        report["tuning_accuracy"] = tuning.accuracy(codes)
        if written:
            report["tuning"] = tuning.compared(codes, written.codes) | {"is_rules": is_rules}
    kept = [trainer for trainer in trainers if trainer.best is not None]
    report = {
        "best_epochs": [trainer.best_epoch for trainer in kept],
        "tuning_accuracy": None,
        "history": [trainer.history for trainer in kept],
        "interrupted": not finished,
        **report,
    }
    return Ensemble(network, [t.best for t in kept if t.best is not None], report)


def _untrain(trainers: Sequence[Trainer], start: Start) -> None:
    """Leave each member with the hard rules as they were written, and nothing added."""
    for trainer in trainers:
        network = trainer.network
        trainer.best, trainer.best_epoch = np.zeros_like(trainer.weights), 0
        weights = network.views(trainer.best)
        weights["rules"][:] = network.circuit.written if network.grammar else start.weights
        weights["gains"][:] = start.gain
