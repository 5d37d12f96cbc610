"""A stretch of one unknown record, as formulas.

Position 0 lies in the record. Either end may fall anywhere, or out of sight: `inside(i)` is itself
an unknown. A definition is written out where it is read, but for the *state*: the definitions
through which a cycle or a scan reads other positions. State is a free variable until it is *tied*
to its definition there. Every real record fits the formulas however much is tied, so what cannot
happen here can happen in no record. Once both ends are fixed and all between is tied, only real
records fit.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from rulelang.program import LABEL, Group, Program
from rulelang.program import nodes as n
from rulelang.program.walk import rewrite, walk
from rulelang.verify.letters import Letters
from rulelang.verify.records import LARGEST, Cell, Record, number_of
from rulelang.verify.solve.formulas import (
    FALSE,
    TRUE,
    Formulas,
    Linear,
    Truth,
    counted,
    negated,
    total,
)

Value = Truth | Linear
_ZERO = Linear(0)


def state_of(program: Program) -> dict[str, int]:
    """Each definition that is state, with the farthest offset at which its own cycle reads it."""
    state: dict[str, int] = {}
    for direction, definitions in program.groups:
        own = {definition.name for definition in definitions}
        for definition in definitions:
            if isinstance(definition.body, n.Scan):
                state[definition.name] = -direction
            for ref in definition.refs:
                if ref.offset and ref.name in own:
                    state[ref.name] = max(state.get(ref.name, 0), ref.offset, key=abs)
    return state


def without_arithmetic(program: Program) -> Program:
    """The program with a free truth for each comparison of numbers. It can do all that it could."""
    free: dict[n.Node, n.Node] = {}

    def freed(node: n.Node) -> n.Node:
        if not isinstance(node, n.Compare):
            return node
        if isinstance(node.operands[0], n.Ref) and node.operands[0].name == LABEL:
            return node
        # Whether an input that is declared nowhere has a value: nothing else bears on that.
        return free.setdefault(node, n.Known(f"comparison {len(free)}"))

    groups = (
        Group(direction, tuple(replace(d, body=rewrite(d.body, freed)) for d in definitions))
        for direction, definitions in program.groups
    )
    return replace(program, groups=tuple(groups))


class Unrolling:
    """With `from_start`, position 0 is the record's first."""

    def __init__(
        self, program: Program, letters: Mapping[str, Letters], deadline: float, from_start: bool
    ) -> None:
        self.formulas = Formulas(deadline)
        self.real = self.formulas.truth() if any(e.opaque for e in letters.values()) else TRUE
        """Holds where each opaque pattern matches as it does on the symbol chosen."""
        self.stateful: dict[int, None] = {}
        """The positions at which some state is read."""
        self._program, self._letters, self._from_start = program, letters, from_start
        self._state = state_of(program)
        self._places, self._inside = [0], {0: TRUE}
        self._values: dict[tuple[str, int], Value] = {}
        self._untied: dict[tuple[str, int], None] = {}
        self._symbols: dict[tuple[str, int], dict[str, Truth]] = {}
        self._numbers: dict[tuple[str, int], tuple[Truth, Linear]] = {}
        self._matches: dict[tuple[str, object, int], Truth] = {}
        self._order = cache(lambda name: list(walk(program.definitions[name].body)))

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
        value = self._value(ref.name, at + ref.offset)
        if not ref.offset or (ref.name in self._state and not ref.edge):
            return value
        if isinstance(value, Linear):
            return self.formulas.select(inside, value, _ZERO)
        return self.formulas.either(inside, value, TRUE if ref.edge else FALSE)

    def broken(self, name: str, at: int) -> Truth:
        """That the position is in the record, and the definition false there."""
        if (inside := self.inside(at)) == FALSE:
            return FALSE
        return self.formulas.all([inside, negated(self._truth(self._value(name, at)))])

    def _value(self, name: str, at: int) -> Value:
        pending = [(name, at)]
        while pending:
            here, place = key = pending[-1]
            if key in self._values:
                pending.pop()
            elif here in self._state:
                self._values[key] = self._variable(here, place)
            else:
                read = ((r.name, place + r.offset) for r in self._program.definitions[here].refs)
                if wanted := [k for k in read if k not in self._values and self._possible(k[1])]:
                    pending += wanted
                else:
                    self._values[key] = self._body(here, place)
        return self._values[name, at]

    def _possible(self, at: int) -> bool:
        return self.inside(at) != FALSE

    def _variable(self, name: str, at: int) -> Value:
        """A piece of state, which is false or 0 past the ends."""
        formulas, body = self.formulas, self._program.definitions[name].body
        self._untied[name, at] = self.stateful[at] = None
        if body.extent.truth:
            formulas.require(self.inside(at), negated(truth := formulas.truth()))
            return truth
        number = formulas.integer()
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
                same = self.formulas.compare(counted(variable), "=", counted(body))
                self.formulas.require(negated(self.inside(at)), same)
                del self._untied[name, at]

    def at_most(self, longest: int) -> Truth:
        """That a record from position 0 has no more positions than this. All its state is tied."""
        self.tie(range(longest))
        short = negated(self.inside(longest))
        for name in self._state:
            scan = self._program.definitions[name].body
            if isinstance(scan, n.Scan) and scan.kind == "sum":
                self._bound(name, scan, range(longest)[:: scan.direction], short)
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
                reached, limit = total([(sign, counted(self._values[name, at]))]), steps * most
                full = formulas.compare(reached, ">=", Linear(limit))
                formulas.require(negated(short), formulas.compare(reached, "<=", Linear(limit)))
                formulas.require(negated(short), negated(full), was_full)
                was_full = full

    def _body(self, name: str, at: int) -> Value:
        self.formulas.check_time()
        made: dict[n.Node, Value] = {}
        for node in self._order(name):
            if isinstance(node, n.Leaf):
                made[node] = self._leaf(node, at)
            elif isinstance(node, n.Scan):
                made[node] = self._scan(node, name, at, *(made[c] for c in node.children))
            else:
                made[node] = self._operation(node, [made[child] for child in node.children])
        return made[node]

    def _leaf(self, node: n.Leaf, here: int) -> Value:
        if isinstance(node, n.Ref):
            return self.read(node, here)
        at = here + node.offset
        if isinstance(node, n.Pad):
            return negated(self.inside(at))
        if isinstance(node, n.Known | n.Column):
            return self._number(node.input, at)[isinstance(node, n.Column)]
        if isinstance(node, n.Match):
            if (key := (node.input, node.symbols, at)) not in self._matches:
                self._matches[key] = self._match(node, at)
            return self._matches[key]
        assert isinstance(node, n.Lookup)
        pad, options = node.table.units(None), self._symbol(node.input, at).items()
        gains = ((node.table.units(symbol) - pad, counted(chosen)) for symbol, chosen in options)
        return total([(1, Linear(pad)), *gains])

    def _match(self, node: n.Match, at: int) -> Truth:
        formulas, letters = self.formulas, self._letters[node.input]
        options = self._symbol(node.input, at).items()
        holds = formulas.any(chosen for symbol, chosen in options if node.accepts(symbol))
        if node.symbols not in letters.opaque:
            return holds
        unnamed = formulas.any(chosen for symbol, chosen in options if symbol not in letters.named)
        return formulas.either(formulas.all([unnamed, negated(self.real)]), formulas.truth(), holds)

    def _symbol(self, name: str, at: int) -> dict[str, Truth]:
        if (name, at) not in self._symbols:
            self.formulas.check_time()
            symbols = self._letters[name].distinct
            options = self.formulas.choice(len(symbols), self.inside(at))
            self._symbols[name, at] = dict(zip(symbols, options, strict=True))
        return self._symbols[name, at]

    def _number(self, name: str, at: int) -> tuple[Truth, Linear]:
        if not self._possible(at):
            return FALSE, _ZERO
        if (name, at) not in self._numbers:
            formulas = self.formulas
            known, units = self._numbers[name, at] = formulas.truth(), formulas.integer()
            formulas.require(self.inside(at), negated(known))
            formulas.require(known, formulas.compare(units, "=", _ZERO))
            formulas.require(formulas.compare(units, "<=", Linear(LARGEST)))
            formulas.require(formulas.compare(units, ">=", Linear(-LARGEST)))
        return self._numbers[name, at]

    def _truth(self, value: Value) -> Truth:
        return self.formulas.compare(value, "!=", _ZERO) if isinstance(value, Linear) else value

    def _operation(self, node: n.Node, parts: list[Value]) -> Value:
        formulas = self.formulas
        match node:
            case n.Const(units=units):
                return Linear(units)
            case n.Not():
                return negated(self._truth(parts[0]))
            case n.Gate(kind=kind):
                return (formulas.all if kind == "all" else formulas.any)(map(self._truth, parts))
            case n.Product():
                return formulas.product(*map(counted, parts))
            case n.Sum():
                return total((1, term) for term in _aligned(node.operands, parts))
            case n.Extreme(kind=kind):
                return self._extreme(kind, _aligned(node.operands, parts))
            case n.Compare(relation=relation):
                left, right = _aligned(node.operands[:2], parts[:2])
                return formulas.compare(left, relation, right)
            case n.Select():
                yes, no = _aligned(node.operands[1:], parts[1:])
                return formulas.select(self._truth(parts[0]), yes, no)
            case n.Choose():
                return self._choose(node, parts)
        raise TypeError(node)

    def _extreme(self, kind: str, numbers: Sequence[Linear]) -> Linear:
        sign = 1 if kind == "max" else -1
        return total([(sign, self.formulas.greatest([total([(sign, x)]) for x in numbers]))])

    def _scan(self, node: n.Scan, name: str, at: int, term: Value, restart: Value) -> Linear:
        formulas, term, back = self.formulas, counted(term), at - node.direction
        if not self._possible(back):
            return term
        before = counted(self._value(name, back))
        if node.kind != "sum":
            joined = self._extreme(node.kind, [before, term])
        else:
            joined = total([(1, before), (1, term)])
            if node.extent.low >= 0:
                # This follows from the rest, but bounds a count without a case for each restart.
                bounded = formulas.compare(counted(self._values[name, at]), "<=", joined)
                formulas.require(negated(self.inside(at)), bounded)
        anew = formulas.any([self._truth(restart), negated(self.inside(back))])
        return formulas.select(anew, term, joined)

    def _choose(self, node: n.Choose, parts: list[Value]) -> Linear:
        formulas, strengths = self.formulas, _aligned(node.operands[2::3], parts[2::3])
        holds = [self._truth(part) for part in parts[::3]]
        ranked = [
            formulas.all([truth, self._truth(part)])
            for truth, part in zip(holds, parts[1::3], strict=True)
        ]

        def beats(i: int, j: int) -> Truth:
            if i > j:
                return negated(beats(j, i))
            if FALSE in (ranked[i], ranked[j]):
                return negated(ranked[j])
            stronger = formulas.compare(strengths[i], ">=", strengths[j])
            return formulas.any([negated(ranked[j]), formulas.all([ranked[i], stronger])])

        gains = []
        for i, truth in enumerate(holds):
            formulas.check_time()
            rivals = [(j, other) for j, other in enumerate(holds) if j != i]
            wins = [formulas.any([negated(other), beats(i, j)]) for j, other in rivals]
            gains.append((i - node.default, counted(formulas.all([truth, *wins]))))
        return total([(1, Linear(node.default)), *gains])

    def record(self, longest: int) -> Record:
        """The record of the last solution, where it starts at 0 and is no longer than this."""
        length = 1 + max(at for at in self._places if at < longest and self._holds(at))
        return tuple(
            tuple(self._cell(source.name, source.places, at) for source in self._program.inputs)
            for at in range(length)
        )

    def _holds(self, at: int) -> int:
        return self.formulas.value(self._inside[at])

    def _cell(self, name: str, places: int, at: int) -> Cell:
        value = self.formulas.value
        if name in self._letters:
            options = self._symbols.get((name, at), {}).items()
            return next((s for s, truth in options if value(truth)), self._letters[name].symbols[0])
        known, units = self._numbers.get((name, at), (TRUE, _ZERO))
        return number_of(value(units), places) if value(known) else None


def _aligned(nodes: Sequence[n.Node], parts: Sequence[Value]) -> list[Linear]:
    scale = max(node.extent.scale for node in nodes)
    return [
        total([(10 ** (scale - node.extent.scale), counted(part))])
        for node, part in zip(nodes, parts, strict=True)
    ]
