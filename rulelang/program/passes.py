"""Programs that are made from a Program, and the rules that it was made from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from rulelang.program import Definition, Group, Input, Program
from rulelang.program.nodes import Column, Known, Leaf, Node, Scan, Window
from rulelang.program.walk import rewrite
from rulelang.source import Span


def rewritten(program: Program, change: Callable[[Node], Node]) -> Program:
    """The program with `change` applied to each node of each definition, from the leaves up."""
    groups = (
        Group(direction, tuple(replace(d, body=rewrite(d.body, change)) for d in definitions))
        for direction, definitions in program.groups
    )
    return replace(program, groups=tuple(groups))


def mirror(program: Program) -> Program:
    """The program that gives on a record what this one gives on its reverse. They share weights."""

    def flip(node: Node) -> Node:
        if isinstance(node, Leaf):
            return replace(node, offset=-node.offset)
        if isinstance(node, Scan | Window):
            return replace(node, direction=-node.direction)
        return node

    flipped = rewritten(program, flip)
    return replace(flipped, groups=tuple(Group(-way, each) for way, each in flipped.groups))


def extended(program: Program, bodies: Mapping[str, Node]) -> Program:
    """The program with more definitions, by name, each of which may read all before it."""
    added = (Group(0, (Definition(name, body),)) for name, body in bodies.items())
    return replace(program, groups=(*program.groups, *added))


def excerpt(span: Span) -> str:
    """The text on one line, cut short."""
    text = " ".join(span.text.split())
    return text if len(text) <= 60 else f"{text[:57]}..."


class CompiledRule(NamedTuple):
    """A rule of the theory, as the Program holds it.

    `gates` has its body once, or once for each round of a same-position cycle, in order.
    """

    head: str
    span: Span
    gates: tuple[Node, ...]

    @property
    def text(self) -> str:
        return excerpt(self.span)


def rules_of(program: Program) -> list[CompiledRule]:
    """The theory's rules, grouped by predicate, in the order of the source."""
    rounds: dict[str, list[tuple[Node, ...]]] = {name: [] for name in program.predicates}
    for definition in program.definitions.values():
        if definition.role == "predicate":
            rounds[definition.owner].append(definition.body.children)
    return [
        CompiledRule(head, gates[0].span, gates)
        for head, bodies in rounds.items()
        for gates in zip(*bodies, strict=True)
        if gates[0].span
    ]


def given(program: Program, names: Collection[str]) -> Program:
    """The program with those definitions read from number inputs, named by `input_for`.

    A truth value is given as whether the input is known. The rest of its cycle stays as it is.
    """
    groups, inputs = [], []
    for direction, definitions in program.groups:
        for each in (each for each in definitions if each.name in names):
            name, extent = input_for(each.name), each.body.extent
            body = Known(name) if extent.truth else Column(name, extent)
            groups.append(Group(0, (replace(each, body=body),)))
            inputs.append(Input(name, "number", places=extent.scale))
        if rest := tuple(each for each in definitions if each.name not in names):
            groups.append(Group(direction, rest))
    return replace(program, groups=tuple(groups), inputs=(*program.inputs, *inputs))


def input_for(definition: str) -> str:
    return f"given {definition}"
