"""Editing a theory's text. Consts are set this way, so that they go wherever the text goes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal

from rulelang.errors import RulelangError, did_you_mean
from rulelang.source import Source, Span
from rulelang.syntax import ast
from rulelang.syntax.files import Loaded, replay

Consts = Mapping[str, str | int | float | Decimal]

_NUMBER = re.compile(r"([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")


def with_consts(loaded: Loaded, consts: Consts | None) -> Loaded:
    if not consts or loaded.errors:
        return loaded
    declared = {s.name.text: s for s in loaded.statements if isinstance(s, ast.Const)}
    edits = []
    for name, value in consts.items():
        if name not in declared:
            hint = did_you_mean(name, declared) or f"it has {', '.join(declared) or 'none'}"
            raise RulelangError(f"the theory has no const `{name}`: {hint}")
        if not _NUMBER.fullmatch(text := str(value).strip()):
            raise RulelangError(f"`{name}` must be set to a number, not `{text}`")
        statement = declared[name]
        after_name = statement.span._replace(start=statement.name.span.end)
        edits.append((after_name, f" = {Decimal(text):f}." + "\n" * after_name.text.count("\n")))
    return replay(edited(loaded.sources, edits))


def edited(sources: Iterable[Source], edits: Iterable[tuple[Span, str]]) -> list[Source]:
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
