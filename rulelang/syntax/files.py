"""Rule files: finding them, reading them, and following their `include` statements."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rulelang.errors import TheoryError, did_you_mean
from rulelang.program import limits
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast
from rulelang.syntax.parser import Parsed, parse

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the theories inside the package; a checkout has them beside it.
BUNDLED = (
    _PACKAGE / "theories" if (_PACKAGE / "theories").is_dir() else _PACKAGE.parent / "theories"
)

Resolver = Callable[[ast.Include], Source | None]
"""Gives the source that an `include` names, or None if that source is already loaded."""


@dataclass
class Loaded(Parsed):
    """A theory's statements, with those of each included file in the place of its `include`."""

    sources: list[Source] = field(default_factory=list)
    includes: dict[Span, Source | None] = field(default_factory=dict)
    """What each `include` loaded: nothing, if an earlier one had."""
    is_replayed: bool = False
    """Whether the text was accepted before. A stored model's theory must load as it did then."""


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

    def given(self, name: str, text: str) -> Source:
        """A text that is taken to be the file at a path."""
        source = source_of(name, text)
        self._paths[source] = Path(name)
        self._seen.add(Path(name).resolve())
        return source

    def resolve(self, include: ast.Include) -> Source | None:
        written, parent = include.path.text, self._paths[include.span.source]
        name, path = _names(include)[0], parent.parent / written
        if not os.path.isfile(path):
            if not (bundled := _bundled(written)):
                hint = did_you_mean(written, (f"{name}.rules" for name in bundled_names()))
                hint = hint or "it is not beside this file, nor bundled"
                raise TheoryError(
                    Diagnostic(f"there is no file `{written}`", include.path.span, hint)
                )
            name, path = bundled.name, bundled
        return None if path.resolve() in self._seen else self._read(name, path)

    def _read(self, name: str, path: Path) -> Source:
        try:
            with path.open("rb") as file:
                content = file.read(limits.THEORY_BYTES + 1)
            if len(content) > limits.THEORY_BYTES:
                size = limits.THEORY_BYTES >> 20
                raise TheoryError(Diagnostic(f"{name} is over the {size} MB limit for a rule file"))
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

    def resolve(include: ast.Include) -> Source | None:
        return pending.pop() if pending and pending[-1].name in _names(include) else None

    return replace(load(pending.pop(), resolve), is_replayed=True)


def load(main: Source, resolve: Resolver) -> Loaded:
    loaded = Loaded()

    def visit(source: Source, depth: int) -> None:
        parsed = parse(source)
        loaded.sources.append(source)
        loaded.errors += parsed.errors
        loaded.skipped += parsed.skipped
        for statement in parsed.statements:
            if not isinstance(statement, ast.Include):
                loaded.statements.append(statement)
                continue
            try:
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
    return loaded


def _bundled(name: str) -> Path | None:
    stem = name.removesuffix(".rules")
    return BUNDLED / f"{stem}.rules" if stem in bundled_names() else None


def _names(include: ast.Include) -> tuple[str, str]:
    """What an included source is called if it is found beside its parent, and if it is bundled."""
    written, folder = include.path.text, os.path.dirname(include.span.source.name)
    return os.path.normpath(
        os.path.join(folder, written)
    ), f"{written.removesuffix('.rules')}.rules"
