"""What `refine` says of a model: its figure beside the rules', and the properties it breaks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rulelang.data import Batch
from rulelang.engines import evaluate
from rulelang.engines.contract import Results
from rulelang.engines.paths.earnings import as_inputs
from rulelang.errors import counted
from rulelang.learning import look_ahead
from rulelang.learning.base_model import BaseModel
from rulelang.learning.network.ensemble import Ensemble
from rulelang.program import LABEL, Program
from rulelang.program.passes import given
from rulelang.results.scoring.measures import measure_for
from rulelang.results.scoring.tables import TextTable, as_text
from rulelang.verify.claims import positions_where


def broken_properties(model: BaseModel, batch: Batch, threads: int | None) -> list[list[str | int]]:
    """For each property about the labels: its title, and on how many records the model breaks it.

    A class's name in a property is taken to mean that the class is the label.
    """
    program = model.theory.program
    outputs = {LABEL, *(each.name for each in program.classes), *program.label_tests.values()}
    about = [
        p for p in program.properties if outputs & program.pruned([p.holds]).definitions.keys()
    ]
    if not about:
        return []
    names = [each.holds for each in about]
    if _has_own_paths(model):
        holds = model.on_its_paths(batch, names, threads)
    elif program.grammar:  # Trained without its rules, it has labels but no parts.
        return []
    else:
        holds = _with_labels(program, batch, model.predict(batch, threads=threads).codes, names)
    places = (positions_where(batch, ~holds[name], program.anchor) for name in names)
    counts = (len(np.unique(np.searchsorted(batch.offsets, each, "right"))) for each in places)
    return [[each.title, count] for each, count in zip(about, counts, strict=True)]


def _has_own_paths(model: BaseModel) -> bool:
    """Whether it chooses a path through its theory's grammar."""
    return isinstance(model.trained, Ensemble) and bool(model.trained.network.grammar)


def _with_labels(program: Program, batch: Batch, codes: object, names: Sequence[str]) -> Results:
    """Some definitions' values, with these class codes in place of the theory's own."""
    labels = np.asarray(codes).repeat(1 if program.anchor is None else batch.lengths)
    found = {each.name: labels == k for k, each in enumerate(program.classes)} | {LABEL: labels}
    reading = given(program, found)
    columns = {**batch.columns, **as_inputs(reading, found)}
    return evaluate(reading, Batch(batch.offsets, columns), names)


def summary(model: BaseModel) -> str:
    training, trained, factors = model.training, model.trained, list[float]()
    if isinstance(trained, Ensemble):
        size = f"{counted(len(trained.members), 'network')} of {trained.network.size:,} weights"
        factors = trained.network.class_factors.tolist()
    else:
        size = f"weights for {counted(len(trained.weights), 'cue')} from the words and the rules"
    ahead = look_ahead.described(model.look_ahead)
    lines = [f"{size}, trained on {training['labels']:,} labels; {ahead}"]
    if count := training.get("reopened"):
        lines.append(
            f"{counted(count, 'label')} of the data, such as an I- that opens a chunk, will be "
            "printed as the theory's scheme has them; the chunks are the same"
        )
    if tuning := training.get("tuning"):
        measure = measure_for(model.program, training["measure"])
        weighted = "class-weighted " * bool(training["schedule"].get("class_weights"))
        lines.append(
            f"{weighted}{measure.title} on the {tuning['labels']:,} labels held out for tuning: "
            f"{measure.shown(tuning['model'])}, and {measure.shown(tuning['rules'])} "
            "for the rules as written"
        )
        if tuning["is_rules"]:
            lines.append("nothing was gained, so the model gives the labels of the rules")
        elif not tuning["is_gain"]:
            lines.append(
                "the model does not beat the rules by more than chance: it may have gained nothing"
            )
        if cases := tuning.get("few_cases"):
            lines.append(
                f"the data hold only {counted(cases, 'case')}, too few to judge by: "
                "label more records that have one"
            )
    names = [each.name for each in model.program.classes]
    for name, factor in zip(names, factors, strict=False):
        if factor != 1 and len(names) == 2:
            lines.append(
                f"the label is {name} where its probability is over {1 / (1 + factor):.3g}"
            )
        elif factor != 1:
            lines.append(
                f"in choosing a label, the probability of {name} counts {factor:.3g} times"
            )
    if properties := training.get("properties"):
        rows = [[f'"{title}"', f"{n:,} of {training['records']:,}"] for title, n in properties]
        lines += ["", as_text([TextTable("<>", ["property", "records that break it"], rows)])]
        if any(count for _, count in properties) and not _has_own_paths(model):
            lines.append(
                "A model is not bound by properties. To bind it, write a grammar (`-->`) that "
                "says where each label may stand, and what may follow it."
            )
    return "\n".join(lines)
