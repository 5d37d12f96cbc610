"""Rule files: finding them, reading them, and reading the files that their statements name.

All that is read is kept among a theory's sources, so it goes wherever the theory goes: into a
model's file, a pickle or a cluster's job. A statement reads a file by having an `ast.NamedFile`
in its field `file`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rulelang.errors import TheoryError, did_you_mean
from rulelang.program import limits
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast
from rulelang.syntax.mistakes import OPAQUE
from rulelang.syntax.parser import Parsed, parse
from rulelang.syntax.table_files import with_pairs

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the theories inside the package; a checkout has them beside it.
BUNDLED = (
    _PACKAGE / "theories" if (_PACKAGE / "theories").is_dir() else _PACKAGE.parent / "theories"
)

_TOKEN = re.compile(rf"{OPAQUE.pattern}|\w(?:[.-]?\w)*|\S", re.S)

Resolver = Callable[[ast.Include | ast.NamedFile], Source | None]
"""Gives the source that a statement names, or None for an `include` that is already loaded."""


@dataclass
class Loaded(Parsed):
    """A theory's statements, with those of each included file in the place of its `include`."""

    sources: list[Source] = field(default_factory=list)
    """The main file, the included ones, and last the `data_files`."""
    data_files: list[Source] = field(default_factory=list)
    """The files that statements read, such as a table's."""
    includes: dict[Span, Source | None] = field(default_factory=dict)
    """What each `include` loaded: nothing, if an earlier one had."""
    is_replayed: bool = False
    """Whether the text was accepted before. A stored model's theory must load as it did then."""
    tokens: int = 0
    """How many words, numbers and marks count toward the limit."""

    @property
    def rule_files(self) -> list[Source]:
        return self.sources[: len(self.sources) - len(self.data_files)]


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.rules"))


def source_of(name: str, text: str) -> Source:
    """The text as a source, whatever its line ends."""
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


class Files:
    """The files of one theory. Each is read once, however it is named."""

    def __init__(self) -> None:
        self._paths: dict[Source, Path] = {}
        self._seen: set[Path] = set()
        self._data: dict[str, Source] = {}

    def open(self, name: str) -> Source:
        """The file at a path, or else the bundled theory of that name."""
        is_file = os.path.exists(name) and not os.path.isdir(name)
        if not is_file and (path := _bundled(name)):
            return self._read(path.name, path)
        if os.path.exists(name):
            return self._read(name, Path(name))
        names = bundled_names()
        hint = did_you_mean(name, [*names, *map(str, Path(name).parent.glob("*.rules"))])
        hint = hint or f"the bundled theories are {', '.join(names)}"
        raise TheoryError(Diagnostic(f"there is no theory `{name}`", hint=hint))

    def has(self, name: str, text: str) -> bool:
        """Whether a file that some statement could read has this text."""
        return self._read(name, Path(name), limits.LIST_BYTES).text == text

    def given(self, name: str, text: str) -> Source:
        """A text that is taken to be the file at a path."""
        source = source_of(name, text)
        self._paths[source] = Path(name)
        self._seen.add(Path(name).resolve())
        return source

    def resolve(self, include: ast.Include | ast.NamedFile) -> Source | None:
        written, parent = include.path.text, self._paths[include.span.source]
        name, path = _names(include)[0], parent.parent / written
        if isinstance(include, ast.NamedFile):
            return self._data.get(name) or self._read_data(name, path, include)
        if not os.path.isfile(path):
            if not (bundled := _bundled(written)):
                hint = did_you_mean(written, (f"{name}.rules" for name in bundled_names()))
                hint = hint or "it is not beside this file, nor bundled"
                raise TheoryError(
                    Diagnostic(f"there is no file `{written}`", include.path.span, hint)
                )
            name, path = bundled.name, bundled
        return None if path.resolve() in self._seen else self._read(name, path)

    def _read_data(self, name: str, path: Path, file: ast.NamedFile) -> Source:
        if not os.path.isfile(path):
            hint = f"it was looked for beside this file, as {name}"
            raise TheoryError(Diagnostic(f"there is no file `{file.path.text}`", file.span, hint))
        try:
            most = limits.LIST_BYTES if file.is_list else limits.THEORY_BYTES
            return self._data.setdefault(name, self._read(name, path, most))
        except TheoryError as error:
            raise TheoryError(replace(error.diagnostics[0], span=file.span)) from None

    def _read(self, name: str, path: Path, most: int = limits.THEORY_BYTES) -> Source:
        try:
            with path.open("rb") as file:
                content = file.read(most + 1)
            if len(content) > most:
                kind = "rule file" if most == limits.THEORY_BYTES else "list"
                raise TheoryError(
                    Diagnostic(f"{name} is over the {most >> 20} MB limit for a {kind}")
                )
            source = source_of(name, content.decode())
        except OSError as error:
            raise TheoryError(Diagnostic(f"cannot read {name}: {error.strerror}")) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            message = f"{name}:{line} is not UTF-8 text"
            raise TheoryError(Diagnostic(message, hint="save the file as UTF-8")) from None
        self._paths[source] = path
        self._seen.add(path.resolve())
        return source


