"""Theory text, places in it, and messages that point at those places."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

_SHOWN_COLUMNS = 120


@dataclass(frozen=True, eq=False)
class Source:
    """The text of a rule file or of a file that it reads, and the name that messages call it by."""

    name: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines[:-1])]

    def line_span(self, index: int) -> Span:
        """A whole line, counted from 0."""
        return Span(self, start := self.line_starts[index], start + len(self.lines[index]))

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


class Span(NamedTuple):
    """The characters `start` up to `end` of a source. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. `hint` stands beside the span; `related` are its other places."""

    message: str
    span: Span | None = None
    hint: str = ""
    related: tuple[tuple[Span, str], ...] = ()
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        places = [(self.span, self.hint)] if self.span else []
        places += self.related
        margin = max((len(str(span.line)) for span, _ in places), default=0)
        lines = [f"{self.severity}: {self.message}"]
        if self.hint and not self.span:
            lines.append(f"  {self.hint}")
        for span, note in places:
            lines += _excerpt(span, note, margin)
        return "\n".join(lines)


def _excerpt(span: Span, note: str, margin: int) -> list[str]:
    line, start = span.source.lines[span.line - 1], span.column - 1
    if len(line) > _SHOWN_COLUMNS:
        first = max(0, start - _SHOWN_COLUMNS // 2)
        line, start = line[first : first + _SHOWN_COLUMNS], start - first
    line = "".join(c if c.isprintable() or c == "\t" else " " for c in line)
    indent = len(line[:start].expandtabs(4))
    width = len(line[: start + span.end - span.start].rstrip().expandtabs(4)) - indent
    gutter = " " * margin
    return [
        f"{gutter}--> {span}",
        f"{gutter} |",
        f"{span.line:>{margin}} | {line.expandtabs(4)}".rstrip(),
        f"{gutter} | {' ' * indent}{'^' * max(width, 1)} {note}".rstrip(),
    ]
