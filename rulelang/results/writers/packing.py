"""An output file that is compressed if its name says so.

All four formats allow streams end to end, as `bgzip` and `pbzip2` write them. So the text is packed
in pieces of one size, on every core, and its bytes do not depend on how it was written or flushed.
"""

from __future__ import annotations

import io
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any, cast

from rulelang.results.writers.registry import COMPRESSED
from rulelang.runtime.replacing import PathLike, replacing
from rulelang.runtime.threads import thread_count

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_PIECE = 1 << 21


class _Packer(io.RawIOBase):
    def __init__(self, file: IO[bytes], format: str, pool: Executor, threads: int) -> None:
        self._file, self._format, self._pool, self._threads = file, format, pool, threads
        self._held = bytearray()
        self._begun: deque[Future[bytes]] = deque()

    def write(self, data: Any) -> int:
        self._held += memoryview(data)
        while len(self._held) > _PIECE:
            self._hand_on(keep=self._threads if self._threads > 1 else 0)
        return memoryview(data).nbytes

    def finish(self) -> None:
        self._hand_on(keep=0)

    def _hand_on(self, keep: int) -> None:
        self._begun.append(self._pool.submit(self._pack, self._held[:_PIECE]))
        del self._held[:_PIECE]
        while len(self._begun) > keep:
            self._file.write(self._begun.popleft().result())

    def _pack(self, piece: bytearray) -> bytes:
        from xopen import xopen

        # Below level 3 gzip is packed by ISA-L, whose bytes can differ from one call to the next.
        level = 3 if self._format == "gz" else None
        with xopen(sink := _Kept(), "wb", level, threads=0, format=self._format) as compressed:
            compressed.write(piece)
        return sink.getvalue()


class _Kept(io.BytesIO):
    def close(self) -> None:
        """Some compressors close their file."""


@contextmanager
def packed(path: PathLike, threads: int | None = None) -> Iterator[IO[bytes]]:
    """`replacing`, through the compressor that the suffix names."""
    with replacing(path) as file:
        if (suffix := os.path.splitext(path)[1].lower()) not in COMPRESSED:
            yield file
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads := thread_count(threads)) as pool:
            packer = _Packer(file, suffix[1:], pool, threads)
            yield cast(IO[bytes], packer)
            packer.finish()
