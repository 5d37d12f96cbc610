"""The options that say what training aims for, which `refine`, `crossval` and `extract` share."""

from __future__ import annotations

import click

from rulelang.cli.options import together
from rulelang.learning.look_ahead import LookAhead


def _look_ahead(ctx: click.Context, param: click.Parameter, given: str | None) -> LookAhead:
    if given is None:
        return None
    if given != "all" and not given.isdecimal():
        raise click.BadParameter(f"write a number of positions, or `all`, not `{given}`")
    return "all" if given == "all" else int(given)


aim_options = together(
    click.option(
        "--look-ahead",
        metavar="N|all",
        callback=_look_ahead,
        help="How many later positions a label may depend on.  "
        "[default: for logs and other live data, as many as in the theory]",
    ),
    click.option(
        "--maximise",
        metavar="MEASURE",
        help="One of mcc, span-f1, events, accuracy, balanced-accuracy and f1.  "
        "[default: mcc, or span-f1 for BIO labels]",
    ),
)
