"""`--cluster`: DATA for the workers of a Dask scheduler to read."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, Any

import click

from rulelang.cli.data_options import Reading, given_sources
from rulelang.cli.terminal import ProgressBar, note

if TYPE_CHECKING:
    from rulelang.api.jobs import Make

cluster_option = click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Run on a Dask scheduler's workers: its address or scheduler file, or `local` to start "
    "a worker for each core, or `local:N` for N.",
)


class Shared:
    """The cluster is let go when `stack` closes."""

    def __init__(self, where: str, paths: Sequence[str], reading: Reading, stack: ExitStack):
        from rulelang.cluster import Cluster

        self.sources, self.reading = given_sources(paths, reading)
        self.cluster = stack.enter_context(Cluster(where, notes=note))

    def run(self, make: Make, file: IO[bytes] | None, **options: Any) -> Any:
        with ProgressBar("running", None) as bar:
            options |= {**self.reading, "progress": bar.update}
            return self.cluster.run(make, self.sources, file, **options)
