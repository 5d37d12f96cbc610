"""A record under construction, whose cells are narrowed until conditions are likely to hold.

It works from a condition down to the cells, and makes random choices on the way. So it is no
`Fold`, which works from the cells up and visits every node.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, lru_cache, partial
from math import inf
from operator import contains, mul
from random import Random
from typing import Any, NamedTuple, assert_never, cast

from rulelang.program import Input, Program
from rulelang.program import nodes as n
from rulelang.program.reach import state_of
from rulelang.verify.letters import Letters, sampled_entries
from rulelang.verify.records import LARGEST, Cell

_DEEPEST = 100
_MOST_VARIANTS = 64
_WORDS_TRIED = 128
_HOPS = 1
"""How many steps of a cycle are followed at once. The rest wait, or the search would explode."""
_FOLLOW_UP = 150
_SCAN_STEPS = 20
"""The further work allowed for each position of a scan."""
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}

_Part = tuple[int, n.Node, int]
"""A weight, a node, and the position at which it is read."""
_Reads = tuple[tuple[n.Table, int], ...]
"""The tables that a sum looks one cell up in, each with its weight."""


class SketchPlan:
    """What the sketches for one program share. `steps` is the work that one may do.

    `by_place` has the definitions that follow from a grammar's path, with their values by place.
    """

    def __init__(
        self,
        program: Program,
        letters: Mapping[str, Letters],
        numbers: Mapping[str, Sequence[int]],
        steps: int,
        by_place: Mapping[str, Sequence[int]],
    ) -> None:
        self.by_place = by_place
        self.program, self.numbers, self.steps = program, numbers, steps
        self.symbols = {name: frozenset(each.symbols) for name, each in letters.items()}
        self.state = state_of(program)
        self.accepted = cache(self._accepted)
        self.levels = lru_cache(maxsize=4096)(self._levels)

    def _accepted(self, match: n.Match) -> frozenset[str]:
        return frozenset(filter(match.accepts, self.symbols[match.input]))

    def _levels(
        self, allowed: frozenset[str], reads: _Reads
    ) -> tuple[list[int], list[frozenset[str]]]:
        """The scores that some weighted tables give a cell, in order, and the symbols for each."""
        symbols: dict[int, set[str]] = {}
        for symbol in allowed:
            score = sum(weight * table.units(symbol) for table, weight in reads)
            symbols.setdefault(score, set()).add(symbol)
        return sorted(symbols), [frozenset(symbols[score]) for score in sorted(symbols)]


class _Term(NamedTuple):
    """A part of a sum. `choose` makes it lie between two bounds, or near them, and gives it.

    If it must miss, its third argument is the side to miss on: above (1), below (-1) or either.
    """

    low: int
    high: int
    choose: Callable[[float, float, int], int]


@dataclass
class _Sum:
    """One side of a comparison less the other, which should go up (`lean` 1), down, or neither.

    To keep a maximum down, every operand must be: `variant` says which one this sum takes.
    """

    lean: int
    variant: int = 0
    variants: int = 1
    constant: int = 0
    terms: list[_Term] = field(default_factory=list)
    reads: dict[tuple[str, int], _Reads] = field(default_factory=dict)
    weights: dict[tuple[str, int], int] = field(default_factory=dict)


class Sketch:
    """A record of `length` positions. `stretches` are the lengths worth giving a scan."""

    def __init__(
        self, plan: SketchPlan, random: Random, length: int, stretches: Sequence[int]
    ) -> None:
        self.random, self.length = random, length
        self.cells: dict[tuple[Any, int], Any] = {}
        """By position: an input's symbols or range, a definition's truth, a scan's length."""
        self.places: Sequence[int] = ()
        """The place at each position, if the record is drawn for a path through a grammar."""
        self._plan, self._stretches = plan, stretches
        self._trail: list[tuple[tuple[Any, int], Any]] = []
        self.spent = self._depth = 0
        self._limit, self._hops = plan.steps, 0
        self._put_off: deque[tuple[n.Ref, bool, int]] = deque()

    def allow(self, steps: int) -> None:
        """Set how much more work may be done."""
        self._limit = self.spent + steps

    def _set(self, key: tuple[Any, int], value: Any) -> None:
        self._trail.append((key, self.cells.get(key)))
        self.cells[key] = value

    def _undo(self, mark: int) -> None:
        while len(self._trail) > mark:
            key, value = self._trail.pop()
            self.cells[key] = value

    def attempt(self, node: n.Node, truth: bool, at: int) -> bool:
        """`force`, but a failure leaves nothing changed."""
        mark = len(self._trail)
        if not (done := self.force(node, truth, at)):
            self._undo(mark)
        return done

    def force(self, node: n.Node, truth: bool, at: int) -> bool:
        """False if it met a conflict. When the work allowed has run out, it hopes for the best."""
        self.spent += 1
        if self.spent > self._limit or self._depth > _DEEPEST:
            return True
        self._depth += 1
        done = self._force(node, truth, at)
        self._depth -= 1
        return done

    def _force(self, node: n.Node, truth: bool, at: int) -> bool:
        match kind := cast(n.Kind, node):
            case n.Pad() | n.Match() | n.Known() | n.Ref():
                return self._leaf(kind, truth, at + kind.offset)
            case n.Not():
                return self.force(kind.operands[0], not truth, at)
            case n.Compare():
                return self._compare(kind, kind.relation if truth else _OPPOSITE[kind.relation], at)
            case n.Gate():
                return self._gate(kind, truth, at)
            case n.Const() | n.Lookup() | n.Column() | n.Choose() | n.Decode():
                return True  # A number is steered only by the comparison that reads it.
            case n.Window() | n.Rounded() | n.Longest():
                return True
            case n.Sum() | n.Product() | n.Extreme() | n.Select() | n.Scan() | n.WordLookup():
                return True
        assert_never(kind)

    def _gate(self, node: n.Gate, truth: bool, at: int) -> bool:
        operands = list(node.operands)
        self.random.shuffle(operands)
        if (node.kind == "all") != truth:
            return any(self.attempt(operand, truth, at) for operand in operands)
        operands.sort(key=lambda operand: not isinstance(operand, n.Match | n.Pad))
        return all(self.force(operand, truth, at) for operand in operands)

    def _leaf(self, node: n.Pad | n.Match | n.Known | n.Ref, truth: bool, at: int) -> bool:
        inside = 0 <= at < self.length
        if isinstance(node, n.Pad):
            return inside != truth
        if not inside:
            return truth == (isinstance(node, n.Ref) and node.edge)
        if isinstance(node, n.Match):
            allowed, accepted = self._allowed(node.input, at), self._plan.accepted(node)
            if left := allowed & accepted if truth else allowed - accepted:
                self._set((node.input, at), left)
            return bool(left)
        if isinstance(node, n.Ref) and (value := self._on_path(node, at)) is not None:
            return value == truth
        key = (node.name if isinstance(node, n.Ref) else ("known", node.input), at)
        if (decided := self.cells.get(key)) is not None:
            return bool(decided == truth)
        self._set(key, truth)
        if isinstance(node, n.Known):
            return True
        hop = bool(node.offset) and node.name in self._plan.state
        if hop and self._hops >= _HOPS:
            self._put_off.append((node, truth, at))
            return True
        self._hops += hop
        done = self.force(self._body(node), truth, at)
        self._hops -= hop
        return done

    def _on_path(self, ref: n.Ref, at: int) -> int | None:
        values = self._plan.by_place.get(ref.name)
        return values[self.places[at]] if values and self.places else None

    def follow_up(self) -> None:
        """Go on along the cycles, as far as the work allowed will stretch."""
        self.allow(_FOLLOW_UP)
        while self._put_off and self.spent < self._limit:
            ref, truth, at = self._put_off.popleft()
            if self.cells.get((ref.name, at)) == truth:
                self.attempt(self._body(ref), truth, at)

    def _body(self, ref: n.Ref) -> n.Node:
        return self._plan.program.definitions[ref.name].body

    def _allowed(self, name: str, at: int) -> frozenset[str]:
        return self.cells.get((name, at)) or self._plan.symbols[name]

    def _compare(self, node: n.Compare, relation: str, at: int) -> bool:
        if relation == "!=":
            relation = self.random.choice("<>")
        low = {">": 1, ">=": 0, "=": 0}.get(relation, -inf)
        high = {"<": -1, "<=": 0, "=": 0}.get(relation, inf)
        variant, variants = 0, 1
        while variant < min(variants, _MOST_VARIANTS):
            total = _Sum((high == inf) - (low == -inf), variant)
            sides = _in_common_units(node.operands[:2], 1, at)
            for sign, (factor, side, _) in zip((1, -1), sides, strict=True):
                self._expand(side, at, sign * factor, total)
            if not low <= self._share(total, low, high) <= high:
                return False
            variant, variants = variant + 1, total.variants
        return True

    def _share(self, total: _Sum, low: float, high: float) -> int:
        """Choose each term so that the rest can still bring the sum between the bounds."""
        # Half of the sums are left loose, for other conditions. Some are drawn to the threshold.
        draw = self.random.random()
        lean = total.lean if draw < 0.5 else 0
        tight = total.lean if draw > 0.8 else 0
        terms = total.terms
        terms += [self._symbol_term(key, reads, lean) for key, reads in total.reads.items()]
        terms += [self._number_term(key, w, lean) for key, w in total.weights.items() if w]
        self.random.shuffle(terms)
        reached, least, most = total.constant, sum(t.low for t in terms), sum(t.high for t in terms)
        for term in terms:
            least, most = least - term.low, most - term.high
            first, last = low - reached - most, high - reached - least
            if tight > 0:
                last = max(first, low - reached - least)
            elif tight:
                first = min(last, high - reached - most)
            reached += term.choose(first, last, tight)
        return reached

    def _ranked(self, options: Sequence[int], low: float, high: float, side: int) -> list[int]:
        """The options, those nearest to the bounds first, and any on the wrong `side` last."""

        def miss(option: int) -> tuple[bool, float, float]:
            beyond = option - min(max(option, low), high)
            return beyond * side < 0, abs(beyond), self.random.random()

        return sorted(options, key=miss)

    def _symbol_term(self, key: tuple[str, int], reads: _Reads, lean: int) -> _Term:
        def choose(low: float, high: float, side: int) -> int:
            scores, symbols = self._plan.levels(self._allowed(*key), reads)
            fitting = scores[bisect_left(scores, low) : bisect_right(scores, high)]
            score = self.random.choice(fitting or self._ranked(scores, low, high, side)[:1])
            at = scores.index(score)
            kept = symbols[0 if lean < 0 else at : None if lean > 0 else at + 1]
            self._set(key, frozenset().union(*kept))
            return score

        scores = self._plan.levels(self._allowed(*key), reads)[0]
        return _Term(scores[0], scores[-1], choose)

    def _entry_term(self, node: n.Longest, at: int, weight: int) -> _Term:
        """An entry of the list is laid here, or else a word that starts none."""
        entries = [words for words in sampled_entries(node) if at + len(words) <= self.length]

        def choose(low: float, high: float, side: int) -> int:
            cells = [self._allowed(node.input, at + k) for k in range(node.listed.width)]
            fitting = [e for e in entries if all(map(contains, cells, e))]
            options = {weight * len(e): e for e in self.random.sample(fitting, len(fitting))}
            firsts = {words[0] for words in entries}
            others = frozenset(word for word in cells[0] if node.view.of(word) not in firsts)
            score = self._ranked([*options, *[0] * bool(others or not options)], low, high, side)[0]
            for k, word in enumerate(options.get(score, ())):
                self._set((node.input, at + k), frozenset([word]))
            if not score and others:
                self._set((node.input, at), others)
            return score

        bounds = sorted((0, weight * node.listed.width))
        return _Term(bounds[0], bounds[1], choose)

    def _word_term(self, node: n.WordLookup, at: int, weight: int) -> _Term:
        table, letters = node.table, cast(Sequence[n.Lookup], node.operands)

        def choose(low: float, high: float, side: int) -> int:
            keys = [(each.input, at + each.offset) for each in letters]
            if not all(0 <= place < self.length for _, place in keys):
                return weight * table.units[-1]
            options = [
                [k for k, letter in enumerate(table.letters) if letter in self._allowed(*key)]
                for key in keys
            ]
            if not all(options):
                return weight * table.units[-1]
            drawn = ([*map(self.random.choice, options)] for _ in range(_WORDS_TRIED))
            words = {weight * table.units[sum(map(mul, w, table.place_values))]: w for w in drawn}
            score = self._ranked(list(words), low, high, side)[0]
            for key, number in zip(keys, words[score], strict=True):
                self._set(key, frozenset([table.letters[number]]))
            return score

        ends = sorted(weight * end for end in node.extent[:2])
        return _Term(ends[0], ends[1], choose)

    def _range(self, key: tuple[str, int]) -> tuple[int, int]:
        return self.cells.get(key) or (-LARGEST, LARGEST)

    def _number_term(self, key: tuple[str, int], weight: int, lean: int) -> _Term:
        def choose(low: Any, high: Any, _side: int) -> int:
            least, most = self._range(key)
            low, high = (low, high) if weight > 0 else (-high, -low)
            first = least if low == -inf else min(max(-(-low // abs(weight)), least), most)
            last = most if high == inf else min(max(high // abs(weight), first), most)
            units = self._units(key[0], first, last)
            loose = lean * weight if units in (first, last) else 0
            self._set(key, (least if loose < 0 else units, most if loose > 0 else units))
            return units * weight

        ends = sorted(end * weight for end in self._range(key))
        return _Term(ends[0], ends[1], choose)

    def _units(self, name: str, least: int, most: int) -> int:
        pool = self._plan.numbers[name]
        within = pool[bisect_left(pool, least) : bisect_right(pool, most)]
        ends = [end for end in (least, most) if abs(end) < LARGEST // 4]
        if len(ends) == 2 and self.random.random() < 0.3:
            return self.random.randint(least, most)
        if ends and (not within or self.random.random() < 0.4):
            return self.random.choice(ends)
        return self.random.choice(within) if within else min(least, most, key=abs)

    def allows(self, source: Input, at: int, cell: Cell) -> bool:
        """Whether a cell that is not missing fits all that has been decided."""
        if not isinstance(cell, Decimal):
            return cell in self._allowed(source.name, at)
        least, most = self._range((source.name, at))
        is_missing = self.cells.get((("known", source.name), at)) is False
        return not is_missing and least <= cell.scaleb(source.places) <= most

    def pick_number(self, name: str, at: int, gaps: float) -> int | None:
        """The units of a number cell. One that nothing needs is missing with the chance `gaps`."""
        known = self.cells.get((("known", name), at))
        if known is False or (known is None and self.random.random() < gaps):
            return None
        return self._units(name, *self._range((name, at)))

    def _expand(self, node: n.Node, at: int, weight: int, total: _Sum) -> None:
        """Add a node times a weight to the sum, deciding the branches that it takes."""
        self.spent += 1
        if self.spent > self._limit or self._depth > _DEEPEST:
            return
        self._depth += 1
        for factor, part, place in self._parts(node, at, weight, total):
            self._expand(part, place, factor, total)
        self._depth -= 1

    def _parts(self, node: n.Node, at: int, weight: int, total: _Sum) -> Iterator[_Part]:
        """Add what the node itself brings to the sum, and give the operands left to expand."""
        if node.extent.low == node.extent.high:
            total.constant += weight * node.extent.low
            return
        match kind := cast(n.Kind, node):
            case n.Ref() if not kind.extent.truth:
                if not 0 <= (at := at + kind.offset) < self.length:
                    return
                if (value := self._on_path(kind, at)) is None:
                    yield weight, self._body(kind), at
                total.constant += weight * (value or 0)
            case n.Ref() | n.Pad() | n.Match() | n.Known() | n.Not() | n.Gate() | n.Compare():
                total.terms.append(self._option_term(2, weight, partial(self._make, kind, at)))
            case n.Choose():
                make = partial(self._make_label, kind, at)
                total.terms.append(self._option_term(len(kind.candidates), weight, make))
            case n.Lookup() | n.Column():
                self._cell(kind, at + kind.offset, weight, total)
            case n.WordLookup():
                total.terms.append(self._word_term(kind, at, weight))
            case n.Longest():
                total.terms.append(self._entry_term(kind, at, weight))
            case n.Product():
                a, b = sorted(kind.operands, key=lambda side: side.extent.high - side.extent.low)
                yield weight * self._settled(a, at), b, at
            case n.Select():
                first = self.random.random() < 0.9
                taken = first if self.attempt(kind.operands[0], first, at) else not first
                self.attempt(kind.operands[0], taken, at)
                yield _in_common_units(kind.operands[1:], weight, at)[not taken]
            case n.Sum():
                yield from _in_common_units(kind.operands, weight, at)
            case n.Extreme():
                yield self._extreme(kind, _in_common_units(kind.operands, weight, at), total)
            case n.Scan():
                parts = [(weight, kind.operands[0], place) for place in self._stretch(kind, at)]
                yield from parts if kind.kind == "sum" else [self._extreme(kind, parts, total)]
            case n.Window():
                if self.attempt(kind.operands[2], True, at):  # Only the newest term is steered.
                    yield weight * (1 + (kind.kind == "median")), kind.operands[1], at
            case n.Rounded():
                pass  # It is left to the numbers that are drawn.
            case n.Const():
                pass  # It has one value, which was added above.
            case n.Decode():
                pass  # A path that was not drawn beforehand cannot be steered.
            case _:
                assert_never(kind)

    def _extreme(self, node: n.Extreme | n.Scan, parts: Sequence[_Part], total: _Sum) -> _Part:
        """One operand is enough to raise a maximum. To keep it down, each must take a turn."""
        if (total.lean * parts[0][0] > 0) == (node.kind == "max"):
            return self.random.choice(parts)
        total.variants = max(total.variants, len(parts))
        return parts[total.variant % len(parts)]

    def _settled(self, node: n.Node, at: int) -> int:
        """Choose any value for a node, and give it."""
        if node.extent.low == node.extent.high:
            return node.extent.low
        self._expand(node, at, 1, total := _Sum(0))
        return self._share(total, -inf, inf)

    def _cell(self, node: n.Lookup | n.Column, at: int, weight: int, total: _Sum) -> None:
        key = (node.input, at)
        if isinstance(node, n.Column):
            if self._leaf(n.Known(node.input), True, at):
                total.weights[key] = total.weights.get(key, 0) + weight
        elif not 0 <= at < self.length:
            total.constant += weight * node.table.units(None)
        else:
            total.reads[key] = (*total.reads.get(key, ()), (node.table, weight))

    def _stretch(self, node: n.Scan, at: int) -> range:
        """The positions that a scan covers here, which are kept clear of restarts."""
        if not (size := self.cells.get((node, at))):
            wanted = self.random.choice([*self._stretches, self.length])
            wanted += self.random.choice([0, 0, 1, 1, 2])
            # A run is two scans. For it to have the length wanted, the second must add nothing.
            if self.cells.get((-node.direction, at)) and self.random.random() < 0.7:
                wanted = 1
            self._set((node.direction, at), True)
            size, restart = 1, node.operands[1]
            most = max(self._limit, self._plan.steps + _SCAN_STEPS * self.length)
            room = 1 + (at if node.direction > 0 else self.length - 1 - at) // node.stride
            while size < min(wanted, room):
                if not self.attempt(restart, False, at + (size - 1) * node.back):
                    break
                size += 1
                self._limit = min(self._limit + _SCAN_STEPS, most)
            self.attempt(restart, True, at + (size - 1) * node.back)
            self._set((node, at), size)
        return range(at, at + size * node.back, node.back)

    def _option_term(self, count: int, weight: int, make: Callable[[int], bool]) -> _Term:
        options = [weight * option for option in range(count)]

        def choose(low: float, high: float, side: int) -> int:
            ranked = self._ranked(options, low, high, side)
            return next((each for each in ranked if make(options.index(each))), ranked[-1])

        return _Term(min(options), max(options), choose)

    def _make(self, node: n.Node, at: int, truth: int) -> bool:
        return self.attempt(node, bool(truth), at)

    def _make_label(self, node: n.Choose, at: int, chosen: int) -> bool:
        holds = node.operands[::3]
        if not self.attempt(holds[chosen], True, at) and chosen != node.default:
            return False
        for rival in () if self._hops else (*holds[:chosen], *holds[chosen + 1 :]):
            self.attempt(rival, self.random.random() < 0.3, at)
        return True


def _in_common_units(nodes: Sequence[n.Node], weight: int, at: int) -> list[_Part]:
    scale = max(node.extent.scale for node in nodes)
    return [(weight * 10 ** (scale - node.extent.scale), node, at) for node in nodes]
