"""`rulelang report`: one page to look at."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from rulelang.api.loading import FeatureSources, load_all
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, read_data
from rulelang.cli.feature_options import feature_options
from rulelang.cli.options import engine_option, reading_arguments, set_option
from rulelang.cli.terminal import ProgressBar, note
from rulelang.report import page
from rulelang.runtime.replacing import replacing


@command(
    "rulelang report chou_fasman labelled.csv -o report.html",
    "rulelang report model.safetensors test.csv --record 1abc -o report.html",
)
@click.argument("theory")
@click.argument("paths", metavar="[DATA]...", nargs=-1)
@click.option("-o", "--output", metavar="FILE", required=True, help="The HTML file to write.")
@click.option(
    "--record",
    "first",
    multiple=True,
    metavar="ID",
    help=f"A record to show first, and to explain in full, up to {page.NAMED} positions in all. "
    "May be repeated.",
)
@click.option(
    "--explain",
    "explained",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"How many positions get an explanation.  [default: up to {page.EXPLAINED}]",
)
@feature_options
@set_option
@engine_option
@data_options
def report(
    theory: str,
    paths: Sequence[str],
    output: str,
    consts: dict[str, str],
    features: FeatureSources,
    reading: Reading,
    **options: Any,
) -> None:
    """Write a page with each record's tracks and explanations, the scores and the coverage.

    THEORY is a .rules file, a bundled name or a .safetensors model. The page is one file, and uses
    no network.
    """
    (predictor,) = load_all([theory], features, consts)
    with replacing("/dev/stdout" if output == "-" else output) as file:
        data = read_data(paths, reading, predictor)
        with ProgressBar("explaining", 1) as bar:
            made = page.report(
                predictor, data, arguments=reading_arguments(), progress=bar.update, **options
            )
        file.write(made.html.encode(errors="replace"))
    if made.left_out:
        note(" ".join(made.left_out))
