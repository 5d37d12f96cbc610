"""Where rulelang keeps what it can make or fetch again. All writing there goes through here.

The folder may be one that others can write to. So a link under it is never written through, nothing
but this user's files of our own naming is deleted, and code (machine code, or a pickle) is read
only from a file and a folder that no one else can change. A folder is held open while it is used,
so it cannot be swapped once it has been checked.
"""

from __future__ import annotations

import errno
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from platformdirs import user_cache_path

_MOST_KEPT = 500
_CODE = "compiled"
_NOT_KEEPING = Event()
_POSIX = os.name == "posix"
_FILE = getattr(os, "O_BINARY", 0) | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def cache_folder() -> Path:
    return Path(os.environ.get("RULELANG_CACHE") or user_cache_path("rulelang", appauthor=False))


class _Folder(NamedTuple):
    """Windows cannot hold a folder open, so there it has no `descriptor`."""

    path: Path
    descriptor: int | None

    def at(self, name: str) -> str | Path:
        return self.path / name if self.descriptor is None else name

    def status(self, name: str) -> os.stat_result:
        return os.stat(self.at(name), dir_fd=self.descriptor, follow_symlinks=False)

    def inner(self, name: str, mode: int | None, stack: ExitStack) -> _Folder:
        """With a `mode` it is made if need be. Only a link that this user made is followed."""
        if mode is not None:
            with suppress(FileExistsError):
                os.mkdir(self.at(name), mode, dir_fd=self.descriptor)
        if not _POSIX:
            return _Folder(self.path / name, None)
        found = self.status(name)
        follows = stat.S_ISLNK(found.st_mode) and _is_own(found)
        flags = os.O_RDONLY | os.O_DIRECTORY | (0 if follows else os.O_NOFOLLOW)
        stack.callback(os.close, opened := os.open(self.at(name), flags, dir_fd=self.descriptor))
        return _Folder(self.path / name, opened)

    def write(self, name: str, content: bytes, mode: int) -> None:
        """The file appears whole or not at all. If the name is a link, the link is replaced."""
        draft, here = self.at(f".rulelang-{os.urandom(6).hex()}.part"), self.descriptor
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _FILE
        try:
            with open(os.open(draft, flags, mode, dir_fd=here), "wb") as file:
                file.write(content)
            os.replace(draft, self.at(name), src_dir_fd=here, dst_dir_fd=here)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft, dir_fd=here)
            raise

    def named(self, pattern: str) -> list[str]:
        names = os.listdir(self.path if self.descriptor is None else self.descriptor)
        return list(filter(re.compile(pattern).fullmatch, names))

    def remove(self, name: str) -> None:
        if stat.S_ISREG((found := self.status(name)).st_mode) and _is_own(found):
            os.unlink(self.at(name), dir_fd=self.descriptor)

    def code(self, key: str, *, touch: bool = False) -> bytes | None:
        """LLVM would crash on a damaged file, hence the checksum."""
        with suppress(OSError):
            opened = os.open(self.at(key), os.O_RDONLY | _FILE, dir_fd=self.descriptor)
            with ExitStack() as stack:
                stack.callback(os.close, opened)
                if not (stat.S_ISREG((found := os.fstat(opened)).st_mode) and _is_private(found)):
                    return None
                kept = stack.enter_context(open(opened, "rb", closefd=False)).read()
                if kept[:32] == _checksum(key, kept[32:]):
                    with suppress(OSError):  # A folder that is read-only still serves.
                        if touch:
                            os.utime(opened if _POSIX else self.at(key))
                    return kept[32:]
        return None


def _is_own(status: os.stat_result) -> bool:
    return not _POSIX or status.st_uid == os.geteuid()


def _is_private(status: os.stat_result) -> bool:
    return not _POSIX or (_is_own(status) and not status.st_mode & 0o022)


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


@contextmanager
def _opened(path: Path, mode: int | None = None) -> Iterator[_Folder]:
    """A folder under the cache's. With a `mode` it is made if need be."""
    root = cache_folder()
    if mode is not None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = _Folder(root, os.open(root, os.O_RDONLY | os.O_DIRECTORY) if _POSIX else None)
        if folder.descriptor is not None:
            stack.callback(os.close, folder.descriptor)
        try:
            for name in path.relative_to(root).parts:
                folder = folder.inner(name, mode, stack)
            yield folder
        except OSError as error:
            error.filename, error.filename2 = str(path), None
            raise


def keep(path: Path, content: bytes) -> None:
    """Write a file of data at a path under the cache's folder."""
    with _opened(path.parent, 0o777) as folder:
        folder.write(path.name, content, 0o666)


def discard(path: Path, pattern: str) -> None:
    """Delete this user's files whose names fit a regular expression, then the folder if empty."""
    with _opened(path) as folder:
        for name in folder.named(pattern):
            folder.remove(name)
    with suppress(OSError), _opened(path.parent) as parent:
        os.rmdir(parent.at(path.name), dir_fd=parent.descriptor)


def code_key(*recipe: object) -> str:
    """A name for code, from everything that it was made of."""
    return hashlib.sha256("".join(map(str, recipe)).encode()).hexdigest()


@contextmanager
def _code_folder(mode: int | None = None) -> Iterator[_Folder]:
    with _opened(cache_folder() / _CODE, mode) as folder:
        if folder.descriptor is not None and not _is_private(os.fstat(folder.descriptor)):
            raise PermissionError(errno.EACCES, "others can write to the folder")
        yield folder


def recall_code(key: str) -> bytes | None:
    """What this user kept under a `code_key`, if it is whole and no one else could change it."""
    with suppress(OSError), _code_folder() as folder:
        return folder.code(key, touch=not _NOT_KEEPING.is_set())
    return None


@contextmanager
def keeping_no_code() -> Iterator[None]:
    """In this block, and in every thread, code is recalled but no new code is kept."""
    _NOT_KEEPING.set()
    try:
        yield
    finally:
        _NOT_KEEPING.clear()


def keep_code(key: str, code: bytes) -> None:
    """Keep it if there is a safe place. Once there are many files, the older half of ours go."""
    if _NOT_KEEPING.is_set():
        return
    with suppress(OSError), _code_folder(0o700) as folder:
        folder.write(key, _checksum(key, code) + code, 0o600)
        if len(keys := folder.named("[0-9a-f]{64}")) > _MOST_KEPT:
            ours = sorted(filter(folder.code, keys), key=lambda key: folder.status(key).st_mtime_ns)
            for old in ours[: -_MOST_KEPT // 2]:
                folder.remove(old)
