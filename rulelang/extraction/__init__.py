"""Rules back out of a model.

    targets    what the rules are fitted to: labels, and the model's probabilities
    repair/    the smallest changes to the user's theory, and a list of them
    evidence/  new terms that add up, if they earn their lines
    words/     the same from a model of words, with the words as lists
    checks     which of the theory's tests and properties still hold
    referee    what is given back, and the report on it

Every candidate is judged as printed text, on the ordinary engine.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulelang.data import Batch
from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import DataError, RulelangError, counted
from rulelang.extraction import checks, editing, includes
from rulelang.extraction.evidence.learner import Learner
from rulelang.extraction.fitted_grammar import GrammarNumbers, decode_edits
from rulelang.extraction.referee import Attempt, Referee, Revision
from rulelang.extraction.repair.const_trials import exact_consts
from rulelang.extraction.repair.diff import Change, differences
from rulelang.extraction.repair.search import Progress, Repair
from rulelang.extraction.summary import Report
from rulelang.extraction.targets import Floats, Targets, hold_out, variants
from rulelang.extraction.words.word_rules import WordRules
from rulelang.learning.base_model import BaseModel
from rulelang.learning.empty_tables import with_tables_filled
from rulelang.learning.look_ahead import LookAhead, allowed_look_ahead
from rulelang.learning.refining import (
    ClassWeights,
    check_setting,
    class_weights_of,
    labelled,
    refuse_with_grammar,
    stage,
)
from rulelang.learning.usable_labels import Misfit, usable_labels
from rulelang.learning.words.word_model import WordModel
from rulelang.results.scoring.measures import measure_for
from rulelang.runtime.threads import one_blas_thread
from rulelang.syntax import ast

__all__ = ["Change", "Report", "extract", "tune"]

ROOM = 100
"""The most lines that learned rules add, unless `max_lines` says otherwise."""
_WIDEST = 300
_LINE_PRICE = 2e-4
"""What each line must add to the measure, or else a quarter of one label's worth."""
_WORTH_TRYING, _GOOD = 0.004, 0.9
"""Evidence is sought if the repaired theory is so far behind the model, or is not so good."""
_MODEL = 0.499
"""The share of the say that the model has at each row. Ties go to the label."""
_ENOUGH, _MOST = 300_000, 500_000
"""Fewer positions than the first are made up with variants; more than the second are sampled."""


