"""The Program: a checked and ordered theory. Every back end reads this and nothing else."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple

from rulelang.program.alphabets import ALPHABETS, LETTERS
from rulelang.program.feature_rules import FeatureRule
from rulelang.program.limits import BITS
from rulelang.program.nodes import (
    Const,
    Decode,
    Leaf,
    Longest,
    Node,
    Ref,
    Rounded,
    Scan,
    Table,
    Window,
)
from rulelang.program.reach import reaches
from rulelang.program.walk import walk
from rulelang.source import Span

LABEL = "label"
"""The name of the definition that is each position's class. Only a theory with classes has it."""
PATH = "the path"
"""The name of the definition whose body is the `Decode` node, in a theory with a grammar."""
TIME_STEP = "the time since the last row"
"""The name of that definition, in a theory that needs it."""
CHANCES, RECORD_SCORE = "probabilities", "record-score"
"""What a grammar's figures are shown by. A theory with one cannot declare these names."""


@dataclass(frozen=True)
class Input:
    """A column that the theory reads. `alphabet` is empty for an open `symbol` and a `number`."""

    name: str
    kind: Literal["protein", "dna", "listed", "symbol", "number"]
    alphabet: tuple[str, ...] = ()
    places: int = 0
    has_words: bool = field(default=False, compare=False)
    """Whether it is an open `symbol`, and most that the rules name have several characters."""
    named: frozenset[str] = field(default=frozenset(), compare=False)
    """The symbols that the rules name, if it is an open `symbol`."""
    keeps_digits: bool = field(default=False, compare=False)
    """Whether it is a `number` with no declared places, so that digits past `places` count."""
    is_time: bool = False
    """Whether it is the `time` input: a `number` of seconds that is never missing."""
    gap: int | None = None
    """The units of time between two rows past which the second starts afresh, as a record does."""

    @property
    def is_decimal(self) -> bool:
        """Whether it is a `number`, and no time."""
        return self.kind == "number" and not self.is_time

    @property
    def vocabulary(self) -> tuple[str, ...]:
        """The vocabulary of this input's column in a bound Batch, where the alphabet is closed."""
        return LETTERS if self.kind in ALPHABETS else self.alphabet


def zone_of(source: Input) -> str:
    """The name of the column that has, for each time, its clock's seconds ahead of UTC."""
    return f"{source.name} zone"


@dataclass(frozen=True)
class Class:
    """`labels[0]` is the label printed. Its predicate is the definition of the same name."""

    name: str
    labels: tuple[str, ...]
    takes_others: bool = False


Role = Literal[
    "predicate",  # a predicate or class of the theory, or one round of its cycle
    "value",  # a value's numerator
    "strength",  # the numerator of a class's strength
    "denominator",  # of a value or a strength
    "known",  # where a value or a strength is not missing
    "label",  # the class that is chosen
    "label test",  # whether the label is one class, or the path is in one part or phrase
    "path",  # the place on the path that a grammar chooses
    "running",  # a step of a `since`, `until` or `run`
    "table",  # what a matrix, or a table on several symbols, gives the word that starts here
    "list",  # a step in finding the matches of a list
    "opening",  # where a use of a phrase starts, if one can follow straight on another
    "feature",  # where a feature begins or ends, or its score
    "memory",  # a step of a `within`, `for` or `last`
    "rounded",  # the result of a function such as `sqrt`
    "property",
    "premise",  # the left side of a property's `=>`
    "probe",  # something that a back end has added, to evaluate it
]


