"""All of a theory's numbers trained at once, for the sake of its hard labels.

Fitting the soft network to the labels will not do: it learns to hedge, with thresholds that are
half met everywhere, and means nothing once they are steps. So each epoch teaches it only
the right answers that it would have given: each class's worth times the network's own chance
of it. That climbs the expected worth of its labels, which is highest when it does not hedge.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rulelang.extraction.targets import Targets
from rulelang.learning.network.ensemble import vocabularies
from rulelang.learning.network.examples import Examples
from rulelang.learning.network.network import Network
from rulelang.learning.network.settings import Design, Schedule
from rulelang.learning.network.training import Trainer, prepare, probabilities
from rulelang.program import Program
from rulelang.program.nodes import Const
from rulelang.runtime.threads import one_blas_thread

_DESIGN = Design(gates="logic", places=2, steepness=3)
_DOUBT = 0.02
"""Added to each chance, so that a class that the rules never give can still be learned."""


def descend(
    program: Program,
    targets: Targets,
    schedule: Schedule,
    seed: int,
    progress: Callable[[float], None],
) -> dict[Const, float]:
    """The trained value of each number that training may change."""
    network = Network(program, _DESIGN, vocabularies(program, targets.batch))
    examples = Examples(network, targets.batch, targets.worth.copy(), schedule.piece)
    assert examples.targets is not None
    with one_blas_thread, np.errstate(all="ignore"):
        trainer = Trainer(network, schedule, examples, prepare(network, examples), seed)
        for epoch in range(schedule.epochs):
            progress(share := epoch / schedule.epochs)
            low, high = schedule.sharpness
            sharpness = low * (high / low) ** share
            chances = probabilities(
                network, [trainer.weights], examples, sharpness=sharpness, threads=1
            )
            examples.targets[:] = targets.worth * (chances + _DOUBT * (1 - share))
            trainer.epoch(np.arange(len(examples)))
    weights = network.views(trainer.weights)["rules"]
    slots = network.circuit.slots
    return {const: float(weights[slots[const]]) for const in program.weights if const in slots}
