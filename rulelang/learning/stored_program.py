"""The part of a Program that a model runs exactly, as JSON, and the checks that make it safe.

It is stored as its nodes, so that a later change to analysis cannot change a model's labels. Each
is a kind, its fields, and the numbers of its operands, which come before it.
"""

from __future__ import annotations

import base64
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, get_args

from rulelang.learning.network.exact_inputs import ExactInputs
from rulelang.learning.network.stored_circuit import are_below, require
from rulelang.program import Definition, Group, Program, Role, limits
from rulelang.program import nodes as n
from rulelang.program.definitions import zone_of
from rulelang.program.functions import FunctionName
from rulelang.program.views import View
from rulelang.program.walk import walk
from rulelang.program.word_list import WordList

_WIDEST = 3 * limits.BITS
_KINDS: dict[str, tuple[type[n.Node], tuple[str, ...], range]] = {
    "const": (n.Const, ("units", "scale"), range(1)),
    "pad": (n.Pad, ("offset",), range(1)),
    "match": (n.Match, ("offset", "input", "symbols"), range(1)),
    "lookup": (n.Lookup, ("offset", "input", "table"), range(1)),
    "column": (n.Column, ("offset", "input", "bounds"), range(1)),
    "known": (n.Known, ("offset", "input"), range(1)),
    "ref": (n.Ref, ("offset", "name", "bounds", "edge"), range(1)),
    "not": (n.Not, (), range(1, 2)),
    "gate": (n.Gate, ("kind",), range(limits.TERMS)),
    "sum": (n.Sum, (), range(1, limits.TERMS)),
    "product": (n.Product, (), range(2, 3)),
    "extreme": (n.Extreme, ("kind",), range(1, limits.TERMS)),
    "compare": (n.Compare, ("relation",), range(2, 4)),
    "select": (n.Select, (), range(3, 4)),
    "scan": (n.Scan, ("kind", "direction", "steps", "stride"), range(2, 3)),
    "word": (n.WordLookup, ("table",), range(2, limits.WORD + 1)),
    "choose": (n.Choose, ("default",), range(3, 3 * limits.CLASSES + 1, 3)),
    "window": (n.Window, ("kind", "length", "direction"), range(3, 4)),
    "rounded": (n.Rounded, ("kind", "places", "most"), range(2, 3)),
    "longest": (n.Longest, ("view", "listed"), range(1, limits.PHRASE + 1)),
}
"""For each stored name: the class, its fields, and how many operands it may have."""
_ALLOWED: dict[str, Any] = {
    "gate kind": ("all", "any"),
    "extreme kind": ("min", "max"),
    "scan kind": ("sum", "min", "max"),
    "window kind": get_args(n.WindowKind),
    "rounded kind": get_args(FunctionName),
    "relation": tuple(n.COMPARISONS),
    "edge": (False, True),
    "direction": (1, -1),
    "offset": range(-limits.OFFSET, limits.OFFSET + 1),
    "length": range(1, 10**limits.INPUT_DIGITS + 1),
    "steps": range(1, limits.RECORD_LENGTH + 1),
    "stride": range(1, limits.STEP + 1),
    "default": range(limits.CLASSES),
    "units": range(-(1 << _WIDEST), 1 << _WIDEST),
    "most": range(1 << _WIDEST),
    **dict.fromkeys(("scale", "places"), range(limits.BITS)),
}


def to_stored(exact: ExactInputs) -> dict[str, Any]:
    program, names = exact.program, {kind: name for name, (kind, _, _) in _KINDS.items()}
    bodies = (each.body for each in program.definitions.values())
    numbers = {node: number for number, node in enumerate(walk(*bodies))}
    nodes = [
        [
            name := names[type(node)],
            [_plain(getattr(node, field)) for field in _KINDS[name][1]],
            [numbers[each] for each in node.children],
        ]
        for node in numbers
    ]
    groups = [
        [way, [[d.name, numbers[d.body], d.role, d.owner, d.limit] for d in definitions]]
        for way, definitions in program.groups
    ]
    return {"nodes": nodes, "groups": groups, "rows": list(exact.rows.items())}


def _plain(field: Any) -> Any:
    if isinstance(field, n.Table):
        scale, entries = field.extent.scale, [*field.entries.items(), (None, field.pad)]
        pairs = [[symbol, entry.extent.at(scale).low] for symbol, entry in entries]
        return [scale, field.others.extent.at(scale).low, pairs, *field.view.steps]
    if isinstance(field, n.WordTable):
        return [field.extent.scale, field.width, field.letters, field.units]
    if isinstance(field, n.Viewed):
        return {"view": field.view.steps, "symbols": _plain(field.symbols)}
    if isinstance(field, View):
        return field.steps
    if isinstance(field, WordList):
        return base64.b64encode(zlib.compress("\n".join(field.entries).encode(), 1)).decode()
    if isinstance(field, re.Pattern):
        return field.pattern
    return sorted(field) if isinstance(field, frozenset) else field


