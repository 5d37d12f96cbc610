"""Runs a job's parts side by side, and writes them in order.

A part's bytes depend on what came before it in two ways: how many records there were, and which
heading stands above. Waiting to know would leave one worker busy, so a part runs on a guess, which
is checked in its turn. Named records under one heading never need a second run.

A range that fails is joined with the next, in case the cut between them was false. If that does
not help, one worker reads the file from its start and takes over at that record, so an error is
the very one that a single machine gives.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from rulelang.api.jobs import Job
from rulelang.cluster.connection import Run
from rulelang.cluster.parts import Before, Part, PartResult, count_records, do_part, find_cuts
from rulelang.cluster.ranges import ByteRange, Tally, divisible_format, grain
from rulelang.cluster.shipping import ClusterError, DataSource
from rulelang.cluster.spool import Output, fetch
from rulelang.data.read_options import Notes, Options, Progress

_PARTS_PER_THREAD = 16
"""With fewer, workers would stand idle for long while the last parts end."""
_MARKS = 256
"""How many cuts one task looks for."""
_AHEAD = 3
"""How many parts for each thread may be begun and not yet written."""
_JOINS, _LOSSES = 3, 3


def divide(run: Run, sources: Sequence[DataSource], options: Options, blocks: int) -> list[Part]:
    """The parts, each of at most that many blocks unless its source or record cannot be cut."""
    share = sum(each.size for each in sources) // (run.threads * _PARTS_PER_THREAD)
    step = grain(options) * min(max(share // grain(options), 1), blocks)
    formats: dict[int, str] = {}
    searches: list[tuple[int, range]] = []
    for number, source in enumerate(sources):
        if source.size > step and (format := divisible_format(source.what, options)):
            formats[number], marks = format, range(step, source.size, step)
            searches += [(number, marks[at : at + _MARKS]) for at in range(0, len(marks), _MARKS)]
    cuts: list[set[int]] = [set() for _ in sources]
    calls = [(sources[number], formats[number], marks) for number, marks in searches]
    for at, found in run.each(find_cuts, enumerate(calls)):
        cuts[searches[at][0]].update(found)
    parts = []
    for number, source in enumerate(sources):
        if inner := sorted(cuts[number] - {source.size}):
            bounds = zip([0, *inner], [*inner, None], strict=True)
            parts += [Part((source,), number, ByteRange(formats[number], *each)) for each in bounds]
        else:
            parts.append(Part((source,), number))
    return parts


class _Begun(NamedTuple):
    part: Part
    before: Before
    future: Any


class InOrder:
    """`job` writes nothing itself. It takes each part's counts, and its writer their bytes."""

    def __init__(self, run: Run, job: Job, parts: Iterable[Part], notes: Notes) -> None:
        self._run, self._job, self._notes = run, job, notes
        self._coming, self._begun = deque(parts), deque[_Begun]()
        self._records, self._heading = 0, None
        self._written = self._losses = 0
        """Of the next part: the bytes that are out already, and how often the rest was lost."""
        self._ranged = self._noted = 0
        """Of the source in hand: the records and the notes that its ranges have given."""
        self._tally = Tally()

    def write(self, progress: Progress | None) -> None:
        sizes = {part.number: sum(each.size for each in part.sources) for part in self._coming}
        starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
        while self._coming or self._begun:
            self._fill()
            part = self._begun[0].part
            if self._take() and progress:
                reached = (part.range and part.range.stop) or sizes[part.number]
                progress(starts[part.number] + reached, sum(sizes.values()) or None)

    def _fill(self) -> None:
        while self._coming and len(self._begun) < _AHEAD * self._run.threads:
            records: int | None = self._records
            if self._begun:
                last, before, _ = self._begun[-1]
                known = before.records is not None and last.records is not None
                records = (before.records or 0) + (last.records or 0) if known else None
            self._begun.append(self._begin(self._coming.popleft(), records, bool(self._begun)))

    def _begin(self, part: Part, records: int | None, assumes: bool = False) -> _Begun:
        before = Before(records, self._heading, assumes)
        return _Begun(part, before, self._run.submit(do_part, part, before))

    def _take(self) -> bool:
        """Whether the next part's outcome stood. If not, what takes its place has been queued."""
        part, before, future = self._begun[0]
        outcome: PartResult = self._run.result(future)
        if outcome.needs_numbers or not self._guessed_right(before, outcome):
            self._recall()
            if outcome.needs_numbers:
                self._count()
            return False
        self._begun.popleft()
        if outcome.error and part.range:
            self._begun.appendleft(self._begin(self._widened(part, part.range), self._records))
            return False
        if not self._copy(outcome.output):
            self._begun.appendleft(self._begin(part, self._records))
            return False
        for note in outcome.notes[0 if part.range else self._noted :]:
            self._notes(note)
        if outcome.error:
            raise outcome.error
        self._job.merge(outcome.counts)
        for ours, theirs in zip(self._job.unfit, outcome.unfit, strict=True):
            ours.merge(theirs)
        self._records += outcome.records
        self._heading = outcome.heading or self._heading
        if part.range:
            self._tally.add(outcome.tally)
            self._ranged += outcome.records
            self._noted += len(outcome.notes)
            if part.range.stop is not None:
                return True
            self._tally.report(self._notes, part.sources[0].what.name)
        self._tally, self._ranged, self._noted = Tally(), 0, 0
        return True

    def _guessed_right(self, before: Before, outcome: PartResult) -> bool:
        numbered = self._records > 0 if before.records is None else before.records == self._records
        heading = before.heading or outcome.assumed
        return numbered and (heading == self._heading or outcome.heading is None)

    def _recall(self) -> None:
        """Dask drops a task once nobody holds its future."""
        while self._begun:
            self._coming.appendleft(self._begun.pop().part)

    def _count(self) -> None:
        """Has the workers count the records of the coming parts, which they only read for this."""
        parts = list(self._coming)
        calls = [(at, (part,)) for at, part in enumerate(parts[:-1]) if not part.counted]
        for at, records in self._run.each(count_records, calls):
            parts[at] = parts[at]._replace(records=records, counted=True)
        self._coming = deque(parts)

    def _widened(self, part: Part, failed: ByteRange) -> Part:
        if failed.stop is not None and part.joined < _JOINS:
            following = self._drop_next().range
            assert following
            wider = failed._replace(stop=following.stop)
            return Part(part.sources, part.number, wider, joined=part.joined + 1)
        rest: ByteRange | None = failed
        while rest and rest.stop is not None:
            rest = self._drop_next().range
        return Part(part.sources, part.number, skip=self._ranged)

    def _drop_next(self) -> Part:
        return self._begun.popleft().part if self._begun else self._coming.popleft()

    def _copy(self, output: Output) -> bool:
        """False if the worker was lost half way. Its part gives the same bytes when run again."""
        piece: Any = memoryview(output.start)[self._written :]
        while self._job.writer and self._written < output.size:
            if not len(piece):
                piece = self._run.ask(output.address, fetch, output.token, self._written)
            if piece is None:
                if (losses := self._losses + 1) > _LOSSES:
                    raise ClusterError(f"workers were lost {losses} times while giving one output")
                self._losses = losses
                return False
            self._job.writer.file.write(piece)
            self._job.writer.file.flush()
            self._written, piece = self._written + len(piece), b""
        self._written = self._losses = 0
        return True
