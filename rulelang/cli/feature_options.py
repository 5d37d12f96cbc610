"""The options that give a model its features."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import click

from rulelang.api.loading import FeatureSources
from rulelang.cli.options import Decorator
from rulelang.cli.terminal import ProgressBar
from rulelang.runtime.replacing import protect


@contextmanager
def _bar() -> Iterator[Callable[[int, int], None]]:
    # It is gone before any result is printed, so it may share a terminal with them.
    with ProgressBar.hidden(False):
        bar = ProgressBar("embedding", None)
    with bar:
        yield bar.update


def _options(**embed: Any) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @click.option(
            "--features",
            metavar="FILE",
            help="A vector per position, by record name: HDF5, NPZ or a folder of PSSMs.",
        )
        @click.option("--embed", **embed)
        @wraps(command)
        def gathered(*given: Any, features: str | None, embed: str | None, **named: Any) -> Any:
            sources = FeatureSources(features, embed, _bar)
            protect(sources.files)
            return command(*given, features=sources, **named)

        return gathered

    return decorate


feature_options = _options(metavar="FOLDER", help="A copy of the ESM-2 model that a model needs.")
"""For a command that uses a model. It gets them together, as its argument `features`."""
training_feature_options = _options(
    metavar="[NAME]",
    is_flag=False,
    flag_value="default",
    help="Also read ESM-2's embeddings: 8M, 35M, 150M (with no NAME), 650M, "
    "a Hugging Face name or a folder.",
)
