"""From a Program to a Circuit: rules become units, and their numbers become weights.

Take `helix :- sum(k in 0..1: f(s@k)) > 2, not P@0.` The table is one GATHER unit, whose entries
are weights. The comparison is a sigmoid of `f@0 + f@1 - 2 - margin`, where 2 is a weight too. The
margin, half the last decimal place, keeps an exact tie on its own side of the threshold. The rule
is a KBANN unit: a sigmoid of `1/2 - w1 * (1 - comparison) - w2 * P@0`, with each w at 1, so that
a w that falls to 0 is a condition dropped. With steps in place of sigmoids, this is the theory.
"""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

from rulelang.learning.network import wiring
from rulelang.learning.network.circuit import Circuit, Copy, Feature, Gather, NumberInput
from rulelang.learning.network.units import GATHER, GIVEN, RECIPROCAL, SIGMOID, SUM
from rulelang.learning.network.wiring import (
    ONE_SLOT,
    ONES,
    ZERO_SLOT,
    Form,
    Link,
    Unit,
    constant,
    minus,
    opposite,
    read,
    scaled,
    total,
    value_of,
)
from rulelang.program import LABEL, Definition, Group, Program, nodes
from rulelang.program.nodes import Const, Gate, Node, Ref
from rulelang.program.passes import mirror
from rulelang.program.walk import walk
from rulelang.source import Span

OMEGA = 4
"""KBANN's weight of one condition: the slope of a rule's unit."""
_HALF = Fraction(1, 2)


def compile_program(
    program: Program,
    *,
    gates: Literal["weighted", "logic"] = "weighted",
    links: bool = False,
    mirrored: bool = False,
    places: int = 0,
    wanted: Iterable[str] | None = None,
) -> Circuit:
    """The circuit of the `wanted` definitions: by default the label, predicates and values.

    `weighted` gates are KBANN units; `logic` gates multiply chances and have no weights, so that
    only `program.weights` and the slopes can change. With `links`, each weighted gate has an input
    for added links. `mirrored` adds a copy that scans the other way. Give `places` if the trained
    numbers will be written with that many decimals, so that no margin is wider than their last.
    """
    if wanted is None:
        values = [part for value in program.values.values() for part in value.parts]
        wanted = [LABEL, *program.predicates, *values]
    program = program.pruned(wanted)
    compiler = _Compiler(program, gates == "weighted", links, places)
    for each in [program, mirror(program)] if mirrored else [program]:
        compiler.add(each)
    return compiler.circuit


def _is_written(gate: Gate) -> bool:
    """False for a gate that analysis added, such as the guard of a comparison with a missing."""
    guarded = (each.span for each in gate.operands if isinstance(each, nodes.Compare))
    return gate.span is not None and gate.span not in guarded


