"""Running a study's jobs on this machine's threads."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any

from rulelang.engines.base_theory import BaseTheory
from rulelang.learning.validation.comparison import CrossValidation, Curve
from rulelang.learning.validation.study import COMPARED, ON_A_CURVE, Progress, Study
from rulelang.results.scoring.scorer import Counts
from rulelang.runtime.threads import thread_count


def _run_all(study: Study, progress: Progress | None) -> list[Counts]:
    jobs, threads = study.jobs, thread_count(study.threads)
    stop, done = threading.Event(), [0.0] * len(jobs)
    trained = [k for k, job in enumerate(jobs) if job.method != "rules"]

    def work(k: int) -> Counts:
        def advance(share: float, _: str) -> None:
            done[k] = share
            if stop.is_set():
                raise CancelledError

        advance(0, "")
        return study.run(jobs[k], max(1, threads // max(len(trained), 1)), advance)

    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(work, k) for k in range(len(jobs))]
            for future in futures:
                while wait([future], 0.2).not_done:
                    if progress and trained:
                        progress(sum(done[k] for k in trained) / len(trained), "")
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()


def crossval(
    theory: BaseTheory,
    data: Any,
    *,
    methods: Sequence[str] = COMPARED,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> CrossValidation:
    """Measure several methods on the same held-out records.

    theory: the theory to refine.
    data: labelled records, in any form that `predict` takes.
    methods: "rules" is the theory as written; the others are those of `refine`.
    seed: fixes every random choice.
    progress: called with the share done and a remark.
    folds: how many parts the records are dealt into; by default, 5.
    splits, test_share: instead, this many random splits, each testing on that share.
    leave_one_out: instead, test on each record in turn.
    together: whether near-duplicates stay on one side; or a key for each record, so that those
        with the same key do.

    The other options are those of `refine`.
    """
    study = Study(theory, data, methods, None, seed, **options)
    return study.outline.comparison(theory.program, _run_all(study, progress))


def curve(
    theory: BaseTheory,
    data: Any,
    *,
    sizes: Sequence[int] = (),
    methods: Sequence[str] = ON_A_CURVE,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Curve:
    """`crossval` at each number of training records, always on the same test records.

    sizes: the numbers of training records. By default they double, up to all that a fold has.

    The other arguments are those of `crossval`.
    """
    study = Study(theory, data, methods, sizes, seed, **options)
    return study.outline.curve(theory.program, _run_all(study, progress))
