"""Where a model's features come from, and their rows for a batch.

A row is the given features and then the embedding. Rows that are too many to hold go to a file
that is mapped into memory, so that training can draw them in any order.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Numbers, Symbols
from rulelang.errors import DataError, RulelangError, counted
from rulelang.learning.features.embedder import Embedder
from rulelang.learning.features.given_features import GivenFeatures, twice
from rulelang.runtime.cache import cache_folder

Watch = Callable[[], AbstractContextManager[Callable[[int, int], None] | None]]
"""Entered for each spell of embedding. What it gives is told the positions done, and the total."""
Rows = NDArray[np.floating[Any]]

HELD = 1 << 29
"""The most bytes of rows that are kept in memory."""
_PART = 1 << 15
"""How many positions are labelled at a time."""


@dataclass(frozen=True)
class Supply:
    """`width` is how many given features a position has, once that is known."""

    given: GivenFeatures | None = None
    width: int = 0
    embedder: Embedder | None = None
    watch: Watch = nullcontext

    @classmethod
    def of(cls, features: Any, embed: Any, batch: Batch | None = None) -> Supply | None:
        """What the options `features` and `embed` of `refine` ask for."""
        if isinstance(features, Supply):
            return features
        if features is None and embed in (None, False):
            return None
        given = None if features is None else GivenFeatures.of(features, batch)
        return cls(given, 0, None if embed in (None, False) else _embedder(embed))

    @classmethod
    def from_needs(cls, needs: Mapping[str, Any], total: int) -> Supply:
        """The supply of a saved model. Raises ValueError if `needs` was not written by one."""
        width, model = needs["given"], needs["embed"]
        sound = type(width) is int and 0 <= width == total - (model["width"] if model else 0)
        if model:
            sound &= bool(re.fullmatch("[0-9a-f]{64}", model["digest"]))
            sound &= isinstance(model["model"], str) and isinstance(model["revision"], str | None)
            sound &= type(model["width"]) is int and model["width"] > 0
        if not sound:
            raise ValueError("its features do not fit its weights")
        return cls(None, width, Embedder(identity=dict(model)) if model else None)

    def needs(self, total: int) -> dict[str, Any]:
        """What a model file records, given the width of the rows."""
        model = self.embedder and self.embedder.identity
        return {"given": total - (model["width"] if model else 0), "embed": model}

    def refilled(self, name: str, features: Any, embed: Any, batch: Batch | None) -> Supply:
        """The same features for the model `name`, from other places."""
        result = self
        if features is not None:
            if not self.width:
                raise RulelangError(f"{name} was not trained with --features, so it takes none")
            result = replace(result, given=GivenFeatures.of(features, batch))
        if embed is not None:
            if self.embedder is None:
                raise RulelangError(f"{name} was not trained with --embed, so it takes none")
            wanted, other = self.embedder.identity, _embedder(embed)
            if other.identity["digest"] != wanted["digest"]:
                raise RulelangError(
                    f"{name} was trained on the embeddings of {wanted['model']}, "
                    f"and {other.identity['model']} has other weights"
                )
            result = replace(result, embedder=other)
        return result

    def require(self, name: str) -> None:
        if self.width and self.given is None:
            raise RulelangError(
                f"{name} was trained with {counted(self.width, 'feature')} for each "
                "position: give this data's with --features FILE (in Python, `features=`)"
            )

    def parts(
        self, batch: Batch, threads: int | None, seen: dict[str, int]
    ) -> Iterator[tuple[Batch, Rows]]:
        """The whole records a few at a time, with their rows. `seen` is kept for a stream."""
        cuts = np.searchsorted(batch.offsets, np.arange(_PART, batch.positions, _PART))
        for start, stop in pairwise([0, *np.unique(cuts[cuts < len(batch)]).tolist(), len(batch)]):
            part, span = batch.records(start, stop), (int(batch.offsets[start]), batch.positions)
            yield part, self.rows(part, threads, seen, span)

    def rows(
        self,
        batch: Batch,
        threads: int | None = None,
        seen: dict[str, int] | None = None,
        span: tuple[int, int] | None = None,
    ) -> Rows:
        """A row for each position of the bound batch, which lies at `span[0]` of `span[1]`."""
        sequences, bounds = _proteins(batch), batch.offsets.tolist()
        if self.embedder and sequences is None:
            raise RulelangError(
                "--embed is for a theory with one `protein` input; give other vectors as --features"
            )
        width, seen = self.width, {} if seen is None else seen
        extra = self.embedder.identity["width"] if self.embedder else 0
        rows = _room(batch.positions, width + extra, self.given is not None) if width else None
        for record, (start, stop) in enumerate(pairwise(bounds if self.given else ())):
            assert self.given
            if start == stop:
                continue
            key, mark = self.given.key(batch, record), _mark(batch.records(record, record + 1))
            if seen.setdefault(key, mark) != mark:
                raise twice(batch, record, key)
            found = self.given.read(batch, record, sequences[record] if sequences else None)
            if rows is None:
                width = found.shape[1]
                rows = _room(batch.positions, width + extra, True)
            if found.shape[1] != width:
                whose = "the model was trained with" if self.width else "those before it have"
                raise DataError(
                    f"{batch.record_place(record)} has {found.shape[1]:,} features for each "
                    f"position in {self.given.name}, but {whose} {width:,}"
                )
            rows[start:stop, :width] = found
        result = _room(batch.positions, extra, False) if rows is None else rows

        def receive(record: int, vectors: Rows) -> None:
            result[bounds[record] : bounds[record + 1], width:] = vectors

        if self.embedder and sequences:
            before, whole = span or (0, batch.positions)
            with self.watch() as tell:

                def progress(done: int, missing: int) -> None:
                    if tell:
                        tell(before + batch.positions - missing + done, whole)

                self.embedder.each(sequences, receive, threads=threads, progress=progress)
        return result


def _embedder(embed: Any) -> Embedder:
    if isinstance(embed, Embedder):
        return embed
    return Embedder() if embed is True else Embedder(str(embed))


def _proteins(batch: Batch) -> list[str] | None:
    """Each record's residues, if there is exactly one protein input."""
    names = [each.name for each in batch.bound_to if each.kind == "protein"]
    if len(names) != 1:
        return None
    column = batch.columns[names[0]]
    assert isinstance(column, Symbols)
    letters = np.frombuffer("".join(column.vocabulary).encode(), np.uint8)
    text = letters[column.codes].tobytes().decode()
    return [text[start:stop] for start, stop in pairwise(batch.offsets.tolist())]


def _mark(record: Batch) -> int:
    """Equal for records that hold the same."""
    columns = record.columns.values()
    return hash(
        tuple(c.units.tobytes() if isinstance(c, Numbers) else tuple(c.tolist()) for c in columns)
    )


def _room(count: int, width: int, precise: bool) -> Rows:
    dtype = np.dtype(np.float32 if precise else np.float16)
    if (size := count * width * dtype.itemsize) <= HELD:
        return np.empty((count, width), dtype)
    # The usual folder for temporary files may itself be in memory.
    cache_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=cache_folder()) as file:
        # Writing to a mapped file on a full disk kills the process, so the room is taken now.
        for at in range(0, size, 1 << 24):
            file.write(bytes(min(1 << 24, size - at)))
        file.flush()
        return np.memmap(file, dtype, "r+", shape=(count, width))
