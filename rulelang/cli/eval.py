"""`rulelang eval`: label data, and write the result in any format."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from io import RawIOBase
from typing import IO, Any

import click

import rulelang
from rulelang.api.jobs import Comparing, Labelling, Make, reads_alike
from rulelang.cli.cluster_options import Shared, cluster_option
from rulelang.cli.data_options import Reading, data_options
from rulelang.cli.feature_options import Features, feature_options, following, then_option
from rulelang.cli.options import engine_option, set_option, split_names, threads_option
from rulelang.cli.plot_option import Plot, plot_options
from rulelang.cli.sharing import Data, rule_files
from rulelang.cli.terminal import ProgressBar, examples, wants_colour
from rulelang.engines.predictor import Predictor
from rulelang.results.scoring import Score
from rulelang.results.writers.packing import packed
from rulelang.results.writers.registry import FORMATS, default_format, delimiter_of

_ROW_FORMATS = ("text", "tsv", "csv", "jsonl")


@click.command(
    "eval",
    epilog=examples(
        "rulelang eval chou_fasman --sequence AAAAGS --show init-helix",
        "rulelang eval my.rules proteins.fasta -o labels.fasta",
        "rulelang eval my.rules genome.fna --where site --strand both -o sites.bed",
        "rulelang eval model.safetensors proteins.fasta --then tidy_structure",
        "rulelang eval my.rules labelled.csv --watch",
        "rulelang eval my.rules uniref.fasta --cluster tcp://head:8786 -o labels.fasta",
        "rulelang eval my.rules proteins.fasta --record 1abc --plot 1abc.svg",
    ),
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
@click.option(
    "--show",
    multiple=True,
    metavar="P,Q",
    callback=split_names,
    help="Predicates and values to add.",
)
@click.option(
    "--where",
    multiple=True,
    metavar="P,Q",
    callback=split_names,
    help="Only the rows or spans that are labelled with this class, or where this predicate holds.",
)
@click.option(
    "--strand",
    type=click.Choice(["plus", "both"]),
    default="plus",
    help="With `both`, DNA is also read as its reverse complement.",
)
@click.option("--diff", metavar="OTHER", help="List where another theory or model differs.")
@click.option("--watch", is_flag=True, help="Run again on each save, and show how the score moved.")
@then_option
@feature_options
@plot_options
@set_option
@engine_option
@threads_option
@cluster_option
@data_options
def evaluate(
    theory: str,
    paths: Sequence[str],
    format: str | None,
    output: str | None,
    watch: bool,
    cluster: str | None,
    plot: Plot | None,
    reading: Reading,
    **options: Any,
) -> None:
    """Label each position of DATA by a theory or a model.

    THEORY is a .rules file, a bundled name or a .safetensors model. DATA is one or more files, `-`
    for standard input, or a public set's name.
    """
    if cluster is not None and (watch or plot):
        raise click.UsageError(f"--{'watch' if watch else 'plot'} cannot be run with --cluster")
    if plot:
        return plot.draw(theory, paths, reading, options, others=format or output or watch)
    output = None if output == "-" else output
    job = _Job(theory, format or default_format(output), output, **options)
    if job.diff and (
        job.show or job.where or job.strand == "both" or job.format not in _ROW_FORMATS
    ):
        raise click.UsageError(
            f"--diff lists spans as {', '.join(_ROW_FORMATS)}, with no --show, --where or --strand"
        )
    with ExitStack() as stack:
        if watch:
            from rulelang.cli.watch import keep_watching

            data = Data(paths, reading, stack, again=True)
            keep_watching(
                job.load,
                lambda loaded: job.run(loaded, data, brief=True),
                [*job.given, *data.files, *job.features.files],
            )
        elif cluster is not None:
            job.share(
                job.load(), Data(paths, reading, stack), Shared(cluster, paths, reading, stack)
            )
        else:
            loaded = job.load()
            again = reads_alike(loaded[0]) != reads_alike(loaded[-1])
            job.run(loaded, Data(paths, reading, stack, again))


@dataclass(frozen=True)
class _Job:
    theory: str
    format: str
    output: str | None
    show: tuple[str, ...]
    where: tuple[str, ...]
    strand: str
    diff: str | None
    then: str | None
    features: Features
    consts: dict[str, str]
    engine: Any
    threads: int | None

    @property
    def given(self) -> list[str]:
        return [self.theory, *filter(None, [self.diff])]

    def load(self) -> list[Predictor]:
        then, consts = following(self.then, self.consts)
        first = rulelang.load(self.theory, consts=consts)
        first, *others = self.features.onto(first, *map(rulelang.load, self.given[1:]))
        return [first.then(then) if then else first, *others]

    def run(self, loaded: Sequence[Predictor], data: Data, brief: bool = False) -> Score | None:
        """With `brief`, labelled data give their score in place of the text view."""
        with self._opened(loaded, data) as file:
            # On two cores, a third thread would only wait for the others.
            job = self._make(loaded, brief, overlap=data.threads_for(self.threads) > 2)(file)
            score: Score | None = data.run(
                job, self.engine, self.threads, keep_rows=self.format == "table"
            )
            return score

    def share(self, loaded: Sequence[Predictor], data: Data, shared: Shared) -> None:
        with self._opened(loaded, data) as file:
            make, keep_rows = self._make(loaded, brief=False, overlap=False), self.format == "table"
            shared.run(make, file, engine=self.engine, threads=self.threads, keep_rows=keep_rows)

    @contextmanager
    def _opened(self, loaded: Sequence[Predictor], data: Data) -> Iterator[IO[bytes]]:
        inputs = [*self.given, *data.files, *self.features.files, *rule_files(loaded)]
        hidden = ProgressBar.hidden(not self.output and sys.stdout.isatty())
        with opened(self.output, inputs, self.threads) as file, hidden:
            yield file

    def _make(self, loaded: Sequence[Predictor], brief: bool, overlap: bool) -> Make:
        if self.diff:
            names = (loaded[0].name, loaded[1].name)
            if names[0] == names[1]:
                names = (self.theory, self.diff) if self.theory != self.diff else ("this", "other")
            return partial(Comparing, loaded, names, self.format)
        return partial(
            Labelling,
            loaded[0],
            self.format,
            show=self.show,
            where=self.where,
            strands=self.strand == "both",
            colour=not self.output and wants_colour(sys.stdout),
            delimiter=delimiter_of(self.output),
            overlap=overlap,
            brief=brief,
            quiet=brief and not self.output and self.format == "text",
        )


def _standard_output() -> AbstractContextManager[IO[bytes]]:
    # Under `python -u` the buffer is a raw file, whose `write` may take only part of the bytes.
    if isinstance(sys.stdout.buffer, RawIOBase):
        return open(sys.stdout.fileno(), "wb", closefd=False)
    return nullcontext(sys.stdout.buffer)


@contextmanager
def opened(
    path: str | None, inputs: Sequence[str], threads: int | None = None
) -> Iterator[IO[bytes]]:
    if path is None:
        with _standard_output() as file:
            yield file
            file.flush()
        return
    with packed(path, inputs, threads) as file:
        yield file
