"""What `eval` and `score` do with a stream of blocks, wherever it runs.

A job writes to its file and keeps counts. The counts of consecutive streams add up, so one job can
stand for many that each read a part of the data.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import groupby
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from rulelang.data import Batch
from rulelang.data.annotation import has_features
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.feature_search import for_scoring, on_plus_strand
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, RulelangError
from rulelang.program.definitions import CHANCES
from rulelang.results.path_names import with_chances
from rulelang.results.prediction import Prediction
from rulelang.results.scoring import Score, Scorer
from rulelang.results.scoring.feature_scores import TOLERANCE
from rulelang.results.unfit import Unfit
from rulelang.results.writers.paging import Layout, Writer
from rulelang.results.writers.registry import writer
from rulelang.runtime.threads import ahead, fork

if TYPE_CHECKING:
    from rulelang.api.kept_state import KeptState

Read = Callable[[Predictor], Iterable[Batch]]
"""Reads the data anew, bound to a predictor's inputs."""


def reads_alike(predictor: Predictor) -> object:
    """Predictors for which this is equal can share one reading of the data."""
    program = predictor.program
    return program.inputs, program.classes, program.anchor


def read_apart(predictors: Iterable[Predictor]) -> bool:
    """Whether the data must be read more than once for these."""
    return len(set(map(reads_alike, predictors))) > 1


class Job(ABC):
    writer: Writer | None = None
    overlap = False
    """Whether the engine may run in a thread of its own while the last block is written."""

    def __init__(self, predictors: Sequence[Predictor], strands: bool = False) -> None:
        self.predictors = predictors
        self.unfit = [Unfit(strands) for _ in predictors]
        """For each predictor, the records that no path fits."""

    def conclude(self, notes: Callable[[str], None]) -> Any:
        """What `finish` gives. `notes` is then told of the records that no path fits."""
        result = self.finish()
        if self.writer:
            self.writer.file.flush()
        for predictor, unfit in zip(self.predictors, self.unfit, strict=True):
            for note in unfit.notes(predictor.name):
                notes(note)
        return result

    @property
    def keeps_rows(self) -> bool:
        """Whether the readers must keep a table's own cells, to be written again."""
        return self.writer is not None and self.writer.name == "table"

    @property
    def reads_features(self) -> bool:
        """Whether the readers must give the features that the records are known to have."""
        return self.writer is None

    @property
    def is_piecemeal(self) -> bool:
        """Whether it takes a pipe's interleaved records as they come."""
        return False

    @abstractmethod
    def run(self, read: Read, engine: str = "auto", threads: int | None = None) -> None: ...

    @abstractmethod
    def counts(self) -> Any:
        """What `merge` takes."""

    @abstractmethod
    def merge(self, counts: Any) -> None:
        """Add the counts of a job that read the records after this one's."""

    @abstractmethod
    def finish(self) -> Any:
        """Write what follows the last record, and give the result."""


class Labelling(Job):
    """With `brief` the score is not written, and with `quiet` labelled records are not."""

    writer: Writer

    def __init__(
        self,
        predictor: Predictor,
        format: str,
        file: IO[bytes],
        *,
        show: Sequence[str] = (),
        brief: bool = False,
        quiet: bool = False,
        state: KeptState | None = None,
        **layout: Any,
    ) -> None:
        program, chances = predictor.program, with_chances(predictor.program)
        shown = tuple(n for n in show if n not in chances) or (
            () if program.classes else program.outputs
        )
        layout["strands"] = layout.get("strands") or program.both_strands
        self._layout = Layout(
            program, shown, probabilities=bool(chances) and CHANCES in show, **layout
        )
        super().__init__([predictor], self._layout.strands)
        self._needed = self._layout.needed()
        self.writer = writer(format, file, self._layout)
        self._needed += chances * self.writer.has_probabilities
        self._scorer = Scorer(program) if program.classes and (brief or format == "text") else None
        self._brief, self._quiet, self._state = brief, quiet, state
        self._pieces: list[Prediction] = []
        """The labelled pieces of interleaved records, which can be scored only once joined."""
        if state and not self.is_piecemeal:
            raise RulelangError(
                "--state needs a line for each row: use tsv, csv, jsonl or table, on one strand"
            )

    @property
    def is_piecemeal(self) -> bool:
        program = self.predictors[0].program
        is_exact = isinstance(self.predictors[0], BaseTheory) and program.anchor is None
        return is_exact and self.writer.has_rows and not self._layout.strands

    def run(self, read: Read, engine: str = "auto", threads: int | None = None) -> None:
        (predictor,), scorer = self.predictors, self._scorer
        blocks = read(predictor)
        if self._state:
            self._state.run(blocks, self._write, self._needed, engine, threads)
            return
        if self._layout.strands:
            from rulelang.results.strands import both_strands

            blocks = both_strands(blocks, predictor.program)
        with ExitStack() as stack:
            results = predictor.predict_blocks(
                blocks, show=self._needed, engine=engine, threads=threads
            )
            if self.overlap:
                results = stack.enter_context(closing(ahead(results)))
            for result in map(self.unfit[0].add, results):
                is_labelled = result.batch.labels is not None
                if scorer and is_labelled and result.batch.earlier is not None:
                    self._pieces.append(result)
                elif scorer:
                    self._score_pieces(scorer)
                    scorer.add(result)
                if not (self._quiet and scorer and scorer.labelled):
                    self._write(result)
        if scorer:
            self._score_pieces(scorer)

    def _write(self, result: Prediction) -> None:
        self.writer.write(result)
        self.writer.file.flush()

    def _score_pieces(self, scorer: Scorer) -> None:
        for _, pieces in groupby(self._pieces, lambda each: each.batch.source):
            scorer.add(Prediction.concat(list(pieces)))
        self._pieces = []

    def counts(self) -> Any:
        return self._scorer and self._scorer.counts()

    def merge(self, counts: Any) -> None:
        if self._scorer:
            self._scorer.merge(counts)

    def finish(self) -> Score | None:
        if not (self._scorer and self._scorer.labelled):
            return None
        score = self._scorer.result()
        if not self._brief:
            self.writer.file.write(f"\n{score}\n".encode())
        return score


