"""Finding an ESM-2 model's files, in a folder or on the Hugging Face Hub.

Only three kinds of file are ever fetched or read: `config.json`, `vocab.txt` and safetensors. None
of them can hold code.
"""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from rulelang.errors import RulelangError

SIZES = {
    "8M": "facebook/esm2_t6_8M_UR50D",
    "35M": "facebook/esm2_t12_35M_UR50D",
    "150M": "facebook/esm2_t30_150M_UR50D",
    "650M": "facebook/esm2_t33_650M_UR50D",
}
_USUAL_THETA = 10_000.0
DEFAULT = "150M"
MISSING = "embeddings need the extra `embed`: pip install 'rulelang[embed]'"
FILES = ["config.json", "vocab.txt", "model.safetensors", "model-*-of-*.safetensors"]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """Its name on the Hub, or its folder's whole path."""
    revision: str | None
    """Its commit on the Hub."""
    digest: str
    """Of its files' contents: the same for a download and for a copy of it."""
    weights: tuple[Path, ...]
    tokens: dict[str, int]
    width: int
    heads: int
    layers: int
    context: int
    """The most residues that it reads at once."""
    epsilon: float
    rope_theta: float
    """The base of the rotary embedding's rates, for a model that does not store the rates."""


def full_name(name: str) -> str:
    return SIZES.get(DEFAULT if name == "default" else name.upper(), name)


def find(name: str, revision: str | None = None) -> Checkpoint:
    """`name` is a size such as `35M`, a folder, or a name on the Hub."""
    name = full_name(name)
    if revision is None and os.path.isdir(name):
        return _read(os.path.abspath(name), None, Path(name))
    if name.count("/") != 1 or name.startswith(("/", ".", "~")):
        raise RulelangError(
            f"there is no folder {name}: give an ESM-2 model as a folder, a size "
            f"({', '.join(SIZES)}) or a Hugging Face name such as {SIZES[DEFAULT]}"
        )
    folder = _download(name, revision)
    return _read(name, folder.name, folder)


def _download(name: str, revision: str | None) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise RulelangError(MISSING) from None
    from huggingface_hub.utils.tqdm import tqdm

    class OnTerminals(tqdm):  # type: ignore[misc]
        def __init__(self, *given: object, **named: object) -> None:
            super().__init__(*given, **named | {"disable": None, "delay": 1, "leave": False})

    try:
        found = snapshot_download(
            name, revision=revision, allow_patterns=FILES, tqdm_class=OnTerminals
        )
    except Exception as error:  # The client passes on the errors of several libraries.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise RulelangError(
            f"the model {name} could not be downloaded: {cause}\n"
            "If you have its files, name their folder: --embed FOLDER"
        ) from None
    return Path(found)


def _read(name: str, revision: str | None, folder: Path) -> Checkpoint:
    weights = tuple(sorted(file for pattern in FILES[2:] for file in folder.glob(pattern)))
    for file in FILES[:2]:
        if not (folder / file).is_file():
            raise RulelangError(f"{name} is not an ESM-2 model: it has no {file}")
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if (
            config["model_type"] != "esm"
            or config["position_embedding_type"] != "rotary"
            or config.get("emb_layer_norm_before")
            or not config["token_dropout"]
        ):
            raise ValueError("its config.json describes another architecture")
        keys = "hidden_size", "num_attention_heads", "num_hidden_layers", "max_position_embeddings"
        width, heads, layers, places = (int(config[key]) for key in keys)
        if min(width, heads, layers, places - 8) < 1:
            raise ValueError("its config.json has impossible sizes")
        epsilon = float(config["layer_norm_eps"])
        if not (theta := float(config.get("rope_theta", _USUAL_THETA))) > 0:
            raise ValueError("its config.json has an impossible rope_theta")
        words = (folder / "vocab.txt").read_text("utf-8").split()
    except (KeyError, TypeError, ValueError) as error:
        cause = f"its config.json has no {error}" if isinstance(error, KeyError) else error
        raise RulelangError(f"{name} is not an ESM-2 model: {cause}") from None
    if not weights:
        raise RulelangError(
            f"{name} has no model.safetensors. Other kinds of weights are not loaded, "
            "since they can run code"
        )
    digest = hashlib.sha256(repr((words, width, heads, layers, places, epsilon)).encode())
    if theta != _USUAL_THETA:  # Stored models hold digests that leave the usual one out.
        digest.update(repr(theta).encode())
    for path in weights:
        with path.open("rb") as opened:
            digest.update(hashlib.file_digest(opened, "sha256").digest())
    tokens = {word: k for k, word in enumerate(words)}
    # The count of places has two for padding, and two tokens mark the ends.
    sizes = width, heads, layers, places - 4, epsilon, theta
    return Checkpoint(name, revision, digest.hexdigest(), weights, tokens, *sizes)
