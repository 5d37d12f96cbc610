"""Walks over nodes and over graphs of names. None recurses, so depth costs no stack."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from rulelang.program.nodes import Node

_Name = TypeVar("_Name", str, int)


def walk(*roots: Node, known: Container[Node] = ()) -> Iterator[Node]:
    """Each node under the roots once, operands first. It does not enter the `known` nodes."""
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        parent, pending = stack[-1]
        for node in pending:
            if node in seen or node in known:
                continue
            seen.add(node)
            if children := node.children:
                stack.append((node, iter(children)))
                break
            yield node
        else:
            stack.pop()
            if parent is not None:
                yield parent


def rewrite(root: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` to each node from the leaves up, its operands already changed."""
    return rewrite_all([root], change)[0]


def rewrite_all(roots: Sequence[Node], change: Callable[[Node], Node]) -> list[Node]:
    """`rewrite` for several roots. What they shared, they still share."""
    done: dict[Node, Node] = {}
    for node in walk(*roots):
        children = tuple(done[child] for child in node.children)
        done[node] = change(node if children == node.children else node.with_children(children))
    return [done[root] for root in roots]


def components(
    needs: Mapping[_Name, Iterable[_Name]], roots: Iterable[_Name] | None = None
) -> list[list[_Name]]:
    """The strongly connected components of a graph, each after those that it needs (Tarjan).

    Within a component a name comes after those that it needs, but for the edges that close a
    cycle. Names that are not keys are passed over, and so are those that no root needs.
    """
    number: dict[_Name, int] = {}
    lowest: dict[_Name, int] = {}
    finished: list[_Name] = []
    result: list[list[_Name]] = []
    for root in needs if roots is None else roots:
        if root in number:
            continue
        number[root] = lowest[root] = len(number)
        stack = [(root, iter(needs[root]), len(finished))]
        while stack:
            name, pending, mark = stack[-1]
            for other in pending:
                if other in needs and other not in number:
                    number[other] = lowest[other] = len(number)
                    stack.append((other, iter(needs[other]), len(finished)))
                    break
                if other in lowest:
                    lowest[name] = min(lowest[name], lowest[other])
            else:
                stack.pop()
                finished.append(name)
                if lowest[name] == number[name]:
                    result.append(finished[mark:])
                    del finished[mark:]
                    for member in result[-1]:
                        del lowest[member]
                else:
                    parent = stack[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[name])
    return result
