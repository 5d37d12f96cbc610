"""What a classifier says of some segments."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulelang.errors import DataError
from rulelang.results.scoring import Score
from rulelang.segments.arrays import Floats, Ints
from rulelang.segments.cutting import Segments


class Neighbour(NamedTuple):
    """A training segment. Positions count from 1, with both ends included."""

    record: str
    start: int
    end: int
    text: str
    label: str
    similarity: float


class Segment(NamedTuple):
    """`share` is the label's probability, or its share of the votes."""

    record: str
    start: int
    end: int
    text: str
    label: str
    share: float
    neighbours: tuple[Neighbour, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Classified:
    """Iterating over it gives a `Segment` for each."""

    classes: tuple[str, ...]
    segments: Segments
    codes: Ints
    shares: Floats
    """A column for each class: its probability, or its share of the votes."""
    wordless: int = 0
    """How many of the segments hold no word."""
    known: Segments | None = None
    nearest: tuple[Ints, Floats] | None = None
    """Each segment's neighbours among the `known` (or -1), and their cosines with it."""

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        return f"<Classified: {len(self):,} segments>"

    @property
    def labels(self) -> list[str]:
        """The name of each segment's class."""
        return [self.classes[code] for code in self.codes.tolist()]

    def __iter__(self) -> Iterator[Segment]:
        shares = self.shares[np.arange(len(self)), self.codes].tolist()
        rows = zip(_places(self.segments), self.labels, shares, self._reasons(), strict=True)
        return (Segment(*place, label, share, near) for place, label, share, near in rows)

    def _reasons(self) -> list[tuple[Neighbour, ...]]:
        if self.known is None or self.nearest is None:
            return [()] * len(self)
        found, similarities = self.nearest
        near = self.known.take(found[found >= 0])
        rows = zip(_places(near), near.classes, similarities[found >= 0].tolist(), strict=True)
        flat = (Neighbour(*place, self.classes[code], cosine) for place, code, cosine in rows)
        return [tuple(next(flat) for _ in range(many)) for many in (found >= 0).sum(axis=1)]

    def score(self) -> Score:
        """How the classes compare with the observed ones, segment by segment."""
        size, truth = len(self.classes), self.segments.classes
        if not (truth >= 0).any():
            raise DataError("the segments have no observed labels to score against")
        cells = np.bincount((truth * size + self.codes)[truth >= 0], minlength=size * size)
        return Score(self.classes, cells.reshape(size, size), "segments")


def _places(segments: Segments) -> Iterator[tuple[str, int, int, str]]:
    starts, ends = (segments.starts + 1).tolist(), (segments.starts + segments.lengths).tolist()
    return zip(segments.records.tolist(), starts, ends, segments.texts(), strict=True)
