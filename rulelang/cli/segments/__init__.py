"""`rulelang segments`: fit and score classifiers of segments."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import click

from rulelang.api.loading import FeatureSources
from rulelang.cli.command import Subcommand, command
from rulelang.cli.data_options import Reading, data_options
from rulelang.cli.segments.actions import ACTIONS
from rulelang.cli.segments.arguments import (
    fitting_options,
    note_wordless,
    print_figures,
    reader,
    spans_from_option,
    spans_of,
)
from rulelang.cli.terminal import ProgressBar, note
from rulelang.errors import counted
from rulelang.runtime.replacing import replacing
from rulelang.segments import Vocabulary, classifier_file, evaluation
from rulelang.segments.fit_settings import METHODS, Settings
from rulelang.segments.trials import Trials


class _WithActions(Subcommand):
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


@command(
    "rulelang segments amino_acids chemical_groups --train cullpdb --test cb513",
    "rulelang segments amino_acids --train labelled.csv --method lsa -o lsa.safetensors",
    "rulelang segments classify lsa.safetensors new.fasta --spans new.bed --neighbours 3",
    cls=_WithActions,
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
    features: FeatureSources,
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
    read, rows, done = reader(reading, spans_of(None, spans_from, features)), [], 0
    trials = Trials(read, train, test, seen, methods, settings, threads)
    loaded = [
        classifier_file.load(name) if is_saved else Vocabulary(name, words)
        for name, is_saved in zip(theories, saved, strict=True)
    ]
    if output:
        classifier_file.check_name(output)
    # Opened first, so that a path that cannot be written fails at once.
    with replacing(output) if output else nullcontext() as file:
        with ProgressBar("fitting", len(theories) * len(methods)) as bar:
            for each in loaded:
                found = trials.run(each, lambda share: bar.update(done + share))
                for order, (classifier, scores, tested) in enumerate(found):
                    rows += scores
                    bar.update(done := done + 1)
                    if tested is not None and not order:
                        note_wordless(tested, classifier.vocabulary)
        if file:
            file.write(classifier_file.dumps(classifier))
    if output:
        fitted = counted(len(classifier.known), "segment")
        note(f"{output}: the {classifier.method} method, fitted to {fitted}")
    if rows:
        print_figures(evaluation.Evaluation(rows), as_json)
