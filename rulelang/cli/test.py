"""`rulelang test`: a theory's tests and properties, and how well they guard it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from rulelang.api.theory import Theory
from rulelang.cli import FAILED, UNKNOWN
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, open_data
from rulelang.cli.options import set_option
from rulelang.cli.terminal import ProgressBar, note
from rulelang.runtime.replacing import replacing

if TYPE_CHECKING:
    from rulelang.verify.outcomes import Outcome

junit_option = click.option(
    "--junit",
    "--junit-xml",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Write the results as JUnit XML too.",
)


@command(
    "rulelang test chou_fasman",
    "rulelang test my.rules --on proteins.fasta",
    "rulelang test my.rules --mutate",
)
@click.argument("paths", metavar="THEORY...", nargs=-1, required=True)
@click.option(
    "--examples",
    "count",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    metavar="N",
    help="How many records to draw against each property.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Another seed draws others.")
@click.option(
    "--on",
    "data",
    multiple=True,
    metavar="DATA",
    help="Try the properties on these records, in place of drawn ones. May be repeated.",
)
@click.option("--mutate", is_flag=True, help="List the small changes that nothing would notice.")
@junit_option
@set_option
@data_options
@click.pass_context
def test(
    ctx: click.Context,
    paths: tuple[str, ...],
    count: int,
    seed: int,
    data: tuple[str, ...],
    mutate: bool,
    junit: str | None,
    consts: dict[str, str],
    reading: Reading,
) -> None:
    """Run a theory's tests, and try its properties on records that are drawn to break them.

    Exits with 1 if one fails, and with 3 if a property's premise never held.
    """
    from rulelang.verify.outcomes import FAULTS, tally
    from rulelang.verify.testing import run_tests, try_drawn, try_records

    real = bool(data or reading["sequences"])
    if real and mutate:
        raise click.UsageError("--mutate draws its own records, so it cannot go with --on")
    theories = {path: Theory.from_file(path, consts=consts) for path in paths}
    suites = {}
    for path, theory in theories.items():
        program = theory.program
        if real:
            trial = try_records(program, open_data(data, reading, theory))
        else:
            with ProgressBar("drawing records") as bar:
                trial = try_drawn(program, count, seed, bar.update)
        outcomes = suites[path] = [*run_tests(program), *trial.outcomes]
        for line in (*outcomes, *trial.coverage_lines()):
            click.echo(line)
        click.echo(f"{path}: {tally(outcomes) or 'no tests or properties'}")
        if mutate and any(outcome.status in FAULTS for outcome in outcomes):
            note("no mutant is tried until the theory itself passes")
        elif mutate:
            _mutate(path, theory, count, seed)
    finish(ctx, suites, junit)


def _mutate(path: str, theory: Theory, count: int, seed: int) -> None:
    from rulelang.verify.mutate.mutation import Mutation

    mutation, fates = Mutation(theory, count, seed), Counter[str]()
    if not mutation.can_prove:
        note("to tell which mutants behave the same, install `rulelang[prove]`")
    with ProgressBar("mutants", len(mutation.mutants)) as bar:
        for fate in mutation.fates():
            fates[fate.status] += 1
            if fate.status not in ("caught", "invalid"):
                print(fate, flush=True)
            bar.update(fates.total())
    tried = fates.total() - fates["invalid"]
    parts = [f"{fates['caught']:,} caught", f"{fates['missed']:,} missed"]
    parts += [f"{fates['same']:,} with the same behaviour"] * bool(fates["same"])
    parts += [f"{fates['undecided']:,} undecided"] * bool(fates["undecided"])
    click.echo(f"{path}: of {tried:,} mutants, {', '.join(parts)}")


def finish(ctx: click.Context, suites: Mapping[str, Sequence[Outcome]], junit: str | None) -> None:
    """Write the XML, if it is wanted, and exit with the code of the worst outcome."""
    from rulelang.verify import outcomes

    if junit:
        with replacing(junit) as file:
            file.write(outcomes.junit(suites))
    statuses = {outcome.status for suite in suites.values() for outcome in suite}
    for worst, code in ((outcomes.FAULTS, FAILED), (outcomes.DOUBTS, UNKNOWN)):
        if statuses.intersection(worst):
            ctx.exit(code)
