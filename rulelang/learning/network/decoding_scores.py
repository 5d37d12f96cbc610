"""A model's labels under its grammar: the members' scores are averaged, and then decoded."""

from __future__ import annotations

import numpy as np

from rulelang.engines.paths.decoding import Asked, Decoded
from rulelang.engines.paths.lattice import BARRED, LARGEST, Lattice
from rulelang.learning.network.ensemble import Ensemble
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import Pass
from rulelang.learning.network.path_loss import UNIT, lattice_of
from rulelang.learning.network.training import mean_outputs
from rulelang.runtime.translator import Integers


def decoded(
    ensemble: Ensemble,
    examples: Examples,
    offsets: Integers,
    asked: Asked,
    *,
    threads: int | None = None,
    unit: int = 1,
) -> Decoded:
    """`offsets` are those of the examples' records. `unit` of the scores that it gives make 1."""
    network, members, _ = ensemble
    assert network.grammar
    automaton, offsets = network.grammar.automaton, offsets.astype(np.int64)
    scores = mean_outputs(network, members, examples, lambda scores: scores, threads=threads).T
    fixed = np.zeros(automaton.fixed)
    for member in members if len(examples) else ():
        run = Pass(network, member)
        fixed += run.rules(examples.take(examples.lengths.argmin()[None]))[network.fixed, 0]

    def lattice(first: int, stop: int) -> Lattice:
        own, rows = np.unique(offsets[first : stop + 1]), slice(offsets[first], offsets[stop])
        return lattice_of(automaton, own - own[0], scores[:, rows], fixed / len(members))

    found = network.decoder.decode(offsets, lattice, asked, "native", threads)
    if found.scores is not None:
        found.scores[:] = np.rint(found.scores * (unit / UNIT)).clip(BARRED, LARGEST)
    return found
