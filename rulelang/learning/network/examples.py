"""A Batch as a network reads it: coded columns, cut into pieces that can be drawn in any order.

A piece is a whole record, unless the record is long. Then each piece overlaps its neighbours by
all that a position can see, and where it starts, the state of the rules' cycles is that of the
theory as written. So time and memory stay bounded, and no state is lost at a cut.

A record's pieces are of equal size. But if the look-ahead is bounded, a label must not depend on
how long the record will be, so the cuts lie at fixed distances from its start.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rulelang.data.batch import Batch, Numbers, Symbols, offsets_of, ranges
from rulelang.data.timeline import cut_at_gaps
from rulelang.engines.predictor import anchors
from rulelang.learning.judging import Judge
from rulelang.learning.network.circuit import Circuit, Frame
from rulelang.learning.network.layers import UNKNOWN
from rulelang.learning.network.units import BEFORE, SOURCE, START, STOP
from rulelang.program.limits import RECORD_LENGTH
from rulelang.program.passes import input_for
from rulelang.results.scoring.measures import Measure
from rulelang.runtime.translator import Floats, Integers

if TYPE_CHECKING:
    from rulelang.learning.network.network import Network


PIECE = 4096
"""A longer record is labelled in overlapping pieces."""
_LIVE_PIECE = 1024
"""And this long, if the look-ahead is bounded: a stream runs its last piece again and again."""
_CHUNK = 2048
SHARES = 16
"""Where pieces overlap by much, they grow, up to this share of their record."""
_LARGE = 1 << 16
"""Up to this a float32 has digits enough for the difference of two inputs, and trains faster."""


def _grouped(pieces: Integers, sizes: Integers, size: int) -> Sequence[Integers]:
    ends = np.cumsum(sizes)
    if not len(ends):
        return []
    count = max(1, round(ends[-1] / size))
    cuts = np.unique(np.searchsorted(ends, np.arange(1, count) * ends[-1] / count) + 1)
    return np.split(pieces, cuts[cuts < len(pieces)])


def overlaps(network: Network) -> tuple[int, int, int]:
    """How many positions at a cut hold given state, and a piece reads before and after its own."""
    margin, ahead = network.circuit.reach + 1, network.design.look_ahead
    overlap = margin + network.circuit.reach + network.design.reach
    return margin, overlap, overlap if ahead is None else min(ahead, overlap)


def fixed_size(network: Network, length: int) -> int | None:
    """The rows from one cut to the next, if a record's length must not move its cuts."""
    if network.design.look_ahead is None:
        return None
    return max(min(length, _LIVE_PIECE), 2 * overlaps(network)[1])


class Resumed(NamedTuple):
    """A record that is taken up at a cut: how many rows only overlap, and the state in them."""

    skipped: int
    state: Mapping[int, NDArray[Any]]


def cropped(network: Network, anchor: int) -> int:
    """How much of a record the label at its anchor can depend on."""
    if network.circuit.directions.any():
        return RECORD_LENGTH
    return anchor + max(network.circuit.reach, network.design.reach)


def symbols_of(batch: Batch, name: str) -> Symbols:
    column = batch.columns[name]
    assert isinstance(column, Symbols)
    return column


def circuit_inputs(circuit: Circuit, batch: Batch, dtype: DTypeLike) -> tuple[Frame, Floats]:
    """The bound batch's whole records as a Frame, and the values of the circuit's givens."""
    columns = [symbols_of(batch, name) for name in circuit.symbol_inputs]
    codes = np.array([c.codes for c in columns], np.int32).reshape(len(columns), batch.positions)
    pieces = np.zeros((len(batch), 4), np.int64)
    pieces[:, START], pieces[:, STOP] = batch.offsets[:-1], batch.offsets[1:]
    read = [(name, known) for _, name, known in circuit.givens]
    if circuit.exact:
        batch = circuit.exact.added_to(batch)
        read += [(input_for(name), False) for name in circuit.exact.rows]
    givens = np.empty((len(read), batch.positions), dtype)
    for row, (name, known) in zip(givens, read, strict=True):
        column = batch.columns[name]
        assert isinstance(column, Numbers)
        if known:
            row[:] = column.known
        elif givens.dtype == object:
            row[:] = column.units.astype(object) * Fraction(1, 10**column.places)
        else:
            row[:] = column.units / 10**column.places
    return Frame(pieces, codes, *circuit.symbol_slots([c.vocabulary for c in columns])), givens


@dataclass
class Minibatch:
    """Some pieces, end to end. Its *rows* are its positions, or its anchors."""

    frame: Frame
    ids: Integers
    given_rows: Integers
    givens: Floats
    """What those rows of the circuit hold beforehand: number inputs, and state at the cuts."""
    at: Integers
    """Each row's position."""
    bounds: Integers
    """The start and stop of each row's piece."""
    owners: Integers
    """Each row's piece, as a column."""
    origins: Integers
    """Each row's row in the whole batch, or -1 where it only overlaps another piece."""
    vectors: Floats | None = None
    """The outside vector of each position."""

    @property
    def positions(self) -> int:
        return int(self.ids.shape[1])


