"""Whether the quotes in text that tabs or spaces part are quoting, or only characters."""

from __future__ import annotations

import re
from typing import AnyStr


def has_quoting(head: str, delimiter: str, complete: bool) -> bool:
    """Tab-separated text seldom has, and there a quote may be a word or a part of one."""
    opening = rf'(?<![^{delimiter}\n])"'
    closing = rf'"(?![^{delimiter}\n])' if complete else rf'(?:"(?![^{delimiter}\n])|\Z)'
    cell = re.compile(rf'{opening}(?![{delimiter}\n])[^"]*+(?:""[^"]*+)*+{closing}')
    rest, cells = cell.subn("x", head)
    if not cells or re.search(opening, rest):
        return False
    return delimiter != "\t" or not any(map(swallows_rows, cell.finditer(head)))


def swallows_rows(cell: re.Match[AnyStr]) -> bool:
    """Whether what looks like a quoted cell of a TSV is two stray quotes, in two whole rows."""
    text = cell.string
    feed, tab = ("\n", "\t") if isinstance(text, str) else (b"\n", b"\t")
    if feed not in cell[0] or tab not in cell[0]:
        return False
    lines = text[text.rfind(feed, 0, cell.start()) + 1 : text.find(feed, cell.end())].split(feed)
    indented = any(line.startswith(tab) for line in lines[1:])  # as a stack trace is
    return not indented and len({line.count(tab) for line in lines if line}) == 1
