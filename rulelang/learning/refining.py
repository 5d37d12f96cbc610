"""Refining: from a theory and labelled records to a trained model."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch, bind, observed
from rulelang.data.annotation import has_features
from rulelang.data.timeline import reordered, time_order
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, RulelangError, did_you_mean
from rulelang.learning.base_model import BaseModel
from rulelang.learning.empty_tables import with_tables_filled
from rulelang.learning.features.supply import Supply
from rulelang.learning.grammar_fit import numbers_without
from rulelang.learning.judging import cases_in
from rulelang.learning.look_ahead import LookAhead, allowed_look_ahead, described
from rulelang.learning.network.ensemble import Written, train
from rulelang.learning.network.recipes import for_cases, recipe
from rulelang.learning.usable_labels import Misfit, usable_labels
from rulelang.learning.words.word_model import WordModel
from rulelang.learning.words.word_refining import is_on_words, trained_tagger
from rulelang.program import Program
from rulelang.program.nodes import Const
from rulelang.results.scoring.measures import measure_for
from rulelang.results.strands import labelled_strands
from rulelang.runtime.translator import Integers

_NAMES = {"default": "refined"}
Progress = Callable[[float, str], None]
ClassWeights = str | Mapping[str, float] | None


def labelled(theory: Predictor, data: Any, features: Any = None) -> tuple[Batch, NDArray[np.int16]]:
    """The bound data in order of time, and their class numbers, if there is something to learn."""
    program = theory.program
    if len(program.classes) < 2:
        raise RulelangError(
            f"{theory.name} has {'one class' if program.classes else 'no classes'}, so there is "
            "nothing to learn: declare at least two, as in `class helix = H.`"
        )
    batch = replace(bind(data, program.inputs, theory=theory), unfinished=False)
    if (order := time_order(batch, program.time)) is not None and features is not None:
        raise DataError("features go with a record's rows by position: sort both by time first")
    batch = labelled_strands(reordered(batch, order), program)
    targets, where = observed(batch, program), batch.source or "the data"
    if targets is None and has_features(batch):
        raise DataError(
            f"the features of {where} give no labels, since no `feature` statement names a class, "
            "a part, or a phrase whose parts are all of one class"
        )
    if targets is None or not (targets >= 0).any():
        raise DataError(
            f"no labels were found in {where}, and training needs them: name their column with "
            "--label, or their file with --labels"
        )
    if len(present := np.flatnonzero(np.bincount(targets[targets >= 0]))) == 1:
        name = program.classes[present[0]].name
        raise DataError(f"every label in {where} is of class `{name}`: training needs two classes")
    return batch, targets


def refine(
    theory: BaseTheory,
    data: Any,
    *,
    features: Any = None,
    embed: Any = None,
    method: str = "default",
    look_ahead: LookAhead = None,
    maximise: str | None = None,
    seed: int = 0,
    epochs: int | None = None,
    members: int | None = None,
    hidden: int | None = None,
    rate: float | None = None,
    pull: float | None = None,
    class_weights: ClassWeights = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> BaseModel:
    """Train a model from the theory and labelled records. `Theory.refine` explains the options."""
    batch, targets = labelled(theory, data, features)
    check_setting("seed", seed, 0, 2**63, whole=True)
    check_setting("epochs", epochs, 1, 100_000, whole=True)
    check_setting("rate", rate, 1e-9, 1e9)
    rows, name = int((targets >= 0).sum()), f"{theory.name} ({_NAMES.get(method, method)})"
    about = {"method": method, "seed": int(seed), "records": len(batch), "labels": rows}
    of_networks = {"members": members, "hidden": hidden, "pull": pull, "features": features}
    of_networks |= {"embed": embed or None, "class_weights": class_weights}
    of_networks["look_ahead"] = None if look_ahead == "all" else look_ahead
    given: dict[str, Any]
    if is_on_words(theory.program, method, **of_networks):
        given = {"seed": seed, "epochs": epochs, "rate": rate, "has_rules": method != "no-rules"}
        given |= {"threads": threads, "progress": progress}
        measure = measure_for(theory.program, maximise)
        tagger = trained_tagger(theory, batch, targets, measure, **given)
        tagger.report.update(about, look_ahead=None)
        _warn_if_interrupted(tagger.report)
        return WordModel(theory, tagger, name)

    theory = with_tables_filled(theory, batch)
    program, method = theory.program, "default" if method == "network" else method
    ahead = allowed_look_ahead(program, look_ahead)
    measure = measure_for(program, maximise or ("accuracy" if class_weights else None))
    design, schedule = recipe(method, program, batch, rows, look_ahead=ahead)
    check_setting("members", members, 1, 1000, whole=True)
    check_setting("hidden", hidden, 1, 4096, whole=True)
    check_setting("pull", pull, 0, 100)
    given = {"epochs": epochs, "members": members, "rate": rate, "pull": pull}
    given["class_weights"] = class_weights_of(class_weights, program, targets)
    vectors = None
    if supply := Supply.of(features, embed, batch):
        if supply.embedder and ahead is not None:
            raise RulelangError(
                "an embedding reads the whole record, but this model "
                f"{described(ahead)}: allow more with --look-ahead all"
            )
        vectors = supply.rows(batch, threads)
        design, schedule = recipe(method, program, batch, rows, vectors.shape[1], ahead)
    if program.anchor is None and not program.grammar:
        schedule = for_cases(schedule, rows, cases_in(targets, batch.offsets)[0])
    schedule = replace(schedule, **{name: v for name, v in given.items() if v is not None})
    if hidden:
        design = (
            replace(design, width=hidden) if design.layers else replace(design, embedding=hidden)
        )

    misfits, fitting = list[Misfit](), stage(progress, 0, 0.2)
    if has_paths := bool(program.grammar and design.rules):
        refuse_with_grammar(class_weights=class_weights)
        targets, misfits = usable_labels(program, batch, targets, threads)
        progress = stage(progress, 0.2, 1)

    def numbers(held_out: list[Integers]) -> list[dict[Const, float]]:
        settings: dict[str, Any] = {"seed": seed, "pull": pull, "threads": threads}
        return numbers_without(program, batch, targets, held_out, progress=fitting, **settings)

    ensemble = train(
        program,
        batch,
        targets,
        design,
        schedule,
        vectors=vectors,
        measure=measure,
        written=Written(theory.predict(batch, threads=threads).class_codes(), method == "default"),
        numbers=numbers if has_paths else None,
        seed=seed,
        threads=threads,
        progress=progress,
    )
    ensemble.report.update(about, schedule=asdict(schedule))
    ensemble.report["look_ahead"] = ahead
    if misfits:
        ensemble.report["misfits"] = misfits
    if supply:
        ensemble.report["features"] = supply.needs(design.vectors)
    _warn_if_interrupted(ensemble.report)
    model = BaseModel(theory, ensemble, name)
    # The given features were those of the training records, so the model does not keep them.
    return model.with_features(embed=supply.embedder) if supply else model


def _warn_if_interrupted(report: Mapping[str, Any]) -> None:
    if report["interrupted"]:
        warnings.warn("training was interrupted: the model is the best so far", stacklevel=4)


def stage(progress: Progress | None, start: float, stop: float) -> Progress:
    """Reports the progress of a stage that lies between two shares of the whole work."""
    return lambda done, text: progress(start + (stop - start) * done, text) if progress else None


def refuse_with_grammar(**settings: Any) -> None:
    if given := [name for name, value in settings.items() if value is not None]:
        option = f"--{given[0].replace('_', '-')}"
        raise RulelangError(
            f"a grammar is fitted by the likelihood of whole records, which takes no {option}"
        )


def check_setting(name: str, value: Any, low: float, high: float, whole: bool = False) -> None:
    kinds = (int, np.integer) if whole else (int, float, np.integer, np.floating)
    if value is not None and not (isinstance(value, kinds) and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise RulelangError(f"`{name}` must be {kind} from {low:g} to {high:g}, not {value!r}")


def class_weights_of(
    given: ClassWeights, program: Program, targets: NDArray[np.int16]
) -> tuple[float, ...] | None:
    """Scaled so that the mean weight of a label is 1."""
    if given is None:
        return None
    names = [each.name for each in program.classes]
    shares = np.bincount(targets[targets >= 0], minlength=len(names)) / (targets >= 0).sum()
    if isinstance(given, str):
        if given != "balanced":
            raise RulelangError(f"class weights are `balanced` or CLASS=NUMBER, not `{given}`")
        weights = 1 / np.where(shares > 0, shares, 1)
    else:
        for name, weight in given.items():
            if name not in names:
                hint = did_you_mean(name, names) or f"it has {', '.join(names)}"
                raise RulelangError(f"the theory has no class `{name}` to weight: {hint}")
            check_setting(f"the weight of {name}", weight, 1e-6, 1e6)
        weights = np.array([given.get(name, 1) for name in names], float)
    return tuple((weights / (weights @ shares)).tolist())
