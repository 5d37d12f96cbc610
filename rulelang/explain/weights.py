"""A model's label, by what weighed most in it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rulelang.explain import wording
from rulelang.explain.facts import Facts
from rulelang.explain.steps import Step
from rulelang.program import LABEL

if TYPE_CHECKING:
    from rulelang.learning.base_model import BaseModel
    from rulelang.learning.network.influence import InputWeight, RuleWeight

_MOST = 8
"""How many parts of the theory, and how many positions, are listed."""
_SHARED = {
    "rules": "the rules",
    "features": "the features",
    "inputs": "the inputs, read without the rules",
    "prior": "what the model says with none of these",
}


def model_step(model: BaseModel, facts: Facts, at: int) -> Step:
    """The model's label at a position (from 0), with the rules and inputs that weighed most."""
    found, classes = model.influence(facts.batch, at), model.program.classes
    label, rival = classes[found.label], classes[found.rival].name
    chances = dict(zip((c.name for c in classes), found.probabilities.tolist(), strict=True))
    listed = wording.chances(chances, label.name)
    details = {"class": label.name, "label": label.labels[0], "rival": rival}
    chooser = "the rules as written" if found.cues else "the trained rules"
    verdict = f"{found.verdict:+.2f}  the choice of label by {chooser}"
    rules = [Step("weight", LABEL, at + 1, verdict, details={"weight": found.verdict})]
    rules += [_rule(each, at) for each in found.rules[:_MOST] if each.weight]
    rules.sort(key=lambda step: -abs(step.details["weight"]))
    inputs = [_input(each, facts) for each in found.inputs[:_MOST] if each.weight]
    positions = Step("positions", "", at + 1, "the positions that weighed most", because=inputs)
    if cues := [_cue(title, weight, at) for title, weight in found.cues[:_MOST] if weight]:
        inputs, positions = (
            cues,
            Step("cues", "", at + 1, "the words that weighed most", because=cues),
        )
    scale = f"in log odds of {label.name} against {rival}"
    return Step(
        "model",
        LABEL,
        at + 1,
        f"the model's label at {at + 1} is {label.name}: {listed}",
        details=details | {"probabilities": chances},
        because=[
            *([_shares(found.shares, at, scale)] if found.shares else []),
            Step("rules", "", at + 1, f"the rules that weighed most, {scale}", because=rules),
            *([positions] if inputs else []),
        ],
    )


def _shares(shares: dict[str, float], at: int, scale: str) -> Step:
    whole, steps = sum(map(abs, shares.values())) or 1, []
    for name, weight in shares.items():
        says = f"{weight:+.2f}  {abs(weight) / whole:4.0%}  {_SHARED[name]}"
        details = {"weight": weight, "share": abs(weight) / whole}
        steps.append(Step("share", name, at + 1, says, details=details))
    return Step("shares", "", at + 1, f"where the decision came from, {scale}", because=steps)


def _rule(each: RuleWeight, at: int) -> Step:
    _, kind, name, span, mirrored = each.feature
    text = " ".join(span.text.split()) if span and kind in ("rule", "comparison") else name
    title = f"table {text}" if kind == "table" else text
    says = f"{each.weight:+.2f}  {title}{' (read backward)' * mirrored}"
    details = {"weight": each.weight, "part": kind, "mirrored": mirrored, "activity": each.value}
    return Step("weight", text, at + 1, says, span=span, details=details)


def _cue(title: str, weight: float, at: int) -> Step:
    return Step("weight", title, at + 1, f"{weight:+.2f}  {title}", details={"weight": weight})


def _input(each: InputWeight, facts: Facts) -> Step:
    cell = facts.cell(each.input, each.position)
    says = f"{each.weight:+.2f}  {each.input} is {wording.cell(cell)} at {each.position + 1}"
    details = {"weight": each.weight, "cell": cell}
    return Step("weight", each.input, each.position + 1, says, details=details)
