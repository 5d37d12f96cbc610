"""What every engine takes and gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Column
from rulelang.program import Definition
from rulelang.results.prediction import Decimals

Results = dict[str, Any]
"""Each wanted definition's value at every position of a batch, as an array.

A number is in the units of its scale. Where the batch has further digits, which those units may not
hold, it is `Decimals` instead. `as_decimals` reads either.
"""

PROBABILITIES, SCORE = "the probabilities", "the score"
"""With a grammar, these may be wanted too: a column for each class, and the record's score."""


class Past(NamedTuple):
    """The last `length` positions before a batch, where its first record began in an earlier one.

    They are as many as `rows_to_keep` says, or all that there were. `values` has the definitions in
    `Program.remembered`.
    """

    length: int
    columns: Mapping[str, Column]
    values: Mapping[str, Any]


Run = Callable[[Batch, Sequence[str], Past | None], Results]
"""An engine: it evaluates a bound batch, taking its last record to end where the batch does."""


def dtype_of(definition: Definition) -> np.dtype[Any]:
    """How a definition's values are returned. Numbers that may not fit an int64 are objects."""
    extent = definition.body.extent
    if definition.role == "label":
        return np.dtype(np.uint8)
    return np.dtype(bool if extent.truth else np.int64 if extent.bits <= 64 else object)


def as_decimals(values: NDArray[Any] | Decimals, scale: int) -> Decimals:
    """The numbers that a result stands for, given its definition's scale."""
    if isinstance(values, Decimals):
        return values
    return Decimals(values.astype(np.int64) if values.dtype == bool else values, 10**scale)


def magnitude(numbers: NDArray[Any]) -> int:
    """The largest absolute value, or 0 of none."""
    return max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))
