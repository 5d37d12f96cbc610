"""What holds in one record: the engine's results, and any expression's value at any position."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any, assert_never, cast

from rulelang.analysis.amounts import Lowered
from rulelang.data.batch import Batch, Column, Numbers
from rulelang.data.table.decimals import in_full
from rulelang.data.timeline import cut_at_gaps
from rulelang.engines.contract import Results
from rulelang.engines.reference import Evaluator, Record, evaluator
from rulelang.explain.mapped_theory import MappedTheory
from rulelang.program import Definition
from rulelang.program import nodes as n
from rulelang.program.definitions import zone_of
from rulelang.program.nodes import Node
from rulelang.results.prediction import Decimals


class _Row(dict[int, Any]):
    """Stands for the reference engine's list of a record's cells, and makes only those it reads."""

    def __init__(self, cell: Callable[[int], Any]) -> None:
        self._cell = cell

    def __missing__(self, at: int) -> Any:
        self[at] = found = self._cell(at)
        return found


class _Stretches(Record):
    """A record in which no position reads across a gap. `offsets` has each stretch's start."""

    def __init__(self, offsets: list[int]) -> None:
        super().__init__()
        self.offsets, self.length = offsets, offsets[-1]

    def around(self, at: int) -> range:
        index = min(bisect_right(self.offsets, at), len(self.offsets) - 1)
        return range(self.offsets[index - 1], self.offsets[index])

    def has(self, i: int, offset: int) -> bool:
        return i + offset in self.around(i)

    def at(self, name: str, offset: int, beyond: Any) -> Callable[[int], Any]:
        read = super().at(name, offset, beyond)
        if len(self.offsets) == 2:
            return read
        return lambda i: read(i) if self.has(i, offset) else beyond


class Facts:
    """The values in one record. `rows` has each input and definition; positions count from 0."""

    def __init__(self, mapped: MappedTheory, record: Batch, results: Results, engine: str) -> None:
        self.mapped, self.batch, self.results, self.engine = mapped, record, results, engine
        self.length = record.positions
        self._record = _Stretches(cut_at_gaps(record, mapped.program.time).offsets.tolist())
        self._evaluators = dict[Node, Evaluator]()
        rows: dict[str, Any] = self._record.rows
        for name, definition in mapped.program.definitions.items():
            if isinstance(found := results.get(name), Decimals):
                rows[name] = _Row(partial(_units, found, definition.body.extent.scale))
            else:
                rows[name] = _Row(
                    partial(self.of, definition.body) if found is None else found.item
                )
        for source in mapped.program.inputs:
            column = record.columns[source.name]
            rows[source.name] = _Row(partial(_cell, column, source.keeps_digits))
        if (time := mapped.program.time) and (zones := record.columns.get(zone_of(time))):
            rows[zone_of(time)] = _Row(partial(_cell, zones, False))
        self.rows = rows

    def stretch(self, at: int) -> range:
        """The positions that one can read: its record's, as far as any gap."""
        return self._record.around(at)

    def inside(self, at: int, seen_from: int | None = None) -> bool:
        return 0 <= at < self.length and (seen_from is None or at in self.stretch(seen_from))

    def outside(self, at: int) -> str:
        """Where a position is that cannot be read."""
        if 0 <= at < self.length:
            return "across a gap"
        return "before the start" if at < 0 else "past the end"

    def of(self, node: Node, at: int) -> int | Fraction:
        """A node's value at a position, in the units of its scale. They need not be whole."""
        if node not in self._evaluators:
            self._evaluators[node] = evaluator(Definition("", node), self._record)
        return self._evaluators[node](at)

    def number(self, lowered: Lowered, at: int) -> Fraction | None:
        """None where it is missing. A truth value counts 1 or 0."""
        if isinstance(lowered, Node):
            return Fraction(int(self.of(lowered, at)))
        top, divisor, bottom, known, _ = lowered
        if not self.of(known, at):
            return None
        above, below = self.of(top, at), divisor * 10**top.extent.scale
        if bottom:
            above, below = above * 10**bottom.extent.scale, below * self.of(bottom, at)
        return Fraction(above, below)

    def cell(self, source: str, at: int) -> str | Fraction | None:
        """An input's symbol or number: None past the ends, and where a number is missing."""
        cell = self.rows[source][at] if self.inside(at) else None
        column = self.batch.columns[source]
        if isinstance(column, Numbers) and cell is not None:
            return Fraction(cell, 10**column.places)
        return cell


def _units(values: Decimals, scale: int, at: int) -> Fraction:
    return Fraction(values.numerator.item(at) * 10**scale, int(values.denominator))


def _cell(column: Column, keeps_digits: bool, at: int) -> str | int | Fraction | None:
    if isinstance(column, Numbers):
        if keeps_digits and column.written is not None:
            number = in_full(column, at)
            return None if number is None else Fraction(number) * 10**column.places
        return int(column.units[at]) if column.known[at] else None
    return column.vocabulary[int(column.codes[at])]


def input_of(node: Node) -> str | None:
    """The input that a node itself reads, if any."""
    match kind := cast(n.Kind, node):
        case n.Match() | n.Lookup() | n.Column() | n.Known():
            return kind.input
        case n.Const() | n.Pad() | n.Ref() | n.Operation():
            return None
        case _:
            assert_never(kind)


def facts_of(mapped: MappedTheory, batch: Batch, engine: str = "auto") -> Iterator[Facts]:
    """The facts of each record of a bound batch, from one run of an engine."""
    results = mapped.engines.run(batch, mapped.stored, engine=engine)
    for number in range(len(batch)):
        rows = slice(*batch.offsets[number : number + 2].tolist())
        own = {name: column[rows] for name, column in results.items()}
        yield Facts(mapped, batch.records(number, number + 1), own, engine)
