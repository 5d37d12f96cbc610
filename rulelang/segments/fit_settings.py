"""How a classifier is fitted."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real

from rulelang.errors import RulelangError

METHODS = ("default", "vsm", "lsa")
ENERGY = 0.95
_LONGEST_NGRAM = 10


@dataclass(frozen=True)
class Settings:
    """`fit` explains each."""

    method: str = "default"
    k: int | None = None
    rank: int | None = None
    energy: float | None = None
    ngrams: int = 1
    joint: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise RulelangError(f"the method must be {', '.join(METHODS)}, not `{self.method}`")
        for name, least in (("k", 1), ("rank", 1), ("ngrams", 1), ("seed", 0)):
            if (given := getattr(self, name)) is None and name in ("k", "rank"):
                continue
            if not isinstance(given, Integral) or given < least:
                raise RulelangError(f"`{name}` must be a whole number from {least}, not {given!r}")
            object.__setattr__(self, name, int(given))
        if self.ngrams > _LONGEST_NGRAM:
            raise RulelangError(f"an n-gram has at most {_LONGEST_NGRAM} words, not {self.ngrams}")
        if self.energy is not None:
            if not (isinstance(self.energy, Real) and 0 < self.energy <= 1):
                raise RulelangError(f"`energy` must be above 0 and at most 1, not {self.energy!r}")
            if self.rank is not None:
                raise RulelangError("give a rank or an energy, not both")
