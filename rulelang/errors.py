"""The errors that a user can cause. The command line prints them without a traceback."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

from rulelang.source import Diagnostic


class RulelangError(Exception):
    """A fault in what the user gave. The message names the place and the cause."""


class TheoryError(RulelangError):
    """A theory that cannot be run. Its text is all its diagnostics, each with its own prefix."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class DataError(RulelangError):
    """Data that cannot be read, or that do not fit the theory."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion of the known word nearest to a mistyped one, or "" if none is near."""
    nearest = get_close_matches(word, list(known), n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else ""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 rule" or "1,200 rules". Give `plural` where it is not the noun with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
