"""The `rulelang` command. Each subcommand is imported only when it is called for."""

from __future__ import annotations

import _thread
import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from rulelang.cli import terminal
from rulelang.cli.command import Subcommand, epilog
from rulelang.cli.terminal import describe
from rulelang.errors import RulelangError, did_you_mean
from rulelang.runtime.collector import paused

COMMANDS = (
    *("new", "eval", "score", "explain", "view", "report", "check", "fmt", "test", "prove"),
    *("refine", "extract", "export", "crossval", "lsp", "segments", "data", "cache", "completion"),
)
"""In the order of `--help`."""
_MODULES = {name: f"rulelang.cli.{name}" for name in COMMANDS}
_MODULES["cache"] = "rulelang.cli.kept_embeddings"

FAILED = 1
"""The exit code of a failed test or a refuted property."""
BAD_INPUT = 2
"""The exit code of bad usage, a bad theory or bad data."""
UNKNOWN = 3
"""The exit code of a property that was neither proved nor refuted."""
INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        defined = vars(import_module(_MODULES[cmd_name])).values()
        (command,) = (c for c in defined if isinstance(c, Subcommand) and c.name == cmd_name)
        if ctx.resilient_parsing:
            import_module("rulelang.cli.completion").add_completions(command)
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"there is no command `{args[0]}`. {did_you_mean(args[0], COMMANDS)}".strip())
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, TextIOWrapper):
            # Users' text may hold any character, and a pipe on Windows takes only a code page's.
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        if threading.current_thread() is threading.main_thread():
            # Unwinding on SIGTERM removes the half-written draft of an `-o` file.
            usual = signal.signal(signal.SIGTERM, _terminate)
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, usual))
            ctx.with_resource(_redelivering_signals())
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _drop_output()
            ctx.exit(_PIPE_CLOSED)
        except KeyboardInterrupt:
            terminal.report("error: interrupted")
            ctx.exit(INTERRUPTED)
        except _Terminated:
            ctx.exit(128 + signal.SIGTERM)
        except (RulelangError, OSError, MemoryError) as error:
            terminal.report(describe(error))
            _drop_output()
            ctx.exit(BAD_INPUT)


class _Terminated(BaseException):
    """SIGTERM. Hypothesis would take a `SystemExit` for a failing example, and try to shrink it."""


def _terminate(_number: int, _frame: object) -> None:
    raise _Terminated


@contextmanager
def _redelivering_signals() -> Iterator[None]:
    """Python drops what is raised in a `__del__`. If that is Ctrl-C or SIGTERM, it comes again."""

    def hook(dropped: sys.UnraisableHookArgs) -> None:
        if issubclass(dropped.exc_type, KeyboardInterrupt | _Terminated):
            number = signal.SIGTERM if dropped.exc_type is _Terminated else signal.SIGINT
            threading.Timer(0.02, _thread.interrupt_main, [number]).start()
        else:
            usual(dropped)

    usual, sys.unraisablehook = sys.unraisablehook, hook
    try:
        yield
    finally:
        sys.unraisablehook = usual


def _drop_output() -> None:
    """Let go of output that cannot be written, or Python complains of it on leaving."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=epilog(
        "rulelang eval chou_fasman --sequence AAAAGS",
        "rulelang score my.rules chou_fasman --on labelled.csv",
    ),
)
@click.version_option(package_name="rulelang", prog_name="rulelang", message="%(prog)s %(version)s")
def main() -> None:
    """A rule engine for sequences: write what you know, run it exactly, refine it on data."""


def run() -> None:
    """The command as a whole process, which need not search what it imports for garbage."""
    if sys.argv[1:2] in (["eval"], ["score"]):
        # These never use BLAS's threads, which would spin for 0.1 s each when numpy is imported.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with paused():
        for name in _MODULES.keys() & sys.argv[1:2]:
            import_module(_MODULES[name])
        gc.freeze()
    atexit.register(gc.freeze)
    main(prog_name="rulelang")
