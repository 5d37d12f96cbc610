"""A trained model of words, as plain data that labels records without its theory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rulelang.data import Batch
from rulelang.engines import Engines
from rulelang.engines.paths.decoding import Asked, Decoded, Decoder
from rulelang.engines.paths.lattice import Lattice
from rulelang.learning.network.path_loss import lattice_of
from rulelang.learning.words.chain import ChunkChain
from rulelang.learning.words.cues import Cues, Laid
from rulelang.program import Program
from rulelang.program.finer import rounded
from rulelang.runtime.translator import Floats


@dataclass(frozen=True, eq=False)
class Tagger:
    program: Program
    """The inputs and classes, and those of the theory's definitions that the cues read."""
    chain: ChunkChain
    cues: Cues
    weights: Floats
    """For each cue, what each state earns from it."""
    steps: Floats
    """What each of the chain's steps earns."""
    report: dict[str, Any]
    """How the training went, as plain data."""

    @cached_property
    def _engines(self) -> Engines:
        return Engines(rounded(self.program))

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.chain.automaton, False, ())

    def laid(self, batch: Batch, engine: str = "auto", threads: int | None = None) -> Laid:
        """The tracks of a bound batch of whole records."""
        wanted = self.cues.definitions
        results = self._engines.run(batch, wanted, None, engine, threads) if wanted else {}
        return Laid(self.cues.codes(batch, results), batch.offsets)

    def decoded(
        self, batch: Batch, asked: Asked, engine: str = "auto", threads: int | None = None
    ) -> Decoded:
        """The best paths. A place is the number of a state."""
        laid, offsets = self.laid(batch, engine, threads), batch.offsets.astype(np.int64)

        def lattice(first: int, stop: int) -> Lattice:
            own = np.unique(offsets[first : stop + 1])
            scores = self.cues.scores(laid, self.weights, own[0], own[-1])
            return lattice_of(self.chain.automaton, own - own[0], scores.T, self.steps)

        return self._decoder.decode(offsets, lattice, asked, "native", threads)
