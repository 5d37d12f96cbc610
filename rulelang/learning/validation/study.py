"""A cross-validation as jobs that each stand alone, and the figures that their counts make."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulelang.data import Batch, Symbols
from rulelang.data.annotation import annotations_of
from rulelang.data.batch import ranges
from rulelang.data.families import Numbers, around
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.feature_search import searched
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, RulelangError, did_you_mean
from rulelang.learning.features import Supply
from rulelang.learning.look_ahead import allowed_look_ahead
from rulelang.learning.network.recipes import METHODS
from rulelang.learning.refining import labelled, refine
from rulelang.learning.validation.comparison import CrossValidation, Curve
from rulelang.learning.validation.splits import Protocol, Split
from rulelang.program import Program
from rulelang.results.scoring import Score
from rulelang.results.scoring.measures import measure_for
from rulelang.results.scoring.scorer import Counts, Scorer

Progress = Callable[[float, str], None]
COMPARED = ("rules", "ann", "default")
ON_A_CURVE = ("rules", "no-rules", "default")
_CURVE_POINTS = 6


class FoldJob(NamedTuple):
    method: str
    split: Split
    seed: int


class Outline(NamedTuple):
    """What the figures need of a study. Its jobs come by size, then by method, then by split."""

    description: str
    methods: tuple[str, ...]
    splits: int
    test_ratio: float
    """Of the whole splits, from which every sample of a curve is drawn."""
    sizes: tuple[int, ...]
    maximise: str | None

    @property
    def jobs(self) -> list[str]:
        """Each job's method."""
        once = [method for method in self.methods for _ in range(self.splits)]
        return once * max(len(self.sizes), 1)

    def comparison(self, program: Program, counts: Sequence[Counts]) -> CrossValidation:
        def pooled(parts: Sequence[Counts]) -> Score:
            scorer = Scorer(program)
            for part in parts:
                scorer.merge(part)
            return scorer.result()

        n = self.splits
        found = {method: counts[k * n : (k + 1) * n] for k, method in enumerate(self.methods)}
        return CrossValidation(
            self.description,
            {method: pooled(each) for method, each in found.items()},
            {method: [pooled([one]) for one in each] for method, each in found.items()},
            self.test_ratio,
            measure_for(program, self.maximise),
        )

    def curve(self, program: Program, counts: Sequence[Counts]) -> Curve:
        step = len(self.methods) * self.splits
        points = {
            size: self.comparison(program, counts[k * step : (k + 1) * step])
            for k, size in enumerate(self.sizes)
        }
        return Curve(self.description, points)


class Study:
    """The same data and options always make the same jobs.

    `sizes` is None but for a curve, and empty for its usual sizes. The options are `Protocol`'s
    and `refine`'s.
    """

    def __init__(
        self,
        theory: BaseTheory,
        data: Any,
        methods: Sequence[str],
        sizes: Sequence[int] | None,
        seed: int = 0,
        **options: Any,
    ) -> None:
        known = ("rules", *METHODS)
        for method in methods:
            if method not in known:
                hint = did_you_mean(method, known) or f"there are {', '.join(known)}"
                raise RulelangError(f"there is no method `{method}`: {hint}")
        if seed < 0:
            raise RulelangError(f"`seed` must be a whole number from 0, not {seed}")
        measure_for(theory.program, maximise := options.get("maximise"))
        allowed_look_ahead(theory.program, options.get("look_ahead"))
        own = {name: options.pop(name) for name in Protocol.__dataclass_fields__ if name in options}
        batch, targets = labelled(theory, data, options.get("features"))
        self._strands: Batch | None = None
        """If there are two, the folds are chosen on the plus strand, and take the minus too."""
        if any(each.is_minus for each in annotations_of(batch)):
            self._strands = batch
            targets = targets[ranges(batch.offsets[:-1:2], batch.lengths[::2])]
            batch = batch.take(np.arange(0, len(batch), 2))
        plan = Protocol(**own).plan(batch, targets, theory.program.anchor is not None, seed)
        self.threads: int | None = options.pop("threads", None)
        if supply := Supply.of(options.pop("features", None), options.pop("embed", None), batch):
            # This checks every record and fills the cache, before the folds start side by side.
            supply.rows(batch, self.threads)
            options["features"] = replace(supply, watch=nullcontext)
        self._theory, self._options, splits = theory, options, plan.splits
        self._batch, self._blocks = batch, plan.batch

        samples = [splits]
        if sizes is not None:
            sizes = _checked(sizes, min(len(split.training) for split in splits))
            if theory.program.anchor is not None:
                classes = labelled(theory, plan.batch)[1]
                splits = [Split(_each_class_first(a, classes[a]), b) for a, b in splits]
            samples = [[Split(training[:n], test) for training, test in splits] for n in sizes]
        seeds = np.random.SeedSequence(seed).generate_state(len(splits)).tolist()
        self.jobs = [
            FoldJob(method, split, each)
            for sample in samples
            for method in methods
            for split, each in zip(sample, seeds, strict=True)
        ]
        ratio = sum(len(s.test) for s in splits) / sum(len(s.training) for s in splits)
        self.outline = Outline(
            plan.description, (*methods,), len(splits), ratio, (*(sizes or ()),), maximise
        )

    def run(self, job: FoldJob, threads: int | None, progress: Progress | None) -> Counts:
        """How the method does on the split's test records. It has seen none of them."""
        predictor: Predictor = self._theory
        if job.method != "rules":
            training = self._part(np.sort(job.split.training))
            options: dict[str, Any] = {**self._options, "threads": threads, "progress": progress}
            try:
                model = refine(self._theory, training, method=job.method, seed=job.seed, **options)
            except DataError as error:
                raise DataError(
                    f"with {len(job.split.training)} of the records to train on: {error}"
                ) from None
            supply = options.get("features")
            predictor = model.with_features(supply.given) if supply else model
        scorer = Scorer(predictor.program)
        for result in searched(predictor, [self._part(job.split.test)], threads=threads):
            scorer.add(result)
        return scorer.counts()

    def _part(self, chosen: Numbers) -> Batch:
        """Blocks stay in their records, so that state runs through. Only they have labels."""
        if len(self._blocks) == len(self._batch) and not self._strands:
            return self._batch.take(chosen)
        records, inside = around(self._batch, self._blocks, chosen)
        batch = self._batch.take(records)
        if self._strands:
            parts = np.split(inside, batch.offsets[1:-1])
            inside = np.concatenate([each for part in parts for each in (part, part[::-1])])
            batch = self._strands.take(ranges(2 * records, np.full(len(records), 2)))
        assert batch.labels is not None
        known = Symbols.of(["", *batch.labels.vocabulary])
        return replace(batch, labels=known[np.where(inside, batch.labels.codes + np.int64(1), 0)])


def _checked(sizes: Sequence[int], most: int) -> Sequence[int]:
    if not sizes:
        least = 5 if most >= 17 else 1
        doubled = [least << k for k in range(40) if least << k <= 0.6 * most]
        sizes = [*doubled, most][-_CURVE_POINTS:]
    if not all(1 <= size <= most for size in sizes):
        raise DataError(
            f"a training size must be from 1 to {most}: it counts records, or the blocks of a "
            "long one, and that is all that a fold has"
        )
    return sizes


def _each_class_first(records: Any, classes: Any) -> Any:
    """So that even a small sample has more than one class to learn."""
    firsts = np.unique(classes, return_index=True)[1]
    return np.concatenate([records[firsts], np.delete(records, firsts)])
