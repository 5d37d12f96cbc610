"""The figures of a cross-validation, and their tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rulelang.results.scoring import Score
from rulelang.results.scoring.tables import TextTable, as_html, as_text, percent

_TITLES = {"default": "refined", "ann": "plain network", "no-rules": "without rules"}
_MOST_CLASSES = 6
"""With more, a row has no room for each class's figures."""


class Difference(NamedTuple):
    """In accuracy, with its 95% interval. One split gives no interval."""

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

    def spread(self, method: str) -> float | None:
        """The standard deviation of the method's accuracy from split to split."""
        accuracies = [each.accuracy for each in self.by_split[method]]
        return float(np.std(accuracies, ddof=1)) if len(accuracies) > 1 else None

    def difference(self, method: str, other: str) -> Difference:
        """By the corrected resampled t-test of Nadeau and Bengio, as splits share training data."""
        mean = self.pooled[method].accuracy - self.pooled[other].accuracy
        pairs = list(zip(self.by_split[method], self.by_split[other], strict=True))
        if len(pairs) < 2:
            return Difference(mean, None, None)
        sizes = np.array([a.positions for a, _ in pairs])
        residuals = (
            np.array([a.correct - b.correct for a, b in pairs]) - mean * sizes
        ) / sizes.mean()
        error = float(np.sqrt(residuals.var(ddof=1) * (1 / len(pairs) + self.test_ratio)))
        reach = student_quantile(len(pairs) - 1) * error
        return Difference(mean, mean - reach, mean + reach)

    def to_dict(self) -> dict[str, Any]:
        methods = {
            method: {
                **pooled.to_dict(),
                "spread": self.spread(method),
                "splits": [each.accuracy for each in self.by_split[method]],
            }
            for method, pooled in self.pooled.items()
        }
        differences = [
            {"method": b, "minus": a, **self.difference(b, a)._asdict()}
            for a, b in combinations(self.pooled, 2)
        ]
        return {"protocol": self.description, "methods": methods, "differences": differences}

    def tables(self) -> list[TextTable]:
        first = next(iter(self.pooled.values()))
        names = first.names if len(first.names) <= _MOST_CLASSES else ()
        heading = ["method", "accuracy", "spread", *["errors"] * (first.unit == "records")]
        heading += ["span F1"] * bool(first.spans) + [*names, *(f"r({name})" for name in names)]
        rows = []
        for method, pooled in self.pooled.items():
            spread = self.spread(method)
            row = [_title(method), percent(pooled.accuracy)]
            row.append("" if spread is None else f"{100 * spread:.1f}")
            row += [f"{pooled.positions - pooled.correct:,}"] * (first.unit == "records")
            row += [f"{100 * pooled.spans.f1:.2f}"] if pooled.spans else []
            row += [percent(pooled.classes[name].recall) for name in names]
            rows.append(row + [f"{pooled.classes[name].mcc:.2f}" for name in names])
        tables = [
            TextTable("<", (), [[self.description]]),
            TextTable("<" + ">" * (len(heading) - 1), heading, rows),
        ]
        if pairs := list(combinations(self.pooled, 2)):
            rows = [[f"{_title(b)} - {_title(a)}", str(self.difference(b, a))] for a, b in pairs]
            tables.append(TextTable("<<", ["difference", "points (95% interval)"], rows))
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
        methods = list(next(iter(self.points.values())).pooled)
        heading = ["training records", *map(_title, methods)]
        rows = [
            [f"{size:,}", *(percent(each.pooled[method].accuracy) for method in methods)]
            for size, each in self.points.items()
        ]
        if len(methods) > 1:
            heading.append(f"{_title(methods[-1])} - {_title(methods[-2])} (95% interval)")
            for row, each in zip(rows, self.points.values(), strict=True):
                row.append(str(each.difference(methods[-1], methods[-2])))
        return [
            TextTable("<", (), [[self.description]]),
            TextTable(">" * len(heading), heading, rows),
        ]


def _title(method: str) -> str:
    return _TITLES.get(method, method)
