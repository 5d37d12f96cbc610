"""Telling which nodes are one expression at different offsets, as the terms of a window are."""

from __future__ import annotations

from typing import Any

from rulelang.program.nodes import Leaf, Node

_NOT_SHAPE = {"span", "extent", "offset", "operands"}


class Shapes:
    def __init__(self) -> None:
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._known: dict[Node, tuple[int, int | None]] = {}

    def of(self, node: Node) -> tuple[int, int | None]:
        """A number for what the node is but for its offset; and that offset, if it has one."""
        if node not in self._known:
            own = [value for name, value in vars(node).items() if name not in _NOT_SHAPE]
            parts = [self.of(child) for child in node.children]
            offsets = [node.offset] if isinstance(node, Leaf) else [at for _, at in parts]
            offset = next((at for at in offsets if at is not None), None)
            relative = [(shape, at if at is None else at - (offset or 0)) for shape, at in parts]
            key = (type(node), *own, *relative)
            self._known[node] = self._numbers.setdefault(key, len(self._numbers)), offset
        return self._known[node]
