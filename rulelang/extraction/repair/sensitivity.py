"""What each predicate and comparison of a theory is worth, at each position.

A repair makes some truth values come out the other way. To try every repair on the engine would
take a compilation each, so the engine is asked one general question instead: if this truth value
were the other way *here*, how much would the labels gain? Then

    the gain of adding `not P@0` to a rule  ≈  the sum of those gains where the rule alone fires
                                               and P is there

and thousands of repairs can be priced with a few sums. The theory is compiled once with a switch
in each such *site*, worked by one more input. Switches are thrown far apart, many in each run, and
each changed label is credited to the nearest. The prices are estimates, since changes interact:
a repair is taken only after the engine has run it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Symbols
from rulelang.engines import Engines, evaluate
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.contract import as_decimals
from rulelang.engines.predictor import Request
from rulelang.extraction.targets import Floats, Targets
from rulelang.program import LABEL, Group, Input, Program
from rulelang.program.nodes import Gate, Match, Node, Not
from rulelang.program.reach import Reach, reach_of, reaches
from rulelang.program.walk import walk
from rulelang.verify.claims import evaluate_nodes

_SWITCH = "the switches"
_SITES = 120
"""The most sites in one compilation, so that a switch is a byte."""
_NEARLY_RIGHT, _ECHO = 0.75, 0.05
_WIDEST = 32
"""The most positions between two switches of a run."""


def values_of(
    program: Program, targets: Targets, nodes: Sequence[Node]
) -> dict[Node, NDArray[Any]]:
    """Each node's value at every position: truth values, or floats."""
    distinct = dict.fromkeys(nodes)
    return {
        node: found if node.extent.truth else np.asarray(as_decimals(found, node.extent.scale))
        for node, found in zip(
            distinct, evaluate_nodes(program, targets.batch, distinct), strict=True
        )
    }


def named_values(theory: BaseTheory, targets: Targets) -> dict[str, Any]:
    """The label, the predicates and the values at every position, whatever the anchor."""
    program = replace(theory.program, anchor=None)
    values = (name for name in program.values if program.definitions[name].role == "value")
    shown = [*program.predicates, *values]
    request = Request(program, shown)
    found = request.prediction(targets.batch, evaluate(program, targets.batch, request.wanted))
    return {LABEL: found.codes, **{name: found[name] for name in shown}}


def flip_gains(
    program: Program, targets: Targets, sites: Sequence[Node], values: dict[Node, NDArray[Any]]
) -> dict[Node, Floats]:
    """For each site, the gain at each position from its being the other way there."""
    gains = {}
    for first in range(0, len(sites), _SITES):
        some = sites[first : first + _SITES]
        board = _Switchboard(program, targets, some)
        gains.update({site: board.gains(k, values[site]) for k, site in enumerate(some)})
    return gains


def widest_offsets(program: Program) -> Reach:
    """The farthest offsets that are written in the theory."""
    return reach_of(leaf for each in program.definitions.values() for leaf in each.leaves)


class _Switchboard:
    """The program compiled with a switch in each site."""

    def __init__(self, program: Program, targets: Targets, sites: Sequence[Node]) -> None:
        self._targets = targets
        self._vocabulary = tuple(map(str, range(2 * len(sites) + 1)))
        program = program.pruned([LABEL])
        self._engines = Engines(_switched(program, sites, self._vocabulary))
        self._switches = np.zeros(targets.batch.positions, np.uint8)
        columns = {**targets.batch.columns, _SWITCH: Symbols(self._switches, self._vocabulary)}
        self._batch = replace(targets.batch, columns=columns)
        self._labels = self._run()
        self._earned = targets.earned(self._labels)

        # An error that state carries on can be cut short at any of its positions. Where errors are
        # few, it is the flip that mends the most of one that points to its cause.
        few = self._earned.sum() > _NEARLY_RIGHT * targets.best
        self._runs_on = few and any(group.direction for group in program.groups)

        self._back, on = _effects(program)
        self._stride = self._back + on + 1
        phases = np.arange(self._stride)
        if targets.anchor:
            phases = np.unique((targets.anchor - 1 + np.arange(-on, self._back + 1)) % self._stride)
        remainders = targets.places % self._stride
        self._phases = [(int(phase), np.flatnonzero(remainders == phase)) for phase in phases]

    def _run(self) -> NDArray[Any]:
        labels: NDArray[Any] = self._engines.run(self._batch, [LABEL], None, "native", 1)[LABEL]
        return labels[self._targets.at] if self._targets.anchor else labels

    def gains(self, site: int, holds: NDArray[Any]) -> Floats:
        """At each position, what the labels gain if the site is the opposite of `holds` there."""
        targets, stride, gains = self._targets, self._stride, np.zeros(len(holds))
        found = []
        for phase, thrown in self._phases:
            self._switches[thrown] = 2 * site + 1 + holds[thrown]
            labels = self._run()
            self._switches[thrown] = 0
            rows = np.flatnonzero(labels != self._labels)
            at = targets.at[rows]
            place = targets.places[at]
            cause = (place + self._back - phase) // stride * stride + phase
            cause += stride * ((cause < 0).astype(int) - (cause >= targets.lengths[at]))
            change = targets.worth[rows, labels[rows]] - self._earned[rows]
            found.append((rows, at + cause - place, change))
        rows, causes, changes = map(np.concatenate, zip(*found, strict=True))
        np.add.at(gains, causes, changes)
        if self._runs_on:
            most = np.zeros(len(self._labels))
            np.maximum.at(most, rows, gains[causes])
            echoes = (changes > 0) & (gains[causes] < most[rows] - 1e-6)
            np.subtract.at(gains, causes[echoes], (1 - _ECHO) * changes[echoes])
        return gains


def _effects(program: Program) -> tuple[int, int]:
    """How far before and after it a changed truth value can change a label, within bounds."""
    # What the label reads ahead of it, it meets at earlier positions.
    on, back = reaches(program, inputs=False, carried=_WIDEST)[LABEL]
    if back + on >= _WIDEST and not program.anchor:
        back = back * (_WIDEST - 1) // (back + on)
        on = _WIDEST - 1 - back
    return back, on


def _switched(program: Program, sites: Sequence[Node], vocabulary: tuple[str, ...]) -> Program:
    """Switch 2k + 1 makes site k true, and 2k + 2 makes it false."""
    numbers = {site: k for k, site in enumerate(sites)}
    done: dict[Node, Node] = {}
    for node in walk(*(definition.body for definition in program.definitions.values())):
        children = tuple(done[child] for child in node.children)
        done[node] = node if children == node.children else node.with_children(children)
        if (k := numbers.get(node)) is not None:
            on, off = (Match(_SWITCH, frozenset([str(2 * k + way)])) for way in (1, 2))
            done[node] = Gate((Gate((done[node], on), "any"), Not((off,))), "all")
    groups = tuple(
        Group(direction, tuple(replace(d, body=done[d.body]) for d in definitions))
        for direction, definitions in program.groups
    )
    switches = Input(_SWITCH, "listed", vocabulary)
    return replace(program, groups=groups, inputs=(*program.inputs, switches))
