"""A theory: its text, its Program, and the engines that run it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rulelang.analysis import analyse
from rulelang.data import Batch, bind
from rulelang.engines import Engines
from rulelang.engines.contract import Past, Results
from rulelang.engines.stream import Stream
from rulelang.errors import RulelangError
from rulelang.prediction import Prediction
from rulelang.predictor import Predictor, Request, anchors, check_lengths
from rulelang.source import Source
from rulelang.syntax import ast, files
from rulelang.syntax.edits import Consts, text_at, with_consts

if TYPE_CHECKING:
    from rulelang.extraction import Extracted
    from rulelang.live import Live
    from rulelang.model import Model


class Theory(Predictor):
    """A checked theory. It does not change once made, and may be shared between threads."""

    def __init__(self, loaded: files.Loaded) -> None:
        self.program, self.warnings = analyse(loaded)
        self.sources = tuple(loaded.sources)
        """The text of each file, the main one first."""
        self.statements = tuple(loaded.statements)
        self.name = os.path.basename(self.sources[0].name).removesuffix(".rules")
        self._engines = Engines(self.program)

    @classmethod
    def from_sources(cls, sources: Sequence[Source]) -> Theory:
        """The theory that another's `sources` make, perhaps edited. It reads no file."""
        return cls(files.replay(sources))

    def __reduce__(self) -> tuple[Callable[..., Theory], tuple[Any, ...]]:
        return Theory.from_sources, ([Source(each.name, each.text) for each in self.sources],)

    def __repr__(self) -> str:
        classes = ", ".join(each.name for each in self.program.classes) or "none"
        return f"<Theory {self.name}: {self.rules} rules; classes: {classes}>"

    @property
    def rules(self) -> int:
        """How many rules it has."""
        return sum(isinstance(statement, ast.Rule) for statement in self.statements)

    @property
    def text(self) -> str:
        """The main file's text."""
        return self.sources[0].text

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the main file's text, with the files that it includes if it would not find them."""
        from rulelang.output import replacing

        text = text_at(os.fspath(path), self.sources)
        with replacing(path, "wb") as file:
            file.write(text.encode())

    def predict(
        self,
        data: Any,
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
    ) -> Prediction:
        request, batch = Request(self.program, show), bind(data, self.program.inputs, theory=self)
        results = self._rows(batch, request.wanted, None, engine, threads)
        return request.prediction(batch, results)

    def _rows(
        self,
        batch: Batch,
        wanted: Sequence[str],
        past: Past | None,
        engine: str,
        threads: int | None,
    ) -> Results:
        """The results at each position, or at each record's anchor."""
        if (anchor := self.program.anchor) is None:
            return self._engines.run(batch, wanted, past, engine, threads)
        check_lengths(batch, anchor)
        if (found := self._engines.run_anchors(batch, wanted, engine, threads)) is not None:
            return found
        results, rows = (
            self._engines.run(batch, wanted, past, engine, threads),
            anchors(batch, anchor),
        )
        return {name: column[rows] for name, column in results.items()}

    def predict_blocks(
        self,
        blocks: Iterable[Batch],
        *,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
    ) -> Iterator[Prediction]:
        feed = self.feeder(show, engine, threads)
        return (found for found in map(feed, blocks) if found is not None)

    def feeder(
        self, show: Sequence[str], engine: str, threads: int | None
    ) -> Callable[[Batch], Prediction | None]:
        request = Request(self.program, show)
        run = partial(self._rows, engine=engine, threads=threads)
        stream = Stream(self.program, run, request.wanted)

        def feed(block: Batch) -> Prediction | None:
            settled = stream.feed(bind(block, self.program.inputs, theory=self))
            return settled and request.prediction(*settled)

        return feed

    def stream(self, **options: Any) -> Live:
        """A stream to `feed` a record to, piece by piece. It takes the options of `predict`."""
        from rulelang.live import Live

        return Live(self, **options)

    def refine(self, data: Any, **options: Any) -> Model:
        """Compile the theory to a network, and train that on labelled records."""
        from rulelang.model import refine

        return refine(self, data, **options)

    def tune(self, data: Any, **options: Any) -> Extracted:
        """This theory with its numbers fitted to labelled records, and nothing else changed."""
        from rulelang.extraction import tune

        return tune(self, data, **options)


def load(path: str | os.PathLike[str], *, consts: Consts | None = None) -> Any:
    """The theory in a `.rules` file or of a bundled name, or the model in a `.safetensors` file.

    `consts` gives new values for some of a theory's consts.
    """
    name = os.fspath(path)
    if name.endswith(".safetensors"):
        from rulelang.model import load_model

        if consts:
            raise RulelangError(f"{name} is a model, whose numbers are trained and cannot be set")
        return load_model(name)
    reader = files.Files()
    return Theory(with_consts(files.load(reader.open(name), reader.resolve), consts))


def parse(text: str, *, name: str = "<theory>", consts: Consts | None = None) -> Theory:
    """The theory in a string. Its includes are looked for beside `name`, then among the bundled."""
    reader = files.Files()
    return Theory(with_consts(files.load(reader.given(name, text), reader.resolve), consts))


def load_theory(path: str | os.PathLike[str], *, consts: Consts | None = None) -> Theory:
    """`load`, for a use that needs rules."""
    if os.fspath(path).endswith(".safetensors"):
        raise RulelangError(f"{os.fspath(path)} is a model, but this needs a theory")
    theory: Theory = load(path, consts=consts)
    return theory
