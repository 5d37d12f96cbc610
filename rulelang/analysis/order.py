"""Putting definitions in an order in which they can be evaluated.

Definitions that depend on each other form a cycle, and the offsets on its references say how it
runs. In

    on   :- start.      on :- on@-1, not stop.          % reads the left: a forward scan
    near :- end.        near :- near@1, not gap.        % reads the right: a backward scan
    a    :- b.          b :- a.     b :- X.             % one position: the least fixed point

the last kind is unrolled here, so that no back end needs a loop for it. Taken in dependency order,
only the references that close the cycle read a definition that is not yet evaluated. They read
false in the first round, and the last round's value after that. A round that is not yet the fixed
point makes one more of their targets true, so one round more than there are targets is enough:

    b#1 :- false.  b#1 :- X.    a#1 :- b#1.      b :- a#1.  b :- X.    a :- b.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from rulelang.analysis.context import Context
from rulelang.analysis.problems import Mistake
from rulelang.program import PATH, Definition, Group
from rulelang.program.nodes import Gate, Node, Ref, Scan, Window
from rulelang.program.walk import components, rewrite, walk
from rulelang.source import Span

_LONGEST_SHOWN = 12
_NAMED = ("predicate", "value", "strength", "label")
"""The roles whose names mean something to the user."""


def groups(context: Context) -> tuple[Group, ...]:
    ordered: list[Group] = []
    for cycle in _cycles(context.definitions, same_position=False):
        with context.problems:
            ordered += _groups(context, cycle)
    return tuple(ordered)


def _cycles(
    definitions: Mapping[str, Definition], *, same_position: bool
) -> Iterator[dict[str, Definition]]:
    needs = {
        name: [ref.name for ref in definition.refs if not (same_position and ref.offset)]
        for name, definition in definitions.items()
    }
    for component in components(needs):
        yield {name: definitions[name] for name in component}


def _groups(context: Context, cycle: Mapping[str, Definition]) -> list[Group]:
    inner = [(name, ref) for name, d in cycle.items() for ref in d.refs if ref.name in cycle]
    if not inner:
        (lone,) = cycle.values()
        return [Group(lone.body.direction if isinstance(lone.body, Scan | Window) else 0, (lone,))]
    if PATH in cycle:
        name, ref = next(e for e in inner if cycle[e[1].name].role == "label test")
        message = "what a path earns, and where a part may stand, cannot depend on `label`"
        hint = "the labels are known only once the path is chosen; say this in a phrase"
        raise Mistake(message, _place(cycle[name], ref), hint)
    running = {name for name, definition in cycle.items() if definition.role == "running"}
    if len(cycle) > 1 and running:
        name, ref = next((n, ref) for n, ref in inner if ref.name in running and n not in running)
        message = (
            f"a cycle may not pass through `{cycle[ref.name].owner}`: {_shown(cycle, name, ref)}"
        )
        raise Mistake(message, _place(cycle[name], ref), "this depends on its own result")
    back = next((edge for edge in inner if edge[1].offset < 0), None)
    # A `within` or a `for` reads earlier positions, though no offset says so.
    back = back or next(
        (e for e in inner if isinstance(cycle[e[1].name].body, Scan | Window)), None
    )
    ahead = next((edge for edge in inner if edge[1].offset > 0), None)
    if back and ahead:
        raise Mistake(
            f"a cycle reads both earlier and later positions: {_shown(cycle, *ahead)}",
            _place(cycle[ahead[0]], ahead[1]),
            "split it into one predicate that scans forward and one that scans backward",
            [(_place(cycle[back[0]], back[1]), "this reads an earlier position")],
        )
    ordered = [d for part in _cycles(cycle, same_position=True) for d in _unrolled(context, part)]
    if back or ahead:
        return [Group(1 if back else -1, tuple(ordered))]
    return [Group(0, (definition,)) for definition in ordered]


def _unrolled(context: Context, cycle: Mapping[str, Definition]) -> list[Definition]:
    """Definitions that read each other at one position, as rounds that do not."""
    rank = {name: index for index, name in enumerate(cycle)}
    inner = [(n, r) for n, d in cycle.items() for r in d.refs if r.name in cycle and not r.offset]
    if not inner:
        return list(cycle.values())
    _refuse_unless_positive(context, cycle, inner)
    rounds = 1 + len({ref.name for name, ref in inner if rank[ref.name] >= rank[name]})
    size, (reader, ref) = sum(len(d.leaves) for d in cycle.values()), inner[0]
    context.spend(rounds * size, _place(cycle[reader], ref))

    def named(name: str, number: int) -> str:
        return name if number == rounds else f"{name}#{number}"

    def in_round(definition: Definition, number: int) -> Definition:
        def redirect(node: Node) -> Node:
            if not isinstance(node, Ref) or node.offset or node.name not in cycle:
                return node
            read = number - (rank[node.name] >= rank[definition.name])
            return (
                replace(node, name=named(node.name, read))
                if read
                else Gate((), "any", span=node.span)
            )

        body = rewrite(definition.body, redirect)
        early = number if number < rounds else None
        return replace(definition, name=named(definition.name, number), body=body, round=early)

    return [in_round(d, number) for number in range(1, rounds + 1) for d in cycle.values()]


def _refuse_unless_positive(
    context: Context, cycle: Mapping[str, Definition], inner: Sequence[tuple[str, Ref]]
) -> None:
    doubtful = set(context.aggregated.intersection(ref for _, ref in inner))
    for definition in cycle.values():
        others = [node for node in walk(definition.body) if not isinstance(node, Gate | Ref)]
        doubtful.update(node for node in walk(*others) if isinstance(node, Ref))
    bad = [(n, ref) for n, ref in inner if ref in doubtful or cycle[ref.name].role != "predicate"]
    if not bad:
        return
    name, ref = min(
        bad, key=lambda e: (cycle[e[0]].role != "predicate", _place(cycle[e[0]], e[1]).start)
    )
    shown = _shown(cycle, name, ref, same_position=True)
    raise Mistake(
        f"a cycle at one position passes through `not`, a comparison or an aggregate: {shown}",
        _place(cycle[name], ref),
        "read an earlier position here, such as `@-1`, or break the cycle",
        [(_place(cycle[n], r), "also in the cycle") for n, r in inner if r is not ref][:3],
    )


def _place(definition: Definition, ref: Ref) -> Span:
    span = ref.span or definition.span
    assert span
    return span


def _shown(
    cycle: Mapping[str, Definition], name: str, ref: Ref, same_position: bool = False
) -> str:
    needs = {
        each: [r.name for r in d.refs if r.name in cycle and not (same_position and r.offset)]
        for each, d in cycle.items()
    }
    names = cycle_through(name, ref.name, needs)
    return " -> ".join(each for each in names if each not in cycle or cycle[each].role in _NAMED)


def cycle_through(first: str, second: str, needs: Mapping[str, Iterable[str]]) -> list[str]:
    """The shortest cycle that starts with the edge from `first` to `second`, for a message."""
    parent, queue = {second: first}, deque([second])
    while first not in parent:
        name = queue.popleft()
        for other in needs.get(name, ()):
            if other not in parent:
                parent[other] = name
                queue.append(other)
    path = [first, parent[first]]
    while path[-1] != first:
        path.append(parent[path[-1]])
    path.reverse()
    return path if len(path) <= _LONGEST_SHOWN else [*path[: _LONGEST_SHOWN - 2], "...", first]
