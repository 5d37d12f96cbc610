"""The latent space, written out: as tables for rules, and as a plot."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

import numpy as np

from rulelang.data import Symbols
from rulelang.errors import RulelangError
from rulelang.runtime.replacing import replacing
from rulelang.segments.classifier import Classifier
from rulelang.syntax import ast
from rulelang.syntax.printer import NOWHERE, is_writable, statement_text

_MOST_POINTS, _MOST_NAMED = 4_000, 60


def tables(classifier: Classifier, name: str) -> str:
    """A symbol's entries are its folded-in vector, so their mean over a segment is the segment's.

    One factor scales them all, so that the largest entry is 1.
    """
    vocabulary, space, rank = classifier.vocabulary, classifier.space, classifier.rank
    if not re.fullmatch(r"[a-z]\w*(-\w+)*", name, re.ASCII):
        raise RulelangError(f"a table's name is a lower-case word such as `latent`, not `{name}`")
    if not (source := vocabulary.spelled_by) or classifier.settings.ngrams > 1:
        raise RulelangError(
            "a table has an entry per symbol, so it cannot hold n-grams, or words that read other "
            "positions or several inputs"
        )
    column = classifier.known.batch.columns[source.name]
    assert isinstance(column, Symbols)
    symbols = source.alphabet or column.vocabulary
    vectors = space.vectors(vocabulary.spell(symbols), np.ones(len(symbols), np.int64), rank)
    entries = np.rint(vectors / np.abs(vectors).max() * 1000).astype(int)
    lines = [
        f"% The first {rank} latent dimensions of {len(classifier.known):,} segments, which hold "
        f"{space.energy[rank - 1]:.1%} of their energy.",
        f"% Include this file, and read a table as in `{name}-1({source.name}@k)`.",
        "",
    ]
    for number, units in enumerate(entries.T.tolist(), 1):
        pairs = tuple(
            ast.Pair(NOWHERE, ast.Symbol(NOWHERE, symbol), ast.Number(NOWHERE, Decimal(n) / 1000))
            for symbol, n in zip(symbols, units, strict=True)
            if n and is_writable(symbol)
        )
        table = ast.TableStatement(
            NOWHERE, ast.Name(NOWHERE, f"{name}-{number}"), pairs, fixed=False
        )
        lines.append(statement_text(table))
    return "\n".join(lines) + "\n"


def plot(classifier: Classifier, path: str, axes: tuple[int, int] | None) -> None:
    """The first dimension is mostly what all segments share, so by default it is passed over."""
    from rulelang.report.plot import format_of, save, styled

    format, space, known = format_of(path), classifier.space, classifier.known
    most = len(space.singular)
    axes = axes or ((2, 3) if most > 2 else (1, 2))
    if not 1 <= min(axes) <= max(axes) <= most:
        raise RulelangError(f"the latent space has dimensions 1 to {most}, so {axes} is outside it")
    shown = [axis - 1 for axis in axes]
    drawn = np.random.default_rng(0).permutation(len(known))[:_MOST_POINTS]
    points = space.vectors(classifier.counts[drawn], known.lengths[drawn], most)[:, shown]
    places = (space.basis * space.singular)[:, shown]
    energies = np.diff(space.energy, prepend=0)
    with styled():
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 5), layout="constrained")
        left, right = figure.subplots(1, 2)
        _words(left, places, classifier.words)
        _segments(right, points, known.classes[drawn], classifier.classes)
        left.set_title(f"The words of {classifier.vocabulary.name}", loc="left")
        right.set_title(f"{len(drawn):,} of {len(known):,} segments, and class means", loc="left")
        x, y = (f"dimension {at + 1} ({energies[at]:.1%} of the energy)" for at in shown)
        for each in (left, right):
            each.set(xlabel=x, ylabel=y)
            each.spines[["top", "right"]].set_visible(False)
        with replacing(path, "wb") as file:
            save(figure, file, format)


def _words(axes: Any, places: Any, words: list[str]) -> None:
    axes.scatter(*places.T, s=10, color="#5D6675")
    for at in np.argsort(-np.hypot(*places.T))[:_MOST_NAMED]:
        axes.annotate(words[at], places[at], xytext=(3, 3), textcoords="offset points")


def _segments(axes: Any, points: Any, codes: Any, classes: tuple[str, ...]) -> None:
    colours = [f"C{code}" for code in codes]
    axes.scatter(*points.T, s=5, c=colours, alpha=0.4, linewidths=0)
    for code in np.unique(codes):
        mean = points[codes == code].mean(axis=0)
        axes.scatter(*mean, s=70, color=f"C{code}", edgecolors="black", label=classes[code])
    axes.legend(frameon=False)
