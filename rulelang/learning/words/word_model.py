"""A tagger as a model. It labels whole records, and has no network."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rulelang.data import Batch, bind
from rulelang.data.batch import whole_records
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.paths.decoding import Asked
from rulelang.engines.stream import Stream
from rulelang.errors import RulelangError
from rulelang.learning.base_model import BaseModel
from rulelang.learning.network.circuit import NamedUnit
from rulelang.learning.network.influence import Influence, RuleWeight
from rulelang.learning.words.tagger import Tagger
from rulelang.program import LABEL
from rulelang.results.prediction import Prediction
from rulelang.source import Source


class WordModel(BaseModel):
    def __init__(self, theory: BaseTheory | Sequence[Source], tagger: Tagger, name: str) -> None:
        self.tagger, self.name, self.supply = tagger, name, None
        self._hold(theory, tagger.program)

    @property
    def trained(self) -> Tagger:
        return self.tagger

    @property
    def look_ahead(self) -> None:
        """A path is chosen for the whole record."""

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.tagger.weights):,} cues>"

    def predict_blocks(
        self,
        blocks: Iterable[Batch],
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
    ) -> Iterator[Prediction]:
        """What is shown is the original theory's."""
        for batch in whole_records(bind(b, self.program.inputs, theory=self) for b in blocks):
            shown: Mapping[str, Any] = {}
            if show:
                shown = self.theory.predict(batch, show=show, engine=engine, threads=threads).shown
            found = self.tagger.decoded(batch, Asked(probabilities=True), engine, threads)
            yield Prediction(self.program, batch, found.labels, shown, found.probabilities)

    def feeder(
        self, show: Sequence[str], engine: str, threads: int | None
    ) -> Callable[[Batch], Prediction | None]:
        """A function that takes the next block, and gives the records that it ends, if any."""
        stream = Stream(self.program, lambda *_: {}, (), None)

        def feed(block: Batch) -> Prediction | None:
            settled = stream.feed(bind(block, self.program.inputs, theory=self))
            return settled and self.predict(settled[0], show=show, engine=engine, threads=threads)

        return feed

    def rule_weights(self) -> dict[str, tuple[float, float]]:
        """The theory's numbers stay as they are written."""
        return {}

    def influence(self, record: Any, position: int) -> Influence:
        """What each cue adds to the label's state, over the rival's that scores most here."""
        batch, tagger = bind(record, self.program.inputs), self.tagger
        if len(batch) != 1 or not 0 <= position < batch.positions:
            raise RulelangError("give one record, and a position in it")
        found = tagger.decoded(batch, Asked(places=True, probabilities=True))
        assert found.places is not None and found.probabilities is not None
        label, chances = int(found.labels[position]), found.probabilities[position]
        rival = int(np.where(np.arange(len(chances)) == label, -1, chances).argmax())
        rows = tagger.cues.found(tagger.laid(batch), position, position + 1).rows
        weights = tagger.weights[rows]
        other = np.where(tagger.chain.labels == rival, weights.sum(axis=0), -np.inf).argmax()
        leads = weights[:, found.places[position]] - weights[:, other]
        verdict, rules, words = 0.0, [], []
        for k in np.argsort(-np.abs(leads), kind="stable").tolist():
            reads, title = list(tagger.cues.read(rows[k])), tagger.cues.title(rows[k])
            if [(track.source, at) for track, at, _ in reads] == [(LABEL, 0)]:
                verdict = float(leads[k])
            elif all(track.is_input for track, _, _ in reads):
                words.append((title, float(leads[k])))
            else:
                unit = NamedUnit(0, "cue", title, None, False)
                rules.append(RuleWeight(unit, 1, float(leads[k])))
        return Influence(chances, label, rival, verdict, rules, [], cues=words)
