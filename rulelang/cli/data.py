"""`rulelang data`: the public sets."""

from __future__ import annotations

import click

from rulelang.cli.command import command
from rulelang.cli.terminal import note
from rulelang.data.public import SETS, fetch, local
from rulelang.errors import DataError, did_you_mean


@command("rulelang data", "rulelang data cb513")
@click.argument(
    "names",
    nargs=-1,
    metavar="[NAME]...",
    shell_complete=lambda _c, _p, start: [name for name in SETS if name.startswith(start)],
)
def data(names: tuple[str, ...]) -> None:
    """List the public data sets, or fetch some and show their credit, terms and files.

    A set's name works wherever a command takes DATA. Its files are looked for in the folder that
    RULELANG_DATA names, and are otherwise downloaded once, checked and cached.
    """
    for name in names:
        if name not in SETS:
            hint = did_you_mean(name, SETS) or "`rulelang data` lists them"
            raise DataError(f"there is no public set `{name}`; {hint}")
    if not names:
        _list()
    for name in names:
        paths = [path for path, _ in fetch(name, note)]
        click.echo(f"{name}: {SETS[name].about}")
        click.echo(f"  credit: {SETS[name].credit}\n  terms:  {SETS[name].terms}")
        for path in paths:
            click.echo(f"  file:   {path}")


def _list() -> None:
    width = max(map(len, SETS))
    click.echo(f"{'name':<{width}}  here  what")
    for name, each in SETS.items():
        here = "yes" if all(map(local, each.files)) else "no"
        click.echo(f"{name:<{width}}  {here:<4}  {each.about}")
