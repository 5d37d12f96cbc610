"""A `matches` pattern, from Python's dialect into RE2's, which is the one that ONNX has.

The two disagree on what `\\w`, `\\d`, `\\s` and a letter in either case stand for. So each test of
a character is written out as the code points that Python accepts.
"""

from __future__ import annotations

import re
from typing import Any

from rulelang.errors import RulelangError
from rulelang.program.regexes import character, compiler, parser

_MOST_REPEATS = 1000
_MOST_RANGES = 100_000
"""Once repeats are written out. RE2's memory runs out at about three times as many."""
_LACKING = {
    "ASSERT": "a look-ahead or look-behind",
    "ASSERT_NOT": "a look-ahead or look-behind",
    "FAILURE": "a look-ahead or look-behind",
    "GROUPREF": "a back-reference",
    "GROUPREF_EXISTS": "a back-reference",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive repeat",
}
_Part = tuple[str, int]
"""Some text of a pattern, and how many ranges of code points it comes to."""


class _Lacking(Exception):
    pass


def translated(pattern: re.Pattern[str]) -> str:
    """What matches the whole of a text in which the pattern is found."""
    parsed = parser.parse(pattern.pattern, pattern.flags)
    try:
        text, ranges = _items(parsed, parsed.state.flags, True, _MOST_REPEATS)
        if ranges > _MOST_RANGES:
            raise _Lacking(r"so many repeats of a class such as `\w` (after `(?a)` it will do)")
        return f"(?s:.*){text}(?s:.*)"
    except _Lacking as what:
        raise RulelangError(
            f'the pattern "{pattern.pattern}" has {what}, which the patterns of ONNX lack: '
            "write the rule another way, and refine again"
        ) from None


def _items(items: Any, flags: int, last: bool, repeats: int) -> _Part:
    """They are `last` if nothing can follow them, and may repeat at most `repeats` times."""
    parts = [
        _item(operation, value, flags, last and k == len(items), repeats)
        for k, (operation, value) in enumerate(items, 1)
    ]
    return _joined("", parts)


def _joined(between: str, parts: list[_Part]) -> _Part:
    return f"(?:{between.join(text for text, _ in parts)})", sum(ranges for _, ranges in parts)


def _item(operation: Any, value: Any, flags: int, last: bool, repeats: int) -> _Part:
    match name := str(operation):
        case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
            _, cuts = character(operation, tuple(value) if name == "IN" else value, flags)
            runs = zip(cuts[::2], cuts[1::2], strict=True)
            ranges = "".join(f"\\x{{{start:x}}}-\\x{{{stop - 1:x}}}" for start, stop in runs)
            negated = name == "NOT_LITERAL" and not flags & re.IGNORECASE
            text = f"[{'^' * negated}{ranges}]" if ranges else r"[^\x00-\x{10ffff}]"
            return text, len(cuts) // 2
        case "AT":
            return _anchor(str(value), flags, last), 1
        case "SUBPATTERN":
            return _items(value[3], compiler._combine_flags(flags, *value[1:3]), last, repeats)
        case "BRANCH":
            return _joined("|", [_items(each, flags, last, repeats) for each in value[1]])
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, items = value
            endless = most == parser.MAXREPEAT
            if (written := max(1, least if endless else most)) > repeats:
                raise _Lacking(f"a count of over {_MOST_REPEATS:,}")
            inner, size = _items(items, flags, last and most == 1, repeats // written)
            return f"{inner}{{{least},{'' if endless else most}}}", size * written
    raise _Lacking(_LACKING.get(name, name))


def _anchor(name: str, flags: int, last: bool) -> str:
    match name:
        case "AT_BEGINNING" if flags & re.MULTILINE:
            return "(?m:^)"
        case "AT_END" if flags & re.MULTILINE:
            return "(?m:$)"
        case "AT_BEGINNING" | "AT_BEGINNING_STRING":
            return r"\A"
        case "AT_END_STRING":
            return r"\z"
        case "AT_END" if last:  # Python's `$` also matches before a final line end.
            return r"\n?\z"
        case "AT_END":
            raise _Lacking(r"a `$` that more can follow (`\Z` will do)")
        case "AT_BOUNDARY" if flags & re.ASCII:
            return r"\b"
        case "AT_BOUNDARY":
            raise _Lacking(r"a `\b` for all of Unicode (after `(?a)` it will do)")
    raise _Lacking(r"a `\B`")
