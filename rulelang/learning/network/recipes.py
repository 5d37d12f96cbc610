"""What each method builds and how it trains it, given the theory and the size of the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rulelang.data.batch import Batch, Symbols
from rulelang.errors import RulelangError, did_you_mean
from rulelang.learning.look_ahead import own_look_ahead
from rulelang.learning.network.compiler import compile_program
from rulelang.learning.network.settings import WIDE, Design, Schedule
from rulelang.program import Program

NETWORK_METHODS = ("default", "network", "fskbann", "ann", "no-rules")
METHODS = (*NETWORK_METHODS, "words")
_PLENTY = 100_000
"""Labels enough for a deep network."""
_SCARCE = 500
_MANY = 500
"""Symbols enough to be words."""
_ROWS_PER_CASE, _MOST_DECAY = 80, 5
_PIECE = 1024
_STEEPNESS = 1.5
_WIDEST_ANCHORED, _WIDEST_AHEAD = 64, 8
_PAPER_WINDOW, _PAPER_HIDDEN = 6, 28


def recipe(
    method: str,
    program: Program,
    batch: Batch,
    rows: int,
    vectors: int = 0,
    look_ahead: int | None = None,
) -> tuple[Design, Schedule]:
    """`rows` is how many labels there are to learn from, and `vectors` the features' width.

    A `look_ahead` must be no less than the theory's own.
    """
    if method not in METHODS:
        hint = did_you_mean(method, METHODS) or f"there are {', '.join(METHODS)}"
        raise RulelangError(f"there is no method `{method}`: {hint}")
    is_paper = method in ("fskbann", "ann")
    if program.anchor is not None:
        design, schedule = _anchored(program, program.anchor, batch, rows)
    else:
        design, schedule = _along(batch, rows)
        design = replace(design, mirrored=_is_reversible(program))
        entries = (entry for table in program.tables.values() for entry in table.entries.values())
        has_tables = not program.weights.keys().isdisjoint(entries)
        schedule = replace(schedule, scrambles=has_tables and rows < _PLENTY)
        if vectors >= WIDE:
            design, schedule = _on_embeddings(design, schedule, rows)
        elif rows >= _PLENTY and not (is_paper or program.grammar or _has_words(batch)):
            schedule = _of_one_network(schedule, rows)
    if is_paper:
        design, schedule = _paper(design, schedule, program.anchor is not None)
    if program.grammar:
        design = replace(design, gates="exact", places=3, links=False, mirrored=False)
        schedule = replace(schedule, rule_rate=0, pull=0, slack=0, scrambles=False)
        # A record is one labelling, so many must be held out. Embeddings then overfit early.
        schedule = replace(schedule, tuning_folds=min(schedule.tuning_folds, 10))
        if vectors >= WIDE:
            schedule = replace(schedule, epochs=-(-schedule.epochs // 2))
    if method in ("ann", "no-rules"):
        design = replace(design, rules=False, links=False, mirrored=False)
        schedule = replace(schedule, output_rate=1)
    if look_ahead is not None:
        design = _looking_ahead(design, program, look_ahead)
    return replace(design, vectors=vectors), schedule


def for_cases(schedule: Schedule, rows: int, cases: int) -> Schedule:
    """Many rows with few cases among them are little evidence, so the added weights decay more."""
    times = float(np.clip(rows / cases / _ROWS_PER_CASE, 1, _MOST_DECAY))
    return replace(schedule, decay=schedule.decay * times)


def _looking_ahead(design: Design, program: Program, allowed: int) -> Design:
    """The design with its windows moved back, and nothing that reads the whole record.

    The layers read the rules' units, so they may add only what the rules leave of the `allowed`.
    To see the inputs that the rules see, the first layer reads that far itself.
    """
    own = own_look_ahead(program) or 0
    back, ahead = design.window
    if program.anchor is not None:
        ahead = min(ahead, allowed)
    elif design.layers:
        ahead = min(own, _WIDEST_AHEAD)
    else:
        ahead = min(ahead, allowed - own * design.links)
        back -= design.window[1] - ahead
    used = own + ahead if design.links and program.anchor is None else max(own, ahead)
    taps_ahead = []
    for taps, step in design.layers:
        taps_ahead.append(min(taps // 2, (allowed - used) // step))
        used += taps_ahead[-1] * step
    return replace(
        design,
        window=(back, ahead),
        mirrored=False,
        pooled=(),
        look_ahead=used,
        taps_ahead=tuple(taps_ahead),
    )


def _is_reversible(program: Program) -> bool:
    """Whether it has state, and that would mean something the other way round."""
    return any(group.direction for group in program.groups) and not (program.time or program.exact)


def _on_embeddings(design: Design, schedule: Schedule, rows: int) -> tuple[Design, Schedule]:
    """An embedding has already read the context, so the network is shallow and soon trained."""
    layers = (7, 1), (3, 2), (3, 4)
    design = replace(design, embedding=64, activation="relu", width=64, layers=layers, pooled=())
    return design, replace(
        schedule,
        epochs=round(_between(rows, {20_000: 15, 200_000: 8, 1_000_000: 6, 20_000_000: 2})),
        decay=2 * schedule.decay,
        dropout=0.2,
        input_dropout=0.25,
        scrambles=False,
        slack=0,
        members=5,
    )


def _of_one_network(schedule: Schedule, rows: int) -> Schedule:
    """With Muon, more dropout and more epochs, one network does as well as the average of four."""
    return replace(
        schedule,
        members=1,
        muon=True,
        epochs=round(_between(rows, {_PLENTY: 30, 1_000_000: 22, 20_000_000: 4})),
        batch=round(_between(rows, {_PLENTY: 2048, 500_000: 4096})),
        piece=min(2 * schedule.piece, _PIECE),
        rate=_between(rows, {_PLENTY: 0.006, 500_000: 0.008}),
        decay=1.7 * schedule.decay,
        dropout=_between(rows, {_PLENTY: 0.2, 1_000_000: 0.1, 5_000_000: 0.03}),
        tuning_folds=round(_between(rows, {_PLENTY: 10, 1_000_000: 30})),
    )


def _has_words(batch: Batch) -> bool:
    return any(isinstance(c, Symbols) and len(c.vocabulary) > _MANY for c in batch.columns.values())


def _between(rows: int, points: dict[int, float]) -> float:
    """A setting that changes smoothly with the order of magnitude of the data."""
    return float(np.interp(np.log(rows), np.log(list(points)), list(points.values())))


def _along(batch: Batch, rows: int) -> tuple[Design, Schedule]:
    lengths = np.sort(batch.lengths)
    typical = int(lengths[np.searchsorted(np.cumsum(lengths), batch.positions / 2)])
    few_and_long = typical > _PIECE or len(batch) < 3
    words = _has_words(batch)
    dilations: tuple[int, ...]
    first, dilations = (11, (2, 4)) if rows < _PLENTY else (7, (2, 4, 1, 8, 16, 2))
    if words:
        first, dilations = 3, (1, 2) if rows < _PLENTY else (1, 2, 4)
    layers = ((first, 1), *((3, step) for step in dilations if step <= max(typical // 4, 2)))
    width = 16 * round(_between(rows, {20_000: 2, 200_000: 4, 2_000_000: 4, 10_000_000: 6}))
    design = Design(
        steepness=_STEEPNESS,
        embedding=width if words else 32,
        width=width,
        layers=layers,
        pooled=() if few_and_long else (1,) if len(layers) < 6 else (2, 5),
    )
    step = round(_between(rows, {1000: 128, 20_000: 512, 200_000: 1024, 1_000_000: 2048}))
    return design, Schedule(
        epochs=round(_between(rows, {20_000: 30, 200_000: 12, 1_000_000: 12, 20_000_000: 2})),
        batch=step,
        piece=max(min(step // 4, rows // 20), 1) if few_and_long else _PIECE,
        rate=_between(rows, {20_000: 0.005, 1_000_000: 0.004}),
        rule_rate=3,
        feature_rate=0.3,
        decay=float(np.exp(_between(rows, {20_000: 0, 1_000_000: -2.7}))),
        pull=0.1,
        dropout=_between(rows, {20_000: 0.2, 1_000_000: 0.03}),
        input_dropout=_between(rows, {20_000: 0.15, 1_000_000: 0.03}),
        averaging=_between(rows, {20_000: 1, 1_000_000: 0.5}),
        tolerance=_between(rows, {20_000: 0.02, 1_000_000: 0.002}),
        slack=1,
        patience=8,
        members=6 if rows < _PLENTY else 4 if not words else 2,
        tuning_folds=round(_between(rows, {20_000: 10, 1_000_000: 50})),
    )


def _anchored(program: Program, anchor: int, batch: Batch, rows: int) -> tuple[Design, Schedule]:
    after = int(np.median(batch.lengths)) - anchor
    window = -min(anchor - 1, _WIDEST_ANCHORED), min(max(after, 0), _WIDEST_ANCHORED)
    # From few records, adjusting the rules' own units does better than growing new ones.
    scarce = rows < _SCARCE and compile_program(program, links=True).links_reach_classes
    design = Design(
        links=scarce,
        steepness=_STEEPNESS,
        window=window,
        embedding=16 * round(_between(rows, {3000: 2, 100_000: 8})),
        activation="relu",
    )
    return design, Schedule(
        epochs=round(_between(rows, {100: 30, 3000: 15, 1_000_000: 5})),
        batch=round(_between(rows, {100: 16, 3000: 64, 100_000: 256})),
        rate=0.005,
        rule_rate=3,
        output_rate=_between(rows, {100: 0.05, _SCARCE: 1}) if scarce else 1,
        decay=_between(rows, {100: 0.3, 3000: 2, 30_000: 0.3, 300_000: 0.05}),
        pull=0.1,
        dropout=0.2,
        input_dropout=_between(rows, {3000: 0.15, 100_000: 0.03}),
        tolerance=_between(rows, {100: 1, 3000: 0.1, 100_000: 0.01}),
        slack=1,
        patience=8,
        members=5,
        tuning_folds=10,
    )


def _paper(design: Design, schedule: Schedule, anchored: bool) -> tuple[Design, Schedule]:
    """One network with one layer of sigmoid units on a window, stopped early on a tuning set."""
    design = Design(
        links=True,
        mirrored=design.mirrored,
        window=design.window if anchored else (-_PAPER_WINDOW, _PAPER_WINDOW),
        embedding=_PAPER_HIDDEN,
        activation="sigmoid",
    )
    return design, Schedule(
        epochs=30,
        batch=schedule.batch,
        piece=schedule.piece,
        rate=0.01,
        patience=5,
        tuning_folds=schedule.tuning_folds,
    )
