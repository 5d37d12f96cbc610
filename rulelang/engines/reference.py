"""The reference engine: a forward chainer that goes position by position, in Python integers.

It is the oracle for every other back end, so it is plain before it is quick. Each node becomes a
function from a position to its value there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from rulelang.data.batch import Batch, Numbers
from rulelang.engines.contract import Past, Results, dtype_of
from rulelang.program import Definition, Program
from rulelang.program import nodes as n
from rulelang.program.walk import walk

Evaluator = Callable[[int], int]


class Record:
    """What is known of one record: each input's cells, and each definition's values so far.

    `first` is the first position to derive. Those before it, if any, are given.
    """

    def __init__(self) -> None:
        self.rows: dict[str, list[Any]] = {}
        self.first = self.length = 0
        self.moment = 0
        """Changes with the record, so that a remembered value is never one of another record."""

    def at(self, name: str, offset: int, beyond: Any) -> Callable[[int], Any]:
        rows = self.rows
        if not offset:
            return lambda i: rows[name][i]
        return lambda i: rows[name][i + offset] if 0 <= i + offset < self.length else beyond


class ReferenceEngine:
    def __init__(self, program: Program) -> None:
        self._program = program

    def run(self, batch: Batch, wanted: Sequence[str], past: Past | None = None) -> Results:
        program, record = self._program.pruned(wanted), Record()
        evaluators = {name: evaluator(d, record) for name, d in program.definitions.items()}
        cells = {name: _cells(column) for name, column in batch.columns.items()}
        found: dict[str, list[int]] = {name: [] for name in wanted}
        for start, stop in pairwise(batch.offsets.tolist()):
            given = past if past and not record.moment else Past(0, {}, {})
            record.moment += 1
            record.first, record.length = given.length, given.length + stop - start
            for name in cells:
                before = _cells(given.columns[name]) if given.length else []
                record.rows[name] = before + cells[name][start:stop]
            for name in evaluators:
                before = given.values[name].tolist() if name in given.values else [0] * given.length
                record.rows[name] = before + [0] * (stop - start)
            for direction, definitions in program.groups:
                steps = [(record.rows[d.name], evaluators[d.name]) for d in definitions]
                for i in range(record.first, record.length)[:: direction or 1]:
                    for row, evaluate in steps:
                        row[i] = evaluate(i)
            for name in found:
                found[name] += record.rows[name][record.first :]
        return {name: np.array(found[name], dtype_of(program.definitions[name])) for name in found}


def _cells(column: Any) -> list[Any]:
    """Symbols as text, and numbers as units or None."""
    if isinstance(column, Numbers):
        cells = zip(column.units.tolist(), column.known.tolist(), strict=True)
        return [units if known else None for units, known in cells]
    return list(column.tolist())


def evaluator(definition: Definition, record: Record) -> Evaluator:
    nodes = list(walk(definition.body))
    uses = dict.fromkeys(nodes, 0)
    for node in nodes:
        for child in node.children:
            uses[child] += 1
    made: dict[n.Node, Evaluator] = {}
    for node in nodes:
        if isinstance(node, n.Leaf):
            made[node] = _leaf(node, record)
        else:
            made[node] = _operation(node, [made[c] for c in node.children], definition.name, record)
        if uses[node] > 1 and node.children:
            made[node] = _remembering(made[node], record)
    return made[definition.body]


def _remembering(evaluate: Evaluator, record: Record) -> Evaluator:
    """A shared node is evaluated once per position, or nesting would cost exponential time."""
    last = lru_cache(maxsize=1)(lambda i, _: evaluate(i))
    return lambda i: last(i, record.moment)


def _leaf(node: n.Leaf, record: Record) -> Evaluator:
    if isinstance(node, n.Ref):
        return record.at(node.name, node.offset, node.edge)
    if isinstance(node, n.Pad):
        return lambda i: not 0 <= i + node.offset < record.length
    assert isinstance(node, n.Match | n.Lookup | n.Column | n.Known)
    cell = record.at(node.input, node.offset, None)
    if isinstance(node, n.Known):
        return lambda i: cell(i) is not None
    if isinstance(node, n.Column):
        return lambda i: cell(i) or 0
    meaning = cache(node.accepts if isinstance(node, n.Match) else node.table.units)
    return lambda i: meaning(cell(i))


def _operation(node: n.Node, parts: list[Evaluator], name: str, record: Record) -> Evaluator:
    match node:
        case n.Const(units=units):
            return lambda _: units
        case n.Not():
            return lambda i: not parts[0](i)
        case n.Gate(kind=kind):
            return parts[0] if len(parts) == 1 else _gate(parts, decisive=kind == "any")
        case n.Product():
            return lambda i: parts[0](i) * parts[1](i)
        case n.Sum():
            terms = _aligned(node.operands, parts)
            return lambda i: sum([term(i) for term in terms])
        case n.Extreme(kind=kind):
            terms, pick = _aligned(node.operands, parts), min if kind == "min" else max
            return lambda i: pick([term(i) for term in terms])
        case n.Compare(relation=relation):
            (left, right), holds = _aligned(node.operands[:2], parts[:2]), n.COMPARISONS[relation]
            return lambda i: holds(left(i), right(i))
        case n.Select():
            yes, no = _aligned(node.operands[1:], parts[1:])
            return lambda i: yes(i) if parts[0](i) else no(i)
        case n.Scan():
            return _scan(node, parts[0], parts[1], record.at(name, -node.direction, None))
        case n.Choose(default=default):
            strengths = _aligned(node.operands[2::3], parts[2::3])
            return _choose(parts[::3], parts[1::3], strengths, default)
    raise TypeError(node)


def _aligned(nodes: Sequence[n.Node], parts: Sequence[Evaluator]) -> list[Evaluator]:
    """The operands, all in the units of the one with the most decimal places."""

    def scaled(part: Evaluator, factor: int) -> Evaluator:
        return part if factor == 1 else lambda i: part(i) * factor

    scale = max(node.extent.scale for node in nodes)
    return [
        scaled(p, 10 ** (scale - node.extent.scale)) for node, p in zip(nodes, parts, strict=True)
    ]


def _gate(parts: Sequence[Evaluator], decisive: bool) -> Evaluator:
    def gate(i: int) -> bool:
        for part in parts:
            if part(i) == decisive:
                return decisive
        return not decisive

    return gate


def _scan(
    node: n.Scan, term: Evaluator, restart: Evaluator, previous: Callable[[int], int | None]
) -> Evaluator:
    combine: Callable[[Sequence[int]], int] = {"sum": sum, "min": min, "max": max}[node.kind]  # type: ignore[assignment]

    def scan(i: int) -> int:
        before = previous(i)
        return term(i) if before is None or restart(i) else combine((before, term(i)))

    return scan


def _choose(
    holds: Sequence[Evaluator],
    ranked: Sequence[Evaluator],
    strengths: Sequence[Evaluator],
    default: int,
) -> Evaluator:
    def choose(i: int) -> int:
        true = [number for number, each in enumerate(holds) if each(i)]
        if len(true) > 1 and (strong := [number for number in true if ranked[number](i)]):
            return max(strong, key=lambda number: strengths[number](i))
        return true[0] if true else default

    return choose
