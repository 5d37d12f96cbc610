"""From a theory and labelled words to a tagger: its settings, its held-out figure, its training."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch
from rulelang.data.batch import offsets_of
from rulelang.engines import Engines
from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError
from rulelang.learning.judging import Judge
from rulelang.learning.network.path_loss import lattice_of
from rulelang.learning.words import templates
from rulelang.learning.words.chain import ChunkChain
from rulelang.learning.words.course import course_for
from rulelang.learning.words.tagger import Tagger
from rulelang.learning.words.tagger_fit import Fitter, LabelledPieces, Weights
from rulelang.program import LABEL, Program
from rulelang.program.finer import rounded
from rulelang.results.scoring.measures import Measure, measure_for
from rulelang.results.spans import ChunkFinder
from rulelang.runtime.threads import one_blas_thread
from rulelang.runtime.translator import Floats, Integers

_FOLDS, _ENOUGH = 5, 2500
"""A fifth of the data is held out at a time, until so many positions have been."""
_MOST_HELD = 15_000
"""About the most positions that are held out at a time."""
_TEMPERATURES = (0.7, 1, 1.4, 2, 2.8, 4)
"""The weights are divided by one of these. That changes the probabilities, but not the labels."""
_NEGLIGIBLE = 0.01
"""A cue whose weights all lie this close together is left out of the model."""
_BINDING = 1000
"""What the rules' label earns in a model that is to give it."""


def obstacle(program: Program) -> str | None:
    """Why this theory cannot be refined on words, if it cannot."""
    if not any(each.kind == "symbol" for each in program.inputs):
        return "has no `symbol` input"
    reasons = {
        "a grammar of its own": program.grammar,
        "an anchor": program.anchor,
        "a time": program.time,
    }
    return next((f"has {what}" for what, is_so in reasons.items() if is_so), None)


def is_on_words(program: Program, method: str, **of_networks: Any) -> bool:
    """Whether this method trains a tagger. `of_networks` are the options that only they take."""
    given = [name.replace("_", "-") for name, value in of_networks.items() if value is not None]
    if method == "words":
        if reason := obstacle(program):
            raise RulelangError(f"the method `words` cannot refine a theory that {reason}")
        if given:
            option = f"--{given[0]}"
            raise RulelangError(f"the method `words` trains no network, so it takes no {option}")
        return True
    is_text = ChunkFinder.of(program) and all(each.kind != "number" for each in program.inputs)
    return method in ("default", "no-rules") and bool(is_text) and not (given or obstacle(program))


class _HeldOut(NamedTuple):
    positions: NDArray[np.int64]
    offsets: NDArray[np.int64]
    scores: Floats
    steps: Floats