class Finding(Job):
    """Writes a theory's features: of the kinds in `where`, or of all."""

    FORMATS = ("text", "tsv", "csv", "jsonl", "bed", "gff3")
    writer: Writer

    def __init__(
        self,
        predictor: Predictor,
        format: str,
        file: IO[bytes],
        *,
        show: Sequence[str] = (),
        where: Sequence[str] = (),
        strands: bool = False,
        topology: str | None = None,
    ) -> None:
        program = predictor.program
        self._search = partial(
            on_plus_strand, show=show, strands=strands or program.both_strands, topology=topology
        )
        super().__init__([predictor], strands or program.both_strands)
        self._kept = np.array([not where or rule.kind in where for rule in program.features])
        self.writer = writer(format, file, Layout(program))

    def run(self, read: Read, engine: str = "auto", threads: int | None = None) -> None:
        from rulelang.results.feature_table import feature_columns, tabled
        from rulelang.results.writers.bed_gff import SpanWriter
        from rulelang.results.writers.rows import RowWriter

        (predictor,), out = self.predictors, self.writer
        assert isinstance(out, SpanWriter | RowWriter)
        for result, found in self._search(
            predictor, read(predictor), engine=engine, threads=threads
        ):
            batch, found = self.unfit[0].add(result).batch, found[self._kept[found.rules]]
            if isinstance(out, RowWriter) and (len(found) or out.name != "text"):
                columns = feature_columns(predictor.program, batch, found)
                out.write_columns(tabled(predictor.program, columns))
            elif isinstance(out, SpanWriter) and len(found):
                out.write_features(batch, found)
            out.file.flush()

    def counts(self) -> None:
        return None

    def merge(self, counts: Any) -> None:
        pass

    def finish(self) -> None:
        pass


def writing(
    predictor: Predictor,
    format: str,
    *,
    positions: bool = False,
    topology: str | None = None,
    **layout: Any,
) -> Make:
    """The job of `eval`: a theory's features if it has any, unless `positions` are asked for."""
    kinds, where = {rule.kind for rule in predictor.program.features}, set(layout.get("where", ()))
    if kinds and format in Finding.FORMATS and where <= kinds and not positions:
        if layout.get("state"):
            raise RulelangError("--state keeps labels, not features: add --positions")
        asked = {name: layout[name] for name in layout.keys() & {"show", "where", "strands"}}
        return partial(Finding, predictor, format, topology=topology, **asked)
    if topology:
        raise RulelangError("only features are found round a circle, and none are written here")
    return partial(Labelling, predictor, format, **layout)


