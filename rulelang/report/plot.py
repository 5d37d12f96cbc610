"""One record as a figure for a paper: its labels, and its numbers against their thresholds."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch, observed
from rulelang.data.batch import Symbols
from rulelang.engines.predictor import Predictor, Request
from rulelang.errors import DataError, RulelangError
from rulelang.explain import finding, theory_of
from rulelang.explain.mapped_theory import mapped_theory
from rulelang.explain.wording import printable
from rulelang.program.definitions import CHANCES, RECORD_SCORE
from rulelang.program.nodes import COMPARISONS
from rulelang.report import tracks
from rulelang.results.path_names import NO_PATH, is_number, with_chances

FORMATS = ("svg", "png", "pdf")
_WIDTH, _BAND, _CURVE = 10.0, 0.26, 0.85
"""In inches."""
_MOST_LETTERS = 130
_MOST_POINTS = 4_000
"""A longer stretch is drawn in bins: a curve by its least and greatest, a band by a sample."""
_GREY = "#5D6675"
_STYLE = {
    "font.size": 8,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rulelang",
    "pdf.fonttype": 42,
}


def format_of(path: str) -> str:
    if (suffix := os.path.splitext(path)[1][1:].lower()) not in FORMATS:
        raise RulelangError(f"a plot's name must end in .svg, .png or .pdf, unlike {path}")
    return suffix


def plot(
    predictor: Predictor,
    record: Batch,
    file: IO[bytes],
    format: str,
    *,
    show: Sequence[str] = (),
    between: tuple[int, int] | None = None,
    engine: str = "auto",
) -> None:
    """Draw a bound record, or the positions `between` two (from 1, both included).

    With `show`, the named predicates and values are drawn in place of all the compared numbers.
    """
    program = predictor.program
    first, last = (
        finding.position_in(record, at, program) for at in between or (1, record.positions)
    )
    if first > last:
        raise DataError(f"the range {first + 1}-{last + 1} is empty: give the lower position first")
    names = Request(program, show).names
    mapped, values = mapped_theory(theory_of(predictor)), [n for n in names if n in program.values]
    curves = tracks.curves_of(mapped, values)
    curves = curves[: len(values) if show else tracks.MOST_CURVES]
    truths = [name for name in names if not is_number(program, name)]
    drawn = tracks.tracks_of(mapped, record, curves, truths, engine)
    figures = [name for name in show if is_number(program, name) and name not in values]
    figures = figures if show else with_chances(program)
    result = predictor.predict(record, show=figures, engine=engine)
    found = observed(record, program), result.codes
    labels = {
        title: _along(codes, record.positions, program.anchor)
        for title, codes in zip(("observed", "predicted"), found, strict=True)
        if codes is not None
    }
    present = {int(n) for codes in labels.values() for n in np.unique(codes[first : last + 1])}
    colours = [*tracks.class_colours(mapped, present), tracks.UNFIT]
    bands = [(title, codes, colours) for title, codes in labels.items()]
    bands += [
        (name, each, ["#F4F5F7", _GREY]) for name, each in zip(truths, drawn.truths, strict=True)
    ]
    with styled():
        panel = _Panel(first, last + 1, len(bands), len(curves) + (CHANCES in figures))
        panel.bands(bands, _letters(record, program.inputs, first, last + 1))
        for axes, curve, numbers in zip(panel.axes[1:], curves, drawn.curves, strict=False):
            panel.curve(axes, curve, numbers)
        if CHANCES in figures:
            panel.chances(result[CHANCES], colours)
            present |= set(
                np.flatnonzero(result[CHANCES][first : last + 1].max(axis=0) > 0.01).tolist()
            )
        classes = enumerate((*result.classes, f"{NO_PATH} (no path fits)"))
        legend = {name: colours[n] for n, name in classes if n in present}
        title = f"Record {record.name(0)}, by {predictor.name}"
        if RECORD_SCORE in figures and not result.unfit:
            title += f": score {result[RECORD_SCORE][0]:g}"
        panel.title(printable(title), legend)
        save(panel.figure, file, format)


@contextmanager
def styled() -> Iterator[None]:
    """For drawing and saving a figure, in which users' text stays text."""
    try:
        from matplotlib import rc_context
    except ImportError:
        raise RulelangError("a plot needs matplotlib: pip install 'rulelang[plot]'") from None
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def save(figure: Any, file: IO[bytes], format: str) -> None:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    figure.savefig(file, format=format, dpi=200, metadata=undated)


def _along(codes: NDArray[Any], length: int, anchor: int | None) -> NDArray[Any]:
    return codes if anchor is None else np.where(np.arange(length) == anchor - 1, int(codes[0]), -1)


