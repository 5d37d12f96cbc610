"""The embeddings on disk: a folder for each model, and in it a file for each sequence.

A file appears whole or not at all, so runs can share the cache and an interrupted one loses only
the sequences that it was working on.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.errors import RulelangError
from rulelang.learning.features.checkpoint import full_name
from rulelang.runtime.cache import cache_folder, discard, keep

VERSION = 1
"""Of the files, and of how their vectors are computed."""
_ABOUT = "model.txt"
_HEX = "[0-9a-f]"


class Kept(NamedTuple):
    """What the cache holds for one model."""

    model: str
    revision: str
    sequences: int
    size: int
    """In bytes."""
    folder: Path


def store_folder() -> Path:
    return cache_folder() / "embeddings"


class Store:
    def __init__(self, digest: str, width: int) -> None:
        self.folder, self._width = store_folder() / f"v{VERSION}-{digest[:24]}", width

    def _path(self, sequence: str) -> Path:
        key = hashlib.sha256(sequence.encode()).hexdigest()
        return self.folder / key[:2] / f"{key[2:40]}.npy"

    def get(self, sequence: str) -> NDArray[np.float16] | None:
        """None where the sequence has no file, or a damaged one."""
        try:
            vectors: NDArray[np.float16] = np.load(self._path(sequence))
        except (OSError, ValueError, EOFError):
            return None
        sound = vectors.shape == (len(sequence), self._width) and vectors.dtype == np.float16
        return vectors if sound else None

    def put(self, sequence: str, vectors: NDArray[np.float16]) -> None:
        np.save(file := BytesIO(), vectors)
        keep(self._path(sequence), file.getvalue())

    def describe(self, model: str, revision: str) -> None:
        keep(self.folder / _ABOUT, f"{model}\n{revision}\n".encode())


def contents(names: Sequence[str] = ()) -> list[Kept]:
    """Of the named models, or of all."""
    result = []
    for about in store_folder().glob(f"v*-{_HEX * 24}/{_ABOUT}"):
        model, _, revision = about.read_text("utf-8").strip().rpartition("\n")
        sizes = [file.stat().st_size for file in about.parent.glob("*/*.npy")]
        result.append(Kept(model, revision, len(sizes), sum(sizes), about.parent))
    wanted = {name: {full_name(name), os.path.abspath(name)} for name in names}
    for name, spellings in wanted.items():
        if not any(kept.model in spellings for kept in result):
            raise RulelangError(f"the cache has no embeddings of {name}")
    chosen = set[str]().union(*wanted.values())
    return sorted(kept for kept in result if not names or kept.model in chosen)


def clear(kept: Kept) -> None:
    for folder in kept.folder.glob(_HEX * 2):
        if folder.is_dir() and not folder.is_symlink():
            discard(folder, _HEX * 38 + r"\.npy")
    discard(kept.folder, re.escape(_ABOUT))
