"""What the back ends need of a model: the networks trained from a theory, and their average."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rulelang.data import Batch, bind
from rulelang.data.batch import whole_records
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError
from rulelang.learning.features.supply import Supply, Watch
from rulelang.learning.network.ensemble import Ensemble
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.influence import Influence, influence
from rulelang.learning.network.network import Network
from rulelang.learning.network.training import probabilities
from rulelang.results.prediction import Prediction

PIECE = 4096
"""A longer record is labelled in overlapping pieces."""


class BaseModel(Predictor):
    """The public `Model` adds the methods that call other back ends."""

    def __init__(self, theory: BaseTheory, ensemble: Ensemble, name: str) -> None:
        self.theory, self.program, self.name = theory, theory.program, name
        self.ensemble = ensemble
        self.supply: Supply | None = None
        """Where its features come from, if it was trained with any."""
        if width := ensemble.network.design.vectors:
            try:
                self.supply = Supply.from_needs(ensemble.report["features"], width)
            except (KeyError, TypeError, ValueError) as error:
                raise RulelangError(f"{name} is a damaged model file: {error}") from None

    @classmethod
    def of(cls, other: BaseModel) -> Self:
        """The same model as one of this class."""
        model = cls(other.theory, other.ensemble, other.name)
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
        """As a theory's. `features` are as for `refine`, for a model that was given some."""
        batch = bind(data, self.program.inputs, theory=self)
        model = self if features is None else self._supplied(features, None, batch)
        return Predictor.predict(model, batch, **options)

    @property
    def training(self) -> Mapping[str, Any]:
        """The settings that it was trained with, and how that went."""
        return self.ensemble.report

    def __repr__(self) -> str:
        network, members, _ = self.ensemble
        return f"<Model {self.name}: {len(members)} x {network.size:,} weights>"

    def __reduce__(self) -> tuple[Callable[..., BaseModel], tuple[Any, ...]]:
        network, members, report = self.ensemble
        parts = network.design, network.vocabularies, network.norms, members, report
        supply = self.supply and replace(self.supply, watch=nullcontext)
        return _rebuilt, (type(self), self.theory, self.name, supply, *parts)

    def predict_blocks(
        self,
        blocks: Iterable[Batch],
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
    ) -> Iterator[Prediction]:
        """Each record is labelled once it is whole. What is shown is the original theory's."""
        network, members, _ = self.ensemble
        bound = whole_records(bind(b, self.program.inputs, theory=self) for b in blocks)
        for batch, vectors in self._with_vectors(bound, threads):
            shown: Mapping[str, Any] = {}
            if show:
                shown = self.theory.predict(batch, show=show, engine=engine, threads=threads).shown
            examples = Examples(network, batch, None, PIECE, vectors)
            chances = probabilities(network, members, examples, threads=threads)
            codes = chances.argmax(axis=1).astype(np.uint8)
            yield Prediction(self.program, batch, codes, shown, chances)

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
        trained = np.mean([network.views(member)["rules"] for member in members], axis=0)
        slots = network.circuit.slots
        return {
            name: (float(const.value), float(trained[slots[const]]))
            for const, name in self.program.weights.items()
            if const in slots
        }

    def influence(self, record: Any, position: int) -> Influence:
        """What weighed most in the label at a position (from 0) of one record."""
        batch = bind(record, self.program.inputs)
        _, vectors = next(self._with_vectors([batch], None))
        return influence(self.ensemble, batch, position, PIECE, vectors)


def _rebuilt(
    kind: type[BaseModel], theory: BaseTheory, name: str, supply: Supply | None, *parts: Any
) -> BaseModel:
    design, vocabularies, norms, members, report = parts
    network = Network(theory.program, design, vocabularies)
    network.norms[:] = norms
    model = kind(theory, Ensemble(network, members, report), name)
    model.supply = supply
    return model