def _field(kind: str, name: str, plain: Any) -> Any:
    if name == "bounds":
        low, high, scale, truth = plain
        low, high = (_field(kind, "units", each) for each in (low, high))
        return n.Extent(low, high, _field(kind, "scale", scale), bool(truth))
    if name == "view":
        return View.from_plain(plain)
    if name == "listed":
        packed = zlib.decompressobj()
        text = packed.decompress(base64.b64decode(plain), 4 * limits.LIST_BYTES).decode()
        require(packed.eof, "a list")
        return WordList(filter(None, text.split("\n")))
    if name == "symbols" and isinstance(plain, dict):
        require(not isinstance(plain["symbols"], dict), "a view")
        return n.Viewed(View.from_plain(plain["view"]), _field(kind, name, plain["symbols"]))
    if name == "symbols":
        return re.compile(plain) if isinstance(plain, str) else frozenset(map(str, plain))
    if name == "table" and kind == "word":
        scale, width, letters = _field(kind, "scale", plain[0]), plain[1], tuple(map(str, plain[2]))
        *listed, others = (n.Const(_field(kind, "units", units), scale) for units in plain[3])
        require(
            are_below([width], limits.WORD + 1) and len(letters) ** width == len(listed), "a word"
        )
        words = dict(zip(product(letters, repeat=width), listed, strict=True))
        return n.WordTable("", width, letters, words, others, others)
    if name == "table":
        scale, (others, pairs) = _field(kind, "scale", plain[0]), plain[1:3]
        by_symbol = {
            symbol: n.Const(_field(kind, "units", units), scale) for symbol, units in pairs
        }
        pad, view = by_symbol.pop(None), View.from_plain(plain[3:])
        return n.Table("", by_symbol, n.Const(_field(kind, "units", others), scale), pad, view=view)
    if name in ("input", "name"):
        return str(plain)
    allowed = _ALLOWED.get(name) or _ALLOWED[f"{kind} {name}"]
    require(type(plain) is type(allowed[0]) and plain in allowed, f"a node's `{name}`")
    return plain


def from_stored(plain: Mapping[str, Any], declared: Program) -> ExactInputs:
    """Raises ValueError, or whatever a part of the wrong type leads to, if it is unsound."""
    nodes: list[n.Node] = []
    for name, values, operands in plain["nodes"]:
        kind, fields, counts = _KINDS[name]
        require(are_below(operands, len(nodes)) and len(operands) in counts, "a node's operands")
        given = {f: _field(name, f, value) for f, value in zip(fields, values, strict=True)}
        if issubclass(kind, n.Operation):
            given["operands"] = tuple(nodes[each] for each in operands)
        nodes.append(node := kind(**given))
        require(node.extent.bits <= _WIDEST and node.extent.scale < limits.BITS, "a node's size")
        _check_node(node, declared)
    groups = []
    for way, stored in plain["groups"]:
        definitions = []
        for name, body, role, owner, limit in stored:
            require(are_below([body], len(nodes)) and role in get_args(Role), "a definition")
            limit = limit and _field("", "most", limit)
            definitions.append(
                Definition(str(name), nodes[body], role, None, str(owner), None, limit)
            )
        require(way in (-1, 0, 1) and (way or len(definitions) == 1), "a group")
        groups.append(Group(int(way), tuple(definitions)))
    program = replace(declared, groups=tuple(groups), anchor=None)
    _check_order(program)
    rows = {str(name): row for name, row in plain["rows"]}
    require(rows and rows.keys() <= program.definitions.keys(), "what it works out exactly")
    return ExactInputs(program, rows)


def _check_node(node: n.Node, declared: Program) -> None:
    numbers = {each.name for each in declared.inputs if each.kind == "number"}
    if isinstance(node, n.Column | n.Known):
        zones = [zone_of(declared.time)] if declared.time else []
        require(node.input in (*numbers, *zones), "a number input's name")
    elif isinstance(node, n.Match | n.Lookup):
        require(node.input in {each.name for each in declared.inputs} - numbers, "an input's name")
    elif isinstance(node, n.Longest):
        read = [(x.input, x.offset) for x in node.operands if isinstance(x, n.Match)]
        require(read and read == [(read[0][0], k) for k in range(node.listed.width)], "a list")
        require(len(read) == len(node.operands), "a list")
    elif isinstance(node, n.WordLookup):
        are_numbers = (each.extent.low >= 0 and not each.extent.scale for each in node.operands)
        require(len(node.operands) == node.table.width and all(are_numbers), "a word")
    elif isinstance(node, n.Window):
        leaves = (each for each in walk(node) if isinstance(each, n.Leaf))
        is_leaf = isinstance(node.operands[0], n.Column | n.Ref)
        require(is_leaf and not any(each.offset for each in leaves), "a window")
    truths: Sequence[n.Node] = node.children if isinstance(node, n.Gate | n.Not) else ()
    truths = node.children[:1] if isinstance(node, n.Select) else truths
    require(all(each.extent.truth for each in truths), "a condition")
    require(
        not any(isinstance(each, n.Scan | n.Window | n.Longest) for each in node.children), "a scan"
    )


def _check_order(program: Program) -> None:
    """Each definition reads those before it, or its own group at positions that are passed."""
    done: set[str] = set()
    for way, definitions in program.groups:
        own = {each.name for each in definitions}
        for each in definitions:
            require(each.name not in done, "a definition's name")
            require(getattr(each.body, "direction", way) == way, "a scan's direction")
            for ref in each.refs:
                is_passed = ref.name in own and ref.offset * way < 0
                is_ready = ref.name in done and not (ref.name in own and ref.offset)
                require(is_passed or is_ready, "the order of the definitions")
                require(
                    ref.bounds[2:] == program.definitions[ref.name].body.extent[2:], "a reference"
                )
            done.add(each.name)
