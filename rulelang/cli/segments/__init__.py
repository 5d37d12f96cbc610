"""`rulelang segments`: fit and score classifiers of segments."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import click

from rulelang.cli.data_options import Reading, data_options
from rulelang.cli.feature_options import Features
from rulelang.cli.segments.actions import ACTIONS
from rulelang.cli.segments.arguments import (
    Reader,
    fitting_options,
    inputs_of,
    note_wordless,
    print_figures,
    spans_from_option,
    spans_of,
)
from rulelang.cli.terminal import ProgressBar, examples, note
from rulelang.data.sequences import counted
from rulelang.runtime.replacing import replacing
from rulelang.segments import Classifier, Vocabulary, classifier_file, evaluation
from rulelang.segments.corpus import labelled, segments_of
from rulelang.segments.fit_settings import METHODS, Settings


class _WithActions(click.Command):
    """A command whose first argument may instead name another command."""

    def make_context(self, info_name: str | None, args: list[str], *more: Any, **named: Any) -> Any:
        if args and args[0] in ACTIONS:
            name = f"{info_name} {args[0]}"
            return ACTIONS[args[0]].make_context(name, args[1:], *more, **named)
        return super().make_context(info_name, args, *more, **named)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("In place of VOCABULARY, one of these commands"):
            formatter.write_dl([(name, c.get_short_help_str(90)) for name, c in ACTIONS.items()])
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
@spans_from_option
@fitting_options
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
    saved = [name.endswith(classifier_file.SUFFIX) for name in theories]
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
    spans, rows = spans_of(None, spans_from, features), []
    read = Reader(reading, spans)
    with ExitStack() as stack:
        bar = stack.enter_context(ProgressBar("fitting", len(theories) * len(methods)))
        for number, name in enumerate(theories):
            fitted = classifier_file.load(name) if saved[number] else None
            vocabulary = fitted.vocabulary if fitted else Vocabulary(name, words)
            if output:  # Opened first, so that a path that cannot be written fails at once.
                classifier_file.check_name(output)
                inputs = inputs_of(reading, spans, spans_from or "", *train, *test, *features.files)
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
                        note_wordless(result, vocabulary)
                bar.update(done + 1)
        if output:
            file.write(classifier_file.dumps(classifier))
    if output:
        note(f"{output}: the {method} method, fitted to {counted(len(known), 'segment')}")
    if rows:
        print_figures(evaluation.Evaluation(rows), as_json)
