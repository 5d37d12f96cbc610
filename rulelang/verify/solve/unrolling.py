"""A stretch of one unknown record, as formulas.

Position 0 lies in the record. Either end may fall anywhere, or out of sight: `inside(i)` is itself
an unknown. A definition is written out where it is read, but for the *state*: the definitions
through which a cycle or a scan reads other positions. State is a free variable until it is *tied*
to its definition there. Every real record fits the formulas however much is tied, so what cannot
happen here can happen in no record. Once both ends are fixed and all between is tied, only real
records fit. But a grammar's path may be any that its automaton and its parts' rules allow.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from rulelang.program import LABEL, PATH, Definition, Program
from rulelang.program import nodes as n
from rulelang.program.automaton import END
from rulelang.program.definitions import zone_of
from rulelang.program.finer import RoundingErrors
from rulelang.program.fold import Fold
from rulelang.program.passes import rewritten
from rulelang.program.reach import state_of
from rulelang.verify.grammars import Steps, paths_of
from rulelang.verify.letters import Letters
from rulelang.verify.records import LARGEST, Cell, Record, number_of
from rulelang.verify.solve import time_formulas
from rulelang.verify.solve.formulas import (
    FALSE,
    TRUE,
    Formulas,
    Linear,
    Truth,
    Value,
    as_number,
    negated,
    total,
)

_ZERO = Linear(0)
FURTHER = (0, 1, 3, 12)
"""The digits past an input's places that a counterexample may have, in the order they are tried."""


def without_arithmetic(program: Program) -> Program:
    """The program with a free truth for each comparison of numbers. It can do all that it could."""
    free: dict[n.Node, n.Node] = {}

    def freed(node: n.Node) -> n.Node:
        if not isinstance(node, n.Compare):
            return node
        if isinstance(node.operands[0], n.Ref) and node.operands[0].name in (LABEL, PATH):
            return node
        # Whether an input that is declared nowhere has a value: nothing else bears on that.
        return free.setdefault(node, n.Known(f"comparison {len(free)}"))

    return rewritten(program, freed)


