"""Muon: a step for a layer's matrix that goes equally far in each of its directions.

The gradient of a matrix is ruled by a few directions, so Adam learns the others slowly. Muon
(Jordan and others, 2024) sets all the singular values of the gradient's running mean to about 1. A
network so trained on plenty of labels does as well as the average of several that Adam trained.
"""

from __future__ import annotations

import numpy as np

from rulelang.runtime.translator import Floats

_LINEAR, _CUBIC, _QUINTIC, _ROUNDS = 3.4445, -4.775, 2.0315, 5
"""Rounds of this polynomial take any number from 0.002 to 1 to between 0.68 and 1.21."""
_SIZE = 0.2
"""The root mean square of a step of Adam, so that one learning rate serves both."""


def muon_step(mean: Floats) -> Floats:
    """The step at a rate of 1, for the running mean of a matrix's gradient."""
    if len(mean) < mean.shape[1]:
        return muon_step(mean.T).T
    x = mean / (np.linalg.norm(mean) + 1e-12)
    for _ in range(_ROUNDS):
        square = x.T @ x
        x = _LINEAR * x + x @ (_CUBIC * square + _QUINTIC * (square @ square))
    step: Floats = x * (_SIZE * len(x) ** 0.5)
    return step