class Examples:
    """A bound batch, made ready for one network. No piece has more than `length` rows.

    Its records must be in order of time.
    `targets` has a class number for each row (-1 for none), or a row of probabilities. `vectors`
    has a row for each position, if the design reads any; it may be a mapped file. With `precise`,
    numbers are trained on as doubles, as they always are labelled.
    The first record may be `resumed`.
    """

    def __init__(
        self,
        network: Network,
        batch: Batch,
        targets: NDArray[Any] | None,
        length: int,
        vectors: NDArray[Any] | None = None,
        precise: bool = False,
        resumed: Resumed | None = None,
    ) -> None:
        circuit, self.targets, self.anchor = network.circuit, targets, network.program.anchor
        records = batch.offsets
        batch = circuit.exact.added_to(batch) if circuit.exact else batch
        batch = cut_at_gaps(batch, network.program.time)
        self.frame, self.givens = circuit_inputs(circuit, batch, np.float64)
        self.vectors: NDArray[Any] | None = None
        self._dtype = network.dtype
        self.given_rows = circuit.given_rows
        self.ids = np.empty_like(self.frame.codes)
        for k, (name, index) in enumerate(zip(circuit.symbol_inputs, network.ids, strict=True)):
            known = [index.get(symbol, UNKNOWN) for symbol in symbols_of(batch, name).vocabulary]
            np.take(np.array(known, np.int32), self.frame.codes[k], out=self.ids[k])
        self.rows = batch.positions if self.anchor is None else len(batch)
        self.records: Integers
        self.firsts: Integers
        """Each piece's first row that is its own. It has `sizes` such rows."""
        self.sizes: Integers
        self.state: list[NDArray[Any]] = []
        self._written_state: dict[int, NDArray[Any]] = {}
        if self.anchor is None:
            self._cut(network, batch, length, resumed)
            if batch.offsets is not records:
                self.records = np.searchsorted(records, batch.offsets[self.records], "right") - 1
        else:
            self._crop(network, batch, self.anchor)
        self.vectors = vectors
        # Labelling never chooses by the data, so that a record does not depend on its neighbours.
        small = targets is not None and not precise and np.abs(self.givens).max(initial=0) <= _LARGE
        self.givens = self.givens.astype(network.dtype if small else network.precise, copy=False)

    def _cut(self, network: Network, batch: Batch, length: int, resumed: Resumed | None) -> None:
        margin, before, after = overlaps(network)
        fixed = fixed_size(network, length) if self.targets is None else None
        most = fixed or np.clip(batch.lengths // SHARES, length, max(length, 4 * before))
        starts = batch.offsets[:-1].copy()
        starts[:1] += resumed.skipped if resumed else 0
        counts = -((starts - batch.offsets[1:]) // most)
        self.records = np.repeat(np.arange(len(batch)), counts)
        part = ranges(np.zeros(len(batch), np.int64), counts)
        start: Any = starts[self.records]
        stop: Any = batch.offsets[self.records + 1]
        first, last = (
            np.minimum(start + k * fixed, stop)
            if fixed
            else start + (stop - start) * k // counts[self.records]
            for k in (part, part + 1)
        )
        if resumed:  # Its true start lies before the batch.
            start = np.where(self.records == 0, -1, start)
        self.firsts, self.sizes = first, last - first
        self.begins, ends = np.maximum(first - before, start), np.minimum(last + after, stop)
        self.lengths = ends - self.begins
        self.margins = np.stack([self.begins > start, ends < stop], axis=1) * margin
        if self.margins.any() and network.circuit.directions.any():
            self._find_state(network.circuit, batch.positions, resumed)

    def resumption(self, row: int) -> tuple[int, Resumed | None]:
        """Where the piece that owns a row begins, and how to take its record up from there."""
        piece = np.searchsorted(self.firsts, row, "right") - 1
        begin, first = int(self.begins[piece]), int(self.firsts[piece])
        state = {unit: column[begin:first].copy() for unit, column in self._written_state.items()}
        return begin, Resumed(first - begin, state) if begin < first else None

    def _crop(self, network: Network, batch: Batch, anchor: int) -> None:
        anchors(batch, anchor)
        self.records = self.firsts = np.arange(len(batch))
        self.sizes, self.margins = np.ones(len(batch), np.int64), np.zeros((len(batch), 2), int)
        self.begins = batch.offsets[:-1]
        self.lengths = np.minimum(batch.lengths, cropped(network, anchor))

    def _find_state(self, circuit: Circuit, positions: int, resumed: Resumed | None) -> None:
        """With steps for thresholds, the circuit is the theory. Run so, it gives the state.

        Each piece starts from the state that the one before it left. That takes a sweep along the
        record for each change of direction among the cycles.
        """
        cycles, sources = np.flatnonzero(circuit.directions), circuit.links[:, SOURCE]
        read_later = sources[circuit.stage_of[sources] != circuit.stage_of[circuit.owners]]
        types = dict.fromkeys([*np.intersect1d(cycles, read_later), *circuit.state_numbers], "f8")
        types |= dict.fromkeys(circuit.state_truths, "?")
        found = {row: np.zeros(positions, dtype) for row, dtype in types.items()}
        for row, column in resumed.state.items() if resumed else ():
            found[row][: len(column)] = column
        self._written_state = found if self.targets is None else {}
        # The other units of a cycle are not computed in the margin, so they need some value.
        unused = np.broadcast_to(0, positions)
        self.given_rows = np.concatenate([self.given_rows, cycles])
        self.state = [found.get(row, unused) for row in cycles]

        cut = np.flatnonzero(np.isin(self.records, self.records[self.margins.any(axis=1)]))
        hard = circuit.factors.astype(float), circuit.written.astype(float), np.zeros(len(circuit))
        for direction, part in circuit.sweeps:
            for piece in cut[::direction]:
                batch, first, size = self.take(piece[None]), self.firsts[piece], self.sizes[piece]
                values = np.zeros((len(circuit), batch.positions))
                values[batch.given_rows] = batch.givens
                part.forward(values, batch.frame, *hard, part.units)
                for row, column in found.items():
                    column[first : first + size] = values[row, first - self.begins[piece] :][:size]
        self.state = [found[row] if row in circuit.state_rows else unused for row in cycles]

    def __len__(self) -> int:
        """The number of pieces."""
        return len(self.begins)

    def labelled(self) -> Integers:
        """How many rows of each piece have a target."""
        assert self.targets is not None
        has = self.targets >= 0 if self.targets.ndim == 1 else self.targets.any(axis=1)
        before = offsets_of(np.asarray(has))
        counts: Integers = before[self.firsts + self.sizes] - before[self.firsts]
        return counts

    def labels_of(self, batch: Minibatch) -> NDArray[Any]:
        """The class number at each row, or -1."""
        assert self.targets is not None
        return np.where(batch.origins >= 0, self.targets[batch.origins], -1)

    def rows_of(self, pieces: Integers) -> Integers:
        """The rows that are these pieces' own."""
        return ranges(self.firsts[pieces].astype(np.int64), self.sizes[pieces].astype(np.int64))

    def judge(
        self, pieces: Integers, measure: Measure, class_weights: tuple[float, ...] | None = None
    ) -> Judge:
        """A judge of those rows, in that order. Of probabilities, the likeliest is the target."""
        assert self.targets is not None
        targets = self.targets[self.rows_of(pieces)]
        if targets.ndim > 1:
            targets = np.where(targets.any(axis=1), targets.argmax(axis=1), -1)
        return Judge(measure, targets, offsets_of(self.sizes[pieces]), class_weights)

    def owners_of(self, rows: Integers) -> Integers:
        """The pieces that own any of these rows."""
        return np.unique(np.searchsorted(self.firsts, rows, "right") - 1)

    def batches(self, pieces: Integers, rows: int) -> Sequence[Integers]:
        """The pieces in their order, in groups of about that many rows."""
        return _grouped(pieces, self.sizes[pieces], rows)

    def chunks(self, pieces: Integers) -> Sequence[Integers]:
        """The pieces in groups that a forward pass can keep in the cache."""
        return _grouped(pieces, self.lengths[pieces], _CHUNK if self.anchor is None else 8 * _CHUNK)

    def take(self, pieces: Integers) -> Minibatch:
        lengths = self.lengths[pieces]
        index, offsets = ranges(self.begins[pieces], lengths), offsets_of(lengths)
        table = np.empty((len(pieces), 4), np.int64)
        table[:, START], table[:, STOP] = offsets[:-1], offsets[1:]
        table[:, BEFORE:] = self.margins[pieces]
        givens = self.givens.take(index, axis=1)
        if self.state:
            givens = np.concatenate(
                [givens, np.array([each[index] for each in self.state], givens.dtype)]
            )
        origins: Integers
        if self.anchor is None:
            at, owners, origins = (
                np.arange(len(index)),
                np.arange(len(pieces)).repeat(lengths),
                index,
            )
            if (lengths != self.sizes[pieces]).any():
                place = index - self.firsts[pieces][owners]
                origins = np.where((place >= 0) & (place < self.sizes[pieces][owners]), index, -1)
        else:
            at, owners, origins = offsets[:-1] + self.anchor - 1, np.arange(len(pieces)), pieces
        frame = self.frame._replace(pieces=table, codes=self.frame.codes.take(index, axis=1))
        bounds = table[:, :BEFORE].take(owners, axis=0)
        ids = self.ids.take(index, axis=1)
        batch = Minibatch(frame, ids, self.given_rows, givens, at, bounds, owners[:, None], origins)
        if self.vectors is not None:
            batch.vectors = np.asarray(self.vectors.take(index, axis=0), self._dtype)
        return batch
