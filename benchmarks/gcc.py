"""The C loops in `loops/`, built with gcc -O3 -march=native and called on numpy arrays."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from rulelang.program.alphabets import LETTERS


@cache
def _library(file):
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).parent / "loops" / f"{file}.c", Path(folder) / "loop.so"
        options = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["gcc", *options, source, "-o", built], check=True)
        return ctypes.CDLL(str(built))


def c_function(file, batch, name=None):
    """A function of a C file, already given the batch's offsets and its number of records."""
    function = getattr(_library(file), name or file)

    def call(*arguments):
        given = (batch.offsets, len(batch), *arguments)
        function(*(ctypes.c_long(a) if isinstance(a, int) else a.ctypes for a in given))

    return call


def c_loop(file, batch, *arguments, name=None, rows=None):
    """A call that gives class numbers. Like `predict`, it makes a new array for them each time."""
    function = c_function(file, batch, name)

    def run():
        function(*arguments, out := np.empty(rows or batch.positions, np.uint8))
        return out

    return run


def by_code(values, dtype, others=0):
    """A table of 32 entries, indexed by a letter's code."""
    return np.array([values.get(each, others) for each in LETTERS] + [others] * 5, dtype)
