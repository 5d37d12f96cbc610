"""`rulelang segments`: classify segments as documents, and what can be done with a classifier."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from rulelang.cli.eval import opened
from rulelang.cli.features import Features, feature_options
from rulelang.cli.options import split_names, threads_option
from rulelang.cli.reading import Reading, data_options, read_data
from rulelang.cli.sharing import rule_files
from rulelang.cli.terminal import ProgressBar, examples, note
from rulelang.data import Batch
from rulelang.data.spelling import counted
from rulelang.output import replacing
from rulelang.output.formats import FORMATS, default_format, write
from rulelang.output.page import Layout
from rulelang.predictor import Predictor
from rulelang.scoring import score, side_by_side
from rulelang.segments import Classified, Classifier, Vocabulary, evaluation, listing, storage
from rulelang.segments.corpus import class_names, labelled, segments_of
from rulelang.segments.documents import with_ngrams
from rulelang.segments.settings import ENERGY, METHODS, Settings
from rulelang.theory import load

if TYPE_CHECKING:
    from rulelang.segments.corpus import Spans

Command = Callable[..., Any]


def _methods(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(click.Choice(METHODS)(name, param, ctx) for name in split_names(ctx, param, given))


def _pair(ctx: click.Context, param: click.Parameter, given: str | None) -> tuple[int, ...] | None:
    if given is not None and given.count(",") != 1:
        raise click.BadParameter(f"write two numbers with a comma between them, not `{given}`")
    return None if given is None else tuple(click.INT(n, param, ctx) for n in given.split(","))


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_word_options = _options(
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
_fitting_options = _options(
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
    _word_options,
    click.option("--seed", type=int, default=0, help="The same seed gives the same result."),
    click.option("--json", "as_json", is_flag=True, help="Print one object."),
    threads_option,
)
_spans_from = _options(
    click.option(
        "--spans-from", metavar="THEORY", help="Take the spans that a theory or model predicts."
    ),
    feature_options,
)
_span_options = _options(
    click.option("--spans", "bed", type=click.Path(allow_dash=True), help="A BED file of spans."),
    _spans_from,
    click.option(
        "--where",
        multiple=True,
        metavar="NAMES",
        callback=split_names,
        help="Only the runs of these classes or predicates of that theory.",
    ),
)
_output = click.option("-o", "--output", metavar="FILE", help="Write here, not to stdout.")


class _WithActions(click.Command):
    """A command whose first argument may instead name another command."""

    def make_context(self, info_name: str | None, args: list[str], *more: Any, **named: Any) -> Any:
        if args and args[0] in _ACTIONS:
            name = f"{info_name} {args[0]}"
            return _ACTIONS[args[0]].make_context(name, args[1:], *more, **named)
        return super().make_context(info_name, args, *more, **named)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("In place of VOCABULARY, one of these commands"):
            formatter.write_dl([(name, c.get_short_help_str(90)) for name, c in _ACTIONS.items()])
        super().format_epilog(ctx, formatter)


@click.command(
    cls=_WithActions,
    epilog=examples(
        "rulelang segments amino_acids chemical_groups --train cullpdb --test cb513",
        "rulelang segments amino_acids --train labelled.csv --method lsa -o lsa.safetensors",
        "rulelang segments classify lsa.safetensors new.fasta --spans new.bed --neighbours 3",
    ),
)
@click.argument("theories", metavar="VOCABULARY...", nargs=-1, required=True)
@click.option("--train", multiple=True, metavar="DATA", help="Labelled records to fit to.")
@click.option("--test", multiple=True, metavar="DATA", help="Labelled records to score on.")
@click.option("--seen", is_flag=True, help="Score `vsm` and `lsa` by leave-one-out too.")
@click.option("-o", "--output", metavar="CLASSIFIER", help="Save it as a .safetensors file.")
@_spans_from
@_fitting_options
@data_options
def segments(
    theories: Sequence[str],
    train: Sequence[str],
    test: Sequence[str],
    seen: bool,
    output: str | None,
    spans_from: str | None,
    features: Features,
    methods: Sequence[str],
    words: Sequence[str],
    as_json: bool,
    threads: int | None,
    reading: Reading,
    **options: Any,
) -> None:
    """Classify segments whose boundaries are known, by the words in them.

    A VOCABULARY is a theory whose sets, tables and predicates are the words, or a saved classifier.
    Unless --method or -o says otherwise, the default method is scored beside the paper's two. Every
    figure is per segment, and cannot be compared with one per position.
    """
    settings = Settings(**options)
    seen = seen or not (test or output)
    methods = methods or (METHODS[:1] if output else METHODS if test else METHODS[1:])
    saved = [name.endswith(storage.SUFFIX) for name in theories]
    if all(saved) and (train or output or words or settings != Settings()):
        raise click.UsageError(
            "a saved classifier is already fitted: give it only --test or --seen"
        )
    if not all(saved) and not train:
        raise click.UsageError("give the labelled records to learn from after --train")
    if output and len(theories) * len(methods) > 1:
        raise click.UsageError("-o saves one classifier: give one vocabulary and one --method")
    if not all(saved) and set(methods) == {"default"} and (seen or settings.k or settings.joint):
        raise click.UsageError("leave-one-out, -k and --joint need --method vsm or lsa")
    spans, rows = _spans(None, spans_from, features), []
    read = _Reader(reading, spans)
    with ExitStack() as stack:
        bar = stack.enter_context(ProgressBar("fitting", len(theories) * len(methods)))
        for number, name in enumerate(theories):
            fitted = storage.load(name) if saved[number] else None
            vocabulary = fitted.vocabulary if fitted else Vocabulary(name, words)
            if output:  # Opened first, so that a path that cannot be written fails at once.
                storage.check_name(output)
                inputs = _inputs(reading, spans, spans_from or "", *train, *test, *features.files)
                file = stack.enter_context(replacing(output, inputs=inputs))
            if fitted:
                known, labelling = fitted.known, fitted.labelling
            else:
                known, labelling = segments_of(vocabulary, read(train, vocabulary), spans=spans)
                known = labelled(known, "train on")
            if test:
                new, _ = segments_of(vocabulary, read(test, vocabulary), labelling, spans)
                new = labelled(new, "test on")
            for order, method in enumerate([fitted.method] if fitted else methods):
                done = number * len(methods) + order
                classifier = fitted or Classifier(
                    vocabulary,
                    labelling,
                    known,
                    replace(settings, method=method),
                    progress=lambda share, done=done: bar.update(done + share),  # type: ignore[misc]
                )
                if seen and (method != "default" or not test):
                    rows.append(
                        evaluation.row(classifier, "seen", classifier.seen(threads=threads))
                    )
                if test:
                    result = classifier.judge(new, threads=threads)
                    rows.append(evaluation.row(classifier, "unseen", result.score()))
                    if not order:
                        _note_wordless(result, vocabulary)
                bar.update(done + 1)
        if output:
            file.write(storage.dumps(classifier))
    if output:
        note(f"{output}: the {method} method, fitted to {counted(len(known), 'segment')}")
    if rows:
        _print(evaluation.Evaluation(rows), as_json)


def _print(figures: evaluation.Evaluation, as_json: bool) -> None:
    click.echo(json.dumps(figures.to_dict(), indent=2) if as_json else figures)


def _note_wordless(result: Classified, vocabulary: Vocabulary) -> None:
    if result.wordless:
        note(f"{counted(result.wordless, 'segment')} had no word of {vocabulary.name}")


class _Reader:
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


def _spans(bed: str | None, theory: str | None, features: Features) -> Spans:
    if bed and theory:
        raise click.UsageError("give --spans or --spans-from, not both")
    if not theory and any(features):
        raise click.UsageError("--features and --embed are for the model of --spans-from")
    return features.onto(load(theory))[0] if theory else bed


def _inputs(reading: Reading, spans: Spans, *paths: str) -> list[str]:
    given = rule_files([spans]) if isinstance(spans, Predictor) else [str(spans or "")]
    return [*paths, *given, reading["labels"] or ""]


def _format(given: str | None, output: str | None, formats: Sequence[str]) -> str:
    format = given or default_format(output)
    if format not in (*formats, "text"):
        raise click.UsageError(f"{output} asks for {format}: give --format ({', '.join(formats)})")
    return format if format in formats else formats[0]


@click.command(epilog=examples("rulelang segments paper cb513 --draws 100"))
@click.argument("data", nargs=-1)
@click.option(
    "--vocabulary",
    "vocabularies",
    multiple=True,
    default=evaluation.PAPER_VOCABULARIES,
    metavar="THEORY",
    help="May be repeated.  [default: the paper's three]",
)
@click.option("--draws", type=int, default=20, show_default=True, help="How many random draws.")
@click.option(
    "--sizes", default="50,30", callback=_pair, show_default=True, help="Records seen and unseen."
)
@_fitting_options
@data_options
def paper(
    data: Sequence[str],
    vocabularies: Sequence[str],
    methods: Sequence[str],
    words: Sequence[str],
    as_json: bool,
    reading: Reading,
    **options: Any,
) -> None:
    """Remake the paper's Tables 2 and 3 from random draws of DATA, with their spread."""
    loaded = [Vocabulary(name, words) for name in vocabularies]
    records = _Reader(reading)(data, loaded[0])
    with ProgressBar("drawing", 1) as bar:
        chosen = methods or METHODS[1:]
        figures = evaluation.paper(records, loaded, methods=chosen, progress=bar.update, **options)
    _print(figures, as_json)


