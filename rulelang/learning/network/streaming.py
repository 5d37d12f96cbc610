"""A model's probabilities on a record that is still arriving.

A model with a bounded look-ahead cuts a record into pieces at fixed distances from its start. So a
stream keeps only the piece that it has reached, with the state at that piece's start, and runs it
again as it grows. Each row is then worked out from the same numbers as in the whole record.
"""

from __future__ import annotations

from rulelang.data.batch import Batch
from rulelang.learning.network.ensemble import Ensemble
from rulelang.learning.network.examples import Examples, Resumed
from rulelang.learning.network.training import probabilities
from rulelang.runtime.translator import Floats


class NetworkStream:
    """The last `waiting` positions of an unfinished batch must begin the next one again."""

    def __init__(self, ensemble: Ensemble, piece: int, waiting: int, threads: int | None) -> None:
        self._ensemble, self._piece = ensemble, piece
        self._waiting, self._threads = waiting, threads
        self._held: list[Batch] = []
        self._resumed: Resumed | None = None

    def probabilities(self, batch: Batch) -> Floats:
        network, members, _ = self._ensemble
        inputs = Batch(
            batch.offsets, batch.columns, unfinished=batch.unfinished, bound_to=batch.bound_to
        )
        whole = Batch.concat([*self._held, inputs])
        examples = Examples(network, whole, None, self._piece, resumed=self._resumed)
        chances = probabilities(network, members, examples, threads=self._threads)
        self._held, self._resumed = [], None
        if batch.unfinished:
            settled = whole.positions - self._waiting
            begin, self._resumed = examples.resumption(settled - 1)
            self._held = [whole.cut(settled)[0].cut(begin)[1].compacted()]
        return chances[whole.positions - batch.positions :]
