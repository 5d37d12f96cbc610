"""Two one-thread workers against one, on a scheduler that this starts on loopback.

    python benchmarks/cluster.py [--scale 1.0]

Each time is a whole command's, start-up included. Every output must be the bytes that the same
command gives with no cluster. The scheduler and the client need processor time too, so on two
cores they take it from the workers.
"""

import argparse
import filecmp
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import numpy as np
import psutil
from distributed import Client

import rulelang

RESIDUES = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TRAINING = ["--folds", "10", "--epochs", "12", "--members", "2"]


def proteins(count, seed):
    random = np.random.default_rng(seed)
    return [random.choice(RESIDUES, n).tobytes().decode() for n in random.integers(50, 650, count)]


def write_fasta(path, megabytes):
    records = enumerate(proteins(2700, 1))
    text = "".join(
        f">p{k}\n" + "".join(s[at : at + 60] + "\n" for at in range(0, len(s), 60))
        for k, s in records
    )
    with open(path, "w") as file:
        for _ in range(max(round(megabytes * 1e6 / len(text)), 1)):
            file.write(text)


def prepare(scale):
    """Each job's command, and its input."""
    write_fasta("some.fasta", 10 * scale)
    write_fasta("many.fasta", 1000 * scale)
    records, teacher = (
        proteins(max(round(70 * scale), 20), 2),
        rulelang.load("chou_fasman_refined"),
    )
    rows = (f"{s},{''.join(teacher.predict(s).labels)}\n" for s in records)
    Path("labelled.csv").write_text("sequence,label\n" + "".join(rows))
    theory = rulelang.load("chou_fasman")
    data = rulelang.read("labelled.csv", theory=theory)
    theory.refine(data, epochs=1, members=2).save("model.safetensors")
    return {
        "eval, a model": ["eval", "model.safetensors", "some.fasta", "-f", "fasta"],
        "eval, the flagship": ["eval", "chou_fasman", "many.fasta", "-f", "fasta"],
        "crossval": ["crossval", "chou_fasman", "labelled.csv", *TRAINING, "--json"],
    }


def start(stack, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "dask.json"]
    environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": os.getcwd()}
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return psutil.Process(process.pid)


def timed(arguments, output):
    """The command's seconds, its own processor seconds, and the most MB it was seen to hold."""
    began, before, memory = time.perf_counter(), sum(os.times()[2:4]), 0
    with open(output, "wb") as file:
        process = psutil.Popen([sys.executable, "-m", "rulelang", *arguments], stdout=file)
        while process.poll() is None:
            memory = max(memory, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"failed: rulelang {' '.join(arguments)}")
    return time.perf_counter() - began, sum(os.times()[2:4]) - before, memory / 1e6


def busy(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def measure(jobs):
    seconds = {name: [timed(job, f"{k}.alone")[0]] for k, (name, job) in enumerate(jobs.items())}
    print(f"{'':20}workers  seconds   processor s: workers  scheduler  client   client MB")
    with ExitStack() as stack:
        scheduler, workers = start(stack, "scheduler", "--port", "0"), []
        for count in (1, 2):
            workers.append(start(stack, "worker", "--nthreads", "1", "--no-nanny"))
            with Client(scheduler_file="dask.json") as client:
                client.wait_for_workers(count, timeout=60)
            for k, (name, job) in enumerate(jobs.items()):
                before = busy(workers), busy([scheduler])
                wall, own, memory = timed([*job, "--cluster", "dask.json"], "shared")
                if not filecmp.cmp(f"{k}.alone", "shared", shallow=False):
                    sys.exit(f"{name}: the output differs from one machine's")
                os.remove("shared")
                seconds[name].append(wall)
                print(
                    f"{name:20}{count:7}{wall:9.1f}{busy(workers) - before[0]:23.1f}"
                    f"{busy([scheduler]) - before[1]:11.1f}{own:8.1f}{memory:12.0f}"
                )
    print(f"\n{'':20}input MB  no cluster  1 worker  2 workers  ratio")
    for name, (alone, one, two) in seconds.items():
        size = os.path.getsize(jobs[name][2]) / 1e6
        print(f"{name:20}{size:8.1f}{alone:10.1f} s{one:8.1f} s{two:9.1f} s{one / two:7.2f}")
    print("Every output was the same as with no cluster.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--scale", type=float, default=1.0, help="of each input's size")
    scale = parser.parse_args().scale
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        measure(prepare(scale))
