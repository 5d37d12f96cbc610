"""CoNLL columns: a position on each line, and an empty line after each record."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Texts
from rulelang.data.read_options import Options
from rulelang.data.table.assembly import Chunk, Heading, assemble
from rulelang.data.table.decimals import is_number
from rulelang.data.table.headers import is_token, possible_tokens, supplied_names
from rulelang.data.table.roles import LABEL_NAMES, assign, expected_keys, name_key
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError, counted

_UNIVERSAL = ("id", "word", "lemma", "pos", "xpos", "feats", "head", "deprel", "deps", "misc")
_NAMES = {
    1: ("word",),
    2: ("word", "label"),
    3: ("word", "pos", "label"),
    4: ("word", "pos", "chunk", "label"),
}
_SYNONYMS = {"token": "word", "form": "word", "upos": "pos", "tag": "pos", "postag": "pos"}
_COMMENT = re.compile(rb"# *(?:[\w. ]+ = .*|new(?:doc|par))")
_SKIPPED = re.compile(rb"(?m)^(?:-DOCSTART-.*|%s)$" % _COMMENT.pattern)
_SKIPPED_IN_UNIVERSAL = re.compile(rb"(?m)^(?:#|\d+[-.]\d+\t).*$")
_REMARK = re.compile(rb"#(?<![^\n]#) [^\t\n]*(?=\n)")
"""A comment, unless it has the cells of a row."""
_SKIP = b"\0"
"""Stands for a line that is neither a position nor the end of a record."""


def first_rows(head: str, complete: bool) -> tuple[int, list[list[str]]]:
    """How many lines stand above the rows, and the cells of the rows that follow."""
    lines = head.split("\n")[: None if complete else -1][:400]
    universal = _is_universal(head)
    split = "\t" if universal or _has_spaces_in_cells(head) else None
    rows = [
        [] if _SKIPPED.match(line.encode()) or not line.strip() else line.split(split)
        for line in lines
    ]
    widths = Counter(len(row) for row in rows if row and row[0][:1] != "#")
    width = widths.most_common(1)[0][0] if widths else 0
    # A `#` is a comment only above the rows: among them it is the pound sign.
    above = 0
    while above < len(rows) and (
        not rows[above]
        or (rows[above][0].startswith(("#", ";", "!")) and len(rows[above]) != width)
    ):
        above += 1
    return above, [row for row in rows[above:] if row and (not universal or row[0].isdigit())]


def _is_universal(head: str) -> bool:
    return bool(re.search(r"(?m)^1(?:\t[^\t\n]+){9}$", head))


def _has_spaces_in_cells(head: str) -> bool:
    """Whether tabs alone part the cells, so that `New York` is one."""
    lines = [line.strip() for line in head.split("\n")[:-1][:400] if line.strip()[:1] not in "#-"]
    widths = {line.count("\t") + 1 for line in lines}
    return len(widths) == 1 and widths != {1} and widths <= {len(line.split()) for line in lines}


def read_conll(stream: TextInput, options: Options) -> Iterator[Batch]:
    above, rows = first_rows(stream.text, stream.ended)
    if not rows:
        return
    place, universal = f"{stream.name}:{above + 1}", _is_universal(stream.text)
    has_header = _is_header(rows, options)
    if has_header:
        names, rows = rows[0], rows[1:]
    elif "sequence" in (supplied := supplied_names(rows, len(rows), options) or []):
        names = supplied
    else:
        names, options = _usual_names(len(rows[0]), universal, options)

    def sample(at: int) -> list[str]:
        return [row[at] for row in rows if at < len(row)]

    roles = assign(names, sample, options, place)
    delimiter = "\t" if "\t" in stream.text else " "
    heading = Heading(stream.name, names, roles, delimiter, has_header, options.decimal)
    spaced = _has_spaces_in_cells(stream.text)
    stream.head = b"".join(stream.head.split(b"\n", above + has_header)[above + has_header :])
    chunks = _chunks(stream, heading, options, above + has_header + 1, universal, spaced)
    yield from assemble(heading, chunks, options, stream.live)


def _is_header(rows: list[list[str]], options: Options) -> bool:
    keys = [name_key(cell) for cell in rows[0]]
    inputs = options.inputs or ()
    # A sentence may start with a word that is also a name, but then its tags are in capitals.
    is_word = len(keys) == 1 or (rows[0][-1].isupper() and not rows[0][0].isupper())
    is_word |= keys[0] in possible_tokens(options) and is_token([(0, 0, row) for row in rows], 0)
    if len(set(keys) & expected_keys(options)) >= max(len(inputs), 1):
        return not is_word or any(each.kind != "symbol" for each in inputs)
    columns = zip(*(row for row in rows if len(row) == len(keys)), strict=True)
    return (len(keys) > 1 and keys[-1] in LABEL_NAMES) or (
        not any(map(is_number, rows[0]))
        and any(len(cells) > 2 and all(map(is_number, cells[1:])) for cells in columns)
    )


def _usual_names(width: int, universal: bool, options: Options) -> tuple[list[str], Options]:
    """Inputs read the columns of their usual names, or else the first columns in order."""
    usual = _UNIVERSAL if universal else _NAMES.get(width)
    names = list(usual or ("word", *map(str, range(2, width)), "label"))
    inputs = options.inputs or ()
    given = {name_key(name) for name in options.columns}
    keys = {each.name: name_key(each.name) for each in inputs if name_key(each.name) not in given}
    columns = {name: _SYNONYMS.get(key, key) for name, key in keys.items()}
    if width == 2 and "pos" in columns.values():
        names[1] = "pos"
    if not given and not any(column in names for column in columns.values()):
        if len(inputs) in (width, width - 1) and inputs:
            names[: len(inputs)] = keys
        columns = {}
    columns = {name: column for name, column in columns.items() if column in names}
    return names, replace(options, columns={**columns, **options.columns})


def _chunks(
    stream: TextInput, heading: Heading, options: Options, line: int, universal: bool, spaced: bool
) -> Iterator[Chunk]:
    width, closed = len(heading.names), True
    for text in stream.lines():
        if universal or (b"#" in text and _COMMENT.search(text)) or b"-DOCSTART-" in text:
            text = (_SKIPPED_IN_UNIVERSAL if universal else _SKIPPED).sub(_SKIP, text)
        if b"#" in text and not universal:
            text = _REMARK.sub(lambda m: m[0] if len(m[0].split()) == width else _SKIP, text)
        data = np.frombuffer(text, np.uint8)
        solid = data > (ord("\r") if universal else ord(" "))
        if spaced and b" " in text:
            solid[1:-1] |= (data[1:-1] == ord(" ")) & solid[:-2] & solid[2:]
        edges = np.flatnonzero(np.diff(solid, prepend=False))
        starts, ends = edges[::2], edges[1::2]
        feeds = np.flatnonzero(data == ord("\n"))
        cells = np.diff(np.searchsorted(starts, feeds), prepend=0)
        if len(ragged := np.flatnonzero((cells != width) & (cells != 0))):
            count = int(cells[ragged[0]])
            fault = f"has no `{heading.names[count]}`" if count < width else "goes on"
            raise DataError(
                f"{stream.name}:{line + ragged[0]}: this line has {counted(count, 'cell')}, "
                f"not {width}: it {fault} after the column `{heading.names[min(count, width) - 1]}`"
            )
        lines = np.flatnonzero(cells)
        breaks = np.cumsum((cells == 0) & (data[feeds - 1] != _SKIP[0]))
        opening = np.diff(breaks[lines], prepend=-1 if closed else 0) > 0
        closed = bool(breaks[-1] > breaks[lines[-1]] if len(lines) else closed or breaks[-1])
        yield Chunk(
            {
                at: Texts.between(data, starts[at::width], ends[at::width])
                for at in heading.wanted(options)
            },
            partial(_place, stream.name, line + lines),
            np.flatnonzero(opening),
            closed,
        )
        line += len(feeds)


def _place(source: str, lines: NDArray[np.int64], row: int) -> str:
    return f"{source}:{lines[row]}"
