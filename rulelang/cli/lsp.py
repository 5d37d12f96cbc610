"""`rulelang lsp`: the language server."""

from __future__ import annotations

from pathlib import Path

import click

from rulelang.cli.command import command
from rulelang.errors import RulelangError


@command("rulelang lsp", "rulelang lsp --vscode")
@click.option("--stdio", is_flag=True, hidden=True, help="Some editors always pass this.")
@click.option("--vscode", is_flag=True, help="Print the folder of the VS Code extension, and stop.")
def lsp(stdio: bool, vscode: bool) -> None:
    """Serve an editor over standard input and output, by the Language Server Protocol.

    It gives errors as you type, definitions, references, hover, completion, renaming and
    formatting. docs/editors.md has the lines to set up VS Code and Neovim.
    """
    if vscode:
        click.echo(Path(__file__).parent.parent / "editor" / "vscode")
        return
    try:
        from rulelang.editor.server import serve
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("pygls", "lsprotocol"):
            raise
        raise RulelangError("the server needs pygls: pip install 'rulelang[lsp]'") from None
    click.get_current_context().exit(serve())
