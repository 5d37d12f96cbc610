"""The reference engine: a forward chainer that goes position by position, in Python integers.

It is the oracle for every other back end, so it is plain before it is quick. Each node becomes a
function from a position to its value there.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

from rulelang.data.batch import Batch, Numbers
from rulelang.engines.contract import Past, Results, dtype_of
from rulelang.program import Definition, Program
from rulelang.program import nodes as n
from rulelang.program.fold import Fold
from rulelang.program.walk import walk
from rulelang.runtime.collector import paused

Evaluator = Callable[[int], int]
_WATCHED = 16


class Record:
    """What is known of one record: each input's cells, and each definition's values so far.

    `first` is the first position to derive. Those before it, if any, are given.
    """

    def __init__(self) -> None:
        self.rows: dict[str, list[Any]] = {}
        self.first = self.length = 0
        self.moment = 0
        """Changes with the record, so that a remembered value is never one of another record."""

    def has(self, i: int, offset: int) -> bool:
        """Whether a position can read the one at that offset."""
        return 0 <= i + offset < self.length

    def at(self, name: str, offset: int, beyond: Any) -> Callable[[int], Any]:
        rows = self.rows
        if not offset:
            return lambda i: rows[name][i]
        return lambda i: rows[name][i + offset] if 0 <= i + offset < self.length else beyond


class ReferenceEngine:
    """`watch` is called now and then with the position at which the current record ends."""

    def __init__(self, program: Program, watch: Callable[[int], None] = lambda _: None) -> None:
        self._program, self._watch = program, watch

    def run(self, batch: Batch, wanted: Sequence[str], past: Past | None = None) -> Results:
        program, record = self._program.pruned(wanted), Record()
        with paused():
            evaluators = {name: evaluator(d, record) for name, d in program.definitions.items()}
        cells = {name: _cells(column) for name, column in batch.columns.items()}
        found: dict[str, list[int]] = {name: [] for name in wanted}
        for start, stop in pairwise(batch.offsets.tolist()):
            self._watch(stop)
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
                    if i % _WATCHED == _WATCHED - 1:
                        self._watch(stop)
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
    return _Evaluators(definition, record).fold(definition)


class _Evaluators(Fold[Evaluator]):
    def __init__(self, definition: Definition, record: Record) -> None:
        self._record, self._by_symbol = record, dict[object, Callable[[str | None], int]]()
        self._uses = Counter(child for node in walk(definition.body) for child in node.children)

    def node(self, node: n.Node, parts: Sequence[Evaluator]) -> Evaluator:
        """A shared node is evaluated once per position, or nesting would cost exponential time."""
        evaluate, record = super().node(node, parts), self._record
        if not parts or self._uses[node] < 2:
            return evaluate
        last = lru_cache(maxsize=1)(lambda i, _: evaluate(i))
        return lambda i: last(i, record.moment)

    def scaled(self, number: Evaluator, factor: int) -> Evaluator:
        return lambda i: number(i) * factor

    def const(self, node: n.Const) -> Evaluator:
        return lambda _: node.units

    def pad(self, node: n.Pad) -> Evaluator:
        return lambda i: not self._record.has(i, node.offset)

    def match(self, node: n.Match) -> Evaluator:
        return self._of_symbol(node, node.symbols, node.accepts)

    def lookup(self, node: n.Lookup) -> Evaluator:
        return self._of_symbol(node, node.table, node.table.units)

    def _of_symbol(
        self, node: n.Match | n.Lookup, key: object, function: Callable[[str | None], int]
    ) -> Evaluator:
        """Leaves with the same key share the answer for each symbol."""
        if key not in self._by_symbol:
            self._by_symbol[key] = cache(function)
        cell, answer = self._record.at(node.input, node.offset, None), self._by_symbol[key]
        return lambda i: answer(cell(i))

    def word_lookup(self, node: n.WordLookup, letters: Sequence[Evaluator]) -> Evaluator:
        number, table = self.value(node.word_number()), node.table
        return lambda i: table.units[min(number(i), table.size)]

    def longest(self, node: n.Longest) -> Evaluator:
        cells = [self._record.at(node.input, at, None) for at in range(node.listed.width)]
        seen = cache(node.view.of)

        def size(i: int) -> int:
            words = takewhile(lambda word: word is not None, (cell(i) for cell in cells))
            return node.listed.longest_of(list(map(seen, words)))

        return size

    def column(self, node: n.Column) -> Evaluator:
        cell = self._record.at(node.input, node.offset, None)
        return lambda i: cell(i) or 0

    def known(self, node: n.Known) -> Evaluator:
        cell = self._record.at(node.input, node.offset, None)
        return lambda i: cell(i) is not None

    def ref(self, node: n.Ref) -> Evaluator:
        return self._record.at(node.name, node.offset, node.edge)

    def negation(self, node: n.Not, truth: Evaluator) -> Evaluator:
        return lambda i: not truth(i)

    def gate(self, node: n.Gate, truths: Sequence[Evaluator]) -> Evaluator:
        return truths[0] if len(truths) == 1 else _gate(truths, decisive=node.kind == "any")

    def total(self, node: n.Sum, terms: Sequence[Evaluator]) -> Evaluator:
        return lambda i: sum([term(i) for term in terms])

    def product(self, node: n.Product, a: Evaluator, b: Evaluator) -> Evaluator:
        return lambda i: a(i) * b(i)

    def extreme(self, node: n.Extreme, terms: Sequence[Evaluator]) -> Evaluator:
        pick = min if node.kind == "min" else max
        return lambda i: pick([term(i) for term in terms])

    def compare(self, node: n.Compare, left: Evaluator, right: Evaluator) -> Evaluator:
        holds = n.COMPARISONS[node.relation]
        return lambda i: holds(left(i), right(i))

    def window(
        self, node: n.Window, clock: Evaluator, term: Evaluator, counts: Evaluator
    ) -> Evaluator:
        """It adds up, or sorts, all that it covers at each position."""
        record = self._record

        @lru_cache(maxsize=1)
        def met(_: int) -> tuple[range, list[int], list[int], list[int]]:
            """A record's positions in order; and so far their clocks, the terms that count, and
            how many of those came before each."""
            return range(record.length)[:: node.direction], [], [], []

        def window(i: int) -> int:
            places, clocks, terms, before = met(record.moment)
            for j in places[len(clocks) : places.index(i) + 1]:
                clocks.append(clock(j))
                before.append(len(terms))
                terms += [term(j)] if counts(j) else []
            covered = terms[before[bisect_right(clocks, clocks[-1] - node.length)] :]
            if node.kind == "sum" or not covered:
                return sum(covered)
            if node.kind == "median":
                covered.sort()
                return covered[(len(covered) - 1) // 2] + covered[len(covered) // 2]
            return min(covered) if node.kind == "min" else max(covered)

        return window

    def rounded(self, node: n.Rounded, a: Evaluator, b: Evaluator) -> Evaluator:
        return lambda i: node.of(a(i), b(i))

    def decode(self, node: n.Decode, parts: Sequence[Evaluator]) -> Evaluator:
        raise AssertionError("a path is chosen by `GrammarEngine`, and given to this one")

    def select(
        self, node: n.Select, condition: Evaluator, yes: Evaluator, no: Evaluator
    ) -> Evaluator:
        return lambda i: yes(i) if condition(i) else no(i)

    def choose(
        self,
        node: n.Choose,
        holds: Sequence[Evaluator],
        ranked: Sequence[Evaluator],
        strengths: Sequence[Evaluator],
    ) -> Evaluator:
        """In the manual's own words, since the native engine runs the fold's default."""

        def choose(i: int) -> int:
            true = [number for number, each in enumerate(holds) if each(i)]
            if len(true) > 1 and (strong := [number for number in true if ranked[number](i)]):
                return max(strong, key=lambda number: strengths[number](i))
            return true[0] if true else node.default

        return choose


def _gate(parts: Sequence[Evaluator], decisive: bool) -> Evaluator:
    def gate(i: int) -> bool:
        for part in parts:
            if part(i) == decisive:
                return decisive
        return not decisive

    return gate
