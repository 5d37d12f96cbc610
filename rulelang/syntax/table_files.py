"""A table's entries from a CSV file, as the pairs that could have been written in its place."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

from rulelang.errors import TheoryError, counted, did_you_mean
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast
from rulelang.syntax.build import checked_number

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_TITLE = re.compile(r"(?!(na|n/a|nan|null|none|inf)\Z)[^\W\d]", re.I)


def with_pairs(table: ast.TableStatement) -> ast.TableStatement:
    """The first column has the keys. The numbers are in the second, unless `column` names one."""
    assert table.file and table.file.source
    column, rows = _column_name(table), list(_rows(table.file.source))
    if not rows or len(rows[0]) < 2:
        hint = "part them with commas, or with tabs in a `.tsv` file"
        span = table.file.source.line_span(rows[0][0].span.line - 1 if rows else 0)
        raise _error("a table's file needs a column of keys and one of numbers", span, hint)
    titles, at = [cell.text for cell in rows[0]], 1
    if column:
        if titles[1:].count(column.text) != 1:
            hint = did_you_mean(column.text, titles[1:]) or f"it has {', '.join(titles[1:20])}"
            many = "several columns" if column.text in titles[1:] else "no column"
            raise _error(f"the file has {many} `{column.text}`", column.span, hint)
        at = titles.index(column.text, 1)
    elif len(titles) > 2:
        hint = f'name one by its title, as in `with column = "{titles[1]}"`'
        raise _error(f"the file has {len(titles) - 1} columns of numbers", table.file.span, hint)
    pairs = []
    for row in rows[bool(column or _TITLE.match(titles[1])) :]:
        key = row[0]
        if len(row) != len(titles):
            message = f"this line has {counted(len(row), 'cell')}, but the first has {len(titles)}"
            raise _error(message, key.span._replace(end=row[-1].span.end))
        if not _NUMBER.fullmatch((cell := row[at]).text):
            said = f"`{cell.text}` is not a number" if cell.text else "a number is missing here"
            raise _error(said, cell.span)
        number = checked_number(cell.span, cell.text)
        pairs.append(ast.Pair(key.span._replace(end=cell.span.end), key, number))
    if not pairs:
        raise _error("this file has no entries", table.file.source.line_span(0))
    return replace(table, pairs=tuple(pairs))


def _error(message: str, span: Span, hint: str = "") -> TheoryError:
    return TheoryError(Diagnostic(message, span, hint))


def _column_name(table: ast.TableStatement) -> ast.Symbol | None:
    match table.settings:
        case ():
            return None
        case (ast.Pair(key=ast.Name(text="column"), value=ast.Symbol() as name),):
            return name
    raise _error('a table has one setting, as in `with column = "mass"`', table.settings[-1].span)


def _rows(source: Source) -> Iterator[list[ast.Symbol]]:
    delimiter = "\t" if source.name.lower().endswith(".tsv") else ","
    for number, line in enumerate(source.lines):
        span, end, row = source.line_span(number), 0, list[ast.Symbol]()
        try:
            (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)
        except csv.Error as error:
            raise _error(f"this line is not CSV: {error}", span) from None
        for text in map(str.strip, cells):
            end = min(end + bool(row), len(line))
            start = max(line.find(text, end), end)
            end = min(start + len(text), len(line))
            row.append(ast.Symbol(Span(source, span.start + start, span.start + end), text))
        if any(cell.text for cell in row):
            yield row
