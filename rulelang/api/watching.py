"""Running a job again whenever a file is saved."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from rulelang.engines.predictor import Predictor
from rulelang.errors import RulelangError, TheoryError
from rulelang.results.scoring import Score
from rulelang.source import Span

_PAUSE = 0.05
_Stamp = tuple[int, ...] | None


def watched(
    load: Callable[[], Sequence[Predictor]],
    run: Callable[[Sequence[Predictor]], Score | None],
    paths: Sequence[str],
) -> Iterator[Score | RulelangError | list[str] | None]:
    """For ever, in turn: a run's score or error, and then the files that changed after it.

    An error of the first run is raised, unless saving the theory (the first path) could mend it.
    """
    # Stamps are taken before files are read, so that a save during a run is not missed.
    stamps, first = _stamps(paths), True
    while True:
        try:
            loaded = load()
            sources = (source for each in loaded for source in getattr(each, "sources", ()))
            stamps = _stamps(source.name for source in sources) | stamps
            yield run(loaded)
        except RulelangError as error:
            if first and not (isinstance(error, TheoryError) and stamps[paths[0]]):
                raise
            spans = [each.span for each in getattr(error, "diagnostics", ()) if each.span]
            stamps = _stamps(path for span in spans for path in _files_of(span)) | stamps
            yield error
        before, stamps, first = stamps, _next_change(stamps), False
        yield [path for path in stamps if stamps[path] != before[path]]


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
