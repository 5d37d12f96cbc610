"""Two programs as one, with the claim that they behave the same."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import astuple, replace
from itertools import zip_longest
from typing import NamedTuple

from rulelang.analysis import amounts
from rulelang.errors import RulelangError
from rulelang.program import LABEL, PATH, Definition, Group, Input, Program
from rulelang.program import nodes as n
from rulelang.program.passes import extended
from rulelang.program.walk import rewrite, rewrite_all, walk
from rulelang.verify import display
from rulelang.verify.claims import Claim, Counterexample

_SAME = "the same"


class _Side(NamedTuple):
    """One of the two theories, and what the joint program calls its definitions and its inputs."""

    program: Program
    names: Mapping[str, str]
    inputs: Mapping[str, str]

    def read(self, name: str) -> n.Node:
        return n.Ref(self.names.get(name, name), self.program.definitions[name].body.extent)

    def amount(self, name: str) -> amounts.Amount:
        top, divisor, bottom, known = self.program.values[name]
        denominator = self.read(bottom) if bottom else None
        return amounts.Amount(
            self.read(top), divisor, denominator, self.read(known) if known else n.TRUE
        )

    def renamed(self, node: n.Node) -> n.Node:
        if isinstance(node, n.Ref):
            return replace(node, name=self.names.get(node.name, node.name))
        if isinstance(node, n.Match | n.Lookup | n.Column | n.Known):
            return replace(node, input=self.inputs[node.input])
        return node

    def own(self, example: Counterexample, joint: Program) -> Counterexample:
        """An example of the joint program, with only the columns that this theory has."""
        columns = list(map([source.name for source in joint.inputs].index, self.inputs.values()))
        return example._replace(record=tuple(tuple(r[i] for i in columns) for r in example.record))

    def result(self, example: Counterexample, joint: Program, name: str | None) -> str | list[str]:
        """As text: a value at the example's position, or anything else at every position."""
        if name is None:
            return ["0"] * len(example.record)
        if name in self.program.values:
            return display.values_at(self.program, self.own(example, joint), [name])[name]
        return display.tracks_of(self.program, self.own(example, joint).record, [name])[name]


