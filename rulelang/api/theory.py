"""The public Theory, and the two ways to get one: `load` and `parse`."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

from rulelang.api.labeller import Labeller
from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError
from rulelang.runtime.replacing import protect
from rulelang.source import Source
from rulelang.syntax import files
from rulelang.syntax.edits import Consts, with_consts

if TYPE_CHECKING:
    from rulelang.api.live import Live
    from rulelang.api.live_fleet import LiveFleet
    from rulelang.api.model import Model
    from rulelang.extraction import Change, Report


class Theory(BaseTheory, Labeller):
    """A checked theory. It does not change once made, and may be shared between threads."""

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], consts: Consts | None = None) -> Self:
        """The theory in a file. The arguments are those of `load`."""
        theory = super().from_file(path, consts)
        protect(source.name for source in theory.sources)
        return theory

    @overload
    def stream(self, *, group: str, **options: Any) -> LiveFleet: ...
    @overload
    def stream(self, *, state: str | os.PathLike[str], **options: Any) -> LiveFleet: ...
    @overload
    def stream(self, *, episodes: bool | Sequence[str], **options: Any) -> LiveFleet: ...
    @overload
    def stream(self, **options: Any) -> Live: ...

    def stream(self, **options: Any) -> Live | LiveFleet:
        """A stream to `feed` a record to, piece by piece, or the rows of many entities.

        group: the column that names each row's entity. Each has a state of its own.
        state: the file that `save` writes. If it is there, the stream goes on from it.
        episodes: the classes or predicates whose episodes to keep, or True for the usual ones.
        show, engine, threads: as for `predict`.
        trust_alphabet: read a sequence as protein even if it looks like DNA.

        With any of the first three, the options of `read` for a table may be given too.
        """
        from rulelang.api.live import Live
        from rulelang.api.live_fleet import FLEET_OPTIONS, LiveFleet

        return (LiveFleet if options.keys() & FLEET_OPTIONS else Live)(self, **options)

    def refine(self, data: Any, **options: Any) -> Model:
        """Compile the theory to a network, and train that. After Ctrl-C, the best model so far.

        data: labelled records, in any form that `predict` takes.
        features: a vector for each position: a file's path, or arrays by record name.
        embed: an ESM-2 model, by size ("35M"), Hub name or folder, whose embeddings are read too.
        method: "default", or another in `docs/refining.md`. For BIO labels on words the default
            trains weights for the words, and no network.
        look_ahead: how many later positions a label may depend on, or "all". By default, a model
            of a log or other live data looks no further ahead than its theory.
        maximise: "mcc", "span-f1", "events", "accuracy", "balanced-accuracy" or "f1". By default
            the first, or the second for BIO labels.
        seed: fixes every random choice.
        epochs: the most passes over the data.
        members: how many networks are trained and averaged.
        hidden: the width of the added layers.
        rate: the learning rate.
        pull: how strongly the theory's numbers are held to their written values.
        class_weights: "balanced", or a weight for each class by name. The default measure is
            then accuracy, with each label counted by its class's weight.
        threads: how many to use; by default, one for each core.
        progress: called with the share done and a remark.

        Settings that are left out are chosen to suit the data.
        """
        from rulelang.api.model import Model
        from rulelang.api.model_summary import broken_properties
        from rulelang.learning.features.supply import Supply
        from rulelang.learning.refining import labelled, refine

        batch = labelled(self, data, options.get("features"))[0]
        supply = Supply.of(options.pop("features", None), options.pop("embed", None), batch)
        model = Model.of(refine(self, batch, features=supply, **options))
        if not model.training["interrupted"]:
            supplied = model.with_features(supply.given) if supply else model
            broken = broken_properties(supplied, batch, options.get("threads"))
            model.trained.report["properties"] = broken
        return model

    def tune(self, data: Any, **options: Any) -> Extracted:
        """This theory with its numbers fitted to labelled records, and nothing else changed.

        data: labelled records, in any form that `predict` takes.
        on: other labelled records to report on. Without them, a tenth of `data` is held out.
        waive: the titles of properties that a change may break.
        look_ahead, maximise, seed, epochs, rate, pull, class_weights, threads, progress: as for
            `refine`.
        """
        from rulelang.extraction import tune

        return Extracted(*tune(self, data, **options))


class Extracted(Theory):
    """A theory like any other, with a `report` of how it came from the original."""

    def __init__(self, theory: BaseTheory, report: Report) -> None:
        super().__init__(files.replay(theory.sources))
        self.report = report

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return Theory.from_sources, ([Source(each.name, each.text) for each in self.sources],)

    @property
    def changes(self) -> Sequence[Change]:
        """What changed, the largest first."""
        return self.report.changes


def load(path: str | os.PathLike[str], *, consts: Consts | None = None) -> Any:
    """A Theory or a Model, from its file.

    path: a `.rules` file, the name of a bundled theory, or a model's `.safetensors` file.
    consts: new values for some of a theory's consts, by name.
    """
    if not (name := os.fspath(path)).endswith(".safetensors"):
        return Theory.from_file(name, consts)
    from rulelang.api.model import load_model

    if consts:
        raise RulelangError(f"{name} is a model, whose numbers are trained and cannot be set")
    return load_model(name)


def parse(text: str, *, name: str = "<theory>", consts: Consts | None = None) -> Theory:
    """A Theory, from its text.

    text: the statements.
    name: what messages call it. Included files are looked for beside it, then among the bundled.
    consts: new values for some of its consts, by name.
    """
    reader = files.Files()
    return Theory(with_consts(files.load(reader.given(name, text), reader.resolve), consts))
