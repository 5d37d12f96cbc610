"""The public methods that theories, models and chains of them all have."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulelang.engines.predictor import Predictor

if TYPE_CHECKING:
    from rulelang.api.chained import Chained
    from rulelang.explain import Explanation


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
        engine: as for `predict`.
        """
        from rulelang.explain import explain

        return explain(self, data, record, position, **asked)

    def then(self, theory: Any) -> Chained:
        """A predictor that runs this one, and then a theory on its probabilities.

        theory: a Theory or its path. Its number input `p-CLASS` is that class's probability.
        """
        from rulelang.api.chained import Chained
        from rulelang.api.theory import Theory

        return Chained(self, theory if isinstance(theory, Theory) else Theory.from_file(theory))