def extract(
    model: BaseModel,
    data: Any,
    *,
    max_lines: int | None = None,
    on: Any = None,
    look_ahead: LookAhead = None,
    maximise: str | None = None,
    waive: Sequence[str] = (),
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
    original, random = includes.flattened(model.theory), np.random.default_rng(seed)
    program, most = original.program, max_lines or np.inf
    least = editing.lines(editing.declarations(original)) + len(program.classes) + 6
    if most < min(least, checks.size(original)):
        raise _too_few_lines(max_lines, least)
    measure = measure_for(program, maximise or model.training.get("measure"))
    if look_ahead is None and "look_ahead" in model.training:
        look_ahead = "all" if model.look_ahead is None else model.look_ahead
    ahead = allowed_look_ahead(program, look_ahead)

    def asked(batch: Batch) -> Floats:
        """The model's probabilities, and in one more column its labels."""
        found = model.predict(batch, threads=threads)
        chances = np.asarray(found.probabilities, np.float32)
        return np.column_stack([chances, found.class_codes()])

    def said(targets: Targets) -> tuple[Floats, Any]:
        found = asked(targets.batch) if targets.probabilities is None else targets.probabilities
        return found[:, :-1], found[:, -1].astype(np.intp)

    stage(progress, 0, 0.1)(0, "running the model")
    whole, keep = labelled(original, data), asked if model.supply else lambda _: None
    referee = Referee(original, whole, on, measure, ahead, waive, random, keep)

    def judged(drafts: Sequence[Attempt]) -> tuple[BaseTheory, Report]:
        if not (best := referee.first_good(drafts)):
            raise _too_few_lines(max_lines, checks.size(original))
        theory, dropped = checks.keep_passing(best.theory, original, referee.test.batch, max_lines)
        changes = includes.relined(referee.changes(best), original, model.theory)
        dropped, misfits = [*best.dropped, *dropped], _misfits(original, whole, threads)
        return theory, referee.report(theory, said(referee.test)[1], changes, dropped, misfits)

    if isinstance(model, WordModel) and ahead is None:
        say = stage(progress, 0.1, 0.9)
        with one_blas_thread:
            rules = WordRules(model, whole[0], referee, random)
            drafts = rules.drafts(max_lines, lambda done: say(done, "weighing the words"))
        if checks.size(original) <= most:
            drafts.append(Attempt(original, []))
        return judged(drafts)

    labels = referee.fit.shortened(_MOST, original, random)
    chances, codes = said(labels)
    # A row with no label is worth what the model says alone.
    # A model that kept the rules hard is as sure of their faults as of the rest.
    share = 0.05 if model.training.get("hard_rules") else _MODEL
    targets = labels.with_model(chances, share, np.ones(len(program.classes), np.float32))
    if program.grammar:
        mended = _fitted_grammar(
            referee, seed=seed, threads=threads, progress=stage(progress, 0.1, 0.4)
        )
    else:
        weights = model.training.get("schedule", {}).get("class_weights")
        weights = np.array(weights or labels.class_weights(codes, measure), np.float32)
        weighted = labels.with_model(chances, share, weights)
        mended = _repaired(referee, weighted, seed, stage(progress, 0.1, 0.4))
    drafts = [each for each in (mended, Attempt(original, [])) if checks.size(each.theory) <= most]

    reached = labels.figure(labels.codes(mended.theory), measure)
    lead = labels.figure(codes, measure) - reached
    training = choosing = targets
    if not drafts or lead > _WORTH_TRYING or reached < _GOOD:
        missing = _ENOUGH - int(targets.batch.positions)
        has_numbers = any(each.kind == "number" for each in program.inputs)
        can_teach = lead > _WORTH_TRYING or _may_be_better(labels, codes, referee, mended.theory)
        if model.supply or has_numbers or not can_teach:
            # Records cannot be made up and labelled, so only real ones can show up a fit by luck.
            with suppress(DataError):
                training, choosing = hold_out(targets, random)
        elif missing > 0:
            made = variants(targets, min(missing, 40 * targets.batch.positions), random)
            training = choosing = targets.joined(
                Targets(made, _MODEL * asked(made)[:, :-1], targets.anchor)
            )
        say = stage(progress, 0.4, 0.9)
        drafts += _with_evidence(referee, training, labels, max_lines, seed, say)

    stage(progress, 0.9, 1)(0, "measuring the changes")
    price = max(_LINE_PRICE, 0.25 / len(targets.at))
    drafts.sort(
        key=lambda d: (
            price * checks.size(d.theory) - choosing.figure(choosing.codes(d.theory), measure)
        )
    )
    return judged(drafts)


def tune(
    theory: BaseTheory,
    data: Any,
    *,
    on: Any = None,
    look_ahead: LookAhead = None,
    maximise: str | None = None,
    waive: Sequence[str] = (),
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
    whole = labelled(theory, data)
    filled = with_tables_filled(theory, whole[0])
    original = includes.flattened(filled)
    program, say = original.program, stage(progress, 0, 0.9)
    measure, ahead = measure_for(program, maximise), allowed_look_ahead(program, look_ahead)
    misfits = _misfits(original, whole, threads)
    referee = Referee(original, whole, on, measure, ahead, waive, np.random.default_rng(seed))
    if program.grammar:
        refuse_with_grammar(rate=rate, class_weights=class_weights)
        settings = {"seed": seed, "steps": epochs, "pull": pull, "threads": threads}
        drafts = [_fitted_grammar(referee, progress=say, **settings)]
    elif not program.weights and not exact_consts(original):
        hint = "refine it to a model, and `rulelang extract` can repair its rules"
        raise RulelangError(f"{theory.name} has no numbers that training may change: {hint}")
    else:
        given = {"epochs": epochs, "rate": rate, "pull": pull}
        training: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None
        }
        weights = class_weights_of(class_weights, program, referee.fit.classes)
        drafts = _tuned(referee, weights, partial(_repaired, seed=seed, say=say, **training))

    stage(progress, 0.9, 1)(0, "measuring the changes")
    if not (best := referee.first_good(drafts)) or not best.steps:
        return theory, referee.report(original, None, [], [], misfits)
    reason = "kept as they are, but they do not hold"
    broken = checks.failing(best.theory, original, referee.test.batch)
    failed = [(checks.title_of(each), reason) for each in broken]
    changes = includes.relined(referee.changes(best), original, filled)
    report = referee.report(best.theory, None, changes, failed, misfits)
    return includes.restored(best.theory, original, filled), report


def _may_be_better(labels: Targets, codes: Any, referee: Referee, mended: BaseTheory) -> bool:
    """Whether the model's `codes` beat the original, and the repairs lead them only by chance.

    Repairs are fitted to these very labels, so with few of them they seem better than they are.
    """
    weighted = replace(labels, worth=labels.worth * labels.class_weights(codes, referee.measure))
    earned = weighted.earned(codes)
    is_ahead = earned.sum() > weighted.earned_by(referee.original).sum()
    return is_ahead and not weighted.beats_chance(weighted.earned_by(mended) - earned)


def _too_few_lines(most: int | None, least: int) -> RulelangError:
    said = f"no rules that do as well as this theory fit in {most} lines"
    return RulelangError(f"{said}: allow at least {least}")


def _misfits(theory: BaseTheory, whole: tuple[Batch, Any], threads: int | None) -> list[Misfit]:
    return usable_labels(theory.program, *whole, threads)[1] if theory.program.grammar else []


def _tuned(
    referee: Referee, given: Sequence[float] | None, repaired: Callable[..., Attempt]
) -> list[Attempt]:
    """The best first. The classes' weights depend on the outcome, so they may need a second try."""
    labels, measure, drafts = referee.fit, referee.measure, list[tuple[float, Attempt]]()
    codes, last = labels.codes(referee.original), None
    for _ in range(2):
        weights = np.array(given or labels.class_weights(codes, measure), np.float32)
        if last is not None and np.ptp(np.log(weights / last)) < 0.3:
            break
        draft = repaired(
            referee, replace(labels, worth=labels.worth * weights), keep_structure=True
        )
        codes, last = labels.codes(draft.theory), weights
        drafts.append((labels.figure(codes, measure), draft))
    return [draft for _, draft in sorted(drafts, key=lambda each: -each[0])]


def _repaired(
    referee: Referee, targets: Targets, seed: int, say: Progress, **options: Any
) -> Attempt:
    original, measure, ahead = referee.original, referee.measure, referee.ahead
    repair = Repair(
        original, targets, measure, seed, say, ahead=ahead, allows=referee.allows, **options
    )
    theory = repair.run()
    steps = [
        Revision(each.text, each.line, partial(editing.applied, theory, each.undo))
        for each in differences(original, theory)
    ]
    if not options.get("keep_structure"):
        theory = editing.rewrapped(editing.tidied(theory, original), original)
    return Attempt(theory, steps)


def _fitted_grammar(referee: Referee, **settings: Any) -> Attempt:
    original = referee.original
    fit = GrammarNumbers(original, referee.fit, maximise=referee.measure.name, **settings)

    def decoded(theory: BaseTheory) -> BaseTheory:
        return editing.edited_theory(theory, decode_edits(theory, fit.is_likeliest))

    chosen = editing.most_of(fit.changed, lambda some: referee.allows(decoded(fit.written(some))))
    fitted = editing.rewrapped(fit.written(chosen), original)
    steps = [Revision(f"{counted(len(chosen), 'number')} fitted", None, lambda: decoded(original))]
    steps *= bool(chosen)
    for _, text in decode_edits(fitted, fit.is_likeliest):
        steps.append(Revision(text.strip(), None, lambda: fitted))
    return Attempt(decoded(fitted), steps)


def _with_evidence(
    referee: Referee,
    targets: Targets,
    labels: Targets,
    max_lines: int | None,
    seed: int,
    say: Progress,
) -> Iterator[Attempt]:
    """Beside the rules as they were written; or in their place, if they leave too few lines."""
    original, properties = referee.original, referee.properties
    inner = properties.of_the_rules_alone(original)
    reason = "dropped, as they are true of your rules for a class, but never were of the label"
    reasons = {checks.title_of(each): reason for each in inner}
    hosts = [checks.without(original, inner, original)]
    if max_lines and 3 * checks.size(original) > max_lines and not original.program.grammar:
        hosts += filter(None, [_without_rules(hosts[0])])
    for done, host in enumerate(hosts):
        room = min(max_lines - checks.size(host), _WIDEST) if max_lines else ROOM
        kept = set(map(checks.title_of, checks.checks_of(host)))
        titles = map(checks.title_of, checks.checks_of(original))
        lost = [(each, reasons.get(each, checks.NO_ROOM)) for each in titles if each not in kept]
        progress = stage(say, done / len(hosts), (done + 1) / len(hosts))
        for runs in (labels, None):
            learner = Learner(
                host, targets, referee.measure, referee.ahead, properties.titles, seed, runs
            )
            with one_blas_thread:
                found = list(learner.learn(room, progress))
            for theory, text, unbarred in found:
                steps = [Revision(text + _fate(original, theory), None, lambda: original)]
                steps += (
                    Revision(f'the evidence is held to property "{title}"', None, undone)
                    for title, undone in unbarred.items()
                )
                yield Attempt(theory, steps, lost)
            # A proposed grammar cannot be made to obey every property, as plain evidence can.
            if not learner.grammar or any(referee.allows(each.theory) for each in found):
                break


def _fate(original: BaseTheory, theory: BaseTheory) -> str:
    """What has become of the user's rules."""
    before, now = set(original.program.predicates), set(theory.program.predicates)
    classes = {each.name for each in original.program.classes}
    renamed = sorted(now - before - classes)
    gone = sorted(before - now - classes)
    said = f"; your rules for the classes now define {', '.join(renamed)}" * bool(renamed)
    return said + f"; the rules for {', '.join(gone)} are dropped" * bool(gone)


def _without_rules(theory: BaseTheory) -> BaseTheory | None:
    """Its declarations, tables and sets, and the properties that need no more.

    None if something else, such as a feature, cannot do without the rules.
    """
    kinds = ast.Rule | ast.Strength | ast.ValueStatement | ast.Initially | ast.TestStatement
    gone: list[ast.Statement] = [each for each in theory.statements if isinstance(each, kinds)]
    classes = {each.name for each in theory.program.classes}
    names = {*theory.program.predicates, *theory.program.values} - classes
    names = {name.partition("@")[0] for name in names}
    gone += [each for each in checks.checks_of(theory) if editing.predicates_named(each, names)]
    return editing.applied(theory, {editing.removal(each) for each in gone})