class Sameness:
    """Theories behave the same if their labels and class predicates agree; or else their outputs.

    With a grammar, only the labels count.

    What the two define alike, from like parts, is kept once: `shared` has those names.
    """

    def __init__(self, ours: Program, theirs: Program) -> None:
        if ours.anchor != theirs.anchor:
            anchors = " and ".join(str(each.anchor or "none") for each in (ours, theirs))
            raise RulelangError(f"the theories cannot be compared: their anchors are {anchors}")
        if bool(ours.classes) != bool(theirs.classes):
            raise RulelangError("the theories cannot be compared: only one of them has classes")
        inputs, input_names = _merged_inputs(ours, theirs)
        self.shared = set(_shared(ours, theirs))
        names = {name: f"{name}'" for name in theirs.definitions if name not in self.shared}
        self._ours = _Side(ours, {}, {source.name: source.name for source in ours.inputs})
        self._theirs = _Side(theirs, names, input_names)
        added = [
            Group(
                way,
                tuple(
                    Definition(names[d.name], rewrite(d.body, self._theirs.renamed)) for d in group
                ),
            )
            for way, group in theirs.groups
            if group[0].name in names
        ]
        self._pairs = dict(_paired(ours, theirs))
        agreements = {f"agree {i}": self._agree(*p) for i, p in enumerate(self._pairs.values())}
        same = n.Gate(tuple(map(n.Ref, agreements)), "all")
        self._both = both = replace(ours, inputs=inputs, groups=(*ours.groups, *added))
        self.claim = Claim(extended(both, {**agreements, _SAME: same}), _SAME)

    def of_earnings(self) -> Claim | None:
        """If two grammars have the same paths: that each earns alike in both, which is enough."""
        ours, theirs = self._ours.program, self._theirs.program
        a, b = ours.grammar, theirs.grammar
        if not a or not b or PATH in self.shared or _choice(a) != _choice(b) or a.unit != b.unit:
            return None
        if [each.labels[0] for each in ours.classes] != [each.labels[0] for each in theirs.classes]:
            return None
        renamed = b.with_children(rewrite_all(b.operands, self._theirs.renamed))
        assert isinstance(renamed, n.Decode)
        equal = []
        for x, y in zip(a.earnings, renamed.earnings, strict=True):
            sides = n.Product((x.numerator, y.denominator)), n.Product((y.numerator, x.denominator))
            equal += [_equal(x.holds, y.holds), n.Gate((n.Not((x.holds,)), _equal(*sides)), "any")]
        return Claim(extended(self._both, {_SAME: n.Gate(tuple(equal), "all")}), _SAME)

    def _agree(self, our_name: str | None, their_name: str | None) -> n.Node:
        ours, theirs = self._ours, self._theirs
        if our_name and our_name in ours.program.values:
            a, b = ours.amount(our_name), theirs.amount(our_name)
            neither = n.Not((n.Gate((a.known, b.known), "any"),))
            return n.Gate((neither, amounts.compare(a, "=", b)), "any")
        left = ours.read(our_name) if our_name else n.FALSE
        right = theirs.read(their_name) if their_name else n.FALSE
        if our_name == LABEL:
            numbers = {each.labels[0]: i for i, each in enumerate(theirs.program.classes)}
            ways = [
                n.Gate((_equal(left, n.Const(i)), _equal(right, n.Const(number))), "all")
                for i, each in enumerate(ours.program.classes)
                if (number := numbers.get(each.labels[0])) is not None
            ]
            if ours.program.grammar and theirs.program.grammar:
                unfit = (n.Const(len(side.program.classes)) for side in (ours, theirs))
                ways.append(n.Gate(tuple(map(_equal, (left, right), unfit)), "all"))
            return n.Gate(tuple(ways), "any")
        both, either = n.Gate((left, right), "all"), n.Gate((left, right), "any")
        return n.Gate((both, n.Not((either,))), "any")

    def explained(self, example: Counterexample, titles: tuple[str, str]) -> list[str]:
        """The record, with what each theory itself makes of it where the two differ."""
        results = {
            f"{title} in {theory}": result
            for title, pair in self._differing(example)
            for result, theory in zip(pair, titles, strict=True)
        }
        tracks = {title: each for title, each in results.items() if isinstance(each, list)}
        values = {title: each for title, each in results.items() if isinstance(each, str)}
        return display.pictured(self.claim.program.inputs, example, tracks, values)

    def statement(self, example: Counterexample, title: str) -> list[str]:
        """A `test` that our theory passes and theirs does not."""
        ours, record = self._ours.program, self._ours.own(example, self.claim.program).record
        names = (self._pairs[each][0] for each, _ in self._differing(example))
        subject = next((name for name in names if name and name not in ours.values), None)
        return display.statement(ours, record, title, subject) if subject else []

    def _differing(self, example: Counterexample) -> Iterator[tuple[str, list[str | list[str]]]]:
        """Each title whose two results differ at the example's position, with those results."""
        for title, pair in self._pairs.items():
            sides = zip((self._ours, self._theirs), pair, strict=True)
            results = [side.result(example, self.claim.program, name) for side, name in sides]
            if len({x if isinstance(x, str) else x[example.position] for x in results}) > 1:
                yield title, results


def _equal(a: n.Node, b: n.Node) -> n.Node:
    return n.Compare((a, b), "=")


def _choice(node: n.Decode) -> Hashable:
    """A grammar's paths, and how one is chosen."""
    return astuple(node.automaton), node.is_likeliest


def _merged_inputs(ours: Program, theirs: Program) -> tuple[tuple[Input, ...], Mapping[str, str]]:
    """The inputs of both, and the joint name of each of theirs. A sole input may be renamed."""
    inputs, names = {source.name: source for source in ours.inputs}, {}
    for source in theirs.inputs:
        sole = len(ours.inputs) == len(theirs.inputs) == 1
        name = names[source.name] = ours.inputs[0].name if sole else source.name
        known = inputs.setdefault(name, source)
        kinds = (replace(s, name="", alphabet=tuple(sorted(s.alphabet))) for s in (known, source))
        if len({(each, each.keeps_digits) for each in kinds}) > 1:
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
    if ours.grammar or theirs.grammar:
        return  # A class's rules only say where it may stand, and the labels show that.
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
            table = node.table
            entries = frozenset((symbol, entry.value) for symbol, entry in table.entries.items())
            fields["table"] = entries, table.others.value, table.pad.value, table.view
        if isinstance(node, n.WordLookup):
            fields["table"] = node.table.letters, *(each.value for each in node.table.listed)
        if isinstance(node, n.Decode):
            fields = {"choice": _choice(node)}
        shape.append((type(node), *fields.items(), *(numbers[c] for c in node.children)))
    return shape
