"""What each rule does on some data: how often it fires, fires alone, and is right."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.data import Batch, observed
from rulelang.engines import Engines
from rulelang.engines.predictor import anchors
from rulelang.engines.stream import Stream
from rulelang.errors import counted
from rulelang.explain.steps import as_plain
from rulelang.explain.wording import line
from rulelang.program import Program
from rulelang.program.nodes import Gate, Node, Ref
from rulelang.program.passes import CompiledRule, extended, rules_of
from rulelang.program.walk import components
from rulelang.results.scoring.tables import TextTable, as_text, percent


class RuleCoverage(NamedTuple):
    """`alone` counts the rows where no other rule for the head fires.

    A rule speaks `for_class` its head, or the one class that its head can only help. Of the
    `labelled` rows where it fires, `right` are observed as that class. `anywhere` also counts the
    positions that are no row: those away from an anchor.
    """

    rule: CompiledRule
    fires: int
    alone: int
    for_class: str | None
    labelled: int
    right: int
    anywhere: int

    @property
    def precision(self) -> float | None:
        return self.right / self.labelled if self.for_class and self.labelled else None


@dataclass(frozen=True)
class Coverage:
    """A row is a position, or a record where the theory has an anchor."""

    rules: list[RuleCoverage]
    rows: int
    unit: str

    @property
    def never(self) -> list[CompiledRule]:
        return [each.rule for each in self.rules if not each.anywhere]

    def table(self) -> TextTable:
        heading = ["rule", "fires", "coverage", "alone", "precision", "for", ""]
        rows = [
            [
                line(each.rule.span),
                f"{each.fires:,}" if each.anywhere else "never",
                percent(each.fires / self.rows) if each.fires else "",
                f"{each.alone:,}" if each.fires else "",
                percent(each.precision),
                "" if each.precision is None else str(each.for_class),
                each.rule.text,
            ]
            for each in self.rules
        ]
        kept = [n for n in range(len(heading)) if n < 4 or any(row[n] for row in rows)]
        align = "".join("<>>>><<"[n] for n in kept)
        return TextTable(
            align, [heading[n] for n in kept], [[row[n] for n in kept] for row in rows]
        )

    def summary(self) -> str:
        size, places = counted(self.rows, self.unit), [line(each.span) for each in self.never]
        if not self.rules:
            return f"there is no rule to fire in these {size}"
        if not places:
            return f"every rule fires in these {size}"
        verb = "fires" if len(places) == 1 else "fire"
        return f"{counted(len(places), 'rule')} never {verb} in these {size}: {', '.join(places)}"

    def to_dict(self) -> dict[str, Any]:
        rules = [
            {
                "source": as_plain(each.rule.span),
                "head": each.rule.head,
                "fires": each.fires,
                "alone": each.alone,
                "class": each.for_class,
                "precision": each.precision,
                "never": not each.anywhere,
            }
            for each in self.rules
        ]
        return {f"{self.unit}s": self.rows, "rules": rules}

    def __repr__(self) -> str:
        return f"{as_text([self.table()])}\n\n" * bool(self.rules) + self.summary()


def coverage(
    program: Program,
    blocks: Iterable[Batch],
    engine: str = "auto",
    seen: Callable[[CompiledRule, NDArray[np.bool_]], None] = lambda *_: None,
) -> Coverage:
    """The coverage of a stream of bound blocks. `seen` gets the rows where each rule fires."""
    rules, served = rules_of(program), _classes_served(program)
    probes = {f"rule {n}": rule.gates[-1] for n, rule in enumerate(rules)}
    watched, wanted = extended(program, probes), list(probes)
    stream = Stream(watched, partial(Engines(watched).run, engine=engine), wanted)
    counts, total = np.zeros((len(rules), 5), np.int64), 0
    for batch, results in filter(None, map(stream.feed, blocks)):
        rows: Any = anchors(batch, program.anchor) if program.anchor else slice(None)
        total += len(batch) if program.anchor else batch.positions
        truth = observed(batch, program)
        for head, numbers in groupby(range(len(rules)), lambda n: rules[n].head):
            fired = {n: results[wanted[n]][rows] for n in numbers}
            masks = [~_several(list(fired.values()))]
            if truth is not None and (number := served.get(head)) is not None:
                masks += [truth >= 0, truth == number]
            for n, fires in fired.items():
                seen(rules[n], fires)
                counts[n, : len(masks) + 1] += [
                    np.count_nonzero(each) for each in (fires, *(fires & m for m in masks))
                ]
                counts[n, 4] += np.count_nonzero(results[wanted[n]])
    names = {head: program.classes[number].name for head, number in served.items()}
    found = [
        RuleCoverage(rule, fires, alone, names.get(rule.head), *rest)
        for rule, (fires, alone, *rest) in zip(rules, counts.tolist(), strict=True)
    ]
    found.sort(key=lambda each: (each.rule.span.source.name, each.rule.span.start))
    return Coverage(found, total, "record" if program.anchor else "position")


def _several(truths: list[NDArray[np.bool_]]) -> NDArray[np.bool_]:
    once, twice = np.zeros_like(truths[0]), np.zeros_like(truths[0])
    for each in truths:
        twice |= once & each
        once |= each
    return twice


def _classes_served(program: Program) -> dict[str, int]:
    """Each class and part, and each predicate that plain conditions lead to one class from.

    `init-helix` serves helix. `break-helix` serves coil: that it also hinders helix does not count.
    """
    classes = {each.name: number for number, each in enumerate(program.classes)}
    if grammar := program.grammar:
        classes |= zip(grammar.automaton.parts, grammar.automaton.part_labels, strict=True)
    users: dict[str, set[str]] = {name: set() for name in program.predicates}
    for name in program.predicates:
        for used in _supports(program.definitions[name].body):
            if (read := program.definitions[used]).role == "predicate":
                users[read.owner].add(name)
    serves: dict[str, set[int]] = {name: {number} for name, number in classes.items()}
    for cycle in components({name: each for name, each in users.items() if name not in classes}):
        reached = {n for name in cycle for user in users[name] for n in serves.get(user, ())}
        serves |= dict.fromkeys(cycle, reached)
    return {name: min(each) for name, each in serves.items() if len(each) == 1}


def _supports(body: Node) -> set[str]:
    """The names that a body reads at its own position, through `,` and `or` alone."""
    found, seen, stack = set(), set(), [body]
    while stack:
        if isinstance(node := stack.pop(), Ref) and not node.offset:
            found.add(node.name)
        elif isinstance(node, Gate) and node not in seen:
            seen.add(node)
            stack += node.operands
    return found
