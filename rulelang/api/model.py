"""The public Model, and loading one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rulelang.api.labeller import Labeller
from rulelang.api.theory import Extracted, Theory
from rulelang.data import bind
from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError
from rulelang.learning.base_model import BaseModel
from rulelang.learning.network.examples import PIECE
from rulelang.learning.tensor_file import MODEL, SUFFIX
from rulelang.learning.words.tagger import Tagger
from rulelang.learning.words.word_model import WordModel
from rulelang.runtime.replacing import replacing
from rulelang.source import Source

if TYPE_CHECKING:
    from rulelang.api.live import Live
    from rulelang.explain import Explanation


class Model(BaseModel, Labeller):
    """A refined theory. It does not change once made, and may be shared between threads."""

    theory_type = Theory

    @classmethod
    def _holding(cls, theory: BaseTheory | Sequence[Source], trained: Any, name: str) -> Any:
        return (TextModel if isinstance(trained, Tagger) else Model)(theory, trained, name)

    def explain(self, data: Any, *place: Any, features: Any = None, **asked: Any) -> Explanation:
        """Why a position has its label: what weighed most in it.

        data, place and the other options: as for `Theory.explain`.
        features: as for `refine`, for a model that was trained with some.
        """
        batch = bind(data, self.program.inputs, theory=self)
        model = self if features is None else self._supplied(features, None, batch)
        return Labeller.explain(model, batch, *place, **asked)

    def stream(self, **options: Any) -> Live:
        """A stream to `feed` a record to, piece by piece. Labels wait for the `look_ahead`.

        The options are those of `Theory.stream`, but for `group`, `state` and `episodes`.
        """
        from rulelang.api.live import Live
        from rulelang.api.live_fleet import FLEET_OPTIONS

        if asked := sorted(options.keys() & FLEET_OPTIONS):
            raise RulelangError(f"a stream with `{asked[0]}` needs a theory: `extract` gives one")
        return Live(self, **options)

    def summary(self) -> str:
        """What `rulelang refine` prints: how it did beside the rules, and what it breaks."""
        from rulelang.api.model_summary import summary

        return summary(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, which must end in `.safetensors`."""
        check_name(os.fspath(path))
        with replacing(path, "wb") as file:
            file.write(self.to_bytes())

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
        look_ahead, maximise: as for `Theory.refine`. By default, as the model was trained.
        waive: the titles of properties that a change may break.
        seed, threads, progress: as for `Theory.refine`.
        """
        from rulelang.extraction import extract

        return Extracted(*extract(self, data, **options))


class TextModel(WordModel, Model):
    """A theory that was refined on words."""

    def export(self, path: str | os.PathLike[str]) -> None:
        """It cannot be written as ONNX."""
        raise RulelangError(
            f"{self.name} cannot be exported: its labels are a path through a grammar, which the "
            "ONNX file could not choose; if the theory reads no list and no view of a word, "
            "`refine --method network` gives a model that can be"
        )


check_name = MODEL.check_name


def load_model(path: str | os.PathLike[str]) -> Model:
    if not (name := os.fspath(path)).endswith(SUFFIX):
        hint = f"make one with `rulelang refine {name} DATA -o MODEL.safetensors`"
        raise RulelangError(f"{name} is not a model: {hint}")
    with open(name, "rb") as file:
        return Model._read(file, name, os.path.basename(name).removesuffix(SUFFIX))
