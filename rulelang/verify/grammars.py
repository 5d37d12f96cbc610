"""What checking needs to know of a grammar: which step may follow which, whatever paths earn."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulelang.data.batch import Batch, offsets_of
from rulelang.engines import evaluate
from rulelang.engines.paths.earnings import as_inputs
from rulelang.program import PATH, Group, Program
from rulelang.program import nodes as n
from rulelang.program.automaton import END, Automaton
from rulelang.program.passes import given, rewritten
from rulelang.program.reach import dependents

Onward = dict[int, tuple[int, ...]]
"""The steps that may come next, or END, each with the varying `earn`s on one way there."""


class Witness(NamedTuple):
    """A path as its step at each position, and a position on it that is of interest."""

    steps: tuple[int, ...]
    position: int


class Steps:
    """An automaton without its junctions. One more step, the last, stands for having no path."""

    def __init__(self, automaton: Automaton) -> None:
        states, self.unfit = automaton.states, automaton.steps
        onward: dict[int, Onward] = {}
        for number in (*range(automaton.steps, len(states)), *range(automaton.steps)):
            earn, found = states[number].earn, onward.setdefault(number, {})
            for target, _ in states[number].edges:
                for step, earns in (
                    onward[target] if target >= self.unfit else {target: ()}
                ).items():
                    found.setdefault(step, earns if earn is None else (earn, *earns))
        self.first: Onward = {**onward[automaton.start], self.unfit: ()}
        self.first.pop(END, None)
        self.after: list[Onward] = [onward[step] for step in range(self.unfit)]
        self.after.append({self.unfit: (), END: ()})
        self.places = [*(s.place for s in states if s.place is not None), len(automaton.places)]


def paths_of(program: Program) -> dict[str, n.Decode]:
    """The choices of a path, by name. A program that compares two theories may have two."""
    return {k: d.body for k, d in program.definitions.items() if isinstance(d.body, n.Decode)}


def by_place(program: Program, path: str) -> dict[str, list[int]]:
    """The definitions that follow from a path's place alone, with their value at each place."""
    names = [path]
    for direction, (first, *_) in program.groups:
        reads = (isinstance(x, n.Ref) and x.name in names and not x.offset for x in first.leaves)
        if not direction and first.leaves and all(reads):
            names.append(first.name)
    places = np.arange(program.definitions[path].body.extent.high + 1)
    program = given(program, [path]).pruned(names)
    batch = Batch(offsets_of([len(places)]), as_inputs(program, {path: places}))
    found = evaluate(program, batch, names, "reference")
    return {name: list(map(int, values.tolist())) for name, values in found.items()}


def without_earnings(program: Program) -> Program:
    """The program with the same paths, none of which earns anything."""

    def stripped(node: n.Node) -> n.Node:
        if not isinstance(node, n.Decode):
            return node
        return node.with_children([x for e in node.earnings for x in (e.holds, n.ZERO, n.ONE)])

    return rewritten(program, stripped) if paths_of(program) else program


def fits(grammar: n.Decode) -> n.Node:
    """That some path fits the record."""
    return n.Compare((n.Ref(PATH, grammar.extent), n.Const(grammar.extent.high)), "<")


def where_paths_fit(program: Program) -> Program:
    """The program in which a property that reads the label says nothing where no path fits."""
    if not program.grammar:
        return program
    fitting, reads_path = fits(program.grammar), dependents(program, PATH)
    bodies: dict[str, n.Node] = {}
    for _, holds, premise, _ in (each for each in program.properties if each.holds in reads_path):
        bodies[holds] = n.Gate((n.Not((fitting,)), program.definitions[holds].body), "any")
        if premise:
            bodies[premise] = n.Gate((fitting, program.definitions[premise].body), "all")
    kept = [group for group in program.groups if group.definitions[0].name not in bodies]
    last = [replace(d, body=bodies[k]) for k, d in program.definitions.items() if k in bodies]
    return replace(program, groups=(*kept, *(Group(0, (each,)) for each in last)))
