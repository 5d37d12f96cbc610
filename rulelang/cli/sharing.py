"""DATA for a command that reads it more than once, though standard input comes only once."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from tempfile import TemporaryDirectory
from typing import Any

from rulelang.api.jobs import Job
from rulelang.cli.data_options import Reading, open_data
from rulelang.data import Batch
from rulelang.engines.predictor import Predictor
from rulelang.runtime.threads import ahead, reuse_memory, thread_count

_LARGE = 4 << 20
"""The bytes of input from which the compiler and threads are sure to pay."""


def is_pipe(path: str) -> bool:
    return path == "-" or (
        os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    )


def rule_files(predictors: Sequence[Predictor]) -> list[str]:
    """The files that the theories were read from, with their includes."""
    return [source.name for each in predictors for source in getattr(each, "sources", ())]


class Data:
    """With `again`, what comes from a pipe is kept in a temporary file until `stack` closes."""

    def __init__(
        self, paths: Sequence[str], reading: Reading, stack: ExitStack, again: bool = False
    ) -> None:
        self.paths, self._reading = paths, reading
        self._copies: dict[str, str] = {}
        for path in filter(is_pipe, dict.fromkeys(paths) if again else ()):
            self._copies[path] = os.path.join(stack.enter_context(TemporaryDirectory()), "data")
            with open(self._copies[path], "wb") as copy, ExitStack() as opened:
                pipe = sys.stdin.buffer if path == "-" else opened.enter_context(open(path, "rb"))
                shutil.copyfileobj(pipe, copy)

    @property
    def files(self) -> list[str]:
        return [*self.paths, *filter(None, [self._reading.get("labels")])]

    @property
    def _is_large(self) -> bool:
        return sum(os.path.getsize(path) for path in self.paths if os.path.isfile(path)) >= _LARGE

    def threads_for(self, threads: int | None) -> int:
        """How many are worth giving to the stages of a job. A pipe may block, so it gets one."""
        return thread_count(threads) if self._is_large and not any(map(is_pipe, self.paths)) else 1

    def run(self, job: Job, engine: str, threads: int | None, **options: Any) -> Any:
        """Do the job on this machine. The options are the readers'."""
        engine = "native" if engine == "auto" and self._is_large else engine
        options["overlap"] = self.threads_for(threads) > 1
        with ExitStack() as stack:
            job.run(lambda predictor: self._blocks(predictor, stack, options), engine, threads)
        return job.finish()

    def _blocks(self, predictor: Predictor, stack: ExitStack, options: Reading) -> Iterator[Batch]:
        """The blocks, for as long as the stack is open."""
        reuse_memory()
        sources = [self._source(path, stack) for path in self.paths]
        blocks: Any = open_data(sources, self._reading, predictor, **options)
        blocks = stack.enter_context(closing(blocks))
        return stack.enter_context(closing(ahead(blocks))) if options["overlap"] else blocks

    def _source(self, path: str, stack: ExitStack) -> Any:
        if path not in self._copies:
            return path
        file = io.FileIO(self._copies[path])
        file.name = "<stdin>" if path == "-" else path
        return stack.enter_context(io.BufferedReader(file))
