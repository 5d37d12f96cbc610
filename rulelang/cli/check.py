"""`rulelang check`: a theory's errors and warnings, its rules' coverage, and its graph."""

from __future__ import annotations

import json

import click

from rulelang.api.theory import Theory, load
from rulelang.cli import BAD_INPUT
from rulelang.cli.command import command
from rulelang.cli.data_options import Reading, data_options, open_data
from rulelang.cli.options import TakesManyAfterOn, engine_option, set_option
from rulelang.cli.terminal import describe, report
from rulelang.engines.predictor import Request
from rulelang.errors import TheoryError, counted


@command(
    "rulelang check theories/chou_fasman.rules",
    "rulelang check my.rules --on labelled.csv",
    "rulelang check my.rules --graph | dot -Tsvg > my.svg",
    cls=TakesManyAfterOn,
)
@click.argument("theories", metavar="THEORY...", nargs=-1)
@click.option("--strict", is_flag=True, help="Fail on warnings too, and on rules that never fire.")
@click.option(
    "--on",
    "paths",
    multiple=True,
    metavar="DATA...",
    help="Count how often each rule fires, fires alone, and is right.",
)
@click.option("--json", "as_json", is_flag=True, help="Print those counts as JSON.")
@click.option(
    "--graph",
    is_flag=False,
    flag_value="dot",
    metavar="[dot|mermaid]",
    help="Print the grammar's automaton, or else which predicates read which.  [default: dot]",
)
@click.option("--predicates", is_flag=True, help="With --graph, the predicates even of a grammar.")
@set_option
@engine_option
@data_options
@click.pass_context
def check(
    ctx: click.Context,
    theories: tuple[str, ...],
    strict: bool,
    paths: tuple[str, ...],
    as_json: bool,
    graph: str | None,
    predicates: bool,
    consts: dict[str, str],
    engine: str,
    reading: Reading,
) -> None:
    """Report all of a theory's errors, and its unused and duplicate rules.

    Given a model, say how far it looks ahead, and how its training went.
    """
    has_data = bool(paths or reading["sequences"])
    if graph not in (None, "dot", "mermaid"):
        if theories:
            raise click.UsageError(f"--graph takes dot or mermaid, not `{graph}`")
        theories, graph = (str(graph),), "dot"  # As in `check --graph my.rules`.
    if not theories:
        raise click.UsageError("give a THEORY: a .rules file or a bundled name")
    if graph and (has_data or len(theories) > 1):
        raise click.UsageError("--graph draws one theory, and takes no data")
    if predicates and not graph:
        raise click.UsageError("--predicates goes with --graph")
    if as_json and not has_data:
        raise click.UsageError("--json prints the counts of --on DATA")
    if "-" in paths and len(theories) > 1:
        raise click.UsageError("standard input can be read only once: give one theory")
    failed, counts = False, []
    for path in theories:
        if path.endswith(".safetensors"):
            if graph or has_data:
                raise click.UsageError(f"{path} is a model: --graph and --on need a theory")
            click.echo(f"{path}: ok; {load(path, consts=consts).summary()}")
            continue
        try:
            theory = Theory.from_file(path, consts=consts)
        except TheoryError as error:
            report(describe(error))
            failed = True
            continue
        for warning in theory.warnings:
            report(f"{warning}\n")
        failed |= strict and bool(theory.warnings)
        if graph and theory.program.grammar and not predicates:
            from rulelang.explain import grammar_diagram
            from rulelang.explain.mapped_theory import mapped_theory

            click.echo(
                grammar_diagram.FORMATS[graph](grammar_diagram.drawing(mapped_theory(theory)))
            )
        elif graph:
            from rulelang.explain.diagram import FORMATS

            click.echo(FORMATS[graph](theory.program))
        elif not as_json:
            click.echo(f"{path}: ok; {_summary(theory)}")
        if has_data:
            from rulelang.explain.coverage import coverage

            found = coverage(theory.program, open_data(paths, reading, theory), engine)
            failed |= strict and bool(found.never)
            counts.append({"theory": theory.name, **found.to_dict()})
            if not as_json:
                click.echo(f"\n{found}")
    if as_json:
        click.echo(json.dumps(counts, indent=2))
    if failed:
        ctx.exit(BAD_INPUT)


def _summary(theory: Theory) -> str:
    program = theory.program
    ahead = program.pruned(Request(program, ()).wanted).lookahead
    counts = [counted(len(program.predicates), "predicate"), counted(theory.rules, "rule")]
    counts += [counted(len(theory.warnings), "warning")] if theory.warnings else []
    if grammar := program.grammar:
        states = grammar.automaton.states
        edges = sum(len(state.edges) for state in states)
        size = f"{counted(len(states), 'state')} and {counted(edges, 'edge')}"
        return f"{', '.join(counts)}; an automaton of {size}; holds each record whole"
    reach = "to the end of the record" if ahead is None else counted(ahead, "position")
    return f"{', '.join(counts)}; looks ahead {reach}"
