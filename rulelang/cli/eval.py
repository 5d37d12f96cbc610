"""`rulelang eval`: label data, and write the result in any format."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from io import RawIOBase
from typing import IO, Any

import click

from rulelang.api.jobs import Comparing, Runner, read_apart, writing
from rulelang.api.loading import FeatureSources, load_all
from rulelang.api.local_data import is_pipe
from rulelang.cli.cluster_options import cluster_option, runner
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, open_data
from rulelang.cli.feature_options import feature_options
from rulelang.cli.options import (
    engine_option,
    names_option,
    set_option,
    then_option,
    threads_option,
)
from rulelang.cli.terminal import ProgressBar, describe, note, report, wants_colour
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError
from rulelang.results.scoring import Score
from rulelang.results.scoring.tables import movement
from rulelang.results.writers.packing import packed
from rulelang.results.writers.registry import FORMATS, default_format, delimiter_of
from rulelang.runtime.replacing import replacing

_ROW_FORMATS = ("text", "tsv", "csv", "jsonl")
_RANGE = r"([0-9]{1,18})(?:-|\.\.|:)([0-9]{1,18})"


def _range(_context: object, _option: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(_RANGE, text.replace(",", ""))):
        raise click.BadParameter(f"write FROM-TO, as in 20-120, not `{text}`")
    return int(found[1]), int(found[2])


@command(
    "rulelang eval chou_fasman --sequence AAAAGS --show init-helix",
    "rulelang eval my.rules proteins.fasta -o labels.fasta",
    "rulelang eval my.rules genome.fna --where site --strand both -o sites.bed",
    "rulelang eval genes genome.fna -o genes.gff3",
    "rulelang eval model.safetensors proteins.fasta --then tidy_structure",
    "rulelang eval my.rules - --group device --episodes --state alarms.state",
    "rulelang eval my.rules labelled.csv --watch",
    "rulelang eval my.rules uniref.fasta --cluster tcp://head:8786 -o labels.fasta",
    "rulelang eval my.rules proteins.fasta --record 1abc --plot 1abc.svg",
    name="eval",
)
@click.argument("theory")
@click.argument("paths", metavar="[DATA]...", nargs=-1)
@click.option(
    "-f",
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="`table` is your table with columns added.  [default: by the suffix of -o, or text]",
)
@click.option("-o", "--output", metavar="FILE", help="Replace FILE, once the result is whole.")
@names_option(
    "--show",
    help="Predicates and values to add; with a grammar, also parts, phrases, `probabilities` "
    "and `record-score`.",
)
@names_option(
    "--where",
    help="Only the rows or spans that are labelled with this class, or where this predicate, "
    "part or phrase holds. `?` gives the records that no path fits. "
    "Or only the features of this kind.",
)
@click.option(
    "--strand",
    type=click.Choice(["plus", "both"]),
    default="plus",
    help="With `both`, DNA is also read as its reverse complement.",
)
@click.option(
    "--positions", is_flag=True, help="Of a theory with features, write the labels in their place."
)
@click.option(
    "--topology",
    type=click.Choice(["linear", "circular"]),
    help="Whether features may run on past a record's end.  [default: as its file says]",
)
@click.option("--diff", metavar="OTHER", help="List where another theory or model differs.")
@click.option("--watch", is_flag=True, help="Run again on each save, and show how the score moved.")
@click.option(
    "--episodes",
    is_flag=True,
    help="List when each alarm started and ended: those of --where, or each class but the default.",
)
@click.option(
    "--state",
    metavar="FILE",
    help="Go on from the state of each record in FILE, if it is there, and save it again.",
)
@then_option
@feature_options
@click.option("--plot", metavar="FILE", help="Draw one record, as .svg, .png or .pdf.")
@click.option("--record", metavar="ID", help="The record to draw: its name, or its number.")
@click.option("--range", "between", metavar="FROM-TO", callback=_range, help="The part to draw.")
@set_option
@engine_option
@threads_option()
@cluster_option
@data_options
def evaluate(
    theory: str,
    paths: Sequence[str],
    format: str | None,
    output: str | None,
    show: tuple[str, ...],
    where: tuple[str, ...],
    strand: str,
    positions: bool,
    topology: str | None,
    diff: str | None,
    watch: bool,
    episodes: bool,
    state: str | None,
    then: str | None,
    features: FeatureSources,
    plot: str | None,
    record: str | None,
    between: tuple[int, int] | None,
    consts: dict[str, str],
    cluster: str | None,
    reading: Reading,
    **running: Any,
) -> None:
    """Label each position of DATA by a theory or a model.

    THEORY is a .rules file, a bundled name or a .safetensors model. DATA is one or more files, `-`
    for standard input, or a public set's name.
    """
    load, strands = partial(load_all, [theory], features, consts, then, diff), strand == "both"
    if plot is None and (record or between):
        raise click.UsageError("--record and --range go with --plot")
    if cluster is not None and (watch or plot is not None):
        raise click.UsageError(f"--{'watch' if watch else 'plot'} cannot be run with --cluster")
    if state is not None and (watch or diff or plot is not None or cluster is not None):
        raise click.UsageError("--state does not go with --watch, --diff, --plot or --cluster")
    if state is not None and output and os.path.realpath(state) == os.path.realpath(output):
        raise click.UsageError("--state and -o name one file")
    if plot is not None:
        from rulelang.explain.finding import record_in
        from rulelang.report import plot as drawing

        if format or output or watch or where or diff or then or strands or episodes:
            raise click.UsageError("--plot only draws: it goes with --record, --range and --show")
        kind, (predictor,) = drawing.format_of(plot), load()
        found = record_in(open_data(paths, reading, predictor, annotated=False), record)
        with replacing(plot) as file:
            engine = running["engine"]
            drawing.plot(predictor, found, file, kind, show=show, engine=engine, between=between)
        return
    output = None if output == "-" else output
    chosen = format or default_format(output)
    if diff and (show or where or strands or chosen not in _ROW_FORMATS):
        raise click.UsageError(
            f"--diff lists spans as {', '.join(_ROW_FORMATS)}, with no --show, --where or --strand"
        )
    if episodes and (show or diff or strands or chosen not in _ROW_FORMATS):
        raise click.UsageError(
            f"--episodes come as {', '.join(_ROW_FORMATS)}, with no --show, --diff or --strand"
        )

    def write(run: Runner, loaded: Sequence[Predictor]) -> Any:
        kept = None
        if state is not None:
            from rulelang.api.kept_state import KeptState

            kept = KeptState(state, loaded[0], output is None or is_pipe(output), note)
        make = writing(
            loaded[0],
            chosen,
            positions=positions,
            topology=topology,
            show=show,
            where=where,
            strands=strands,
            colour=not output and wants_colour(sys.stdout),
            delimiter=delimiter_of(output),
            brief=watch,
            quiet=watch and not output and chosen == "text",
            state=kept,
        )
        if diff:
            make = partial(Comparing, loaded, (theory, diff), chosen)
        if episodes:
            from rulelang.api.episode_job import ListingEpisodes

            make = partial(ListingEpisodes, loaded[0], chosen, where=where, state=kept)
        hidden = ProgressBar.hidden(not output and sys.stdout.isatty())
        saving = kept.saved_after() if kept else nullcontext()
        with saving, opened(output, running["threads"]) as file, hidden:
            return run(make, file)

    loaded = [] if watch else load()
    reading = {**reading, "seeks_labels": watch}  # to read ahead would hold up a pipe
    with runner(cluster, paths, reading, watch or read_apart(loaded), **running) as run:
        if watch:
            files = [*filter(None, [theory, diff, *paths, reading["labels"]]), *features.files]
            _watch(load, partial(write, run), files)
        else:
            write(run, loaded)


def _watch(load: Callable[[], Any], run: Callable[[Any], Any], files: Sequence[str]) -> None:
    """Until Ctrl-C. A faulty save is reported, and the last good score stays the one to beat."""
    from rulelang.api.watching import watched

    last = None
    with suppress(KeyboardInterrupt):
        for count, event in enumerate(watched(load, run, files)):
            if isinstance(event, Score):
                click.echo(movement(last, event) if last else event)
                last = event
            elif isinstance(event, RulelangError):
                report(describe(event))
            elif event:
                click.echo(f"\n[{time.strftime('%H:%M:%S')}] {', '.join(event)}")
            if not count:
                note("watching for changes; Ctrl-C stops")


@contextmanager
def opened(path: str | None, threads: int | None = None) -> Iterator[IO[bytes]]:
    """The file of `-o`, compressed on that many threads if its name says so, or standard output."""
    if path is not None:
        with packed(path, threads) as file:
            yield file
    elif isinstance(sys.stdout.buffer, RawIOBase):
        # Under `python -u` the buffer is a raw file, whose `write` may take only part of the bytes.
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
