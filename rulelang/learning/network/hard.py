"""The network with steps for thresholds and fractions for floats, which is the theory itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch
from rulelang.learning.network.compiler import compile_program
from rulelang.learning.network.examples import circuit_inputs
from rulelang.program import LABEL, Program


def evaluate_hard(
    program: Program, batch: Batch, wanted: Sequence[str], **options: Any
) -> dict[str, NDArray[Any]]:
    """What `engines.evaluate` gives, but slowly: this is for checking the compiler.

    The options are `compile_program`'s. The kernel is the one that training uses, not compiled.
    """
    circuit = compile_program(program, wanted=wanted, **options)
    frame, givens = circuit_inputs(circuit, batch, object)
    values = np.zeros((len(circuit), batch.positions), object)
    values[circuit.given_rows] = givens
    steps = circuit.slopes(np.inf, object)
    circuit.forward(
        values, frame, circuit.factors(object), circuit.start(object), steps, circuit.units
    )
    copy, results = circuit.copies[0], {}
    for name in wanted:
        if name == LABEL:
            results[name] = np.arange(len(copy.choices)) @ values[circuit.rows[copy.choices]]
        else:
            scale = program.definitions[name].body.extent.scale
            results[name] = values[circuit.rows[copy.units[name]]] * 10**scale
    return results
