"""A `feature` statement, as the definitions that say where each of its features begins and ends."""

from __future__ import annotations

from typing import NamedTuple

from rulelang.program.weight_matrix import WeightMatrix
from rulelang.source import Span


class Site(NamedTuple):
    """That a matrix scores at least so much on an input."""

    input: str
    matrix: WeightMatrix
    least: int


class FeatureRule(NamedTuple):
    """With `ends`, a feature opens where `begins` holds, unless one is open, and `ends` closes it.

    Without, one lies from the offset `first` to `last` of each position where `begins` holds.
    Either of those is a number, or the name of a definition.
    """

    kind: str
    span: Span
    begins: str
    ends: str | None = None
    step: int = 1
    """Only an end that is a multiple of this many positions on closes a feature."""
    first: int | str = 0
    last: int | str = 0
    before: int = 0
    after: int = 0
    """How many positions are added at each side."""
    shortest: int = 1
    overlap: int | None = None
    """If two of the statement's features share more positions, only the better stays."""
    name: str = ""
    score: str | None = None
    """The name of a value, which is read where `begins` holds."""
    is_summed: bool = False
    """Whether the score is instead added up from the beginning to the end."""
    classes: tuple[int, ...] = ()
    """If it is a stretch of labels, the classes that it can have."""
    site: Site | None = None
    """What must start there too. A statement has a rule for each of its matrices."""

    @property
    def definitions(self) -> list[str]:
        """Those that place its features."""
        return [x for x in (self.begins, self.ends, self.first, self.last) if isinstance(x, str)]

    @property
    def columns(self) -> list[str]:
        """What a predictor must show for its features to be found."""
        return self.definitions + ([self.score] if self.score else [])
