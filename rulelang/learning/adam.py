"""AdamW: gradient descent with momentum, a step size for each parameter, and decay."""

from __future__ import annotations

from math import sqrt

import numpy as np

from rulelang.runtime.translator import Floats, kernel

_MEAN, _SQUARE, _STEP, _HOME, _PULL = range(5)


class Adam:
    """Trains one contiguous array of `parameters` in place. `decay` pulls them toward zero.

    `steps`, `home` and `pull` have a number for each parameter, and may be changed: what
    multiplies its rate, the value that it is pulled toward, and how strongly.
    """

    def __init__(self, parameters: Floats, decay: float = 0) -> None:
        assert parameters.flags.c_contiguous
        self._parameters = parameters.reshape(-1)
        self._state = np.zeros((5, parameters.size), parameters.dtype)
        self.steps, self.home, self.pull = self._state[_STEP:]
        self.steps[:], self.pull[:] = 1, decay
        self.mean = self._state[_MEAN]
        """The running mean of the gradient."""
        self.count = 0

    def step(self, gradient: Floats, rate: float) -> None:
        """Move against the `gradient`, which has the parameters' shape and type, and clear it."""
        assert gradient.size == self._parameters.size
        self.count += 1
        rate, unbiasing = rate / (1 - 0.9**self.count), 1 / (1 - 0.99**self.count)
        _step(self._parameters, gradient.reshape(-1), self._state, rate, unbiasing)


@kernel
def _step(weights: Floats, gradient: Floats, state: Floats, rate: float, unbiasing: float) -> None:
    mean, square, steps = state[_MEAN], state[_SQUARE], state[_STEP]
    for i in range(len(weights)):
        # The tiny terms keep the moments of unused weights from becoming slow subnormals.
        mean[i] = 0.9 * mean[i] + 0.1 * gradient[i] + 1e-30
        square[i] = 0.99 * square[i] + 0.01 * gradient[i] * gradient[i] + 1e-30
        gradient[i] = 0
    for i in range(len(weights)):
        move = steps[i] * mean[i] / (sqrt(square[i] * unbiasing) + 1e-7 / max(steps[i], 1e-20))
        weights[i] -= rate * (move + state[_PULL, i] * (weights[i] - state[_HOME, i]))
