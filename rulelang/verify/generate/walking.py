"""Random paths through a grammar, and the cells on which a path is likely to be chosen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from rulelang.program import Program
from rulelang.program import nodes as n
from rulelang.program.automaton import END
from rulelang.program.walk import walk
from rulelang.verify.claims import evaluate_nodes
from rulelang.verify.grammars import Steps, Witness
from rulelang.verify.records import Cell, batch_of

_SPARE = (0, 0, 3, 10, 30, 30, 80)
"""How much longer than it must be a path may be, on each side of the step that it is to visit."""
_TRIES = 20
_SAMPLE = 60
"""The random positions, for each cell that an input may hold, from which its worth is judged."""
_FARTHEST = 30
"""Cells that a strength reads from farther off than this are left to chance."""


class _Side:
    """The ways to one end of the record. `onward` has each step's neighbours on that side."""

    def __init__(self, onward: Sequence[Sequence[int]], last: Sequence[int]) -> None:
        self._onward = onward
        self._edges = np.array([(a, b) for a, each in enumerate(onward) for b in each], np.intp)
        self._able = np.isin(np.arange(len(onward)), last)[None]
        """For each number of further positions, the steps that can have just so many."""

    def lengths(self, step: int, most: int) -> list[int]:
        """How many positions can lie between a step and the end."""
        rows, (sources, targets) = [self._able[-1]], self._edges.reshape(-1, 2).T
        for _ in range(len(self._able), most + 1):
            rows.append(np.bincount(sources[rows[-1][targets]], minlength=len(self._onward)) > 0)
        if len(rows) > 1:
            self._able = np.vstack([self._able, *rows[1:]])
        return list(np.flatnonzero(self._able[: most + 1, step]).tolist())

    def walk(self, random: Random, step: int, length: int, places: Sequence[int]) -> list[int]:
        stay, found = random.choice([1, 4, 15]), []
        for left in reversed(range(length)):
            options = [each for each in self._onward[step] if self._able[left, each]]
            weights = [stay if places[each] == places[step] else 1 for each in options]
            found.append(step := random.choices(options, weights)[0])
        return found


class Walker:
    """Draws paths that visit every place of a grammar about as often, however rare it is."""

    def __init__(self, steps: Steps) -> None:
        self._places, real = steps.places, range(steps.unfit)
        after = [[each for each in steps.after[step] if each != END] for step in real]
        before: list[list[int]] = [[] for _ in real]
        self._at_place: dict[int, list[int]] = {}
        for step in real:
            self._at_place.setdefault(steps.places[step], []).append(step)
            for each in after[step]:
                before[each].append(step)
        self._back = _Side(before, list(steps.first))
        self._ahead = _Side(after, [step for step in real if END in steps.after[step]])

    def route(self, random: Random, least: int, most: int | None) -> Witness | None:
        """A path with a length between these, if one is found, and where it makes its visit."""
        horizon = least + len(self._places) + max(_SPARE) if most is None else most - 1
        for _ in range(_TRIES):
            step = random.choice(random.choice(list(self._at_place.values())))
            if not (backs := self._back.lengths(step, horizon)):
                continue
            back, aheads = _near_least(random, backs), self._ahead.lengths(step, horizon)
            if aheads := [k for k in aheads if least <= back + 1 + k <= (most or back + 1 + k)]:
                before = self._back.walk(random, step, back, self._places)
                after = self._ahead.walk(random, step, _near_least(random, aheads), self._places)
                return Witness((*before[::-1], step, *after), back)
        return None


def _near_least(random: Random, lengths: Sequence[int]) -> int:
    most = lengths[0] + random.choice(_SPARE)
    return random.choice([length for length in lengths if length <= most])


class Leanings:
    """How much each cell adds to what each part or `earn` gives, on average over random records.

    `cells` has, for each input, those to choose from.
    """

    def __init__(
        self, program: Program, decode: n.Decode, cells: Mapping[str, Sequence[Cell]]
    ) -> None:
        automaton, self.cells = decode.automaton, cells
        self._parts, self._steps = len(automaton.parts), Steps(automaton)
        self._part_at = [place.part for place in automaton.places]
        earnings = decode.earnings[: self._parts + automaton.varying]
        size, random = _SAMPLE * max(*map(len, cells.values()), 20), np.random.default_rng(0)
        picks = {name: random.permutation(size) % len(each) for name, each in cells.items()}
        columns = ([cells[s.name][pick] for pick in picks[s.name]] for s in program.inputs)
        batch = batch_of([tuple(zip(*columns, strict=True))], program.inputs)
        sides = [side for each in earnings for side in each[1:]]
        found = evaluate_nodes(program, batch, sides)
        values = [x.astype(float) / 10.0**s.extent.scale for x, s in zip(found, sides, strict=True)]
        gains = np.array(values[::2]) / np.array(values[1::2])
        gains -= gains.mean(axis=1, keepdims=True)
        self._worth: dict[tuple[str, int], NDArray[np.float64]] = {}
        """By input and offset: a row for each part and `earn`, and a column for each cell."""
        for column, earning in enumerate(earnings):
            for name, offset in _cells_read(program, earning.numerator):
                read = np.roll(picks[name], -offset)
                worth = np.zeros((len(earnings), len(cells[name])))
                worth = self._worth.setdefault((name, offset), worth)
                worth[column] = np.bincount(read, gains[column]) / np.bincount(read)
        for worth in self._worth.values():
            # A path is chosen for what it earns over its rivals.
            worth[: self._parts] -= worth[: self._parts].mean(axis=0)

    def ranked(self, random: Random, route: Sequence[int], name: str) -> NDArray[np.intp]:
        """For each position of a path, an input's cells by number, mostly the better first."""
        steps, length = self._steps, len(route)
        earned = [(at, self._part_at[steps.places[step]]) for at, step in enumerate(route)]
        ways = [steps.first, *(steps.after[step] for step in route)]
        for at, (way, step) in enumerate(zip(ways, (*route, END), strict=True)):
            earned += [(at, self._parts + earn) for earn in way[step]]
        places, columns = np.array(earned).T
        gains = np.zeros((length, len(self.cells[name])))
        for (source, offset), worth in self._worth.items():
            if source == name:
                inside = (places + offset >= 0) & (places + offset < length)
                np.add.at(gains, places[inside] + offset, worth[columns[inside]])
        gains *= random.choice([1, 2, 4, 20]) / (gains.std(axis=1, keepdims=True) + 1e-12)
        noise = np.random.default_rng(random.getrandbits(64)).gumbel(size=gains.shape)
        return np.argsort(-gains - noise, axis=1)


def _cells_read(program: Program, node: n.Node) -> list[tuple[str, int]]:
    """The inputs and offsets that a node reads nearby, itself or through other definitions."""
    found: dict[tuple[str, int], None] = {}
    pending = [(leaf, leaf.offset) for leaf in walk(node) if isinstance(leaf, n.Leaf)]
    seen: set[tuple[str, int]] = set()
    for leaf, at in pending:
        if isinstance(leaf, n.Match | n.Lookup | n.Column | n.Known) and abs(at) <= _FARTHEST:
            found[leaf.input, at] = None
        elif isinstance(leaf, n.Ref) and abs(at) <= _FARTHEST and (leaf.name, at) not in seen:
            seen.add((leaf.name, at))
            pending += [(x, at + x.offset) for x in program.definitions[leaf.name].leaves]
    return list(found)
