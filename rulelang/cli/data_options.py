"""The options that say what data to read and how, for every command that takes DATA."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any

import click

from rulelang.cli.terminal import ProgressBar, note
from rulelang.data import Batch, Literal, read_blocks
from rulelang.data.read_options import CHOICES, FORMATS, HasProgram
from rulelang.data.reading import Source, joined

Reading = Mapping[str, Any]
"""The values of `data_options`."""


def _columns(_context: object, _option: object, pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"write INPUT=HEADER, not `{pair}`")
    return dict(pair.split("=", 1) for pair in pairs)


def _delimiter(_context: object, _option: object, text: str | None) -> str | None:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)


_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "sequences": (
        "--sequence",
        {"multiple": True, "metavar": "TEXT", "help": "A sequence in place of a file."},
    ),
    "texts": (
        "--text",
        {"multiple": True, "metavar": "TEXT", "help": "Raw text in place of a file."},
    ),
    "columns": (
        "--column",
        {
            "multiple": True,
            "metavar": "INPUT=HEADER",
            "callback": _columns,
            "help": "The column that an input reads, by its header or its number from 1.",
        },
    ),
    "group": ("--group", {"metavar": "HEADER", "help": "The column that names each row's record."}),
    "label": ("--label", {"metavar": "HEADER", "help": "The column of observed labels."}),
    "labels": (
        "--labels",
        {"type": click.Path(), "help": "Labels (FASTA) or features (GFF3, BED, GenBank), by name."},
    ),
    "format": (
        "--data-format",
        {"type": click.Choice(FORMATS), "help": "The format, if the content does not tell it."},
    ),
    "delimiter": (
        "--delimiter",
        {"metavar": "CHAR", "callback": _delimiter, "help": "What parts cells: `;`, `tab`, ..."},
    ),
    "decimal": ("--decimal", {"type": click.Choice([".", ","]), "help": "The decimal mark."}),
    "encoding": (
        "--encoding",
        {"metavar": "NAME", "help": "That of text which is not Unicode: cp1252, cp1251, ..."},
    ),
    "sheet": ("--sheet", {"metavar": "NAME", "help": "A workbook's sheet, or its number from 1."}),
    "header_row": (
        "--header-row",
        {"metavar": "N", "help": "The header's line; `2-4` with units under it; 0 for none."},
    ),
    "missing": (
        "--missing",
        {"multiple": True, "metavar": "CODE", "help": "What stands for no value, such as -9999."},
    ),
    "empty_rows": (
        "--empty-rows",
        {
            "type": click.Choice(CHOICES["empty_rows"]),
            "help": "An empty row is nothing, a position with no values, or a record's end.",
        },
    ),
    "totals": (
        "--totals",
        {"type": click.Choice(CHOICES["totals"]), "help": "For rows such as `Total` and `Mean`."},
    ),
    "dots": ("--dots", {"type": click.Choice(CHOICES["dots"]), "help": "A `.` in a sequence."}),
    "date_order": (
        "--date-order",
        {"type": click.Choice(CHOICES["date_order"]), "help": "For a date such as 01/02/24."},
    ),
    "time_zone": (
        "--time-zone",
        {"metavar": "NAME", "help": "That of times which have none: Europe/Paris, UTC, ..."},
    ),
    "time_unit": (
        "--time-unit",
        {
            "type": click.Choice(CHOICES["time_unit"]),
            "help": "What a time that is a number counts.",
        },
    ),
    "trust_alphabet": (
        "--trust-alphabet",
        {"is_flag": True, "help": "Read a sequence as protein even if it looks like DNA."},
    ),
}


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the readers' options. The command gets them together, as its argument `reading`."""

    @wraps(command)
    def gathered(*arguments: Any, **named: Any) -> Any:
        reading = {name: named.pop(f"reading_{name}") for name in _OPTIONS}
        raw = (Literal(text, is_raw=True) for text in reading.pop("texts"))
        reading["sequences"] = (*map(Literal, reading["sequences"]), *raw)
        return command(*arguments, reading=reading, **named)

    for name, (flag, settings) in reversed(_OPTIONS.items()):
        click.option(flag, f"reading_{name}", **settings)(gathered)
    return gathered


def open_data(
    paths: Sequence[str], reading: Reading, theory: HasProgram | None = None, **options: Any
) -> Iterator[Batch]:
    """The blocks of DATA and `--sequence`, with notes and a progress bar on standard error."""
    sources, options = given_sources(paths, {**reading, **options})
    return _blocks(sources, theory, options)


def given_sources(paths: Sequence[str], reading: Reading) -> tuple[list[Source], dict[str, Any]]:
    """DATA and `--sequence`, and the options that are left for `read_blocks`."""
    options = dict(reading)
    sources: list[Source] = [*paths, *options.pop("sequences", ())]
    if not sources:
        raise click.UsageError(
            "give DATA (a file, `-` for standard input, or a public set's name), or --sequence"
        )
    return sources, options


def _blocks(
    sources: Sequence[Source], theory: HasProgram | None, options: Reading
) -> Iterator[Batch]:
    with ProgressBar("reading", None) as bar:
        yield from read_blocks(sources, theory=theory, notes=note, progress=bar.update, **options)


def read_data(
    paths: Sequence[str], reading: Reading, theory: HasProgram | None = None, **options: Any
) -> Batch:
    """All that `open_data` gives, in memory."""
    return joined(open_data(paths, reading, theory, **options))