@dataclass(frozen=True, eq=False)
class Definition:
    """A name for a node's value at every position. The name is only a key: `role` says what it is.

    A predicate's body is `Gate(rules, "any")`, and each rule is `Gate(conditions, "all")` with the
    rule's span.
    """

    name: str
    body: Node
    role: Role = "probe"
    span: Span | None = None
    owner: str = ""
    """The predicate, value or class that it belongs to; for a running step, its keyword."""
    round: int | None = None
    """A cycle at one position is unrolled. This counts, from 1, the rounds before the last."""
    limit: int | None = None
    """It is an error for its value to be this many units from 0."""

    @cached_property
    def nodes(self) -> list[Node]:
        """Each node of the body once, operands first."""
        return list(walk(self.body))

    @cached_property
    def leaves(self) -> list[Leaf]:
        return [node for node in self.nodes if isinstance(node, Leaf)]

    @cached_property
    def refs(self) -> list[Ref]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Ref)]

    @property
    def most_bits(self) -> int:
        """How wide its arithmetic may be. The squares within a `std` are no concern of a user's."""
        return BITS * (3 if self.is_stepwise else 1)

    @cached_property
    def is_stepwise(self) -> bool:
        """Whether it is worked out a position at a time, and never for many at once."""
        return self.role == "memory" or not {Window, Rounded}.isdisjoint(map(type, self.nodes))


class Group(NamedTuple):
    """Definitions that are evaluated together, in order, at each position in turn.

    `direction` is 0 for a lone definition that does not read itself. Otherwise the group is a
    cycle, a Scan or a Window, and runs forward (1) or backward (-1): it reads its own definitions
    only at positions already passed, or earlier in the group at this position.
    """

    direction: int
    definitions: tuple[Definition, ...]


class Quantity(NamedTuple):
    """The definitions of a `value`, which is `numerator / (divisor * denominator)` where `known`.

    Without a denominator it is 1, and without `known` the value is never missing.
    """

    numerator: str
    divisor: int = 1
    denominator: str | None = None
    known: str | None = None

    @property
    def parts(self) -> list[str]:
        return [name for name in (self.numerator, self.denominator, self.known) if name]


class Property(NamedTuple):
    """`holds` names a definition that must always be true; `premise` the left side of its `=>`."""

    title: str
    holds: str
    premise: str | None
    span: Span


