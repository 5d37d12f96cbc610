"""`rulelang extract`: rules back out of a model."""

from __future__ import annotations

from typing import Any

import click

from rulelang.api.loading import FeatureSources
from rulelang.api.rule_output import rules_file
from rulelang.api.theory import Extracted
from rulelang.cli.aim_options import aim_options
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, read_data
from rulelang.cli.feature_options import feature_options
from rulelang.cli.options import seed_option, threads_option
from rulelang.cli.terminal import ProgressBar
from rulelang.errors import counted
from rulelang.syntax import ast

_LISTED = 20

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Let the output replace the theory that it came from."
)
waive_option = click.option(
    "--waive",
    multiple=True,
    metavar="TITLE",
    help="Allow changes to the rules that break the property with this title.",
)


@command(
    "rulelang extract refined.safetensors train.csv -o refined.rules",
    "rulelang extract refined.safetensors train.csv --max-lines 60 -o short.rules",
)
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1)
@click.option("-o", "--output", required=True, metavar="THEORY", help="A .rules file.")
@click.option("--max-lines", type=click.IntRange(min=1), metavar="N", help="The longest it may be.")
@click.option(
    "--on",
    multiple=True,
    metavar="DATA",
    help="Labelled records to report accuracy on.  [default: a part of DATA, held out]",
)
@click.option("--all-changes", is_flag=True, help=f"List more than the largest {_LISTED}.")
@waive_option
@aim_options
@overwrite_option
@seed_option
@threads_option("Threads to run the model on")
@feature_options
@data_options
def extract(
    model_path: str,
    data: tuple[str, ...],
    output: str,
    on: tuple[str, ...],
    all_changes: bool,
    overwrite: bool,
    features: FeatureSources,
    reading: Reading,
    **options: Any,
) -> None:
    """Write what a model has learned as rules, and say what changed.

    Your theory is repaired where that is enough. Terms of evidence, each with a sentence that
    explains it, are added only where they earn their lines. DATA are labelled records, usually
    those that the model was trained on.
    """
    from rulelang.api.model import load_model
    from rulelang.syntax.edits import text_at

    (model,) = features.onto(load_model(model_path))
    with rules_file(output, model.theory, overwrite) as file:
        records = read_data(data, reading, model.theory)
        others = read_data(on, reading, model.theory) if on else None
        with ProgressBar("extracting", 1) as bar:
            theory = model.extract(records, on=others, progress=bar.remark, **options)
        file.write((text := text_at(output, theory.sources)).encode())
    announce(output, text, theory, None if all_changes else _LISTED)


def announce(output: str, text: str, theory: Extracted, most: int | None) -> None:
    phrases = sum(isinstance(each, ast.Phrase) for each in theory.statements)
    counts = [counted(phrases, "phrase")] * bool(phrases)
    counts += [counted(theory.rules, "rule")] * bool(theory.rules or not phrases)
    print(f"{output}: {' and '.join(counts)} in {len(text.splitlines())} lines\n")
    print(theory.report.text(most))
