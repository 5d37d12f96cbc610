"""Training a tagger: AdaGrad on the likelihood of the observed chunks, with averaged weights.

The weights start as the theory: the rules' own label earns its *trust*, and all else nothing. The
trust grows with how well the rules do on the training data, and fades as the labels grow many.

Two things make few labels go further. States share what they learn, so a word that was once the
last of a person's name speaks for a person anywhere. And wrong states get a head start in training
(softmax-margin), so that a word is still learned where the rules have it right.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import offsets_of, ranges
from rulelang.engines.paths.sweeps import NativePaths
from rulelang.learning.network.path_loss import lattice_of
from rulelang.learning.words.chain import ChunkChain
from rulelang.learning.words.course import Course
from rulelang.learning.words.cues import FoundCues
from rulelang.runtime.translator import Floats, Integers, kernel

_PIECE = 64
"""A record of twice as many positions is trained on in pieces of about so many."""
_DAMPING = 30
"""AdaGrad's first sum of squares. It keeps a cue that is met once from taking a full step."""
_STEP_RATE = 0.06
"""The learning rate of what a step from one state to another earns."""
_SHARED = {"kind": 1.3, "place": 1.1, "own": 0.45}
"""How much of a step a state takes with those of its type, of its place in a chunk, and alone."""


class Weights(NamedTuple):
    cues: Floats
    steps: Floats


