"""Programs for numbers that have more places than their input's six.

A *finer* program reads an input as the sum of its own column and of others that hold the rest. It
is exact, but slow, and is seldom needed. Rounding moves a cell by half a unit at most, so in

    sum(k in -3..0: x@k) > 2

it moves the sum by 2 units at most, and the comparison is in *doubt* only that near to the limit.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import lcm

from rulelang.program import Definition, Group, Input, Program, limits
from rulelang.program import nodes as n
from rulelang.program.fold import choice_as_selections
from rulelang.program.walk import components, rewrite, walk

DOUBT = "the doubt"
_SMALL = 1 << 10
"""A factor that stays below this is taken to be as large as it can be."""


def rounded(program: Program) -> Program:
    """The program that reads each number to its input's places, and no further."""
    return replace(program, inputs=tuple(replace(s, keeps_digits=False) for s in program.inputs))


def limbs_of(source: Input, digits: int) -> list[tuple[str, int, int]]:
    """The name, digits and scale of each column that holds some digits past an input's places."""
    ends = [*range(0, digits, limits.INPUT_DIGITS), digits]
    return [(f"{source.name} {a}", b - a, source.places + b) for a, b in pairwise(ends)]


def finer(program: Program, digits: Mapping[str, int]) -> Program:
    """The program that reads so many more digits of some number inputs, from further columns."""
    limbs = {each.name: limbs_of(each, digits.get(each.name, 0)) for each in program.inputs}
    made: dict[str, Definition] = {}

    def change(node: n.Node) -> n.Node:
        if isinstance(node, n.Column) and limbs[node.input]:
            rest = (
                n.Column(name, n.Extent(-(10**count), 10**count, scale), offset=node.offset)
                for name, count, scale in limbs[node.input]
            )
            return n.Sum((node, *rest))
        if isinstance(node, n.Ref) and not node.extent.truth and node.name in made:
            return replace(node, bounds=made[node.name].body.extent)
        return node

    for each in _numbers_first(program):
        if not each.body.extent.truth and any(ref.name == each.name for ref in each.refs):
            # A number that carries itself on is as fine as what it starts from.
            start = rewrite(each.body, partial(_without, each.name))
            made[each.name] = replace(each, body=rewrite(start, change))
        body = rewrite(each.body, change)
        if isinstance(body, n.Decode) and isinstance(each.body, n.Decode):
            # A record with no further digits must earn the same, whatever shares its batch.
            unit = each.body.unit
            if any(
                a.extent != b.extent for a, b in zip(body.operands, each.body.operands, strict=True)
            ):
                unit = lcm(unit, 10**limits.EARNED_PLACES)
            body = replace(body, fixed_unit=unit)
        made[each.name] = replace(each, body=body)
    groups = (Group(way, tuple(made[d.name] for d in group)) for way, group in program.groups)
    more = (Input(name, "number", places=scale) for e in limbs.values() for name, _, scale in e)
    return replace(program, groups=tuple(groups), inputs=(*program.inputs, *more))


def _without(name: str, node: n.Node) -> n.Node:
    return n.ZERO if isinstance(node, n.Ref) and node.name == name else node


def overflows(program: Program) -> bool:
    """Whether its arithmetic could outgrow the widest integer."""
    definitions = program.definitions.values()
    return any(node.widest.bits > d.most_bits for d in definitions for node in walk(d.body))


def _numbers_first(program: Program) -> list[Definition]:
    """The definitions, each after the numbers that it reads, unless those have fixed places."""
    known = program.definitions
    fixed = {k for k, d in known.items() if isinstance(d.body, n.Rounded) and d.body.kind != "mod"}
    reads = {name: [r.name for r in d.refs if not r.extent.truth] for name, d in known.items()}
    reads = {name: [each for each in read if each not in fixed] for name, read in reads.items()}
    return [known[name] for component in components(reads) for name in component]


