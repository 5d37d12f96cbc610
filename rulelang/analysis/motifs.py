"""`motif` and `prosite` patterns, written out as gates over single symbols.

`prosite("C-x(1,2)-H")` at offset 0 is `C@0, not pad@1, (H@2 or not pad@2, H@3)`. What follows a
variable repeat is built once for each offset at which it can start, and shared, so the size grows
with the pattern's spread and not with the number of ways to match it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from rulelang.analysis import symbols
from rulelang.analysis.problems import Mistake
from rulelang.program import Input, limits
from rulelang.program.alphabets import ALPHABETS
from rulelang.program.nodes import Const, Extreme, Gate, Node, Not, Pad, Select
from rulelang.source import Span
from rulelang.syntax import ast

_ELEMENT = re.compile(
    r"(?:(?P<one>[A-Z])|\[(?P<any>[A-Z]+)(?P<end>>)?\]|\{(?P<none>[A-Z]+)\})"
    r"(?:\((?P<least>[0-9]{1,9})(?:,(?P<most>[0-9]{1,9}))?\))?-?"
)
_MOST_CHOICES = limits.NESTING // 2


class _Element(NamedTuple):
    accepted: frozenset[str] | None
    """None accepts any symbol."""
    least: int = 1
    most: int = 1
    or_end: bool = False


class Pattern(NamedTuple):
    source: Input
    elements: list[_Element]
    at_start: bool = False
    at_end: bool = False

    @property
    def length(self) -> int:
        return sum(element.most for element in self.elements)

    @property
    def terms(self) -> int:
        """A bound on how many symbol tests `gate` makes."""
        total, spread = 0, 1
        for element in self.elements:
            ways = element.most - element.least + 1 if element.accepted else 1
            total += spread * element.most * ways
            spread += element.most - element.least
        return total

    def gate(self, offset: int, span: Span) -> Node:
        """True where a match starts `offset` positions on."""
        starts = self._starts(offset)
        # rest[at]: the conditions under which the elements done so far match from `at`, reversed.
        rest: dict[int, list[Node]] = {
            at: [Pad(offset=at, span=span)] if self.at_end else [] for at in starts.pop()
        }
        for element in reversed(self.elements):
            fixed = element.least == element.most
            tails = {} if fixed else {at: _all(rest[at], span) for at in rest}
            after, rest = rest, {}
            for at in starts.pop():
                tests = [self._test(element, at + n, span) for n in range(element.most)]
                if fixed:
                    rest[at] = after[at + element.most]
                else:
                    rest[at] = [_optional(tests[element.least :], at + element.least, tails, span)]
                rest[at] += reversed(tests[: element.least])
        if self.at_start:
            rest[offset].append(Pad(offset=offset - 1, span=span))
        if not self.elements[0].least or self.elements[0].or_end:
            rest[offset].append(Not((Pad(offset=offset),), span=span))
        return _all(rest[offset], span)

    def last(self, offset: int, span: Span) -> Node:
        """The offset of the last position of the longest match that starts `offset` on."""
        if all(element.least == element.most for element in self.elements):
            return Const(offset + self.length - 1)
        starts, none = self._starts(offset), Const(offset)
        # rest[at]: what the elements done so far need from `at`, and how far they then reach.
        rest: dict[int, tuple[list[Node], Node]] = {
            at: ([Pad(offset=at)] * self.at_end, Const(at - 1)) for at in starts.pop()
        }
        for element in reversed(self.elements):
            after, rest = rest, {}
            for at in starts.pop():
                tests = [self._test(element, at + n, span) for n in range(element.most)]
                ways = [
                    (tests[0 if element.accepted else max(n - 1, 0) : n] + needs, reach)
                    for n in range(element.least, element.most + 1)
                    for needs, reach in [after[at + n]]
                ]
                reaches = (Select((_all(needs, span), reach, none)) for needs, reach in ways)
                rest[at] = ([], Extreme(tuple(reaches), "max")) if ways[1:] else ways[0]
        return rest[offset][1]

    def _starts(self, offset: int) -> list[range]:
        """The offsets at which each element can start, and those just past the match."""
        starts = [range(offset, offset + 1)]
        for element in self.elements:
            starts.append(range(starts[-1].start + element.least, starts[-1].stop + element.most))
        return starts

    def _test(self, element: _Element, at: int, span: Span) -> Node:
        if element.accepted is None:
            return Not((Pad(offset=at),), span=span)
        match = symbols.test(self.source, element.accepted, at, span)
        return Gate((match, Pad(offset=at)), "any", span=span) if element.or_end else match


def _all(backwards: list[Node], span: Span) -> Node:
    return Gate(tuple(reversed(backwards)), "all", span=span)


def _optional(tests: list[Node], at: int, tails: dict[int, Node], span: Span) -> Node:
    """Any number of the tests, from `at`, and then the rest of the pattern."""
    # Where any symbol will do, the last one being there implies the others.
    ways = [tests[n if isinstance(test, Not) else 0 : n + 1] for n, test in enumerate(tests)]
    gates = [Gate((*way, tails[at + n]), "all", span=span) for n, way in enumerate(ways, 1)]
    return Gate((tails[at], *gates), "any", span=span)


def motif(written: ast.Symbol, source: Input) -> Pattern:
    text = written.text.upper() if source.kind in ALPHABETS else written.text
    if not text:
        raise Mistake("a motif cannot be empty", written.span)
    has_words = not source.alphabet or any(len(each) > 1 for each in source.alphabet)
    parts = text.split() if has_words and " " in text.strip() else list(text)
    accepted = {
        c: symbols.matched([symbols.checked(c, source, written.span)], source) for c in parts
    }
    return Pattern(source, [_Element(accepted[part]) for part in parts])


def prosite(written: ast.Symbol, source: Input) -> Pattern:
    span, whole = written.span, "".join(written.text.upper().split()).removesuffix(".")
    if not source.alphabet:
        raise Mistake(f"`prosite` needs an alphabet, and `{source.name}` has none", span)
    text, at = whole.removeprefix("<").removesuffix(">"), 0
    elements: list[_Element] = []
    while at < len(text) or not elements:
        found = _ELEMENT.match(text, at)
        least = int(found["least"] or 1) if found else 0
        if not found or int(found["most"] or least) < max(least, 1):
            hint = "an element is A, x, [AC] or {AC}, perhaps with a repeat: (3) or (2,4)"
            raise Mistake(f"cannot read this PROSITE pattern from `{text[at:][:20]}`", span, hint)
        accepted = None
        if found["one"] != "X":
            listed = found["one"] or found["any"] or found["none"]
            letters = [symbols.checked(letter, source, span) for letter in listed]
            accepted = (symbols.excluded if found["none"] else symbols.matched)(letters, source)
        elements.append(_Element(accepted, least, int(found["most"] or least), bool(found["end"])))
        at = found.end()
    if sum(element.least < element.most for element in elements) > _MOST_CHOICES:
        raise Mistake(f"a pattern may have {_MOST_CHOICES} variable repeats", span)
    return Pattern(source, elements, whole.startswith("<"), whole.endswith(">"))
