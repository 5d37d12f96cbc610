"""Embeddings of protein sequences: from the cache where they are in it, and else from ESM-2."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulelang.errors import RulelangError
from rulelang.learning.features.checkpoint import DEFAULT, MISSING, Checkpoint, find
from rulelang.learning.features.store import Store
from rulelang.runtime.threads import thread_count

if TYPE_CHECKING:
    from rulelang.learning.features.esm import Esm


def pieces(length: int, context: int) -> list[tuple[slice, slice]]:
    """What is read at once, and the part of that to keep, for each piece of a sequence.

    Pieces overlap by a quarter or more, and each position is kept from the piece in which it is
    farthest from a cut.
    """
    if length <= context:
        return [(slice(0, length), slice(0, length))]
    gaps = -(-(length - context) // (context - context // 4))
    starts = [(length - context) * k // gaps for k in range(gaps + 1)]
    cuts = [0, *((starts[k] + context + starts[k + 1]) // 2 for k in range(gaps)), length]
    return [
        (slice(start, start + context), slice(cuts[k] - start, cuts[k + 1] - start))
        for k, start in enumerate(starts)
    ]


class Embedder:
    """An ESM-2 model, by its size (`"35M"`), its Hugging Face name or its folder.

    With the `identity` of an earlier Embedder, it is that very model or an error, and it is not
    looked for until some sequence is missing from the cache.
    """

    def __init__(self, name: str = DEFAULT, identity: dict[str, Any] | None = None) -> None:
        self._checkpoint: Checkpoint | None = None
        if identity is None:
            found = self._checkpoint = find(name)
            identity = {"model": found.name, "revision": found.revision}
            identity |= {"digest": found.digest, "width": found.width}
        self.identity = identity
        self._store = Store(identity["digest"], identity["width"])
        self._lock = threading.Lock()
        self._loaded: tuple[Esm, int] | None = None

    def __reduce__(self) -> tuple[type[Embedder], tuple[str, dict[str, Any]]]:
        return Embedder, (self.identity["model"], self.identity)

    def _load(self) -> tuple[Esm, int]:
        """The model, and its context."""
        with self._lock:
            if self._loaded is None:
                try:
                    from rulelang.learning.features.esm import Esm
                except ImportError:
                    raise RulelangError(MISSING) from None
                found = self._checkpoint or find(self.identity["model"], self.identity["revision"])
                if found.digest != self.identity["digest"]:
                    raise RulelangError(
                        f"{found.name} has changed since the model was trained on its embeddings"
                    )
                self._loaded = Esm(found), found.context
            return self._loaded

    def each(
        self,
        sequences: Sequence[str],
        receive: Callable[[int, NDArray[np.float16]], None],
        *,
        threads: int | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """Call `receive` with each sequence's index and vectors, in any order.

        `progress` is told how many positions have been computed, of how many that must be.
        """
        missing: dict[str, list[int]] = {}
        for index, sequence in enumerate(sequences):
            if not sequence:
                receive(index, np.zeros((0, self.identity["width"]), np.float16))
            elif (vectors := self._store.get(sequence)) is not None:
                receive(index, vectors)
            else:
                missing.setdefault(sequence, []).append(index)
        if not missing:
            return
        model, context = self._load()
        identity = self.identity
        self._store.describe(identity["model"], identity["revision"] or identity["digest"])

        def compute(sequence: str) -> NDArray[np.float16]:
            parts = [model(sequence[read])[kept] for read, kept in pieces(len(sequence), context)]
            vectors = np.concatenate(parts).astype(np.float16)
            if not np.isfinite(vectors).all():
                raise RulelangError(f"{self.identity['model']} gives values that are not numbers")
            self._store.put(sequence, vectors)
            return vectors

        done, total = 0, sum(map(len, missing))
        with model.workers(thread_count(threads)) as mapped:
            for indices, computed in zip(missing.values(), mapped(compute, missing), strict=True):
                for index in indices:
                    receive(index, computed)
                done += len(computed)
                if progress:
                    progress(done, total)

    def __call__(
        self, sequences: Sequence[str], *, threads: int | None = None
    ) -> list[NDArray[np.float16]]:
        """An array for each sequence, with a row for each residue."""
        found: dict[int, NDArray[np.float16]] = {}
        self.each([sequence.upper() for sequence in sequences], found.__setitem__, threads=threads)
        return [found[index] for index in range(len(sequences))]
