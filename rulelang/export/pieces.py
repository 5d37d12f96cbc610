"""Records cut into pieces where `network.examples` cuts them, and pieces laid side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulelang.export.onnx_graph import Tensor
from rulelang.learning.network.examples import SHARES, cropped, fixed_size, overlaps
from rulelang.learning.network.network import Network


class Pieces(NamedTuple):
    """Each field has a number for each piece."""

    records: Tensor
    begins: Tensor
    lengths: Tensor
    skips: Tensor
    """How many positions come before its own rows."""
    firsts: Tensor
    sizes: Tensor
    """It gives this many rows of the output, from `firsts` on."""
    before: Tensor
    after: Tensor
    """How many positions at each end hold given state."""

    def take(self, index: Tensor) -> Pieces:
        return Pieces(*(each.take(index) for each in self))


def longest(network: Network, lengths: Tensor, piece: int) -> Tensor:
    """For each record, the most rows that one of its pieces may have."""
    if fixed := fixed_size(network, piece):
        return lengths * 0 + fixed
    return (lengths / SHARES).clip(piece, max(piece, 4 * overlaps(network)[1]))


def cut(network: Network, lengths: Tensor, piece: int) -> Pieces:
    graph, starts = lengths.graph, lengths.cumsum(exclusive=True)
    if anchor := network.program.anchor:
        records, zeros = graph.range(lengths.size()), lengths * 0
        lengths = lengths.at_most(cropped(network, anchor))
        return Pieces(
            records, starts, lengths, zeros + (anchor - 1), records, zeros + 1, zeros, zeros
        )
    margin, back, ahead = overlaps(network)
    most = longest(network, lengths, piece)
    counts = (lengths + most - 1) / most
    # A piece's record is the number of records whose pieces have all come before it.
    total, ends = counts.sum(), counts.cumsum()
    marks = graph.tensor(0).expand(total + 1)
    marks = graph.op("ScatterElements", marks, ends, ends * 0 + 1, reduction="add")
    records = marks.cumsum().between(0, total)
    part = graph.range(total) - (ends - counts).take(records)
    start, length, count = (each.take(records) for each in (starts, lengths, counts))
    fixed = fixed_size(network, piece)
    first, last = (
        (k * fixed).at_most(length) if fixed else length * k / count for k in (part, part + 1)
    )
    begin, end = (first - back).at_least(0), (last + ahead).at_most(length)
    before, after = (each.to(np.int64) * margin for each in (begin > 0, end < length))
    return Pieces(
        records, start + begin, end - begin, first - begin, start + first, last - first,
        before, after,
    )  # fmt: skip


class Block:
    """Pieces side by side, padded to the longest. Its tensors are (position, member, piece)."""

    def __init__(self, begins: Tensor, lengths: Tensor) -> None:
        self.graph, self.lengths = lengths.graph, lengths
        self.height = self.graph.op("ReduceMax", lengths, keepdims=0)
        self.positions = self.graph.range(self.height)
        self.steps = self.positions.unsqueeze(1, 2)
        self.inside = self.steps < lengths
        self.index = self.steps.at_most(lengths - 1) + begins
        """Where each position lies in a column."""
        self._places: dict[object, tuple[Tensor, Tensor]] = {}

    def window(
        self, x: Tensor, offsets: Sequence[int], outside: object = 0, at: Tensor | None = None
    ) -> Tensor:
        """x at each offset (a new first axis) from the positions `at`, by default from all."""
        index, inside = self.places(offsets, at)
        return x.take(index).only(inside, outside)

    def places(self, offsets: Sequence[int], at: Tensor | None) -> tuple[Tensor, Tensor]:
        """The positions that such a window reads, and whether each is inside each piece."""
        if (key := (tuple(offsets), at)) not in self._places:
            wanted = (at or self.positions) + np.array(offsets)[:, None]
            each = wanted.unsqueeze(2, 3)
            self._places[key] = wanted.clip(0, self.height - 1), (each > -1) & (each < self.lengths)
        return self._places[key]
