"""Two programs as one, with the claim that they behave the same."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest

from rulelang.analysis import amounts
from rulelang.errors import RulelangError
from rulelang.program import LABEL, Definition, Group, Input, Program
from rulelang.program import nodes as n
from rulelang.program.passes import extended
from rulelang.program.walk import rewrite, walk
from rulelang.verify import display
from rulelang.verify.claims import Claim, Counterexample
from rulelang.verify.records import Record

_SAME = "the same"


class Sameness:
    """Theories behave the same if their labels and class predicates agree; or else their outputs.

    What the two define alike, from like parts, is kept once: `shared` has those names.
    """

    def __init__(self, ours: Program, theirs: Program) -> None:
        if ours.anchor != theirs.anchor:
            anchors = " and ".join(str(each.anchor or "none") for each in (ours, theirs))
            raise RulelangError(f"the theories cannot be compared: their anchors are {anchors}")
        if bool(ours.classes) != bool(theirs.classes):
            raise RulelangError("the theories cannot be compared: only one of them has classes")
        self._ours, self._theirs = ours, theirs
        inputs, self._inputs = _merged_inputs(ours, theirs)
        self.shared = set(_shared(ours, theirs))
        added = [
            Group(direction, tuple(map(self._moved, definitions)))
            for direction, definitions in theirs.groups
            if definitions[0].name not in self.shared
        ]
        self._pairs = dict(_paired(ours, theirs))
        agreements = {
            f"agree {i}": self._agree(*pair) for i, pair in enumerate(self._pairs.values())
        }
        same = n.Gate(tuple(map(n.Ref, agreements)), "all")
        both = replace(ours, inputs=inputs, groups=(*ours.groups, *added))
        self.claim = Claim(extended(both, {**agreements, _SAME: same}), _SAME)

    def _name(self, name: str) -> str:
        """What one of their definitions is called in the joint program."""
        return name if name in self.shared else f"{name}'"

    def _moved(self, definition: Definition) -> Definition:
        def move(node: n.Node) -> n.Node:
            if isinstance(node, n.Ref):
                return replace(node, name=self._name(node.name))
            if isinstance(node, n.Match | n.Lookup | n.Column | n.Known):
                return replace(node, input=self._inputs[node.input])
            return node

        return Definition(self._name(definition.name), rewrite(definition.body, move))

    def _read(self, name: str, theirs: bool) -> n.Node:
        extent = (self._theirs if theirs else self._ours).definitions[name].body.extent
        return n.Ref(self._name(name) if theirs else name, extent)

    def _amount(self, name: str, theirs: bool) -> amounts.Amount:
        top, divisor, bottom, known = (self._theirs if theirs else self._ours).values[name]
        return amounts.Amount(
            self._read(top, theirs),
            divisor,
            self._read(bottom, theirs) if bottom else None,
            self._read(known, theirs) if known else n.TRUE,
        )

    def _agree(self, ours: str | None, theirs: str | None) -> n.Node:
        if ours == LABEL:
            numbers = {each.labels[0]: i for i, each in enumerate(self._theirs.classes)}
            left, right = self._read(LABEL, False), self._read(LABEL, True)
            ways = [
                n.Gate((_equal(left, n.Const(i)), _equal(right, n.Const(number))), "all")
                for i, each in enumerate(self._ours.classes)
                if (number := numbers.get(each.labels[0])) is not None
            ]
            return n.Gate(tuple(ways), "any")
        if ours and ours in self._ours.values:
            a, b = self._amount(ours, False), self._amount(ours, True)
            neither = n.Not((n.Gate((a.known, b.known), "any"),))
            return n.Gate((neither, amounts.compare(a, "=", b)), "any")
        left = self._read(ours, False) if ours else n.FALSE
        right = self._read(theirs, True) if theirs else n.FALSE
        both, either = n.Gate((left, right), "all"), n.Gate((left, right), "any")
        return n.Gate((both, n.Not((either,))), "any")

    def _as_read(self, example: Counterexample, theirs: bool) -> Counterexample:
        """The example with only the columns of one theory."""
        joint = [source.name for source in self.claim.program.inputs]
        names = self._inputs.values() if theirs else [source.name for source in self._ours.inputs]
        columns = [joint.index(name) for name in names]
        return example._replace(record=tuple(tuple(r[i] for i in columns) for r in example.record))

    def explained(self, example: Counterexample, titles: tuple[str, str]) -> list[str]:
        """The record, with what each theory itself makes of it where the two differ."""
        tracks, values = {}, {}
        for title, pair in self._differing(example).items():
            for (texts, is_value), theory in zip(pair, titles, strict=True):
                if is_value:
                    values[f"{title} in {theory}"] = texts[0]
                else:
                    tracks[f"{title} in {theory}"] = texts
        return display.pictured(self.claim.program.inputs, example, tracks, values)

    def statement(self, example: Counterexample, title: str) -> list[str]:
        """A `test` that our theory passes and theirs does not."""
        record: Record = self._as_read(example, False).record
        names = (self._pairs[each][0] for each in self._differing(example))
        subject = next((name for name in names if name and name not in self._ours.values), None)
        return display.statement(self._ours, record, title, subject) if subject else []

    def _differing(self, example: Counterexample) -> dict[str, list[tuple[list[str], bool]]]:
        found = {}
        for title, pair in self._pairs.items():
            sides = [self._side(example, name, bool(side)) for side, name in enumerate(pair)]
            if len({texts[0 if is_value else example.position] for texts, is_value in sides}) > 1:
                found[title] = sides
        return found

    def _side(
        self, example: Counterexample, name: str | None, theirs: bool
    ) -> tuple[list[str], bool]:
        program, own = self._theirs if theirs else self._ours, self._as_read(example, theirs)
        if name is None:
            return ["0"] * len(own.record), False
        if name in program.values:
            return [display.values_at(program, own, [name])[name]], True
        return display.tracks_of(program, own.record, [name])[name], False


def _equal(a: n.Node, b: n.Node) -> n.Node:
    return n.Compare((a, b), "=")


def _merged_inputs(ours: Program, theirs: Program) -> tuple[tuple[Input, ...], Mapping[str, str]]:
    """The inputs of both, and the joint name of each of theirs. A sole input may be renamed."""
    inputs, names = {source.name: source for source in ours.inputs}, {}
    for source in theirs.inputs:
        sole = len(ours.inputs) == len(theirs.inputs) == 1
        name = names[source.name] = ours.inputs[0].name if sole else source.name
        known = inputs.setdefault(name, source)
        if len({(s.kind, frozenset(s.alphabet), s.places) for s in (known, source)}) > 1:
            raise RulelangError(f"the theories cannot be compared: they declare `{name}` unalike")
    return tuple(inputs.values()), names


def _paired(ours: Program, theirs: Program) -> Iterator[tuple[str, tuple[str | None, str | None]]]:
    """What must agree, by title. A class that the other theory lacks must never hold."""
    if not ours.classes:
        for name in dict.fromkeys((*ours.outputs, *theirs.outputs)):
            kinds = {(name in each.predicates, name in each.values) for each in (ours, theirs)}
            if len(kinds) > 1:
                message = f"the output `{name}` is not defined in both, as one kind of thing"
                raise RulelangError(f"the theories cannot be compared: {message}")
            yield name, (name, name)
        return
    yield LABEL, (LABEL, LABEL)
    names, left = {each.name for each in ours.classes}, {each.name for each in theirs.classes}
    renamed = {each.labels[0]: each.name for each in theirs.classes if each.name not in names}
    for each in ours.classes:
        twin = each.name if each.name in left else renamed.pop(each.labels[0], None)
        yield each.name, (each.name, twin)
    yield from ((name, (None, name)) for name in renamed.values())


def _shared(ours: Program, theirs: Program) -> Iterator[str]:
    shared: set[str] = set()
    groups = {group.definitions[0].name: group for group in ours.groups}
    for direction, definitions in theirs.groups:
        names, twin = [d.name for d in definitions], groups.get(definitions[0].name)
        read = {ref.name for d in definitions for ref in d.refs}.difference(names)
        if twin and twin.direction == direction and read <= shared:
            pairs = zip_longest(map(_shape, definitions), map(_shape, twin.definitions))
            if all(a == b for a, b in pairs):
                shared.update(names)
                yield from names


def _shape(definition: Definition) -> list[Hashable]:
    """All that a definition means, without the places in the text that it came from."""
    numbers: dict[n.Node, int] = {}
    shape: list[Hashable] = [definition.name]
    for node in walk(definition.body):
        numbers[node] = len(numbers)
        fields = {key: x for key, x in vars(node).items() if key not in ("span", "operands")}
        if isinstance(node, n.Lookup):
            symbols = (None, *node.table.entries)
            entries = frozenset((symbol, node.table.entry(symbol).value) for symbol in symbols)
            fields["table"] = entries, node.table.others.value
        shape.append((type(node), *fields.items(), *(numbers[c] for c in node.children)))
    return shape
