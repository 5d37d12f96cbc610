"""How far a model, or the rules extracted from it, may look ahead.

A protein is there whole before anyone labels it, but a patient's next hour is not. So what is
learned from a theory reads no further ahead than the theory does, if the theory has a number
input, or if it never looks ahead and is not about proteins or DNA. Otherwise it may read the whole
record.
"""

from __future__ import annotations

from numbers import Integral
from typing import Literal

from rulelang.errors import RulelangError, counted
from rulelang.program import LABEL, Program
from rulelang.program.alphabets import ALPHABETS

LookAhead = int | Literal["all"] | None
"""What a user asks for: so many positions, the whole record, or whatever suits the theory."""


def own_look_ahead(program: Program) -> int | None:
    """How many later positions the theory's label depends on, or None if there is no bound."""
    return program.pruned([LABEL]).lookahead


def allowed_look_ahead(program: Program, asked: LookAhead = None) -> int | None:
    """How many later positions a learned label may depend on, or None for the whole record."""
    own = own_look_ahead(program)
    if asked is None:
        kinds = {each.kind for each in program.inputs}
        is_live = "number" in kinds or (own == 0 and kinds.isdisjoint(ALPHABETS))
        return own if is_live else None
    if asked == "all":
        return None
    if isinstance(asked, bool) or not isinstance(asked, Integral) or asked < 0:
        raise RulelangError(f"the look-ahead is a whole number from 0, or `all`, not {asked!r}")
    if own is None or own > asked:
        raise RulelangError(
            f"the look-ahead cannot be {asked}, since the theory itself {described(own)}"
        )
    return int(asked)


def described(look_ahead: int | None) -> str:
    """Such as "looks ahead 3 positions"."""
    if look_ahead is None:
        return "looks ahead to the end of the record"
    return f"looks ahead {counted(look_ahead, 'position')}"
