"""Labelling the rows of many entities while they arrive, with a state that outlives the process."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelang.api.live import as_columns
from rulelang.data import Batch, Texts, bind
from rulelang.data.read_options import Options
from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import DataError, RulelangError
from rulelang.results.episodes import Episode, EpisodeFinder, alarms_of
from rulelang.results.prediction import Prediction
from rulelang.results.writers.paging import Layout

FLEET_OPTIONS = {"group", "state", "episodes"}
"""A stream with any of these is a LiveFleet."""


class LiveFleet:
    """A stream in which each entity has a state of its own, made by `Theory.stream`.

    `feed` and `end` give a Prediction with a record for each entity that they settled rows of.
    `Prediction.concat` joins them. Give each thread a stream of its own.
    """

    def __init__(
        self,
        theory: BaseTheory,
        *,
        group: str | None = None,
        state: str | os.PathLike[str] | None = None,
        episodes: bool | Sequence[str] = False,
        show: Sequence[str] = (),
        engine: str = "auto",
        threads: int | None = None,
        **reading: Any,
    ) -> None:
        self._theory, self._group = theory, group
        self._reading: dict[str, Any] = {"label": "", **reading}
        Options(**self._reading)  # refuses an option that there is not
        self._path = None if state is None else os.fspath(state)
        self._finder: EpisodeFinder | None = None
        self._ended: list[Episode] = []
        if episodes:
            program, show = theory.program, [show] if isinstance(show, str) else show
            asked = [episodes] if isinstance(episodes, str) else episodes
            names = alarms_of(program, show or program.outputs) if asked is True else asked
            layout = Layout(program, tuple(show), tuple(names))
            self._finder, show = EpisodeFinder(program, names), layout.needed()
        self._fleet = theory.fleet(show, engine, threads)
        nothing = bind([], theory.program.inputs)
        nothing = replace(nothing, headers=Texts.of([]), earlier=np.zeros(0, np.int64), named=True)
        self._nothing = theory.predict(nothing, show=show, engine=engine, threads=threads)
        if self._path is not None and os.path.exists(self._path):
            from rulelang.api.state_file import restore

            restore(self._path, theory, self._fleet, self._finder)

    @property
    def entities(self) -> list[str]:
        """The names of those that have begun and not ended."""
        return sorted(self._fleet.names)

    @property
    def taken(self) -> int:
        """How many rows have come in, those before a restore included."""
        return self._fleet.taken

    @property
    def waiting(self) -> int:
        """How many of them are not yet settled."""
        return self._fleet.waiting

    def feed(self, piece: Any) -> Prediction:
        """Take the next rows, of any entities in any mix, and give those that are now settled.

        piece: a frame, a dict of columns, a list of dicts, or one row as a dict.

        A piece that is refused changes nothing.
        """
        inputs = self._theory.program.inputs
        try:
            piece = as_columns(piece, inputs)
            block = bind(piece, inputs, group=self._group, **self._reading)
            if self._group is None and block.headers is None:
                block = _as_one_entity(block)
            elif block.headers is None and block.positions:
                raise DataError(f"the rows have no `{self._group}` to name their entities")
            return self._noted(self._fleet.feed(block))
        except DataError as error:
            raise DataError(f"in the piece after row {self.taken}: {error}") from None

    def end(self, *entities: object) -> Prediction:
        """End some entities, and give their last rows. Their state is forgotten.

        entities: their names; by default, all.
        """
        names = list(dict.fromkeys(" ".join(str(each).split()) for each in entities))
        if absent := [name for name in names if name not in self._fleet]:
            raise RulelangError(f"the stream has no entity `{absent[0]}`")
        found = self._noted(self._fleet.end(names or self._fleet.names))
        if self._finder:
            self._ended += self._finder.ongoing(names or None, end=True)
        return found

    def _noted(self, found: Prediction | None) -> Prediction:
        if found and self._finder:
            self._ended += self._finder.add(found)
        return found or self._nothing

    def episodes(self) -> list[Episode]:
        """Those that have ended since the last call, and then those that go on."""
        if self._finder is None:
            raise RulelangError("the stream keeps no episodes: make it with episodes=True")
        ended, self._ended = self._ended, []
        return [*ended, *self._finder.ongoing()]

    def follow(self, pieces: Iterable[Any]) -> Iterator[Prediction]:
        """`feed` each of `pieces`, giving the results that have rows, and then give `end`'s."""
        yield from (found for found in map(self.feed, pieces) if found.rows)
        yield self.end()

    def save(self, path: str | os.PathLike[str] | None = None) -> None:
        """Write every entity's state, for `Theory.stream` to go on from.

        path: by default, the `state` that the stream was made with.

        Episodes that go on are saved too. Take those that have ended first, by `episodes`.
        """
        from rulelang.api.state_file import save

        if (path := self._path if path is None else os.fspath(path)) is None:
            raise RulelangError("the stream was made with no `state`, so `save` needs a path")
        save(path, self._theory, self._fleet, self._finder)


def _as_one_entity(block: Batch) -> Batch:
    if len(block) > 1:
        raise DataError(f"these are {len(block)} records, but the stream has no `group`")
    return replace(block, first_record=0)
