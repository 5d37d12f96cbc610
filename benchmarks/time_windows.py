"""Windows in time and averages with memory, against Polars, on one core and in memory.

    python benchmarks/time_windows.py [ROWS]

Each side starts from its own form of the data, with each entity's rows together, and gives a number
for each row. `frame` is rulelang starting from the Polars frame instead. Times are the best of
five, in nanoseconds of CPU a row. The answers are compared before anything is timed.
"""

import os
import sys
import time
from functools import partial

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import polars as pl

import rulelang

X = pl.col("x")
SMOOTH = "number(6) = if missing(v@-1) then x else 0.9 * v@-1 + 0.1 * x"
CASES = {
    f"{name} {span}": (
        f"value v = {name}(within {span}: x).",
        getattr(X, f"rolling_{name}_by")("at", span.replace("min", "m")),
    )
    for name in ("mean", "std", "max", "median")
    for span in ("1min", "1d")
}
CASES["memory"] = f"value v : {SMOOTH}.", X.ewm_mean(alpha=0.1, adjust=False)
USUAL, SPREAD = X.rolling_mean_by("at", "1h"), X.rolling_std_by("at", "1h")
CASES["whole rule"] = (
    f"""value smooth : {SMOOTH.replace("v@", "smooth@")}.
    v :- smooth < mean(within 1h: x) - 0.3 * std(within 1h: x).""",
    (X.ewm_mean(alpha=0.1, adjust=False) < USUAL - 0.3 * SPREAD).fill_null(False),
)


def log(rows, entities):
    """Rows 1 to 9 seconds apart, or for many entities so far apart that each spans some days."""
    random, each = np.random.default_rng(0), rows // entities
    longest = max(10_000, 4 * 86_400_000 // each)
    steps = random.integers(1_000, longest, (entities, each)).cumsum(axis=1).ravel()
    return pl.DataFrame(
        {
            "id": np.arange(entities).repeat(each),
            "at": np.datetime64("2024-01-01", "us") + steps * 1_000,
            "x": random.normal(20, 5, len(steps)).round(2),
        }
    )


def best(runs, rows, repeats=5):
    """They take turns, so that a busy moment costs them alike."""
    found = [[] for _ in runs]
    for _ in range(repeats):
        for run, times in zip(runs, found, strict=True):
            start = time.process_time()
            run()
            times.append(time.process_time() - start)
    return [min(times) * 1e9 / rows for times in found]


def from_frame(theory, frame, group):
    batch = rulelang.read(frame, theory=theory, group=group)
    return theory.predict(batch, engine="native", threads=1)


def main(rows=1_000_000):
    print(f"{'entities':>8}  {'rule':12}{'rulelang':>9}{'Polars':>8}{'ratio':>7}{'frame':>7}")
    for entities in (1, 10_000):
        frame, group = log(rows, entities), "id" if entities > 1 else None
        for name, (rule, expression) in CASES.items():
            theory = rulelang.parse(f"input at : time. input x : number(2). {rule}")
            batch = rulelang.read(frame, theory=theory, group=group)
            ours = partial(theory.predict, batch, engine="native", threads=1)
            theirs = partial(frame.select, expression.over(group) if group else expression)
            same = np.isclose(ours()["v"], theirs().to_series().to_numpy(), 0, 1e-4, True)
            assert same.mean() > (0.9999 if name == "whole rule" else 1 - 1e-6), name
            a, b, c = best([ours, theirs, partial(from_frame, theory, frame, group)], len(frame))
            print(f"{entities:8,}  {name:12}{a:9.1f}{b:8.1f}{b / a:7.1f}{c:7.1f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
