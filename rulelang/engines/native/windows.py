"""Finding the windows in a sum, an extreme or a gate, and sharing their work.

Analysis writes a window out term by term. Terms that are one expression at different offsets have
the same *shape*, and are worked out once, as a temporary that is read at each offset. A long run
of them is then combined four at a time, so that its cost grows with the logarithm of its width:

    sum(k in 0..20: x@k)   =   t16@0 + t4@16 + x@20
    where  t4 = x@0 + x@1 + x@2 + x@3  and  t16 = t4@0 + t4@4 + t4@8 + t4@12

Where records have no gaps, a window is two: one on each side, built outward from the middle.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rulelang.engines.native.graph import Graph, Kind, span
from rulelang.engines.shapes import Shapes
from rulelang.program.nodes import Node, Ref

_RADIX = 4
_SHORTEST_RUN = 12
_SHORTEST_TOTAL = 40


class Windows:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._shapes = graph, Shapes()

    def combined(self, kind: Kind, operands: Sequence[Node]) -> Node:
        graph, terms = self._graph, list[Node]()
        alike: dict[int, list[tuple[int, Node]]] = {}
        for operand in operands:
            shape, offset = self._shapes.of(operand)
            if offset is None or operand in graph.looped:
                terms.append(operand)
            else:
                alike.setdefault(shape, []).append((offset, operand))
        for members in alike.values():
            terms += self._shared(kind, sorted(members, key=lambda member: member[0]))
        return graph.combined(kind, terms)

    def _shared(self, kind: Kind, members: Sequence[tuple[int, Node]]) -> Iterator[Node]:
        graph, is_gate = self._graph, kind in ("all", "any")
        if len(members) < (_SHORTEST_RUN if is_gate and not members[0][1].children else 3):
            yield from (node for _, node in members)
            return
        sides = [members]
        if graph.gapless:
            low, high = (each - members[0][0] for each in span(members[0][1]))
            ahead = [each for each in members if each[0] + low >= 0]
            behind = [each for each in members if each[0] + low < 0 and each[0] + high <= 0]
            yield from (node for at, node in members if at + low < 0 < at + high)
            sides = [ahead, behind[::-1]]
        for side in filter(None, sides):
            nearest, first = side[0]
            if not isinstance(first, Ref) or (first.extent.truth and not is_gate):
                first = graph.stored(first, number=not is_gate)
            for start, step, count in _runs([offset - nearest for offset, _ in side]):
                yield from self._run(kind, graph.ref(first.name, first.offset + start), step, count)

    def _run(self, kind: Kind, first: Ref, step: int, count: int) -> Iterator[Node]:
        def terms(indices: range) -> list[Node]:
            return [self._graph.ref(first.name, first.offset + n * step) for n in indices]

        if not step:
            yield self._graph.product(first, self._graph.const(count)) if kind == "sum" else first
            return
        if kind == "sum" and abs(step) == 1 and count >= _SHORTEST_TOTAL:
            yield self._graph.run_total(first, step, count)
            return
        while count >= _SHORTEST_RUN:
            yield from terms(range(count - count % _RADIX, count))
            first = self._graph.stored(self._graph.combined(kind, terms(range(_RADIX))))
            step, count = step * _RADIX, count // _RADIX
        yield from terms(range(count))


def _runs(offsets: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Sorted offsets as evenly spaced runs: (start, step, count)."""
    at = 0
    while at < len(offsets):
        step, end = offsets[min(at + 1, len(offsets) - 1)] - offsets[at], at + 1
        while end < len(offsets) and offsets[end] - offsets[end - 1] == step:
            end += 1
        yield offsets[at], step, end - at
        at = end
