"""Rules back out of a model.

    targets    what the rules are fitted to: labels, and the model's probabilities
    repair/    the smallest changes to the user's theory, and a list of them
    distil/    new tables, windows and cues, if they earn their lines
    checks     which of the theory's tests and properties still hold

Every candidate is judged as printed text, on the ordinary engine.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulelang.data import Batch, bind, observed
from rulelang.data.timeline import in_time_order
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, RulelangError
from rulelang.extraction import checks, editing, includes
from rulelang.extraction.distil.learner import Learner, declarations
from rulelang.extraction.fitted_grammar import fitted_grammar
from rulelang.extraction.repair.diff import Change
from rulelang.extraction.repair.search import Progress, Repair
from rulelang.extraction.summary import Report
from rulelang.extraction.targets import Floats, Targets, hold_out, variants
from rulelang.learning.base_model import BaseModel
from rulelang.learning.empty_tables import with_tables_filled
from rulelang.learning.refining import (
    ClassWeights,
    check_setting,
    class_weights_of,
    labelled,
    refuse_with_grammar,
    stage,
)
from rulelang.program import Program
from rulelang.results.strands import labelled_strands

__all__ = ["Change", "Report", "extract", "tune"]

ROOM = 90
"""The most lines that learned rules add, unless `max_lines` says otherwise."""
_SMALL = 16
_WIDEST = 400
_LINE_PRICE = 2e-4
"""The share of the labels that each learned line must put right, or else a quarter of one."""
_SHORT, _MANY = 7_500, 12
"""Whole-record means are learned only if no record is longer, or holds over 1/12 of the data."""
_ENOUGH, _MOST = 400_000, 2_000_000
"""Fewer positions than the first are made up with variants; more than the second are sampled."""


class _Split(NamedTuple):
    """The records to fit to, and those to report on, whose worth is their labels alone."""

    fit: Targets
    test: Targets
    held_out: bool


class _Draft(NamedTuple):
    """A theory that may be the result, how it differs from the user's, and its accuracy."""

    theory: BaseTheory
    changes: list[Change]
    merit: float


