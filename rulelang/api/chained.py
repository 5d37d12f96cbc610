"""A model, and then a theory that reads its probabilities: a way to impose what one knows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rulelang.api.labeller import Labeller
from rulelang.api.theory import Theory
from rulelang.data import Batch, bind
from rulelang.data.batch import Column, Numbers, whole_records
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError, did_you_mean
from rulelang.program import Input
from rulelang.results.path_names import with_chances
from rulelang.results.prediction import Prediction

if TYPE_CHECKING:
    from rulelang.explain import Explanation

PREFIX = "p-"
"""The number input `p-helix` is the probability of the class `helix`."""


class Chained(Labeller):
    """It reads the first's inputs, and gives the theory's labels and predicates.

    A theory in first place gives its label a probability of 1, unless it has a grammar. A record
    that no path of the first fits has missing probabilities, and stays `?`.
    """

    def __init__(self, first: Predictor, theory: Theory) -> None:
        self.first, self._theory, self.name = first, theory, f"{first.name}, then {theory.name}"
        self.program = replace(theory.program, inputs=first.program.inputs)
        self.sources = [*getattr(first, "sources", ()), *theory.sources]
        if first.program.anchor is not None and first.program.anchor != theory.program.anchor:
            raise RulelangError(
                f"{first.name} labels only position {first.program.anchor}, "
                f"so {theory.name} needs the line `anchor {first.program.anchor}.`"
            )
        self._classes = {PREFIX + each.name: k for k, each in enumerate(first.program.classes)}
        self._feeds = {each: self._feed(each) for each in theory.program.inputs}
        exact = {feed for each, feed in self._feeds.items() if each.keeps_digits}
        inputs = (
            replace(e, keeps_digits=True) if e.name in exact else e for e in first.program.inputs
        )
        self.program = replace(self.program, inputs=tuple(inputs))
        if not any(isinstance(feed, int) for feed in self._feeds.values()):
            example = next(iter(self._classes), f"{PREFIX}CLASS")
            raise RulelangError(
                f"{theory.name} reads no probability of {first.name}: "
                f"declare one as in `input {example} : number.`"
            )

    def __reduce__(self) -> tuple[type[Chained], tuple[Predictor, Theory]]:
        return Chained, (self.first, self._theory)

    def _feed(self, wanted: Input) -> int | str:
        """The class whose probability the input is, or else the first's input that it is."""
        if wanted.kind == "number" and wanted.name in self._classes:
            return self._classes[wanted.name]
        own = [e.name for e in self.program.inputs if replace(e, name=wanted.name) == wanted]
        if wanted.name in own:
            return wanted.name
        if len(own) == 1 and wanted.kind in ("protein", "dna"):
            return own[0]
        offered = [*self._classes, *(each.name for each in self.program.inputs)]
        hint = did_you_mean(wanted.name, offered) or f"it gives {', '.join(offered)}"
        raise RulelangError(
            f"{self._theory.name} reads `{wanted.name}`, which {self.first.name} does not give: "
            + ("it is declared as another kind" if wanted.name in offered else hint)
        )

    def predict_blocks(
        self,
        blocks: Iterable[Batch],
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
    ) -> Iterator[Prediction]:
        for block in whole_records(bind(b, self.program.inputs, theory=self) for b in blocks):
            first = self._first(block, engine, threads)
            found = self._theory.predict(
                self._fed(first), show=show, engine=engine, threads=threads
            )
            codes = found.codes
            if codes is not None and len(unfit := first.unfit_records()):
                rows = np.isin(np.arange(len(found)), unfit).repeat(np.diff(found.offsets))
                codes = np.where(rows, np.uint8(len(found.classes)), codes)
                if found.probabilities is not None:
                    found.probabilities[rows] = 0
            yield replace(found, program=self.program, batch=block, codes=codes)

    def explain(
        self, data: Any, record: str | int | None = None, position: int | None = None, **asked: Any
    ) -> Explanation:
        """The theory's reasons, in which the probabilities are inputs."""
        from rulelang.explain.finding import record_in

        batch = record_in([bind(data, self.program.inputs, theory=self)], record)
        first = self._first(batch, asked.get("engine", "auto"), None)
        if first.unfit and not asked.get("why") and isinstance(self.first, Labeller):
            return self.first.explain(batch, None, position, **asked)
        return self._theory.explain(self._fed(first), None, position, **asked)

    def _first(self, batch: Batch, engine: str, threads: int | None) -> Prediction:
        show = with_chances(self.first.program)
        return self.first.predict(batch, show=show, engine=engine, threads=threads)

    def _fed(self, first: Prediction) -> Batch:
        inputs = self._theory.program.inputs
        return replace(first.batch, columns=self._columns(first), bound_to=inputs)

    def _columns(self, first: Prediction) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        for wanted, feed in self._feeds.items():
            if isinstance(feed, str):
                columns[wanted.name] = first.batch.columns[feed]
                continue
            chances: Any = first.probabilities
            chances = first.class_codes() == feed if chances is None else chances[:, feed]
            known = first.class_codes() < len(first.classes)
            if first.program.anchor is not None:
                chances, known = (each.repeat(first.batch.lengths) for each in (chances, known))
            units = np.rint(chances.astype(np.float64) * 10**wanted.places).astype(np.int64)
            columns[wanted.name] = Numbers(units, known, wanted.places)
        return columns
