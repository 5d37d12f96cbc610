"""A file or a pipe, compressed or not, as pieces of UTF-8 whose lines end in a line feed."""

from __future__ import annotations

import codecs
import os
import select
import stat
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from typing import IO, Any

import numpy as np

from rulelang.errors import DataError
from rulelang.runtime.threads import ahead

HEAD_BYTES = 1 << 16
"""How much of a file is looked at to tell its format."""

LINE_BYTES = 1 << 29
"""The longest row of a table, or header. A sequence in a FASTA file may be a line of any length."""

_ENCODINGS = ("utf_8", "utf_16", "cp1252")
"""What Unix, PowerShell and Excel save. Of those that fit a file, the first is taken."""
_PAUSE = 0.1
_NOT_ASCII = bytes(range(128, 256))


class TextInput:
    """Reading gives at most about `size` bytes, and on a pipe only those that have arrived."""

    def __init__(self, file: IO[bytes], name: str, size: int, overlap: bool = False) -> None:
        self.file, self.name, self.size = file, name, size
        try:
            self.live = not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        except (OSError, AttributeError):
            self.live = False
        self.head = b""
        """The text that has been looked at and not yet read."""
        self.ended = False
        self._unpacked = self._bytes(overlap)
        self._pieces = _line_feeds(self._utf8(self._unpacked))

    def close(self) -> None:
        """Stops the thread that reads ahead, before the file is closed under it."""
        self._unpacked.close()

    @property
    def text(self) -> str:
        """The start of the stream, to tell its format and layout by."""
        return self.head[:HEAD_BYTES].decode(errors="ignore")

    def starts_with(self, magic: bytes) -> bool:
        """Whether the file itself does, before anything is read."""
        if hasattr(self.file, "peek"):
            return bool(self.file.peek(len(magic)).startswith(magic))
        at = self.file.tell()
        found = self.file.read(len(magic)) == magic
        self.file.seek(at)
        return found

    def look(self) -> bool:
        """Adds to `head`. False if it is long enough, or there is no more."""
        if len(self.head) >= HEAD_BYTES or self.ended:
            return False
        piece = next(self._pieces, None)
        self.head += piece or b""
        self.ended = piece is None
        return not self.ended

    def waiting(self, seconds: float = _PAUSE) -> bool:
        """Whether this is a pipe on which nothing arrives in the given time."""
        if not self.live:
            return False
        return os.name != "posix" or not select.select([self.file], [], [], seconds)[0]

    def __iter__(self) -> Iterator[bytes]:
        piece: bytes | None
        piece, self.head = self.head, b""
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

    def _bytes(self, overlap: bool) -> Generator[bytes, None, None]:
        from xopen import xopen

        size = max(self.size, HEAD_BYTES)
        try:
            plain: Any = xopen(self.file, "rb", threads=0)
            read = partial(self._arrived, plain) if self.live else plain.read
            pieces = iter(partial(read, size), b"")
            overlap = overlap and plain is not self.file and not self.live
            yield from ahead(pieces) if overlap else pieces
        except Exception as error:  # each decompressor has errors of its own
            cause = "it is cut short" if isinstance(error, EOFError) else error
            raise DataError(f"{self.name}: cannot read the file: {cause}") from error

    def _arrived(self, plain: Any, size: int) -> bytes:
        pieces = [plain.read1(size)]
        while pieces[-1] and (size := size - len(pieces[-1])) and not self.waiting(0):
            pieces.append(plain.read1(size))
        return b"".join(pieces)

    def _utf8(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        decoder = None
        try:
            for piece in pieces:
                if decoder is None and piece.isascii() and b"\0" not in piece:
                    yield piece
                    continue
                decoder = decoder or codecs.getincrementaldecoder(_encoding(piece))()
                # Files that were joined end to end have a byte order mark inside too.
                yield decoder.decode(piece).replace("\ufeff", "").encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise DataError(f"{self.name}: this is not text; save it as UTF-8 ({error})") from None


def _encoding(piece: bytes) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(piece.rstrip(_NOT_ASCII), cp_isolation=list(_ENCODINGS), threshold=10)
    return min((match.encoding for match in found), key=_ENCODINGS.index, default="utf_8")


def _line_feeds(pieces: Iterable[bytes]) -> Iterator[bytes]:
    after_return = False
    for piece in pieces:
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
