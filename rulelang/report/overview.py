"""What the page starts from: the theory's parts, the data's kind, and the leading figures."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rulelang.data.batch import Symbols
from rulelang.program import LABEL, Input
from rulelang.report import record_tiles
from rulelang.report.page_study import PageStudy
from rulelang.report.record_facts import FactFinder
from rulelang.report.record_tiles import TileMaker
from rulelang.report.tracks import UNFIT, class_colours
from rulelang.results.path_names import NO_PATH, on_path
from rulelang.results.scoring.events import has_events
from rulelang.results.scoring.tables import movement_table, percent
from rulelang.results.unfit import Unfit
from rulelang.results.writers.instants import Instants
from rulelang.source import Source
from rulelang.syntax.mistakes import KEYWORDS

_LEADING = ("accuracy", "MCC", "span F1", " event score", " F1, both ends")
"""How the titles of the figures at the top of the page end."""
_MOST_FIGURES = 4


def text_input(study: PageStudy) -> Input | None:
    """The input that holds words, if the data are text."""
    if has_events(study.program) or study.program.time:
        return None
    for each in study.program.inputs:
        column = study.batch.columns[each.name]
        words = column.vocabulary if each.kind == "symbol" and isinstance(column, Symbols) else ()
        if any(len(word) > 1 for word in words):
            return each
    return None


def subjects_of(study: PageStudy) -> list[str]:
    """All that can be explained. The first is what is explained unasked."""
    program = study.program
    names = [*program.predicates, *program.values, *on_path(program)]
    return list(dict.fromkeys([*([LABEL] if program.classes else program.outputs), *names]))


def listed_sources(sources: Sequence[Source]) -> list[dict[str, str]]:
    return [{"name": Path(each.name).name, "text": each.text} for each in sources]


def overview(study: PageStudy, finder: FactFinder, tiles: TileMaker) -> dict[str, Any]:
    program, batch, grammar = study.program, study.batch, study.mapped.grammar
    words, drawn, unfit = text_input(study), tiles.drawn, Unfit()
    unfit.add(study.result)
    present = () if study.result.codes is None else set(study.result.codes[:100_000].tolist())
    classes = [
        {"name": each.name, "label": each.labels[0], "colour": colour}
        for each, colour in zip(program.classes, class_colours(study.mapped, present), strict=True)
    ]
    symbols = (s for c in batch.columns.values() if isinstance(c, Symbols) for s in c.vocabulary)
    counts = ({"wrong": study.wrong} | study.moves).items()
    return {
        "name": study.predictor.name,
        "data": Path(batch.source).name,
        "size": [len(batch), batch.positions],
        "domain": "text" if words else "log" if has_events(program) or program.time else "sequence",
        "words": words and program.inputs.index(words),
        "widest": 0 if words else max(map(len, symbols), default=0),
        "anchor": program.anchor,
        "model": study.is_model,
        "strands": study.has_strands,
        "reordered": study.order is not None,
        "elapsed": bool(program.time and Instants.of(batch, program.time).is_elapsed.all()),
        "inputs": [
            {"name": each.name, "kind": "time" if each.is_time else each.kind}
            for each in program.inputs
        ],
        "classes": [*classes, {"name": "no path", "label": NO_PATH, "colour": UNFIT}],
        "quiet": tiles.quiet,
        "observed": study.wrong is not None,
        "counts": {name: int(np.count_nonzero(rows)) for name, rows in counts if rows is not None},
        "earlier": study.earlier and study.earlier.title,
        "figures": _figures(study),
        "chances": bool(grammar) or (study.is_model and not program.anchor),
        "path": [
            {"names": names, "class": place.label}
            for names, place in zip(grammar.names, grammar.decode.automaton.places, strict=True)
        ]
        if grammar and not study.is_model
        else [],
        "spans": drawn
        and {"noun": drawn.noun, "kinds": drawn.kinds, "observed": bool(drawn.observed)},
        "features": [each.name for each in program.features],
        "curves": [
            {
                "title": track.title,
                "limits": track.limits,
                "bound": bound and [bound[0], bound[1].title],
                "extra": is_extra,
            }
            for track, bound, is_extra in finder.curves
        ],
        "predicates": finder.predicates,
        "subjects": subjects_of(study),
        "sources": listed_sources(study.theory.loaded.rule_files),
        "keywords": KEYWORDS,
        "tiles": [record_tiles.BINS, record_tiles.STEP, record_tiles.WHOLE],
        "notes": [f"{note[0].upper()}{note[1:]}." for note in unfit.notes(study.predictor.name)]
        + _undrawn(study, finder),
    }


def _figures(study: PageStudy) -> list[list[str]]:
    """Each one's title, its value, and how far it has moved."""
    if not (score := study.score):
        return []
    before = study.earlier and study.earlier.score
    rows = [list(row) for row in movement_table(before or score, score).rows]
    found = [row for row in rows if row[0].endswith(_LEADING)][:_MOST_FIGURES]
    if score.positions and before and study.is_model:
        found.append(["accuracy before training", percent(before.accuracy), ""])
    if score.positions:
        found.append([f"always {score.commonest}", percent(score.baseline), ""])
    return found


def _undrawn(study: PageStudy, finder: FactFinder) -> list[str]:
    parts = (
        ("curves", sum(not each.is_extra for each in finder.curves), len(finder.all_curves)),
        ("predicates", len(finder.predicates), len(study.program.predicates)),
    )
    return [
        f"Of {n:,} {title}, the first {some} are drawn." for title, some, n in parts if some < n
    ]
