"""Repairs to a theory's numbers: each alone by an exact search, or all at once by training.

A comparison's margin is a straight line in any one number, so each position has a point at which
moving that number flips the comparison there. Sorted, with the gain of each flip, those points are
the number's whole *profile*: the best value can be read off, and so can how round it may be.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, assert_never, cast

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Symbols
from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction.editing import Proposal, after
from rulelang.extraction.targets import Floats, Targets
from rulelang.program import LABEL, Program
from rulelang.program import nodes as n
from rulelang.program.walk import walk
from rulelang.syntax import ast
from rulelang.syntax.edits import Edit, roundest
from rulelang.syntax.printer import symbol_text

_NUDGE = 1e-7
"""Added to a margin, to tell `>` from `>=` where the two sides are equal."""
_COMMON = 40
"""A table may gain an entry for this many of the commonest symbols."""


class Unlisted(NamedTuple):
    """The entry of a symbol that a table leaves to `others`."""

    table: n.Table
    symbol: str


Number = n.Const | Unlisted
Slopes = dict[Number, Any]
_WordsRead = dict[n.WordTable, list[tuple[NDArray[np.int64], Floats]]]
"""For each reading of a table: the entry that it takes at each position, and its factor there."""
Values = Mapping[n.Node, NDArray[Any]]


class Profile(NamedTuple):
    """The gain of each value that is a whole count of `10 ** -places`.

    From `starts[k]` counts up to the next start it is `gains[k]`; below the first, `gains[-1]`.
    """

    places: int
    starts: Floats
    gains: Floats

    def gain(self, value: float) -> float:
        count = round(value * 10**self.places)
        return float(self.gains[np.searchsorted(self.starts, count, "right") - 1])

    def best(self) -> Decimal:
        """The roundest of the values that gain most."""
        k = int(self.gains.argmax())
        if k == len(self.starts):
            low = high = int(self.starts[0]) - 1
        else:
            low = int(self.starts[k])
            high = int(self.starts[k + 1]) - 1 if k + 1 < len(self.starts) else low
        return roundest(Decimal(low), Decimal(high)).scaleb(-self.places)


def comparisons(program: Program) -> list[n.Node]:
    """The comparisons that the label depends on, but for `=` and `!=`, which have no margin."""
    bodies = (d.body for d in program.pruned([LABEL]).definitions.values())
    return [c for c in walk(*bodies) if isinstance(c, n.Compare) and c.relation not in ("=", "!=")]


def watched(program: Program) -> list[n.Node]:
    """The nodes whose values `NumberRepairs` needs."""
    nodes: list[n.Node] = []
    for node in walk(*(d.body for d in program.pruned([LABEL]).definitions.values())):
        if isinstance(node, n.Compare | n.Choose | n.Extreme):
            nodes += [node, *node.operands]
        elif isinstance(node, n.Product):
            a, b = node.operands
            nodes += [x for x, y in ((a, b), (b, a)) if _varies(y, program)]
        elif isinstance(node, n.WordLookup):
            nodes += node.operands
        elif isinstance(node, n.Select):
            nodes.append(node.operands[0])
    return [node for node in nodes if not isinstance(node, n.Const)]


def _varies(node: n.Node, program: Program) -> bool:
    return not node.extent.truth and (not isinstance(node, n.Const) or node in program.weights)


class NumberRepairs:
    """The profiles of a theory's numbers, from its nodes' values and the gains of flipping them."""

    def __init__(
        self, theory: BaseTheory, targets: Targets, values: Values, gains: Mapping[n.Node, Floats]
    ) -> None:
        self._theory, self._program, self._targets = theory, theory.program, targets
        self._values = values
        flips: dict[Number, list[tuple[Floats, Floats]]] = defaultdict(list)
        for terms, margin, gain in self._margins(gains):
            at = np.flatnonzero(gain)
            slopes: Slopes = defaultdict(float)
            words: _WordsRead = defaultdict(list)
            for node, factor in terms:
                self._add_slopes(node, at, factor[at] if np.ndim(factor) else factor, slopes, words)
            for number, moves, slope in _where_sloped(slopes, words, len(at), self._program):
                flips[number].append((-margin[at[moves]] / slope, gain[at[moves]]))
        self.profiles: dict[Number, Profile] = {}
        for number, parts in flips.items():
            steps, gained = map(np.concatenate, zip(*parts, strict=True))
            if len(steps):
                self.profiles[number] = _profile(_const(number), steps, gained)

    def _value(self, node: n.Node) -> Any:
        if isinstance(node, n.Const):
            return np.broadcast_to(float(node.value), self._targets.batch.positions)
        return self._values[node]

    def _margins(
        self, gains: Mapping[n.Node, Floats]
    ) -> Iterator[tuple[list[tuple[n.Node, Any]], Floats, Floats]]:
        """Each margin as (node, factor) terms, its value, and the gain of its changing sign."""
        for node, gain in gains.items():
            if isinstance(node, n.Compare):
                left, right = node.operands[:2]
                margin = 1.0 * self._value(left) - self._value(right)
                margin += _NUDGE if node.relation in (">=", "<") else -_NUDGE
                yield [(left, 1.0), (right, -1.0)], margin, gain

        targets, choice = self._targets, self._program.definitions[LABEL].body
        assert isinstance(choice, n.Choose)
        strengths = np.array(
            [
                np.where(self._value(holds) & self._value(ranked), self._value(strength), -np.inf)
                for holds, ranked, strength in choice.candidates
            ]
        )[:, targets.at]
        rows = np.flatnonzero(np.isfinite(strengths).sum(axis=0) > 1)
        first, second = np.argsort(-strengths[:, rows], axis=0, kind="stable")[:2]
        at, (margin, gain) = targets.at[rows], np.zeros((2, targets.batch.positions))
        margin[at] = strengths[first, rows] - strengths[second, rows]
        margin[at] += np.where(first < second, _NUDGE, -_NUDGE)
        gain[at] = targets.worth[rows, second] - targets.worth[rows, first]
        terms: list[tuple[n.Node, Any]] = []
        for k in np.union1d(first, second).tolist():
            factor = np.zeros(len(gain))
            factor[at] = 1.0 * (first == k) - (second == k)
            terms.append((choice.candidates[k][2], factor))
        yield terms, margin, gain

    def _add_slopes(
        self, root: n.Node, at: Any, factor: Any, slopes: Slopes, words: _WordsRead
    ) -> None:
        """Add the slope of `factor` times the node in each number, at some positions."""
        program, targets, stack = self._program, self._targets, [(root, at, factor)]
        while stack:
            node, at, factor = stack.pop()
            if not _varies(node, program):
                continue
            match kind := cast(n.Kind, node):
                case n.Const():
                    slopes[kind] = slopes[kind] + factor
                case n.Lookup():
                    for number, used in self._entries(kind, at):
                        slopes[number] = slopes[number] + factor * used
                case n.WordLookup(table=table):
                    letters = zip(table.place_values, kind.operands, strict=True)
                    word = sum(value * self._value(each)[at] for value, each in letters)
                    read = np.minimum(word, table.size).astype(np.int64)
                    words[table].append((read, np.broadcast_to(factor, read.shape)))
                case n.Ref(name=name) if program.definitions[name] in program.cyclic:
                    pass  # A number that is carried along the record is left to training.
                case n.Ref(name=name, offset=offset):
                    there = targets.shifted(np.arange(len(targets.places)), offset, -1, at)
                    stack.append((program.definitions[name].body, there, factor * (there >= 0)))
                case n.Sum(operands=operands):
                    stack += [(each, at, factor) for each in operands]
                case n.Product():
                    a, b = kind.operands
                    pairs = [(x, y) for x, y in ((a, b), (b, a)) if _varies(x, program)]
                    stack += [(x, at, factor * self._value(y)[at]) for x, y in pairs]
                case n.Select():
                    condition, a, b = kind.operands
                    holds = self._value(condition)[at]
                    stack += [(a, at, factor * holds), (b, at, factor * ~holds)]
                case n.Extreme(operands=operands):
                    picked = [self._value(each)[at] == self._value(node)[at] for each in operands]
                    which = np.argmax(picked, axis=0)
                    stack += [(x, at, factor * (which == k)) for k, x in enumerate(operands)]
                case n.Pad() | n.Match() | n.Known() | n.Not() | n.Gate() | n.Compare():
                    pass  # A truth has no slope.
                case n.Window() | n.Rounded() | n.Longest():
                    pass  # All the numbers that these read are fixed.
                case n.Column() | n.Choose() | n.Decode() | n.Scan():
                    pass  # Nor has an input or a class number. Scans are left to training.
                case _:
                    assert_never(kind)

    def _entries(self, lookup: n.Lookup, at: Any) -> Iterator[tuple[Number, NDArray[np.bool_]]]:
        column, table = self._targets.batch.columns[lookup.input], lookup.table
        assert isinstance(column, Symbols)
        column = column.viewed(table.view)
        codes = self._targets.shifted(column.codes, lookup.offset, np.int64(-1), at)
        entries = [*(table.entries.get(s, table.others) for s in column.vocabulary), table.pad]
        numbers = {entry: k for k, entry in enumerate(dict.fromkeys(entries))}
        used = np.array([numbers[entry] for entry in entries])[codes]
        yield from ((e, used == k) for e, k in numbers.items() if e in self._program.weights)
        if any(entry in self._program.weights for entry in numbers):
            counts = np.bincount(codes + 1)[1:]
            for code in np.argsort(-counts)[:_COMMON].tolist():
                if (
                    counts[code]
                    and entries[code] is table.others
                    and column.vocabulary[code] != "*"
                ):
                    yield Unlisted(table, column.vocabulary[code]), codes == code

    def proposals(self, new_entries: bool) -> Iterator[Proposal]:
        for number, profile in self.profiles.items():
            gain, text = float(profile.gains.max()), _written(profile.best(), _const(number))
            if isinstance(number, n.Const) and number.span:
                yield Proposal(gain, 0, [(number.span, text)])
            elif isinstance(number, Unlisted) and new_entries:
                yield Proposal(gain, 1, [self._new_entry(number, text)])

    def _new_entry(self, number: Unlisted, text: str) -> Edit:
        name, key = number.table.name, symbol_text(number.symbol)
        statement = next(
            each
            for each in self._theory.statements
            if isinstance(each, ast.TableStatement | ast.Entry) and each.name.text == name
        )
        if isinstance(statement, ast.Entry):
            return after(statement, f"{name}({key}) = {text}.")
        last = statement.pairs[-1].span
        room = len(last.source.lines[last.line - 1]) + len(key + text) <= 96
        gap = " " if room else "\n" + " " * (statement.pairs[0].span.column - 1)
        return last._replace(end=last.start), f"{key}: {text},{gap}"

    def rounded(self, trained: Mapping[n.Const, float]) -> list[Edit]:
        """Edits that write trained numbers, to as many places as matter."""
        edits = []
        for const, exact in trained.items():
            if const.span and (profile := self.profiles.get(const)):
                value = Decimal(f"{exact:.{profile.places}f}")
                if not profile.places:
                    value = _same_side(profile, const, exact)
                if value != const.value:
                    edits.append((const.span, _written(value, const)))
        return edits


def _where_sloped(
    slopes: Slopes, words: _WordsRead, count: int, program: Program
) -> Iterator[tuple[Number, NDArray[np.int64], Floats]]:
    """Each number, with those of `count` positions at which it has a slope, and that slope."""
    for number, slope in slopes.items():
        slope = np.broadcast_to(slope, count)
        moves = np.flatnonzero(slope)
        yield number, moves, slope[moves]
    # A table may have thousands of words, each of which is read at few positions.
    for table, reads in words.items():
        firsts = {entry: k for k, entry in enumerate(table.listed)}
        alike = np.array([firsts[entry] for entry in table.listed])
        cells = np.concatenate([alike[read] * count + np.arange(count) for read, _ in reads])
        cells, which = np.unique(cells, return_inverse=True)
        totals = np.bincount(which, np.concatenate([factor for _, factor in reads]))
        (entries, moves), totals = np.divmod(cells[totals != 0], count), totals[totals != 0]
        for entry, k in firsts.items():
            if entry in program.weights:
                own = slice(*np.searchsorted(entries, [k, k + 1]))
                yield entry, moves[own], totals[own]


def _same_side(profile: Profile, const: n.Const, value: float) -> Decimal:
    """A threshold on whole numbers goes to whichever whole neighbour is better."""
    near = sorted({np.floor(value), np.ceil(value)}, key=lambda x: abs(x - float(const.value)))
    return Decimal(int(max(near, key=profile.gain)))


def _const(number: Number) -> n.Const:
    return number.table.others if isinstance(number, Unlisted) else number


def _written(value: Decimal, like: n.Const) -> str:
    """With at least as many decimal places as the number had."""
    places = max(like.scale, -int(value.normalize().as_tuple().exponent))
    return f"{value + 0:.{places}f}"


def _profile(const: n.Const, steps: Floats, gains: Floats) -> Profile:
    """`steps` are the changes of the number at which something flips."""
    points = float(const.value) + steps
    spread = float(np.median(np.abs(steps)))
    places = int(np.clip(np.ceil(1.2 - np.log10(max(spread, 1e-6))), 0, 8))
    exact = (p for p in range(places) if np.abs(points - points.round(p)).max() < 10 * _NUDGE)
    places = max(next(exact, places), const.scale)
    starts, which = np.unique(np.ceil(points * 10.0**places), return_inverse=True)
    totals = np.cumsum(np.bincount(which, gains * np.sign(steps)))
    return Profile(places, starts, np.append(totals, 0) + gains[steps < 0].sum())
