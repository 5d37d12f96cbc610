"""What the back ends need of a theory: its text, its Program, and the engines that run it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

from rulelang.analysis import Analysis
from rulelang.data import Batch, bind
from rulelang.engines import Engines
from rulelang.engines.contract import Past, Results
from rulelang.engines.predictor import Predictor, Request, anchors, check_lengths
from rulelang.engines.stream import Stream
from rulelang.errors import RulelangError
from rulelang.results.prediction import Prediction
from rulelang.runtime.replacing import replacing
from rulelang.source import Diagnostic, Source
from rulelang.syntax import ast, files
from rulelang.syntax.edits import Consts, text_at, with_consts

if TYPE_CHECKING:
    from rulelang.engines.fleet import Fleet


class BaseTheory(Predictor):
    """A checked theory. The public `Theory` adds the methods that call other back ends."""

    def __init__(self, loaded: files.Loaded) -> None:
        self.analysis = Analysis(loaded)
        self.program = self.analysis.program
        self.loaded = loaded
        self.sources = tuple(loaded.sources)
        """The text of each file, the main one first."""
        self.statements = tuple(loaded.statements)
        self.name = os.path.basename(self.sources[0].name).removesuffix(".rules")
        self.engines = Engines(self.program)

    @property
    def warnings(self) -> list[Diagnostic]:
        """What is allowed, but most likely not meant."""
        return self.analysis.warnings

    @classmethod
    def from_sources(cls, sources: Sequence[Source]) -> Self:
        """The theory that another's `sources` make, perhaps edited. It reads no file."""
        return cls(files.replay(sources))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], consts: Consts | None = None) -> Self:
        """Read a theory.

        path: a `.rules` file, or the name of a bundled theory.
        consts: new values for some of its consts, by name.
        """
        if (name := os.fspath(path)).endswith(".safetensors"):
            raise RulelangError(f"{name} is a model, but this needs a theory")
        reader = files.Files()
        return cls(with_consts(files.load(reader.open(name), reader.resolve), consts))

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Any, ...]]:
        return self.from_sources, ([Source(each.name, each.text) for each in self.sources],)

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
        """Write the theory to `path`, with any included file that it would not find from there."""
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
        return request.prediction(batch, self._rows(batch, request.wanted, None, engine, threads))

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
            return self.engines.run(batch, wanted, past, engine, threads)
        check_lengths(batch, anchor)
        if (found := self.engines.run_anchors(batch, wanted, engine, threads)) is not None:
            return found
        results, rows = (
            self.engines.run(batch, wanted, past, engine, threads),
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

        def settled() -> Iterator[Prediction | None]:
            for (piecemeal, _), run in groupby(blocks, lambda b: (b.earlier is not None, b.source)):
                if piecemeal:
                    fleet = self.fleet(show, engine, threads)
                    yield from (fleet.feed(bind(b, self.program.inputs, theory=self)) for b in run)
                    yield fleet.end(fleet.names)
                else:
                    yield from map(feed, run)

        return (found for found in settled() if found is not None)

    def fleet(self, show: Sequence[str], engine: str, threads: int | None) -> Fleet:
        """What takes the blocks of a stream in which each entity has a state of its own."""
        from rulelang.engines.fleet import Fleet

        return Fleet(self.program, self.engines, Request(self.program, show), engine, threads)

    def feeder(
        self, show: Sequence[str], engine: str, threads: int | None
    ) -> Callable[[Batch], Prediction | None]:
        """A function that takes the next block, and gives the labels that it settles, if any."""
        request = Request(self.program, show)
        run = partial(self._rows, engine=engine, threads=threads)
        stream = Stream(self.program, run, request.wanted)

        def feed(block: Batch) -> Prediction | None:
            settled = stream.feed(bind(block, self.program.inputs, theory=self))
            return settled and request.prediction(*settled)

        return feed