@click.command(
    epilog=examples(
        "rulelang segments classify fitted.safetensors new.fasta --spans new.bed -o classes.tsv",
        "rulelang segments classify fitted.safetensors new.fasta --spans-from chou_fasman",
        "rulelang segments classify fitted.safetensors --sequence PEELKRLA --neighbours 5",
    )
)
@click.argument("path", metavar="CLASSIFIER")
@click.argument("data", nargs=-1)
@_span_options
@click.option(
    "--neighbours", type=int, default=0, metavar="N", help="Show the N nearest training segments."
)
@click.option(
    "-f", "--format", type=click.Choice(listing.FORMATS), help="[default: by -o, or text]"
)
@_output
@threads_option
@data_options
def classify(
    path: str,
    data: Sequence[str],
    bed: str | None,
    spans_from: str | None,
    features: Features,
    format: str | None,
    output: str | None,
    reading: Reading,
    **options: Any,
) -> None:
    """Classify spans from a BED file or a theory, and show their neighbours as reasons.

    Without spans, the segments are the runs of the labels, or if there are none, the whole records.
    """
    format = _format(format, output, listing.FORMATS)
    if format == "bed" and options["neighbours"]:
        raise click.UsageError("BED has no place for neighbours: give another --format")
    classifier, spans = storage.load(path), _spans(bed, spans_from, features)
    with opened(
        output, _inputs(reading, spans, path, spans_from or "", *data, *features.files)
    ) as file:
        records = _Reader(reading, spans)(data, classifier.vocabulary)
        result = classifier.classify(records, spans, **options)
        listing.write(result, format, file, classifier.labelling)
    _note_wordless(result, classifier.vocabulary)


