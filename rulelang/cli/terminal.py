"""What every command says beside its results. Colour and progress are for terminals only."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any, ClassVar, Self

import click

from rulelang.errors import TheoryError

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_PREFIX = re.compile(r"^(error|warning|note):", re.MULTILINE)
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_PATIENCE = 0.5
"""Seconds of work before a progress bar is worth drawing."""


def wants_colour(stream: IO[Any]) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def report(text: str) -> None:
    """Print to stderr, with colour on each `error:`, `warning:` or `note:` that starts a line."""
    if wants_colour(sys.stderr):
        text = _PREFIX.sub(lambda found: click.style(found[0], _COLOURS[found[1]], bold=True), text)
    print(text, file=sys.stderr, flush=True)


def note(text: str) -> None:
    report(f"note: {text}")


def describe(error: BaseException) -> str:
    """An error that the user can mend, as it is printed."""
    if isinstance(error, TheoryError):
        return str(error)
    if isinstance(error, MemoryError):
        return "error: out of memory"
    if isinstance(error, OSError) and error.strerror:
        place = "" if error.filename is None else f"{error.filename}: "
        return f"error: {place}{error.strerror[0].lower()}{error.strerror[1:]}"
    return f"error: {error}"


class ProgressBar:
    """A bar on stderr that appears once the work has proved long, and leaves no trace.

    with ProgressBar("training", total=epochs) as bar:
        bar.update(epoch, detail="loss 0.31")
    """

    _hidden: ClassVar[bool] = False
    _latest: ClassVar[ProgressBar | None] = None
    """A terminal has room for one bar, so a new one ends this."""

    @classmethod
    @contextmanager
    def hidden(cls, hide: bool = True) -> Iterator[None]:
        """No bars begin in this block: they would garble results that go to the same terminal."""
        before, cls._hidden = cls._hidden, hide
        try:
            yield
        finally:
            cls._hidden = before

    def __init__(self, title: str, total: float | None = None) -> None:
        self._title, self._total = title, total
        self._enabled = not self._hidden and sys.stderr.isatty()
        self._began = time.monotonic()
        self._drawn: tuple[Progress, TaskID] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._enabled = False
        if self._drawn:
            self._drawn[0].stop()

    def remark(self, done: float, detail: str) -> None:
        """As the `progress` of training calls it."""
        self.update(done, detail=detail)

    def update(self, done: float, total: float | None = None, *, detail: str = "") -> None:
        self._total = total or self._total
        if self._enabled and time.monotonic() - self._began >= _PATIENCE:
            progress, task = self._drawn = self._drawn or self._draw()
            progress.update(task, completed=done, total=self._total, detail=detail)

    def _draw(self) -> tuple[Progress, TaskID]:
        from rich import progress
        from rich.console import Console

        if ProgressBar._latest:
            ProgressBar._latest.__exit__()
        ProgressBar._latest = self
        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[detail]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        bar.start()
        return bar, bar.add_task(self._title, total=self._total, detail="")
