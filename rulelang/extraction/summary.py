"""What is said about an extracted theory: how well it does, and what changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rulelang.errors import counted
from rulelang.extraction.repair.diff import Change
from rulelang.learning.usable_labels import Misfit
from rulelang.results.scoring.tables import TextTable, as_text, percent


@dataclass(frozen=True)
class Report:
    """`accuracy` is by name, `original`, `model` and `rules`, on `rows` labels not fitted to.

    `agreement` is how often the rules give the model's label there. `checks` has the title of
    each test and property that was dropped, or that now fails, with the reason.
    """

    accuracy: Mapping[str, float]
    agreement: float | None
    rows: int
    source: str
    """The file of those labels."""
    held_out: bool
    """Whether they are a part of the data that were given to fit to."""
    changes: Sequence[Change]
    checks: Sequence[tuple[str, str]]
    remark: str = ""
    """What more must be known to read the accuracies."""
    misfits: Sequence[Misfit] = ()
    """The records whose labels no path of the grammar gives."""

    def __str__(self) -> str:
        return self.text()

    def text(self, most: int | None = None) -> str:
        """With at most `most` changes listed."""
        rows = [[f"  {name}", percent(share)] for name, share in self.accuracy.items()]
        if self.agreement is not None:
            rows.append(["  rules agree with model", percent(self.agreement)])
        where = (
            "held out of the fitting" if self.held_out else f"of {self.source or 'other records'}"
        )
        parts = [f"accuracy on {self.rows:,} labels {where}:\n" + _table("<>", rows)]

        parts[0] += self.remark and f"\n{self.remark}"
        if self.agreement is not None and self.held_out:
            parts[0] += (
                "\nIf the model was trained on them, these are too high: --on takes new records."
            )

        rows = [
            [f"  {100 * effect:+.2f}", f"line {line}" if line else "", text]
            for text, line, effect in self.changes[:most]
        ]
        if more := len(self.changes) - len(rows):
            rows.append(["", "", f"and {counted(more, 'smaller change')}"])
        heading = "what changed, with about how many points of accuracy each is worth:\n"
        parts.append(heading + _table("><<", rows) if rows else "nothing changed")

        for reason in dict.fromkeys(reason for _, reason in self.checks):
            titles = [f"  {title}" for title, why in self.checks if why == reason]
            parts.append(f"{reason}:\n" + _table("<", [[title] for title in titles]))
        return "\n\n".join(parts)


def _table(align: str, rows: Sequence[Sequence[str]]) -> str:
    return as_text([TextTable(align, (), rows)])
