"""What `rulelang prove` asks: properties, sameness, and rules that do nothing."""

from __future__ import annotations

import time
from dataclasses import replace
from itertools import takewhile
from random import Random
from typing import Any, Literal, NamedTuple

from rulelang.errors import counted
from rulelang.program import Program, Property
from rulelang.program.nodes import Gate, Node, Not, Ref
from rulelang.program.passes import CompiledRule, extended, rules_of
from rulelang.verify import display
from rulelang.verify.claims import Claim, evaluate_nodes
from rulelang.verify.comparing import Sameness
from rulelang.verify.generate.planting import Planter
from rulelang.verify.grammars import paths_of, where_paths_fit
from rulelang.verify.outcomes import Outcome
from rulelang.verify.records import batch_of
from rulelang.verify.solve.proving import TIMEOUT, Verdict, decide, is_proved

_SAMPLES = 4
"""The records drawn for each rule, which show most rules to be needed without the solver."""


def _remark(verdict: Verdict, timeout: float) -> str:
    searched = f"; none has {counted(verdict.searched, 'position')} or fewer"
    searched = searched if verdict.searched else ""
    if verdict.counterexample:
        size = counted(len(verdict.counterexample.record), "position")
        if verdict.is_shortest:
            return f"a shortest counterexample has {size}"
        return f"a counterexample has {size}, but may not be a shortest{searched}"
    if verdict.unconfirmed:
        size = counted(verdict.unconfirmed, "position")
        return (
            f"a record of {size} seems to break it, but {timeout:g} s are too few to confirm that"
        )
    if verdict.route:
        return "the grammar has a path that may break it, but no record was found that takes it"
    if verdict.status == "unknown":
        return f"no proof or counterexample in {timeout:g} s{searched}"
    return ""


def _never(program: Program, node: Node) -> Claim:
    return Claim(extended(program, {"it never holds": Not((node,))}), "it never holds")


def prove_property(program: Program, each: Property, timeout: float = TIMEOUT) -> Outcome:
    """Decide a property for records of every length, and say if its premise can never hold."""
    deadline, program = time.monotonic() + timeout, where_paths_fit(program)
    verdict = decide(Claim(program, each.holds), timeout)
    remark, example = _remark(verdict, timeout), verdict.counterexample
    if verdict.status == "proved" and each.premise:
        left = min(deadline - time.monotonic(), timeout / 10)
        if is_proved(_never(program, Ref(each.premise)), left):
            remark = "but it is vacuous, since its premise can never hold"
    details = display.refutation(program, example, each.holds, each.title) if example else []
    if verdict.route:
        details = display.labelling(program, verdict.route)
    return Outcome(verdict.status, "property", each.title, each.span, remark, details, example)


def prove_same(
    ours: Program, theirs: Program, names: tuple[str, str], timeout: float = TIMEOUT
) -> Outcome:
    """Decide whether two theories behave the same. `names` are what the outcome calls them."""
    comparison = Sameness(ours, theirs)
    deadline, earnings = time.monotonic() + timeout, comparison.of_earnings()
    if earnings and is_proved(earnings, timeout / 2):
        verdict = Verdict("proved")
    else:
        verdict = decide(comparison.claim, deadline - time.monotonic())
    claim = {"proved": "behave the same", "refuted": "differ", "unknown": "may differ"}
    title = f"{names[0]} and {names[1]} {claim[verdict.status]}"
    example, details = verdict.counterexample, []
    if example:
        details = comparison.explained(example, names)
        if pasted := comparison.statement(example, f"unlike {names[1]}"):
            details += [f"This test passes on {names[0]} alone:", *pasted]
    remark = _remark(verdict._replace(route=None), timeout)
    if verdict.status == "unknown" and len(paths_of(comparison.claim.program)) > 1:
        remark = "their grammars or strengths differ, but no record was found that shows it"
    return Outcome(verdict.status, "comparison", title, None, remark, details, example)


class Idle(NamedTuple):
    """A rule that was proved to do nothing, or that was not shown to do something."""

    rule: CompiledRule
    status: Literal["dead", "redundant", "undecided"]


def idle_rules(program: Program, timeout: float = TIMEOUT) -> list[Idle]:
    """The rules that never fire, and those that fire only where another for their head does.

    All of them can be dropped together: of two that are alike, only the later is named. They share
    the time, and one that is hard to decide leaves some for the others.
    """
    deadline, program = time.monotonic() + timeout, replace(program, anchor=None)
    rules, found = rules_of(program), []
    doubtful = _doubtful(program, rules, deadline - timeout / 2)
    for done, rule in enumerate(reversed(doubtful)):
        others = [each for each in rules if each.head == rule.head and each is not rule]
        seconds = (deadline - time.monotonic()) / min(len(doubtful) - done, 4)
        alone = (
            decide(_never(program, _alone(rule, others)), seconds, shortest=False).status
            if seconds > 0
            else "unknown"
        )
        if alone == "unknown":
            found.append(Idle(rule, "undecided"))
        elif alone == "proved":
            dead = not others or is_proved(_never(program, rule.gates[-1]), seconds)
            found.append(Idle(rule, "dead" if dead else "redundant"))
            rules.remove(rule)
    return found[::-1]


def _alone(rule: CompiledRule, others: list[CompiledRule]) -> Node:
    """That only this rule fires. In a cycle, any round counts: later ones may rest on it."""
    rounds = [
        Gate((gate, Not((Gate(tuple(other.gates[i] for other in others), "any"),))), "all")
        for i, gate in enumerate(rule.gates)
    ]
    return Gate(tuple(rounds), "any")


def _doubtful(program: Program, rules: list[CompiledRule], deadline: float) -> list[CompiledRule]:
    """The rules that fire alone on no sample record."""
    planter, random = Planter(program), Random(0)
    aims = takewhile(lambda _: time.monotonic() < deadline, planter.rules * _SAMPLES)
    records = [planter.record(random, aim) for aim in aims]
    fires = evaluate_nodes(program, batch_of(records, program.inputs), (r.gates[-1] for r in rules))
    firing: dict[str, Any] = dict.fromkeys(program.predicates, 0)
    for rule, fired in zip(rules, fires, strict=True):
        firing[rule.head] += fired.astype(int)
    pairs = zip(rules, fires, strict=True)
    return [rule for rule, fired in pairs if not (fired & (firing[rule.head] == 1)).any()]
