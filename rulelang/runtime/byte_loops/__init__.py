"""Generated loops over bytes, for readers and writers. Each is compiled once it would pay."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

_WORTH_COMPILING = 4_000_000
"""In nanoseconds. The compiler's own loading is left out, since the engine will want it too."""
_CALL = 8_000
_lost: Counter[Hashable] = Counter()


def pays(loop: Hashable, saving: float) -> bool:
    """Whether to use a loop for a job on which it would save about that many nanoseconds."""
    _lost[loop] += max(int(saving) - _CALL, 0)
    return saving > _CALL and _lost[loop] > _WORTH_COMPILING
