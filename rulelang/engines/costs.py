"""Rough seconds to compile a Program, and the least that the reference engine needs to run it.

The constants were fitted to the theories in `benchmarks/engine_choice.py`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter

from rulelang.data.batch import Batch, Numbers
from rulelang.engines.contract import magnitude
from rulelang.engines.shapes import Shapes
from rulelang.program import Program
from rulelang.program import nodes as n
from rulelang.program.automaton import Automaton

_LOADING, _KERNEL = 0.045, 0.03
_CONDITION, _OPERAND, _WIDE_OPERAND = 60e-6, 300e-6, 3500e-6
"""To compile an operand: of a gate, of arithmetic, and of arithmetic on more than one word."""
_LOOP = 2e-3
"""For each definition that is read at an offset."""
_OWN_CODE = {n.Scan: 4e-3, n.Rounded: 3e-3, n.Window: 20e-3}
_TERM = 8e-6
"""To find that a term belongs to a window."""
_SAMPLE = 8
"""How many terms show whether a node is a window. One compiles to about as many."""
_READING = 0.07e-6
_PATH_LOOP, _COMPILING_EDGE, _FOLLOWING_EDGE = 0.05, 20e-6, 0.6e-6


def starting() -> float:
    """To compile the smallest program."""
    return _KERNEL + _LOADING * ("llvmlite.binding" not in sys.modules)


def compiling(program: Program, batch: Batch) -> float:
    """What a program adds to `starting`. Its numbers are compiled for the batch's sizes."""
    shapes, seconds = Shapes(), 0.0

    def in_vectors(node: n.Node) -> Sequence[n.Node]:
        terms = node.children
        if len(terms) > 2 * _SAMPLE and isinstance(node, n.Sum | n.Gate | n.Extreme):
            sample = terms[:: len(terms) // _SAMPLE]
            if len({shapes.of(each)[0] for each in sample}) <= _SAMPLE // 2:
                return sample
        return terms

    filled = _filled(batch)
    for direction, definitions in program.groups:
        # A window is written out term by term in a scalar loop, and where it reads a cycle.
        is_whole = any(
            each.is_stepwise or (direction and len(each.refs) > 2 * _SAMPLE) for each in definitions
        )
        bodies = (each.body for each in definitions)
        for node, own in _reached(bodies, attrgetter("children") if is_whole else in_vectors):
            if isinstance(node, n.Gate | n.Not):
                cost = _CONDITION
            elif isinstance(node, n.Product) and not is_whole and node.extent.bits * filled > 64:
                cost = _WIDE_OPERAND
            else:
                cost = _OPERAND
            seconds += cost * sum(not isinstance(each, n.Const) for each in own)
            seconds += _TERM * len(node.children) + _OWN_CODE.get(type(node), 0)
    refs = (ref for each in program.definitions.values() for ref in each.refs)
    return seconds + _LOOP * len({ref.name for ref in refs if ref.offset})


def _filled(batch: Batch) -> float:
    """The share of its bits that the largest number input is compiled for."""
    numbers = (each.units for each in batch.columns.values() if isinstance(each, Numbers))
    return max(((magnitude(each[:1024]).bit_length() + 4) / 60 for each in numbers), default=1)


def least_reading(program: Program) -> float:
    """For the reference engine at one position, if each gate is settled by its first operand."""

    def sure(node: n.Node) -> Sequence[n.Node]:
        return node.children[: 1 if isinstance(node, n.Gate | n.Select | n.Choose) else None]

    bodies = [each.body for each in program.definitions.values()]
    return _READING * (1 + len(bodies) + sum(len(own) for _, own in _reached(bodies, sure)))


class PathCosts:
    """For a grammar, where the reference engine follows every edge at every position."""

    def __init__(self, automaton: Automaton, likeliest: bool) -> None:
        edges = sum(len(state.edges) for state in automaton.states)
        self._reading, self._spent = edges * _FOLLOWING_EDGE * (1 + 5 * likeliest), 0.0
        self._compiling = (_PATH_LOOP + edges * _COMPILING_EDGE) * (1 + 2 * likeliest)

    def is_native(self, positions: int, engine: str) -> bool:
        """`auto` is, once the positions so far would have paid for compiling."""
        self._spent += positions * self._reading
        is_paid = self._spent > starting() + self._compiling
        return engine == "native" or (engine == "auto" and is_paid)


def _reached(
    roots: Iterable[n.Node], operands: Callable[[n.Node], Sequence[n.Node]]
) -> Iterator[tuple[n.Node, Sequence[n.Node]]]:
    """Each operation that is reached by way of only some operands, with those of its own."""
    pending, seen = list(roots), set[n.Node]()
    while pending:
        if (node := pending.pop()).children and node not in seen:
            seen.add(node)
            pending += (own := operands(node))
            yield node, own