def _letters(record: Batch, inputs: Sequence[Any], start: int, stop: int) -> list[str]:
    """The symbols of the first input whose symbols fit along the page."""
    for column in (record.columns[each.name] for each in inputs):
        if isinstance(column, Symbols) and stop - start <= _MOST_LETTERS:
            texts = column[start:stop].tolist()
            if max(map(len, texts)) * len(texts) <= _MOST_LETTERS:
                return texts
    return []


class _Panel:
    def __init__(self, start: int, stop: int, bands: int, curves: int) -> None:
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        self.part, self._bin = slice(start, stop), -(-(stop - start) // _MOST_POINTS)
        heights = [_BAND * (bands + 1), *[_CURVE] * curves]
        self.figure = Figure(figsize=(_WIDTH, sum(heights) + 0.8), layout="constrained")
        grid = self.figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
        self.axes: list[Any] = list(grid[:, 0])
        for axes in self.axes:
            axes.spines[["top", "right"]].set_visible(False)
        self.axes[-1].set(xlim=(start + 0.5, stop + 0.5), xlabel="position")
        self.axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        self.axes[-1].xaxis.set_major_formatter("{x:,.0f}")

    def title(self, text: str, legend: dict[str, str]) -> None:
        from matplotlib.patches import Patch

        self.axes[0].set_title(text, loc="left", fontweight="bold", fontsize=9)
        if legend:
            keys = [Patch(color=colour, label=name) for name, colour in legend.items()]
            self.figure.legend(handles=keys, loc="outside lower right", ncols=8, frameon=False)

    def bands(
        self, bands: Sequence[tuple[str, NDArray[Any], list[str]]], letters: list[str]
    ) -> None:
        axes, start = self.axes[0], self.part.start
        for row, (_, codes, colours) in enumerate(bands):
            sample = codes[self.part][:: self._bin].astype(np.int16)
            edges = np.flatnonzero(np.diff(sample, prepend=-2, append=-2))
            runs = np.column_stack(
                [edges[:-1] * self._bin + start + 0.5, np.diff(edges) * self._bin]
            )
            for code in np.unique(sample[sample >= 0]):
                own = runs[sample[edges[:-1]] == code]
                axes.broken_barh(own, (row - 0.4, 0.8), facecolors=colours[code], linewidth=0)
        for at, letter in enumerate(letters, start + 1):
            axes.text(at, -0.9, printable(letter), ha="center", va="center", family="monospace")
        axes.set_ylim(len(bands) - 0.4, -1.4 if letters or not bands else -0.6)
        axes.set_yticks(range(len(bands)), [title for title, _, _ in bands])
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)

    def chances(self, chances: NDArray[Any], colours: Sequence[str]) -> None:
        """The classes' probabilities, stacked, in the last axes."""
        axes, chances = self.axes[-1], chances[self.part]
        edges = np.append(np.arange(0, len(chances), self._bin), len(chances))
        means = np.add.reduceat(chances, edges[:-1]) / np.diff(edges)[:, None]
        steps = np.vstack([means, means[-1]]).T
        axes.stackplot(edges + self.part.start + 0.5, steps, colors=colours, step="post", lw=0)
        axes.set_ylim(0, 1)
        axes.set_title(CHANCES, loc="left", fontsize=8, color=_GREY, pad=2)

    def curve(self, axes: Any, curve: tracks.NumberTrack, numbers: NDArray[np.float64]) -> None:
        numbers, (red, blue) = numbers[self.part], tracks.COLOURS[:2]
        starts = np.arange(0, len(numbers), self._bin)
        low, high = np.fmin.reduceat(numbers, starts), np.fmax.reduceat(numbers, starts)
        places = starts + self.part.start + (self._bin + 1) / 2
        if self._bin == 1:
            axes.plot(places, numbers, color=blue, linewidth=1)
        else:
            axes.fill_between(places, low, high, color=blue, linewidth=0.6)
        for relation, limit in curve.limits:
            axes.axhline(limit, color=red, linewidth=0.8, linestyle="--")
            if self._bin == 1:
                passes = COMPARISONS[relation](numbers, limit)
                axes.fill_between(
                    places,
                    numbers,
                    limit,
                    passes,
                    interpolate=True,
                    color=blue,
                    alpha=0.2,
                    linewidth=0,
                )
        limits = ", ".join(f"{relation} {limit:g}" for relation, limit in curve.limits)
        title = curve.title if len(curve.title) <= 120 else f"{curve.title[:117]}..."
        axes.set_title(printable(f"{title} {limits}"), loc="left", fontsize=8, color=_GREY, pad=2)
