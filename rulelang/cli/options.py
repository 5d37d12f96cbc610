"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from rulelang.cli.command import Subcommand

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator."""
    return lambda command: reduce(lambda made, option: option(made), reversed(options), command)


def _constants(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    constants = {}
    for setting in given:
        name, _, value = (part.strip() for part in setting.partition("="))
        if not name or not value:
            raise click.BadParameter(f"write NAME=NUMBER, as in cutoff=1.7, not `{setting}`")
        constants[name] = value
    return constants


def split_names(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> tuple[str, ...]:
    """The callback of an option that takes names, with commas between them or repeated."""
    names = (name.strip() for group in given for name in group.split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def names_option(*flags: str, metavar: str = "P,Q", help: str) -> Decorator:
    return click.option(*flags, multiple=True, metavar=metavar, callback=split_names, help=help)


def threads_option(use: str = "The most threads for the engine") -> Decorator:
    help = f"{use}.  [default: one per core]"
    return click.option("--threads", type=click.IntRange(min=1), metavar="N", help=help)


def reading_arguments() -> list[str]:
    """Those of this command with which another reads the same theory and data in the same way."""
    ctx, found = click.get_current_context(), list[str]()
    for param in ctx.command.params:
        name, given = param.name or "", ctx.params[param.name or ""]
        if isinstance(given, dict):
            given = [f"{key}={value}" for key, value in given.items()]
        values: Any = [given] if isinstance(given, str | bool) else given
        if isinstance(param, click.Argument):
            found += (
                f"./{each}" if each.startswith("-") and each != "-" else each for each in values
            )
        elif given and (name.startswith("reading_") or name in ("consts", "features", "embed")):
            for each in values:
                found += param.opts[:1] if each is True else [param.opts[0], each]
    return found


set_option = click.option(
    "--set",
    "consts",
    multiple=True,
    metavar="CONST=NUMBER",
    callback=_constants,
    help="Give a `const` another value. May be repeated.",
)
engine_option = click.option(
    "--engine",
    type=click.Choice(["auto", "reference", "native"]),
    default="auto",
    help="The engines give the same answers; `auto` picks by the size of the input.",
)
seed_option = click.option(
    "--seed", type=int, default=0, help="The same seed gives the same result."
)
then_option = click.option(
    "--then",
    metavar="THEORY",
    help="Label by this theory, which reads the model's probabilities as inputs `p-CLASS`.",
)


class TakesManyAfterOn(Subcommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """In `--on a.csv b.csv`, as `*.csv` gives it, both are data, if a theory came first."""
        spread: list[str] = []
        after_theory = False
        for arg in args:
            plain = arg == "-" or not (
                arg.startswith("-") or arg.endswith((".rules", ".safetensors"))
            )
            if plain and spread[-2:-1] == ["--on"]:
                after_theory = after_theory or self._has_theory(ctx, spread)
                spread += ["--on"] * after_theory
            spread.append(arg)
        return super().parse_args(ctx, spread)

    def _has_theory(self, ctx: click.Context, args: list[str]) -> bool:
        theories = self.make_parser(ctx).parse_args(list(args))[0].get("theories")
        return isinstance(theories, tuple) and bool(theories)
