"""An explanation, as text and as plain data."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from rulelang.explain import wording
from rulelang.explain.steps import Step, as_plain

FORMAT = 1
"""The version of the JSON."""
_WIDTH, _NARROWEST = 110, 60
_MOST_FALSE = 3
_MARKS = {True: "\u2713 ", False: "\u2717 ", None: ""}
_COLOURS = {True: "\x1b[36m", False: "\x1b[33m"}
_CUTS = {"above": " (see above)", "aside": "", "limit": " [...]", None: ""}
SOURCED = ("rule", "value", "weight", "earn")
"""The kinds of step whose line of source is named."""


@dataclass(frozen=True, repr=False)
class Explanation:
    """A tree of `steps` for each thing that was asked of one position (from 1) of a record.

    `inputs` holds what stands there, and `observed` its observed class, if the data have one.
    """

    theory: str
    record: str
    position: int
    inputs: Mapping[str, str | Fraction | None]
    observed: str | None
    steps: Sequence[Step]

    def walk(self) -> Iterator[Step]:
        """Every step, in the order in which they are printed."""
        for step in self.steps:
            yield from step.walk()

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **as_plain(vars(self))}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def text(self, colour: bool = False) -> str:
        cells = [f"{name} = {wording.cell(each)}" for name, each in self.inputs.items()]
        title = f"record {self.record}, position {self.position}: {', '.join(cells)}"
        lines = [
            wording.printable(title + (f"; observed {self.observed}" if self.observed else ""))
        ]
        for step in self.steps:
            lines += ["", *_lines(step, "", "", colour)]
        if any(step.cut == "limit" for step in self.walk()):
            lines += ["", "[...] goes on: ask why of that name at that position."]
        return "\n".join(line.rstrip() for line in lines)

    def __repr__(self) -> str:
        return self.text()


def _lines(step: Step, branch: str, margin: str, colour: bool) -> Iterator[str]:
    mark, reasons = _MARKS[step.holds], _reasons(step)
    place = f"[{wording.line(step.span)}]" if step.span and step.kind in SOURCED else ""
    says = wording.printable(f"{step.says}{_CUTS[step.cut]}  {place}")
    room = max(_WIDTH - len(margin) - 5, _NARROWEST)
    lines = textwrap.wrap(says, room, break_long_words=False, break_on_hyphens=False)
    if colour:
        mark = f"{_COLOURS[step.holds]}{mark}\x1b[0m" if step.holds is not None else ""
        lines[-1] = lines[-1].replace(place, place and f"\x1b[2m{place}\x1b[0m")
    inside = margin + ("\u2502    " if reasons else "     ")
    yield from [branch + mark + lines[0], *(inside + line for line in lines[1:])]
    for each in (step, *(each for each in step.because if not each.says)):
        yield from (inside + line for line in _table(each, room))
    for number, each in enumerate(reasons, 1):
        twig, stem = (
            ("\u2514\u2500 ", "   ") if number == len(reasons) else ("\u251c\u2500 ", "\u2502  ")
        )
        yield from _lines(each, margin + twig, margin + stem, colour)


def _reasons(step: Step) -> list[Step]:
    """Those that get a line. Many false classes share one."""
    reasons = [each for each in step.because if each.says]
    false = [each for each in reasons if each.holds is False and not each.because]
    if step.kind != "label" or len(false) <= _MOST_FALSE:
        return reasons
    says = f"false at {step.position}: {', '.join(each.text for each in false)}"
    return [each for each in reasons if each not in false] + [
        replace(false[0], says=says, cut=None)
    ]


def term_columns(step: Step) -> list[list[str]]:
    """For each term its position, symbol, value and any weight; and dots for those left out."""
    weighted = any(term.weight is not None for term in step.terms)
    columns = [
        [str(term.position), term.symbol or "pad", wording.number(term.value)]
        + [f"\u00d7{wording.number(Fraction(1) if term.weight is None else term.weight)}"]
        * weighted
        for term in step.terms
    ]
    if columns and step.details["size"] > len(columns):
        columns.insert(len(columns) // 2, ["..."] * len(columns[0]))
    if columns and all(column[1] == column[2] or column[1] == "pad" for column in columns):
        return [[column[0], *column[2:]] for column in columns]
    return columns


def _table(step: Step, width: int) -> Iterator[str]:
    rows: list[str] = []
    for column in term_columns(step):
        size = max(map(len, column))
        if rows and len(rows[0]) + size > width:
            yield from [*rows, ""]
            rows = []
        rows = rows or [""] * len(column)
        rows = [f"{row}{cell:>{size}}  " for row, cell in zip(rows, column, strict=True)]
    yield from rows
