"""Editing a theory's text. Consts are set this way, so that they go wherever the text goes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import chain, count

from rulelang.errors import RulelangError, TheoryError, did_you_mean
from rulelang.program import limits
from rulelang.runtime.replacing import replacing
from rulelang.source import Source, Span
from rulelang.syntax import ast
from rulelang.syntax.durations import seconds_in
from rulelang.syntax.files import Files, Loaded, load, replay
from rulelang.syntax.printer import NOWHERE, quoted, statement_text

Consts = Mapping[str, str | int | float | Decimal]
Edit = tuple[Span, str]
"""Some text, and what is to stand in its place."""

_NUMBER = re.compile(r"([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")


def with_consts(loaded: Loaded, consts: Consts | None) -> Loaded:
    """The theory with the `const` statements of these names rewritten to these values."""
    if not consts or loaded.errors:
        return loaded
    declared = {s.name.text: s for s in loaded.statements if isinstance(s, ast.ConstStatement)}
    edits = []
    for name, value in consts.items():
        if name not in declared:
            hint = did_you_mean(name, declared) or f"it has {', '.join(declared) or 'none'}"
            raise RulelangError(f"the theory has no const `{name}`: {hint}")
        if _NUMBER.fullmatch(text := str(value).strip()):
            text = f"{Decimal(text):f}"
        elif seconds_in(text) is None:
            raise RulelangError(f"`{name}` must be set to a number, not `{text}`")
        statement = declared[name]
        after_name = statement.span._replace(start=statement.name.span.end)
        edits.append((after_name, f" = {text}." + "\n" * after_name.text.count("\n")))
    return replace(replay(edited(loaded.sources, edits)), is_replayed=loaded.is_replayed)


def edited(sources: Iterable[Source], edits: Iterable[Edit]) -> list[Source]:
    """The sources with each span, of which no two overlap, replaced by its new text."""
    ordered, result = sorted(edits, key=lambda edit: edit[0][1:]), []
    for source in sources:
        pieces, at = [], 0
        for span, text in ordered:
            if span.source is source:
                pieces += [source.text[at : span.start], text]
                at = span.end
        result.append(Source(source.name, "".join(pieces) + source.text[at:]))
    return result


def in_one_file(sources: Sequence[Source], place: Callable[[Source], str] | None = None) -> str:
    """A theory's text, with each included file and each table's file written out in its place.

    `place` gives the path by which to name any other file; by default, that from the main one.
    """
    loaded, folder = replay(sources), os.path.dirname(sources[0].name)
    of_files: list[Edit] = []
    for each in loaded.statements:
        if isinstance(each, ast.TableStatement) and each.file:
            keys = [replace(p.key, span=NOWHERE) for p in each.pairs]
            pairs = (ast.Pair(NOWHERE, k, p.value) for k, p in zip(keys, each.pairs, strict=True))
            written = replace(each, pairs=tuple(pairs), file=None, settings=())
            of_files.append((each.span, statement_text(written)))
        elif (file := getattr(each, "file", None)) and (
            place or file.span.source is not sources[0]
        ):
            path = place(file.source) if place else _path_from(folder, file.source.name)
            of_files.append((file.span, quoted(path)))

    def text_of(source: Source) -> str:
        own = {span: loads for span, loads in loaded.includes.items() if span.source is source}
        edits = [(span, text_of(each).strip() + "\n" if each else "") for span, each in own.items()]
        return edited([source], [*edits, *of_files])[0].text

    return text_of(sources[0])


def _path_from(folder: str, name: str) -> str:
    return name if os.path.isabs(name) else os.path.relpath(name, folder or os.curdir)


def text_at(path: str, sources: Sequence[Source]) -> str:
    """The main file's text if, at that path, it would read the same files; else `in_one_file`.

    A file that cannot stand in the text, and is no longer where it was read, is written beside it.
    """
    if len(sources) > 1:
        reader = Files()
        there = load(reader.given(path, sources[0].text), reader.resolve)
        if there.errors or [s.text for s in there.sources] != [s.text for s in sources]:
            return in_one_file(sources, partial(_kept_for, os.path.dirname(path)))
    return sources[0].text


def _kept_for(folder: str, source: Source) -> str:
    """The path from a folder to a file with this text. No other file is replaced to make one."""
    stem, ending = os.path.splitext(os.path.basename(source.name))
    copies = (os.path.join(folder, f"{stem}{f'-{k}' * (k > 1)}{ending}") for k in count(1))
    for name in chain([source.name], copies):
        if name is not source.name and not os.path.lexists(name):
            with replacing(name, "wb") as file:
                file.write(source.text.encode())
        with suppress(TheoryError):
            if os.path.isfile(name) and Files().has(name, source.text):
                break
    return _path_from(folder, name) if name is source.name else os.path.basename(name)


def roundest(low: Decimal, high: Decimal) -> Decimal:
    """The number from `low` to `high` that is shortest to write, and nearest to their middle."""
    middle = (Fraction(low) + Fraction(high)) / 2
    powers = count(limits.DIGITS, -1)
    middles = (Decimal(f"{round(middle / Fraction(10) ** power)}e{power}") for power in powers)
    return next(each for each in middles if low <= each <= high) + 0
