"""The public Cluster: a connection to Dask, and the jobs that it can be given."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import fields
from importlib.util import find_spec
from typing import IO, TYPE_CHECKING, Any, Self

from rulelang.api.chained import Chained
from rulelang.api.jobs import Job, Make, read_apart, score_all, writing
from rulelang.api.model import Model
from rulelang.api.theory import Theory
from rulelang.cluster import spool
from rulelang.cluster.local import Local
from rulelang.cluster.parts import Part, Work, options_for
from rulelang.cluster.shipping import ClusterError, DataSource, release, sources_of
from rulelang.data.read_options import Notes, Options, Progress, log_note
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError
from rulelang.learning.features import Supply
from rulelang.learning.validation import CrossValidation, Curve, study
from rulelang.results.scoring import Score
from rulelang.results.scoring.scorer import Counts
from rulelang.results.writers.packing import packed
from rulelang.results.writers.registry import FORMATS, default_format, delimiter_of
from rulelang.runtime.replacing import protecting
from rulelang.runtime.threads import reuse_memory, thread_count

if TYPE_CHECKING:
    from rulelang.cluster.connection import Connection

_BLOCKS, _FEW_BLOCKS = 16, 2
"""The most blocks in a part, and in one whose format spends a line on each position."""
_COMPACT = ("fasta", "bed", "gff3", "table")


class Cluster:
    """`with Cluster(where) as cluster:` connects, and the end of the block lets go.

    where: a scheduler's address, its scheduler file, or a `distributed.Client`. `"local"` starts a
        one-thread worker for each core, and `"local:N"` starts N.
    notes: called with each remark on the data or the cluster; by default they are logged.

    Each method's `data` is a path that the workers can open too, a public set's name, or a list of
    them. Its `options` may include those of `rulelang.read`.
    """

    def __init__(self, where: Any = "local", *, notes: Notes = log_note) -> None:
        self._where = os.fspath(where) if isinstance(where, os.PathLike) else where
        self._notes, self._stack = notes, ExitStack()
        self._connected: Connection | None = None
        self._entered = False

    def __enter__(self) -> Self:
        self._entered = True
        return self

    def __exit__(self, *_: object) -> None:
        self._entered, self._connected = False, None
        self._stack.close()

    @property
    def _link(self) -> Connection:
        """Made at the first job, once that is known to be one that a cluster can do."""
        if not self._entered:
            raise RuntimeError("use a Cluster in a `with` statement")
        if self._connected is None:
            with ExitStack() as stack:
                self._connected = self._connect(stack)
                self._stack = stack.pop_all()
        return self._connected

    def _connect(self, stack: ExitStack) -> Connection:
        where, workers = self._where, _local_workers(self._where)
        if not find_spec("distributed") or (workers and not find_spec("cryptography")):
            raise ClusterError("a cluster needs Dask: pip install 'rulelang[cluster]'")
        local = stack.enter_context(closing(Local(workers))) if workers else None
        from rulelang.cluster.connection import Connection, briefly, connect

        client = where
        if isinstance(where, str):
            stack.enter_context(_quiet())
            if local:
                where, security = local.join_up()
                client = connect(where, security=security, direct_to_workers=True)
            else:
                client = connect(where)
            stack.callback(briefly, client.close)
        wanted, tend = (None, local.tend) if local else (release(), lambda: None)
        link = stack.enter_context(closing(Connection(client, self._notes, wanted, tend)))
        link.await_workers(workers or 1)
        return link

    def evaluate(
        self,
        predictor: Predictor,
        data: Any,
        output: str | os.PathLike[str],
        *,
        format: str | None = None,
        show: Sequence[str] = (),
        where: Sequence[str] = (),
        both_strands: bool = False,
        data_format: str | None = None,
        **options: Any,
    ) -> None:
        """Write what `rulelang eval -o OUTPUT` does.

        predictor: a theory or a model.
        output: the file to write, which is replaced once the result is whole.
        format: as for `--format`; by default, the one that the suffix of `output` names.
        show: the predicates and values to write beside the label.
        where: if any, only the rows or spans where one of these classes or predicates holds.
        both_strands: whether DNA is also read as its reverse complement.
        data_format: what `rulelang.read` calls `format`.
        options: also `engine`, `threads` and `progress`, as for `run`.
        """
        name = os.fspath(output)
        if (format := format or default_format(name)) not in FORMATS:
            raise RulelangError(f"unknown format `{format}`; there is {', '.join(FORMATS)}")
        make = writing(
            predictor,
            format,
            show=[show] if isinstance(show, str) else show,
            where=(where,) if isinstance(where, str) else tuple(where),
            strands=both_strands,
            delimiter=delimiter_of(name),
        )
        sources, labels = sources_of(data, options)
        inputs = [each.stamp.path for each in (*sources, labels) if each and each.stamp]
        with protecting(inputs), packed(name) as file:
            self.run(make, data, file, format=data_format, **options)

    def score(self, predictor: Predictor, data: Any, **options: Any) -> Score:
        """A theory's or model's score on labelled data. The options are as for `evaluate`."""
        (scorer,) = score_all([predictor], lambda make, file: self.run(make, data, file, **options))
        return scorer.result()

    def crossval(
        self, theory: Theory, data: Any, *, methods: Sequence[str] = study.COMPARED, **options: Any
    ) -> CrossValidation:
        """As `rulelang.crossval`, with its `methods` and options."""
        outline, counts = self._validate(theory, data, methods=methods, sizes=None, **options)
        return outline.comparison(theory.program, counts)

    def curve(
        self,
        theory: Theory,
        data: Any,
        *,
        sizes: Sequence[int] = (),
        methods: Sequence[str] = study.ON_A_CURVE,
        **options: Any,
    ) -> Curve:
        """As `rulelang.curve`, with its `sizes`, `methods` and options."""
        outline, counts = self._validate(theory, data, methods=methods, sizes=sizes, **options)
        return outline.curve(theory.program, counts)

    def _validate(
        self, theory: Theory, data: Any, progress: study.Progress | None = None, **options: Any
    ) -> tuple[study.Outline, list[Counts]]:
        from rulelang.cluster.folds import Folds, validate

        reading = {f.name: options.pop(f.name) for f in fields(Options) if f.name in options}
        sources, labels = sources_of(data, reading)
        options["threads"] = options.get("threads") or 1
        supply = Supply.of(options.pop("features", None), options.pop("embed", None))
        folds = Folds(
            theory, sources, labels, _with_labels(labels, reading), options | {"features": supply}
        )
        with self._link.run(folds) as run:
            # Workers that share a cache would each compute the same embeddings at once.
            return validate(run, not (supply and supply.embedder), self._notes, progress)

    def run(
        self,
        make: Make,
        data: Any,
        file: IO[bytes] | None,
        *,
        engine: str = "auto",
        threads: int | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> Any:
        """Do any job of `api/jobs.py`, and give what its `finish` gives.

        make: makes the job, given the `file` that it is to write to.
        engine: as for `predict`.
        threads: how many each task may use; by default 1.
        progress: called with the bytes of data that are done, and their total.
        """
        sources, labels = sources_of(data, reading)
        job = make(file)
        reading["keep_rows"] = job.keeps_rows
        reuse_memory()
        models = [each for each in map(_first, job.predictors) if isinstance(each, Model)]
        work = Work(
            make,
            _with_labels(labels, reading),
            labels,
            engine,
            threads or 1,
            bool(models),
            spool.PIECE,
        )
        with self._link.run(work) as run:
            from rulelang.cluster.ordering import InOrder, divide

            if labels or _is_one_stream(job, models):
                parts = [Part(tuple(sources), 0)]
            else:
                wide = job.writer and job.writer.name not in _COMPACT
                options = options_for(job.predictors[0], reading)
                parts = divide(run, sources, options, _FEW_BLOCKS if wide else _BLOCKS)
            InOrder(run, job, parts, self._notes).write(progress)
        return job.conclude(self._notes)


def _first(predictor: Predictor) -> Predictor:
    return _first(predictor.first) if isinstance(predictor, Chained) else predictor


def _is_one_stream(job: Job, models: Sequence[Model]) -> bool:
    """A join by name checks each name against all others, and two readers must keep in step."""
    joins = any(each.supply and each.supply.given for each in models)
    return joins or read_apart(job.predictors)


def _with_labels(labels: DataSource | None, reading: Mapping[str, Any]) -> dict[str, Any]:
    return {**reading, "labels": labels and labels.what}


def _local_workers(where: Any) -> int:
    if not isinstance(where, str) or not (found := re.fullmatch(r"local(?::(.*))?", where)):
        return 0
    if found[1] is None:
        return thread_count()
    if not re.fullmatch(r"[1-9][0-9]{0,2}", found[1]):
        raise ClusterError(f"`{where}` needs a number of workers from 1 to 999, as in local:4")
    return int(found[1])


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for each fault that is reported here in a line."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado")]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)
