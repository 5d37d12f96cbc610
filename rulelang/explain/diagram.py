"""Which predicates and values read which, drawn as DOT or Mermaid."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from rulelang.explain.facts import input_of
from rulelang.program import LABEL, Definition, Program
from rulelang.program.nodes import Leaf, Node, Not, Ref


class Arrow(NamedTuple):
    """`reader` reads `name`, `negated` or not. `how` gives the offsets and the scans."""

    name: str
    reader: str
    negated: bool
    how: str


def kinds(program: Program) -> dict[str, str]:
    """What is drawn, by name."""
    return {
        **dict.fromkeys((each.name for each in program.inputs), "input"),
        **{each.owner: "predicate" for each in program.definitions.values() if each.role == "list"},
        **dict.fromkeys(program.predicates, "predicate"),
        **{name: "value" for name in program.values if name not in program.feature_columns},
        **dict.fromkeys((c.name for c in program.classes if c.name in program.predicates), "class"),
        **dict.fromkeys((f"feature {rule.kind}" for rule in program.features), "label"),
        **dict.fromkeys([LABEL] if program.classes else [], "label"),
    }


def edges(program: Program) -> list[Arrow]:
    ways: dict[tuple[str, str, bool], set[int | str]] = {}
    for definition in program.definitions.values():
        is_from_path = definition.role == "label" and program.grammar
        if not is_from_path and definition.role not in (
            "label test",
            "running",
            "table",
            "property",
            "premise",
            "opening",
        ):
            is_part = definition.role in ("known", "denominator")
            whole = program.definitions[definition.owner] if is_part else definition
            for read, negated, way in _reads(program, definition.body):
                if definition.role != "list" or read != definition.owner:
                    ways.setdefault((read, _drawn_as(whole), negated), set()).add(way)
    own = {f"feature {rule.kind}" for rule in program.features}
    return [Arrow(*key, _how(each)) for key, each in ways.items() if key[0] not in own]


def _drawn_as(definition: Definition) -> str:
    if definition.role in ("label test", "path", "opening"):
        return LABEL
    if definition.role == "feature":
        return f"feature {definition.owner}"
    return definition.name if definition.role == "strength" else definition.owner


def _reads(program: Program, body: Node) -> Iterator[tuple[str, bool, int | str]]:
    """Each name read, whether under `not`, and at which offset or through which scan."""
    stack, seen = [(body, False, "")], set()
    while stack:
        if (state := stack.pop()) in seen:
            continue
        seen.add(state)
        node, negated, scan = state
        if isinstance(node, Ref):
            if (read := program.definitions[node.name]).role == "running":
                stack.append((read.body, negated, read.owner))
            elif read.role == "table":
                for leaf in read.leaves:
                    if source := input_of(leaf):
                        yield source, negated, scan or node.offset + leaf.offset
            else:
                yield _drawn_as(read), negated, scan or node.offset
        elif isinstance(node, Leaf) and (source := input_of(node)):
            yield source, negated, scan or node.offset
        else:
            flips = isinstance(node, Not) and not scan and not _is_missing(program, node)
            stack += [(child, negated != flips, scan) for child in reversed(node.children)]


def _is_missing(program: Program, negation: Not) -> bool:
    """`missing(v)` negates whether v is known, and not v."""
    (inner,) = negation.operands
    return isinstance(inner, Ref) and program.definitions[inner.name].role == "known"


def _how(ways: set[int | str]) -> str:
    runs: list[list[int]] = []
    for offset in sorted(way for way in ways if isinstance(way, int)):
        if runs and runs[-1][1] == offset - 1:
            runs[-1][1] = offset
        else:
            runs.append([offset, offset])
    runs = [[runs[0][0], runs[-1][1]]] if len(runs) > 3 else runs
    offsets = [f"@{first}" + f"..{last}" * (last != first) for first, last in runs]
    scans = sorted(way for way in ways if isinstance(way, str))
    return ", ".join([] if ways == {0} else offsets + scans)


def _caption(edge: Arrow) -> str:
    return f"{'not ' * edge.negated}{edge.how}".strip()


_DOT = {
    "input": "shape=parallelogram",
    "predicate": "shape=box, style=rounded",
    "value": "shape=hexagon",
    "class": "shape=box, style=bold",
    "label": "shape=doubleoctagon",
}
_MERMAID = {
    "input": '[/"{}"/]',
    "predicate": '("{}")',
    "value": '{{{{"{}"}}}}',
    "class": '[["{}"]]',
    "label": '((("{}")))',
}


def dot(program: Program) -> str:
    """Names need no escapes: the grammar allows them no quote or backslash."""
    lines = ["rankdir=LR;", 'node [fontname="Helvetica"];', 'edge [fontname="Helvetica"];']
    lines += [f'"{name}" [{_DOT[kind]}];' for name, kind in kinds(program).items()]
    for edge in edges(program):
        looks = [f'label="{caption}"'] if (caption := _caption(edge)) else []
        looks += ["style=dashed"] * edge.negated
        listed = f" [{', '.join(looks)}]" if looks else ""
        lines.append(f'"{edge.name}" -> "{edge.reader}"{listed};')
    return "digraph theory {\n" + "".join(f"  {line}\n" for line in lines) + "}"


def mermaid(program: Program) -> str:
    """Nodes go by number, since a name such as `end` would break the chart."""
    drawn = kinds(program)
    ids = {name: f"n{number}" for number, name in enumerate(drawn)}
    lines = [ids[name] + _MERMAID[kind].format(name) for name, kind in drawn.items()]
    for edge in edges(program):
        caption = _caption(edge) and f'|"{_caption(edge)}"|'
        arrow = "-.->" if edge.negated else "-->"
        lines.append(f"{ids[edge.name]} {arrow}{caption} {ids[edge.reader]}")
    return "flowchart LR" + "".join(f"\n  {line}" for line in lines)


FORMATS = {"dot": dot, "mermaid": mermaid}
