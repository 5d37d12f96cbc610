"""Editing a theory's text. Consts are set this way, so that they go wherever the text goes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import count

from rulelang.errors import RulelangError, did_you_mean
from rulelang.program import limits
from rulelang.source import Source, Span
from rulelang.syntax import ast
from rulelang.syntax.durations import seconds_in
from rulelang.syntax.files import Files, Loaded, load, replay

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


def in_one_file(sources: Sequence[Source]) -> str:
    """A theory's text, with that of each included file in the place of its `include`."""
    includes = replay(sources).includes

    def text_of(source: Source) -> str:
        own = {span: loads for span, loads in includes.items() if span.source is source}
        edits = [(span, text_of(each).strip() + "\n" if each else "") for span, each in own.items()]
        return edited([source], edits)[0].text

    return text_of(sources[0])


def text_at(path: str, sources: Sequence[Source]) -> str:
    """The main file's text if, at that path, it would include the same; else `in_one_file`."""
    if len(sources) > 1:
        reader = Files()
        there = load(reader.given(path, sources[0].text), reader.resolve)
        if there.errors or [s.text for s in there.sources] != [s.text for s in sources]:
            return in_one_file(sources)
    return sources[0].text


def roundest(low: Decimal, high: Decimal) -> Decimal:
    """The number from `low` to `high` that is shortest to write, and nearest to their middle."""
    middle = (Fraction(low) + Fraction(high)) / 2
    powers = count(limits.DIGITS, -1)
    middles = (Decimal(f"{round(middle / Fraction(10) ** power)}e{power}") for power in powers)
    return next(each for each in middles if low <= each <= high) + 0
