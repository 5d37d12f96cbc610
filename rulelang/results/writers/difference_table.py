"""The differences between two theories, as a table and a summary."""

from __future__ import annotations

from rulelang.program import Program
from rulelang.results.scoring.differences import (
    BOTH,
    FIRST,
    NEITHER,
    SECOND,
    DifferenceFinder,
    Differences,
)
from rulelang.results.scoring.figures import share
from rulelang.results.scoring.tables import TextTable, as_text, percent
from rulelang.results.writers.fields import Words
from rulelang.results.writers.page_columns import Column, distinct
from rulelang.results.writers.paging import Page


def difference_columns(found: Differences, names: tuple[str, str], other: Program) -> list[Column]:
    labels = [*found.block.class_labels, "?"]
    other_labels = [*(each.labels[0] for each in other.classes), "?"]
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


def difference_summary(comparison: DifferenceFinder, names: tuple[str, str], unit: str) -> str:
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
    return f"{summary}\n{as_text([TextTable('<>', (), rows)])}"
