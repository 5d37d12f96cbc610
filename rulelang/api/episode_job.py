"""`eval --episodes`: a line for each stretch in which an alarm was on, in place of each row."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import IO, TYPE_CHECKING, Any

from rulelang.api.jobs import Job, Read
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.predictor import Predictor
from rulelang.results.episodes import EpisodeFinder, EpisodeTable, alarms_of
from rulelang.results.prediction import Prediction
from rulelang.results.writers.episode_table import episode_columns
from rulelang.results.writers.paging import Layout
from rulelang.results.writers.registry import writer
from rulelang.results.writers.rows import RowWriter

if TYPE_CHECKING:
    from rulelang.api.kept_state import KeptState


class ListingEpisodes(Job):
    """Those of the classes and predicates in `where`, in a format of rows."""

    writer: RowWriter

    def __init__(
        self,
        predictor: Predictor,
        format: str,
        file: IO[bytes],
        *,
        where: Sequence[str] = (),
        state: KeptState | None = None,
    ) -> None:
        super().__init__([predictor])
        program = predictor.program
        names = tuple(where or alarms_of(program, program.outputs))
        self._needed = Layout(program, where=names).needed()
        self._finder, self._state = EpisodeFinder(program, names), state
        rows = writer(format, file, Layout(program))
        assert isinstance(rows, RowWriter)
        self.writer = rows

    @property
    def is_piecemeal(self) -> bool:
        return isinstance(self.predictors[0], BaseTheory)

    def run(self, read: Read, engine: str = "auto", threads: int | None = None) -> None:
        (predictor,), finder = self.predictors, self._finder
        if self._state:
            self._state.run(read(predictor), self._add, self._needed, engine, threads, finder)
            return
        blocks = read(predictor)
        found = predictor.predict_blocks(blocks, show=self._needed, engine=engine, threads=threads)
        for _, results in groupby(map(self.unfit[0].add, found), lambda each: each.batch.source):
            for result in results:
                self._add(result)
            self._write(finder.ongoing(end=True))

    def _add(self, result: Prediction) -> None:
        self._write(self._finder.add(result))

    def _write(self, episodes: EpisodeTable) -> None:
        if len(episodes.rows) or self.writer.heading is None:
            self.writer.write_columns(episode_columns(episodes))
            self.writer.file.flush()

    def counts(self) -> None:
        return None

    def merge(self, counts: Any) -> None:
        pass

    def finish(self) -> None:
        return None
