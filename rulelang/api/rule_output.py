"""The file for rules that were made from a theory, which must not replace it by accident."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from typing import IO

from rulelang.engines.base_theory import BaseTheory
from rulelang.errors import RulelangError
from rulelang.runtime.replacing import replacing
from rulelang.syntax.files import source_of


def rules_file(path: str, origin: BaseTheory, overwrite: bool) -> AbstractContextManager[IO[bytes]]:
    """As `replacing`. Only with `overwrite` may `path` be a file of the theory `origin`."""
    if path.endswith(".safetensors"):
        raise RulelangError(f"this writes rules, not a model: call {path} NAME.rules")
    if not overwrite and os.path.isfile(path):
        with open(path, encoding="utf-8", errors="replace") as file:
            written = source_of(path, file.read()).text
        # A model keeps only its theory's file name and text, so either marks the source.
        name = os.path.basename(os.path.realpath(path))
        for source in origin.sources:
            if source.text == written or os.path.basename(os.path.realpath(source.name)) == name:
                hint = "write to another file, or add --overwrite"
                raise RulelangError(f"{path} is the theory that these rules come from: {hint}")
    return replacing(path, despite=[source.name for source in origin.sources])
