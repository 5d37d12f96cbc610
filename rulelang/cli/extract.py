"""`rulelang extract`: rules back out of a model."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import click

from rulelang.cli.data_options import Reading, data_options, read_data
from rulelang.cli.feature_options import Features, feature_options
from rulelang.cli.terminal import ProgressBar, examples
from rulelang.errors import RulelangError

if TYPE_CHECKING:
    from rulelang.api.theory import Extracted, Theory

_LISTED = 20

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Let the output replace the theory that it came from."
)


@click.command(
    epilog=examples(
        "rulelang extract refined.safetensors train.csv -o refined.rules",
        "rulelang extract refined.safetensors train.csv --max-lines 60 -o short.rules",
    )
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
@overwrite_option
@click.option("--seed", type=int, default=0, help="The same seed gives the same result.")
@click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="Threads to run the model on.  [default: one per core]",
)
@feature_options
@data_options
def extract(
    model_path: str,
    data: tuple[str, ...],
    output: str,
    on: tuple[str, ...],
    all_changes: bool,
    overwrite: bool,
    features: Features,
    reading: Reading,
    **options: Any,
) -> None:
    """Write what a model has learned as rules, and say what changed.

    Your theory is repaired where that is enough. New tables, windows and rules are added only
    where they earn their lines. DATA are labelled records, usually those that the model was
    trained on.
    """
    from rulelang.api.model import load_model
    from rulelang.runtime.replacing import replacing

    (model,) = features.onto(load_model(model_path))
    check_output(output, model.theory, overwrite)
    inputs = [model_path, *data, *on, reading["labels"] or "", *features.files]
    with replacing(output, "wb", inputs=inputs) as file:
        records = read_data(data, reading, model.theory)
        others = read_data(on, reading, model.theory) if on else None
        with ProgressBar("extracting", 1) as bar:
            theory = model.extract(
                records, on=others, progress=lambda done, said: bar.update(done, detail=said),
                **options,
            )  # fmt: skip
        file.write(theory.text.encode())
    _announce(output, theory.text, theory, None if all_changes else _LISTED)


def write_tuned(
    theory: Theory,
    data: tuple[str, ...],
    output: str,
    overwrite: bool,
    reading: Reading,
    options: dict[str, Any],
) -> None:
    """`refine --keep-structure`."""
    from rulelang.runtime.replacing import replacing
    from rulelang.syntax.edits import text_at

    for name, unset in (("method", "default"), ("members", None), ("hidden", None)):
        if options.pop(name) != unset:
            raise click.UsageError(f"--keep-structure trains no network, so it takes no --{name}")
    del options["threads"]
    check_output(output, theory, overwrite)
    with replacing(output, "wb", inputs=[*data, reading["labels"] or ""]) as file:
        records = read_data(data, reading, theory)
        with ProgressBar("tuning", 1) as bar:
            tuned = theory.tune(
                records, progress=lambda done, said: bar.update(done, detail=said), **options
            )
        file.write((text := text_at(output, tuned.sources)).encode())
    _announce(output, text, tuned, None)


def check_output(output: str, theory: Theory, overwrite: bool) -> None:
    """A model keeps only its theory's file name and text, so either marks the source."""
    if output.endswith(".safetensors"):
        raise RulelangError(f"this writes rules, not a model: call {output} NAME.rules")
    if overwrite or not os.path.isfile(output):
        return
    from rulelang.syntax.files import source_of

    with open(output, encoding="utf-8", errors="replace") as file:
        written = source_of(output, file.read()).text
    name = os.path.basename(os.path.realpath(output))
    for source in theory.sources:
        if source.text == written or os.path.basename(os.path.realpath(source.name)) == name:
            hint = "write to another file, or add --overwrite"
            raise RulelangError(f"{output} is the theory that these rules come from: {hint}")


def _announce(output: str, text: str, theory: Extracted, most: int | None) -> None:
    lines = len(text.splitlines())
    print(f"{output}: {theory.rules} rule{'s' * (theory.rules != 1)} in {lines} lines\n")
    print(theory.report.text(most))
