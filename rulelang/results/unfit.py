"""Counting the records of a stream that no path through a grammar fits."""

from __future__ import annotations

from dataclasses import dataclass, field

from rulelang.errors import counted
from rulelang.results.prediction import Prediction

_NAMED = 5


@dataclass
class Unfit:
    """How many there are, and the names of the first few. Give it predictions of whole records."""

    strands: bool = False
    """Whether the stream is one from `both_strands`."""
    count: int = 0
    names: list[str] = field(default_factory=list)

    def add(self, result: Prediction) -> Prediction:
        batch, records = result.batch, result.unfit_records().tolist()
        names = [
            batch.name(record) + "/rc" * (self.strands and (batch.first_record + record) % 2)
            for record in records[:_NAMED]
        ]
        self.merge(Unfit(self.strands, len(records), names))
        return result

    def merge(self, later: Unfit) -> None:
        self.count, self.names = self.count + later.count, (self.names + later.names)[:_NAMED]

    def notes(self, theory: str) -> list[str]:
        """One if there are any such records, or else none."""
        if not self.count:
            return []
        names = ", ".join(f"`{name}`" for name in self.names)
        names = "".join(each if each.isprintable() else "?" for each in names)
        records = counted(self.count, "strand" if self.strands else "record")
        note = f"no path of {theory} fits {records}, labelled `?`: {names}"
        if self.count > _NAMED:
            note += ", ...; `eval --where '?' -f bed` lists them all"
        return [f"{note}; `explain` says why"]
