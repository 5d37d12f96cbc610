"""What the rules are worth: the table of that name in docs/results.md.

    python benchmarks/worth.py [TASK...] [--draws N]

Each draw shuffles a task's records, tests on the first of them, and trains on some of the rest.
`sepsis` and `pumps` need sensors/sepsis.parquet (PhysioNet's 2019 challenge, set A, with a column
`patient`) and sensors/skab/ (the Skoltech Anomaly Benchmark) in the folder `RULELANG_DATA`.
"""

import os
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import rulelang
from rulelang.data import Numbers, bind, observed
from rulelang.data.batch import offsets_of
from rulelang.learning.judging import Judge, decided
from rulelang.learning.look_ahead import allowed_look_ahead
from rulelang.results.scoring.measures import measure_for

HERE = Path(__file__).parent
METHODS = ("default", "no-rules")
PUMP_COLUMNS = {
    "Volume Flow RateRMS": "flow",
    "Accelerometer1RMS": "shake",
    "Accelerometer2RMS": "shake-2",
    "Current": "current",
    "Pressure": "pressure",
    "Temperature": "body",
    "Thermocouple": "water",
    "anomaly": "label",
}


def public(theory, name):
    theory = rulelang.load(theory)
    return theory, rulelang.read(name, theory=theory)


def sensors():
    return Path(os.environ["RULELANG_DATA"], "sensors")


def patients(start=0, stop=2500):
    """The other 2,500 are for trying settings on."""
    theory = rulelang.load(HERE / "theories" / "sirs.rules")
    rows = pd.read_parquet(sensors() / "sepsis.parquet").rename(columns=str.lower)
    batch = bind(rows, theory.program.inputs, group="patient", label="sepsislabel")
    return theory, batch.records(start, stop)


def pump_runs():
    theory = rulelang.load(HERE / "theories" / "pumps.rules")
    paths = sorted((sensors() / "skab").glob("*/*.csv"))
    runs = [pd.read_csv(path, sep=";").assign(run=k) for k, path in enumerate(paths)]
    rows = pd.concat(runs).rename(columns=PUMP_COLUMNS).astype({"label": int})
    return theory, bind(rows, theory.program.inputs, group="run", label="label")


TOPOLOGY = HERE.parent / "examples" / "topology_by_hand.rules"
TASKS = {
    # how to load it; test records; training records; how far the boosted trees read to each side
    "structure": (lambda: public("chou_fasman", "qian-sejnowski"), 43, (10, 40, 85), 6),
    "topology": (lambda: public(TOPOLOGY, "tmbed:test"), 200, (10, 30, 90), 9),
    "splice": (lambda: public("splice", "splice"), 1000, (50, 200, 1000), 30),
    "sepsis": (patients, 1500, (50, 200, 800), 3),
    "pumps": (pump_runs, 14, (3, 8, 20), 5),
}


def windows(program, batch, reach):
    """A row of inputs round each label, and which columns are symbols.

    Where the look-ahead is bounded the window moves back, and numbers are carried over gaps.
    """
    allowed = allowed_look_ahead(program)
    ahead = reach if allowed is None else min(reach, allowed)
    records = np.arange(len(batch)).repeat(batch.lengths)
    at = np.arange(batch.positions)
    at = at if program.anchor is None else batch.offsets[:-1] + program.anchor - 1
    columns, are_symbols = [], []
    for each in program.inputs:
        column = batch.columns[each.name]
        if is_number := isinstance(column, Numbers):
            cells = pd.Series(np.where(column.known, column.units, np.nan))
            cells = cells.groupby(records).ffill().to_numpy()
        else:
            cells = column.codes.astype(float)
        for offset in range(ahead - 2 * reach, ahead + 1):
            there = (at + offset).clip(0, batch.positions - 1)
            inside = (there == at + offset) & (records[there] == records[at])
            columns.append(np.where(inside, cells[there], np.nan))
            are_symbols.append(not is_number)
    return np.column_stack(columns), np.array(are_symbols)


def boosted(program, training, test, reach):
    """Its thresholds are set as a model's are, on records that a second fit holds out."""
    x, are_symbols = windows(program, training, reach)
    y, measure = observed(training, program), measure_for(program)
    sizes = training.lengths if program.anchor is None else 1
    held = (np.arange(len(training)) % 3 == 0).repeat(sizes)

    def chances(rows, others):
        seen = ~np.isnan(x[rows]).all(axis=0)
        trees = HistGradientBoostingClassifier(
            categorical_features=are_symbols[seen], random_state=0
        ).fit(x[rows][:, seen], y[rows])
        found = np.zeros((len(others), measure.classes))
        found[:, trees.classes_] = trees.predict_proba(others[:, seen])[:, : len(trees.classes_)]
        return found

    factors = Judge(
        measure, y[held], offsets_of(np.broadcast_to(sizes, len(training))[::3])
    ).factors(chances(~held & (y >= 0), x[held]))
    return decided(chances(y >= 0, windows(program, test, reach)[0]), factors)


def drawn(batch, tested, size, draw):
    """The training records and the test records."""
    order = np.random.default_rng(draw).permutation(len(batch))
    return batch.take(order[tested : tested + size]), batch.take(order[:tested])


def figures(theory, training, test, reach, seed):
    program = theory.program
    labellers = [
        theory,
        *(theory.refine(training, method=m, seed=seed, threads=1) for m in METHODS),
    ]
    codes = [each.predict(test, threads=1).codes for each in labellers]
    codes.append(boosted(program, training, test, reach))
    truth = observed(test, program)
    return [measure_for(program).of_labels(each, truth, test.offsets) for each in codes]


@click.command(help=__doc__.splitlines()[0])
@click.argument("tasks", nargs=-1, type=click.Choice(list(TASKS)))
@click.option("--draws", default=3, show_default=True)
def main(tasks, draws):
    print("| task | training records | rules | refined | without rules | boosting | lead |")
    print("|---" * 7 + "|")
    for task in tasks or TASKS:
        load, tested, sizes, reach = TASKS[task]
        theory, batch = load()
        for size in sizes:
            with threadpool_limits(1):
                found = np.array(
                    [
                        figures(theory, *drawn(batch, tested, size, draw), reach, draw)
                        for draw in range(draws)
                    ]
                )
            means, spreads = found.mean(axis=0), found.std(axis=0, ddof=1)
            cells = [f"{m:.3f} ± {s:.3f}" for m, s in zip(means, spreads, strict=True)]
            lead = means[1] - np.delete(means, 1).max()
            print(f"| {task} | {size:,} | {' | '.join(cells)} | {lead:+.3f} |", flush=True)


if __name__ == "__main__":
    main()
