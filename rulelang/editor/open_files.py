"""A file as an editor sees it: part of a theory, whose other files may be open and unsaved."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rulelang.analysis import Analysis
from rulelang.analysis.phrases import RECORD
from rulelang.analysis.scope import RESERVED
from rulelang.editor.names import Names, Thing
from rulelang.errors import RulelangError, TheoryError
from rulelang.program import limits
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import files
from rulelang.syntax.edits import edited

Buffers = Mapping[Path, str]
"""The text of each open file, by its resolved path."""

NAME = re.compile(r"[a-z]\w*(?:-\w+)*")


class MarkedSource(Source):
    """An open file that starts with a byte order mark, which the editor counts and `text` lacks."""


class _OpenFiles(files.Files):
    def __init__(self, buffers: Buffers) -> None:
        super().__init__()
        self._buffers = buffers

    def _read(self, name: str, path: Path, most: int = limits.THEORY_BYTES) -> Source:
        if (text := self._buffers.get(path.resolve())) is None:
            return super()._read(name, path, most)
        source = files.source_of(name, text)
        if text.startswith("\ufeff"):
            source = MarkedSource(name, source.text)
        self._paths[source] = path
        self._seen.add(path.resolve())
        return source

    def load(self, path: Path) -> tuple[files.Loaded, dict[Source, Path]]:
        loaded = files.load(self._read(str(path), path), self.resolve)
        return loaded, {source: found.resolve() for source, found in self._paths.items()}


class OpenTheory:
    """The theory whose main file is at a path."""

    def __init__(self, path: Path, buffers: Buffers) -> None:
        self.loaded, self.paths = _OpenFiles(buffers).load(path)

    def source(self, path: Path) -> Source | None:
        return next((source for source, found in self.paths.items() if found == path), None)

    @cached_property
    def names(self) -> Names:
        return Names(self.loaded.statements)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        return _diagnostics(self.loaded)


def _diagnostics(loaded: files.Loaded) -> list[Diagnostic]:
    try:
        return Analysis(loaded).warnings
    except TheoryError as error:
        return list(error.diagnostics)


def views(path: Path, buffers: Buffers) -> list[OpenTheory]:
    """The theories that a file is part of, the largest first.

    A file that others include need not be a theory by itself, so it is judged as a part of them.
    They are looked for among the open files, and beside those.
    """
    found, pending, seen = [], [path], {path}
    folders = {each.parent for each in (path, *buffers)}
    texts = dict(each for folder in folders for each in _texts(folder)) | dict(buffers)
    while pending:
        with suppress(TheoryError):
            view = OpenTheory(current := pending.pop(), buffers)
            if view.source(path):
                found.append(view)
                includes = re.compile(rf"include\s*[\"'][^\n]*{re.escape(current.stem)}")
                more = [p for p in sorted(texts) if p not in seen and includes.search(texts[p])]
                pending += more
                seen.update(more)
    return sorted(found, key=lambda view: -len(view.paths))


def _texts(folder: Path) -> Iterator[tuple[Path, str]]:
    for path in folder.glob("*.rules"):
        if path.is_file():
            with suppress(TheoryError):
                yield path.resolve(), files.Files().open(str(path)).text


def views_sharing(view: OpenTheory, thing: Thing, buffers: Buffers) -> list[OpenTheory]:
    """The theories in which a name means this thing: all that hold a file that declares it."""
    if thing.window:
        return [view]
    homes = {view.paths[each.span.source] for each in view.names.of(thing) if each.declares}
    return [view, *(each for home in sorted(homes) for each in views(home, buffers))]


def rename_places(
    path: Path, thing: Thing, new: str, buffers: Buffers, view: OpenTheory
) -> dict[tuple[Path, int], Span]:
    """The places to write the new name at, if that changes nothing else."""
    if not NAME.fullmatch(new) or new in RESERVED:
        raise RulelangError(f"`{new}` cannot be a name: it must be a lower-case word, not reserved")
    if view.names.kind(thing.name) == "phrase" and not thing.window and RECORD in (thing.name, new):
        raise RulelangError(f"`{RECORD}` is the phrase that covers the whole record, by that name")
    places: dict[tuple[Path, int], Span] = {}
    for each in views_sharing(view, thing, buffers):
        if each.loaded.skipped:
            raise RulelangError(f"mend the syntax at {each.loaded.skipped[0]} before renaming")
        spans = {mention.span for mention in each.names.of(thing)}
        for span in spans:
            home = each.paths[span.source]
            if home.parent == files.BUNDLED.resolve() != path.parent:
                raise RulelangError(f"`{thing.name}` belongs to the bundled {home.name}")
            places[home, span.start] = span
        after = files.replay(edited(each.loaded.sources, [(span, new) for span in spans]))
        if _shape(Names(after.statements)) != _shape(each.names) or after.skipped:
            raise RulelangError(f"`{new}` already means something in {each.loaded.sources[0].name}")
        if _errors(_diagnostics(after)) > _errors(each.diagnostics):
            raise RulelangError(f"`{thing.name}` cannot be renamed to `{new}` without an error")
    return places


def _shape(names: Names) -> list[int]:
    """Which mentions are of the same thing, whatever it is called."""
    numbers: dict[Thing, int] = {}
    return [numbers.setdefault(mention.thing, len(numbers)) for mention in names.mentions]


def _errors(diagnostics: list[Diagnostic]) -> int:
    return sum(each.severity == "error" for each in diagnostics)
