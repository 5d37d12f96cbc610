"""A file or a pipe, compressed or not, as pieces of UTF-8 whose lines end in a line feed."""

from __future__ import annotations

import codecs
import io
import json
import os
import select
import stat
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from rulelang.errors import DataError
from rulelang.runtime.threads import ahead

HEAD_BYTES = 1 << 16
"""The least that is asked of a file at a time."""

LINE_BYTES = 1 << 29
"""The longest row of a table, or header. A sequence in a FASTA file may be a line of any length."""

_PATIENCE = 0.02
"""The seconds for which a writer that has filled a pipe is waited for, when catching up."""
_FULL_PIPE = 4096

_LONGEST_MARK = 6
"""Of those that start a compressed file."""
UNDECODED = "\uffff"
"""Stands for bytes that are not of the encoding. They are an error only in text that is used."""
codecs.register_error("rulelang", lambda error: (UNDECODED, getattr(error, "end", 0)))


class TextInput:
    """Reading gives at most about `size` bytes, and on a pipe only those that have arrived."""

    def __init__(
        self,
        file: IO[bytes],
        name: str,
        size: int,
        overlap: bool = False,
        encoding: str | None = None,
    ) -> None:
        self.file, self.name, self.size = file, name, size
        try:
            self.live = not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        except (OSError, AttributeError):
            self.live = False
        self._patience = 0.0
        self.bytes_read = 0
        """From a pipe."""
        self._head = bytearray()
        """The text that has been looked at and not yet read."""
        self.has_undecoded = False
        self._unpacked = self._bytes(overlap)
        self._pieces = _line_feeds(self._utf8(self._unpacked, encoding))

    @classmethod
    def of(cls, text: str, name: str) -> TextInput:
        return cls(io.BytesIO(text.encode(errors="replace")), name, 1 << 20, encoding="utf-8")

    def close(self) -> None:
        """Stops the thread that reads ahead, before the file is closed under it."""
        self._unpacked.close()

    def magic(self) -> bytes:
        """The first four bytes of the file itself. It is first asked before anything is read."""
        return self._magic

    @cached_property
    def _magic(self) -> bytes:
        if self.file.seekable():
            at = self.file.tell()
            start = self.file.read(4)
            self.file.seek(at)
            return start
        start = b""
        read = getattr(self.file, "read1", self.file.read)
        while len(start) < _LONGEST_MARK and (piece := read(io.DEFAULT_BUFFER_SIZE)):
            start += piece
        self.file = io.BufferedReader(_Rejoined(start, self.file), 2 * io.DEFAULT_BUFFER_SIZE)
        return start[:4]

    def peek(self, most: int = LINE_BYTES) -> Iterator[str]:
        """The lines that are yet to be read, as far as they are asked for, or for `most` bytes.

        It waits for each, so what it gives does not depend on how a pipe's bytes arrive.
        """
        start = seen = 0
        while start < most:
            if (end := self._head.find(b"\n", seen, most)) < 0:
                seen = len(self._head)
                if seen < most and (piece := next(self._pieces, None)) is not None:
                    self._head += piece
                    continue
                if start >= (end := min(seen, most)):
                    return
            yield self._head[start:end].decode(errors="ignore")
            start = seen = end + 1

    def skip(self, lines: int) -> None:
        for _ in range(sum(1 for _ in islice(self.peek(), lines))):
            del self._head[: self._head.find(b"\n") + 1 or len(self._head)]

    def catch_up(self, size: int) -> None:
        """Has a pipe read in pieces of this size, for as long as its writer is ahead."""
        self.size, self._patience = size, _PATIENCE

    def waiting(self, patience: float = 0) -> bool:
        """Whether this is a pipe on which nothing more has arrived, or does in so many seconds."""
        if not self.live:
            return False
        return os.name != "posix" or not select.select([self.file], [], [], patience)[0]

    def __iter__(self) -> Iterator[bytes]:
        piece: bytes | None
        piece, self._head = bytes(self._head), bytearray()
        while piece is not None:
            start = 0
            while start < len(piece):
                stop = start + self.size
                while stop < len(piece) and piece[stop] & 0xC0 == 0x80:  # inside a character
                    stop += 1
                yield piece[start:stop]
                start = stop
            piece = next(self._pieces, None)

    def lines(self) -> Iterator[bytes]:
        """Pieces that are whole lines."""
        held: list[bytes] = []
        size = 0
        for piece in self:
            cut = piece.rfind(b"\n") + 1
            if cut:
                yield b"".join([*held, memoryview(piece)[:cut]])
                held, size = [], 0
            held.append(piece[cut:])
            size += len(held[-1])
            if size > LINE_BYTES:
                raise DataError(f"{self.name}: a row is longer than {LINE_BYTES >> 20} MiB")
        if size:
            yield b"".join(held).removesuffix(b"\n") + b"\n"

    def numbered(self) -> Iterator[tuple[int, str]]:
        """Each line, with its number from 1."""
        lines = (line for piece in self.lines() for line in piece.decode().split("\n")[:-1])
        return enumerate(lines, 1)

    def _bytes(self, overlap: bool) -> Generator[bytes, None, None]:
        from xopen import xopen

        try:
            plain: Any = xopen(self.file, "rb", threads=0)
            read = partial(self._arrived, plain) if self.live else plain.read
            pieces = iter(lambda: read(max(self.size, HEAD_BYTES)), b"")
            overlap = overlap and plain is not self.file and not self.live
            yield from ahead(pieces) if overlap else pieces
        except Exception as error:  # each decompressor has errors of its own
            cause = "it is cut short" if isinstance(error, EOFError) else error
            raise DataError(f"{self.name}: cannot read the file: {cause}") from error

    def _arrived(self, plain: Any, size: int) -> bytes:
        pieces = [plain.read1(size)]
        while pieces[-1] and (size := size - len(pieces[-1])):
            # A writer that has just filled the pipe needs a moment to be woken.
            if self.waiting(self._patience * (len(pieces[-1]) >= _FULL_PIPE)):
                break
            pieces.append(plain.read1(size))
        self.bytes_read += sum(map(len, pieces))
        return b"".join(pieces)

    def _utf8(self, pieces: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
        start = b""
        while len(start) < 4 and (piece := next(pieces, b"")):
            start += piece
        # UTF-8, unless a byte order mark or the zeros of UTF-16 say otherwise.
        encoding = encoding or json.detect_encoding(start)
        try:
            "".encode(encoding)
            decoder = codecs.getincrementaldecoder(encoding)("rulelang")
            for piece in chain([start], pieces, [b""]):
                if encoding == "utf-8" and piece.isascii() and not decoder.getstate()[0]:
                    yield piece
                    continue
                text = decoder.decode(piece, final=not piece)
                self.has_undecoded |= UNDECODED in text
                # Files that were joined end to end have a byte order mark inside too.
                yield text.replace("\ufeff", "").encode()
        except (LookupError, UnicodeError) as error:
            raise DataError(f"{self.name}: {error}; see --encoding") from None


class _Rejoined(io.RawIOBase):
    """A pipe with its first bytes put back."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self._start, self._rest = start, rest

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._rest.fileno())

    def readinto(self, buffer: Any) -> int:
        piece = self._start or getattr(self._rest, "read1", self._rest.read)(len(buffer))
        buffer[: len(piece)], self._start = piece, b""
        return len(piece)


def _line_feeds(pieces: Iterable[bytes]) -> Iterator[bytes]:
    after_return = False
    for piece in pieces:
        if not piece:
            continue
        if after_return:
            piece = piece.removeprefix(b"\n")
        after_return = piece.endswith(b"\r")
        if b"\r" in piece:
            data = np.frombuffer(piece, np.uint8)
            alone = after_return or ((data[:-1] == ord("\r")) > (data[1:] == ord("\n"))).any()
            # Taking out one byte is ten times as fast as replacing two.
            piece = piece.replace(b"\r\n", b"\n") if alone else piece
            piece = piece.replace(b"\r", b"\n" if alone else b"")
        yield piece
