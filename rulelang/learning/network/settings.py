"""The shape of a network, and how it is trained. A model file holds both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rulelang.program.limits import RECORD_LENGTH

Gates = Literal["weighted", "logic", "exact"]
_LARGEST = 4096
WIDE = 64
"""Outside vectors this wide are taken for embeddings, of which no one number matters."""


def _tupled(value: Any) -> Any:
    return tuple(map(_tupled, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Design:
    """The default is the rules alone, with nothing added.

    The first added layer, of `embedding` units, reads the inputs in a `window` and the rules'
    units at the position itself. Each of `layers`, as (taps, dilation), reads a window of the
    layer before and has `width` units; it adds to that layer if they are equally wide.
    """

    rules: bool = True
    gates: Gates = "weighted"
    links: bool = False
    """Whether each rule's unit gains links from the whole window."""
    mirrored: bool = False
    places: int = 0
    steepness: float = 4.0
    """A soft threshold's slope, per standard deviation of what it tests."""
    window: tuple[int, int] = (0, 0)
    embedding: int = 0
    activation: Literal["linear", "relu", "sigmoid"] = "linear"
    width: int = 0
    layers: tuple[tuple[int, int], ...] = ()
    pooled: tuple[int, ...] = ()
    """The layers that also read the mean of their whole record."""
    vectors: int = 0
    """How many numbers from outside the theory the first layer reads for each position."""
    look_ahead: int | None = None
    """How many later positions a label can depend on, or None if any of its record can count."""
    taps_ahead: tuple[int, ...] | None = None
    """How many of each layer's taps read later rows. By default, half of them."""

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Design:
        """The design that was written as JSON. Raises ValueError for one that cannot be built."""
        design = cls(**{name: _tupled(value) for name, value in plain.items()})
        sizes = [-design.window[0], design.window[1], design.embedding, design.width, design.places]
        sizes += design.taps_ahead or ()
        sizes += [design.reach, len(design.layers), *(n for layer in design.layers for n in layer)]
        sound = all(type(size) is int and 0 <= size <= _LARGEST for size in sizes)
        sound &= type(design.vectors) is int and 0 <= design.vectors <= 8 * _LARGEST
        if (ahead := design.look_ahead) is not None:
            sound &= type(ahead) is int and 0 <= ahead <= RECORD_LENGTH
        if design.layers:
            sound &= min(design.embedding, design.width, *map(min, design.layers)) > 0
        if not sound or design.activation not in ("linear", "relu", "sigmoid"):
            raise ValueError("its design is not one that can be built")
        return design

    @property
    def offsets(self) -> range:
        """Those of the first layer's window."""
        return range(self.window[0], self.window[1] + 1)

    @property
    def windows(self) -> list[range]:
        """The offsets that each of `layers` reads."""
        ahead = self.taps_ahead or [taps // 2 for taps, _ in self.layers]
        return [
            range((later + 1 - taps) * step, later * step + 1, step)
            for (taps, step), later in zip(self.layers, ahead, strict=True)
        ]

    @property
    def reach(self) -> int:
        """How far to either side the added layers read."""
        return sum(max(-each.start, each.stop - 1) for each in [self.offsets, *self.windows])


@dataclass(frozen=True)
class Schedule:
    epochs: int = 20
    batch: int = 512
    """Rows in a step."""
    piece: int = 1024
    """A longer record is trained on in pieces."""
    rate: float = 0.003
    rule_rate: float = 1.0
    """The rules' own weights learn at this multiple of the rate."""
    feature_rate: float = 1.0
    """And the links from the rules' units to the added ones at this multiple."""
    output_rate: float = 1.0
    """And the links from the added units to the classes, which can overrule the theory."""
    muon: bool = False
    """Whether the layers' matrices take Muon's steps, in place of Adam's."""
    decay: float = 0.0
    """The pull of the added weights toward zero."""
    pull: float = 0.0
    """The pull of the rules' weights toward the values in the theory."""
    dropout: float = 0.0
    input_dropout: float = 0.0
    """The share of symbols that the added layers see as unknown, and of a wide vector as 0."""
    scrambles: bool = False
    """Whether the rules see other symbols in their place. If not, tables let them slip past."""
    averaging: float = 1.0
    """The weights that are kept are a running average over about this many epochs."""
    tolerance: float = 0.0
    """A later epoch is preferred unless its tuning loss is above the lowest by this share."""
    slack: float = 0.0
    """It is also preferred if its figure is within this, over the labels' root, of the highest."""
    patience: int = 0
    """Stop after this many epochs in a row that were not preferred; with 0, never."""
    sharpness: tuple[float, float] = (1.0, 1.0)
    """What multiplies the thresholds' slopes at the start, and at the end."""
    members: int = 1
    tuning_folds: int = 5
    """Each member leaves out one of this many parts of the data, to choose its epoch by.

    With 0, all the data are trained on and the last epoch is kept.
    """
    class_weights: tuple[float, ...] | None = None
