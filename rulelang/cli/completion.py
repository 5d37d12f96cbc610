"""`rulelang completion`: Tab for commands, options, files, theories and their predicates."""

from __future__ import annotations

import glob
from collections.abc import Iterable

import click
from click.shell_completion import CompletionItem, get_completion_class

from rulelang.cli.command import FILES, THEORIES, command, shown_as
from rulelang.errors import RulelangError
from rulelang.results.path_names import figures, showable

_NAMES = ("why", "show", "where")


@command('eval "$(rulelang completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that gives a shell Tab completion."""
    kind = get_completion_class(shell)
    assert kind
    script = kind(ctx.find_root().command, {}, "rulelang", "_RULELANG_COMPLETE").source()
    # click's script for fish would cut a word such as `near,far` at its comma.
    click.echo(script.replace('string split ","', 'string split --max 1 ","'))


def add_completions(subcommand: click.Command) -> None:
    """Give completions to the parameters that take free text, for which click offers none."""
    for param in subcommand.params:
        takes_a_path = isinstance(param, click.Argument) or shown_as(param) in FILES
        if param.type is click.STRING and (takes_a_path or param.name in _NAMES):
            param.type = _Completed()


class _Completed(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        if param.name in _NAMES:
            before, comma, _ = incomplete.rpartition(",")
            return _starting(
                (before + comma + name for name in _names(ctx, param.name)), incomplete
            )
        from rulelang.syntax.files import bundled_names

        # A shell offers either its own file names or a list of words, never both.
        is_file = glob.glob(glob.escape(incomplete) + "*") or not incomplete
        bundled = bundled_names() if shown_as(param) in THEORIES and not is_file else []
        return _starting(bundled, incomplete) or [CompletionItem(incomplete, type="file")]


def _starting(words: Iterable[str], start: str) -> list[CompletionItem]:
    return [CompletionItem(word) for word in words if word.startswith(start)]


def _names(ctx: click.Context, option: str) -> list[str]:
    from rulelang.api.theory import load

    # click reads no argument while an option waits for its value, and leaves them in `args`.
    try:
        program = load(ctx.params.get("theory") or next(iter(ctx.args), "")).program
    except (RulelangError, OSError):
        return []
    if option == "show":
        return showable(program)
    names = [*showable(program), *(each.name for each in program.classes)]
    return [name for name in dict.fromkeys(names) if name not in figures(program)]