def replay(sources: Sequence[Source]) -> Loaded:
    """Load again, touching no file, from the sources that an earlier load found."""
    pending = list(reversed(sources))

    def resolve(include: ast.Include | ast.NamedFile) -> Source | None:
        if isinstance(include, ast.NamedFile):
            return next((s for s in reversed(sources) if s.name == _names(include)[0]), None)
        return pending.pop() if pending and pending[-1].name in _names(include) else None

    return load(pending.pop(), resolve, is_replayed=True)


def load(main: Source, resolve: Resolver, *, is_replayed: bool = False) -> Loaded:
    loaded = Loaded(is_replayed=is_replayed)

    def visit(source: Source, depth: int) -> None:
        _count_tokens(source, loaded)
        parsed = parse(source)
        loaded.sources.append(source)
        loaded.errors += parsed.errors
        loaded.skipped += parsed.skipped
        for statement in parsed.statements:
            try:
                if not isinstance(statement, ast.Include):
                    whole = _with_file(statement, resolve, loaded.data_files)
                    if isinstance(whole, ast.TableStatement) and whole.file and whole.file.source:
                        _count_tokens(whole.file.source, loaded)
                        whole = with_pairs(whole)
                    loaded.statements.append(whole)
                    continue
                if depth == limits.INCLUDE_DEPTH:
                    message = f"includes are nested more than {limits.INCLUDE_DEPTH} deep"
                    raise TheoryError(Diagnostic(message, statement.span))
                loaded.includes[statement.span] = included = resolve(statement)
                if included:
                    visit(included, depth + 1)
            except TheoryError as error:
                loaded.errors += error.diagnostics
                loaded.skipped.append(statement.span)

    visit(main, 0)
    loaded.sources += loaded.data_files
    return loaded


def _with_file(statement: Any, resolve: Resolver, read: list[Source]) -> Any:
    """The statement with the file that it reads, if any. That is added to those `read`."""
    if not (file := getattr(statement, "file", None)):
        return statement
    if not (source := resolve(file)):
        raise TheoryError(Diagnostic(f"there is no file `{file.path.text}`", file.span))
    read += [source] * (source not in read)
    return replace(statement, file=replace(file, source=source))


def _count_tokens(source: Source, loaded: Loaded) -> None:
    for found in () if loaded.is_replayed else _TOKEN.finditer(source.text):
        loaded.tokens += not found[0].startswith(("%", "/*"))
        if loaded.tokens > limits.TOKENS:
            message = f"here the theory passes {limits.TOKENS:,} words, numbers and marks"
            hint = "put long sets of words in a `list`, and make repeated rules a table or a window"
            raise TheoryError(Diagnostic(message, Span(source, *found.span()), hint))


def _bundled(name: str) -> Path | None:
    stem = name.removesuffix(".rules")
    return BUNDLED / f"{stem}.rules" if stem in bundled_names() else None


def _names(include: ast.Include | ast.NamedFile) -> tuple[str, str]:
    """What an included source is called if it is found beside its parent, and if it is bundled."""
    written, folder = include.path.text, os.path.dirname(include.span.source.name)
    return os.path.normpath(
        os.path.join(folder, written)
    ), f"{written.removesuffix('.rules')}.rules"