class LabelledPieces:
    """What is trained on: the records that have labels, with long ones cut between chunks.

    `fitting` has the states that the labels allow at each position.
    """

    def __init__(
        self, chain: ChunkChain, found: FoundCues, fitting: NDArray[np.bool_], offsets: Integers
    ) -> None:
        self.found, self.fitting, lengths = found, fitting, np.diff(offsets)
        opens = np.array([each.opens for each in chain.states])
        is_free = np.asarray(fitting.all(axis=1))
        may_cut = ~fitting[:, ~opens].any(axis=1) | (is_free & np.roll(is_free, 1))
        places = np.flatnonzero(may_cut & np.repeat(lengths > 2 * _PIECE, lengths))
        bounds = np.union1d(offsets, places[np.diff(places // _PIECE, prepend=0) > 0])
        has_labels = np.diff(offsets_of(~is_free)[bounds]) > 0
        self.starts, self.lengths = bounds[:-1][has_labels], np.diff(bounds)[has_labels]

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: Integers) -> tuple[NDArray[np.int64], NDArray[np.int64], FoundCues]:
        """Some pieces' positions, the offsets at which they start among those, and their cues."""
        positions, starts = ranges(self.starts[chosen], self.lengths[chosen]), self.found.starts
        counts = starts[positions + 1] - starts[positions]
        found = FoundCues(offsets_of(counts), self.found.rows[ranges(starts[positions], counts)])
        return positions, offsets_of(self.lengths[chosen]), found


def _shared_steps(chain: ChunkChain) -> Floats:
    """For each two states, the share of the one's step that the other takes too."""
    places = (chain.alike("opens") + chain.alike("closes")) / 2
    alike = _SHARED["kind"] * chain.alike("kind") + _SHARED["place"] * places
    inside = np.array([bool(each.kind) for each in chain.states])
    shared = np.asarray(alike / sum(_SHARED.values()) * np.outer(inside, inside), np.float32)
    np.fill_diagonal(shared, 1)
    return shared


class Fitter:
    """`paces` has how fast each cue learns."""

    def __init__(
        self, chain: ChunkChain, pieces: LabelledPieces, paces: Floats, course: Course
    ) -> None:
        self.chain, self.pieces, self.paths = chain, pieces, NativePaths(chain.automaton)
        self._rates, self._course = (paces * course.rate).astype(np.float32), course
        self._shared = _shared_steps(chain)
        is_outside = np.array([not each.kind for each in chain.states])
        misses = np.where(is_outside & ~is_outside.all(), course.miss, 0)
        self._head_starts = (course.margin + misses).astype(np.float32)
        self._numbers = np.zeros((len(chain) + 1,) * 2, np.int64)
        self._numbers[tuple(np.transpose(chain.steps))] = np.arange(len(chain.steps))

    def fit(
        self,
        chosen: Integers,
        start: Floats,
        random: np.random.Generator,
        tick: Callable[[int], None],
    ) -> tuple[Weights, bool]:
        """The mean weights over training on some pieces, and whether it ran to its end.

        `tick` is told of each minibatch's positions. After Ctrl-C it gives the mean so far.
        """
        now = Weights(start.copy(), np.zeros(len(self.chain.steps)))
        # Each step is also added here, times how many came before: that gives the mean at the end.
        timed = Weights(np.zeros_like(start), np.zeros_like(now.steps))
        squares = Weights(np.full(len(start), _DAMPING, np.float32), np.ones_like(now.steps))
        taken, is_finished = 0, True
        try:
            for some in self._minibatches(chosen, random):
                positions, offsets, found = self.pieces.take(some)
                kept = random.random(len(found.rows), np.float32) >= self._course.dropped
                found = FoundCues(offsets_of(kept)[found.starts], found.rows[kept])
                scores = found.scores(now.cues)
                of_states, of_steps = self._gradient(scores, now.steps, positions, offsets)
                moves, sizes = of_states @ self._shared, np.square(of_states).sum(axis=1)
                totals = squares.cues, now.cues, timed.cues
                _descend(*found, moves, sizes, self._rates, *totals, taken)
                squares.steps[:] += of_steps**2
                move = _STEP_RATE * of_steps / np.sqrt(squares.steps)
                now.steps[:] -= move
                timed.steps[:] -= taken * move
                taken += 1
                tick(len(positions))
        except KeyboardInterrupt:
            if not taken:
                raise
            is_finished = False
        for weights, total in zip(now, timed, strict=True):
            total /= max(taken, 1)
            weights -= total
        return now, is_finished

    def _minibatches(self, chosen: Integers, random: np.random.Generator) -> Iterator[Integers]:
        for _ in range(self._course.epochs):
            order = random.permutation(chosen)
            groups = np.cumsum(self.pieces.lengths[order]) // self._course.minibatch
            yield from np.split(order, np.flatnonzero(np.diff(groups)) + 1)

    def expected(self, scores: Floats, steps: Floats, offsets: NDArray[np.int64]) -> Any:
        lattice = lattice_of(self.chain.automaton, offsets, scores.T, steps)
        return self.paths.expected(lattice.held())

    def _gradient(
        self, scores: Floats, steps: Floats, positions: Integers, offsets: NDArray[np.int64]
    ) -> tuple[Floats, Floats]:
        """How much more all paths take each state and step than those that fit the labels."""
        fitting, edge = self.pieces.fitting[positions], len(self.chain)
        free = self.expected(scores + self._head_starts * ~fitting, steps, offsets)
        if fitting.sum() > len(fitting):
            held = self.expected(np.where(fitting, scores, -np.inf), steps, offsets)
            return (free.columns - held.columns).astype(np.float32), free.fixed - held.fixed
        path = np.insert(fitting.argmax(axis=1), offsets, edge)
        taken = np.bincount(self._numbers[path[:-1], path[1:]], minlength=len(steps))
        return (free.columns - fitting).astype(np.float32), free.fixed - taken


@kernel
def _descend(
    starts: Integers,
    rows: Integers,
    moves: Floats,
    sizes: Floats,
    rates: Floats,
    squares: Floats,
    weights: Floats,
    timed: Floats,
    taken: int,
) -> None:
    """AdaGrad's step at each position, for each of its cues. A row has one sum of squares."""
    for i in range(len(moves)):
        if sizes[i] > 1e-6:
            for k in range(starts[i], starts[i + 1]):
                row = rows[k]
                squares[row] += sizes[i]
                rate = rates[row] / sqrt(squares[row])
                for state in range(moves.shape[1]):
                    move = rate * moves[i, state]
                    weights[row, state] -= move
                    timed[row, state] -= taken * move
