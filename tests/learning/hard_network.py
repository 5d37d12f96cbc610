"""The network with steps for thresholds and fractions for floats, which is the theory itself."""

import numpy as np

from rulelang.learning.network.compiler import compile_program
from rulelang.learning.network.examples import circuit_inputs
from rulelang.program import LABEL


def evaluate_hard(program, batch, wanted, **options):
    """What `engines.evaluate` gives, but slowly: this is for checking the compiler.

    The options are `compile_program`'s. The kernel is the one that training uses, not compiled.
    """
    circuit = compile_program(program, wanted=wanted, **options)
    frame, givens = circuit_inputs(circuit, batch, object)
    values = np.zeros((len(circuit), batch.positions), object)
    values[circuit.given_rows] = givens
    steps = circuit.slopes(np.inf, object)
    circuit.forward(values, frame, circuit.factors, circuit.written, steps, circuit.units)
    results = {}
    for name in wanted:
        if name == LABEL:
            results[name] = np.arange(len(program.classes)) @ values[circuit.choices[0]]
        else:
            scale = program.definitions[name].body.extent.scale
            results[name] = values[circuit.definitions[name]] * 10**scale
    return results
