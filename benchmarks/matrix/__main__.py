"""Every command, Python entry point, reader, writer and theory, beside a peer or a baseline.

    python benchmarks/matrix [PATTERN...] [--no-tenfold]

It prints the tables of docs/speed.md. A PATTERN is a regular expression for "group: row". It needs
Linux, gcc, EMBOSS, the `test` extra and the public data sets.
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

GROUPS = ("commands", "interface", "readers", "writers", "theories")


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
        f"{usual.peak:,.0f}",
        row.beside,
        ratio(small.peer / small.seconds) if small else "",
        ratio(usual.peer / usual.seconds),
        f"{large.seconds / usual.seconds:.1f}×, {large.peak:,.0f} MB" if large else "",  # noqa: RUF001
    ]
    return f"| {' | '.join(cells)} |"


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option(
    "--tenfold/--no-tenfold", default=True, help="Run each row at ten times its size too."
)
def main(patterns, tenfold):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for group in GROUPS:
            import_module(group)
            rows = [
                row
                for name, row in ROWS[group].items()
                if any(re.search(each, f"{group}: {name}") for each in patterns or [""])
            ]
            if rows:
                print(f"\n| {group} | size | time | MB | beside | small | usual | tenfold |")
                print("|---" * 8 + "|")
            for row in rows:
                print(
                    line(row, *pool.submit(measured, group, row.name, tenfold).result()), flush=True
                )


if __name__ == "__main__":
    main()