@click.command(epilog=examples("rulelang segments counts amino_acids labelled.csv -o counts.csv"))
@click.argument("theory", metavar="VOCABULARY")
@click.argument("data", nargs=-1)
@_span_options
@_word_options
@click.option("-f", "--format", type=click.Choice(listing.FORMATS[1:4]), help="[default: tsv]")
@_output
@data_options
def counts(
    theory: str,
    data: Sequence[str],
    bed: str | None,
    spans_from: str | None,
    features: Features,
    where: Sequence[str],
    words: Sequence[str],
    ngrams: int,
    format: str | None,
    output: str | None,
    reading: Reading,
) -> None:
    """Write the word-document matrix, with a row for each segment."""
    format, ngrams = _format(format, output, listing.FORMATS[1:4]), Settings(ngrams=ngrams).ngrams
    vocabulary, spans = Vocabulary(theory, words), _spans(bed, spans_from, features)
    inputs = _inputs(reading, spans, spans_from or "", *rule_files([vocabulary.theory]), *data)
    with opened(output, inputs + features.files) as file:
        records = _Reader(reading, spans)(data, vocabulary)
        found, labelling = segments_of(vocabulary, records, None, spans, where)
        matrix = vocabulary.documents(found.batch).counts(ngrams)
        names = with_ngrams(vocabulary.words, ngrams)
        listing.write_counts(found, class_names(labelling), names, matrix, format, file, labelling)


@click.command(
    epilog=examples(
        "rulelang segments relabel fitted.safetensors chou_fasman new.fasta -o labels.fasta",
        "rulelang segments relabel fitted.safetensors chou_fasman cb513 --score",
    )
)
@click.argument("path", metavar="CLASSIFIER")
@click.argument("theory")
@click.argument("data", nargs=-1)
@click.option("--score", "scored", is_flag=True, help="Score the labels before and after instead.")
@click.option("-f", "--format", type=click.Choice(list(FORMATS)), help="As for `rulelang eval`.")
@_output
@feature_options
@threads_option
@data_options
def relabel(
    path: str,
    theory: str,
    data: Sequence[str],
    scored: bool,
    format: str | None,
    output: str | None,
    threads: int | None,
    features: Features,
    reading: Reading,
) -> None:
    """Label DATA by a theory or model, and then give each span the classifier's class."""
    classifier, (before,) = storage.load(path), features.onto(load(theory))
    after, format = classifier.relabel(before), format or default_format(output)
    with opened(output, _inputs(reading, before, path, theory, *data, *features.files)) as file:
        keeping = {**reading, "keep_rows": format == "table"}
        records = _Reader(keeping, before)(data, classifier.vocabulary)
        if scored:
            scores = [score([each.predict(records, threads=threads)]) for each in (before, after)]
            file.write(f"{side_by_side([before.name, 'relabelled'], scores)}\n".encode())
        else:
            write([after.predict(records, threads=threads)], format, file, Layout(after.program))


@click.command(epilog=examples("rulelang segments tables fitted.safetensors -o latent.rules"))
@click.argument("path", metavar="CLASSIFIER")
@click.option("--name", default="latent", show_default=True, help="The tables are NAME-1, NAME-2.")
@_output
def tables(path: str, name: str, output: str | None) -> None:
    """Write the latent word vectors as tables, for a theory to include."""
    text = storage.load(path).tables(name)
    with opened(output, [path]) as file:
        file.write(text.encode())


@click.command(epilog=examples("rulelang segments plot fitted.safetensors -o latent.svg"))
@click.argument("path", metavar="CLASSIFIER")
@click.option("--axes", metavar="X,Y", callback=_pair, help="Two dimensions.  [default: 2,3]")
@click.option("-o", "--output", required=True, metavar="FILE", help="A .svg, .png or .pdf file.")
def plot(path: str, axes: tuple[int, int] | None, output: str) -> None:
    """Draw the words and the training segments in the latent space."""
    storage.load(path).plot(output, axes)


_ACTIONS = {
    each.name: each for each in (paper, counts, classify, relabel, tables, plot) if each.name
}
