"""The model file: safetensors, with the theory and the settings as JSON in its metadata.

The network is not stored, only its weights: it is compiled again from the theory. So the file
runs no code, and nothing in it can point a kernel outside an array.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from rulelang.errors import RulelangError
from rulelang.learning.network.ensemble import Ensemble
from rulelang.learning.network.network import Network
from rulelang.learning.network.settings import Design
from rulelang.program import Program
from rulelang.runtime.translator import Floats
from rulelang.source import Source

VERSION = 1
_KEY = "rulelang"
_Theory = TypeVar("_Theory")


def dumps(ensemble: Ensemble, sources: Sequence[Source]) -> bytes:
    from safetensors.numpy import save

    network, members, report = ensemble
    views = list(map(network.views, members))
    tensors = {name: np.stack([each[name] for each in views]) for name in network.shapes}
    tensors["norms"] = network.norms
    contents = {
        "sources": [[source.name, source.text] for source in sources],
        "design": network.design.to_plain(),
        "circuit": network.circuit.fingerprint,
        "vocabularies": network.vocabularies,
        "training": report,
    }
    header = {"version": VERSION, "sha256": _digest(tensors, contents), **contents}
    # One entry, since safetensors writes several in a different order each time.
    return bytes(save(tensors, {_KEY: json.dumps(header)}))


def _digest(tensors: Mapping[str, Floats], contents: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(contents, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def load(
    path: str, build: Callable[[list[Source]], _Theory], program_of: Callable[[_Theory], Program]
) -> tuple[_Theory, Ensemble]:
    """The theory that `build` makes of the file's sources, and the file's networks."""
    header, tensors = _read(path)
    try:
        version, digest = header.pop("version"), header.pop("sha256")
        if version != VERSION:
            raise RulelangError(
                f"{path} is a model of format {version}, but this rulelang reads format {VERSION}"
            )
        if digest != _digest(tensors, header):
            raise ValueError("its checksum is wrong")
        theory = build([Source(name, text) for name, text in header["sources"]])
        design = Design.from_plain(header["design"])
        network = Network(program_of(theory), design, header["vocabularies"])
        if network.circuit.fingerprint != header["circuit"]:
            raise RulelangError(
                f"{path} was made by a rulelang that compiled its theory differently: refine again"
            )
        count = len(tensors["rules"])
        shapes = {name: (count, *shape) for name, shape in network.shapes.items()}
        shapes["norms"] = network.norms.shape
        if not count or {name: tensor.shape for name, tensor in tensors.items()} != shapes:
            raise ValueError("its weights do not fit its theory")
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise ValueError("some of its weights are not numbers")
        network.norms[:] = tensors["norms"]
        members = [
            np.concatenate([tensors[name][k].ravel() for name in network.shapes], dtype=np.float32)
            for k in range(count)
        ]
        return theory, Ensemble(network, members, dict(header["training"]))
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise RulelangError(f"{path} is a damaged model file: {error}") from None


def _read(path: str) -> tuple[Any, dict[str, Floats]]:
    from safetensors import SafetensorError, safe_open

    with open(path, "rb"):  # For the system's own words about a file that cannot be opened.
        pass
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if f"{_KEY} segments" in metadata:
                raise RulelangError(f"{path} is a classifier: use it with `rulelang segments`")
            if _KEY not in metadata:
                raise RulelangError(f"{path} is a safetensors file, but not from `rulelang refine`")
            return json.loads(metadata[_KEY]), {n: file.get_tensor(n) for n in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError, ValueError) as error:
        raise RulelangError(f"{path} is cut off, or is not a model file ({error})") from None
