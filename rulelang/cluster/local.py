"""A scheduler and workers on this machine, for one client alone.

Any user of a machine can reach its loopback ports, and Dask runs whatever it is sent. So every port
wants a TLS certificate that is made for this run and passed on through pipes, and Dask's HTTP
servers, which want none, are shut. Each process ends when its pipe closes, so none outlives a
client that was killed.
"""

from __future__ import annotations

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

from rulelang.errors import RulelangError

_RESTARTS = 3
"""For each worker."""


class Local:
    """The processes start at once, and load Dask while the client does."""

    def __init__(self, workers: int) -> None:
        self._folder, self._restarts = tempfile.mkdtemp(prefix="rulelang-"), _RESTARTS * workers
        self._processes: list[subprocess.Popen[bytes]] = []
        self._greeting = b""
        try:
            for role in ["scheduler", *["worker"] * workers]:
                self._processes.append(self._start(role))
        except BaseException:
            self.close()
            raise

    def _start(self, role: str) -> subprocess.Popen[bytes]:
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        with open(os.path.join(self._folder, "log"), "ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "rulelang.cluster.node", role, self._folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if role == "scheduler" else log,
                stderr=log,
                bufsize=0,
                env=os.environ | {"PYTHONPATH": paths},
                start_new_session=True,  # Ctrl-C is the client's to handle
            )

    def join_up(self) -> tuple[str, Any]:
        """The scheduler's address, and the `Security` that it asks for."""
        scheduler, *workers = self._processes
        assert scheduler.stdout
        if not (greeting := scheduler.stdout.read()):
            raise self._failed("scheduler")
        self._greeting = greeting
        for worker in workers:
            self._greet(worker)
        address, secret = pickle.loads(greeting)
        return address, pickle.loads(secret)

    def _greet(self, worker: subprocess.Popen[bytes]) -> None:
        assert worker.stdin
        with suppress(BrokenPipeError):
            worker.stdin.write(self._greeting)

    def tend(self) -> None:
        """Replaces the workers that have died."""
        for at, worker in enumerate(self._processes):
            if at and worker.poll() is not None:
                if not self._restarts:
                    raise self._failed("workers")
                self._restarts -= 1
                _end(worker)
                self._processes[at] = self._start("worker")
                self._greet(self._processes[at])

    def _failed(self, who: str) -> RulelangError:
        with open(os.path.join(self._folder, "log"), errors="replace") as log:
            last = log.read().strip().rpartition("\n")[2]
        return RulelangError(f"the local cluster's {who} failed: {last or 'killed from outside'}")

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
        for process in self._processes:
            _end(process)
        shutil.rmtree(self._folder, ignore_errors=True)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        pipe.close()
