"""`--cluster`: whether a job runs here, or on the workers of a Dask scheduler."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any

import click

from rulelang.api.jobs import Make, Runner
from rulelang.api.local_data import LocalData
from rulelang.cli.data_options import Reading, given_sources, open_data
from rulelang.cli.terminal import ProgressBar, note

cluster_option = click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Run on a Dask scheduler's workers: its address or scheduler file, or `local` to start "
    "a worker for each core, or `local:N` for N.",
)


@contextmanager
def runner(
    cluster: str | None, paths: Sequence[str], reading: Reading, again: bool, **running: Any
) -> Iterator[Runner]:
    """What does jobs on DATA. `again` is whether it is read twice; the rest go to the engine."""
    with ExitStack() as stack:
        if cluster is None:
            read = partial(open_data, reading=reading)
            data = LocalData(paths, read, stack, again, note, bool(reading["group"]))
            yield partial(data.run, **running)
            return
        from rulelang.cluster import Cluster

        sources, options = given_sources(paths, reading)
        workers = stack.enter_context(Cluster(cluster, notes=note))

        def run(make: Make, file: IO[bytes] | None) -> Any:
            with ProgressBar("running") as bar:
                return workers.run(make, sources, file, progress=bar.update, **options, **running)

        yield run
