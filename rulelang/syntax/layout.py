"""Breaking printed syntax into lines.

A `Doc` is text, a list of docs, or a `Chain`: items with a joint between each two, where a line may
end. A chain stays on one line if it fits. Otherwise its items hang under the first:

    init-helix :- sum(k in 0..5: former(s@k)) > 4,
                  sum(k in 0..5: breaker(s@k)) < 2.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

WIDTH = 100
_DEEPEST_HANG = 56
INDENT = 4


@dataclass
class Gap:
    """What the author put between two items: a line end, and comments."""

    breaks: bool = False
    beside: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)


@dataclass
class Chain:
    """A comma ends its line; any other joint starts the next. `places` are the gaps in the source.

    A chain that `fills` puts as many items on a line as fit. One with an `indent` does not hang.
    """

    items: Sequence[Doc]
    joints: Sequence[str]
    places: Sequence[tuple[int, int]] = ()
    fills: bool = False
    indent: int | None = None
    gaps: dict[int, Gap] = field(default_factory=dict)


Doc: TypeAlias = str | Chain | Sequence["Doc"]


def flat(doc: Doc) -> str:
    if isinstance(doc, str):
        return doc
    if not isinstance(doc, Chain):
        return "".join(map(flat, doc))
    joints = ["", *map(_spaced, doc.joints)]
    return "".join(joint + flat(item) for joint, item in zip(joints, doc.items, strict=False))


def _spaced(joint: str) -> str:
    return f"{joint} " if joint in (",", "") else f" {joint} "


def chains(doc: Doc) -> Iterator[Chain]:
    if isinstance(doc, Chain):
        yield doc
    if not isinstance(doc, str):
        for part in doc.items if isinstance(doc, Chain) else doc:
            yield from chains(part)


def laid_out(doc: Doc, width: int = WIDTH) -> str:
    page = _Page(width)
    page.write(doc, 0)
    return "\n".join(page.lines)


class _Page:
    def __init__(self, width: int) -> None:
        self.lines, self._width = [""], width

    def write(self, doc: Doc, tail: int) -> None:
        """`tail` is the length of the text that must follow on the same line."""
        if isinstance(doc, str) or self._fits(doc, tail):
            self.lines[-1] += flat(doc)
        elif isinstance(doc, Chain):
            self._chain(doc, tail)
        else:
            for index, part in enumerate(doc):
                self.write(part, _unbroken(doc[index + 1 :], tail))

    def _fits(self, doc: Doc, tail: int) -> bool:
        fits = len(self.lines[-1]) + len(flat(doc)) + tail <= self._width
        return fits and not any(chain.gaps for chain in chains(doc))

    def _chain(self, chain: Chain, tail: int) -> None:
        column = len(self.lines[-1])
        if column > _DEEPEST_HANG:
            column = column - len(self.lines[-1].lstrip()) + INDENT
        margin = " " * (column if chain.indent is None else chain.indent)
        for index, item in enumerate(chain.items):
            after = tail if index == len(chain.joints) else int(chain.joints[index] == ",")
            if index:
                joint, gap = chain.joints[index - 1], chain.gaps.get(index - 1, Gap())
                if chain.fills and not gap.breaks and self._fits([_spaced(joint), item], after):
                    self.lines[-1] += _spaced(joint)
                else:
                    self.lines[-1] += "," * (joint == ",") + "".join(f"  {c}" for c in gap.beside)
                    self.lines += [margin + comment for comment in gap.below]
                    self.lines.append(margin + _spaced(joint).lstrip(", "))
            self.write(item, after)


def _unbroken(docs: Sequence[Doc], tail: int) -> int:
    """How much of these docs, and of what follows them, comes before a line can end."""
    length = 0
    for doc in docs:
        if next(chains(doc), None) and len(flat(doc)) > WIDTH // 4:
            return length + _unbroken(doc.items[:1] if isinstance(doc, Chain) else doc, 0)
        length += len(flat(doc))
    return length + tail
