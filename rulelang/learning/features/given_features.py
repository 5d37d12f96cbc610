"""A user's own features: an array for each record, found by the record's name and read singly."""

from __future__ import annotations

import os
import re
import threading
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.errors import DataError, RulelangError, did_you_mean
from rulelang.learning.features.pssm import read_pssm

WIDEST = 1 << 14
_MOST_COMPARED = 10_000
_UNSURE = set("XBZJUO*")
"""PSI-BLAST writes X for what it masks or does not know."""
_UNIPROT = re.compile(r"(?:sp|tr)\|([^|]+)\|")
_REPLACED = "/", "[/.]", "[/|]"
"""What tools write as `_`, to name a dataset or a file. ProtT5's scripts replace the second."""
_ORIGINAL = "original_id"


class _Profiles(Mapping[str, Path]):
    """A record's file is its name with any endings, as in `1abc.pssm` or `1abc.fasta.pssm`."""

    def __init__(self, folder: str) -> None:
        self._files: dict[str, list[Path]] = {}
        for path in sorted(filter(Path.is_file, Path(folder).iterdir())):
            name = path.name
            self._files.setdefault(name, []).append(path)
            # The `.2` of an accession's version, or the `.A` of a chain, is part of its name.
            while (ending := (parts := name.rpartition("."))[2]) == "PSSM" or (
                ending.islower() and ending[1:]
            ):
                if not (name := parts[0]):
                    break
                self._files.setdefault(name, []).append(path)

    def __getitem__(self, name: str) -> Path:
        files = self._files[name]
        files = [each for each in files if "pssm" in each.suffix.lower()] or files
        if len(files) > 1:
            raise DataError(f"both {files[0]} and {files[1]} could be the profile of `{name}`")
        return files[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


class _Renamed(Mapping[str, Any]):
    """bio_embeddings names a dataset by a checksum or a count, with the record's name aside."""

    def __init__(self, file: Any) -> None:
        self._file, self._keys = file, dict[str, list[str]]()
        for key in file:
            name = file[key].attrs.get(_ORIGINAL, key)
            name = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
            self._keys.setdefault(name, []).append(key)
        # A count would pass for the number that names a record without a name.
        self._keys |= {key: [key] for key in file if not (key.isdigit() or key in self._keys)}

    def __getitem__(self, name: str) -> Any:
        if len(keys := self._keys[name]) > 1:
            raise DataError(f"{self._file.filename} has {len(keys):,} datasets for `{name}`")
        return self._file[keys[0]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def _hdf5(path: str) -> Any:
    import h5py

    file = h5py.File(path, "r")
    first = next(iter(file), None)
    renamed = first is not None and file[first].attrs.get(_ORIGINAL, first) != first
    return _Renamed(file) if renamed else file


def _opened(path: str) -> Any:
    if os.path.isdir(path):
        return _Profiles(path)
    with open(path, "rb") as file:
        if not file.seekable():
            raise DataError(f"{path} is a pipe, but features are read by name: give a file")
        start = file.read(2)
    try:
        if start == b"PK":
            return np.load(path)
        if start == b"\x89H" or path.lower().endswith((".h5", ".hdf5")):
            return _hdf5(path)
    except ImportError:
        raise RulelangError(f"reading {path} needs h5py: pip install 'rulelang[hdf5]'") from None
    except (KeyError, OSError, RuntimeError, ValueError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} is cut off or damaged ({error})") from None
    raise DataError(
        f"{path} is not a file of features: give HDF5 or NPZ with an array named for each record, "
        "or a folder of PSI-BLAST profiles"
    )


class GivenFeatures:
    """`source` is a path, or a mapping from record names to arrays."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, str | os.PathLike):
            self.name = source = os.fspath(source)
            self._arrays = _opened(self.name)
        elif isinstance(source, Mapping):
            self.name, self._arrays = "the given arrays", source
            if isinstance(source, dict):  # A data frame's ids may be numbers.
                self._arrays = {str(name): array for name, array in source.items()}
        else:
            raise RulelangError("give features as a path, or as a dict of an array per record name")
        self.source = os.path.abspath(source) if isinstance(source, str) else source
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[GivenFeatures], tuple[Any]]:
        """A file goes by its path."""
        if isinstance(self.source, str | dict):
            return GivenFeatures, (self.source,)
        return GivenFeatures, ({name: np.asarray(array) for name, array in self.source.items()},)

    @classmethod
    def of(cls, source: Any, batch: Batch | None) -> GivenFeatures:
        """With a batch, it may also be a list of an array per record, or one array of all rows."""
        if isinstance(source, GivenFeatures):
            return source
        if batch is None or isinstance(source, str | Mapping) or not isinstance(source, Iterable):
            return cls(source)
        if hasattr(source, "__array__") and _plain(source).dtype != object:
            source = np.atleast_1d(_plain(source))
            if source.ndim < 3:
                if len(source) != batch.positions:
                    raise DataError(
                        f"the features have {len(source):,} rows, "
                        f"but the data have {batch.positions:,} positions"
                    )
                source = np.split(source, batch.offsets[1:-1])[: len(batch)]
        if len(source := list(source)) != len(batch):
            raise DataError(f"there are {len(source):,} arrays, but {len(batch):,} records")
        arrays: dict[str, Any] = {}
        for record, array in enumerate(source):
            if arrays.setdefault(batch.name(record), array) is not array:
                raise twice(batch, record)
        return cls(arrays)

    def read(self, batch: Batch, record: int, sequence: str | None) -> NDArray[np.float32]:
        """The record's rows. `sequence` is its residues, to check a profile's against."""
        place, length = batch.record_place(record), int(batch.lengths[record])
        key = self.key(batch, record)
        with self._lock, np.errstate(all="ignore"):
            try:
                found = self._arrays[key]
                if isinstance(found, Path):
                    found = _profile(found, sequence, place)
                if isinstance(found, Mapping) or (raw := _plain(found)).dtype.kind not in "biuf":
                    raise ValueError("they are not an array of numbers")
                rows = raw.astype(np.float32, copy=False)
            except (EOFError, KeyError, OSError, ValueError, zipfile.BadZipFile, zlib.error) as why:
                raise DataError(
                    f"{place}: its features in {self.name} cannot be read: {why}"
                ) from None
        if rows.ndim not in (1, 2) or len(rows) != length:
            raise DataError(
                f"{place} has {length:,} positions, but its features in {self.name} have the "
                f"shape {rows.shape}{_hint(rows.shape, length)}"
            )
        rows = rows[:, None] if rows.ndim == 1 else rows
        if not 0 < rows.shape[1] <= WIDEST:
            raise DataError(f"{place} has {rows.shape[1]:,} features, not from 1 to {WIDEST:,}")
        if not np.isfinite(rows).all():
            row, column = np.argwhere(~np.isfinite(rows))[0]
            raise DataError(
                f"{place}, position {row + 1}: feature {column + 1} in {self.name} "
                f"is {raw.reshape(rows.shape)[row, column]}"
            )
        return rows

    def key(self, batch: Batch, record: int) -> str:
        """What the record's array is called."""
        name, header = batch.name(record), batch.headers.text(record) if batch.headers else ""
        with self._lock:
            for key in filter(None, _spellings(name, header)):
                if key in self._arrays:
                    return key
            known = [str(key) for key in islice(self._arrays, _MOST_COMPARED)]
        some = ", ".join(f"`{key}`" for key in known[:3]) + ", ..." * (len(known) > 3)
        hint = did_you_mean(name, known) or f"there are {some or 'none'}"
        raise DataError(f"{batch.record_place(record)} has no features in {self.name}: {hint}")


def _spellings(name: str, header: str) -> Iterator[str]:
    yield from (name, header)
    yield from (re.sub(marks, "_", each) for each in (name, header) for marks in _REPLACED)
    if uniprot := _UNIPROT.match(name):
        yield uniprot[1]


def _plain(array: Any) -> NDArray[Any]:
    """A tensor may be on a GPU, or of a type that numpy lacks. What is masked is no number."""
    if hasattr(array, "detach"):
        array = array.detach().cpu().float()
    elif np.ma.is_masked(array):
        array = array.astype(float).filled(np.nan)
    return np.asarray(array)


def twice(batch: Batch, record: int, key: str | None = None) -> DataError:
    spelt = "" if key in (None, batch.name(record)) else f" (both are written `{key}`)"
    return DataError(
        f"{batch.record_place(record)} has the name of a different record{spelt}, "
        "and features are joined by name"
    )


def _profile(path: Path, sequence: str | None, place: str) -> NDArray[np.float32]:
    scores, residues = read_pssm(path)
    if sequence is not None and len(sequence) == len(residues) and sequence != residues:
        for at, (ours, theirs) in enumerate(zip(sequence, residues, strict=True), 1):
            if ours != theirs and _UNSURE.isdisjoint((ours, theirs)):
                raise DataError(
                    f"{place} has {ours} at position {at}, but {path} has {theirs}: "
                    "it is the profile of another sequence"
                )
    return scores


def _hint(shape: tuple[int, ...], length: int) -> str:
    if len(shape) == 2 and shape[0] - length in (1, 2):
        return ": remove the rows of any tokens that mark its start and end"
    if len(shape) == 2 and shape[1] == length:
        return ": transpose them, to a row for each position"
    if len(shape) == 3 and shape[0] == 1:
        return ": remove the first axis, to leave a row for each position"
    if len(shape) == 1 and shape[0] > length + 2:
        return ": they need a row for each position, not one vector for the whole record"
    return ": they need a row for each position"
