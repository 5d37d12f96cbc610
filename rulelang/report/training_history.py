"""A model's part of a report: how its training went, and what it changed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

from rulelang.report.tracks import COLOURS
from rulelang.results.scoring.measures import measure_for

if TYPE_CHECKING:
    from rulelang.learning.base_model import BaseModel

_ENTRY = re.compile(r"([^\s(]+)\((.*)\)", re.S)
_MOST_CELLS = 40
"""In a row of the heat map."""
_WIDTH, _HEIGHT, _LEFT, _BELOW, _EDGE = 460, 220, 52, 36, 12

Changes = Mapping[str, tuple[float, float]]


def sections(model: BaseModel) -> dict[str, str]:
    if "history" not in model.training:  # A model of words has no epochs to choose among.
        return {}
    history = [each for each in model.training.get("history", ()) if each]
    curve = "<p>No records were held out, so there is no curve.</p>"
    if history:
        curve = _curve([[figure for _, figure in each] for each in history], model)
    return {"Training": curve, "What changed": _heat_map(model.rule_weights())}


def _curve(members: Sequence[Sequence[float]], model: BaseModel) -> str:
    measure = measure_for(model.program, model.training.get("measure", "accuracy"))
    epochs = max(map(len, members))
    low, high = min(map(min, members)), max(map(max, members))
    high = max(high, low + 0.001)

    def point(epoch: int, figure: float) -> tuple[float, float]:
        x = _LEFT + (epoch - 1) / max(epochs - 1, 1) * (_WIDTH - _LEFT - _EDGE)
        y = _EDGE + (high - figure) / (high - low) * (_HEIGHT - _BELOW - _EDGE)
        return round(x, 1), round(y, 1)

    marks = []
    for level in (low, (low + high) / 2, high):
        x, y = point(1, level)
        marks.append(f'<path class="grid" d="M{x} {y}H{_WIDTH - _EDGE}"/>')
        marks.append(
            f'<text x="{x - 8}" y="{y + 4}" text-anchor="end">{measure.shown(level)}</text>'
        )
    for epoch in sorted({1, (epochs + 1) // 2, epochs}):
        x, y = point(epoch, low)
        marks.append(f'<text x="{x}" y="{y + 16}" text-anchor="middle">{epoch}</text>')
    marks.append(f'<text x="{_WIDTH / 2 + 20}" y="{_HEIGHT - 4}" text-anchor="middle">epoch</text>')
    for each, best in zip(members, model.training["best_epochs"], strict=False):
        points = " ".join("{},{}".format(*point(*pair)) for pair in enumerate(each, 1))
        marks.append(f'<polyline points="{points}" fill="none" stroke="{COLOURS[1]}"/>')
        if best:  # no epoch may have bettered the written rules
            x, y = point(best, each[best - 1])
            marks.append(f'<circle cx="{x}" cy="{y}" r="3.5" fill="{COLOURS[0]}"/>')
    return (
        f"<p>Each member's {measure.title} on the records held out from it. "
        "A dot marks the epoch kept.</p>"
        f'<svg id="curve" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{measure.title} by epoch">{"".join(marks)}</svg>'
    )


def _heat_map(weights: Changes) -> str:
    if not weights:
        return "<p>The theory has no number that training may change.</p>"
    rows: dict[str, dict[str, tuple[float, float]]] = {}
    for name, change in weights.items():
        entry = _ENTRY.fullmatch(name)
        row, key = entry.groups() if entry else ("consts and numbers in rules", name)
        rows.setdefault(row, {})[key] = change
    return (
        "<p>Each number as written, and as trained. Red rose and blue fell; "
        "a row's strongest colour is its largest change.</p>"
        + "".join(
            _heat_row(name, changes)
            for name, changes in sorted(rows.items(), key=lambda row: " " in row[0])
        )
    )


def _heat_row(name: str, changes: Changes) -> str:
    moved = {key: trained - written for key, (written, trained) in changes.items()}
    largest = sorted(moved, key=lambda key: -abs(moved[key]))[:_MOST_CELLS]
    scale, cells = abs(moved[largest[0]]) or 1, []
    for key in sorted(largest, key=lambda key: -moved[key]):
        tint = f"{COLOURS[moved[key] < 0]}{round(150 * abs(moved[key]) / scale):02x}"
        written, trained = changes[key]
        cells.append(
            f'<span style="background:{tint}"><b>{escape(key)}</b>'
            f"<small>{written:g}</small>{trained:z.{2 if abs(trained) < 1000 else 0}f}</span>"
        )
    more = f" ({len(largest)} of {len(moved):,}, those that moved most)" * (
        len(moved) > len(largest)
    )
    return f'<h3>{escape(name)}{more}</h3><div class="heat">{"".join(cells)}</div>'
