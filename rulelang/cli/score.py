"""`rulelang score`: labels against observed labels."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import click

from rulelang.api.jobs import read_apart, score_all
from rulelang.api.loading import FeatureSources, load_all
from rulelang.cli.cluster_options import cluster_option, runner
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options
from rulelang.cli.feature_options import feature_options
from rulelang.cli.options import (
    TakesManyAfterOn,
    engine_option,
    set_option,
    then_option,
    threads_option,
)
from rulelang.results.scoring import side_by_side
from rulelang.results.scoring.feature_scores import TOLERANCE
from rulelang.results.scoring.tables import as_text, mistake_tables, precision_recall_tables

_WORST = 10


@command(
    "rulelang score chou_fasman --on labelled.csv",
    "rulelang score old.rules new.rules model.safetensors --on test.csv --json",
    cls=TakesManyAfterOn,
)
@click.argument("theories", metavar="THEORY...", nargs=-1, required=True)
@click.option(
    "--on", "paths", multiple=True, metavar="DATA...", help="Labelled files, `-`, or a public set."
)
@click.option("--json", "as_json", is_flag=True, help="Print a list with an object per theory.")
@click.option("--errors", is_flag=True, help="List the worst records and the longest wrong spans.")
@click.option(
    "--worst", type=click.IntRange(min=1), metavar="N", help=f"List N of each.  [default: {_WORST}]"
)
@click.option(
    "--tolerance",
    type=click.IntRange(0, 1_000_000),
    default=TOLERANCE,
    show_default=True,
    metavar="N",
    help="How far each end of a feature may be from the known one, and still be near it.",
)
@click.option(
    "--precision-recall",
    is_flag=True,
    help="List the precision at each tenth of recall, from probabilities.",
)
@then_option
@feature_options
@set_option
@engine_option
@threads_option()
@cluster_option
@data_options
def score(
    theories: Sequence[str],
    paths: Sequence[str],
    as_json: bool,
    errors: bool,
    worst: int | None,
    tolerance: int,
    precision_recall: bool,
    consts: dict[str, str],
    then: str | None,
    cluster: str | None,
    features: FeatureSources,
    reading: Reading,
    **running: Any,
) -> None:
    """Score theories or models on labelled data, side by side."""
    if not paths and not reading.get("sequences"):
        raise click.UsageError("give the labelled data after --on")
    predictors = load_all(theories, features, consts, then)
    with runner(cluster, paths, reading, read_apart(predictors), **running) as run:
        scorers = score_all(predictors, run, worst or errors * _WORST, precision_recall, tolerance)

    scores = [each.result() for each in scorers]
    if as_json:
        objects = [
            {"theory": name, **result.to_dict()}
            | ({"errors": scorer.mistakes.to_dict()} if scorer.mistakes else {})
            for name, result, scorer in zip(theories, scores, scorers, strict=True)
        ]
        click.echo(json.dumps(objects, indent=2))
        return
    click.echo(side_by_side(theories, scores) if len(scores) > 1 else scores[0])
    for name, result, scorer in zip(theories, scores, scorers, strict=True):
        tables = precision_recall_tables(result) if precision_recall else []
        if tables := tables + (mistake_tables(scorer.mistakes, result) if scorer.mistakes else []):
            title = f"{name}:\n" if len(scores) > 1 else ""
            click.echo(f"\n{title}{as_text(tables)}")
