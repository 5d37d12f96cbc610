"""The options that give a model its features, and `rulelang cache`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from rulelang.api.theory import Theory
from rulelang.cli.terminal import ProgressBar, examples
from rulelang.errors import RulelangError
from rulelang.results.writers.registry import format_of
from rulelang.syntax import ast


@contextmanager
def _bar() -> Iterator[Callable[[int, int], None]]:
    # It is gone before any result is printed, so it may share a terminal with them.
    with ProgressBar.hidden(False):
        bar = ProgressBar("embedding", None)
    with bar:
        yield bar.update


class Features(NamedTuple):
    path: str | None
    embed: str | None

    @property
    def files(self) -> list[str]:
        """Those that are read, and that no output may replace."""
        found = []
        if self.path:  # A profile in a folder may have any suffix, but none of our own tables'.
            inside = Path(self.path).glob("*")
            found = [Path(self.path), *(f for f in inside if format_of(f.name) in (None, "text"))]
        if self.embed:
            from rulelang.learning.features.checkpoint import FILES

            found += [file for pattern in FILES for file in Path(self.embed).glob(pattern)]
        return list(map(str, found))

    def for_training(self) -> Any:
        """The value of `refine`'s option `features`."""
        from rulelang.learning.features import Supply

        supply = Supply.of(self.path, self.embed)
        return supply and replace(supply, watch=_bar)

    def onto(self, *predictors: Any) -> list[Any]:
        """Each model takes what it was trained with. It is an error if none takes an option."""
        result, unused = [], {"--features": self.path, "--embed": self.embed}
        for each in predictors:
            if (supply := getattr(each, "supply", None)) is not None:
                path, embed = self.path if supply.width else None, supply.embedder and self.embed
                each = each.with_features(path, embed=embed, watch=_bar)
                each.supply.require(each.name)
                unused["--features"] = None if path else unused["--features"]
                unused["--embed"] = None if embed else unused["--embed"]
            result.append(each)
        for option in filter(unused.get, unused):
            names = " and ".join(each.name for each in predictors)
            raise RulelangError(f"{option} is for a model that was refined with it, unlike {names}")
        return result


def following(then: str | None, consts: dict[str, str]) -> tuple[Theory | None, dict[str, str]]:
    """The theory of `--then` with its own consts set, and the consts that are left."""
    if then is None:
        return None, consts
    theory = Theory.from_file(then)
    declared = {
        each.name.text for each in theory.statements if isinstance(each, ast.ConstStatement)
    }
    own = {name: value for name, value in consts.items() if name in declared}
    left = {name: value for name, value in consts.items() if name not in declared}
    return Theory.from_file(then, consts=own) if own else theory, left


def _options(**embed: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @click.option(
            "--features",
            metavar="FILE",
            help="A vector per position, by record name: HDF5, NPZ or a folder of PSSMs.",
        )
        @click.option("--embed", **embed)
        @wraps(command)
        def gathered(*given: Any, features: str | None, embed: str | None, **named: Any) -> Any:
            return command(*given, features=Features(features, embed), **named)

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
then_option = click.option(
    "--then",
    metavar="THEORY",
    help="Label by this theory, which reads the model's probabilities as inputs `p-CLASS`.",
)


@click.command(epilog=examples("rulelang cache", "rulelang cache --clear 35M"))
@click.argument("names", nargs=-1, metavar="[MODEL]...")
@click.option("--clear", is_flag=True, help="Delete the embeddings of these models, or of all.")
def cache(names: Sequence[str], clear: bool) -> None:
    """Show or clear the embeddings that --embed has kept.

    They are in the folder that RULELANG_CACHE names, or else in your user's cache. The models' own
    files are in Hugging Face's cache, which `hf cache` manages.
    """
    from rulelang.learning.features import store

    found = store.contents(names)
    for kept in found:
        if clear:
            store.clear(kept)
        click.echo(
            f"{'cleared ' * clear}{kept.model} ({kept.revision[:7]}): {kept.sequences:,} "
            f"sequence{'s' * (kept.sequences != 1)}, {kept.size / 1e6:,.1f} MB"
        )
    if not (clear and found):
        click.echo(f"{'' if found else 'no embeddings '}in {store.store_folder()}")
