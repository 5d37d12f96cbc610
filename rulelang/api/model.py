"""The public Model, and loading one."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from rulelang.api.labeller import Labeller
from rulelang.api.theory import Extracted, Theory
from rulelang.data import bind
from rulelang.errors import RulelangError
from rulelang.learning import model_file
from rulelang.learning.base_model import PIECE, BaseModel
from rulelang.runtime.replacing import replacing

if TYPE_CHECKING:
    from rulelang.explain import Explanation


class Model(BaseModel, Labeller):
    """A refined theory. It does not change once made, and may be shared between threads."""

    def explain(self, data: Any, *place: Any, features: Any = None, **asked: Any) -> Explanation:
        """As a theory's. `features` are as for `refine`, for a model that was given some."""
        batch = bind(data, self.program.inputs, theory=self)
        model = self if features is None else self._supplied(features, None, batch)
        return Labeller.explain(model, batch, *place, **asked)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, which must end in `.safetensors`."""
        check_name(os.fspath(path))
        with replacing(path, "wb") as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        """The contents of its file."""
        return model_file.dumps(self.ensemble, self.theory.sources)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path` as ONNX, to run without Python: see `docs/exporting.md`."""
        from rulelang.export import to_onnx

        if not os.fspath(path).endswith(".onnx"):
            raise RulelangError(f"this writes ONNX, so {os.fspath(path)} must end in .onnx")
        with replacing(path, "wb") as file:
            file.write(to_onnx(self.ensemble, self.name, PIECE))

    def extract(self, data: Any, **options: Any) -> Extracted:
        """Rules that do what this model does: a Theory, with a `report` of what changed.

        data: labelled records, in any form that `predict` takes.
        max_lines: the most lines that the new theory may have.
        on: other labelled records to report on. Without them, a tenth of `data` is held out.
        seed, threads, progress: as for `Theory.refine`.
        """
        from rulelang.extraction import extract

        return Extracted(*extract(self, data, **options))


def check_name(path: str) -> None:
    if not path.endswith(".safetensors"):
        raise RulelangError(f"a model is known by its ending: call it {path}.safetensors")


def load_model(path: str | os.PathLike[str]) -> Model:
    if not (name := os.fspath(path)).endswith(".safetensors"):
        hint = f"make one with `rulelang refine {name} DATA -o MODEL.safetensors`"
        raise RulelangError(f"{name} is not a model: {hint}")
    theory, ensemble = model_file.load(name, Theory.from_sources, lambda theory: theory.program)
    return Model(theory, ensemble, os.path.basename(name).removesuffix(".safetensors"))
