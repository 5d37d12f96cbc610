"""`rulelang fmt`: one layout for rule files."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from pathlib import Path

import click

from rulelang.cli import BAD_INPUT, FAILED
from rulelang.cli.command import command
from rulelang.cli.terminal import describe, report
from rulelang.errors import RulelangError
from rulelang.runtime.replacing import replacing
from rulelang.source import Source
from rulelang.syntax.files import Files, source_of
from rulelang.syntax.formatter import formatted


@command("rulelang fmt my.rules", "rulelang fmt --check --diff theories/")
@click.argument(
    "paths",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, allow_dash=True),
)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if a file would change.")
@click.option("--diff", is_flag=True, help="Write nothing; print what would change.")
@click.option("--sums", is_flag=True, help="Turn drawn summation signs into sum(...).")
@click.pass_context
def fmt(ctx: click.Context, paths: Sequence[str], check: bool, diff: bool, sums: bool) -> None:
    """Lay rule files out in place, keeping their meaning and their comments.

    A folder stands for the .rules files under it, and `-` filters standard input.
    """
    changed = broken = False
    for path in _files(paths):
        try:
            source = _read(path)
            text = formatted(source, sums=sums)
            _deliver(path, source, text, check, diff, paths)
            changed |= text != source.text
        except RulelangError as error:
            report(describe(error))
            broken = True
    ctx.exit(BAD_INPUT if broken else FAILED if check and changed else 0)


def _files(paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        is_folder = path != "-" and Path(path).is_dir()
        yield from map(str, sorted(Path(path).rglob("*.rules"))) if is_folder else [path]


def _read(path: str) -> Source:
    if path != "-":
        return Files().open(path)
    try:
        return source_of("<stdin>", sys.stdin.buffer.read().decode())
    except UnicodeDecodeError:
        raise RulelangError("standard input is not UTF-8 text") from None


def _deliver(
    path: str, source: Source, text: str, check: bool, diff: bool, given: Sequence[str]
) -> None:
    if diff:
        old, new = source.text.splitlines(), text.splitlines()
        for line in unified_diff(old, new, source.name, source.name, lineterm=""):
            click.echo(line)
    elif check:
        if text != source.text:
            click.echo(f"{source.name}: would change")
    elif path == "-":
        click.echo(text.encode(), nl=False)
    elif text != source.text:
        # A file keeps its own line ends, so that a checkout on Windows shows only real changes.
        ending = "\r\n" if b"\r\n" in Path(path).read_bytes() else "\n"
        with replacing(path, despite=given) as file:
            file.write(text.replace("\n", ending).encode())
        click.echo(f"{path}: formatted")
