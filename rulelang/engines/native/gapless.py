"""Records with no gaps between them, for when padding would cost more than the records do.

The kernel then works on the caller's arrays as they lie. One more array, `JOINS`, is 0 at the last
position of each record, and a read at an offset counts only if all on the way there are joined:

    symbols    M K V L A A G W
    JOINS      1 1 1 0 1 1 0 0
    s@2        V L . . G . . .        where JOINS@0 and JOINS@1, and else what padding gives

So a record costs one store, and each read at an offset costs a mask.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from rulelang.engines.native.channels import PAD, Coded
from rulelang.engines.native.function import Function
from rulelang.engines.native.graph import Graph
from rulelang.program import nodes as n
from rulelang.program.walk import rewrite, walk

JOINS = "<joins>"
_RADIX = 4
_AT_ONCE = 8
_AHEAD = 1024
"""How many records ahead memory is asked for their offsets."""

# Writes `JOINS` for `%count` positions from `%origin`, which lies in the record `%first`.
_MARK = """
define internal void @mark(ptr %scratch, ptr %offsets, i64 %first, i64 %records, i64 %origin,
                           i64 %count) nounwind {{
entry:
  %joins = getelementptr i8, ptr %scratch, i64 {start}
  call void @llvm.memset.p0.i64(ptr %joins, i8 1, i64 %count, i1 0)
  %before = xor i64 %origin, -1
  %base = getelementptr i8, ptr %joins, i64 %before
  %limit = add i64 %origin, %count
  br label %many
{many}
{one}
exit:
  ret void
}}
"""

_ENDS = """\
{loop}:
  %{loop}.r = phi i64 {first}, [%{loop}.last, %{loop}.store]
  %{loop}.last = add i64 %{loop}.r, {records}
  %{loop}.exist = icmp sle i64 %{loop}.last, %records
  br i1 %{loop}.exist, label %{loop}.try, label %{after}
{loop}.try:
  %{loop}.cell = getelementptr i64, ptr %offsets, i64 %{loop}.last
  %{loop}.end = load i64, ptr %{loop}.cell
  %{loop}.fit = icmp sle i64 %{loop}.end, %limit
  br i1 %{loop}.fit, label %{loop}.store, label %{after}
{loop}.store:
{stores}
  br label %{loop}"""


def mark(start: int) -> str:
    """The function `@mark`, for an array that starts at some byte of the scratch."""
    return _MARK.format(
        start=start,
        many=_ends("many", _AT_ONCE, "[%first, %entry]", "one"),
        one=_ends("one", 1, "[%many.r, %many], [%many.r, %many.try]", "exit"),
    )


def _ends(loop: str, records: int, first: str, after: str) -> str:
    code = Function({}, f"{loop}.")
    code.prefetch(f"%{loop}.cell", 8 * _AHEAD, 8)
    for back in range(records):
        end = code(f"load i64, ptr {code.element(64, f'%{loop}.cell', -back)}")
        code.do(f"store i8 0, ptr {code.element(8, '%base', end)}")
    return _ENDS.format(loop=loop, records=records, first=first, after=after, stores=code)


def mask_reads(graph: Graph) -> None:
    """Make each read at an offset give what it would in padding, where it leaves the record."""
    graph.bounds[JOINS] = n.Extent(0, 1)
    masks = _Masks(graph)
    graph.bodies.update({name: masks.masked(body) for name, body in list(graph.bodies.items())})


class _Masks:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._masked: dict[tuple[n.Node, n.Node], n.Node] = {}

    def masked(self, body: n.Node) -> n.Node:
        offsets = {node.offset for node in walk(body) if isinstance(node, n.Leaf)}
        within: dict[int, n.Node] = {0: n.TRUE}
        for sign in (1, -1):
            distances = sorted(sign * offset for offset in offsets if sign * offset > 0)
            for near, far in pairwise([0, *distances]):
                further = self._joined(near, far, sign)
                within[sign * far] = self._graph.combined("all", [within[sign * near], *further])

        def read(node: n.Node) -> n.Node:
            if not isinstance(node, n.Ref | Coded):
                return node
            if (key := (node, within[node.offset])) not in self._masked:
                self._masked[key] = self._read(*key)
            return self._masked[key]

        return rewrite(body, read)

    def _read(self, leaf: n.Ref | Coded, within: n.Node) -> n.Node:
        inner = self._in_record(leaf)
        if within is n.TRUE:
            return inner
        edge = self._graph.edge(leaf)
        if not leaf.extent.truth:
            return n.Select((within, inner, n.Const(edge)))
        return n.Gate((n.Not((within,)), inner), "any") if edge else n.Gate((within, inner), "all")

    def _in_record(self, leaf: n.Ref | Coded) -> n.Node:
        """No cell is padding, so a test for that alone need not read them."""
        if isinstance(leaf, Coded) and list(leaf.entries.listed) == [PAD]:
            return self._graph.coded(replace(leaf, entries=replace(leaf.entries, listed={})))
        return leaf

    def _joined(self, near: int, far: int, sign: int) -> list[n.Node]:
        """What must hold to go on from one distance to another: that a few stretches are whole."""
        graph, size = self._graph, 1
        whole = graph.temporary(graph.compare(graph.ref(JOINS), ">", graph.const(0)))
        while size < far - near and size * _RADIX <= far:
            quarters = [graph.ref(whole.name, k * size) for k in range(_RADIX)]
            whole, size = graph.temporary(graph.combined("all", quarters)), size * _RADIX
        ends = [*range(near + size, far, size), far]
        return [graph.ref(whole.name, end - size if sign > 0 else -end) for end in ends]
