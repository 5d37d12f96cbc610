"""The tables below the record, as HTML. Each count that has places is a link to them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, cast
from urllib.parse import quote

from rulelang.report import training_history
from rulelang.report.page_study import PageStudy
from rulelang.report.place_sets import PlaceSets, cell_key
from rulelang.report.tracks import COLOURS
from rulelang.results.scoring import Score
from rulelang.results.scoring.tables import as_html, movement_table, percent, score_tables

if TYPE_CHECKING:
    from rulelang.learning.base_model import BaseModel

_WIDEST_MATRIX = 40
_LISTED_CELLS = 100
"""With more classes than that, so many of the commonest confusions are listed."""
_CONFUSIONS = ("observed", "observed \\ predicted")
"""How `score` heads the table that the matrix here replaces."""


def sections(study: PageStudy, place_sets: PlaceSets) -> str:
    found: dict[str, str] = {}
    if score := study.score:
        tables = [t for t in score_tables(score) if not (t.heading and t.heading[0] in _CONFUSIONS)]
        found["Scores"] = as_html(tables)
        if score.positions:
            found["Confusion matrix"] = _confusions(score)
        if place_sets.misjudged:
            found["Missed and false"] = _misjudged(place_sets)
        if study.earlier and study.earlier.score:
            table = movement_table(study.earlier.score, score)
            if moved := [row for row in table.rows if row[2][:1] in ("+", "-")]:
                found[f"Moved from {study.earlier.title}"] = as_html([table._replace(rows=moved)])
    if study.is_model:
        found |= training_history.sections(cast("BaseModel", study.predictor))
    if place_sets.rules:
        found["Rule coverage" + ", as written" * study.is_model] = _coverage(study, place_sets)
    return "".join(
        f'<section class="{title.split()[0].lower()}"><h2>{title}</h2>{body}</section>'
        for title, body in found.items()
    )


def _link(text: str, key: str) -> str:
    if text in ("", "0", "never"):
        return text
    return f'<a href="#places={quote(key, safe=":")}" data-places="{escape(key)}">{text}</a>'


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Each row has a name, as text, and then its cells, as HTML."""
    titles = "".join(f"<th>{escape(each)}</th>" for each in heading)
    body = "".join(f"<tr><th>{escape(name)}</th>{''.join(cells)}</tr>" for name, *cells in rows)
    table = f"<table><thead><tr>{titles}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="linked">{table}</div>'


def _misjudged(place_sets: PlaceSets) -> str:
    rows = (
        [title, *(f"<td>{_link(f'{len(place_sets.places(key)):,}', key)}</td>" for key in keys)]
        for title, *keys in place_sets.misjudged
    )
    return _table(["", "missed", "false"], rows)


def _confusions(score: Score) -> str:
    def cell(row: int, column: int) -> str:
        count = int(score.confusion[row, column])
        share = count / max(score.confusion[row].sum(), 1)
        return (
            f'<td style="background:{COLOURS[row == column]}{round(130 * share):02x}" '
            f'title="{percent(share)} of the row">'
            f"{_link(f'{count:,}', cell_key(score.names[row], score.columns[column]))}</td>"
        )

    rows, columns = range(len(score.names)), range(len(score.columns))
    if len(rows) <= _WIDEST_MATRIX:
        cells = ([score.names[row], *(cell(row, each) for each in columns)] for row in rows)
        about = "A row for each observed class, and a column for each predicted one."
        return f"<p>{about}</p>{_table(['', *score.columns], cells)}"
    pairs = [(r, c) for r in rows for c in columns if r != c and score.confusion[r, c]]
    pairs = sorted(pairs, key=lambda pair: -score.confusion[pair])[:_LISTED_CELLS]
    cells = ([f"{score.names[r]}, labelled {score.columns[c]}", cell(r, c)] for r, c in pairs)
    return f"<p>The commonest confusions.</p>{_table(['', score.unit], cells)}"


def _coverage(study: PageStudy, place_sets: PlaceSets) -> str:
    table, summary, rows = study.coverage.table(), study.coverage.summary(), []
    for (key, each), (name, *texts) in zip(place_sets.rules.items(), table.rows, strict=True):
        cells = dict(zip(table.heading[1:], map(escape, texts), strict=True))
        cells["fires"] = _link(cells["fires"], key)
        if cells.get("precision"):
            wrong = _link(f"{each.labelled - each.right:,}", f"{key}:wrong")
            cells["precision"] += f" <small>({wrong} wrong)</small>"
        rows.append([name, *(f"<td>{cell}</td>" for cell in cells.values())])
    return (
        f"<p>{escape(summary[0].upper() + summary[1:])}. A rule fires <i>alone</i> where no other "
        f"rule for its head does.</p>{_table(table.heading, rows)}"
    )