class Test(NamedTuple):
    """One record, and what `subject` (`LABEL` or a predicate) must be along it, or at the anchor.

    A number input's cell is None where it is missing. `expected` holds class numbers, or 0 and 1,
    with None where the test does not say.
    """

    title: str
    inputs: Mapping[str, Sequence[str | Decimal | None]]
    subject: str
    expected: tuple[int | None, ...]
    span: Span


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Input, ...]
    classes: tuple[Class, ...]
    groups: tuple[Group, ...]
    """Each group comes after all that it reads."""
    predicates: tuple[str, ...]
    """The user's predicates, classes included, in source order."""
    values: Mapping[str, Quantity]
    tables: Mapping[str, Table]
    sets: Mapping[str, frozenset[str]]
    outputs: tuple[str, ...]
    """The predicates and values that nothing else uses: the output of a theory with no class."""
    weights: Mapping[Const, str]
    """The numbers that training may change, each with a name such as `helix-former(K)`."""
    anchor: int | None = None
    """The position, from 1, whose label is the record's."""
    properties: tuple[Property, ...] = ()
    tests: tuple[Test, ...] = ()
    unlabelled: tuple[str, ...] = ()
    """The observed labels that mean, as `?` does, that a position has none."""
    features: tuple[FeatureRule, ...] = ()
    both_strands: bool = False
    default: int | None = None
    """The class that stands where no other holds. Under a grammar, only `default` names one."""
    blurs: Mapping[str, int] = field(default_factory=dict)
    """For a class, by how many positions the observed ends of its runs may be wrong."""

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        """All definitions by name, in the order of the groups."""
        return {d.name: d for group in self.groups for d in group.definitions}

    @cached_property
    def time(self) -> Input | None:
        """The input that orders each record, if there is one."""
        return next((each for each in self.inputs if each.is_time), None)

    @cached_property
    def windows(self) -> list[Window]:
        return [d.body for d in self.definitions.values() if isinstance(d.body, Window)]

    @cached_property
    def exact(self) -> list[str]:
        """The definitions that a network is given as they are, since it has no units for them."""
        return [
            name
            for name, each in self.definitions.items()
            if each.role == "list" or isinstance(each.body, Window | Rounded)
        ]

    @cached_property
    def searches(self) -> dict[str, Longest]:
        """The definitions that search a list."""
        return {n: d.body for n, d in self.definitions.items() if isinstance(d.body, Longest)}

    @cached_property
    def strengths(self) -> dict[str, str]:
        """For each class that has a strength, the name of that among the `values`."""
        return {d.owner: d.name for d in self.definitions.values() if d.role == "strength"}

    @property
    def grammar(self) -> Decode | None:
        """The choice of a path, if the labels come from a grammar."""
        body = self.definitions[PATH].body if PATH in self.definitions else None
        return body if isinstance(body, Decode) else None

    @cached_property
    def constraints(self) -> dict[str, Definition]:
        """The definitions that say where parts may stand. Training leaves them alone."""
        earnings = self.grammar.earnings if self.grammar else ()
        return self.pruned(e.holds.name for e in earnings if isinstance(e.holds, Ref)).definitions

    @cached_property
    def label_tests(self) -> dict[str, str]:
        """The definition of `label = x` for each part and phrase, and any class that is tested."""
        return {d.owner: d.name for d in self.definitions.values() if d.role == "label test"}

    @cached_property
    def openings(self) -> dict[str, str]:
        """For each phrase whose uses can touch, the definition of where one starts."""
        return {d.owner: d.name for d in self.definitions.values() if d.role == "opening"}

    @cached_property
    def feature_columns(self) -> list[str]:
        """What a predictor must show for the features to be found."""
        return list(dict.fromkeys(name for rule in self.features for name in rule.columns))

    @cached_property
    def needs_ends(self) -> bool:
        """Whether it reads `position`, `length` or `best`, which mean nothing on a circle."""
        steps = (d for d in self.definitions.values() if d.role == "running")
        return any(d.owner in ("position", "length", "best") for d in steps)

    @property
    def has_labelled_features(self) -> bool:
        """Whether some features are stretches of labels.

        They are right or wrong as wholes, so training leaves the way to decode as it is written.
        """
        return any(rule.classes for rule in self.features)

    def pruned(self, wanted: Iterable[str]) -> Program:
        """This program with only the groups that the wanted definitions need."""
        needed, kept = set(wanted), []
        for group in reversed(self.groups):
            if any(d.name in needed for d in group.definitions):
                kept.append(group)
                needed.update(ref.name for d in group.definitions for ref in d.refs)
        return replace(self, groups=tuple(reversed(kept)))

    @cached_property
    def lookahead(self) -> int | None:
        """How many later positions a definition can depend on, or None if there is no bound."""
        if self.grammar or any(group.direction < 0 for group in self.groups):
            return None
        return max((reach.ahead for reach in reaches(self).values()), default=0)

    @cached_property
    def lookback(self) -> int:
        """How far back any one leaf or Scan reads: at least 1."""
        offsets = [leaf.offset for d in self.definitions.values() for leaf in d.leaves]
        offsets += (d.body.back for d in self.cyclic if isinstance(d.body, Scan))
        return -min([-1, *offsets])

    @cached_property
    def cyclic(self) -> list[Definition]:
        """The definitions that carry state along a record, in either direction."""
        return [d for group in self.groups if group.direction for d in group.definitions]

    @cached_property
    def remembered(self) -> tuple[str, ...]:
        """The definitions that are read at earlier positions: the state of a forward run."""
        read = {ref.name for d in self.definitions.values() for ref in d.refs if ref.offset < 0}
        read |= {node.name for node in walk(*self.windows) if isinstance(node, Ref)}
        return tuple(
            name for name, d in self.definitions.items() if name in read or isinstance(d.body, Scan)
        )
