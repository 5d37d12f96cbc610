"""Feeds Lark's parser the tokens of a text, trying only those that may come next.

That keeps keywords free as names. Lark's own contextual lexer does the same, but compiles one large
pattern for each of the parser's states, which takes longer than labelling a small file.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

Matcher = Callable[[str, int], re.Match[str] | None]


class UnexpectedText(Exception):
    """At this `position` of the text, one of the `expected` terminals had to come."""

    def __init__(self, position: int, expected: Collection[str]) -> None:
        self.position, self.expected = position, set(expected)


class TokenFeeder:
    def __init__(self, parser: Lark) -> None:
        self._parser = parser
        ranked = sorted(
            parser.terminals,
            key=lambda t: (-t.priority, -t.pattern.max_width, -len(t.pattern.value), t.name),
        )
        patterns = {each.name: each.pattern.to_regexp() for each in ranked}
        ignored = "|".join(patterns.pop(name) for name in parser.lexer_conf.ignore)
        self._skip = re.compile(f"(?:{ignored})*").match
        self._names = list(patterns)
        self._matcher = cache(lambda name: re.compile(patterns[name]).match)
        self._by_state: dict[int, list[tuple[str, Matcher]]] = {}

    def _candidates(self, parser: InteractiveParser) -> list[tuple[str, Matcher]]:
        if (state := parser.parser_state.position) not in self._by_state:
            names = filter(parser.choices().__contains__, self._names)  # type: ignore[no-untyped-call]
            self._by_state[state] = [(name, self._matcher(name)) for name in names]
        return self._by_state[state]

    def parse(self, text: str) -> Any:
        """Lark's tree."""
        parser, at = self._parser.parse_interactive(""), 0
        try:
            while (blank := self._skip(text, at)) and (at := blank.end()) < len(text):
                for name, match in self._candidates(parser):
                    if found := match(text, at):
                        parser.feed_token(Token(name, found[0], at, end_pos=found.end()))
                        at = found.end()
                        break
                else:
                    raise UnexpectedText(at, [name for name, _ in self._candidates(parser)])
            return parser.feed_eof()  # type: ignore[no-untyped-call]
        except UnexpectedToken as error:
            raise UnexpectedText(at, error.expected) from None
