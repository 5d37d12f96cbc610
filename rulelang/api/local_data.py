"""Doing jobs on this machine, on data that may be read more than once though a pipe comes once."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from tempfile import TemporaryDirectory
from typing import IO, Any

from rulelang.api.jobs import Make
from rulelang.engines.predictor import Predictor
from rulelang.runtime.threads import ahead, reuse_memory, thread_count

_LARGE = 4 << 20
"""The bytes of input from which the compiler and threads are sure to pay."""


def is_pipe(path: str) -> bool:
    return path == "-" or (
        os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    )


class LocalData:
    """`read` is called as `read_blocks` is.

    With `again`, what comes from a pipe is kept in a temporary file until `stack` closes.
    """

    def __init__(
        self,
        paths: Sequence[str],
        read: Callable[..., Any],
        stack: ExitStack,
        again: bool,
        notes: Callable[[str], None],
        is_grouped: bool = False,
    ) -> None:
        self._is_grouped = is_grouped
        self._paths, self._read, self._notes = paths, read, notes
        self._copies: dict[str, str] = {}
        for path in filter(is_pipe, dict.fromkeys(paths) if again else ()):
            self._copies[path] = os.path.join(stack.enter_context(TemporaryDirectory()), "data")
            with open(self._copies[path], "wb") as copy, ExitStack() as opened:
                pipe = sys.stdin.buffer if path == "-" else opened.enter_context(open(path, "rb"))
                shutil.copyfileobj(pipe, copy)

    def run(self, make: Make, file: IO[bytes] | None, engine: str, threads: int | None) -> Any:
        """The result of the job that `make` gives for the file."""
        paths, job = self._paths, make(file)
        is_large = sum(map(os.path.getsize, filter(os.path.isfile, paths))) >= _LARGE
        # Reading gets a second thread, unless a pipe might block it, and the engine a third.
        cores = thread_count(threads) if is_large and not any(map(is_pipe, paths)) else 1
        job.overlap = cores > 2

        def read(predictor: Predictor) -> Any:
            sources = [self._source(path, stack) for path in paths]
            options = {"keep_rows": job.keeps_rows, "overlap": cores > 1}
            options["annotated"] = job.reads_features
            options["piecemeal"] = job.is_piecemeal
            blocks = stack.enter_context(closing(self._read(sources, theory=predictor, **options)))
            return stack.enter_context(closing(ahead(blocks))) if cores > 1 else blocks

        if self._is_grouped and any(map(is_pipe, paths)) and job.writer and not job.is_piecemeal:
            self._notes(
                "with --group, this output waits for the end of the pipe; only a theory's rows "
                "or episodes come at once"
            )
        reuse_memory()
        with ExitStack() as stack:
            job.run(read, "native" if engine == "auto" and is_large else engine, threads)
        return job.conclude(self._notes)

    def _source(self, path: str, stack: ExitStack) -> Any:
        if path not in self._copies:
            return path
        file = io.FileIO(self._copies[path])
        file.name = "<stdin>" if path == "-" else path
        return stack.enter_context(io.BufferedReader(file))