class RoundingErrors:
    """How far a program's numbers can be from the true ones, if its inputs were rounded."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._kept = {each.name for each in program.inputs if each.keeps_digits}
        self.errors: dict[str, n.Node] = {}
        """For each definition that is a number which rounding moves, the most that it can move."""
        self.comparisons: list[n.Compare] = []
        """Those that read such numbers."""
        self.is_earned = False
        """Whether a grammar's paths earn such numbers."""
        self.is_rough = bool(program.time) or any(
            d.is_stepwise for d in program.definitions.values()
        )
        """Whether the errors only say which numbers move, and not how far."""
        self._bounds: dict[n.Node, n.Node | None] = {}
        self._added: list[Group] = []
        for each in _numbers_first(program):
            body = each.body
            body = choice_as_selections(body) if isinstance(body, n.Choose) else body
            for node in walk(body, known=self._bounds):
                self._bounds[node] = _folded(self._error(node))
            if error := self._bounds[body]:
                self.errors[each.name] = self._defined(f"the error of {each.name}", error)

    def doubting(self) -> Program:
        """The rounded program, with `DOUBT` true where some comparison could go either way."""
        doubt = Definition(DOUBT, n.Gate(tuple(map(self._doubt, self.comparisons)), "any"))
        groups = (*self._program.groups, *self._added, Group(0, (doubt,)))
        return replace(rounded(self._program), groups=groups)

    def _defined(self, name: str, body: n.Node) -> n.Node:
        if isinstance(body, n.Const):
            return body
        way = body.direction if isinstance(body, n.Scan) else 0
        self._added.append(Group(way, (Definition(name, body),)))
        return n.Ref(name, body.extent)

    def _error(self, node: n.Node) -> n.Node | None:
        if isinstance(node, n.Column):
            return n.Const(5, node.extent.scale + 1) if node.input in self._kept else None
        if isinstance(node, n.Ref):
            error = self.errors.get(node.name)
            return replace(error, offset=node.offset) if isinstance(error, n.Ref) else error
        parts = [self._bounds[child] for child in node.children]
        if not (errors := tuple(filter(None, parts))):
            return None
        match node:
            case n.Sum():
                return n.Sum(errors)
            case n.Extreme() | n.Select():
                return n.Extreme(errors, "max")
            case n.Product(operands=(a, b)):
                terms = [n.Product((_size(x), e)) for x, e in zip((b, a), parts, strict=True) if e]
                return n.Sum((*terms, *[n.Product(errors) for _ in errors[1:]]))
            case n.Scan(operands=(_, restart), kind=kind):
                kind = "sum" if kind == "sum" else "max"
                return replace(node, operands=(errors[0], restart), kind=kind)
            case n.Compare():
                self.comparisons += [node] * any(parts[:2])
            case n.Window() | n.Rounded(kind="mod"):
                return errors[0]
            case n.Rounded():
                pass  # Its places are the same, however many its operands have.
            case n.Decode():
                self.is_earned = True
            case _:
                raise AssertionError(f"no bound is known on the error of a {type(node).__name__}")
        return None

    def _doubt(self, comparison: n.Compare) -> n.Node:
        left, right = sides = comparison.operands[:2]
        error: n.Node = n.Sum(tuple(filter(None, map(self._bounds.get, sides))))
        if (extent := error.extent).low == extent.high:
            scale = n.hull(sides).scale
            error = n.Const(extent.high * 10**scale // 10**extent.scale, scale)
        above, below = (n.Sum((right, each)) for each in (error, _negative(error)))
        return n.Gate((n.Compare((left, above), "<="), n.Compare((left, below), ">=")), "all")


def _folded(node: n.Node | None) -> n.Node | None:
    if node and node.extent.low == node.extent.high:
        return n.Const(node.extent.high, node.extent.scale)
    return node


def _negative(node: n.Node) -> n.Node:
    return n.Product((n.MINUS_ONE, node))


def _size(node: n.Node) -> n.Node:
    """No less than the node's absolute value."""
    low, high, scale, _ = node.extent
    if low == high or max(high, -low) < _SMALL * 10**scale:
        return n.Const(max(high, -low), scale)
    return n.Extreme((node, _negative(node)), "max")
