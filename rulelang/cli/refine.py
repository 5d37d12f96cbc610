"""`rulelang refine`: train a model from a theory and labelled records."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from rulelang.api.loading import FeatureSources
from rulelang.api.rule_output import rules_file
from rulelang.api.theory import Theory
from rulelang.cli import INTERRUPTED
from rulelang.cli.aim_options import aim_options
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, read_data
from rulelang.cli.extract import announce, overwrite_option, waive_option
from rulelang.cli.feature_options import training_feature_options
from rulelang.cli.options import seed_option, set_option, threads_option, together
from rulelang.cli.terminal import ProgressBar, note
from rulelang.runtime.replacing import replacing
from rulelang.syntax.edits import text_at

if TYPE_CHECKING:
    from rulelang.learning.usable_labels import Misfit


def _class_weights(
    ctx: click.Context, param: click.Parameter, given: str | None
) -> str | dict[str, float] | None:
    if given is None or given == "balanced":
        return given
    try:
        return {
            name.strip(): float(n) for name, n in (pair.split("=") for pair in given.split(","))
        }
    except ValueError:
        raise click.BadParameter(
            f"write `balanced`, or as in sheet=2,coil=0.5, not `{given}`"
        ) from None


training_options = together(
    seed_option,
    aim_options,
    click.option("--epochs", type=int, metavar="N", help="The most passes over the data."),
    click.option("--members", type=int, metavar="N", help="How many networks to average."),
    click.option("--hidden", type=int, metavar="N", help="Units in each added layer."),
    click.option("--rate", type=float, help="The learning rate."),
    click.option("--pull", type=float, help="How strongly the rules' numbers are held as written."),
    click.option(
        "--class-weights",
        metavar="WEIGHTS",
        callback=_class_weights,
        help="`balanced`, or as in sheet=2,coil=0.5.",
    ),
    threads_option("Networks to train at once"),
)
"""The options of `Theory.refine`, under their own names. Those left out suit the data."""


@command(
    "rulelang refine chou_fasman train.csv -o refined.safetensors",
    "rulelang score chou_fasman refined.safetensors --on test.csv",
)
@click.argument("theory_path", metavar="THEORY")
@click.argument("data", nargs=-1)
@click.option("-o", "--output", required=True, metavar="MODEL", help="A .safetensors file.")
@click.option(
    "--method",
    type=click.Choice(["default", "words", "network", "fskbann", "ann", "no-rules"]),
    default="default",
    help="The default is `words` for BIO labels on words, and else `network`. `fskbann` is the "
    "paper's recipe and `ann` its plain network; `no-rules` is the default without the theory.",
)
@click.option(
    "--keep-structure",
    is_flag=True,
    help="Tune only the theory's own numbers, and write it to -o as a .rules file.",
)
@click.option(
    "--misfits",
    metavar="FILE",
    help="With a grammar, list here the records whose labels no path gives.",
)
@waive_option
@overwrite_option
@training_feature_options
@training_options
@set_option
@data_options
def refine(
    theory_path: str,
    data: tuple[str, ...],
    output: str,
    keep_structure: bool,
    misfits: str | None,
    overwrite: bool,
    consts: dict[str, str],
    features: FeatureSources,
    reading: Reading,
    **options: Any,
) -> None:
    """Train a model from a theory and labelled records.

    Settings that you leave out are chosen from the size of the data. Ctrl-C keeps the best model
    so far.
    """
    from rulelang.api.model import check_name

    theory = Theory.from_file(theory_path, consts=consts)
    if keep_structure:
        if features:
            raise click.UsageError("rules read no features, so --keep-structure takes none")
        return _tune(theory, data, output, misfits, overwrite, reading, options)
    if options.pop("waive"):
        raise click.UsageError("a model is not bound by properties: --waive needs --keep-structure")
    check_name(output)
    # Opened first, so that a path that cannot be written fails before the training.
    with replacing(output) as file:
        records = read_data(data, reading, theory)
        options["features"] = features.for_training()
        with ProgressBar("training", 1) as bar, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "training was interrupted")
            model = theory.refine(records, progress=bar.remark, **options)
        file.write(model.to_bytes())
    training = model.training
    print(f"{output}: {model.summary()}")
    _tell_of_misfits(training.get("misfits", []), misfits)
    if training["interrupted"]:
        note("training was interrupted: the model is the best so far")
        click.get_current_context().exit(INTERRUPTED)


def _tune(
    theory: Theory,
    data: tuple[str, ...],
    output: str,
    misfits: str | None,
    overwrite: bool,
    reading: Reading,
    options: dict[str, Any],
) -> None:
    for name, unset in (("method", "default"), ("members", None), ("hidden", None)):
        if options.pop(name) != unset:
            raise click.UsageError(f"--keep-structure trains no network, so it takes no --{name}")
    options = {name: value for name, value in options.items() if value is not None}
    with rules_file(output, theory, overwrite) as file:
        records = read_data(data, reading, theory)
        with ProgressBar("tuning", 1) as bar:
            tuned = theory.tune(records, progress=bar.remark, **options)
        file.write((text := text_at(output, tuned.sources)).encode())
    announce(output, text, tuned, None)
    _tell_of_misfits(tuned.report.misfits, misfits)


def _tell_of_misfits(misfits: Sequence[Misfit], path: str | None) -> None:
    from rulelang.learning.usable_labels import described, listed

    if path:
        with replacing(path, "w") as file:
            file.write(listed(misfits))
    if misfits:
        note(described(misfits) + "; --misfits FILE lists them" * (not path))