class Unrolling:
    """With `from_start`, position 0 is the record's first.

    A plain `number` is any real number, so that a proof covers all its digits.
    """

    def __init__(
        self, program: Program, letters: Mapping[str, Letters], deadline: float, from_start: bool
    ) -> None:
        self.formulas = Formulas(deadline)
        is_open = program.time or any(each.opaque for each in letters.values())
        self.real = self.formulas.truth() if is_open else TRUE
        """Holds where each opaque pattern matches as it does on the symbol chosen, and no time has
        a zone."""
        self.stateful: dict[int, None] = {}
        """The positions at which some state is read."""
        self._program, self._letters, self._from_start = program, letters, from_start
        self._state = state_of(program)
        self._kept = {each.name for each in program.inputs if each.keeps_digits}
        self._fractional = RoundingErrors(program).errors if self._kept else {}
        self._places, self._inside = [0], {0: TRUE}
        self._values: dict[tuple[str, int], Value] = {}
        self._untied: dict[tuple[str, int], None] = {}
        self._symbols: dict[tuple[str, int], dict[str, Truth]] = {}
        self._numbers: dict[tuple[str, int], tuple[Truth, Linear]] = {}
        self._entries: dict[object, Linear] = {}
        self._matches: dict[tuple[str, object, int], Truth] = {}
        self._paths: dict[n.Decode, tuple[Steps, dict[int, list[Truth]]]] = {}

    def inside(self, at: int) -> Truth:
        if at < 0 and self._from_start:
            return FALSE
        if at not in self._inside:
            self._inside[at] = self.formulas.truth()
            index = bisect_left(self._places, at)
            self._places.insert(index, at)
            around = self._places[max(index - 1, 0) : index + 2][:: 1 if at > 0 else -1]
            for nearer, farther in pairwise(around):
                self.formulas.require(self._inside[nearer], negated(self._inside[farther]))
        return self._inside[at]

    def read(self, ref: n.Ref, at: int) -> Value:
        """What a reference gives at a position of the record."""
        if (inside := self.inside(at + ref.offset)) == FALSE:
            return (TRUE if ref.edge else FALSE) if ref.extent.truth else _ZERO
        value = self.value(ref.name, at + ref.offset)
        if not ref.offset or (ref.name in self._state and not ref.edge):
            return value
        if isinstance(value, Linear):
            return self.formulas.select(inside, value, _ZERO)
        return self.formulas.either(inside, value, TRUE if ref.edge else FALSE)

    def broken(self, name: str, at: int) -> Truth:
        """That the position is in the record, and the definition false there."""
        if (inside := self.inside(at)) == FALSE:
            return FALSE
        return self.formulas.all([inside, negated(self.formulas.as_truth(self.value(name, at)))])

    def value(self, name: str, at: int) -> Value:
        """A definition at a position, written out after all that it reads."""
        pending = [(name, at)]
        while pending:
            here, place = key = pending[-1]
            if key in self._values:
                pending.pop()
            elif here in self._state:
                self._values[key] = self._variable(here, place)
            else:
                read = ((r.name, place + r.offset) for r in self._program.definitions[here].refs)
                if wanted := [k for k in read if k not in self._values and self.may_exist(k[1])]:
                    pending += wanted
                else:
                    self._values[key] = self._body(here, place)
        return self._values[name, at]

    def may_exist(self, at: int) -> bool:
        return self.inside(at) != FALSE

    def _variable(self, name: str, at: int) -> Value:
        """A piece of state, which is false or 0 past the ends."""
        formulas, body = self.formulas, self._program.definitions[name].body
        self._untied[name, at] = self.stateful[at] = None
        if body.extent.truth:
            formulas.require(self.inside(at), negated(truth := formulas.truth()))
            return truth
        number = formulas.number(is_whole=name not in self._fractional)
        formulas.require(self.inside(at), formulas.compare(number, "=", _ZERO))
        for bound, relation, sign in ((body.extent.low, ">=", 1), (body.extent.high, "<=", -1)):
            # A running sum has no bound on the side to which it grows.
            if sign * bound >= 0 or not (isinstance(body, n.Scan) and body.kind == "sum"):
                widened = Linear(sign * min(sign * bound, 0))
                formulas.require(formulas.compare(number, relation, widened))
        return number

    def tie(self, within: range | None = None) -> None:
        """Tie all state in a range, or else at the positions where any has been read so far."""
        places: Iterable[int] = set(self.stateful) if within is None else within
        while due := [key for key in self._untied if key[1] in places]:
            for name, at in due:
                variable, body = self._values[name, at], self._body(name, at)
                same = self.formulas.compare(variable, "=", body)
                self.formulas.require(negated(self.inside(at)), same)
                del self._untied[name, at]

    def at_most(self, longest: int) -> Truth:
        """That a record from position 0 has no more positions than this. All its state is tied."""
        self.tie(range(longest))
        if source := self._program.time:
            for at in range(longest):
                self.number(source.name, at)
        short = negated(self.inside(longest))
        for name in self._state:
            scan = self._program.definitions[name].body
            if isinstance(scan, n.Scan) and scan.kind == "sum":
                places = range(longest)[:: scan.direction]
                for first in range(scan.stride):
                    self._bound(name, scan, places[first :: scan.stride], short)
        return short

    def _bound(self, name: str, scan: n.Scan, places: range, short: Truth) -> None:
        """A sum of n terms is at most n times the greatest, and is that only if the last sum was.

        The solver would find this too, but in a time that grows far faster than the record.
        """
        formulas, term = self.formulas, scan.operands[0].extent
        for sign, most in ((1, max(term.high, 0)), (-1, max(-term.low, 0))):
            was_full = TRUE
            for steps, at in enumerate(places, 1):
                if not most or (name, at) not in self._values:
                    was_full = TRUE
                    continue
                formulas.check_time()
                reached, limit = total([(sign, self._values[name, at])]), steps * most
                full = formulas.compare(reached, ">=", Linear(limit))
                formulas.require(negated(short), formulas.compare(reached, "<=", Linear(limit)))
                formulas.require(negated(short), negated(full), was_full)
                was_full = full

    def _body(self, name: str, at: int) -> Value:
        self.formulas.check_time()
        value = _Encoding(self, at).fold(definition := self._program.definitions[name])
        # A record in which a number overflows is an error, and no counterexample.
        for sign, relation in ((1, "<"), (-1, ">")) if definition.limit else ():
            fits = self.formulas.compare(value, relation, Linear(sign * (definition.limit or 0)))
            self.formulas.require(negated(self.inside(at)), fits)
        return value

    def window(self, node: n.Window, at: int) -> Linear:
        def row(place: int) -> tuple[Value, time_formulas.WindowRow]:
            encoding = _Encoding(self, place)
            clock, term, counts = (encoding.fold(Definition("", each)) for each in node.operands)
            return clock, time_formulas.WindowRow(as_number(term), formulas.as_truth(counts))

        formulas = self.formulas
        now, here = row(at)
        if not self._from_start or node.direction < 0:
            return time_formulas.open_window(formulas, node, here)
        rows, oldest = [here], total([(1, now), (-node.length, TRUE)])
        for clock, (term, counts) in map(row, range(at)):
            formulas.check_time()
            is_recent = formulas.compare(clock, ">", oldest)
            rows.append(time_formulas.WindowRow(term, formulas.all([counts, is_recent])))
        return time_formulas.whole_window(formulas, node, rows)

    def matches(self, node: n.Match, at: int) -> Truth:
        """That the symbol at a position is in the node's set, or fits its pattern."""
        formulas, letters = self.formulas, self._letters[node.input]
        if (key := (node.input, node.symbols, at)) not in self._matches:
            options = self.symbol(node.input, at).items()
            holds = formulas.any(chosen for symbol, chosen in options if node.accepts(symbol))
            if node.symbols in letters.opaque:
                holds = formulas.either(self._is_free(node.input, at), formulas.truth(), holds)
            self._matches[key] = holds
        return self._matches[key]

    def _is_free(self, name: str, at: int) -> Truth:
        """That the symbol chosen stands for others, of which what is opaque may be anything."""
        options, named = self.symbol(name, at).items(), self._letters[name].named
        unnamed = self.formulas.any(chosen for symbol, chosen in options if symbol not in named)
        return self.formulas.all([unnamed, negated(self.real)])

    def entry(self, node: n.Lookup, at: int) -> Linear:
        """The table's entry for the symbol at a position."""
        table, formulas, pad = node.table, self.formulas, node.table.units(None)
        options = self.symbol(node.input, at).items()
        entry = total([(pad, TRUE), *((table.units(s) - pad, chosen) for s, chosen in options)])
        if table not in self._letters[node.input].opaque:
            return entry
        if (key := (node.input, table, at)) not in self._entries:
            entries = (*table.entries.values(), table.others)
            units = sorted({each.extent.at(table.extent.scale).low for each in entries})
            self._entries[key] = total(zip(units, formulas.choice(len(units), TRUE), strict=True))
        return formulas.select(self._is_free(node.input, at), self._entries[key], entry)

    def longest(self, node: n.Longest, at: int) -> Linear:
        """The words in the longest entry that starts at a position."""
        formulas, letters = self.formulas, self._letters[node.input]
        seen = dict(zip(letters.distinct, node.view.of_all(letters.distinct), strict=True))

        def spelt(word: str, place: int) -> Truth:
            return formulas.any(
                c for s, c in self.symbol(node.input, place).items() if seen[s] == word
            )

        size = Linear(0)
        for words in node.listed.made_of(seen.values()):
            there = formulas.all(spelt(word, at + k) for k, word in enumerate(words))
            size = formulas.select(there, Linear(len(words)), size)
        if node not in letters.opaque:
            return size
        sizes = list(
            zip(node.listed.sizes, formulas.choice(len(node.listed.sizes) + 1, TRUE), strict=False)
        )
        for count, chosen in sizes:
            fits = formulas.all([self.inside(at), self.inside(at + count - 1)])
            formulas.require(negated(chosen), fits)
        return formulas.select(self.real, size, total(sizes))

    def symbol(self, name: str, at: int) -> dict[str, Truth]:
        """For each kind of symbol, that an input holds it at a position."""
        if (name, at) not in self._symbols:
            self.formulas.check_time()
            symbols = self._letters[name].distinct
            options = self.formulas.choice(len(symbols), self.inside(at))
            self._symbols[name, at] = dict(zip(symbols, options, strict=True))
        return self._symbols[name, at]

    def number(self, name: str, at: int) -> tuple[Truth, Linear]:
        """That a number input has a value at a position, and its units there."""
        if not self.may_exist(at):
            return FALSE, _ZERO
        if (name, at) not in self._numbers:
            formulas = self.formulas
            known, units = formulas.truth(), formulas.number(is_whole=name not in self._kept)
            self._numbers[name, at] = known, units
            formulas.require(self.inside(at), negated(known))
            formulas.require(known, formulas.compare(units, "=", _ZERO))
            formulas.require(formulas.compare(units, "<=", Linear(LARGEST)))
            formulas.require(formulas.compare(units, ">=", Linear(-LARGEST)))
            if (source := self._program.time) and name == source.name:
                self._order_time(name, source.gap, at)
            elif source and name == zone_of(source):
                formulas.require(negated(self.real), negated(known))
        return self._numbers[name, at]

    def _order_time(self, name: str, gap: int | None, at: int) -> None:
        """What follows a gap is as a record of its own, so records with none stand for all."""
        formulas, (known, _) = self.formulas, self._numbers[name, at]
        formulas.require(negated(self.inside(at)), known)
        places = sorted(place for each, place in self._numbers if each == name)
        index = places.index(at)
        for a, b in pairwise(places[max(index - 1, 0) : index + 2]):
            outside = negated(self.inside(a)), negated(self.inside(b))
            passed = total([(1, self._numbers[name, b][1]), (-1, self._numbers[name, a][1])])
            formulas.require(*outside, formulas.compare(passed, ">=", _ZERO))
            if gap is not None:
                formulas.require(*outside, formulas.compare(passed, "<=", Linear(gap * (b - a))))

    def within(self, digits: int) -> Truth:
        """That no number which has been read has more than so many digits past its places."""
        scaled = (total([(10**digits, units)]) for _, units in self._numbers.values())
        return self.formulas.all(map(self.formulas.is_whole, scaled))

    def follow_paths(self) -> None:
        """Write out each grammar's path at every position that has been read, and all between."""
        for at in range(self._places[0], self._places[-1] + 1):
            for name in paths_of(self._program) if self.may_exist(at) else ():
                self.value(name, at)

    def places(self, node: n.Decode, at: int) -> list[Truth]:
        """For each place, and then for having no path, that a grammar's path is there."""
        if node not in self._paths:
            self._paths[node] = Steps(node.automaton), {}
        formulas, (steps, taken) = self.formulas, self._paths[node]
        taken[at] = formulas.choice(len(steps.places), self.inside(at))
        at_place: list[list[Truth]] = [[] for _ in range(node.extent.high + 1)]
        for step, truth in enumerate(taken[at]):
            at_place[steps.places[step]].append(truth)
            if step not in steps.first:
                formulas.require(negated(truth), self.inside(at - 1))
            if END not in steps.after[step]:
                formulas.require(negated(truth), self.inside(at + 1))
        for earlier in (k for k in (at - 1, at) if k in taken and k + 1 in taken):
            for truth, after in zip(taken[earlier], steps.after, strict=True):
                onward = (taken[earlier + 1][step] for step in after if step != END)
                formulas.require(negated(truth), negated(self.inside(earlier + 1)), *onward)
        return list(map(formulas.any, at_place))

    def record(self, longest: int) -> Record:
        """The record of the last solution, where it starts at 0 and is no longer than this."""
        holds = self.formulas.value
        length = 1 + max(at for at in self._places if at < longest and holds(self._inside[at]))
        return tuple(
            tuple(self._cell(source.name, source.places, at) for source in self._program.inputs)
            for at in range(length)
        )

    def _cell(self, name: str, places: int, at: int) -> Cell:
        value = self.formulas.value
        if name in self._letters:
            options = self._symbols.get((name, at), {}).items()
            return next((s for s, truth in options if value(truth)), self._letters[name].symbols[0])
        known, units = self._numbers.get((name, at), (TRUE, _ZERO))
        return (
            number_of(int(value(units) * 10 ** FURTHER[-1]), places + FURTHER[-1])
            if value(known)
            else None
        )


