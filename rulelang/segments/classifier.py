"""A fitted classifier of segments."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rulelang.api.theory import Theory
from rulelang.errors import DataError, RulelangError
from rulelang.program import Program
from rulelang.results.scoring import Score
from rulelang.runtime.replacing import replacing
from rulelang.segments import convolution
from rulelang.segments.arrays import Floats, Ints
from rulelang.segments.classified import Classified
from rulelang.segments.corpus import Spans, class_names, labelled, segments_of
from rulelang.segments.cutting import Segments
from rulelang.segments.documents import Documents, columns, with_ngrams
from rulelang.segments.fit_settings import ENERGY, Settings
from rulelang.segments.neighbours import Index, Votes
from rulelang.segments.space import Space
from rulelang.segments.vocabulary import Vocabulary

if TYPE_CHECKING:
    from rulelang.engines.predictor import Predictor

MOST_NEIGHBOURS = 1_000


class Classifier:
    """It keeps its training segments, `known`: they vote, or are shown as its reasons.

    Every method has the paper's latent `space`, for plots and tables.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        labelling: Program,
        known: Segments,
        settings: Settings,
        weights: convolution.Weights | None = None,
        progress: convolution.Progress | None = None,
    ) -> None:
        self.vocabulary, self.labelling, self.settings = vocabulary, labelling, settings
        self.known, self.classes = labelled(known, "train on"), class_names(labelling)
        if len(present := np.flatnonzero(np.bincount(self.known.classes))) == 1:
            raise DataError(
                f"every segment of {known.batch.source or 'the data'} is "
                f"`{self.classes[present[0]]}`: training needs two classes"
            )
        self.k = settings.k or max(round(len(self.known) ** (1 / 3)), 1)
        if self.k > len(self.known):
            raise RulelangError(
                f"k can be at most {len(self.known):,}, the number of training segments, "
                f"not {self.k:,}"
            )
        columns(len(vocabulary.words), settings.ngrams)
        self._documents = documents = vocabulary.documents(self.known.batch)
        if documents.wordless == len(self.known):
            raise DataError(f"no word of {vocabulary.name} occurs in the training segments")
        if settings.method == "lsa" or settings.rank:
            self.space.rank(settings.rank, 1)
        if settings.method == "default" and weights is None:
            targets, classes = self.known.classes, len(self.classes)
            weights = convolution.train(documents, targets, classes, settings.seed, progress)
        self.weights = weights or {}

    def __repr__(self) -> str:
        return f"<Classifier {self.vocabulary.name}, {self.method}: {len(self.known):,} segments>"

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def words(self) -> list[str]:
        """What each column of `counts`, and each row of `space.basis`, stands for."""
        return with_ngrams(self.vocabulary.words, self.settings.ngrams)

    @cached_property
    def counts(self) -> Floats:
        """The word-document matrix, with a row for each training segment."""
        return self._documents.counts(self.settings.ngrams)

    @cached_property
    def space(self) -> Space:
        return Space.of(self.counts, self.known.lengths)

    @property
    def rank(self) -> int:
        return self._rank(self.space)

    def _rank(self, space: Space) -> int:
        return space.rank(self.settings.rank, self.settings.energy or ENERGY)

    def classify(
        self,
        data: Any,
        spans: Spans = None,
        *,
        where: Sequence[str] = (),
        neighbours: int = 0,
        threads: int | None = None,
    ) -> Classified:
        """Give each segment of some records a class.

        data: records, in any form that a theory's `predict` takes.
        spans: the segments: a BED file, a theory or model whose spans to take, or a list. By
            default, the runs of the data's labels, or if there are none, its whole records.
        where: the classes or predicates of that theory whose spans to take.
        neighbours: how many of the nearest training segments to find for each.
        threads: how many to use; by default, one for each core.
        """
        where = [where] if isinstance(where, str) else where
        segments, _ = segments_of(self.vocabulary, data, self.labelling, spans, where)
        return self.judge(segments, neighbours, threads)

    def score(self, data: Any, spans: Spans = None, *, threads: int | None = None) -> Score:
        """How many of the data's labelled segments it gets right. The options are `classify`'s."""
        segments, _ = segments_of(self.vocabulary, data, self.labelling, spans)
        return self.judge(labelled(segments, "test on"), threads=threads).score()

    def seen(self, *, threads: int | None = None) -> Score:
        """Leave-one-out: the others classify each training segment, on `threads` threads."""
        if self.weights:
            raise RulelangError("only the methods `vsm` and `lsa` can leave one segment out")
        if self.k >= len(self.known):
            raise RulelangError(
                f"with one segment left out, k can be at most {len(self.known) - 1:,}, "
                f"not {self.k:,}"
            )
        vectors = self._vectors(self.space, self.counts, self.known.lengths)
        votes = self._index.vote(vectors, self.known.keys, self.k, threads)
        return Classified(self.classes, self.known, *votes).score()

    def judge(
        self, segments: Segments, neighbours: int = 0, threads: int | None = None
    ) -> Classified:
        """`classify`, for segments that are already cut."""
        if not 0 <= neighbours <= MOST_NEIGHBOURS:
            raise RulelangError(f"it shows 0 to {MOST_NEIGHBOURS:,} neighbours, not {neighbours}")
        if not len(segments):
            shares = np.zeros((0, len(self.classes)))
            return Classified(self.classes, segments, segments.classes, shares)
        documents = self.vocabulary.documents(segments.batch)
        if self.weights:
            vectors, chances = convolution.apply(self.weights, documents)
            votes, index = Votes(chances.argmax(axis=1), chances), None
        else:
            vectors, index = self._place(documents)
            votes = index.vote(vectors, segments.keys, self.k, threads)
        result = Classified(self.classes, segments, *votes, wordless=documents.wordless)
        if not neighbours:
            return result
        nearest = (index or self._index).nearest(vectors, segments.keys, neighbours, threads)
        return replace(result, known=self.known, nearest=nearest)

    def _place(self, documents: Documents) -> tuple[Floats, Index]:
        """The documents' vectors, and the training segments in the same space."""
        counts, lengths = documents.counts(self.settings.ngrams), documents.lengths
        if not self.settings.joint:
            return self._vectors(self.space, counts, lengths), self._index
        counts = np.concatenate([self.counts, counts])
        lengths = np.concatenate([self.known.lengths, lengths])
        vectors = self._vectors(Space.of(counts, lengths), counts, lengths)
        return vectors[len(self.known) :], self._indexed(vectors[: len(self.known)])

    def _vectors(self, space: Space, counts: Floats, lengths: Ints) -> Floats:
        return space.vectors(counts, lengths, self._rank(space) if self.method == "lsa" else None)

    @cached_property
    def _index(self) -> Index:
        if self.weights:
            return self._indexed(convolution.apply(self.weights, self._documents)[0])
        return self._indexed(self._vectors(self.space, self.counts, self.known.lengths))

    def _indexed(self, vectors: Floats) -> Index:
        return Index(vectors, self.known.classes, len(self.classes), self.known.keys)

    def relabel(self, predictor: Predictor) -> Predictor:
        """A predictor that keeps the spans of a theory or model, and classifies each afresh."""
        from rulelang.segments.relabelling import Relabelled

        return Relabelled(predictor, self)

    def tables(self, name: str = "latent") -> str:
        """The latent dimensions as the `table`s NAME-1, NAME-2, ..., for a theory to include."""
        from rulelang.segments.latent import tables

        return tables(self, name)

    def plot(self, path: str | os.PathLike[str], axes: tuple[int, int] | None = None) -> None:
        """Draw the words and the training segments.

        path: the picture's file, whose ending gives its format.
        axes: two latent dimensions, counted from 1. By default, the second and the third.
        """
        from rulelang.segments.latent import plot

        plot(self, os.fspath(path), axes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier to `path`, which must end in `.safetensors`."""
        from rulelang.segments import classifier_file

        classifier_file.check_name(os.fspath(path))
        with replacing(path, "wb") as file:
            file.write(classifier_file.dumps(self))


def fit(
    vocabulary: Vocabulary | Theory | str | os.PathLike[str],
    data: Any,
    spans: Spans = None,
    **settings: Any,
) -> Classifier:
    """Fit a classifier to labelled segments.

    vocabulary: the words to read: a Vocabulary, or a theory or its file.
    data: labelled records, in any form that a theory's `predict` takes.
    spans: as for `classify`; each has the class that most of its labels have. By default, the
        runs of the labels.
    method: "default" is a small network; "vsm" and "lsa" vote among the nearest segments.
    k: how many neighbours vote. By default, the cube root of the number of training segments.
    rank, energy: how many latent dimensions to keep, or what share of the energy.
    ngrams: runs of up to this many words count as words too.
    joint: whether unseen segments are weighted and decomposed together with the seen.
    seed: fixes every random choice.
    """
    chosen = Settings(**settings)
    vocabulary = vocabulary if isinstance(vocabulary, Vocabulary) else Vocabulary(vocabulary)
    known, labelling = segments_of(vocabulary, data, spans=spans)
    return Classifier(vocabulary, labelling, known, chosen)
