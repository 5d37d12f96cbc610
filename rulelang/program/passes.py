"""Scanning the other way: the same theory, read from the right."""

from __future__ import annotations

from dataclasses import replace

from rulelang.program import Group, Program
from rulelang.program.nodes import Leaf, Node, Scan
from rulelang.program.walk import rewrite


def mirror(program: Program) -> Program:
    """The program that gives on a record what this one gives on its reverse. They share weights."""

    def flip(node: Node) -> Node:
        if isinstance(node, Leaf):
            return replace(node, offset=-node.offset)
        return replace(node, direction=-node.direction) if isinstance(node, Scan) else node

    groups = (
        Group(-direction, tuple(replace(d, body=rewrite(d.body, flip)) for d in definitions))
        for direction, definitions in program.groups
    )
    return replace(program, groups=tuple(groups))
