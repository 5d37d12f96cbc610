"""Deciding a claim for records of every length.

If a claim fails in some record, it has a first failure there: a position where it is false, with
none before. Induction asks the solver for such a position, in a stretch whose ends and outermost
state are unknown. If there is none, the claim is proved; a record's start is one of the cases that
the solver ruled out, so no base case is left. The same goes for a last failure, and backward state.

If there is one, it may be of no real record. So three things take turns, with more time each turn:
a search of whole records up to a length, invariants that narrow the state, and a longer stretch.

A claim that reads a grammar's path is proved for every path, chosen or not. `path_search` comes
first, and the solver helps with arithmetic. Neither knows which path a record has, so only drawn
records can refute it.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import count
from math import inf
from random import Random
from typing import Literal, NamedTuple

from rulelang.program import Program
from rulelang.program.nodes import Ref
from rulelang.program.reach import state_of
from rulelang.verify.claims import Claim, Counterexample
from rulelang.verify.generate.planting import Aim, Planter
from rulelang.verify.generate.shrinking import plainer, redrawn, shortened
from rulelang.verify.grammars import Witness, paths_of, without_earnings
from rulelang.verify.records import Record
from rulelang.verify.solve.formulas import TRUE, OutOfTime, negated, solver_module
from rulelang.verify.solve.invariants import Bounds, Guess, Signs, States, features_of, sampled
from rulelang.verify.solve.path_search import Breach, breach
from rulelang.verify.solve.unrolling import FURTHER, Unrolling, without_arithmetic

TIMEOUT = 30.0
"""The seconds that one claim may take, by default."""

_FIRST_TURN = 0.5
_SAMPLES = 60
_DRAWN = 100
"""The records drawn in the first turn, for a claim that reads a path."""
_LAST_TURN = 2
"""The turn in which drawing stops, where no proof can be hoped for."""
_LONGEST_STEP = 100
_LONGEST = 1 << 17
"""The longest record searched, and the longest stretch."""
_REPLAY_SPEED = 1_000_000
"""About how many terms the reference engine reads in a second."""
_GRACE = 1.0
"""The seconds past the deadline in which a counterexample may still be confirmed."""


class Verdict(NamedTuple):
    """What came of trying to prove a claim.

    `searched` is a length up to which no record breaks it. `unconfirmed` is the length of a
    counterexample that there was no time to replay. `route` is a path through the grammar that
    may break it, but was chosen on no record that was tried.
    """

    status: Literal["proved", "refuted", "unknown"]
    counterexample: Counterexample | None = None
    searched: int = 0
    unconfirmed: int = 0
    route: Witness | None = None

    @property
    def is_shortest(self) -> bool:
        return bool(self.counterexample and len(self.counterexample.record) == self.searched + 1)


def is_proved(claim: Claim, timeout: float) -> bool:
    """`decide`, with no search for a record once a path is known to stand in the way of a proof."""
    solver_module()
    prover = _Prover(claim, time.monotonic() + timeout, only_proof=True)
    return prover.decide(shortest=False).status == "proved"


def decide(claim: Claim, timeout: float = TIMEOUT, *, shortest: bool = True) -> Verdict:
    """Prove or refute a claim in `timeout` seconds. Without `shortest`, any refutation will do."""
    solver_module()
    return _Prover(claim, time.monotonic() + timeout).decide(shortest)


class _Prover:
    def __init__(self, claim: Claim, deadline: float, only_proof: bool = False) -> None:
        self._claim, self._deadline, self._only_proof = claim, deadline, only_proof
        self._paths = len(paths_of(claim.program))
        self._program = without_earnings(claim.program).pruned([claim.holds])
        self._breach: Breach | None = None
        reaches = state_of(self._program).values()
        self._directions = sorted({1 if reach < 0 else -1 for reach in reaches}, reverse=True)
        self._lemmas: dict[tuple[type[Guess], int], Guess] = {}
        """The latest proved guess of each kind, in each direction."""
        self._unsettled: dict[tuple[type[Guess], int, int], Guess] = {}
        """The guesses that ran out of time, to go on from."""
        self._searched = claim.least - 1
        self._cleared = self._searched
        """The same, but with only the symbols that are at hand for an opaque pattern."""
        self._found: Record | None = None
        self._samples: list[Record] = []

    def decide(self, shortest: bool) -> Verdict:
        for seconds, attempt in self._attempts():
            if (now := time.monotonic()) >= self._deadline:
                break
            with suppress(OutOfTime):
                if attempt(min(now + seconds, self._deadline)):
                    return Verdict("proved")
            if self._found:
                break
        if not self._found:
            route = self._breach.route if self._breach else None
            return Verdict("unknown", searched=self._searched, route=route)
        if shortest or self._replay_seconds(self._found) > _GRACE:
            self._found = shortened(self._claim, self._found, self._deadline)
        self._deadline -= (replay := self._replay_seconds(self._found))
        if replay > _GRACE and time.monotonic() > self._deadline + _GRACE:
            return Verdict("unknown", searched=self._searched, unconfirmed=len(self._found))
        if shortest:
            with suppress(OutOfTime):
                self._shorten()
            self._found = plainer(self._claim, self._found, self._deadline)
        return Verdict("refuted", self._claim.replayed(self._found), self._searched)

    def _replay_seconds(self, record: Record) -> float:
        """A replay cannot be stopped, and wide windows on a long record would take it hours."""
        terms = sum(len(each.leaves) for each in self._claim.program.definitions.values())
        terms += sum(10 * len(each.automaton.states) for each in paths_of(self._program).values())
        return terms * len(record) / _REPLAY_SPEED

    def _attempts(self) -> Iterator[tuple[float, Callable[[float], bool]]]:
        """Each step, with its seconds. It takes a deadline, and says if the claim is proved."""
        for turn in count():
            seconds, depth = _FIRST_TURN * 2.0 ** min(turn, 30), 1 << min(turn, 12)
            ways = self._directions or [0]
            if self._paths == 1 and not self._breach:
                yield 4 * seconds, self._search_paths
            is_hopeless = bool(self._breach and self._breach.is_sure)
            if is_hopeless or (self._paths > 1 and turn):
                if self._only_proof or turn > _LAST_TURN:
                    return
                yield inf, partial(self._draw, turn)
                continue
            yield from ((seconds, partial(self._induct, way, depth, bare=True)) for way in ways)
            inductions = [(seconds, partial(self._induct, way, depth)) for way in ways]
            yield from inductions
            if self._paths:
                yield seconds, partial(self._draw, turn)
            else:
                if not turn:
                    yield seconds, self._sample
                yield seconds, partial(self._search, min(self._claim.least + 4 * 4**turn, _LONGEST))
            for kind in (Signs, States, Bounds)[: 2 + (turn > 1)] if self._directions else ():
                for direction in self._directions:
                    yield seconds, partial(self._strengthen, kind, direction, turn)
                yield from inductions
            if self._cleared >= _LONGEST and depth < 1 << turn:
                return

    def _earlier(self, unrolling: Unrolling, direction: int, depth: int) -> Sequence[int]:
        """Tie the state round what has been read. Gives positions that come before 0."""
        for _ in range(depth):
            unrolling.tie()
        near = [-direction * back for back in range(1, depth + 1)] if direction else []
        return list(
            dict.fromkeys([*near, *(at for at in unrolling.stateful if at * direction < 0)])
        )

    def _assume_lemmas(self, unrolling: Unrolling) -> None:
        for at in list(unrolling.stateful):
            for lemma in self._lemmas.values():
                unrolling.formulas.require(lemma.holds(unrolling, at))

    @cached_property
    def _bare(self) -> Program:
        return without_arithmetic(self._program).pruned([self._claim.holds])

    def _induct(self, direction: int, depth: int, deadline: float, bare: bool = False) -> bool:
        """With `bare`, by logic alone: much quicker where windows are wide, and often enough."""
        holds, anchor = self._claim.holds, self._claim.program.anchor
        program = self._bare if bare else self._program
        unrolling = Unrolling(program, self._claim.letters, deadline, from_start=bool(anchor))
        broken = unrolling.broken(holds, (anchor or 1) - 1)
        if anchor:
            unrolling.tie(range(anchor))
        for at in self._earlier(unrolling, 0 if anchor else direction, depth):
            unrolling.formulas.require(negated(unrolling.broken(holds, at)))
        if self._paths:
            unrolling.follow_paths()
        if not bare:
            self._assume_lemmas(unrolling)
        return not unrolling.formulas.solve(broken)

    def _strengthen(
        self, kind: type[Bounds | States], direction: int, turn: int, deadline: float
    ) -> bool:
        """Find an invariant of the state, for later inductions to assume."""
        features = features_of(
            self._program, self._claim.holds, direction, history=min(turn // 2, 4)
        )
        key = (kind, direction, len(features))
        if key not in self._unsettled:
            self._unsettled[key] = kind(features, sampled(self._claim, features, self._samples))
        guess = self._unsettled[key]
        unrolling = Unrolling(self._program, self._claim.letters, deadline, from_start=False)
        guess.values(unrolling, 0)
        earlier = self._earlier(unrolling, direction, 1 + turn)
        for at in earlier:
            guess.values(unrolling, at)
        self._assume_lemmas(unrolling)
        guess.settle(unrolling, earlier)
        self._lemmas[kind, direction] = self._unsettled.pop(key)
        return False

    def _search_paths(self, deadline: float) -> bool:
        self._breach = breach(self._claim, deadline)
        if self._breach:
            self._searched = len(self._breach.route.steps) - 1
        return not self._breach

    @cached_property
    def _planter(self) -> Planter:
        return Planter(self._claim.program)

    def _draw(self, turn: int, deadline: float) -> bool:
        """Draw records for the path that may break the claim, and for other paths."""
        claim, random, count = self._claim, Random(turn), _DRAWN << min(turn, 4)
        records = self._planter.against(claim.holds, count, turn, deadline=deadline)
        self._samples = self._samples or records[:_SAMPLES]
        while self._breach and len(records) < 1.5 * count and time.monotonic() < deadline:
            aim = Aim(Ref(claim.holds), False)
            records.append(self._planter.along(random, self._breach.route, aim))
        self._found = claim.shortest_failing(records)
        return False

    def _sample(self, deadline: float) -> bool:
        planter = self._planter
        while len(self._samples) < _SAMPLES and not self._found:
            records = planter.against(self._claim.holds, 10, len(self._samples), deadline=deadline)
            self._samples += records
            self._found = self._claim.shortest_failing(records)
            if time.monotonic() > deadline:
                break
        return False

    @cached_property
    def _whole(self) -> Unrolling:
        return Unrolling(self._claim.program, self._claim.letters, self._deadline, from_start=True)

    def _search(self, longest: int, deadline: float) -> bool:
        self._whole.formulas.deadline = deadline
        while self._cleared < longest and not self._found:
            beyond = self._cleared - self._claim.least + 1
            self._try(min(self._cleared + max(beyond // 2, 2), longest))
        return False

    def _shorten(self) -> None:
        if self._paths:
            if self._found and len(self._found) > self._searched + 1:
                self._found = redrawn(self._claim, self._found, self._deadline)
            return
        self._whole.formulas.deadline = self._deadline
        # What sampling and shrinking leave is most often a shortest record, so that is tried first.
        first = self._found
        while self._found and (gap := len(self._found) - 1 - self._cleared) > 0:
            step = gap if self._found is first else (gap + 1) // 2
            self._try(self._cleared + min(step, _LONGEST_STEP))

    def _try(self, longest: int) -> None:
        """Look for a counterexample among all the records up to a length."""
        unrolling, anchor = self._whole, self._claim.program.anchor
        places = [anchor - 1] if anchor else range(longest)
        broken = unrolling.formulas.any([unrolling.broken(self._claim.holds, at) for at in places])
        wanted = broken, unrolling.at_most(longest)
        is_possible = unrolling.formulas.solve(*wanted, unrolling.real)
        for digits in FURTHER if is_possible else ():
            short = unrolling.within(digits)
            if short == TRUE or unrolling.formulas.solve(*wanted, unrolling.real, short):
                record = unrolling.record(longest)
                # Of a logarithm, for one, the solver knows too little to be believed.
                if self._claim.program.exact and not self._claim.failures([record]):
                    break
                self._found = record
                return
        self._cleared = longest
        exact = not any(letters.opaque for letters in self._claim.letters.values())
        exact &= not self._claim.program.time
        if not is_possible and (exact or not unrolling.formulas.solve(*wanted)):
            self._searched = longest
