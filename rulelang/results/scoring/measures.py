"""The measures that training can maximise. Each is at most 1, and more is better.

Where one label in fifty is an alarm, never raising it is 98% accurate. So the default is a measure
that no constant answer can win: Matthews' correlation coefficient (MCC), or span F1 for BIO labels.

    measure = measure_for(program)
    measure.of_labels(predicted, observed, batch.offsets)
    measure.of_confusion(confusions)        # many at once, to compare candidates
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulelang.errors import RulelangError, did_you_mean
from rulelang.program import Program
from rulelang.results.scoring.events import event_figure, has_events
from rulelang.results.spans import ChunkFinder, common

Figures = NDArray[np.float64]
Formula = Callable[[Figures, Figures, Figures], Figures]
"""From each class's count of right, observed and predicted labels, along the last axis."""


def _share(part: Figures, whole: Figures) -> Figures:
    return np.asarray(part / np.where(whole > 0, whole, np.inf))


def _accuracy(right: Figures, observed: Figures, predicted: Figures) -> Figures:
    return _share(right.sum(-1), observed.sum(-1))


def _mcc(right: Figures, observed: Figures, predicted: Figures) -> Figures:
    """Gorodkin's form for any number of classes, which for two is Matthews' own."""
    total = observed.sum(-1)
    spreads = [np.maximum(total**2 - (each**2).sum(-1), 0) for each in (observed, predicted)]
    covariance = right.sum(-1) * total - (observed * predicted).sum(-1)
    return _share(covariance, np.sqrt(spreads[0] * spreads[1]))


def _balanced_accuracy(right: Figures, observed: Figures, predicted: Figures) -> Figures:
    """The mean recall of the classes that were observed."""
    return _share(_share(right, observed).sum(-1), (observed > 0).sum(-1))


def _f1(right: Figures, observed: Figures, predicted: Figures) -> Figures:
    """The mean F1 of the observed classes but the commonest: of two, the rarer one's."""
    counts = (observed > 0) & (np.arange(observed.shape[-1]) != observed.argmax(-1)[..., None])
    return _share((_share(2 * right, observed + predicted) * counts).sum(-1), counts.sum(-1))


_FORMULAS: dict[str, tuple[str, Formula]] = {
    "mcc": ("MCC", _mcc),
    "span-f1": ("span F1", _mcc),
    "accuracy": ("accuracy", _accuracy),
    "balanced-accuracy": ("balanced accuracy", _balanced_accuracy),
    "f1": ("F1", _f1),
    "events": ("event score", _mcc),
}
MEASURES = tuple(_FORMULAS)


def confusion_of(predicted: NDArray[Any], observed: NDArray[Any], classes: int) -> NDArray[Any]:
    """`[i, j]` counts the rows observed as class i and predicted as j. -1 is not observed.

    One more column is for the code `classes`, which means that no path fits.
    """
    size = classes + 1
    cells = (observed.astype(np.intp) + 1) * size + predicted
    return np.bincount(cells, minlength=size * size)[size:].reshape(classes, size)


@dataclass(frozen=True)
class Measure:
    """`name` is one of `MEASURES`. `measure_for` makes one for a theory."""

    name: str
    classes: int
    chunks: ChunkFinder | None = None
    quiet: int | None = None
    """The class that has no events; by default, the commonest."""

    @property
    def title(self) -> str:
        return _FORMULAS[self.name][0]

    @property
    def needs_order(self) -> bool:
        """Whether it depends on neighbouring labels, so that no confusion matrix gives it."""
        return self.name in ("span-f1", "events")

    def of_confusion(self, confusion: ArrayLike) -> Figures:
        """The figure of each matrix in the last two axes: observed, then predicted.

        Counts may be fractions, and there may be a column for no path. A measure that
        `needs_order` gives the MCC here, which can guide a search but is not its own figure.
        """
        counts = np.asarray(confusion, np.float64)
        observed, predicted = np.zeros((2, *counts.shape[:-2], counts.shape[-1]))
        observed[..., : self.classes], predicted[:] = counts.sum(-1), counts.sum(-2)
        right = np.zeros_like(observed)
        right[..., : self.classes] = np.diagonal(counts, axis1=-2, axis2=-1)
        return self.of_counts(right, observed, predicted)

    def of_counts(self, right: Figures, observed: Figures, predicted: Figures) -> Figures:
        """The same from each class's right, observed and predicted labels, along the last axis."""
        return _FORMULAS[self.name][1](right, observed, predicted)

    def of_labels(
        self, predicted: NDArray[Any], observed: NDArray[Any], offsets: NDArray[Any]
    ) -> float:
        """The figure for a class code at each row, as `score` gives it. -1 is not observed.

        `offsets` are the rows at which records start. Only a measure that `needs_order` reads them.
        """
        if not self.needs_order:
            return float(self.of_confusion(confusion_of(predicted, observed, self.classes)))
        if self.name == "events":
            return event_figure(predicted, observed, offsets, self.classes, self.quiet)
        assert self.chunks
        real = self.chunks.within(observed, offsets)
        found = self.chunks.within(np.where(observed < 0, -1, predicted.astype(np.intp)), offsets)
        return 2 * len(common(real, found).starts) / max(len(real.starts) + len(found.starts), 1)

    def shown(self, figure: float, sign: str = "") -> str:
        """A figure as it is printed. With a `sign` of "+", a difference between two."""
        return f"{figure:{sign}.1%}" if self.name.endswith("accuracy") else f"{figure:{sign}.3f}"


def measure_for(program: Program, name: str | None = None) -> Measure:
    """The measure that `--maximise` names, or the default for this theory's labels."""
    chunks = ChunkFinder.of(program)
    if name is None:
        name = "span-f1" if chunks else "mcc"
    checked(name, bool(chunks), has_events(program))
    return Measure(name, len(program.classes), chunks, program.default)


def checked(name: str, has_spans: bool, is_log: bool = False) -> str:
    """The name, if it is that of a measure that these labels have."""
    if name not in MEASURES:
        hint = did_you_mean(str(name), MEASURES) or f"there are {', '.join(MEASURES)}"
        raise RulelangError(f"there is no measure `{name}`: {hint}")
    if name == "span-f1" and not has_spans:
        raise RulelangError("span F1 needs BIO labels, such as B-NP, I-NP and O")
    if name == "events" and not is_log:
        raise RulelangError("events are scored only in a log: a theory with a number or time input")
    return name
