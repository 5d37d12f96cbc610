"""The tokeniser, for raw text and for the entries of a list. `docs/text.md` states its rules."""

from __future__ import annotations

import re
import sys
import unicodedata
from functools import cache


@cache
def _marks() -> str:
    """The combining marks, which `\\w` leaves out though they are parts of words."""
    planes = (*range(0x300, 0x20000), *range(0xE0100, min(0xE01F0, sys.maxunicode)))
    return "".join(c for c in map(chr, planes) if unicodedata.category(c)[0] == "M")


@cache
def _pattern(is_ascii: bool) -> re.Pattern[str]:
    letter = r"\w" if is_ascii else rf"[\w{_marks()}\xad\u200c\u200d]"
    clitic = r"(?i:n['\u2019]t|['\u2019](?:s|d|m|ll|re|ve))(?!\w)"
    return re.compile(
        rf"""([A-Za-z]+(?=[ \n])  # the commonest kind, which later lines would find more slowly
        | (?:https?://|www\.)[^\s<>"]{{0,2000}}[\w/=]
        | \w[\w.+-]{{0,63}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}})+
        | (?:[^\W\d_]\.){{2,12}}(?!\w)
        | [A-Z]\.(?=[ \xa0]) | (?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|vs)\.(?!\.)
        | (?<=\w){clitic}
        | {letter}(?:(?!{clitic})(?:{letter}|[-\u2010\u2011'\u2019&](?=\w)|(?<=\d)[.,:/](?=\d)))*
        | \.\.+ | --+ | [^\s\u200b\ufeff])""",
        re.X,
    )


def tokeniser(text: str) -> re.Pattern[str]:
    """A pattern whose matches in this text are its tokens. It has one group, for `split`."""
    return _pattern(text.isascii())