def extract(
    model: BaseModel,
    data: Any,
    *,
    max_lines: int | None = None,
    on: Any = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[BaseTheory, Report]:
    """Rules that do what the model does on labelled records. `docs/extracting.md` says how.

    The report's figures are from the records `on`, or else from a part of the data held out.
    `Model.extract` explains each argument.
    """
    check_setting("max_lines", max_lines, 1, 1_000_000, whole=True)
    check_setting("seed", seed, 0, 2**63, whole=True)
    if model.program.grammar:
        fitted, report = fitted_grammar(
            model.theory, data, on, model, seed=seed, threads=threads, progress=progress
        )
        if max_lines is not None and (lines := editing.lines(fitted)) > max_lines:
            raise _too_few_lines(max_lines, lines)
        return fitted, report
    original, random = includes.flattened(model.theory), np.random.default_rng(seed)
    least = editing.lines(declarations(original)) + len(original.program.classes) + 3
    if max_lines is not None and max_lines < min(least, editing.lines(original)):
        raise _too_few_lines(max_lines, least)

    def asked(batch: Any) -> Floats:
        return np.asarray(model.predict(batch, threads=threads).probabilities, np.float32)

    split = _split(original, data, on, random, asked if model.supply else lambda _: None)
    stage(progress, 0, 0.1)(0, "running the model")
    labels = split.fit.shortened(_MOST, original, random)
    weights = model.training.get("schedule", {}).get("class_weights") or 1
    worth = labels.worth * np.array(weights, np.float32)
    chances = asked(labels.batch) if labels.probabilities is None else labels.probabilities
    # A row with no label is worth what the model says alone. Ties go to the label.
    # A model that kept the rules hard is as sure of their faults as of the rest.
    share = 0.05 if model.training.get("hard_rules") else 0.499
    targets = replace(labels, worth=(1 - share) * worth + share * chances).only(labels.counted)
    repair = Repair(original, targets, seed, stage(progress, 0.1, 0.4))
    changes = repair.run()

    merit, training, judge = targets.one_hot().merit, targets, targets
    mended = editing.rewrapped(editing.tidied(repair.theory, original), original)
    repaired = _Draft(mended, changes, merit(mended))
    drafts = [repaired] if checks.size(repaired.theory) <= (max_lines or np.inf) else []
    model_merit = targets.earned(chances.argmax(axis=1)).sum() / targets.worth.sum()
    if not drafts or model_merit - targets.merit(mended) > _SMALL * _LINE_PRICE:
        missing = _ENOUGH - int(targets.batch.positions)
        if missing > 0 and model.supply:
            # A made-up record has no features, so only real ones can show up a fit by luck.
            with suppress(DataError):
                training, judge = hold_out(targets, random)
        elif missing > 0:
            made = variants(targets, min(missing, 40 * targets.batch.positions), random)
            training = judge = targets.joined(Targets(made, asked(made), targets.anchor))
        longest = split.fit.batch.lengths.max()
        pooled = longest <= min(_SHORT, split.fit.batch.positions / _MANY)
        drafts += _learned(
            repaired,
            original,
            training,
            merit,
            max_lines,
            seed,
            pooled,
            stage(progress, 0.45, 0.95),
        )
    if not drafts:
        assert max_lines
        raise _too_few_lines(max_lines, max(least, max_lines + 1))
    price = max(_LINE_PRICE, 0.25 / len(targets.at))
    # On few records a repair can fit by luck, which the variants show up.
    best = max(drafts, key=lambda d: judge.merit(d.theory) - price * checks.size(d.theory))

    stage(progress, 0.95, 1)(0, "running the tests")
    theory, dropped = checks.keep_passing(best.theory, original, split.test.batch, max_lines)
    changes = includes.relined(best.changes, original, model.theory)
    scored: dict[str, Predictor] = {"original": original, "model": model, "rules": theory}
    return theory, _report(scored, split, changes, dropped)


def tune(
    theory: BaseTheory,
    data: Any,
    *,
    on: Any = None,
    seed: int = 0,
    epochs: int | None = None,
    rate: float | None = None,
    pull: float | None = None,
    class_weights: ClassWeights = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> tuple[BaseTheory, Report]:
    """The theory with its numbers fitted to labelled records, and nothing else changed.

    `Theory.tune` explains each argument.
    """
    check_setting("seed", seed, 0, 2**63, whole=True)
    check_setting("epochs", epochs, 1, 100_000, whole=True)
    check_setting("rate", rate, 1e-9, 1e9)
    check_setting("pull", pull, 0, 100)
    if theory.program.grammar:
        refuse_with_grammar(rate=rate, class_weights=class_weights)
        return fitted_grammar(
            theory, data, on, seed=seed, steps=epochs, pull=pull, threads=threads, progress=progress
        )
    data = labelled(theory, data)[0]
    theory = with_tables_filled(theory, data)
    original = includes.flattened(theory)
    split = _split(original, data, on, np.random.default_rng(seed))
    if not original.program.weights:
        hint = "refine it to a model, and `rulelang extract` can repair its rules"
        raise RulelangError(f"{theory.name} has no numbers that training may change: {hint}")
    targets = split.fit
    classes = np.where(targets.labelled, targets.worth.argmax(axis=1), -1)
    if weights := class_weights_of(class_weights, original.program, classes):
        targets = replace(targets, worth=targets.worth * np.array(weights, np.float32))
    given = {"epochs": epochs, "rate": rate, "pull": pull}
    training = {name: value for name, value in given.items() if value is not None}
    say = stage(progress, 0, 1)
    repair = Repair(original, targets, seed, say, keep_structure=True, **training)
    changes = includes.relined(repair.run(), original, theory)
    broken = checks.failing(repair.theory, original, split.test.batch) if changes else []
    reason = "kept as they are, but they do not hold"
    scored: dict[str, Predictor] = {"original": original, "rules": repair.theory}
    report = _report(scored, split, changes, [(checks.title_of(c), reason) for c in broken])
    return includes.restored(repair.theory, original, theory), report


def _too_few_lines(most: int, least: int) -> RulelangError:
    return RulelangError(f"no rules for this theory fit in {most} lines: allow at least {least}")


def _labels(batch: Batch, classes: Any, program: Program) -> Targets:
    worth = classes[:, None] == np.arange(len(program.classes))
    return Targets(batch, worth.astype(np.float32), program.anchor)


def _split(
    theory: BaseTheory,
    data: Any,
    on: Any,
    random: np.random.Generator,
    ask: Callable[[Batch], Floats | None] = lambda _: None,
) -> _Split:
    program, (batch, classes) = theory.program, labelled(theory, data)
    targets = replace(_labels(batch, classes, program), probabilities=ask(batch))
    if on is not None:
        others = in_time_order(bind(on, program.inputs, theory=theory), program)
        others = labelled_strands(others, program)
        if (known := observed(others, program)) is None or not (known >= 0).any():
            raise DataError(f"no labels were found in {others.source or '`on`'} to score against")
        return _Split(
            targets, replace(_labels(others, known, program), probabilities=ask(others)), False
        )
    return _Split(*hold_out(targets, random), True)


def _learned(
    repaired: _Draft,
    original: BaseTheory,
    targets: Targets,
    merit: Callable[[BaseTheory], float],
    max_lines: int | None,
    seed: int,
    pooled: bool,
    say: Progress,
) -> list[_Draft]:
    """With learned rules, a few and as many as fit: beside the user's, or else in their place."""
    size = checks.size(repaired.theory)
    room = ROOM if max_lines is None else max_lines - size
    plans = [(repaired, min(each, _WIDEST)) for each in {min(_SMALL, room), room} if each >= 6]
    if max_lines is not None and room < max_lines / 3:
        bare = declarations(original)
        gone = Change("all the written rules dropped, for lack of room", None, 0.0)
        plans.append((_Draft(bare, [gone], merit(original)), max_lines - editing.lines(bare)))
    plans.sort(key=lambda plan: plan[1])
    drafts, learners, spent, total = [], dict[BaseTheory, Learner](), 0, sum(n for _, n in plans)
    for base, lines in plans:
        if base.theory not in learners:
            learners[base.theory] = Learner(base.theory, targets, seed, pooled)

        def progress(done: float, spent: int = spent, lines: int = lines) -> None:
            say((spent + done * lines) / total, "learning new rules")

        found = learners[base.theory].learn(lines, progress)
        spent += lines
        if found:
            theory, text = found
            change = Change(text, None, merit(theory) - base.merit)
            kept = [each for each in base.changes if not each.text.startswith("strength ")]
            changes = sorted([change, *kept], key=lambda each: -each.effect)
            drafts.append(_Draft(theory, changes, base.merit + change.effect))
    return drafts


def _report(
    scored: dict[str, Predictor],
    split: _Split,
    changes: list[Change],
    dropped: list[tuple[str, str]],
) -> Report:
    test = split.test
    known = test.labelled
    stored = {} if test.probabilities is None else {"model": test.probabilities.argmax(axis=1)}
    codes = {
        name: stored[name] if name in stored else np.asarray(each.predict(test.batch).codes)
        for name, each in scored.items()
    }
    accuracy = {name: float(test.earned(each)[known].mean()) for name, each in codes.items()}
    same = float((codes["model"] == codes["rules"])[known].mean()) if "model" in codes else None
    return Report(
        accuracy, same, int(known.sum()), test.batch.source, split.held_out, changes, dropped
    )
