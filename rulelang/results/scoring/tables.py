"""Scores as small tables, for a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rulelang.results.scoring.events import EventScore
from rulelang.results.scoring.figures import Score
from rulelang.results.scoring.ranking import Ranking
from rulelang.results.scoring.wrong_labels import Mistakes

_WIDEST_MATRIX = 10
"""With more classes, the commonest confusions are listed in place of the matrix."""


class TextTable(NamedTuple):
    """`align` has a `<` or a `>` for each column. A table may have no heading."""

    align: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]


def as_text(tables: Iterable[TextTable]) -> str:
    return "\n\n".join(map(_text, tables))


def _text(table: TextTable) -> str:
    rows = [list(map(_printable, row)) for row in (table.heading, *table.rows) if row]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(table.align, widths, strict=True)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text)


def as_html(tables: Iterable[TextTable]) -> str:
    from html import escape

    def row(tag: str, cells: Sequence[str], align: str) -> str:
        sides = ("left" if side == "<" else "right" for side in align)
        return "".join(
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=False)
        )

    return "".join(
        f"<table><thead><tr>{row('th', heading, align)}</tr></thead><tbody>"
        + "".join(f"<tr>{row('td', cells, align)}</tr>" for cells in rows)
        + "</tbody></table>"
        for align, heading, rows in tables
    )


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}%"


def score_tables(score: Score) -> list[TextTable]:
    labels = _label_tables(score) if score.positions or not score.features else []
    return [*labels, _features(score)] if score.features else labels


def _features(score: Score) -> TextTable:
    rows = [
        [kind, title, *(f"{count:,}" for count in each)]
        + [percent(figure) for figure in (each.precision, each.recall, each.f1)]
        for kind, scores in score.features.items()
        for title, each in scores.titled.items()
    ]
    heading = ["feature", "by", "observed", "predicted", "right", "precision", "recall", "F1"]
    return TextTable("<<>>>>>>", heading, rows)


def _label_tables(score: Score) -> list[TextTable]:
    overall = [
        [
            "accuracy",
            percent(score.accuracy),
            f"{score.correct:,} of {score.positions:,} {score.unit}",
        ],
        ["baseline", percent(score.baseline), f"always {score.commonest}"],
        ["MCC", f"{score.mcc:.3f}", ""],
    ]
    if spans := score.spans:
        counts = (
            f"{spans.correct:,} of {spans.observed:,} spans, with {spans.predicted:,} predicted"
        )
        overall.append(["span F1", f"{100 * spans.f1:.2f}", counts])
    elif score.shows_sov:
        overall.append(["SOV'99", percent(score.sov), ""])
    tables = [TextTable("<><", (), overall), _classes(score), _confusion(score)]
    if score.events:
        tables.insert(1, _events(score))
    return [*tables, _chunks(score)] if score.spans else tables


def _classes(score: Score) -> TextTable:
    heading = ["class", "observed", "predicted", "precision", "recall", "correlation"]
    heading += ["SOV'99"] * score.shows_sov + ["ROC AUC", "avg precision"] * bool(score.rankings)
    rows = [
        [
            name,
            f"{each.observed:,}",
            f"{each.predicted:,}",
            percent(each.precision),
            percent(each.recall),
            f"{each.mcc:.2f}",
            *[percent(each.sov)] * score.shows_sov,
            *_ranked(score.rankings.get(name)) * bool(score.rankings),
        ]
        for name, each in score.classes.items()
    ]
    return TextTable("<" + ">" * (len(heading) - 1), heading, rows)


def _event_figures(counts: EventScore) -> dict[str, tuple[float | None, Callable[[float], str]]]:
    unit = "a day" if counts.has_times else "in 1,000 rows"
    return {
        "events": (counts.events, "{:,}".format),
        "found": (counts.found, "{:,}".format),
        "false episodes": (counts.false_episodes, "{:,}".format),
        f"false {unit}": (counts.false_rate, "{:,.2f}".format),
        "median delay": (counts.delay, _duration if counts.has_times else "{:,g} rows".format),
        "event score": (counts.figure, "{:.3f}".format),
    }


def _duration(seconds: float) -> str:
    units = {"d": 86_400, "h": 3_600, "min": 60}
    unit = next((each for each, size in units.items() if seconds >= 2 * size), "s")
    return f"{round(seconds / units.get(unit, 1), 1 if seconds >= 1 else 6):g}{unit}"


def _events(score: Score) -> TextTable:
    figures = {name: _event_figures(counts) for name, counts in score.events.items()}
    rows = [
        [name, *("" if figure is None else show(figure) for figure, show in each.values())]
        for name, each in figures.items()
    ]
    heading = ["alarm", *next(iter(figures.values()))]
    return TextTable("<" + ">" * (len(heading) - 1), heading, rows)


def _ranked(ranking: Ranking | None) -> list[str]:
    return [f"{ranking.roc_auc:.3f}", f"{ranking.average_precision:.3f}"] if ranking else ["", ""]


def precision_recall_tables(score: Score) -> list[TextTable]:
    """A table for each class but the commonest."""
    if not score.rankings:
        return [
            TextTable(
                "<",
                (),
                [["no precision-recall table: it needs probabilities, and two classes"]],
            )
        ]
    return [
        TextTable(
            ">>>>",
            [f"p({name}) at least", "recall", "precision", "false alarms"],
            [[f"{threshold:.4g}", *map(percent, shares)] for threshold, *shares in ranking.points],
        )
        for name, ranking in score.rankings.items()
        if name != score.commonest
    ]


def _confusion(score: Score) -> TextTable:
    named = list(zip(score.names, score.confusion.tolist(), strict=True))
    if len(named) <= _WIDEST_MATRIX:
        rows = [[name, *(f"{count:,}" for count in counts)] for name, counts in named]
        return TextTable(
            "<" + ">" * len(score.columns), ["observed \\ predicted", *score.columns], rows
        )
    cells = [
        (count, name, other)
        for name, counts in named
        for other, count in zip(score.columns, counts, strict=True)
        if count and other != name
    ]
    cells = sorted(cells, key=lambda cell: -cell[0])[:_WIDEST_MATRIX]
    rows = [[name, other, f"{count:,}"] for count, name, other in cells]
    return TextTable("<<>", ["observed", "most often mistaken for", score.unit], rows)


def _chunks(score: Score) -> TextTable:
    rows = [
        [name, f"{each.observed:,}", f"{each.predicted:,}"]
        + [f"{100 * figure:.2f}" for figure in (each.precision, each.recall, each.f1)]
        for name, each in [*score.chunk_types.items(), ("all", score.spans)]
        if each
    ]
    return TextTable(
        "<>>>>>", ["spans", "observed", "predicted", "precision", "recall", "F1"], rows
    )


def _figures(score: Score) -> dict[str, tuple[float, Callable[[float], str]]]:
    """The figures by which scores are compared, each with the way to print it."""
    figures = _label_figures(score) if score.positions else {}
    for kind, scores in score.features.items():
        for title, each_way in scores.titled.items():
            figures[f"{kind} F1, {title}"] = each_way.f1, percent
    return figures


def _label_figures(score: Score) -> dict[str, tuple[float, Callable[[float], str]]]:
    figures: dict[str, tuple[float, Callable[[float], str]]] = {
        score.unit: (score.positions, "{:,}".format),
        "accuracy": (score.accuracy, percent),
        "baseline": (score.baseline, percent),
        "MCC": (score.mcc, "{:.3f}".format),
    }
    if score.spans:
        for title in ("precision", "recall", "F1"):
            figure = 100 * getattr(score.spans, title.lower())
            figures[f"span {title}"] = figure, "{:.2f}".format
    elif score.shows_sov and score.sov is not None:
        figures["SOV'99"] = score.sov, percent
    for name, counts in score.events.items():
        for title, (amount, show) in _event_figures(counts).items():
            if amount is not None:
                figures[f"{name} {title}"] = amount, show
    for name, each in score.classes.items():
        figures[f"{name} precision"] = each.precision, percent
        figures[f"{name} recall"] = each.recall, percent
        figures[f"{name} correlation"] = each.mcc, "{:.2f}".format
        if ranking := score.rankings.get(name):
            figures[f"{name} ROC AUC"] = ranking.roc_auc, "{:.3f}".format
            figures[f"{name} avg precision"] = ranking.average_precision, "{:.3f}".format
    return figures


def side_by_side(names: Sequence[str], scores: Sequence[Score]) -> str:
    """A column of figures for each score."""
    columns = [_figures(score) for score in scores]
    rows = [
        [title, *(each[title][1](each[title][0]) if title in each else "" for each in columns)]
        for title in dict.fromkeys(title for column in columns for title in column)
    ]
    return _text(TextTable("<" + ">" * len(scores), ["", *names], rows))


def movement(before: Score, after: Score) -> str:
    return _text(movement_table(before, after))


def movement_table(before: Score, after: Score) -> TextTable:
    """The new figures, and how far each has moved."""
    old, rows = _figures(before), []
    for title, (figure, show) in _figures(after).items():
        change = figure - old[title][0] if title in old else 0
        moved = f"{'+' if change > 0 else '-'}{show(abs(change))}" if change else ""
        rows.append([title, show(figure), moved])
    gained = after.correct - before.correct
    rows.insert(1, ["correct", f"{after.correct:,}", f"{gained:+,}" if gained else "no change"])
    return TextTable("<>>", (), rows)


def mistake_tables(mistakes: Mistakes, score: Score) -> list[TextTable]:
    if not mistakes.spans:
        return [TextTable("<", (), [["no label is wrong"]])]
    if score.unit == "records":
        rows = [[each.record, each.observed, each.predicted] for each in mistakes.spans]
        return [TextTable("<<<", ["wrong records", "observed", "predicted"], rows)]
    records = [
        [name, f"{wrong:,}", f"{positions:,}", percent(1 - wrong / positions)]
        for name, wrong, positions in mistakes.records
    ]
    spans = [
        [name, f"{start}-{end}", f"{end - start + 1:,}", observed, predicted]
        for name, start, end, observed, predicted in mistakes.spans
    ]
    return [
        TextTable("<>>>", ["worst records", "wrong", "positions", "accuracy"], records),
        TextTable("<>><<", ["longest wrong spans", "at", "length", "observed", "predicted"], spans),
    ]
