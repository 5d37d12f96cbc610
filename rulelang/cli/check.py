"""`rulelang check`: a theory's errors and warnings."""

from __future__ import annotations

import click

from rulelang.cli import BAD_INPUT
from rulelang.cli.terminal import describe, examples, report
from rulelang.errors import TheoryError
from rulelang.predictor import Request
from rulelang.theory import Theory, load_theory


@click.command(epilog=examples("rulelang check theories/chou_fasman.rules"))
@click.argument("theories", metavar="THEORY...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.pass_context
def check(ctx: click.Context, theories: tuple[str, ...], strict: bool) -> None:
    """Report all of a theory's errors, and its unused and duplicate rules."""
    failed = False
    for path in theories:
        try:
            theory = load_theory(path)
        except TheoryError as error:
            report(describe(error))
            failed = True
            continue
        for warning in theory.warnings:
            report(f"{warning}\n")
        failed |= strict and bool(theory.warnings)
        click.echo(f"{path}: ok; {_summary(theory)}")
    if failed:
        ctx.exit(BAD_INPUT)


def _summary(theory: Theory) -> str:
    program = theory.program
    ahead = program.pruned(Request(program, ()).wanted).lookahead
    counts = [_count(len(program.predicates), "predicate"), _count(theory.rules, "rule")]
    counts += [_count(len(theory.warnings), "warning")] if theory.warnings else []
    reach = "to the end of the record" if ahead is None else _count(ahead, "position")
    return f"{', '.join(counts)}; looks ahead {reach}"


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
