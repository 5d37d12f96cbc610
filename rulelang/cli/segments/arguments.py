"""The options that `segments` and its actions share, and reading what they name."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from rulelang.api.theory import load
from rulelang.cli.data_options import Reading, read_data
from rulelang.cli.feature_options import Features, feature_options
from rulelang.cli.options import split_names, threads_option
from rulelang.cli.sharing import rule_files
from rulelang.cli.terminal import note
from rulelang.data import Batch
from rulelang.data.sequences import counted
from rulelang.engines.predictor import Predictor
from rulelang.results.writers.registry import default_format
from rulelang.segments import Classified, Vocabulary, evaluation
from rulelang.segments.fit_settings import ENERGY, METHODS

if TYPE_CHECKING:
    from rulelang.segments.corpus import Spans


Command = Callable[..., Any]


def _methods(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(click.Choice(METHODS)(name, param, ctx) for name in split_names(ctx, param, given))


def pair(ctx: click.Context, param: click.Parameter, given: str | None) -> tuple[int, ...] | None:
    if given is not None and given.count(",") != 1:
        raise click.BadParameter(f"write two numbers with a comma between them, not `{given}`")
    return None if given is None else tuple(click.INT(n, param, ctx) for n in given.split(","))


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


word_options = _options(
    click.option(
        "--words",
        multiple=True,
        metavar="NAMES",
        callback=split_names,
        help="The sets, tables, predicates and values to count.  [default: all that are unused]",
    ),
    click.option(
        "--ngrams", type=int, default=1, metavar="N", help="Also count runs of up to N words."
    ),
)
fitting_options = _options(
    click.option(
        "--method",
        "methods",
        multiple=True,
        metavar="NAMES",
        callback=_methods,
        help="`default` (a small network), or the paper's `vsm` or `lsa`.",
    ),
    click.option(
        "-k",
        "--k",
        type=int,
        metavar="N",
        help="Neighbours that vote.  [default: the cube root of the number of training segments]",
    ),
    click.option("--rank", type=int, metavar="N", help="Latent dimensions."),
    click.option(
        "--energy",
        type=float,
        metavar="SHARE",
        help=f"Choose the rank that keeps this share of the energy.  [default: {ENERGY}]",
    ),
    click.option("--joint", is_flag=True, help="Decompose the unseen segments with the seen."),
    word_options,
    click.option("--seed", type=int, default=0, help="The same seed gives the same result."),
    click.option("--json", "as_json", is_flag=True, help="Print one object."),
    threads_option,
)
spans_from_option = _options(
    click.option(
        "--spans-from", metavar="THEORY", help="Take the spans that a theory or model predicts."
    ),
    feature_options,
)
span_options = _options(
    click.option("--spans", "bed", type=click.Path(allow_dash=True), help="A BED file of spans."),
    spans_from_option,
    click.option(
        "--where",
        multiple=True,
        metavar="NAMES",
        callback=split_names,
        help="Only the runs of these classes or predicates of that theory.",
    ),
)
output_option = click.option("-o", "--output", metavar="FILE", help="Write here, not to stdout.")


def print_figures(figures: evaluation.Evaluation, as_json: bool) -> None:
    click.echo(json.dumps(figures.to_dict(), indent=2) if as_json else figures)


def note_wordless(result: Classified, vocabulary: Vocabulary) -> None:
    if result.wordless:
        note(f"{counted(result.wordless, 'segment')} had no word of {vocabulary.name}")


class Reader:
    """Reads data once, with the inputs of a vocabulary and of the theory that finds its spans."""

    def __init__(self, reading: Reading, spans: Spans = None) -> None:
        self._reading = reading
        self._others = spans.program.inputs if isinstance(spans, Predictor) else ()
        self._read: dict[object, Batch] = {}

    def __call__(self, paths: Sequence[str], vocabulary: Vocabulary) -> Batch:
        inputs = vocabulary.program.inputs
        # A lone input reads a lone sequence, whatever each theory calls it.
        if len(inputs) + len(self._others) > 2:
            inputs = tuple({each.name: each for each in (*self._others, *inputs)}.values())
        if (key := (tuple(paths), inputs, vocabulary.program.classes)) not in self._read:
            self._read[key] = read_data(paths, self._reading, vocabulary, inputs=inputs)
        return self._read[key]


def spans_of(bed: str | None, theory: str | None, features: Features) -> Spans:
    if bed and theory:
        raise click.UsageError("give --spans or --spans-from, not both")
    if not theory and any(features):
        raise click.UsageError("--features and --embed are for the model of --spans-from")
    return features.onto(load(theory))[0] if theory else bed


def inputs_of(reading: Reading, spans: Spans, *paths: str) -> list[str]:
    given = rule_files([spans]) if isinstance(spans, Predictor) else [str(spans or "")]
    return [*paths, *given, reading["labels"] or ""]


def format_among(given: str | None, output: str | None, formats: Sequence[str]) -> str:
    format = given or default_format(output)
    if format not in (*formats, "text"):
        raise click.UsageError(f"{output} asks for {format}: give --format ({', '.join(formats)})")
    return format if format in formats else formats[0]
