"""Alarms: their accuracy on real pumps, and the speed of a pipe of many entities.

    python benchmarks/alarms.py choose     the numbers of `pump_alarm`, on the training half alone
    python benchmarks/alarms.py pumps      it and boosted trees, on the other half
    python benchmarks/alarms.py pipe       10,000 entities in one stream

The first two need sensors/skab/ (the Skoltech Anomaly Benchmark) in the folder `RULELANG_DATA`.
The runs with even numbers are for training, and those with odd numbers for testing.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import rulelang

COLUMNS = {
    "datetime": "time",
    "Volume Flow RateRMS": "flow",
    "Accelerometer1RMS": "vibration",
    "Thermocouple": "water",
    "anomaly": "label",
}
# A `low` near 1 fits the training runs best, but does worse when each of them is left out in turn.
CHOICES = {
    "low": [1.5, 1.6, 1.75],
    "high": [2, 2.5, 3],
    "shaky": [15, 20, 25],
    "heating": [0.3, 0.4, 0.5],
    "easing": [0.5, 0.6, 0.7],
    "enough": [0.25, 0.5, 1],
    "most": [1, 2, 4],
    "hold": [5, 15, 25],
    "least": [120, 240, 360],
}


def runs(parity):
    paths = sorted(Path(os.environ["RULELANG_DATA"], "sensors", "skab").glob("*/*.csv"))
    tables = [
        pd.read_csv(path, sep=";").assign(run=f"{path.parent.name}/{path.stem}")
        for path in paths
        if int(path.stem) % 2 == parity
    ]
    return pd.concat(tables, ignore_index=True).rename(columns=COLUMNS).astype({"label": int})


def choose(args):
    """One number at a time, until none can be bettered."""
    records = rulelang.read(runs(0), theory=rulelang.load("pump_alarm"), group="run")
    tried = {}

    def f1(consts):
        if (key := tuple(consts.values())) not in tried:
            result = rulelang.load("pump_alarm", consts=consts).predict(records, engine="native")
            tried[key] = result.score().classes["fault"].f1
        return tried[key]

    best, before = {name: each[len(each) // 2] for name, each in CHOICES.items()}, None
    while best != before:
        before = best
        for name, values in CHOICES.items():
            best = max([best, *(best | {name: value} for value in values)], key=f1)
        print(f"F1 {f1(best):.3f}", best, flush=True)


def features(rows):
    """Every sensor now, and its level and spread against its run so far. None looks ahead."""
    sensors = rows.drop(columns=["time", "label", "changepoint"]).groupby("run", sort=False)
    usual = sensors.transform(lambda each: each.expanding().mean())
    parts = [rows[usual.columns]]
    for size in (10, 60):
        parts.append(sensors.transform(lambda each, n=size: each.rolling(n, 1).mean()) / usual)
        parts.append(sensors.transform(lambda each, n=size: each.rolling(n, 1).std()) / usual)
    return np.nan_to_num(np.hstack(parts), posinf=0, neginf=0)


def pumps(args):
    from sklearn.ensemble import HistGradientBoostingClassifier

    theory, train, test = rulelang.load("pump_alarm"), runs(0), runs(1)
    assert theory.program.lookahead == 0
    known, result = (
        theory.predict(rulelang.read(rows, theory=theory, group="run")) for rows in (train, test)
    )
    trees = HistGradientBoostingClassifier(random_state=0).fit(features(train), train["label"])
    is_normal = trees.predict(features(test)) == 0
    results = {
        "`pump_alarm`, training half": known,
        "`pump_alarm`": result,
        "boosted trees": replace(result, codes=is_normal.astype(np.uint8)),
    }
    print(
        "| | F1 | events found | false episodes | a day | median delay |\n|---|---|---|---|---|---|"
    )
    for name, each in results.items():
        score = each.score()
        events = score.events["fault"]
        print(
            f"| {name} | {score.classes['fault'].f1:.3f} | {events.found} of {events.events} "
            f"| {events.false_episodes} | {events.false_rate:.0f} | {events.delay:g} s |"
        )


INPUTS = "input at : time.  input temp : number.  class alarm.  class calm.  default calm.\n"
CUSUM = """
value usual : number(3) = if missing(usual@-1) then temp else 0.99 * usual@-1 + 0.01 * temp.
value rise : number(3) = if missing(rise@-1) then 0 else max(0, rise@-1 + temp - usual - 1).
alarm :- rise > 4 for 3min.
"""
WINDOW = "alarm :- temp > mean(within {0}: temp) + 2 * std(within {0}: temp)."
PIPES = {
    "CUSUM, each row written": (CUSUM, []),
    "CUSUM, episodes and `--state`": (CUSUM, ["--episodes", "--state", "state"]),
    "mean and `std` within 10 minutes": (WINDOW.format("10min"), []),
    "the same within 4 hours": (WINDOW.format("4h"), []),
}


def write_log(path, rows, entities):
    """Each entity has a row a minute on average, in a random mix."""
    import polars as pl

    random = np.random.default_rng(0)
    names = pl.Series([f"pump-{number}" for number in range(entities)])
    seconds = np.arange(rows) * 60 // entities
    columns = {
        "at": np.datetime64("2026-01-01", "ms") + 1000 * seconds,
        "pump": names.gather(random.integers(entities, size=rows)),
        "temp": random.normal(60, 2, rows).round(2),
    }
    pl.DataFrame(columns).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S")


def through_pipe(folder, log, options):
    """The whole command's seconds by the clock and of CPU, and its peak memory in MB."""
    Path(folder, "state").unlink(missing_ok=True)
    command = [sys.executable, "-m", "rulelang", "eval", "t.rules", "-", "--group", "pump"]
    began = time.perf_counter()
    with subprocess.Popen(["cat", log], cwd=folder, stdout=subprocess.PIPE) as writer:
        process = subprocess.Popen(
            [*command, "-f", "tsv", "--threads", "1", *options],
            cwd=folder,
            stdin=writer.stdout,
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    assert status == 0
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def pipe(args):
    from concurrent.futures import ProcessPoolExecutor

    sizes = {"short.csv": args.rows // 3, "long.csv": args.rows}
    with TemporaryDirectory() as folder:
        # A child's peak memory counts its parent's, so the logs are made elsewhere.
        with ProcessPoolExecutor(1) as pool:
            for name, rows in sizes.items():
                pool.submit(write_log, Path(folder, name), rows, args.entities).result()
        print(
            "| rules | million rows a second of CPU | by the clock | MB after a third | after all |"
        )
        print("|---|---|---|---|---|")
        chosen = {f"within {args.within}": (WINDOW.format(args.within), [])}
        for title, (rules, options) in (chosen if args.within else PIPES).items():
            Path(folder, "t.rules").write_text(INPUTS + rules)
            (*_, early), (wall, cpu, late) = (through_pipe(folder, log, options) for log in sizes)
            rates = " | ".join(f"{args.rows / seconds / 1e6:.2f}" for seconds in (cpu, wall))
            print(f"| {title} | {rates} | {early:.0f} | {late:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(required=True)
    for run in (choose, pumps, pipe):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
    command.add_argument("--rows", type=int, default=9_000_000)
    command.add_argument("--entities", type=int, default=10_000)
    command.add_argument("--within", help="Time only a mean and `std` over this duration.")
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
