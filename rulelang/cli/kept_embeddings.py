"""`rulelang cache`: the embeddings that have been kept."""

from __future__ import annotations

from collections.abc import Sequence

import click

from rulelang.cli.command import command
from rulelang.errors import counted


@command("rulelang cache", "rulelang cache --clear 35M")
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
            f"{'cleared ' * clear}{kept.model} ({kept.revision[:7]}): "
            f"{counted(kept.sequences, 'sequence')}, {kept.size / 1e6:,.1f} MB"
        )
    if not (clear and found):
        click.echo(f"{'' if found else 'no embeddings '}in {store.store_folder()}")
