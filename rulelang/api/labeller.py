"""The public methods that theories, models and chains of them all have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rulelang.data import bind
from rulelang.engines.predictor import Predictor

if TYPE_CHECKING:
    from rulelang.api.chained import Chained
    from rulelang.explain import Explanation
    from rulelang.results.feature_table import Features
    from rulelang.results.scoring import Score


class Labeller(Predictor):
    """A predictor that can also explain its labels, and hand them on to a theory."""

    def explain(
        self, data: Any, record: str | int | None = None, position: int | None = None, **asked: Any
    ) -> Explanation:
        """Why a position has its label.

        data: records, in any form that `predict` takes.
        record: its name, or its number from 1. It may be left out if there is only one.
        position: counts from 1, as it is printed.
        why: a predicate or value, or several, to explain in place of the label.
        depth: how many levels of reasons to give.
        strand: with "minus", the reasons are those of the reverse complement, at the same base.
        engine: as for `predict`.
        """
        from rulelang.explain import explain

        return explain(self, data, record, position, **asked)

    def find(
        self,
        data: Any,
        *,
        show: Sequence[str] = (),
        both_strands: bool = False,
        topology: str | None = None,
        **running: Any,
    ) -> Features:
        """The features that the theory's `feature` statements give.

        data: records, in any form that `predict` takes.
        show: predicates and values to keep, from where each feature's source begins.
        both_strands: read DNA's reverse complement too, as `strands both.` always does.
        topology: "linear" or "circular"; by default, what each record's file says.
        engine, threads: as for `predict`.
        """
        from rulelang.engines.feature_search import on_plus_strand
        from rulelang.results.feature_table import Features

        batch = replace(bind(data, self.program.inputs, theory=self), unfinished=False)
        names, strands = [show] if isinstance(show, str) else show, self.program.both_strands
        blocks = on_plus_strand(self, [batch], names, both_strands or strands, topology, **running)
        ((result, found),) = blocks
        return Features(self.program, result.batch, found)

    def score(self, data: Any, *, tolerance: int | None = None, **running: Any) -> Score:
        """How its labels and features compare with the observed ones, as `rulelang score` says.

        data: records with labels or known features, in any form that `predict` takes.
        tolerance: how far each end of a feature may be from the known one, and still be near it.
        engine, threads: as for `predict`.
        """
        from rulelang.engines.feature_search import for_scoring
        from rulelang.results.scoring import Scorer

        scorer = Scorer(self.program, **({} if tolerance is None else {"tolerance": tolerance}))
        batch = replace(bind(data, self.program.inputs, theory=self), unfinished=False)
        for result in for_scoring(self, [batch], **running):
            scorer.add(result)
        return scorer.result()

    def then(self, theory: Any) -> Chained:
        """A predictor that runs this one, and then a theory on its probabilities.

        theory: a Theory or its path. Its number input `p-CLASS` is that class's probability.
        """
        from rulelang.api.chained import Chained
        from rulelang.api.theory import Theory

        return Chained(self, theory if isinstance(theory, Theory) else Theory.from_file(theory))