class Comparing(Job):
    """Lists the spans where two predictors differ, in a format of rows.

    They go by their `paths` if they have one name.
    """

    writer: Writer

    def __init__(
        self, predictors: Sequence[Predictor], paths: tuple[str, str], format: str, file: IO[bytes]
    ) -> None:
        from rulelang.results.scoring.differences import DifferenceFinder

        super().__init__(predictors)
        first, second = predictors
        self._comparison = DifferenceFinder(first.program, second.program)
        names = [(first.name, second.name), paths, ("this", "other")]
        self._names = next(pair for pair in names if pair[0] != pair[1])
        self.writer = writer(format, file, Layout(first.program))

    def run(self, read: Read, engine: str = "auto", threads: int | None = None) -> None:
        from rulelang.results.writers.difference_table import difference_columns
        from rulelang.results.writers.rows import RowWriter

        (first, second), rows = self.predictors, self.writer
        assert isinstance(rows, RowWriter)
        apart = read_apart(self.predictors)
        streams = [read(first), read(second)] if apart else fork(read(first), 2)
        results = [
            map(unfit.add, each.predict_blocks(blocks, engine=engine, threads=threads))
            for each, blocks, unfit in zip(self.predictors, streams, self.unfit, strict=True)
        ]
        for found in self._comparison.run(*results):
            if len(found.records) or rows.name != "text":
                rows.write_columns(difference_columns(found, self._names, second.program))
                rows.file.flush()

    def counts(self) -> Any:
        return self._comparison.rows, self._comparison.differing

    def merge(self, counts: Any) -> None:
        self._comparison.rows += counts[0]
        self._comparison.differing += counts[1]

    def finish(self) -> None:
        from rulelang.results.writers.difference_table import difference_summary

        if self.writer.name == "text":
            unit = "positions" if self.predictors[0].program.anchor is None else "records"
            summary = difference_summary(self._comparison, self._names, unit)
            gap = "\n" * bool(self._comparison.differing.any())
            self.writer.file.write(f"{gap}{summary}\n".encode())


class Scoring(Job):
    """Scores predictors that read alike, on one reading of the data. It writes nothing.

    With `ranked`, a grammar's probabilities are worked out too, as a model's always are.
    """

    def __init__(
        self,
        predictors: Sequence[Predictor],
        file: object = None,
        *,
        worst: int = 0,
        ranked: bool = False,
        tolerance: int = TOLERANCE,
    ) -> None:
        super().__init__(predictors)
        self._scorers = [
            Scorer(each.program, worst=worst, tolerance=tolerance) for each in predictors
        ]
        self._shown = [with_chances(each.program) * ranked for each in predictors]

    def run(self, read: Read, engine: str = "auto", threads: int | None = None) -> None:
        branches = fork(read(self.predictors[0]), len(self.predictors))
        pending = {
            branch: (
                map(
                    unfit.add, for_scoring(each, branch, show=show, engine=engine, threads=threads)
                ),
                scorer,
            )
            for branch, each, scorer, unfit, show in zip(
                branches, self.predictors, self._scorers, self.unfit, self._shown, strict=True
            )
        }
        while pending:
            branch = max(pending, key=lambda each: len(each.unread))  # the one furthest behind
            results, scorer = pending[branch]
            if (result := next(results, None)) is None:
                del pending[branch]
            elif not _is_observed(result.batch):
                raise DataError(
                    f"{result.batch.source} has no observed labels to score against: "
                    "name their column with --label, or their file with --labels"
                )
            else:
                scorer.add(result)

    def counts(self) -> Any:
        return [each.counts() for each in self._scorers]

    def merge(self, counts: Any) -> None:
        for scorer, each in zip(self._scorers, counts, strict=True):
            scorer.merge(each)

    def finish(self) -> list[Scorer]:
        return self._scorers


def _is_observed(batch: Batch) -> bool:
    return batch.labels is not None or batch.record_labels is not None or has_features(batch)


Make = Callable[[Any], Job]
"""Makes a job that writes to the given file."""
Runner = Callable[[Make, IO[bytes] | None], Any]
"""Makes a job for a file, does it on some data, and gives its result."""


def score_all(
    predictors: Sequence[Predictor],
    run: Runner,
    worst: int = 0,
    ranked: bool = False,
    tolerance: int = TOLERANCE,
) -> list[Scorer]:
    """Each predictor's scorer. `run` does one job for each group that reads alike."""
    groups: dict[object, list[int]] = {}
    for at, predictor in enumerate(predictors):
        Scorer(predictor.program)  # refuses a theory with no class before any data are read
        groups.setdefault(reads_alike(predictor), []).append(at)
    found: dict[int, Scorer] = {}
    for group in groups.values():
        scorers = run(
            partial(
                Scoring,
                [predictors[at] for at in group],
                worst=worst,
                ranked=ranked,
                tolerance=tolerance,
            ),
            None,
        )
        found.update(zip(group, scorers, strict=True))
    return [found[at] for at in range(len(predictors))]
