"""The native loops over a stretch of records, written out for one automaton.

A loop visits *rows*: each position, and after a record's last position one more, for its end.
`ends` has the positions at which records end, from the stretch's start, between two of -1.

Going back, each state's figure is what it earns plus the best of its edges, or the logarithm of
the sum of their exponentials. The trace keeps which edge was best, or each edge's share of the sum.
Going forward, probability flows from the start along the edges by those shares. It needs no
scaling, since what is too small for a double is too small to matter.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from itertools import groupby, islice

from rulelang.engines.native.function import blocks
from rulelang.engines.paths.arrangement import WIDTH, Arrangement, Vector
from rulelang.engines.paths.lattice import BARRED
from rulelang.engines.paths.vector_code import MASK, VectorCode
from rulelang.program.automaton import END

NEVER = -1e200
"""`BARRED`, as a logarithm. It is finite, so that it can be taken from itself."""
_TOGETHER = 4
"""How many vectors are worked on in turns."""
_BLOCK = 1024
_VANISHING = 1e-100
"""A smaller probability is dropped, since processors are slow with the very smallest."""


def _loop(v: VectorCode, parameters: str, backward: bool) -> str:
    """The function round `v`'s code, which has `%row`, `%at`, `%record` and `%is_end`."""
    first, way = ("%positions", "sub") if backward else ("0", "add")
    return (
        "\n".join(v.declarations)
        + f"""
define void @run(i64 %positions, i64 %records, ptr %ends, ptr %trace, {parameters}) {{
entry:
  %most = add i64 %positions, %records
  br label %top
top:
  %t = phi i64 [{first}, %entry], [%next_t, %bottom]
  %k = phi i64 [{"%records" if backward else "0"}, %entry], [%next_k, %bottom]
  %passed = add i64 %t, %k
  %done = icmp eq i64 %passed, {"0" if backward else "%most"}
  br i1 %done, label %exit, label %body
body:
  %row = sub i64 %passed, {int(backward)}
  %coming = add i64 %k, {int(not backward)}
  %end_place = getelementptr i64, ptr %ends, i64 %coming
  %end = load i64, ptr %end_place
  %is_end = icmp eq i64 %end, %t
  %ended = zext i1 %is_end to i64
  %moved = sub i64 1, %ended
  %next_t = {way} i64 %t, %moved
  %next_k = {way} i64 %k, %ended
  %record = add i64 {"%next_k" if backward else "%k"}, 0
  %at = sub i64 %t, {int(backward)}
{blocks(str(v.code).splitlines(), _BLOCK)}
  br label %bottom
bottom:
  br label %top
exit:
  ret void
}}
"""
    )


def _is_end(v: VectorCode) -> str:
    """As a mask, since to select by one bit would be compiled as a branch."""
    bits = v.code(f"trunc i64 {v.code('sub i64 0, %ended')} to i8")
    return v.code(f"bitcast i8 {bits} to {MASK}")


def backward(arrangement: Arrangement, soft: bool) -> str:
    """`%values` has two rows, used in turn. `%scores` gets the start's figure for each record."""
    v, automaton = VectorCode(soft), arrangement.automaton
    barred, code = NEVER if soft else BARRED, v.code
    turn = code("and i64 %row, 1")
    now, later = (
        v.address("%values", code(f"mul i64 {row}, {len(arrangement.vectors)}"))
        for row in (turn, code(f"xor i64 {turn}, 1"))
    )
    size = code(f"mul i64 %row, {trace_bytes(arrangement, soft)}")
    trace, earned = v.address("%trace", size, "i8"), _earned(v, arrangement)
    is_end = _is_end(v)

    def figure(number: int, vector: Vector) -> None:
        source, ways = partial(v.load, now if vector.level else later), []
        for slot in vector.slots:
            edges = arrangement.slots[slot]
            lanes = [arrangement.lanes[edge.target] if edge else None for edge in edges]
            ways.append(v.gather(lanes, source, barred))
            if any(edge and edge.earns for edge in edges):
                ways[-1] = v.apply("add", ways[-1], v.load("%edges", slot))
        value = (_log_sum if soft else _best)(v, ways, trace, vector) if ways[1:] else ways[0]
        columns = [automaton.column(state) for state in vector.states]
        if any(column is not None for column in columns):
            value = v.apply("add", value, v.gather(columns, earned.__getitem__, 0))
        value = v.larger(value, v.constant(barred))
        if not vector.level:
            lanes = [*range(WIDTH * number, WIDTH * (number + 1))]
            ending = [0 if lane == arrangement.lanes[END] else barred for lane in lanes]
            value = v.select(is_end, v.constant(ending), value)
        v.store(value, now, number)

    for _, level in groupby(enumerate(arrangement.vectors), lambda each: each[1].level):
        while together := list(islice(level, _TOGETHER)):
            starts = []
            for number, vector in together:
                starts.append(len(code))
                figure(number, vector)
            code.interleave(starts)
    start = code(f"load {v.element}, ptr {v.address(now, arrangement.start, v.element)}")
    code.do(f"store {v.element} {start}, ptr {v.address('%scores', '%record', v.element)}")
    return _loop(v, "ptr %columns, ptr %edges, ptr %values, ptr %scores, double %per_unit", True)


