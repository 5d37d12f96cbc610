"""`rulelang new`: a first theory for a data file."""

from __future__ import annotations

import os
import shlex
from dataclasses import astuple

import click

from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options
from rulelang.cli.terminal import note
from rulelang.errors import RulelangError
from rulelang.runtime.replacing import replacing


@command(
    "rulelang new pump --from readings.csv",
    "rulelang new pump --from readings.csv --label state --group machine",
)
@click.argument("name")
@click.option(
    "--from", "paths", multiple=True, metavar="DATA", help="The data to look at. May be repeated."
)
@click.option("--force", is_flag=True, help="Replace NAME.rules if it is there.")
@data_options
def new(name: str, paths: tuple[str, ...], force: bool, reading: Reading) -> None:
    """Write NAME.rules, with the inputs and classes found in the data and a rule to start from."""
    from rulelang.api.scaffold import draft
    from rulelang.data.survey import survey

    options, path = dict(reading), f"{name.removesuffix('.rules')}.rules"
    sequences = options.pop("sequences")
    if not paths and not sequences:
        raise click.UsageError("give --from DATA, or --sequence")
    if os.path.lexists(path) and not force:
        raise RulelangError(f"{path} is there already: choose another name, or give --force")
    found = survey(*paths, *sequences, notes=note, **options)
    data = [
        *paths,
        *(
            x
            for text, is_raw in map(astuple, sequences)
            for x in ("--text" if is_raw else "--sequence", text)
        ),
    ]
    text, needed = draft(found, path, data, options)
    with replacing(path, "w") as file:
        file.write(text)
    if found.guessed_label:
        note(f"took `{found.guessed_label}` as the labels; --label names another, --label '' none")
    if found.group and options["group"] is None:
        note(f"took each `{found.group}` as a record; --group names another, --group '' none")
    if not found.is_whole:
        note(f"only the first {found.sample.positions:,} positions were looked at")
    click.echo(
        f"wrote {path}. Run it with\n  {shlex.join(['rulelang', 'eval', path, *data, *needed])}"
    )
