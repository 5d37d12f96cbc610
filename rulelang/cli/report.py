"""`rulelang report`: one page to look at."""

from __future__ import annotations

from collections.abc import Sequence

import click

import rulelang
from rulelang.cli.data_options import Reading, data_options, read_data
from rulelang.cli.feature_options import Features, feature_options
from rulelang.cli.options import engine_option, set_option
from rulelang.cli.sharing import rule_files
from rulelang.cli.terminal import ProgressBar, examples, note
from rulelang.report import page
from rulelang.report.record_data import EXPLAINED
from rulelang.runtime.replacing import replacing


@click.command(
    epilog=examples(
        "rulelang report chou_fasman labelled.csv -o report.html",
        "rulelang report model.safetensors test.csv --record 1abc -o report.html",
    )
)
@click.argument("theory")
@click.argument("paths", metavar="[DATA]...", nargs=-1)
@click.option("-o", "--output", metavar="FILE", required=True, help="The HTML file to write.")
@click.option(
    "--record",
    "first",
    multiple=True,
    metavar="ID",
    help="A record to show in full, before all others. May be repeated.",
)
@click.option(
    "--explain",
    "explained",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"How many positions get an explanation.  [default: up to {EXPLAINED}]",
)
@feature_options
@set_option
@engine_option
@data_options
def report(
    theory: str,
    paths: Sequence[str],
    output: str,
    first: Sequence[str],
    explained: int | None,
    consts: dict[str, str],
    engine: str,
    features: Features,
    reading: Reading,
) -> None:
    """Write a page with each record's tracks and explanations, the scores and the coverage.

    THEORY is a .rules file, a bundled name or a .safetensors model. The page is one file, and uses
    no network.
    """
    (predictor,) = features.onto(rulelang.load(theory, consts=consts))
    inputs = [theory, *paths, *rule_files([predictor]), *filter(None, [reading["labels"]])]
    inputs += features.files
    with replacing("/dev/stdout" if output == "-" else output, inputs=inputs) as file:
        data = read_data(paths, reading, predictor)
        with ProgressBar("explaining", 1) as bar:
            made = page.report(
                predictor,
                data,
                first=first,
                explained=explained,
                engine=engine,
                progress=bar.update,
            )
        file.write(made.html.encode(errors="replace"))
    if made.left_out:
        note(" ".join(made.left_out))
