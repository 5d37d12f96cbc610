"""A rule engine for sequences: write what you know, run it exactly, refine it on data.

The names here are the public API. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulelang.api.model import Model
    from rulelang.api.theory import Theory, load, parse
    from rulelang.cluster import Cluster
    from rulelang.data import Batch, read
    from rulelang.data.formats.raw_text import tokenise
    from rulelang.errors import DataError, RulelangError, TheoryError
    from rulelang.learning.validation import crossval, curve
    from rulelang.results.prediction import Prediction

__all__ = [
    "Batch",
    "Cluster",
    "DataError",
    "Model",
    "Prediction",
    "RulelangError",
    "Theory",
    "TheoryError",
    "crossval",
    "curve",
    "load",
    "parse",
    "read",
    "tokenise",
]

_HOMES = {
    "Batch": "data",
    "Cluster": "cluster",
    "DataError": "errors",
    "Model": "api.model",
    "Prediction": "results.prediction",
    "RulelangError": "errors",
    "Theory": "api.theory",
    "TheoryError": "errors",
    "crossval": "learning.validation",
    "curve": "learning.validation",
    "load": "api.theory",
    "parse": "api.theory",
    "read": "data",
    "tokenise": "data.formats.raw_text",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
