"""The report: one HTML page that needs no other file, and may fetch none."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from rulelang.data import Batch, bind
from rulelang.data.annotation import has_features
from rulelang.data.timeline import in_time_order
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.feature_search import searched
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, counted
from rulelang.explain import finding, theory_of
from rulelang.explain.coverage import Coverage, coverage
from rulelang.explain.mapped_theory import mapped_theory
from rulelang.report import record_data, training_history
from rulelang.report.record_data import Records, packed
from rulelang.report.tracks import COLOURS, UNFIT, class_colours
from rulelang.results.path_names import NO_PATH, with_chances
from rulelang.results.scoring import Score
from rulelang.results.scoring.tables import as_html, percent, score_tables
from rulelang.results.strands import labelled_strands, named_strands
from rulelang.results.unfit import Unfit
from rulelang.syntax.mistakes import KEYWORDS

if TYPE_CHECKING:
    from rulelang.learning.base_model import BaseModel

_HERE = Path(__file__).parent
_WIDEST_MATRIX = 30


class ReportPage(NamedTuple):
    html: str
    left_out: list[str]
    """What the page does not show, as it says itself."""


def report(
    predictor: Predictor,
    data: Any,
    *,
    first: Sequence[str | int] = (),
    explained: int | None = None,
    engine: str = "auto",
    progress: Callable[[float], None] = lambda _: None,
) -> ReportPage:
    """The report of a theory or a model on some records.

    data: records, in any form that `predict` takes.
    first: the names or numbers of the records to show before all others.
    explained: how many positions get proofs; by default, as many as keep the page small.
    engine: as for `predict`.
    progress: called with the share of those proofs that is made, from 0 to 1.
    """
    program, theory = predictor.program, theory_of(predictor)
    batch = in_time_order(bind(data, program.inputs, theory=predictor), program)
    if not len(batch):
        raise DataError("the data have no records")
    finding.subjects(None, program)
    batch = labelled_strands(batch, program)
    if program.both_strands and batch.labels is None and not has_features(batch):
        batch = named_strands(batch, program)
    asked = [finding.record_in([batch], each).first_record - batch.first_record for each in first]
    mapped, unfit = mapped_theory(theory), Unfit()
    if program.features and has_features(batch):
        (result,) = searched(predictor, [batch], with_chances(program), engine=engine)
    else:
        result = predictor.predict(batch, show=with_chances(program), engine=engine)
    unfit.add(result)
    shown = Records(mapped, result, theory.loaded.rule_files, engine)
    rows, details = shown.data(asked, explained, progress)
    score = result.score() if shown.labelled.any() or result.found is not None else None
    covered, is_model = coverage(program, [batch], engine), theory is not predictor
    sections = _scores(score) if score else {}
    sections |= training_history.sections(cast("BaseModel", predictor)) if is_model else {}
    if covered.rules:
        sections["Rule coverage" + ", as written" * is_model] = _coverage(covered)
    sizes = {"record": len(batch), "position": batch.positions}
    tiles = {unit + "s" * (n != 1): f"{n:,}" for unit, n in sizes.items()}
    if score and score.positions:
        tiles |= {
            "accuracy": percent(score.accuracy),
            f"always {score.commonest}": percent(score.baseline),
        }
    colours = class_colours(mapped)
    index = {
        "anchor": program.anchor,
        "model": is_model,
        "inputs": [{"name": each.name, "number": each.kind == "number"} for each in program.inputs],
        "classes": [
            {"name": each.name, "label": each.labels[0], "colour": colour}
            for each, colour in zip(program.classes, colours, strict=True)
        ],
        "unfit": {"name": "no path", "label": NO_PATH, "colour": UNFIT},
        "grammar": bool(program.grammar),
        "places": [
            {"names": names, "class": place.label}
            for names, place in zip(grammar.names, grammar.decode.automaton.places, strict=True)
        ]
        if (grammar := mapped.grammar) and not is_model
        else [],
        "curves": [{"title": each.title, "limits": each.limits} for each in shown.curves],
        "predicates": shown.predicates,
        "subjects": shown.subjects,
        "sources": [
            {"name": Path(each.name).name, "text": each.text} for each in theory.loaded.rule_files
        ],
        "keywords": KEYWORDS,
        "records": rows,
    }
    left_out = [f"{note[0].upper()}{note[1:]}." for note in unfit.notes(predictor.name)]
    left_out += _left_out(shown, batch, theory)
    name = predictor.name + " (model)" * is_model
    return ReportPage(_filled(name, batch, tiles, sections, left_out, index, details), left_out)


def _filled(
    name: str,
    batch: Batch,
    tiles: dict[str, str],
    sections: dict[str, str],
    left_out: Sequence[str],
    index: Any,
    details: Sequence[str],
) -> str:
    def text(name: str) -> str:
        return (_HERE / name).read_text(encoding="utf-8")

    script = "\n".join(map(text, ("strip.js", "proof.js", "page.js")))
    notes = "".join(f"<li>{escape(each)}</li>" for each in left_out)
    return Template(text("page.html")).substitute(
        title=escape(name),
        data=escape(Path(batch.source).name),
        tiles="".join(f"<div><b>{each}</b>{escape(title)}</div>" for title, each in tiles.items()),
        sections="".join(
            f'<section class="{title.split()[0].lower()}"><h2>{title}</h2>{body}</section>'
            for title, body in sections.items()
        ),
        left_out=notes and f'<section id="left-out"><h2>Left out</h2><ul>{notes}</ul></section>',
        payload=json.dumps({"index": packed(index), "details": details}),
        style=text("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _scores(score: Score) -> dict[str, str]:
    if not score.positions:
        return {"Scores": as_html(score_tables(score))}
    overall, classes, confusions, *chunks = score_tables(score)
    matrix = _matrix(score) if len(score.names) <= _WIDEST_MATRIX else as_html([confusions])
    return {"Scores": as_html([overall, classes, *chunks]), "Confusion matrix": matrix}


def _matrix(score: Score) -> str:
    rows = []
    for name, counts in zip(score.names, score.confusion.tolist(), strict=True):
        shares = [count / max(sum(counts), 1) for count in counts]
        cells = (
            f'<td style="background:{COLOURS[1]}{round(160 * share):02x}" '
            f'title="{percent(share)} of the row">{count:,}</td>'
            for count, share in zip(counts, shares, strict=True)
        )
        rows.append(f"<tr><th>{escape(name)}</th>{''.join(cells)}</tr>")
    heading = "".join(f"<th>{escape(name)}</th>" for name in ("", *score.columns))
    return (
        "<p>A row for each observed class, and a column for each predicted one.</p>"
        f"<table><thead><tr>{heading}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _coverage(covered: Coverage) -> str:
    summary = covered.summary()
    return (
        f"<p>{escape(summary[0].upper() + summary[1:])}. A rule fires <i>alone</i> where no other "
        f"rule for its head does.</p>{as_html([covered.table()])}"
    )


def _left_out(shown: Records, batch: Batch, theory: BaseTheory) -> list[str]:
    def part(counts: record_data.Totals) -> str:
        return f"{counted(counts.positions, 'position')} in {counted(counts.records, 'record')}"

    whole, notes = batch.positions, []
    if shown.listed.positions < whole or shown.listed.records < len(batch):
        notes.append(f"Sequences and labels are shown for {part(shown.listed)}.")
    if shown.drawn.positions < shown.listed.positions:
        notes.append(f"Curves and predicates are drawn for {part(shown.drawn)}.")
    anchor, explained = theory.program.anchor, shown.explained
    if explained.positions < (len(batch) if anchor else whole):
        kept = counted(explained.records, "record") if anchor else part(explained)
        notes.append(f"Explanations are kept for {kept}.")
    if notes:
        notes.append(
            "The first records and the worst come first: --record names others, and --explain asks "
            "for more explanations. Scores and coverage count all the data."
        )
    for title, some, every in (
        ("curves", shown.curves, shown.all_curves),
        ("predicates", shown.predicates, theory.program.predicates),
    ):
        if len(some) < len(every):
            notes.append(f"Of {len(every):,} {title}, the first {len(some)} are drawn.")
    return notes
