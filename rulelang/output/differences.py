"""The differences between two theories, as a table and a summary."""

from __future__ import annotations

from rulelang.output.cells import Words
from rulelang.output.columns import Column, distinct
from rulelang.output.page import Page
from rulelang.predictor import Predictor
from rulelang.scoring.differences import BOTH, FIRST, NEITHER, SECOND, Comparison, Differences
from rulelang.scoring.figures import share
from rulelang.scoring.tables import Table, as_text, percent


def difference_columns(
    found: Differences, names: tuple[str, str], other: Predictor
) -> list[Column]:
    labels = [*found.block.class_labels, "?"]
    other_labels = [each.labels[0] for each in other.program.classes]
    columns: list[Column] = [
        ("record", Words(Page(found.block).names, found.records)),
        ("start", found.starts),
        ("end", found.ends),
        (names[0], Words.of(labels, found.first)),
        (names[1], Words.of(other_labels, found.second)),
        ("observed", Words.of(labels, found.observed % len(labels))),
        ("right", Words.of(["neither", *names, "both", "?"], found.right)),
    ]
    return list(zip(distinct(n for n, _ in columns), (v for _, v in columns), strict=True))


def difference_summary(comparison: Comparison, names: tuple[str, str], unit: str) -> str:
    counts, total = comparison.differing.tolist(), int(comparison.differing.sum())
    if not total:
        return f"the labels agree at all {comparison.rows:,} {unit}"
    summary = (
        f"the labels differ at {total:,} of {comparison.rows:,} {unit} "
        f"({percent(share(total, comparison.rows))})"
    )
    verdicts = {FIRST: names[0], SECOND: names[1], NEITHER: "neither"}
    if not any(counts[: BOTH + 1]):
        return summary
    rows = [[f"{name} is right", f"{counts[who]:,}"] for who, name in verdicts.items()]
    rows += [["both are right", f"{counts[BOTH]:,}"]] * bool(counts[BOTH])
    return f"{summary}\n{as_text([Table('<>', (), rows)])}"
