"""The parts of a regular expression, and what each one matches, as `re` itself has them."""

from __future__ import annotations

import re
import sys
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

# `re` has no public parser. Its users here decline an operation that they do not know.
parser: Any = import_module("re._parser")
compiler: Any = import_module("re._compiler")

Pattern = re.Pattern[str]


def compiled(item: Any, flags: int, repeated: bool = False) -> Pattern:
    state = parser.State()
    state.flags = flags
    items = parser.SubPattern(state, [item])
    if repeated:
        items = parser.SubPattern(state, [(parser.MAX_REPEAT, (1, parser.MAXREPEAT, items))])
    pattern: Pattern = compiler.compile(items)
    return pattern


@cache
def _every_character() -> str:
    import numpy as np

    return np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@lru_cache(maxsize=1024)
def character(operation: Any, value: Any, flags: int) -> tuple[Pattern, list[int]]:
    """A test of one character, and the code points at which its answer changes."""
    test = compiled((operation, value), flags)
    if str(operation) in ("LITERAL", "NOT_LITERAL") and not flags & re.IGNORECASE:
        return test, [value, value + 1]
    runs = compiled((operation, value), flags, repeated=True).finditer(_every_character())
    return test, [edge for run in runs for edge in run.span()]
