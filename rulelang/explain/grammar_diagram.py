"""A grammar's automaton, drawn as DOT or Mermaid.

The engines' automaton has a state for each count of a repeat, which nobody could read. So the
phrases are written out again, with a repeat of one part as one box, and a counted repeat of
anything more as a loop whose way out names the counts.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from rulelang.analysis.amounts import as_amount
from rulelang.analysis.phrases import RECORD, Draft, Earned, Phrases, Times, states
from rulelang.analysis.problems import Mistake
from rulelang.explain.mapped_theory import MappedTheory
from rulelang.program.automaton import END
from rulelang.syntax import ast

_TINTS = ("#DDEBF5", "#FBE3CF", "#D5EFE6", "#FCF0CC", "#F3DEEA", "#E4E6E9", "#E3DDF5", "#EAF2CF")
_START = 0


class _Box(NamedTuple):
    lines: list[str]
    """A junction has none."""
    tint: str = ""


class Drawing(NamedTuple):
    boxes: dict[int, _Box]
    arrows: list[tuple[int, int, list[str]]]
    """Each with what it earns."""


class _Folded:
    """The phrases with their repeats folded. With `whole`, every counted repeat is one box."""

    def __init__(self, mapped: MappedTheory, whole: bool) -> None:
        self._mapped, self._whole = mapped, whole
        self.captions: list[str] = []
        self.parts: dict[str, str] = {}
        """The part that each box repeats."""
        self._earned: dict[int, Earned] = {}
        self._times: dict[int, list[Times]] = {}
        rules = mapped.scope.phrases.items()
        bodies = {name: [self._item(rule.body) for rule in each] for name, each in rules}
        self.phrases = Phrases(bodies, self._earned, self._times)

    def _caption(self, text: str) -> Earned:
        self.captions.append(text)
        return Earned(len(self.captions) - 1, True)

    def _item(self, item: ast.Item) -> ast.Item:
        match item:
            case ast.Series(items=items) | ast.Alternatives(items=items):
                return replace(item, items=tuple(map(self._item, items)))
            case ast.Earn(amount=amount):
                self._earned[id(item)] = self._caption(self._mapped.text(amount))
            case ast.Repeat():
                return self._repeat(item)
        return item

    def _repeat(self, repeat: ast.Repeat) -> ast.Item:
        inner, counts = repeat.item, ", ".join(map(self._count, repeat.counts))
        is_part = isinstance(inner, ast.Name) and inner.text not in self._mapped.scope.phrases
        firsts = [self._number(each.first) for each in repeat.counts]
        least = int(min(firsts) > 0 if firsts else repeat.mark == "+")
        is_once = repeat.mark == "?" or (bool(firsts) and all(map(self._is_once, repeat.counts)))
        most, caption = 1 if is_once else None, None
        if (is_part and repeat.mark != "?") or (self._whole and counts):
            written = " ".join(inner.span.text.split())
            written = written if isinstance(inner, ast.Name) else f"({written})"
            least = 1 if counts else least
            inner, most = ast.Name(repeat.span, written + (f"{{{counts}}}" if counts else "+")), 1
            self.parts[inner.text] = written
        elif counts and not (is_once and not any(each.weight for each in repeat.counts)):
            caption = self._caption(f"after {{{counts}}} times")
        folded = replace(repeat, item=self._item(inner))
        self._times[id(folded)] = [Times(least, most, caption)]
        return folded

    def _number(self, count: ast.Expression) -> int:
        if isinstance(count, ast.Number):
            return int(count.value)
        return int(as_amount(self._mapped.lowered(count)).constant or 0)

    def _is_once(self, count: ast.Count) -> bool:
        return not count.is_open and self._number(count.last or count.first) <= 1

    def _count(self, count: ast.Count) -> str:
        text = self._mapped.text
        last = f"..{text(count.last)}" if count.last else ".." * count.is_open
        return text(count.first) + last + (f": {text(count.weight)}" if count.weight else "")


def drawing(mapped: MappedTheory) -> Drawing:
    scope = mapped.scope

    def written(whole: bool) -> tuple[_Folded, Mapping[int, Draft]]:
        folded = _Folded(mapped, whole)
        return folded, states(folded.phrases, scope.places[RECORD], mapped.program.label_tests)

    try:
        folded, drafts = written(whole=False)
    except Mistake:  # What is repeated may take no position, and then it cannot be a loop.
        folded, drafts = written(whole=True)
    boxes, classes = {_START: _Box(["start"]), END: _Box(["end"])}, list(scope.classes)
    for number, draft in drafts.items():
        if draft.part:
            part = folded.parts.get(draft.part, draft.part)
            owner = scope.classes.get(scope.parts.get(part, part))
            inside = " > ".join(name for name in draft.phrases if name != RECORD)
            about = [owner.labels[0]] if owner else []
            tint = _TINTS[classes.index(owner.name) % len(_TINTS)] if owner else "#FFFFFF"
            about += [f"in {inside}"] if inside else []
            boxes[number] = _Box([draft.part, ", ".join(about)], tint)
        boxes.setdefault(number, _Box([]))
    arrows = [
        (number, edge.target, [folded.captions[k] for k in edge.earns])
        for number, draft in drafts.items()
        for edge in draft.edges
    ]
    return Drawing(boxes, arrows)


def dot(drawn: Drawing) -> str:
    def quoted(lines: list[str]) -> str:
        escaped = (each.replace("\\", "\\\\").replace('"', '\\"') for each in lines)
        return '"' + "\\n".join(each.replace("&", "&amp;") for each in escaped) + '"'

    lines = ['node [fontname="Helvetica"];', 'edge [fontname="Helvetica", fontsize=11];']
    for number, (text, tint) in drawn.boxes.items():
        looks = f'shape=box, style="rounded,filled", fillcolor="{tint}"' if tint else "shape=oval"
        looks = f"label={quoted(text)}, {looks}" if text else "shape=point, width=0.1"
        lines.append(f"s{number + 1} [{looks}];")
    for source, target, earns in drawn.arrows:
        caption = f" [label={quoted([f' {each} ' for each in earns])}]" if earns else ""
        lines.append(f"s{source + 1} -> s{target + 1}{caption};")
    return "digraph grammar {\n" + "".join(f"  {line}\n" for line in lines) + "}"


def mermaid(drawn: Drawing) -> str:
    def quoted(lines: list[str]) -> str:
        codes = {ord(each): f"#{ord(each)};" for each in '"#&<>`*'}
        return '"' + "<br>".join(each.translate(codes) for each in lines) + '"'

    lines = []
    for number, (text, tint) in drawn.boxes.items():
        shape = "({})" if tint else "([{}])" if text else '((" "))'
        lines.append(f"s{number + 1}{shape.format(quoted(text))}")
        lines += [f"style s{number + 1} fill:{tint},color:#000"] if tint else []
    for source, target, earns in drawn.arrows:
        lines.append(f"s{source + 1} -->{f'|{quoted(earns)}|' if earns else ''} s{target + 1}")
    return "flowchart TD" + "".join(f"\n  {line}" for line in lines)


FORMATS = {"dot": dot, "mermaid": mermaid}
