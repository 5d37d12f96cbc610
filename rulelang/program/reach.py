"""How far a definition reads along a record, and which definitions depend on it.

    p :- A@-2, q@1.     q :- C@3.        `p` reads 2 positions back and 4 ahead, and depends on `q`.

A cycle can carry a value any distance, so its true reach has no bound in the direction that it
comes from. The figures here count one step of it, unless the caller gives a distance for it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from rulelang.program.nodes import Leaf, Ref, Scan

if TYPE_CHECKING:
    from rulelang.program.definitions import Program


class Reach(NamedTuple):
    """How many positions before and after this one are read. Neither is negative."""

    back: int = 0
    ahead: int = 0


def reach_of(leaves: Iterable[Leaf], known: Mapping[str, Reach] = {}) -> Reach:
    """How far some leaves read, by their own offsets and through the `known` definitions."""
    back, ahead = here = Reach()
    for leaf in leaves:
        beyond = known.get(leaf.name, here) if isinstance(leaf, Ref) else here
        back, ahead = max(back, beyond.back - leaf.offset), max(ahead, beyond.ahead + leaf.offset)
    return Reach(back, ahead)


def reaches(
    program: Program, *, inputs: bool = True, carried: int | None = None
) -> dict[str, Reach]:
    """The reach of each definition, through all that it reads.

    Without `inputs`, only reads of other definitions count. `carried` is how far a cycle or a scan
    is taken to carry a value.
    """
    found: dict[str, Reach] = {}
    for direction, definitions in program.groups:
        leaves = (leaf for d in definitions for leaf in (d.leaves if inputs else d.refs))
        reach = reach_of(leaves, found)
        if direction and carried is not None:
            reach = Reach(carried, reach.ahead) if direction > 0 else Reach(reach.back, carried)
        found.update((definition.name, reach) for definition in definitions)
    return found


def state_of(program: Program) -> dict[str, int]:
    """The definitions that their own cycle or scan reads elsewhere, with the farthest offset."""
    state: dict[str, int] = {}
    for _, definitions in program.groups:
        own = {definition.name for definition in definitions}
        for definition in definitions:
            if isinstance(definition.body, Scan):
                state[definition.name] = definition.body.back
            for ref in definition.refs:
                if ref.offset and ref.name in own:
                    state[ref.name] = max(state.get(ref.name, 0), ref.offset, key=abs)
    return state


def dependents(program: Program, name: str) -> set[str]:
    """A definition, those that share its cycle, and all that read any of them, however remotely."""
    found = {name}
    for _, definitions in program.groups:
        if any(d.name in found or any(r.name in found for r in d.refs) for d in definitions):
            found.update(definition.name for definition in definitions)
    return found
