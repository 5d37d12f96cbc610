"""A row of the matrix, and how it is timed.

A row is a function from a size to our job and the peer's. It runs in an empty folder, in a process
of its own. A job is a function, timed by CPU time on one core; or the words of a command, timed by
the wall clock with all cores. A third function may say whether the two results agree. Where no
other program does the same job, the row has no peer and gives only ours.
"""

import ctypes
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROWS = defaultdict(dict)
_PATIENCE, _LONG = 1, 3
"""The seconds to spend on running a job again, and those of one that is run only once."""

# The peak that `wait4` gives for a child is at least its parent's, so the command tells its own.
_RULELANG = """import atexit, shutil
atexit.register(lambda: open("status", "w").write(open("/proc/self/status").read()))
import rulelang.__main__"""


class Row(NamedTuple):
    name: str
    size: int
    unit: str
    beside: str
    small: int
    jobs: Callable
    shape: str
    """Rows that differ only in this are printed as one, and are run only at their usual size."""


class Figures(NamedTuple):
    seconds: float
    peak: float
    """In MB: a command's whole, or what a function adds to its process."""
    peer: float | None


def row(name, size, unit, beside="", small=None, shape=""):
    def register(jobs):
        group = getattr(jobs, "func", jobs).__module__
        key = f"{name}, {shape}" if shape else name
        ROWS[group][key] = Row(name, size, unit, beside, small or size // 1000, jobs, shape)
        return jobs

    return register


def rulelang(*words):
    return python(_RULELANG, *words)


def python(code, *words):
    return [sys.executable, "-c", code, *map(str, words)]


def measured(group, name, tenfold):
    """A row's figures at its small size, its usual one, and ten times that."""
    import_module(group)
    row = ROWS[group][name]
    is_scaled = row.size and not row.shape
    return (
        _at(row, row.small) if is_scaled else None,
        _at(row, row.size),
        _at(row, 10 * row.size, alone=True) if is_scaled and tenfold else None,
    )


def _at(row, size, alone=False):
    with TemporaryDirectory() as folder, chdir(folder):
        ours, peer, *agree = row.jobs(size) if row.beside else (row.jobs(size), None)
        if callable(ours):
            os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
            ours()  # it may compile
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
            before = _megabytes("/proc/self/status")
        seconds, result = _best(ours)
        peak = _megabytes("/proc/self/status") - before if callable(ours) else _megabytes("status")
        if alone or not peer:
            return Figures(seconds, peak, None)
        theirs, answer = _best(peer)
        assert all(each(result, answer) for each in agree), f"{row.name}: the results differ"
        del result, answer
        for _ in range(3 if seconds + theirs < 0.02 else 0):  # in turns, to meet the same caches
            seconds, theirs = min(seconds, _best(ours)[0]), min(theirs, _best(peer)[0])
        return Figures(seconds, peak, theirs)


def _best(job):
    clock, times = time.process_time if callable(job) else time.perf_counter, []
    while len(times) < (7 if callable(job) else 3) and sum(times[1:]) < _PATIENCE:
        if times and times[0] > _LONG:
            break
        result = None
        for old in Path().glob("out*"):  # to free a large file takes as long as to write it
            old.unlink()
        began = clock()
        result = job() if callable(job) else _run(job)
        times.append(clock() - began)
    return min(times), result


def _run(words):
    done = subprocess.run(words, capture_output=True, check=False)
    assert not done.returncode, done.stderr.decode()
    return done.stdout


def _megabytes(status):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(status).read_text())[1]) * 1024 / 1e6
