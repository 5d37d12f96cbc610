"""A refined theory: the networks that were trained from it, averaged."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch, bind, observed
from rulelang.errors import DataError, RulelangError, did_you_mean
from rulelang.features.supply import Supply, Watch
from rulelang.network import storage
from rulelang.network.ensemble import Ensemble, train
from rulelang.network.examples import Examples
from rulelang.network.influence import Influence, influence
from rulelang.network.network import Network
from rulelang.network.recipes import recipe
from rulelang.network.training import probabilities
from rulelang.prediction import Prediction
from rulelang.predictor import Predictor
from rulelang.program import Program
from rulelang.theory import Theory

if TYPE_CHECKING:
    from rulelang.explain import Explanation
    from rulelang.extraction import Extracted

ClassWeights = str | Mapping[str, float] | None
_PIECE = 4096
"""A longer record is labelled in overlapping pieces."""


class Model(Predictor):
    """It does not change once made, and may be shared between threads."""

    def __init__(self, theory: Theory, ensemble: Ensemble, name: str) -> None:
        self.theory, self.program, self.name = theory, theory.program, name
        self.ensemble = ensemble
        self.supply: Supply | None = None
        """Where its features come from, if it was trained with any."""
        if width := ensemble.network.design.vectors:
            try:
                self.supply = Supply.from_needs(ensemble.report["features"], width)
            except (KeyError, TypeError, ValueError) as error:
                raise RulelangError(f"{name} is a damaged model file: {error}") from None

    def with_features(
        self, features: Any = None, *, embed: Any = None, watch: Watch | None = None
    ) -> Model:
        """This model, reading its features from a file or a dict of arrays by record name.

        `embed` is another place to find the ESM-2 model that it was trained with.
        """
        return self._supplied(features, embed, None, watch)

    def _supplied(
        self, features: Any, embed: Any, batch: Batch | None, watch: Watch | None = None
    ) -> Model:
        supply = (self.supply or Supply()).refilled(self.name, features, embed, batch)
        model = Model(self.theory, self.ensemble, self.name)
        model.supply = self.supply and replace(supply, watch=watch or supply.watch)
        return model

    def predict(self, data: Any, *, features: Any = None, **options: Any) -> Prediction:
        """As a theory's. `features` are as for `refine`, for a model that was given some."""
        batch = bind(data, self.program.inputs, theory=self)
        model = self if features is None else self._supplied(features, None, batch)
        return Predictor.predict(model, batch, **options)

    def explain(self, data: Any, *place: Any, features: Any = None, **asked: Any) -> Explanation:
        batch = bind(data, self.program.inputs, theory=self)
        model = self if features is None else self._supplied(features, None, batch)
        return Predictor.explain(model, batch, *place, **asked)

    @property
    def training(self) -> Mapping[str, Any]:
        """The settings that it was trained with, and how that went."""
        return self.ensemble.report

    def __repr__(self) -> str:
        network, members, _ = self.ensemble
        return f"<Model {self.name}: {len(members)} x {network.size:,} weights>"

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[Any, ...]]:
        network, members, report = self.ensemble
        parts = network.design, network.vocabularies, network.norms, members, report
        supply = self.supply and replace(self.supply, watch=nullcontext)
        return _rebuilt, (self.theory, self.name, supply, *parts)

    def save(self, path: str | os.PathLike[str]) -> None:
        from rulelang.output import replacing

        check_name(os.fspath(path))
        with replacing(path, "wb") as file:
            file.write(self.to_bytes())

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write it as ONNX, to run without Python. `docs/exporting.md` describes the file."""
        from rulelang.export import to_onnx
        from rulelang.output import replacing

        if not os.fspath(path).endswith(".onnx"):
            raise RulelangError(f"this writes ONNX, so {os.fspath(path)} must end in .onnx")
        with replacing(path, "wb") as file:
            file.write(to_onnx(self.ensemble, self.name, _PIECE))

    def to_bytes(self) -> bytes:
        """The contents of its file."""
        return storage.dumps(self.ensemble, self.theory.sources)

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
            examples = Examples(network, batch, None, _PIECE, vectors)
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

    def extract(self, data: Any, **options: Any) -> Extracted:
        """Rules that do what this model does on labelled records: a Theory, with a `report`."""
        from rulelang.extraction import extract

        return extract(self, data, **options)

    def influence(self, record: Any, position: int) -> Influence:
        """What weighed most in the label at a position (from 0) of one record."""
        batch = bind(record, self.program.inputs)
        _, vectors = next(self._with_vectors([batch], None))
        return influence(self.ensemble, batch, position, _PIECE, vectors)


def _rebuilt(theory: Theory, name: str, supply: Supply | None, *parts: Any) -> Model:
    design, vocabularies, norms, members, report = parts
    network = Network(theory.program, design, vocabularies)
    network.norms[:] = norms
    model = Model(theory, Ensemble(network, members, report), name)
    model.supply = supply
    return model


def whole_records(blocks: Iterable[Batch]) -> Iterator[Batch]:
    held: list[Batch] = []
    for block in blocks:
        whole = len(block) - block.unfinished
        if whole or not (held or block.unfinished):
            yield Batch.concat([*held, block.records(0, whole) if block.unfinished else block])
            held = []
        if block.unfinished:
            held.append(block.records(whole, len(block)))
    if held:
        yield replace(Batch.concat(held), unfinished=False)


def check_name(path: str) -> None:
    if not path.endswith(".safetensors"):
        raise RulelangError(f"a model is known by its ending: call it {path}.safetensors")


def load_model(path: str | os.PathLike[str]) -> Model:
    if not (name := os.fspath(path)).endswith(".safetensors"):
        hint = f"make one with `rulelang refine {name} DATA -o MODEL.safetensors`"
        raise RulelangError(f"{name} is not a model: {hint}")
    theory, ensemble = storage.load(name, Theory.from_sources, lambda theory: theory.program)
    return Model(theory, ensemble, os.path.basename(name).removesuffix(".safetensors"))


def labelled(theory: Predictor, data: Any) -> tuple[Batch, NDArray[np.int16]]:
    """The bound data and their class numbers, if there is something to learn from them."""
    program = theory.program
    if len(program.classes) < 2:
        raise RulelangError(
            f"{theory.name} has {'one class' if program.classes else 'no classes'}, so there is "
            "nothing to learn: declare at least two, as in `class helix = H.`"
        )
    batch = replace(bind(data, program.inputs, theory=theory), unfinished=False)
    targets, where = observed(batch, program), batch.source or "the data"
    if targets is None or not (targets >= 0).any():
        raise DataError(f"no labels were found in {where}, and training needs them")
    if len(present := np.flatnonzero(np.bincount(targets[targets >= 0]))) == 1:
        name = program.classes[present[0]].name
        raise DataError(f"every label in {where} is of class `{name}`: training needs two classes")
    return batch, targets


def refine(
    theory: Theory,
    data: Any,
    *,
    features: Any = None,
    embed: Any = None,
    method: str = "default",
    seed: int = 0,
    epochs: int | None = None,
    members: int | None = None,
    hidden: int | None = None,
    rate: float | None = None,
    pull: float | None = None,
    class_weights: ClassWeights = None,
    threads: int | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> Model:
    """Train a model from the theory and labelled records. `docs/refining.md` has the options.

    `features` and `embed` give it a vector for each position too: see `docs/features.md`.
    `progress` is called with the share done and a remark. After Ctrl-C the model is the best so
    far, with a warning.
    """
    batch, targets = labelled(theory, data)
    program, rows = theory.program, int((targets >= 0).sum())
    design, schedule = recipe(method, program, batch, rows)
    check_setting("seed", seed, 0, 2**63, whole=True)
    check_setting("epochs", epochs, 1, 100_000, whole=True)
    check_setting("members", members, 1, 1000, whole=True)
    check_setting("hidden", hidden, 1, 4096, whole=True)
    check_setting("rate", rate, 1e-9, 1e9)
    check_setting("pull", pull, 0, 100)
    given: dict[str, Any] = {"epochs": epochs, "members": members, "rate": rate, "pull": pull}
    given["class_weights"] = class_weights_of(class_weights, program, targets)
    vectors = None
    if supply := Supply.of(features, embed, batch):
        vectors = supply.rows(batch, threads)
        design, schedule = recipe(method, program, batch, rows, vectors.shape[1])
    schedule = replace(schedule, **{name: v for name, v in given.items() if v is not None})
    if hidden:
        design = (
            replace(design, width=hidden) if design.layers else replace(design, embedding=hidden)
        )

    ensemble = train(
        program,
        batch,
        targets,
        design,
        schedule,
        vectors=vectors,
        guarded=method == "default",
        seed=seed,
        threads=threads,
        progress=progress,
    )
    ensemble.report.update(
        method=method, seed=int(seed), records=len(batch), labels=rows, schedule=asdict(schedule)
    )
    if supply:
        ensemble.report["features"] = supply.needs(design.vectors)
    if ensemble.report["interrupted"]:
        warnings.warn("training was interrupted: the model is the best so far", stacklevel=3)
    model = Model(
        theory, ensemble, f"{theory.name} ({'refined' if method == 'default' else method})"
    )
    # The given features were those of the training records, so the model does not keep them.
    return model.with_features(embed=supply.embedder) if supply else model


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
