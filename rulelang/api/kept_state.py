"""`eval --state`: a job that goes on from where the last one stopped.

The state is saved only at moments when all that it has taken in is written out. So after any stop,
a row's result is either out already, or will come out when that row is given again.
"""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.api import state_file
from rulelang.data import Batch
from rulelang.data.timeline import reordered, time_order
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.fleet import Fleet
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, RulelangError, counted
from rulelang.results.episodes import EpisodeFinder
from rulelang.results.prediction import Prediction

_SECONDS = 10
"""The least time between two saves while a job runs."""


class KeptState:
    """Runs a theory from a state file, and saves that again.

    `is_streamed` says that output is out once it is written, as on a pipe. Only then is the state
    saved before the job's end.
    """

    def __init__(
        self, path: str, theory: Predictor, is_streamed: bool, notes: Callable[[str], None]
    ) -> None:
        if not isinstance(theory, BaseTheory):
            raise RulelangError(
                f"--state needs a theory, as {theory.name} labels only whole records; "
                "`rulelang extract` makes one from a model"
            )
        self._path, self._theory, self._is_streamed, self._notes = path, theory, is_streamed, notes
        self._fleet: Fleet | None = None
        self._episodes: EpisodeFinder | None = None
        self._is_written, self._saved = True, -1
        """Whether all that has been taken in is out; and the rows taken at the last save."""

    def run(
        self,
        blocks: Iterable[Batch],
        write: Callable[[Prediction], None],
        show: Sequence[str],
        engine: str,
        threads: int | None,
        episodes: EpisodeFinder | None = None,
    ) -> None:
        """`write` takes each result. `episodes` is the finder that it gives them to, if any."""
        self._episodes = episodes
        fleet = self._theory.fleet(show, engine, threads)
        if fleet.lookahead is None:
            raise RulelangError(
                f"{self._theory.name} labels a record only at its end, which --state never reaches"
            )
        if os.path.exists(self._path):
            state_file.restore(self._path, self._theory, fleet, episodes)
            self._notes(f"{self._path}: going on after {counted(fleet.taken, 'row')}")
        self._fleet = fleet
        due = self._checkpoint()
        for block in blocks:
            if block.headers is None and len(block) == 1:
                block = replace(block, first_record=0)  # One table goes on from another.
            # The reader has refused a pipe whose time goes back, and a file may be sorted.
            if (order := time_order(block, self._theory.program.time)) is not None:
                arrival = np.arange(block.positions) if block.arrival is None else block.arrival
                block = reordered(replace(block, arrival=arrival), order)
            with _uninterrupted():
                self._is_written = False
                try:
                    found = fleet.feed(block)
                except DataError:  # A block that is refused changes nothing.
                    self._is_written = True
                    raise
                if found:
                    write(found)
                self._is_written = True
            if time.monotonic() > due:
                due = self._checkpoint()

    def _checkpoint(self) -> float:
        """Saves if that is safe, and says when to again, so that it takes a tenth at most."""
        start = time.monotonic()
        if self._is_streamed:
            self._save()
        return start + max(_SECONDS, 10 * (time.monotonic() - start))

    def _save(self) -> None:
        if self._fleet and self._is_written and self._fleet.taken != self._saved:
            with _uninterrupted():
                state_file.save(self._path, self._theory, self._fleet, self._episodes)
                self._saved = self._fleet.taken

    @contextmanager
    def saved_after(self) -> Iterator[None]:
        """Saves when the block ends. If it fails and the output is a file, neither is changed."""
        try:
            yield
        except BaseException:
            self._checkpoint()
            raise
        self._save()
        if self._fleet and self._fleet.waiting:
            self._notes(f"{self._path}: {counted(self._fleet.waiting, 'row')} waiting for the next")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C or SIGTERM takes effect after the block, unless it comes twice."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    came: list[int] = []
    usual: dict[int, Any] = {}

    def deliver() -> None:
        while usual:
            signal.signal(*usual.popitem())
        if came:
            signal.raise_signal(came.pop())

    def defer(number: int, _frame: object) -> None:
        if came:
            deliver()
        came.append(number)

    usual.update((each, signal.signal(each, defer)) for each in (signal.SIGINT, signal.SIGTERM))
    try:
        yield
    finally:
        deliver()
