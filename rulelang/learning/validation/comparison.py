"""The figures of a cross-validation, and their tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rulelang.results.scoring import Score
from rulelang.results.scoring.measures import Measure
from rulelang.results.scoring.tables import TextTable, as_html, as_text, percent

_TITLES = {"default": "refined", "ann": "plain network", "no-rules": "without rules"}
_MOST_CLASSES = 6
"""With more, a row has no room for each class's figures."""


class Difference(NamedTuple):
    """With its 95% interval. One split gives no interval."""

    mean: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{100 * self.mean:+.1f}"
        return f"{100 * self.mean:+.1f} ({100 * self.low:+.1f} to {100 * self.high:+.1f})"


def student_quantile(freedom: int, share: float = 0.975) -> float:
    """With t = sqrt(freedom) * tan(angle), the density of the angle is cos ** (freedom - 1)."""
    edges = np.linspace(0, np.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(2 * share - 1, mass / mass[-1], edges[1:])))


class _Tabled:
    def tables(self) -> list[TextTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.tables())

    def _repr_html_(self) -> str:
        return as_html(self.tables())


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(_Tabled):
    """For each method, its score on each split and on all their test records pooled."""

    description: str
    pooled: Mapping[str, Score]
    by_split: Mapping[str, Sequence[Score]]
    test_ratio: float
    """Test records per training record."""
    measure: Measure
    """What the models were trained to maximise."""

    def spread(self, method: str) -> float | None:
        """The standard deviation of the method's accuracy from split to split."""
        accuracies = [each.accuracy for each in self.by_split[method]]
        return float(np.std(accuracies, ddof=1)) if len(accuracies) > 1 else None

    def difference(self, method: str, other: str, measure: str = "accuracy") -> Difference:
        """By the corrected resampled t-test of Nadeau and Bengio, as splits share training data.

        A small split has no MCC of its own. So each counts by how far the pooled difference moves
        without it (a jackknife).
        """
        mean = self.pooled[method].figure(measure) - self.pooled[other].figure(measure)
        if (count := len(self.by_split[method])) < 2:
            return Difference(mean, None, None)
        rest = [
            [self.pooled[name].without(each).figure(measure) for each in self.by_split[name]]
            for name in (method, other)
        ]
        spread = (count - 1) * np.subtract(rest[0], rest[1]).std(ddof=1)
        reach = student_quantile(count - 1) * float(spread * np.sqrt(1 / count + self.test_ratio))
        return Difference(mean, mean - reach, mean + reach)

    def to_dict(self) -> dict[str, Any]:
        methods = {
            method: {
                **pooled.to_dict(),
                "figure": pooled.figure(self.measure.name),
                "spread": self.spread(method),
                "splits": [each.accuracy for each in self.by_split[method]],
            }
            for method, pooled in self.pooled.items()
        }
        differences = [
            {"method": b, "minus": a, **self.difference(b, a)._asdict()}
            | {"figure": self.difference(b, a, self.measure.name)._asdict()}
            for a, b in combinations(self.pooled, 2)
        ]
        return {
            "protocol": self.description,
            "measure": self.measure.name,
            "methods": methods,
            "differences": differences,
        }

    def tables(self) -> list[TextTable]:
        first = next(iter(self.pooled.values()))
        names = first.names if len(first.names) <= _MOST_CLASSES else ()
        measures = [self.measure] * (self.measure.name != "accuracy")
        heading = [
            "method",
            *(each.title for each in measures),
            "accuracy",
            "spread",
            *["errors"] * (first.unit == "records"),
        ]
        shows_spans = not self.measure.needs_order and bool(first.spans)
        heading += ["span F1"] * shows_spans + [*names, *(f"r({name})" for name in names)]
        rows = []
        for method, pooled in self.pooled.items():
            spread = self.spread(method)
            row = [_title(method), *(each.shown(pooled.figure(each.name)) for each in measures)]
            row.append(percent(pooled.accuracy))
            row.append("" if spread is None else f"{100 * spread:.1f}")
            row += [f"{pooled.positions - pooled.correct:,}"] * (first.unit == "records")
            row += [f"{pooled.figure('span-f1'):.3f}"] if shows_spans else []
            row += [percent(pooled.classes[name].recall) for name in names]
            rows.append(row + [f"{pooled.classes[name].mcc:.2f}" for name in names])
        tables = [
            TextTable("<", (), [[self.description]]),
            TextTable("<" + ">" * (len(heading) - 1), heading, rows),
        ]
        if kinds := first.features:
            ways = [(kind, way) for kind, scores in kinds.items() for way in scores.titled]
            rows = [
                [_title(method), *(percent(each.features[k].titled[way].f1) for k, way in ways)]
                for method, each in self.pooled.items()
            ]
            heading = ["F1 of features", *(f"{kind}, {way}" for kind, way in ways)]
            tables.append(TextTable("<" + ">" * len(ways), heading, rows))
        if pairs := list(combinations(self.pooled, 2)):
            titles = {each.name: each.title for each in measures} | {"accuracy": "accuracy"}
            rows = [
                [f"{_title(b)} - {_title(a)}", *(str(self.difference(b, a, n)) for n in titles)]
                for a, b in pairs
            ]
            heading = ["difference (95% interval)", *(f"{each} x 100" for each in titles.values())]
            tables.append(TextTable("<" * len(heading), heading, rows))
        return tables


@dataclass(frozen=True, eq=False, repr=False)
class Curve(_Tabled):
    """A comparison at each number of training records."""

    description: str
    points: Mapping[int, CrossValidation]

    def to_dict(self) -> dict[str, Any]:
        points = [{"records": size, **each.to_dict()} for size, each in self.points.items()]
        return {"protocol": self.description, "curve": points}

    def tables(self) -> list[TextTable]:
        first = next(iter(self.points.values()))
        methods, measure = list(first.pooled), first.measure
        heading = ["training records", *map(_title, methods)]
        rows = [
            [
                f"{size:,}",
                *(measure.shown(each.pooled[method].figure(measure.name)) for method in methods),
            ]
            for size, each in self.points.items()
        ]
        if len(methods) > 1:
            heading.append(f"{_title(methods[-1])} - {_title(methods[-2])}, x 100 (95% interval)")
            for row, each in zip(rows, self.points.values(), strict=True):
                row.append(str(each.difference(methods[-1], methods[-2], measure.name)))
        return [
            TextTable("<", (), [[f"{self.description}: {measure.title}"]]),
            TextTable(">" * len(heading), heading, rows),
        ]


def _title(method: str) -> str:
    return _TITLES.get(method, method)
