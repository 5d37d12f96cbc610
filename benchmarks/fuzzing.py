"""Runs atheris for a set CPU time, so that a busy machine neither shortens it nor feigns a hang."""

import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import atheris

_HANG = 30


def fuzz(attempt, seeds, seconds, longest):
    def hang(*_):
        raise TimeoutError(f"one input took {_HANG} s")

    def watched(data):
        nonlocal count
        signal.setitimer(signal.ITIMER_VIRTUAL, _HANG)
        attempt(data)
        count += 1
        if time.process_time() > seconds:
            print(f"no fault in {count:,} inputs and {seconds:g} s of CPU", flush=True)
            shutil.rmtree(corpus)
            os._exit(0)  # libFuzzer takes any other way out for a crash

    count = 0
    signal.signal(signal.SIGVTALRM, hang)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], f"-max_len={longest}", "-timeout=86400", corpus], watched)
        atheris.Fuzz()
