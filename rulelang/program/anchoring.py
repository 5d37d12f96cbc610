"""A theory with an anchor as one that is evaluated there alone.

Each definition is written out once for each offset at which the anchor needs it, so that no `Ref`
has an offset, and every other leaf's is from the anchor:

    p :- q@-1, q@2.     q :- A@1.       becomes       p :- q@-1, q@2, not pad@2.
                                                      q@-1 :- A@0.     q@2 :- A@3.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rulelang.program import Group, Program
from rulelang.program import nodes as n
from rulelang.program.walk import rewrite, walk

_MOST_GROWTH = 8
_ALWAYS_SMALL = 5_000
"""A program may grow by that factor, or to this many nodes: the time to compile grows with it."""


def at_anchor(program: Program, wanted: Sequence[str]) -> Program | None:
    """None where the anchor depends on state, or the program would grow too much."""
    program = program.pruned(wanted)
    if program.anchor is None or any(group.direction for group in program.groups):
        return None
    sizes = {name: sum(1 for _ in walk(d.body)) for name, d in program.definitions.items()}
    spare, first = max(_ALWAYS_SMALL, _MOST_GROWTH * sum(sizes.values())), 1 - program.anchor
    needed: dict[str, set[int]] = {name: {0} if name in wanted else set() for name in sizes}
    for name, definition in reversed(program.definitions.items()):
        if (spare := spare - sizes[name] * len(needed[name])) < 0:
            return None
        for ref in definition.refs:
            needed[ref.name].update(to for at in needed[name] if (to := at + ref.offset) >= first)
    written = (
        replace(each, name=_name(name, at), body=rewrite(each.body, partial(_moved, at, first)))
        for name, each in program.definitions.items()
        for at in sorted(needed[name])
    )
    return replace(program, groups=tuple(Group(0, (each,)) for each in written))


def _name(name: str, at: int) -> str:
    return f"<{name} at {at}>" if at else name


def _moved(by: int, first: int, node: n.Node) -> n.Node:
    if not isinstance(node, n.Leaf):
        return node
    at = by + node.offset
    if not isinstance(node, n.Ref):
        return replace(node, offset=at)
    truth, zero = node.extent.truth, n.Const(0, node.extent.scale)
    if at < first:
        return zero if not truth else n.TRUE if node.edge else n.FALSE
    ref, pad = n.Ref(_name(node.name, at), node.extent), n.Pad(offset=at)
    if at <= 0 or at <= by:  # Whatever reads a place past the end has already seen to that.
        return ref
    if not truth:
        return n.Select((pad, zero, ref))
    return n.Gate((ref, pad), "any") if node.edge else n.Gate((ref, n.Not((pad,))), "all")
