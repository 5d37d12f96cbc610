"""`rulelang prove`: properties and sameness, for sequences of every length."""

from __future__ import annotations

import click

from rulelang.api.theory import Theory
from rulelang.cli.command import command
from rulelang.cli.options import set_option
from rulelang.cli.test import finish, junit_option
from rulelang.errors import counted

_IDLE = {
    "dead": "it can never fire",
    "redundant": "other rules for `{}` fire wherever it does",
    "undecided": "it may be dead or redundant",
}


@command("rulelang prove chou_fasman", "rulelang prove new.rules --same-as old.rules")
@click.argument("paths", metavar="THEORY...", nargs=-1, required=True)
@click.option(
    "--same-as",
    "other",
    metavar="OTHER",
    help="Prove only that the labels and class predicates always agree with this theory's.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True, max=1e6),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="The time for each property, and for all the rules together.",
)
@junit_option
@set_option
@click.pass_context
def prove(
    ctx: click.Context,
    paths: tuple[str, ...],
    other: str | None,
    timeout: float,
    junit: str | None,
    consts: dict[str, str],
) -> None:
    """Prove each property for all sequences, or give a shortest one that breaks it.

    It also names the rules that can never fire, and those that others make redundant. Exits with 1
    if a property is refuted, and with 3 if one is unknown.
    """
    from rulelang.verify.outcomes import Outcome, tally
    from rulelang.verify.solve.formulas import solver_module
    from rulelang.verify.solve.questions import prove_property, prove_same

    solver_module()
    theories = {path: Theory.from_file(path, consts=consts) for path in paths}
    theirs = [Theory.from_file(other)] if other else []
    suites: dict[str, list[Outcome]] = {path: [] for path in theories}
    for path, theory in theories.items():
        outcomes, program = suites[path], theory.program
        if other:
            names = path, other if other != path else f"{other} as written"
            outcomes.append(prove_same(program, theirs[0].program, names, timeout))
            click.echo(outcomes[0])
            continue
        for each in program.properties:
            outcomes.append(prove_property(program, each, timeout))
            click.echo(outcomes[-1])
        rules = _rules(theory, timeout)
        click.echo(f"{path}: {tally(outcomes) or 'no properties'}; {rules}")
    finish(ctx, suites, junit)


def _rules(theory: Theory, timeout: float) -> str:
    """List the rules that do nothing, and sum them up."""
    from rulelang.verify.solve.questions import idle_rules

    found = idle_rules(theory.program, timeout)
    for rule, status in found:
        click.echo(f"{status:8} rule `{rule.text}`: {_IDLE[status].format(rule.head)}")
        click.echo(f"    --> {rule.span}")
    counts = {status: sum(each.status == status for each in found) for status in _IDLE}
    parts = [counted(count, f"{status} rule") for status, count in counts.items() if count]
    return ", ".join(parts) or "every rule is needed"
