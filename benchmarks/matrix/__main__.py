"""Every command, Python entry point, reader, writer and theory, beside a peer or a baseline.

    python benchmarks/matrix [PATTERN...] [--no-tenfold]

It prints the tables of docs/speed.md. A PATTERN is a regular expression for "group: row". It needs
Linux, gcc, EMBOSS, the `test` extra, the public data sets, and for the first group
`pip install pyrodigal pytmhmm-binaries lightmotif MOODS-python python-crfsuite spacy`.
"""

import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import click

sys.path.append(str(Path(__file__).parent.parent))

from measuring import ROWS, measured

GROUPS = ("fields", "commands", "interface", "readers", "writers", "theories")


def ratio(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 0.2 else f"{value:.2f}"


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.2g} ms"


def amount(count):
    for size, letter in ((10**6, " M"), (10**3, " k")):
        if count >= size:
            return f"{count / size:g}{letter}"
    return str(count)


def line(row, small, usual, large):
    cells = [
        row.name,
        f"{amount(row.size)} {row.unit}" if row.size else "",
        duration(usual.seconds),
    ]
    if row.beside:
        cells += [row.beside, *(ratio(x.peer / x.seconds) if x else "" for x in (usual, small))]
    else:
        cells.append(duration(small.seconds) if small else "")
    tenfold = f"{large.seconds / usual.seconds:.1f}×, {large.peak:,.0f} MB" if large else ""  # noqa: RUF001
    return [*cells, f"{usual.peak:,.0f}", tenfold]


def print_table(titles, lines):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    for cells in lines:
        print(f"| {' | '.join(cells)} |", flush=True)


def print_sizes(group, rows, measure):
    for has_peer, middle in ((True, ["beside", "ratio", "small"]), (False, ["small"])):
        if keys := [key for key, row in rows.items() if bool(row.beside) == has_peer]:
            titles = [group if has_peer else "with no peer", "size", "time", *middle]
            lines = (line(rows[key], *measure(group, key)) for key in keys)
            print_table([*titles, "MB", "tenfold"], lines)


def print_shapes(group, rows, measure):
    """A column for each shape, which has how many times as fast rulelang is, and its time."""

    def cell(key):
        _, usual, _ = measure(group, key)
        return f"{ratio(usual.peer / usual.seconds)} ({duration(usual.seconds)})"

    keys = {(row.name, row.shape): key for key, row in rows.items()}
    if keys:
        names, shapes = map(dict.fromkeys, zip(*keys, strict=True))
        lines = ([n, *(cell(keys[n, s]) if (n, s) in keys else "" for s in shapes)] for n in names)
        print_table([f"generated {group}", *shapes], lines)


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option(
    "--tenfold/--no-tenfold", default=True, help="Run each row at ten times its size too."
)
def main(patterns, tenfold):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:

        def measure(group, key):
            return pool.submit(measured, group, key, tenfold).result()

        for group in GROUPS:
            import_module(group)
            rows = {
                key: row
                for key, row in ROWS[group].items()
                if any(re.search(each, f"{group}: {key}") for each in patterns or [""])
            }
            print_sizes(group, {k: row for k, row in rows.items() if not row.shape}, measure)
            print_shapes(group, {k: row for k, row in rows.items() if row.shape}, measure)


if __name__ == "__main__":
    main()
