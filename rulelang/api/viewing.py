"""What `rulelang view` shows: the latest study of a theory, which follows its saves and sliders."""

from __future__ import annotations

import gc
import io
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import RLock, Thread
from typing import Any

from rulelang.api.local_data import is_pipe
from rulelang.api.watching import watched
from rulelang.data import Batch
from rulelang.data.feature_labels import feature_kinds
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError
from rulelang.report.answers import Answers, problem_of
from rulelang.report.page_study import Earlier, PageStudy
from rulelang.syntax import ast
from rulelang.syntax.edits import with_consts

_LARGE = 1_000_000


class Viewer:
    """`load` reads the theory, the first of the `files`. `read` reads the data's `paths` for it.

    `arguments` are those with which another command reads the same, and `engine` is as for
    `predict`. The `state` is what a page starts from. Each new one calls `changed`.
    """

    def __init__(
        self,
        load: Callable[[], Sequence[Predictor]],
        read: Callable[[Sequence[Any], Predictor], Batch],
        files: Sequence[str],
        paths: Sequence[str],
        arguments: Sequence[str],
        engine: str = "auto",
    ) -> None:
        self.changed: Callable[[], None] = lambda: None
        self.state: dict[str, Any] = {"version": 0, "arguments": list(arguments), "sliders": []}
        self._read, self._paths, self._engine = read, paths, engine
        self._data_files = {*files[1:], *paths}
        self._piped = {
            path: sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
            for path in filter(is_pipe, dict.fromkeys(paths))
        }
        self._lock = RLock()
        self._data: tuple[Any, Batch] | None = None
        self._shown: tuple[int, Answers | None] = 0, None
        self._saved: tuple[Predictor, Earlier] | None = None
        """The last good save, and how it did."""
        self._slid: dict[str, str] = {}
        self._fault: dict[str, Any] | None = None
        """What is wrong with the last save."""
        on_disk = [path for path in (*files, *paths) if path not in self._piped]
        self._events = watched(
            lambda: self._safely(load),
            lambda loaded: self._safely(self._take, *loaded),
            on_disk or [""],
        )

    def start(self) -> None:
        """Makes the first state, and from then on follows the files in a thread of its own."""
        self._handle(next(self._events))
        Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        for event in self._events:
            self._handle(event)

    def _handle(self, event: Any) -> None:
        with self._lock:
            if isinstance(event, RulelangError):
                self._fault = problem_of(event)
                self._publish(problem=self._fault, busy=False)
            elif isinstance(event, list):
                self._data = None if self._data_files.intersection(event) else self._data
                self._publish(busy=True)

    def _safely(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Once there is a page, no failure may end the watch: it is shown there."""
        try:
            return work(*arguments)
        except Exception as error:
            if isinstance(error, RulelangError) or "problem" not in self.state:
                raise
            if not isinstance(error, OSError | MemoryError):
                traceback.print_exc()
            raise RulelangError(str(error) or type(error).__name__) from None

    def _take(self, predictor: Predictor) -> None:
        """A save. A slider stays where it is, unless its const was edited."""
        with self._lock:
            old, new = _consts(self._saved[0]) if self._saved else {}, _consts(predictor)
            slid = {name: to for name, to in self._slid.items() if new.get(name) == old[name]}
            shown = self._shown[1]
            earlier = shown.study.as_earlier("the last version") if shown else None
            answers = self._answers(predictor, slid, earlier)
            self._saved = predictor, answers.study.as_earlier("the last save")
            self._fault = None
            self._show(answers, slid)

    def slide(self, consts: Any) -> None:
        """Shows the last good save with these values for some of its consts. No file changes."""
        with self._lock:
            try:
                written = _consts(self._saved[0]) if self._saved else {}
                if not (
                    self._saved and isinstance(consts, dict) and consts.keys() <= written.keys()
                ):
                    raise RulelangError("the theory has no such const")
                slid = {name: str(to) for name, to in consts.items() if to != written[name]}
                self._show(self._safely(self._answers, self._saved[0], slid, self._saved[1]), slid)
            except RulelangError as error:
                self._publish(problem=problem_of(error))

    def _answers(self, saved: Any, slid: Mapping[str, str], earlier: Earlier | None) -> Answers:
        predictor = type(saved)(with_consts(saved.loaded, slid)) if slid else saved
        return Answers(PageStudy(predictor, self._batch(predictor), self._engine, earlier))

    def _batch(self, predictor: Predictor) -> Batch:
        """The data are read again only if they have changed, or what tells how to read them."""
        program = predictor.program
        inputs = [(each, each.has_words, each.keeps_digits) for each in program.inputs]
        key = inputs, program.classes, program.anchor, program.unlabelled, feature_kinds(program)
        if not self._data or self._data[0] != key:
            self._data = key, self._read(list(map(self._source, self._paths)), predictor)
        return self._data[1]

    def _source(self, path: str) -> Any:
        if path not in self._piped:
            return path
        file: Any = io.BytesIO(self._piped[path])
        file.name = "<stdin>" if path == "-" else path
        return io.BufferedReader(file)

    def _show(self, answers: Answers, slid: dict[str, str]) -> None:
        assert self._saved
        self._shown, self._slid = (self._shown[0] + 1, answers), slid
        sliders = [
            [name, text, slid.get(name, text)] for name, text in _consts(self._saved[0]).items()
        ]
        self._publish(
            version=self._shown[0],
            overview=answers.overview,
            sliders=sliders,
            problem=self._fault,
            busy=False,
        )
        if answers.study.batch.positions > _LARGE:
            gc.collect()  # Old versions are few objects, so Python would not notice their size.

    def _publish(self, **changes: Any) -> None:
        self.state = self.state | changes
        self.changed()

    def answer(self, version: int, question: Any) -> dict[str, Any]:
        """The answer or the error; or neither, if a later version has been published."""
        latest, answers = self._shown
        if version != latest or not answers:
            return {}
        try:
            return {"answer": self._safely(answers.to, question)}
        except RulelangError as error:
            return {"error": str(error)}


def _consts(predictor: Predictor) -> dict[str, str]:
    """The text of each const that is one number or duration. A model has none that can be set."""
    statements = predictor.statements if isinstance(predictor, BaseTheory) else ()
    return {
        each.name.text: "".join(each.body.span.text.split())
        for each in statements
        if isinstance(each, ast.ConstStatement) and isinstance(each.body, ast.Number)
    }