class _Compiler:
    def __init__(self, program: Program, weighted: bool, links: bool, places: int) -> None:
        self.weighted, self.links, self.places = weighted, links, places
        self.trained = program.weights
        self.wires = wiring.Wiring()
        self.circuit = Circuit(self.wires, program)
        self.leaves: dict[object, int] = {}
        for each in program.inputs:
            if each.kind == "number":
                for known in (False, True):
                    unit = self.leaves[each.name, known] = self.wires.add(Unit(GIVEN, [], True))
                    self.circuit.givens.append(NumberInput(unit, each.name, known))

    def add(self, program: Program) -> None:
        self.copy = Copy(program)
        self.circuit.copies.append(self.copy)
        self.defined: dict[str, Form] = {}
        self.forms: dict[tuple[Node, bool], Form] = {}
        for group in program.groups:
            self.group(group)
        for name, value in program.values.items():
            if self.defined.keys() >= set(value.parts):
                form = self.defined[value.numerator]
                if value.denominator:
                    form = self.divided(form, self.defined[value.denominator])
                if value.known:
                    form = self.wires.times(form, self.defined[value.known])
                self.feature(form, "value", name, program.definitions[value.numerator].span)

    def feature(self, form: Form, kind: str, name: str, span: Span | None) -> None:
        if value_of(form) is None:
            mirrored = len(self.circuit.copies) > 1
            self.circuit.features.append(Feature(self.wires.unit(form), kind, name, span, mirrored))

    def group(self, group: Group) -> None:
        wires, copy, first = self.wires, self.copy, len(self.wires.units)
        stand_ins: dict[str, list[int]] = {}
        if group.direction:
            # A definition may be read before it is made, so each starts as an empty unit.
            for d in group.definitions:
                count = len(copy.program.classes) if d.name == LABEL else 1
                stand_ins[d.name] = [wires.add(Unit(SUM, [], False)) for _ in range(count)]
                self.name(d, [read(unit) for unit in stand_ins[d.name]])
        real: dict[int, int] = {}
        for definition in group.definitions:
            self.name(definition, self.definition(definition))
            made = copy.choices if definition.name == LABEL else [copy.units[definition.name]]
            real.update(zip(stand_ins.get(definition.name, ()), made, strict=False))
        self.circuit.place(range(first, len(wires.units)), real, group.direction)
        for d in group.definitions:
            if d.name == LABEL:
                for unit, each in zip(copy.choices, copy.program.classes, strict=True):
                    self.feature(read(unit), "label", f"label = {each.name}", d.span)
            elif d.name in copy.program.predicates:
                self.feature(self.defined[d.name], "predicate", d.name, d.span)

    def name(self, definition: Definition, forms: list[Form]) -> None:
        units = list(map(self.wires.unit, forms))
        if definition.name == LABEL:
            self.copy.choices = units
            self.defined[LABEL] = total(scaled(read(unit), c) for c, unit in enumerate(units))
        else:
            self.copy.units[definition.name] = units[0]
            varies = value_of(forms[0]) is None
            self.defined[definition.name] = read(units[0]) if varies else forms[0]

    def definition(self, definition: Definition) -> list[Form]:
        self.current, body = definition, definition.body
        inside = list(walk(body))
        frozen = set(walk(*(node for node in inside if isinstance(node, Gate) and node.frozen)))
        rules = set(body.children) if definition.role == "predicate" else set()
        if rules and rules <= frozen:
            frozen.add(body)
        done: dict[Node, Form] = {}
        for node in inside:
            operands = [done[child] for child in node.children]
            if isinstance(node, nodes.Choose):
                return self.choose(node, operands)
            key = node, node in frozen
            if key not in self.forms:
                if isinstance(node, Gate):
                    written = node in rules or node is body or _is_written(node)
                    soft = self.weighted and bool(rules) and written and node not in frozen
                    self.forms[key] = self.gate(node, operands, soft)
                elif isinstance(node, nodes.Compare):
                    self.forms[key] = self.compare(node, operands, node in frozen)
                else:
                    self.forms[key] = self.node(node, operands)
            done[node] = self.forms[key]
            if node in rules and len(rules) > 1 and len(node.children) > 1:
                self.feature(done[node], "rule", definition.name, node.span)
        return [done[body]]

    def slot(self, const: Const) -> int:
        slots = self.circuit.slots
        if const not in slots:
            slots[const] = self.wires.weight(const.value, const in self.trained)
        return slots[const]

    def node(self, node: Node, operands: list[Form]) -> Form:
        wires = self.wires
        match node:
            case Const() if node in self.trained:
                return {Link(ONES, weight=self.slot(node)): Fraction(1)}
            case Const():
                return constant(node.value)
            case nodes.Pad():
                return opposite(read(ONES, node.offset))
            case nodes.Match():
                return read(self.gather(node, node.symbols), node.offset)
            case nodes.Lookup():
                return read(self.gather(node, node.table), node.offset, self.slot(node.table.pad))
            case nodes.Column() | nodes.Known():
                return read(self.leaves[node.input, isinstance(node, nodes.Known)], node.offset)
            case Ref():
                return self.ref(node)
            case nodes.Not():
                return opposite(operands[0])
            case nodes.Sum():
                return total(operands)
            case nodes.Product():
                return wires.times(*operands)
            case nodes.Extreme():
                return wires.extreme(node.kind, operands)
            case nodes.Select():
                return wires.select(*operands)
            case nodes.Scan():
                x, restart = operands
                before = read(self.copy.units[self.current.name], -node.direction)
                if node.kind == "sum":
                    return total([x, wires.times(opposite(restart), before)])
                goes_on = wires.both([opposite(restart), read(ONES, -node.direction)])
                return wires.select(goes_on, wires.extreme(node.kind, [x, before]), x)
        raise NotImplementedError(type(node).__name__)

    def gather(self, leaf: nodes.Match | nodes.Lookup, key: object) -> int:
        if (leaf.input, key) not in self.leaves:
            crisp = True
            if isinstance(leaf, nodes.Lookup):
                entries = [*leaf.table.entries.values(), leaf.table.others]
                crisp = not any([self.wires.trainable[self.slot(entry)] for entry in entries])  # noqa: C419
            column = self.circuit.symbol_inputs.index(leaf.input)
            unit = self.leaves[leaf.input, key] = self.wires.add(Unit(GATHER, [], crisp, column))
            self.circuit.gathers.append(Gather(unit, leaf))
            if isinstance(leaf, nodes.Lookup):
                self.feature(read(unit), "table", leaf.table.name, None)
        return self.leaves[leaf.input, key]

    def ref(self, ref: Ref) -> Form:
        if not ref.offset:
            return self.defined[ref.name]
        if ref.name == LABEL:
            return total(scaled(self.label_is(ref, c), c) for c in range(len(self.copy.choices)))
        return read(self.copy.units[ref.name], ref.offset, ONE_SLOT if ref.edge else ZERO_SLOT)

    def label_is(self, ref: Ref, number: int) -> Form:
        outside = ONE_SLOT if number == ref.edge else ZERO_SLOT
        return read(self.copy.choices[number], ref.offset, outside)

    def gate(self, gate: Gate, operands: list[Form], soft: bool) -> Form:
        wires, every = self.wires, gate.kind == "all"
        live = [
            (child, form)
            for child, form in zip(gate.operands, operands, strict=True)
            if value_of(form) != int(every)
        ]
        if not soft or len(live) < 2 or any(value_of(form) is not None for _, form in live):
            return wires.both(operands) if every else wires.either(operands)
        sign = -1 if every else 1
        terms = [{Link(ONES, weight=wires.weight(-sign * _HALF)): Fraction(1)}]
        for child, form in live:
            slot = wires.weight(1, trainable=not (isinstance(child, Gate) and child.frozen))
            self.circuit.conditions[slot] = gate, child
            terms.append(scaled(wires.weighted(opposite(form) if every else form, slot), sign))
        if self.links:
            self.circuit.drives.append(wires.add(Unit(GIVEN, [], False)))
            terms.append(read(self.circuit.drives[-1]))
        return wires.apply(SIGMOID, total(terms), slot=wires.weight(OMEGA))

    def compare(self, node: nodes.Compare, operands: list[Form], frozen: bool) -> Form:
        left, right = node.operands[:2]
        if node.relation in ("=", "!=") and isinstance(left, Ref) and left.name == LABEL:
            assert isinstance(right, Const)
            same = self.label_is(left, right.units)
            return same if node.relation == "=" else opposite(same)
        excess = minus(*operands[:2])
        # A test that analysis added, such as for a zero divisor, is bookkeeping and stays exact.
        exact = frozen or (node.span is None and self.current.span is not None)
        margin = self.margin([left, right], excess)
        if node.relation in ("=", "!="):
            size = self.wires.extreme("max", [excess, scaled(excess, -1)])
            lead = scaled(minus(size, margin), -1 if node.relation == "=" else 1)
        else:
            lead = scaled(excess, 1 if ">" in node.relation else -1)
            lead = total([lead, scaled(margin, 1 if "=" in node.relation else -1)])
        if len(operands) > 2:
            lead = self.divided(lead, operands[2])
        if node.span is not None:
            self.feature(lead, "comparison", self.current.name, node.span)
        return self.wires.step(lead) if exact else self.soft(lead, self.circuit.comparisons)

    def margin(self, sides: list[Node], excess: Form) -> Form:
        scale = max(side.extent.scale for side in sides)
        return constant(_HALF / 10 ** max(scale, 0 if self.wires.is_crisp(excess) else self.places))

    def divided(self, form: Form, factor: Form) -> Form:
        if value := value_of(factor):
            return scaled(form, 1 / value)
        return self.wires.times(form, self.wires.apply(RECIPROCAL, factor))

    def soft(self, lead: Form, registry: list[int]) -> Form:
        """A threshold whose slope is set later, from the spread of `lead` in the data."""
        if value_of(lead) is not None:
            return self.wires.step(lead)
        form = self.wires.apply(SIGMOID, lead, slot=self.wires.weight(1))
        registry.append(self.wires.unit(form))
        return form

    def choose(self, node: nodes.Choose, operands: list[Form]) -> list[Form]:
        """Each class's chance of being the label. The ranked classes challenge the best in turn."""
        wires, found, best = self.wires, constant(0), constant(0)
        holds, ranked, strengths = operands[::3], operands[1::3], operands[2::3]
        margin = self.margin(list(node.operands[2::3]), total(strengths))
        takes = []
        for c, strength in enumerate(strengths):
            enters = take = wires.both([holds[c], ranked[c]])
            if value_of(enters) != 0:
                if value_of(found) == 0:
                    best = strength
                else:
                    beats = self.soft(minus(minus(strength, best), margin), self.circuit.contests)
                    wins = wires.either([opposite(found), beats])
                    take = wires.both([enters, wins])
                    best = read(wires.unit(wires.select(take, strength, best)))
                found = wires.either([found, enters])
            takes.append(take)
        chances, rest = [constant(0)] * len(takes), constant(1)
        for c in reversed(range(len(takes))):
            chances[c] = wires.both([rest, takes[c]])
            rest = self.remainder(rest, chances[c])
        rest = opposite(found)
        for c in range(len(takes)):
            if value_of(ranked[c]) != 1:
                share = wires.both([rest, holds[c], opposite(ranked[c])])
                chances[c], rest = total([chances[c], share]), self.remainder(rest, share)
        chances[node.default] = total([chances[node.default], rest])
        return chances

    def remainder(self, whole: Form, part: Form) -> Form:
        rest = minus(whole, part)
        return rest if value_of(rest) is not None else read(self.wires.unit(rest))
