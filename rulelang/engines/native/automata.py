"""A cycle with few states as an automaton, which takes one shift for each position.

A *state* is what the cycle remembers, and a *case* is all else that it reads at one position. Each
state is tried with each case, starting from the zeros that padding leaves. A state is then named by
a multiple of 6, and a case has a word that holds the next state at each state's bit:

    state = words[case] >> state & 63

The remembered definitions become tests of that state, so the rest of the cycle is plain code.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod

from rulelang.engines.contract import Past
from rulelang.engines.native.channels import PAD, Channel, Coded
from rulelang.engines.native.graph import Graph
from rulelang.engines.native.simplify import is_gathered
from rulelang.engines.reference import Record, evaluator
from rulelang.program import Definition
from rulelang.program.nodes import Extent, Leaf, Node, Operation, Ref, Scan
from rulelang.program.walk import rewrite, walk

STATE_BITS = 6
MOST_CASES = 256
_MOST_STATES = 64 // STATE_BITS
_MOST_WORK = 1 << 14
"""In operations to try one state, since that is done in Python."""

_Place = tuple[Channel, int]
_State = tuple[int, ...]


class StateMachine(Operation):
    """Of (case,): the state. `cells` says what it holds: definitions, some positions back."""

    direction: int
    cells: Sequence[tuple[str, int]]
    states: Mapping[_State, int]
    words: Sequence[int]

    def _extent(self) -> Extent:
        return Extent(0, max(self.states.values()))

    def state(self, past: Past) -> int | None:
        """None if only data of other `Sizes` can lead there."""
        values = (past.values[n][-1 - k] if k < past.length else 0 for n, k in self.cells)
        return self.states.get(tuple(map(int, values)))


class Automata:
    def __init__(self, graph: Graph, shuffles: bool) -> None:
        self._graph, self._shuffles, self._bodies = graph, shuffles, dict(graph.bodies)
        self._places: dict[str, _Place | None] = {}
        """The one symbol that settles a definition. Tests of it are not tried in all mixtures."""
        for name, body in self._bodies.items():
            places = {self._place(leaf) for leaf in _leaves([body])}
            if len(places) == 1 and not isinstance(body, Scan):
                self._places[name] = places.pop()

    def _place(self, leaf: Leaf) -> _Place | None:
        if isinstance(leaf, Coded):
            return leaf.channel, leaf.offset
        return self._places.get(leaf.name) if isinstance(leaf, Ref) and not leaf.offset else None

    def replace(self, cycle: set[str]) -> None:
        """A cycle that has too many cases or states is left as it is."""
        names, reads = set(cycle), list(_leaves(self._bodies[name] for name in sorted(cycle)))
        for read in reads:
            if isinstance(read, Ref) and self._place(read) and read.name not in names:
                names.add(read.name)
                reads += _leaves([self._bodies[read.name]])
        tests: dict[_Place, list[Coded]] = {}
        own, others = list[Ref](), list[Leaf]()
        for read in dict.fromkeys(reads):
            if isinstance(read, Coded):
                tests.setdefault((read.channel, read.offset), []).append(read)
            elif isinstance(read, Ref) and read.name in cycle:
                own += [read] if read.offset else []
            elif not self._place(read):
                others.append(read)
        for read in own if self._graph.gapless else ():
            pad = self._graph.channels.pad(read.offset)
            tests.setdefault((pad.channel, pad.offset), []).append(pad)
        bodies = {name: body for name, body in self._bodies.items() if name in names}
        kinds = {place: _kinds(each) for place, each in tests.items()}
        for (_, offset), kind in kinds.items():
            if self._graph.gapless and not offset:
                del kind[PAD]
        choices = [sorted(set(each.values())) for each in kinds.values()] + [[0, 1]] * len(others)
        count = prod(map(len, choices))
        work = count * (len(list(walk(*bodies.values()))) + sum(abs(each.offset) for each in own))
        is_small = count <= MOST_CASES and work <= _MOST_WORK
        if not (own and is_small and all(each.extent.truth for each in others)):
            return
        columns = list(zip(*product(*choices), strict=True))
        codes = dict(zip(kinds, columns, strict=False))
        rows = {_row(t): [t.entries[c] for c in codes[at]] for at in tests for t in tests[at]}
        rows.update(zip(map(_row, others), map(list, columns[len(kinds) :]), strict=True))
        if found := _explored(bodies, own, rows, codes, count):
            direction = 1 if own[0].offset < 0 else -1
            self._install(StateMachine((self._case(kinds, others),), direction, *found))

    def _case(self, kinds: Mapping[_Place, Mapping[int, int]], others: Sequence[Leaf]) -> Ref:
        """A number with a digit for each symbol's kind, and then for each other truth value."""
        graph, weight = self._graph, 1 << len(others)
        terms = [graph.product(each, graph.const(1 << n)) for n, each in enumerate(others[::-1])]
        for (channel, offset), kind in reversed(list(kinds.items())):
            digits = {code: n * weight for n, code in enumerate(sorted(set(kind.values())))}
            values = {code: digits[first] for code, first in kind.items()}
            usual = next(reversed(values.values()))
            entries = graph.channels.entries(values, usual, False)
            term = graph.coded(Coded(channel, entries, offset=offset))
            terms.append(graph.stored(term) if is_gathered(term, self._shuffles) else term)
            weight *= len(digits)
        return graph.temporary(graph.combined("sum", terms), number=True)

    def _install(self, automaton: StateMachine) -> None:
        graph = self._graph
        state = graph.temporary(automaton)
        for cell, (name, back) in enumerate(automaton.cells):
            if back:
                continue
            held = {
                graph.compare(state, "=", graph.const(number)): values[cell]
                for values, number in automaton.states.items()
                if values[cell]
            }
            if graph.bounds[name].truth:
                graph.bodies[name] = graph.combined("any", list(held))
            else:
                terms = [graph.product(test, graph.const(value)) for test, value in held.items()]
                graph.bodies[name] = graph.combined("sum", terms)