def trace_bytes(arrangement: Arrangement, soft: bool) -> int:
    """For each row: a share for each lane of each choice, or a bit, in whole 32-bit words."""
    return 8 * WIDTH * arrangement.choices if soft else 4 * (arrangement.choices // 4 + 1)


def _earned(v: VectorCode, arrangement: Arrangement) -> list[str]:
    """The columns at this row, as vectors. At an end, those for past the end take their place."""
    automaton, code, cells = arrangement.automaton, v.code, []
    for column in range(len(automaton.parts) + automaton.varying):
        index = str(column)
        if column >= len(automaton.parts):
            index = code(f"select i1 %is_end, i64 {column + automaton.varying}, i64 {column}")
        array = code(f"load ptr, ptr {v.address('%columns', index, 'ptr')}")
        cells.append(code(f"load i64, ptr {v.address(array, '%at', 'i64')}"))
    vectors = [
        v.of_scalars(dict(enumerate(cells[k : k + WIDTH]))) for k in range(0, len(cells), WIDTH)
    ]
    if not v.real:
        return vectors
    one = code(f"insertelement {v.type} poison, double %per_unit, i32 0")
    per_unit = v.gather([0] * WIDTH, lambda _: one, 0)
    reals = [code(f"sitofp <{WIDTH} x i64> {each} to {v.type}") for each in vectors]
    allowed = [v.greater(each, v.constant(BARRED)) for each in reals]
    return [
        v.select(mask, v.apply("mul", each, per_unit), v.constant(NEVER))
        for mask, each in zip(allowed, reals, strict=True)
    ]


def _best(v: VectorCode, ways: Sequence[str], trace: str, vector: Vector) -> str:
    """A choice's bit is set where that edge beats all before it."""
    best = ways[0]
    for choice, way in zip(vector.choices[1:], ways[1:], strict=True):
        beats = v.greater(way, best)
        bits = v.code(f"bitcast {MASK} {beats} to i8")
        v.code.do(f"store i8 {bits}, ptr {v.address(trace, choice, 'i8')}")
        best = v.larger(way, best)  # The next position need not wait for the comparison.
    return best


def _log_sum(v: VectorCode, ways: Sequence[str], trace: str, vector: Vector) -> str:
    top, one = reduce(v.larger, ways), v.constant(1)
    if len(ways) == 2:  # The larger of two needs no exponential.
        second = v.greater(ways[1], ways[0])
        lesser = v.exp(v.apply("sub", v.select(second, *ways), top))
        powers = [v.select(second, lesser, one), v.select(second, one, lesser)]
    else:
        powers = [v.exp(v.apply("sub", way, top)) for way in ways]
    total = v.total(powers)
    each = v.apply("div", one, total)
    for choice, power in zip(vector.choices, powers, strict=True):
        v.store(v.apply("mul", power, each), trace, choice)
    return v.apply("add", top, v.log(total))


def forward(arrangement: Arrangement, groups: Sequence[Sequence[int]], counts: bool) -> str:
    """`%arrivals` has the probability that steps have sent to each lane, for the coming row.

    Each row of `%chances` gets the probability of each group of lanes, in whole vectors; at an
    end, the record's row of `%ending` does. With `counts`, `%passes` adds up each edge's flow.
    """
    v, vectors, lanes = VectorCode(True), arrangement.vectors, arrangement.lanes
    trace = v.address("%trace", v.code(f"mul i64 %row, {arrangement.choices}"))
    inflows: dict[tuple[bool, int], list[int]] = {}
    for vector in vectors:
        for slot in vector.slots:
            for lane, edge in enumerate(arrangement.slots[slot], WIDTH * slot):
                if edge:
                    inflows.setdefault((not vector.level, lanes[edge.target]), []).append(lane)

    def inflow(number: int, of_steps: bool) -> list[str]:
        wanted = [inflows.get((of_steps, WIDTH * number + k), []) for k in range(WIDTH)]
        return [v.sums(wanted, partial(v.load, "%flows"))] if any(wanted) else []

    for number, vector in reversed(list(enumerate(vectors))):
        chance = v.total([v.load("%arrivals", number), *inflow(number, of_steps=False)])
        chance = v.select(v.greater(chance, v.constant(_VANISHING)), chance, v.constant(0))
        v.store(chance, "%arrivals", number)
        for k, slot in enumerate(vector.slots):
            shared = vector.choices and v.load(trace, vector.choices[k])
            v.store(flow := v.apply("mul", chance, shared) if shared else chance, "%flows", slot)
            if counts and any(edge and edge.earns for edge in arrangement.slots[slot]):
                v.store(v.apply("add", v.load("%passes", slot), flow), "%passes", slot)

    width = -(-len(groups) // WIDTH)
    here, at_end = (
        v.address(base, v.code(f"mul i64 {row}, {width}"))
        for base, row in (("%chances", "%at"), ("%ending", "%record"))
    )
    out = v.code(f"select i1 %is_end, ptr {at_end}, ptr {here}")
    for number in range(width):
        wanted = [*groups[WIDTH * number :], *[()] * WIDTH][:WIDTH]
        v.store(v.sums(wanted, partial(v.load, "%arrivals")), out, number)
    is_end = _is_end(v)
    for number in range(len(vectors)):
        afresh = v.constant([WIDTH * number + k == arrangement.start for k in range(WIDTH)])
        arriving = v.total(inflow(number, of_steps=True))
        v.store(v.select(is_end, afresh, arriving), "%arrivals", number)
    return _loop(v, "ptr %arrivals, ptr %flows, ptr %passes, ptr %chances, ptr %ending", False)
