"""Cross-validation on a cluster. Each worker reads the data, and deals the same folds."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rulelang.api.theory import Theory
from rulelang.cluster.shipping import ClusterError, DataSource, check_stamps
from rulelang.cluster.worker import Task
from rulelang.data import read
from rulelang.data.read_options import Notes
from rulelang.errors import RulelangError
from rulelang.learning.validation.study import Outline, Progress, Study
from rulelang.results.scoring.scorer import Counts

if TYPE_CHECKING:
    from rulelang.cluster.connection import Run

_preparing = threading.Lock()


@dataclass
class Folds:
    """What a worker needs to make the Study. `options` are its arguments after the data."""

    theory: Theory
    sources: Sequence[DataSource]
    labels: DataSource | None
    reading: Mapping[str, Any]
    options: Mapping[str, Any]
    notes: list[str] = field(default_factory=list)
    _study: Study | None = None

    def study(self) -> Study:
        with _preparing:
            if self._study is None:
                check_stamps(*self.sources, self.labels)
                self.notes, given = [], (each.what for each in self.sources)
                try:
                    data = read(*given, theory=self.theory, notes=self.notes.append, **self.reading)
                finally:
                    check_stamps(*self.sources, self.labels)
                self._study = Study(self.theory, data, **self.options)
            return self._study


def _outline(task: Task) -> tuple[Outline | RulelangError, list[str]]:
    try:
        return task.shared.study().outline, task.shared.notes
    except ClusterError:
        raise
    except RulelangError as error:
        return error.with_traceback(None), task.shared.notes


def _job(task: Task, number: int) -> Counts | RulelangError:
    study: Study = task.shared.study()
    try:
        return study.run(study.jobs[number], study.threads, lambda *_: task.stop_if_cancelled())
    except RulelangError as error:
        return error.with_traceback(None)


def validate(
    run: Run, together: bool, notes: Notes, progress: Progress | None
) -> tuple[Outline, list[Counts]]:
    """With `together`, all workers prepare at once, and not after the first has."""
    prepared = [run.submit(_outline) for _ in range(run.workers if together else 1)]
    outline, remarks = run.result(prepared[0])
    for remark in remarks:
        notes(remark)
    if isinstance(outline, RulelangError):
        raise outline
    methods = outline.jobs
    # The longest jobs go first, so that the short ones fill the gaps at the end.
    cost = {"rules": 0, "ann": 1}
    order = sorted(range(len(methods)), key=lambda k: (cost.get(methods[k], 2), k), reverse=True)
    counts: dict[int, Counts] = {}
    errors: dict[int, RulelangError] = {}
    # One machine reports the first job that fails, so only earlier ones matter after a failure.
    calls = ((k, (k,)) for k in order if k < min(errors, default=len(methods)))
    for number, found in run.each(_job, calls):
        if isinstance(found, RulelangError):
            errors[number] = found
        else:
            counts[number] = found
        if progress:
            progress(len(counts) / len(methods), "")
    if errors:
        raise errors[min(errors)]
    return outline, [counts[k] for k in range(len(methods))]
