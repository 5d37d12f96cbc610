"""Options that several commands share."""

from __future__ import annotations

import click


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
threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most threads for the engine.  [default: one per core]",
)


class TakesManyAfterOn(click.Command):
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
