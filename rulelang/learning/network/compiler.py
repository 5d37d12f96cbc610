"""From a Program to a Circuit: rules become units, and their numbers become weights.

Take `helix :- sum(k in 0..1: f(s@k)) > 2, not P@0.` The table is one GATHER unit, whose entries
are weights. The comparison is a sigmoid of `f@0 + f@1 - 2 - margin`, where 2 is a weight too. The
margin, half the last decimal place, keeps an exact tie on its own side of the threshold. The rule
is a KBANN unit: a sigmoid of `1/2 - w1 * (1 - comparison) - w2 * P@0`, with each w at 1, so that
a w that falls to 0 is a condition dropped. With steps in place of sigmoids, this is the theory.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

from rulelang.learning.network import wiring
from rulelang.learning.network.circuit import Circuit, Gather, NamedUnit, NumberInput
from rulelang.learning.network.exact_inputs import ExactInputs, split_off
from rulelang.learning.network.settings import Gates
from rulelang.learning.network.units import (
    ENTRY,
    EVERYWHERE,
    GATHER,
    GIVEN,
    RECIPROCAL,
    SIGMOID,
    SUM,
)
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
from rulelang.program import LABEL, PATH, Definition, Group, Program, nodes
from rulelang.program.fold import Fold
from rulelang.program.nodes import Const, Gate, Node, Ref
from rulelang.program.passes import input_for, mirror
from rulelang.program.reach import dependents, reaches
from rulelang.program.views import PLAIN
from rulelang.program.walk import walk
from rulelang.runtime.translator import Integers
from rulelang.source import Span

OMEGA = 4
"""KBANN's weight of one condition: the slope of a rule's unit."""
_HALF = Fraction(1, 2)


def compile_program(
    program: Program,
    *,
    gates: Gates = "weighted",
    links: bool = False,
    mirrored: bool = False,
    places: int = 0,
    wanted: Iterable[str] | None = None,
    look_ahead: int | None = None,
) -> Circuit:
    """The circuit of the `wanted` definitions: by default the label, predicates and values.

    `weighted` gates are KBANN units; `logic` gates multiply chances and have no weights, so that
    only `program.weights` and the slopes can change; `exact` has steps for thresholds too. With
    `links`, each weighted gate has an input for added links.
    `mirrored` adds a copy that scans the other way. Give `places` if the trained
    numbers will be written with that many decimals, so that no margin is wider than their last.
    Definitions that read further than a `look_ahead` are left out.
    """
    if wanted is None:
        values = [part for value in program.values.values() for part in value.parts]
        wanted = [LABEL, *program.predicates, *values]
        if program.grammar:  # What reads the labels has no say in them.
            after = dependents(program, PATH)
            wanted = [PATH, *(name for name in wanted if name not in after)]
    if look_ahead is not None:
        aheads = {name: reach.ahead for name, reach in reaches(program, carried=EVERYWHERE).items()}
        wanted = [name for name in wanted if aheads[name] <= look_ahead]
    wanted = list(wanted)
    program, exact, names = split_off(program.pruned(wanted), wanted)
    compiler = _Compiler(program, gates, links, places)
    compiler.given_exactly(exact, names)
    compiler.add(program)
    definitions, reached = compiler.units, compiler.links_reach_classes()
    if mirrored:
        compiler.add(mirror(program), mirrored=True)
    return compiler.circuit(definitions, reached)


def _is_written(gate: Gate) -> bool:
    """False for a gate that analysis added, such as the guard of a comparison with a missing."""
    guarded = (each.span for each in gate.operands if isinstance(each, nodes.Compare))
    return gate.span is not None and gate.span not in guarded


class _Compiler(Fold[Form]):
    """It numbers units as `wires` does. Only `circuit` turns those numbers into rows."""

    def __init__(self, program: Program, gates: Gates, links: bool, places: int) -> None:
        self.program, self.weighted, self.links, self.places = (
            program,
            gates == "weighted",
            links,
            places,
        )
        self.exact = program.definitions if gates == "exact" else program.constraints
        """The definitions whose thresholds stay steps."""
        self.earnings: list[int] = []
        self.wires = wiring.Wiring()
        self.symbol_inputs = [each.name for each in program.inputs if each.kind != "number"]
        self.slots: dict[Const, int] = {}
        self.features: list[NamedUnit] = []
        self.gathers: dict[tuple[str, object], Gather] = {}
        self.entries: dict[int, list[int]] = {}
        self.drives: list[int] = []
        self.comparisons: list[int] = []
        self.contests: list[int] = []
        self.all_choices: list[int] = []
        self.state: dict[int, bool] = {}
        """For the unit of each definition in a cycle, whether it is a truth value."""
        self.givens = {
            (each.name, known): self.wires.add(Unit(GIVEN, [], True))
            for each in program.inputs
            if each.is_decimal
            for known in (False, True)
        }

    def given_exactly(self, program: Program, names: Sequence[str]) -> None:
        self.exact_program, self.exact_names = program, {input_for(name): name for name in names}
        self.exact_units = {key: self.wires.add(Unit(GIVEN, [], True)) for key in self.exact_names}

    def circuit(self, definitions: dict[str, int], links_reach_classes: bool) -> Circuit:
        units, rows, stages = self.wires.ordered()
        terms = [term for unit in units for term in unit.links]
        ends = np.cumsum([len(unit.links) for unit in units])
        table = [
            (unit.kind, end - len(unit.links), end, unit.slot, 0, EVERYWHERE)
            for unit, end in zip(units, ends, strict=True)
        ]
        links = [(rows[source], *rest) for (source, *rest), _ in terms]
        cyclic = {row for start, stop, way in stages if way for row in range(start, stop)}
        state = {unit: truth for unit, truth in self.state.items() if rows[unit] in cyclic}

        def rows_of(units: Iterable[int]) -> Integers:
            return np.array([rows[unit] for unit in units], np.int64)

        exact_rows = {name: rows[self.exact_units[key]] for key, name in self.exact_names.items()}
        return Circuit(
            exact=ExactInputs(self.exact_program, exact_rows) if exact_rows else None,
            symbol_inputs=self.symbol_inputs,
            units=np.array(table, np.int64),
            links=np.array(links, np.int64).reshape(-1, len(Link._fields)),
            stages=np.array(stages, np.int64),
            factors=np.array([factor for _, factor in terms], object),
            written=np.array(self.wires.weights, object),
            trainable=np.array(self.wires.trainable, np.int64),
            learns=np.array([not unit.crisp for unit in units], np.int64),
            choices=rows_of(self.all_choices).reshape(-1, len(self.program.classes) or 1),
            drives=rows_of(self.drives),
            comparisons=rows_of(self.comparisons),
            contests=rows_of(self.contests),
            state_truths=rows_of(unit for unit in state if state[unit]),
            state_numbers=rows_of(unit for unit in state if not state[unit]),
            givens=[NumberInput(rows[unit], *key) for key, unit in self.givens.items()],
            gathers=[each._replace(row=rows[each.row]) for each in self.gathers.values()],
            features=[each._replace(row=rows[each.row]) for each in self.features],
            earnings=rows_of(self.earnings).reshape(-1, 2),
            entries={rows[unit]: slots for unit, slots in self.entries.items()},
            named={n: self.slots[c] for c, n in self.program.weights.items() if c in self.slots},
            slots=self.slots,
            definitions={name: rows[unit] for name, unit in definitions.items()},
            links_reach_classes=links_reach_classes,
        )

    def links_reach_classes(self) -> bool:
        if not (self.drives and self.choices):
            return False
        units, drives, label = self.wires.units, set(self.drives), self.program.definitions[LABEL]
        assert isinstance(label.body, nodes.Choose)
        heads = [c.name for k, c in enumerate(self.program.classes) if k != label.body.default]
        sums = (link.source for head in heads for link, _ in units[self.units[head]].links[:1])
        driven = [any(link.source in drives for link, _ in units[each].links) for each in sums]
        return sum(driven) == len(heads)

    def add(self, program: Program, mirrored: bool = False) -> None:
        self.mirrored = mirrored
        self.units: dict[str, int] = {}
        self.choices: list[int] = []
        """The unit of each class's chance of being the label."""
        self.defined: dict[str, Form] = {}
        self.forms: dict[tuple[Node, bool], Form] = {}
        for group in program.groups:
            self.group(group)
        self.all_choices += self.choices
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
            self.features.append(NamedUnit(self.wires.unit(form), kind, name, span, self.mirrored))

    def group(self, group: Group) -> None:
        wires, first = self.wires, len(self.wires.units)
        stand_ins: dict[str, list[int]] = {}
        if group.direction:
            # A definition may be read before it is made, so each starts as an empty unit.
            for d in group.definitions:
                count = len(self.program.classes) if d.name == LABEL else 1
                stand_ins[d.name] = [wires.add(Unit(SUM, [], False)) for _ in range(count)]
                self.name(d, [read(unit) for unit in stand_ins[d.name]])
        real: dict[int, int] = {}
        for definition in group.definitions:
            self.name(definition, self.definition(definition))
            made = self.choices if definition.name == LABEL else [self.units[definition.name]]
            real.update(zip(stand_ins.get(definition.name, ()), made, strict=False))
            if group.direction:
                truth = definition.name == LABEL or definition.body.extent.truth
                self.state |= dict.fromkeys(made, truth)
        wires.place(range(first, len(wires.units)), real, group.direction)
        for d in group.definitions:
            if d.name == LABEL:
                for unit, each in zip(self.choices, self.program.classes, strict=True):
                    self.feature(read(unit), "label", f"label = {each.name}", d.span)
            elif d.name in self.program.predicates:
                self.feature(self.defined[d.name], "predicate", d.name, d.span)

    def name(self, definition: Definition, forms: list[Form]) -> None:
        units = list(map(self.wires.unit, forms))
        if definition.name == LABEL:
            self.choices = units
            self.defined[LABEL] = total(scaled(read(unit), c) for c, unit in enumerate(units))
        else:
            self.units[definition.name] = units[0]
            varies = value_of(forms[0]) is None
            self.defined[definition.name] = read(units[0]) if varies else forms[0]

    def definition(self, definition: Definition) -> list[Form]:
        """Its form, or for the label, that of each class's chance."""
        body = definition.body
        self.frozen = set(walk(*(n for n in walk(body) if isinstance(n, Gate) and n.frozen)))
        self.rules = set(body.children) if definition.role == "predicate" else set()
        if self.rules and self.rules <= self.frozen:
            self.frozen.add(body)
        if definition.name in self.exact:
            self.frozen.update(walk(body))
        form = self.fold(definition)
        return self.chances if definition.name == LABEL else [form]

    def node(self, node: Node, parts: Sequence[Form]) -> Form:
        """A node that several definitions share is compiled once."""
        if (key := (node, node in self.frozen)) not in self.forms:
            self.forms[key] = super().node(node, parts)
        if node in self.rules and len(self.rules) > 1 and len(node.children) > 1:
            self.feature(self.forms[key], "rule", self.current.name, node.span)
        return self.forms[key]

    def slot(self, const: Const) -> int:
        if const not in self.slots:
            self.slots[const] = self.wires.weight(const.value, const in self.program.weights)
        return self.slots[const]

    def scaled(self, number: Form, factor: int) -> Form:
        """A form holds the number itself, not a count of units."""
        return number

    def const(self, node: Const) -> Form:
        if node in self.program.weights:
            return {Link(ONES, weight=self.slot(node)): Fraction(1)}
        return constant(node.value)

    def pad(self, node: nodes.Pad) -> Form:
        return opposite(read(ONES, node.offset))

    def match(self, node: nodes.Match) -> Form:
        if (key := (node.input, node.symbols)) not in self.gathers:
            unit = self.gather(node.input, crisp=True)
            test = node.symbols
            view, symbols = test if isinstance(test, nodes.Viewed) else (PLAIN, test)
            self.gathers[key] = (
                Gather(unit, node.input, dict.fromkeys(sorted(symbols), ONE_SLOT), view=view)
                if isinstance(symbols, frozenset)
                else Gather(unit, node.input, {}, pattern=symbols, view=view)
            )
        return read(self.gathers[key].row, node.offset)

    def lookup(self, node: nodes.Lookup) -> Form:
        if (key := (node.input, table := node.table)) not in self.gathers:
            slots = {symbol: self.slot(entry) for symbol, entry in table.entries.items()}
            others, pad = self.slot(table.others), self.slot(table.pad)
            crisp = not any(self.wires.trainable[slot] for slot in (*slots.values(), others))
            unit = self.gather(node.input, crisp)
            self.gathers[key] = Gather(unit, node.input, slots, others, pad, view=table.view)
            if table.is_written:
                self.feature(read(unit), "table", table.name, None)
        return read(self.gathers[key].row, node.offset, self.gathers[key].pad)

    def word_lookup(self, node: nodes.WordLookup, letters: Sequence[Form]) -> Form:
        wires, slots = self.wires, list(map(self.slot, node.table.listed))
        number = Link(wires.unit(self.value(node.word_number())))
        crisp = not any(wires.trainable[slot] for slot in slots)
        unit = wires.add(Unit(ENTRY, [(number, Fraction(1))], crisp, len(slots) - 1))
        self.entries[unit] = slots
        self.feature(read(unit), "table", node.table.name, None)
        return read(unit)

    def longest(self, node: nodes.Longest) -> Form:
        raise AssertionError("a list is searched by an engine, and given to the circuit")

    def gather(self, name: str, crisp: bool) -> int:
        return self.wires.add(Unit(GATHER, [], crisp, self.symbol_inputs.index(name)))

    def column(self, node: nodes.Column) -> Form:
        unit = self.exact_units.get(node.input) or self.givens[node.input, False]
        return read(unit, node.offset)

    def known(self, node: nodes.Known) -> Form:
        return read(self.givens[node.input, True], node.offset)

    def negation(self, node: nodes.Not, truth: Form) -> Form:
        return opposite(truth)

    def total(self, node: nodes.Sum, terms: Sequence[Form]) -> Form:
        return total(terms)

    def product(self, node: nodes.Product, a: Form, b: Form) -> Form:
        return self.wires.times(a, b)

    def extreme(self, node: nodes.Extreme, terms: Sequence[Form]) -> Form:
        return self.wires.extreme(node.kind, terms)

    def select(self, node: nodes.Select, condition: Form, yes: Form, no: Form) -> Form:
        return self.wires.select(condition, yes, no)

    def scan(self, node: nodes.Scan, term: Form, restart: Form) -> Form:
        wires, before = self.wires, read(self.units[self.current.name], node.back)
        if node.kind == "sum":
            return total([term, wires.times(opposite(restart), before)])
        goes_on = wires.both([opposite(restart), read(ONES, node.back)])
        return wires.select(goes_on, wires.extreme(node.kind, [term, before]), term)

    def ref(self, node: Ref) -> Form:
        form = self.soft_ref(node)
        # A chance of having held, multiplied in at every row, would never let the time add up.
        is_timing = self.current.role == "memory" and isinstance(self.current.body, nodes.Scan)
        if is_timing and node.extent.truth and not self.wires.is_crisp(form):
            return self.wires.step(minus(form, constant(_HALF)))
        return form

    def soft_ref(self, node: Ref) -> Form:
        if not node.offset:
            return self.defined[node.name]
        if node.name == LABEL:
            return total(scaled(self.label_is(node, c), c) for c in range(len(self.choices)))
        return read(self.units[node.name], node.offset, ONE_SLOT if node.edge else ZERO_SLOT)

    def label_is(self, ref: Ref, number: int) -> Form:
        outside = ONE_SLOT if number == ref.edge else ZERO_SLOT
        return read(self.choices[number], ref.offset, outside)

    def gate(self, node: Gate, truths: Sequence[Form]) -> Form:
        wires, every = self.wires, node.kind == "all"
        written = node in self.rules or node is self.current.body or _is_written(node)
        soft = self.weighted and self.rules and written and node not in self.frozen
        live = [
            (child, form)
            for child, form in zip(node.operands, truths, strict=True)
            if value_of(form) != int(every)
        ]
        if not soft or len(live) < 2 or any(value_of(form) is not None for _, form in live):
            return wires.both(truths) if every else wires.either(truths)
        sign = -1 if every else 1
        terms = [{Link(ONES, weight=wires.weight(-sign * _HALF)): Fraction(1)}]
        for child, form in live:
            slot = wires.weight(1, trainable=not (isinstance(child, Gate) and child.frozen))
            terms.append(scaled(wires.weighted(opposite(form) if every else form, slot), sign))
        if self.links:
            self.drives.append(wires.add(Unit(GIVEN, [], False)))
            terms.append(read(self.drives[-1]))
        return wires.apply(SIGMOID, total(terms), slot=wires.weight(OMEGA))

    def compare(self, node: nodes.Compare, left: Form, right: Form) -> Form:
        subject, other, *divisor = node.operands
        if node.relation in ("=", "!=") and isinstance(subject, Ref) and subject.name == LABEL:
            assert isinstance(other, Const)
            same = self.label_is(subject, other.units)
            return same if node.relation == "=" else opposite(same)
        excess = minus(left, right)
        # A test that analysis added, such as for a zero divisor, is bookkeeping and stays exact.
        exact = node in self.frozen or (node.span is None and self.current.span is not None)
        margin = self.margin([subject, other], excess)
        if node.relation in ("=", "!="):
            size = self.wires.extreme("max", [excess, scaled(excess, -1)])
            lead = scaled(minus(size, margin), -1 if node.relation == "=" else 1)
        else:
            lead = scaled(excess, 1 if ">" in node.relation else -1)
            lead = total([lead, scaled(margin, 1 if "=" in node.relation else -1)])
        if divisor:
            lead = self.divided(lead, self.value(divisor[0]))
        if node.span is not None:
            self.feature(lead, "comparison", self.current.name, node.span)
        return self.wires.step(lead) if exact else self.soft(lead, self.comparisons)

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

    def choose(
        self,
        node: nodes.Choose,
        holds: Sequence[Form],
        ranked: Sequence[Form],
        strengths: Sequence[Form],
    ) -> Form:
        """Sets `chances`, one for each class. Ranked classes challenge the best in turn."""
        wires, found, best = self.wires, constant(0), constant(0)
        margin = self.margin(list(node.operands[2::3]), total(strengths))
        takes = []
        for c, strength in enumerate(strengths):
            enters = take = wires.both([holds[c], ranked[c]])
            if value_of(enters) != 0:
                if value_of(found) == 0:
                    best = strength
                else:
                    beats = self.soft(minus(minus(strength, best), margin), self.contests)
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
        self.chances = chances
        return total(scaled(chance, c) for c, chance in enumerate(chances))

    def window(self, node: nodes.Window, clock: Form, term: Form, counts: Form) -> Form:
        raise AssertionError("an engine works a window in time out, and gives it to the circuit")

    def rounded(self, node: nodes.Rounded, a: Form, b: Form) -> Form:
        raise AssertionError("an engine rounds a number, and gives it to the circuit")

    def decode(self, node: nodes.Decode, parts: Sequence[Form]) -> Form:
        """The path is chosen outside the circuit, from the units of its earnings."""
        for holds, top, bottom in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            self.earnings += self.wires.unit(holds), self.wires.unit(self.divided(top, bottom))
        return constant(0)

    def remainder(self, whole: Form, part: Form) -> Form:
        rest = minus(whole, part)
        return rest if value_of(rest) is not None else read(self.wires.unit(rest))
