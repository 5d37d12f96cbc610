"""One layout for a whole rule file, with its comments and its paragraphs kept.

A comment between two conditions, terms or entries stays between them. One that stands anywhere else
inside a statement moves above it, or after it if nothing but brackets follow. Statements of one
kind on consecutive lines are aligned, and so are the comments beside them.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from rulelang.errors import TheoryError
from rulelang.runtime.collector import paused
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast, layout, printer
from rulelang.syntax.mistakes import OPAQUE
from rulelang.syntax.parser import parse

_MOST_PADDING = 16


def comments(source: Source) -> list[Span]:
    found = OPAQUE.finditer(source.text)
    return [Span(source, *each.span()) for each in found if each[0][0] in "%/"]


@dataclass
class _Block:
    """A statement or a comment on lines of its own, and the comments that end its last line."""

    span: Span
    statement: ast.Statement | None = None
    inner: list[Span] = field(default_factory=list)
    beside: list[Span] = field(default_factory=list)
    text: str = ""


@paused()
def formatted(source: Source, *, sums: bool = False, width: int = layout.WIDTH) -> str:
    """The text laid out anew. A statement with a drawn sum is left as it is, unless `sums`."""
    parsed = parse(source)
    if parsed.errors:
        raise TheoryError(*parsed.errors)
    paragraphs = _paragraphs(source, parsed.statements)
    text = "\n".join(_paragraph(blocks, sums, width) for blocks in paragraphs)
    if text == source.text:
        return text
    again = parse(result := Source(source.name, text))
    if again.errors or again.statements != parsed.statements or _said(result) != _said(source):
        message = f"{source.name} was left as it is: it cannot be laid out with its meaning kept"
        raise TheoryError(Diagnostic(message, hint="is an expression nested close to the limit?"))
    return text


def _said(source: Source) -> list[str]:
    """The words of the comments. Two comments that come to share a line become one."""
    return sorted(word for comment in comments(source) for word in comment.text.split())


def _paragraphs(source: Source, statements: Sequence[ast.Statement]) -> list[list[_Block]]:
    pieces = [_Block(each.span, each) for each in statements] + list(map(_Block, comments(source)))
    paragraphs: list[list[_Block]] = []
    end = 0
    for piece in sorted(pieces, key=lambda piece: piece.span.start):
        lines = source.text.count("\n", end, piece.span.start)
        if piece.span.start < end:
            paragraphs[-1][-1].inner.append(piece.span)
            continue
        if not paragraphs or lines > 1:
            paragraphs.append([piece])
        elif not lines and not piece.statement:
            paragraphs[-1][-1].beside.append(piece.span)
        else:
            paragraphs[-1].append(piece)
        end = piece.span.end
    return paragraphs


def _paragraph(blocks: Sequence[_Block], sums: bool, width: int) -> str:
    blocks = [each for block in blocks for each in _with_room_for_comments(block, sums)]
    for _, alike in groupby(blocks, lambda block: not block.text and type(block.statement)):
        run = [(b, b.statement) for b in alike if b.statement and not b.text]
        columns = _columns([statement for _, statement in run])
        for (block, statement), padded in zip(run, columns, strict=True):
            block.text = _text(statement, block.inner, padded, width)
    ends = [len(block.text.rpartition("\n")[2]) for block in blocks]
    remarks = [" ".join(each.text.rstrip() for each in block.beside) for block in blocks]
    column = max((end for end, remark in zip(ends, remarks, strict=True) if remark), default=0)
    column = max(column, _own_column(blocks, width - max(map(len, remarks))) - 2)
    lines = []
    for block, end, remark in zip(blocks, ends, remarks, strict=True):
        padding = column - end if column + 2 + len(remark) <= width else 0
        lines.append(f"{block.text}{' ' * padding}  {remark}".rstrip() + "\n")
    return "".join(lines)


def _own_column(blocks: Sequence[_Block], most: int) -> int:
    """Where the author has lined several comments up, or else 0."""
    columns = [block.beside[0].column - 1 for block in blocks if block.beside]
    return columns[0] if len(columns) > 1 and len(set(columns)) == 1 and columns[0] <= most else 0


def _text(
    statement: ast.Statement, inner: Sequence[Span], columns: tuple[int, int], width: int
) -> str:
    """Not aligned: a property, a test of several lines, and what that would give more lines."""
    doc = printer.statement_doc(statement, columns)
    _place(doc, inner, statement.span.source)
    text = layout.laid_out(doc, width)
    is_property = isinstance(statement, ast.PropertyStatement)
    if not any(columns) or not (is_property or "\n" in text):
        return text
    plain = _text(statement, inner, (0, 0), width)
    if is_property or isinstance(statement, ast.TestStatement):
        return plain
    return plain if plain.count("\n") < text.count("\n") else text


def _with_room_for_comments(block: _Block, sums: bool) -> Iterator[_Block]:
    """The block, with a block of its own for each comment that has no place inside it."""
    statement = block.statement
    if not statement or (not sums and _is_drawn(statement)):
        block.text = block.span.text.rstrip()
        yield block
        return
    if not block.inner:
        yield block
        return
    left = _place(printer.statement_doc(statement), block.inner, block.span.source)
    words = (node for node in statement.descendants() if not node.children())
    last = max(word.span.end for word in words)
    after = [each for each in left if each.start >= last and "\n" not in each.text][:1]
    after = [] if block.beside or after != left[-1:] else after
    yield from (_Block(each, text=each.text.rstrip()) for each in left if each not in after)
    block.beside += after
    yield block


def _is_drawn(statement: ast.Statement) -> bool:
    if "_" not in statement.span.text:
        return False
    sums = (node for node in statement.descendants() if isinstance(node, ast.Aggregate))
    return any(node.index.span.start == node.span.start for node in sums)


def _place(doc: layout.Doc, inner: Sequence[Span], source: Source) -> list[Span]:
    """Put comments and the author's line ends into the doc's gaps. Returns the other comments."""
    starts, placed = [each.start for each in inner], set[Span]()
    for chain in layout.chains(doc):
        gaps = {}
        for index, (start, end) in enumerate(chain.places):
            found = inner[bisect_left(starts, start) : bisect_left(starts, end)]
            if found or "\n" in source.text[start:end]:
                gaps[index] = gap = layout.Gap(breaks=True)
                for each in found:
                    alone = "\n" in source.text[start : each.end]
                    (gap.below if alone else gap.beside).append(each.text.rstrip())
                placed.update(found)
        chain.gaps = gaps
    return [each for each in inner if each not in placed]


def _columns(statements: Sequence[ast.Statement]) -> list[tuple[int, int]]:
    """The padded widths of each statement's opening, and of a test's inputs."""
    sizes = [
        (
            len(printer.opening(each)) + getattr(each, "frozen", False),
            len(layout.flat(printer.given(each))) if isinstance(each, ast.TestStatement) else 0,
        )
        for each in statements
    ]
    openings, inputs = (_widths([size[side] for size in sizes]) for side in (0, 1))
    return list(zip(openings, inputs, strict=True))


def _widths(sizes: Sequence[int]) -> list[int]:
    """The largest size of each stretch in which no size is much less than that."""
    widths: list[int] = []
    count = low = high = 0
    for size in sizes:
        if count and max(high, size) - min(low, size) > _MOST_PADDING:
            widths, count = widths + [high] * count, 0
        low, high = (min(low, size), max(high, size)) if count else (size, size)
        count += 1
    return widths + [high] * count
