"""What is said about an extracted theory: how well it does, and what changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan

from rulelang.errors import counted
from rulelang.extraction.repair.diff import Change
from rulelang.learning.usable_labels import Misfit
from rulelang.results.scoring.measures import Measure
from rulelang.results.scoring.tables import TextTable, as_text, percent


@dataclass(frozen=True)
class Report:
    """`figures` and `accuracy` are by name, `original`, `model` and `rules`, on `rows` labels.

    Those labels were not fitted to. `figures`, and the changes' effects, are by the `measure`.
    `agreement` is how often the rules give the model's label there. `checks` has the title of each
    test and property that was dropped, that now fails or that barred a change, with the reason.
    """

    measure: Measure
    figures: Mapping[str, float]
    accuracy: Mapping[str, float]
    agreement: float | None
    rows: int
    source: str
    """The file of those labels."""
    held_out: bool
    """Whether they are a part of the data that were given to fit to."""
    changes: Sequence[Change]
    checks: Sequence[tuple[str, str]]
    misfits: Sequence[Misfit] = ()
    """The records whose labels no path of the grammar gives."""

    def __str__(self) -> str:
        return self.text()

    def text(self, most: int | None = None) -> str:
        """With at most `most` changes listed."""
        measure, is_plain = self.measure, self.measure.name == "accuracy"
        rows = [["", measure.title, "accuracy"]]
        rows += [
            [f"  {name}", measure.shown(figure), percent(self.accuracy[name])]
            for name, figure in self.figures.items()
        ]
        where = (
            "held out of the fitting" if self.held_out else f"of {self.source or 'other records'}"
        )
        table = _table("<>>"[: 3 - is_plain], [row[: 3 - is_plain] for row in rows])
        parts = [f"on {self.rows:,} labels {where}:\n{table}"]
        if self.agreement is not None:
            parts[0] += f"\nThe rules agree with the model on {percent(self.agreement)}."
        if self.agreement is not None and self.held_out:
            parts[0] += (
                "\nIf the model was trained on them, these are too high: --on takes new records."
            )

        rows = [
            [f"  {self._worth(effect)}", f"line {line}" if line else "", text]
            for text, line, effect in self.changes[:most]
        ]
        if more := len(self.changes) - len(rows):
            rows.append(["", "", f"and {counted(more, 'smaller change')}"])
        heading = f"what changed, with the {measure.title} that is lost there by undoing each:\n"
        parts += [heading + _table("><<", rows)] if rows else []
        if self.figures["rules"] <= self.figures["original"]:
            said = " on these labels" if rows else ", so the theory is written as it was"
            parts.append(f"nothing was gained{said}")

        for reason in dict.fromkeys(reason for _, reason in self.checks):
            titles = [f"  {title}" for title, why in self.checks if why == reason]
            parts.append(f"{reason}:\n" + _table("<", [[title] for title in titles]))
        return "\n\n".join(parts)

    def _worth(self, effect: float) -> str:
        return "?" if isnan(effect) else self.measure.shown(effect, "+")


def _table(align: str, rows: Sequence[Sequence[str]]) -> str:
    return as_text([TextTable(align, (), rows)])
