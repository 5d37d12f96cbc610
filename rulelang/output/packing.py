"""An output file that is compressed if its name says so."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from rulelang.output.files import PathLike, replacing
from rulelang.output.formats import COMPRESSED

_PIECE = 1 << 20


class _Evenly(io.RawIOBase):
    """Hands on pieces of one size, as a compressor's bytes depend on how it is fed and flushed."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.held = file, bytearray()

    def write(self, data: Any) -> int:
        before = len(self.held)
        self.held += memoryview(data)
        taken = len(self.held) - before
        while len(self.held) >= _PIECE:
            self._file.write(self.held[:_PIECE])
            del self.held[:_PIECE]
        return taken


@contextmanager
def packed(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[IO[bytes]]:
    """`replacing`, through the compressor that the suffix names."""
    with replacing(path, inputs=inputs) as file:
        if (suffix := os.path.splitext(path)[1].lower()) not in COMPRESSED:
            yield file
            return
        from xopen import xopen

        with xopen(file, "wb", format=suffix[1:], threads=0) as compressed:
            even = _Evenly(compressed)
            yield cast(IO[bytes], even)
            compressed.write(even.held)