class _Encoding(Fold[Value]):
    """A definition at one position of an Unrolling, as formulas."""

    def __init__(self, unrolling: Unrolling, at: int) -> None:
        self._unrolling, self._formulas, self._at = unrolling, unrolling.formulas, at

    def scaled(self, number: Value, factor: int) -> Value:
        return total([(factor, number)])

    def const(self, node: n.Const) -> Value:
        return Linear(node.units)

    def pad(self, node: n.Pad) -> Value:
        return negated(self._unrolling.inside(self._at + node.offset))

    def match(self, node: n.Match) -> Value:
        return self._unrolling.matches(node, self._at + node.offset)

    def lookup(self, node: n.Lookup) -> Value:
        return self._unrolling.entry(node, self._at + node.offset)

    def longest(self, node: n.Longest) -> Value:
        return self._unrolling.longest(node, self._at)

    def word_lookup(self, node: n.WordLookup, letters: Sequence[Value]) -> Value:
        formulas, table, words = self._formulas, node.table, [TRUE]
        for letter in letters:
            formulas.check_time()
            tests = [formulas.compare(letter, "=", Linear(k)) for k in range(len(table.letters))]
            words = [formulas.all([start, test]) for start in words for test in tests]
        *listed, others = table.units
        gains = ((units - others, word) for units, word in zip(listed, words, strict=True))
        return total([(others, TRUE), *gains])

    def column(self, node: n.Column) -> Value:
        return self._unrolling.number(node.input, self._at + node.offset)[1]

    def known(self, node: n.Known) -> Value:
        return self._unrolling.number(node.input, self._at + node.offset)[0]

    def ref(self, node: n.Ref) -> Value:
        return self._unrolling.read(node, self._at)

    def negation(self, node: n.Not, truth: Value) -> Value:
        return negated(self._formulas.as_truth(truth))

    def gate(self, node: n.Gate, truths: Sequence[Value]) -> Value:
        join = self._formulas.all if node.kind == "all" else self._formulas.any
        return join(map(self._formulas.as_truth, truths))

    def total(self, node: n.Sum, terms: Sequence[Value]) -> Value:
        return total((1, term) for term in terms)

    def product(self, node: n.Product, a: Value, b: Value) -> Value:
        return self._formulas.product(as_number(a), as_number(b))

    def extreme(self, node: n.Extreme, terms: Sequence[Value]) -> Value:
        sign = 1 if node.kind == "max" else -1
        return total([(sign, self._formulas.greatest([total([(sign, x)]) for x in terms]))])

    def compare(self, node: n.Compare, left: Value, right: Value) -> Value:
        return self._formulas.compare(left, node.relation, right)

    def select(self, node: n.Select, condition: Value, yes: Value, no: Value) -> Value:
        return self._formulas.select(
            self._formulas.as_truth(condition), as_number(yes), as_number(no)
        )

    def window(self, node: n.Window, clock: Value, term: Value, counts: Value) -> Value:
        return self._unrolling.window(node, self._at)

    def rounded(self, node: n.Rounded, a: Value, b: Value) -> Value:
        return time_formulas.rounded(self._formulas, node, as_number(a), as_number(b))

    def decode(self, node: n.Decode, parts: Sequence[Value]) -> Value:
        formulas, there = self._formulas, self._unrolling.places(node, self._at)
        for place, truth in zip(node.automaton.places, there, strict=False):
            formulas.require(negated(truth), formulas.as_truth(parts[3 * place.part]))
        return total(enumerate(there))

    def scan(self, node: n.Scan, term: Value, restart: Value) -> Value:
        unrolling, at, name = self._unrolling, self._at, self.current.name
        if node.kind == "sum" and node.extent.low >= 0 and unrolling.may_exist(at + node.back):
            # This follows from the rest, but bounds a count without a case for each restart.
            joined = total([(1, unrolling.value(name, at + node.back)), (1, term)])
            bounded = self._formulas.compare(unrolling.value(name, at), "<=", joined)
            self._formulas.require(negated(unrolling.inside(at)), bounded)
        return super().scan(node, term, restart)

    def choose(
        self,
        node: n.Choose,
        holds: Sequence[Value],
        ranked: Sequence[Value],
        strengths: Sequence[Value],
    ) -> Value:
        """Classes are compared in pairs. A running best is far slower to solve if they are many."""
        formulas, held = self._formulas, list(map(self._formulas.as_truth, holds))
        runs = [formulas.all(map(formulas.as_truth, x)) for x in zip(holds, ranked, strict=True)]

        def beats(i: int, j: int) -> Truth:
            if i > j:
                return negated(beats(j, i))
            if FALSE in (runs[i], runs[j]):
                return negated(runs[j])
            stronger = formulas.compare(strengths[i], ">=", strengths[j])
            return formulas.any([negated(runs[j]), formulas.all([runs[i], stronger])])

        gains = [(node.default, TRUE)]
        for i, truth in enumerate(held):
            formulas.check_time()
            wins = [formulas.any([negated(x), beats(i, j)]) for j, x in enumerate(held) if j != i]
            gains.append((i - node.default, formulas.all([truth, *wins])))
        return total(gains)
