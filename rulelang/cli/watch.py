"""`eval --watch`: run again whenever a file is saved."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import click

from rulelang.cli.sharing import rule_files
from rulelang.cli.terminal import describe, note, report
from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError, TheoryError
from rulelang.results.scoring import Score
from rulelang.results.scoring.tables import movement
from rulelang.source import Span

_PAUSE = 0.05
_Stamp = tuple[int, ...] | None


def keep_watching(
    load: Callable[[], Sequence[Predictor]],
    run: Callable[[Sequence[Predictor]], Score | None],
    paths: Sequence[str],
) -> None:
    """Until Ctrl-C. A faulty save is reported, and the last good score stays the one to beat."""
    last: Score | None = None
    # Stamps are taken before files are read, so that a save during a run is not missed.
    stamps, first = _stamps(paths), True
    with suppress(KeyboardInterrupt):
        while True:
            try:
                loaded = load()
                stamps = _stamps(rule_files(loaded)) | stamps
                if score := run(loaded):
                    click.echo(movement(last, score) if last else score)
                    last = score
            except TheoryError as error:
                spans = [each.span for each in error.diagnostics if each.span]
                stamps = _stamps(path for span in spans for path in _files_of(span)) | stamps
                if first and stamps[paths[0]] is None:
                    raise
                report(describe(error))
            except RulelangError as error:
                if first:
                    raise
                report(describe(error))
            if first:
                note("watching for changes; Ctrl-C stops")
            before, stamps, first = stamps, _next_change(stamps), False
            changed = ", ".join(path for path in stamps if stamps[path] != before[path])
            click.echo(f"\n[{time.strftime('%H:%M:%S')}] {changed}")


def _files_of(error: Span) -> list[str]:
    """The file that it is in and, if it marks a string, the included one that may be lacking."""
    name = error.source.name
    if not error.text.startswith(('"', "'")) or "\0" in error.text:
        return [name]
    return [name, os.path.join(os.path.dirname(name), error.text[1:-1])]


def _next_change(stamps: dict[str, _Stamp]) -> dict[str, _Stamp]:
    """Waits for a change, and then for the files to be still: an editor saves in several steps."""
    seen = stamps
    while True:
        time.sleep(_PAUSE)
        before, seen = seen, _stamps(stamps)
        if seen == before != stamps:
            return seen


def _stamps(paths: Iterable[str]) -> dict[str, _Stamp]:
    return {path: _stamp(path) for path in paths}


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
