"""The tasks of `eval` and `score`: finding where to cut a file, and doing the job on one part."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rulelang.api.jobs import Make
from rulelang.cluster.ranges import ByteRange, Tally, cut_before, read_range
from rulelang.cluster.shipping import ClusterError, DataSource, check_stamps
from rulelang.cluster.spool import Spool
from rulelang.cluster.worker import Task
from rulelang.data import Batch, read_blocks
from rulelang.data.read_options import Options
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError
from rulelang.results.unfit import Unfit


class Work(NamedTuple):
    """What the parts of one job have in common."""

    make: Make
    reading: Mapping[str, Any]
    labels: DataSource | None
    engine: str
    threads: int
    same_blocks: bool
    piece: int


class Part(NamedTuple):
    """Whole sources less their first `skip` records, or else a range of one."""

    sources: tuple[DataSource, ...]
    number: int
    """Which source of the job it starts in."""
    range: ByteRange | None = None
    skip: int = 0
    counted: bool = False
    records: int | None = None
    """How many it has, if they have been counted without an error."""
    joined: int = 0
    """How many cuts in it have proved false."""


class Before(NamedTuple):
    """What the parts before this one have left, as far as that is known."""

    records: int | None
    heading: Any
    assumes: bool


@dataclass
class PartResult:
    output: Any
    records: int = 0
    notes: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    counts: Any = None
    unfit: list[Unfit] = field(default_factory=list)
    heading: Any = None
    assumed: Any = None
    error: RulelangError | None = None
    needs_numbers: bool = False
    """Whether it stopped at a record with no name, not knowing how many came before."""


class _Unnumbered(Exception):
    pass


def options_for(predictor: Predictor, reading: Mapping[str, Any]) -> Options:
    return Options(predictor.program.inputs, theory=predictor, **reading)


def find_cuts(task: Task, source: DataSource, format: str, marks: range) -> list[int]:
    check_stamps(source)
    with open(source.what, "rb") as file:
        cuts = [cut_before(file, format, mark, marks.step) for mark in marks]
    return [cut for cut in cuts if cut is not None]


def count_records(task: Task, part: Part) -> int | None:
    outcome, predictor = PartResult(None), task.shared.make(_spool(task)).predictors[0]
    check_stamps(*part.sources, task.shared.labels)
    try:
        for _ in _blocks(task, part, 0, outcome, predictor):
            pass
    except RulelangError:
        return None
    return outcome.records


def do_part(task: Task, part: Part, before: Before) -> PartResult:
    work: Work = task.shared
    outcome = PartResult(spool := _spool(task))
    job = work.make(spool)
    spool.clear()
    if job.writer:
        job.writer.heading, job.writer.assumes = before.heading, before.assumes
    check_stamps(*part.sources, work.labels)
    try:
        with ExitStack() as stack:

            def read(predictor: Predictor) -> Iterator[Batch]:
                blocks = _blocks(task, part, before.records, outcome, predictor, job.reads_features)
                return stack.enter_context(closing(blocks))

            job.run(read, work.engine, work.threads)
        outcome.counts, outcome.unfit = job.counts(), job.unfit
    except _Unnumbered:
        return PartResult(None, needs_numbers=True)
    except ClusterError:
        raise
    except RulelangError as error:
        outcome.error = error.with_traceback(None)
    finally:
        check_stamps(*part.sources, work.labels)
    if job.writer:
        outcome.heading, outcome.assumed = job.writer.heading, job.writer.assumed
    return outcome


def _spool(task: Task) -> Spool:
    return Spool(task.folder, task.address, task.shared.piece)


def _blocks(
    task: Task,
    part: Part,
    before: int | None,
    outcome: PartResult,
    predictor: Predictor,
    annotated: bool = False,
) -> Generator[Batch, None, None]:
    """The part's blocks, with their records numbered through the whole job."""
    work: Work = task.shared
    sources, notes = [each.what for each in part.sources], outcome.notes.append
    blocks: Iterable[Batch]
    if part.range:
        options = replace(options_for(predictor, work.reading), notes=notes)
        blocks = read_range(sources[0], part.range, options, outcome.tally, work.same_blocks)
    else:
        blocks = read_blocks(
            sources, theory=predictor, notes=notes, annotated=annotated, **work.reading
        )
    for block in blocks:
        task.stop_if_cancelled()
        if (skipped := part.skip - block.first_record) > 0:
            if skipped >= len(block):
                continue
            block = block.records(skipped, len(block))
        if before is None and _may_be_unnamed(block):
            raise _Unnumbered
        first = block.first_record - part.skip
        outcome.records = first + len(block)
        # Of named records, a writer only needs to know that they are not the first.
        yield replace(block, first_record=first + (1 if before is None else before))


def _may_be_unnamed(block: Batch) -> bool:
    if block.headers is None or not np.diff(block.headers.offsets).all():
        return True
    first = block.headers.data[block.headers.offsets[:-1]]
    odd = np.flatnonzero((first <= ord(" ")) | (first > ord("~")))
    return any(not block.headers.text(at).strip() for at in odd.tolist())
