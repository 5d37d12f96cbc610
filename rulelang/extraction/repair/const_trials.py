"""New values for the consts that have no slope, found by running the theory with each of a few.

Training leaves alone whatever a window in time, a function or a rounded value reads. Yet in a
theory such as `pump_alarm`, those are the very limits that the user wants tuned.
"""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Context, Decimal

from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction import editing
from rulelang.extraction.editing import Proposal
from rulelang.extraction.targets import Targets
from rulelang.program.nodes import Const
from rulelang.program.walk import walk
from rulelang.syntax import ast
from rulelang.syntax.durations import seconds_in

_FACTORS = (("1.25", "2", "4"), ("0.8", "0.5", "0.25"))
"""Each way is followed until it does worse."""
_TWO_DIGITS = Context(prec=2)


def exact_consts(theory: BaseTheory) -> list[ast.Number]:
    """The numbers of those consts. Durations and what a `::-` rule names are not among them."""
    program, statements = theory.program, theory.statements
    bodies = (each.body for each in program.pruned(program.exact).definitions.values())
    read = {node.span for node in walk(*bodies) if isinstance(node, Const)}
    frozen = (each for each in statements if isinstance(each, ast.Rule) and each.frozen)
    named = {n.text for each in frozen for n in each.descendants() if isinstance(n, ast.Name)}
    return [
        each.body
        for each in statements
        if isinstance(each, ast.ConstStatement) and isinstance(each.body, ast.Number)
        if not each.fixed and each.name.text not in named and each.body.span in read
        if each.body.value and seconds_in(each.body.span.text) is None
    ]


def proposals(theory: BaseTheory, targets: Targets) -> Iterator[Proposal]:
    numbers = exact_consts(theory)
    earned = targets.earned_by(theory).sum() if numbers else 0
    for number, factors in ((each, way) for each in numbers for way in _FACTORS):
        best = 0.0
        for factor in factors:
            value = _TWO_DIGITS.multiply(number.value, Decimal(factor)).normalize()
            edits = [(number.span, f"{value:f}")]
            tried = editing.applied(theory, edits)
            if not tried or (gain := float(targets.earned_by(tried).sum() - earned)) < best:
                break
            if gain > best:
                yield Proposal(best := gain, 0, edits)
