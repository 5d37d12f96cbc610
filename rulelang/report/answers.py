"""The questions that the page asks of a study, and their answers as plain data.

A question is a list: a method's name, and its arguments. Records and positions count from 0.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from rulelang.data.batch import Symbols
from rulelang.errors import RulelangError
from rulelang.explain import finding, steps_at
from rulelang.report.matches import matches_of
from rulelang.report.overview import listed_sources, overview, text_input
from rulelang.report.page_study import PageStudy
from rulelang.report.place_sets import PlaceSets
from rulelang.report.proof_rows import ProofRows, lines_of
from rulelang.report.record_facts import FactFinder
from rulelang.report.record_tiles import TileMaker, top_level
from rulelang.report.sections import sections
from rulelang.source import Diagnostic, Source

_ARGUMENTS: dict[str, tuple[type, ...]] = {
    "records": (),
    "words": (),
    "figures": (),
    "labels": (int, int, int),
    "curves": (int, int, int),
    "why": (int, int, str),
    "places": (str, int),
}
_KEPT_RECORDS = 2
_LONGEST_HEADER = 300


def as_json(data: Any) -> bytes:
    return json.dumps(data, separators=(",", ":"), allow_nan=False, check_circular=False).encode()


def marked(diagnostics: Sequence[Diagnostic], sources: Sequence[Source]) -> list[list[Any]]:
    """Each one's lines, its severity and its words, if it has a place in these sources."""
    return [
        [lines, each.severity, ": ".join(filter(None, [each.message, each.hint]))]
        for each in diagnostics
        if each.span and (lines := lines_of(each.span, sources))
    ]


def problem_of(error: Exception) -> dict[str, Any]:
    """An error, with the text of the files that it points into."""
    diagnostics: Sequence[Diagnostic] = getattr(error, "diagnostics", ())
    sources = list(
        {each.span.source.name: each.span.source for each in diagnostics if each.span}.values()
    )
    says = [f"{each.span}: " * bool(each.span) + each.message for each in diagnostics]
    return {
        "says": says or [str(error)],
        "sources": listed_sources(sources),
        "marks": marked(diagnostics, sources),
    }


class Answers:
    def __init__(self, study: PageStudy) -> None:
        self.study, self._matches = study, matches_of(study)
        self.finder = finder = FactFinder(study)
        self.tiles = TileMaker(study, self._matches, finder)
        self.overview = overview(study, finder, self.tiles)
        self._sources = study.theory.loaded.rule_files
        self._facts = lru_cache(_KEPT_RECORDS)(lambda record: next(finder.of([record])))

    def to(self, question: Any) -> Any:
        """The answer to a question that came from outside, and so may be anything."""
        parts: list[Any] = question if isinstance(question, list) and question else [""]
        name, *arguments = parts
        kinds = _ARGUMENTS.get(name) if isinstance(name, str) else None
        numbers = [each for each in arguments if isinstance(each, int)]
        if kinds != tuple(map(type, arguments)) or not all(0 <= n < 1 << 40 for n in numbers):
            raise RulelangError("there is no such question")
        if kinds and kinds[0] is int and arguments[0] >= len(self.study.batch):
            raise RulelangError(f"there is no record {arguments[0] + 1}")
        if name in ("labels", "curves"):
            record, level, number = arguments
            length = int(self.study.batch.lengths[record])
            bins, step, _ = self.overview["tiles"]
            if level > top_level(length) or number * bins * step**level >= max(length, 1):
                raise RulelangError("the record has no such stretch")
        return getattr(self, name)(*arguments)

    @cached_property
    def place_sets(self) -> PlaceSets:
        return PlaceSets(self.study, self._matches)

    def records(self) -> dict[str, Any]:
        """Columns with an entry for each record."""
        study, batch = self.study, self.study.batch
        names = batch.names
        headers = batch.headers.tolist() if batch.headers else names
        about = [
            header.removeprefix(name).strip()[:_LONGEST_HEADER]
            for name, header in zip(names, headers, strict=True)
        ]
        found = {"name": names, "about": about, "length": batch.lengths.tolist()}
        if study.wrong is not None and study.truth is not None:
            found["labelled"] = study.per_record(study.truth >= 0).tolist()
            found["wrong"] = study.per_record(study.wrong).tolist()
        return found | {name: study.per_record(rows).tolist() for name, rows in study.moves.items()}

    def words(self, most: int | None = None) -> dict[str, Any] | None:
        """Those of all the records, end to end, if they are text."""
        if not (source := text_input(self.study)):
            return None
        column = self.study.batch.columns[source.name]
        assert isinstance(column, Symbols)
        column = column[:most].compacted()
        return {"vocabulary": column.vocabulary, "codes": np.asarray(column.codes).tolist()}

    def figures(self) -> dict[str, Any]:
        """The tables, and what stands beside the source: each rule's count, and any warning."""
        return {"html": sections(self.study, self.place_sets), **self.margins()}

    def margins(self) -> dict[str, Any]:
        rules = self.place_sets.rules.items()
        return {
            "rules": [
                [lines_of(each.rule.span, self._sources), each.fires, key] for key, each in rules
            ],
            "marks": marked(self.study.theory.warnings, self._sources),
        }

    def labels(self, record: int, level: int, number: int) -> dict[str, Any]:
        return self.tiles.labels(record, level, number)

    def curves(self, record: int, level: int, number: int) -> dict[str, Any]:
        return self.tiles.curves(record, level, number, self._facts(record))

    def why(self, record: int, at: int, subject: str) -> dict[str, Any]:
        """The steps that `explain` prints."""
        study, rows = self.study, ProofRows(self._sources)
        names = finding.subjects(subject, study.program)
        finding.position_in(study.batch.records(record, record + 1), at + 1, study.program)
        steps = steps_at(study.predictor, self._facts(record).prover, names, at)
        return {"roots": list(map(rows.tree, steps)), "rows": rows.rows}

    def places(self, key: str, page: int) -> dict[str, Any]:
        return self.place_sets.page(key, page)
