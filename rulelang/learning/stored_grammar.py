"""A model's automaton as JSON, and the checks that make one from a file safe to run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from rulelang.learning.network.stored_circuit import are_below, require
from rulelang.program import limits
from rulelang.program.automaton import END, Automaton, Edge, Place, State
from rulelang.program.nodes import Decode


def to_stored(automaton: Automaton, is_likeliest: bool) -> dict[str, Any]:
    return asdict(automaton) | {"is_likeliest": is_likeliest}


def from_stored(plain: Mapping[str, Any], classes: int, earnings: int) -> Decode:
    """It has no operands, since the circuit works out its `earnings`."""
    states = tuple(
        State(place, earn, tuple(Edge(target, tuple(earns)) for target, earns in edges))
        for place, earn, edges in plain["states"]
    )
    places = tuple(
        Place(c, part, *(tuple(map(str, each)) for each in names))
        for c, part, *names in plain["places"]
    )
    counts = plain["labels"], plain["varying"], plain["fixed"]
    require(are_below(counts, max(classes, earnings) + 1), "its grammar's size")
    automaton = Automaton(states, places, tuple(map(str, plain["parts"])), *counts)
    steps, sizes = automaton.steps, (automaton.labels, automaton.columns + automaton.fixed)
    require(
        0 < steps < len(states) <= limits.STATES and sizes == (classes, earnings),
        "its grammar's size",
    )
    require(are_below((place.label for place in places), classes), "a place's class")
    require(are_below((place.part for place in places), len(automaton.parts)), "a place's part")
    require(all(automaton.part_labels[part] == c for c, part, *_ in places), "a part's class")
    require(are_below((state.place for state in states[:steps]), len(places)), "a step's place")
    edges = sum(1 + len(edge.earns) for state in states for edge in state.edges)
    require(edges <= 200 * limits.STATES, "its grammar's size")
    for number, (place, earn, own) in enumerate(states):
        require(
            earn is None or (place is None and are_below([earn], automaton.varying)), "an `earn`"
        )
        targets = (target for target, _ in own if target != END)
        require(
            bool(own) and are_below(targets, automaton.start if number < steps else number),
            "an edge",
        )
        require(all(are_below(earns, automaton.fixed) for _, earns in own), "an `earn`")
    return Decode((), automaton, bool(plain["is_likeliest"]), ())
