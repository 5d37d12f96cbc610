"""Schedulers and workers on loopback, and data that are large enough to be cut."""

import json
import os
import subprocess
import sys
import time

import numpy as np
from click.testing import CliRunner

from rulelang.cli import main

BLOCK = 1 << 16
DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
THEORY = """input s : protein.
class helix = H. class sheet = E. class coil = C. default coil.
const least = 2.
rich :- count(k in -1..1: A@k) >= least.
helix :- rich. helix :- L, helix@-1. sheet :- V.
"""


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class Servers:
    """A scheduler and its workers, started as the docs say."""

    def __init__(self, folder, workers, **environment):
        self.folder, self.file, self.workers = folder, folder / "scheduler.json", []
        self.scheduler = self._start("scheduler", "--port", "0")
        for _ in range(workers):
            self.add_worker(**environment)
        text = until(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("}"))
        self.address = text and json.loads(self.file.read_text())["address"]

    def _start(self, *arguments, **environment):
        return subprocess.Popen(
            [*DASK, *arguments, *LOOPBACK, "--scheduler-file", self.file],
            stderr=subprocess.DEVNULL,
            cwd=self.folder,
            env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | environment,
        )

    def add_worker(self, **environment):
        self.workers.append(self._start("worker", "--nthreads", "1", "--no-nanny", **environment))
        return self.workers[-1]

    def client(self):
        from distributed import Client

        return Client(self.address, set_as_default=False)

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


def sequences(count, letters="ACDEFGHIKLMNPQRSTVWY", seed=0):
    random, table = np.random.default_rng(seed), np.frombuffer(letters.encode(), np.uint8)
    lengths = random.integers(20, 200, count)
    return [random.choice(table, length).tobytes().decode() for length in lengths]


def fasta(records, header=lambda k: f"p{k} about it"):
    return "".join(
        f">{header(k)}\n" + "".join(text[at : at + 60] + "\n" for at in range(0, len(text), 60))
        for k, text in enumerate(records)
    )


def structure(text):
    return text.translate(str.maketrans("ACDEFGHIKLMNPQRSTVWY", "HCCHECCEHHHCCHHCCEEE"))


def table(records, name=lambda k: f"p{k}"):
    rows = (f"{name(k)},{text},{structure(text)}\n" for k, text in enumerate(records))
    return "id,seq,label\n" + "".join(rows)


def run(*arguments, input=None):
    """The exit code, standard output and standard error."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    return result.exit_code, result.stdout_bytes, result.stderr
