"""`rulelang eval --plot`: one record as a figure."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, NamedTuple

import click

import rulelang
from rulelang.cli.data_options import Reading, open_data
from rulelang.cli.sharing import rule_files
from rulelang.runtime.replacing import replacing


class Plot(NamedTuple):
    path: str
    record: str | None
    between: tuple[int, int] | None

    def draw(
        self,
        theory: str,
        paths: Sequence[str],
        reading: Reading,
        options: Mapping[str, Any],
        others: object,
    ) -> None:
        """`others` says whether another kind of output was asked for too."""
        from rulelang.explain.finding import record_in
        from rulelang.report.plot import format_of, plot

        if (
            others
            or any(map(options.get, ("where", "diff", "then")))
            or options["strand"] == "both"
        ):
            raise click.UsageError("--plot only draws: it goes with --record, --range and --show")
        format, predictor = format_of(self.path), rulelang.load(theory, consts=options["consts"])
        (predictor,) = options["features"].onto(predictor)
        record = record_in(open_data(paths, reading, predictor), self.record)
        asked = {"show": options["show"], "engine": options["engine"], "between": self.between}
        read = [reading["labels"] or "", *options["features"].files, *rule_files([predictor])]
        with replacing(self.path, inputs=[theory, *paths, *read]) as file:
            plot(predictor, record, file, format, **asked)


def _range(_context: object, _option: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (
        found := re.fullmatch(r"([0-9]{1,18})(?:-|\.\.|:)([0-9]{1,18})", text.replace(",", ""))
    ):
        raise click.BadParameter(f"write FROM-TO, as in 20-120, not `{text}`")
    return int(found[1]), int(found[2])


def plot_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of a plot. The command gets them together, as its argument `plot`."""

    @click.option("--plot", metavar="FILE", help="Draw one record, as .svg, .png or .pdf.")
    @click.option("--record", metavar="ID", help="The record to draw: its name, or its number.")
    @click.option(
        "--range", "between", metavar="FROM-TO", callback=_range, help="The part to draw."
    )
    @wraps(command)
    def gathered(*given: Any, plot: str | None, record: Any, between: Any, **named: Any) -> Any:
        if plot is None and (record or between):
            raise click.UsageError("--record and --range go with --plot")
        return command(*given, plot=None if plot is None else Plot(plot, record, between), **named)

    return gathered
