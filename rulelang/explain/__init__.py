"""Why a label was given, or a predicate holds, or does not.

mapped_theory  the user's expressions as nodes      facts  their values in one record
proofs         steps for names, with state folded   steps  the tree that is cut from them
path_proofs    steps for a grammar's labels         ledger what each stretch of a path earns
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from rulelang.data import Batch, bind, observed
from rulelang.data.annotation import has_features
from rulelang.data.feature_labels import with_feature_labels
from rulelang.data.timeline import reordered, time_order
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError
from rulelang.explain import finding
from rulelang.explain.explanation import Explanation
from rulelang.explain.facts import facts_of
from rulelang.explain.ledger import listed_runs
from rulelang.explain.mapped_theory import mapped_theory
from rulelang.explain.proofs import Prover
from rulelang.explain.steps import DEEPEST, DEPTH, Step, trees
from rulelang.explain.weights import model_step
from rulelang.program import LABEL
from rulelang.results.strands import named_strands
from rulelang.results.writers.instants import Instants

if TYPE_CHECKING:
    from rulelang.learning.base_model import BaseModel

__all__ = ["Explanation", "Step", "explain", "explain_blocks", "steps_at", "theory_of"]


def theory_of(predictor: Predictor) -> BaseTheory:
    """A theory itself, or the one that a model was refined from."""
    return predictor if isinstance(predictor, BaseTheory) else cast("BaseModel", predictor).theory


def explain(predictor: Predictor, data: Any, *place: Any, **options: Any) -> Explanation:
    """`explain_blocks`, on data in any form that `predict` takes."""
    batch = bind(data, predictor.program.inputs, theory=predictor)
    return explain_blocks(predictor, [batch], *place, **options)


def explain_blocks(
    predictor: Predictor,
    blocks: Iterable[Batch],
    record: str | int | None = None,
    position: int | None = None,
    *,
    why: str | Sequence[str] | None = None,
    depth: int = DEPTH,
    strand: str = "plus",
    engine: str = "auto",
) -> Explanation:
    """`Theory.explain`, which describes the arguments, on a stream of bound blocks."""
    program, theory = predictor.program, theory_of(predictor)
    if not 0 <= depth <= DEEPEST:
        raise RulelangError(f"the depth must be from 0 to {DEEPEST}, not {depth}")
    names = finding.subjects(why, program)
    batch = finding.record_in(blocks, record)
    at = finding.position_in(batch, position, program)
    if strand not in ("plus", "minus"):
        raise RulelangError(f"a strand is plus or minus, not {strand!r}")
    if strand == "minus":
        batch, at = named_strands(batch, program).records(1, 2), batch.positions - 1 - at
    batch = with_feature_labels(batch, program) if has_features(batch) else batch
    asked = at
    if (order := time_order(batch, program.time)) is not None:
        batch, at = reordered(batch, order), at if program.anchor else order.tolist().index(at)
    if LABEL in names and program.anchor not in (None, at + 1):
        raise RulelangError(
            f"the label is that of the anchor, position {program.anchor}: leave out the position, "
            "or ask why of a predicate"
        )
    (facts,) = facts_of(mapped_theory(theory), batch, engine)
    steps = steps_at(predictor, Prover(facts), names, at, depth)
    if order is not None:
        says = f"the rows are not in order of time: this one is {at + 1} in that order, as below"
        steps.insert(0, Step("positions", "", at + 1, says))
    cells = {each.name: facts.cell(each.name, at) for each in program.inputs}
    if source := program.time:
        (cells[source.name],) = Instants.of(batch, source)[at : at + 1].cells().tolist()
    truth = observed(batch, program)
    seen = -1 if truth is None else int(truth[0 if program.anchor else at])
    return Explanation(
        predictor.name,
        batch.name(0),
        asked + 1,
        cells,
        program.classes[seen].name if seen >= 0 else None,
        steps,
    )


def steps_at(
    predictor: Predictor, prover: Prover, names: Sequence[str], at: int, depth: int = DEPTH
) -> list[Step]:
    """A tree for each name, at a position (from 0) of the prover's record."""
    facts = prover.facts
    model = None if theory_of(predictor) is predictor else cast("BaseModel", predictor)
    if prover.path and not prover.path.fits:
        model = None  # A model obeys the grammar too, so the theory says why it has no path.
    # Rules that training kept hard are still the written ones, so their proof is the model's too.
    # But a model of a grammar has a path of its own.
    softened = model and (prover.path or not model.training.get("hard_rules"))
    steps = trees([prover.asked(n, at) for n in names if n != LABEL or not softened], depth)
    if model and LABEL in names:
        steps.insert(0, model_step(model, facts, at))
        if prover.path:
            own = model.predict(facts.batch, engine=facts.engine)
            runs = listed_runs(own.class_codes(), (*own.classes, "?"), 0, at)
            steps.insert(1, Step("labels", LABEL, at + 1, f"the model's labels: {runs}"))
    return steps
