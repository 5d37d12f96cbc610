"""The actions of `rulelang segments`: the paper's tables, and the uses of a classifier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from rulelang.api.loading import FeatureSources, load_all
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options
from rulelang.cli.eval import opened
from rulelang.cli.feature_options import feature_options
from rulelang.cli.options import threads_option
from rulelang.cli.segments.arguments import (
    Noting,
    fitting_options,
    format_among,
    note_wordless,
    output_option,
    pair,
    print_figures,
    reader,
    span_options,
    spans_of,
    word_options,
)
from rulelang.cli.terminal import ProgressBar
from rulelang.results.scoring import score, side_by_side
from rulelang.results.writers.paging import Layout
from rulelang.results.writers.registry import FORMATS, default_format, delimiter_of, write
from rulelang.segments import Vocabulary, classifier_file, evaluation, listing
from rulelang.segments.corpus import class_names, segments_of
from rulelang.segments.documents import with_ngrams
from rulelang.segments.fit_settings import METHODS, Settings


@command("rulelang segments paper cb513 --draws 100")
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
    "--sizes", default="50,30", callback=pair, show_default=True, help="Records seen and unseen."
)
@fitting_options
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
    records = reader(reading)(data, loaded[0])
    with ProgressBar("drawing", 1) as bar:
        chosen = methods or METHODS[1:]
        figures = evaluation.paper(records, loaded, methods=chosen, progress=bar.update, **options)
    print_figures(figures, as_json)


@command(
    "rulelang segments classify fitted.safetensors new.fasta --spans new.bed -o classes.tsv",
    "rulelang segments classify fitted.safetensors new.fasta --spans-from chou_fasman",
    "rulelang segments classify fitted.safetensors --sequence PEELKRLA --neighbours 5",
)
@click.argument("path", metavar="CLASSIFIER")
@click.argument("data", nargs=-1)
@span_options
@click.option(
    "--neighbours", type=int, default=0, metavar="N", help="Show the N nearest training segments."
)
@click.option(
    "-f", "--format", type=click.Choice(listing.FORMATS), help="[default: by -o, or text]"
)
@output_option
@threads_option()
@data_options
def classify(
    path: str,
    data: Sequence[str],
    bed: str | None,
    spans_from: str | None,
    features: FeatureSources,
    format: str | None,
    output: str | None,
    reading: Reading,
    **options: Any,
) -> None:
    """Classify spans from a BED file or a theory, and show their neighbours as reasons.

    Without spans, the segments are the runs of the labels, or if there are none, the whole records.
    """
    format = format_among(format, output, listing.FORMATS)
    if format == "bed" and options["neighbours"]:
        raise click.UsageError("BED has no place for neighbours: give another --format")
    classifier, spans = classifier_file.load(path), spans_of(bed, spans_from, features)
    with opened(output) as file:
        records = reader(reading, spans)(data, classifier.vocabulary)
        result = classifier.classify(records, spans, **options)
        listing.write(result, format, file, classifier.labelling)
    note_wordless(result, classifier.vocabulary)


@command("rulelang segments counts amino_acids labelled.csv -o counts.csv")
@click.argument("theory", metavar="VOCABULARY")
@click.argument("data", nargs=-1)
@span_options
@word_options
@click.option("-f", "--format", type=click.Choice(listing.FORMATS[1:4]), help="[default: tsv]")
@output_option
@data_options
def counts(
    theory: str,
    data: Sequence[str],
    bed: str | None,
    spans_from: str | None,
    features: FeatureSources,
    where: Sequence[str],
    words: Sequence[str],
    ngrams: int,
    format: str | None,
    output: str | None,
    reading: Reading,
) -> None:
    """Write the word-document matrix, with a row for each segment."""
    format = format_among(format, output, listing.FORMATS[1:4])
    ngrams = Settings(ngrams=ngrams).ngrams
    vocabulary, spans = Vocabulary(theory, words), spans_of(bed, spans_from, features)
    with opened(output) as file:
        records = reader(reading, spans)(data, vocabulary)
        found, labelling = segments_of(vocabulary, records, None, spans, where)
        matrix = vocabulary.documents(found.batch).counts(ngrams)
        names = with_ngrams(vocabulary.words, ngrams)
        listing.write_counts(found, class_names(labelling), names, matrix, format, file, labelling)


@command(
    "rulelang segments relabel fitted.safetensors chou_fasman new.fasta -o labels.fasta",
    "rulelang segments relabel fitted.safetensors chou_fasman cb513 --score",
)
@click.argument("path", metavar="CLASSIFIER")
@click.argument("theory")
@click.argument("data", nargs=-1)
@click.option("--score", "scored", is_flag=True, help="Score the labels before and after instead.")
@click.option("-f", "--format", type=click.Choice(list(FORMATS)), help="As for `rulelang eval`.")
@output_option
@feature_options
@threads_option()
@data_options
def relabel(
    path: str,
    theory: str,
    data: Sequence[str],
    scored: bool,
    format: str | None,
    output: str | None,
    threads: int | None,
    features: FeatureSources,
    reading: Reading,
) -> None:
    """Label DATA by a theory or model, and then give each span the classifier's class."""
    classifier, before = classifier_file.load(path), Noting(*load_all([theory], features))
    after, format = classifier.relabel(before), format or default_format(output)
    with opened(output) as file:
        keeping = {**reading, "keep_rows": format == "table"}
        records = reader(keeping, before)(data, classifier.vocabulary)
        if scored:
            scores = [score([each.predict(records, threads=threads)]) for each in (before, after)]
            file.write(f"{side_by_side([before.name, 'relabelled'], scores)}\n".encode())
        else:
            layout = Layout(after.program, delimiter=delimiter_of(output))
            write([after.predict(records, threads=threads)], format, file, layout)


@command("rulelang segments tables fitted.safetensors -o latent.rules")
@click.argument("path", metavar="CLASSIFIER")
@click.option("--name", default="latent", show_default=True, help="The tables are NAME-1, NAME-2.")
@output_option
def tables(path: str, name: str, output: str | None) -> None:
    """Write the latent word vectors as tables, for a theory to include."""
    text = classifier_file.load(path).tables(name)
    with opened(output) as file:
        file.write(text.encode())


@command("rulelang segments plot fitted.safetensors -o latent.svg")
@click.argument("path", metavar="CLASSIFIER")
@click.option("--axes", metavar="X,Y", callback=pair, help="Two dimensions.  [default: 2,3]")
@click.option("-o", "--output", required=True, metavar="FILE", help="A .svg, .png or .pdf file.")
def plot(path: str, axes: tuple[int, int] | None, output: str) -> None:
    """Draw the words and the training segments in the latent space."""
    classifier_file.load(path).plot(output, axes)


ACTIONS = {
    each.name: each for each in (paper, counts, classify, relabel, tables, plot) if each.name
}
