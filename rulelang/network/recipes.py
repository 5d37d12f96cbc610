"""What each method builds and how it trains it, given the theory and the size of the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rulelang.data.batch import Batch
from rulelang.errors import RulelangError, did_you_mean
from rulelang.network.settings import Design, Schedule
from rulelang.program import Program

METHODS = ("default", "fskbann", "ann", "no-rules")
_WIDEST_ANCHORED = 64
_PAPER_WINDOW, _PAPER_HIDDEN = 6, 28


def recipe(method: str, program: Program, batch: Batch, rows: int) -> tuple[Design, Schedule]:
    """`rows` is how many labels there are to learn from."""
    if method not in METHODS:
        hint = did_you_mean(method, METHODS) or f"there are {', '.join(METHODS)}"
        raise RulelangError(f"there is no method `{method}`: {hint}")
    if program.anchor is not None:
        design, schedule = _anchored(program.anchor, batch, rows)
    else:
        design, schedule = _along(batch, rows)
        design = replace(design, mirrored=any(group.direction for group in program.groups))
    if method in ("fskbann", "ann"):
        design, schedule = _paper(design, schedule, program.anchor is not None)
    if method in ("ann", "no-rules"):
        design = replace(design, rules=False, links=False, mirrored=False)
    return design, schedule


def _between(rows: int, points: dict[int, float]) -> float:
    """A setting that changes smoothly with the order of magnitude of the data."""
    return float(np.interp(np.log(rows), np.log(list(points)), list(points.values())))


def _along(batch: Batch, rows: int) -> tuple[Design, Schedule]:
    width = 16 * round(_between(rows, {20_000: 2, 200_000: 4, 1_000_000: 5}))
    design = Design(embedding=16, width=width, layers=((11, 1), (3, 2), (3, 4)))
    schedule = Schedule(
        epochs=20,
        batch=512,
        rate=0.005,
        decay=0.1,
        pull=0.1,
        dropout=0.2,
        patience=5,
        members=4,
        tuning_folds=8,
    )
    return design, schedule


def _anchored(anchor: int, batch: Batch, rows: int) -> tuple[Design, Schedule]:
    after = int(np.median(batch.lengths)) - anchor
    window = -min(anchor - 1, _WIDEST_ANCHORED), min(max(after, 0), _WIDEST_ANCHORED)
    design = Design(links=True, window=window, embedding=32, activation="relu")
    schedule = Schedule(
        epochs=20,
        batch=16,
        rate=0.005,
        decay=0.1,
        pull=0.1,
        dropout=0.2,
        patience=5,
        members=5,
    )
    return design, schedule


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
