"""`rulelang explain`: why a position has its label, or why a predicate holds or does not."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import click

from rulelang.api.loading import FeatureSources, load_all
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, open_data
from rulelang.cli.feature_options import feature_options
from rulelang.cli.options import engine_option, names_option, set_option
from rulelang.cli.terminal import note, wants_colour
from rulelang.explain import explain_blocks, theory_of
from rulelang.explain.steps import DEEPEST, DEPTH


@command(
    "rulelang explain chou_fasman --sequence AAAASSSGS --position 6",
    "rulelang explain my.rules proteins.fasta --record 1abc --position 40 --why init-sheet",
)
@click.argument("theory")
@click.argument("paths", metavar="[DATA]...", nargs=-1)
@click.option(
    "--record", metavar="ID", help="Its name, or its number from 1, if there are several."
)
@click.option("--position", type=int, metavar="N", help="From 1.  [default: the anchor]")
@names_option(
    "--why",
    "--why-not",
    help="The predicates, values, parts or phrases to explain.  [default: the label]",
)
@click.option(
    "--depth",
    type=click.IntRange(0, DEEPEST),
    default=DEPTH,
    show_default=True,
    metavar="N",
    help="The most levels of reasons.",
)
@click.option(
    "--strand",
    type=click.Choice(["plus", "minus"]),
    default="plus",
    help="With `minus`, explain that base of the reverse complement.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the tree as JSON.")
@feature_options
@set_option
@engine_option
@data_options
def explain(
    theory: str,
    paths: Sequence[str],
    as_json: bool,
    consts: dict[str, str],
    features: FeatureSources,
    reading: Reading,
    **question: Any,
) -> None:
    """Show why a position has its label, or why a predicate is true or false there.

    THEORY is a .rules file or a bundled name. For a .safetensors model, it shows which rules and
    positions weighed most.
    """
    (predictor,) = load_all([theory], features, consts)
    found = explain_blocks(predictor, open_data(paths, reading, predictor), **question)
    if theory_of(predictor) is not predictor and set(question["why"]) - {"label"}:
        note("predicates and values are those of the theory as it was written, before training")
    if question["strand"] == "minus":
        note("positions in this explanation count along the minus strand, from its own start")
    text = found.to_json() if as_json else found.text(wants_colour(sys.stdout))
    click.echo(text.encode())
