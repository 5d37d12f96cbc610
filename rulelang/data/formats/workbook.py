"""Excel workbooks, by openpyxl. A sheet is read as the CSV that it would be saved as."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cache
from typing import IO, Any

from rulelang.data.batch import Batch
from rulelang.data.read_options import Options
from rulelang.data.sequences import listed
from rulelang.data.table.delimited import read_table
from rulelang.data.table.dialect import find_layout
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError


def read_workbook(file: IO[bytes], source: str, options: Options) -> Iterator[Batch]:
    sheets = _sheets(file.read(), source, options.sheet)
    options = replace(options, delimiter=",", decimal=options.decimal or ".")
    streams = {name: TextInput.of(text, f"{source}[{name}]") for name, text in sheets.items()}
    layouts = {name: find_layout(stream, options) for name, stream in streams.items()}
    filled = {name: layout for name, layout in layouts.items() if layout}
    fitting = {name: layout for name, layout in filled.items() if layout.known} or filled
    if len(fitting) > 1:
        raise DataError(f"{source}: the data could be on {listed(fitting)}; choose with --sheet")
    for name, layout in fitting.items():
        yield from read_table(streams[name], layout, options)


def _sheets(data: bytes, source: str, chosen: str | None) -> dict[str, str]:
    """The text of the chosen sheet, or else of each that is not hidden."""
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise DataError(
            f"{source}: a workbook needs the extra `excel`: pip install 'rulelang[excel]'"
        ) from None

    def rows(name: str, results: bool) -> Iterator[Any]:
        sheet = book(results)[name]
        sheet.reset_dimensions()  # some programs state them wrongly
        yield from sheet.iter_rows()

    @cache
    def book(results: bool) -> Any:
        return load_workbook(io.BytesIO(data), read_only=True, data_only=results)

    def text(name: str) -> str:
        results = cache(lambda: list(rows(name, results=True)))
        table = []
        for at, row in enumerate(rows(name, results=False)):
            cells = [
                _result(results()[at][column]) if cell.data_type == "f" else _shown(cell)
                for column, cell in enumerate(row)
            ]
            while cells and not cells[-1]:
                cells.pop()
            table.append(cells)
        width, output = max(map(len, table), default=0), io.StringIO()
        padded = (row + [""] * (width - len(row)) if row or width > 1 else () for row in table)
        csv.writer(output, lineterminator="\n").writerows(padded)
        return output.getvalue()

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions, which hold no data
            sheets = book(False).worksheets
            names = [each.title for each in sheets]
            if chosen is None:
                return {s.title: text(s.title) for s in sheets if s.sheet_state == "visible"}
            numbered = {str(at): name for at, name in enumerate(names, 1)}
            if name := (numbered | dict(zip(names, names, strict=True))).get(str(chosen)):
                return {name: text(name)}
    except Exception as error:  # zip, XML and openpyxl each have their own
        raise DataError(
            f"{source}: this is a zip archive, but no Excel workbook that can be read ({error}); "
            "unpack it, or save the sheet as .xlsx or CSV"
        ) from None
    raise DataError(f"{source}: --sheet names no sheet: `{chosen}`; there is {listed(names)}")


def _result(cell: Any) -> str:
    """What a formula gave. A program that writes a workbook may leave that to Excel."""
    return "#NOT-CALCULATED" if cell.value is None and cell.data_type == "n" else _shown(cell)


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    number = Decimal(f"{value:.15g}" if isinstance(value, float) else value)  # as Excel keeps
    if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{number.scaleb(2):f}%"
    return f"{number:f}"
