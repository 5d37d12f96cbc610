"""Drawing records in which a chosen condition is likely to hold.

Random residues would never spell a motif of twelve. So a record starts as open cells, and the
condition is traced down to them: `all` needs every operand, `any` picks one, a symbol test narrows
its cell, and a comparison shares its threshold out among its terms. What is still open is then
filled at random. Nothing here is exact, and nothing need be: an engine judges every record.

With a grammar, a path is drawn first. Its parts' rules are planted along it, and what is still open
is filled with cells that make it earn.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from math import inf
from random import Random
from time import monotonic
from typing import NamedTuple

from rulelang.engines import evaluate
from rulelang.errors import DataError, RulelangError
from rulelang.program import LABEL, Input, Program, limits
from rulelang.program import nodes as n
from rulelang.program.passes import rules_of
from rulelang.program.reach import reach_of, reaches
from rulelang.program.walk import walk
from rulelang.syntax.durations import seconds_in
from rulelang.verify.generate.schedules import drawn_times
from rulelang.verify.generate.sketch import Sketch, SketchPlan
from rulelang.verify.generate.walking import Leanings, Walker
from rulelang.verify.grammars import Steps, Witness, by_place, paths_of
from rulelang.verify.letters import letters_of
from rulelang.verify.records import LARGEST, Cell, Record, batch_of, number_of

_LONGEST_SCAN = 5_000
_WINDOW_ROWS = (12, 30)
_STEADY = 0.2
"""The share of columns that keep one level and then shift, which stands out in any window."""
_TRIES = 3
_CHEAP = 40
"""The steps after which a failed sketch is kept, as a near miss, and not begun again."""
_PATHLESS = 0.15
"""The share of a grammar's records that are drawn with no path in mind."""
_LONG_RECORD = 2_000
_PLACES_TRIED = 12
_NUMBERS_TRIED = 40


class Aim(NamedTuple):
    """A truth to bring about. With `anywhere`, it need not be at the anchor."""

    node: n.Node
    truth: bool = True
    anywhere: bool = False


