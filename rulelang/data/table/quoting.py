"""What a quote means: the cells of a table's first lines, and the stray quotes of a TSV."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, tee
from typing import NamedTuple

from rulelang.data.text_input import TextInput

_OPEN = re.compile(r'(?:^|[,;|\t])"(?=[^\s"])(?:[^"]|"")*+\Z')
_TSV_CELL = re.compile(
    rb"""(?<![^\t\n])"(?:
        (?![\t\n]) [^"]*+ (?:""[^"]*+)*+ (?: (?P<closed>"(?=\ *[\t\n])) | (?P<open>\Z) )
    )?""",
    re.VERBOSE,
)
_PLAIN_CELL = re.compile(rb"[^\t\n]*")


class Line(NamedTuple):
    """A line, with those that a quoted cell goes on into."""

    first: int
    last: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.startswith(("#", "!"))

    def cells(self, delimiter: str) -> list[str]:
        text = " ".join(self.text.removeprefix("# ").split()) if delimiter == " " else self.text
        if '"' not in text:
            return [cell.strip() for cell in text.split(delimiter)]
        mark = re.escape(delimiter)
        found = re.findall(rf'(?: *"((?:[^"]|"")*+)" *?|([^{mark}]*+)){mark}', text + delimiter)
        return [(inside.replace('""', '"') or plain).strip() for inside, plain in found]


def logical_lines(stream: TextInput, start: int = 1) -> Iterator[Line]:
    """Those that are not blank, from a line on, of what is yet to be read."""
    last, (lines,) = start - 1, tee(enumerate(stream.peek(), 1), 1)
    for number, text in lines:
        if number <= last or not text.strip():
            continue
        last, joined = number, text
        is_open = text.count('"') % 2 and _OPEN.search(text)
        for further, line in islice(tee(lines)[1], 20) if is_open else ():
            joined += "\n" + line
            if not joined.count('"') % 2:
                if not ("\t" in text and _swallows_rows(joined.encode())):
                    last, text = further, joined
                break
        yield Line(number, last, text)


def with_strays_quoted(text: bytes, complete: bool) -> bytes | None:
    """Rows of a TSV, in which each cell that starts with a quote is a well-quoted one.

    A quote there may be a word, or a part of one. None if only later text can tell.
    """
    parts, done = [], 0
    while cell := _TSV_CELL.search(text, done):
        if cell["open"] is not None and not complete:
            return None
        rows = text[text.rfind(b"\n", 0, cell.start()) + 1 : text.find(b"\n", cell.end())]
        if cell["closed"] and not (b"\n" in cell[0] and _swallows_rows(rows)):
            parts.append(text[done : cell.end()])
            done = cell.end()
        elif plain := _PLAIN_CELL.match(text, cell.start()):
            parts += [text[done : cell.start()], b'"', plain[0].replace(b'"', b'""'), b'"']
            done = plain.end()
    return b"".join([*parts, text[done:]])


def _swallows_rows(rows: bytes) -> bool:
    """Whether what looks like a quoted cell of a TSV is two stray quotes, in two whole rows."""
    lines = [line for line in rows.split(b"\n") if line and not line.startswith(b"#")]
    indented = any(line.startswith(b"\t") for line in lines[1:])  # as a stack trace is
    return not indented and len({line.count(b"\t") for line in lines}) == 1
