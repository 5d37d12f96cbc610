"""What every subcommand is made from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import click

from rulelang.runtime.replacing import protecting

THEORIES = ("THEORY", "VOCABULARY", "OTHER")
FILES = (*THEORIES, "DATA", "FILE", "FOLDER", "MODEL", "CLASSIFIER")
"""What `--help` calls the values that may name a file."""
_OUTPUTS = ("output", "plot", "junit", "misfits", "state")


class Subcommand(click.Command):
    """While it runs, no output can replace a file that it was given to read."""

    def invoke(self, ctx: click.Context) -> Any:
        with protecting(self._inputs(ctx)):
            return super().invoke(ctx)

    def _inputs(self, ctx: click.Context) -> Iterator[str]:
        for param in self.params:
            is_file = isinstance(param.type, click.Path) or shown_as(param) in FILES
            if is_file and param.name not in _OUTPUTS and (given := ctx.params[param.name or ""]):
                yield from [given] if isinstance(given, str) else given


def shown_as(param: click.Parameter) -> str:
    """What `--help` calls the parameter's value, which tells its kind."""
    return (param.metavar or param.name or "").upper().strip("[].")


def command(
    *examples: str, cls: type[Subcommand] = Subcommand, name: str | None = None
) -> Callable[[Callable[..., Any]], Subcommand]:
    """Makes a function a subcommand. The examples end its help."""
    return click.command(name, cls, epilog=epilog(*examples))


def epilog(*examples: str) -> str:
    """The end of a command's help, which click prints as it stands."""
    title = "Examples:" if len(examples) > 1 else "Example:"
    return "\n  ".join([f"\b\n{title}", *examples])
