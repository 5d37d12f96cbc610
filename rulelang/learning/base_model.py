"""What the back ends need of a model: the networks trained from a theory, and their average."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np

from rulelang.data import Batch, bind
from rulelang.data.batch import whole_records
from rulelang.data.timeline import reordered, restored, time_order
from rulelang.engines import Engines
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.contract import PROBABILITIES, Past, Results
from rulelang.engines.paths.decoding import Asked
from rulelang.engines.paths.earnings import as_inputs
from rulelang.engines.predictor import Predictor, Request
from rulelang.engines.stream import Stream
from rulelang.errors import RulelangError, TheoryError
from rulelang.learning import model_file
from rulelang.learning.features.supply import Supply, Watch
from rulelang.learning.judging import decided
from rulelang.learning.network.decoding_scores import decoded
from rulelang.learning.network.ensemble import Ensemble
from rulelang.learning.network.examples import PIECE, Examples
from rulelang.learning.network.influence import Influence, influence
from rulelang.learning.network.streaming import NetworkStream
from rulelang.learning.network.training import probabilities
from rulelang.learning.words.tagger import Tagger
from rulelang.program import LABEL, Program
from rulelang.program.passes import given
from rulelang.results.prediction import Prediction
from rulelang.source import Source


class BaseModel(Predictor):
    """The public `Model` adds the methods that call other back ends.

    `theory` may be only the stored text, which labelling does not need to understand.
    """

    theory_type: ClassVar[type[BaseTheory]] = BaseTheory

    def __init__(
        self, theory: BaseTheory | Sequence[Source], ensemble: Ensemble, name: str
    ) -> None:
        self.ensemble, self.name = ensemble, name
        self._hold(theory, ensemble.network.program)
        self.supply: Supply | None = None
        """Where its features come from, if it was trained with any."""
        if width := ensemble.network.design.vectors:
            try:
                self.supply = Supply.from_needs(ensemble.report["features"], width)
            except (KeyError, TypeError, ValueError) as error:
                raise RulelangError(f"{name} is a damaged model file: {error}") from None

    def _hold(self, theory: BaseTheory | Sequence[Source], stored: Program) -> None:
        """`stored` has the inputs, the classes and the grammar that it was trained with."""
        self.sources = theory.sources if isinstance(theory, BaseTheory) else theory
        self._theory = theory if isinstance(theory, BaseTheory) else self._read_theory(stored)
        self.program = stored if isinstance(self._theory, str) else self._theory.program

    @property
    def trained(self) -> Ensemble | Tagger:
        """What training made."""
        return self.ensemble

    def _read_theory(self, then: Program) -> BaseTheory | str:
        """The stored theory, or why it cannot be used. The model's labels do not need it."""
        try:
            theory = self.theory_type.from_sources(self.sources)
        except TheoryError as error:
            return f"this rulelang does not accept it:\n{error}"
        now = theory.program
        if (now.inputs, now.classes, now.anchor) != (then.inputs, then.classes, then.anchor):
            return "this rulelang finds other inputs or classes in it, or another anchor"
        ours = then.grammar
        if ours and not (now.grammar and now.grammar.automaton.places == ours.automaton.places):
            return "this rulelang finds other parts or phrases in it"
        return theory

    @property
    def theory(self) -> BaseTheory:
        """The theory that it was refined from, as written."""
        if isinstance(self._theory, str):
            raise RulelangError(
                f"{self.name} can label records, but this needs its theory, and {self._theory}"
            )
        return self._theory

    @classmethod
    def _read(cls, file: BinaryIO, path: str, name: str) -> Self:
        return cls._holding(*model_file.load(file, path, cls.theory_type), name)

    @classmethod
    def _holding(cls, theory: BaseTheory | Sequence[Source], trained: Any, name: str) -> Self:
        return cls(theory, trained, name)

    def to_bytes(self) -> bytes:
        """The contents of its file."""
        return model_file.dumps(self.trained, self.sources)

    @classmethod
    def of(cls, other: BaseModel) -> Self:
        """The same model as one of this class."""
        model = cls._holding(other.theory, other.trained, other.name)
        model.supply = other.supply
        return model

    def with_features(
        self, features: Any = None, *, embed: Any = None, watch: Watch | None = None
    ) -> Self:
        """This model, reading its features from another place.

        features: a file's path, or a dict of arrays by record name.
        embed: another place to find the ESM-2 model that it was trained with.
        watch: gives a context in which the progress of embedding is reported.
        """
        return self._supplied(features, embed, None, watch)

    def _supplied(
        self, features: Any, embed: Any, batch: Batch | None, watch: Watch | None = None
    ) -> Self:
        supply = (self.supply or Supply()).refilled(self.name, features, embed, batch)
        model = copy(self)
        model.supply = self.supply and replace(supply, watch=watch or supply.watch)
        return model

    def predict(self, data: Any, *, features: Any = None, **options: Any) -> Prediction:
        """Label every position of some records, with the probability of each class.

        data, show, engine, threads: as for a theory. What is shown is the written theory's.
        features: as for `refine`, for a model that was trained with some.
        """
        batch = bind(data, self.program.inputs, theory=self)
        model = self if features is None else self._supplied(features, None, batch)
        return Predictor.predict(model, batch, **options)

    @property
    def training(self) -> Mapping[str, Any]:
        """The settings that it was trained with, and how that went."""
        return self.trained.report

    def __repr__(self) -> str:
        network, members, _ = self.ensemble
        return f"<Model {self.name}: {len(members)} x {network.size:,} weights>"

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[bytes, str], dict[str, Any]]:
        supply = self.supply and replace(self.supply, watch=nullcontext)
        return self._unpickled, (self.to_bytes(), self.name), {"supply": supply}

    @classmethod
    def _unpickled(cls, data: bytes, name: str) -> Self:
        return cls._read(io.BytesIO(data), name, name)

    def __copy__(self) -> Self:
        """Without this, a copy would be made by way of the file's bytes."""
        model = object.__new__(type(self))
        vars(model).update(vars(self))
        return model

    def predict_blocks(
        self,
        blocks: Iterable[Batch],
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
    ) -> Iterator[Prediction]:
        """What is shown is the original theory's."""
        if self._streams:
            feed = self.feeder(show, engine, threads)
            yield from (found for found in map(feed, blocks) if found is not None)
            return
        network, members, _ = self.ensemble
        bound = whole_records(bind(b, self.program.inputs, theory=self) for b in blocks)
        for batch, vectors in self._with_vectors(bound, threads):
            order = time_order(batch, self.program.time)
            vectors = vectors if vectors is None or order is None else vectors[order]
            examples = Examples(network, ordered := reordered(batch, order), None, PIECE, vectors)
            if network.grammar:
                found = self._on_paths(ordered, examples, show, engine, threads)
                yield found if order is None else found.picked(batch, np.argsort(order))
                continue
            shown: Mapping[str, Any] = {}
            if show:
                shown = self.theory.predict(batch, show=show, engine=engine, threads=threads).shown
            chances = probabilities(network, members, examples, threads=threads)
            chances = chances if self.program.anchor else restored(chances, order)
            codes = decided(chances, network.class_factors)
            yield Prediction(self.program, batch, codes, shown, chances)

    def feature_blocks(
        self, blocks: Iterable[Batch], show: Sequence[str], **running: Any
    ) -> Iterator[Prediction]:
        """Features that read the labels read the model's, and not those of the written rules."""
        request = Request(program := self.program, program.feature_columns)
        if program.grammar or LABEL not in program.pruned(request.parts).definitions:
            yield from super().feature_blocks(blocks, show, **running)
            return
        relabelled = given(program, [LABEL])
        engines, engine = Engines(relabelled), running.get("engine", "auto")
        for result in self.predict_blocks(whole_records(blocks), show=show, **running):
            columns = {
                **result.batch.columns,
                **as_inputs(relabelled, {LABEL: result.class_codes()}),
            }
            found = engines.run(Batch(result.offsets, columns), request.parts, None, engine)
            shown = {**result.shown, **request.prediction(result.batch, found).shown}
            yield replace(result, shown=shown)

    @property
    def look_ahead(self) -> int | None:
        """How many later positions a label can depend on, or None if any of its record can."""
        return self.ensemble.network.design.look_ahead

    @property
    def _streams(self) -> bool:
        """Features are found record by record, and an anchor's label is the whole record's."""
        return self.look_ahead is not None and not self.supply and self.program.anchor is None

    def feeder(
        self, show: Sequence[str], engine: str, threads: int | None
    ) -> Callable[[Batch], Prediction | None]:
        """A function that takes the next block, and gives the labels that it settles, if any."""
        request = Request(self.theory.program if show else self.program, show)

        def run(batch: Batch, wanted: Sequence[str], past: Past | None) -> Results:
            if not self._streams:
                return {}
            rules = [name for name in wanted if name != PROBABILITIES]
            found = self.theory.engines.run(batch, rules, past, engine, threads) if rules else {}
            order = time_order(batch, self.program.time)
            chances = network.probabilities(reordered(batch, order))
            return {**found, PROBABILITIES: restored(chances, order)}

        ahead = self.look_ahead if self._streams else None
        stream = Stream(self.program, run, (*request.parts, PROBABILITIES), ahead)
        network = NetworkStream(self.ensemble, PIECE, stream.lookahead or 0, threads)

        exact = self.ensemble.network.circuit.exact if self._streams else None
        measuring = exact.feeder() if exact else lambda block: block

        def feed(block: Batch) -> Prediction | None:
            ready = measuring(bind(block, self.program.inputs, theory=self))
            if ready is None or (settled := stream.feed(ready)) is None:
                return None
            batch, found = settled
            batch = exact.removed_from(batch) if exact else batch
            if not self._streams:
                return self.predict(batch, show=show, engine=engine, threads=threads)
            codes = decided(found[PROBABILITIES], self.ensemble.network.class_factors)
            return request.prediction(batch, {**found, LABEL: codes})

        return feed

    def _on_paths(
        self,
        batch: Batch,
        examples: Examples,
        show: Sequence[str],
        engine: str,
        threads: int | None,
    ) -> Prediction:
        """The theory's rules that read the labels are run on the model's path."""

        unit = self.program.grammar.unit if self.program.grammar else 1
        decode = partial(
            decoded, self.ensemble, examples, batch.offsets, threads=threads, unit=unit
        )
        if not show:
            found = decode(Asked(probabilities=True))
            return Prediction(self.program, batch, found.labels, {}, found.probabilities)
        request = Request(self.theory.program, show)
        wanted = [*request.wanted, PROBABILITIES]
        results = self.theory.engines.run(batch, wanted, None, engine, threads, decode)
        return request.prediction(batch, results)

    def on_its_paths(self, batch: Batch, names: Sequence[str], threads: int | None) -> Results:
        """Under a grammar, some of the theory's definitions along the model's own paths."""
        parts = []
        for part, vectors in self._with_vectors([batch], threads):
            examples = Examples(self.ensemble.network, part, None, PIECE, vectors)
            decode = partial(decoded, self.ensemble, examples, part.offsets, threads=threads)
            parts.append(self.theory.engines.run(part, names, None, "auto", threads, decode))
        return {name: np.concatenate([each[name] for each in parts]) for name in names}

    def _with_vectors(
        self, batches: Iterable[Batch], threads: int | None
    ) -> Iterator[tuple[Batch, Any]]:
        seen: dict[str, int] = {}
        for batch in batches:
            if self.supply is None:
                yield batch, None
            else:
                self.supply.require(self.name)
                yield from self.supply.parts(batch, threads, seen)

    def rule_weights(self) -> dict[str, tuple[float, float]]:
        """Each number of the theory that training could change: as written, and as trained."""
        network, members, _ = self.ensemble
        trained, written = network.stacked(members)["rules"].mean(axis=0), network.circuit.written
        named = network.circuit.named.items()
        return {name: (float(written[slot]), float(trained[slot])) for name, slot in named}

    def influence(self, record: Any, position: int) -> Influence:
        """What weighed most in one label.

        record: one record, in any form that `predict` takes.
        position: the label's place in it, from 0.
        """
        batch = bind(record, self.program.inputs)
        _, vectors = next(self._with_vectors([batch], None))
        if (order := time_order(batch, self.program.time)) is not None and position in order:
            batch, position = reordered(batch, order), int(np.argmax(order == position))
            vectors = None if vectors is None else vectors[order]
        return influence(self.ensemble, batch, position, PIECE, vectors)
