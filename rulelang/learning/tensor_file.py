"""The files of models and classifiers: safetensors, with a header of JSON and a checksum."""

from __future__ import annotations

import hashlib
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from numpy.typing import NDArray

from rulelang.errors import RulelangError

SUFFIX = ".safetensors"
Tensors = Mapping[str, NDArray[Any]]
_LONGEST_HEADER = 100_000_000
"""safetensors' own limit."""
_DAMAGE = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError


class FileFormat(NamedTuple):
    """`key` is the metadata entry with the header. Every format up to `version` can be read."""

    noun: str
    key: str
    command: str
    version: int

    def check_name(self, path: str) -> None:
        if not path.endswith(SUFFIX):
            raise RulelangError(f"a {self.noun} is known by its ending: call it {path}{SUFFIX}")

    def dumps(self, contents: Mapping[str, Any], tensors: Tensors) -> bytes:
        from safetensors.numpy import save

        header = {"version": self.version, "sha256": _digest(contents, tensors), **contents}
        text = json.dumps(header)
        if len(text) + text.count("\\") + text.count('"') > _LONGEST_HEADER - 1_000_000:
            raise RulelangError(
                f"a {self.noun} file has room for {_LONGEST_HEADER // 10**6} MB of text, and this "
                "one's lists and words take more: shorten the lists"
            )
        # One entry, since safetensors writes several in a different order each time.
        return bytes(save(dict(tensors), {self.key: text}))

    @contextmanager
    def reading(self, file: BinaryIO, name: str) -> Iterator[tuple[int, dict[str, Any], Tensors]]:
        """The version, header and tensors. An error in making sense of them is told as damage."""
        from safetensors import SafetensorError
        from safetensors.numpy import load

        try:
            # The header comes first, so that another program's huge file is not read in.
            size = file.read(8)
            start = file.read(min(int.from_bytes(size, "little"), _LONGEST_HEADER))
            header = self._header(json.loads(start).get("__metadata__") or {}, name)
            tensors = load(size + start + file.read())
        except (SafetensorError, *_DAMAGE) as error:
            problem = f"is damaged or cut off, or is not a {self.noun} file ({error})"
            raise RulelangError(f"{name} {problem}") from None
        try:
            if (version := header.pop("version")) not in range(1, self.version + 1):
                raise RulelangError(
                    f"{name} is a {self.noun} of format {version}, "
                    f"but this rulelang reads only up to format {self.version}"
                )
            if header.pop("sha256") != _digest(header, tensors):
                raise ValueError("its checksum is wrong")
            yield version, header, tensors
        except (re.error, zlib.error, *_DAMAGE) as error:
            raise RulelangError(f"{name} is damaged: {error}") from None

    def _header(self, metadata: Mapping[str, str], name: str) -> Any:
        if self.key in metadata:
            return json.loads(metadata[self.key])
        if CLASSIFIER.key in metadata:
            raise RulelangError(f"{name} is a classifier: use it with `rulelang segments`")
        raise RulelangError(f"{name} is not a {self.noun}: it is not from `{self.command}`")


MODEL = FileFormat("model", "rulelang", "rulelang refine", 2)
CLASSIFIER = FileFormat("classifier", "rulelang segments", "rulelang segments -o", 1)


def _digest(contents: Mapping[str, Any], tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(contents, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
