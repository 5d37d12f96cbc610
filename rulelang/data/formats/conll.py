"""CoNLL columns: a position on each line, and an empty line after each record."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from operator import indexOf

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Texts
from rulelang.data.read_options import Options
from rulelang.data.table.assembly import Chunk, Heading, assemble
from rulelang.data.table.decimals import is_number
from rulelang.data.table.dialect import Dialect
from rulelang.data.table.headers import has_numbers, is_reading, is_tag
from rulelang.data.table.marks import marked
from rulelang.data.table.odd_rows import SUMMARY
from rulelang.data.table.roles import LABEL_NAMES, TAG_NAMES, assign, name_key
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError, counted
from rulelang.program.alphabets import ALPHABETS
from rulelang.runtime.byte_loops.scanning import places

_UNIVERSAL = ("id", "word", "lemma", "pos", "xpos", "feats", "head", "deprel", "deps", "misc")
_NAMES = {
    1: ("word",),
    2: ("word", "label"),
    3: ("word", "pos", "label"),
    4: ("word", "pos", "chunk", "label"),
}
_SYNONYMS = {"token": "word", "form": "word", "upos": "pos", "tag": "pos", "postag": "pos"}
_COMMENT = re.compile(r"# *(?:[\w. ]+ = .*|new(?:doc|par))|-DOCSTART-.*")
_KEYED = re.compile(r"(?i)# ?(?:sent(?:ence)?_?|doc(?:ument)?_?)?(?:id|text|sent|doc)\s+\S")
_UNIVERSAL_ROW = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]+){9}")
_NAMED_COLUMNS = re.compile(r"# *global\.columns *=(.*)")


def _is_remark(line: str, width: int, opens: bool, options: Options) -> bool:
    """A `#` is also the pound sign. A comment that is as wide as a row has no tag at its end."""
    if _COMMENT.fullmatch(line):
        return True
    if opens and _KEYED.match(line) and not is_tag(line.split()[-1], options):
        return True
    if not line.startswith("#") or "\t" in line:
        return False
    if len(cells := line.split()) != width:
        return cells[0] == "#" or opens
    if cells[0] != "#" or not opens or width == 1:
        return False
    is_tagged = is_tag(cells[-1], options) and not (cells[-1].isdigit() and cells[1].islower())
    return not is_tagged and (line != line.upper() or any(map(str.isdigit, line)))


def read_conll(stream: TextInput, layout: Dialect, options: Options) -> Iterator[Batch]:
    names, above = layout.names, layout.first_line - 1 if layout.known else 0

    def lines() -> Iterator[str]:
        rest = islice(stream.peek(), above, None)
        return (each for each in rest if each.strip()[:1] not in "#" and not _COMMENT.match(each))

    def sample(at: int) -> Iterator[str]:
        rows = (line.split("\t" if universal else None) for line in lines())
        return (row[at] for row in rows if at < len(row))

    first = next(lines(), layout.header.text)
    remarks = takewhile(lambda line: line.strip()[:1] in "#", stream.peek())
    columns = next(filter(None, map(_NAMED_COLUMNS.match, remarks)), None)
    if universal := bool(columns or _UNIVERSAL_ROW.fullmatch(first)):
        above, names = 0, columns[1].lower().split() if columns else list(_UNIVERSAL)
        names, options = _usual_names([_SYNONYMS.get(name, name) for name in names], options)
    elif not layout.known and layout.has_header and _is_header(first.split(), lines(), options):
        names, above = first.split(), indexOf(stream.peek(), first) + 1
    elif not layout.known and (layout.has_header or "sequence" not in names):
        width = first.strip().count("\t") + 1  # as `New York` is one cell, if tabs alone part any
        if width == 1 or all(len(line.split()) != width for line in lines()):
            width = len(first.split())
        is_spelt = any(each.kind in ALPHABETS for each in options.inputs or ())
        is_long = max(map(len, first.split()), default=0) > (3 if width > 1 else 1)
        if is_spelt and is_long and not options.columns:
            raise DataError(
                f"{stream.name}:1: no header names the sequences' column; give --column "
                "INPUT=NUMBER, or --header-row 0 if each line is a sequence with its name or label"
            )
        usual = _NAMES.get(width) or ("word", *map(str, range(2, width)), "label")
        names, options = _usual_names(list(usual), options)
    roles = assign(names, sample, options, f"{stream.name}:{above or 1}")
    delimiter = "\t" if "\t" in first else " "
    heading = Heading(stream.name, names, roles, delimiter, bool(above), options.decimal)
    has_totals = has_numbers(options) and is_reading(first.strip()) and options.totals != "keep"
    has_totals &= all(
        each.kind == "number" or roles.inputs[each.name] > 0 for each in options.inputs or ()
    )
    stream.skip(above)
    chunks = _chunks(stream, heading, options, above + 1, universal, has_totals)
    yield from assemble(*marked(heading, chunks, first.split(), options), options, stream.live)


def _is_header(cells: list[str], lines: Iterator[str], options: Options) -> bool:
    """Of a first row that names no input: it names the labels, or has words above numbers."""
    if len(cells) < 2 or is_tag(cells[-1], options) or any(map(is_number, cells)):
        return False
    if name_key(cells[-1]) in {*LABEL_NAMES, *TAG_NAMES} and cells[-1] != "POS":
        return True
    below = (
        "".join(islice(lines, 1, 2)).split() if has_numbers(options) or not options.inputs else []
    )
    return any(map(is_number, below[not options.inputs :]))


def _usual_names(names: list[str], options: Options) -> tuple[list[str], Options]:
    """Inputs read the columns of their usual names, or else the first columns in order."""
    width = len(names)

    def usual(header: str) -> str:
        return _SYNONYMS.get(name_key(header), header)

    by_input = {name: usual(header) for name, header in options.columns.items()}
    options = replace(options, columns=by_input, label=options.label and usual(options.label))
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
    stream: TextInput,
    heading: Heading,
    options: Options,
    line: int,
    universal: bool,
    has_totals: bool,
) -> Iterator[Chunk]:
    width, closed, opened = len(heading.names), True, True
    for text in stream.lines():
        data = np.frombuffer(text, np.uint8)
        feeds = places(data, ord("\n"))
        heads = np.append(0, feeds[:-1] + 1)
        solid = data > (ord("\r") if universal else ord(" "))
        if not universal and b"\t" in text and b" " in text:
            # Where tabs alone part a line's cells, a space is inside one.
            tabs = np.add.reduceat(data == ord("\t"), heads, dtype=np.int32) == width - 1
            inner = (data == ord(" ")) & tabs.repeat(feeds + 1 - heads)
            solid[1:-1] |= inner[1:-1] & solid[:-2] & solid[2:]
        skipped = np.zeros(len(feeds), np.bool_)
        odd = np.flatnonzero((data[heads] == ord("#")) | (data[heads] == ord("-")))
        if universal:  # a range of words, or an empty node
            spans = [found.start() for found in re.finditer(rb"\n\d+[-.]\d+\t", b"\n" + text)]
            odd = np.append(odd, np.searchsorted(heads, spans)).astype(np.int64)
        for at in odd.tolist():
            before = text[heads[at - 1] : feeds[at - 1]]
            opens = (skipped[at - 1] or not before.strip()) if at else opened
            row = text[heads[at] : feeds[at]].decode()
            if skipped_now := universal or _is_remark(row, width, opens, options):
                solid[heads[at] : feeds[at]], skipped[at] = False, skipped_now
        for at in np.flatnonzero(data[heads] > ord("9")).tolist() if has_totals else ():
            if SUMMARY.fullmatch("".join(text[heads[at] : feeds[at]].decode().split()[:1])):
                solid[heads[at] : feeds[at]], skipped[at] = False, True
                options.notes(f"{stream.name}:{line + at}: skipped a total row")
        edges = places(np.diff(solid, prepend=False).view(np.uint8), 1)
        starts, ends = edges[::2], edges[1::2]
        cells = np.diff(np.searchsorted(starts, feeds), prepend=0)
        opened = not cells[-1]
        if len(ragged := np.flatnonzero((cells != width) & (cells != 0))):
            count = int(cells[ragged[0]])
            fault = f"has no `{heading.names[count]}`" if count < width else "goes on"
            raise DataError(
                f"{stream.name}:{line + ragged[0]}: this line has {counted(count, 'cell')}, "
                f"not {width}: it {fault} after the column `{heading.names[min(count, width) - 1]}`"
            )
        lines = np.flatnonzero(cells)
        breaks = np.cumsum((cells == 0) & ~skipped)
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
