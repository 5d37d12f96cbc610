"""The CPU time of an explanation beside that of labelling the same record, and of a report.

python benchmarks/explaining.py
"""

import time

import numpy as np

import rulelang
from rulelang.data import bind
from rulelang.report.page import report


def seconds(job, *arguments, **options):
    """The best of three, so that the engine's compiling is left out."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)


def main():
    theory, random = rulelang.load("chou_fasman"), np.random.default_rng(0)
    letters = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)

    def protein(length):
        return random.choice(letters, length).tobytes().decode()

    cases = {
        "300 positions": protein(300),
        "a run of 100,000": "AAAA" + "S" * 100_000,
        "10,000,000 positions": protein(10_000_000),
        "a run of 10,000,000": "AAAA" + "S" * 10_000_000,
    }
    print(f"{'record':24}{'explain':>10}{'predict':>10}{'steps':>7}")
    for title, sequence in cases.items():
        record, last = bind(sequence, theory.program.inputs), len(sequence)
        explaining = seconds(theory.explain, record, position=last)
        labelling = seconds(theory.predict, record, threads=1)
        steps = len(list(theory.explain(record, position=last).walk()))
        print(f"{title:24}{explaining:9.3f}s{labelling:9.3f}s{steps:7}")
    records, start = [protein(250) for _ in range(5_000)], time.process_time()
    size = len(report(theory, records).html) / 1e6
    print(f"a report of 5,000 records of 250: {time.process_time() - start:.1f}s, {size:.1f} MB")


if __name__ == "__main__":
    main()