class Planter:
    """Draws records for one program, with the cells that a condition needs planted in them."""

    def __init__(self, program: Program) -> None:
        if (program.anchor or 0) > limits.OFFSET:
            raise RulelangError(f"records are drawn for an anchor of at most {limits.OFFSET:,}")
        self.program, self.letters = program, letters_of(program)
        self.rules = [Aim(rule.gates[-1], anywhere=True) for rule in rules_of(program)]
        self._reaches, self._lengths = reaches(program), dict[str, set[int]]()
        for direction, definitions in program.groups:
            lengths = _run_lengths([each.body for each in definitions], self._lengths)
            if direction:
                # A cycle needs room for what starts it, and for what started the cycles it reads.
                lengths |= {1, min(2 * sum(self._reaches[definitions[0].name]), _LONGEST_SCAN)}
            self._lengths.update((each.name, lengths) for each in definitions)
        self._needs = cache(self._need)
        nodes = list(walk(*(definition.body for definition in program.definitions.values())))
        written = {node.value for node in nodes if isinstance(node, n.Const)}
        numbers = {s.name: _numbers(written, s.places) for s in program.inputs if not s.alphabet}
        paths = paths_of(program)
        self._grammar = next(iter(paths.values()), None)
        placed = by_place(program, next(iter(paths))) if paths else {}
        self._plan = SketchPlan(program, self.letters, numbers, 200 + 3 * len(nodes), placed)
        if LABEL in program.definitions:
            label = n.Ref(LABEL, program.definitions[LABEL].body.extent)
            classes = range(len(program.classes))
            self.rules += [Aim(n.Compare((label, n.Const(number)), "=")) for number in classes]

    def against(
        self, holds: str, count: int, seed: int = 0, length: int = 0, deadline: float = inf
    ) -> list[Record]:
        """Records drawn to break a claim, all of one length if that is given. One at the least."""
        random, aim, records = Random(seed), Aim(n.Ref(holds), False), list[Record]()
        while len(records) < count and not (records and monotonic() > deadline):
            records.append(self.record(random, aim, length, length or None))
        return records

    def record(
        self, random: Random, aim: Aim | None = None, least: int = 0, most: int | None = None
    ) -> Record:
        """A record that is not empty. Without an aim, it aims at any of the rules."""
        aim = aim or random.choice(self.rules or [Aim(n.TRUE)])
        has_path = self._grammar and random.random() > _PATHLESS
        if has_path and (route := self._walker.route(random, least, most)):
            return self.along(random, route, aim)
        anchor, (back, ahead, scans) = self.program.anchor, self._needs(aim.node)
        for _ in range(_TRIES):
            stretch = random.choice([random.choice(scans), scans[-1]]) if scans else 0
            before, after = (_room(random, reach, stretch) for reach in (back, ahead))
            at = before
            if anchor and not (aim.anywhere and random.random() < 0.5):
                at = anchor - 1
            length = max(at + after + 1, least, anchor or 1)
            if most is not None and length > most:
                length = max(most, anchor or 1)
                at = at if anchor and at < length else random.randrange(length)
            sketch = Sketch(self._plan, random, length, [*scans, *[stretch] * 2 * len(scans)])
            if sketch.force(aim.node, aim.truth, at) or sketch.spent > _CHEAP:
                break
        sketch.follow_up()
        sketch.allow(_CHEAP)
        for _ in range(random.choice([0, 0, 1, 2]) if self.rules else 0):
            sketch.attempt(random.choice(self.rules).node, True, random.randrange(length))
        return self._rows(self._filled(sketch, source) for source in self.program.inputs)

    def along(self, random: Random, route: Witness, aim: Aim) -> Record:
        """A record on which a path is likely to be chosen, and the aim met somewhere on it."""
        assert self._grammar
        length, places = len(route.steps), self._grammar.automaton.places
        sketch = Sketch(self._plan, random, length, self._needs(aim.node)[2])
        sketch.places = [self._steps.places[step] for step in route.steps]
        is_path, earnings = self._steps.unfit not in route.steps, self._grammar.earnings
        for at, place in enumerate(sketch.places if is_path else ()):
            sketch.allow(self._plan.steps)
            holds = earnings[places[place].part].holds
            any(sketch.attempt(holds, True, at) for _ in range(_TRIES))
        for at in (route.position, *random.sample(range(length), min(length, _PLACES_TRIED))):
            sketch.allow(self._plan.steps)
            if sketch.attempt(aim.node, aim.truth, at):
                break
        sketch.follow_up()
        inputs = self.program.inputs
        columns = (
            self._earning(sketch, route, s) if is_path else self._filled(sketch, s) for s in inputs
        )
        return self._rows(columns)

    def _rows(self, columns: Iterable[list[Cell]]) -> Record:
        if self._grammar and self._largest:
            most = self._largest
            columns = (
                [max(-most, min(x, most)) if isinstance(x, Decimal) else x for x in column]
                for column in columns
            )
        return tuple(zip(*columns, strict=True))

    @cached_property
    def _largest(self) -> Decimal | None:
        """A bound on drawn numbers, within which what a path earns can still be added up."""
        inputs, random = self.program.inputs, Random(0)
        pools = [(self._plan.numbers[s.name], s.places) for s in inputs if s.kind == "number"]
        if not pools:
            return None
        most = Decimal(10 * max(max(pool[-1], -pool[0]) // 10**places for pool, places in pools))
        most = min(most, *(Decimal(LARGEST // 10**places) for _, places in pools))
        while most > 1:
            options: list[Sequence[Cell]] = [
                self.letters[s.name].usual if s.name in self.letters else [most, -most, Decimal(1)]
                for s in inputs
            ]
            record = tuple(tuple(map(random.choice, options)) for _ in range(_LONG_RECORD))
            with suppress(DataError):
                evaluate(self.program, batch_of([record], inputs), list(paths_of(self.program)))
                break
            most //= 4
        return most

    @cached_property
    def _steps(self) -> Steps:
        assert self._grammar
        return Steps(self._grammar.automaton)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self._steps)

    @cached_property
    def _leanings(self) -> Leanings:
        assert self._grammar
        cells: dict[str, Sequence[Cell]] = {k: each.usual for k, each in self.letters.items()}
        for source in (each for each in self.program.inputs if each.kind == "number"):
            most = (self._largest or 0) * 10**source.places
            pool = [units for units in self._plan.numbers[source.name] if abs(units) <= most]
            spaced = pool[:: len(pool) // _NUMBERS_TRIED + 1]
            cells[source.name] = [number_of(units, source.places) for units in spaced]
        return Leanings(self.program, self._grammar, cells)

    def _earning(self, sketch: Sketch, route: Witness, source: Input) -> list[Cell]:
        """An input's cells, with the ones that are still open chosen to make a path earn."""
        options, cells = self._leanings.cells[source.name], self._filled(sketch, source)
        if source.is_time:
            return cells
        for at, order in enumerate(self._leanings.ranked(sketch.random, route.steps, source.name)):
            allowed = (options[k] for k in order if sketch.allows(source, at, options[k]))
            cells[at] = next(allowed, cells[at])
        return cells

    def _need(self, node: n.Node) -> tuple[int, int, list[int]]:
        """How far the node reads back and ahead, and the lengths worth leaving for its state."""
        back, ahead = reach_of((x for x in walk(node) if isinstance(x, n.Leaf)), self._reaches)
        return back, ahead, sorted(_run_lengths([node], self._lengths))

    def _filled(self, sketch: Sketch, source: Input) -> list[Cell]:
        random, name, places = sketch.random, source.name, range(sketch.length)
        if source.is_time:
            return drawn_times(self.program, random, sketch.length)
        if source.kind == "number":
            gaps = random.choice([0, 0, 0.05, 0.4])
            units = [sketch.pick_number(name, at, gaps) for at in places]
            if self.program.windows and random.random() < _STEADY:
                shift = sketch.length - random.randint(1, 5)
                units = [units[0 if at < shift else -1] for at in places]
            return [None if each is None else number_of(each, source.places) for each in units]
        letters = self.letters[name]
        pool = random.choice([letters.usual] * 4 + [letters.distinct, letters.symbols])
        if random.random() < 0.4:
            pool = random.choices(pool, k=random.randint(1, 3))
        cells: list[Cell] = list(random.choices(pool, k=sketch.length))
        for at in places:
            if (allowed := sketch.cells.get((name, at))) and cells[at] not in allowed:
                options = [symbol for symbol in letters.usual if symbol in allowed]
                cells[at] = random.choice(options or sorted(allowed))
        return cells


def _room(random: Random, reach: int, stretch: int) -> int:
    """How many positions to leave on one side of the aim: mostly enough, sometimes too few."""
    kind = random.random()
    if kind < 0.2:
        return random.randint(0, reach)
    spare = random.choice([0, 0, 1, 2, 3, 5, 8]) if kind < 0.96 else random.randint(10, 100)
    return reach + spare + (stretch if random.random() < 0.8 else 0)


def _run_lengths(roots: Sequence[n.Node], known: Mapping[str, set[int]]) -> set[int]:
    """The lengths worth leaving for the state that these nodes read. Without state, none.

    They are the numbers written near it, since a scan is mostly compared with one of those.
    """
    nodes = list(walk(*roots))
    read = set[int]().union(*(known.get(r.name, ()) for r in nodes if isinstance(r, n.Ref)))
    if not read and not any(isinstance(node, n.Scan | n.Window) for node in nodes):
        return set()
    if any(isinstance(node, n.Window) for node in nodes):
        return {1, *_WINDOW_ROWS, *read}
    rows = (node for node in nodes if isinstance(node, n.Const))
    written = (abs(node.value) for node in rows if not (node.span and seconds_in(node.span.text)))
    return {1, *read, *(int(each) for each in written if each <= _LONGEST_SCAN)}


def _numbers(written: set[Fraction], places: int) -> list[int]:
    """The units worth giving a number input: each number of the theory, and its neighbours."""
    centres = {int(value * 10**places) for value in (*written, 0, 1, -1, 10, 1000)}
    steps = (0, 1, -1, 10**places, -(10**places))
    return sorted({c + step for c in centres for step in steps if abs(c + step) <= LARGEST})