def _leaves(bodies: Iterable[Node]) -> Iterable[Leaf]:
    return (node for node in walk(*bodies) if isinstance(node, Leaf))


def _kinds(tests: Sequence[Coded]) -> dict[int, int]:
    """For each code, the first that the tests cannot tell from it. The last stands for the rest."""
    codes = sorted({PAD, *(code for test in tests for code in test.entries.listed)})
    codes += sorted(set(range(tests[0].channel.codes)) - set(codes))[:1]
    firsts: dict[object, int] = {}
    return {c: firsts.setdefault((c == PAD, *(t.entries[c] for t in tests)), c) for c in codes}


def _row(leaf: Leaf) -> str:
    """Where a leaf's value in each case is kept."""
    return leaf.name if isinstance(leaf, Ref) and not leaf.offset else f"<{id(leaf)}>"


def _explored(
    bodies: Mapping[str, Node],
    own: Sequence[Ref],
    rows: Mapping[str, list[int]],
    codes: Mapping[_Place, Sequence[int]],
    count: int,
) -> tuple[list[tuple[str, int]], dict[_State, int], list[int]] | None:
    """An automaton's cells, states and words. To the reference engine, a case is a position."""

    def flat(node: Node) -> Node:
        return Ref(_row(node), node.extent) if isinstance(node, Leaf) else node

    record, cases = Record(), range(count)
    record.rows.update(rows)
    definitions = [Definition(name, rewrite(body, flat)) for name, body in bodies.items()]
    steps = {each.name: evaluator(each, record) for each in definitions}
    cells = list(dict.fromkeys((ref.name, k) for ref in own for k in range(abs(ref.offset))))
    back = 1 if own[0].offset > 0 else -1
    # Where a case has padding behind it, the cycle is 0 there, whatever the state says.
    padded = {(at * back - 1, i) for (_, at), row in codes.items() for i in cases if row[i] == PAD}
    pending, words = [(0,) * len(cells)], [0] * count
    states = {pending[0]: 0}
    for state in pending:
        before = {
            (name, k): [0 if (k, i) in padded else value for i in cases]
            for (name, k), value in zip(cells, state, strict=True)
        }
        record.moment += 1
        record.rows.update((_row(ref), before[ref.name, abs(ref.offset) - 1]) for ref in own)
        for name, evaluate in steps.items():
            record.rows[name] = [int(evaluate(i)) for i in cases]
        after = [before[name, k - 1] if k else record.rows[name] for name, k in cells]
        for case, following in enumerate(zip(*after, strict=True)):
            if following not in states:
                states[following] = STATE_BITS * len(states)
                pending.append(following)
            words[case] |= states[following] << states[state]
        if len(states) > _MOST_STATES:
            return None
    return cells, states, words
