"""What travels to the workers: predictors, and the names of files with a stamp of their version."""

from __future__ import annotations

import hashlib
import io
import os
import pickle
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rulelang.data.reading import Located, is_public, size_of
from rulelang.errors import DataError, RulelangError
from rulelang.learning.features.given_features import GivenFeatures

_ENDS = 1 << 16


class ClusterError(RulelangError):
    """A fault of the cluster, not of the data or the theory."""


@cache
def release() -> str:
    """A digest of this rulelang's code. Two checkouts may differ under one version number."""
    package, digest = Path(__file__).parent.parent, hashlib.sha256()
    for path in sorted([*package.rglob("*.py"), *package.rglob("*.lark")]):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


class Stamp(NamedTuple):
    """One version of a file or folder, told without reading all of it."""

    path: str
    size: int
    changed: int
    ends: bytes

    @classmethod
    def of(cls, path: str) -> Stamp:
        status, digest = os.stat(path), hashlib.sha256()
        if os.path.isdir(path):
            return cls(path, len(os.listdir(path)), status.st_mtime_ns, b"")
        with open(path, "rb") as file:
            digest.update(file.read(_ENDS))
            file.seek(max(status.st_size - _ENDS, 0))
            digest.update(file.read(_ENDS))
        return cls(path, status.st_size, status.st_mtime_ns, digest.digest())

    def check(self) -> None:
        """On a worker, whose name will stand before the message."""
        try:
            here = Stamp.of(self.path)
        except OSError as error:
            raise ClusterError(
                f"cannot read {self.path} ({error.strerror}); "
                "every worker must see the data at the same path as this command"
            ) from None
        # A copy may have kept only the whole seconds.
        if here not in (self, self._replace(changed=self.changed // 10**9 * 10**9)):
            what = "size" if here.size != self.size else "content"
            what = "time of change" if here._replace(changed=self.changed) == self else what
            raise ClusterError(
                f"sees another version of {self.path}: its {what} differs; "
                "it was changed during the run, or is a copy (`rsync -a` keeps the time)"
            )


class DataSource(NamedTuple):
    """`what` is for `read_blocks`. Only a file has a stamp."""

    what: Any
    stamp: Stamp | None = None

    @classmethod
    def of(cls, given: Any) -> DataSource:
        if is_public(given):
            return cls(given)
        if size_of(given) is None:
            named = isinstance(given, str | os.PathLike)
            name = os.fspath(given) if named else "an open file"
            if os.path.isdir(name):
                raise DataError(f"{name}: cannot read the file: Is a directory")
            raise RulelangError(
                f"a cluster's workers cannot read {'standard input' if name == '-' else name}: "
                "give a regular file that they all can open"
            )
        if not isinstance(given, str | os.PathLike):
            return cls(given)
        # Resolved here, since /dev/stdin and the like lead elsewhere on a worker.
        name, path = os.fspath(given), os.path.realpath(given)
        try:
            return cls(Located(name, path), Stamp.of(path))
        except OSError as error:
            raise DataError(f"{name}: cannot read the file: {error.strerror}") from None

    @property
    def size(self) -> int:
        return self.stamp.size if self.stamp else 0


def check_stamps(*sources: DataSource | None) -> None:
    """On a worker: that each file is the version that the client saw."""
    for source in sources:
        if source and source.stamp:
            source.stamp.check()


def sources_of(data: Any, reading: Mapping[str, Any]) -> tuple[list[DataSource], DataSource | None]:
    """The data's sources, and that of the labels if they are apart."""
    given: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if not given:
        raise DataError("no data were given")
    labels = reading.get("labels")
    return list(map(DataSource.of, given)), None if labels is None else DataSource.of(labels)


def dumps(value: object) -> bytes:
    """A pickle in which a file of features is one that a worker checks before it reads."""
    _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, GivenFeatures) and isinstance(value.source, str):
            return _reopened, (value.name, Stamp.of(os.path.realpath(value.source)))
        return NotImplemented


def _reopened(name: str, stamp: Stamp) -> GivenFeatures:
    stamp.check()
    given = GivenFeatures(stamp.path)
    given.name = name
    return given