def trained_tagger(
    theory: BaseTheory,
    batch: Batch,
    targets: NDArray[np.int16],
    measure: Measure,
    *,
    has_rules: bool,
    seed: int,
    epochs: int | None,
    rate: float | None,
    threads: int | None,
    progress: Callable[[float, str], None] | None,
) -> Tagger:
    """Fit to a class number for each position of the bound batch, or -1 for none."""
    word = templates.word_input(theory.program, batch)
    probes, chain = templates.probed(theory, word), ChunkChain.of(theory.program)
    plans = list(templates.of_rules(probes, word)) if has_rules else []
    plans += templates.of_inputs(theory.program, word)
    wanted = [LABEL, *(track.source for track in (*probes.predicates, *probes.lists))]
    results = Engines(rounded(probes.program)).run(batch, wanted, threads=threads)
    cues, laid, plans = templates.cues_of(plans, batch, results)
    chunks, written = ChunkFinder.of(theory.program), results[LABEL]
    fitting = chain.fitting(targets, batch.offsets, chunks)
    pieces = LabelledPieces(chain, cues.found(laid), fitting, batch.offsets)

    quality = measure_for(theory.program).of_labels(written, targets, batch.offsets)
    labels = int((targets >= 0).sum())
    cases = len(chunks.within(targets, batch.offsets).starts) if chunks else labels
    course = course_for(labels, cases, max(quality, 0) if has_rules else 0)
    course = course._replace(epochs=epochs or course.epochs, rate=rate or course.rate)
    paces = [plan.pace_at(course.learned, course.lead) for plan in plans]
    fitter = Fitter(chain, pieces, cues.by_row(paces), course)
    # The first rows are those of the rules' label, one for each class.
    agreement = chain.agreement(chunks)[: chain.classes if has_rules else 0]
    start = np.zeros((cues.firsts[-1], len(chain)), np.float32)
    start[: len(agreement)] = course.trust * agreement
    mistakes = _mistakes(written, targets, chunks, chain.classes)[: len(agreement)]
    caution = course.caution(mistakes)[:, None] * agreement

    held, everything = _parts_to_hold_out(pieces.lengths), np.arange(len(pieces))
    jobs = [everything, *(np.setdiff1d(everything, each) for each in held)]
    work, done = course.epochs * sum(pieces.lengths[each].sum() for each in jobs), 0

    def tick(positions: int) -> None:
        nonlocal done
        done += positions
        if progress:
            progress(done / work, "")

    def fit(chosen: Integers) -> tuple[Weights, bool]:
        weights, is_finished = fitter.fit(chosen, start, np.random.default_rng(seed), tick)
        weights.cues[: len(agreement)] += caution
        return weights, is_finished

    tried = []
    with one_blas_thread:
        final, is_finished = fit(everything)
        for training, part in zip(jobs[1:], held, strict=True):
            if not is_finished:
                break
            weights, is_finished = fit(training)
            positions, offsets, found = pieces.take(part)
            tried.append(_HeldOut(positions, offsets, found.scores(weights.cues), weights.steps))
    report: dict[str, Any] = {
        "measure": measure.name,
        "schedule": course._asdict(),
        "interrupted": not is_finished,
    }
    if tried and is_finished:
        report["tuning"] = _compared(fitter, tried, targets, written, measure, has_rules)
        temperature = min(_TEMPERATURES, key=lambda each: _loss(fitter, tried, each))
        final = Weights(final.cues / np.float32(temperature), final.steps / temperature)
        if report["tuning"]["is_rules"]:
            final.cues[: len(agreement)] += _BINDING * agreement
    is_kept = np.ptp(final.cues, axis=1) > _NEGLIGIBLE
    cues = cues.only(is_kept)
    program = replace(probes.program.pruned(cues.definitions), inputs=theory.program.inputs)
    report["reopened"] = chain.reopened(targets, pieces.fitting)
    return Tagger(program, chain, cues, final.cues[is_kept], final.steps.astype(np.float32), report)


def _mistakes(
    written: NDArray[Any], targets: NDArray[np.int16], chunks: ChunkFinder | None, classes: int
) -> Integers:
    """For each class, how often the rules gave it wrongly. A type of chunk counts as one class."""
    groups = np.arange(classes)
    if chunks:
        groups = np.unique([kind for _, kind in chunks.tags], return_inverse=True)[1]
    given = groups[written]
    is_wrong = (targets >= 0) & (given != groups[targets])
    return np.bincount(given[is_wrong], minlength=classes)[groups]


def _parts_to_hold_out(lengths: Integers) -> Sequence[Integers]:
    """Blocks of neighbouring pieces, so that a document stays on one side."""
    before, total = offsets_of(lengths)[:-1], int(lengths.sum())
    folds = before * max(_FOLDS, total // _MOST_HELD) // total
    parts = [np.flatnonzero(folds == k) for k in np.unique(folds)[::-1]]
    if len(parts) < 2:
        return []
    sizes = offsets_of(lengths[each].sum() for each in parts)
    return parts[: sizes.searchsorted(_ENOUGH)]


def _compared(
    fitter: Fitter,
    tried: list[_HeldOut],
    targets: NDArray[np.int16],
    written: NDArray[Any],
    measure: Measure,
    is_binding: bool,
) -> dict[str, Any]:
    """The model beside the rules on what was held out. The rules win only if they clearly lead."""
    chain, positions = fitter.chain, np.concatenate([each.positions for each in tried])
    offsets = offsets_of(np.concatenate([np.diff(each.offsets) for each in tried]))
    lattices = (lattice_of(chain.automaton, x.offsets, x.scores.T, x.steps) for x in tried)
    codes = chain.labels[np.concatenate([fitter.paths.best(each)[0] for each in lattices])]
    judge, rules = Judge(measure, targets[positions], offsets), written[positions]
    return {
        "labels": int((judge.observed >= 0).sum()),
        "model": judge.figure(codes),
        "rules": judge.figure(rules),
        "is_gain": judge.is_gain(codes, rules),
        "is_rules": is_binding and bool(np.ptp(codes)) and judge.is_gain(rules, codes, errors=3),
    }


def _loss(fitter: Fitter, tried: list[_HeldOut], temperature: float) -> float:
    """How poorly the probabilities foretell the held-out labels, with the weights divided so."""
    loss = 0.0
    for positions, offsets, scores, steps in tried:
        chances = fitter.expected(scores / temperature, steps / temperature, offsets).columns
        loss -= np.log((chances * fitter.pieces.fitting[positions]).sum(axis=1) + 1e-9).sum()
    return loss
