"""The options that `segments` and its actions share, and reading what they name."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import click

from rulelang.api.loading import FeatureSources, load_all
from rulelang.cli.data_options import Reading, read_data
from rulelang.cli.feature_options import feature_options
from rulelang.cli.options import names_option, seed_option, split_names, threads_option, together
from rulelang.cli.terminal import note
from rulelang.data import Batch
from rulelang.engines.predictor import Predictor
from rulelang.errors import counted
from rulelang.results.prediction import Prediction
from rulelang.results.unfit import Unfit
from rulelang.results.writers.registry import default_format
from rulelang.segments import Classified, Vocabulary, evaluation
from rulelang.segments.corpus import Spans
from rulelang.segments.fit_settings import ENERGY, METHODS
from rulelang.segments.trials import SharedReader


def _methods(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(click.Choice(METHODS)(name, param, ctx) for name in split_names(ctx, param, given))


def pair(ctx: click.Context, param: click.Parameter, given: str | None) -> tuple[int, ...] | None:
    if given is not None and given.count(",") != 1:
        raise click.BadParameter(f"write two numbers with a comma between them, not `{given}`")
    return None if given is None else tuple(click.INT(n, param, ctx) for n in given.split(","))


word_options = together(
    names_option(
        "--words",
        metavar="NAMES",
        help="The sets, tables, predicates and values to count.  [default: all that are unused]",
    ),
    click.option(
        "--ngrams", type=int, default=1, metavar="N", help="Also count runs of up to N words."
    ),
)
fitting_options = together(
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
    seed_option,
    click.option("--json", "as_json", is_flag=True, help="Print one object."),
    threads_option(),
)
spans_from_option = together(
    click.option(
        "--spans-from", metavar="THEORY", help="Take the spans that a theory or model predicts."
    ),
    feature_options,
)
span_options = together(
    click.option("--spans", "bed", type=click.Path(allow_dash=True), help="A BED file of spans."),
    spans_from_option,
    names_option(
        "--where",
        metavar="NAMES",
        help="Only the runs of these classes or predicates of that theory.",
    ),
)
output_option = click.option("-o", "--output", metavar="FILE", help="Write here, not to stdout.")


def print_figures(figures: evaluation.Evaluation, as_json: bool) -> None:
    click.echo(json.dumps(figures.to_dict(), indent=2) if as_json else figures)


def note_wordless(result: Classified, vocabulary: Vocabulary) -> None:
    if result.wordless:
        note(f"{counted(result.wordless, 'segment')} had no word of {vocabulary.name}")


class Noting(Predictor):
    """A predictor that tells, once, of the records that no path through its grammar fits."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self.program, self.name = predictor, predictor.program, predictor.name
        self._note = cache(note)

    def predict_blocks(self, blocks: Iterable[Batch], **options: Any) -> Iterator[Prediction]:
        return self._predictor.predict_blocks(blocks, **options)

    def predict(self, data: Any, **options: Any) -> Prediction:
        result = (unfit := Unfit()).add(self._predictor.predict(data, **options))
        for each in unfit.notes(self.name):
            self._note(each)
        return result


def reader(reading: Reading, spans: Spans = None) -> SharedReader:
    return SharedReader(partial(read_data, reading=reading), spans)


def spans_of(bed: str | None, theory: str | None, features: FeatureSources) -> Spans:
    if bed and theory:
        raise click.UsageError("give --spans or --spans-from, not both")
    if not theory and features:
        raise click.UsageError("--features and --embed are for the model of --spans-from")
    return Noting(*load_all([theory], features)) if theory else bed


def format_among(given: str | None, output: str | None, formats: Sequence[str]) -> str:
    format = given or default_format(output)
    if format not in (*formats, "text"):
        raise click.UsageError(f"{output} asks for {format}: give --format ({', '.join(formats)})")
    return format if format in formats else formats[0]
