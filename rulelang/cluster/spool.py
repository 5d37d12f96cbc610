"""A part's output, which waits on its worker until its turn comes."""

from __future__ import annotations

import io
import uuid
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from rulelang.cluster.shipping import ClusterError

PIECE = 1 << 25
"""The most bytes of one part's output in the memory of a worker, or of the client."""

_waiting: WeakValueDictionary[str, Spool] = WeakValueDictionary()


class Spool(io.RawIOBase):
    """Its first piece is in memory, and the rest in a file that has no name.

    Only the first piece travels with it. The file lasts as long as Dask keeps the task's result.
    """

    def __init__(self, folder: str, address: str, piece: int) -> None:
        self.token, self.address, self.size = uuid.uuid4().hex, address, 0
        self.start: Any = bytearray()
        self._folder, self._piece = folder, piece
        self._rest: IO[bytes] | None = None

    def write(self, data: Any) -> int:
        view = memoryview(data)
        room = max(self._piece - self.size, 0)
        self.start += view[:room]
        if len(view) > room:
            try:
                if self._rest is None:
                    self._rest, _waiting[self.token] = TemporaryFile(dir=self._folder), self  # noqa: SIM115
                self._rest.write(view[room:])
                self._rest.flush()
            except OSError as error:
                raise ClusterError(
                    f"cannot keep its output in {self._folder} ({error.strerror}); "
                    "start it with a --local-directory that has room"
                ) from None
        self.size += len(view)
        return len(view)

    def clear(self) -> None:
        """Drops the little that a writer starts each file with."""
        self.start, self.size = bytearray(), 0

    def read_at(self, at: int) -> bytes:
        assert self._rest
        self._rest.seek(at - self._piece)
        return self._rest.read(self._piece)

    def close(self) -> None:
        if self._rest:
            with suppress(OSError):
                self._rest.close()
        super().close()

    def __reduce__(self) -> Any:
        # An array is sent without being copied into the pickle.
        return Output, (self.token, self.address, self.size, np.frombuffer(self.start, np.uint8))


class Output(NamedTuple):
    """A Spool as the client sees it."""

    token: str
    address: str
    size: int
    start: Any


def fetch(token: str, at: int) -> bytes | None:
    spool = _waiting.get(token)
    return None if spool is None else spool.read_at(at)
