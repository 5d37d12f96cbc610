"""Text to statements. A statement with a syntax error is skipped, and the rest are still read."""

from __future__ import annotations

import re
import sys
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import lark
from lark import Lark

from rulelang.errors import TheoryError
from rulelang.runtime.cache import code_key, keep_code, recall_code
from rulelang.runtime.collector import paused
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast, mistakes
from rulelang.syntax.build import Builder
from rulelang.syntax.token_feeder import TokenFeeder, UnexpectedText

_MOST_ERRORS = 100
# Spans come from the tokens, since `propagate_positions` makes parsing half as slow again.
_OPTIONS: dict[str, Any] = {"parser": "lalr", "lexer": "basic", "keep_all_tokens": True}


@dataclass
class Parsed:
    """The statements of a text, each spanning its full stop; and the text that was `skipped`."""

    statements: list[ast.Statement] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    skipped: list[Span] = field(default_factory=list)


@cache
def _feeder() -> TokenFeeder:
    return TokenFeeder(_lark())


def _lark() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    # Building the parser's tables takes longer than a small run, so they are kept, as a pickle.
    key = code_key(lark.__version__, sys.version_info[:2], _OPTIONS, grammar)
    if kept := recall_code(key):
        return Lark.load(BytesIO(kept))
    parser = Lark(grammar, **_OPTIONS)
    parser.save(tables := BytesIO())
    keep_code(key, tables.getvalue())
    return parser


@paused()
def parse(source: Source) -> Parsed:
    parsed, start, stops = Parsed(), 0, list[int]()
    while len(parsed.errors) < _MOST_ERRORS:
        failure = _parse_part(source, start, len(source.text), parsed)
        if failure is None:
            return parsed
        position, expected = failure
        stops = stops or _stops(source.text)
        after = min(bisect_right(stops, position), len(stops) - 1)
        broken = Span(source, max(start, stops[after - 1]), stops[after])
        if _parse_part(source, start, broken.start, parsed):
            parsed.skipped.append(Span(source, start, broken.start))
        parsed.errors.append(mistakes.explain(broken, position, expected))
        parsed.skipped.append(broken)
        start = broken.end
    parsed.skipped.append(Span(source, start, len(source.text)))
    return parsed


def _stops(text: str) -> list[int]:
    """The start of the text, the end of each full stop, and the end of the text."""
    found = re.finditer(rf"{mistakes.OPAQUE.pattern}|(?<!\.)\.(?![.0-9])", text, re.S)
    return [0, *(stop.end() for stop in found if stop[0] == "."), len(text)]


def _parse_part(
    source: Source, start: int, end: int, parsed: Parsed
) -> tuple[int, set[str]] | None:
    """Add the statements between two places, or else say where and what the parser expected."""
    try:
        tree = _feeder().parse(source.text[start:end])
    except UnexpectedText as error:
        return start + error.position, error.expected
    builder = Builder(source, start)
    for child in tree.children:
        (inner, stop), span = child.children, builder.span(child)
        try:
            statement = replace(builder.build(inner), span=span)
        except TheoryError as error:
            parsed.errors += error.diagnostics
            parsed.skipped.append(span)
            continue
        if not stop and (mistake := _missing_stop(statement, child, start)):
            parsed.errors.append(mistake)
            parsed.skipped.append(span)
        else:
            parsed.statements.append(statement)
    return None


def _missing_stop(statement: ast.Statement, tree: Any, start: int) -> Diagnostic | None:
    """None for the two things that the Chou-Fasman paper prints with no full stop."""
    span = statement.span
    drawn = isinstance(statement, ast.Rule) and any(
        start + bottom.end_pos == span.end
        for bottom in tree.scan_values(lambda token: token and token.type == "DRAWN_BOTTOM")
    )
    if drawn or isinstance(statement, ast.Entry):
        return None
    return mistakes.missing_stop(span)
