"""Writing a file so that a failed run leaves it as it was."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any, Literal

from rulelang.errors import RulelangError

PathLike = str | os.PathLike[str]
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_protected = ContextVar[set[PathLike] | None]("protected", default=None)


@contextmanager
def protecting(inputs: Iterable[PathLike]) -> Iterator[None]:
    """Within this block, `replacing` refuses these files, and any that are given to `protect`."""
    token = _protected.set({*inputs, *(_protected.get() or ())})
    try:
        yield
    finally:
        _protected.reset(token)


def protect(inputs: Iterable[PathLike]) -> None:
    """Add files that prove to be inputs too, such as a theory's includes, to the block in hand."""
    if (protected := _protected.get()) is not None:
        protected.update(inputs)


@contextmanager
def replacing(
    path: PathLike,
    mode: Literal["wb", "w"] = "wb",
    *,
    despite: Iterable[PathLike] = (),
    durable: bool = False,
) -> Iterator[IO[Any]]:
    """A file that takes the place of `path` once the block ends without an error.

    A link is followed, and the old file's permissions are kept. A device or a pipe is written to
    directly. Text is UTF-8. It is an error for `path` to be a protected input, under any name,
    unless that input is listed in `despite`. A `durable` file is on the disk before it takes the
    old one's place, so that a power cut leaves one or the other.
    """
    inputs = (_protected.get() or set()).difference(despite)
    name = os.fspath(path)
    try:
        old = os.stat(name)
    except FileNotFoundError:
        old = None
    opened: AbstractContextManager[IO[Any]]
    if old and stat.S_ISREG(old.st_mode) and any(_is(old, each) for each in inputs):
        raise RulelangError(f"{name} is an input of this command: write to another file")
    if old and (descriptor := _inherited(name, old)) is not None:
        opened = _open(os.dup(descriptor), mode)
    elif old and not stat.S_ISREG(old.st_mode):
        opened = _open(name, mode)
    else:
        opened = _beside(name, mode, old, durable)
    try:
        with opened as file:
            yield file
    except OSError as error:
        if error.filename is None and error.errno in _WRITE_ERRORS:
            error.filename = name
        raise


@contextmanager
def _beside(name: str, mode: str, old: os.stat_result | None, durable: bool) -> Iterator[IO[Any]]:
    if not os.path.basename(name):
        raise RulelangError(f"`{name}` is not the name of a file")
    if old and not os.access(name, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
    target = os.path.realpath(name)
    draft = os.path.join(os.path.dirname(target), f".rulelang-{os.urandom(6).hex()}.part")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        with _open(os.open(draft, flags, 0o600 if old else 0o666), mode) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if old:
            with suppress(PermissionError, AttributeError):
                os.chown(draft, -1, old.st_gid)
                os.chown(draft, old.st_uid, -1)
            os.chmod(draft, stat.S_IMODE(old.st_mode))
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:
            error.filename, error.filename2 = name, None
        raise


def _open(file: str | int, mode: str) -> IO[Any]:
    return open(file, mode) if "b" in mode else open(file, mode, encoding="utf-8", newline="")


def _inherited(name: str, status: os.stat_result) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for.

    Replacing the file behind it would lose what `>>` had kept.
    """
    folder, last = os.path.split(os.path.abspath(name))
    if last.isdigit() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
        return int(last)
    return next((each for each in (1, 2) if os.path.islink(name) and _is(status, each)), None)


def _is(status: os.stat_result, file: PathLike | int) -> bool:
    try:
        return os.path.samestat(status, os.stat(0 if file == "-" else file))
    except (OSError, ValueError):
        return False
