"""The places behind each figure. A key, such as `cell:helix:coil`, names a set of them.

Keys stand in the page's address, so they are made of names that outlast an edit.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.explain.coverage import RuleCoverage
from rulelang.explain.wording import line
from rulelang.report.matches import WRONG, JudgedStretches, Side
from rulelang.report.page_study import PageStudy, Truths
from rulelang.results.spans import RunFinder, Runs

PAGE = 1_000
"""How many places one answer holds."""
Places = NDArray[np.int64]
"""A row for each, in order: its record, and the positions from one up to another, all from 0."""
Sets = dict[str, tuple[str, Callable[[], Places]]]
"""For each key, a title and what finds its places."""


class Misjudged(NamedTuple):
    """The keys of the missed and the false stretches of one kind."""

    title: str
    missed: str
    false: str


def cell_key(observed: str, predicted: str) -> str:
    return f"cell:{observed}:{predicted}"


class PlaceSets:
    def __init__(self, study: PageStudy, matches: Mapping[str, JudgedStretches]) -> None:
        self._study, self._sets, self.misjudged = study, Sets(), list[Misjudged]()
        self.places = lru_cache(8)(lambda key: self._set(key)[1]())
        for key, rows in ({"wrong": study.wrong} | study.moves).items():
            if rows is not None:
                self._sets[key] = key, partial(self._runs_of, rows)
        if score := study.score:
            for row, column in np.argwhere(score.confusion).tolist():
                seen, given = score.names[row], score.columns[column]
                title = f"{seen}, labelled {given}"
                self._sets[cell_key(seen, given)] = title, partial(self._cell, row, column)
        for each in matches.values():
            self._add_misjudged(each)

    def _add_misjudged(self, matches: JudgedStretches) -> None:
        if not matches.observed:
            return
        nouns = ("event", "alarm") if matches.noun == "event" else (matches.noun,) * 2
        sides = [
            *zip(("missed", "false"), nouns, (matches.observed, matches.predicted), strict=True)
        ]
        for kind, name in enumerate(matches.kinds):
            for way, by in enumerate(matches.ways):
                keys, by = [], by and f" ({by})"
                for word, noun, side in sides:
                    keys.append(":".join([word, noun, name, *[str(way)] * (way > 0)]))
                    finder = partial(_wrong_stretches, side, kind, way)
                    self._sets[keys[-1]] = f"{word} {name} {noun}s{by}", finder
                self.misjudged.append(Misjudged(f"{name} {matches.noun}s{by}", *keys))

    @cached_property
    def rules(self) -> dict[str, RuleCoverage]:
        """By key. With `:wrong` after it, a key is of those places that speak against the rule."""
        found, seen = {}, Counter[str]()
        for each in self._study.coverage.rules:
            seen[each.rule.head] += 1
            found[f"rule:{each.rule.head}:{seen[each.rule.head]}"] = each
        return found

    def keys(self) -> Iterator[str]:
        yield from self._sets
        for key, each in self.rules.items():
            yield from [key] + [f"{key}:wrong"] * (each.precision is not None)

    def _set(self, key: str) -> tuple[str, Callable[[], Places]]:
        study = self._study
        if not key.startswith("rule:") or not (found := self.rules.get(key.removesuffix(":wrong"))):
            return self._sets.get(key) or (key, lambda: np.zeros((0, 3), np.int64))
        title, fires = f"{line(found.rule.span)} fires", partial(study.fires, found.rule)
        if key in self.rules or study.truth is None or not found.for_class:
            return title, lambda: self._runs_of(fires())
        truth, number = study.truth, study.result.classes.index(found.for_class)
        title += f", but not on {found.for_class}"
        return title, lambda: self._runs_of(fires() & (truth >= 0) & (truth != number))

    def page(self, key: str, number: int) -> dict[str, Any]:
        """`heads` has the first place of each page, by which the page can find any other."""
        places = self.places(key)
        return {
            "title": self._set(key)[0],
            "total": len(places),
            "size": PAGE,
            "heads": places[::PAGE].tolist(),
            "places": places[number * PAGE :][:PAGE].tolist(),
        }

    @cached_property
    def _cells(self) -> Runs:
        result, truth = self._study.result, self._study.truth
        assert truth is not None
        cells = truth.astype(np.int32) * (len(result.classes) + 1) + result.class_codes()
        return RunFinder().add(result, cells).closed()

    def _cell(self, row: int, column: int) -> Places:
        number = row * (len(self._study.result.classes) + 1) + column
        return self._placed(self._cells.pick(self._cells.values == number))

    def _runs_of(self, rows: Truths) -> Places:
        return self._placed(RunFinder().add(self._study.result, rows.view(np.int8) - 1).closed())

    def _placed(self, runs: Runs) -> Places:
        records, firsts, lasts = runs.located(self._study.result)
        return np.column_stack([records, firsts - 1, lasts])


def _wrong_stretches(side: Side, kind: int, way: int) -> Places:
    records, kinds, starts, ends = side.rows
    chosen = (kinds == kind) & (side.verdicts[way] == WRONG)
    places: Places = np.column_stack([records, starts, ends])[chosen]
    return places[np.lexsort(places.T[::-1])]
