"""What a file says of a record besides its symbols: its features, and whether it is a circle."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Symbols, whole_records
from rulelang.errors import DataError

PLAIN, PSEUDO, JOINED, PARTIAL = range(4)
FLAWS = ("plain", "pseudo", "joined", "partial")
"""All but the first are set aside: what they cover has no label, and is not scored."""

_CIRCULAR = re.compile(r"\b(?:topology=circular|circular=(?:true|yes))\b", re.IGNORECASE)


class WrittenFeature(NamedTuple):
    """A feature, or one piece of it: from `start`, counted from 0, up to `end`."""

    kind: str
    start: int
    end: int
    strand: int
    """1, -1, or 0 for neither."""
    flaw: int
    line: int
    is_first: bool = True
    """False for the later pieces of a joined feature."""


@dataclass(frozen=True, eq=False)
class KnownFeatures:
    """One record's features, as columns of `WrittenFeature`. On a circle, an end may be past it."""

    source: str
    kinds: Symbols
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    strands: NDArray[np.int64]
    flaws: NDArray[np.int64]
    are_first: NDArray[np.bool_]
    is_typed: bool = True
    """False for BED, whose `kinds` are only names."""

    @classmethod
    def of(
        cls,
        written: Sequence[WrittenFeature],
        source: str,
        record: tuple[str, int, bool],
        kinds: Sequence[str] = (),
    ) -> KnownFeatures:
        """`record` is a name, a length and whether it is a circle.

        `kinds` are others in its file.
        """
        name, length, is_circular = record
        for each in written:
            wraps = is_circular and each.start < length and each.end - each.start <= length
            if each.end > length and not wraps:
                raise DataError(
                    f"{source}:{each.line}: this feature ends at {each.end:,}, "
                    f"but the record `{name}` has {length:,} positions"
                )
        own = Symbols.of(each.kind for each in written)
        rows = np.array([each[1:] for each in written], np.int64).reshape(-1, 6).T
        vocabulary = tuple(dict.fromkeys([*own.vocabulary, *kinds]))
        starts, ends, strands, flaws, _, are_first = rows
        return cls(
            source, Symbols(own.codes, vocabulary), starts, ends, strands, flaws, are_first > 0
        )

    def reversed(self, length: int) -> KnownFeatures:
        """As they lie on the other strand."""
        starts, ends = mirrored(self.starts, self.ends, length)
        return replace(self, starts=starts, ends=ends, strands=-self.strands)


def mirrored(
    starts: NDArray[np.int64], ends: NDArray[np.int64], length: int | NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Stretches counted from a record's other end. One across the origin still ends past it."""
    turn = length * (1 + (ends > length))
    return turn - ends, turn - starts


def joined_pieces(pieces: Sequence[WrittenFeature], circle: int | None) -> list[WrittenFeature]:
    """A feature from its pieces. Two that meet at the origin of a `circle` so long are one."""
    if len(pieces) == 1:
        return list(pieces)
    low, high = min(pieces), max(pieces)
    meet = (low.start, high.end, low.strand) == (0, circle, high.strand) and low.end <= high.start
    if len(pieces) == 2 and meet:
        return [high._replace(end=high.end + low.end, flaw=max(low.flaw, high.flaw))]
    return [
        each._replace(flaw=PSEUDO if each.flaw == PSEUDO else JOINED, is_first=not number)
        for number, each in enumerate(pieces)
    ]


@dataclass(frozen=True, eq=False)
class Annotation:
    features: KnownFeatures | None = None
    is_circular: bool = False
    is_minus: bool = False
    """Whether the record is the reverse complement of the one before it."""
    margin: int = 0
    """How many positions from the other end of a circle have been added at each end."""

    def reversed(self, length: int) -> Annotation:
        features = self.features and self.features.reversed(length)
        return replace(self, features=features, is_minus=True)


UNANNOTATED = Annotation()


def annotations_of(batch: Batch) -> list[Annotation]:
    if batch.annotations is None:
        return [UNANNOTATED] * len(batch)
    return [each or UNANNOTATED for each in batch.annotations]


def with_annotations(batch: Batch, annotations: Iterable[Annotation | None]) -> Batch:
    return replace(batch, annotations=np.fromiter(annotations, object, len(batch)))


def has_features(batch: Batch) -> bool:
    return batch.annotations is not None and any(each.features for each in annotations_of(batch))


def has_circles(batch: Batch) -> bool:
    return batch.annotations is not None and any(a.is_circular for a in annotations_of(batch))


def said_circular(batch: Batch) -> list[bool]:
    """Whether each record's file or header says that it is a circle."""
    headers = batch.headers.tolist() if batch.headers else [""] * len(batch)
    pairs = zip(annotations_of(batch), headers, strict=True)
    return [each.is_circular or bool(_CIRCULAR.search(header)) for each, header in pairs]


def with_topology(blocks: Iterable[Batch], topology: str | None) -> Iterator[Batch]:
    """The stream with its circular records marked, and whole. `topology` overrules the files."""

    def marked(block: Batch) -> Batch:
        headers = block.headers.packed().data.tobytes().lower() if block.headers else b""
        if topology != "circular" and block.annotations is None and b"circular" not in headers:
            return block
        said = [topology == "circular"] * len(block) if topology else said_circular(block)
        pairs = zip(annotations_of(block), said, strict=True)
        return with_annotations(block, (replace(each, is_circular=flag) for each, flag in pairs))

    for block in (stream := map(marked, blocks)):
        if has_circles(block):
            yield from whole_records(chain([block], stream))
        else:
            yield block
